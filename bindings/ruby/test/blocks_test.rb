# frozen_string_literal: true

require_relative "support"
require "json"

class BlocksTest < JitcoreTest
  def test_invalidation
    told = []
    @cache = Jitcore::CodeCache.new(on_invalidate: told.method(:push))
    owner = cache.owner(:method)
    block = assuming(String, owner:, bytecode_start: 3, bytecode_end: 9, version: 2**63, name: "first")
    others = [assuming(:a), assuming(5), assuming(nil)]
    assert_equal [1, "first", true], [block.call, block.name, block.valid?]
    assert_equal 0, cache.invalidate(:other, String)
    assert_equal 1, cache.invalidate(:fact, String)
    assert_equal [2, false], [block.call, block.valid?]
    assert_equal [[{ block:, owner:, version: 2**63, bytecode_start: 3, bytecode_end: 9 }]],
                 (told.map { _1.map(&:to_h) })
    assert_equal 1, others.first.invalidate
    assert_equal 2, cache.invalidate_kind(:fact)
    last = cache.publish(inline: returning(1), **exit_returning(3))
    assert_equal [1, 3], [cache.invalidate_all, last.call]
  end

  def test_owners_and_lookups
    owner = cache.owner(self)
    blocks = [0, 1].map { |version| cache.publish(inline: returning(version), owner:, version:) }
    assert_equal [*blocks, nil], [owner.find(0), owner.find(0, 1), owner.find(0, 2)]
    assert_equal blocks, owner.blocks
    assert_equal blocks.last, cache.block_at(blocks.last.info.inline_address + 1)
    assert_nil cache.block_at(1)
    assert_same self, blocks.first.info.owner.value
    owner.free
    assert_raises(Jitcore::Error) { owner.blocks }
  end

  def test_reclaiming
    block = assuming(:a)
    address = block.address
    early = cache.epoch
    block.invalidate
    assert_equal [0, 0], [cache.reclaim(epoch: early), cache.reclaim(in_use: [address])]
    assert_operator cache.reclaim, :>, 0
    assert_raises(Jitcore::Error) { block.call }
    cache.publish(inline: returning(1)).free
    assert_equal 2, cache.totals.freed_blocks
  end

  def test_refusals
    cache.draft do |draft|
      cache.invalidate(:fact, 1) if draft.assume(:fact, 1)
      assert_raises(Jitcore::InvalidatedError) { draft.publish(inline: returning(1), **exit_returning(2)) }
    end
    cache.draft { |draft| draft.assume(:fact, 2) }
    assert_equal 0, cache.totals.assumptions
    freed = cache.owner.tap(&:free)
    assert_raises(Jitcore::StaleError) { cache.publish(inline: returning(1), owner: freed) }
    Jitcore::CodeCache.new(code_limit: 1 << 16).use do |small|
      assert_raises(Jitcore::CodeLimitError) { 10_000.times { small.publish(inline: returning(1)) } }
    end
  end

  def test_every_kind_of_target
    block = cache.publish(inline: returning(1))
    library = engine.link("two", c("long two(void) { return 2; }"))
    targets = [block, block.address, cache.stub(fallback: block), [library, :two], Position.outlined(0)]
    assert_equal [1, 1, 1, 2, 3], (targets.map { cache.publish(**jumping(_1), outlined: { data: returning(3) }).call })
  end

  def test_a_resume_point
    nop = X86 ? ["0f1f440000"].pack("H*") : [0xd503201f].pack("V")
    resume_points = [{ at: Position.inline(2 * nop.size), exit: cache.publish(inline: returning(3)) }]
    block = assuming(1, inline: (nop * 3) + returning(1), resume_points:)
    resumed = Fiddle::Function.new(block.info.inline_address + (2 * nop.size), [], LONG)
    assert_equal [1, 1, 3], [resumed.call, block.invalidate, resumed.call]
  end

  def test_stubs
    library = engine.link("tiers", c("long slow(long n) { return n; } long fast(long n) { return -n; }"))
    seen = nil
    @cache = Jitcore::CodeCache.new(compile: lambda { |call|
      seen = [call.stub, call.value, call.owner.value]
      call.registers[X86 ? 7 : 0] += 100
      call.stub.retarget([library, "fast"])
    })
    stub = cache.stub(fallback: [library, "slow"], threshold: 3, value: 77, owner: cache.owner(:mine))
    assert_equal [1, 2, -103, -4], (1..4).map { stub.call(_1) }
    assert_equal [stub, 77, :mine], seen
    assert_equal [5, 1], [stub.retarget(nil).call(5), stub.calls]
    stub.free
    cache.reclaim
    assert_raises(Jitcore::Error) { stub.call }
  end

  def test_counters
    exits = cache.counter("guard <failed>", kind: :side_exit)
    engine.link("bump", c("void bump(long *counter) { ++*counter; }")).call("bump", exits.address)
    assert_equal [3, 3], [exits.add(2), cache.counter("guard <failed>", kind: :side_exit).value]
    cache.counter(:run, kind: :compiled_instructions).add(3)
    cache.counter(:run, kind: :interpreted_instructions).add(1)
    assert_equal [3, 0.75], [cache.totals.side_exits, cache.totals.compiled_share]
    assert_equal [{ "name" => "guard <failed>", "value" => 3 }], JSON.parse(cache.report(format: :json))["exit_reasons"]
    assert_includes cache.report, "guard <failed>"
    cache.reset_statistics
    assert_equal 0, exits.value
    cache.close
    assert_error(/closed/) { exits.value }
  end

  def test_bad_arguments
    foreign = Jitcore::CodeCache.new.publish(inline: returning(1))
    assert_error(/another cache/, ArgumentError) { cache.publish(**jumping(foreign)) }
    assert_error(/target/, TypeError) { cache.publish(**jumping("here")) }
    assert_error(/:inline/, ArgumentError) { cache.publish(name: "empty") }
    assert_error(/outside/) { cache.publish(inline: returning(1), objects: { 1 => self }) }
    assert_error(/outside/) { cache.publish(**returning_object(1), objects: { Position.outlined(0) => self }) }
    assert_error(/position/, RangeError) { cache.publish(inline: returning(1), exit: Position.inline(2**31)) }
    assert_error(/identity/, TypeError) { assuming([String, :size]) }
    assert_error(/identity/, TypeError) { cache.invalidate(:fact, "size") }
    assert_error(/:side_exit/, ArgumentError) { cache.counter("x", kind: :exit) }
  end

  def test_fork
    block = assuming(:a)
    in_child { assert_equal [1, 2], [cache.invalidate(:fact, :a), block.call] }
    assert_equal 1, block.call
  end
end
