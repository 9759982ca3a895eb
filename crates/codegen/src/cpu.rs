//! All that the rest of the compiler knows of a CPU.

use jitcore_ir::{Align, Convention, FloatKind, FunctionAttributes, Module, Result};
use object::elf::{Machine, RelocationType};

use crate::Target;
use crate::allocate::Allocation;
use crate::low::{Builder, Function, Mode, Temp, VectorOp};
use crate::symbols::Symbol;

pub trait Cpu {
    fn description(&self) -> &'static Description;

    /// What a function with these attributes may use.
    fn features(
        &self,
        module: &Module,
        attributes: &FunctionAttributes,
        target: Target<'_>,
    ) -> Result<Features>;

    /// Whether one instruction does `op` on lanes of this mode.
    fn has_vector_op(&self, features: Features, op: VectorOp, lane: Mode) -> bool;

    /// Gives each argument its place.
    fn assign_arguments(&self, arguments: &mut [Passed]) -> ArgumentArea;

    /// Gives each part of a result its place. `false` if they do not fit, and so go through memory.
    fn assign_results(&self, convention: Convention, results: &mut [Passed]) -> bool;

    /// Receives the registers that a variadic function's `named` arguments leave over. Call `keep_variadic` next.
    fn variadic_registers(&self, named: &ArgumentArea) -> Vec<Passed>;

    /// Saves those registers, and gives the address of the copy.
    fn keep_variadic(&self, builder: &mut Builder<'_>, registers: &[Passed]) -> Temp;

    /// `va_start`.
    fn start_variadic(&self, builder: &mut Builder<'_>, list: Temp, named: &ArgumentArea, kept: Temp);

    /// The address of the next variadic argument, which has one part.
    fn next_variadic(&self, builder: &mut Builder<'_>, list: Temp, mode: Mode) -> Temp;

    /// Sets, for each instruction, the registers that it overwrites besides its result.
    fn mark_clobbers(&self, function: &Function, clobbers: &mut [u64]);

    fn encode(&self, function: &Function, allocation: &Allocation<'_>, code: &mut MachineCode) -> Result<()>;
}

pub struct Description {
    /// Registers are numbered from 0 to 31, and these are sets of them. Those in neither of the first two are the encoder's.
    pub int_registers: u64,
    pub vector_registers: u64,
    pub callee_saved: u64,
    /// The size of `va_list`.
    pub variadic_list_bytes: u64,
    pub machine: Machine,
    pub absolute_64: RelocationType,
    pub absolute_32: RelocationType,
    pub relative_64: RelocationType,
    pub relative_32: RelocationType,
    /// For the two words that `__tls_get_addr` takes.
    pub thread_pair: [RelocationType; 2],
    /// A CIE's alignment factors and return-address column, and then its instructions.
    pub unwind_factors: &'static [u8],
    pub unwind_at_entry: &'static [u8],
    pub trap_byte: u8,
}

/// What is beyond a CPU's baseline.
#[derive(Clone, Copy, Debug, Default)]
pub struct Features {
    pub has_population_count: bool,
    pub has_leading_zeros: bool,
    /// One instruction rounds a float to an integral value.
    pub has_rounding: bool,
    pub has_fused_multiply_add: bool,
    /// The widest register that carries a vector in a call.
    pub argument_vector_bytes: u32,
    /// Every operation on vectors also works on 32 bytes.
    pub has_wide_arithmetic: bool,
    pub has_mask_registers: bool,
    /// The CPU's own number for its set of vector instructions.
    pub level: u8,
}

/// One part of an argument or a result.
#[derive(Clone, Copy, Debug)]
pub struct Passed {
    pub temp: Temp,
    pub mode: Mode,
    pub role: Role,
    pub place: Place,
}

impl Passed {
    #[inline]
    pub fn new(temp: Temp, mode: Mode, role: Role) -> Self {
        Self { temp, mode, role, place: Place::Stack(0) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Plain,
    /// The low half of a 128-bit integer. The high half is next.
    LowHalf,
    /// A float that has no mode of its own.
    Float(FloatKind),
    /// `nest`.
    StaticChain,
    /// `byval`: the part is the address of what the stack gets a copy of.
    Copied {
        size: u32,
        align: Align,
    },
    /// It fills a register of over 16 bytes. The part is the address of a slot in the frame that holds it.
    WideVector {
        bytes: u32,
    },
}

impl Role {
    /// The same, for a part that gets no register.
    #[inline]
    pub fn on_stack(self) -> Self {
        match self {
            Self::WideVector { bytes } => Self::Copied { size: bytes, align: Align(bytes.ilog2() as u8) },
            other => other,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Register(u8),
    /// From the start of the arguments on the stack.
    Stack(u32),
    /// The x87's stack. The first such result is on top.
    FloatStack,
}

/// What a list of arguments takes up.
#[derive(Clone, Copy, Debug, Default)]
pub struct ArgumentArea {
    pub int_registers: u8,
    pub vector_registers: u8,
    pub stack_bytes: u64,
    pub stack_align: Align,
}

/// One function, independent of its position.
#[derive(Default)]
pub struct MachineCode {
    pub code: Vec<u8>,
    /// Literals and jump tables, aligned to 16 bytes.
    pub constants: Vec<u8>,
    pub relocations: Vec<Relocation>,
    /// The instructions of its FDE.
    pub unwind: Vec<u8>,
    /// In order of address.
    pub call_sites: Vec<CallSite>,
    /// Offsets in the code. The first ones are the blocks'.
    pub labels: Vec<u32>,
}

#[derive(Clone, Copy)]
pub struct Relocation {
    pub offset: u32,
    pub kind: RelocationType,
    /// `None` for the function's constants.
    pub symbol: Option<Symbol>,
    pub addend: i64,
}

/// A call that has a landing pad.
pub struct CallSite {
    pub start: u32,
    pub end: u32,
    /// The label to enter.
    pub landing: u32,
    /// The `landingpad` instruction's number in the IR.
    pub pad: u32,
}
