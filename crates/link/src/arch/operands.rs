//! What goes into applying a relocation, and how that can fail.

use object::elf::RelocationType;

use super::{Arch, Needs};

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
        // One comparison with a bound that a loop computes once. Safe slicing adds a quarter to relocating's instructions.
        let is_inside = self.offset < (self.section.len() + 1).saturating_sub(width);
        // SAFETY: `offset + width` is at most the section's length.
        is_inside.then(|| unsafe { self.section.get_unchecked_mut(self.offset..self.offset + width) })
    }
}

/// A relocation's symbol.
#[derive(Clone, Copy)]
pub struct RelocationTarget<'a> {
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

impl RelocationTarget<'_> {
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

    /// Writes the symbol's linkage entries at the start of `room`. Its stub jumps to `callee`.
    #[inline(always)]
    pub fn write_entries<A: Arch>(&self, callee: u64, mut room: &mut [u8]) {
        if self.needs.contains(Needs::CALL) {
            put(&mut room, [u64::from_le_bytes(A::STUB), callee]);
        }
        if self.needs.contains(Needs::GOT) {
            put(&mut room, [self.value]);
        }
        if self.needs.contains(Needs::THREAD) {
            put_thread_entries(room, self.needs, self.thread);
        }
    }
}

/// Writes `words` at the start of `rest`, and moves past them.
#[inline(always)]
fn put<const N: usize>(rest: &mut &mut [u8], words: [u64; N]) {
    let entry = rest.split_off_mut(..8 * N).expect("the entry was reserved");
    entry.copy_from_slice(words.map(u64::to_le_bytes).as_flattened());
}

#[inline(never)]
fn put_thread_entries(mut rest: &mut [u8], needs: Needs, location: &ThreadLocal) {
    if needs.contains(Needs::THREAD_GOT) {
        put(&mut rest, [location.from_thread_pointer]);
    }
    let pairs = [
        (Needs::THREAD_PAIR, [location.module, location.offset]),
        (Needs::THREAD_MODULE, [location.module, 0]),
        (Needs::THREAD_DESCRIPTOR, location.descriptor),
    ];
    pairs.into_iter().filter(|&(kind, _)| needs.contains(kind)).for_each(|(_, pair)| put(&mut rest, pair));
}

/// Where the runtime put a thread-local variable.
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
    /// The symbol is another module's, which the system linker would reach through the PLT.
    pub is_outside: bool,
}
