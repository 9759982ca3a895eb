using System.Collections.Concurrent;

namespace Jitcore;

/// <summary>
/// Answers for one namespace. Its context is a number, since a stub that a library holds may call when the namespace has gone.
/// </summary>
internal sealed unsafe class NamespaceCallbacks(NamespaceOptions options)
{
    private static readonly ConcurrentDictionary<nint, NamespaceCallbacks> Live = new();
    private static long lastId;

    private readonly NamespaceOptions options = options;
    private readonly nint id = (nint)Interlocked.Increment(ref lastId);
    private readonly NamespaceCallbacks[] dependencies = [.. options.Dependencies.Select(it => it.Callbacks)];
    private int users = 1;

    public ConcurrentDictionary<ulong, Func<Input>> Suppliers { get; } = new();

    public ConcurrentQueue<Exception> Failures { get; } = new();

    /// <summary>Keeps these callbacks, and the dependencies', until <see cref="Release"/>.</summary>
    public void Register(JitcoreNamespaceOptions* native)
    {
        Live[id] = this;
        foreach (NamespaceCallbacks dependency in dependencies) Interlocked.Increment(ref dependency.users);
        native->context = (void*)id;
        native->resolver = options.Resolver is null ? null : &Resolve;
        native->supplier = &Supply;
        native->on_failure = &OnFailure;
    }

    public void Release()
    {
        if (Interlocked.Decrement(ref users) != 0) return;
        Live.TryRemove(id, out _);
        foreach (NamespaceCallbacks dependency in dependencies) dependency.Release();
    }

    private void Keep(Exception exception)
    {
        if (!CallbackScope.Keep(exception)) Failures.Enqueue(exception);
    }

    [UnmanagedCallersOnly]
    private static uint Resolve(void* context, sbyte* name, ulong* address)
    {
        if (!Live.TryGetValue((nint)context, out var self)) return JITCORE_RESOLVED_FAILURE;
        try
        {
            nint? found = self.options.Resolver!(Text(name));
            *address = (ulong)(found ?? 0);
            return found.HasValue ? JITCORE_RESOLVED_ADDRESS : JITCORE_RESOLVED_NOTHING;
        }
        catch (Exception exception)
        {
            self.Keep(exception);
            return JITCORE_RESOLVED_FAILURE;
        }
    }

    [UnmanagedCallersOnly]
    private static void Supply(void* context, ulong key, JitcoreSupply* request)
    {
        if (!Live.TryGetValue((nint)context, out var self) || !self.Suppliers.TryGetValue(key, out var supplier)) return;
        try
        {
            Input content = supplier();
            using var arena = Arena.Rent();
            JitcoreInput native = Input.ToNative(content, arena);
            Check(jitcore_supply(request, &native, out var error), error);
        }
        catch (Exception exception)
        {
            self.Keep(exception);
        }
    }

    [UnmanagedCallersOnly]
    private static ulong OnFailure(void* context, sbyte* name, sbyte* message)
    {
        if (!Live.TryGetValue((nint)context, out var self)) return 0;
        try
        {
            var error = JitcoreException.From(message);
            return (ulong)(self.options.OnFailure ?? throw error)(Text(name), error);
        }
        catch (Exception exception)
        {
            self.Keep(exception);
            return 0;
        }
    }
}
