//! What differs between CPUs: relocations and the few instructions that a linker writes itself.
//!
//! Everything here works on bytes and made-up addresses, so any CPU's code can be linked on any host.

pub mod aarch64;
pub mod x86_64;

use std::ops::Range;

use object::elf::{Machine, RelocationType};

#[cfg(target_arch = "x86_64")]
pub type Host = x86_64::X86_64;
#[cfg(target_arch = "aarch64")]
pub type Host = aarch64::AArch64;

/// Bytes in a call stub. The address that it jumps to follows it.
pub const STUB_SIZE: usize = 8;
/// Bytes in a thunk.
pub const THUNK_SIZE: usize = 32;

bitflags::bitflags! {
    /// What a relocation asks of its symbol. A symbol's needs are the union over its relocations.
    #[derive(Clone, Copy, Default, PartialEq, Eq)]
    pub struct Needs: u32 {
        /// Some relocation names the symbol.
        const USED = 1;
        /// And not only from unwind tables, which may name discarded code.
        const LIVE = 1 << 1;
        /// The symbol must have an ordinary address.
        const ADDRESS = 1 << 2;
        /// A GOT entry.
        const GOT = 1 << 3;
        /// A call, which may go through a stub. Without `ADDRESS`, the stub can stand for the symbol.
        const CALL = 1 << 4;
        /// The address must be within [`Arch::NEAR_REACH`] of the library.
        const NEAR = 1 << 5;
        /// The address must be below [`LOW_LIMIT`].
        const LOW = 1 << 6;
        /// The symbol must be thread-local.
        const THREAD = 1 << 7;
        /// Its offset from the thread pointer must be the same in every thread.
        const THREAD_STATIC = 1 << 8;
        /// A GOT entry with that offset.
        const THREAD_GOT = 1 << 9;
        /// A (module, offset) pair for `__tls_get_addr`.
        const THREAD_PAIR = 1 << 10;
        /// A (module, 0) pair.
        const THREAD_MODULE = 1 << 11;
        /// A TLS descriptor.
        const THREAD_DESCRIPTOR = 1 << 12;
        /// `NEAR`, `LOW` or `THREAD_STATIC` cannot be met, so the accesses are rewritten.
        const FAR = 1 << 13;
        /// The relocation type is not known, as applying it will report.
        const UNKNOWN = 1 << 14;
        /// An instruction whose reach is so short that no placement can promise it.
        const SHORT = 1 << 15;
        /// A call or jump with a reach of [`Arch::BRANCH_REACH`].
        const BRANCH = 1 << 16;
        /// The linkage entry is for S + A, so each addend needs its own.
        const ADDEND_IN_ENTRY = 1 << 17;
        /// The GOT entry must be among the first 32 KiB of the GOT.
        const SMALL_GOT = 1 << 18;
        /// The symbol is weak, and nothing defines it.
        const ABSENT = 1 << 19;
        /// The symbol's size.
        const SIZE = 1 << 20;
    }
}

impl Needs {
    /// The linkage entries, with their sizes, in the order that a symbol's are laid out.
    const ENTRIES: [(Self, u64); 6] = [
        (Self::CALL, STUB_SIZE as u64 + 8),
        (Self::GOT, 8),
        (Self::THREAD_GOT, 8),
        (Self::THREAD_PAIR, 16),
        (Self::THREAD_MODULE, 16),
        (Self::THREAD_DESCRIPTOR, 16),
    ];
    pub const ANY_ENTRY: Self = Self::CALL
        .union(Self::GOT)
        .union(Self::THREAD_GOT)
        .union(Self::THREAD_PAIR)
        .union(Self::THREAD_MODULE)
        .union(Self::THREAD_DESCRIPTOR);

    /// The bytes of the entries that come before `kind`.
    #[inline(always)]
    fn entry_offset(self, kind: Self) -> u64 {
        let before = Self::ENTRIES.iter().take_while(|entry| entry.0 != kind);
        before.map(|&(entry, size)| if self.contains(entry) { size } else { 0 }).sum()
    }

