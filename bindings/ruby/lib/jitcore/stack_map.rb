# frozen_string_literal: true

module Jitcore
  # A checked stack-map section: its Safepoints, in order of address.
  class StackMap
    include Enumerable

    # Reads a section without registering it. `format` is :wasmtime or :llvm, and `base` is added to each address.
    def self.new(section, format:, base: 0) = create(format, section, base)

    # Makes lookups and walks use a section for code that the host placed, until the map is closed or collected.
    def self.register(section, format:, code:, code_size:) = create_registered(format, section, code, code_size)
  end

  # A place in the code that a map describes. What is live there is read from the map, which must still be open.
  class Safepoint
    alias eql? ==

    def hash = address.hash

    def inspect = "#<#{self.class} #{kind} at 0x#{address.to_s(16)}>"
  end
end
