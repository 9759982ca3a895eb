# frozen_string_literal: true

require_relative "support"

class DiffTest < JitcoreTest
  def hex(digits) = [digits].pack("H*")

  def calling(symbol, address:, constant: "01")
    relocations = [{ offset: 6, size: 4, kind: 1, symbol: }]
    { cpu: :x86_64, parts: [{ data: hex("b8#{constant}000000e800000000c3"), address:, relocations: }] }
  end

  def test_listings
    listing = Jitcore.disassemble(hex("31c0c3"), cpu: :x86_64, address: 0x1000)
    assert_equal [[0x1000, hex("31c0"), "xor"], [0x1002, hex("c3"), "ret"]],
                 (listing.map { [_1.address, _1.bytes, _1.mnemonic] })
    assert_match(/xor\s+eax, ?eax/, listing.to_s)
    assert_equal ["ret"] * 2000, Jitcore.disassemble(hex("c0035fd6") * 2000, cpu: :aarch64).map(&:mnemonic)
    annotations = [{ kind: :note, address: 5, text: "slow path" }]
    assert_match(/alloc.*slow path/, Jitcore.disassemble_buffer(**calling("alloc", address: 0), annotations:).to_s)
  end

  def test_a_linked_function
    library = engine.link("answers", c("long answer(void) { return 42; }"))
    listing = library.disassemble("answer")
    assert_error(/absent/) { library.disassemble("absent") }
    library.close
    assert_equal %w[answer ret], [listing.first.label, listing.to_a.last.mnemonic]
  end

  def test_a_block
    assert_equal [0, 1], assuming(:a).disassemble.select { _1.mnemonic == "ret" }.map(&:part)
  end

  def test_near_diff
    moved = Jitcore.near_diff(calling("alloc", address: 0x1000), calling("alloc", address: 0x9000))
    assert_predicate moved, :equivalent?
    diff = Jitcore.near_diff(calling("alloc", address: 0), calling("free", address: 0))
    refute_predicate diff, :equivalent?
    assert_equal [[:target, "alloc", "free"]], (diff.differences.map { [_1.reason, _1.a.operands, _1.b.operands] })
    assert_includes diff.to_s, "free"
  end

  def test_a_block_accepts_operands
    sides = [calling("alloc", address: 0), calling("free", address: 0, constant: "02")]
    diff = Jitcore.near_diff(*sides) { |a, b| [a.symbol, b.symbol] == %w[alloc free] }
    assert_equal [:operand], diff.differences.map(&:reason)
  end

  def test_bad_arguments
    assert_error(/:wasm32/, ArgumentError) { Jitcore.disassemble("", cpu: :mips) }
    assert_error(/:data/, ArgumentError) { Jitcore.disassemble_buffer(parts: [{ address: 0 }]) }
    other_cpu = { cpu: :aarch64, parts: [{ data: "" }] }
    assert_raises(Jitcore::Error) { Jitcore.near_diff(calling("a", address: 0), other_cpu) }
  end
end
