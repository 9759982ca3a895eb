using System.Runtime.ExceptionServices;

namespace Jitcore.Interop;

/// <summary>
/// Surrounds a native call that may call back. An exception that left a callback would end the process, so it waits
/// in the thread's innermost scope until the call has returned.
/// </summary>
internal sealed unsafe class CallbackScope : IDisposable
{
    [ThreadStatic] private static CallbackScope? innermost;

    private readonly CallbackScope? outer = innermost;
    private readonly Delegate? callback;
    private ExceptionDispatchInfo? failure;

    /// <param name="callback">What <see cref="Callback"/> gives during the call.</param>
    public CallbackScope(Delegate? callback = null)
    {
        this.callback = callback;
        innermost = this;
    }

    /// <summary>The callback of the call in progress, or null if it has thrown and must not run again.</summary>
    public static T? Callback<T>() where T : Delegate => innermost is { failure: null } scope ? scope.callback as T : null;

    /// <summary>Returns false if there is no scope, or it has an exception already.</summary>
    public static bool Keep(Exception exception)
    {
        if (innermost is not { failure: null } scope) return false;
        scope.failure = ExceptionDispatchInfo.Capture(exception);
        return true;
    }

    /// <summary>Throws what a callback threw, in place of the call's own error, and drops the call's result.</summary>
    public void Rethrow(sbyte* error = null, Handle? result = null)
    {
        if (failure is null) return;
        jitcore_string_dispose(error);
        result?.Dispose();
        failure.Throw();
    }

    public void Dispose() => innermost = outer;
}
