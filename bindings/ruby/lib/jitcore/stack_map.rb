# frozen_string_literal: true

module Jitcore
  # A checked stack-map section: its Safepoints, in order of address.
  class StackMap
    include Enumerable

    # Reads a section without registering it. `format` is :wasmtime or :llvm, and `base` is added to each address.
    def self.new(section, format:, base: 0) = create(format, section, base)

    # Makes lookups and walks use a section for code that the host placed, until the map is closed or collected.
    def self.register(section, format:, code:, code_size:) = create_registered(format, section, code, code_size)

    def each
      return enum_for { size } unless block_given?

      size.times { |index| yield self[index] }
      self
    end
  end

  # A root of a live frame. Read or write its value only during the walk.
  class Slot
    def value = memory[0, width].unpack1(directive)

    def value=(value)
      memory[0, width] = [value].pack(directive)
    end

    private

    def directive = width == 4 ? "L" : "Q"

    def memory
      require "fiddle"
      Fiddle::Pointer.new(address)
    end
  end
end
