# frozen_string_literal: true

require_relative "support"
require "objspace"

class CollectorTest < JitcoreTest
  def embed_strings(count) = elsewhere { Array.new(count) { |n| cache.publish(**returning_object("string #{n}")) } }

  def assert_strings(blocks) = assert_equal(Array.new(blocks.size) { "string #{_1}" }, blocks.map(&:call_with_objects))

  def test_embedded_objects_live_and_move
    blocks = embed_strings(200)
    before = blocks.map(&:call)
    move_everything
    refute_equal before, blocks.map(&:call), "no object moved"
    assert_strings blocks
  end

  # One write barrier makes the collector look at all of a cache, so each is tested alone.
  def add_to_an_old_cache(&add)
    type = Class.new
    cache
    4.times { GC.start }
    elsewhere { 50.times { add.call(type.new) } }
    GC.start(full_mark: false)
    assert_equal 50, ObjectSpace.each_object(type).count
  end

  def test_an_old_cache_keeps_young_objects = add_to_an_old_cache { |young| cache.publish(**returning_object(young)) }

  def test_an_old_cache_keeps_young_keys = add_to_an_old_cache { |young| cache.draft.assume(:fact, young) }

  def test_keys_and_owners_move
    keys = elsewhere { Array.new(50) { Object.new } }
    blocks = elsewhere { keys.map { |key| assuming(key, owner: cache.owner(+"owner")) } }
    move_everything
    assert_equal ["owner"], blocks.map { |block| block.info.owner.value }.uniq
    assert_equal [1] * 50, (keys.map { |key| cache.invalidate(:fact, key) })
  end

  def test_reclaimed_blocks_let_their_objects_go
    type = Class.new
    elsewhere { 100.times { assuming(type.new, **returning_object(type.new)) } }
    GC.start
    assert_equal 200, ObjectSpace.each_object(type).count
    cache.invalidate_all
    cache.reclaim
    GC.start
    assert_operator ObjectSpace.each_object(type).count, :<, 5
  end

  def test_marking_calls_no_method
    embed_strings(1000)
    calls = []
    TracePoint.new(:call, :c_call, :b_call) { |event| calls << event.method_id }.enable { GC.start }
    assert_operator calls.size, :<, 100, calls.tally
  end

  def test_compaction_in_a_child_leaves_the_parent_alone
    blocks = embed_strings(50)
    in_child do
      move_everything
      assert_strings blocks
    end
    assert_strings blocks
  end

  def test_callbacks_move
    told = []
    @cache = elsewhere { Jitcore::CodeCache.new(on_invalidate: ->(blocks) { told << blocks.first.block }) }
    resolving = elsewhere { Jitcore::Engine.new { |name| told.push(name).size } }
    block = elsewhere { assuming(1) }
    move_everything
    block.invalidate
    resolving.link("user", c("extern char far[]; char *pointer = far;"))
    assert_equal [block, "far"], told
  end

  def test_memsize
    before = ObjectSpace.memsize_of(cache)
    cache.publish(inline: returning(1) * 20_000)
    assert_operator ObjectSpace.memsize_of(cache) - before, :>, 100_000
    [engine.link("large", ballast), Jitcore::Image.new(ballast.data), cache].each do |handle|
      assert_operator ObjectSpace.memsize_of(handle), :>, 100_000
      handle.close
      assert_operator ObjectSpace.memsize_of(handle), :<, 1000
    end
  end

  def use_everything(user, large)
    forty = cache.publish(inline: returning(40))
    imports = (1..150).to_h { |number| [:"import#{number}", number] }
    library = Jitcore::Engine.new { forty.address }.link("user", user, large, imports:)
    block = assuming(Object.new, **returning_object("kept" * 2), owner: cache.owner([1]))
    image = Jitcore::Image.new(user.data) { 0x1000 }
    map = Jitcore::StackMap.new(Jitcore::StackMap.build([{ pc: 4, frame_size: 16, slots: [8] }]), format: :wasmtime)
    diff = Jitcore.near_diff(*[1, 2].map { { parts: [{ data: returning(_1) }] } }) { false }
    [library.call("plus", 2), library[:import150], block.call_with_objects, block.info.owner.value, image.symbols,
     image.apply(0x10000), map.map(&:roots), diff.differences,
     library.disassemble("plus").map(&:mnemonic), block.invalidate]
  end

  # 1 collects only young objects, which finds a missing write barrier. `true` is slow, so it gets the part that pins.
  def test_stress
    inputs = [c("long base(void); long plus(long n) { return base() + n; }"), ballast]
    expected = use_everything(*inputs)
    in_child do
      GC.stress = 1
      results = use_everything(*inputs)
      GC.auto_compact = true
      GC.stress = true
      blocks = Array.new(3) { |n| cache.publish(**returning_object("string #{n}")) }
      library = engine.link("strings", *inputs, imports: { base: blocks.first.address })
      GC.stress = false
      assert_equal expected, results
      assert_strings blocks
      assert_equal "string 0", library.call_with_objects("plus", false)
    end
  end
end