    /// The bytes of all the entries.
    #[inline(always)]
    pub fn entry_bytes(self) -> u64 {
        self.entry_offset(Self::empty())
    }
}

/// Code that is not position-independent holds addresses in signed 32-bit fields.
pub const LOW_LIMIT: u64 = 1 << 31;

/// A size and a power-of-two alignment.
#[derive(Clone, Copy)]
pub struct Extent {
    pub size: u64,
    pub align: u64,
}

impl Extent {
    pub const EMPTY: Self = Self { size: 0, align: 1 };

    #[inline]
    pub fn align_up(self, value: u64) -> u64 {
        value.checked_add(self.align - 1).map_or(u64::MAX, |sum| sum & !(self.align - 1))
    }

    /// Makes room at the end, and gives its offset. Sizes saturate, for a later limit check to refuse.
    #[inline]
    pub fn append(&mut self, piece: Self) -> u64 {
        let offset = piece.align_up(self.size);
        self.size = offset.saturating_add(piece.size);
        self.align = self.align.max(piece.align);
        offset
    }
}

/// Where a function and the `.eh_frame` entry that describes it lie, from the start of the code. Frames sort by
/// function.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Frame(u64);

impl Frame {
    #[inline]
    pub fn new(function: u32, entry: u32) -> Self {
        Self(u64::from(function) << 32 | u64::from(entry))
    }

    #[inline]
    pub fn function(self) -> usize {
        (self.0 >> 32) as usize
    }

    #[inline]
    pub fn entry(self) -> usize {
        self.0 as u32 as usize
    }
}

/// The place that a relocation changes.
pub struct Site<'a> {
    pub section: &'a mut [u8],
    pub offset: usize,
    /// P.
    pub address: u64,
}

impl Site<'_> {
    /// The `width` bytes at the offset, if the section has them.
    #[inline(always)]
    #[allow(unsafe_code)]
    pub fn field(&mut self, width: usize) -> Option<&mut [u8]> {
        // One comparison with a bound that a loop computes once. Safe slicing takes four for each relocation.
        let is_inside = self.offset < (self.section.len() + 1).saturating_sub(width);
        // SAFETY: checked above.
        is_inside.then(|| unsafe { self.section.get_unchecked_mut(self.offset..self.offset + width) })
    }
}

/// A relocation's symbol.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    /// S. For a thread-local variable, the offset in its module's block.
    pub value: u64,
    /// Z.
    pub size: u64,
    /// GOT.
    pub got_base: u64,
    /// Which linkage entries the symbol has.
    pub needs: Needs,
    /// The address of the first of them.
    pub entries: u64,
    pub thread: &'a ThreadLocal,
}

impl Target<'_> {
    /// The address of one of the symbol's linkage entries, such as GOT + G for [`Needs::GOT`].
    #[inline(always)]
    pub fn entry(&self, kind: Needs) -> u64 {
        self.entries + self.needs.entry_offset(kind)
    }

    /// L, if the symbol has a stub.
    #[inline(always)]
    pub fn stub(&self) -> Option<u64> {
        self.needs.contains(Needs::CALL).then_some(self.entries)
    }
}

/// Where the C library put a thread-local variable.
#[derive(Clone, Copy)]
pub struct ThreadLocal {
    pub module: u64,
    pub offset: u64,
    pub from_thread_pointer: u64,
    pub descriptor: [u64; 2],
}

impl ThreadLocal {
    /// For symbols that are not thread-local.
    pub const NONE: Self = Self { module: 0, offset: 0, from_thread_pointer: 0, descriptor: [0; 2] };
}

/// The dynamic relocations that locate a [`ThreadLocal`].
pub struct ThreadRelocations {
    pub module: RelocationType,
    pub offset: RelocationType,
    pub from_thread_pointer: RelocationType,
}

