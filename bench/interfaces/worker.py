"""Each measure through the Python package. main.py gives the protocol, and inputs.py the files."""

import os
import sys
import time
from contextlib import ExitStack
from ctypes import CFUNCTYPE, c_uint64, c_void_p
from functools import partial
from pathlib import Path

from jitcore import Compiler, Definition, Engine, Input, Namespace, Tier, UndefinedSymbolError, stackmap
from jitcore.blocks import CodeCache, Reference, ReferenceKind
from jitcore.disasm import Code, Part, Relocation, disassemble, near_diff
from jitcore.image import Image
from jitcore.stackmap import Format, StackMap, Start

engine, built_in, tiered = Engine(), Engine(level=0), Engine(level="tiered")
kept = ExitStack()


def read(name):
    return Path(name).read_bytes()


def rows(name):
    return [line.split() for line in Path(name).read_text().splitlines()]


def linked(name):
    return kept.enter_context(engine.link("module", Input.file(name), Input.process()))


def linking(kind, name, engine=engine, optimizes=False):
    data = read(name)

    def work():
        with engine.link("module", kind(data), Input.process()) as library:
            if optimizes and library.tier is Tier.FIRST:
                library.optimize()
            return library.function("entry", c_uint64)()

    return work


def compiling():
    source = read("short.ll")

    def work():
        file, compiler = built_in.compile_detailed(Input.ir(source))
        return len(file) + (compiler is Compiler.BUILT_IN)

    return work


def failure():
    linked("module.o")

    def work():
        try:
            engine.lookup("module", "absent")
        except UndefinedSymbolError:
            return 1

    return work


def new_space():
    return Namespace(built_in, process=True)


def modules(lazy):
    space = kept.enter_context(new_space())
    sources = [line.split(" ", 1) for line in Path("modules.txt").read_text().splitlines()]

    def work():
        group, total = None, 0
        for name, source in sources:
            if lazy:
                group = space.declare([Definition(name, function=True)], partial(Input.ir, source), group)
            else:
                group = space.add(Input.ir(source), group)
            total += space.function(name, c_uint64, lazy=lazy)()
        space.remove(group)
        return total

    return work


def define():
    space, addresses = kept.enter_context(new_space()), {name: 4096 for (name,) in rows("names.txt")}
    first = next(iter(addresses))

    def work():
        group = space.define(addresses)
        space.merge(space.define({}), group)
        was_there = first in space
        space.remove(group)
        return int(was_there)

    return work


def space_lookup():
    space, names = kept.enter_context(new_space()), [name for (name,) in rows("names.txt")]
    space.add(Input.file("module.o"))
    return lambda: len([space.lookup(name) for name in names])


def space_life():
    file, edited = read("module.o"), read("edited.o")

    def work():
        with new_space() as space:
            space.link_against(Input.compiled(edited))
            space.link(space.add(Input.compiled(file)))
            space.initialize()
            answer = space.function("entry", c_uint64)()
            space.finalize()
            return answer

    return work


def lookup(count):
    return partial(count, linked("module.o"), [name for (name,) in rows("names.txt")])


def count_each(library, names):
    return len([library[name] for name in names])


def symbols():
    library = linked("module.o")
    return lambda: sum([len(symbol.name) for symbol in library.symbols()])


def with_image(use):
    file = read("module.o")
    return lambda: use(Image(file))


def with_map(format, use):
    section = read(f"{format.name.lower()}.map")
    return lambda: use(StackMap(section, format))


def find(sum_sizes):
    map = StackMap(read("wasmtime.map"), Format.WASMTIME)
    return partial(sum_sizes, map, [int(pc) for (pc,) in rows("pcs.txt")])


def move_root(slot):
    slot.value += 8


def move_references(references):
    for index, reference in enumerate(references):
        references[index] = reference + 8


def walk(function, move):
    @CFUNCTYPE(None, *[c_uint64] * 4)
    def collect(pc, sp, fp, end):
        function(move, start=Start(pc, sp, fp), stack_end=end)

    run, depth = linked("gc.o").function("run", c_uint64, c_uint64, c_void_p), int(read("depth.txt"))
    return partial(run, depth, collect)


