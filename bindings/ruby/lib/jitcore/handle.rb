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
end
