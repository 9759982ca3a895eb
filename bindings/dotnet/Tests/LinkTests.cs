using static Tools;

static unsafe class LinkTests
{
    private const string AnswerIR = "define i64 @answer() { ret i64 42 }";
    private static readonly Input Answer = Compile("long answer(void) { return 42; }");
    private static readonly Input NeedsTwice = Compile("long twice(long); long entry(long n) { return twice(n) + 1; }");

    [UnmanagedCallersOnly]
    private static long Twice(long n) => n * 2;

    private static nint TwiceAddress => (nint)(delegate* unmanaged<long, long>)&Twice;

    public static void NamesOfEveryLengthAreLookedUp()
    {
        string[] names = [.. Enumerable.Range(0, 30).SelectMany(n => new[] { "x", "\x7f", "é", "Ā" }.Select(odd => new string('a', n) + odd + new string('b', n % 11)))];
        using var engine = new Engine();
        using Library library = engine.Link("a", [], [.. names.Select((name, index) => new Import(name, index + 1))]);
        Sequence([.. Enumerable.Range(1, names.Length).Select(n => (nint)n), 0], library.GetAddresses([.. names, "absent"]));
        Sequence(names, library.GetSymbols().OrderBy(symbol => symbol.Address).Select(symbol => symbol.Name));
        foreach (string name in names.Where(name => name.Contains('x'))) Throws<ArgumentException>(() => _ = library[name.Replace('x', '\0')]);
    }

    public static void TheNativeLibraryIsThePackages()
    {
        using var engine = new Engine();
        var mapped = File.ReadLines("/proc/self/maps").Where(line => line.EndsWith("libjitcore.so")).ToArray();
        True(mapped.Length != 0 && mapped.All(line => line.Contains(Path.Combine(AppContext.BaseDirectory, "runtimes"))));
    }

    public static void EachKindOfInputLinks()
    {
        using var engine = new Engine();
        string assembly = RuntimeInformation.ProcessArchitecture == Architecture.X64 ? "mov $42, %eax" : "mov x0, 42";
        Input[] inputs =
        [
            Answer,
            Input.IR(AnswerIR),
            Input.IR("define i64 @answer() { ret i64 42 }"u8.ToArray()),
            Input.Assembly($".globl answer\nanswer: {assembly}\nret\n"),
            Input.File(CompileToFile("long answer(void) { return 42; }")),
            Input.Compiled(((byte[])[0, .. engine.Compile(Input.IR(AnswerIR))]).AsMemory(1)),
        ];
        foreach (Input input in inputs)
        {
            using Library library = engine.Link("answer", [input]);
            Equal(42, Call(library["answer"]));
        }
    }

    public static void ImportsExportsAndTheProcessResolve()
    {
        using var engine = new Engine();
        Span<nint> addresses = stackalloc nint[2];
        Input pid = Compile("int getpid(void); long pid(void) { return getpid(); }");
        using Library library = engine.Link("a", [NeedsTwice, pid, Input.Process], [new("twice", TwiceAddress)], ["entry", "pid"], addresses);
        Equal(41, Call(addresses[0], 20));
        Equal(Environment.ProcessId, Call(addresses[1]));
        Equal(SymbolKind.Import, library.GetSymbols().Single(symbol => symbol.Name == "twice").Kind);
        True(library.GetSymbols().Single(symbol => symbol.Name == "entry") is { Kind: SymbolKind.Function, Size: > 0, IsHidden: false });
        Throws<ArgumentException>(() => engine.Link("b", [Answer], exports: ["answer"], addresses: new nint[2]));
    }

    public static void NamesOfAnyLengthAndScriptSurvive()
    {
        var random = new Random(1);
        string[] letters = ["a", "é", "語", "😀", " "];
        Import[] imports =
            [.. Enumerable.Range(1, 500).Select(n => new Import($"{n}{string.Concat(random.GetItems(letters, random.Next(300)))}", n))];
        using var engine = new Engine();
        using Library library = engine.Link("語", [Answer], imports);
        foreach (var (name, address) in imports) Equal(address, library[name]);
        Sequence(imports, library.GetSymbols().Where(s => s.Kind == SymbolKind.Import).Select(s => new Import(s.Name, s.Address)).OrderBy(s => s.Address));
    }

