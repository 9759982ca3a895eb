namespace Jitcore;

/// <summary>A namespace's settings.</summary>
public sealed class NamespaceOptions
{
    /// <summary>Names it in messages. The default is <c>main</c>.</summary>
    public string? Name { get; init; }

    /// <summary>The code sees the names of these that are not hidden, in this order. They are kept alive.</summary>
    public IReadOnlyList<Namespace> Dependencies { get; init; } = [];

    /// <summary>Whether the code may use the symbols of the process.</summary>
    public bool SeesProcess { get; init; }

    /// <summary>Whether a module may define a function again, so that existing callers reach the new one.</summary>
    public bool IsRedefinable { get; init; }

    /// <summary>Whether a module may define any name again. Linked code keeps the definition that it has.</summary>
    public bool AllowsShadowing { get; init; }

    /// <summary>Whether only <see cref="Namespace.RunConstructors"/> runs them.</summary>
    public bool DefersConstructors { get; init; }

    /// <summary>Asked for each name that no module defines, before the dependencies and the process. It may add a module instead.</summary>
    public Func<string, nint?>? Resolver { get; init; }

    /// <summary>Gets the name and the error of a lazy call that failed. It gives a function to call in its place, or 0.</summary>
    public Func<string, JitcoreException, nint>? OnFailure { get; init; }

    internal uint Flags =>
        (SeesProcess ? JITCORE_NAMESPACE_PROCESS : 0)
        | (IsRedefinable ? JITCORE_NAMESPACE_REDEFINABLE : 0)
        | (AllowsShadowing ? JITCORE_NAMESPACE_SHADOWING : 0)
        | (DefersConstructors ? JITCORE_NAMESPACE_DEFER_CONSTRUCTORS : 0);
}

/// <summary>A name that a module defines.</summary>
/// <param name="Name">As the linker spells it.</param>
/// <param name="Address">Read only by <see cref="Namespace.Define"/>.</param>
/// <param name="Flags">What it is.</param>
public readonly record struct Definition(string Name, nint Address = 0, DefinitionFlags Flags = DefinitionFlags.None)
{
    internal static unsafe JitcoreDefinition ToNative(Definition definition, Arena arena) =>
        new() { name = arena.Text(definition.Name), address = (ulong)definition.Address, flags = (uint)definition.Flags };
}

/// <summary>What a definition is.</summary>
[Flags]
public enum DefinitionFlags : uint
{
    /// <summary>A strong definition of a variable or a constant.</summary>
    None = 0,
    /// <summary>Only a function can be called lazily, or redefined.</summary>
    Function = JITCORE_DEFINITION_FUNCTION,
    /// <summary>Weak, COMDAT or common: other modules may define it too.</summary>
    Weak = JITCORE_DEFINITION_WEAK,
    /// <summary>Dependent namespaces do not see it.</summary>
    Hidden = JITCORE_DEFINITION_HIDDEN,
}
