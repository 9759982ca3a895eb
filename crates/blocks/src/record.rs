//! What is kept about a block. A stub is a block whose code jitcore wrote.
//!
//! ```text
//! inline:   | jump to the exit | no-op: the entry | the host's bytes | tail |
//! outlined:                                       | the host's bytes | tail |
//! ```
//!
//! Only a block with an exit has the two words in front. Invalidation copies the first over the second, so no
//! thread can be halfway through what is replaced. A tail holds veneers, and jumps that can be patched in one step.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::Release;
use std::sync::atomic::fence;

use jitcore_base::error::Result;
use jitcore_runtime::library::Library;
use jitcore_runtime::memory::{Frames, GRANULE, Shelf};
use jitcore_runtime::process::tools::Announcement;
use jitcore_runtime::roots::Registration;
use smallvec::SmallVec;

use super::tables::{Array, NONE, Slab, Vacancy};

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
const IS_PLAIN: u32 = 16;
const HAS_TAILS: u32 = 32;
const FLAG_MASK: u32 = GRANULE as u32 - 1;

/// What every block has.
#[derive(Clone, Copy)]
pub struct Record {
    /// The inline allocation, from the start of the code space, with the flags in its low bits.
    start: u32,
    /// The host's inline bytes.
    pub len: u32,
}

impl Vacancy for Record {
    #[inline]
    fn next_free(&mut self) -> &mut u32 {
        &mut self.len
    }
}

impl Record {
    pub const DRAFT: Self = Self { start: Life::Draft as u32, len: 0 };

    #[inline]
    pub fn live(start: u32, len: u32, has_exit: bool, is_stub: bool) -> Self {
        let flags = (u32::from(has_exit) * HAS_EXIT) | (u32::from(is_stub) * IS_STUB);
        Self { start: start | Life::Live as u32 | flags, len }
    }

    #[inline]
    pub fn plain(start: u32, len: u32) -> Self {
        Self { start: start | Life::Live as u32 | IS_PLAIN, len }
    }

    /// Whether it is a live block with blank details, so that nothing else in the cache knows of it.
    #[inline]
    pub fn is_plain(&self) -> bool {
        self.start & IS_PLAIN != 0
    }

    /// It has details by now.
    #[inline]
    pub fn mark_as_not_plain(&mut self) {
        fence(Release);
        self.start &= !IS_PLAIN;
    }

    #[inline]
    pub fn life(&self) -> Life {
        match self.start & LIFE_MASK {
            0 => Life::Draft,
            1 => Life::Doomed,
            2 => Life::Live,
            _ => Life::Dead,
        }
    }

    #[inline]
    pub fn set_life(&mut self, life: Life) {
        self.start = self.start & !LIFE_MASK | life as u32;
    }

    #[inline]
    pub fn is_draft(&self) -> bool {
        matches!(self.life(), Life::Draft | Life::Doomed)
    }

    #[inline]
    pub fn has_exit(&self) -> bool {
        self.start & HAS_EXIT != 0
    }

    #[inline]
    pub fn is_stub(&self) -> bool {
        self.start & IS_STUB != 0
    }

    #[inline]
    pub fn has_tails(&self) -> bool {
        self.start & HAS_TAILS != 0
    }

    #[inline]
    pub fn start(&self) -> usize {
        (self.start & !FLAG_MASK) as usize
    }

    /// From the start of the code space.
    #[inline]
    pub fn entry(&self) -> usize {
        self.start() + if self.has_exit() { ENTRY_OFFSET } else { 0 }
    }

    #[inline]
    pub fn placement(&self, code_start: usize, details: &Details, tails: [u32; 2]) -> Placement {
        let part = |part: usize, start: usize, len: u32| {
            code_start + start
                ..code_start + start + self.header_size(part) + len as usize + tails[part] as usize
        };
        [part(0, self.start(), self.len), part(1, details.outlined_start as usize, details.outlined_len)]
    }

    /// The bytes in front of the host's.
    #[inline]
    pub fn header_size(&self, part: usize) -> usize {
        if part == 0 && self.has_exit() { HEADER_SIZE } else { 0 }
    }
}

