namespace Jitcore;

/// <summary>A section of an image's file.</summary>
/// <param name="Name">Such as .text.</param>
/// <param name="Kind"><c>sh_type</c>.</param>
/// <param name="Flags"><c>sh_flags</c>.</param>
/// <param name="IsPlaced">Whether it is in the image.</param>
/// <param name="Offset">Where it is in the image, if it is placed.</param>
/// <param name="Size"><c>sh_size</c>.</param>
/// <param name="Alignment"><c>sh_addralign</c>.</param>
/// <param name="Address"><c>sh_addr</c>.</param>
/// <param name="FileOffset"><c>sh_offset</c>.</param>
/// <param name="FileSize">How many bytes of the file are its contents: 0 for .bss and the like.</param>
/// <param name="Link"><c>sh_link</c>.</param>
/// <param name="Info"><c>sh_info</c>.</param>
/// <param name="EntrySize"><c>sh_entsize</c>.</param>
public readonly record struct ImageSection(
    string Name, uint Kind, ulong Flags, bool IsPlaced, ulong Offset, ulong Size, ulong Alignment, ulong Address,
    ulong FileOffset, ulong FileSize, uint Link, uint Info, ulong EntrySize);

/// <summary>A symbol of an image's file.</summary>
/// <param name="Name">A section's symbol has the section's name.</param>
/// <param name="Kind">What the value is.</param>
/// <param name="Value">An offset, an address or a number.</param>
/// <param name="Size"><c>st_size</c>.</param>
/// <param name="Section">An index into <see cref="Image.Sections"/>, or 0.</param>
/// <param name="Info"><c>st_info</c>.</param>
/// <param name="Other"><c>st_other</c>.</param>
/// <param name="IsUsed">Whether a relocation names it.</param>
public readonly record struct ImageSymbol(
    string Name, ImageSymbolKind Kind, ulong Value, ulong Size, int Section, byte Info, byte Other, bool IsUsed);

/// <summary>A change that an image still needs.</summary>
/// <param name="Site">The offset in the image to change.</param>
/// <param name="Target">The symbol's value.</param>
/// <param name="Kind">The type, as the machine's ABI numbers them.</param>
/// <param name="Symbol">An index into <see cref="Image.Symbols"/>.</param>
/// <param name="Addend">0 if it is implicit.</param>
/// <param name="Section">The index of the section that holds the site.</param>
/// <param name="HasImplicitAddend">The addend is in the bytes at the site.</param>
public readonly record struct ImageRelocation(
    ulong Site, ulong Target, uint Kind, int Symbol, long Addend, int Section, bool HasImplicitAddend);

/// <summary>What the value of an image's symbol is.</summary>
public enum ImageSymbolKind : uint
{
    /// <summary>An offset in the image.</summary>
    Placed = JITCORE_IMAGE_SYMBOL_PLACED,
    /// <summary>A number that does not move with the image.</summary>
    Absolute = JITCORE_IMAGE_SYMBOL_ABSOLUTE,
    /// <summary>0, since no resolver has given an address.</summary>
    Undefined = JITCORE_IMAGE_SYMBOL_UNDEFINED,
    /// <summary>The address that the resolver gave.</summary>
    Resolved = JITCORE_IMAGE_SYMBOL_RESOLVED,
    /// <summary><c>st_value</c>, of something that is not in the image.</summary>
    Unplaced = JITCORE_IMAGE_SYMBOL_UNPLACED,
}
