namespace Jitcore;

/// <summary>
/// Modules that see each other's names, and are compiled and linked as they are needed. Adding one gives its group, a number
/// by which it is removed. The garbage collector never releases a namespace, since it cannot tell whether an address is in use.
/// </summary>
public sealed unsafe class Namespace : Handle
{
    private readonly Func<string, nint?>? engineResolver;
    /// <summary>The keys of each group's suppliers. It is its own lock.</summary>
    private readonly Dictionary<ulong, List<ulong>> keys = [];
    private ulong lastKey;
    private JitcoreException? destructorFailure;

    /// <summary>Creates an empty namespace, whose modules the engine compiles and links.</summary>
    public Namespace(Engine engine, NamespaceOptions? options = null)
    {
        ArgumentNullException.ThrowIfNull(engine);
        options ??= new();
        (engineResolver, Callbacks) = (engine.Resolver, new(options));
        using var arena = Arena.Rent();
        Namespace[] others = [.. options.Dependencies];
        JitcoreNamespaceOptions native = new()
        {
            size = (nuint)sizeof(JitcoreNamespaceOptions),
            name = arena.Text(options.Name),
            dependencies = (JitcoreNamespace**)arena.Convert<Namespace, nint>(others, static (other, arena) => (nint)arena.Hold(other)),
            dependency_count = (nuint)others.Length,
            flags = options.Flags,
        };
        Callbacks.Register(&native);
        try
        {
            SetHandle((nint)Check(jitcore_namespace_new(engine, &native, out var error), error));
        }
        catch
        {
            Callbacks.Release();
            throw;
        }
        ReleaseOnlyOnDispose();
    }

    internal NamespaceCallbacks Callbacks { get; }

    /// <summary>Takes the names of an object, IR or assembly. It joins the group, or a new one if that is 0.</summary>
    /// <exception cref="JitcoreException">The input is bad, or a name is defined twice.</exception>
    public ulong Add(Input module, ulong group = 0, CancellationToken cancellationToken = default)
    {
        using var cancelling = new CancelScope(cancellationToken);
        using var arena = Arena.Rent();
        JitcoreInput native = Input.ToNative(module, arena);
        return Check(jitcore_namespace_add(this, &native, group, out var error), error);
    }

    /// <summary>Adds a module of names for the host's own addresses.</summary>
    public ulong Define(ReadOnlySpan<Definition> definitions, ulong group = 0)
    {
        using var arena = Arena.Rent();
        JitcoreDefinition* native = arena.Convert(definitions, Definition.ToNative);
        return Check(jitcore_namespace_define(this, native, (nuint)definitions.Length, group, out var error), error);
    }

    /// <summary>Adds a module whose content the supplier gives when one of the definitions is first needed.</summary>
    public ulong Declare(ReadOnlySpan<Definition> definitions, Func<Input> supplier, ulong group = 0, bool hasConstructors = false)
    {
        ArgumentNullException.ThrowIfNull(supplier);
        using var arena = Arena.Rent();
        JitcoreDefinition* native = arena.Convert(definitions, Definition.ToNative);
        ulong key = Interlocked.Increment(ref lastKey);
        Callbacks.Suppliers[key] = supplier;
        group = jitcore_namespace_declare(this, native, (nuint)definitions.Length, key, hasConstructors, group, out var error);
        if (group == 0) Callbacks.Suppliers.TryRemove(key, out _);
        else AddKeys(group, [key]);
        return Check(group, error);
    }

    /// <summary>Links the inputs now. Modules may then use what they define, shared libraries included.</summary>
    public void LinkAgainst(ReadOnlySpan<Input> inputs, CancellationToken cancellationToken = default)
    {
        using var cancelling = new CancelScope(cancellationToken);
        using var arena = Arena.Rent();
        using var scope = new CallbackScope(engineResolver);
        Finish(scope, jitcore_namespace_link_against(this, arena.Convert(inputs, Input.ToNative), (nuint)inputs.Length, out var error), error);
    }

    /// <summary>The address of a symbol, whose module is first compiled, linked and started. It is valid until that is removed.</summary>
    /// <exception cref="JitcoreException">A name is missing, or a module does not compile. A later lookup tries again.</exception>
    public nint Lookup(string symbol, CancellationToken cancellationToken = default)
    {
        using var cancelling = new CancelScope(cancellationToken);
        using var scope = new CallbackScope(engineResolver);
        ulong address;
        Finish(scope, jitcore_namespace_lookup(this, symbol, &address, null, out var error), error);
        return (nint)address;
    }

