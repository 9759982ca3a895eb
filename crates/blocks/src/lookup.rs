//! Finding and describing blocks.

use jitcore_base::error::Result;

use super::cache::CodeCache;
use super::code::{BlockId, OwnerId, Published};
use super::directory::BlockInfo;
use super::notes::Note;
use super::owner_table::Version;
use super::state::State;

impl CodeCache {
    /// An owner's valid blocks, oldest first.
    pub fn blocks_of(&self, owner: OwnerId) -> Result<Vec<BlockInfo>> {
        let state = self.lock();
        let all = state.owned_by(state.owner(owner)?).filter_map(|index| self.0.directory.block(index));
        let mut blocks: Vec<_> = all.filter(|block| block.valid).collect();
        blocks.reverse();
        Ok(blocks)
    }

    /// A block that has not been reclaimed.
    pub fn block(&self, id: BlockId) -> Result<BlockInfo> {
        let state = self.lock();
        Ok(self.0.directory.block(state.block(id)?).expect("the block is published"))
    }

    /// The block, valid or not, whose code holds `address`. It takes no lock and allocates nothing, so it is safe in
    /// a signal handler.
    pub fn block_at(&self, address: u64) -> Option<BlockInfo> {
        let id = self.0.directory.id_at(address)?;
        self.0.directory.block(id as u32).filter(|block| block.id.0 == id)
    }

    /// The valid block that starts at `bytecode` and has this version key.
    pub fn find_version(&self, owner: OwnerId, bytecode: u32, version: u64) -> Result<Option<Published>> {
        let state = self.lock();
        Ok(state
            .find_version(Version { owner: state.owner(owner)?, bytecode, key: version })
            .map(|index| state.published(index)))
    }

    /// The name that a block was published with.
    pub fn block_name(&self, id: BlockId) -> Result<Option<Vec<u8>>> {
        let state = self.lock();
        let notes = state.records[state.block(id)?].node.notes.get();
        Ok(state.data.find(notes, Note::Name).map(|_| state.data.items::<u8>(notes, Note::Name).to_vec()))
    }

    /// Where a block's writable data is, until the block is reclaimed. The range is empty if it has none.
    pub fn block_data(&self, id: BlockId) -> Result<std::ops::Range<u64>> {
        let state = self.lock();
        let data = state.data_of(state.block(id)?);
        Ok(data.start as u64..data.end as u64)
    }
}

impl State {
    #[inline]
    pub fn data_of(&self, index: u32) -> std::ops::Range<usize> {
        match self.data.items::<u32>(self.records[index].node.notes.get(), Note::Data) {
            &[place, len] => self.data.address(place)..self.data.address(place + len),
            _ => 0..0,
        }
    }
}
