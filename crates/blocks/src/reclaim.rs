//! Reusing the memory of dead code, once no thread is in it and no other code leads to it.

use jitcore_base::error::Result;
use jitcore_runtime::library::Library;
use jitcore_runtime::memory;

use super::cache::CodeCache;
use super::code::{BlockId, OwnerId};
use super::directory::Directory;
use super::node::{Flag, Life, is_stub};
use super::state::State;
use super::tables::NONE;

/// A moment in a cache's life, from [`CodeCache::epoch`]. It is never 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Epoch(pub u64);

impl CodeCache {
    /// Marks the present moment, for a host whose threads do not all stop at once. Take an epoch, let each thread
    /// report its stack at its next safe point, then [`reclaim`](Self::reclaim) what died before the epoch.
    pub fn epoch(&self) -> Epoch {
        let clock = &mut self.lock().graveyard.clock;
        *clock += 1;
        Epoch(*clock)
    }

    /// Frees the code that died before `epoch`, or by now if there is none, and gives the bytes freed.
    ///
    /// `in_use` has every address in the cache's code, or in a library, that a thread is at or will return to;
    /// other values are ignored.
    /// Dead code stays while it holds one, or while code that stays leads to it.
    pub fn reclaim(&self, epoch: Option<Epoch>, in_use: &[u64]) -> u64 {
        let epoch = epoch.map_or(u64::MAX, |epoch| epoch.0);
        let mut state = self.lock();
        let before = state.totals.inline_bytes + state.totals.outlined_bytes;
        let mut libraries = state.reclaim(epoch, in_use, &self.0.directory);
        // A thread in one library may have got there through any other.
        if in_use.iter().any(|&address| is_in_a_library(address)) {
            libraries.drain(..).for_each(|library| state.graveyard.retire(library));
        } else {
            let retired = state.graveyard.libraries.extract_if(.., |&mut (_, retired_at)| retired_at < epoch);
            libraries.extend(retired.map(|(library, _)| library));
        }
        let freed = before - (state.totals.inline_bytes + state.totals.outlined_bytes);
        drop(state);
        drop(libraries);
        freed
    }

    /// Frees a block at once, valid or not: the host says that no thread is in it or on its way there. If other
    /// code still leads to it, it waits for [`reclaim`](Self::reclaim) instead.
    pub fn free_block(&self, id: BlockId) -> Result<()> {
        let mut state = self.lock();
        let mut libraries = Vec::new();
        let index = state.block(id)?;
        let (was_live, was_reached) =
            (state.node(index).life() == Life::Live, state.node(index).is_reached());
        if was_live && was_reached {
            state.ready_to_kill([index])?;
            state.graveyard.reserve(1)?;
            state.kill(index);
            state.divert_branches(index);
            state.synchronise();
        } else if was_live {
            // There is no need to patch what is about to be filled with traps.
            let mut parts = state.placement(index).into_iter().filter(|part| !part.allocation.is_empty());
            parts.try_for_each(|part| state.space.writable(part.allocation).map(drop))?;
            state.forget(index);
        }
        if !state.node(index).is_reached() {
            state.remove_outgoing(index);
            state.free(index, &mut libraries);
            state.symbol_files.update();
        }
        drop(state);
        drop(libraries);
        Ok(())
    }

    /// Frees an owner. Its blocks and stubs become dead code, as if invalidated but with no callback, and their
    /// objects are visited no more.
    pub fn free_owner(&self, id: OwnerId) -> Result<()> {
        let state = &mut *self.lock();
        let owner = state.owner(id)?;
        let members = || state.owned_by(owner).chain(state.stubs_of(owner));
        state.ready_to_kill(members())?;
        let count = members().count();
        state.graveyard.reserve(count)?;
        state.stubs_of(owner).for_each(|stub| state.kill(stub));
        let mut entered = Vec::new();
        while let Some(index) = { state.owned_by(owner).next() } {
            if state.node(index).life() == Life::Live {
                state.kill(index);
                entered.extend(state.incoming(index).next().map(|_| index));
            }
            state.node(index).raise(Flag::Orphaned);
            state.leave_owner(index);
        }
        entered.into_iter().for_each(|index| state.divert_branches(index));
        state.owners.all.release(owner);
        state.synchronise();
        Ok(())
    }
}

fn is_in_a_library(address: u64) -> bool {
    memory::with_owner(address as usize, |_| ()).is_some()
}