    /// <summary>As the other, with a library that keeps the address valid after that. It is null for an address of the host's.</summary>
    public nint Lookup(string symbol, out Library? library, CancellationToken cancellationToken = default)
    {
        using var cancelling = new CancelScope(cancellationToken);
        using var scope = new CallbackScope(engineResolver);
        ulong address;
        JitcoreLibrary* held = null;
        bool found = jitcore_namespace_lookup(this, symbol, &address, &held, out var error);
        library = held == null ? null : new(held, symbol);
        scope.Rethrow(error, library);
        Check(found, error);
        return (nint)address;
    }

    /// <summary>An address for a function, with nothing compiled. The first call does the lookup.</summary>
    public nint LookupLazy(string symbol)
    {
        ulong address;
        Check(jitcore_namespace_lookup_lazy(this, symbol, &address, null, out var error), error);
        return (nint)address;
    }

    /// <summary>Throws the errors of lazy calls that had no handler, and what callbacks threw during lazy calls, and forgets them.</summary>
    /// <exception cref="AggregateException">There were some.</exception>
    public void ThrowIfCallsFailed()
    {
        List<Exception> failures = [];
        while (Callbacks.Failures.TryDequeue(out Exception? failure)) failures.Add(failure);
        if (failures.Count != 0) throw new AggregateException(failures);
    }

    /// <summary>Whether a module defines the symbol.</summary>
    public bool Contains(string symbol) => jitcore_namespace_contains(this, symbol);

    /// <summary>Does for each module of the group what a lookup of one of its names would.</summary>
    public void Link(ulong group, CancellationToken cancellationToken = default)
    {
        using var cancelling = new CancelScope(cancellationToken);
        using var scope = new CallbackScope(engineResolver);
        Finish(scope, jitcore_namespace_link(this, group, out var error), error);
    }

    /// <summary>Links the modules that have constructors or destructors, and runs the constructors that have not run.</summary>
    public void RunConstructors(CancellationToken cancellationToken = default)
    {
        using var cancelling = new CancelScope(cancellationToken);
        using var scope = new CallbackScope(engineResolver);
        Finish(scope, jitcore_namespace_initialize(this, out var error), error);
    }

    /// <summary>Runs every module's destructors now, and leaves the code in place.</summary>
    public void RunDestructors() => Check(jitcore_namespace_finalize(this, out var error), error);

    /// <summary>Moves the modules of one group to another.</summary>
    public void Merge(ulong group, ulong into)
    {
        Check(jitcore_namespace_merge(this, group, into, out var error), error);
        if (TakeKeys(group) is { } moved) AddKeys(into, moved);
    }

    /// <summary>Frees the names of the group's modules at once, and their code when nothing uses it.</summary>
    /// <exception cref="JitcoreException">A destructor threw. The modules are removed all the same.</exception>
    public void Remove(ulong group)
    {
        List<ulong>? unused = TakeKeys(group);
        bool succeeded = jitcore_namespace_remove(this, group, out var error);
        unused?.ForEach(key => Callbacks.Suppliers.TryRemove(key, out _));
        Check(succeeded, error);
    }

    /// <summary>Disposes of this handle, and reports what <see cref="SafeHandle.Dispose()"/> may not.</summary>
    /// <exception cref="JitcoreException">A destructor threw. The handle is released all the same.</exception>
    public void Release()
    {
        Dispose();
        if (Interlocked.Exchange(ref destructorFailure, null) is { } failure) throw failure;
    }

    /// <inheritdoc/>
    protected override bool ReleaseHandle()
    {
        if (!jitcore_namespace_dispose((JitcoreNamespace*)handle, out var error)) destructorFailure = TakeFailure(error);
        Callbacks.Release();
        return true;
    }

    private static void Finish(CallbackScope scope, bool succeeded, sbyte* error)
    {
        scope.Rethrow(error);
        Check(succeeded, error);
    }

    private void AddKeys(ulong group, List<ulong> more)
    {
        lock (keys)
        {
            if (!keys.TryAdd(group, more)) keys[group].AddRange(more);
        }
    }

    private List<ulong>? TakeKeys(ulong group)
    {
        lock (keys) return keys.Remove(group, out var taken) ? taken : null;
    }
}
