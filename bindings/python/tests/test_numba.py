"""Numba on jitcore. Each test has its own process, since the switch cannot be undone."""

import textwrap

import pytest

SWITCH = "import jitcore; jitcore.use_in_numba()\n"

# A sample across Numba's areas. Any other can be run as docs/numba.md says.
NUMBAS_TESTS = [
    "doc_examples.test_llvm_pass_timings",
    "test_cfunc.TestCFunc.test_basic",
    "test_cfunc.TestCFunc.test_errors",
    "test_codegen.JITCPUCodegenTestCase.test_get_pointer_to_function",
    "test_codegen.JITCPUCodegenTestCase.test_serialize_unserialize_bitcode",
    "test_codegen.JITCPUCodegenTestCase.test_serialize_unserialize_object_code",
    "test_ctypes.TestCTypesUseCases.test_c_sin",
    "test_dispatcher.TestDispatcherMethods.test_recompile",
    "test_exceptions.TestRaising.test_raise_class_nopython",
    "test_generators.TestGenerators.test_gen1",
    "test_recursion.TestMutualRecursion",
]

# At level 0 these fail on MCJIT too.
OPTIMISED_TESTS = ["test_debuginfo.TestDebugInfoEmission.test_DILocation"]

CACHED = """
    import numba, numpy

    @numba.njit(cache=True)
    def show(x):
        print(x)

    @numba.njit(cache=True)
    def total(n):
        show(n)
        return numpy.arange(n).sum()
"""


@pytest.mark.parametrize("level", ["0", "3"])
def test_numbas_own_tests_pass(run_python, level):
    names = NUMBAS_TESTS if level == "0" else NUMBAS_TESTS + OPTIMISED_TESTS
    program = f"""
        import unittest
        from numba.core.registry import cpu_target
        suite = unittest.defaultTestLoader.loadTestsFromNames("numba.tests." + it for it in {names})
        result = suite.run(unittest.TestResult())
        print(*(text for _, text in result.errors + result.failures + result.skipped), end="")
        print(result.testsRun > {len(names)})
        print(isinstance(cpu_target.target_context.codegen()._engine._ee, jitcore.binding.ExecutionEngine))
    """
    assert run_python(SWITCH + textwrap.dedent(program), NUMBA_OPT=level) == "True\nTrue\n"


def test_it_says_when_it_is_too_late(run_python):
    program = """
        import jitcore, numba
        double = numba.njit(lambda x: 2 * x)
        try:
            jitcore.use_in_numba()
        except jitcore.Error as error:
            print("too late" in str(error), double(2))
    """
    assert run_python(program) == "True 4\n"


def test_only_what_is_called_is_compiled_and_threads_may_call_it(run_python):
    program = """
        import numba, numpy
        from concurrent.futures import ThreadPoolExecutor

        @numba.njit
        def square(x):
            return x * x

        @numba.njit(parallel=True)
        def squares(n):
            total = 0
            for i in numba.prange(n):
                total += square(i)
            return total

        @numba.njit
        def in_python(x):
            with numba.objmode(y="int64"):
                y = len(str(x))
            return y

        def work(k):
            return numba.njit(nogil=True)(lambda n: numpy.ones(n).sum() + in_python(n) + k)(100)

        with ThreadPoolExecutor(3) as pool:
            print(squares(100), *pool.map(work, range(3)))
        jitcore.use_in_numba()
        members = square.targetctx.codegen()._engine._ee._members.values()
        print(2 * sum(member.group is not None for member in members) < len(members))
    """
    assert run_python(SWITCH + textwrap.dedent(program)) == "328350 103.0 104.0 105.0\nTrue\n"


def test_a_module_outlives_its_library_and_the_newest_name_wins(run_python):
    program = """
        import ctypes, gc, llvmlite.binding as llvm
        from numba.core.codegen import JITCPUCodegen
        from numba.core.compiler_lock import global_compiler_lock

        codegen = JITCPUCodegen("test")
        for name, value in [("f", 1), ("g", 2), ("g", 3)]:
            library = codegen.create_library(name)
            library.add_llvm_module(llvm.parse_assembly(f"define i32 @{name}() {{ ret i32 {value} }}"))
            with global_compiler_lock:
                library.finalize()
            del library
            gc.collect()
        print(*(ctypes.CFUNCTYPE(ctypes.c_int)(codegen._engine.get_function_address(it))() for it in "fg"))
    """
    assert run_python(SWITCH + textwrap.dedent(program)) == "1 3\n"


@pytest.mark.parametrize("writer", [SWITCH, ""], ids=["jitcore", "mcjit"])
def test_each_engine_loads_the_cache_of_either(run_python, tmp_path, writer):
    (tmp_path / "cached.py").write_text(textwrap.dedent(CACHED))
    program = f"""
        import sys
        sys.path.append("{tmp_path}")
        from cached import total
        print(total(5), len(total.stats.cache_hits))
    """
    runs = [run_python(switch + textwrap.dedent(program)) for switch in (writer, SWITCH, "")]
    assert runs == ["5\n10 0\n", "5\n10 1\n", "5\n10 1\n"]
