"""Link objects, LLVM IR and assembly into the running process, find their symbols, and unload them.

The rest of jitcore is in `jitcore.image`, `jitcore.stackmap`, `jitcore.blocks` and `jitcore.disasm`.
"""

from ._kinds import (
    BadInputError,
    CallbackError,
    CancelledError,
    CodeLimitError,
    CompilerCrashedError,
    CompilerUnavailableError,
    DuplicateSymbolError,
    Error,
    InternalError,
    InvalidArgumentError,
    InvalidatedError,
    LimitError,
    LoaderError,
    NameInUseError,
    NoSuchLibraryError,
    OutOfMemoryError,
    RelocationError,
    StaleError,
    SystemFailureError,
    ThrownError,
    TimeLimitError,
    UndefinedSymbolError,
    UnreadableFileError,
    UnreadableFrameError,
    UnsupportedError,
)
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
    "BadInputError",
    "CallbackError",
    "CancelledError",
    "CodeLimitError",
    "Compiled",
    "Compiler",
    "CompilerCrashedError",
    "CompilerUnavailableError",
    "Definition",
    "DuplicateSymbolError",
    "ElfSection",
    "Engine",
    "Error",
    "Input",
    "InternalError",
    "InvalidArgumentError",
    "InvalidatedError",
    "JITLibraryBuilder",
    "Library",
    "LimitError",
    "LoaderError",
    "NameInUseError",
    "Namespace",
    "NoSuchLibraryError",
    "OutOfMemoryError",
    "Perf",
    "RelocationError",
    "ResourceTracker",
    "StaleError",
    "Symbol",
    "SymbolKind",
    "SystemFailureError",
    "Target",
    "ThrownError",
    "Tier",
    "TimeLimitError",
    "UndefinedSymbolError",
    "UnreadableFileError",
    "UnreadableFrameError",
    "UnsupportedError",
    "create_lljit_compiler",
    "elf_loader",
    "jit_loader",
    "use_in_numba",
    "use_in_tinygrad",
]