    public static void NamesThatCWouldMisreadAreRefused()
    {
        using var engine = new Engine();
        using Library library = engine.Link("a", [Answer]);
        Throws<ArgumentException>(() => _ = library["answer\0more"], "NUL");
        Throws<ArgumentException>(() => engine.Link("b", [Answer], [new("x\0y", 1)]), "NUL");
        Throws<ArgumentException>(() => engine.Link("\ud800", [Answer]));
        Throws<ArgumentNullException>(() => engine.Link(null!, [Answer]));
        Throws<ArgumentNullException>(() => engine.Link("b", [null!]));
        Throws<JitcoreException>(() => engine.Link("b", [Answer], [default]));
    }

    public static void FailuresCarryTheMessage()
    {
        using var engine = new Engine();
        Throws<JitcoreException>(() => engine.Link("a", [NeedsTwice]), "twice");
        Throws<JitcoreException>(() => engine.Link("a", [Input.Compiled(new byte[9], "naïve.o")]), "naïve.o");
        Throws<JitcoreException>(() => engine.Compile(Input.IR("define nonsense", "query.ll")), "query.ll");
        Throws<JitcoreException>(() => engine.Lookup("absent", "x", out _), "absent");
        Throws<JitcoreException>(() => new Engine(new() { Level = (Level)99 }), "level");
        Throws<ArgumentOutOfRangeException>(() => new Engine(new() { TimeLimit = TimeSpan.Zero }));
        using Library library = engine.Link("a", [Answer]);
        Throws<KeyNotFoundException>(() => _ = library["absent"], "absent");
    }

    public static void CompilerOptionsReachLlvm()
    {
        using var plain = new Engine(new() { Level = Level.O0, TimeLimit = TimeSpan.MaxValue });
        CompileTarget target = plain.GetTarget();
        True(target is { LlvmVersion: >= 15, Cpu: not "", DataLayout: ['e', ..] } && target.Triple.Contains("linux"));

        Input unused = Input.IR("define internal void @unused() { ret void }");
        using var pruning = new Engine(new() { Passes = "globaldce", Llvm = $"{target.LlvmVersion}" });
        True(plain.Compile(unused).AsSpan().IndexOf("unused"u8) >= 0 && pruning.Compile(unused).AsSpan().IndexOf("unused"u8) < 0);
        foreach (var options in new EngineOptions[] { new() { Cpu = "nonesuch" }, new() { Features = "+nonesuch" }, new() { Llvm = "/nonesuch.so" } })
        {
            using var engine = new Engine(options);
            Throws<JitcoreException>(() => engine.GetTarget(), "nonesuch");
        }
    }

    public static void ATieredLibraryMovesToLlvm()
    {
        if (System.Runtime.InteropServices.RuntimeInformation.ProcessArchitecture != System.Runtime.InteropServices.Architecture.X64) return;
        Input twice = Input.IR("define i64 @twice(i64 %n) { %m = add i64 %n, %n  ret i64 %m }");
        using Engine alone = new(new() { Llvm = "none" }), tiered = new(new() { Level = Level.Tiered });
        alone.Compile(twice, out Compiler compiler);
        Equal(Compiler.BuiltIn, compiler);
        using Library library = tiered.Link("a", [twice]);
        Equal((6L, Tier.First), (Call(library["twice"], 3), library.Tier));
        library.Optimize();
        Equal((6L, Tier.Optimized), (Call(library["twice"], 3), library.Tier));
    }

