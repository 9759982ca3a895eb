"""Link objects, LLVM IR and assembly into the running process, find their symbols, and unload them.

The rest of jitcore is in `jitcore.image`, `jitcore.stackmap`, `jitcore.blocks` and `jitcore.disasm`.
"""

from ._errors import Error
from ._tools import Perf
from .binding import LLJIT, JITLibraryBuilder, ResourceTracker, create_lljit_compiler
from .engine import Compiled, Compiler, Engine, Target
from .inputs import Input
from .library import Library, Symbol, SymbolKind, Tier
from .namespace import Definition, Namespace
from .numba import use_in_numba
from .tinygrad import ElfSection, elf_loader, jit_loader, use_in_tinygrad

__all__ = [
    "LLJIT",
    "Compiled",
    "Compiler",
    "Definition",
    "ElfSection",
    "Engine",
    "Error",
    "Input",
    "JITLibraryBuilder",
    "Library",
    "Namespace",
    "Perf",
    "ResourceTracker",
    "Symbol",
    "SymbolKind",
    "Target",
    "Tier",
    "create_lljit_compiler",
    "elf_loader",
    "jit_loader",
    "use_in_numba",
    "use_in_tinygrad",
]
