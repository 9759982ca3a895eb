using System.Text.Json;

[EmitsX64]
static unsafe class BlockTests
{
    private static readonly byte[] Jump = [0xe9, 0, 0, 0, 0];

    // mov rax, value; ret
    private static byte[] Returning(long value) => [0x48, 0xb8, .. BitConverter.GetBytes(value), 0xc3];

    private static Block Constant(CodeCache cache, long value) => cache.Publish(new() { Inline = Returning(value) });

    private static Block JumpingTo(CodeCache cache, Target target) =>
        cache.Publish(new() { Inline = Jump, References = [new(Position.Inline(1), ReferenceKind.Call, target)] });

    // Returns 1 while it is valid, and then 0.
    private static Code Guarded => new() { Inline = Returning(1), Outlined = Returning(0), Exit = Position.Outlined(0) };

    private static Block Assuming(CodeCache cache, AssumptionKind kind, ulong key, Owner? owner = null)
    {
        using Draft draft = cache.NewDraft();
        draft.Assume(kind, key);
        return draft.Publish(Guarded with { Owner = owner, BytecodeStart = 3, BytecodeEnd = 9, Version = key, Name = $"clé {key}" });
    }

    public static void EachKindOfTargetIsReached()
    {
        using var cache = new CodeCache();
        using var engine = new Engine();
        Block block = Constant(cache, 42), viaSymbol;
        using (Library library = engine.Link("a", [Tools.Compile("long answer(void) { return 42; }")]))
            viaSymbol = JumpingTo(cache, Target.Symbol(library, "answer"));
        foreach (Target target in new Target[] { block, viaSymbol, Target.Address(block.Address), cache.NewStub(block) })
            Equal(42, cache.Call(JumpingTo(cache, target).Address));
    }

    public static void FieldsArePatchedAndRetargeted()
    {
        using var cache = new CodeCache();
        Position word = Position.Inline(2), field = Position.Inline(1);
        Block block = cache.Publish(Guarded with { Patchable = [new(word, 8)] });
        Block data = cache.Publish(new() { Inline = new(Returning(0)) { Alignment = 256 }, Data = [1, 2], References = [new(word, ReferenceKind.Absolute, Target.Data(1))] });
        Block jump = cache.Publish(new() { Inline = Jump, References = [new(field, ReferenceKind.Branch, block)], Patchable = [new(field, 4)] });
        block.Patch(word, 7);
        Equal(7, cache.Call(jump.Address));
        jump.Retarget(field, data);
        Equal(data.GetDataAddress() + 1, cache.Call(jump.Address));
        Equal(0, data.Address % 256);
        block.Invalidate();
        Stub stub = cache.NewStub(data, Entered.InFrame, new(new[] { -8 }));
        Equal(Refusal.Invalidated, Throws<RefusedException>(() => stub.Retarget(block)).Refusal);
        Throws<RefusedException>(() => cache.Publish(Guarded with { KeepsFramePointer = true, Safepoints = [new(word, new(new[] { -4 }))] }), "offset -4");
    }

    public static void InvalidationRedirectsAndReports()
    {
        List<InvalidatedBlock> told = [];
        using var cache = new CodeCache(new() { OnInvalidate = told.AddRange });
        AssumptionKind method = cache.GetAssumptionKind("method");
        Owner owner = cache.NewOwner(500);
        Block[] blocks = [.. Enumerable.Range(0, 40).Select(key => Assuming(cache, method, (ulong)key, owner))];
        Sequence(blocks, owner.GetBlocks().Select(info => info.Block));
        Equal((blocks[7], "clé 7"), (owner.FindBlock(3, 7), blocks[7].GetName()));
        Equal(1, cache.Call(blocks[7].Address));

        Tools.CollectGarbage();
        Equal(1, method.Invalidate(7));
        Sequence([new InvalidatedBlock(blocks[7].Id, owner, 500, 3, 9, 7)], told);
        Equal(0, cache.Call(blocks[7].Address));
        True(owner.FindBlock(3, 7) is null && cache.FindBlock(blocks[7].Address + 1) is { IsValid: false, Version: 7, OwnerValue: 500 });
        True(blocks[8].Invalidate() && !blocks[8].Invalidate());
        Equal(38, method.InvalidateAll());
        cache.Publish(Guarded);
        Equal(1, cache.InvalidateAll());
    }

