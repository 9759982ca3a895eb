# frozen_string_literal: true

require "tmpdir"
require_relative "support"

class CallbackTest < JitcoreTest
  USER = "long base(void); long plus(long n) { return base() + n; }"
  Boom = Class.new(StandardError)

  def forty = @forty ||= cache.publish(inline: returning(40))

  def code(number) = { parts: [{ data: returning(number) }] }

  # Each takes a block, and makes jitcore call it.
  def callers
    user = c(USER)
    large = ballast
    file = object(USER)
    {
      link: ->(&body) { Jitcore::Engine.new(&body).use { |it| it.link("user", user) } },
      long_link: ->(&body) { Jitcore::Engine.new(&body).use { |it| it.link("user", user, large) } },
      image: ->(&body) { Jitcore::Image.new(file, &body) },
      apply: ->(&body) { Jitcore::Image.new(file).use { |it| it.apply(0x10000, &body) } },
      diff: ->(&body) { Jitcore.near_diff(code(1), code(2), &body) },
      walk: ->(&body) { Jitcore.walk_frames(&body) },
      invalidate: ->(&body) { Jitcore::CodeCache.new(on_invalidate: body).use { assuming(1, into: _1).invalidate } },
      compile: lambda do |&body|
        Jitcore::CodeCache.new(compile: body).use { |it| it.stub(fallback: forty.address, threshold: 1).call }
      end
    }
  end

  def test_raise_throw_and_kill_come_back
    callers.each do |name, caller|
      calls = 0
      error = assert_raises(Boom, name.to_s) { caller.call { raise Boom, (calls += 1).to_s } }
      assert_equal ["1", 1], [error.message, calls]
      assert_equal name, catch(:out) { caller.call { throw :out, name } }
      assert_nil Thread.new { caller.call { Thread.exit } && :survived }.value
    end
    assert_equal :early, (Jitcore.walk_frames { break :early })
  end

  def test_a_long_link_off_the_main_thread_comes_back_too
    long_link = callers[:long_link]
    elsewhere do
      assert_raises(Boom) { long_link.call { raise Boom } }
      assert_equal 1, catch(:out) { long_link.call { throw :out, 1 } }
    end
  end

  def test_a_raise_leaks_nothing
    heap = engine.link("heap", Input.process, c(<<~C))
      #include <malloc.h>
      long used(void) { struct mallinfo2 info = mallinfo2(); return info.uordblks + info.hblkhd; }
    C
    rounds = 300
    callers.each do |name, caller|
      # Ruby's own heap grows at first, and then settles.
      settles = 20.times.any? do
        GC.start
        before = heap.call("used")
        rounds.times do
          caller.call { raise Boom, "", [] }
        rescue Boom
          next
        end
        GC.start
        heap.call("used") - before < 16 * rounds
      end
      assert settles, "#{name} leaks"
    end
  end

  def test_a_raise_fails_a_link_that_could_have_gone_on
    asked = Jitcore::Engine.new { raise Boom }
    weak = c("long base(void) __attribute__((weak)); long has(void) { return base != 0; }")
    2.times { assert_raises(Boom) { asked.link("weak", weak) } }
  end

  def test_a_resolver_may_link_move_objects_and_close_its_engine
    [[], [ballast]].each do |extra|
      lazy = Jitcore::Engine.new do |name|
        @base = lazy.link(name, c("long base(void) { return 40; }"))
        move_everything
        lazy.close
        @base[name]
      end
      assert_equal 42, lazy.link("user", c(USER), *extra).call("plus", 2)
    end
  end

  def test_a_resolvers_answer_is_checked
    assert_error(/base/) { Jitcore::Engine.new { nil }.link("user", c(USER)) }
    assert_error(/resolver/, TypeError) { Jitcore::Engine.new { "here" }.link("user", c(USER)) }
  end

  def test_an_interrupt_waits_for_a_long_link_with_a_resolver
    address = forty.address
    finished = false
    interrupted = Jitcore::Engine.new do
      Thread.new(Thread.current) { |linker| linker.raise(Boom) }.join
      finished = true
      address
    end
    elsewhere { 2.times { assert_raises(Boom) { interrupted.link("user", c(USER), ballast) } } }
    assert finished
  end

  # Sends a signal at the worst moment: as a callback is about to give the GVL up again.
  LATE_SIGNAL = <<~C
    #include <dlfcn.h>
    #include <signal.h>
    #include <stdlib.h>
    static void *(*body)(void *);
    static void *signal_after(void *data) { return data = body(data), raise(SIGUSR1), data; }
    void *rb_thread_call_with_gvl(void *(*function)(void *), void *data) {
        void *(*real)(void *(*)(void *), void *) = dlsym(RTLD_NEXT, __func__);
        return body = function, real(getenv("IS_TRAPPING") ? signal_after : function, data);
    }
  C

  # A jump over the link would keep its dependency loaded.
  def test_a_trap_that_raises_does_not_jump_over_a_long_link
    Dir.mktmpdir do |folder|
      File.write("#{folder}/late.c", LATE_SIGNAL)
      system("cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "late.c", "-o", "late.so", chdir: folder, exception: true)
      { user: c(USER), ballast: }.each { |name, input| File.binwrite("#{folder}/#{name}.o", input.data) }
      in_child do
        ENV["LD_PRELOAD"] = "#{folder}/late.so"
        assert_match(/no such library/, ruby("-rjitcore", "-e", <<~RUBY))
          trap(:USR1) { raise IOError }
          ENV["IS_TRAPPING"] = "1"
          engine = Jitcore::Engine.new { 8 }
          engine.link("other", imports: { other: 1 }) do |other|
            inputs = %w[user ballast].map { Jitcore::Input.file("#{folder}/\#{_1}.o") }
            engine.link("user", *inputs, Jitcore::Input.library(other)).close
          rescue IOError
            next
          end
          ENV.delete("IS_TRAPPING")
          p((engine.lookup("other", "other") rescue $!))
        RUBY
      end
    end
  end

  def test_ir_is_compiled_ahead_of_a_resolver_under_the_same_label
    need_llvm
    inputs = [Input.process, Input.ir("nonsense")]
    messages = [engine, Jitcore::Engine.new { 8 }].map { |it| assert_raises(Jitcore::Error) { it.link("a", *inputs) } }
    assert_equal(*messages.map(&:message))
    assert_equal 42, Jitcore::Engine.new { 8 }.link("a", Input.ir(ANSWER_IR)).call("answer")
  end

  def test_a_stubs_callback_knows_its_address
    seen = nil
    Jitcore::CodeCache.new(compile: ->(call) { seen = call.stub.address }).use do |it|
      stub = it.stub(fallback: forty.address, threshold: 1)
      assert_equal [40, stub.address], [stub.call, seen]
    end
  end

  def test_a_callback_may_switch_fibers
    frames = Jitcore.enum_for(:walk_frames)
    first = frames.next
    assert_raises(Boom) { Jitcore.walk_frames { frames.next && raise(Boom) } }
    assert_operator frames.next.sp, :>, first.sp
    loop { frames.next }
  end

  def test_a_raise_under_fiddle_is_a_warning
    output = ruby("-rjitcore", "-rfiddle", "-e", <<~RUBY)
      cache = Jitcore::CodeCache.new(compile: ->(_) { raise "boom" })
      stub = cache.stub(fallback: Fiddle::Handle::DEFAULT["labs"], threshold: 1)
      p Fiddle::Function.new(stub.address, [Fiddle::TYPE_LONG], Fiddle::TYPE_LONG).call(-5)
    RUBY
    assert_match(/warning: jitcore: .*boom.*\n5\n\z/, output)
  end
end
