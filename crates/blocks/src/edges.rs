//! Keeping branches aimed at the code that their targets lead to. An edge keeps its target from being reclaimed.

use std::ops::Range;

use jitcore_base::error::Result;

use super::cpu::{self, JUMP, JUMP_FIELD};
use super::edge::{Branch, EdgeKind};
use super::node::{Flag, Life, is_stub};
use super::notes::Note;
use super::state::State;
use super::stub_table::{edge_of, stub_at};
use super::tables::NONE;

/// Where a branch goes.
#[derive(Clone, Copy)]
pub struct Destination {
    pub address: usize,
    /// From here to the address, the code does nothing.
    pub lead: usize,
}

impl Destination {
    #[inline]
    pub fn at(address: usize) -> Self {
        Self { address, lead: address }
    }
}

impl State {
    /// The edges in a node's notes.
    #[inline]
    pub fn noted_edges(&self, node: u32) -> impl Iterator<Item = u32> + use<> {
        self.data.find(self.node(node).notes.get(), Note::Edges).unwrap_or(0..0).step_by(size_of::<Branch>())
    }

    /// The edges that start at a node. They may lead to `NONE`.
    #[inline]
    pub fn outgoing(&self, node: u32) -> impl Iterator<Item = u32> + use<> {
        self.noted_edges(node).chain(is_stub(node).then(|| edge_of(node)))
    }

    #[inline]
    pub fn incoming(&self, node: u32) -> impl Iterator<Item = u32> + use<> {
        self.data.list(&self.node(node).incoming)
    }

    /// Lists the edges of a new node under their targets.
    #[inline]
    pub fn join_targets(&self, node: u32) {
        for edge in self.noted_edges(node) {
            let target = self.data.edge(edge).target();
            if target != NONE {
                self.data.join(edge, &self.node(target).incoming);
            }
        }
    }

    /// Changes the books only. `target` may be `NONE`.
    #[inline]
    pub fn move_edge(&self, place: u32, target: u32) {
        let edge = self.data.edge(place);
        let old = edge.target();
        if old != NONE {
            self.data.leave(place, &self.node(old).incoming);
            self.close_way_into(old);
        }
        edge.set(edge.kind(), target);
        if target != NONE {
            self.data.join(place, &self.node(target).incoming);
        }
    }

    /// A thread may have just gone that way.
    #[inline]
    pub fn close_way_into(&self, node: u32) {
        if self.node(node).life() == Life::Dead {
            self.grave(node).closed_at.set(self.graveyard.clock);
        }
    }

    /// Whether a jump from anywhere in the cache gets to `address`.
    #[inline]
    pub fn reaches(&self, address: u64) -> bool {
        let code = self.space.code();
        code.contains(&(address as usize))
            || [code.start, code.end].iter().all(|&end| address.abs_diff(end as u64) < cpu::JUMP_REACH - 8)
    }

    /// Where a branch to a node goes. It skips a stub that leads to a block, and a valid block's entry.
    #[inline]
    pub fn destination(&self, node: u32) -> Destination {
        let target = if is_stub(node) { self.stub_data(node).edge.target() } else { NONE };
        self.start_of(if target == NONE { node } else { target })
    }

    #[inline(always)]
    pub fn start_of(&self, node: u32) -> Destination {
        if is_stub(node) || self.is_invalid(node) {
            return Destination::at(self.entry(node));
        }
        let inline = self.records[node].parts[0].get(self.address(0));
        Destination { address: inline.body.start, lead: inline.allocation.start }
    }

    /// Whether it is a block whose entry leads to its exit.
    #[inline]
    fn is_invalid(&self, node: u32) -> bool {
        self.node(node).has(Flag::HasExit) && self.node(node).life() == Life::Dead
    }

    #[inline]
    fn branches_to(&self, node: u32) -> impl Iterator<Item = u32> {
        self.incoming(node).filter(|&edge| self.data.edge(edge).kind().follows())
    }

    /// The stubs whose target is this node. Each may be given another as it comes.
    #[inline]
    pub fn stubs_aimed_at(&self, node: u32) -> impl Iterator<Item = u32> + use<> {
        let data = self.data;
        self.incoming(node).filter(move |&edge| data.edge(edge).kind() == EdgeKind::Stub).map(stub_at)
    }

