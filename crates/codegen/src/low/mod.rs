//! The low form: operations that any 64-bit CPU has, on values that fit a register.
//!
//! A value narrower than 64 bits has anything above it. Comparisons set flags, which last until the next operation
//! that is not a `Flag`, `Select` or `Move`. A temp is usually set once, but may be set often. Edges copy values into
//! their block's parameters, which stand for phis.

mod bits;
mod builder;
mod floats;
mod integers;
mod memory;
mod packed;
mod shuffles;
mod unused;
mod vector_division;
mod vector_op;
mod vectors;
mod wide;

use jitcore_ir::{Align, FloatPredicate, IntPredicate, Span};

pub use self::builder::{Builder, STACK_ALIGN};
pub use self::floats::Float;
pub use self::integers::{Int, sign_extended};
pub use self::memory::Address;
pub use self::packed::{Extension, Shape};
pub use self::vector_op::VectorOp;
use crate::cpu::{Features, Passed};
use crate::symbols::Symbol;

/// A value's number in its function.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Temp(pub u32);

impl Temp {
    pub const NONE: Self = Self(0);

    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The type that an operation works on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mode {
    I8,
    I16,
    I32,
    I64,
    F32,
    F64,
    V128,
    F80,
}

impl Mode {
    /// The smallest integer mode that holds `bits`, or else the largest.
    #[inline]
    pub fn holding(bits: u32) -> Self {
        match bits {
            ..=8 => Self::I8,
            9..=16 => Self::I16,
            17..=32 => Self::I32,
            _ => Self::I64,
        }
    }

    #[inline]
    pub fn bits(self) -> u32 {
        [8, 16, 32, 64, 32, 64, 128, 80][self as usize]
    }

    #[inline]
    pub fn class(self) -> Class {
        match self {
            Self::I8 | Self::I16 | Self::I32 | Self::I64 => Class::Int,
            Self::F32 | Self::F64 | Self::V128 => Class::Vector,
            Self::F80 => Class::Memory,
        }
    }
}

/// The kind of register that a temp needs. On the stack, an `Int` takes 8 bytes and any other 16.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Int,
    Vector,
    Memory,
}

/// Where a temp is, or what it is if that is known. Only the first three can be set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    Unallocated(Class),
    Register(u8),
    /// This far below the top of the spill area.
    Spill(Class, u32),
    None,
    Int(i64),
    /// The 16 bytes at this offset among the function's constants.
    Literal(u32),
    /// An address in the frame.
    Frame(Area, i32),
    /// An address in this object.
    Near(Symbol, i32),
    /// An address that the GOT holds.
    Far(Symbol),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Area {
    /// Offsets are negative, from its top.
    Locals,
    Incoming,
    Outgoing,
}

/// What the flags may say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    /// After an addition or a subtraction, `Ult` is the carry.
    Int(IntPredicate),
    /// Never always true or false, and never one that would need the operands exchanged on x86-64.
    Float(FloatPredicate),
    Overflow,
}

/// Unless its comment says otherwise, an operation takes its inputs in order, and has a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    /// Starts block `extra`, and sets its parameters.
    Label,
    /// Between any two classes, keeping the low bits. `extra` is [`READS_VARIABLE`] or 0.
    Move,
    /// From `mode` to 64 bits.
    Extend {
        is_signed: bool,
    },

    // These work on `I32` and `I64`, and clear the upper half in `I32`.
    Add,
    Sub,
    Mul,
    Shl,
    LShr,
    AShr,
    Divide {
        is_signed: bool,
        wants_remainder: bool,
    },
    MulHigh {
        is_signed: bool,
    },
    ByteSwap,
    /// The number of the highest or lowest set bit. There must be one.
    HighestBit,
    LowestBit,
    /// These need their features.
    LeadingZeros,
    PopulationCount,
    // These also work on `V128`.
    And,
    Or,
    Xor,

    // These work in any integer mode, and all but the rotations set the flags.
    RotateLeft,
    RotateRight,
    AddFlags,
    SubFlags,
    AddCarry,
    SubBorrow,
    /// `I32` or `I64`. It sets only `Overflow`.
    MulFlags {
        is_signed: bool,
    },
    /// No result. Any mode but `V128`.
    Compare,
    /// No result. Compares the `and` of its inputs with 0.
    Test,
    /// 0 or 1.
    Flag(Condition),
    /// The first input if the condition holds, and otherwise the second.
    Select(Condition),

    FAdd,
    FSub,
    FMul,
    FDiv,
    /// Not `F80`. These give the second input unless the first wins outright.
    FMin,
    FMax,
    FSqrt,
    /// `F80` only. Other floats use masks.
    FNegate,
    FAbs,
    FRound(Rounding),
    FusedMultiplyAdd,
    /// From a signed 64-bit integer.
    IntToFloat,
    /// To a signed 64-bit integer, towards zero. Out of range it gives the lowest.
    FloatToInt,
    /// From another float to `mode`.
    FloatConvert(Mode),
    Vector(VectorOp),
    /// On 32 bytes. Unless its comment says otherwise, it does to each half what `Vector` does.
    WideVector(VectorOp),

    // The address is input 0, plus input 1 shifted left by `shift`, plus `extra`.
    Address,
    /// An integer is extended to 64 bits.
    Load {
        is_signed: bool,
    },
    /// Of input 2.
    Store,
    /// Atomic, with input 2.
    Exchange,
    FetchAdd,
    /// The inputs are the address, the expected value and the new one. It gives the old, and `Eq` on success.
    CompareExchange,
    Fence,

    /// Takes a multiple of 16 bytes from the stack.
    StackAllocate,
    StackSave,
    StackRestore,
    FrameAddress,
    Read(State),
    /// Tells the CPU that the thread is spinning. No result.
    Pause,
    /// Of the thread-local symbol `extra`, by a call of the input.
    ThreadAddress,
    Breakpoint,

    // `extra` is the number of a `Call`.
    /// The first operation, which sets the parameters.
    Enter,
    /// Input 0 is the callee. If it has a landing pad it ends its block, with the normal edge and then the pad's.
    Call,

    // These end a block, and take its edges.
    TailCall,
    Return,
    Jump,
    Branch(Condition),
    /// On a zero-extended input, with the cases of `switches[extra]`. The first edge is the default.
    Switch,
    /// Its edges copy nothing.
    IndirectJump,
    Trap,
}

