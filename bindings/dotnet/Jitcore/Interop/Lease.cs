namespace Jitcore.Interop;

/// <summary>Puts off a handle's release while memory that it owns is in use.</summary>
internal readonly struct Lease : IDisposable
{
    private readonly Handle? handle;

    public Lease(Handle? handle)
    {
        bool added = false;
        handle?.DangerousAddRef(ref added);
        this.handle = handle;
    }

    public void Dispose() => handle?.DangerousRelease();
}
