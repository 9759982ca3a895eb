"""The llvmlite-compatible API, beside llvmlite itself."""

import ctypes
import os
import platform
import unittest
from ctypes import c_long

import jitcore
import llvmlite.binding
import pytest
from jitcore import binding
from llvmlite import ir
from llvmlite.tests import test_binding as upstream

ONE = "define i64 @f() { ret i64 1 }"
CALLER = "declare i64 @f() define i64 @g() { %v = call i64 @f() ret i64 %v }"
LLVMLITE_LIBRARY = os.path.join(os.path.dirname(llvmlite.binding.__file__), "libllvmlite.so")

llvmlite.binding.initialize_native_target()
llvmlite.binding.initialize_native_asmprinter()
llvmlite.binding.initialize_native_asmparser()


def link(jit, name, source, export="f", api=binding):
    return api.JITLibraryBuilder().add_ir(source).export_symbol(export).link(jit, name)


def call(address):
    return ctypes.CFUNCTYPE(c_long)(address)()


@pytest.fixture(params=["", LLVMLITE_LIBRARY], ids=["newest", "wheel"])
def jit(request, monkeypatch):
    monkeypatch.setenv("JITCORE_LLVM", request.param)
    return binding.create_lljit_compiler()


@pytest.mark.usefixtures("jit")
def test_llvmlites_own_tests_pass_but_for_the_one_against_destructors(monkeypatch):
    monkeypatch.setattr(upstream, "llvm", binding)
    monkeypatch.setattr(upstream.TestOrcLLJIT, "__unittest_skip__", False)
    result = unittest.defaultTestLoader.loadTestsFromTestCase(upstream.TestOrcLLJIT).run(
        unittest.TestResult()
    )
    assert (result.testsRun, result.skipped, result.errors) == (16, [], [])
    [(test, report)] = result.failures
    assert test.id().endswith("test_global_ctors_dtors") and "20 == 20" in report


@pytest.mark.parametrize(
    "attempt",
    [
        lambda api, jit: jit.lookup("absent", "f"),
        lambda api, jit: jit.lookup("taken", "absent"),
        lambda api, jit: link(jit, "a", ONE, "absent", api),
        lambda api, jit: link(jit, "a", CALLER, "g", api),
        lambda api, jit: link(jit, "taken", ONE, "f", api),
        lambda api, jit: link(jit, "", ONE, "f", api),
        lambda api, jit: link(jit, "a", "nonsense", "f", api),
        lambda api, jit: api.JITLibraryBuilder().add_jit_library("absent").link(jit, "a"),
        lambda api, jit: api.JITLibraryBuilder().add_object_img(b"nonsense").link(jit, "a"),
        lambda api, jit: api.JITLibraryBuilder().add_object_file("/nowhere"),
        lambda api, jit: link(jit, "a", ONE, "f", api)["other"],
        lambda api, jit: (jit.close(), link(jit, "a", ONE, "f", api)),
    ],
)
def test_errors_begin_as_llvmlites_do(attempt):
    errors = []
    for api in (llvmlite.binding, binding):
        jit = api.create_lljit_compiler(suppress_errors=True)
        with link(jit, "taken", ONE, "f", api), pytest.raises(Exception) as caught:
            attempt(api, jit)
        errors.append(caught.value)
    theirs, ours = errors
    assert isinstance(ours, type(theirs))
    assert str(ours).startswith(str(theirs).splitlines()[0])


def test_a_duplicate_is_named(jit):
    with pytest.raises(RuntimeError, match=r"In ir#2, duplicate definition of symbol 'f'"):
        binding.JITLibraryBuilder().add_ir(ONE).add_ir(ONE).link(jit, "a")


def test_any_tracker_or_dependent_keeps_a_library(jit):
    first = link(jit, "a", ONE)
    jit.lookup("a", "f").close()
    assert call(first["f"]) == 1
    dependent = (
        binding.JITLibraryBuilder().add_ir(CALLER).add_jit_library("a").export_symbol("g").link(jit, "b")
    )
    first.close()
    jit.close()
    assert not first and dependent.function("g", c_long)() == 1


def test_a_detached_tracker_leaves_its_library(jit):
    link(jit, "a", ONE).detach()
    assert call(jit.lookup("a", "f")["f"]) == 1


def test_an_objects_constructors_and_destructors_run(jit, compile_c):
    state = c_long()
    code = """extern long state;
        __attribute__((constructor)) static void c(void) { state = 1; }
        __attribute__((destructor)) static void d(void) { state = 2; }"""
    builder = binding.JITLibraryBuilder().add_object_img(compile_c(code))
    with builder.import_symbol("state", ctypes.addressof(state)).link(jit, "a"):
        assert state.value == 1
    assert state.value == 2


