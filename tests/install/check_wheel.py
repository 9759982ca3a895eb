"""Uses the installed package, which must be whole and load its own library.

The argument says what to link: `ir` with LLVM, `ir-without-llvm`, or an object that defines `answer`.
"""

import importlib
import importlib.metadata
import os
import sys
from ctypes import c_int
from pathlib import Path

import jitcore

package = Path(jitcore.__file__).resolve().parent
assert package.samefile(str(importlib.metadata.distribution("jitcore").locate_file("jitcore"))), (
    "not installed"
)
assert f"{package}/libjitcore.so" in Path("/proc/self/maps").read_text(), "another library is in use"
assert (package / "py.typed").exists()
for area in ("binding", "blocks", "disasm", "image", "stackmap"):
    importlib.import_module(f"jitcore.{area}")

engine, ir = jitcore.Engine(), jitcore.Input.ir("define i32 @answer() { ret i32 42 }")
(what,) = sys.argv[1:]
if what in ("ir", "ir-without-llvm"):
    assert (engine.target.llvm_version != 0) == (what == "ir")
    sources = [ir, jitcore.Input.compiled(engine.compile(ir))]
else:
    sources = [jitcore.Input.compiled(Path(what).read_bytes())]
for number, source in enumerate(sources):
    assert engine.link(str(number), source).function("answer", c_int)() == 42
print(f"the wheel links {Path(what).name} on {os.uname().machine} with {os.confstr('CS_GNU_LIBC_VERSION')}")
