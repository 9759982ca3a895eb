//! Blocks that are being compiled.
//! A draft's assumptions are entered at once, so an invalidation finds it like any block.

use jitcore_base::error::Result;

use super::assumptions::Kind;
use super::cache::CodeCache;
use super::code::{BlockId, Code, Published};
use super::node::Life;
use super::record::Record;
use super::state::{State, stale};

impl State {
    #[inline]
    pub fn draft(&self, id: BlockId) -> Result<u32> {
        self.records
            .find(id.0)
            .filter(|&index| self.records[index].node.is_draft())
            .ok_or_else(|| stale("draft", id.0))
    }
}

/// A block that is being compiled. Dropping it unpublished forgets its assumptions.
#[derive(Debug)]
pub struct Draft<'cache> {
    cache: &'cache CodeCache,
    id: BlockId,
}

impl CodeCache {
    /// The kind of assumption called `name`, which the first call defines. If its keys are objects,
    /// [`visit_objects`](Self::visit_objects) visits them.
    pub fn define_kind(&self, name: impl AsRef<[u8]>, keys_are_objects: bool) -> Result<Kind> {
        self.lock().assumptions.define_kind(name.as_ref(), keys_are_objects)
    }

    /// Starts a block that will make assumptions.
    ///
    /// # Panics
    /// If there is no memory for a larger table of blocks.
    #[inline]
    pub fn draft(&self) -> Draft<'_> {
        Draft { cache: self, id: self.new_draft().expect("there is memory for a draft") }
    }

    #[inline]
    #[doc(hidden)]
    pub fn new_draft(&self) -> Result<BlockId> {
        let records = &mut self.lock().records;
        records.reserve()?;
        let index = records.insert(Record::become_draft);
        Ok(BlockId(records.id(index)))
    }

    /// Frees a draft, if `id` still names one.
    #[doc(hidden)]
    pub fn discard(&self, id: BlockId) -> Result<()> {
        let state = &mut *self.lock();
        let index = state.draft(id)?;
        state.assumptions.remove(&state.records[index].assumptions);
        state.records.release(index);
        Ok(())
    }

    #[inline]
    #[doc(hidden)]
    pub fn assume(&self, draft: BlockId, kind: Kind, key: u64) -> Result<()> {
        let state = &mut *self.lock();
        let (index, kind) = (state.draft(draft)?, state.assumptions.kind(kind)?);
        if state.records[index].node.life() == Life::Draft {
            state.assumptions.add(index, &state.records[index].assumptions, kind, key)?;
        }
        Ok(())
    }
}

impl Draft<'_> {
    /// The id that the block will have.
    pub fn id(&self) -> BlockId {
        self.id
    }

    /// Makes the block depend on a fact. Call it *before* reading the fact: from then on, no invalidation of it
    /// is lost.
    pub fn assume(&self, kind: Kind, key: u64) -> Result<()> {
        self.cache.assume(self.id, kind, key)
    }

    /// As [`CodeCache::publish`]. A failure leaves the draft as it was.
    ///
    /// # Errors
    /// [`Invalidated`](jitcore_base::error::ErrorKind::Invalidated), if an assumption has been invalidated.
    pub fn publish(&self, code: &Code<'_>) -> Result<Published> {
        self.cache.publish_draft(Some(self.id), code)
    }
}

impl Drop for Draft<'_> {
    fn drop(&mut self) {
        // It fails if the draft was published.
        self.cache.discard(self.id).ok();
    }
}
