namespace Jitcore;

/// <summary>The assumptions of a block that is being compiled. Disposing of it discards it, unless it was published.</summary>
public sealed unsafe class Draft : IDisposable
{
    private readonly CodeCache cache;
    private readonly ulong id;
    private bool finished;

    internal Draft(CodeCache cache, ulong id) => (this.cache, this.id) = (cache, id);

    /// <summary>
    /// Makes the block depend on a fact. Call it before reading the fact: from then on, an invalidation of it either
    /// makes publishing fail or invalidates the block.
    /// </summary>
    public void Assume(AssumptionKind kind, ulong key)
    {
        cache.RequireSame(kind.Cache);
        Check(jitcore_draft_assume(cache, id, kind.Id, key, out var error), error);
    }

    /// <summary>Places the block and makes it runnable. A failure changes nothing.</summary>
    /// <exception cref="RefusedException">An assumption has been invalidated, the code limit is reached, or the code is malformed.</exception>
    public Block Publish(in Code code)
    {
        Block block = cache.Publish(id, code);
        finished = true;
        return block;
    }

    /// <inheritdoc/>
    public void Dispose()
    {
        if (finished || cache.IsClosed) return;
        finished = true;
        Check(jitcore_draft_discard(cache, id, out var error), error);
    }
}

/// <summary>A family of facts that blocks can assume, such as "this method is not redefined". A key picks one out.</summary>
public readonly unsafe record struct AssumptionKind
{
    internal readonly CodeCache Cache;
    internal readonly uint Id;

    internal AssumptionKind(CodeCache cache, uint id) => (Cache, Id) = (cache, id);

    /// <summary>
    /// Invalidates the blocks and drafts that assume a key, and returns the number of blocks. Other threads may be
    /// running them; when this returns, none enters them or passes their resume points.
    /// </summary>
    public long Invalidate(ulong key)
    {
        AssumptionKind self = this;
        return CodeCache.Invalidate((count, error) => jitcore_invalidate_key(self.Cache, self.Id, key, count, out *error));
    }

    /// <summary>As <see cref="Invalidate"/>, for every key.</summary>
    public long InvalidateAll()
    {
        AssumptionKind self = this;
        return CodeCache.Invalidate((count, error) => jitcore_invalidate_kind(self.Cache, self.Id, count, out *error));
    }
}

/// <summary>A block or a stub was not placed.</summary>
/// <param name="message">The cause.</param>
/// <param name="refusal">The kind of cause.</param>
public class RefusedException(string message, Refusal refusal) : JitcoreException(message)
{
    /// <summary>The kind of cause, which says what to do next.</summary>
    public Refusal Refusal { get; } = refusal;

    /// <summary>Takes the message of a call that places code. Such a call throws this class, whatever the kind is.</summary>
    internal static unsafe RefusedException Take(sbyte* error)
    {
        JitcoreException failure = TakeFailure(error);
        return failure as RefusedException ?? new(failure.Message, Refusal.Other) { Kind = failure.Kind };
    }
}

/// <summary>Why a block or a stub was not placed.</summary>
public enum Refusal : uint
{
    /// <summary>It was placed.</summary>
    None = JITCORE_REFUSAL_NONE,
    /// <summary>The code limit is reached. Invalidate or free something, reclaim, and try again.</summary>
    CodeLimit = JITCORE_REFUSAL_CODE_LIMIT,
    /// <summary>An assumption, or a block that is a target, has been invalidated. Compile again.</summary>
    Invalidated = JITCORE_REFUSAL_INVALIDATED,
    /// <summary>A block, draft, owner or stub has gone.</summary>
    Stale = JITCORE_REFUSAL_STALE,
    /// <summary>Any other failure.</summary>
    Other = JITCORE_REFUSAL_OTHER,
}
