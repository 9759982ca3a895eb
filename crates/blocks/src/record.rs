//! What is kept about a block. A stub is a block whose code jitcore wrote.
//!
//! ```text
//! inline:   | jump to the exit | no-op: the entry | the host's bytes | tail |
//! outlined:                                       | the host's bytes | tail |
//! ```
//!
//! Only a block with an exit has the two words in front. Invalidation copies the first over the second, so no
//! thread can be halfway through what is replaced. A tail holds veneers, and jumps that can be patched in one step.

use bytemuck::Zeroable;
use jitcore_runtime::library::Library;
use jitcore_runtime::memory::{Frames, GRANULE, Section};
use jitcore_runtime::process::tools::Announcement;
use jitcore_runtime::roots::Registration;
use smallvec::SmallVec;

use super::code::Code;
use super::tables::{Field, NONE};

pub const SECTIONS: [Section; 2] = [Section::Inline, Section::Outlined];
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

/// What every block has. Pairs are for the inline part and the outlined one.
pub struct Record {
    /// The allocations, from the start of the code space. The first has the flags in its low bits.
    starts: [Field; 2],
    sizes: [Field; 2],
    /// The host's bytes in each.
    pub lens: [Field; 2],
    /// In halves, so that a record and its generation fill 64 bytes.
    version: [Field; 2],
    pub bytecode: [Field; 2],
    pub owner: Field,
    /// Neighbours among the owner's blocks.
    pub previous: Field,
    pub next: Field,
    /// A chain in `Assumptions`.
    pub assumptions: Field,
    pub extras: Field,
}

// SAFETY: it is made of integers.
unsafe impl Zeroable for Record {}

impl Record {
    #[inline]
    pub fn become_draft(&self) {
        self.starts[0].set(Life::Draft as u32);
        for link in [&self.owner, &self.previous, &self.next, &self.assumptions, &self.extras] {
            link.set(NONE);
        }
    }

    /// Turns a draft into `code`, whose allocations have these starts and sizes.
    #[inline]
    pub fn go_live(&self, code: &Code<'_>, starts: [u32; 2], sizes: [usize; 2], is_stub: bool) {
        let set = |fields: &[Field; 2], values: [u32; 2]| (0..2).for_each(|at| fields[at].set(values[at]));
        set(&self.sizes, sizes.map(|size| size as u32));
        set(&self.lens, code.parts().map(|bytes| bytes.len() as u32));
        set(&self.version, [code.version as u32, (code.version >> 32) as u32]);
        set(&self.bytecode, [code.bytecode.start, code.bytecode.end]);
        self.starts[1].set(starts[1]);
        let flags = (u32::from(code.exit.is_some()) * HAS_EXIT) | (u32::from(is_stub) * IS_STUB);
        self.starts[0].set(starts[0] | Life::Live as u32 | flags);
    }

    #[inline]
    pub fn life(&self) -> Life {
        match self.starts[0].get() & LIFE_MASK {
            0 => Life::Draft,
            1 => Life::Doomed,
            2 => Life::Live,
            _ => Life::Dead,
        }
    }

    #[inline]
    pub fn set_life(&self, life: Life) {
        self.starts[0].set(self.starts[0].get() & !LIFE_MASK | life as u32);
    }

    #[inline]
    pub fn is_draft(&self) -> bool {
        matches!(self.life(), Life::Draft | Life::Doomed)
    }

    #[inline]
    pub fn has_exit(&self) -> bool {
        self.starts[0].get() & HAS_EXIT != 0
    }

    #[inline]
    pub fn is_stub(&self) -> bool {
        self.starts[0].get() & IS_STUB != 0
    }

    #[inline]
    pub fn is_published_block(&self) -> bool {
        !self.is_draft() && !self.is_stub()
    }

    #[inline]
    pub fn version(&self) -> u64 {
        u64::from(self.version[1].get()) << 32 | u64::from(self.version[0].get())
    }

    /// From the start of the code space.
    #[inline]
    pub fn start(&self, part: usize) -> usize {
        (self.starts[part].get() & !FLAG_MASK) as usize
    }

    /// From the start of the code space.
    #[inline]
    pub fn entry(&self) -> usize {
        self.start(0) + if self.has_exit() { ENTRY_OFFSET } else { 0 }
    }

    #[inline]
    pub fn placement(&self, code_start: usize) -> Placement {
        [0, 1].map(|part| {
            let start = code_start + self.start(part);
            start..start + self.sizes[part].get() as usize
        })
    }

    /// The bytes in front of the host's.
    #[inline]
    pub fn header_size(&self, part: usize) -> usize {
        if part == 0 && self.has_exit() { HEADER_SIZE } else { 0 }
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
