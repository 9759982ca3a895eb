//! The sections of a library's block that move to static TLS.
//!
//! A section moves whole, since code may reach any of it from one symbol. Local-dynamic code reaches many sections from
//! the start of the block, so if it uses one that moves, they all do.

use jitcore_link::arch::{Extent, Needs};
use jitcore_link::link::{ThreadHome, ThreadSection, ThreadUse};
use jitcore_platform::tls::StaticBlock;

/// What moves, and where to.
pub struct Plan {
    /// Sorted, each with its offset in the static block.
    sections: Vec<(ThreadSection, u64)>,
    is_whole: bool,
    extent: Extent,
}

pub struct StaticPart {
    plan: Plan,
    block: StaticBlock,
}

impl Plan {
    /// `None` if nothing needs to move.
    pub fn of(uses: &[ThreadUse], block: Extent) -> Option<Self> {
        let sections_with = |needs| {
            uses.iter().filter(move |used| used.needs.contains(needs)).filter_map(|used| match used.home {
                ThreadHome::Own { section, .. } => Some(section),
                ThreadHome::Outside { .. } => None,
            })
        };
        sections_with(Needs::THREAD_STATIC).next()?;
        let whole = || {
            let section = ThreadSection { start: 0, size: block.size, align: block.align };
            Some(Self { sections: vec![(section, 0)], is_whole: true, extent: block })
        };
        let Some(mut moved) = sections_with(Needs::THREAD_STATIC).collect::<Option<Vec<_>>>() else {
            return whole();
        };
        moved.sort_unstable();
        moved.dedup();
        if sections_with(Needs::THREAD_OFFSET).flatten().any(|section| moved.binary_search(&section).is_ok())
        {
            return whole();
        }
        let mut extent = Extent::EMPTY;
        let place = |it: ThreadSection| (it, extent.append(Extent { size: it.size, align: it.align }));
        let sections = moved.into_iter().map(place).collect();
        Some(Self { sections, is_whole: false, extent })
    }

    /// `template` is the whole block's. `None` means that static TLS has no room. Fails with the loader's message.
    pub fn fill(self, template: &[u8]) -> Result<Option<StaticPart>, String> {
        let write = |bytes: &mut [u8]| {
            for &(ThreadSection { start, size, .. }, offset) in &self.sections {
                let stored = template.get(start as usize..).unwrap_or_default();
                let stored = &stored[..stored.len().min(size as usize)];
                bytes[offset as usize..][..stored.len()].copy_from_slice(stored);
            }
        };
        let block = StaticBlock::new(self.extent.size, self.extent.align, write)?;
        Ok(block.map(|block| StaticPart { plan: self, block }))
    }
}

impl StaticPart {
    /// The offset from the thread pointer of a variable that the library's code uses, if it has moved. An addend may
    /// have taken it outside its section.
    pub fn of_use(&self, section: Option<ThreadSection>, offset: u64) -> Option<u64> {
        let Plan { sections, is_whole, .. } = &self.plan;
        let index = if *is_whole { 0 } else { sections.binary_search_by_key(&section?, |it| it.0).ok()? };
        Some(self.moved(index, offset))
    }

    /// The same for the variable at `offset` in the library's block.
    pub fn of_offset(&self, offset: u64) -> Option<u64> {
        let Plan { sections, is_whole, .. } = &self.plan;
        let index = sections.partition_point(|(section, _)| section.start <= offset).checked_sub(1)?;
        let section = sections[index].0;
        (*is_whole || offset - section.start < section.size).then(|| self.moved(index, offset))
    }

    fn moved(&self, index: usize, offset: u64) -> u64 {
        let (section, to) = self.plan.sections[index];
        self.block.offset().wrapping_add(to).wrapping_add(offset.wrapping_sub(section.start))
    }
}
