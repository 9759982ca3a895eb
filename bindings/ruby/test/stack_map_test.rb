# frozen_string_literal: true

require_relative "support"

class StackMapTest < JitcoreTest
  StackMap = Jitcore::StackMap
  KEEPER = <<~IR
    declare i64 @collect()
    declare token @llvm.experimental.gc.statepoint.p0(i64, i32, ptr, i32, i32, ...)
    declare ptr addrspace(1) @llvm.experimental.gc.relocate.p1(token, i32, i32)
    define ptr addrspace(1) @keep(ptr addrspace(1) %object) uwtable gc "statepoint-example" {
      %token = call token (i64, i32, ptr, i32, i32, ...) @llvm.experimental.gc.statepoint.p0(i64 99, i32 0,
          ptr elementtype(i64 ()) @collect, i32 0, i32 0, i32 0, i32 0)
          [ "deopt"(i32 -7), "gc-live"(ptr addrspace(1) %object) ]
      %moved = call ptr addrspace(1) @llvm.experimental.gc.relocate.p1(token %token, i32 0, i32 0)
      ret ptr addrspace(1) %moved
    }
  IR

  def section = StackMap.build([{ pc: 4, frame_size: 32, slots: [8, 0] }, { pc: 12, frame_size: 16, slots: [4] }])

  def keeper(&collect)
    need_llvm
    engine.link("keeper", Input.ir(KEEPER), imports: { collect: closure { collect.call.then { 0 } } })
  end

  def test_a_wasmtime_section
    bytes = section
    map = StackMap.new(bytes, format: :wasmtime, base: 0x1000)
    bytes.replace("\0" * bytes.size)
    assert_equal [[0x1004, 32, [0, 8]], [0x100c, 16, [4]]], (map.map { [_1.address, _1.frame_size, _1.slots] })
    assert_equal [map[1], nil, nil], [map.at(0x100c), map.at(0x1005), map[2]]
    assert_equal({ kind: :indirect, dwarf_register: :sp, offset: 4 }, map[1].roots.first.place.to_h)
    assert_equal [968, 976], map.slot_addresses(0x1004, 1000)
    assert_raises(Jitcore::Error) { StackMap.new(section[0..-2], format: :wasmtime) }
    assert_raises(Jitcore::Error) { StackMap.build([{ pc: 4, frame_size: 32, slots: [3] }]) }
  end

  def test_long_lists_and_enumerators
    slots = 0.step(396, 4).to_a
    map = StackMap.new(StackMap.build([{ pc: 4, frame_size: 400, slots: }]), format: :wasmtime)
    safepoint = elsewhere { StackMap.new(section, format: :wasmtime)[1] }
    move_everything
    assert_equal [slots, slots, 1, [4]], [map[0].slots, map[0].roots.map { _1.place.offset }, map.each.size, safepoint.slots]
  end

  def test_registration
    code = Fiddle::Pointer.malloc(64, Fiddle::RUBY_FREE)
    StackMap.register(section, format: :wasmtime, code: code.to_i, code_size: 64).use do |map|
      assert_equal [map[0], 2], [Jitcore.find_safepoint(code.to_i + 4), map.size]
    end
    assert_nil Jitcore.find_safepoint(code.to_i + 4)
  end

  def test_a_blocks_map
    block = cache.publish(inline: { data: returning(1) * 4, stack_map: section }, stack_map_format: :wasmtime)
    assert_equal [4], Jitcore.find_safepoint(block.info.inline_address + 12).slots
  end

  def test_a_librarys_map_keeps_it_loaded
    map, = keeper { nil }.use(&:stack_maps)
    safepoint = map.first
    assert_equal [:llvm, 99, 1, 1],
                 [safepoint.kind, safepoint.id, safepoint.statepoint.deopt_count, safepoint.roots.size]
    assert_equal [:constant, -7], safepoint.locations[3].to_h.values_at(:kind, :value)
    info = Jitcore.find_address(safepoint.address)
    assert_equal ["keeper", "keep", safepoint], [info.library_name, info.function_name, info.safepoint]
    map.close
    assert_nil Jitcore.find_address(safepoint.address)
    assert_error(/closed/) { safepoint.roots }
    assert_error(/unloaded/) { info.safepoint.locations }
  end

  def test_a_walk_moves_roots
    assert_equal 0x5008, keeper { Jitcore.walk_roots { |slot| slot.value += 8 } }.call("keep", 0x5000)
  end

  def test_a_walk_moves_all_references_at_once
    library = keeper do
      assert_error(/number/, ArgumentError) { Jitcore.walk_references(&:clear) }
      assert_error(/root/, TypeError) { Jitcore.walk_references { _1.fill(nil) } }
      Jitcore.walk_references { |references| references.map! { _1 + 8 } }
    end
    assert_equal 0x5008, library.call("keep", 0x5000)
  end

  def test_a_walk_from_a_given_frame
    values = []
    library = keeper do
      frame = Jitcore.enum_for(:walk_frames).find(&:safepoint)
      start = frame.to_h.slice(:pc, :sp, :fp, :saved_registers)
      Jitcore.walk_frames(**start, stack_end: frame.sp, flags: [:trust_frame_pointers]) do |only|
        values << only.slots.map(&:value)
      end
    end
    library.call("keep", 0x5000)
    assert_equal [[0x5000]], values
  end
end
