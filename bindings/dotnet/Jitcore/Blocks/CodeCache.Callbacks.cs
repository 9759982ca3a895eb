namespace Jitcore;

public sealed unsafe partial class CodeCache
{
    /// <summary>Calls the visitor once with the references to the host's objects, unless there are none.</summary>
    /// <param name="visitor">
    /// It may replace those that moved, while no thread runs their code. If it throws, what it had replaced is kept.
    /// </param>
    /// <param name="which">The references to visit.</param>
    /// <param name="owner">Whose they are. By default, the whole cache's.</param>
    public void VisitObjects(ObjectVisitor visitor, ObjectKinds which = ObjectKinds.All, Owner? owner = null)
    {
        ArgumentNullException.ThrowIfNull(visitor);
        using var scope = new CallbackScope(visitor);
        bool visited = jitcore_cache_visit_objects(this, IdOf(owner), (uint)which, &ObjectVisitors.Visit, null, out var error);
        scope.Rethrow(error);
        Check(visited, error);
    }

    private static CodeCache From(void* context) => (CodeCache)GCHandle.FromIntPtr((nint)context).Target!;

    [UnmanagedCallersOnly]
    private static void OnInvalidate(void* context, JitcoreInvalidated* blocks, nuint count)
    {
        try
        {
            CodeCache cache = From(context);
            cache.options.OnInvalidate!(Copy(blocks, count, it =>
                new InvalidatedBlock(it.block, cache.OwnerWith(it.owner), it.owner_value, it.bytecode_start, it.bytecode_end, it.version)));
        }
        catch (Exception exception)
        {
            CallbackScope.Keep(exception);
        }
    }

    [UnmanagedCallersOnly]
    private static void OnCompile(void* context, JitcoreStubCall* call)
    {
        CodeCache cache = From(context);
        try
        {
            cache.options.Compile!(new(cache, call));
        }
        catch (Exception exception)
        {
            if (!CallbackScope.Keep(exception)) cache.compileFailures.Enqueue(exception);
        }
    }
}

/// <summary>Given a copy of the references: to mark, read them; after compacting, replace those that moved.</summary>
public delegate void ObjectVisitor(Span<ulong> objects);

/// <summary>Where a cache keeps references to the host's objects.</summary>
[Flags]
public enum ObjectKinds : uint
{
    /// <summary>In code, including dead code that has not been reclaimed.</summary>
    Embedded = JITCORE_OBJECTS_EMBEDDED,
    /// <summary>Assumptions' keys. They belong to no one owner.</summary>
    Keys = JITCORE_OBJECTS_KEYS,
    /// <summary>Owners' values.</summary>
    Owners = JITCORE_OBJECTS_OWNERS,
    /// <summary>All three.</summary>
    All = Embedded | Keys | Owners,
}
