import gc
import threading
import weakref
from ctypes import CFUNCTYPE, c_long

import pytest
from jitcore import Definition, Error, Input, Namespace

Getter = CFUNCTYPE(c_long)
ENTRY = "long f(void); long entry(void) { return f() + 1; }"
F = Definition("f", function=True)


@pytest.fixture
def c(compile_c):
    return lambda source: Input.compiled(compile_c(source))


def test_modules_come_and_go_and_a_function_keeps_its_code(engine, c):
    space = Namespace(engine, "top")
    first = space.add(c(ENTRY))
    with pytest.raises(Error, match="f, used by entry"):
        space.link(first)
    second = space.define({"f": Getter(lambda: 41)})
    entry = space.function("entry", c_long)
    assert space["entry"] == space.lookup("entry") == space.library("entry")["entry"]
    space.merge(first, second)
    space.remove(second)
    assert "f" not in space
    with pytest.raises(KeyError):
        space["entry"]
    with pytest.raises(Error, match="'top' does not define 'entry'"):
        space.lookup("entry")
    space.close()
    gc.collect()
    assert entry() == 42


def test_the_search_order(engine, c):
    with Namespace(engine) as base:
        base.declare([Definition("g")], lambda: c("long g(void) { return 10; }"))
        answers = {"getpid": Getter(lambda: 100)}
        space = Namespace(engine, dependencies=[base], process=True, resolver=answers.get)
    space.link_against(c("long f(void) { return 1; }"))
    space.add(c("long f(void), g(void); int getpid(void); long entry(void) { return f() + g() + getpid(); }"))
    gc.collect()
    assert space.function("entry", c_long)() == 111


def test_a_resolver_that_raises_links_nothing(engine, c):
    answers = {}
    space = Namespace(engine, process=True, resolver=answers.__getitem__)
    space.add(c("int getpid(void); long entry(void) { return getpid(); }"))
    with pytest.raises(KeyError, match="getpid"):
        space.lookup("entry")
    answers["getpid"] = Getter(lambda: 7)
    assert space.function("entry", c_long)() == 7


def test_lazy_calls_raise_their_failures_or_take_a_substitute(engine, c):
    space, contents = Namespace(engine, redefinable=True), []
    space.declare([F], contents.pop)
    f = space.function("f", c_long, lazy=True)
    with pytest.raises(IndexError):
        f()
    contents.append(c("long f(void) { return 5; }"))
    assert (f(), f()) == (5, 5)
    space.add(c("long g(void); long f(void) { return g(); }"))
    with pytest.raises(Error, match="g, used by f"):
        f()
    handled = Namespace(engine, on_failure=lambda name, _: Getter(lambda: len(name)))
    handled.add(c(ENTRY))
    assert Getter(handled.lookup("entry", lazy=True))() == 5


def test_threads_share_one_supply_and_removal_drops_the_supplier(engine, c):
    space, contents, results = Namespace(engine), [c("long f(void) { return 3; }")], []

    def supplier():
        return contents.pop()

    group, alive = space.declare([F], supplier), weakref.ref(supplier)
    del supplier
    f = space.function("f", c_long, lazy=True)
    threads = [threading.Thread(target=lambda: results.append(f())) for _ in range(4)]
    for step in threading.Thread.start, threading.Thread.join:
        for thread in threads:
            step(thread)
    space.remove(group)
    assert (results, alive()) == ([3] * 4, None)


def test_constructors_can_wait_and_destructors_run_before_python_ends(compile_c, run_python):
    code = compile_c("""void note(long); __attribute__((constructor)) void up(void) { note(1); }
        __attribute__((destructor)) void down(void) { note(2); }""")
    program = f"""
        import ctypes, jitcore
        spaces = [jitcore.Namespace(jitcore.Engine(), defer_constructors=True) for _ in range(2)]
        for space in spaces:
            space.define({{"note": ctypes.CFUNCTYPE(None, ctypes.c_long)(print)}})
            space.add(jitcore.Input.compiled({code!r}))
            print(space["up"] != 0)
            space.initialize()
        spaces[0].finalize()
        print("end")
    """
    assert run_python(program).split() == ["True", "1", "True", "1", "2", "end", "2"]


def test_shadowing_leaves_linked_code_alone(engine, compile_c):
    space = Namespace(engine, shadowing=True)
    space.add(Input.compiled(compile_c("long f(void) { return 1; }")))
    space.add(Input.compiled(compile_c("long f(void); long entry(void) { return f(); }")))
    entry = space.function("entry", c_long)
    space.add(Input.compiled(compile_c("long f(void) { return 2; }")))
    assert (entry(), space.function("f", c_long)()) == (1, 2)
