"""An exception class for each kind of error."""

from typing import Any

from . import _abi
from ._convert import text_at

_CLASSES: dict[int, type["Error"]] = {}


class Error(RuntimeError):
    """jitcore refused something. The message names the cause, and the subclass gives its kind."""

    __module__ = "jitcore"

    def __init_subclass__(cls, *, kind: int = _abi.JITCORE_ERROR_NONE, **others: Any) -> None:
        super().__init_subclass__(**others)
        if kind:
            cls.__module__, _CLASSES[kind] = "jitcore", cls


def error_from(message: int) -> Error:
    """`message` is the address of one of jitcore's. It is not freed."""
    return _CLASSES.get(_abi.jitcore_error_kind(message), Error)(text_at(message))


class InvalidArgumentError(Error, kind=_abi.JITCORE_ERROR_INVALID_ARGUMENT):
    """An argument or a setting is wrong, such as a closed handle."""


class BadInputError(Error, kind=_abi.JITCORE_ERROR_BAD_INPUT):
    """An input is damaged or invalid, or is not what the call takes."""


class UnsupportedError(Error, kind=_abi.JITCORE_ERROR_UNSUPPORTED):
    """The input is for another machine, or needs something that jitcore does not offer."""


class UnreadableFileError(Error, kind=_abi.JITCORE_ERROR_UNREADABLE_FILE):
    """A file is missing or cannot be read."""


class UndefinedSymbolError(Error, kind=_abi.JITCORE_ERROR_UNDEFINED_SYMBOL):
    """Nothing defines a symbol that the code uses, or that was looked up."""


class DuplicateSymbolError(Error, kind=_abi.JITCORE_ERROR_DUPLICATE_SYMBOL):
    """Two inputs or modules define one symbol."""


class RelocationError(Error, kind=_abi.JITCORE_ERROR_RELOCATION):
    """A relocation cannot be applied."""


class NameInUseError(Error, kind=_abi.JITCORE_ERROR_NAME_IN_USE):
    """The engine has a live library of that name."""


class NoSuchLibraryError(Error, kind=_abi.JITCORE_ERROR_NO_SUCH_LIBRARY):
    """The engine has no live library of that name."""


class LoaderError(Error, kind=_abi.JITCORE_ERROR_LOADER):
    """The dynamic loader could not load a shared library."""


class ThrownError(Error, kind=_abi.JITCORE_ERROR_THROWN):
    """A constructor or destructor threw an exception that nothing caught."""


class CallbackError(Error, kind=_abi.JITCORE_ERROR_CALLBACK):
    """One of the host's callbacks failed."""


class CompilerUnavailableError(Error, kind=_abi.JITCORE_ERROR_COMPILER_UNAVAILABLE):
    """The work needs LLVM, and none can be loaded."""


class CompilerCrashedError(Error, kind=_abi.JITCORE_ERROR_COMPILER_CRASHED):
    """The process that runs LLVM ended. The next compilation starts another."""


class TimeLimitError(Error, kind=_abi.JITCORE_ERROR_TIME_LIMIT):
    """A compilation took longer than the time limit."""


class CancelledError(Error, kind=_abi.JITCORE_ERROR_CANCELLED):
    """A compilation or a wait was cancelled."""


class LimitError(Error, kind=_abi.JITCORE_ERROR_LIMIT):
    """A size or a count is past one of jitcore's limits."""


class OutOfMemoryError(Error, kind=_abi.JITCORE_ERROR_OUT_OF_MEMORY):
    """There is not enough memory or address space."""


class SystemFailureError(Error, kind=_abi.JITCORE_ERROR_SYSTEM_FAILURE):
    """A system call failed for another reason, such as a lack of file descriptors."""


class CodeLimitError(Error, kind=_abi.JITCORE_ERROR_CODE_LIMIT):
    """A cache's code limit is reached. Invalidate or free something, reclaim, and try again."""


class InvalidatedError(Error, kind=_abi.JITCORE_ERROR_INVALIDATED):
    """An assumption, or a block that is a target, has been invalidated. Compile again."""


class StaleError(Error, kind=_abi.JITCORE_ERROR_STALE):
    """The call names something that has been freed, such as a block, a stub or an owner."""


class UnreadableFrameError(Error, kind=_abi.JITCORE_ERROR_UNREADABLE_FRAME):
    """A stack walk met a frame that it cannot read."""


class InternalError(Error, kind=_abi.JITCORE_ERROR_INTERNAL):
    """jitcore has a bug. Please report it."""
