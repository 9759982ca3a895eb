"""Disassembly and the near-diff."""

import jitcore
import pytest
from jitcore import Input
from jitcore.disasm import (
    Annotation,
    Code,
    Cpu,
    Operand,
    Part,
    PartKind,
    Reason,
    Relocation,
    disassemble,
    disassemble_function,
    near_diff,
)

CALL = bytes.fromhex("e800000000 c3")


def calling(target, address=0x1000):
    return Code([Part(CALL, address, relocations=[Relocation(1, target, kind=7)])], Cpu.X86_64)


def test_bytes_are_listed_for_each_cpu():
    listing = disassemble(bytearray(CALL + b"\x06"), 0x1000, Cpu.X86_64)
    assert [(it.address, it.encoding, it.target, it.is_data) for it in listing] == [
        (0x1000, CALL[:5], 0x1005, False),
        (0x1005, b"\xc3", None, False),
        (0x1006, b"\x06", None, True),
    ]
    assert str(listing[-2]) == "ret" and "call" in str(listing)
    assert str(disassemble(bytes.fromhex("2000028b"), cpu=Cpu.AARCH64)[0]) == "add x0, x1, x2"
    assert "i32.const 5" in map(str, disassemble(bytes.fromhex("04 00 4105 0b"), cpu=Cpu.WASM32))
    listing.close()
    with pytest.raises(jitcore.Error, match="closed"):
        listing[0]


def test_a_code_is_listed_with_its_relocations_and_notes():
    code = calling("allocate")._replace(annotations=[Annotation(0x1005, "déjà")])
    call, ret = disassemble(code)
    assert (call.operands, ret.comment) == ("allocate", "déjà")
    with pytest.raises(ValueError, match="does not fit"):
        disassemble(calling(-1))
    with pytest.raises(jitcore.Error, match="hot"):
        disassemble(Code([]))


def test_a_linked_function_is_listed(engine, compile_c):
    library = engine.link("a", Input.compiled(compile_c("long f(void) { return 1; }")))
    listing = disassemble_function(library, "f")
    assert (listing[0].address, listing[0].label, listing[-1].mnemonic) == (library["f"], "f", "ret")


def test_a_diff_ignores_only_where_code_lies():
    assert near_diff(calling("f"), calling("f", 0x9000)).equivalent
    diff = near_diff(calling("f"), calling("g"))
    ((reason, a, b),) = diff.differences
    assert not diff.equivalent and (reason, a.operands, b.operands) == (Reason.TARGET, "f", "g")
    assert "- target" in str(diff)
    with pytest.raises(TypeError):
        bool(diff)

    def code(body, table=b"1"):
        return Code([Part(body), Part(table, kind=PartKind.TABLE, name="map")], Cpu.X86_64)

    ((reason, a, b),) = near_diff(code(b"\xc3"), code(b"\x50\xc3")).differences
    assert (reason, a, str(b)) == (Reason.ADDED, None, "push rax")
    assert not near_diff(code(b"\xc3"), code(b"\xc3", b"2")).equivalent


def test_the_callback_accepts_operands_and_its_exception_reaches_the_caller():
    asked = set()
    assert near_diff(calling("f"), calling(0x50), lambda *pair: asked.add(pair) or "yes").equivalent
    assert asked == {(Operand(0, "f", 0, 0, 7), Operand(0x50, None, 0, 0, 7))}
    assert not near_diff(calling("f"), calling("g"), lambda a, b: None).equivalent
    with pytest.raises(ZeroDivisionError):
        near_diff(calling("f"), calling("g"), lambda a, b: 1 / 0)
