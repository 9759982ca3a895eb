//! The parts of a library, and a section's place in one.

use crate::input::Rela;

/// A run of like sections. Parts are laid out in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Code,
    /// Stubs, GOT entries and whatever else the linker writes.
    Linkage,
    ReadOnly,
    EhFrame,
    Data,
    Bss,
    /// Last, since only this may lie beyond 32-bit reach.
    LargeBss,
    ThreadData,
    ThreadBss,
    /// Not part of the running program.
    Unloaded,
    /// A member of a COMDAT group that an earlier object supplied.
    Discarded,
}

impl Part {
    pub const COUNT: usize = Self::Discarded as usize + 1;

    pub fn is_loaded(self) -> bool {
        self < Self::Unloaded
    }

    pub fn is_thread_local(self) -> bool {
        matches!(self, Self::ThreadData | Self::ThreadBss)
    }
}

/// Where a section goes, and what goes there.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub part: Part,
    /// Unwind and exception tables, which may mention discarded code.
    pub describes_frames: bool,
    /// In the part.
    pub offset: u64,
    pub bytes: &'a [u8],
    pub relocations: &'a [Rela],
}
