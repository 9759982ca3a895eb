//! The operations on vectors that a CPU may have.

/// An instruction's mode is that of its inputs' lanes. `Cpu::has_vector_op` says which of these there are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VectorOp {
    Add,
    Sub,
    Mul,
    Div,
    Sqrt,
    Abs,
    /// Of floats, these give the second input unless the first wins outright.
    Min,
    Max,
    MinUnsigned,
    MaxUnsigned,
    AddSaturated,
    SubSaturated,
    AddSaturatedUnsigned,
    SubSaturatedUnsigned,
    /// Unsigned, and rounded up.
    Average,
    MulHigh,
    MulHighUnsigned,
    /// The whole products of the lanes' lower halves, unsigned.
    MulLowerHalves,
    MulLowerHalvesSigned,
    /// The sum of each two signed products, in a lane of twice the width.
    MulAddPairs,
    /// The sum of each eight unsigned distances between the inputs, in a lane of 64 bits.
    SumDistances,
    FusedMultiplyAdd,
    /// `extra` is a `Rounding`.
    Round,
    And,
    Or,
    Xor,
    /// The second input, without the bits of the first.
    AndNot,

    // Each lane becomes all ones or all zeroes.
    Equal,
    Greater,
    /// `extra` is a `FloatPredicate` that is one outcome or less-or-equal, or else the opposite. It is never greater.
    FloatCompare,

    // By one count: a number, or the low 64 bits of a vector.
    Shl,
    LShr,
    AShr,
    // By a count for each lane.
    ShlEach,
    LShrEach,
    AShrEach,

    // Integers are `I32`. Where lanes change their width, the narrow ones are the low ones.
    IntToSingle,
    IntToDouble,
    FloatToInt,
    /// From `F32` to `F64`, or the other way.
    FloatConvert,
    /// Both inputs' signed lanes, clamped to half their width.
    Narrow,
    NarrowToUnsigned,
    /// To the mode whose number is `extra`. These and the conversions go across the halves of a wide part.
    ZeroExtend,
    SignExtend,

    /// Lanes from the inputs by turns, out of their lower or upper halves.
    InterleaveLower,
    InterleaveUpper,
    /// Each two bits of `extra` choose among four lanes. In `I16` those are the lower four.
    Permute,
    PermuteUpper,
    /// As `Permute`, but the last two lanes come from the second input.
    PermuteTwo,
    /// Each byte of the second input chooses one of the first.
    PermuteBytes,
    /// The whole vector moves by a number of bytes, and zeroes come in.
    BytesUp,
    BytesDown,

    // These are only for wide parts.
    /// Of two halves.
    Join,
    UpperHalf,
    /// Bits 0 and 1 of `extra` choose the lower half among the inputs' four, and bits 4 and 5 the upper.
    PermuteHalves,
    /// As `Permute`, in lanes of 64 bits.
    PermuteQuarters,
    /// With the operands of `Op::Load` and `Op::Store`.
    Load,
    Store,

    // These give an integer.
    /// A bit for each lane.
    SignBits,
    /// Lane number `extra`.
    Extract,

    // The address is input 0 plus `extra`, and input 1 is the mask. Lanes that are not loaded are 0.
    MaskedLoad,
    /// Of input 2.
    MaskedStore,
}
