namespace Jitcore;

/// <summary>A block to publish. Everything is copied.</summary>
public readonly ref struct Code
{
    /// <summary>The main path, which is entered at its first byte.</summary>
    public required CodePart Inline { get; init; }

    /// <summary>Cold code, which is placed apart.</summary>
    public CodePart Outlined { get; init; }

    /// <summary>Where the entry leads once the block is invalid. A block with no exit can assume nothing.</summary>
    public Target Exit { get; init; }

    /// <summary>The fields to fill in.</summary>
    public ReadOnlySpan<Reference> References { get; init; }

    /// <summary>Where frames on the stack leave the block once it is invalid.</summary>
    public ReadOnlySpan<ResumePoint> ResumePoints { get; init; }

    /// <summary>The positions of 8-byte references to the host's objects.</summary>
    public ReadOnlySpan<Position> Objects { get; init; }

    /// <summary>Whose block it is.</summary>
    public Owner? Owner { get; init; }

    /// <summary>The first of the owner's bytecode that it covers.</summary>
    public uint BytecodeStart { get; init; }

    /// <summary>The end of that range.</summary>
    public uint BytecodeEnd { get; init; }

    /// <summary>Tells apart an owner's blocks that start at the same bytecode.</summary>
    public ulong Version { get; init; }

    /// <summary>What tools call the block.</summary>
    public string? Name { get; init; }

    /// <summary>The format of the parts' stack maps.</summary>
    public StackMapFormat StackMapFormat { get; init; }

    /// <summary>The path of the file that <see cref="Lines"/> are in.</summary>
    public string? SourceFile { get; init; }

    /// <summary>Debug information for tools, in any order.</summary>
    public ReadOnlySpan<SourceLine> Lines { get; init; }

    /// <summary>The fields for <see cref="Block.Patch"/> and <see cref="Block.Retarget"/>.</summary>
    public ReadOnlySpan<PatchableField> Patchable { get; init; }

    /// <summary>The calls during which the collector may run. If there are any, a walk fails at every other call.</summary>
    public ReadOnlySpan<BlockSafepoint> Safepoints { get; init; }

    /// <summary>The first contents of writable data that lasts as long as the block.</summary>
    public ReadOnlySpan<byte> Data { get; init; }

    /// <summary>A power of two. 0 means 16.</summary>
    public int DataAlignment { get; init; }

    /// <summary>At every call, the frame pointer points at the frame's record. This gives unwind rules to each part that has no table.</summary>
    public bool KeepsFramePointer { get; init; }

    /// <summary>All but the parts, the data and the objects, which the caller must pin.</summary>
    internal unsafe JitcoreCode ToNative(CodeCache cache, Arena arena)
    {
        var references = arena.Allocate<JitcoreReference>(References.Length);
        for (int i = 0; i < References.Length; i++)
        {
            ref readonly Reference it = ref References[i];
            references[i] = new() { at = it.At.Encoded, kind = (uint)it.Kind, target = it.Target.ToNative(cache, arena), addend = it.Addend };
        }
        var resumePoints = arena.Allocate<JitcoreResumePoint>(ResumePoints.Length);
        for (int i = 0; i < ResumePoints.Length; i++)
            resumePoints[i] = new() { at = ResumePoints[i].At.Encoded, exit = ResumePoints[i].Exit.ToNative(cache, arena) };
        return new()
        {
            size = (nuint)sizeof(JitcoreCode),
            exit = Exit.ToNative(cache, arena),
            references = references,
            reference_count = (nuint)References.Length,
            resume_points = resumePoints,
            resume_point_count = (nuint)ResumePoints.Length,
            object_count = (nuint)Objects.Length,
            owner = cache.IdOf(Owner),
            bytecode_start = BytecodeStart,
            bytecode_end = BytecodeEnd,
            version = Version,
            name = arena.Text(Name),
            stack_map_format = (uint)StackMapFormat,
            source_file = arena.Text(SourceFile),
            lines = arena.Convert(Lines, static (it, _) => new JitcoreSourceLine { at = it.At.Encoded, line = checked((uint)it.Line) }),
            line_count = (nuint)Lines.Length,
            patchable = arena.Convert(Patchable, static (it, _) => new JitcorePatchable { at = it.At.Encoded, width = checked((uint)it.Width) }),
            patchable_count = (nuint)Patchable.Length,
            safepoints = arena.Convert(Safepoints, static (it, arena) => new JitcoreBlockSafepoint
            {
                at = it.At.Encoded,
                root_registers = it.Roots.Registers,
                root_slots = (int*)arena.Pin(it.Roots.Slots),
                root_slot_count = (nuint)it.Roots.Slots.Length,
            }),
            safepoint_count = (nuint)Safepoints.Length,
            data_len = (nuint)Data.Length,
            inline_alignment = checked((uint)Inline.Alignment),
            outlined_alignment = checked((uint)Outlined.Alignment),
            data_alignment = checked((uint)DataAlignment),
            flags = KeepsFramePointer ? JITCORE_CODE_KEEPS_FRAME_POINTER : 0,
        };
    }
}

