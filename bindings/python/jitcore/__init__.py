"""Link objects, LLVM IR and assembly into the running process, find their symbols, and unload them."""

from ._errors import Error
from .binding import LLJIT, JITLibraryBuilder, ResourceTracker, create_lljit_compiler
from .engine import Engine, Target
from .inputs import Input
from .library import Library, Symbol, SymbolKind
from .tinygrad import ElfSection, elf_loader, jit_loader, use_in_tinygrad

__all__ = [
    "LLJIT",
    "ElfSection",
    "Engine",
    "Error",
    "Input",
    "JITLibraryBuilder",
    "Library",
    "ResourceTracker",
    "Symbol",
    "SymbolKind",
    "Target",
    "create_lljit_compiler",
    "elf_loader",
    "jit_loader",
    "use_in_tinygrad",
]
