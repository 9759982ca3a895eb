namespace Jitcore;

/// <summary>
/// A place in the code that a map describes. Its methods read the map. If it came from a <see cref="StackMap"/>, they
/// throw once that is disposed of. If it came from an address or a frame, the caller must keep the code loaded.
/// </summary>
public readonly unsafe struct Safepoint
{
    private readonly JitcoreSafepoint native;
    private readonly Handle? owner;
    private readonly Safepoints? batch;
    private readonly int indexInBatch;

    internal Safepoint(in JitcoreSafepoint native, Handle? owner, Safepoints? batch = null, int indexInBatch = 0) =>
        (this.native, this.owner, this.batch, this.indexInBatch) = (native, owner, batch, indexInBatch);

    /// <summary>For a call, the return address. For a patchpoint, where it starts.</summary>
    public nint Address => (nint)native.address;

    /// <summary>Wasmtime: from the stack pointer to the frame pointer. LLVM: the stack size, or null if it varies.</summary>
    public ulong? FrameSize => native.frame_size == JITCORE_FRAME_SIZE_VARIABLE ? null : native.frame_size;

    /// <summary>An LLVM record's id.</summary>
    public ulong Id => native.id;

    /// <summary>The address of an LLVM record's function.</summary>
    public nint Function => (nint)native.function;

    /// <summary>Its number in the map.</summary>
    public int Index => (int)native.index;

    /// <summary>The format of its map.</summary>
    public SafepointKind Kind => (SafepointKind)native.kind;

    /// <summary>The safepoint at exactly this address in any registered map.</summary>
    public static Safepoint? Find(nint address)
    {
        JitcoreSafepoint found;
        return jitcore_find_safepoint((ulong)address, &found) ? From(found) : null;
    }

    /// <summary>The values that a collector must know about, each place once.</summary>
    public Root[] GetRoots()
    {
        if (batch is null) return Read<JitcoreRoot, Root>(&jitcore_safepoint_roots, Root.From);
        ReadOnlySpan<JitcoreRoot> known = batch.RootsAt(indexInBatch);
        var roots = new Root[known.Length];
        for (int i = 0; i < roots.Length; i++) roots[i] = Root.From(known[i]);
        return roots;
    }

    /// <summary>An LLVM record's locations.</summary>
    public Location[] GetLocations() => Read<JitcoreLocation, Location>(&jitcore_safepoint_locations, Location.From);

    /// <summary>The registers that are live after a patchpoint.</summary>
    public Location[] GetLiveOuts() => Read<JitcoreLocation, Location>(&jitcore_safepoint_live_outs, Location.From);

    /// <summary>How an LLVM statepoint's locations divide, or null for any other safepoint.</summary>
    public Statepoint? GetStatepoint()
    {
        using var lease = new Lease(owner);
        JitcoreSafepoint self = native;
        JitcoreStatepoint it;
        return jitcore_safepoint_statepoint(&self, &it)
            ? new(it.calling_convention, it.flags, (int)it.deopt_count, (int)it.pair_count, (int)it.alloca_count)
            : null;
    }

    /// <summary>The stack pointer of a frame at a Wasmtime safepoint, or 0 at any other.</summary>
    public nint GetStackPointer(nint framePointer)
    {
        using var lease = new Lease(owner);
        JitcoreSafepoint self = native;
        return (nint)jitcore_safepoint_sp(&self, (ulong)framePointer);
    }

    /// <summary>
    /// Writes the addresses of a Wasmtime safepoint's 32-bit slots, as far as there is room, and returns how many there
    /// are. A stack pointer of 0 gives their offsets.
    /// </summary>
    public int GetSlots(nint stackPointer, Span<nint> slots)
    {
        using var lease = new Lease(owner);
        JitcoreSafepoint self = native;
        fixed (nint* start = slots) return (int)jitcore_safepoint_slots(&self, (ulong)stackPointer, (ulong*)start, (nuint)slots.Length);
    }

    /// <summary>The addresses of a Wasmtime safepoint's 32-bit slots, or by default their offsets.</summary>
    public nint[] GetSlots(nint stackPointer = 0)
    {
        if (batch is not null && stackPointer == 0) return MemoryMarshal.Cast<ulong, nint>(batch.SlotsAt(indexInBatch)).ToArray();
        Span<nint> few = stackalloc nint[16];
        int count = GetSlots(stackPointer, few);
        if (count <= few.Length) return few[..count].ToArray();
        var slots = new nint[count];
        GetSlots(stackPointer, slots);
        return slots;
    }

    internal static Safepoint? From(JitcoreSafepoint native) => native.map == null ? null : new(native, null);

    private TTo[] Read<TFrom, TTo>(delegate*<JitcoreSafepoint*, TFrom*, nuint, nuint> list, Func<TFrom, TTo> convert)
        where TFrom : unmanaged
    {
        using var lease = new Lease(owner);
        JitcoreSafepoint copy = native;
        JitcoreSafepoint* self = &copy;
        return ListAll((items, capacity) => list(self, items, capacity), convert);
    }
}

/// <summary>The format that describes a safepoint.</summary>
public enum SafepointKind : uint
{
    /// <summary>An entry of a Wasmtime map.</summary>
    Wasmtime = JITCORE_SAFEPOINT_WASMTIME,
    /// <summary>The record of an LLVM statepoint, patchpoint or <c>stackmap</c> call.</summary>
    Llvm = JITCORE_SAFEPOINT_LLVM,
}
