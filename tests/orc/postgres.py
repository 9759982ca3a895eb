"""PostgreSQL gives the same rows on jitcore as its interpreter does, and grows no more than on ORC."""

import argparse
import difflib
import json
import re
from contextlib import ExitStack
from pathlib import Path

from server import INTERPRETED, OPTIMISED, PARALLEL, SERIAL, UNOPTIMISED, Server, queries, start

# Regions for code show in a process's map under this name.
OWN_MAPPINGS = "select pg_read_file('/proc/self/maps') like '%memfd:jitcore%';"
OWN_KILOBYTES = (
    "select sum(size[1]::int) "
    r"from regexp_matches(pg_read_file('/proc/self/status'), 'Rss(?:Anon|Shmem):\s*(\d+)', 'g') size;"
)

# The allocator takes memory from the system in steps.
SLACK_KILOBYTES = 512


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


def growth(server: Server, count: int) -> int:
    """In kilobytes, over `count` queries in one warm connection. Every tenth fails."""

    def batch(count: int) -> str:
        lines = (f"select sum(region / {n % 10}) from customers where id > {n % 100};" for n in range(count))
        return "\n".join([*lines, OWN_KILOBYTES, ""])

    lines = server.run(UNOPTIMISED + batch(200) + batch(count)).splitlines()
    return int(lines[-1]) - int(lines[200])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path)
    parser.add_argument("--long", action="store_true", help="optimise every query, and grow over 10,000")
    arguments = parser.parse_args()
    with ExitStack() as stack:
        ours, theirs = (
            stack.enter_context(start(library, rows=2000)) for library in (arguments.library, None)
        )
        check_that_jitcore_runs_the_code(ours)
        check_rows(ours, optimised_step=1 if arguments.long else 7)
        count = 10_000 if arguments.long else 300
        own, orcs = growth(ours, count), growth(theirs, count)
        assert own <= orcs + SLACK_KILOBYTES, f"it grew by {own} kB, and by {orcs} kB on ORC"
        # After one worker's error, PostgreSQL ends the others with a FATAL of its own.
        troubles = re.findall(r".*(?:WARNING|by signal|FATAL:  (?!terminating background)).*", ours.log())
        assert not troubles, troubles
    print(f"PostgreSQL: ok; {count} queries added {own} kB on jitcore, and {orcs} kB on ORC")


main()
