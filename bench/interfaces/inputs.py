"""inputs.py FOLDER SCALE writes the inputs that every interface reads. They are random, and always the same.

| file | holds |
|---|---|
| module.{o,s}, names.txt | varied C functions, and their names in random order |
| short.ll | a tenth as many, as IR |
| modules.txt | a line for each small module: its function's name, and its IR |
| {module,edited}.{code,relocations} | that code, and the same with a few constants changed |
| wasmtime.map, wasmtime.o, pcs.txt | a section; an object that has it; its addresses in random order |
| gc.o, llvm.map, depth.txt | statepoints, and a recursion to walk; their section; how deep to go |
| blocks.txt | a line for each block: its bytes, and the positions of its branches |
"""

import os
import random
import subprocess
import sys
from pathlib import Path

from jitcore import Engine, Input, stackmap
from jitcore.image import Image

# How many of each there are at a scale of 1.
UNITS = {"functions": 2, "short functions": 0.2, "safepoints": 10, "frames": 1, "blocks": 10, "modules": 1}

WORDS = ("parse", "emit", "node", "scan", "hash", "join", "tensor", "reduce", "x", "accumulate", "v2")


def count(unit: str, scale: int) -> int:
    return max(1, int(UNITS[unit] * scale))


def statement(chance: random.Random, earlier: list[str]) -> str:
    a, b = chance.randrange(3, 99), chance.randrange(1, 30)
    return chance.choice(
        [
            f"for (long i = 0; i < n; i++) s += v[i] * {a} ^ s >> {b};",
            f'if (s % {a} == n) s += printf("case {a} of {b}: %ld", s);',
            f"s ^= (long)(s * {a}.25 + n);",
            f"if (v[{b}] > s) table[{a}] += s; else s -= v[{a}];",
            f"s += strtol((char *)v + {a}, 0, 10);",
            f"s += {chance.choice(earlier)}(v + {a}, s);" if earlier else f"s *= {a};",
        ]
    )


def c_source(functions: int, edited: bool = False) -> tuple[str, list[str]]:
    chance, names = random.Random(functions), []
    lines = [
        "#include <stdio.h>",
        "#include <stdlib.h>",
        "long table[100];",
        "long entry(void) { return 42; }",
    ]
    for number in range(functions):
        factor = 12 if edited and number % 50 == 0 else 11
        body = " ".join(statement(chance, names) for _ in range(chance.randrange(1, 5)))
        names.append("_".join([*chance.choices(WORDS, k=chance.randrange(1, 6)), str(number)]))
        lines.append(f"long {names[-1]}(long *v, long n) {{ long s = *v + n * {factor}; {body} return s; }}")
    return "\n".join(lines), chance.sample(names, len(names))


def compile_c(compiler: str, source: str, output: str, *flags: str) -> None:
    command = [compiler, "-O1", "-fPIC", "-fno-inline", *flags, "-S", "-xc", "-", "-o", output]
    subprocess.run(command, input=source.encode(), check=True)


def write_lines(name: str, lines: list[object]) -> None:
    Path(name).write_text("".join(f"{line}\n" for line in lines))


def section_of(image: Image, contents: bytes, name: str) -> tuple[int, bytes]:
    section = next(it for it in image.sections if it.name == name)
    return section.offset, contents[section.offset :][: section.size]


def module(name: str, source: str) -> None:
    compile_c("cc", source, f"{name}.s")
    subprocess.run(["cc", "-c", f"{name}.s"], check=True)
    image = Image(Path(f"{name}.o").read_bytes())
    start, code = section_of(image, bytes(image), ".text")
    Path(f"{name}.code").write_bytes(code)
    in_code = (it for it in image.relocations if 0 <= it.site - start < len(code))
    write_lines(
        f"{name}.relocations", [f"{it.site - start} {image.symbols[it.symbol].name}" for it in in_code]
    )


def modules(number: int) -> None:
    chance, lines = random.Random(number), []
    for index in range(number):
        name, value = f"{chance.choice(WORDS)}_{index}", chance.randrange(1, 99)
        lines.append(f"{name} define i64 @{name}() {{ ret i64 {value} }}")
    write_lines("modules.txt", lines)


def wasmtime_map(safepoints: int) -> None:
    chance, pc, entries = random.Random(safepoints), 0, []
    for _ in range(safepoints):
        pc, frame = pc + chance.randrange(5, 200), 16 * chance.randrange(2, 20)
        entries.append((pc, frame, chance.sample(range(0, frame, 4), chance.randrange(1, 7))))
    Path("wasmtime.map").write_bytes(stackmap.build(entries))
    subprocess.run(["cc", "-c", "-xc", os.devnull, "-o", "wasmtime.o"], check=True)
    subprocess.run(["objcopy", "--add-section", ".wasmtime.stackmap=wasmtime.map", "wasmtime.o"], check=True)
    write_lines("pcs.txt", [pc for pc, _, _ in chance.sample(entries, safepoints)])


def llvm_map(safepoints: int) -> None:
    chance, functions = random.Random(safepoints), [Path(__file__).with_name("walk.ll").read_text()]
    for number in range(safepoints // 10):
        objects = [f"ptr addrspace(1) %o{n}" for n in range(chance.randrange(1, 6))]
        calls = "".join(f"call void %callee({chance.choice(objects)})\n" for _ in range(10))
        head = f'define void @f{number}(ptr %callee, {", ".join(objects)}) gc "statepoint-example"'
        functions.append(f"{head} {{\n{calls}ret void\n}}\n")
    file = Engine(passes="rewrite-statepoints-for-gc").compile(Input.ir("".join(functions)))
    Path("gc.o").write_bytes(file)
    image = Image(file)
    Path("llvm.map").write_bytes(section_of(image, image.apply(0x10000), ".llvm_stackmaps")[1])


def blocks(number: int) -> None:
    is_x86 = os.uname().machine == "x86_64"
    other, branch = ("4883c001", "e900000000") if is_x86 else ("00040091", "00000014")
    chance, lines = random.Random(number), []
    for _ in range(number):
        code, positions = other * chance.randrange(2, 20), []
        for _ in range(chance.randrange(3)):
            code += other * chance.randrange(10) + branch
            positions.append(str(len(code) // 2 - 4))
        lines.append(" ".join([code, *positions]))
    write_lines("blocks.txt", lines)


def main() -> None:
    folder, scale = sys.argv[1], int(sys.argv[2])
    os.makedirs(folder, exist_ok=True)
    os.chdir(folder)
    source, names = c_source(count("functions", scale))
    write_lines("names.txt", names)
    module("module", source)
    module("edited", c_source(count("functions", scale), edited=True)[0])
    compile_c("clang-22", c_source(count("short functions", scale))[0], "short.ll", "-emit-llvm")
    modules(count("modules", scale))
    wasmtime_map(count("safepoints", scale))
    llvm_map(count("safepoints", scale))
    write_lines("depth.txt", [count("frames", scale)])
    blocks(count("blocks", scale))


if __name__ == "__main__":
    main()
