"""Times every feature through every interface, beside the same work in C.

Each language has a worker, which reads lines of `MEASURE TIMES FOLDER`. It does that work on the inputs in
the folder so many times. It answers with the seconds taken and the work's result, which must equal C's; or
with `-` if it has no such work.
"""

import argparse
import shlex
import statistics
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

from inputs import count

SCALES = (1, 100, 1000)
ROUND_SECONDS = 0.025


class Measure(NamedTuple):
    title: str
    unit: str
    command: str | None = None
    # The measure that C does in its place.
    in_c: str | None = None


MEASURES = {
    "link": Measure("link + call + dispose", "functions", "run --entry entry module.o"),
    "lookup": Measure("look up each name", "functions"),
    "lookup_all": Measure("look up all names at once", "functions", in_c="lookup"),
    "symbols": Measure("list the symbols", "functions"),
    "failure": Measure("fail a lookup, test the error's kind", "functions"),
    "ir": Measure("link IR with LLVM", "short functions", "run --entry entry short.ll"),
    "built_in": Measure(
        "link IR with the built-in compiler", "short functions", "run -O0 --entry entry short.ll"
    ),
    "compile": Measure("compile it to an object", "short functions", "compile -O0 short.ll -o short.o"),
    "tiered": Measure("link IR in tiers", "short functions", "run -O tiered --entry entry short.ll"),
    "optimize": Measure("link IR in tiers, optimise", "short functions"),
    "assembly": Measure("link assembly", "functions", "run --entry entry module.s"),
    "modules": Measure("namespace: add IR, call, remove", "modules"),
    "lazy": Measure("namespace: declare, call lazily, remove", "modules"),
    "define": Measure("namespace: define names, merge, remove", "functions"),
    "space_lookup": Measure("namespace: look up each name", "functions"),
    "space_life": Measure("namespace: create, link, start, dispose", "functions"),
    "image": Measure("image: lay out, apply", "functions"),
    "relocations": Measure("image: list relocations", "functions", "image module.o"),
    "parse": Measure("Wasmtime map: parse", "safepoints"),
    "slots": Measure("Wasmtime map: list slots", "safepoints", "stackmaps wasmtime.o"),
    "find": Measure("Wasmtime map: find each", "safepoints"),
    "find_all": Measure("Wasmtime map: find all at once", "safepoints", in_c="find"),
    "parse_llvm": Measure("LLVM map: parse", "safepoints"),
    "roots": Measure("LLVM map: list roots", "safepoints", "stackmaps gc.o"),
    "walk": Measure("walk: move each root", "frames"),
    "walk_all": Measure("walk: move all at once", "frames", in_c="walk"),
    "add": Measure("blocks: add, free", "blocks"),
    "assume": Measure("blocks: assume, add, invalidate, reclaim", "blocks"),
    "invalidate": Measure("blocks: invalidate", "blocks"),
    "retarget": Measure("blocks: retarget their stub", "blocks"),
    "patch": Measure("blocks: patch, retarget, find their data", "blocks"),
    "text": Measure("disassemble to text", "functions", "disasm module.o"),
    "instructions": Measure("disassemble, read each line", "functions"),
    "diff": Measure("diff", "functions", "diff module.o edited.o"),
}


class Worker:
    def __init__(self, command: str, is_c: bool) -> None:
        pipe, self.is_c = subprocess.PIPE, is_c
        self.process = subprocess.Popen(shlex.split(command), stdin=pipe, stdout=pipe, text=True, bufsize=1)

    def run(self, measure: str, times: int, folder: Path) -> tuple[float, str | None] | None:
        print((self.is_c and MEASURES[measure].in_c) or measure, times, folder, file=self.process.stdin)
        match self.process.stdout.readline().split():
            case ["-"]:
                return None
            case [seconds, result]:
                return float(seconds), result
        raise SystemExit(f"{self.process.args[0]} failed at {measure} in {folder}")


