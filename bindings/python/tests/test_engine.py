"""The native API."""

import copy
import ctypes
import gc
import multiprocessing
import os
import pickle
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from ctypes import c_long

import jitcore
import pytest
from jitcore import Engine, Input, SymbolKind


def returning(number):
    return Input.ir(f"define i64 @f() {{ ret i64 {number} }}")


def test_every_kind_of_input_links(engine, compile_c, tmp_path):
    (tmp_path / "é.ll").write_text("@four = constant i64 4")
    base = engine.link("base", Input.compiled(bytearray(compile_c("long one = 1;"))))
    main = "extern long one, two, four, eight; long atol(const char *);"
    main += 'long f(void) { return one + two + four + eight + atol("16"); }'
    library = engine.link(
        "all",
        Input.compiled(compile_c(main)),
        Input.assembly(".data\n.globl two\n.p2align 3\ntwo: .quad 2"),
        Input.file(tmp_path / "é.ll"),
        Input.library(base.name),
        Input.process(),
        imports={"eight": c_long(8)},
    )
    assert library.function("f", c_long)() == 31
    assert "f" in library and "one" not in library
    symbols = {symbol.name: symbol for symbol in library.symbols()}
    assert symbols["four"] == ("four", library["four"], 8, SymbolKind.DATA, False)
    assert symbols["eight"].kind is SymbolKind.IMPORT


def test_many_names_are_looked_up_at_once(engine):
    imports = {f"é\udcff{number}": number for number in range(1, 100)}
    library = engine.link("a", imports=imports)
    assert library.addresses(imports) == [library[name] for name in imports] == [*imports.values()]
    assert {it.name: it.address for it in library.symbols()} == imports and library.addresses([]) == []
    with pytest.raises(KeyError, match="absent"):
        library.addresses([*imports, "absent"])
    with pytest.raises(ValueError, match="NUL"):
        library.addresses(["\0".join(imports)])


def test_an_input_can_be_copied_and_pickled(engine):
    for source in (copy.deepcopy(returning(3)), pickle.loads(pickle.dumps(returning(3)))):
        assert engine.link("a", source).function("f", c_long)() == 3


def test_a_function_keeps_its_library_until_it_goes(engine):
    with engine.link("a", returning(5)) as library:
        function = library.function("f", c_long)
    gc.collect()
    assert not library and function() == 5
    with pytest.raises(jitcore.Error, match="closed"):
        library["f"]
    del function
    with pytest.raises(jitcore.Error, match="no such library"):
        engine.lookup("a", "f")


@pytest.mark.parametrize("holder", ["dependent", "lookup"])
def test_an_imported_callback_lasts_as_long_as_its_library(engine, holder):
    callback = ctypes.CFUNCTYPE(c_long)(lambda: 9)
    watched = weakref.ref(callback)
    ir = "declare i64 @host() define i64 @f() { %v = call i64 @host() ret i64 %v }"
    first = engine.link("a", Input.ir(ir), imports={"host": callback})
    address = first["f"]
    second = engine.link("b", Input.library("a")) if holder == "dependent" else engine.lookup("a", "f")[0]
    del callback, first
    gc.collect()
    assert watched() is not None and ctypes.CFUNCTYPE(c_long)(address)() == 9
    second.close()
    gc.collect()
    assert watched() is None


def test_a_destructor_that_throws_fails_close(engine, compile_c):
    code = compile_c("__attribute__((destructor)) static void d() { throw 1; }", "c++")
    library = engine.link("a", Input.compiled(code), Input.file("libstdc++.so.6"))
    with pytest.raises(jitcore.Error, match="destructor"):
        library.close()
    assert library.closed


def test_the_resolver_supplies_symbols_and_its_exception_reaches_the_caller():
    value = c_long(3)
    engine = Engine(resolver=lambda name: {"known": ctypes.addressof(value), "absent": None}[name])

    def using(name):
        return Input.ir(f"@{name} = external global i64 @p = constant ptr @{name}")

    with pytest.raises(KeyError, match="other"):
        engine.link("a", using("other"))
    with pytest.raises(jitcore.Error, match="undefined symbol"):
        engine.link("a", using("absent"))
    with engine.link("a", using("known")) as library:
        assert ctypes.POINTER(c_long).from_address(library["p"])[0] == 3


