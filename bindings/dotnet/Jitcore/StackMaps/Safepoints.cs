using System.Collections;

namespace Jitcore;

/// <summary>
/// Many safepoints of one map, with null for an address that has none. The first that is asked for its slots' offsets or
/// its roots fetches them for all.
/// </summary>
public sealed class Safepoints : IReadOnlyList<Safepoint?>
{
    private readonly JitcoreSafepoint[] natives;
    private readonly Handle owner;
    private Lists<ulong>? slots;
    private Lists<JitcoreRoot>? roots;

    internal Safepoints(JitcoreSafepoint[] natives, Handle owner) => (this.natives, this.owner) = (natives, owner);

    /// <inheritdoc/>
    public int Count => natives.Length;

    /// <inheritdoc/>
    public unsafe Safepoint? this[int index] => natives[index].map == null ? null : At(index);

    /// <inheritdoc/>
    public IEnumerator<Safepoint?> GetEnumerator()
    {
        for (int i = 0; i < Count; i++) yield return this[i];
    }

    IEnumerator IEnumerable.GetEnumerator() => GetEnumerator();

    internal Safepoint At(int index) => new(natives[index], owner, this, index);

    internal unsafe ReadOnlySpan<ulong> SlotsAt(int index) => Read(ref slots, &jitcore_safepoint_slots_all, index);

    internal unsafe ReadOnlySpan<JitcoreRoot> RootsAt(int index) => Read(ref roots, &jitcore_safepoint_roots_all, index);

    private unsafe ReadOnlySpan<T> Read<T>(ref Lists<T>? known, delegate*<JitcoreSafepoint*, nuint, nuint*, T*, nuint, nuint> list, int index)
        where T : unmanaged
    {
        ObjectDisposedException.ThrowIf(owner.IsClosed, owner);
        var (items, ends) = known ??= Fetch(list);
        return items.AsSpan((int)ends[index]..(int)ends[index + 1]);
    }

    private unsafe Lists<T> Fetch<T>(delegate*<JitcoreSafepoint*, nuint, nuint*, T*, nuint, nuint> list) where T : unmanaged
    {
        using var lease = new Lease(owner);
        var ends = new nuint[Count + 1];
        for (int capacity = checked(4 * Count); ; capacity = checked((int)ends[Count]))
        {
            var items = GC.AllocateUninitializedArray<T>(capacity);
            fixed (JitcoreSafepoint* safepoints = natives)
            fixed (nuint* bounds = ends)
            fixed (T* start = items)
                if (list(safepoints, (nuint)Count, bounds + 1, start, (nuint)capacity) <= (nuint)capacity) return new(items, ends);
        }
    }

    /// <summary>The items of all the safepoints, and where each safepoint's begin and end.</summary>
    private sealed record Lists<T>(T[] Items, nuint[] Ends);
}
