namespace Jitcore;

/// <summary>A published block.</summary>
public readonly unsafe record struct Block
{
    internal Block(CodeCache cache, ulong id, nint address) => (Cache, Id, Address) = (cache, id, address);

    /// <summary>Its cache.</summary>
    public CodeCache Cache { get; }

    /// <summary>Its number, which is never 0.</summary>
    public ulong Id { get; }

    /// <summary>Where to call it or jump to it.</summary>
    public nint Address { get; }

    /// <summary>The name that it was published with, or "".</summary>
    public string GetName() => TakeText(Check(jitcore_block_name(Cache, Id, out var error), error));

    /// <summary>Describes it, unless it has been reclaimed.</summary>
    public BlockInfo GetInfo()
    {
        JitcoreBlockInfo info;
        Check(jitcore_block_info(Cache, Id, &info, out var error), error);
        return Cache.Describe(info);
    }

    /// <summary>Where its writable data is, or 0.</summary>
    public nint GetDataAddress()
    {
        ulong data;
        Check(jitcore_block_data(Cache, Id, &data, out var error), error);
        return (nint)data;
    }

    /// <summary>Replaces a patchable constant or object, in one step.</summary>
    public void Patch(Position at, ulong value) => Check(jitcore_block_patch(Cache, Id, at.Encoded, value, out var error), error);

    /// <summary>Points a patchable reference at another target, in one step.</summary>
    /// <exception cref="InvalidatedException">The target has been invalidated.</exception>
    public void Retarget(Position at, Target target)
    {
        using var arena = Arena.Rent();
        JitcoreTarget native = target.ToNative(Cache, arena);
        Check(jitcore_block_retarget(Cache, Id, at.Encoded, &native, out var error), error);
    }

    /// <summary>Disassembles it, with its safepoints and the names of its targets. It must not be freed or patched meanwhile.</summary>
    public Listing Disassemble() => new(Check(jitcore_disassemble_block(Cache, Id, out var error), error));

    /// <summary>Sends its entry and resume points to their exits. Returns whether it was valid until now.</summary>
    public bool Invalidate()
    {
        Block self = this;
        return CodeCache.Invalidate((count, error) => jitcore_invalidate_block(self.Cache, self.Id, count, out *error)) != 0;
    }

    /// <summary>Frees it at once, unless other code leads to it. No thread may be in it or on its way there.</summary>
    public void Free() => Check(jitcore_block_free(Cache, Id, out var error), error);
}

/// <summary>A block's place and state.</summary>
/// <param name="Block">The block.</param>
/// <param name="InlineAddress">Where the inline bytes are.</param>
/// <param name="InlineLength">How many there are.</param>
/// <param name="OutlinedAddress">Where the outlined bytes are, or 0.</param>
/// <param name="OutlinedLength">How many there are.</param>
/// <param name="Owner">Whose it is.</param>
/// <param name="OwnerValue">The owner's value, or 0.</param>
/// <param name="BytecodeStart">The first of the bytecode that it covers.</param>
/// <param name="BytecodeEnd">The end of that range.</param>
/// <param name="Version">Its version key.</param>
/// <param name="IsValid">Whether it has been neither invalidated nor freed with its owner.</param>
public readonly record struct BlockInfo(
    Block Block, nint InlineAddress, int InlineLength, nint OutlinedAddress, int OutlinedLength, Owner? Owner, ulong OwnerValue,
    uint BytecodeStart, uint BytecodeEnd, ulong Version, bool IsValid);

/// <summary>What blocks and stubs belong to, such as a method.</summary>
public readonly unsafe record struct Owner
{
    internal Owner(CodeCache cache, ulong id) => (Cache, Id) = (cache, id);

    /// <summary>Its cache.</summary>
    public CodeCache Cache { get; }

    /// <summary>Its number, which is never 0.</summary>
    public ulong Id { get; }

    /// <summary>Its valid block that starts at this bytecode and has this version key.</summary>
    public Block? FindBlock(uint bytecodeStart, ulong version = 0)
    {
        JitcoreEntry entry;
        Check(jitcore_block_find(Cache, Id, bytecodeStart, version, &entry, out var error), error);
        return entry.id == 0 ? null : new(Cache, entry.id, (nint)entry.address);
    }

    /// <summary>Its valid blocks, oldest first.</summary>
    public BlockInfo[] GetBlocks() => ListAll<JitcoreBlockInfo, BlockInfo>(ListBlocks, Cache.Describe);

    /// <summary>Makes its blocks and stubs dead code, as if invalidated but with no callback.</summary>
    public void Free() => Check(jitcore_owner_free(Cache, Id, out var error), error);

    private nuint ListBlocks(JitcoreBlockInfo* blocks, nuint capacity)
    {
        nuint count;
        Check(jitcore_owner_blocks(Cache, Id, blocks, capacity, &count, out var error), error);
        return count;
    }
}

/// <summary>A stable address that counts calls until it is given a target.</summary>
public readonly unsafe record struct Stub
{
    internal Stub(CodeCache cache, ulong id, nint address) => (Cache, Id, Address) = (cache, id, address);

    /// <summary>Its cache.</summary>
    public CodeCache Cache { get; }

    /// <summary>Its number, which is never 0.</summary>
    public ulong Id { get; }

    /// <summary>Where to call it or jump to it.</summary>
    public nint Address { get; }

    /// <summary>The calls that it has counted since it was made or last lost its target.</summary>
    public ulong GetCalls()
    {
        ulong calls;
        Check(jitcore_stub_calls(Cache, Id, &calls, out var error), error);
        return calls;
    }

    /// <summary>Sends its calls to a target, in one step. With <see cref="Target.None"/>, it counts them again from 0.</summary>
    /// <exception cref="InvalidatedException">The target has been invalidated.</exception>
    public void Retarget(Target target)
    {
        using var arena = Arena.Rent();
        JitcoreTarget native = target.ToNative(Cache, arena);
        Check(jitcore_stub_retarget(Cache, Id, &native, out var error), error);
    }

    /// <summary>Makes it dead code. Branches to it that remain go to its fallback.</summary>
    public void Free() => Check(jitcore_stub_free(Cache, Id, out var error), error);
}
