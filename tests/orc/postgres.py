"""PostgreSQL gives the same rows on jitcore as its interpreter does, and grows no more than on ORC."""

import argparse
import difflib
import json
import re
import subprocess
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from server import HERE, INTERPRETED, OPTIMISED, PARALLEL, SERIAL, UNOPTIMISED, Server, queries, start

# Regions for code show in a process's map under this name.
OWN_MAPPINGS = "select pg_read_file('/proc/self/maps') like '%memfd:jitcore%';"
MEMORY = (
    "select 'memory', heap_bytes(), 1024 * sum(size[1]::int) "
    r"from regexp_matches(pg_read_file('/proc/self/status'), 'Rss(?:Anon|Shmem):\s*(\d+)', 'g') size;"
)

# PostgreSQL replaces its LLVM context after this many queries, so its heap is alike only that far apart.
CYCLE = 102
WARM_CYCLES = 3
# This cache keeps up to a few hundred kB of freed blocks, which count as in use, and takes long to fill.
NO_MALLOC_CACHE = "glibc.malloc.tcache_count=0"


class Growth(NamedTuple):
    """In bytes. `resident` also covers what malloc does not give out, such as code."""

    heap: int
    resident: int


# malloc rounds a block up by where it finds room, and takes pages in steps. One block leaked for each query
# would be at least 32 bytes, and so about 10 kB in the shortest run.
SLACK = Growth(heap=4096, resident=512 * 1024)


def check_rows(server: Server, optimised_step: int) -> None:
    for plan in SERIAL, PARALLEL:
        for level, step in (UNOPTIMISED, 1), (OPTIMISED, optimised_step):
            script = "\n".join(queries("queries.sql")[::step])
            expected, found = (server.run(f"{plan}{mode}\n{script}") for mode in (INTERPRETED, level))
            assert "division by zero" in expected and "syntax error" not in expected, expected
            difference = difflib.unified_diff(expected.splitlines(), found.splitlines(), lineterm="")
            assert found == expected, "\n".join([plan + level, *difference])


def check_that_jitcore_runs_the_code(server: Server) -> None:
    assert server.run(INTERPRETED + OWN_MAPPINGS) == "f\n" and server.run(UNOPTIMISED + OWN_MAPPINGS) == "t\n"
    explain = f"explain (analyze, verbose, format json) {queries('queries.sql')[0]}"
    gather = json.loads(server.run(UNOPTIMISED + PARALLEL + explain))[0]["Plan"]["Plans"][0]
    assert any(worker["JIT"]["Functions"] > 0 for worker in gather["Plans"][0]["Workers"]), gather


def growth(server: Server, cycles: int) -> Growth:
    """Over that many cycles of queries in one warm connection. Every tenth query fails."""
    module = server.folder / "heap.so"
    flags = ["-Wall", "-Wextra", "-Werror", "-shared", "-fPIC"]
    subprocess.run(["cc", *flags, HERE / "heap.c", "-o", module], check=True)
    assert not server.run(f"create function heap_bytes() returns int8 as '{module}' language c;")
    lines = (f"select sum(region / {n % 10}) from customers where id > {n};" for n in range(CYCLE))
    cycle = "\n".join(["set jit = on;", *lines, INTERPRETED, MEMORY, ""])
    output = server.run(UNOPTIMISED + cycle * (WARM_CYCLES + cycles))
    sizes = re.findall(r"^memory\|(\d+)\|(\d+)$", output, re.MULTILINE)
    assert len(sizes) == WARM_CYCLES + cycles, output[-1000:]
    return Growth(
        *(int(last) - int(warm) for warm, last in zip(sizes[WARM_CYCLES - 1], sizes[-1], strict=True))
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path)
    parser.add_argument("--long", action="store_true", help="optimise every query, and grow over 10,000")
    arguments = parser.parse_args()
    with ExitStack() as stack:
        ours, theirs = (
            stack.enter_context(start(library, rows=2000, GLIBC_TUNABLES=NO_MALLOC_CACHE))
            for library in (arguments.library, None)
        )
        check_that_jitcore_runs_the_code(ours)
        check_rows(ours, optimised_step=1 if arguments.long else 7)
        cycles = 99 if arguments.long else 3
        own, orcs = growth(ours, cycles), growth(theirs, cycles)
        summary = f"over {cycles * CYCLE:,} queries, {own} on jitcore and {orcs} on ORC"
        for own_bytes, orcs_bytes, slack in zip(own, orcs, SLACK, strict=True):
            assert own_bytes <= max(orcs_bytes, 0) + slack, summary
        # After one worker's error, PostgreSQL ends the others with a FATAL of its own.
        troubles = re.findall(r".*(?:WARNING|by signal|FATAL:  (?!terminating background)).*", ours.log())
        assert not troubles, troubles
    print(f"PostgreSQL: ok; {summary}")


main()