/// Why a relocation cannot be applied.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("this relocation type is not known, or does not belong in an object file")]
    Unknown,
    #[error("the field lies outside its section")]
    OutOfBounds,
    #[error("the value {value:#x} is outside the field's range of {min}..={max}")]
    Overflow { value: i64, min: i64, max: i64 },
    #[error("the value {value:#x} is not a multiple of {align}, as the instruction needs; align the symbol")]
    Misaligned { value: i64, align: i64 },
    #[error("the address is out of the instruction's reach, and {0}")]
    CannotRewrite(&'static str),
}

/// An operand that cannot hold its address.
#[derive(Clone, Copy)]
pub struct FarOperand {
    /// From the start of the instruction.
    pub offset: usize,
    pub kind: RelocationType,
    /// S + A, or only A if there is a descriptor.
    pub value: u64,
    /// For an offset from the thread pointer that differs between threads: the descriptor that gives it.
    pub descriptor: Option<u64>,
}

pub trait Arch {
    const MACHINE: Machine;
    /// Freed code is filled with this.
    const TRAP_BYTE: u8;
    /// How far either way code reaches data without a GOT entry.
    const NEAR_REACH: u64;
    /// How far either way a call reaches, if a library can be larger than that.
    const BRANCH_REACH: Option<u64> = None;
    /// Whether offsets to an undefined weak symbol are 0, instead of leading to address 0.
    const ABSENT_IS_NEAR: bool = false;
    /// Whether any relocation has [`Needs::ADDEND_IN_ENTRY`].
    const ADDENDS_IN_ENTRIES: bool = false;
    /// What to tell the user when a relocation cannot reach.
    const REACH_REMEDY: &str;
    const NOP: &[u8];
    /// These make a function of the pieces of `.init` or `.fini`.
    const PROLOGUE: &[u8];
    const EPILOGUE: &[u8];
    const STUB: [u8; STUB_SIZE];
    const DETOUR_SIZE: usize;
    /// For a detour that calls a TLS descriptor.
    const THREAD_DETOUR_SIZE: usize;
    const THREAD_RELOCATIONS: ThreadRelocations;
    /// The dynamic relocation with which a program takes over a shared library's variable.
    const COPY_RELOCATION: RelocationType;

    fn needs(kind: RelocationType) -> Needs;

    fn relocation_name(kind: RelocationType) -> Option<&'static str>;

    /// The addend that a REL relocation keeps in `field`, the bytes from its offset on.
    fn implicit_addend(kind: RelocationType, field: &[u8]) -> Result<i64, Fault>;

    /// Applies the commonest relocations from S alone. `false` leaves the job to [`Arch::apply`].
    fn apply_common(site: Site<'_>, kind: RelocationType, addend: i64, value: u64) -> bool;

    fn apply(site: Site<'_>, kind: RelocationType, addend: i64, target: &Target<'_>) -> Result<(), Fault>;

    /// Code that sets integer argument number `argument` to `value`, and jumps to `function`.
    fn thunk(argument: u8, value: u64, function: u64) -> [u8; THUNK_SIZE];

    /// The instruction that holds `offset`, given the start of an earlier one.
    fn instruction_at(code: &[u8], boundary: usize, offset: usize) -> Option<Range<usize>>;

    /// Replaces the otherwise relocated instruction at `address` with a jump to `detour`, and writes code there
    /// that has the same effect with full addresses.
    fn write_detour(
        instruction: &mut [u8],
        address: u64,
        operands: &[FarOperand],
        detour: &mut [u8],
        detour_address: u64,
    ) -> Result<(), Fault>;

    /// Makes freshly written instructions visible at `addresses`, on this host.
    fn flush_instructions(addresses: Range<usize>);
}

/// Keeps the commoner case on the straight path.
#[cold]
#[inline]
pub fn less_common() {}
