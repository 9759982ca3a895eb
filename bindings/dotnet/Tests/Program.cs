// Runs each public static method of each class named *Tests. An argument keeps only those whose names contain it.
// scripts/suites/dotnet sets JITCORE_CHECKOUT, for the tests that read the header and the sources.

using System.Reflection;

if (args is ["--child", var scenario]) return ExitTests.Child(scenario);
if (args is ["--perf-child"]) return PerfTests.Child();
if (args is ["--without-llvm"]) return WithoutLlvm.Run();

int passed = 0, failed = 0;
foreach (Type type in Assembly.GetExecutingAssembly().GetTypes().Where(type => type.Name.EndsWith("Tests")))
{
    foreach (MethodInfo test in type.GetMethods(BindingFlags.Public | BindingFlags.Static))
    {
        string name = $"{type.Name}.{test.Name}";
        if (args is [var filter] && !name.Contains(filter)) continue;
        if (type.IsDefined(typeof(EmitsX64Attribute)) && RuntimeInformation.ProcessArchitecture != Architecture.X64)
        {
            File.AppendAllText(Environment.GetEnvironmentVariable("JITCORE_SKIP_LOG") ?? "/dev/null", $".NET {name}: needs x86-64\n");
            continue;
        }
        try
        {
            test.CreateDelegate<Action>()();
            passed++;
        }
        catch (Exception exception)
        {
            Console.WriteLine($"FAILED {name}: {exception}");
            failed++;
        }
    }
}
Console.WriteLine($"{passed} passed, {failed} failed");
return failed == 0 && passed != 0 ? 0 : 1;

/// <summary>The tests run x86-64 code that they spell out.</summary>
[AttributeUsage(AttributeTargets.Class)]
sealed class EmitsX64Attribute : Attribute;
