"""Code caches. The code is x86-64's."""

import copy
import ctypes
import gc
import os
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from ctypes import CFUNCTYPE, c_long, c_uint64

import jitcore
import pytest
from jitcore import Input, blocks, stackmap
from jitcore.blocks import (
    OUTLINED,
    CodeCache,
    CodeLimitError,
    CounterKind,
    InvalidatedError,
    Objects,
    Own,
    Part,
    Reference,
    ReferenceKind,
    ResumePoint,
    StaleError,
)

pytestmark = pytest.mark.skipif(os.uname().machine != "x86_64", reason="the code is x86-64's")

JUMP = bytes.fromhex("e9 00000000")


def returning(number):
    return b"\x48\xb8" + number.to_bytes(8, "little") + b"\xc3"


def with_exit(cache, **more):
    """Returns 1, or 2 once it is invalid."""
    return cache.publish(returning(1), returning(2), exit=Own(OUTLINED), **more)


def jumping(cache, target, **more):
    return cache.publish(JUMP, references=[Reference(1, ReferenceKind.CALL, target)], **more)


def call(code):
    return code.function(c_long)()


class Thing:
    pass


@pytest.fixture
def cache():
    with CodeCache() as cache:
        yield cache


@pytest.mark.parametrize("how", ["key", "kind", "block", "cache"])
def test_invalidation_sends_a_block_to_its_exit_and_is_reported(how):
    reports = []
    cache = CodeCache(on_invalidate=reports.append)
    kind, owner = cache.assumption_kind("method"), cache.owner(77)
    with cache.draft() as draft:
        draft.assume(kind, 5)
        block = with_exit(cache, draft=draft, owner=owner, bytecode=range(3, 9), version=4, name="é")
        assert draft.closed
    assert (call(block), block.valid, block.name, kind.invalidate(6)) == (1, True, "é", 0)
    assert owner.find(3, 4) == block == cache.block_at(block.info.outlined[-1]) and owner.find(3) is None
    assert block.info[2:] == (owner, 77, 4, range(3, 9), True)
    assert [line.mnemonic for line in block.disassemble()].count("ret") == 2
    assert block.disassemble()[0].label == "é"
    ways = {"key": lambda: kind.invalidate(5), "kind": kind.invalidate_all, "block": block.invalidate}
    assert ways.get(how, cache.invalidate_all)() == 1
    assert (call(block), block.valid, owner.blocks()) == (2, False, [])
    assert reports == [[(block, owner, 77, 4, range(3, 9))]] and reports[0][0].block.address == block.address


def test_each_refusal_has_its_exception():
    cache = CodeCache(code_limit=1 << 16)
    kind, owner, draft = cache.assumption_kind("a"), cache.owner(), cache.draft()
    draft.assume(kind, 1)
    with pytest.raises(CodeLimitError):
        cache.publish(bytes(1 << 17), draft=draft, exit=Own(16))
    kind.invalidate(1)
    with pytest.raises(InvalidatedError):
        with_exit(cache, draft=draft)
    owner.free()
    with pytest.raises(StaleError):
        with_exit(cache, owner=owner)
    cache.draft().assume(kind, 2)
    draft.close()
    assert cache.totals.assumptions == 0


def test_values_that_c_would_misread_are_refused(cache):
    other = CodeCache()
    for attempt in (
        lambda: jumping(cache, with_exit(other)),
        lambda: with_exit(cache, owner=other.owner()),
        lambda: with_exit(cache, draft=other.draft()),
        lambda: cache.draft().assume(other.assumption_kind("a"), 1),
        lambda: with_exit(cache, version=-1),
        lambda: with_exit(cache, objects=[1 << 32]),
        lambda: cache.stub(8, threshold=0),
        lambda: cache.owner().find(1 << 32),
    ):
        with pytest.raises(ValueError):
            attempt()
    for attempt in (lambda: cache.publish(5), lambda: copy.copy(cache.owner())):
        with pytest.raises(TypeError):
            attempt()


