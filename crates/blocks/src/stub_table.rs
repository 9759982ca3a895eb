//! Where stubs are. They are made a segment at a time, with all their code, so making one writes no code.

use std::collections::BTreeMap;
use std::mem::offset_of;
use std::sync::atomic::{AtomicI64, AtomicU64};

use super::edge::Edge;
use super::node::{Node, STUB};
use super::tables::{Field, NONE, first_generation};

/// A segment's data is aligned to its size. Its first slot holds a `Segment`, and that slot's code traps.
pub const SEGMENT_SIZE: usize = 16 << 10;
pub const SLOTS: usize = SEGMENT_SIZE / size_of::<StubData>();
pub const STUB_CODE_SIZE: usize = 16;

/// A stub's code puts the address of this in a scratch register, and jumps through `jump`.
#[repr(C)]
pub struct StubData {
    /// First, where the fallback expects it.
    pub value: AtomicU64,
    /// The target, or the counting routine.
    pub jump: AtomicU64,
    pub fallback: AtomicU64,
    /// A call that leaves this at 0 or below calls `ask`.
    pub remaining: AtomicI64,
    /// To the target. A free slot's `next` is the next free one.
    pub edge: Edge,
    pub node: Node,
    /// Odd while the slot is taken.
    pub generation: Field,
    /// A dead stub has none, and keeps its place in the graveyard here.
    pub threshold: Field,
}

const _: () = assert!(size_of::<StubData>() == 64);

#[repr(C)]
pub struct Segment {
    /// What the counting routine calls, with the stub's data and the saved registers.
    pub ask: usize,
    pub cache: *const (),
    pub code: usize,
    /// The node that the first slot would be.
    pub first: u32,
}

impl StubData {
    #[inline]
    pub fn segment(&self) -> &Segment {
        // SAFETY: every stub is in a segment, which starts with this and never changes it.
        unsafe { &*((&raw const *self as usize & !(SEGMENT_SIZE - 1)) as *const Segment) }
    }

    #[inline]
    fn slot(&self) -> usize {
        &raw const *self as usize % SEGMENT_SIZE / size_of::<Self>()
    }

    #[inline]
    pub fn entry(&self) -> usize {
        self.segment().code + self.slot() * STUB_CODE_SIZE
    }

    #[inline]
    pub fn index(&self) -> u32 {
        self.segment().first + self.slot() as u32
    }

    #[inline]
    pub fn id(&self) -> u64 {
        u64::from(self.generation.get()) << 32 | u64::from(self.index())
    }
}

/// The place of a stub's data.
#[inline]
pub fn place_of(stub: u32) -> u32 {
    (stub & !STUB) * size_of::<StubData>() as u32
}

#[inline]
pub fn edge_of(stub: u32) -> u32 {
    place_of(stub) + offset_of!(StubData, edge) as u32
}

/// The stub whose data holds a place.
#[inline]
pub fn stub_at(place: u32) -> u32 {
    STUB | (place / size_of::<StubData>() as u32)
}

pub struct StubTable {
    /// For each `SEGMENT_SIZE` of the data, whether it is a segment.
    is_segment: Vec<bool>,
    /// Each segment's first node, by the address of its code.
    by_code: BTreeMap<usize, u32>,
    /// The slots of the last segment that have never been taken.
    pub fresh: std::ops::Range<u32>,
    pub first_free: u32,
    pub first_generation: u32,
}

impl StubTable {
    pub fn new() -> Self {
        let (is_segment, by_code) = Default::default();
        Self { is_segment, by_code, fresh: 0..0, first_free: NONE, first_generation: first_generation() }
    }

    pub fn add(&mut self, &Segment { code, first, .. }: &Segment) {
        let number = place_of(first) as usize / SEGMENT_SIZE;
        self.is_segment.resize(self.is_segment.len().max(number + 1), false);
        self.is_segment[number] = true;
        self.by_code.insert(code, first);
        self.fresh = first + 1..first + SLOTS as u32;
    }

    /// Whether a number from the host is that of a slot for a stub.
    #[inline]
    pub fn has_slot(&self, node: u32) -> bool {
        let slot = node.wrapping_sub(STUB) as usize;
        !slot.is_multiple_of(SLOTS) && self.is_segment.get(slot / SLOTS) == Some(&true)
    }

    /// The slot whose code holds `address`.
    pub fn slot_at(&self, address: usize) -> Option<u32> {
        let (code, first) = self.by_code.range(..=address).next_back()?;
        let slot = (address - code) / STUB_CODE_SIZE;
        (1..SLOTS).contains(&slot).then(|| first + slot as u32)
    }

    pub fn bytes(&self) -> usize {
        self.by_code.len() * SEGMENT_SIZE - self.fresh.len() * size_of::<StubData>()
    }
}
