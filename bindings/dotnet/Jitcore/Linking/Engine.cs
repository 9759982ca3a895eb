using System.Globalization;

namespace Jitcore;

/// <summary>Links libraries and finds them by name. Its libraries may outlive it.</summary>
public sealed unsafe class Engine : Handle
{
    private readonly Func<string, nint?>? resolver;

    internal Func<string, nint?>? Resolver => resolver;

    /// <summary>Creates an engine with no libraries.</summary>
    /// <exception cref="JitcoreException">An option is invalid.</exception>
    public Engine(EngineOptions? options = null)
    {
        using var arena = Arena.Rent();
        JitcoreOptions native = (options ?? new()).ToNative(arena);
        resolver = options?.Resolver;
        SetHandle((nint)Check(jitcore_engine_new(&native, out var error), error));
    }

    /// <summary>Links a library and runs its constructors.</summary>
    /// <param name="name">No other live library of this engine may have it.</param>
    /// <param name="inputs">Objects, IR, and the libraries to link against, in the order to search them.</param>
    /// <param name="imports">The symbols that the host defines.</param>
    /// <param name="exports">Symbols that must be defined. Each loads an archive member if need be.</param>
    /// <param name="addresses">Empty, or as long as <paramref name="exports"/>, to receive their addresses.</param>
    /// <param name="cancellationToken">Ends a compilation. Nothing is linked then.</param>
    /// <exception cref="JitcoreException">An input is bad, a symbol is undefined or defined twice, or the name is in use.</exception>
    public Library Link(
        string name,
        ReadOnlySpan<Input> inputs,
        ReadOnlySpan<Import> imports = default,
        ReadOnlySpan<string> exports = default,
        Span<nint> addresses = default,
        CancellationToken cancellationToken = default)
    {
        if (!addresses.IsEmpty && addresses.Length != exports.Length)
            throw new ArgumentException("There must be one address for each export.", nameof(addresses));
        using var arena = Arena.Rent();
        using var cancelling = new CancelScope(cancellationToken);
        using var scope = resolver is null ? null : new CallbackScope(resolver);
        JitcoreSymbol* given = arena.Convert(imports, static (import, arena) =>
            new JitcoreSymbol { name = arena.Text(import.Name), address = (ulong)import.Address });
        JitcoreSymbol* found = arena.Convert(exports, static (export, arena) => new JitcoreSymbol { name = arena.Text(export) });
        JitcoreLibrary* linked = jitcore_link(
            this, name, arena.Convert(inputs, Input.ToNative), (nuint)inputs.Length,
            given, (nuint)imports.Length, found, (nuint)exports.Length, out var error);

        var library = new Library(linked, name);
        scope?.Rethrow(error, library);
        Check(linked, error);
        for (int i = 0; i < addresses.Length; i++) addresses[i] = (nint)found[i].address;
        return library;
    }

    /// <summary>A new handle to a live library, and the address of one of its symbols.</summary>
    /// <exception cref="JitcoreException">There is no such library or symbol.</exception>
    public Library Lookup(string library, string symbol, out nint address)
    {
        ulong found;
        var kept = new Library(Check(jitcore_lookup(this, library, symbol, &found, out var error), error), library);
        address = (nint)found;
        return kept;
    }

    /// <summary>The ELF object that IR or assembly compiles to. Nothing is linked.</summary>
    /// <exception cref="JitcoreException">The input is invalid or needs a missing LLVM, or the time limit passes.</exception>
    public byte[] Compile(Input input) => Compile(input, out _);

    /// <summary>As <see cref="Compile(Input)"/>, until the token is cancelled.</summary>
    public byte[] Compile(Input input, CancellationToken cancellationToken) => Compile(input, out _, cancellationToken);

    /// <summary>As <see cref="Compile(Input)"/>, and also says which compiler made the object.</summary>
    public byte[] Compile(Input input, out Compiler compiler, CancellationToken cancellationToken = default)
    {
        using var cancelling = new CancelScope(cancellationToken);
        using var arena = Arena.Rent();
        JitcoreInput native = Input.ToNative(input, arena);
        JitcoreCompiled* compiled = Check(jitcore_compile(this, &native, out var error), error);
        try
        {
            compiler = (Compiler)jitcore_compiled_compiler(compiled);
            nuint length;
            byte* bytes = jitcore_compiled_bytes(compiled, &length);
            return new ReadOnlySpan<byte>(bytes, checked((int)length)).ToArray();
        }
        finally
        {
            jitcore_compiled_dispose(compiled);
        }
    }

    /// <summary>What IR is compiled for. This starts LLVM if need be.</summary>
    /// <exception cref="JitcoreException">There is no compiler, or it does not know the CPU or features.</exception>
    public CompileTarget GetTarget()
    {
        string Ask(uint property) => TakeText(Check(jitcore_engine_target(this, property, out var error), error));
        return new(
            Ask(JITCORE_PROPERTY_TRIPLE), Ask(JITCORE_PROPERTY_DATA_LAYOUT), Ask(JITCORE_PROPERTY_CPU), Ask(JITCORE_PROPERTY_FEATURES),
            int.Parse(Ask(JITCORE_PROPERTY_LLVM_VERSION), CultureInfo.InvariantCulture));
    }

    /// <inheritdoc/>
    protected override bool ReleaseHandle()
    {
        jitcore_engine_dispose((JitcoreEngine*)handle);
        return true;
    }
}
