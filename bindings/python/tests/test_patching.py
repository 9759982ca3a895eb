"""Patchable fields, data, alignment and listed roots."""

import ctypes
import gc
import platform
import struct

import pytest
from jitcore import Error
from jitcore.blocks import CodeCache, Data, Entered, InvalidatedError, Part, Reference, ReferenceKind, Roots

X86 = platform.machine() == "x86_64"
GIVE_WORD = bytes.fromhex("48b8" + "00" * 8 + "c3" if X86 else "40000058c0035fd6" + "00" * 8)
JUMP = struct.pack("<BI", 0xE9, 0) if X86 else struct.pack("<I", 0x14000000)
WORD, FIELD = (2, 1) if X86 else (8, 0)


def test_a_constant_and_a_target_are_patched():
    cache = CodeCache()
    stub = cache.stub(8, entered=Entered.IN_FRAME, roots=Roots([-8], 1))
    block = cache.publish(GIVE_WORD, patchable={WORD: 8}, exit=stub)
    block.patch(WORD, -3)
    jump = cache.publish(JUMP, references=[Reference(FIELD, ReferenceKind.CALL, block)], patchable={FIELD: 4})
    run = jump.function(ctypes.c_int64)
    assert run() == -3
    jump.retarget(FIELD, ctypes.CFUNCTYPE(ctypes.c_int64)(lambda: 9))
    gc.collect()
    assert run() == 9
    block.invalidate()
    for retarget in stub.retarget, lambda target: jump.retarget(FIELD, target):
        with pytest.raises(InvalidatedError):
            retarget(block)


def test_data_alignment_and_safepoints_reach_the_cache():
    cache = CodeCache()
    references = [Reference(WORD, ReferenceKind.ABSOLUTE, Data(1))]
    block = cache.publish(Part(GIVE_WORD, alignment=256), data=b"abc", references=references)
    assert block.function(ctypes.c_uint64)() == block.data_address + 1
    assert (ctypes.string_at(block.data_address, 3), block.address % 256) == (b"abc", 0)
    with pytest.raises(Error, match="offset -4"):
        cache.publish(GIVE_WORD, safepoints={4: Roots([-8, -4])}, keeps_frame_pointer=True)
