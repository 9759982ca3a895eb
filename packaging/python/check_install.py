"""Links IR and an object with the installed package, which must be whole and use its own library."""

import importlib
import sys
from ctypes import c_int
from pathlib import Path

import jitcore

package = Path(jitcore.__file__).resolve().parent
assert package.is_relative_to(Path(sys.prefix).resolve()), f"{package} is not installed"
assert f"{package}/libjitcore.so" in Path("/proc/self/maps").read_text(), "another library is in use"
assert (package / "py.typed").exists()
for area in ("binding", "blocks", "disasm", "image", "stackmap"):
    importlib.import_module(f"jitcore.{area}")

engine, ir = jitcore.Engine(), jitcore.Input.ir("define i32 @answer() { ret i32 42 }")
for name, source in (("ir", ir), ("object", jitcore.Input.compiled(engine.compile(ir)))):
    assert engine.link(name, source).function("answer", c_int)() == 42