    /// The instruction or the word that aiming an edge in notes rewrites.
    #[inline]
    fn code_of(&self, edge: u32) -> Range<usize> {
        let site = self.address(self.data.site(edge) as usize);
        match self.data.edge(edge).kind() {
            EdgeKind::Tail => site - JUMP_FIELD..site + 4,
            // SAFETY: the site is a branch's field in a block that has not been freed.
            EdgeKind::Branch => site - unsafe { cpu::opcode_size(self.space.alias_of(site)) }..site + 4,
            _ => site..site + 8,
        }
    }

    /// Readies an edge for aiming, which then cannot fail.
    pub fn ready_edge(&self, edge: u32) -> Result<()> {
        self.space.writable(self.code_of(edge)).map(drop)
    }

    #[inline]
    pub fn ready_branches_to(&self, node: u32) -> Result<()> {
        if self.space.is_unforked() {
            return Ok(());
        }
        self.branches_to(node).try_for_each(|edge| self.ready_edge(edge))
    }

    /// Changes the code only. The edge has been readied, and reaches the destination.
    #[inline]
    pub fn aim_edge(&self, edge: u32, to: Destination) {
        let code = self.code_of(edge);
        let field = code.end - 4;
        match self.data.edge(edge).kind() {
            EdgeKind::Tail if to.lead == code.end => self.patcher.remove_jump(&self.space, code.start),
            EdgeKind::Tail => {
                let mut jump = JUMP;
                cpu::aim_jump(&mut jump, code.end, to.address);
                self.patcher.rewrite(&self.space, code.start, &jump, 0);
            }
            EdgeKind::Branch => {
                let mut bytes = [0; 8];
                let bytes = &mut bytes[..code.len()];
                // SAFETY: the instruction is in a block that has not been freed.
                bytes.copy_from_slice(unsafe {
                    std::slice::from_raw_parts(self.space.alias_of(code.start), code.len())
                });
                cpu::aim_jump(bytes, code.end, to.address);
                self.patcher.rewrite(&self.space, code.start, bytes, field - code.start);
            }
            _ => self.patcher.store(&self.space, code.start, &to.address.to_le_bytes()),
        }
    }

    /// Aims the branches to a node, which have been readied.
    #[inline]
    pub fn aim_branches_to(&self, node: u32, to: Destination) {
        self.branches_to(node).for_each(|edge| self.aim_edge(edge, to));
    }

    /// Sends the branches to a dead block straight to the first valid code that it leads to.
    pub fn divert_branches(&self, node: u32) {
        if !self.is_invalid(node) || self.branches_to(node).next().is_none() {
            return;
        }
        let last = self.last_dead_block(node);
        let exit = self.records[last].exit_node();
        let to = if exit == NONE { Destination::at(self.exit_address(last)) } else { self.destination(exit) };
        self.aim_branches_to(node, to);
        // Branches to an exit that is in that block, or in a library that it holds, keep it from being reclaimed.
        let holds_exit = || {
            self.placement(last).iter().any(|part| part.allocation.contains(&to.address))
                || self.attachments.all.get(&last).is_some_and(|held| !held.libraries.is_empty())
        };
        let target = if exit == NONE && holds_exit() { last } else { exit };
        if target != node {
            self.branches_to(node).for_each(|edge| self.move_edge(edge, target));
        }
    }

    /// Follows exits for as long as they are invalid blocks, and shortens the way for the next search.
    fn last_dead_block(&self, first: u32) -> u32 {
        let next = |&index: &u32| {
            Some(self.grave(index).shortcut.get()).filter(|&exit| exit != NONE && self.is_invalid(exit))
        };
        let last = std::iter::successors(Some(first), next).last().unwrap_or(first);
        let mut index = first;
        while index != last {
            index = self.grave(index).shortcut.replace(last);
        }
        last
    }

    /// Where a block's entry leads once it is invalid.
    #[inline]
    pub fn exit_address(&self, index: u32) -> usize {
        let record = &self.records[index];
        match record.exit_node() {
            NONE => self.address(0).wrapping_add_signed(record.exit.get() as i32 as isize),
            node => self.entry(node),
        }
    }
}
