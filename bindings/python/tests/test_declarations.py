"""The package's declarations against jitcore.h. The C++ compiler judges each one."""

import ctypes
import importlib
import pkgutil
import re
import subprocess
from pathlib import Path

import pytest
from jitcore import _abi

HEADER = (Path(__file__).parents[3] / "include/jitcore.h").read_text()
PACKAGE = Path(_abi.__file__).parents[1]
AREAS = [importlib.import_module(f"jitcore._abi.{it.name}") for it in pkgutil.iter_modules(_abi.__path__)]
DECLARED = {
    name: value
    for area in (_abi, *AREAS)
    for name, value in vars(area).items()
    if name.lower().startswith("jitcore")
}

SCALARS = {
    None: "void",
    ctypes.c_bool: "bool",
    ctypes.c_char: "char",
    ctypes.c_double: "double",
    ctypes.c_void_p: "Address",
    ctypes.c_char_p: "Bytes",
} | {getattr(ctypes, f"c_{u}int{bits}"): f"{u}int{bits}_t" for u in ("", "u") for bits in (8, 16, 32, 64)}

# Whether the Python type P may stand for the C type C.
AGREES = """
    #include <type_traits>
    struct Address;
    struct Bytes;
    template <class P, class C> constexpr bool agrees = std::is_same_v<P, std::remove_const_t<C>>;
    template <class C> constexpr bool agrees<Address, C *> = !std::is_function_v<C>;
    template <class C> constexpr bool agrees<Bytes, const C *> = true;
    template <class P, class C> constexpr bool agrees<P *, C *> = agrees<P, C>;
    template <class R, class... P, class S, class... C> requires(sizeof...(P) == sizeof...(C))
    constexpr bool agrees<R(P...), S(C...)> = agrees<R, S> && (agrees<P, C> && ...);
    template <class T> using Pointer = T *;
"""


def spell(kind):
    if kind in SCALARS:
        return SCALARS[kind]
    if issubclass(kind, ctypes.Structure):
        return kind.__name__
    if issubclass(kind, ctypes.Array):
        return f"{spell(kind._type_)}[{kind._length_}]"
    if issubclass(kind, ctypes._Pointer):
        return f"{spell(kind._type_)} *"
    return f"Pointer<{signature(kind._restype_, kind._argtypes_)}>"


def signature(result, parameters):
    return f"{spell(result)}({', '.join(map(spell, parameters))})"


def facts_about(name, value):
    if isinstance(value, int):
        yield f"{name} == {value}u"
    elif hasattr(value, "_fields_"):
        yield f"sizeof({name}) == {ctypes.sizeof(value)}"
        for field, kind in value._fields_:
            yield f"offsetof({name}, {field}) == {getattr(value, field).offset}"
            yield f"agrees<{spell(kind)}, decltype({name}::{field})>"
    elif isinstance(value, type):
        yield f"agrees<{spell(value)}, {name}>"
    else:
        assert value.__name__ == name
        yield f"agrees<{signature(value.restype, value.parameters)}, decltype({name})>"


def drift(header):
    """Says what the package leaves out or gets wrong."""
    code = re.sub(r"/\*.*?\*/", "", header, flags=re.S)
    handles = set(re.findall(r"typedef struct (\w+) \w+;", code))
    names = set(re.findall(r"\b(?:JITCORE_|Jitcore|jitcore_)\w+", code)) - handles - {"JITCORE_H"}
    missing = names - DECLARED.keys()
    for name, body in re.findall(r"typedef struct (\w+) \{(.*?)\}", code, re.S):
        fields = re.findall(r"(\w+)(?:\[\w+\])?;", body)
        missing |= {f"{name}.{it}" for it in fields if name in DECLARED and not hasattr(DECLARED[name], it)}
    facts = (fact for item in DECLARED.items() for fact in facts_about(*item))
    program = header + AGREES + "".join(f'static_assert({fact}, "{fact}");\n' for fact in facts)
    command = ["c++", "-std=c++20", "-fsyntax-only", "-xc++", "-"]
    compiled = subprocess.run(command, input=program, text=True, capture_output=True)
    return "".join(f"{name} is not declared\n" for name in sorted(missing)) + compiled.stderr


def test_the_declarations_are_the_headers():
    assert drift(HEADER) == ""


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("#define JITCORE_CPU_WASM32 3", "#define JITCORE_CPU_WASM32 4", "JITCORE_CPU_WASM32"),
        ("#define JITCORE_H", "#define JITCORE_H\n#define JITCORE_NEW 1", "JITCORE_NEW"),
        (
            "void jitcore_string_dispose(",
            "void jitcore_new(void); void jitcore_string_dispose(",
            "jitcore_new",
        ),
        ("void jitcore_string_dispose(", "void jitcore_string_dispose(int more, ", "jitcore_string_dispose"),
        ("uint64_t jitcore_cache_epoch(", "int64_t jitcore_cache_epoch(", "jitcore_cache_epoch"),
        ("uint64_t *calls,", "uint32_t *calls,", "jitcore_stub_calls"),
        ("bool (*JitcoreFrameVisitor)", "void (*JitcoreFrameVisitor)", "JitcoreFrameVisitor"),
        ("double compiled_share;", "uint64_t compiled_share;", "compiled_share"),
        ("bool hidden;", "bool hidden; bool in_the_padding;", "in_the_padding"),
    ],
)
def test_drift_is_noticed(old, new, named):
    assert old in HEADER and named in drift(HEADER.replace(old, new))


def test_every_function_and_constant_is_offered():
    source = "".join(path.read_text() for path in PACKAGE.rglob("*.py") if path.parent.name != "_abi")
    used = set(re.findall(r"\w+", source))
    assert [name for name in DECLARED if name not in used and not name.startswith("Jitcore")] == []
