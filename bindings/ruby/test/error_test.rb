# frozen_string_literal: true

require_relative "support"
require "tmpdir"

# Each kind of error, from a real cause.
class ErrorTest < JitcoreTest
  def self.inputs
    @inputs ||= Dir.mktmpdir.tap do |folder|
      Minitest.after_run { FileUtils.remove_entry(folder) }
      system("#{ROOT}/tests/errors/make-inputs", chdir: folder, exception: true)
    end
  end

  def path(name) = File.join(self.class.inputs, name)

  def class_for(kind) = Jitcore.const_get("#{kind.split("_").map(&:capitalize).join}Error", false)

  def link_each(pattern)
    paths = Dir[path(pattern)]
    refute_empty paths
    paths.each do |file|
      assert_raises(class_for(File.basename(file)[/\w+/]), file) { engine.link("a", Input.file(file), Input.process) }
    end
  end

  def test_each_constant_has_a_class
    kinds = File.read("#{ROOT}/include/jitcore.h").scan(/^#define JITCORE_ERROR_(\w+)/).flatten - ["NONE"]
    assert_equal [Jitcore::Error], kinds.map { class_for(_1).superclass }.uniq
  end

  def test_faulty_objects = link_each("*-*o")

  def test_compilers
    assert_raises(Jitcore::CompilerUnavailableError) { Jitcore::Engine.new(llvm: "none").compile(Input.assembly("nop")) }
    need_llvm
    link_each("*-*.ll")
    hasty = Jitcore::Engine.new(time_limit: 0.001)
    assert_raises(Jitcore::TimeLimitError) { hasty.link("a", Input.file(path("parts/slow.ll"))) }
  end

  def test_names
    entry = Input.file(path("parts/entry.o"))
    assert_raises(Jitcore::InvalidArgumentError) { engine.link("", entry) }
    assert_raises(Jitcore::NoSuchLibraryError) { engine.lookup("a", "entry") }
    engine.link("a", entry) { assert_raises(Jitcore::NameInUseError) { engine.link("a", entry) } }
  end

  def test_shortages
    assert_raises(Jitcore::OutOfMemoryError) { Jitcore::Image.new(File.binread(path("parts/vast.o")), size_limit: 1 << 60) }
    assert_equal "Jitcore::SystemFailureError\n", ruby("-rjitcore", "-e", <<~RUBY)
      engine = Jitcore::Engine.new
      Process.setrlimit(:NOFILE, 0)
      engine.compile(Jitcore::Input.assembly("nop")) rescue p $!.class
    RUBY
  end

  def test_a_lazy_call_keeps_the_kind
    seen = []
    Jitcore::Namespace.new(engine, on_failure: proc { |_, error| seen << error.class and nil }).use do |space|
      space.add(Input.file(path("parts/needy.o")))
      space.function("entry", [], LONG, lazy: true).call
    end
    assert_equal [Jitcore::UndefinedSymbolError], seen
    Jitcore::Namespace.new(engine).use do |space|
      space.add(Input.file(path("parts/needy.o")))
      assert_raises(Jitcore::UndefinedSymbolError) { space.call("entry", lazy: true) }
    end
  end

  def test_blocks
    @cache = Jitcore::CodeCache.new(code_limit: 1 << 16)
    assert_raises(Jitcore::CodeLimitError) { cache.publish(inline: "\0" * (1 << 17)) }
    block = cache.publish(inline: returning(1), **exit_returning(2))
    stub = cache.stub(fallback: 16)
    block.invalidate
    assert_raises(Jitcore::InvalidatedError) { stub.retarget(block) }
    stub.free
    assert_raises(Jitcore::StaleError) { stub.retarget(nil) }
  end

  def test_walks = assert_raises(Jitcore::UnreadableFrameError) { Jitcore.walk_frames(pc: 16, sp: 16) { nil } }
end
