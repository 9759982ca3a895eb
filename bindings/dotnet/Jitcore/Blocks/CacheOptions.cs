namespace Jitcore;

/// <summary>A cache's settings. Its callbacks run with no lock held, so they may use the cache.</summary>
public sealed record CacheOptions
{
    /// <summary>The most bytes that code may take, dead code included. 0 means 128 MiB.</summary>
    public ulong CodeLimit { get; init; }

    /// <summary>Told of the blocks that an invalidation hit, once they are patched. What it throws comes out of that call.</summary>
    public Action<IReadOnlyList<InvalidatedBlock>>? OnInvalidate { get; init; }

    /// <summary>
    /// Runs when a call brings a stub to its threshold. The call then goes on to the stub's target if it has one by
    /// now, and to its fallback otherwise. What it throws comes out of <see cref="CodeCache.Call"/>, or else out of
    /// <see cref="CodeCache.ThrowIfCompileFailed"/>.
    /// </summary>
    public CompileCallback? Compile { get; init; }

    /// <summary>Which code debuggers are told of.</summary>
    public DebuggerMode Debugger { get; init; }

    /// <summary>What to write for perf, in addition to what the JITCORE_PERF variable asks for.</summary>
    public PerfOutputs Perf { get; init; }
}

/// <summary>A block that has just been invalidated.</summary>
/// <param name="BlockId">Its <see cref="Block.Id"/>.</param>
/// <param name="Owner">Whose it is.</param>
/// <param name="OwnerValue">The owner's value, or 0.</param>
/// <param name="BytecodeStart">The first of the bytecode that it covered.</param>
/// <param name="BytecodeEnd">The end of that range.</param>
/// <param name="Version">Its version key.</param>
public readonly record struct InvalidatedBlock(
    ulong BlockId, Owner? Owner, ulong OwnerValue, uint BytecodeStart, uint BytecodeEnd, ulong Version);

/// <summary>Asked to compile, and to retarget the stub.</summary>
public delegate void CompileCallback(StubCall call);

/// <summary>The call that brought a stub to its threshold.</summary>
public readonly unsafe ref struct StubCall
{
    private readonly JitcoreStubCall* native;

    internal StubCall(CodeCache cache, JitcoreStubCall* native)
    {
        Cache = cache;
        this.native = native;
    }

    /// <summary>The stub's cache.</summary>
    public CodeCache Cache { get; }

    /// <summary>The stub. Retargeting it sends this call there too.</summary>
    public Stub Stub => new(Cache, native->stub, (nint)native->address);

    /// <summary>The stub's value.</summary>
    public ulong Value => native->value;

    /// <summary>The stub's owner.</summary>
    public Owner? Owner => Cache.OwnerWith(native->owner);

    /// <summary>The owner's value, or 0.</summary>
    public ulong OwnerValue => native->owner_value;

    /// <summary>The general registers at the stub's entry, by their number in instructions. The call goes on with any changes.</summary>
    public Span<ulong> Registers => new(native->registers, (int)native->register_count);
}