/// What plain code does without.
#[repr(Rust, packed(4))]
#[derive(Clone, Copy)]
pub struct Details {
    pub version: u64,
    pub bytecode: [u32; 2],
    pub owner: u32,
    /// Neighbours among the owner's blocks.
    pub previous: u32,
    pub next: u32,
    /// The outlined allocation, from the start of the code space, and the host's bytes in it.
    pub outlined_start: u32,
    pub outlined_len: u32,
    /// A chain in `Assumptions`.
    pub assumptions: u32,
    pub extras: u32,
}

pub const BLANK: Details = Details {
    version: 0,
    bytecode: [0; 2],
    owner: NONE,
    previous: NONE,
    next: NONE,
    outlined_start: 0,
    outlined_len: 0,
    assumptions: NONE,
    extras: NONE,
};

/// Records, and their details under the same indices.
#[derive(Default)]
pub struct Records {
    slab: Slab<Record>,
    /// Blank for a free place, and only as long as it has had to be.
    pub details: Array<Details>,
    /// The bytes after the host's in each part, for the records that have any.
    pub tails: Array<[u32; 2]>,
}

impl Records {
    /// Comes before an insertion. Any record may come to have details, at a moment when nothing can fail.
    #[inline(always)]
    pub fn reserve(&mut self) -> Result<()> {
        self.slab.reserve(|len| self.details.reserve(len).and_then(|()| self.tails.reserve(len)))
    }

    #[inline]
    pub fn details(&self, index: u32) -> &Details {
        self.details.get(index as usize).unwrap_or(&BLANK)
    }

    #[inline]
    pub fn details_mut(&mut self, index: u32) -> &mut Details {
        self.details.extend_to(index, BLANK)
    }

    #[inline]
    pub fn placement(&self, code_start: usize, index: u32) -> Placement {
        let record = &self.slab[index];
        let tails = if record.has_tails() { self.tails[index as usize] } else { [0; 2] };
        record.placement(code_start, self.details(index), tails)
    }

    /// Turns a draft, whose details are in place, into `record`.
    #[inline]
    pub fn go_live(&mut self, index: u32, mut record: Record, tails: [u32; 2]) {
        if tails != [0; 2] {
            *self.tails.extend_to(index, [0; 2]) = tails;
            record.start |= HAS_TAILS;
        }
        let draft = &mut self.slab[index];
        draft.len = record.len;
        fence(Release);
        draft.start = record.start;
    }

    #[inline]
    pub fn release(&mut self, index: u32) {
        let is_plain = self.slab[index].is_plain();
        self.slab.release(index);
        if !is_plain && let Some(details) = self.details.get_mut(index as usize) {
            *details = BLANK;
        }
    }

    pub fn bytes(&self) -> usize {
        self.slab.bytes() + self.details.bytes() + self.tails.bytes()
    }
}

impl Deref for Records {
    type Target = Slab<Record>;

    #[inline]
    fn deref(&self) -> &Slab<Record> {
        &self.slab
    }
}

impl DerefMut for Records {
    #[inline]
    fn deref_mut(&mut self) -> &mut Slab<Record> {
        &mut self.slab
    }
}

/// What most blocks do without. Places are offsets from the start of the code space.
pub struct Extras {
    /// The list of edges that lead here, and the chain of those that start here.
    pub incoming: u32,
    pub outgoing: u32,
    /// The block or stub that is the exit, or a dead block further along the way from there.
    pub exit: u32,
    /// How much of `State::extra_bytes` is this one's.
    pub counted_bytes: usize,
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
            counted_bytes: 0,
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
}

/// A way from one block or stub into another.
#[derive(Clone, Copy)]
pub struct Edge {
    /// The place of a jump's field, which can be patched in one step; or `HOLD` or `STUB`.
    pub site: u32,
    /// `NONE` once the edge leads to no record.
    pub target: u32,
}

impl Edge {
    /// A reference to the target's entry that is never patched.
    pub const HOLD: u32 = u32::MAX;
    /// From a stub to its present target.
    pub const STUB: u32 = u32::MAX - 1;

    pub fn is_branch(self) -> bool {
        self.site < Self::STUB
    }
}
