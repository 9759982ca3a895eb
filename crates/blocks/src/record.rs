//! What is kept about every block. The rest is in its notes.
//!
//! ```text
//! inline:   | no-ops | entry | body: the host's bytes | islands |
//! outlined:          | entry | body: the host's bytes | islands and veneers |
//! ```
//!
//! Only a block with an exit has an entry: one aligned word, in one of the two places. The inline one does nothing, and
//! the outlined one jumps to the inline body. Invalidation turns it into a jump to the exit, so no thread can be halfway
//! through what is replaced. Branches and stubs go straight to the body, and invalidation patches them too.

use std::ops::Range;

use bytemuck::Zeroable;
use jitcore_runtime::memory::Section;

use super::code::Position;
use super::node::{Flag, Life, Node};
use super::tables::{Field, NONE};

pub const ENTRY_SIZE: usize = 8;
/// The most bytes of an allocation that come before its body.
pub const LONGEST_LEAD: usize = (u32::MAX >> LEN_BITS) as usize;

const LEN_BITS: u32 = 27;
const FRAMED: u32 = 1 << 31;

/// Where one part is. An absent part's allocation is empty.
#[derive(Clone, Default)]
pub struct Placed {
    pub allocation: Range<usize>,
    pub body: Range<usize>,
    /// It is in a section for code that keeps the frame pointer.
    pub is_framed: bool,
}

pub type Placement = [Placed; 2];

#[inline]
pub fn section(part: usize, is_framed: bool) -> Section {
    [[Section::Inline, Section::FramedInline], [Section::Outlined, Section::FramedOutlined]][part]
        [usize::from(is_framed)]
}

/// A `Placed` in three words.
pub struct Part {
    /// From the start of the code space, and `FRAMED`.
    body: Field,
    /// The body's, below the number of bytes before it.
    len: Field,
    size: Field,
}

impl Part {
    #[inline]
    pub fn set(&self, placed: &Placed, code_start: usize) {
        let Placed { allocation, body, is_framed } = placed;
        self.body.set(body.start.saturating_sub(code_start) as u32 | if *is_framed { FRAMED } else { 0 });
        self.len.set(body.len() as u32 | ((body.start - allocation.start) as u32) << LEN_BITS);
        self.size.set(allocation.len() as u32);
    }

    /// From the start of the code space.
    #[inline]
    pub fn body(&self) -> usize {
        (self.body.get() & !FRAMED) as usize
    }

    #[inline]
    pub fn get(&self, code_start: usize) -> Placed {
        let (body, len) = (code_start + self.body(), self.len.get() as usize);
        let start = body - (len >> LEN_BITS);
        Placed {
            allocation: start..start + self.size.get() as usize,
            body: body..body + len % (1 << LEN_BITS),
            is_framed: self.body.get() & FRAMED != 0,
        }
    }
}

pub struct Record {
    pub node: Node,
    pub parts: [Part; 2],
    /// A node, or else a signed distance from the start of the code space.
    pub exit: Field,
    /// In halves, so that a record needs no padding.
    version: [Field; 2],
    pub bytecode: [Field; 2],
    pub owner: Field,
    /// Neighbours among the owner's blocks.
    pub previous: Field,
    pub next: Field,
    /// A chain in `Assumptions`. A dead block has none, and keeps its place in the graveyard here.
    pub assumptions: Field,
}

// SAFETY: it is made of integers.
unsafe impl Zeroable for Record {}

impl Record {
    #[inline]
    pub fn become_draft(&self) {
        self.node.start(Life::Draft);
        for link in [&self.owner, &self.previous, &self.next, &self.assumptions] {
            link.set(NONE);
        }
    }

    #[inline]
    pub fn version(&self) -> u64 {
        u64::from(self.version[1].get()) << 32 | u64::from(self.version[0].get())
    }

    #[inline]
    pub fn set_version(&self, version: u64) {
        self.version[0].set(version as u32);
        self.version[1].set((version >> 32) as u32);
    }

    /// From the start of the code space.
    #[inline]
    pub fn entry(&self) -> usize {
        let body = self.parts[usize::from(self.node.has(Flag::ColdEntry))].body();
        body.wrapping_sub(if self.node.has(Flag::HasExit) { ENTRY_SIZE } else { 0 })
    }

    /// From the start of the code space.
    #[inline]
    pub fn place_of(&self, at: Position) -> usize {
        self.parts[at.part()].body() + at.offset()
    }

    #[inline]
    pub fn placement(&self, code_start: usize) -> Placement {
        [self.parts[0].get(code_start), self.parts[1].get(code_start)]
    }

    /// The block or stub that is its exit, or `NONE`.
    #[inline]
    pub fn exit_node(&self) -> u32 {
        if self.node.has(Flag::ExitIsNode) { self.exit.get() } else { NONE }
    }
}
