//! Instructions and their operands.

use crate::{Align, Span, Type};

/// An operand: a kind in two bits, and a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueKind {
    /// The result of the function's instruction with this number.
    Local(usize),
    Constant(usize),
    /// The address of a function, variable or alias.
    Global(usize),
    /// The function's block with this number.
    Block(usize),
}

impl Value {
    #[inline]
    pub const fn local(index: usize) -> Self {
        Self((index as u32) << 2)
    }

    #[inline]
    pub const fn constant(index: usize) -> Self {
        Self((index as u32) << 2 | 1)
    }

    #[inline]
    pub const fn global(index: usize) -> Self {
        Self((index as u32) << 2 | 2)
    }

    #[inline]
    pub const fn block(index: usize) -> Self {
        Self((index as u32) << 2 | 3)
    }

    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize >> 2
    }

    #[inline]
    pub fn kind(self) -> ValueKind {
        match self.0 & 3 {
            0 => ValueKind::Local(self.index()),
            1 => ValueKind::Constant(self.index()),
            2 => ValueKind::Global(self.index()),
            _ => ValueKind::Block(self.index()),
        }
    }

    #[inline]
    pub fn as_local(self) -> Option<usize> {
        (self.0 & 3 == 0).then_some(self.index())
    }

    #[inline]
    pub fn as_block(self) -> Option<usize> {
        (self.0 & 3 == 3).then_some(self.index())
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Instruction {
    pub op: Op,
    /// Of the result.
    pub ty: Type,
    pub operands: Span<Value>,
}

/// An operation. Each comment lists the operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    /// None. A function's first instructions are its parameters, which are in no block.
    Parameter,
    /// Left, right.
    Binary(BinaryOp),
    /// The value.
    FloatNegate,
    /// The value.
    Freeze,
    /// The value.
    Cast(CastOp),
    /// Left, right.
    IntCompare(IntPredicate),
    /// Left, right.
    FloatCompare(FloatPredicate),
    /// Condition, value if true, value if false.
    Select,
    /// The count. With no alignment, the type's holds.
    Alloca { allocated: Type, align: Option<Align> },
    /// The address.
    Load(Access),
    /// The value, the address.
    Store(Access),
    /// `getelementptr`, with its source type: the base, then the indices.
    ElementAddress(Type),
    /// None. A fence for one thread alone only restrains the compiler.
    Fence { ordering: Ordering, is_single_thread: bool },
    /// The address, the expected value, the new value.
    CompareExchange(Option<Align>),
    /// The address, the value.
    AtomicUpdate(UpdateOp, Option<Align>),
    /// The aggregate, then the indices as `i32` constants.
    ExtractValue,
    /// The aggregate, the value, then the indices as `i32` constants.
    InsertValue,
    /// The vector, the index.
    ExtractElement,
    /// The vector, the value, the index.
    InsertElement,
    /// Two vectors, the constant mask.
    ShuffleVector,
    /// A value and a block for each incoming edge.
    Phi,
    /// With its number in `Module::calls`: the callee, then the arguments.
    Call(u32),
    /// The address of the list.
    VariadicArgument,
    /// The clauses. One with an array type is a filter.
    LandingPad { is_cleanup: bool },

    /// The value, if there is one.
    Return,
    /// The block.
    Jump,
    /// Condition, block if true, block if false.
    Branch,
    /// The value, the default block, then a constant and a block for each case.
    Switch,
    /// The address, then the blocks that it may be.
    IndirectBranch,
    /// As for a call, and then the normal block and the landing pad's.
    Invoke(u32),
    /// The exception.
    Resume,
    /// None.
    Unreachable,
}

impl Op {
    #[inline]
    pub fn is_terminator(self) -> bool {
        use Op::*;
        matches!(self, Return | Jump | Branch | Switch | IndirectBranch | Invoke(_) | Resume | Unreachable)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Access {
    /// `None` means the type's.
    pub align: Option<Align>,
    pub is_volatile: bool,
    pub ordering: Ordering,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ordering {
    #[default]
    NotAtomic,
    Unordered,
    Monotonic,
    Acquire,
    Release,
    AcquireRelease,
    SequentiallyConsistent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    UDiv,
    SDiv,
    URem,
    SRem,
    Shl,
    LShr,
    AShr,
    And,
    Or,
    Xor,
    FAdd,
    FSub,
    FMul,
    FDiv,
    FRem,
}

impl BinaryOp {
    #[inline]
    pub fn is_float(self) -> bool {
        self as u8 >= Self::FAdd as u8
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CastOp {
    Trunc,
    ZExt,
    SExt,
    FPToUI,
    FPToSI,
    UIToFP,
    SIToFP,
    FPTrunc,
    FPExt,
    /// `ptrtoaddr` too.
    PtrToInt,
    IntToPtr,
    BitCast,
    AddrSpaceCast,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IntPredicate {
    Eq,
    Ne,
    Ugt,
    Uge,
    Ult,
    Ule,
    Sgt,
    Sge,
    Slt,
    Sle,
}

impl IntPredicate {
    /// In the order of bitcode's numbers, from 32.
    pub const ALL: [Self; 10] = {
        use IntPredicate::*;
        [Eq, Ne, Ugt, Uge, Ult, Ule, Sgt, Sge, Slt, Sle]
    };

    #[inline]
    pub fn is_signed(self) -> bool {
        self as u8 >= Self::Sgt as u8
    }

    /// What holds with the operands exchanged.
    #[inline]
    pub fn swapped(self) -> Self {
        use IntPredicate::*;
        [Eq, Ne, Ult, Ule, Ugt, Uge, Slt, Sle, Sgt, Sge][self as usize]
    }
}

/// The outcomes for which a comparison is true, as bits. The numbers are bitcode's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FloatPredicate(pub u8);

impl FloatPredicate {
    pub const EQUAL: u8 = 1;
    pub const GREATER: u8 = 2;
    pub const LESS: u8 = 4;
    pub const UNORDERED: u8 = 8;
    pub(crate) const NAMES: [&str; 16] = [
        "false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord", "uno", "ueq", "ugt", "uge", "ult", "ule",
        "une", "true",
    ];

    /// What holds with the operands exchanged.
    #[inline]
    pub fn swapped(self) -> Self {
        Self(
            self.0 & (Self::EQUAL | Self::UNORDERED)
                | (self.0 & Self::GREATER) << 1
                | (self.0 & Self::LESS) >> 1,
        )
    }
}

/// In the order of bitcode's numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UpdateOp {
    Exchange,
    Add,
    Sub,
    And,
    Nand,
    Or,
    Xor,
    Max,
    Min,
    UMax,
    UMin,
    FAdd,
    FSub,
    FMax,
    FMin,
    UIncWrap,
    UDecWrap,
    USubCond,
    USubSat,
    FMaximum,
    FMinimum,
}
