namespace Jitcore;

/// <summary>What kind of failure a <see cref="JitcoreException"/> is. Each has an exception class of its own.</summary>
public enum ErrorKind : uint
{
    /// <summary>The exception was not made by jitcore.</summary>
    None = JITCORE_ERROR_NONE,
    /// <summary>An argument or a setting is wrong.</summary>
    InvalidArgument = JITCORE_ERROR_INVALID_ARGUMENT,
    /// <summary>An input is damaged or invalid, or is not what the call takes.</summary>
    BadInput = JITCORE_ERROR_BAD_INPUT,
    /// <summary>The input is for another machine, or needs something that jitcore does not offer.</summary>
    Unsupported = JITCORE_ERROR_UNSUPPORTED,
    /// <summary>A file is missing or cannot be read.</summary>
    UnreadableFile = JITCORE_ERROR_UNREADABLE_FILE,
    /// <summary>Nothing defines a symbol that the code uses, or that was looked up.</summary>
    UndefinedSymbol = JITCORE_ERROR_UNDEFINED_SYMBOL,
    /// <summary>Two inputs or modules define one symbol.</summary>
    DuplicateSymbol = JITCORE_ERROR_DUPLICATE_SYMBOL,
    /// <summary>A relocation cannot be applied.</summary>
    Relocation = JITCORE_ERROR_RELOCATION,
    /// <summary>The engine has a live library of that name.</summary>
    NameInUse = JITCORE_ERROR_NAME_IN_USE,
    /// <summary>The engine has no live library of that name.</summary>
    NoSuchLibrary = JITCORE_ERROR_NO_SUCH_LIBRARY,
    /// <summary>The dynamic loader could not load a shared library.</summary>
    Loader = JITCORE_ERROR_LOADER,
    /// <summary>A constructor or destructor threw an exception that nothing caught.</summary>
    Thrown = JITCORE_ERROR_THROWN,
    /// <summary>One of the host's callbacks failed.</summary>
    Callback = JITCORE_ERROR_CALLBACK,
    /// <summary>The work needs LLVM, and none can be loaded.</summary>
    CompilerUnavailable = JITCORE_ERROR_COMPILER_UNAVAILABLE,
    /// <summary>The process that runs LLVM ended. The next compilation starts another.</summary>
    CompilerCrashed = JITCORE_ERROR_COMPILER_CRASHED,
    /// <summary>A compilation took longer than the time limit.</summary>
    TimeLimit = JITCORE_ERROR_TIME_LIMIT,
    /// <summary>A compilation or a wait was cancelled.</summary>
    Cancelled = JITCORE_ERROR_CANCELLED,
    /// <summary>A size or a count is past one of jitcore's limits.</summary>
    Limit = JITCORE_ERROR_LIMIT,
    /// <summary>There is not enough memory or address space.</summary>
    OutOfMemory = JITCORE_ERROR_OUT_OF_MEMORY,
    /// <summary>A system call failed for another reason, such as a lack of file descriptors.</summary>
    SystemFailure = JITCORE_ERROR_SYSTEM_FAILURE,
    /// <summary>A cache's code limit is reached. Invalidate or free something, reclaim, and try again.</summary>
    CodeLimit = JITCORE_ERROR_CODE_LIMIT,
    /// <summary>An assumption, or a block that is a target, has been invalidated. Compile again.</summary>
    Invalidated = JITCORE_ERROR_INVALIDATED,
    /// <summary>The call names something that has been freed, such as a block, a stub or an owner.</summary>
    Stale = JITCORE_ERROR_STALE,
    /// <summary>A stack walk met a frame that it cannot read.</summary>
    UnreadableFrame = JITCORE_ERROR_UNREADABLE_FRAME,
    /// <summary>jitcore has a bug. Please report it.</summary>
    Internal = JITCORE_ERROR_INTERNAL,
}
