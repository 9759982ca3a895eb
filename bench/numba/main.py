"""jitcore's MCJIT interface beside llvmlite's. Each figure is the least CPU time of several turns."""

import argparse
import ctypes
import json
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm
from jitcore import binding

ENTRY = ctypes.CFUNCTYPE(ctypes.c_long, ctypes.c_long)

LOOP = """
define i64 @f{index}(i64 %n) {{
entry:
  br label %loop
loop:
  %i = phi i64 [0, %entry], [%next, %loop]
  %sum = phi i64 [{index}, %entry], [%new, %loop]
  %square = mul i64 %i, %i
  %mixed = xor i64 %square, %sum
  %new = add i64 %mixed, %i
  %next = add i64 %i, 1
  %more = icmp slt i64 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret i64 %new
}}
"""


def report(name: str, ours: float, theirs: float, target: float | None = None) -> None:
    ratio = theirs / ours
    verdict = "" if target is None else f"{target:g}x {'met' if ratio >= target else 'MISSED'}"
    print(f"{name:58}{ours * 1e3:12,.2f}{theirs * 1e3:12,.2f}{ratio:8.2f}x  {verdict}", flush=True)


def to_a_call(api: Any, source: str, has_engine: bool) -> tuple[float, int]:
    """The built-in compiler runs in this process, so no helper's time is missed."""
    module = llvm.parse_assembly(source)
    machine = llvm.Target.from_default_triple().create_target_machine(opt=0)
    if has_engine:
        engine = api.create_mcjit_compiler(llvm.parse_assembly(""), machine)
        engine.finalize_object()
        start = time.process_time()
        engine.add_module(module)
    else:
        start = time.process_time()
        engine = api.create_mcjit_compiler(module, machine)
    with engine:
        engine.finalize_object()
        result = ENTRY(engine.get_function_address("f0"))(10)
        return time.process_time() - start, result


def mcjit(_rounds: int) -> None:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    for name, count, has_engine in (
        ("1 function, in an existing engine", 1, True),
        ("1 function", 1, False),
        ("30 functions", 30, False),
        ("1,000 functions", 1000, False),
    ):
        source = "".join(LOOP.format(index=index) for index in range(count))
        turns = [
            [to_a_call(api, source, has_engine) for api in (binding, llvm)]
            for _ in range(max(10, 200 // count))
        ]
        assert len({result for turn in turns for _, result in turn}) == 1
        ours, theirs = (min(times)[0] for times in zip(*turns, strict=True))
        report(f"opt=0, module to call: {name}", ours, theirs, 5)


def numba(rounds: int) -> None:
    def job(engine: str) -> Any:
        return json.loads(subprocess.check_output([sys.executable, Path(__file__).parent / "job.py", engine]))

    turns = [[job(engine) for engine in ("jitcore", "mcjit")] for _ in range(rounds)]
    assert all(ours["results"] == theirs["results"] for ours, theirs in turns)
    for key, name, target in (
        ("engine", "Numba, code generation and linking", 3),
        ("whole", "Numba, the whole first compile", None),
        ("run", "Numba, running the code", None),
    ):
        ours, theirs = (min(run[key] for run in runs) for runs in zip(*turns, strict=True))
        report(name, ours, theirs, target)


def main() -> None:
    measures = {"mcjit": mcjit, "numba": numba}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=measures)
    parser.add_argument("--rounds", type=int, default=3, help="of Numba's job")
    arguments = parser.parse_args()
    print(f"{'ms':58}{'jitcore':>12}{'MCJIT':>12}")
    for name, measure in measures.items():
        if arguments.only in (None, name):
            measure(arguments.rounds)


main()
