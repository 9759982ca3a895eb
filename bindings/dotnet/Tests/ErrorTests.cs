using static Tools;

/// <summary>Each kind of error, from a real cause.</summary>
static class ErrorTests
{
    private static readonly string Inputs = MakeInputs();

    private static string MakeInputs()
    {
        string folder = Directory.CreateDirectory($"{Guid.NewGuid():N}").FullName;
        var (succeeded, output) = Run("env", ["-C", folder, InCheckout("tests/errors/make-inputs")]);
        return succeeded ? folder : throw new Exception(output);
    }

    private static Input Part(string name) => Input.File(Path.Combine(Inputs, "parts", name));

    private static void Fails(ErrorKind kind, Action action)
    {
        JitcoreException failure = Throws<JitcoreException>(action);
        Equal((kind, $"{kind}Exception"), (failure.Kind, failure.GetType().Name.Replace("Jitcore", "")));
    }

    public static void FaultyFiles()
    {
        using var engine = new Engine();
        string[] paths = Directory.GetFileSystemEntries(Inputs, "*-*");
        True(paths.Length > 10);
        foreach (string path in paths)
        {
            var kind = Enum.Parse<ErrorKind>(Path.GetFileName(path).Split('-')[0].Replace("_", ""), ignoreCase: true);
            Fails(kind, () => engine.Link("a", [Input.File(path), Input.Process]));
        }
    }

    public static void Names()
    {
        using var engine = new Engine();
        Fails(ErrorKind.InvalidArgument, () => engine.Link("", [Part("entry.o")]));
        Fails(ErrorKind.NoSuchLibrary, () => engine.Lookup("a", "entry", out _));
        using Library first = engine.Link("a", [Part("entry.o")]);
        Fails(ErrorKind.NameInUse, () => engine.Link("a", [Part("entry.o")]));
    }

    public static void Compilers()
    {
        using Engine bare = new(new() { Llvm = "none" }), hasty = new(new() { TimeLimit = TimeSpan.FromMilliseconds(1) });
        Fails(ErrorKind.CompilerUnavailable, () => bare.Compile(Input.Assembly("nop")));
        Fails(ErrorKind.TimeLimit, () => hasty.Link("a", [Part("slow.ll")]));
    }

    public static void Shortages()
    {
        byte[] vast = File.ReadAllBytes(Path.Combine(Inputs, "parts/vast.o"));
        Fails(ErrorKind.OutOfMemory, () => _ = new Image(vast, new() { SizeLimit = 1ul << 60 }));
        string perfMap = $"/tmp/perf-{Environment.ProcessId}.map";
        // An earlier process with this id may have left one.
        File.Delete(perfMap);
        DirectoryInfo inTheWay = Directory.CreateDirectory(perfMap);
        try
        {
            Fails(ErrorKind.SystemFailure, () => _ = new Engine(new() { Perf = PerfOutputs.Map }));
        }
        finally
        {
            inTheWay.Delete();
        }
    }

    public static void ALazyCallKeepsTheKind()
    {
        using var engine = new Engine();
        using var space = new Namespace(engine);
        space.Add(Part("needy.o"));
        Call(space.LookupLazy("entry"));
        True(Throws<AggregateException>(space.ThrowIfCallsFailed).InnerException is UndefinedSymbolException);
    }

    public static void Blocks()
    {
        using var cache = new CodeCache(new() { CodeLimit = 1 << 16 });
        Fails(ErrorKind.CodeLimit, () => cache.Publish(new() { Inline = new byte[1 << 17] }));
        Equal(ErrorKind.InvalidArgument, Throws<RefusedException>(() => cache.Publish(new() { Inline = new byte[0] })).Kind);
        Code code = new() { Inline = new byte[16], Outlined = new byte[16], Exit = Position.Outlined(0) };
        Block block = cache.Publish(code);
        Stub stub = cache.NewStub(cache.Publish(code));
        block.Invalidate();
        Fails(ErrorKind.Invalidated, () => stub.Retarget(block));
        stub.Free();
        Fails(ErrorKind.Stale, () => stub.GetCalls());
    }

    public static void Walks() =>
        Fails(ErrorKind.UnreadableFrame, () => new StackWalk { Pc = 16, StackPointer = 16 }.VisitFrames(_ => true));
}
