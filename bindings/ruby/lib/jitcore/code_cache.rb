# frozen_string_literal: true

require_relative "weak_keys"

module Jitcore
  # Blocks of emitted code, with their stubs and counters. The objects that they embed or assume stay alive, and are
  # updated when they move.
  class CodeCache
    # `on_invalidate` is called with each batch of Invalidated blocks, and `compile` with the StubCall that brings a
    # stub to its threshold.
    def self.new(on_invalidate: nil, compile: nil, **settings)
      { on_invalidate:, compile: }.each do |name, callback|
        raise TypeError, "#{name} must respond to call" unless callback.nil? || callback.respond_to?(:call)
      end
      create(settings, on_invalidate, compile).tap { |cache| cache.instance_variable_set(:@weak_keys, WeakKeys.new) }
    end

    # Starts a block that will make assumptions. With a block, yields the Draft and discards it unless it is published.
    def draft
      draft = new_draft
      return draft unless block_given?

      begin
        yield draft
      ensure
        draft.discard unless closed?
      end
    end

    # Frees the code that died before `epoch`, or by now, and gives the number of bytes. Code that a `call` is inside stays.
    # `in_use` has the addresses that threads which entered by other means are at or will return to.
    #
    # It first invalidates what assumes a weak key that has died. It frees nothing while an installed method is running.
    def reclaim(epoch: 0, in_use: [])
      @weak_keys.sweep { |kind, stand_in| invalidate_key(kind, stand_in) }
      return reclaim_before(epoch, in_use) if installed_names.empty?

      # A thread that enters a method after this cannot get to code that died before.
      epoch = self.epoch if epoch == 0
      in_installed_method? ? 0 : reclaim_before(epoch, in_use)
    end

    # Invalidates the blocks and drafts that assume a key, and gives the number of blocks.
    def invalidate(kind, key)
      stand_in = @weak_keys.find(key)
      (stand_in ? invalidate_key(kind, stand_in) : 0) + invalidate_key(kind, key)
    end

    def counter(name, kind: :plain) = find_counter(name, kind)

    def report(format: :table, top_exits: 20) = write_report(format, top_exits)

    private

    attr_reader :weak_keys

    def in_installed_method?
      [*Thread.list, *ObjectSpace.each_object(Fiber)].any? do |stack|
        stack.backtrace_locations&.any? { |frame| installed_names.key?(frame.base_label) }
      rescue FiberError
        false # It has been allocated, and not initialized.
      end
    end

    # Something in a cache. It keeps the cache from being collected; dropping it frees nothing.
    class Member
      private_class_method :new

      attr_reader :cache, :id

      def ==(other) = other.class == self.class && other.cache.equal?(cache) && other.id == id
      alias eql? ==

      def hash = id.hash

      def inspect = "#<#{self.class} #{id}>"
    end
  end

  # A place in the block that is being published.
  class Position
    def self.inline(offset) = new(offset, false)

    def self.outlined(offset) = new(offset, true)
  end

  # Published code.
  class Block
    def valid? = info.valid
  end

  # What blocks belong to, such as a method. It keeps its value alive until it is freed.
  class Owner
    attr_reader :value
  end

  # A block that is being compiled.
  class Draft
    # Makes the block depend on a fact. A weak key is not kept alive.
    def assume(kind, key, weak: false) = assume_strongly(kind, weak ? cache.__send__(:weak_keys).stand_in(kind, key) : key)

    # Does nothing once the draft has been published or discarded.
    def discard
      discard_unpublished unless @finished
      @finished = true
      nil
    end
  end
end
