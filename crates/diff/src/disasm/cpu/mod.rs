//! Dividing bytes into instructions, finding the operands that hold addresses, and spelling instructions.
//!
//! Comparison works on bytes with those operands taken out. It never depends on how an instruction is spelled.

mod aarch64;
mod wasm32;
mod x86_64;

use std::fmt;
use std::ops::{Range, RangeInclusive};

use object::elf;
use smallvec::SmallVec;

pub use self::aarch64::{PAGE, exits as aarch64_exits};

/// An instruction set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cpu {
    /// Listed in Intel syntax.
    X86_64,
    /// Little-endian A64.
    AArch64,
    /// A run of function bodies, each with its length and its locals.
    Wasm32,
}

impl Cpu {
    /// The CPU that this program runs on.
    pub const HOST: Self = if cfg!(target_arch = "aarch64") { Self::AArch64 } else { Self::X86_64 };
}

impl fmt::Display for Cpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::X86_64 => "x86-64",
            Self::AArch64 => "AArch64",
            Self::Wasm32 => "wasm32",
        })
    }
}

/// What a line of a listing holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Instruction,
    Data,
    /// Bytes that may be code, from one that no decoder knows up to where an instruction is sure to start.
    Unknown,
    /// The length that starts a wasm body.
    Body,
    /// A wasm body's local declarations.
    Locals,
    /// A fact about a symbol, such as its linkage. It takes no bytes.
    Property,
}

pub struct Decoded {
    pub form: Form,
    pub len: usize,
    pub pointer: Option<Pointer>,
}

impl Decoded {
    fn plain(form: Form, len: usize) -> Self {
        Self { form, len, pointer: None }
    }
}

/// An operand that names a place, read as if it had no relocation.
pub struct Pointer {
    /// Its offset in the instruction.
    pub at: usize,
    pub to: Pointee,
}

#[derive(Clone, Copy)]
pub enum Pointee {
    /// An address that was worked out from the instruction's own.
    Relative(u64),
    /// The page of such an address, which other instructions complete.
    PageOf(u64),
    /// A page whose use could not be followed.
    Page(u64),
    /// A number that may be an address, or only a constant.
    Absolute(u64),
    Function(u32),
    Type(u32),
}

/// The operands of one instruction that are compared by where they lead, in order.
pub type Fields = SmallVec<[Range<usize>; 2]>;

/// Decodes the instructions of one stretch of code.
pub trait Sweep {
    /// Decodes at `offset`. Each call must pass a higher one.
    fn decode(&mut self, offset: usize) -> Decoded;

    /// Whether the last instruction may go to its pointer's target.
    fn is_branch(&self) -> bool {
        false
    }

    /// The size of the operand that starts `at` bytes into the last instruction, or 0 if no address fits there.
    fn field_size(&self, at: usize) -> usize;

    /// How many bytes the last instruction reads or writes at its address operand, or 0 if that is not known.
    fn access_width(&self) -> u8;

    /// Appends the last instruction's `bytes` without the `fields`.
    fn shape(&self, bytes: &[u8], fields: &Fields, shape: &mut Vec<u8>) {
        cut_out(bytes, fields, shape);
    }
}

/// Work that needs a [`Sweep`], compiled once for each CPU.
pub trait SweepUser {
    fn run(self, sweep: impl Sweep);
}

/// Code has `entries` if it is at its final address, where it may hold addresses with no relocation. They are the
/// addresses that are known to be reached from elsewhere, in order.
pub fn sweep(cpu: Cpu, bytes: &[u8], address: u64, entries: Option<&[u64]>, user: impl SweepUser) {
    match cpu {
        Cpu::X86_64 => user.run(x86_64::Decoder::new(bytes, address, entries.is_some())),
        Cpu::AArch64 => user.run(aarch64::Decoder::new(bytes, address, entries)),
        Cpu::Wasm32 => user.run(wasm32::Decoder::new(bytes)),
    }
}

#[inline(always)]
fn cut_out(bytes: &[u8], fields: &Fields, shape: &mut Vec<u8>) {
    let mut next = 0;
    for field in fields {
        shape.extend_from_slice(&bytes[next..field.start.max(next)]);
        next = field.end.max(next);
    }
    shape.extend_from_slice(&bytes[next..]);
}

/// Each place in a linker's stubs where one may start, and the address of the slot that it jumps through.
pub fn stubs(cpu: Cpu, bytes: &[u8], address: u64) -> impl Iterator<Item = (u64, u64)> {
    let slot = if cpu == Cpu::X86_64 { x86_64::stub_slot } else { aarch64::stub_slot };
    (0..bytes.len()).step_by(8).filter_map(move |offset| {
        let address = address.wrapping_add(offset as u64);
        Some((address, slot(&bytes[offset..], address)?))
    })
}

