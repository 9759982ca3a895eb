using System.Collections;

namespace Jitcore;

/// <summary>The safepoints of a checked stack-map section, in order of address.</summary>
public sealed unsafe class StackMap : IReadOnlyList<Safepoint>, IDisposable
{
    private readonly JitcoreStackMap* map;
    private readonly Handle owner;

    /// <summary>Checks and indexes a copy of a section, without registering it.</summary>
    /// <param name="format">What wrote it.</param>
    /// <param name="section">Its contents.</param>
    /// <param name="baseAddress">Added to each address: for Wasmtime, that of .text, or 0 to work with offsets.</param>
    /// <exception cref="JitcoreException">The section is cut, unsorted or inconsistent.</exception>
    public StackMap(StackMapFormat format, ReadOnlySpan<byte> section, nint baseAddress = 0)
    {
        owner = new Parsed(format, section, baseAddress);
        map = (JitcoreStackMap*)owner.DangerousGetHandle();
    }

    internal StackMap(JitcoreStackMap* map, Handle owner)
    {
        this.map = map;
        this.owner = owner;
    }

    /// <summary>The number of safepoints.</summary>
    public int Count
    {
        get
        {
            using var lease = new Lease(owner);
            return checked((int)jitcore_stack_map_count(map));
        }
    }

    /// <summary>The safepoint with this number.</summary>
    public Safepoint this[int index]
    {
        get
        {
            using var lease = new Lease(owner);
            JitcoreSafepoint found;
            return jitcore_stack_map_get(map, (nuint)index, &found) ? new(found, owner) : throw new ArgumentOutOfRangeException(nameof(index));
        }
    }

    /// <summary>Writes a section in Wasmtime's format.</summary>
    /// <exception cref="JitcoreException">The pcs do not ascend, or a slot is misplaced.</exception>
    public static byte[] Build(ReadOnlySpan<StackMapEntry> entries)
    {
        using var arena = Arena.Rent();
        JitcoreStackMapEntry* native = arena.Convert(entries, static (it, arena) => new JitcoreStackMapEntry
        {
            pc = it.Pc,
            frame_size = it.FrameSize,
            slots = (uint*)arena.Pin<uint>(it.Slots),
            slot_count = (nuint)it.Slots.Length,
        });
        var section = new byte[Check(jitcore_stack_map_build(native, (nuint)entries.Length, null, 0, out var error), error)];
        fixed (byte* start = section)
            Check(jitcore_stack_map_build(native, (nuint)entries.Length, start, (nuint)section.Length, out error), error);
        return section;
    }

    /// <summary>The safepoint at exactly this address. In a Wasmtime map, null means that nothing is live.</summary>
    public Safepoint? Find(nint address)
    {
        using var lease = new Lease(owner);
        JitcoreSafepoint found;
        return jitcore_stack_map_find(map, (ulong)address, &found) ? new(found, owner) : null;
    }

    /// <summary>As <see cref="Find"/>, for each address, in one call.</summary>
    public Safepoints FindAll(ReadOnlySpan<nint> addresses)
    {
        using var lease = new Lease(owner);
        var found = GC.AllocateUninitializedArray<JitcoreSafepoint>(addresses.Length);
        fixed (nint* start = addresses)
        fixed (JitcoreSafepoint* first = found)
            jitcore_stack_map_find_all(map, (ulong*)start, (nuint)found.Length, first);
        return new(found, owner);
    }

    /// <inheritdoc/>
    public IEnumerator<Safepoint> GetEnumerator()
    {
        const int BatchSize = 256;
        for (int first = 0, count = Count; first < count; first += BatchSize)
        {
            Safepoints batch = GetAll(first, Math.Min(BatchSize, count - first));
            for (int i = 0; i < batch.Count; i++) yield return batch.At(i);
        }
    }

    IEnumerator IEnumerable.GetEnumerator() => GetEnumerator();

    /// <summary>Frees a map that the constructor made. It does nothing to that of a library or a registration.</summary>
    public void Dispose() => (owner as Parsed)?.Dispose();

    private Safepoints GetAll(int first, int count)
    {
        using var lease = new Lease(owner);
        var found = GC.AllocateUninitializedArray<JitcoreSafepoint>(count);
        fixed (JitcoreSafepoint* start = found) jitcore_stack_map_get_all(map, (nuint)first, (nuint)count, start);
        return new(found, owner);
    }

    private sealed class Parsed : Handle
    {
        // jitcore reads the section in place.
        private readonly void* copy;

        public Parsed(StackMapFormat format, ReadOnlySpan<byte> section, nint baseAddress)
        {
            copy = NativeMemory.Alloc((nuint)section.Length);
            section.CopyTo(new(copy, section.Length));
            SetHandle((nint)jitcore_stack_map_new((uint)format, copy, (nuint)section.Length, (ulong)baseAddress, out var error));
            if (IsInvalid) NativeMemory.Free(copy);
            Check(!IsInvalid, error);
        }

        protected override bool ReleaseHandle()
        {
            jitcore_stack_map_dispose((JitcoreStackMap*)handle);
            NativeMemory.Free(copy);
            return true;
        }
    }
}

/// <summary>One call, for <see cref="StackMap.Build"/>.</summary>
/// <param name="Pc">The return address, from the start of the code.</param>
/// <param name="FrameSize">The bytes from the stack pointer to the frame pointer.</param>
/// <param name="Slots">The offsets of the live 32-bit slots from the stack pointer. An entry with none is left out.</param>
public readonly record struct StackMapEntry(uint Pc, uint FrameSize, uint[] Slots);

/// <summary>The layout of a stack-map section.</summary>
public enum StackMapFormat : uint
{
    /// <summary>That of .wasmtime.stackmap.</summary>
    Wasmtime = JITCORE_STACK_MAP_WASMTIME,
    /// <summary>That of .llvm_stackmaps, version 3.</summary>
    Llvm = JITCORE_STACK_MAP_LLVM,
}
