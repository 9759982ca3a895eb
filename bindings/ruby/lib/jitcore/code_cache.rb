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

    # Frees the code that died before `epoch`, or by now, and gives the number of bytes. `in_use` has every address in
    # the cache's code that a thread or fiber is at or will return to.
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

    # Code that can be entered with the C calling convention. The GVL is held meanwhile.
    module Callable
      # Passes up to six integers, and gives the result as a signed 64-bit number.
      def call(*integers) = cache.__send__(:run, address, *integers)

      # Likewise for code that takes and returns VALUEs.
      def call_with_objects(*objects) = cache.__send__(:run_with_objects, address, *objects)
    end
    private_constant :Callable

    Block.include(Callable)
    Stub.include(Callable)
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

  # A stable address that counts calls until it is given a target.
  class Stub
    # Raises once the stub has been freed.
    def address
      calls
      @address
    end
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
