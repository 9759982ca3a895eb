namespace Jitcore;

/// <summary>
/// Keeps a library loaded. Disposing of its last handle and dependent runs its destructors and frees its code and
/// its name. The garbage collector never does so, since it cannot tell whether an address is still in use.
/// </summary>
public sealed unsafe class Library : Handle
{
    private JitcoreException? destructorFailure;

    internal Library(JitcoreLibrary* library, string name) : base(library)
    {
        Name = name;
        ReleaseOnlyOnDispose();
    }

    /// <summary>The name that it was linked with.</summary>
    public string Name { get; }

    /// <summary>
    /// The address of a symbol that the library defines or imports; cast it to a <c>delegate* unmanaged</c> to call it.
    /// For a thread-local variable, it is the calling thread's instance.
    /// </summary>
    /// <exception cref="KeyNotFoundException">There is no such symbol.</exception>
    public nint this[string symbol] =>
        TryGetAddress(symbol, out nint address) ? address : throw new KeyNotFoundException($"Library '{Name}' has no symbol '{symbol}'.");

    /// <summary>As the indexer, but returns false if there is no such symbol.</summary>
    public bool TryGetAddress(string symbol, out nint address) => (address = (nint)jitcore_library_symbol(this, symbol)) != 0;

    /// <summary>The address of each symbol, or 0 if there is none. For more than a few, it is quicker than the indexer.</summary>
    public nint[] GetAddresses(ReadOnlySpan<string> symbols)
    {
        int size = 0;
        foreach (string symbol in symbols) size = checked(size + CString.SizeBound(symbol ?? throw new ArgumentNullException(nameof(symbols))));
        using var arena = Arena.Rent();
        byte* names = arena.Allocate<byte>(size), next = names;
        foreach (string symbol in symbols)
        {
            // Another thread may have changed the span.
            ArgumentOutOfRangeException.ThrowIfGreaterThan(CString.SizeBound(symbol), names + size - next, nameof(symbols));
            next = CString.Append(symbol, next);
        }
        var addresses = new nint[symbols.Length];
        fixed (nint* start = addresses) jitcore_library_find_all(this, (sbyte*)names, (nuint)addresses.Length, (ulong*)start);
        return addresses;
    }

    /// <summary>The library's global symbols and its imports.</summary>
    public Symbol[] GetSymbols()
    {
        using var lease = new Lease(this);
        return ListAll<JitcoreSymbolInfo, Symbol>(
            (symbols, capacity) => jitcore_library_symbols(this, symbols, capacity),
            symbol => new(Text(symbol.name), (nint)symbol.address, symbol.size, (SymbolKind)symbol.kind, symbol.hidden));
    }

    /// <summary>The maps that the link registered. They can be used until this handle is disposed of.</summary>
    public IReadOnlyList<StackMap> GetStackMaps()
    {
        List<StackMap> maps = [];
        for (JitcoreStackMap* map; (map = jitcore_library_stack_map(this, (nuint)maps.Count)) != null;) maps.Add(new(map, this));
        return maps;
    }

    /// <summary>Disassembles a function, with the library's symbols and safepoints.</summary>
    /// <exception cref="JitcoreException">There is no such function, or its size was not recorded.</exception>
    public Listing Disassemble(string symbol) => new(Check(jitcore_disassemble_function(this, symbol, out var error), error));

    /// <summary>Which code the library is running.</summary>
    public Tier Tier => (Tier)jitcore_library_tier(this);

    /// <summary>Moves a tiered library to LLVM's code, whether or not it is hot, and waits for that.</summary>
    /// <exception cref="JitcoreException">LLVM failed or is missing. The first code stays.</exception>
    public void Optimize(CancellationToken cancellationToken = default)
    {
        using var cancelling = new CancelScope(cancellationToken);
        Check(jitcore_library_optimize(this, out var error), error);
    }

    /// <summary>Runs the library's exit handlers and destructors now, and leaves it loaded. They will not run again.</summary>
    /// <exception cref="JitcoreException">A destructor threw. The others have still run.</exception>
    public void RunDestructors() => Check(jitcore_library_finalize(this, out var error), error);

    /// <summary>Disposes of this handle, and reports what <see cref="SafeHandle.Dispose()"/> may not.</summary>
    /// <exception cref="JitcoreException">A destructor threw. The handle is released all the same.</exception>
    public void Release()
    {
        Dispose();
        if (Interlocked.Exchange(ref destructorFailure, null) is { } failure) throw failure;
    }

    /// <inheritdoc/>
    public override string ToString() => Name;

    /// <inheritdoc/>
    protected override bool ReleaseHandle()
    {
        if (!jitcore_library_dispose((JitcoreLibrary*)handle, out var error)) destructorFailure = TakeFailure(error);
        return true;
    }
}

/// <summary>Which code a library is running.</summary>
public enum Tier : uint
{
    /// <summary>It has nothing that was compiled in tiers, so its code never changes.</summary>
    Fixed = JITCORE_TIER_FIXED,
    /// <summary>The built-in compiler's code, which is not hot yet.</summary>
    First = JITCORE_TIER_FIRST,
    /// <summary>The same, but hot: LLVM is at work, or is about to be.</summary>
    Compiling = JITCORE_TIER_COMPILING,
    /// <summary>Calls reach LLVM's code.</summary>
    Optimized = JITCORE_TIER_OPTIMIZED,
    /// <summary>LLVM failed or is missing, so the first code stays.</summary>
    Failed = JITCORE_TIER_FAILED,
}

/// <summary>A symbol of a library.</summary>
/// <param name="Name">As the linker spells it.</param>
/// <param name="Address">Where it is.</param>
/// <param name="Size">In bytes; 0 when unknown.</param>
/// <param name="Kind">What it names.</param>
/// <param name="IsHidden">It can be looked up, but dependent libraries cannot link to it.</param>
public readonly record struct Symbol(string Name, nint Address, ulong Size, SymbolKind Kind, bool IsHidden);

/// <summary>What a library's symbol names.</summary>
public enum SymbolKind : uint
{
    /// <summary>Code.</summary>
    Function = JITCORE_SYMBOL_FUNCTION,
    /// <summary>A variable or a constant.</summary>
    Data = JITCORE_SYMBOL_DATA,
    /// <summary>A thread-local variable.</summary>
    ThreadLocal = JITCORE_SYMBOL_THREAD_LOCAL,
    /// <summary>A number rather than a place.</summary>
    Absolute = JITCORE_SYMBOL_ABSOLUTE,
    /// <summary>An address that the host imported.</summary>
    Import = JITCORE_SYMBOL_IMPORT,
}
