"""Stack maps and the walker."""

import ctypes
import random
from ctypes import c_long, c_void_p

import jitcore
import pytest
from jitcore import Engine, Input, stackmap
from jitcore.stackmap import Entry, Format, LocationKind, RootKind, StackMap, Start

IR = """
declare void @collect()
define i64 @second(ptr addrspace(1) %object) uwtable gc "statepoint-example" {
  %field = getelementptr i64, ptr addrspace(1) %object, i64 1
  call void @collect() ["deopt"(i64 1234567890123)]
  %value = load i64, ptr addrspace(1) %field
  ret i64 %value
}"""


def link(collect):
    engine = Engine(passes="rewrite-statepoints-for-gc")
    return engine.link("a", Input.ir(IR), imports={"collect": ctypes.CFUNCTYPE(None)(collect)})


def run(collect, argument=0):
    """The callback's assertions are raised as unraisable exceptions, which fail the test."""
    return link(collect).function("second", c_long, c_void_p)(argument)


def test_a_built_section_reads_back():
    chance = random.Random(1)
    entries = [
        Entry(pc, 512, sorted(chance.sample(range(0, 512, 4), pc % 40 + 1))) for pc in range(1, 400, 3)
    ]
    map = StackMap(bytearray(stackmap.build(entries)), Format.WASMTIME, base=0x1000)
    assert [(it.address - 0x1000, it.frame_size, it.slots()) for it in map] == entries
    safepoint = map.find(0x1004)
    assert safepoint == map[1] and map.find(0x1005) is None and safepoint.statepoint() is None
    assert safepoint.slots(safepoint.sp(fp=10_512)) == [10_000 + slot for slot in entries[1].slots]
    expected = [(LocationKind.INDIRECT, stackmap.REGISTER_SP, slot) for slot in entries[1].slots]
    assert [root.place for root in safepoint.roots()] == expected
    with pytest.raises(jitcore.Error, match="LLVM"):
        safepoint.locations()
    map.close()
    with pytest.raises(jitcore.Error, match="closed"):
        safepoint.slots()


def test_bad_sections_and_entries_are_refused():
    with pytest.raises(jitcore.Error):
        StackMap(stackmap.build([(1, 8, [0])])[:-1], Format.WASMTIME)
    for entry in ((1 << 32, 8, [0]), (1, 8, [-4])):
        with pytest.raises(ValueError, match="does not fit"):
            stackmap.build([entry])


def test_a_registration_lasts_until_it_is_closed():
    code = ctypes.create_string_buffer(64)
    start = ctypes.addressof(code)
    with StackMap.register(stackmap.build([(9, 16, [4])]), Format.WASMTIME, start, 64) as map:
        found = stackmap.find_safepoint(start + 9)
        assert found == map[0] and found.slots() == [4]
        assert stackmap.find_address(start + 9) == (None, None, None, None, found)
    assert stackmap.find_safepoint(start + 9) is None and stackmap.find_address(start) is None
    with pytest.raises(jitcore.Error, match="unloaded"):
        found.slots()


def test_a_librarys_map_describes_its_statepoints():
    with link(print) as library:
        ((safepoint,),), function = StackMap.of_library(library), library["second"]
    assert (safepoint.format, safepoint.function, safepoint.live_outs()) == (Format.LLVM, function, [])
    assert safepoint.statepoint().deopt_count == 1 and safepoint.locations()[3].value == 1234567890123
    assert RootKind.REFERENCE in {root.kind for root in safepoint.roots()}
    assert stackmap.find_address(safepoint.address)[:3] == ("a", "second", function)


def test_a_collector_moves_an_object_under_a_live_frame():
    old, new = (c_long * 2)(1, 2), (c_long * 2)(3, 4)

    def move(slot):
        with pytest.raises(ValueError):
            slot.value = -1
        slot.value = {ctypes.addressof(old): ctypes.addressof(new)}[slot.value]

    assert run(lambda: stackmap.walk_roots(move), old) == 4


def test_frames_are_visited_until_told_to_stop_and_a_walk_starts_at_one():
    values = []

    def collect():
        frames = []
        stackmap.walk_frames(lambda frame: frames.append(frame) or frame.safepoint is None)
        last = frames[-1]
        assert len(frames) > 1 and stackmap.find_address(last.pc).function == "second"
        assert len(last.slots) == len(last.safepoint.roots())
        start = Start(last.pc, last.sp, last.fp, [0] * 32)
        stackmap.walk_roots(lambda slot: values.append(slot.value), start=start, stack_end=last.sp)

    argument = (c_long * 2)(1, 2)
    assert run(collect, argument) == 2 and values == [ctypes.addressof(argument)]


@pytest.mark.parametrize("walk", [stackmap.walk_roots, stackmap.walk_references, stackmap.walk_frames])
def test_a_visitors_exception_reaches_the_caller(walk):
    visits = []

    def collect():
        with pytest.raises(ZeroDivisionError):
            walk(lambda it: visits.append(it) or 1 / 0)

    assert run(collect, (c_long * 2)(1, 2)) == 2 and len(visits) == 1


def test_batches_agree_with_single_safepoints():
    chance = random.Random(2)
    entries = [Entry(8 * n, 512, sorted(chance.sample(range(0, 512, 4), n % 30 + 1))) for n in range(700)]
    map = StackMap(stackmap.build(entries), Format.WASMTIME)

    def describe(it):
        return it and (it, it.index, it.frame_size, it.slots(), it.slots(64), it.roots())

    assert [describe(it) for it in map] == [describe(map[index]) for index in range(700)]
    addresses = [4 * chance.randrange(1500) for _ in range(300)]
    found = map.find_all(addresses)
    assert [describe(it) for it in found] == [describe(map.find(it)) for it in addresses]
    assert [*found.frame_sizes] == [512 if it else 0 for it in found] and {*found.ids} == {0}
    assert None in found and len(map.find_all([])) == 0
    for attempt in (lambda: map.find_all([-1]), lambda: map.find(-8), lambda: map.find(1 << 64)):
        with pytest.raises(ValueError):
            attempt()
    first = next(iter(map))
    assert first.slots() and first.roots()
    map.close()
    for read in (first.slots, first.roots):
        with pytest.raises(jitcore.Error, match="closed"):
            read()


def test_references_move_all_at_once():
    old, new = (c_long * 2)(1, 2), (c_long * 2)(3, 4)

    def move(references):
        assert [*references] == [ctypes.addressof(old)]
        references[0] = ctypes.addressof(new)

    assert run(lambda: stackmap.walk_references(move), old) == 4
    stackmap.walk_references(lambda _: pytest.fail("there are none here"))
