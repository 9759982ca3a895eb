namespace Jitcore;

/// <summary>jitcore refused something. The message names the cause, and the subclass gives its kind.</summary>
/// <param name="message">The cause.</param>
public class JitcoreException(string message) : Exception(message)
{
    /// <summary>The kind of cause.</summary>
    public ErrorKind Kind { get; internal init; }

    /// <summary>The exception for one of jitcore's messages, which is not freed.</summary>
    internal static unsafe JitcoreException From(sbyte* error) => Of((ErrorKind)jitcore_error_kind(error), Text(error));

    internal static JitcoreException Of(ErrorKind kind, string message) => kind switch
    {
        ErrorKind.InvalidArgument => new InvalidArgumentException(message) { Kind = kind },
        ErrorKind.BadInput => new BadInputException(message) { Kind = kind },
        ErrorKind.Unsupported => new UnsupportedException(message) { Kind = kind },
        ErrorKind.UnreadableFile => new UnreadableFileException(message) { Kind = kind },
        ErrorKind.UndefinedSymbol => new UndefinedSymbolException(message) { Kind = kind },
        ErrorKind.DuplicateSymbol => new DuplicateSymbolException(message) { Kind = kind },
        ErrorKind.Relocation => new RelocationException(message) { Kind = kind },
        ErrorKind.NameInUse => new NameInUseException(message) { Kind = kind },
        ErrorKind.NoSuchLibrary => new NoSuchLibraryException(message) { Kind = kind },
        ErrorKind.Loader => new LoaderException(message) { Kind = kind },
        ErrorKind.Thrown => new ThrownException(message) { Kind = kind },
        ErrorKind.Callback => new CallbackException(message) { Kind = kind },
        ErrorKind.CompilerUnavailable => new CompilerUnavailableException(message) { Kind = kind },
        ErrorKind.CompilerCrashed => new CompilerCrashedException(message) { Kind = kind },
        ErrorKind.TimeLimit => new TimeLimitException(message) { Kind = kind },
        ErrorKind.Cancelled => new CancelledException(message) { Kind = kind },
        ErrorKind.Limit => new LimitException(message) { Kind = kind },
        ErrorKind.OutOfMemory => new JitcoreOutOfMemoryException(message) { Kind = kind },
        ErrorKind.SystemFailure => new SystemFailureException(message) { Kind = kind },
        ErrorKind.CodeLimit => new CodeLimitException(message) { Kind = kind },
        ErrorKind.Invalidated => new InvalidatedException(message) { Kind = kind },
        ErrorKind.Stale => new StaleException(message) { Kind = kind },
        ErrorKind.UnreadableFrame => new UnreadableFrameException(message) { Kind = kind },
        ErrorKind.Internal => new InternalException(message) { Kind = kind },
        _ => new(message) { Kind = kind },
    };
}

/// <inheritdoc cref="ErrorKind.InvalidArgument"/>
public sealed class InvalidArgumentException(string message) : JitcoreException(message);

/// <inheritdoc cref="ErrorKind.BadInput"/>
public sealed class BadInputException(string message) : JitcoreException(message);

/// <inheritdoc cref="ErrorKind.Unsupported"/>
public sealed class UnsupportedException(string message) : JitcoreException(message);

/// <inheritdoc cref="ErrorKind.UnreadableFile"/>
public sealed class UnreadableFileException(string message) : JitcoreException(message);

/// <inheritdoc cref="ErrorKind.UndefinedSymbol"/>
public sealed class UndefinedSymbolException(string message) : JitcoreException(message);

/// <inheritdoc cref="ErrorKind.DuplicateSymbol"/>
public sealed class DuplicateSymbolException(string message) : JitcoreException(message);

/// <inheritdoc cref="ErrorKind.Relocation"/>
public sealed class RelocationException(string message) : JitcoreException(message);

/// <inheritdoc cref="ErrorKind.NameInUse"/>
public sealed class NameInUseException(string message) : JitcoreException(message);

/// <inheritdoc cref="ErrorKind.NoSuchLibrary"/>
public sealed class NoSuchLibraryException(string message) : JitcoreException(message);

/// <inheritdoc cref="ErrorKind.Loader"/>
public sealed class LoaderException(string message) : JitcoreException(message);

/// <inheritdoc cref="ErrorKind.Thrown"/>
public sealed class ThrownException(string message) : JitcoreException(message);

/// <inheritdoc cref="ErrorKind.Callback"/>
public sealed class CallbackException(string message) : JitcoreException(message);

/// <inheritdoc cref="ErrorKind.CompilerUnavailable"/>
public sealed class CompilerUnavailableException(string message) : JitcoreException(message);

/// <inheritdoc cref="ErrorKind.CompilerCrashed"/>
public sealed class CompilerCrashedException(string message) : JitcoreException(message);

/// <inheritdoc cref="ErrorKind.TimeLimit"/>
public sealed class TimeLimitException(string message) : JitcoreException(message);

/// <inheritdoc cref="ErrorKind.Cancelled"/>
public sealed class CancelledException(string message) : JitcoreException(message);

/// <inheritdoc cref="ErrorKind.Limit"/>
public sealed class LimitException(string message) : JitcoreException(message);

/// <inheritdoc cref="ErrorKind.OutOfMemory"/>
public sealed class JitcoreOutOfMemoryException(string message) : JitcoreException(message);

/// <inheritdoc cref="ErrorKind.SystemFailure"/>
public sealed class SystemFailureException(string message) : JitcoreException(message);

/// <inheritdoc cref="ErrorKind.CodeLimit"/>
public sealed class CodeLimitException(string message) : RefusedException(message, Refusal.CodeLimit);

/// <inheritdoc cref="ErrorKind.Invalidated"/>
public sealed class InvalidatedException(string message) : RefusedException(message, Refusal.Invalidated);

/// <inheritdoc cref="ErrorKind.Stale"/>
public sealed class StaleException(string message) : RefusedException(message, Refusal.Stale);

/// <inheritdoc cref="ErrorKind.UnreadableFrame"/>
public sealed class UnreadableFrameException(string message) : JitcoreException(message);

/// <inheritdoc cref="ErrorKind.Internal"/>
public sealed class InternalException(string message) : JitcoreException(message);
