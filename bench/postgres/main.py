"""PostgreSQL's emission time and whole time for a query, on LLVM's ORC and on jitcore's."""

import argparse
import json
import statistics
from pathlib import Path
from typing import NamedTuple

from server import OPTIMISED, SERIAL, UNOPTIMISED, Server, queries, start

# The first of tests/orc/queries.sql.
NAMES = ["filter", "aggregates", "join", "case", "window", "rollup"]


class Times(NamedTuple):
    """In milliseconds, as EXPLAIN gives them. The whole includes planning and compiling."""

    emission: float
    whole: float


def measure(server: Server, mode: str, query: str, repeats: int) -> list[Times]:
    """Each run in one new connection. Timing each row would slow the query, so that is left to other runs."""

    def explain(timing: str) -> list[dict]:
        statement = f"explain (analyze, timing {timing}, format json) {query}\n\\echo ,\n"
        return [
            plan
            for [plan] in json.loads(f"[{server.run(SERIAL + mode + statement * repeats).rstrip()[:-1]}]")
        ]

    return [
        Times(timed["JIT"]["Timing"]["Emission"], plain["Planning Time"] + plain["Execution Time"])
        for timed, plain in zip(explain("on"), explain("off"), strict=True)
    ]


def compare(servers: list[Server], mode: str, query: str, rounds: int, runs: slice) -> list[Times]:
    """Each server's medians, over those `runs` of a connection. They take turns, to even out drift."""
    samples: list[list[Times]] = [[] for _ in servers]
    for _ in range(rounds):
        for server, times in zip(servers, samples, strict=True):
            times += measure(server, mode, query, runs.stop)[runs]
    return [Times(*map(statistics.median, zip(*times, strict=True))) for times in samples]


def show(name: str, theirs: Times, ours: Times) -> None:
    columns = (f"{orc:10.2f} {own:8.2f} {orc / own:6.2f}x" for orc, own in zip(theirs, ours, strict=True))
    print(f"  {name:12}", *columns, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    warm, first = slice(1, 4), slice(0, 1)
    tables = {
        2000: [
            ("unoptimised; the target is 5x for emission", UNOPTIMISED, warm, NAMES),
            ("optimised; the target is 1x", OPTIMISED, warm, NAMES[:3]),
            ("a connection's first query, unoptimised; the target is 1x", UNOPTIMISED, first, NAMES[:3]),
            ("a connection's first query, optimised; the target is 1x", OPTIMISED, first, NAMES[:3]),
        ],
        300_000: [("unoptimised; the target is 1x for the whole", UNOPTIMISED, slice(1, 2), NAMES)],
    }
    print(f"{'':14} {'emission, ms':>27} {'whole query, ms':>27}")
    print(f"{'':14}", *[f"{'ORC':>10} {'jitcore':>8} {'gain':>7}"] * 2)
    for rows, sections in tables.items():
        with start(None, rows) as theirs, start(arguments.library, rows) as ours:
            for title, mode, runs, names in sections:
                print(f"{rows:,} rows, {title}")
                rounds = arguments.rounds * 3 // (runs.stop - runs.start)
                for name, query in zip(names, queries("queries.sql"), strict=False):
                    show(name, *compare([theirs, ours], mode, query, rounds, runs))


main()
