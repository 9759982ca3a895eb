"""The Python package beside llvmlite and tinygrad, in one process."""

import argparse
import ctypes
import gc
import itertools
import os
import statistics
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import jitcore
import llvmlite.binding as llvm
from tinygrad.runtime.support import elf

WORKLOADS = Path(__file__).parent.parent / "workloads"
ROUNDS = 7
ENTRY = ctypes.CFUNCTYPE(ctypes.c_long)

Work = Callable[[], object]


def medians(works: list[Work], seconds: float) -> list[float]:
    """Microseconds for a call of each. They take turns, so that the machine's drift touches all alike."""
    samples: list[list[float]] = [[] for _ in works]
    for _, (work, times) in itertools.product(range(ROUNDS), zip(works, samples, strict=True)):
        work()
        calls, start = 0, time.perf_counter()
        while (elapsed := time.perf_counter() - start) < seconds / ROUNDS / len(works):
            work()
            calls += 1
        times.append(elapsed / calls * 1e6)
    return [statistics.median(times) for times in samples]


def compile_c(source: str, *flags: str) -> bytes:
    command = ["clang-22", "-O1", "-fPIC", *flags, "-c", "-xc", "-", "-o", "-"]
    return subprocess.run(command, input=source.encode(), stdout=subprocess.PIPE, check=True).stdout


def compare(name: str, ours: Work, peers: list[Work], target: float | None, seconds: float = 1.5) -> None:
    """The peer is judged by the best of its set-ups."""
    own, *others = medians([ours, *peers], seconds)
    ratio = min(others) / own
    verdict = "" if target is None else f"{target:g}x {'met' if ratio >= target else 'MISSED'}"
    print(f"{name:48}{own:12,.1f}{min(others):12,.1f}{ratio:8.2f}x  {verdict}", flush=True)


def cycle(api: Any, jit: Any, add: str, source: str | bytes) -> Work:
    """Links, calls `entry` and disposes. llvmlite never frees a name, so each is new."""
    names, add_source = map(str, itertools.count()), getattr(api.JITLibraryBuilder, add)

    def run() -> None:
        with (
            add_source(api.JITLibraryBuilder(), source)
            .export_symbol("entry")
            .link(jit, next(names)) as tracker
        ):
            if ENTRY(tracker["entry"])() != 42:
                raise SystemExit(f"{api.__name__} gave a wrong answer")

    return run


def machine(level: int) -> Any:
    target = llvm.Target.from_triple(llvm.get_process_triple())
    cpu, features = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    return target.create_target_machine(cpu, features, opt=level, reloc="pic", codemodel="small", jit=True)


def ours(add: str, source: str | bytes, level: int = 2) -> Work:
    return cycle(jitcore, jitcore.create_lljit_compiler(machine(level)), add, source)


def llvmlites(add: str, source: str | bytes, level: int = 2) -> list[Work]:
    jits = [llvm.create_lljit_compiler(machine(level), use_jit_link=choice) for choice in (False, True)]
    return [cycle(llvm, jit, add, source) for jit in jits]


def functions(count: int) -> str:
    body = "%a = mul i64 %x, {0}\n%b = xor i64 %a, %y\n%c = add i64 %b, {0}\nret i64 %c"
    others = (f"define i64 @f{n}(i64 %x, i64 %y) {{\n{body.format(n)}\n}}\n" for n in range(1, count))
    return "define i64 @entry() {\nret i64 42\n}\n" + "".join(others)


def tiny_object() -> bytes:
    return compile_c((WORKLOADS / "tiny.c").read_text())


def objects() -> None:
    tiny = ("add_object_img", tiny_object())
    compare("link + call + dispose: tiny object", ours(*tiny), llvmlites(*tiny), 10)


def ir() -> None:
    one, thousand = ("add_ir", functions(1)), ("add_ir", functions(1000))
    compare("IR, 1 function, both at O2", ours(*one), llvmlites(*one), 1.5)
    compare("IR, 1,000 functions, both at O2", ours(*thousand), llvmlites(*thousand), 1, seconds=4)


def level_0() -> None:
    """The built-in compiler."""
    one, thousand = ("add_ir", functions(1)), ("add_ir", functions(1000))
    compare("IR, 1 function, both at O0", ours(*one, 0), llvmlites(*one, 0), 50)
    compare("IR, 1 function, O0 against llvmlite's default O2", ours(*one, 0), llvmlites(*one), None)
    compare("IR, 1,000 functions, both at O0", ours(*thousand, 0), llvmlites(*thousand, 0), 10)


def wheel_only() -> None:
    """With no system libLLVM, the helper uses the slower build in llvmlite's wheel."""
    one = ("add_ir", functions(1))
    with mock.patch.dict(os.environ, JITCORE_LLVM=str(Path(llvm.__file__).with_name("libllvmlite.so"))):
        compare("IR, 1 function, O2, on the wheel's LLVM", ours(*one), llvmlites(*one), None)


def images() -> None:
    """tinygrad's loader takes only clang's objects, and only calls and PC-relative loads."""
    kernel = "float k{0}(float x) {{ return sinf(x * {0}.5f) + cosf(x + {0}.25f) * {0}.125f; }}\n"
    libraries = [ctypes.CDLL("libm.so.6")]
    base = (ctypes.cast(libraries[0].sinf, ctypes.c_void_p).value or 0) & ~0xFFF
    for name, count, target in (("1 kernel", 1, None), ("2,000 kernels", 2000, 5)):
        source = "float sinf(float), cosf(float);\n" + "".join(map(kernel.format, range(count)))
        blob = compile_c(source, "-ffreestanding", "-fno-asynchronous-unwind-tables")
        for loader, argument in (("elf_loader", 1), ("jit_loader", base)):
            own, theirs = (partial(getattr(api, loader), blob, argument, libraries) for api in (jitcore, elf))
            compare(f"{loader}: {name}", own, [theirs], target, seconds=0.8)


def resident_bytes() -> int:
    """Of this process and its children, which include the one that runs LLVM."""
    gc.collect()
    processes = [str(os.getpid()), *Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()]
    pages = sum(int(Path(f"/proc/{process}/statm").read_text().split()[1]) for process in processes)
    return pages * os.sysconf("SC_PAGE_SIZE")


def growth() -> None:
    tiny, one = ("add_object_img", tiny_object()), ("add_ir", functions(1), 0)
    for name, work, count in (
        ("jitcore, object", ours(*tiny), 100_000),
        ("jitcore, IR", ours(*one), 100_000),
        ("llvmlite, object", llvmlites(*tiny)[0], 3_000),
        ("llvmlite, IR", llvmlites(*one)[0], 1_000),
    ):
        for _ in range(300):
            work()
        before = resident_bytes()
        for _ in range(count):
            work()
        print(
            f"growth over {count:,} cycles: {name}: {(resident_bytes() - before) / count:,.1f} bytes a cycle"
        )


def main() -> None:
    measures = {measure.__name__: measure for measure in (objects, ir, level_0, wheel_only, images, growth)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=measures, default=list(measures))
    chosen = parser.parse_args().only
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    print(f"\n{'From Python, median microseconds':48}{'jitcore':>12}{'peer':>12}{'ratio':>9}  target")
    for name in chosen:
        measures[name]()


if __name__ == "__main__":
    main()