def test_every_kind_of_target_is_reached(cache, engine, compile_c):
    library = engine.link("a", Input.compiled(compile_c("long f(void) { return 5; }")))
    block = with_exit(cache)
    targets = [block, block.address, cache.stub(block), (library, "f"), CFUNCTYPE(c_long)(lambda: 6)]
    jumps = [jumping(cache, target) for target in targets]
    del targets, library
    gc.collect()
    cache.close()
    assert [call(jump) for jump in jumps] == [1, 1, 1, 5, 6]


def test_a_frame_leaves_at_its_resume_point(cache):
    code = bytes.fromhex("50 e800000000 59 0f1f440000") + returning(1)
    block = cache.publish(
        Part(code, stack_map=stackmap.build([(6, 8, [0])])),
        returning(2),
        exit=Own(OUTLINED),
        references=[Reference(2, ReferenceKind.CALL, CFUNCTYPE(None)(cache.invalidate_all))],
        resume_points=[ResumePoint(7, Own(OUTLINED))],
    )
    assert call(block) == 2
    assert stackmap.find_safepoint(block.info.inline[6]).slots() == [0]


def test_source_lines_reach_the_debugger():
    block = with_exit(CodeCache(debugger=True), source_file="a/script.py", lines={0: 3, OUTLINED: 4})
    descriptor = (ctypes.c_void_p * 3).in_dll(jitcore._abi._library, "__jit_debug_descriptor")
    _, _, start, size = (c_uint64 * 4).from_address(descriptor[1])
    assert b"script.py" in ctypes.string_at(start, size) and call(block) == 1


@pytest.mark.parametrize("death", ["invalidate", "owner", "free"])
def test_python_objects_live_until_their_block_is_reclaimed(cache, death):
    thing, owner = Thing(), cache.owner()
    watched = weakref.ref(thing)
    block = with_exit(cache, keep=[thing], owner=owner)
    del thing
    assert cache.reclaim() == 0 and watched()
    if death == "free":
        block.free()
    else:
        before = cache.epoch()
        block.invalidate() if death == "invalidate" else owner.free()
        assert cache.reclaim([block.info.inline[3]]) == cache.reclaim(epoch=before) == 0 and watched()
        assert cache.reclaim() > 0
    assert watched() is None


def test_a_collector_moves_references(cache):
    owner = cache.owner(0x200, is_object=True)
    block = cache.publish(returning(0x100), objects=[2], owner=owner)
    seen = []
    owner.visit_objects(seen.append, Objects.EMBEDDED)

    def move(objects):
        for index, address in enumerate(objects):
            objects[index] = address + 8

    cache.visit_objects(move)
    assert (list(seen[0]), call(block), block.info.owner_value) == ([0x100], 0x108, 0x208)


def test_a_stub_compiles_at_its_threshold():
    def compile(request):
        assert request[:4] == (stub, 9, owner, 8) and request.registers[7] == 30
        assert request.stub.address == stub.address
        request.registers[7] += 1
        request.stub.retarget(cache.publish(bytes.fromhex("4889f8 c3")))

    cache = CodeCache(compile=compile)
    owner = cache.owner(8)
    stub = cache.stub(CFUNCTYPE(c_long, c_long)(lambda n: -n), threshold=3, value=9, owner=owner)
    function = stub.function(c_long, c_long)
    assert [function(10), stub.calls, function(20), function(30), function(40)] == [-10, 1, -20, 31, 40]
    stub.retarget(None)
    assert function(50) == -50
    stub.free()
    with pytest.raises(jitcore.Error, match="freed"):
        stub.function(c_long)


def test_a_stubs_former_library_goes_at_the_next_reclaim(cache, engine, compile_c):
    code, stub = Input.compiled(compile_c("long g(void); long f(void) { return g(); }")), cache.stub(8)
    for number in range(3):
        with engine.link("a", code, imports={"g": CFUNCTYPE(c_long)(lambda it=number: it)}) as library:
            stub.retarget((library, "f"))
        gc.collect()
        assert call(stub) == number
        stub.retarget(None)
        cache.reclaim()


