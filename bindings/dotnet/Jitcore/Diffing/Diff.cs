namespace Jitcore;

/// <summary>The outcome of comparing two functions. It outlives them.</summary>
public sealed unsafe class Diff : Handle
{
    private Difference[]? differences;

    private Diff(JitcoreDiff* diff) : base(diff) { }

    /// <summary>The verdict.</summary>
    public bool IsEquivalent => jitcore_diff_equivalent(this);

    /// <summary>Those in code, in order, then those in tables and unused data. They are copied on first use.</summary>
    public IReadOnlyList<Difference> Differences
    {
        get
        {
            static Instruction? Line(JitcoreInstruction* line) => line == null ? null : Instruction.From(*line);
            using var lease = new Lease(this);
            nuint count;
            return differences ??= Copy(jitcore_diff_differences(this, &count), count, it =>
                new Difference((DifferenceReason)it.reason, Line(it.a), Line(it.b)));
        }
    }

    /// <summary>Compares two functions, ignoring where they and their targets lie.</summary>
    /// <param name="a">The first.</param>
    /// <param name="b">The second.</param>
    /// <param name="accept">
    /// Says whether two operands that differ mean the same, such as two handles for one class. It is never asked about
    /// opcodes or registers. What it throws comes out of this call.
    /// </param>
    /// <exception cref="JitcoreException">They are for different CPUs, or one is malformed.</exception>
    public static Diff Compare(CodeBuffer a, CodeBuffer b, Func<Operand, Operand, bool>? accept = null)
    {
        ArgumentNullException.ThrowIfNull(a);
        ArgumentNullException.ThrowIfNull(b);
        using var arena = Arena.Rent();
        using var scope = accept is null ? null : new CallbackScope(accept);
        JitcoreCodeBuffer first = a.ToNative(arena), second = b.ToNative(arena);
        var diff = new Diff(jitcore_near_diff(&first, &second, accept is null ? null : &Accept, null, out var error));
        scope?.Rethrow(error, diff);
        Check(!diff.IsInvalid, error);
        return diff;
    }

    /// <summary>The differences as text, with a line for each side of each.</summary>
    public override string ToString()
    {
        using var lease = new Lease(this);
        return Text(Check(jitcore_diff_text(this, out var error), error));
    }

    /// <inheritdoc/>
    protected override bool ReleaseHandle()
    {
        jitcore_diff_dispose((JitcoreDiff*)handle);
        return true;
    }

    [UnmanagedCallersOnly]
    private static bool Accept(void* context, JitcoreOperand* a, JitcoreOperand* b)
    {
        static Operand From(JitcoreOperand* it) => new(
            it->value, it->symbol == null ? null : Text(it->symbol), (int)it->part, (int)it->offset,
            it->has_relocation ? it->relocation_kind : null);
        try
        {
            return CallbackScope.Callback<Func<Operand, Operand, bool>>()?.Invoke(From(a), From(b)) ?? false;
        }
        catch (Exception exception)
        {
            CallbackScope.Keep(exception);
            return false;
        }
    }
}

/// <summary>One line that differs.</summary>
/// <param name="Reason">How it differs.</param>
/// <param name="A">The first function's line, or null if it was added.</param>
/// <param name="B">The second function's line, or null if it was removed.</param>
public readonly record struct Difference(DifferenceReason Reason, Instruction? A, Instruction? B);

/// <summary>An operand that differs from the one opposite it, in two lines that are otherwise the same.</summary>
/// <param name="Value">The address that it leads to, its addend if it has a symbol, or the constant.</param>
/// <param name="Symbol">Its relocation's symbol.</param>
/// <param name="Part">The index of the part that holds it.</param>
/// <param name="Offset">Of its instruction or value, in that part.</param>
/// <param name="RelocationKind">Null if it has no relocation.</param>
public readonly record struct Operand(ulong Value, string? Symbol, int Part, int Offset, uint? RelocationKind);

/// <summary>How two lines differ.</summary>
public enum DifferenceReason : uint
{
    /// <summary>Only the second function has the line.</summary>
    Added = JITCORE_DIFFERENCE_ADDED,
    /// <summary>Only the first has it.</summary>
    Removed = JITCORE_DIFFERENCE_REMOVED,
    /// <summary>They are different instructions.</summary>
    Opcode = JITCORE_DIFFERENCE_OPCODE,
    /// <summary>A register or a constant differs.</summary>
    Operand = JITCORE_DIFFERENCE_OPERAND,
    /// <summary>An operand leads somewhere else.</summary>
    Target = JITCORE_DIFFERENCE_TARGET,
    /// <summary>A relocation is on one side only, or is of another kind.</summary>
    Relocation = JITCORE_DIFFERENCE_RELOCATION,
    /// <summary>The line itself, or the constant that it refers to, has other data.</summary>
    Data = JITCORE_DIFFERENCE_DATA,
}