/// <summary>A block's inline or outlined bytes.</summary>
/// <param name="bytes">The machine code.</param>
public readonly ref struct CodePart(ReadOnlySpan<byte> bytes)
{
    /// <summary>The machine code.</summary>
    public ReadOnlySpan<byte> Bytes { get; } = bytes;

    /// <summary>The size of an .eh_frame table that ends the bytes and describes the code before it, or 0.</summary>
    public int UnwindLength { get; init; }

    /// <summary>A stack map whose addresses are offsets into the bytes.</summary>
    public ReadOnlySpan<byte> StackMap { get; init; }

    /// <summary>A power of two. 0 means 16, but for inline code that ends in a jump, does not read its own bytes, and is fallen into.</summary>
    public int Alignment { get; init; }

    /// <summary>Code with no unwind table or stack map.</summary>
    public static implicit operator CodePart(ReadOnlySpan<byte> bytes) => new(bytes);

    /// <summary>Code with no unwind table or stack map.</summary>
    public static implicit operator CodePart(byte[] bytes) => new(bytes);

    internal unsafe JitcoreCodePart ToNative(byte* pinnedBytes, byte* pinnedMap) => new()
    {
        data = pinnedBytes,
        len = (nuint)Bytes.Length,
        unwind_len = checked((nuint)UnwindLength),
        stack_map = pinnedMap,
        stack_map_len = (nuint)StackMap.Length,
    };
}

/// <summary>A field in a block's bytes that jitcore fills in.</summary>
/// <param name="At">Where the field is.</param>
/// <param name="Kind">How it is encoded.</param>
/// <param name="Target">Where it leads.</param>
/// <param name="Addend">Added to the target's address. A branch to a block or a stub can have none.</param>
public readonly record struct Reference(Position At, ReferenceKind Kind, Target Target, long Addend = 0);

/// <summary>A place, usually just after a call, where a frame leaves an invalidated block.</summary>
/// <param name="At">A no-op that the host emitted: <c>0f 1f 44 00 00</c> on x86-64, <c>nop</c> on AArch64.</param>
/// <param name="Exit">Where it leads once the block is invalid.</param>
public readonly record struct ResumePoint(Position At, Target Exit);

/// <summary>Where the code for a line of source starts. It lasts until the next line's start, or the end of its part.</summary>
/// <param name="At">Its first instruction.</param>
/// <param name="Line">Counting from 1.</param>
public readonly record struct SourceLine(Position At, int Line);

/// <summary>A field that can be changed while the block runs: a reference, an object, or else a constant.</summary>
/// <param name="At">Where it starts.</param>
/// <param name="Width">In bytes: 1, 2, 4 or 8.</param>
public readonly record struct PatchableField(Position At, int Width);

/// <summary>Where a frame keeps 64-bit references.</summary>
/// <param name="Slots">Offsets from the frame pointer.</param>
/// <param name="Registers">A bit for each register that holds one, by its number in instructions.</param>
public readonly record struct FrameRoots(ReadOnlyMemory<int> Slots, uint Registers = 0);

/// <summary>A call during which the collector may run.</summary>
/// <param name="At">The return address.</param>
/// <param name="Roots">What is live there.</param>
public readonly record struct BlockSafepoint(Position At, FrameRoots Roots);

/// <summary>How code gets to a stub, which tells a walk during <see cref="CacheOptions.Compile"/> what is above it.</summary>
public enum Entered : uint
{
    /// <summary>Nothing is known, so the walk fails.</summary>
    Unknown = JITCORE_ENTERED_UNKNOWN,
    /// <summary>By a call: a method's entry.</summary>
    Called = JITCORE_ENTERED_CALLED,
    /// <summary>By a jump from code that keeps the frame pointer and has made its frame: a lazy branch.</summary>
    InFrame = JITCORE_ENTERED_IN_FRAME,
}

/// <summary>How a reference is encoded.</summary>
public enum ReferenceKind : uint
{
    /// <summary>Eight bytes, at any alignment.</summary>
    Absolute = JITCORE_REFERENCE_ABSOLUTE,
    /// <summary>On x86-64, the 32-bit displacement of a jump or call. On AArch64, any direct branch.</summary>
    Branch = JITCORE_REFERENCE_BRANCH,
    /// <summary>The same, but a far target is reached through a veneer.</summary>
    Call = JITCORE_REFERENCE_CALL,
    /// <summary>On x86-64, a 32-bit displacement from the end of the field. On AArch64, an adrp and the add after it.</summary>
    Relative = JITCORE_REFERENCE_RELATIVE,
    /// <summary>An entry of a jump table: eight bytes at a multiple of 8. Like a branch, it skips a stub that has a target.</summary>
    TableEntry = JITCORE_REFERENCE_TABLE_ENTRY,
}
