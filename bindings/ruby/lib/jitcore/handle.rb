# frozen_string_literal: true

module Jitcore
  # Owns something of jitcore's, which `close` or the garbage collector releases. A call that is in progress, on any
  # thread, finishes first.
  class Handle
    # Yields the handle, and closes it afterwards.
    def use
      yield self
    ensure
      close
    end

    def inspect = "#<#{self.class}#{" (closed)" if closed?}>"
  end

  # At exit, Ruby frees objects in no order, so a destructor could call an imported closure that has gone. Finalizers
  # run before that, and after every `at_exit` block and thread.
  ObjectSpace.define_finalizer(Handle, proc do
    [CodeCache, StackMap, Library].each do |type|
      break unless keeps_imports?

      ObjectSpace.each_object(type).to_a.each do |handle|
        handle.close
      rescue Error => e
        warn "jitcore: #{e.message}"
      end
    end
  end)
end
