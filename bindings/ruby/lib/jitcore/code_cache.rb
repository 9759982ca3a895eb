# frozen_string_literal: true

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
      create(settings, on_invalidate, compile)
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
    def reclaim(epoch: 0, in_use: []) = reclaim_before(epoch, in_use)

    def counter(name, kind: :plain) = find_counter(name, kind)

    def report(format: :table, top_exits: 20) = write_report(format, top_exits)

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
    # Does nothing once the draft has been published or discarded.
    def discard
      discard_unpublished unless @finished
      @finished = true
      nil
    end
  end
end