impl Op {
    /// Whether other code may run before the next operation.
    pub fn may_leave_block(self) -> bool {
        use Op::*;
        matches!(
            self,
            Call | ThreadAddress
                | Breakpoint
                | TailCall
                | Return
                | Jump
                | Branch(_)
                | Switch
                | IndirectJump
                | Trap
        )
    }
}

/// Marks a `Move` whose result is set only there. Its users may read the input instead, until that is set again.
pub const READS_VARIABLE: i32 = 1;

/// What the CPU or the thread can be asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// The value that a stack protector checks.
    StackGuard,
    ThreadPointer,
    CycleCounter,
    /// In the numbers of C's `FLT_ROUNDS`.
    RoundingMode,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    NearestEven,
    Down,
    Up,
    TowardZero,
    Current,
}

#[derive(Clone, Copy, Debug)]
pub struct Instruction {
    pub op: Op,
    pub mode: Mode,
    pub shift: u8,
    pub result: Temp,
    pub inputs: [Temp; 3],
    pub extra: i32,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Block {
    /// Empty until the block is started. The first instruction is its `Label`.
    pub start: u32,
    pub end: u32,
    pub parameters: Span<Temp>,
    pub edges: Span<Edge>,
    /// A guess at how often it runs for each call of the function.
    pub frequency: f32,
    pub is_loop_header: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Edge {
    pub block: u32,
    /// All happen at once.
    pub copies: Span<EdgeCopy>,
}

#[derive(Clone, Copy, Debug)]
pub struct EdgeCopy {
    pub to: Temp,
    pub from: Temp,
}

/// The values that cross a call, an entry or a return in registers. Those on the stack are loaded and stored.
#[derive(Clone, Copy, Debug, Default)]
pub struct Call {
    pub arguments: Span<Passed>,
    pub results: Span<Passed>,
    /// For a variadic callee, how many vector registers hold arguments.
    pub variadic_vectors: Option<u8>,
    /// The `landingpad` instruction's number in the IR.
    pub pad: Option<u32>,
}

/// A value, and the number of its edge among the block's. Cases are sorted.
pub type Case = (u64, u32);

#[derive(Default)]
pub struct Function {
    pub instructions: Vec<Instruction>,
    pub locations: Vec<Location>,
    pub blocks: Vec<Block>,
    pub parameters: Vec<Temp>,
    pub edges: Vec<Edge>,
    pub copies: Vec<EdgeCopy>,
    pub calls: Vec<Call>,
    pub passed: Vec<Passed>,
    pub switches: Vec<Span<Case>>,
    pub cases: Vec<Case>,
    pub literals: Vec<u8>,
    pub frame: Frame,
    /// If it can be replaced: the module's table, and the word in it that the function jumps through.
    pub slot: Option<(Symbol, usize)>,
    pub features: Features,
}

#[derive(Clone, Copy, Default)]
pub struct Frame {
    pub local_bytes: u64,
    pub outgoing_bytes: u64,
    /// Of the stack pointer, where that is above the usual.
    pub forced_align: Option<Align>,
    /// It calls, or looks at its frame.
    pub is_needed: bool,
    /// It moves the stack pointer as it runs.
    pub is_dynamic: bool,
    /// It calls `setjmp` or the like, so nothing that lives across a call may move or share its place.
    pub is_entered_twice: bool,
    /// It has `WideVector` operations. Each vector register, slot and literal then has 32 bytes.
    pub has_wide_parts: bool,
    /// Some part that crosses a call is a `Role::WideVector`.
    pub has_wide_vectors: bool,
    /// It leaves every register but its results as it found it.
    pub preserves_all: bool,
    /// It saves every callee-saved register, even one that it does not use.
    pub saves_unused: bool,
    /// Where a landing pad finds the exception and the selector, 8 bytes apart.
    pub exception: Temp,
}
