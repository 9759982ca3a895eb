# frozen_string_literal: true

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
    2.times { assert_raises(Boom) { interrupted.link("user", c(USER), ballast) } }
    assert finished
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