impl State {
    /// Gives the libraries that the freed code held.
    fn reclaim(&mut self, epoch: u64, in_use: &[u64], directory: &Directory) -> Vec<Library> {
        self.mark_graves_in_use(epoch, in_use, directory);
        // Edges go first, so that none outlives its target.
        let unused = self.graveyard.graves.iter().filter(|grave| !grave.is_kept.get());
        unused.for_each(|grave| self.remove_outgoing(grave.node));
        let mut libraries = Vec::new();
        // Freeing moves only the last grave, which has been passed.
        for number in (0..self.graveyard.graves.len()).rev() {
            let grave = &self.graveyard.graves[number];
            grave.ways_from_dead.set(0);
            if !grave.is_kept.take() {
                self.free(grave.node, &mut libraries);
            }
        }
        self.symbol_files.update();
        libraries
    }

    /// The graves of the dead nodes that a node leads to, once for each way.
    fn dead_targets(&self, node: u32) -> impl Iterator<Item = usize> {
        let exit = (!is_stub(node)).then(|| self.records[node].exit_node());
        let targets = self.outgoing(node).map(|edge| self.data.edge(edge).target()).chain(exit);
        targets.filter_map(|target| self.grave_of(target))
    }

    fn grave_of(&self, node: u32) -> Option<usize> {
        (node != NONE && self.node(node).life() == Life::Dead).then(|| self.grave_number(node).get() as usize)
    }

    /// Marks the dead nodes that a thread may be in, or may yet get to.
    fn mark_graves_in_use(&self, epoch: u64, in_use: &[u64], directory: &Directory) {
        let graves = &self.graveyard.graves;
        for target in graves.iter().flat_map(|grave| self.dead_targets(grave.node)) {
            graves[target].ways_from_dead.update(|ways| ways + 1);
        }
        let is_needed = |&number: &usize| {
            let (grave, from_dead) = (&graves[number], graves[number].ways_from_dead.get() as usize);
            let ways = self.node(grave.node).exits() as usize
                + self.incoming(grave.node).take(from_dead + 1).count();
            grave.closed_at.get() >= epoch || ways > from_dead
        };
        // A call that ends a block returns to the address just past it.
        let on_stacks = in_use.iter().flat_map(|&address| [address, address.wrapping_sub(1)]);
        let on_stacks = on_stacks.filter_map(|address| {
            directory.id_at(address).map(|id| id as u32).or_else(|| self.stubs.slot_at(address as usize))
        });
        let asking = self.askers.iter().filter(|asker| !asker.thread.is_lost()).map(|asker| asker.stub);
        let running = on_stacks.chain(asking).filter_map(|node| self.grave_of(node));
        let (mut roots, mut pending) = ((0..graves.len()).filter(is_needed).chain(running), Vec::new());
        while let Some(grave) = pending.pop().or_else(|| roots.next()) {
            if !graves[grave].is_kept.replace(true) {
                pending.extend(self.dead_targets(graves[grave].node));
            }
        }
    }

    #[inline]
    fn remove_outgoing(&self, node: u32) {
        self.outgoing(node).for_each(|edge| self.move_edge(edge, NONE));
        if self.node(node).has(Flag::ExitIsNode) {
            let exit = self.records[node].exit_node();
            self.node(exit).count_exit(-1);
            self.close_way_into(exit);
        }
    }

    /// Frees a node that has no edges left. Its libraries are for the caller to release, outside the lock.
    #[inline]
    fn free(&mut self, node: u32, libraries: &mut Vec<Library>) {
        if let Some(grave) = self.grave_of(node) {
            self.graveyard.graves.swap_remove(grave);
            if let Some(moved) = self.graveyard.graves.get(grave) {
                self.grave_number(moved.node).set(grave as u32);
            }
            self.totals.dead_blocks -= 1;
        }
        if self.node(node).has(Flag::Attached) {
            self.withdraw(node, libraries);
        }
        let notes = self.node(node).notes.get();
        if is_stub(node) {
            self.release_stub(node);
        } else {
            self.symbol_files.remove(node);
            let data = self.data_of(node);
            self.deallocate(&self.placement(node), data.start..data.start + data.len().next_multiple_of(4));
            self.leave_owner(node);
            self.records.release(node);
        }
        self.free_notes(notes);
        self.totals.freed_blocks += 1;
    }
}
