using System.Collections.Concurrent;
using System.Runtime.ExceptionServices;

namespace Jitcore;

/// <summary>
/// Blocks of emitted code, with their stubs and counters. Only disposal frees it, and no thread may be running its
/// code by then, except through <see cref="Call"/>. Using a block, draft, owner or stub that has gone throws
/// <see cref="JitcoreException"/>.
/// </summary>
public sealed unsafe partial class CodeCache : Handle
{
    private readonly CacheOptions options;
    private readonly ConcurrentQueue<Exception> compileFailures = new();
    private GCHandle self;

    /// <summary>Creates an empty cache.</summary>
    /// <exception cref="JitcoreException">The code limit is too high, or no address space can be reserved.</exception>
    public CodeCache(CacheOptions? options = null)
    {
        ReleaseOnlyOnDispose();
        this.options = options ??= new();
        self = GCHandle.Alloc(this);
        var native = new JitcoreCacheOptions
        {
            size = (nuint)sizeof(JitcoreCacheOptions),
            code_limit = options.CodeLimit,
            on_invalidate = options.OnInvalidate is null ? null : &OnInvalidate,
            compile = options.Compile is null ? null : &OnCompile,
            context = (void*)GCHandle.ToIntPtr(self),
            debugger = (uint)options.Debugger,
            perf = (uint)options.Perf,
        };
        SetHandle((nint)jitcore_cache_new(&native, out var error));
        if (IsInvalid) self.Free();
        Check(!IsInvalid, error);
    }

    /// <summary>A new owner of blocks, such as a method.</summary>
    /// <param name="value">The host's own.</param>
    /// <param name="isObject">Whether <see cref="VisitObjects"/> visits the value.</param>
    public Owner NewOwner(ulong value = 0, bool isObject = false) =>
        new(this, Check(jitcore_owner_new(this, value, isObject, out var error), error));

    /// <summary>Starts a block that will make assumptions.</summary>
    public Draft NewDraft() => new(this, Check(jitcore_draft_new(this, out var error), error));

    /// <summary>The kind of assumption with this name, which the first call defines.</summary>
    /// <param name="name">What the statistics call it.</param>
    /// <param name="keysAreObjects">Whether <see cref="VisitObjects"/> visits its keys.</param>
    public AssumptionKind GetAssumptionKind(string name, bool keysAreObjects = false) =>
        new(this, (uint)Check(jitcore_assumption_kind(this, name, keysAreObjects, out var error), error));

    /// <summary>Places a block that assumes nothing, and makes it runnable.</summary>
    /// <exception cref="RefusedException">The code limit is reached, a target is invalid, or the code is malformed.</exception>
    public Block Publish(in Code code) => Publish(0, code);

    /// <summary>Makes a stable address that counts calls until it is given a target.</summary>
    /// <param name="fallback">Where calls go meanwhile. They arrive with r11, or x16, pointing at the value.</param>
    /// <param name="value">The host's own.</param>
    /// <param name="owner">The owner that it is freed with.</param>
    /// <param name="threshold">The call that runs <see cref="CacheOptions.Compile"/>, counting from 1.</param>
    /// <exception cref="RefusedException">The code limit is reached, or the fallback is invalid.</exception>
    public Stub NewStub(Target fallback, ulong value = 0, Owner? owner = null, int threshold = 2) =>
        NewStub(fallback, Entered.Unknown, default, value, owner, threshold);

    /// <summary>Makes a stub during whose <see cref="CacheOptions.Compile"/> a walk visits the roots of the code that led to it.</summary>
    public Stub NewStub(Target fallback, Entered entered, FrameRoots roots, ulong value = 0, Owner? owner = null, int threshold = 2)
    {
        ArgumentOutOfRangeException.ThrowIfNegativeOrZero(threshold);
        using var arena = Arena.Rent();
        var native = new JitcoreStubOptions
        {
            size = (nuint)sizeof(JitcoreStubOptions),
            fallback = fallback.ToNative(this, arena),
            value = value,
            owner = IdOf(owner),
            threshold = (uint)threshold,
            root_slots = (int*)arena.Pin(roots.Slots),
            root_slot_count = (nuint)roots.Slots.Length,
            root_registers = roots.Registers,
            entered = (uint)entered,
        };
        JitcoreEntry entry;
        if (!jitcore_stub_new(this, &native, &entry, out var error)) throw RefusedException.Take(error);
        return new(this, entry.id, (nint)entry.address);
    }

