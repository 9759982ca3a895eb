# frozen_string_literal: true

require_relative "support"
require "weakref"

# An installed method changes how the whole process reclaims, so those tests run in a child.
class MethodTest < JitcoreTest
  def test_a_block_is_a_method_that_outlives_its_cache_and_follows_its_objects
    in_child do
      klass = Class.new
      elsewhere do
        own = Jitcore::CodeCache.new
        block = own.publish(**returning_object(+"hello"))
        assert_equal :greet, block.define_method(klass, "greet", 0)
        block.free
        own.reclaim
        own.close
      end
      move_everything
      assert_equal ["hello", 0], [klass.new.greet, klass.instance_method(:greet).arity]
      assert_raises(ArgumentError) { klass.new.greet(1) }
    end
  end

  def test_a_linked_function_gets_self_and_its_arguments
    in_child do
      klass = Class.new
      library = engine.link("second", c("long second(long self, long a, long b) { return a == b ? self : b; }"))
      library.define_method(klass, :second, 2)
      assert_raises(ArgumentError) { library.define_method(klass, :second, 16) }
      assert_raises(TypeError) { library.define_method(3, :second, 2) }
      library.close
      assert_equal :b, (receiver = klass.new).second(:a, :b)
      assert_same receiver, receiver.second(1, 1)
    end
  end

  def test_nothing_is_reclaimed_while_a_fiber_is_in_a_method
    in_child do
      klass = Class.new
      stub = cache.stub(fallback: Fiddle::Handle::DEFAULT["rb_yield"])
      stub.define_method(klass, :visit, 0)
      block = assuming(:key)
      fiber = Fiber.new { klass.new.visit { Fiber.yield } }.tap(&:resume)
      block.free
      assert_equal 0, cache.reclaim
      fiber.resume
      assert_operator cache.reclaim, :>, 0
    end
  end

  def test_a_weak_key_is_invalidated_by_name_or_by_its_death
    publish = ->(key) { cache.draft { _1.assume(:class, key, weak: true).publish(inline: returning(1), **exit_returning(2)) } }
    kept = publish.call(klass = Class.new)
    classes = elsewhere { Array.new(20) { Class.new.tap(&publish).then { WeakRef.new(_1) } } }
    move_everything
    cache.reclaim
    assert_operator classes.count(&:weakref_alive?), :<, 10
    assert_operator cache.totals.live_blocks, :<, 11
    assert_equal [1, 1, 2], [kept.call, cache.invalidate(:class, klass), kept.call]
  end

  def test_fields_are_patched
    code = returning_object(:first)
    at = code[:objects].keys.first
    block = cache.publish(**code, patchable: [{ at:, width: 8 }], data: "abc", inline_alignment: 64, flags: :keeps_frame_pointer)
    elsewhere { block.patch_object(at, +"second") }
    move_everything
    assert_equal ["second", "abc", 0], [block.call_with_objects, Fiddle::Pointer.new(block.data_address)[0, 3], block.address % 64]
    assert_equal 3, block.patch(at, 7).call_with_objects

    code = jumping(block)
    at = code[:references].first[:at]
    jump = cache.publish(**code, patchable: [{ at:, width: 4 }])
    assert_equal 1, jump.retarget(at, target = assuming(:key)).call
    target.invalidate
    assert_raises(Jitcore::InvalidatedError) { jump.retarget(at, target) }
    stub = cache.stub(fallback: block, entered: :in_frame, root_slots: [-8])
    assert_raises(Jitcore::InvalidatedError) { stub.retarget(target) }
    assert_error(/multiple of 8/) { cache.publish(**code, flags: :keeps_frame_pointer, safepoints: [{ at: 4, root_slots: [-4] }]) }
  end
end
