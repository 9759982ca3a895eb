namespace Jitcore;

/// <summary>
/// Owns a handle of the C ABI. Any thread may use or dispose of it: the release waits for calls in progress, and
/// later calls throw <see cref="ObjectDisposedException"/>.
/// </summary>
public abstract unsafe class Handle : SafeHandle
{
    private protected Handle() : base(0, ownsHandle: true) { }

    private protected Handle(void* pointer) : this() => SetHandle((nint)pointer);

    /// <inheritdoc/>
    public override bool IsInvalid => handle == 0;

    /// <summary>For handles to code: the collector cannot see a function pointer or a frame that still needs it.</summary>
    private protected void ReleaseOnlyOnDispose() => GC.SuppressFinalize(this);
}