    /// <summary>The block, valid or not, that holds an address.</summary>
    public BlockInfo? FindBlock(nint address)
    {
        JitcoreBlockInfo info;
        return jitcore_block_at(this, (ulong)address, &info) ? Describe(info) : null;
    }

    /// <summary>Invalidates every draft and every block that has an exit, and returns the number of blocks.</summary>
    public long InvalidateAll() => Invalidate((count, error) => jitcore_invalidate_all(this, count, out *error));

    /// <summary>
    /// Marks the present moment, for a host whose threads do not all stop at once: take an epoch, let each thread
    /// report its stack, then reclaim with that epoch.
    /// </summary>
    public ulong TakeEpoch() => jitcore_cache_epoch(this);

    /// <summary>Frees dead code, and returns the number of bytes.</summary>
    /// <param name="inUse">Every address in the cache's code that a thread is at or will return to.</param>
    /// <param name="epoch">Only code that died before it is freed. By default, all that is dead by now.</param>
    public long Reclaim(ReadOnlySpan<nint> inUse, ulong epoch = 0)
    {
        ulong freed;
        fixed (nint* start = inUse)
            Check(jitcore_cache_reclaim(this, epoch, (ulong*)start, (nuint)inUse.Length, &freed, out var error), error);
        return (long)freed;
    }

    /// <summary>
    /// Calls a block or stub that follows the C convention, with integer arguments. It keeps the cache alive meanwhile,
    /// and afterwards throws what <see cref="CacheOptions.Compile"/> threw during the call.
    /// </summary>
    public nint Call(nint address, nint a = 0, nint b = 0, nint c = 0, nint d = 0, nint e = 0, nint f = 0)
    {
        ArgumentOutOfRangeException.ThrowIfZero(address);
        using var lease = new Lease(this);
        using var scope = new CallbackScope();
        nint result = ((delegate* unmanaged<nint, nint, nint, nint, nint, nint, nint>)address)(a, b, c, d, e, f);
        scope.Rethrow();
        return result;
    }

    /// <summary>
    /// Throws the oldest exception of <see cref="CacheOptions.Compile"/> that had no caller to go back to, as when a
    /// stub is called through a function pointer.
    /// </summary>
    public void ThrowIfCompileFailed()
    {
        if (compileFailures.TryDequeue(out Exception? exception)) ExceptionDispatchInfo.Throw(exception);
    }

    /// <inheritdoc/>
    protected override bool ReleaseHandle()
    {
        jitcore_cache_dispose((JitcoreCodeCache*)handle);
        self.Free();
        return true;
    }

    internal Block Publish(ulong draft, in Code code)
    {
        using var arena = Arena.Rent();
        fixed (byte* inline = code.Inline.Bytes, inlineMap = code.Inline.StackMap)
        fixed (byte* outlined = code.Outlined.Bytes, outlinedMap = code.Outlined.StackMap, data = code.Data)
        fixed (Position* objects = code.Objects)
        {
            JitcoreCode native = code.ToNative(this, arena);
            native.inline_part = code.Inline.ToNative(inline, inlineMap);
            native.outlined_part = code.Outlined.ToNative(outlined, outlinedMap);
            native.objects = (uint*)objects;
            native.data = data;
            JitcoreEntry entry;
            if (!jitcore_block_publish(this, draft, &native, &entry, out var error))
                throw RefusedException.Take(error);
            return new(this, entry.id, (nint)entry.address);
        }
    }

    internal delegate bool Invalidation(ulong* count, sbyte** error);

    internal static long Invalidate(Invalidation invalidate)
    {
        using var scope = new CallbackScope();
        ulong count;
        sbyte* error;
        bool invalidated = invalidate(&count, &error);
        scope.Rethrow(error);
        Check(invalidated, error);
        return (long)count;
    }

    /// <summary>An id of another cache could name something else in this one.</summary>
    internal void RequireSame(CodeCache? other)
    {
        if (other != this) throw new ArgumentException("A block, stub, owner or assumption kind belongs to another cache.");
    }

    internal ulong IdOf(Owner? owner)
    {
        if (owner is not { } given) return 0;
        RequireSame(given.Cache);
        return given.Id;
    }

    internal Owner? OwnerWith(ulong id) => id == 0 ? null : new(this, id);

    internal BlockInfo Describe(JitcoreBlockInfo it) => new(
        new(this, it.id, (nint)it.entry), (nint)it.inline_address, (int)it.inline_len, (nint)it.outlined_address, (int)it.outlined_len,
        OwnerWith(it.owner), it.owner_value, it.bytecode_start, it.bytecode_end, it.version, it.valid);
}
