//! Reusing the memory of dead code, once no thread is in it and no other code leads to it.

use std::collections::HashSet;

use foldhash::fast::FixedState;
use jitcore_base::error::Result;
use jitcore_runtime::library::Library;
use jitcore_runtime::memory;

use super::cache::CodeCache;
use super::code::{BlockId, OwnerId};
use super::directory::Directory;
use super::graveyard::Graveyard;
use super::record::Life;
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
        let (was_live, had_incoming) =
            (state.records[index].life() == Life::Live, state.incoming(index).next().is_some());
        if was_live && had_incoming {
            state.ready_to_kill([index])?;
            state.graveyard.reserve(1)?;
            state.kill(index);
            state.divert_branches(index);
            state.synchronise();
        } else if was_live {
            // There is no need to patch what is about to be filled with traps.
            let mut parts = state.placement(index).into_iter().filter(|part| !part.is_empty());
            parts.try_for_each(|part| state.space.writable(part).map(drop))?;
            state.forget(index);
        }
        if !had_incoming || state.incoming(index).next().is_none() {
            state.free(index, &mut libraries);
        } else if was_live {
            state.bury(index);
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
        state.ready_to_kill(state.owned_by(owner))?;
        state.graveyard.reserve(state.owned_by(owner).count())?;
        let mut entered = Vec::new();
        while let Some(index) = { state.owned_by(owner).next() } {
            if state.records[index].life() == Life::Live {
                state.kill(index);
                state.bury(index);
                entered.extend(state.incoming(index).next().map(|_| index));
            }
            if state.extras(index).is_some() {
                state.extras_mut(index).objects = Default::default();
                state.recount(index);
            }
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
    /// Puts a record that has just died in line for reclaiming.
    #[inline]
    pub fn bury(&mut self, index: u32) {
        let Graveyard { clock, dead, .. } = &mut self.graveyard;
        if dead.len() as u64 > 2 * self.totals.dead_blocks + 64 {
            dead.retain(|&(id, _)| self.records.find(id).is_some());
        }
        dead.push((self.records.id(index), *clock));
    }

    /// Gives the libraries that the freed code held.
    fn reclaim(&mut self, epoch: u64, in_use: &[u64], directory: &Directory) -> Vec<Library> {
        let mut dead = std::mem::take(&mut self.graveyard.dead);
        dead.retain(|&(id, _)| self.records.find(id).is_some());
        let kept = self.dead_in_use(&dead, epoch, in_use, directory);
        let is_unused = |id: u64| !kept.contains(&(id as u32));
        // Edges go first, so that none outlives its target.
        dead.iter().filter(|&&(id, _)| is_unused(id)).for_each(|&(id, _)| self.remove_outgoing(id as u32));
        let mut libraries = Vec::new();
        dead.extract_if(.., |&mut (id, _)| is_unused(id))
            .for_each(|(id, _)| self.free(id as u32, &mut libraries));
        self.graveyard.dead = dead;
        libraries
    }

    /// The dead records that a thread may be in, or may yet get to.
    fn dead_in_use(
        &self,
        dead: &[(u64, u64)],
        epoch: u64,
        in_use: &[u64],
        directory: &Directory,
    ) -> HashSet<u32, FixedState> {
        let is_dead = |index: u32| index != NONE && self.records[index].life() == Life::Dead;
        let is_needed = |index: u32| {
            self.extras(index).is_some_and(|extras| extras.unpinned_at >= epoch)
                || self.incoming(index).any(|edge| !is_dead(self.edges[edge].block))
        };
        let needed = dead.iter().filter(|&&(id, died_at)| died_at >= epoch || is_needed(id as u32));
        // A call that ends a block returns to the address just past it.
        let on_stacks = in_use.iter().flat_map(|&address| [address, address.wrapping_sub(1)]);
        let on_stacks = on_stacks.filter_map(|address| directory.id_at(address)).map(|id| id as u32);
        let pinned = self.graveyard.pins.iter().filter(|(_, by)| !by.is_lost()).map(|&(index, _)| index);
        let mut pending: Vec<u32> = needed.map(|&(id, _)| id as u32).chain(on_stacks).chain(pinned).collect();
        let mut kept = HashSet::default();
        while let Some(index) = pending.pop() {
            if is_dead(index) && kept.insert(index) {
                let outgoing = self.extras(index).map_or(NONE, |extras| extras.outgoing);
                pending.extend(self.edges.chain(outgoing).map(|edge| self.edges[edge].value.target));
            }
        }
        kept
    }

    #[inline]
    fn remove_outgoing(&mut self, index: u32) {
        if self.extras(index).is_some() {
            let mut chain = std::mem::replace(&mut self.extras_mut(index).outgoing, NONE);
            while let Some(edge) = self.edges.pop(&mut chain) {
                self.move_edge(edge, NONE);
            }
        }
    }

    /// Frees a dead record that nothing leads to. Its libraries are for the caller to release, outside the lock.
    #[inline]
    fn free(&mut self, index: u32, libraries: &mut Vec<Library>) {
        self.withdraw(index);
        self.deallocate(&self.placement(index));
        self.leave_owner(index);
        self.remove_outgoing(index);
        let extras = self.records[index].extras.replace(NONE);
        if extras != NONE {
            self.extra_bytes -= self.extras[extras].counted_bytes;
            if let Some(mut attachments) = std::mem::take(&mut self.extras[extras]).attachments {
                libraries.append(&mut attachments.libraries);
                if let Some(stub) = attachments.stub {
                    self.free_stub_data(stub.data);
                }
            }
            self.extras.release(extras);
        }
        self.records.release(index);
        self.totals.dead_blocks -= 1;
        self.totals.freed_blocks += 1;
    }
}
