using System.Runtime.ExceptionServices;

static unsafe class WalkTests
{
    // `run` keeps an object alive across a call, and returns where it is afterwards. `poll` is the runtime's way out of
    // compiled code: it tells the host where the calling frame is.
    private const string Guest = """
        declare void @collect(ptr, ptr, ptr)
        declare ptr @llvm.returnaddress(i32)
        declare ptr @llvm.frameaddress.p0(i32)
        declare token @llvm.experimental.gc.statepoint.p0(i64, i32, ptr, i32, i32, ...)
        declare ptr addrspace(1) @llvm.experimental.gc.relocate.p1(token, i32, i32)

        define void @poll() noinline uwtable "frame-pointer"="all" {
          %pc = call ptr @llvm.returnaddress(i32 0)
          %record = call ptr @llvm.frameaddress.p0(i32 0)
          %sp = getelementptr i8, ptr %record, i64 16
          %fp = load ptr, ptr %record
          call void @collect(ptr %pc, ptr %sp, ptr %fp)
          ret void
        }

        define ptr addrspace(1) @run(ptr addrspace(1) %object) uwtable "frame-pointer"="all" gc "statepoint-example" {
          %point = call token (i64, i32, ptr, i32, i32, ...) @llvm.experimental.gc.statepoint.p0(
            i64 77, i32 0, ptr elementtype(void ()) @poll, i32 0, i32 0, i32 0, i32 0) ["deopt"(i32 9), "gc-live"(ptr addrspace(1) %object)]
          %moved = call ptr addrspace(1) @llvm.experimental.gc.relocate.p1(token %point, i32 0, i32 0)
          ret ptr addrspace(1) %moved
        }
        """;

    private static Action<StackWalk>? onCollect;
    private static ExceptionDispatchInfo? failure;

    public static void ALibrarysMapDescribesItsStatepoint()
    {
        using Library library = Link();
        Safepoint safepoint = library.GetStackMaps().Single().Single();
        Equal((77ul, library["run"], SafepointKind.Llvm), (safepoint.Id, safepoint.Function, safepoint.Kind));
        True(safepoint.GetStatepoint() is { DeoptCount: 1, PairCount: 1, AllocaCount: 0 });
        True(safepoint.GetLocations()[3] is { Kind: LocationKind.Constant, Value: 9 });
        True(safepoint.GetRoots() is [{ Kind: RootKind.Reference, Width: 8 }] && safepoint.GetLiveOuts() is []);
        True(AddressInfo.Find(safepoint.Address) is { LibraryName: "guest", FunctionName: "run", Safepoint.Id: 77, IsTruncated: false });
        library.Dispose();
        Throws<ObjectDisposedException>(() => safepoint.GetRoots());
    }

    public static void AVisitorMovesARoot() => Equal(0x2000, Run(walk => walk.VisitRoots(Move)));

    public static void AVisitorMovesAllReferences() => Equal(0x1008, Run(walk => walk.VisitReferences(all => all[0] += 8)));

    public static void AWalkCrossesManagedFramesByTheirFramePointers() =>
        Equal(0x2000, Run(walk => new StackWalk { TrustFramePointers = true, StackEnd = walk.StackEnd }.VisitRoots(Move)));

    public static void AWalkDoesNotGuessAtManagedFrames() => Throws<JitcoreException>(() => new StackWalk().VisitRoots(_ => { }));

    public static void FramesListTheirSlots()
    {
        List<(ulong?, long)> seen = [];
        Run(walk => walk.VisitFrames(frame =>
        {
            Equal((walk.Pc, walk.StackPointer, walk.FramePointer), (frame.Pc, frame.StackPointer, frame.FramePointer));
            foreach (Slot slot in frame.Slots) seen.Add((frame.Safepoint?.Id, *(long*)slot.Address));
            return false;
        }));
        Sequence([((ulong?)77, 0x1000L)], seen);
    }

    public static void AVisitorsExceptionReachesTheCaller() => Run(walk =>
    {
        Throws<PlannedException>(() => walk.VisitRoots(_ => throw new PlannedException()));
        Throws<PlannedException>(() => walk.VisitFrames(_ => throw new PlannedException()));
        Throws<InvalidOperationException>(() => (walk with { SavedRegisters = new nint[3] }).VisitRoots(Move));
    });

    private static void Move(Slot slot) => *(long*)slot.Address += 0x1000;

    private static Library Link()
    {
        using var engine = new Engine();
        return engine.Link("guest", [Input.IR(Guest)], [new("collect", (delegate* unmanaged<nint, nint, nint, void>)&Collect)]);
    }

    private static long Run(Action<StackWalk> collect)
    {
        using Library library = Link();
        (onCollect, failure) = (collect, null);
        long moved = Tools.Call(library["run"], 0x1000);
        failure?.Throw();
        return moved;
    }

    [UnmanagedCallersOnly]
    private static void Collect(nint pc, nint sp, nint fp)
    {
        try
        {
            onCollect!(new() { Pc = pc, StackPointer = sp, FramePointer = fp, StackEnd = sp });
        }
        catch (Exception exception)
        {
            failure = ExceptionDispatchInfo.Capture(exception);
        }
    }
}
