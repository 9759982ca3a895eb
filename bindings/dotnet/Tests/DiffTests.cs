static class DiffTests
{
    // mov rax, handle; ret
    private static CodeBuffer Loading(ulong handle, ulong address = 0x1000) =>
        new(Cpu.X64, new BufferPart(PartKind.Hot, (byte[])[0x48, 0xb8, .. BitConverter.GetBytes(handle), 0xc3], address));

    public static void EachCpuDisassembles()
    {
        using Listing x64 = Listing.Disassemble(Cpu.X64, [0xeb, 0x00, 0xc3], 0x1000), arm64 = Listing.Disassemble(Cpu.Arm64, [0xc0, 0x03, 0x5f, 0xd6]);
        True(x64.Instructions is [{ Mnemonic: "jmp", Target: 0x1002, Bytes.Span: [0xeb, 0] }, { Mnemonic: "ret", Address: 0x1002, Offset: 2, IsData: false }]);
        Equal("ret", arm64.Instructions.Single().Mnemonic);
        IReadOnlyList<Instruction> lines = arm64.Instructions;
        Throws<ArgumentOutOfRangeException>(() => _ = lines[1]);
        Throws<ArgumentOutOfRangeException>(() => _ = lines[-1]);
        arm64.Dispose();
        Throws<ObjectDisposedException>(() => _ = lines[0]);
        Throws<JitcoreException>(() => Listing.Disassemble((Cpu)99, []), "99");
        x64.Dispose();
        Throws<ObjectDisposedException>(() => x64.ToString());
    }

    public static void ListingsShowAnnotationsAndLinkedFunctions()
    {
        CodeBuffer code = Loading(1) with { Annotations = [new(AnnotationKind.Symbol, 0x1000, "início"), new(AnnotationKind.Note, 0x100a, "done")] };
        using Listing listing = code.Disassemble();
        True(listing.Instructions is [{ Label: "início" }, { Comment: "done" }]);
        Contains("início", listing.ToString());

        using var engine = new Engine();
        using Library library = engine.Link("a", [Tools.Compile("long answer(void) { return 42; }")]);
        using Listing linked = library.Disassemble("answer");
        Equal(((ulong)library["answer"], "ret"), (linked.Instructions[0].Address, linked.Instructions[^1].Mnemonic));
        Throws<JitcoreException>(() => library.Disassemble("absent"), "absent");
    }

    public static void DifferencesNameBothSides()
    {
        using Diff moved = Diff.Compare(Loading(5), Loading(5, 0x9000)), changed = Diff.Compare(Loading(5), Loading(6, 0x9000));
        True(moved is { IsEquivalent: true, Differences: [] });
        True(changed is { IsEquivalent: false, Differences: [{ Reason: DifferenceReason.Operand, A.Address: 0x1000, B.Address: 0x9000 }] });
        Contains("rax", changed.ToString());

        using Diff longer = Diff.Compare(new(Cpu.X64, new BufferPart(PartKind.Hot, new byte[] { 0xc3 })), Loading(5));
        True(longer.Differences is [{ Reason: DifferenceReason.Added, A: null, B.Mnemonic: "mov" or "movabs" }]);
        Throws<JitcoreException>(() => Diff.Compare(Loading(5), new(Cpu.X64)), "hot");
    }

    public static void TablesAreCompared()
    {
        static CodeBuffer With(byte value) => new(Cpu.X64, Loading(1).Parts[0], new(PartKind.Table, new[] { value }) { Name = "gc" });
        using Diff same = Diff.Compare(With(1), With(1)), other = Diff.Compare(With(1), With(2));
        True(same.IsEquivalent && other.Differences is [{ A.Part: 1 }, ..]);
    }

    public static void TheHostJudgesOperands()
    {
        static CodeBuffer Relocated(ulong handle) => new(Cpu.X64, Loading(0).Parts[0] with { Relocations = [new(2, Kind: 7, handle)] });
        List<(Operand, Operand)> asked = [];
        using Diff diff = Diff.Compare(Relocated(0x5000), Relocated(0x6000), (a, b) =>
        {
            Tools.CollectGarbage();
            asked.Add((a, b));
            return true;
        });
        True(diff.IsEquivalent);
        Sequence([(new Operand(0x5000, null, 0, 0, 7), new Operand(0x6000, null, 0, 0, 7))], asked.Distinct());
        Throws<PlannedException>(() => Diff.Compare(Loading(5), Loading(6), (_, _) => throw new PlannedException()));
    }
}
