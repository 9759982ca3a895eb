//! What few blocks and stubs have, and what must be undone when they go.

use foldhash::fast::FixedState;
use jitcore_base::error::Result;
use jitcore_base::room::no_memory;
use jitcore_runtime::library::Library;
use jitcore_runtime::memory::Frames;
use jitcore_runtime::process::tools::Announcement;
use jitcore_runtime::roots::Registration;

#[derive(Default)]
pub struct Attachments {
    pub libraries: Vec<Library>,
    /// Keeps a stub's target loaded, while that is a symbol.
    pub target: Option<Library>,
    pub frames: [Frames; 2],
    pub stack_maps: [Option<Registration>; 2],
    pub _announcement: Option<Box<Announcement>>,
}

impl Attachments {
    fn bytes(&self) -> usize {
        let maps = self.stack_maps.iter().flatten().map(Registration::map);
        let maps: usize = maps.map(|map| size_of_val(map) + map.section().len() + map.index_bytes()).sum();
        size_of_val(self) + maps + size_of_val(&*self.libraries)
    }
}

/// By node.
#[derive(Default)]
pub struct AttachmentTable {
    pub all: std::collections::HashMap<u32, Box<Attachments>, FixedState>,
    bytes: usize,
}

impl AttachmentTable {
    /// Comes before a node gets its first.
    pub fn reserve(&mut self) -> Result<()> {
        self.all.try_reserve(1).map_err(|_| no_memory())
    }

    pub fn change<T>(&mut self, node: u32, change: impl FnOnce(&mut Attachments) -> T) -> T {
        self.bytes -= self.all.get(&node).map_or(0, |held| held.bytes());
        let held = self.all.entry(node).or_default();
        let result = change(held);
        self.bytes += held.bytes();
        result
    }

    pub fn remove(&mut self, node: u32) -> Option<Box<Attachments>> {
        self.all.remove(&node).inspect(|held| self.bytes -= held.bytes())
    }

    pub fn bytes(&self) -> usize {
        self.bytes + self.all.capacity() * size_of::<(u32, Box<Attachments>)>()
    }
}
