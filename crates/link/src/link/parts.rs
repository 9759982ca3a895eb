//! The parts of a library.

use std::ops::{Index, IndexMut};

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
    const COUNT: usize = Self::Discarded as usize + 1;

    /// The parts that lie together in memory: the code, the writable data, and each thread's block.
    pub const SEGMENTS: [&[Self]; 3] = [
        &[Self::Code, Self::Linkage, Self::ReadOnly, Self::EhFrame],
        &[Self::Data, Self::Bss, Self::LargeBss],
        &[Self::ThreadData, Self::ThreadBss],
    ];

    pub fn is_loaded(self) -> bool {
        self < Self::Unloaded
    }

    pub fn is_thread_local(self) -> bool {
        matches!(self, Self::ThreadData | Self::ThreadBss)
    }
}

/// A value for each part.
#[derive(Clone, Copy)]
pub struct ByPart<T>([T; Part::COUNT]);

impl<T: Copy> ByPart<T> {
    #[inline(always)]
    pub fn all(value: T) -> Self {
        Self([value; Part::COUNT])
    }
}

impl<T> Index<Part> for ByPart<T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, part: Part) -> &T {
        &self.0[part as usize]
    }
}

impl<T> IndexMut<Part> for ByPart<T> {
    #[inline(always)]
    fn index_mut(&mut self, part: Part) -> &mut T {
        &mut self.0[part as usize]
    }
}
