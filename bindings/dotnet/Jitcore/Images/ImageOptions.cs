namespace Jitcore;

/// <summary>How to lay a file out.</summary>
public sealed record ImageOptions
{
    /// <summary>Names the file in messages.</summary>
    public string? Label { get; init; }

    /// <summary>Each appended section is aligned to at least this power of two.</summary>
    public ulong MinAlignment { get; init; }

    /// <summary>The fixed address that offset 0 stands for.</summary>
    public ulong Origin { get; init; }

    /// <summary>The longest image to accept. 0 means the file's size plus 256 MiB.</summary>
    public ulong SizeLimit { get; init; }

    /// <summary>Asked once for each undefined symbol that a relocation names. It must know all but the weak ones.</summary>
    public Func<string, ulong?>? Resolver { get; init; }

    /// <summary>Which sections to place.</summary>
    public ImageSelection Selection { get; init; }

    internal unsafe JitcoreImageOptions ToNative(Arena arena) => new()
    {
        size = (nuint)sizeof(JitcoreImageOptions),
        label = arena.Text(Label),
        min_alignment = MinAlignment,
        origin = Origin,
        size_limit = SizeLimit,
        resolver = Resolvers.For(Resolver),
        selection = (uint)Selection,
    };
}

/// <summary>Which sections an image holds.</summary>
public enum ImageSelection : uint
{
    /// <summary>Those that a program has in memory, and other PROGBITS such as debug information.</summary>
    All = JITCORE_IMAGE_SELECT_ALL,
    /// <summary>Only those that a program has in memory.</summary>
    Allocated = JITCORE_IMAGE_SELECT_ALLOCATED,
    /// <summary>Every PROGBITS section, .bss and the constructor arrays, with no relocations for .eh_frame.</summary>
    Progbits = JITCORE_IMAGE_SELECT_PROGBITS,
}
