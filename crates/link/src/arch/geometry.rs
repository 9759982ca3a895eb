//! Sizes and positions, which the linker works out and the memory pool acts on.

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
