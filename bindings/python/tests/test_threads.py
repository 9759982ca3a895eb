"""`close` takes effect at once on any thread, even on free-threaded Python while its maker sleeps."""

import ctypes
import threading
from concurrent.futures import ThreadPoolExecutor

import jitcore
import pytest
from jitcore import Error, Input, blocks, stackmap


@pytest.fixture
def elsewhere():
    """Makes something on a thread that then waits."""
    with ThreadPoolExecutor(1) as thread:
        yield lambda make: thread.submit(make).result()


def is_free(engine, name):
    try:
        return bool(engine.link(name))
    except Error:
        return False


@pytest.mark.parametrize("imports", [None, {"x": 8}])
def test_the_last_close_unloads(engine, elsewhere, compile_c, imports):
    code = Input.compiled(compile_c("long f(void) { return 1; }"))
    base = elsewhere(lambda: engine.link("base", code, imports=imports))
    second, _ = elsewhere(lambda: engine.lookup("base", "f"))
    user = elsewhere(lambda: engine.link("user", Input.library("base")))
    assert elsewhere(lambda: base.function("f", ctypes.c_long)()) == 1
    for handle in (base, user, second):
        assert not is_free(engine, "base")
        handle.close()
    assert is_free(engine, "base") and is_free(engine, "user")


def test_a_tracker_unloads(elsewhere):
    jit = jitcore.create_lljit_compiler()
    elsewhere(lambda: jitcore.JITLibraryBuilder().link(jit, "a")).close()
    assert jitcore.JITLibraryBuilder().link(jit, "a")


def test_a_destructor_that_throws_fails_close(engine, elsewhere, compile_c):
    code = compile_c("__attribute__((destructor)) static void d() { throw 1; }", "c++")
    library = elsewhere(lambda: engine.link("a", Input.compiled(code), Input.file("libstdc++.so.6")))
    with pytest.raises(Error, match="destructor"):
        library.close()


def test_a_registration_and_a_draft_end(elsewhere):
    code, section = ctypes.create_string_buffer(64), stackmap.build([(4, 16, [0])])
    start = ctypes.addressof(code)
    elsewhere(lambda: stackmap.StackMap.register(section, stackmap.Format.WASMTIME, start, 64)).close()
    assert stackmap.find_safepoint(start + 4) is None
    cache = blocks.CodeCache()
    with elsewhere(cache.draft) as draft:
        draft.assume(cache.assumption_kind("a"), 1)
    assert cache.totals.assumptions == 0


def test_a_cache_lets_its_libraries_go(engine, elsewhere, compile_c):
    cache = elsewhere(blocks.CodeCache)
    with engine.link("a", Input.compiled(compile_c("void f(void) {}"))) as library:
        cache.stub((library, "f"))
    assert not is_free(engine, "a")
    cache.close()
    assert is_free(engine, "a")


def test_a_close_harms_no_call_in_progress(engine):
    imports = {f"name{number}": number for number in range(1, 200)}

    def read(library, started):
        with pytest.raises(Error, match="closed"):
            while True:
                assert {it.name: it.address for it in library.symbols()} == imports
                started.set()

    with ThreadPoolExecutor(2) as threads:
        for number in range(50):
            library, started = engine.link(str(number), imports=imports), threading.Event()
            reader = threads.submit(read, library, started)
            started.wait(60)
            closer = threads.submit(library.close)
            library.close()
            assert (reader.result(), closer.result()) == (None, None)
