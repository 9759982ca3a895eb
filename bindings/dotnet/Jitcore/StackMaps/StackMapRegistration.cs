namespace Jitcore;

/// <summary>
/// Makes lookups and walks, in the whole process, use a map for code that the host placed. It lasts until it is
/// disposed of, when no thread may be walking a stack that has the code on it.
/// </summary>
public sealed unsafe class StackMapRegistration : Handle
{
    /// <summary>Registers a copy of a section. Wasmtime's pcs are measured from <paramref name="code"/>; LLVM's are relocated.</summary>
    /// <exception cref="JitcoreException">The section is bad, a safepoint is outside the code, or the code is registered already.</exception>
    public StackMapRegistration(StackMapFormat format, ReadOnlySpan<byte> section, nint code, nuint codeSize)
    {
        ReleaseOnlyOnDispose();
        fixed (byte* start = section)
        {
            SetHandle((nint)Check(
                jitcore_stack_map_register((uint)format, start, (nuint)section.Length, (ulong)code, codeSize, out var error), error));
        }
    }

    /// <summary>The registered map.</summary>
    public StackMap Map => new(jitcore_stack_map_registered(this), this);

    /// <inheritdoc/>
    protected override bool ReleaseHandle()
    {
        jitcore_stack_map_unregister((JitcoreStackMapRegistration*)handle);
        return true;
    }
}
