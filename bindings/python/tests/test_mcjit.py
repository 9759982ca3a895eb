"""llvmlite's MCJIT API. Where a test takes `api`, MCJIT itself must pass it too."""

import ctypes
import gc
import os
import unittest
import weakref
from concurrent.futures import ThreadPoolExecutor

import jitcore
import llvmlite.binding
import pytest
from jitcore import binding
from llvmlite import ir
from llvmlite.tests import test_binding as upstream

CALLER = "declare i64 @f() define i64 @g() { %v = call i64 @f() ret i64 %v }"

binding.initialize_native_target()
binding.initialize_native_asmprinter()


def constant(value, name="f"):
    return f"define i64 @{name}() {{ ret i64 {value} }}"


def machine(level=0):
    return binding.Target.from_default_triple().create_target_machine(opt=level)


def engine_of(first="", *others, api=binding, level=0):
    engine = api.create_mcjit_compiler(binding.parse_assembly(first), machine(level))
    for source in others:
        engine.add_module(binding.parse_assembly(source))
    return engine


def call(engine, name):
    address = engine.get_function_address(name)
    assert address
    return ctypes.CFUNCTYPE(ctypes.c_long)(address)()


@pytest.fixture(params=[binding, llvmlite.binding], ids=["jitcore", "llvmlite"])
def api(request):
    return request.param


@pytest.mark.parametrize("level", [0, 2])
@pytest.mark.parametrize("case", ["TestMCJit", "TestGlobalConstructors", "TestObjectFile"])
def test_llvmlites_own_tests_pass(monkeypatch, case, level):
    monkeypatch.setattr(upstream, "llvm", binding)
    monkeypatch.setattr(upstream.BaseTest, "target_machine", lambda self, *, jit: machine(level))
    suite = unittest.defaultTestLoader.loadTestsFromTestCase(getattr(upstream, case))
    result = suite.run(unittest.TestResult())
    assert result.testsRun >= 4
    assert [text for _, text in result.errors + result.failures + result.skipped] == []


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="these are x86-64's features")
@pytest.mark.parametrize("level", [0, 2])
def test_a_feature_of_another_release_of_llvm_is_ignored_and_a_made_up_one_is_not(level):
    def answer(features):
        target = binding.Target.from_default_triple().create_target_machine(features=features, opt=level)
        return call(binding.create_mcjit_compiler(binding.parse_assembly(constant(7)), target), "f")

    # No release has both.
    assert answer("-avx512er,-amx-movrs") == 7
    with pytest.raises(jitcore.Error, match="wings"):
        answer("-avx512er,-amx-movrs,-wings")


def test_the_engine_has_every_method_of_llvmlites():
    public = {name for name in dir(llvmlite.binding.ExecutionEngine) if name[0] != "_"}
    assert public <= set(dir(binding.ExecutionEngine))


def test_imports_work_as_llvmlites_do(run_python):
    program = """
        import jitcore, llvmlite.binding, llvmlite.binding.targets
        theirs, ours = {}, {}
        exec("from llvmlite.binding import *", theirs)
        exec("from jitcore.binding import *", ours)
        print(*sorted(name for name in theirs if ours[name] is not theirs[name]))
        import jitcore.binding.targets
        from jitcore.binding.ffi import lib
        from jitcore.binding.executionengine import check_jit_execution, create_mcjit_compiler
        print(jitcore.binding.targets is llvmlite.binding.targets, lib is llvmlite.binding.ffi.lib)
        print(create_mcjit_compiler is ours["create_mcjit_compiler"], llvmlite.binding.targets.__spec__.name)
        try:
            import jitcore.binding.nothing
        except ModuleNotFoundError as error:
            print(error.name)
    """
    assert run_python(program).splitlines() == [
        "ExecutionEngine JITLibraryBuilder LLJIT ResourceTracker create_lljit_compiler create_mcjit_compiler"
        " executionengine orcjit",
        "True True",
        "True llvmlite.binding.targets",
        "jitcore.binding.nothing",
    ]


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="the built-in compiler is for x86-64")
def test_level_0_needs_no_llvm_and_the_others_do(monkeypatch):
    monkeypatch.setenv("JITCORE_LLVM", "none")
    assert call(engine_of(constant(1)), "f") == 1
    with pytest.raises(jitcore.Error, match="LLVM"):
        call(engine_of(constant(1), level=2), "f")


@pytest.mark.parametrize("level", [0, 2])
def test_a_builders_module_needs_no_triple_and_sees_the_process(api, level):
    module, i64 = ir.Module(), ir.IntType(64)
    builder = ir.IRBuilder(ir.Function(module, ir.FunctionType(i64, []), "f").append_basic_block())
    builder.ret(builder.call(ir.Function(module, ir.FunctionType(i64, [i64]), "labs"), [i64(-6)]))
    assert call(engine_of(str(module), api=api, level=level), "f") == 6


def test_an_undefined_symbol_is_an_error_that_can_be_mended():
    engine = engine_of(CALLER)
    for attempt in (engine.finalize_object, lambda: engine.get_function_address("g")):
        with pytest.raises(jitcore.Error, match=r"undefined symbol:\s+f,"):
            attempt()
    engine.add_module(binding.parse_assembly(constant(3)))
    engine.finalize_object()
    assert call(engine, "g") == 3


