namespace Jitcore;

/// <summary>One compiled function: its code, the data that it owns, and what its compiler recorded about them.</summary>
/// <param name="Cpu">What it runs on.</param>
/// <param name="Parts">Exactly one is hot. Their addresses must not overlap.</param>
public sealed record CodeBuffer(Cpu Cpu, params BufferPart[] Parts)
{
    /// <summary>Text for listings, in any order. It plays no part in a comparison.</summary>
    public Annotation[] Annotations { get; init; } = [];

    /// <summary>Disassembles every part, with its relocations and annotations.</summary>
    /// <exception cref="JitcoreException">Parts overlap, a relocation is outside its part, or there is not one hot part.</exception>
    public unsafe Listing Disassemble()
    {
        using var arena = Arena.Rent();
        JitcoreCodeBuffer native = ToNative(arena);
        return new(Check(jitcore_disassemble_buffer(&native, out var error), error));
    }

    internal unsafe JitcoreCodeBuffer ToNative(Arena arena) => new()
    {
        cpu = (uint)Cpu,
        parts = arena.Convert<BufferPart, JitcoreBufferPart>(Parts, BufferPart.ToNative),
        part_count = (nuint)Parts.Length,
        annotations = arena.Convert<Annotation, JitcoreAnnotation>(Annotations, static (it, arena) =>
            new() { kind = (uint)it.Kind, address = it.Address, size = it.Size, text = arena.Text(it.Text) }),
        annotation_count = (nuint)Annotations.Length,
    };
}

/// <summary>A stretch of a function's code or data.</summary>
/// <param name="Kind">What it holds.</param>
/// <param name="Bytes">Its contents.</param>
/// <param name="Address">Where it runs or is read. Tables and wasm code have no address.</param>
public sealed record BufferPart(PartKind Kind, ReadOnlyMemory<byte> Bytes, ulong Address = 0)
{
    /// <summary>The places that hold addresses, in any order.</summary>
    public BufferRelocation[] Relocations { get; init; } = [];

    /// <summary>A table's name.</summary>
    public string? Name { get; init; }

    internal static unsafe JitcoreBufferPart ToNative(BufferPart part, Arena arena) => new()
    {
        kind = (uint)part.Kind,
        address = part.Address,
        data = arena.Pin(part.Bytes),
        len = (nuint)part.Bytes.Length,
        relocations = arena.Convert<BufferRelocation, JitcoreBufferRelocation>(part.Relocations, static (it, arena) => new()
        {
            offset = checked((uint)it.Offset),
            size = checked((uint)it.Size),
            kind = it.Kind,
            target = it.Target,
            addend = it.Addend,
            symbol = arena.Text(it.Symbol),
        }),
        relocation_count = (nuint)part.Relocations.Length,
        name = arena.Text(part.Name),
    };
}

/// <summary>A place that holds an address, or will. What the bytes there hold is ignored.</summary>
/// <param name="Offset">In its part: of the operand or value, or on AArch64 of the instruction.</param>
/// <param name="Kind">Any number that the host chooses. It is only compared.</param>
/// <param name="Target">An address, or any handle.</param>
/// <param name="Symbol">Names the target, in place of <paramref name="Target"/>.</param>
/// <param name="Addend">Added to the target to give the place that is meant.</param>
/// <param name="Size">The bytes that a value in data takes. For an operand it may be 0.</param>
public readonly record struct BufferRelocation(
    int Offset, uint Kind, ulong Target = 0, string? Symbol = null, long Addend = 0, int Size = 0);

/// <summary>Text for an address in a listing.</summary>
/// <param name="Kind">How it is shown.</param>
/// <param name="Address">Where it applies.</param>
/// <param name="Text">The name or the note.</param>
/// <param name="Size">A symbol's size, or 0.</param>
public readonly record struct Annotation(AnnotationKind Kind, ulong Address, string Text, ulong Size = 0);

/// <summary>An instruction set.</summary>
public enum Cpu : uint
{
    /// <summary>The one that this process runs on.</summary>
    Host = JITCORE_CPU_HOST,
    /// <summary>x86-64, listed in Intel syntax.</summary>
    X64 = JITCORE_CPU_X86_64,
    /// <summary>AArch64.</summary>
    Arm64 = JITCORE_CPU_AARCH64,
    /// <summary>WebAssembly: a run of function bodies, each with its length and its locals.</summary>
    Wasm32 = JITCORE_CPU_WASM32,
}

/// <summary>What a part of a buffer holds.</summary>
public enum PartKind : uint
{
    /// <summary>The main code.</summary>
    Hot = JITCORE_PART_HOT,
    /// <summary>Code that was moved out of line. There is at most one such part.</summary>
    Cold = JITCORE_PART_COLD,
    /// <summary>Read-only data. Each constant runs from one place that is referred to up to the next.</summary>
    Data = JITCORE_PART_DATA,
    /// <summary>Read-only data that is all one constant.</summary>
    Constant = JITCORE_PART_CONSTANT,
    /// <summary>A side table, which is matched by name and compared exactly, apart from its relocations.</summary>
    Table = JITCORE_PART_TABLE,
}

/// <summary>How an annotation is shown.</summary>
public enum AnnotationKind : uint
{
    /// <summary>Labels its address, and names the operands that lead there.</summary>
    Symbol = JITCORE_ANNOTATION_SYMBOL,
    /// <summary>A comment on the instruction that holds its address.</summary>
    Note = JITCORE_ANNOTATION_NOTE,
    /// <summary>A comment on the call that returns to its address.</summary>
    Safepoint = JITCORE_ANNOTATION_SAFEPOINT,
}
