namespace Jitcore;

/// <summary>What a library is linked from. Bytes are not copied, and a label names the input in messages.</summary>
public sealed class Input
{
    private readonly uint kind;
    private readonly ReadOnlyMemory<byte> data;
    private readonly string? label;

    private Input(uint kind, ReadOnlyMemory<byte> data, string? label) => (this.kind, this.data, this.label) = (kind, data, label);

    private Input(uint kind, string text, string? label) : this(kind, CString.Strict.GetBytes(text), label) { }

    /// <summary>Lets the code see the symbols of the process.</summary>
    public static Input Process { get; } = new(JITCORE_INPUT_PROCESS, ReadOnlyMemory<byte>.Empty, null);

    /// <summary>LLVM IR as text.</summary>
    public static Input IR(string text, string? label = null) => new(JITCORE_INPUT_IR, text, label);

    /// <summary>LLVM IR as bitcode or UTF-8 text.</summary>
    public static Input IR(ReadOnlyMemory<byte> bytes, string? label = null) => new(JITCORE_INPUT_IR, bytes, label);

    /// <summary>Assembly for this CPU, in GNU syntax.</summary>
    public static Input Assembly(string text, string? label = null) => new(JITCORE_INPUT_ASSEMBLY, text, label);

    /// <summary>The bytes of an ELF object or an archive.</summary>
    public static Input Compiled(ReadOnlyMemory<byte> bytes, string? label = null) => new(JITCORE_INPUT_OBJECT, bytes, label);

    /// <summary>The path of an object, an archive, a shared library, or a .ll, .bc or .s file; or a soname.</summary>
    public static Input File(string path) => new(JITCORE_INPUT_FILE, path, null);

    /// <summary>A live library of the same engine, to link against and keep alive.</summary>
    public static Input Library(string name) => new(JITCORE_INPUT_LIBRARY, name, null);

    internal static unsafe JitcoreInput ToNative(Input input, Arena arena)
    {
        ArgumentNullException.ThrowIfNull(input);
        return new() { kind = input.kind, data = arena.Pin(input.data), len = (nuint)input.data.Length, label = arena.Text(input.label) };
    }
}

/// <summary>A symbol that the host defines.</summary>
/// <param name="Name">As the linker spells it.</param>
/// <param name="Address">
/// It must outlive the library. For a managed function, take the address of an <see cref="UnmanagedCallersOnlyAttribute"/>
/// method, which must not throw.
/// </param>
public readonly record struct Import(string Name, nint Address)
{
    /// <summary>Imports a pointer or a function pointer.</summary>
    public unsafe Import(string name, void* address) : this(name, (nint)address) { }
}