/// Whether a dynamic relocation of this kind fills the first of two slots that belong together.
pub fn starts_slot_pair(cpu: Cpu, kind: u32) -> bool {
    let kinds = match cpu {
        Cpu::X86_64 => [elf::R_X86_64_DTPMOD64, elf::R_X86_64_TLSDESC],
        _ => [elf::R_AARCH64_TLS_DTPMOD, elf::R_AARCH64_TLSDESC],
    };
    kinds.iter().any(|pair| pair.0 == kind)
}

/// Whether linked code is in the large model, where it holds its targets' distances from the GOT as plain numbers.
pub fn counts_from_got(cpu: Cpu, code: &[u8]) -> bool {
    cpu == Cpu::X86_64 && x86_64::takes_own_address(code)
}

/// How many bytes at the start of `bytes` are filler between functions, and how many at the end.
pub fn padding(cpu: Cpu, bytes: &[u8]) -> (usize, usize) {
    match cpu {
        _ if bytes.iter().all(|&byte| byte == 0) => (bytes.len(), 0),
        Cpu::X86_64 => x86_64::padding(bytes),
        Cpu::AArch64 => aarch64::padding(bytes),
        Cpu::Wasm32 => (0, 0),
    }
}

/// As the first of `padding`'s, reading no further than that.
pub fn leading_padding(cpu: Cpu, bytes: &[u8]) -> usize {
    if cpu == Cpu::X86_64 { x86_64::leading_padding(bytes) } else { padding(cpu, bytes).0 }
}

/// Whether bytes that lie between functions cannot be code, as assembly's tables and credits cannot.
pub fn is_plainly_data(cpu: Cpu, bytes: &[u8]) -> bool {
    cpu == Cpu::X86_64 && (x86_64::has_text(bytes) || x86_64::has_invalid(bytes))
}

/// What the last instruction of some code does, `nop`s aside.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Stops,
    /// A compiler ends a function so only if the callee never returns.
    Calls,
    RunsOn,
}

pub fn ending(cpu: Cpu, bytes: &[u8]) -> Ending {
    match cpu {
        Cpu::X86_64 => x86_64::ending(bytes),
        Cpu::AArch64 => aarch64::ending(bytes),
        Cpu::Wasm32 => Ending::Stops,
    }
}

pub fn is_nop(cpu: Cpu, instruction: &[u8]) -> bool {
    match cpu {
        Cpu::X86_64 => x86_64::is_nop(instruction),
        Cpu::AArch64 => aarch64::is_nop(instruction),
        Cpu::Wasm32 => instruction == [1],
    }
}

/// Whether the operand `at` an offset in `code` is a jump table that the code limits to one of these `sizes`.
/// On x86-64 the entries have relocations, so the table's end is known anyway.
pub fn is_bounded_table(cpu: Cpu, code: &[u8], at: usize, sizes: RangeInclusive<u64>) -> bool {
    cpu == Cpu::AArch64 && aarch64::is_bounded_table(code, at, sizes)
}

/// Whether this is a long branch whose target a short one would reach.
pub fn is_needlessly_wide(cpu: Cpu, bytes: &[u8]) -> bool {
    cpu == Cpu::X86_64 && x86_64::is_needlessly_wide(bytes)
}

/// The values of the one integer operand in which two instructions differ, if that is all they differ in.
pub fn differing_constant(cpu: Cpu, a: &[u8], b: &[u8]) -> Option<(u64, u64)> {
    match cpu {
        Cpu::X86_64 => x86_64::differing_constant(a, b),
        Cpu::AArch64 => aarch64::differing_constant(a, b),
        Cpu::Wasm32 => wasm32::differing_constant(a, b),
    }
}

/// A name to show in place of the operand that starts `at` bytes into an instruction.
pub struct Substitute<'a> {
    pub at: usize,
    pub name: &'a str,
}

/// Whether an instruction could be spelled, and with its substitute.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Spelled {
    No,
    Plainly,
    WithSubstitute,
}

/// Spells instructions. A CPU's tables are set up when it is first used.
#[derive(Default)]
pub struct Speller {
    x86_64: Option<x86_64::Speller>,
    aarch64: Option<aarch64::Speller>,
}

/// One instruction to spell, and the empty strings to spell it in.
pub struct Spelling<'a> {
    pub bytes: &'a [u8],
    pub address: u64,
    pub substitute: Option<Substitute<'a>>,
    pub mnemonic: &'a mut String,
    pub operands: &'a mut String,
}

impl Speller {
    pub fn spell(&mut self, cpu: Cpu, form: Form, spelling: Spelling<'_>) -> Spelled {
        match cpu {
            Cpu::X86_64 => self.x86_64.get_or_insert_with(x86_64::Speller::new).spell(spelling),
            Cpu::AArch64 => self.aarch64.get_or_insert_with(aarch64::Speller::new).spell(spelling),
            Cpu::Wasm32 => wasm32::spell(form, spelling),
        }
    }
}
