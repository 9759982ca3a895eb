using System.Runtime.InteropServices;
using Jitcore;

static unsafe class Measures
{
    public static readonly Engine BuiltIn = new(new() { Level = Level.O0 });
    private static readonly Engine Engine = new(), Tiered = new(new() { Level = Level.Tiered });
    private static IDisposable? kept;
    private static Action<StackWalk>? onCollect;

    public static Work Prepare(string measure)
    {
        kept?.Dispose();
        return measure switch
        {
            "link" => Linking(File.ReadAllBytes("module.o"), data => Input.Compiled(data)),
            "lookup" => Lookup(CountEach),
            "lookup_all" => Lookup((library, names) => library.GetAddresses(names).Length),
            "symbols" => Lookup((library, _) => library.GetSymbols().Sum(symbol => symbol.Name.Length)),
            "ir" => Linking(File.ReadAllText("short.ll"), text => Input.IR(text)),
            "assembly" => Linking(File.ReadAllText("module.s"), text => Input.Assembly(text)),
            "failure" => Lookup((_, _) => Fail()),
            "built_in" => Linking(File.ReadAllText("short.ll"), text => Input.IR(text), BuiltIn),
            "compile" => Compiling(File.ReadAllText("short.ll")),
            "tiered" => Linking(File.ReadAllText("short.ll"), text => Input.IR(text), Tiered),
            "optimize" => Linking(File.ReadAllText("short.ll"), text => Input.IR(text), Tiered, optimizes: true),
            "modules" or "lazy" => Namespaces.Modules(Keep(Namespaces.Create()), isLazy: measure == "lazy"),
            "define" => Namespaces.Defining(Keep(Namespaces.Create())),
            "space_lookup" => Namespaces.LookingUp(Keep(Namespaces.Create())),
            "space_life" => Namespaces.Life(File.ReadAllBytes("module.o"), File.ReadAllBytes("edited.o")),
            "image" => Using("module.o", file => new Image(file), image => image.Apply(0x10000, _ => 0x8000).Length),
            "relocations" => Using("module.o", file => new Image(file), image => image.Relocations.Sum(it => (long)it.Site)),
            "parse" => WithMap(StackMapFormat.Wasmtime, map => map.Count),
            "slots" => WithMap(StackMapFormat.Wasmtime, SumSlots),
            "find" => Find(SumEach),
            "find_all" => Find(SumAll),
            "parse_llvm" => WithMap(StackMapFormat.Llvm, map => map.Count),
            "roots" => WithMap(StackMapFormat.Llvm, SumWidths),
            "walk" => Walk(walk => walk.VisitRoots(slot => *(long*)slot.Address += 8)),
            "walk_all" => Walk(walk => walk.VisitReferences(MoveAll)),
            "add" => new(Keep(new Blocks()).AddAndFree),
            "assume" or "invalidate" => Keep(new Blocks()).Invalidating(timesAssuming: measure == "assume"),
            "retarget" => Keep(new Blocks()).Retargeting(),
            "patch" => Keep(new Blocks()).Patching(),
            "text" => WithListing(listing => listing.ToString().Length),
            "instructions" => WithListing(listing => listing.Instructions.Sum(it => it.Mnemonic.Length)),
            "diff" => Comparing(Side("module", 0x1000), Side("edited", 0x900000)),
            _ => throw new ArgumentException(measure),
        };
    }

    public static IEnumerable<string[]> Rows(string name) => File.ReadLines(name).Select(line => line.Split(' '));

    public static long Call(nint function) => ((delegate* unmanaged<long>)function)();

    private static T Keep<T>(T handle) where T : IDisposable => (T)(kept = handle);

    private static Library Linked(string name) => Keep(Engine.Link("module", [Input.File(name), Input.Process]));

    private static Work Linking<T>(T data, Func<T, Input> input, Engine? engine = null, bool optimizes = false) => new(() =>
    {
        using var library = (engine ?? Engine).Link("module", [input(data), Input.Process]);
        if (optimizes && library.Tier == Tier.First) library.Optimize();
        return Call(library["entry"]);
    });

