namespace Jitcore;

/// <summary>One value that a collector must know about.</summary>
/// <param name="Kind">What it holds.</param>
/// <param name="Place">Where it is.</param>
/// <param name="Base">Where its base is: the same place, unless it is derived.</param>
/// <param name="Width">In bytes: 4 or 8.</param>
public readonly record struct Root(RootKind Kind, Place Place, Place Base, int Width)
{
    internal static Root From(JitcoreRoot it) => new((RootKind)it.kind, Place.From(it.place), Place.From(it.@base), (int)it.width);
}

/// <summary>Where a root is kept.</summary>
/// <param name="Kind">In the register, or indirectly at the register plus the offset.</param>
/// <param name="Register">A DWARF number, or <see cref="StackPointer"/>.</param>
/// <param name="Offset">In bytes.</param>
public readonly record struct Place(LocationKind Kind, int Register, long Offset)
{
    /// <summary>In place of a DWARF number: the stack pointer of a Wasmtime frame.</summary>
    public const int StackPointer = (int)JITCORE_REGISTER_SP;

    internal static Place From(JitcorePlace it) => new((LocationKind)it.kind, (int)it.dwarf_register, it.offset);
}

/// <summary>A location or a live-out of an LLVM record.</summary>
/// <param name="Kind">How to find the value.</param>
/// <param name="Size">In bytes.</param>
/// <param name="Register">A DWARF number.</param>
/// <param name="Value">An offset or a constant.</param>
public readonly record struct Location(LocationKind Kind, int Size, int Register, long Value)
{
    internal static Location From(JitcoreLocation it) => new((LocationKind)it.kind, it.size, it.dwarf_register, it.value);
}

/// <summary>How a statepoint's locations divide: three constants, deopt values, (base, derived) pairs, then allocas.</summary>
/// <param name="CallingConvention">LLVM's number for the callee's.</param>
/// <param name="Flags">Bit 0 marks a GC transition, and bit 1 deopt values that are live only on entry.</param>
/// <param name="DeoptCount">One location each.</param>
/// <param name="PairCount">Two locations each.</param>
/// <param name="AllocaCount">One location each.</param>
public readonly record struct Statepoint(uint CallingConvention, uint Flags, int DeoptCount, int PairCount, int AllocaCount);

/// <summary>What a root holds.</summary>
public enum RootKind : uint
{
    /// <summary>A reference to an object, or null.</summary>
    Reference = JITCORE_ROOT_REFERENCE,
    /// <summary>A pointer that keeps its distance from its base when the object moves.</summary>
    Derived = JITCORE_ROOT_DERIVED,
    /// <summary>The start of an alloca that holds references.</summary>
    Alloca = JITCORE_ROOT_ALLOCA,
}

/// <summary>How to find a value.</summary>
public enum LocationKind : uint
{
    /// <summary>It is in the register.</summary>
    Register = JITCORE_LOCATION_REGISTER,
    /// <summary>It is the register plus the offset: the address of an alloca.</summary>
    Direct = JITCORE_LOCATION_DIRECT,
    /// <summary>It is stored at the register plus the offset.</summary>
    Indirect = JITCORE_LOCATION_INDIRECT,
    /// <summary>It is the constant.</summary>
    Constant = JITCORE_LOCATION_CONSTANT,
    /// <summary>It is the constant, which was fetched from the table of large ones.</summary>
    ConstantIndex = JITCORE_LOCATION_CONSTANT_INDEX,
}
