"""tinygrad's ELF loaders, on jitcore's flat images."""

from __future__ import annotations

import ctypes
import struct
from collections.abc import Sequence
from ctypes import c_uint32, c_uint64
from typing import NamedTuple

from . import _abi
from ._convert import borrow, decode, unsigned
from ._errors import checked
from ._handle import Owner
from ._resolver import Resolver
from .inputs import Bytes

# The site, target, type and addend of a `JitcoreImageRelocation`.
_RELOCATION = struct.Struct("=QQI4xq8x")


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
    blob, view = bytes(blob), _abi.JitcoreImageView()
    image = _lay_out(blob, force_section_align, link_libs)
    checked(_abi.jitcore_image_view, image.pointer, view)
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
    image, size = _lay_out(bytes(obj), 1, link_libs), ctypes.c_size_t()
    checked(_abi.jitcore_image_applied_size_bound, image.pointer, size)
    buffer, no_resolver = ctypes.create_string_buffer(size.value), _abi.JitcoreResolver()
    base = unsigned(base, "base")
    checked(_abi.jitcore_image_apply, image.pointer, base, no_resolver, None, buffer, len(buffer), size)
    return bytes(memoryview(buffer)[: size.value])


def use_in_tinygrad() -> None:
    """Makes tinygrad's CPU device load its kernels with `jit_loader` from now on."""
    from tinygrad.runtime import ops_cpu

    if not hasattr(ops_cpu, "jit_loader"):
        raise ImportError("this tinygrad's CPU device has no jit_loader to replace")
    ops_cpu.jit_loader = jit_loader


def _lay_out(file: bytes, alignment: int, libraries: Sequence[ctypes.CDLL] | None) -> Owner:
    def find(name: str) -> int | None:
        for library in libraries or ():
            try:
                return ctypes.cast(getattr(library, name), ctypes.c_void_p).value
            except (AttributeError, OSError):
                continue
        return None

    resolver = Resolver(find)
    options = _abi.JitcoreImageOptions(
        ctypes.sizeof(_abi.JitcoreImageOptions),
        min_alignment=unsigned(alignment, "force_section_align"),
        resolver=resolver.function,
        selection=_abi.JITCORE_IMAGE_SELECT_PROGBITS,
    )
    try:
        return Owner(checked(_abi.jitcore_image_new, file, len(file), options), _abi.jitcore_image_dispose)
    finally:
        resolver.raise_pending()