    public static void TheLastHandleOrDependentUnloads()
    {
        long unloads = 0;
        using var engine = new Engine();
        Input counted = Compile("extern long unloads; long twice(long n) { return n * 2; } __attribute__((destructor)) static void f(void) { unloads++; }");
        Library first = engine.Link("base", [counted], [new("unloads", &unloads)]);
        Library dependent = engine.Link("user", [NeedsTwice, Input.Library("base")]);
        Library again = engine.Lookup("user", "entry", out nint entry);
        foreach (Handle handle in new Handle[] { first, first, dependent, engine }) handle.Dispose();
        Equal((7L, 0L), (Call(entry, 3), unloads));
        again.Release();
        Equal(1, unloads);
        Throws<ObjectDisposedException>(() => _ = again["entry"]);
        Throws<ObjectDisposedException>(() => engine.Link("a", [Answer]));
    }

    public static void TheCollectorNeverUnloadsCode()
    {
        static (nint, WeakReference) LinkAndForget()
        {
            Library library = new Engine().Link("forgotten", [Answer]);
            return (library["answer"], new(library, trackResurrection: true));
        }
        var (answer, handle) = LinkAndForget();
        CollectGarbage();
        True(!handle.IsAlive);
        Equal(42, Call(answer));
    }

    public static void ReleaseReportsADestructorThatThrew()
    {
        using var engine = new Engine();
        Input throwing = Compile("__attribute__((destructor)) static void leave() { throw 1; }", "c++");
        Input runtime = Input.File("libstdc++.so.6");
        Throws<JitcoreException>(engine.Link("a", [throwing, runtime]).Release, "destructor");
        engine.Link("a", [throwing, runtime]).Dispose();
    }

    public static void AResolverMayCollectAndLink()
    {
        Engine engine = null!;
        Library? helper = null;
        nint? Resolve(string name)
        {
            CollectGarbage();
            if (name != "twice") return name == "inner" ? TwiceAddress : null;
            helper = engine.Link("helper", [Compile("long inner(long); long twice(long n) { return inner(n); }")]);
            return helper["twice"];
        }
        using (engine = new Engine(new() { Resolver = Resolve }))
        {
            using (Library library = engine.Link("a", [NeedsTwice])) Equal(11, Call(library["entry"], 5));
            helper!.Dispose();
            Throws<JitcoreException>(() => engine.Link("a", [Compile("extern long absent; long *p = &absent;")]), "absent");
        }
    }

    public static void AResolversExceptionReachesTheCallerAndLeavesNothing()
    {
        static nint? Explode(string name) => throw new PlannedException();
        using var engine = new Engine(new() { Resolver = Explode });
        Contains(nameof(Explode), Throws<PlannedException>(() => engine.Link("a", [NeedsTwice])).StackTrace!);
        // The link itself succeeds, since the symbol is weak.
        Throws<PlannedException>(() => engine.Link("a", [Compile("extern long maybe __attribute__((weak)); long *p = &maybe;")]));
        engine.Link("a", [Answer]).Dispose();
    }

    public static void ThreadsKeepTheirOwnExceptions()
    {
        using var engine = new Engine(new() { Resolver = _ => Thread.CurrentThread.Name == "failing" ? throw new PlannedException() : TwiceAddress });
        Task Start(string name, Action work) => Task.Factory.StartNew(() =>
        {
            Thread.CurrentThread.Name = name;
            for (int i = 0; i < 1000; i++) work();
        }, TaskCreationOptions.LongRunning);
        Task.WaitAll(
            Start("failing", () => Throws<PlannedException>(() => engine.Link("a", [NeedsTwice]))),
            Start("working", () => engine.Link("b", [NeedsTwice]).Dispose()));
    }

    public static void DisposalWaitsForACallInProgress()
    {
        Engine engine = null!;
        engine = new Engine(new() { Resolver = _ => { engine.Dispose(); return TwiceAddress; } });
        using Library library = engine.Link("a", [NeedsTwice]);
        True(engine.IsClosed);
        Equal(3, Call(library["entry"], 1));
    }
}
