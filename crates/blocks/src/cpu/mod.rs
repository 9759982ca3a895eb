//! What differs between CPUs: the fields that blocks may have, the jumps that invalidation writes, and stubs.

#[cfg(target_arch = "aarch64")]
mod aarch64;
#[cfg(target_arch = "x86_64")]
mod x86_64;

use jitcore_link::arch::{Arch, Fault, Host, Needs, RelocationTarget, Site, ThreadLocal};
use object::elf::RelocationType;

#[cfg(target_arch = "aarch64")]
pub use self::aarch64::*;
#[cfg(target_arch = "x86_64")]
pub use self::x86_64::*;

/// A field, as the linker's relocations that fill it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Form {
    relocation: RelocationType,
    addend: i8,
    /// For the next instruction.
    second: Option<RelocationType>,
}

impl Form {
    const fn new(relocation: RelocationType, addend: i8) -> Self {
        Self { relocation, addend, second: None }
    }

    /// Makes the field at `offset` lead to `value`, given that `bytes` lie at `address`.
    #[inline]
    pub fn fill(self, bytes: &mut [u8], address: usize, offset: usize, value: u64) -> Result<(), Fault> {
        let site = Site { section: bytes, offset, address: (address + offset) as u64 };
        if self.second.is_none() && Host::apply_common(site, self.relocation, self.addend.into(), value) {
            return Ok(());
        }
        self.fill_any(bytes, address, offset, value)
    }

    #[inline(never)]
    fn fill_any(self, bytes: &mut [u8], address: usize, offset: usize, value: u64) -> Result<(), Fault> {
        let (needs, thread) = (Needs::empty(), &ThreadLocal::NONE);
        let target = RelocationTarget { value, size: 0, got_base: 0, needs, entries: 0, thread };
        let mut fields = std::iter::once(self.relocation).chain(self.second).zip([offset, offset + 4]);
        fields.try_for_each(|(relocation, offset)| {
            let site = Site { section: bytes, offset, address: (address + offset) as u64 };
            Host::apply(site, relocation, self.addend.into(), &target)
        })
    }
}

/// The entry at `address`, as a jump to a `target` that it reaches.
#[inline]
pub fn jump_word(address: usize, target: usize) -> [u8; 8] {
    let mut word = JUMP_WORD;
    aim_jump(&mut word[..JUMP.len()], address + JUMP.len(), target);
    word
}
