using System.Diagnostics;

static class Tools
{
    public static string InCheckout(string path) =>
        Path.Combine(Environment.GetEnvironmentVariable("JITCORE_CHECKOUT") ?? throw new Exception("JITCORE_CHECKOUT is not set"), path);

    /// <summary>The program's output, errors included, and whether it succeeded.</summary>
    public static (bool Succeeded, string Output) Run(string program, string[] arguments, string input = "")
    {
        using var process = Process.Start(
            new ProcessStartInfo(program, arguments) { RedirectStandardInput = true, RedirectStandardOutput = true, RedirectStandardError = true })!;
        Task<string> output = process.StandardOutput.ReadToEndAsync(), errors = process.StandardError.ReadToEndAsync();
        process.StandardInput.Write(input);
        process.StandardInput.Close();
        process.WaitForExit();
        return (process.ExitCode == 0, output.Result + errors.Result);
    }

    /// <summary>The path of a new object, in the working folder.</summary>
    public static string CompileToFile(string source, string language = "c")
    {
        string path = Path.GetFullPath($"{Guid.NewGuid():N} é.o");
        var (succeeded, output) = Run("cc", ["-O1", "-fPIC", "-Wall", "-Wextra", "-Werror", "-c", "-o", path, "-x", language, "-"], source);
        return succeeded ? path : throw new Exception(output);
    }

    public static Input Compile(string source, string language = "c") => Input.Compiled(File.ReadAllBytes(CompileToFile(source, language)));

    public static unsafe long Call(nint function, long argument = 0) => ((delegate* unmanaged<long, long>)function)(argument);

    public static void CollectGarbage()
    {
        GC.Collect(2, GCCollectionMode.Forced, blocking: true, compacting: true);
        GC.WaitForPendingFinalizers();
    }
}
