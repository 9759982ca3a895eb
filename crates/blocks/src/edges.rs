//! The ways from one block or stub into another. An edge keeps its target's memory from being reclaimed.

use jitcore_base::error::Result;

use super::cpu::{self, Form, JUMP_FIELD};
use super::record::{ENTRY_OFFSET, Edge, Life};
use super::state::State;
use super::tables::NONE;

impl State {
    /// Comes before a record gets that many edges, or one of its edges a new target. Either end may need extras.
    #[inline]
    pub fn reserve_edges(&mut self, count: usize) -> Result<()> {
        self.extras.reserve(count + 1)?;
        self.edges.reserve(count)
    }

    pub fn add_edge(&mut self, source: u32, site: u32, target: u32) -> u32 {
        let chain = self.extras_mut(source).outgoing;
        let edge = self.edges.add(source, chain, Edge { site, target: NONE });
        self.extras_mut(source).outgoing = edge;
        self.move_edge(edge, target);
        edge
    }

    /// Changes the books only. `target` may be `NONE`.
    pub fn move_edge(&mut self, edge: u32, target: u32) {
        let old = std::mem::replace(&mut self.edges[edge].value.target, target);
        if old != NONE {
            if let Some((_, first)) = self.edges.leave(edge) {
                self.extras_mut(old).incoming = first;
            }
            if self.records[old].life() == Life::Dead {
                self.extras_mut(old).unpinned_at = self.graveyard.clock;
            }
        }
        if target != NONE {
            let mut first = self.extras_mut(target).incoming;
            self.edges.join(edge, target, &mut first);
            self.extras_mut(target).incoming = first;
        }
    }

    #[inline]
    pub fn incoming(&self, index: u32) -> impl Iterator<Item = u32> {
        self.edges.list(self.extras(index).map_or(NONE, |extras| extras.incoming))
    }

    /// Whether a jump from anywhere in the cache gets to `address`.
    #[inline]
    pub fn reaches(&self, address: u64) -> bool {
        let code = self.space.code();
        code.contains(&(address as usize))
            || [code.start, code.end].iter().all(|&end| address.abs_diff(end as u64) < cpu::JUMP_REACH - 8)
    }

    /// Where a branch to a record goes. It skips a stub that leads to a block.
    pub fn destination(&self, index: u32) -> usize {
        match self.stub_state(index).map(|stub| self.edges[stub.edge].value.target) {
            None | Some(NONE) => self.entry(index),
            Some(target) => self.entry(target),
        }
    }

    /// The fields of the branches to a record.
    fn branches_to(&self, index: u32) -> impl Iterator<Item = usize> {
        let edges = self.incoming(index).map(|edge| self.edges[edge].value);
        edges.filter(|edge| edge.is_branch()).map(|edge| self.address(edge.site as usize))
    }

    /// The stubs whose target is this record.
    pub fn stubs_aimed_at(&self, index: u32) -> impl Iterator<Item = u32> {
        let edges = self.incoming(index).map(|edge| &self.edges[edge]);
        edges.filter(|edge| edge.value.site == Edge::STUB).map(|edge| edge.block)
    }

    /// Readies the branches to a record for patching, which then cannot fail.
    pub fn ready_branches_to(&self, index: u32) -> Result<()> {
        self.branches_to(index).try_for_each(|site| self.space.writable(site..site + 1).map(drop))
    }

    /// Points the branches to a record, which have been readied, at `address`, which all of them reach.
    pub fn aim_branches_to(&self, index: u32, address: usize) {
        for site in self.branches_to(index) {
            self.patch(site, |word, offset| {
                Form::JUMP
                    .fill(word, site - offset, offset, address as u64)
                    .expect("the jump is within reach");
            });
        }
    }

    /// Sends the branches to a dead block straight to the first valid code that it leads to.
    pub fn divert_branches(&mut self, index: u32) {
        if !self.records[index].has_exit() || self.branches_to(index).next().is_none() {
            return;
        }
        let last = self.last_dead_block(index);
        let exit = self.extras_mut(last).exit;
        let address = if exit == NONE { self.exit_address(last) } else { self.destination(exit) };
        self.aim_branches_to(index, address);
        // Branches to an exit that is in that block, or in a library that it holds, keep it from being reclaimed.
        let holds_exit = self.placement(last).iter().any(|part| part.contains(&address))
            || self.attachments(last).is_some_and(|held| !held.libraries.is_empty());
        let target = if exit == NONE && holds_exit { last } else { exit };
        let mut next = self.extras_mut(index).incoming;
        while target != index && next != NONE {
            let edge = next;
            next = self.edges.next(edge);
            if self.edges[edge].value.is_branch() {
                self.move_edge(edge, target);
            }
        }
    }

    /// Follows exits for as long as they are invalid blocks, and shortens the way for the next search.
    fn last_dead_block(&mut self, first: u32) -> u32 {
        let is_invalid = |&index: &u32| {
            index != NONE && self.records[index].has_exit() && self.records[index].life() == Life::Dead
        };
        let exit_of = |&index: &u32| self.extras(index).map(|extras| extras.exit).filter(is_invalid);
        let last = std::iter::successors(Some(first), exit_of).last().unwrap_or(first);
        let mut index = first;
        while index != last {
            index = std::mem::replace(&mut self.extras_mut(index).exit, last);
        }
        last
    }

    fn exit_address(&self, index: u32) -> usize {
        let entry = self.entry(index);
        // SAFETY: a block with an exit has the jump to it just before its entry.
        let field = unsafe { ((entry - ENTRY_OFFSET + JUMP_FIELD) as *const u32).read_unaligned() };
        entry.wrapping_add_signed(cpu::jump_distance(field))
    }
}
