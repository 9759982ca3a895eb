namespace Jitcore;

/// <summary>An engine's settings.</summary>
public sealed record EngineOptions
{
    /// <summary>
    /// Asked last for each missing symbol; null means that it has none. It runs on the linking thread and may itself
    /// link. What it throws comes out of <see cref="Engine.Link"/>.
    /// </summary>
    public Func<string, nint?>? Resolver { get; init; }

    /// <summary>A major version, or the path or soname of libLLVM; <c>none</c> forbids LLVM. The default is the newest installed.</summary>
    public string? Llvm { get; init; }

    /// <summary>A library to add to the search for the newest LLVM, such as one that comes with the application.</summary>
    public string? ExtraLlvm { get; init; }

    /// <summary>A pipeline to run on IR, written as for <c>opt -passes</c>. By default none runs.</summary>
    public string? Passes { get; init; }

    /// <summary>The CPU to generate code for. The default is this machine's.</summary>
    public string? Cpu { get; init; }

    /// <summary>Changes to the CPU's features, such as <c>+avx2,-fma</c>.</summary>
    public string? Features { get; init; }

    /// <summary>Which compiler works, and how hard.</summary>
    public Level Level { get; init; }

    /// <summary>How long one input may take to compile. The default is ten minutes.</summary>
    public TimeSpan? TimeLimit { get; init; }

    /// <summary>Which code debuggers are told of.</summary>
    public DebuggerMode Debugger { get; init; }

    /// <summary>What to write for perf, in addition to what the JITCORE_PERF variable asks for.</summary>
    public PerfOutputs Perf { get; init; }

    internal unsafe JitcoreOptions ToNative(Arena arena) => new()
    {
        size = (nuint)sizeof(JitcoreOptions),
        resolver = Resolvers.For(Resolver),
        llvm = arena.Text(Llvm),
        extra_llvm = arena.Text(ExtraLlvm),
        passes = arena.Text(Passes),
        cpu = arena.Text(Cpu),
        features = arena.Text(Features),
        level = (uint)Level,
        debugger = (uint)Debugger,
        perf = (uint)Perf,
        compile_time_limit_ms = TimeLimit switch
        {
            null => 0,
            { Ticks: > 0 } limit => uint.CreateSaturating(Math.Ceiling(limit.TotalMilliseconds)),
            { } limit when limit == Timeout.InfiniteTimeSpan => uint.MaxValue,
            _ => throw new ArgumentOutOfRangeException(nameof(TimeLimit), TimeLimit, "The limit must be positive."),
        },
    };
}

/// <summary>Which compiler works, and how hard.</summary>
public enum Level : uint
{
    /// <summary>LLVM at <see cref="O2"/> if it is found, and otherwise the built-in compiler.</summary>
    Default = 0,
    /// <summary>The built-in compiler, and LLVM as <c>llc -O0</c> for what that declines.</summary>
    O0 = JITCORE_LEVEL_O0,
    /// <summary>As <c>llc -O1</c>.</summary>
    O1 = JITCORE_LEVEL_O1,
    /// <summary>As <c>llc -O2</c>.</summary>
    O2 = JITCORE_LEVEL_O2,
    /// <summary>As <c>llc -O3</c>.</summary>
    O3 = JITCORE_LEVEL_O3,
    /// <summary>The built-in compiler at once, and LLVM at <see cref="O2"/> once a library is hot.</summary>
    Tiered = JITCORE_LEVEL_TIERED,
}

/// <summary>The compiler that made an object.</summary>
public enum Compiler : uint
{
    /// <summary>jitcore's own.</summary>
    BuiltIn = JITCORE_COMPILER_BUILT_IN,
    /// <summary>LLVM.</summary>
    Llvm = JITCORE_COMPILER_LLVM,
}

/// <summary>What an engine compiles IR for, as LLVM spells it.</summary>
/// <param name="Triple">For a module's <c>target triple</c>.</param>
/// <param name="DataLayout">For a module's <c>target datalayout</c>.</param>
/// <param name="Cpu">The CPU that code is generated for.</param>
/// <param name="Features">The features that are added to and taken from that CPU's.</param>
/// <param name="LlvmVersion">The major version of the LLVM in use, or 0 if there is none.</param>
public sealed record CompileTarget(string Triple, string DataLayout, string Cpu, string Features, int LlvmVersion);
