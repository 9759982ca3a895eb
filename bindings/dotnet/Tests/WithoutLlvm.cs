using static Tools;

/// <summary>scripts/suites/dotnet runs this where no LLVM can be found.</summary>
static class WithoutLlvm
{
    public static int Run()
    {
        using var engine = new Engine();
        True(engine.GetTarget() is { LlvmVersion: 0 });
        using Library library = engine.Link("a", [Input.IR("define i64 @next(i64 %n) { %m = add i64 %n, 1  ret i64 %m }")]);
        Equal(42L, Call(library["next"], 41));
        return 0;
    }
}
