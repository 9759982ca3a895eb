/// <summary>A library that is still loaded at exit, whose destructor calls managed code.</summary>
static unsafe class ExitTests
{
    public static void AfterMainReturns() => RunChild("return");

    public static void AfterEnvironmentExit() => RunChild("exit");

    public static void WhenOnlyADependentKeepsIt() => RunChild("dependent");

    public static void AfterItsDestructorsWereRun() => RunChild("early");

    internal static int Child(string scenario)
    {
        using var engine = new Engine();
        Library library = engine.Link(
            "base",
            [Tools.Compile("void leave(void); __attribute__((destructor)) static void destroy(void) { leave(); }")],
            [new("leave", (delegate* unmanaged<void>)&Leave)]);
        if (scenario == "exit") Environment.Exit(0);
        if (scenario == "early") library.RunDestructors();
        if (scenario == "dependent")
        {
            engine.Link("user", [Input.Library("base"), Tools.Compile("int unused;")]);
            library.Dispose();
        }
        return 0;
    }

    [UnmanagedCallersOnly]
    private static void Leave() => Console.Write("left");

    private static void RunChild(string scenario) =>
        Equal((true, "left"), Tools.Run(Environment.ProcessPath!, [typeof(ExitTests).Assembly.Location, "--child", scenario]));
}
