namespace Jitcore;

public sealed unsafe partial class CodeCache
{
    /// <summary>The counter of this name and kind, which starts at 0 and lasts as long as the cache.</summary>
    public Counter GetCounter(string name, CounterKind kind = CounterKind.Plain) =>
        new(this, (nint)Check(jitcore_counter(this, (uint)kind, name, out var error), error));

    /// <summary>The cache's sizes, and its counts of events since the last reset.</summary>
    public CacheTotals GetTotals()
    {
        var totals = new JitcoreCacheTotals { size = (nuint)sizeof(JitcoreCacheTotals) };
        Check(jitcore_cache_totals(this, &totals, out var error), error);
        return new(totals);
    }

    /// <summary>All the statistics as text, with the <paramref name="topExits"/> commonest reasons for side exits.</summary>
    public string GetReport(ReportFormat format = ReportFormat.Table, int topExits = 20)
    {
        ArgumentOutOfRangeException.ThrowIfNegative(topExits);
        return TakeText(Check(jitcore_cache_report(this, (uint)format, (nuint)topExits, out var error), error));
    }

    /// <summary>Sets the counters, and the counts of events, to 0.</summary>
    public void ResetStatistics() => jitcore_cache_reset_statistics(this);
}

/// <summary>A 64-bit count that the host and its emitted code can both add to.</summary>
public readonly unsafe record struct Counter
{
    internal readonly CodeCache Cache;

    internal Counter(CodeCache cache, nint address) => (Cache, Address) = (cache, address);

    /// <summary>Where it is. A <see cref="ReferenceKind.Relative"/> always reaches it.</summary>
    public nint Address { get; }

    /// <summary>The count.</summary>
    public long Value
    {
        get
        {
            using var lease = new Lease(Cache);
            return Volatile.Read(ref *(long*)Address);
        }
    }

    /// <summary>Adds to it atomically.</summary>
    public void Add(long amount = 1)
    {
        using var lease = new Lease(Cache);
        Interlocked.Add(ref *(long*)Address, amount);
    }
}

/// <summary>What a counter counts.</summary>
public enum CounterKind : uint
{
    /// <summary>Anything.</summary>
    Plain = JITCORE_COUNTER_PLAIN,
    /// <summary>Side exits. Its name is the reason.</summary>
    SideExit = JITCORE_COUNTER_SIDE_EXIT,
    /// <summary>Instructions run in compiled code.</summary>
    CompiledInstructions = JITCORE_COUNTER_COMPILED_INSTRUCTIONS,
    /// <summary>Instructions run in the interpreter.</summary>
    InterpretedInstructions = JITCORE_COUNTER_INTERPRETED_INSTRUCTIONS,
}

/// <summary>The form of a report.</summary>
public enum ReportFormat : uint
{
    /// <summary>An aligned table for people.</summary>
    Table = JITCORE_REPORT_TABLE,
    /// <summary>One JSON object.</summary>
    Json = JITCORE_REPORT_JSON,
}
