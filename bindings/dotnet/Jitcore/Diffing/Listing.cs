using System.Collections;

namespace Jitcore;

/// <summary>Disassembled code. It outlives what it was made from.</summary>
public sealed unsafe class Listing : Handle
{
    internal Listing(JitcoreListing* listing) : base(listing) { }

    /// <summary>The lines. Each is made when it is read, so the listing must not have been disposed of by then.</summary>
    public IReadOnlyList<Instruction> Instructions
    {
        get
        {
            nuint count;
            JitcoreInstruction* first = jitcore_listing_instructions(this, &count);
            return new Lines(this, first, checked((int)count));
        }
    }

    /// <summary>Disassembles bytes that run at <paramref name="address"/>. Those that do not decode become data.</summary>
    public static Listing Disassemble(Cpu cpu, ReadOnlySpan<byte> code, ulong address = 0)
    {
        fixed (byte* start = code)
            return new(Check(jitcore_disassemble((uint)cpu, address, start, (nuint)code.Length, out var error), error));
    }

    /// <summary>
    /// Disassembles code in this process, with its registered safepoints and the names of the functions that it leads
    /// to. It must not be freed or patched meanwhile.
    /// </summary>
    public static Listing DisassembleInProcess(nint hot, int hotLength, nint cold = 0, int coldLength = 0) => new(Check(
        jitcore_disassemble_in_process((void*)hot, checked((nuint)hotLength), (void*)cold, checked((nuint)coldLength), out var error), error));

    /// <summary>The listing as text, with labels, addresses and bytes.</summary>
    public override string ToString()
    {
        using var lease = new Lease(this);
        return Text(Check(jitcore_listing_text(this, out var error), error));
    }

    /// <inheritdoc/>
    protected override bool ReleaseHandle()
    {
        jitcore_listing_dispose((JitcoreListing*)handle);
        return true;
    }

    private sealed class Lines(Listing listing, JitcoreInstruction* first, int count) : IReadOnlyList<Instruction>
    {
        public int Count => count;

        public Instruction this[int index]
        {
            get
            {
                ArgumentOutOfRangeException.ThrowIfGreaterThanOrEqual((uint)index, (uint)count, nameof(index));
                using var lease = new Lease(listing);
                return Instruction.From(first[index]);
            }
        }

        public IEnumerator<Instruction> GetEnumerator() => Enumerable.Range(0, count).Select(index => this[index]).GetEnumerator();

        IEnumerator IEnumerable.GetEnumerator() => GetEnumerator();
    }
}

/// <summary>One line of a listing.</summary>
/// <param name="Address">Where it runs.</param>
/// <param name="Bytes">Its encoding.</param>
/// <param name="Mnemonic">With any prefixes. Data starts with a dot.</param>
/// <param name="Operands">With a name in place of a relocated operand.</param>
/// <param name="Target">The address that an operand leads to, or 0.</param>
/// <param name="Comment">Targets, relocations, notes and safepoints.</param>
/// <param name="Label">The symbols that start here.</param>
/// <param name="Part">The index of its part.</param>
/// <param name="Offset">From the start of its part.</param>
/// <param name="IsData">Whether it is anything but a decoded instruction.</param>
public sealed record Instruction(
    ulong Address, ReadOnlyMemory<byte> Bytes, string Mnemonic, string Operands, ulong Target, string Comment, string Label,
    int Part, int Offset, bool IsData)
{
    /// <summary>The mnemonic and the operands.</summary>
    public override string ToString() => $"{Mnemonic} {Operands}".TrimEnd();

    internal static unsafe Instruction From(JitcoreInstruction line) => new(
        line.address, new ReadOnlySpan<byte>(line.bytes, (int)line.length).ToArray(), Text(line.mnemonic), Text(line.operands),
        line.target, Text(line.comment), Text(line.label), (int)line.part, (int)line.offset, line.is_data);
}
