using static Tools;

static unsafe class NamespaceTests
{
    private static readonly Input Entry = Compile("long f(long); long entry(long n) { return f(n) + 1; }");
    private static readonly Input Five = Compile("long f(long n) { return n + 5; }");

    [UnmanagedCallersOnly]
    private static long Twice(long n) => n * 2;

    private static nint TwiceAddress => (nint)(delegate* unmanaged<long, long>)&Twice;

    public static void ModulesComeAndGo()
    {
        using var engine = new Engine();
        using var space = new Namespace(engine, new() { Name = "top" });
        ulong first = space.Add(Entry);
        Throws<JitcoreException>(() => space.Link(first), "f, used by entry");
        ulong second = space.Define([new("f", TwiceAddress)]);
        nint entry = space.Lookup("entry", out Library? library);
        space.Merge(first, second);
        space.Remove(second);
        True(!space.Contains("f"));
        Throws<JitcoreException>(() => space.Lookup("entry"), "'top' does not define 'entry'");
        space.Release();
        using (library) Equal(7, Call(entry, 3));
    }

    public static void ADependencyAnswersAfterItsHandleHasGone()
    {
        using var engine = new Engine();
        int asked = 0;
        var first = new Namespace(engine, new() { Resolver = _ => asked++ == 0 ? throw new PlannedException() : TwiceAddress });
        using var space = new Namespace(engine, new() { Dependencies = [first], SeesProcess = true });
        first.Dispose();
        CollectGarbage();
        space.LinkAgainst([Five]);
        space.Add(Entry);
        Throws<PlannedException>(() => space.Lookup("entry"));
        Equal(7, Call(space.Lookup("entry"), 3));
    }

    public static void LazyCallsReportTheirFailures()
    {
        using var engine = new Engine();
        using var space = new Namespace(engine);
        int supplies = 0;
        space.Declare([new("f", Flags: DefinitionFlags.Function)], () => supplies++ == 0 ? throw new PlannedException() : Five);
        nint lazy = space.LookupLazy("f");
        Equal((0, 0L), (supplies, Call(lazy, 1)));
        True(Throws<AggregateException>(space.ThrowIfCallsFailed).InnerException is PlannedException);
        Equal((6L, 7L, 2), (Call(lazy, 1), Call(lazy, 2), supplies));
        space.ThrowIfCallsFailed();

        using var handled = new Namespace(engine, new() { OnFailure = (name, _) => name == "entry" ? TwiceAddress : 0 });
        handled.Add(Entry);
        Equal(8, Call(handled.LookupLazy("entry"), 4));
    }

    public static void ShadowingLeavesLinkedCodeAlone()
    {
        using var engine = new Engine();
        using var space = new Namespace(engine, new() { AllowsShadowing = true });
        space.Add(Five);
        space.Add(Entry);
        nint entry = space.Lookup("entry");
        space.Define([new("f", TwiceAddress)]);
        Equal((7L, 2L), (Call(entry, 1), Call(space.Lookup("f"), 1)));
    }

    public static void ConstructorsCanBeDeferred()
    {
        using var engine = new Engine();
        using var space = new Namespace(engine, new() { DefersConstructors = true });
        space.Add(Compile("long state; __attribute__((constructor)) void up(void) { state = 1; } __attribute__((destructor)) void down(void) { state = 2; }"));
        long* state = (long*)space.Lookup("state");
        Equal(0, *state);
        space.RunConstructors();
        Equal(1, *state);
        space.RunDestructors();
        Equal(2, *state);
    }
}
