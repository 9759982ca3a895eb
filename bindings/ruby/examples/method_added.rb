# frozen_string_literal: true

# A tiny JIT for methods that always return one object. Each compiled block assumes that its method is not
# redefined, and Ruby's `method_added` hook invalidates the block when it is.

require "jitcore"

module ConstantJit
  # Code that returns an embedded object, the object's offset in it, and code that returns `false`.
  RETURN_OBJECT, OBJECT_OFFSET, RETURN_FALSE =
    case RUBY_PLATFORM
    when /x86_64/ # mov rax, object; ret            xor eax, eax; ret
      [["48b8#{"00" * 8}c3"].pack("H*"), 2, ["31c0c3"].pack("H*")]
    when /aarch64/ # ldr x0, object; ret; object    mov x0, 0; ret
      [[0x58000040, 0xd65f03c0, 0, 0].pack("V*"), 8, [0xd2800000, 0xd65f03c0].pack("V*")]
    end

  CACHE = Jitcore::CodeCache.new(on_invalidate: lambda { |blocks|
    blocks.each { |invalidated| puts "invalidated #{invalidated.block.name}" }
  })

  def method_added(name)
    CACHE.invalidate(:method, name)
    super
  end

  def compile(name)
    CACHE.draft do |draft|
      # Assume first and read second, so that no redefinition can fall between the two unnoticed.
      draft.assume(:method, name)
      result = new.public_send(name)
      draft.publish(name: "#{self}##{name}", inline: RETURN_OBJECT, objects: { OBJECT_OFFSET => result },
                    outlined: RETURN_FALSE, exit: Jitcore::Position.outlined(0))
    end
  end
end

class Greeter
  extend ConstantJit

  def greet = +"hello"
end

block = Greeter.compile(:greet)
run = lambda do
  result = block.call_with_objects
  result ? "compiled: #{result}" : "interpreted: #{Greeter.new.greet}"
end

# Only the machine code refers to the string. It survives, and the code is patched if it moves.
GC.compact
puts run.call

class Greeter
  alias old_greet greet
  def greet = +"goodbye"
end
puts run.call

block = Greeter.compile(:greet)
puts run.call
