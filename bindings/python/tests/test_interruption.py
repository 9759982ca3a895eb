"""A signal handler may raise at any moment. Nothing may leak, and the exception must reach the caller."""

import contextlib
import ctypes
import gc
import os
import random
import signal
import sys
import threading
from ctypes import CFUNCTYPE, c_long

import jitcore
import pytest
from jitcore import Engine, Error, Input, blocks, disasm, stackmap
from jitcore.image import Image

RAISE = "int raise(int); __attribute__(({})) static void interrupt(void) {{ raise(2); }}"


class Alarm(BaseException):
    pass


@pytest.fixture(autouse=True)
def handlers():
    def ring(*_):
        raise Alarm

    before = signal.signal(signal.SIGALRM, ring), signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGALRM, before[0])
    signal.signal(signal.SIGINT, before[1])


@pytest.fixture
def interrupt(monkeypatch):
    """Has an alarm ring at many moments of `attempt`. `check` runs while the traceback is still alive."""

    def interrupt(attempt, check=lambda results: None, rounds=1500):
        # Python cannot raise from a finaliser, but nothing else may lose an exception.
        lost, moments, longest, hits = [], random.Random(1), 50e-6, 0
        monkeypatch.setattr(sys, "unraisablehook", lambda it: lost.append((it.exc_type, it.err_msg or "")))
        attempt()
        for _ in range(rounds):
            results = []
            try:
                try:
                    signal.setitimer(signal.ITIMER_REAL, moments.uniform(1e-6, longest))
                    results += [attempt()]
                finally:
                    signal.setitimer(signal.ITIMER_REAL, 0)
                    # This runs a handler that is still due, so that no round has two.
                    signal.pthread_sigmask(signal.SIG_BLOCK, [])
            except Alarm:
                hits, longest = hits + 1, longest * 1.01
                check(results)
            else:
                longest *= 0.9
        assert hits > rounds / 10
        assert [it for it in lost if it[0] is not Alarm or "ctypes" in it[1]] == []

    return interrupt


@pytest.mark.parametrize("way", ["link", "link with imports", "compile"])
def test_ctrl_c_ends_a_compilation_that_would_never_finish(engine, tmp_path, way):
    os.mkfifo(tmp_path / "never")
    endless, ended, gave_up = Input.assembly(f'.include "{tmp_path}/never"'), threading.Event(), []

    def press_ctrl_c():
        # This waits until LLVM is reading.
        with open(tmp_path / "never", "w"):
            os.kill(os.getpid(), signal.SIGINT)
            gave_up.append(not ended.wait(60))

    user = threading.Thread(target=press_ctrl_c, daemon=True)
    user.start()
    with pytest.raises(KeyboardInterrupt):
        if way == "compile":
            engine.compile(endless)
        else:
            engine.link("a", endless, imports={"x": 8} if "imports" in way else None)
    ended.set()
    user.join()
    assert gave_up == [False] and engine.link("a", Input.assembly("nop"))


def test_a_handler_that_returns_lets_the_compilation_go_on(engine, tmp_path):
    os.mkfifo(tmp_path / "late")
    handled = threading.Event()
    signal.signal(signal.SIGINT, lambda *_: handled.set())

    def write_late():
        with open(tmp_path / "late", "w") as file:
            os.kill(os.getpid(), signal.SIGINT)
            file.write(".globl f\nf: nop\n" * handled.wait(60))

    threading.Thread(target=write_late, daemon=True).start()
    assert "f" in engine.link("a", Input.assembly(f'.include "{tmp_path}/late"'))


def test_ctrl_c_in_a_constructor_frees_the_name_at_once(engine, compile_c):
    code = Input.compiled(compile_c(RAISE.format("constructor")))
    with pytest.raises(KeyboardInterrupt) as still_held:
        engine.link("a", code, Input.process())
    assert engine.link("a") and still_held


def test_ctrl_c_in_a_destructor_is_raised_by_close(engine, compile_c):
    library = engine.link("a", Input.compiled(compile_c(RAISE.format("destructor"))), Input.process())
    with pytest.raises(KeyboardInterrupt) as still_held:
        library.close()
    assert engine.link("a") and still_held


def test_ctrl_c_just_before_a_callback_is_raised_by_the_call(engine, compile_c):
    cache = blocks.CodeCache(compile=lambda call: None)
    code = "int raise(int); long g(void); long f(void) { raise(2); return g(); } long one(void) { return 1; }"
    code = Input.compiled(compile_c(code))
    one = engine.link("one", code, Input.process(), imports={"g": 1})
    library = engine.link("a", code, Input.process(), imports={"g": cache.stub((one, "one"), threshold=1)})
    with pytest.raises(KeyboardInterrupt):
        library.function("f", c_long)()


