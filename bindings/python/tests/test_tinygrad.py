"""The ELF loaders, beside and inside tinygrad."""

import ctypes
import mmap
from pathlib import Path

import jitcore
import pytest
from tinygrad.runtime.support import elf

LIBM = [ctypes.CDLL("libm.so.6")]
KERNEL = """float sqrtf(float);
    float kernel(float x) { return sqrtf(x * 2.5f) + 0.25f; }
    const char *name(void) { return "kernel"; }"""


@pytest.fixture
def clang(compile_c):
    flags = ["-O2", "-fPIC", "-ffreestanding", "-fno-ident"]
    return lambda source, *more: compile_c(source, "clang-22", [*flags, *more])


@pytest.mark.parametrize("target", ["x86_64", "aarch64", "armv7"])
@pytest.mark.parametrize("alignment", [1, 128])
def test_elf_loader_agrees_with_tinygrads(clang, target, alignment):
    def described(loader):
        image, sections, relocations = loader(blob, alignment, LIBM)
        fields = [name for name, *_ in jitcore.tinygrad.SectionHeader._fields_ if name.startswith("sh_")]
        headers = [[getattr(section.header, name) for name in fields] for section in sections]
        return image, image.readonly, [(s.name, s.content) for s in sections], headers, relocations

    source = KERNEL if target != "armv7" else "int table[] = {1, 2}; int *last = table + 1;"
    blob = clang(source, f"--target={target}-none-unknown-elf")
    assert described(jitcore.elf_loader) == described(elf.elf_loader)
    assert described(jitcore.elf_loader)[-1]


def test_jit_loader_agrees_with_tinygrads_near_the_library(clang):
    blob = clang(KERNEL, "--target=x86_64-none-unknown-elf")
    base = ctypes.cast(LIBM[0].sqrtf, ctypes.c_void_p).value & ~0xFFF
    assert jitcore.jit_loader(blob, base, LIBM) == elf.jit_loader(blob, base, LIBM)


def test_an_image_runs_with_its_bss(clang):
    blob = clang("float sqrtf(float); static float sum; float kernel(float x) { return sum += sqrtf(x); }")
    memory = mmap.mmap(-1, 4096, mmap.MAP_PRIVATE, mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
    base = ctypes.addressof(ctypes.c_char.from_buffer(memory))
    memory.write(jitcore.jit_loader(blob, base, LIBM))
    kernel = ctypes.CFUNCTYPE(ctypes.c_float, ctypes.c_float)(base)
    assert [kernel(9), kernel(16)] == [3, 7]


def test_bad_input_is_named(clang):
    for loader in (jitcore.elf_loader, jitcore.jit_loader):
        with pytest.raises(RuntimeError, match="sqrtf"):
            loader(clang(KERNEL))
        with pytest.raises(RuntimeError, match="ELF"):
            loader(b"nonsense")


def test_tinygrad_computes_with_our_loader(run_python):
    program = Path(__file__).with_name("tinygrad_network.py").read_text()
    assert run_python(program, DEV="CPU", CC="clang-22", CACHELEVEL="0") == "agreed\n"
