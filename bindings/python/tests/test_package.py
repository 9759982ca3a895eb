"""The declarations against the header, and the manual's examples."""

import ctypes
import re
import subprocess
from pathlib import Path

import pytest
from jitcore import _abi, tinygrad

ROOT = Path(__file__).parents[3]


def declared(matches):
    return {
        name: value
        for name, value in vars(_abi).items()
        if name.lower().startswith("jitcore") and matches(value)
    }


def test_declarations_agree_with_the_header():
    """The C++ compiler judges each constant, field and parameter."""
    facts = [f"{name} == {value}" for name, value in declared(lambda it: isinstance(it, int)).items()]
    for name, struct in declared(lambda it: hasattr(it, "_fields_")).items():
        facts.append(f"sizeof({name}) == {ctypes.sizeof(struct)}")
        for field, _ in struct._fields_:
            facts.append(f"offsetof({name}, {field}) == {getattr(struct, field).offset}")
            facts.append(f"sizeof({name}::{field}) == {getattr(struct, field).size}")
    for name, function in declared(lambda it: hasattr(it, "argtypes") and not isinstance(it, type)).items():
        sizes = [
            0 if kind is None else ctypes.sizeof(kind) for kind in (function.restype, *function.argtypes)
        ]
        facts.append(f"std::is_same_v<decltype(sizes({name})), Sizes<{', '.join(map(str, sizes))}>>")
    facts.append(f"sizeof(JitcoreImageSection) == {ctypes.sizeof(tinygrad.SectionHeader)}")
    facts.append(f"sizeof(JitcoreImageRelocation) == {tinygrad._RELOCATION.size}")
    program = """#include <jitcore.h>
        #include <type_traits>
        template <size_t...> struct Sizes {};
        template <class T> constexpr size_t size = sizeof(T);
        template <> constexpr size_t size<void> = 0;
        template <class R, class... P> Sizes<size<R>, size<P>...> sizes(R (*)(P...));
        """ + "".join(f"static_assert({fact});\n" for fact in facts)
    assert len(facts) > 100
    command = ["c++", "-std=c++17", "-fsyntax-only", f"-I{ROOT}/include", "-xc++", "-"]
    subprocess.run(command, input=program, text=True, check=True)


@pytest.mark.parametrize(
    "example", re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S)
)
def test_the_manuals_examples_print_what_they_say(run_python, example):
    said = re.findall(r"print\(.*\)  # (.*)", example)
    assert said and run_python(example, DEV="CPU", CC="clang-22", CACHELEVEL="0").splitlines() == said