def test_an_unknown_name_has_the_address_0(api):
    assert engine_of(CALLER, api=api).get_function_address("sin") == 0


def test_a_local_name_is_refused():
    with pytest.raises(jitcore.Error, match="internal linkage"):
        engine_of("define internal void @f() { ret void }").get_function_address("f")


def test_a_lookup_leaves_other_modules_open_to_change(api):
    engine, later = engine_of(CALLER, constant(1), api=api), binding.parse_assembly("")
    engine.add_module(later)
    assert call(engine, "g") == 1
    later.link_in(binding.parse_assembly(constant(2, "h")))
    assert call(engine, "h") == 2


def test_a_later_definition_shadows_the_earlier(api):
    engine = engine_of(constant(1), CALLER, api=api)
    engine.finalize_object()
    engine.add_module(binding.parse_assembly(constant(2)))
    engine.add_module(binding.parse_assembly(CALLER.replace("@g", "@h")))
    engine.finalize_object()
    assert [call(engine, name) for name in "fgh"] == [2, 1, 2]


def test_a_shadowed_module_keeps_its_own_definition(api):
    engine = engine_of(constant(1) + CALLER.removeprefix("declare i64 @f()"), constant(2), api=api)
    engine.finalize_object()
    assert call(engine, "g") == 1


def test_symbols_are_bound_when_the_engine_is_finalized(api):
    name = f"added_for_{api.__name__}"
    first, second = (ctypes.CFUNCTYPE(ctypes.c_long)(body) for body in (lambda: 1, lambda: 2))
    engine = engine_of(CALLER.replace("@f", f"@{name}"), api=api)
    api.add_symbol(name, ctypes.cast(first, ctypes.c_void_p).value)
    engine.finalize_object()
    api.add_symbol(name, ctypes.cast(second, ctypes.c_void_p).value)
    assert call(engine, "g") == 1


def test_a_mapping_may_follow_its_module(api):
    module = binding.parse_assembly(
        "@v = external global i64 define i64 @f() { %v = load i64, ptr @v ret i64 %v }"
    )
    engine, value = api.create_mcjit_compiler(module, machine()), ctypes.c_long(7)
    engine.add_global_mapping(module.get_global_variable("v"), ctypes.addressof(value))
    assert (call(engine, "f"), engine.get_global_value_address("v")) == (7, ctypes.addressof(value))


def test_a_module_that_the_user_closed_is_still_compiled():
    module = binding.parse_assembly(constant(4))
    engine = binding.create_mcjit_compiler(module, machine())
    module.close()
    assert call(engine, "f") == 4


def test_a_module_has_one_owner():
    module = binding.parse_assembly(constant(4))
    with binding.create_mcjit_compiler(module, machine()) as first:
        with pytest.raises(jitcore.Error, match="another engine"):
            binding.create_mcjit_compiler(module, machine())
        first.remove_module(module)
    assert call(binding.create_mcjit_compiler(module, machine()), "f") == 4


@pytest.mark.parametrize("way", ["remove", "close", "drop"])
def test_the_code_is_freed(way):
    def mapped():
        with open("/proc/self/statm") as file:
            return int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")

    size, engine = 16 << 20, engine_of()
    gc.collect()
    before = mapped()
    for _ in range(8):
        module = binding.parse_assembly(f"@v = global [{size} x i8] zeroinitializer")
        engine.add_module(module)
        ctypes.memset(engine.get_global_value_address("v"), 1, size)
        if way == "remove":
            engine.remove_module(module)
            assert engine.get_global_value_address("v") == 0
            continue
        old = weakref.ref(engine)
        if way == "close":
            engine.close()
        engine = engine_of()
        assert old() is None and module.closed
    assert mapped() - before < 3 * size


def test_a_hooks_exception_reaches_the_caller_and_loses_nothing():
    engine = engine_of(CALLER, constant(5))
    engine.set_object_cache(None, lambda module: 1 / 0 if "ret i64 5" in str(module) else None)
    with pytest.raises(ZeroDivisionError):
        engine.get_function_address("g")
    engine.set_object_cache()
    assert call(engine, "g") == 5


def test_threads_share_an_engine():
    engine = engine_of(constant(9))

    def work(index):
        engine.add_module(binding.parse_assembly(CALLER.replace("@g", f"@g{index}")))
        engine.finalize_object()
        return call(engine, f"g{index}")

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(40))) == [9] * 40


def test_events_go_to_perfs_map(run_python):
    program = f"""
        import os
        from jitcore import binding as llvm
        llvm.initialize_native_target()
        machine = llvm.Target.from_default_triple().create_target_machine(opt=0)
        engine = llvm.create_mcjit_compiler(llvm.parse_assembly("{constant(1, "profiled")}"), machine)
        print(engine.enable_jit_events())
        engine.finalize_object()
        path = "/tmp/perf-%d.map" % os.getpid()
        print("profiled" in open(path).read(), engine.enable_jit_events())
        os.remove(path)
    """
    assert run_python(program).split() == ["True", "True", "False"]
