//! What is kept about a block. A stub is a block whose code jitcore wrote.
//!
//! ```text
//! inline:   | jump to the exit | no-op: the entry | the host's bytes | tail |
//! outlined:                                       | the host's bytes | tail |
//! ```
//!
//! Only a block with an exit has the two words in front. Invalidation copies the first over the second, so no
//! thread can be halfway through what is replaced. A tail holds veneers, and jumps that can be patched in one step.

use smallvec::SmallVec;

use super::tables::NONE;
use crate::library::Library;
use crate::memory::{Frames, GRANULE, Shelf};
use crate::process::tools::Announcement;
use crate::roots::Registration;

pub const SHELVES: [Shelf; 2] = [Shelf::Inline, Shelf::Outlined];
pub const HEADER_SIZE: usize = 16;
pub const ENTRY_OFFSET: usize = 8;

/// Each part's allocation. An absent part's is empty.
pub type Placement = [std::ops::Range<usize>; 2];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Life {
    /// Being compiled: it has assumptions, and no code yet.
    Draft,
    /// A draft whose assumptions no longer hold.
    Doomed,
    Live,
    /// Waiting to be reclaimed.
    Dead,
}

const LIFE_MASK: u32 = 3;
const HAS_EXIT: u32 = 4;
const IS_STUB: u32 = 8;
const FLAG_MASK: u32 = GRANULE as u32 - 1;

#[repr(Rust, packed(4))]
pub struct Record {
    pub version: u64,
    pub bytecode: [u32; 2],
    pub owner: u32,
    /// Neighbours among the owner's blocks.
    pub previous: u32,
    pub next: u32,
    /// Each part's allocation, from the start of the code space. The first has the flags in its low bits.
    starts: [u32; 2],
    /// The host's bytes in each part.
    pub lens: [u32; 2],
    /// A chain in `Assumptions`.
    pub assumptions: u32,
    pub extras: u32,
}

impl Record {
    pub const DRAFT: Self = Self {
        version: 0,
        bytecode: [0; 2],
        owner: NONE,
        previous: NONE,
        next: NONE,
        starts: [Life::Draft as u32, 0],
        lens: [0; 2],
        assumptions: NONE,
        extras: NONE,
    };

    /// Makes a draft live.
    #[inline]
    pub fn place(&mut self, [inline, outlined]: [u32; 2], has_exit: bool) {
        self.starts = [inline | Life::Live as u32 | if has_exit { HAS_EXIT } else { 0 }, outlined];
    }

    #[inline]
    pub fn life(&self) -> Life {
        [Life::Draft, Life::Doomed, Life::Live, Life::Dead][(self.starts[0] & LIFE_MASK) as usize]
    }

    #[inline]
    pub fn set_life(&mut self, life: Life) {
        self.starts[0] = self.starts[0] & !LIFE_MASK | life as u32;
    }

    #[inline]
    pub fn is_draft(&self) -> bool {
        matches!(self.life(), Life::Draft | Life::Doomed)
    }

    #[inline]
    pub fn has_exit(&self) -> bool {
        self.starts[0] & HAS_EXIT != 0
    }

    #[inline]
    pub fn is_stub(&self) -> bool {
        self.starts[0] & IS_STUB != 0
    }

    pub fn mark_as_stub(&mut self) {
        self.starts[0] |= IS_STUB;
    }

    #[inline]
    pub fn start(&self, part: usize) -> usize {
        (self.starts[part] & !FLAG_MASK) as usize
    }

    /// The bytes in front of the host's.
    #[inline]
    pub fn header_size(&self, part: usize) -> usize {
        if part == 0 && self.has_exit() { HEADER_SIZE } else { 0 }
    }
}

/// What plain blocks do without. Places are offsets from the start of the code space.
pub struct Extras {
    /// The list of edges that lead here, and the chain of those that start here.
    pub incoming: u32,
    pub outgoing: u32,
    /// The block or stub that is the exit.
    pub exit: u32,
    /// The bytes after the host's in each part.
    pub tails: [u32; 2],
    /// When a way into this dead block was last closed.
    pub unpinned_at: u64,
    pub objects: SmallVec<[u32; 4]>,
    pub resume_points: Box<[ResumeJump]>,
    pub attachments: Option<Box<Attachments>>,
}

impl Default for Extras {
    fn default() -> Self {
        Self {
            incoming: NONE,
            outgoing: NONE,
            exit: NONE,
            tails: [0; 2],
            unpinned_at: 0,
            objects: SmallVec::new(),
            resume_points: Box::default(),
            attachments: None,
        }
    }
}

impl Extras {
    /// What it holds outside itself.
    pub fn heap_bytes(&self) -> usize {
        let objects = if self.objects.spilled() { self.objects.capacity() * size_of::<u32>() } else { 0 };
        let attachments = self.attachments.as_deref().map_or(0, |held| {
            let name = held.name.as_deref().map_or(0, <[u8]>::len);
            let maps = held.stack_maps.iter().flatten().map(Registration::map);
            let maps: usize =
                maps.map(|map| size_of_val(map) + map.section().len() + map.index_bytes()).sum();
            size_of_val(held) + name + maps + held.libraries.capacity() * size_of::<Library>()
        });
        objects + size_of_val(&*self.resume_points) + attachments
    }
}

/// Writing `armed` at `place` turns a resume point into a jump.
#[derive(Clone, Copy)]
pub struct ResumeJump {
    pub place: u32,
    pub armed: super::cpu::Switch,
}

/// What few blocks have.
#[derive(Default)]
pub struct Attachments {
    pub name: Option<Box<[u8]>>,
    pub libraries: Vec<Library>,
    pub frames: [Frames; 2],
    pub stack_maps: [Option<Registration>; 2],
    pub announcement: Option<Box<Announcement>>,
    pub stub: Option<StubState>,
}

pub struct StubState {
    /// The address of its `cpu::StubData`.
    pub data: usize,
    pub fallback: u64,
    pub threshold: u32,
    /// The edge that leads to its target, while that is a block or a stub.
    pub edge: u32,
    /// Keeps its target loaded, while that is a symbol.
    pub library: Option<Library>,
    /// The threads that are asking the host to compile it.
    pub askers: u32,
}
