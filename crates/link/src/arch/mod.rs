//! What differs between CPUs: relocations and the few instructions that a linker writes itself.
//!
//! Everything here works on bytes and made-up addresses, so any CPU's code can be linked on any host.

pub mod aarch64;
mod geometry;
mod needs;
mod operands;
pub mod x86_64;

use std::ops::Range;

use object::elf::{Machine, RelocationType};

pub use self::geometry::{Extent, Frame};
pub use self::needs::Needs;
pub use self::operands::{FarOperand, Fault, RelocationTarget, Site, ThreadLocal};

#[cfg(target_arch = "x86_64")]
pub type Host = x86_64::X86_64;
#[cfg(target_arch = "aarch64")]
pub type Host = aarch64::AArch64;

/// Bytes in a call stub. The address that it jumps to follows it.
pub const STUB_SIZE: usize = 8;
/// Bytes in a thunk.
pub const THUNK_SIZE: usize = 32;

/// Code that is not position-independent holds addresses in signed 32-bit fields.
pub const LOW_LIMIT: u64 = 1 << 31;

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
    /// The dynamic relocation with which a program takes over a shared library's variable.
    const COPY_RELOCATION: RelocationType;
    /// S + A, in eight bytes.
    const POINTER_RELOCATION: RelocationType;

    fn needs(kind: RelocationType) -> Needs;

    fn relocation_name(kind: RelocationType) -> Option<&'static str>;

    /// The addend that a REL relocation keeps in `field`, the bytes from its offset on.
    fn implicit_addend(kind: RelocationType, field: &[u8]) -> Result<i64, Fault>;

    /// Applies the commonest relocations from S alone. `false` leaves the job to [`Arch::apply`].
    fn apply_common(site: Site<'_>, kind: RelocationType, addend: i64, value: u64) -> bool;

    fn apply(
        site: Site<'_>,
        kind: RelocationType,
        addend: i64,
        target: &RelocationTarget<'_>,
    ) -> Result<(), Fault>;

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
}

/// Keeps the commoner case on the straight path.
#[cold]
#[inline]
pub fn less_common() {}
