# frozen_string_literal: true

require_relative "support"
require "pathname"
require "timeout"

class LinkTest < JitcoreTest
  ANSWER = "long answer(void) { return 42; } long count = 7;"
  USER = "long base(void); long plus(long n) { return base() + n; }"
  LEAVER = "long left(void); long here; __attribute__((destructor)) static void leave(void) { left(); }"

  def test_many_names_are_looked_up_at_once
    library = engine.link("a", imports: { one: 1, "two" => 2 })
    assert_equal [2, nil, 1, 1], library.addresses([:two, "three", "one", "one and more"[0, 3]])
    assert_raises(ArgumentError) { library.addresses(["one\0"]) }
  end

  def test_symbols
    library = engine.link(:answers, c(ANSWER), exports: ["answer"])
    assert_equal ["answers", 42], [library.name, library.call(:answer)]
    assert_equal 7, Fiddle::Pointer.new(library["count"])[0, 8].unpack1("q")
    assert_nil library["absent"]
    refute_includes library, "absent"
    assert_error(/absent/, KeyError) { library.fetch("absent") }
    count = library.symbols.find { |symbol| symbol.name == "count" }
    assert_equal({ name: "count", address: library["count"], size: 8, kind: :data, hidden: false }, count.to_h)
  end

  def test_arguments_and_results
    library = engine.link("six", c(<<~C))
      long six(long a, long b, long c, long d, long e, long f) { return a + 2*b + 3*c + 4*d + 5*e + 6*f; }
      void *second(void *a, void *b) { (void)a; return b; }
    C
    assert_equal(-(2**62) - 90, library.call("six", -(2**62), -2, -3, -4, -5, -6))
    assert_same self, library.call_with_objects("second", nil, self)
    assert_raises(ArgumentError) { library.call("six", *1..7) }
    assert_raises(RangeError) { library.call("six", 2**64) }
  end

  def test_dependencies_lookup_and_names
    base = engine.link("base", c("long base(void) { return 40; }"))
    engine.link("user", c(USER), Input.library(base)) do |user|
      base.close
      assert_equal 42, user.call("plus", 2)
      found, address = engine.lookup("base", "base")
      assert_equal address, found["base"]
      found.close
      assert_error(/base/) { engine.link("base", c(ANSWER)) }
    end
    assert_error(/base/) { engine.lookup("base", "base") }
  end

  def test_files_and_the_process
    Tempfile.create(["é ", ".o"]) do |file|
      File.binwrite(file.path, object("int getpid(void); long pid(void) { return getpid(); }"))
      assert_equal Process.pid, engine.link("file", Input.file(Pathname(file.path)), Input.process).call("pid")
    end
  end

  def test_ir_and_assembly
    need_llvm
    tuned = Jitcore::Engine.new(level: 0, passes: "default<O1>", time_limit: 30, llvm: engine.target.llvm_version)
    assert_equal 42, tuned.link("ir", Input.ir(ANSWER_IR)).call("answer")
    assert_equal 42, engine.link("compiled", Input.compiled(engine.compile(Input.ir(ANSWER_IR)))).call("answer")
    assembly = ".globl answer\nanswer: #{X86 ? "mov $42, %eax" : "mov x0, 42"}\nret\n"
    assert_equal 42, engine.link("assembly", Input.assembly(assembly)).call("answer")
    assert_includes engine.target.triple, RUBY_PLATFORM[/\w+/]
    assert_error(/broken\.ll/) { engine.compile(Input.ir("define", label: "broken.ll")) }
  end

  def test_compilers_and_tiers
    need_llvm
    skip "the built-in compiler is for x86-64" unless X86
    input = Input.ir(ANSWER_IR)
    assert_equal %i[built_in llvm], [Jitcore::Engine.new(llvm: "none"), engine].map { _1.compile_detailed(input).compiler }
    library = Jitcore::Engine.new(level: :tiered) { nil }.link("ir", input)
    assert_equal [42, :first], [library.call("answer"), library.tier]
    assert_equal [42, :optimized], [library.optimize.call("answer"), library.tier]
    assert_error(/needs LLVM/) { Jitcore::Engine.new(level: :tiered, llvm: "none").link("ir", input).optimize }
  end

  def test_bad_arguments
    assert_error(/base/) { engine.link("user", c(USER)) }
    assert_error(/absent/) { engine.link("x", c(ANSWER), exports: [:absent]) }
    assert_error(/junk\.o/) { engine.link("x", Input.compiled("junk", label: "junk.o")) }
    assert_error(/NUL/, ArgumentError) { engine.link("a\0b", c(ANSWER)) }
    assert_error(/Input/, TypeError) { engine.link("x", "bytes") }
    assert_error(/import/, RangeError) { engine.link("x", imports: { "base" => -1 }) }
    assert_error(/import/, TypeError) { engine.link("x", imports: { "base" => "12" }) }
    assert_error(/colour/, ArgumentError) { Jitcore::Engine.new(colour: 1) }
    assert_error(/level/, ArgumentError) { Jitcore::Engine.new(level: 4) }
    assert_raises(TypeError) { engine.dup }
    assert_raises(TypeError) { Marshal.dump(engine) }
  end

  def test_many_arguments
    imports = (1..5000).to_h { |number| ["import#{number}", number] }
    library = engine.link("many", c(ANSWER), imports:, exports: imports.keys)
    assert_equal imports.values, (imports.keys.map { |name| library[name] })
  end

  def test_closing
    library = engine.link("answers", c(ANSWER))
    answer = library.function("answer", [], LONG)
    [engine, library, library].each(&:close)
    assert_error(/closed/) { library["answer"] }
    assert_error(/closed/) { engine.link("x") }
    GC.start
    assert_equal 42, answer.call
  end

  def test_a_function_under_bundler
    Tempfile.create("Gemfile") do |gemfile|
      program = <<~RUBY
        ENV["BUNDLE_GEMFILE"] = #{gemfile.path.inspect}
        require "bundler/setup"
        require "jitcore"
        function = Jitcore::Engine.new.link("l", Jitcore::Input.compiled($stdin.read)).function("answer", [], :long)
        p [function.class, function.call]
      RUBY
      assert_equal "[Fiddle::Function, 42]\n", ruby("-e", program, stdin_data: object(ANSWER), binmode: true)
    ensure
      FileUtils.rm_f("#{gemfile.path}.lock")
    end
  end

  def test_collection_runs_destructors_that_call_ruby
    left = []
    elsewhere { 20.times { |n| engine.link("l#{n}", c(LEAVER), imports: { left: counting(left) }) } }
    3.times { GC.start }
    assert_operator left.size, :>=, 18
  end

  def test_finalize
    left = []
    engine.link("leaver", c(LEAVER), imports: { left: counting(left) }) do |library|
      assert_includes library.finalize, "here"
      assert_equal 1, left.size
    end
    assert_equal 1, left.size
  end

  def counting(calls) = closure { calls.push(true).size }

  def test_imports_live_as_long_as_the_library
    calls = []
    holders = elsewhere do
      imports = { base: counting(calls) }
      engine.link("a", c(USER), imports:) do
        [engine.link("b", c("long plus(long); long go(void) { return plus(1); }"), Input.library("a"))]
      end
    end
    move_everything
    assert_equal 2, holders.first.call("go")
    found, = engine.lookup("a", "plus")
    holders.first.close
    block = found.dup.use { |copy| cache.publish(**jumping([copy, "plus"])) }
    found.close
    move_everything
    assert_equal 12, block.call(10)
    cache.close
    assert_error(/"a"|`a`|\ba\b/) { engine.lookup("a", "plus") }
  end

  def test_destructors_can_call_ruby_at_exit
    output = ruby("-rjitcore", "-rfiddle", "-e", <<~RUBY, stdin_data: object(LEAVER), binmode: true)
      left = Fiddle::Closure::BlockCaller.new(Fiddle::TYPE_LONG, []) { $stdout.syswrite("left\n") }
      $library = Jitcore::Engine.new.link("l", Jitcore::Input.compiled($stdin.read), imports: { left: })
      at_exit { $stdout.syswrite("closed: \#{$library.closed?}\n") }
    RUBY
    assert_equal "closed: false\nleft\n", output
  end

  # The constructor says that it has started, and waits for an answer that only another Ruby thread can give.
  WAITER = <<~C
    #include <poll.h>
    #include <unistd.h>
    extern char started[], go[];
    char *volatile pipes[] = {started, go};
    long answered;
    long was_answered(void) { return answered; }
    __attribute__((constructor)) static void wait_for_ruby(void) {
        struct pollfd answer = {(long)pipes[1], POLLIN, 0};
        answered = write((long)pipes[0], "x", 1) == 1 && poll(&answer, 1, 5000) == 1;
    }
  C

  def during_a_long_link
    started, go = IO.pipe, IO.pipe
    inputs = [c(WAITER), ballast, Input.process]
    imports = { started: started.last.fileno, go: go.first.fileno }
    linker = Thread.new(engine) { |shared| shared.link("waiter", *inputs, imports:) }
    linker.report_on_exception = false
    started.first.read(1)
    yield linker
    go.last.write("x")
    linker.value
  end

  def test_a_long_link_releases_the_gvl
    library = during_a_long_link do
      move_everything
      engine.close
    end
    assert_equal 1, library.call("was_answered")
  end

  def test_an_interrupted_link_leaves_nothing
    assert_raises(Timeout::Error) { during_a_long_link { |linker| linker.raise(Timeout::Error) } }
    engine.link("waiter", c(ANSWER))
  end

  def test_threads
    input = c(ANSWER)
    large = ballast
    shared = engine
    threads = Array.new(4) do |thread|
      Thread.new { Array.new(50) { shared.link("t#{thread}", input, large) { |library| library.call("answer") } } }
    end
    assert_equal [42] * 200, threads.flat_map(&:value)
  end

  def test_fork
    library = engine.link("answers", c(ANSWER))
    in_child do
      library.close
      assert_equal 9, engine.link("answers", c("long answer(void) { return 9; }")).call("answer")
    end
    assert_equal 42, library.call("answer")
  end
end