def test_exceptions_in_callbacks_reach_the_caller(engine, compile_c, monkeypatch):
    def fail(_):
        raise KeyboardInterrupt

    def stub():
        return cache.stub(with_exit(cache), threshold=1)

    def bare():
        return CFUNCTYPE(c_long)(stub().address)

    cache = CodeCache(on_invalidate=fail, compile=fail)
    block = with_exit(cache, objects=[OUTLINED + 2])
    code = Input.compiled(compile_c("long g(void); long f(void) { return g(); }"))
    for attempt in (
        block.invalidate,
        lambda: cache.visit_objects(fail),
        lambda: call(stub()),
        engine.link("a", code, imports={"g": stub()}).function("f", c_long),
        lambda: (bare()(), blocks.raise_pending()),
    ):
        with pytest.raises(KeyboardInterrupt):
            attempt()
        assert call(block) == 2

    unraisable = []
    monkeypatch.setattr(sys, "unraisablehook", lambda it: unraisable.append(it.exc_type))
    thread = threading.Thread(target=bare())
    thread.start()
    thread.join()
    assert unraisable == [KeyboardInterrupt]


def test_code_counts_and_the_statistics_say_so(cache):
    counter = cache.counter("overflow", CounterKind.SIDE_EXIT)
    code = bytes.fromhex("48ff0500000000 c3")
    block = cache.publish(code, references=[Reference(3, ReferenceKind.RELATIVE, counter)])
    call(block)
    counter.value += 10
    assert counter == cache.counter("overflow", CounterKind.SIDE_EXIT)
    assert (cache.totals.side_exits, cache.totals.live_blocks) == (11, 1) and "overflow" in cache.report()
    assert cache.statistics()["exit_reasons"] == [{"name": "overflow", "value": 11}]
    cache.reset_statistics()
    assert counter.value == 0


def test_a_cache_in_a_cycle_is_collected():
    def make():
        thing = Thing()
        thing.cache = CodeCache(on_invalidate=lambda _: thing, compile=lambda _: thing)
        thing.draft, thing.block = thing.cache.draft(), with_exit(thing.cache, keep=[thing])
        return weakref.ref(thing)

    watched = make()
    gc.collect()
    assert watched() is None


def test_threads_share_a_cache(cache):
    owner = cache.owner()

    def work(number):
        block = with_exit(cache, owner=owner, version=number, keep=[Thing()])
        return call(block), number % 2 and block.invalidate(), call(block)

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(work, range(400))) == [(1, 0, 1), (1, 1, 2)] * 200
    assert sorted(block.info.version for block in owner.blocks()) == list(range(0, 400, 2))


def test_a_call_raises_only_what_was_raised_during_it():
    def fail(call):
        raise LookupError(call.value)

    cache = CodeCache(compile=fail)
    block = with_exit(cache)
    CFUNCTYPE(c_long)(cache.stub(block, threshold=1, value=1).address)()
    assert call(block) == 1 and block.invalidate()
    with pytest.raises(LookupError, match="2"):
        call(cache.stub(block.address, threshold=1, value=2))
    with pytest.raises(LookupError, match="1"):
        blocks.raise_pending()
    blocks.raise_pending()


def test_a_stub_that_a_resolver_gave_raises_in_calls_and_constructors(compile_c):
    cache = CodeCache(compile=lambda call: 1 / 0)
    engine = jitcore.Engine(resolver=lambda name: cache.stub(with_exit(cache), threshold=1))
    code = "long g(void); long f(void) { return g(); }"
    with pytest.raises(ZeroDivisionError):
        engine.link("a", Input.compiled(compile_c(code))).function("f", c_long)()
    with pytest.raises(ZeroDivisionError):
        engine.link(
            "b", Input.compiled(compile_c(code.replace("long f", "__attribute__((constructor)) long f")))
        )
