namespace Jitcore.Interop;

/// <summary>Surrounds a native call that may compile, so that a token can end it.</summary>
internal readonly unsafe ref struct CancelScope
{
    [ThreadStatic] private static CancellationToken current;

    private readonly CancellationToken outer;
    private readonly bool isActive;

    public CancelScope(CancellationToken token)
    {
        if (!token.CanBeCanceled) return;
        token.ThrowIfCancellationRequested();
        (outer, current, isActive) = (current, token, true);
        jitcore_set_cancel_check(&IsCancelled, null);
    }

    /// <summary>What a failed call throws. .NET's callers expect their own class for a cancellation.</summary>
    public static Exception Translate(JitcoreException failure) =>
        failure is CancelledException ? new OperationCanceledException(failure.Message, failure, current) : failure;

    public void Dispose()
    {
        if (!isActive) return;
        current = outer;
        if (!outer.CanBeCanceled) jitcore_set_cancel_check(null, null);
    }

    [UnmanagedCallersOnly]
    private static bool IsCancelled(void* context) => current.IsCancellationRequested;
}
