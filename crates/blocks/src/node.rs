//! What blocks and stubs have in common. A *node* is the index of a block's record, or `STUB` plus a stub's number.

use super::tables::{Field, NONE};

pub const STUB: u32 = 1 << 28;
/// Blocks that may have one node as their exit.
pub const MOST_EXITS: u32 = u32::MAX / ONE_EXIT;

#[inline]
pub fn is_stub(node: u32) -> bool {
    node & !(STUB - 1) == STUB
}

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

#[derive(Clone, Copy)]
pub enum Flag {
    HasExit = 4,
    /// The exit is a block or a stub.
    ExitIsNode = 8,
    /// The entry is in the outlined allocation.
    ColdEntry = 16,
    /// Its owner has been freed.
    Orphaned = 32,
    /// It has `Attachments`.
    Attached = 64,
    /// A stub that is entered by a call.
    Called = 128,
}

const LIFE_MASK: u32 = 3;
const ONE_EXIT: u32 = 256;

#[repr(C)]
pub struct Node {
    /// The life, the flags, and above them how many blocks have this as their exit.
    state: Field,
    /// The first of the edges that lead here.
    pub incoming: Field,
    pub notes: Field,
}

impl Node {
    #[inline]
    pub fn start(&self, life: Life) {
        self.state.set(life as u32);
        self.incoming.set(NONE);
        self.notes.set(NONE);
    }

    #[inline]
    pub fn life(&self) -> Life {
        match self.state.get() & LIFE_MASK {
            0 => Life::Draft,
            1 => Life::Doomed,
            2 => Life::Live,
            _ => Life::Dead,
        }
    }

    #[inline]
    pub fn set_life(&self, life: Life) {
        self.state.set(self.state.get() & !LIFE_MASK | life as u32);
    }

    #[inline]
    pub fn is_draft(&self) -> bool {
        matches!(self.life(), Life::Draft | Life::Doomed)
    }

    #[inline]
    pub fn has(&self, flag: Flag) -> bool {
        self.state.get() & flag as u32 != 0
    }

    #[inline]
    pub fn raise(&self, flag: Flag) {
        self.state.set(self.state.get() | flag as u32);
    }

    #[inline]
    pub fn exits(&self) -> u32 {
        self.state.get() / ONE_EXIT
    }

    #[inline]
    pub fn count_exit(&self, change: i32) {
        self.state.set(self.state.get().wrapping_add_signed(change * ONE_EXIT as i32));
    }

    /// Whether any code leads here.
    #[inline]
    pub fn is_reached(&self) -> bool {
        self.incoming.get() != NONE || self.exits() != 0
    }
}
