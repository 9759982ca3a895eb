/// <summary>The CLR and jitcore both write to /tmp/perf-PID.map.</summary>
static class PerfTests
{
    private const int Rounds = 20;

    public static void TheMapKeepsTheNamesOfBoth()
    {
        // 3 is the map alone.
        string[] command = ["DOTNET_PerfMapEnabled=3", Environment.ProcessPath!, typeof(PerfTests).Assembly.Location, "--perf-child"];
        var (succeeded, process) = Tools.Run("env", command);
        if (!succeeded) throw new Exception(process);
        string path = $"/tmp/perf-{process}.map";
        string[] lines = File.ReadAllLines(path);
        File.Delete(path);
        File.Delete($"/tmp/perfinfo-{process}.map");
        for (int round = 0; round < Rounds; round++)
        {
            Equal(1, lines.Count(line => line.EndsWith($" linked{round}")));
            Equal(true, lines.Any(line => line.Contains($"managed{round}(")));
        }
        Equal("", string.Concat(lines.Where(line => !System.Text.RegularExpressions.Regex.IsMatch(line, "^(0x)?[0-9a-fA-F]+ [0-9a-f]+ ."))));
    }

    internal static int Child()
    {
        using var engine = new Engine(new EngineOptions { Perf = PerfOutputs.Map });
        for (int round = 0; round < Rounds; round++)
        {
            engine.Link($"library{round}", [Tools.Compile($"int linked{round}(void) {{ return 1; }}")]).Dispose();
            var method = new System.Reflection.Emit.DynamicMethod($"managed{round}", null, null);
            method.GetILGenerator().Emit(System.Reflection.Emit.OpCodes.Ret);
            method.CreateDelegate<Action>()();
        }
        Console.Write(Environment.ProcessId);
        return 0;
    }
}
