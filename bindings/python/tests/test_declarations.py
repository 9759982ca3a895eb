"""The package's declarations against jitcore.h. The C++ compiler judges each one."""

import ctypes
import re
import subprocess
import sys
from pathlib import Path

import pytest
from jitcore import _abi, _declarations

HEADER = (Path(__file__).parents[3] / "include/jitcore.h").read_text()
PACKAGE = Path(_abi.__file__).parent
SIGNATURES = _declarations.FUNCTIONS | _declarations.BRIEF_FUNCTIONS
CONSTANTS = [name for name in vars(_declarations) if name.startswith("JITCORE_")]
DECLARED = {
    name: getattr(_abi, name)
    for name in (*CONSTANTS, *_declarations.STRUCTS, *_declarations.CALLBACKS, *SIGNATURES)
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
        parameters = map(_abi._type, SIGNATURES[name].split()[1:])
        yield f"agrees<{signature(value.restype, parameters)}, decltype({name})>"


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


def test_the_declarations_are_up_to_date(tmp_path):
    subprocess.run([sys.executable, "-B", PACKAGE.parent / "declare", tmp_path / "fresh"], check=True)
    committed = Path(_declarations.__file__).read_text()
    assert committed == (tmp_path / "fresh").read_text(), "run bindings/python/declare"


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
    source = "".join(path.read_text() for path in PACKAGE.rglob("*.py") if path.stem != "_declarations")
    used = set(re.findall(r"\w+", source))
    # An error's kind says all that a refusal does.
    needless = ("Jitcore", "JITCORE_REFUSAL_")
    assert [name for name in DECLARED if name not in used and not name.startswith(needless)] == []
    assert set(re.findall(r"\b_abi\.(\w+)", source)) <= DECLARED.keys()
