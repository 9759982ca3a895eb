import os
import subprocess
import sys
import textwrap

import jitcore
import pytest


@pytest.fixture
def engine():
    with jitcore.Engine() as engine:
        yield engine


@pytest.fixture
def compile_c():
    def compile_c(source, compiler="cc", flags=("-O1", "-fPIC")):
        # An assembler cannot write an object to a pipe.
        with open(os.memfd_create("object"), "rb") as output:
            command = [compiler, *flags, "-c", "-o", f"/proc/{os.getpid()}/fd/{output.fileno()}"]
            language = "c++" if compiler == "c++" else "c"
            subprocess.run([*command, "-x", language, "-"], input=source.encode(), check=True)
            return output.read()

    return compile_c


@pytest.fixture
def run_python():
    """What a program prints. It must succeed and write nothing to standard error."""

    def run_python(program, **variables):
        command = [sys.executable, "-c", textwrap.dedent(program)]
        done = subprocess.run(
            command, env=os.environ | variables, capture_output=True, text=True, timeout=120
        )
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    return run_python
