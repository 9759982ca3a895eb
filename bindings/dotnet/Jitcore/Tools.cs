namespace Jitcore;

/// <summary>Which code debuggers are told of.</summary>
public enum DebuggerMode : uint
{
    /// <summary>Code that has debug information, and all that is added while one is attached. JITCORE_DEBUGGER overrides it.</summary>
    Auto = JITCORE_DEBUGGER_AUTO,
    /// <summary>All code, for a debugger that attaches later or reads a core file.</summary>
    Always = JITCORE_DEBUGGER_ALWAYS,
    /// <summary>None, which saves copying the debug information.</summary>
    Never = JITCORE_DEBUGGER_NEVER,
}

/// <summary>The files that tell perf about code.</summary>
[Flags]
public enum PerfOutputs : uint
{
    /// <summary>Neither.</summary>
    None = 0,
    /// <summary>Names, in /tmp/perf-PID.map.</summary>
    Map = JITCORE_PERF_MAP,
    /// <summary>Code, in jit-PID.dump, for <c>perf inject --jit</c>.</summary>
    Jitdump = JITCORE_PERF_JITDUMP,
}
