# frozen_string_literal: true

require_relative "support"

# Threads and fibers that wait inside machine code.
class CallsInProgressTest < JitcoreTest
  Boom = Class.new(StandardError)

  HELPERS = <<~C
    extern unsigned long rb_proc_call(unsigned long, unsigned long), rb_ary_new(void);
    unsigned long call_proc(unsigned long proc) { return rb_proc_call(proc, rb_ary_new()); }
    long call_then(unsigned long proc, long (*code)(void)) { return call_proc(proc), code(); }
    long call_code(long (*code)(unsigned long), unsigned long proc) { return code(proc) + 1; }
  C

  def helpers = @helpers ||= engine.link("helpers", c(HELPERS), Input.process)

  # A block that calls the Proc that it is given, and then returns 7 as an object.
  def calling(**options)
    before, after = X86 ? ["\x50\xe8\0\0\0\0".b, "\x59".b] : [[0xa9bf7bfd, 0x94000000].pack("V*"), [0xa8c17bfd].pack("V")]
    cache.publish(inline: before + after + returning(15), **exit_returning(0), **options,
                  references: [{ at: X86 ? 2 : 4, kind: :call, target: helpers["call_proc"] }])
  end

  # Each gives `enter` a Proc to call, runs `meanwhile` while that waits, and gives the result of `enter`.
  WAITS = {
    same_fiber: ->(enter, meanwhile) { enter.call(meanwhile) },
    fiber: lambda do |enter, meanwhile|
      fiber = Fiber.new { enter.call(-> { Fiber.yield }) }
      fiber.resume
      meanwhile.call
      fiber.resume
    end,
    thread: lambda do |enter, meanwhile|
      inside, go = Queue.new, Queue.new
      thread = Thread.new { enter.call(-> { inside.push(1) && go.pop }) }
      inside.pop
      meanwhile.call
      go.push(1)
      thread.value
    end,
    main_thread: ->(enter, meanwhile) { enter.call(-> { Thread.new { meanwhile.call }.join }) }
  }.freeze

  def each_wait(&check) = WAITS.each_value { |wait| in_child { check.call(wait) } }

  def test_reclaim_keeps_only_the_block_that_a_call_is_in
    each_wait do |wait|
      block = calling
      assert_equal 7, wait.call(block.method(:call_with_objects), lambda {
        # Stale words on the waiting stack point at the end of `block`, and would keep a block that started there.
        cache.publish(inline: returning(0) * 5000, outlined: returning(0) * 5000)
        other = assuming(:other, inline: returning(1) * 100)
        cache.invalidate_all
        cache.reclaim
        assert_equal [false, 1], [block.valid?, cache.totals.freed_blocks]
        assert_raises(Jitcore::Error) { other.address }
      })
      cache.reclaim
      assert_raises(Jitcore::Error) { block.address }
    end
  end

  def test_reclaim_keeps_a_block_that_was_reached_through_other_code
    entries = {
      stub: ->(block) { cache.stub(fallback: 8).retarget(block).method(:call_with_objects) },
      library: ->(block) { ->(proc) { helpers.call("call_code", block.address, Fiddle.dlwrap(proc)) / 2 - 1 } }
    }
    entries.each_value do |entry|
      each_wait do |wait|
        block = calling
        assert_equal 7, wait.call(entry.call(block), -> { block.invalidate && cache.reclaim(epoch: cache.epoch) })
      end
    end
  end

  def test_freeing_a_block_waits_for_its_calls
    [false, true].each do |is_invalid|
      each_wait do |wait|
        owner = cache.owner
        block = calling(owner:)
        assert_equal 7, wait.call(block.method(:call_with_objects), lambda {
          block.invalidate if is_invalid
          block.free
          assert_nil owner.find(0)
          cache.reclaim
        })
        cache.reclaim
        assert_equal [0, 0], [cache.totals.inline_bytes, cache.totals.dead_blocks]
      end
    end
  end

  def abandon(count, &enter)
    elsewhere { count.times { |n| Fiber.new { enter.call(n, -> { Fiber.yield }) }.resume } }
    4.times { GC.start }
  end

  def test_an_abandoned_fiber_lets_its_library_go
    input = c(HELPERS)
    engine
    abandon(20) do |n, wait|
      library = engine.link("l#{n}", input, Input.process)
      library.call_with_objects("call_proc", -> { library.call_with_objects("call_proc", wait) })
    end
    loaded = 20.times.count do |n|
      engine.lookup("l#{n}", "call_proc")
    rescue Jitcore::Error
      false
    end
    assert_operator loaded, :<=, 2
  end

  def test_an_abandoned_fiber_lets_its_block_go
    blocks = Array.new(20) { calling }
    abandon(20) { |n, wait| blocks[n].call_with_objects(wait) }
    cache.invalidate_all
    cache.reclaim
    assert_operator cache.totals.dead_blocks, :<=, 2
  end

  def test_a_waiting_fiber_keeps_a_closed_library
    result = WAITS[:fiber].call(->(wait) { helpers.call_with_objects("call_proc", -> { wait.call || :back }) },
                                -> { helpers.close || GC.start })
    assert_equal :back, result
    assert_raises(Jitcore::Error) { engine.lookup("helpers", "call_proc") }
  end

  # With RUBY_MN_THREADS, the threads share native threads, and each sleep may move one to another.
  def test_a_raise_reaches_the_call_that_it_came_from
    @cache = Jitcore::CodeCache.new(compile: ->(call) { raise Boom, call.value.to_s })
    fallback = cache.publish(inline: returning(1))
    helpers
    threads = Array.new(8) do |thread|
      Thread.new do
        Array.new(20) do |round|
          stub = cache.stub(fallback:, threshold: 1, value: (thread * 20) + round)
          pause = -> { sleep 0.001 }
          helpers.call("call_then", Fiddle.dlwrap(pause), stub.address)
        rescue Boom => e
          e.message.to_i
        end
      end
    end
    assert_equal (0...160).to_a, threads.flat_map(&:value)
  end
end