    private static Work Compiling(string source) =>
        new(() => BuiltIn.Compile(Input.IR(source), out Compiler compiler).Length + (compiler == Compiler.BuiltIn ? 1 : 0));

    private static long Fail()
    {
        try
        {
            Engine.Lookup("module", "absent", out _);
            return 0;
        }
        catch (UndefinedSymbolException)
        {
            return 1;
        }
    }

    private static Work Lookup(Func<Library, string[], long> use)
    {
        var (library, names) = (Linked("module.o"), File.ReadAllLines("names.txt"));
        return new(() => use(library, names));
    }

    private static long CountEach(Library library, string[] names)
    {
        long found = 0;
        foreach (string name in names) found += library[name] != 0 ? 1 : 0;
        return found;
    }

    private static Work Using<T>(string name, Func<byte[], T> make, Func<T, long> use) where T : IDisposable
    {
        byte[] file = File.ReadAllBytes(name);
        return new(() =>
        {
            using T made = make(file);
            return use(made);
        });
    }

    private static Work WithMap(StackMapFormat format, Func<StackMap, long> use) =>
        Using($"{format}.map".ToLowerInvariant(), section => new StackMap(format, section), use);

    private static long SumSlots(StackMap map)
    {
        long sum = 0;
        foreach (Safepoint safepoint in map)
            foreach (nint slot in safepoint.GetSlots()) sum += slot;
        return sum;
    }

    private static long SumWidths(StackMap map)
    {
        long sum = 0;
        foreach (Safepoint safepoint in map)
            foreach (Root root in safepoint.GetRoots()) sum += root.Width;
        return sum;
    }

    private static Work Find(Func<StackMap, nint[], long> use)
    {
        var map = Keep(new StackMap(StackMapFormat.Wasmtime, File.ReadAllBytes("wasmtime.map")));
        nint[] pcs = [.. File.ReadLines("pcs.txt").Select(nint.Parse)];
        return new(() => use(map, pcs));
    }

    private static long SumEach(StackMap map, nint[] pcs)
    {
        ulong sum = 0;
        foreach (nint pc in pcs) sum += map.Find(pc)?.FrameSize ?? 0;
        return (long)sum;
    }

    private static long SumAll(StackMap map, nint[] pcs)
    {
        Safepoints found = map.FindAll(pcs);
        ulong sum = 0;
        for (int i = 0; i < found.Count; i++) sum += found[i]?.FrameSize ?? 0;
        return (long)sum;
    }

    private static void MoveAll(Span<ulong> references)
    {
        foreach (ref ulong reference in references) reference += 8;
    }

    [UnmanagedCallersOnly]
    private static void Collect(nint pc, nint sp, nint fp, nint end) =>
        onCollect!(new() { Pc = pc, StackPointer = sp, FramePointer = fp, StackEnd = end });

    private static Work Walk(Action<StackWalk> collect)
    {
        onCollect = collect;
        var (run, depth) = (Linked("gc.o")["run"], long.Parse(File.ReadAllText("depth.txt")));
        return new(() => ((delegate* unmanaged<long, delegate* unmanaged<nint, nint, nint, nint, void>, long>)run)(depth, &Collect));
    }

    private static Work WithListing(Func<Listing, long> use) => Using("module.code", code => Listing.Disassemble(Cpu.Host, code), use);

    private static CodeBuffer Side(string name, ulong address) =>
        new(Cpu.Host, new BufferPart(PartKind.Hot, File.ReadAllBytes($"{name}.code"), address)
        {
            Relocations = [.. Rows($"{name}.relocations").Select(row => new BufferRelocation(int.Parse(row[0]), 0, Symbol: row[1]))],
        });

    private static Work Comparing(CodeBuffer a, CodeBuffer b) => new(() =>
    {
        using Diff diff = Diff.Compare(a, b);
        return diff.Differences.Count;
    });
}
