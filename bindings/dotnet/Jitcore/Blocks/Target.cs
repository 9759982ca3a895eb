namespace Jitcore;

/// <summary>Where a reference, an exit or a stub leads. A block, stub, position or counter converts to one.</summary>
public readonly record struct Target
{
    private readonly uint kind;
    private readonly ulong value;
    private readonly Handle? home;
    private readonly string? symbol;

    private Target(uint kind, ulong value, Handle? home = null, string? symbol = null) =>
        (this.kind, this.value, this.home, this.symbol) = (kind, value, home, symbol);

    /// <summary>No target, which is the default.</summary>
    public static Target None => new(JITCORE_TARGET_NONE, 0);

    /// <summary>An address, which the host keeps valid.</summary>
    public static Target Address(nint address) => new(JITCORE_TARGET_ADDRESS, (ulong)address);

    /// <summary>A pointer or a function pointer, which the host keeps valid.</summary>
    public static unsafe Target Address(void* address) => Address((nint)address);

    /// <summary>A symbol that is not hidden. Its library stays loaded until the code is reclaimed.</summary>
    public static Target Symbol(Library library, string symbol) => new(JITCORE_TARGET_SYMBOL, 0, library, symbol);

    /// <summary>An offset into the same block's writable data.</summary>
    public static Target Data(int offset) => new(JITCORE_TARGET_DATA, checked((ulong)offset));

    /// <summary>A position in the same block.</summary>
    public static implicit operator Target(Position position) => new(JITCORE_TARGET_OWN, position.Encoded);

    /// <summary>The entry of a valid block.</summary>
    public static implicit operator Target(Block block) => new(JITCORE_TARGET_BLOCK, block.Id, block.Cache);

    /// <summary>A stub.</summary>
    public static implicit operator Target(Stub stub) => new(JITCORE_TARGET_STUB, stub.Id, stub.Cache);

    /// <summary>A counter's 64-bit value.</summary>
    public static implicit operator Target(Counter counter) => new(JITCORE_TARGET_ADDRESS, (ulong)counter.Address, counter.Cache);

    internal unsafe JitcoreTarget ToNative(CodeCache cache, Arena arena)
    {
        if (home is Library library)
            return new() { kind = kind, library = (JitcoreLibrary*)arena.Hold(library), symbol = arena.Text(symbol) };
        if (home is CodeCache other) cache.RequireSame(other);
        return new() { kind = kind, value = value };
    }
}

/// <summary>A place in a block's bytes.</summary>
public readonly record struct Position
{
    // The only field, so that a span of positions can be passed as it is.
    internal readonly uint Encoded;

    private Position(int offset, uint part)
    {
        ArgumentOutOfRangeException.ThrowIfNegative(offset);
        Encoded = (uint)offset | part;
    }

    /// <summary>From the start of its part.</summary>
    public int Offset => (int)(Encoded & ~JITCORE_OUTLINED);

    /// <summary>Whether it is in the outlined bytes.</summary>
    public bool IsOutlined => (Encoded & JITCORE_OUTLINED) != 0;

    /// <summary>An offset into the inline bytes.</summary>
    public static Position Inline(int offset) => new(offset, 0);

    /// <summary>An offset into the outlined bytes.</summary>
    public static Position Outlined(int offset) => new(offset, JITCORE_OUTLINED);
}