def test_modules_bitcode_and_assembly_are_taken(jit):
    module = ir.Module()
    function = ir.Function(module, ir.FunctionType(ir.IntType(64), []), "f")
    ir.IRBuilder(function.append_basic_block()).ret(ir.Constant(ir.IntType(64), 4))
    parsed = binding.parse_assembly(str(module))
    for source in (module, parsed, parsed.as_bitcode()):
        assert link(jit, "a", source).function("f", c_long)() == 4
    assembly = binding.Target.from_default_triple().create_target_machine().emit_assembly(parsed)
    with (
        binding.JITLibraryBuilder().add_native_assembly(assembly).export_symbol("f").link(jit, "a") as tracker
    ):
        assert call(tracker["f"]) == 4
    assert jit.target_data.get_abi_size(parsed.get_function("f").type) == 8


@pytest.mark.parametrize(
    ("method", "source", "message"),
    [
        ("add_native_assembly", "nop\nnonsense", "asm:2:1: .*mnemonic"),
        ("add_ir", 'define void @f() { call void asm "nonsense", ""() ret void }', "mnemonic"),
        ("add_ir", 'define void @f() gc "unheard-of" { ret void }', "unheard-of"),
        ("add_ir", 'target triple = "wasm32-unknown-unknown"', "another target"),
    ],
)
def test_what_would_end_llvmlites_process_is_an_error(jit, capfd, method, source, message):
    with pytest.raises(RuntimeError, match=message):
        getattr(binding.JITLibraryBuilder(), method)(source).link(jit, "a")
    with link(jit, "a", ONE) as tracker:
        assert call(tracker["f"]) == 1
    assert capfd.readouterr() == ("", "")


def test_a_target_machine_gives_the_code_that_it_would_emit(monkeypatch):
    monkeypatch.setenv("JITCORE_LLVM", LLVMLITE_LIBRARY)
    # The built-in compiler declines assembly, so level 0 is LLVM's too.
    source = """define <8 x i32> @f(<8 x i32> %a, i64 %n) { %p = alloca <8 x i32> store <8 x i32> %a, ptr %p
        call void asm sideeffect "nop; nop", ""()
        %b = load <8 x i32>, ptr %p %c = mul <8 x i32> %a, %b ret <8 x i32> %c }"""
    cases = [{}, {"opt": 0}]
    if platform.machine() == "x86_64":
        cases += [{"cpu": "haswell"}, {"cpu": "haswell", "features": "-avx2"}]
    codes = set()
    for settings in cases:
        machine = binding.Target.from_default_triple().create_target_machine(**settings)
        emitted = binding.ObjectFileRef.from_data(machine.emit_object(binding.parse_assembly(source)))
        code = b"".join(
            section.data() for section in emitted.sections() if section.is_text() and section.size()
        )
        with link(binding.create_lljit_compiler(machine), "a", source) as tracker:
            assert ctypes.string_at(tracker["f"], len(code)) == code
        codes.add(code)
    assert len(codes) == len(cases)


def test_the_wheel_serves_where_no_system_llvm_loads(run_python, tmp_path):
    # Every libLLVM needs one of these, and llvmlite's does not. An empty file cannot be loaded.
    for name in ("libffi.so.8", "libedit.so.2", "libxml2.so.2", "libtinfo.so.6"):
        (tmp_path / name).touch()
    program = f"""
        import ctypes, os, sys, jitcore
        os.environ["LD_LIBRARY_PATH"] = "{tmp_path}"
        jit = jitcore.create_lljit_compiler()
        tracker = jitcore.JITLibraryBuilder().add_ir("{ONE}").link(jit, "a")
        [helper] = open("/proc/thread-self/children").read().split()
        maps = open("/proc/" + helper + "/maps").read()
        print(tracker.function("f", ctypes.c_long)(), "libllvmlite" in maps, "llvmlite" in sys.modules)
    """
    assert run_python(program, JITCORE_LLVM="") == "1 True False\n"


def test_the_package_needs_no_llvmlite(run_python):
    program = """
        import sys
        sys.modules["llvmlite"] = None
        import jitcore
        jit = jitcore.create_lljit_compiler()
        print(jit.target_data == jitcore.Engine().target.data_layout, hasattr(jitcore.binding, "Target"))
    """
    assert run_python(program) == "True False\n"


def test_passes_need_a_system_llvm():
    with pytest.raises(jitcore.Error, match="install libLLVM"):
        jitcore.Engine(llvm=LLVMLITE_LIBRARY, passes="default<O1>").compile(jitcore.Input.ir(ONE))