    public static void AResumePointLeavesARunningBlock()
    {
        using var cache = new CodeCache(new() { Compile = call => call.Cache.InvalidateAll() });
        Stub helper = cache.NewStub(Constant(cache, 5), threshold: 1);
        // push rax; call helper; pop rcx; nop
        Block block = cache.Publish(Guarded with
        {
            Inline = (byte[])[0x50, 0xe8, 0, 0, 0, 0, 0x59, 0x0f, 0x1f, 0x44, 0, 0, .. Returning(1)],
            References = [new(Position.Inline(2), ReferenceKind.Call, helper)],
            ResumePoints = [new(Position.Inline(7), Constant(cache, 2))],
        });
        Equal(2, cache.Call(block.Address));
    }

    public static void DeadCodeIsReclaimed()
    {
        using var cache = new CodeCache();
        Owner owner = cache.NewOwner();
        Block block = cache.Publish(Guarded with { Owner = owner });
        ulong before = cache.TakeEpoch();
        owner.Free();
        Equal(0, cache.Reclaim([], before) + cache.Reclaim([block.Address + 2]));
        True(cache.Reclaim([]) > 0);
        Throws<JitcoreException>(() => block.GetInfo());
        Block other = Constant(cache, 1);
        other.Free();
        True(cache.FindBlock(other.Address) is null);
    }

    public static void RefusalsSayWhatToDoNext()
    {
        using CodeCache cache = new(new() { CodeLimit = 1 << 16 }), other = new();
        AssumptionKind kind = cache.GetAssumptionKind("constant");
        using (Draft draft = cache.NewDraft())
        {
            draft.Assume(kind, 1);
            kind.Invalidate(1);
            Equal(Refusal.Invalidated, Throws<RefusedException>(() => draft.Publish(Guarded)).Refusal);
            draft.Assume(kind, 2);
        }
        Equal(0, cache.GetTotals().Assumptions);
        Equal(Refusal.CodeLimit, Throws<RefusedException>(() => cache.Publish(new() { Inline = new byte[1 << 17] })).Refusal);
        Equal(Refusal.Other, Throws<RefusedException>(() => cache.Publish(Guarded with { Objects = [Position.Inline(99)] })).Refusal);

        Throws<ArgumentException>(() => JumpingTo(cache, Constant(other, 1)), "another cache");
        Throws<ArgumentException>(() => cache.Publish(Guarded with { Owner = other.NewOwner() }), "another cache");
        Throws<ArgumentException>(() => Assuming(other, kind, 1), "another cache");
        Throws<ArgumentOutOfRangeException>(() => Position.Inline(-1));
        Throws<JitcoreException>(() => new CodeCache(new() { CodeLimit = ulong.MaxValue }));
    }

    public static void AStubCompilesAtItsThreshold()
    {
        const int FirstArgument = 7;
        using var cache = new CodeCache(new() { Compile = call => call.Stub.Retarget(Constant(call.Cache, (long)(call.Value + call.Registers[FirstArgument]))) });
        Stub stub = cache.NewStub(Constant(cache, -1), value: 40, threshold: 3);
        Sequence([-1, -1, 43, 43], Enumerable.Range(1, 4).Select(n => Tools.Call(stub.Address, n)).ToArray());
        stub.Retarget(Target.None);
        Equal((-1, 1ul), (cache.Call(stub.Address), stub.GetCalls()));
        stub.Free();
        Equal(0, cache.GetTotals().Stubs);
    }

