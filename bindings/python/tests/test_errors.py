"""Each kind of error, from a real cause."""

import pickle
import subprocess
from ctypes import c_long
from pathlib import Path

import jitcore
import pytest
from jitcore import Engine, Input, Namespace, _declarations, _kinds, blocks, stackmap
from jitcore.image import Image


def class_for(kind):
    return getattr(jitcore, kind.title().replace("_", "") + "Error")


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("errors")
    subprocess.run([Path(__file__).parents[3] / "tests/errors/make-inputs"], cwd=folder, check=True)
    return folder


def test_each_constant_has_the_class_of_its_name():
    names = [name for name in vars(_declarations) if name.startswith("JITCORE_ERROR_")][1:]
    wanted = {getattr(_declarations, name): class_for(name.removeprefix("JITCORE_ERROR_")) for name in names}
    assert wanted == _kinds._CLASSES
    for each in wanted.values():
        assert each.__bases__ == (jitcore.Error,)
        assert type(pickle.loads(pickle.dumps(each("why")))) is each


def test_faulty_files(engine, inputs):
    paths = sorted(inputs.glob("*-*"))
    assert len(paths) > 10
    for path in paths:
        with pytest.raises(class_for(path.name.split("-")[0])):
            engine.link("a", Input.file(path), Input.process())


def test_names(engine, inputs):
    entry = Input.file(inputs / "parts/entry.o")
    with pytest.raises(jitcore.InvalidArgumentError):
        engine.link("", entry)
    with pytest.raises(jitcore.NoSuchLibraryError):
        engine.lookup("a", "entry")
    with engine.link("a", entry), pytest.raises(jitcore.NameInUseError):
        engine.link("a", entry)


def test_compilers(inputs):
    with pytest.raises(jitcore.CompilerUnavailableError):
        Engine(llvm="none").compile(Input.assembly("nop"))
    with pytest.raises(jitcore.TimeLimitError):
        Engine(time_limit=0.001).link("a", Input.file(inputs / "parts/slow.ll"))


def test_shortages(inputs, run_python):
    with pytest.raises(jitcore.OutOfMemoryError):
        Image((inputs / "parts/vast.o").read_bytes(), size_limit=1 << 60)
    program = """
        import resource, jitcore
        engine = jitcore.Engine()
        resource.setrlimit(resource.RLIMIT_NOFILE, (0, 0))
        try:
            engine.compile(jitcore.Input.assembly("nop"))
        except jitcore.SystemFailureError:
            print("caught")"""
    assert run_python(program) == "caught\n"


def test_a_lazy_call_keeps_the_kind(engine, inputs):
    seen = []
    told, untold = Namespace(engine, on_failure=lambda _, error: seen.append(error)), Namespace(engine)
    for space in told, untold:
        space.add(Input.file(inputs / "parts/needy.o"))
    told.function("entry", c_long, lazy=True)()
    assert [*map(type, seen)] == [jitcore.UndefinedSymbolError]
    with pytest.raises(jitcore.UndefinedSymbolError):
        untold.function("entry", c_long, lazy=True)()


def test_llvmlites_messages_keep_the_kind():
    builder = jitcore.JITLibraryBuilder().add_jit_library("absent")
    with pytest.raises(jitcore.NoSuchLibraryError, match="Failed to find"):
        builder.link(jitcore.create_lljit_compiler(), "a")


def test_blocks():
    cache = blocks.CodeCache(code_limit=1 << 16)
    with pytest.raises(jitcore.CodeLimitError):
        cache.publish(bytes(1 << 17))
    stub = cache.stub(16)
    block = cache.publish(bytes(16), exit=16)
    block.invalidate()
    with pytest.raises(jitcore.InvalidatedError):
        stub.retarget(block)
    stub.free()
    with pytest.raises(jitcore.StaleError):
        stub.retarget(None)
    assert blocks.StaleError is jitcore.StaleError


def test_walks():
    with pytest.raises(jitcore.UnreadableFrameError):
        stackmap.walk_frames(lambda _: True, start=stackmap.Start(16, 16, 16))