class Blocks:
    """A cache, and blocks for it that branch to one stub."""

    def __init__(self):
        self.cache = CodeCache()
        self.kind, self.exit = self.cache.assumption_kind("kind"), self.cache.publish(bytes(8))
        self.stub = self.cache.stub(self.exit)
        self.shapes = [
            (bytes.fromhex(code), [Reference(int(at), ReferenceKind.BRANCH, self.stub) for at in positions])
            for code, *positions in rows("blocks.txt")
        ]

    def add(self):
        return [self.cache.publish(code, references=references) for code, references in self.shapes]

    def add_and_free(self):
        for block in self.add():
            block.free()
        return len(self.shapes)

    def reclaim_and_assume(self):
        self.cache.reclaim()
        for code, references in self.shapes:
            draft = self.cache.draft()
            draft.assume(self.kind, 1)
            self.cache.publish(code, draft=draft, exit=self.exit, references=references)

    def invalidate(self):
        return self.kind.invalidate(1)


def assume():
    it = Blocks()
    return lambda: it.reclaim_and_assume() or it.invalidate()


def invalidate():
    it = Blocks()
    return it.invalidate, it.reclaim_and_assume


def retarget():
    it = Blocks()
    it.add()
    return lambda: it.stub.retarget(it.exit) or it.stub.retarget(None) or 1


def patch():
    it, zeroes = Blocks(), bytes(16)
    fields = {"references": [Reference(8, ReferenceKind.ABSOLUTE, it.exit)], "patchable": {0: 8, 8: 8}}
    blocks = [it.cache.publish(zeroes, data=zeroes, **fields) for _ in it.shapes]

    def work():
        for block in blocks:
            block.patch(0, block.data_address)
            block.retarget(8, it.stub)
        return len(blocks)

    return work


def with_listing(use):
    code = read("module.code")
    return lambda: use(disassemble(code))


def side(name, address):
    relocations = [Relocation(int(offset), symbol) for offset, symbol in rows(f"{name}.relocations")]
    return Code([Part(read(f"{name}.code"), address, relocations=relocations)])


def diff():
    a, b = side("module", 0x1000), side("edited", 0x900000)
    return lambda: len(near_diff(a, b).differences)


# Each gives its work, or that and a step before it which is not timed.
MEASURES = {
    "link": lambda: linking(Input.compiled, "module.o"),
    "lookup": lambda: lookup(count_each),
    "lookup_all": lambda: lookup(lambda library, names: len(library.addresses(names))),
    "symbols": symbols,
    "ir": lambda: linking(Input.ir, "short.ll"),
    "assembly": lambda: linking(Input.assembly, "module.s"),
    "failure": failure,
    "built_in": lambda: linking(Input.ir, "short.ll", built_in),
    "compile": compiling,
    "tiered": lambda: linking(Input.ir, "short.ll", tiered),
    "optimize": lambda: linking(Input.ir, "short.ll", tiered, optimizes=True),
    "modules": lambda: modules(lazy=False),
    "lazy": lambda: modules(lazy=True),
    "define": define,
    "space_lookup": space_lookup,
    "space_life": space_life,
    "image": lambda: with_image(lambda image: len(image.apply(0x10000, lambda name: 0x8000))),
    "relocations": lambda: with_image(lambda image: sum([it.site for it in image.relocations])),
    "parse": lambda: with_map(Format.WASMTIME, len),
    "slots": lambda: with_map(Format.WASMTIME, lambda map: sum([sum(it.slots()) for it in map])),
    "find": lambda: find(lambda map, pcs: sum([map.find(pc).frame_size for pc in pcs])),
    "find_all": lambda: find(lambda map, pcs: sum(map.find_all(pcs).frame_sizes)),
    "parse_llvm": lambda: with_map(Format.LLVM, len),
    "roots": lambda: with_map(Format.LLVM, lambda map: sum([it.width for at in map for it in at.roots()])),
    "walk": lambda: walk(stackmap.walk_roots, move_root),
    "walk_all": lambda: walk(stackmap.walk_references, move_references),
    "add": lambda: Blocks().add_and_free,
    "assume": assume,
    "invalidate": invalidate,
    "retarget": retarget,
    "patch": patch,
    "text": lambda: with_listing(lambda listing: len(str(listing))),
    "instructions": lambda: with_listing(lambda listing: sum([len(it.mnemonic) for it in listing])),
    "diff": diff,
}


def main():
    prepared = None
    for line in sys.stdin:
        measure, times, folder = line.rstrip("\n").split(" ", 2)
        if prepared != (measure, folder):
            prepared, work, run = (measure, folder), None, None
            kept.close()
            os.chdir(folder)
            work = MEASURES[measure]()
        run, before = work if isinstance(work, tuple) else (work, None)
        seconds, batch = 0.0, 1 if before else int(times)
        for _ in range(int(times) // batch):
            if before:
                before()
            start = time.perf_counter()
            for _ in range(batch):
                result = run()
            seconds += time.perf_counter() - start
        print(seconds, result, flush=True)


if __name__ == "__main__":
    main()