    public static void CallbacksExceptionsReachTheCaller()
    {
        using var cache = new CodeCache(new() { Compile = _ => throw new PlannedException(), OnInvalidate = _ => throw new PlannedException() });
        Block block = cache.Publish(Guarded with { Inline = (byte[])[0x90, 0x90, 0x90, .. Returning(1)], Objects = [Position.Inline(5)] });
        Throws<PlannedException>(() => cache.Call(cache.NewStub(block, threshold: 1).Address));
        cache.ThrowIfCompileFailed();

        Equal(1, Tools.Call(cache.NewStub(block, threshold: 1).Address));
        Throws<PlannedException>(cache.ThrowIfCompileFailed);
        cache.ThrowIfCompileFailed();

        Throws<PlannedException>(() => cache.VisitObjects(_ => throw new PlannedException()));
        Throws<PlannedException>(() => block.Invalidate());
        Equal(0, cache.Call(block.Address));
    }

    public static void ObjectsMove()
    {
        using var cache = new CodeCache();
        Block block = cache.Publish(new() { Inline = Returning(0x1000), Objects = [Position.Inline(2)] });
        Owner owner = cache.NewOwner(0x2000, isObject: true);
        AssumptionKind kind = cache.GetAssumptionKind("class", keysAreObjects: true);
        Assuming(cache, kind, 0x3000);
        cache.VisitObjects(objects =>
        {
            foreach (ref ulong reference in objects) reference += 8;
        });
        Equal(0x1008, cache.Call(block.Address));
        Equal(1, kind.Invalidate(0x3008));
        ulong[] owners = [];
        cache.VisitObjects(objects => owners = [.. objects], ObjectKinds.Owners, owner);
        Sequence([0x2008ul], owners);
    }

    public static void ABlocksStackMapIsRegistered()
    {
        using var cache = new CodeCache();
        Block block = cache.Publish(new() { Inline = new CodePart(Returning(0)) { StackMap = StackMap.Build([new(10, 16, [4])]) } });
        Sequence([4], Safepoint.Find(block.Address + 10)!.Value.GetSlots());
    }

    public static void SettingsForToolsAreChecked()
    {
        using var cache = new CodeCache();
        Equal(1, cache.Call(cache.Publish(Guarded with { SourceFile = "loop.rb", Lines = [new(Position.Inline(0), 12)] }).Address));
        Throws<JitcoreException>(() => new Engine(new() { Debugger = (DebuggerMode)9 }));
        Throws<JitcoreException>(() => new CodeCache(new() { Debugger = (DebuggerMode)9 }));
    }

    public static void BothPartsOfABlockAreListed()
    {
        using var cache = new CodeCache();
        Block block = cache.Publish(Guarded);
        using Listing listing = block.Disassemble();
        BlockInfo info = block.GetInfo();
        Sequence([info.InlineAddress + 10, info.OutlinedAddress + 10], listing.Instructions.Where(it => it.Mnemonic == "ret").Select(it => (nint)it.Address));
    }

    public static void CodeAndHostShareCounters()
    {
        using var cache = new CodeCache();
        Counter exits = cache.GetCounter("guard \"failed\"", CounterKind.SideExit);
        // inc qword [rip + exits]; ret
        Block block = cache.Publish(new()
        {
            Inline = (byte[])[0x48, 0xff, 0x05, 0, 0, 0, 0, 0xc3],
            References = [new(Position.Inline(3), ReferenceKind.Relative, exits)],
        });
        cache.Call(block.Address);
        exits.Add(4);
        cache.GetCounter("jit", CounterKind.CompiledInstructions).Add(3);
        cache.GetCounter("vm", CounterKind.InterpretedInstructions).Add();
        True(cache.GetTotals() is { SideExits: 5, CompiledShare: 0.75, LiveBlocks: 1, PublishedBlocks: 1 });
        using var report = JsonDocument.Parse(cache.GetReport(ReportFormat.Json));
        Equal("guard \"failed\"", report.RootElement.GetProperty("exit_reasons")[0].GetProperty("name").GetString());
        cache.ResetStatistics();
        Equal(0, exits.Value);
        cache.Dispose();
        Throws<ObjectDisposedException>(() => _ = exits.Value);
        Throws<ObjectDisposedException>(() => cache.Call(block.Address));
    }
}