def test_a_resolver_gives_what_an_import_can_and_the_library_keeps_it(compile_c):
    given, inner = [], []

    def resolve(name):
        if name == "outer":
            inner.append(engine.link("inner", Input.compiled(compile_c("extern long v; long *p = &v;"))))
        value = c_long(3) if name == "v" else ctypes.CFUNCTYPE(c_long)(lambda: 4)
        given.append(weakref.ref(value))
        return value

    engine = Engine(resolver=resolve)
    library = engine.link(
        "a", Input.compiled(compile_c("long outer(void); long f(void) { return outer(); }"))
    )
    gc.collect()
    assert ctypes.POINTER(c_long).from_address(inner[0]["p"])[0] == 3
    inner.clear()
    gc.collect()
    assert [it() is not None for it in given] == [False, True] and library.function("f", c_long)() == 4
    library.close()
    gc.collect()
    assert given[1]() is None


def test_options_reach_llvm(tmp_path):
    engine = Engine(cpu="generic", passes="globaldce", level=0, llvm=15)
    assert (engine.target.cpu, engine.target.llvm_version) == ("generic", 15)
    assert b"unused" not in engine.compile(Input.ir("@unused = internal global i8 0"))
    assert engine.link("a", Input.compiled(engine.compile(returning(6)))).function("f", c_long)() == 6
    os.mkfifo(tmp_path / "never")
    with pytest.raises(jitcore.Error, match=r"slow\.s: .* time limit of 200ms"):
        Engine(time_limit=0.2).compile(Input.assembly(f'.include "{tmp_path}/never"', "slow.s"))


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="the built-in compiler is for x86-64")
def test_the_built_in_compiler_serves_alone_or_as_a_first_tier(engine):
    alone = Engine(llvm="none")
    assert alone.compile_detailed(returning(6)).compiler is jitcore.Compiler.BUILT_IN
    assert engine.compile_detailed(returning(6)).compiler is jitcore.Compiler.LLVM
    assert (alone.target.llvm_version, alone.link("a", returning(6)).tier) == (0, jitcore.Tier.FIXED)
    library = Engine(level="tiered").link("a", returning(6))
    function = library.function("f", c_long)
    assert (function(), library.tier) == (6, jitcore.Tier.FIRST)
    library.optimize()
    assert (function(), library.tier) == (6, jitcore.Tier.OPTIMIZED)
    with pytest.raises(jitcore.Error, match="needs LLVM"):
        Engine(level="tiered", llvm="none").link("a", returning(6)).optimize()


def test_values_that_c_would_misread_are_refused(engine):
    for attempt in (
        lambda: engine.link("a\0b"),
        lambda: engine.link("a", imports={"x": -1}),
        lambda: engine.link("a", imports={"x": 1 << 64}),
        lambda: Engine(level=4),
        lambda: Engine(debugger="never"),
        lambda: Engine(time_limit=0),
    ):
        with pytest.raises(ValueError):
            attempt()
    for attempt in (lambda: copy.copy(engine), lambda: engine.link("a", exports="name")):
        with pytest.raises(TypeError):
            attempt()


def test_a_newcomers_slips_are_explained(engine):
    for attempt, advice in (
        (lambda: engine.link("a", "code.o"), "Input.file"),
        (lambda: engine.link("a", [Input.process()]), "not list"),
        (lambda: engine.compile("ret"), "must be an Input"),
        (lambda: engine.link(Input.process()), "name comes first"),
        (lambda: engine.link("a", imports={"f": lambda: 1}), "CFUNCTYPE"),
        (lambda: [*engine.link("a")], "Library"),
    ):
        with pytest.raises(TypeError, match=advice):
            attempt()


def test_perf_is_told_of_libraries_and_blocks(run_python):
    program = """if True:
    import os, pathlib, jitcore, jitcore.blocks
    ir = jitcore.Input.ir("define void @linked() { ret void }")
    library = jitcore.Engine(perf=jitcore.Perf.MAP, debugger=False).link("a", ir)
    jitcore.blocks.CodeCache(perf=jitcore.Perf.MAP).publish(bytes(8), name="emitted")
    path = pathlib.Path(f"/tmp/perf-{os.getpid()}.map")
    print(path.read_text())
    path.unlink()
    """
    names = run_python(program)
    assert "linked" in names and "emitted" in names


def test_threads_link_and_close_at_once(engine):
    def cycle(number):
        library = engine.link(str(number), returning(number))
        function = library.function("f", c_long)
        closers = [threading.Thread(target=library.close) for _ in range(2)]
        for closer in closers:
            closer.start()
        for closer in closers:
            closer.join()
        return function()

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(cycle, range(100))) == list(range(100))