class CommandLine(NamedTuple):
    """Its times include starting, reading files and printing."""

    program: Path

    def run(self, measure: str, times: int, folder: Path) -> tuple[float, str | None] | None:
        if (arguments := MEASURES[measure].command) is None:
            return None
        start = time.perf_counter()
        for _ in range(times):
            done = subprocess.run([self.program, *arguments.split()], cwd=folder, stdout=subprocess.DEVNULL)
            if done.returncode != (measure == "diff"):
                raise SystemExit(f"`jitcore {arguments}` exited with {done.returncode} in {folder}")
        return time.perf_counter() - start, None


Interface = Worker | CommandLine


def warm_up(interface: Interface, measure: str, folder: Path) -> int:
    """Gives how many times fill a round."""
    times = 1
    while True:
        start = time.perf_counter()
        interface.run(measure, times, folder)
        if (elapsed := time.perf_counter() - start) > ROUND_SECONDS:
            return max(1, round(times * ROUND_SECONDS / elapsed))
        times *= 2


def medians(interfaces: dict[str, Interface], measure: str, folder: Path, rounds: int) -> dict[str, float]:
    """Seconds for each interface that has the measure. They take turns, so that drift touches all alike."""
    results = {name: answer[1] for name, it in interfaces.items() if (answer := it.run(measure, 1, folder))}
    if results["C"] == "0" or any(result not in (None, results["C"]) for result in results.values()):
        raise SystemExit(f"{measure} in {folder} gave {results}")
    times = {name: warm_up(interfaces[name], measure, folder) for name in results}
    samples: dict[str, list[float]] = {name: [] for name in results}
    for _ in range(rounds):
        for name, each in times.items():
            samples[name].append(interfaces[name].run(measure, each, folder)[0] / each)
    return {name: statistics.median(seconds) for name, seconds in samples.items()}


def figure(value: float) -> str:
    return f"{value:,.{0 if value >= 100 else 1 if value >= 1 else 3}f}"


def size_of(unit: str, scale: int) -> str:
    number, noun = count(unit, scale), unit.split()[-1]
    return f"{number:,} {noun.removesuffix('s') if number == 1 else noun}"


def print_row(title: str, size: str, cells: list[str]) -> None:
    print(f"  {title:42}{size:>18}{''.join(f'{cell:>10}' for cell in cells)}".rstrip(), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("inputs", type=Path, help="has a folder for each scale")
    parser.add_argument("jitcore", type=Path, help="the command")
    parser.add_argument(
        "--worker", nargs=2, action="append", metavar=("NAME", "COMMAND"), help="C's is needed"
    )
    parser.add_argument("--only", nargs="+", choices=MEASURES, default=list(MEASURES), metavar="MEASURE")
    parser.add_argument("--rounds", type=int, default=5)
    parser.epilog = f"measures: {', '.join(MEASURES)}"
    arguments = parser.parse_args()
    workers = {name: Worker(command, name == "C") for name, command in arguments.worker}
    interfaces: dict[str, Interface] = {**workers, "command": CommandLine(arguments.jitcore)}
    others = [name for name in interfaces if name != "C"]

    print(
        "\nEach interface's time over C's; and the growth in time on ten times the input, in C and at worst"
    )
    print_row("", "", ["C, us", *others, "growth", "worst"])
    for name in arguments.only:
        (title, unit, _, _), before = MEASURES[name], {}
        for scale in SCALES:
            seconds = medians(interfaces, name, arguments.inputs / str(scale), arguments.rounds)
            ratios = [figure(seconds[it] / seconds["C"]) + "x" if it in seconds else "-" for it in others]
            growth = []
            if scale == SCALES[-1]:
                growth = [seconds["C"] / before["C"], max(seconds[it] / before[it] for it in seconds)]
            cells = [figure(seconds["C"] * 1e6), *ratios, *(figure(it) + "x" for it in growth)]
            print_row("" if before else title, size_of(unit, scale), cells)
            before = seconds
    print("  * The command's times include starting, reading files and printing.")
    print("  * C does the same work in the rows for each and for all at once.")
    print(
        "  * Growth well over 10x can come from malloc giving pages back, or from outgrowing a CPU's caches."
    )


if __name__ == "__main__":
    main()