@pytest.mark.parametrize("way", ["plain", "imports", "resolver", "builder", "close", "drop"])
def test_no_library_is_left_behind(interrupt, compile_c, way):
    jit, value = jitcore.create_lljit_compiler(), c_long(7)
    engine = Engine(resolver=lambda name: value) if way == "resolver" else jit._engine
    needs_x = way in ("imports", "resolver")
    code = compile_c("extern long x; long *p = &x;" if needs_x else "long p;")
    imports = {"x": value} if way == "imports" else None

    def attempt():
        if way == "builder":
            return jitcore.JITLibraryBuilder().add_object_img(code).export_symbol("p").link(jit, "a")
        if way in ("close", "drop"):
            held.append(engine.link("a", Input.compiled(code)))
            return held.pop().close() if way == "close" else held.clear()
        return engine.link("a", Input.compiled(code), imports=imports)

    def check(results):
        for library in filter(None, [*results, *held]):
            assert not needs_x or c_long.from_address(library["p"]).value == ctypes.addressof(value)
            library.close()
        held.clear()
        # An interrupted `close` may not have begun, and its handle then goes with the traceback.
        if way != "close":
            engine.link("a").close()

    held = []
    interrupt(attempt, check)
    gc.collect()
    assert engine.link("a")


def test_no_second_handle_is_left_behind(interrupt, engine):
    library = engine.link("a", imports={"x": 8})
    interrupt(lambda: engine.lookup("a", "x"))
    library.close()
    gc.collect()
    assert engine.link("a")


def test_no_registration_is_left_behind(interrupt):
    code, section = ctypes.create_string_buffer(64), stackmap.build([(4, 16, [0])])

    def check(results):
        results.clear()
        assert stackmap.find_safepoint(ctypes.addressof(code) + 4) is None

    arguments = section, stackmap.Format.WASMTIME, ctypes.addressof(code), 64
    interrupt(lambda: stackmap.StackMap.register(*arguments), check)


@pytest.mark.skipif(sys.version_info < (3, 11), reason="3.10 also interrupts as a result is returned")
@pytest.mark.parametrize("kind", ["live_blocks", "stubs", "owners"])
def test_nothing_is_left_in_a_cache(interrupt, kind):
    cache, made = blocks.CodeCache(), []
    make = {
        "live_blocks": lambda: cache.publish(bytes(8)),
        "stubs": lambda: cache.stub(8),
        "owners": cache.owner,
    }

    def attempt():
        nonlocal made
        made += [make[kind]()]

    interrupt(attempt)
    assert getattr(cache.totals, kind) == len(made)


def test_a_stub_keeps_whichever_target_it_has(interrupt):
    cache = blocks.CodeCache()
    stub = cache.stub(CFUNCTYPE(c_long)(lambda: 1))
    call = stub.function(c_long)

    def check(_):
        cache.reclaim()
        assert call() in (1, 2)

    interrupt(lambda: stub.retarget(CFUNCTYPE(c_long)(lambda: 2)), check)


class MallocInfo(ctypes.Structure):
    _fields_ = (("before", ctypes.c_int * 7), ("in_use", ctypes.c_int), ("after", ctypes.c_int * 2))


def malloc_in_use():
    """glibc counts the freed blocks in a thread's cache, up to 240 KB, as in use. So this fills the cache."""
    libc = ctypes.CDLL(None)
    libc.malloc.restype, libc.free.argtypes, libc.mallinfo.restype = (
        ctypes.c_void_p,
        [ctypes.c_void_p],
        MallocInfo,
    )
    for block in [libc.malloc(size) for size in range(24, 1040, 16) for _ in range(32)]:
        libc.free(block)
    return libc.mallinfo().in_use


@pytest.mark.parametrize("kind", ["engine", "image", "listing", "diff", "map", "cache", "report", "message"])
def test_no_memory_is_left_behind(interrupt, compile_c, engine, kind):
    code, section = compile_c("char big[4000] = {1};"), stackmap.build([(4, 16, [0])])
    function, cache = disasm.Code([disasm.Part(bytes(64))]), blocks.CodeCache()

    def fail():
        with contextlib.suppress(Error):
            engine.lookup("a" * 1000, "f")

    attempt = {
        "engine": Engine,
        "image": lambda: Image(code),
        "listing": lambda: disasm.disassemble(function),
        "diff": lambda: disasm.near_diff(function, function),
        "map": lambda: stackmap.StackMap(section, stackmap.Format.WASMTIME),
        "cache": blocks.CodeCache,
        "report": cache.report,
        "message": fail,
    }[kind]

    def growth(rounds):
        gc.collect()
        before = malloc_in_use()
        interrupt(attempt, rounds=rounds)
        gc.collect()
        return malloc_in_use() - before

    growth(200)
    # A table may grow once, but a leak shows in every run.
    assert any(growth(1500) < 2 << 10 for _ in range(3))