def test_closing_an_engine_waits_for_no_link_and_harms_none():
    engine = Engine(resolver=lambda name: engine.close() or 8)
    library = engine.link("a", Input.ir("@x = external global i8 @p = constant ptr @x"))
    assert engine.closed and c_long.from_address(library["p"]).value == 8


def test_forked_workers_link_and_close_without_touching_the_parent(engine):
    inherited = engine.link("shared", returning(1))
    context = multiprocessing.get_context("fork")
    results = context.SimpleQueue()

    def work(number):
        before = inherited.function("f", c_long)()
        inherited.close()
        results.put((before, engine.link("shared", returning(number)).function("f", c_long)()))

    workers = [context.Process(target=work, args=(number,)) for number in (10, 20, 30)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    assert [worker.exitcode for worker in workers] == [0, 0, 0]
    assert sorted(results.get() for _ in workers) == [(1, 10), (1, 20), (1, 30)]
    assert inherited.function("f", c_long)() == 1
    assert engine.link("later", returning(2)).function("f", c_long)() == 2


DESTRUCTOR = """
    define internal void @finish() { call i32 @report(ptr @text) ret void }
    @text = constant [5 x i8] c"done\\\\00"
    @llvm.global_dtors = appending global [1 x {i32, ptr, ptr}]
        [{i32, ptr, ptr} {i32 1, ptr @finish, ptr null}]
    declare i32 @report(ptr)
"""


def test_at_exit_a_destructor_can_still_call_python(run_python):
    program = f"""if True:
    import ctypes, os, jitcore
    report = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_char_p)(lambda text: os.write(1, text))
    builder = jitcore.JITLibraryBuilder().add_ir('''{DESTRUCTOR}''')
    builder.import_symbol("report", ctypes.cast(report, ctypes.c_void_p).value)
    tracker = builder.link(jitcore.create_lljit_compiler(), "a")
    """
    assert run_python(program) == "done"


@pytest.mark.parametrize("ending", ["pass", "base.close()", "base.detach()", "start_a_daemon()"])
def test_at_exit_destructors_run_once_newest_first_and_code_stays(run_python, ending):
    program = f"""if True:
    import ctypes, os, threading, jitcore
    from jitcore import Input
    engine, ir = jitcore.Engine(), '''{DESTRUCTOR}'''
    report = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_char_p)(lambda text, write=os.write: write(1, text))
    say = "define i32 @say(ptr %text) {{ %n = call i32 @report(ptr %text) ret i32 %n }}"
    base = engine.link("base", Input.ir(ir.replace("done", "base") + say), imports={{"report": report}})
    ir = ir.replace("@report", "@say").replace("= constant", "= private constant")
    ir += say.replace("@say", "@again").replace("@report", "@say")
    user = engine.link("user", Input.ir(ir), Input.library("base"))
    class Late:
        def __del__(self, say=user.function("again", ctypes.c_int, ctypes.c_char_p)):
            say(b"late")
    late = Late()
    del report
    start_a_daemon = threading.Thread(target=threading.Event().wait, daemon=True).start
    {ending}
    """
    assert run_python(program) == "donebaselate"


def test_at_exit_code_stays_for_daemon_threads_and_finalisers(run_python):
    ir = DESTRUCTOR.replace("@report", "@puts") + "define void @spin() { br label %l l: br label %l }"
    program = f"""if True:
    import ctypes, os, threading, jitcore
    ir = jitcore.Input.ir('''{ir} define i64 @f() {{ ret i64 7 }}''')
    library = jitcore.Engine().link("a", ir, jitcore.Input.process())
    threading.Thread(target=ctypes.CFUNCTYPE(None)(library["spin"]), daemon=True).start()
    class Late:
        def __del__(self, f=library.function("f", ctypes.c_long)):
            os.write(1, b"%d " % f())
    late = Late()
    """
    assert run_python(program) == "7 done\n"


def test_cycles_leave_no_growth(compile_c):
    jit, code = jitcore.create_lljit_compiler(), compile_c("long f(void) { return 1; }")

    def resident_after(cycles):
        for number in range(cycles):
            jitcore.JITLibraryBuilder().add_object_img(code).export_symbol("f").link(jit, number).close()
        with open("/proc/self/statm") as status:
            return int(status.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")

    before = resident_after(1000)
    assert resident_after(20_000) - before < 256 << 10
