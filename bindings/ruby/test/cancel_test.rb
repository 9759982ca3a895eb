# frozen_string_literal: true

require_relative "support"
require "tmpdir"

class CancelTest < JitcoreTest
  class Stop < StandardError; end

  # Compiles assembly that includes a pipe. Another thread gets the pipe once LLVM is reading it.
  def compiling(meanwhile)
    need_llvm
    Dir.mktmpdir do |folder|
      File.mkfifo(path = "#{folder}/slow.s")
      other = Thread.new { File.open(path, "w") { meanwhile.call(path) } }
      yield Input.assembly(%(.include "#{path}"))
    ensure
      other&.kill&.join
    end
  end

  def test_a_raise_ends_a_compilation_that_would_never_finish
    waiter = Thread.current
    [->(input) { engine.compile(input) }, ->(input) { engine.link("a", input) },
     ->(input) { Jitcore::Namespace.new(engine).add(input) }].each do |start|
      assert_raises(Stop) { compiling(proc { waiter.raise(Stop) || sleep }, &start) }
    end
    engine.link("a", Input.ir(ANSWER_IR)).close
  end

  def test_a_trap_that_returns_does_not_fail_it
    trapped = Queue.new
    usual = trap(:USR1) { trapped << true }
    replace_and_signal = lambda do |path|
      File.unlink(path)
      File.write(path, ".data\n.globl slot\nslot: .quad 1\n")
      Process.kill(:USR1, Process.pid)
      sleep
    end
    compiling(replace_and_signal) { |input| engine.link("a", input) { assert_includes _1, "slot" } }
    refute_empty trapped
  ensure
    trap(:USR1, usual)
  end
end
