using System.Buffers;

namespace Jitcore.Interop;

/// <summary>Holds all that the arguments of one call point to. Each thread reuses one, so a small call allocates nothing.</summary>
internal sealed unsafe class Arena : IDisposable
{
    private const int ScratchSize = 4096;

    [ThreadStatic] private static Arena? spare;

    private readonly long[] scratch = GC.AllocateUninitializedArray<long>(ScratchSize / sizeof(long), pinned: true);
    private readonly List<nint> overflow = [];
    private readonly List<MemoryHandle> pins = [];
    private readonly List<Lease> leases = [];
    private long used;

    public static Arena Rent()
    {
        Arena arena = spare ?? new();
        spare = null;
        return arena;
    }

    /// <summary>The items are not initialised.</summary>
    public T* Allocate<T>(int count) where T : unmanaged
    {
        long size = ((long)count * sizeof(T) + 7) & ~7;
        if (size > ScratchSize - used)
        {
            overflow.Add((nint)NativeMemory.Alloc((nuint)size));
            return (T*)overflow[^1];
        }
        used += size;
        fixed (long* start = scratch) return (T*)((byte*)start + used - size);
    }

    public TTo* Convert<TFrom, TTo>(ReadOnlySpan<TFrom> items, Func<TFrom, Arena, TTo> convert) where TTo : unmanaged
    {
        TTo* converted = Allocate<TTo>(items.Length);
        for (int i = 0; i < items.Length; i++) converted[i] = convert(items[i], this);
        return converted;
    }

    public sbyte* Text(string? text) => text is null ? null : CString.Write(text, Allocate<byte>(CString.SizeBound(text)));

    public void* Pin<T>(ReadOnlyMemory<T> memory)
    {
        if (memory.IsEmpty) return null;
        pins.Add(memory.Pin());
        return pins[^1].Pointer;
    }

    public void* Hold(Handle handle)
    {
        leases.Add(new Lease(handle));
        return (void*)handle.DangerousGetHandle();
    }

    public void Dispose()
    {
        foreach (nint block in overflow) NativeMemory.Free((void*)block);
        foreach (MemoryHandle pin in pins) pin.Dispose();
        foreach (Lease lease in leases) lease.Dispose();
        overflow.Clear();
        pins.Clear();
        leases.Clear();
        used = 0;
        spare = this;
    }
}
