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
def compile_c(tmp_path_factory):
    def compile_c(source, compiler="cc", flags=("-O1", "-fPIC")):
        output = tmp_path_factory.mktemp("object") / "code.o"
        language = "c++" if compiler == "c++" else "c"
        command = [compiler, *flags, "-c", "-o", output, "-x", language, "-"]
        subprocess.run(command, input=source.encode(), check=True)
        return output.read_bytes()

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
