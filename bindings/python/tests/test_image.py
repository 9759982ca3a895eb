"""Flat images."""

import ctypes
import gc
import mmap
import re
import subprocess

import jitcore
import pytest
from jitcore.image import Image, Selection, SymbolKind

SOURCE = "extern long outside; long own = 40; long f(void) { return own + outside; }"


@pytest.fixture
def file(compile_c):
    return compile_c(SOURCE)


@pytest.mark.parametrize("target", ["x86_64", "aarch64", "mips"])
def test_the_tables_are_readelfs(compile_c, tmp_path, target):
    path = tmp_path / "a.o"
    path.write_bytes(compile_c(SOURCE, "clang-22", ("-O1", f"--target={target}-linux-gnu")))
    listed = subprocess.check_output(["readelf", "--wide", "-Sr", path], text=True)
    image = Image(bytearray(path.read_bytes()))
    sections = re.findall(r"\] (\.\S+) +\S+ +\w+ (\w+) (\w+)", listed)
    expected = [(name, int(offset, 16), int(size, 16)) for name, offset, size in sections]
    assert [(it.name, it.file_offset, it.size) for it in image.sections[1:]] == expected
    named = [image.symbols[it.symbol].name for it in image.relocations]
    assert sorted(named) == sorted(re.findall(r" R_\w+ +\w+ +(\S+)", listed))
    assert image.header[-2:] == ((32, "big") if target == "mips" else (64, "little"))
    own = bytes(image)[image["own"] :][: image.header.bits // 8]
    assert int.from_bytes(own, image.header.byte_order) == 40 and len(bytes(image)) == image.size


@pytest.mark.parametrize("early", [False, True])
def test_an_applied_image_runs(file, early):
    outside = ctypes.c_long(2)
    resolver = {"outside": ctypes.addressof(outside)}.get
    image = Image(file, resolver=resolver if early else None)
    kinds = {symbol.name: symbol.kind for symbol in image.symbols}
    assert kinds["outside"] is (SymbolKind.RESOLVED if early else SymbolKind.UNDEFINED)
    memory = mmap.mmap(-1, image.applied_size_bound, prot=mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
    base = ctypes.addressof(ctypes.c_char.from_buffer(memory))
    memory.write(image.apply(base, None if early else resolver))
    assert ctypes.CFUNCTYPE(ctypes.c_long)(base + image["f"])() == 42


def test_options_are_passed_on(file):
    def offsets(**options):
        return {section.name: section.offset for section in Image(file, **options).sections}

    assert offsets()[".comment"] and offsets(selection=Selection.ALLOCATED)[".comment"] is None
    assert offsets(min_alignment=512)[".data"] == 512
    with pytest.raises(jitcore.Error, match=r"big\.o"):
        Image(file, size_limit=1, label="big.o")
    with pytest.raises(TypeError):
        Image(100)


def test_a_resolvers_exception_reaches_the_caller_with_its_cause(file):
    def resolver(name):
        raise LookupError(name) from OSError()

    for attempt in (lambda: Image(file, resolver=resolver), lambda: Image(file).apply(0, resolver)):
        with pytest.raises(LookupError, match="outside") as caught:
            attempt()
        assert isinstance(caught.value.__cause__, OSError)


def test_a_table_outlives_its_image(file):
    with Image(file) as image:
        expected, symbols, rest = list(image.symbols), image.symbols, iter(image.symbols)
        assert "f" in image and "g" not in image
    gc.collect()
    assert symbols[-1] == expected[-1]
    with pytest.raises(IndexError):
        symbols[len(expected)]
    del symbols
    assert list(rest) == expected
    with pytest.raises(jitcore.Error, match="closed"):
        bytes(image)
