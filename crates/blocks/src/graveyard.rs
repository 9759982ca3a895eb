//! What waits to be reclaimed.

use std::cell::Cell;

use jitcore_base::error::Result;
use jitcore_base::room::no_memory;
use jitcore_runtime::library::Library;

#[derive(Default)]
pub struct Grave {
    pub node: u32,
    /// The node's exit, or a dead block further along the way from there.
    pub shortcut: Cell<u32>,
    /// When it died, or a way into it was last closed.
    pub closed_at: Cell<u64>,
    /// Reclaiming works these out. They are here so that it needs little memory, which may be what has run out.
    pub ways_from_dead: Cell<u32>,
    pub is_kept: Cell<bool>,
}

#[derive(Default)]
pub struct Graveyard {
    /// The last epoch given out. What happens now is before every later one.
    pub clock: u64,
    pub graves: Vec<Grave>,
    /// Libraries that no code leads to any more, but that a thread may have jumped into.
    pub libraries: Vec<(Library, u64)>,
}

impl Graveyard {
    pub fn retire(&mut self, library: Library) {
        self.libraries.push((library, self.clock));
    }

    /// Comes before that many are buried.
    #[inline]
    pub fn reserve(&mut self, nodes: usize) -> Result<()> {
        self.graves.try_reserve(nodes).map_err(|_| no_memory())
    }

    pub fn bytes(&self) -> usize {
        self.graves.capacity() * size_of::<Grave>() + self.libraries.capacity() * size_of::<(Library, u64)>()
    }
}
