namespace Jitcore;

/// <summary>
/// An ELF file laid out as one flat image, for a GPU or another process. Its bytes and lists are copied on first use,
/// so what they gave stays valid after disposal.
/// </summary>
public sealed unsafe class Image : Handle
{
    private readonly JitcoreImageView view;
    private byte[]? bytes;
    private ImageSection[]? sections;
    private ImageSymbol[]? symbols;
    private ImageRelocation[]? relocations;

    /// <summary>Lays out ELF32 or ELF64, in either byte order, for any machine. Nothing is run.</summary>
    /// <exception cref="JitcoreException">The file is damaged or past a limit, or the resolver lacks a symbol.</exception>
    public Image(ReadOnlySpan<byte> file, ImageOptions? options = null)
    {
        using var arena = Arena.Rent();
        using var scope = new CallbackScope(options?.Resolver);
        JitcoreImageOptions native = (options ?? new()).ToNative(arena);
        sbyte* error;
        fixed (byte* start = file) SetHandle((nint)jitcore_image_new(start, (nuint)file.Length, &native, out error));
        scope.Rethrow(error, this);
        Check(!IsInvalid, error);
        fixed (JitcoreImageView* filled = &view) Check(jitcore_image_view(this, filled, out error), error);
    }

    /// <summary>The image, with no relocation applied.</summary>
    public ReadOnlySpan<byte> Bytes
    {
        get
        {
            using var lease = new Lease(this);
            return bytes ??= new ReadOnlySpan<byte>(view.bytes, checked((int)view.len)).ToArray();
        }
    }

    /// <summary>Every section of the file, placed or not, by its number.</summary>
    public IReadOnlyList<ImageSection> Sections => sections ??= Read(view.sections, view.section_count, s => new ImageSection(
        Text(view.names + s.name), s.kind, s.flags, s.placed, s.offset, s.size, s.alignment, s.address, s.file_offset, s.file_size,
        s.link, s.info, s.entry_size));

    /// <summary>The file's symbols by their numbers, and then its dynamic symbols.</summary>
    public IReadOnlyList<ImageSymbol> Symbols => symbols ??= Read(view.symbols, view.symbol_count, s => new ImageSymbol(
        Text(view.names + s.name), (ImageSymbolKind)s.kind, s.value, s.size, (int)s.section, s.info, s.other, s.used));

    /// <summary>The changes that the placed sections still need.</summary>
    public IReadOnlyList<ImageRelocation> Relocations => relocations ??= Read(view.relocations, view.relocation_count, r =>
        new ImageRelocation(r.site, r.target, r.kind, (int)r.symbol, r.addend, (int)r.section, r.implicit_addend));

    /// <summary>The image belongs at its origin plus a multiple of this.</summary>
    public ulong Alignment => view.alignment;

    /// <summary><c>e_entry</c>.</summary>
    public ulong Entry => view.entry;

    /// <summary><c>e_flags</c>.</summary>
    public uint Flags => view.flags;

    /// <summary><c>e_machine</c>.</summary>
    public ushort Machine => view.machine;

    /// <summary><c>e_type</c>.</summary>
    public ushort FileType => view.file_type;

    /// <summary>ELF64 rather than ELF32.</summary>
    public bool Is64Bit => view.is_64_bit;

    /// <summary>The file's byte order.</summary>
    public bool IsBigEndian => view.is_big_endian;

    /// <summary>Where in the image a symbol is.</summary>
    /// <exception cref="KeyNotFoundException">There is no such symbol.</exception>
    public ulong this[string symbol] =>
        TryGetOffset(symbol, out ulong offset) ? offset : throw new KeyNotFoundException($"The image has no symbol '{symbol}'.");

    /// <summary>As the indexer, but returns false if there is no such symbol.</summary>
    public bool TryGetOffset(string symbol, out ulong offset)
    {
        offset = 0;
        fixed (ulong* found = &offset) return jitcore_image_symbol(this, symbol, found);
    }

    /// <summary>The most bytes that applying the image can write.</summary>
    /// <exception cref="JitcoreException">The file is for neither x86-64 nor AArch64.</exception>
    public int GetAppliedSizeBound()
    {
        nuint size;
        Check(jitcore_image_applied_size_bound(this, &size, out var error), error);
        return checked((int)size);
    }

    /// <summary>Writes the image as it must be at an address, then any stubs and GOT entries, and returns the length.</summary>
    /// <param name="address">Where it will run.</param>
    /// <param name="destination"><see cref="GetAppliedSizeBound"/> bytes are enough.</param>
    /// <param name="resolver">Asked once for each symbol that is still undefined. What it throws comes out of this call.</param>
    /// <exception cref="JitcoreException">There is too little room, a symbol stays undefined, or a value does not fit.</exception>
    public int Apply(ulong address, Span<byte> destination, Func<string, ulong?>? resolver = null)
    {
        using var scope = new CallbackScope(resolver);
        fixed (byte* start = destination)
        {
            nuint length;
            bool applied = jitcore_image_apply(
                this, address, Resolvers.For(resolver), null, start, (nuint)destination.Length, &length, out var error);
            scope.Rethrow(error);
            Check(applied, error);
            return (int)length;
        }
    }

    /// <summary>The image as it must be at an address, in a new array.</summary>
    /// <exception cref="JitcoreException">A symbol stays undefined, or a value does not fit.</exception>
    public byte[] Apply(ulong address, Func<string, ulong?>? resolver = null)
    {
        using var arena = Arena.Rent();
        int bound = GetAppliedSizeBound();
        var room = new Span<byte>(arena.Allocate<byte>(bound), bound);
        return room[..Apply(address, room, resolver)].ToArray();
    }

    /// <inheritdoc/>
    protected override bool ReleaseHandle()
    {
        jitcore_image_dispose((JitcoreImage*)handle);
        return true;
    }

    private TTo[] Read<TFrom, TTo>(TFrom* items, nuint count, Func<TFrom, TTo> convert) where TFrom : unmanaged
    {
        using var lease = new Lease(this);
        return Copy(items, count, convert);
    }
}
