namespace Jitcore;

/// <summary>A cache's sizes, and its counts of events since the last reset.</summary>
public sealed record CacheTotals
{
    private readonly JitcoreCacheTotals native;

    internal CacheTotals(JitcoreCacheTotals native) => this.native = native;

    /// <summary>The most that inline and outlined bytes may add up to.</summary>
    public long CodeLimit => (long)native.code_limit;

    /// <summary>Memory taken by inline code and stubs, with padding and dead code.</summary>
    public long InlineBytes => (long)native.inline_bytes;

    /// <summary>Memory taken by outlined code, likewise.</summary>
    public long OutlinedBytes => (long)native.outlined_bytes;

    /// <summary>Memory taken by the bookkeeping.</summary>
    public long MetadataBytes => (long)native.metadata_bytes;

    /// <summary>Valid blocks.</summary>
    public long LiveBlocks => (long)native.live_blocks;

    /// <summary>Blocks and stubs that wait to be reclaimed.</summary>
    public long DeadBlocks => (long)native.dead_blocks;

    /// <summary>Stubs that have not been freed.</summary>
    public long Stubs => (long)native.stubs;

    /// <summary>Owners that have not been freed.</summary>
    public long Owners => (long)native.owners;

    /// <summary>Pairs of a block or draft and a key that it assumes.</summary>
    public long Assumptions => (long)native.assumptions;

    /// <summary>Keys that something assumes.</summary>
    public long AssumedKeys => (long)native.assumed_keys;

    /// <summary>Blocks published.</summary>
    public long PublishedBlocks => (long)native.published_blocks;

    /// <summary>Blocks invalidated, for any cause.</summary>
    public long InvalidatedBlocks => (long)native.invalidated_blocks;

    /// <summary>Blocks and stubs whose memory was freed.</summary>
    public long FreedBlocks => (long)native.freed_blocks;

    /// <summary>The sum of the side exits' counters.</summary>
    public long SideExits => (long)native.side_exits;

    /// <summary>The sum of the counters of instructions run in compiled code.</summary>
    public long CompiledInstructions => (long)native.compiled_instructions;

    /// <summary>The sum of the counters of instructions run in the interpreter.</summary>
    public long InterpretedInstructions => (long)native.interpreted_instructions;

    /// <summary>The share of instructions that ran in compiled code, from 0 to 1.</summary>
    public double CompiledShare => native.compiled_share;
}
