"""Each feature from Python beside the same work from C, in one process, on a small and a large input."""

import argparse
import ctypes
import os
from collections.abc import Callable
from ctypes import CFUNCTYPE, c_char_p, c_size_t, c_uint64, c_void_p
from functools import partial

from jitcore import Engine, Input, stackmap
from jitcore.blocks import CodeCache, CounterKind, Objects, Reference, ReferenceKind
from jitcore.disasm import Code, Cpu, Part, Relocation, disassemble, near_diff
from jitcore.image import Image
from timing import Work, compile_c, medians

# x86-64's mov, add, lea and call.
LINES = bytes.fromhex("4889f8 4883c001 488d0c07 e800000000")
BRANCH = bytes.fromhex("e900000000" if os.uname().machine == "x86_64" else "00000014")

RECURSION = """
define i64 @descend(i64 %depth, ptr %collect, ptr addrspace(1) %object) uwtable gc "statepoint-example" {
  %less = sub i64 %depth, 1
  %last = icmp eq i64 %less, 0
  %next = select i1 %last, ptr %collect, ptr @descend
  call i64 %next(i64 %less, ptr %collect, ptr addrspace(1) %object)
  %moved = ptrtoint ptr addrspace(1) %object to i64
  ret i64 %moved
}"""


class CInput(ctypes.Structure):
    _fields_ = (
        ("data", c_char_p),
        ("len", c_size_t),
        ("count", c_size_t),
        ("cache", c_void_p),
        ("ids", c_uint64 * 2),
        ("function", c_void_p),
    )


Case = tuple[Work, CInput]


def given(data: bytes = b"", count: int = 0, cache: CodeCache | None = None, *ids: int) -> CInput:
    return CInput(data, len(data), count, cache._live().pointer if cache else None, ids)


def kernels(count: int) -> bytes:
    return compile_c(
        "".join(f"float k{n}(float x) {{ return x * {n}.5f + {n}.25f; }}\n" for n in range(count))
    )


def image_apply(count: int) -> Case:
    file = kernels(count)
    return lambda: len(Image(file).apply(0x10000)), given(file)


def image_relocations(count: int) -> Case:
    file = kernels(count)
    return lambda: sum(it.site for it in Image(file).relocations), given(file)


def stack_map(count: int) -> Case:
    section = stackmap.build((8 * n + 5, 64, (0, 8, 12 + n % 8 * 4)) for n in range(count))

    def work() -> int:
        return sum(sum(it.slots()) for it in stackmap.StackMap(section, stackmap.Format.WASMTIME))

    return work, given(section)


def walk(count: int) -> Case:
    def move(slot: stackmap.Slot) -> None:
        slot.value += 8

    library = Engine(passes="rewrite-statepoints-for-gc").link("walk", Input.ir(RECURSION))
    descend = library.function("descend", c_uint64, c_uint64, c_void_p, c_void_p)
    collect = CFUNCTYPE(None)(lambda: stackmap.walk_roots(move))
    return partial(descend, count, collect, 8), CInput(count=count, function=library["descend"])


def branches(count: int, target: object) -> list[Reference]:
    return [Reference(len(BRANCH) * n + len(BRANCH) - 4, ReferenceKind.BRANCH, target) for n in range(count)]


def block(count: int) -> Case:
    cache, code = CodeCache(), BRANCH * count
    target, kind = cache.publish(bytes(8)), cache.assumption_kind("kind")
    references = branches(count, target)

    def work() -> int:
        draft = cache.draft()
        draft.assume(kind, 1)
        cache.publish(code, draft=draft, exit=target, references=references)
        kind.invalidate(1)
        return cache.reclaim()

    return work, given(code, count, cache, target.id, kind.id)


def stub(count: int) -> Case:
    cache = CodeCache()
    target, stub = cache.publish(bytes(8)), cache.stub(8)
    cache.publish(BRANCH * count, references=branches(count, stub))

    def work() -> int:
        stub.retarget(target)
        stub.retarget(None)
        return 1

    return work, given(b"", count, cache, stub.id, target.id)


def objects(count: int) -> Case:
    cache, sums = CodeCache(), []
    for number in range(count):
        cache.publish((8 + 8 * number).to_bytes(8, "little") * 4, objects=[16, 24])

    def work() -> int:
        cache.visit_objects(lambda found: sums.append(sum(found)), Objects.EMBEDDED)
        return sums.pop()

    return work, given(cache=cache)


def counters(count: int) -> Case:
    cache = CodeCache()
    for number in range(count):
        cache.counter(str(number), CounterKind.SIDE_EXIT)

    def work() -> int:
        cache.counter("0", CounterKind.SIDE_EXIT).value = 7
        return cache.totals.side_exits

    return work, given(cache=cache)


def listing_text(count: int) -> Case:
    code = LINES * (count // 4)
    return lambda: len(str(disassemble(code, 0, Cpu.X86_64))), given(code)


def listing_lines(count: int) -> Case:
    code = LINES * (count // 4)
    return lambda: sum(len(it.mnemonic) for it in disassemble(code, 0, Cpu.X86_64)), given(code)


def diff(count: int) -> Case:
    code, relocations = LINES * (count // 4), [Relocation(16 * n + 12, "callee") for n in range(count // 4)]
    a, b = (Code([Part(code, at, relocations=relocations)], Cpu.X86_64) for at in (0x1000, 0x900000))
    return lambda: near_diff(a, b).equivalent, given(code, len(relocations))


CASES: list[tuple[Callable[[int], Case], str, int, int]] = [
    (image_apply, "image: lay out and apply {} functions", 1, 2000),
    (image_relocations, "image: list the relocations of {} functions", 1, 2000),
    (stack_map, "stack map: read {} safepoints' slots", 4, 10_000),
    (walk, "walk: move the roots of {} frames", 1, 1000),
    (block, "block: publish to reclaim, {} references", 1, 1000),
    (stub, "stub: retarget twice, {} branches to it", 1, 1000),
    (objects, "references: mark those of {} blocks", 1, 10_000),
    (counters, "counters: set one and total {}", 1, 1000),
    (listing_text, "listing: the text of {} instructions", 16, 10_000),
    (listing_lines, "listing: each of {} instructions", 16, 10_000),
    (diff, "diff: {} instructions", 16, 10_000),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", help="in_c.c, built as a shared library")
    parser.add_argument("--only", nargs="+", choices=[case.__name__ for case, *_ in CASES])
    arguments = parser.parse_args()
    in_c = ctypes.CDLL(arguments.library)
    in_c.repeat.restype = c_uint64
    print(f"\n{'Median microseconds':56}{'Python':>12}{'C':>12}{'ratio':>9}")
    for case, title, *sizes in CASES:
        for size, times in zip(sizes, (500, 2), strict=True):
            if arguments.only and case.__name__ not in arguments.only:
                continue
            work, given = case(size)
            twin = partial(in_c.repeat, in_c[case.__name__], ctypes.byref(given), c_size_t(times))
            if not 0 != work() == twin():
                raise SystemExit(f"{case.__name__}: Python gave {work()}, and C gave {twin()}")
            python, c = medians([work, twin], 0.4)
            c /= times
            print(f"{title.format(f'{size:,}'):56}{python:12,.2f}{c:12,.2f}{python / c:8.1f}x", flush=True)


if __name__ == "__main__":
    main()
