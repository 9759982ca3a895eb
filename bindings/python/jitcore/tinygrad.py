"""tinygrad's ELF loaders, on jitcore's flat images."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from ctypes import c_uint32, c_uint64
from typing import NamedTuple

from . import _abi
from ._convert import Bytes, as_bytes, borrow, decode
from ._layout import layout
from .image import Image, Selection

_RELOCATION = layout(_abi.JitcoreImageRelocation, "site target kind addend")


class SectionHeader(ctypes.Structure):
    """A `JitcoreImageSection` under ELF's names. `sh_addr` is the section's offset in the image."""

    _fields_ = (
        ("sh_name", c_uint32),
        ("sh_type", c_uint32),
        ("sh_flags", c_uint64),
        ("sh_addr", c_uint64),
        ("sh_offset", c_uint64),
        ("sh_size", c_uint64),
        ("sh_link", c_uint32),
        ("sh_info", c_uint32),
        ("sh_addralign", c_uint64),
        ("sh_entsize", c_uint64),
        ("address", c_uint64),
        ("file_size", c_uint64),
        ("name_len", c_uint32),
        ("placed", ctypes.c_bool),
    )


class ElfSection(NamedTuple):
    name: str
    header: SectionHeader
    content: bytes


def elf_loader(
    blob: Bytes, force_section_align: int = 1, link_libs: Sequence[ctypes.CDLL] | None = None
) -> tuple[memoryview, list[ElfSection], list[tuple[int, int, int, int]]]:
    """Lays out an ELF file for any machine as one image.

    Gives the image, every section, and the relocations still to apply, as (offset, target, type, addend). A
    target is an offset in the image, or the address of a symbol from `link_libs`.
    """
    blob = as_bytes(blob)
    image = _lay_out(blob, force_section_align, link_libs)
    view = image._view
    names = bytes(borrow(view.names, view.names_len))
    table = SectionHeader * view.section_count
    sections = [
        ElfSection(
            decode(names[header.sh_name : header.sh_name + header.name_len]),
            header,
            blob[header.sh_offset : header.sh_offset + header.file_size],
        )
        for header in table.from_buffer_copy(borrow(view.sections, ctypes.sizeof(table)))
    ]
    relocations = _RELOCATION.iter_unpack(borrow(view.relocations, view.relocation_count * _RELOCATION.size))
    return memoryview(bytearray(borrow(view.bytes, view.len))), sections, list(relocations)


def jit_loader(obj: Bytes, base: int = 0, link_libs: Sequence[ctypes.CDLL] | None = None) -> bytes:
    """The image of an x86-64 or AArch64 object, relocated to run at `base`."""
    return _lay_out(obj, 1, link_libs).apply(base)


def use_in_tinygrad() -> None:
    """Makes tinygrad's CPU device load its kernels with `jit_loader` from now on."""
    from tinygrad.runtime import ops_cpu

    if not hasattr(ops_cpu, "jit_loader"):
        raise ImportError("this tinygrad's CPU device has no jit_loader to replace")
    ops_cpu.jit_loader = jit_loader


def _lay_out(file: Bytes, alignment: int, libraries: Sequence[ctypes.CDLL] | None) -> Image:
    def find(name: str) -> int | None:
        for library in libraries or ():
            try:
                return ctypes.cast(getattr(library, name), ctypes.c_void_p).value
            except (AttributeError, OSError):
                continue
        return None

    return Image(file, min_alignment=alignment, selection=Selection.PROGBITS, resolver=find)
