"""llvmlite's JITs, on jitcore: write `from jitcore import binding` for `from llvmlite import binding`.

Every other name and submodule of `llvmlite.binding` is passed through, if llvmlite is installed.
"""

import sys
from typing import Any

from ._llvmlite import SubmoduleFinder, passed_through
from .executionengine import ExecutionEngine as ExecutionEngine
from .executionengine import create_mcjit_compiler as create_mcjit_compiler
from .orcjit import LLJIT as LLJIT
from .orcjit import JITLibraryBuilder as JITLibraryBuilder
from .orcjit import ResourceTracker as ResourceTracker
from .orcjit import create_lljit_compiler as create_lljit_compiler

sys.meta_path.append(SubmoduleFinder())


def __getattr__(name: str) -> Any:
    return passed_through(__name__, name)
