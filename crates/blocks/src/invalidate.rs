//! Invalidation. It writes only to entries, resume points and the branches that lead to the blocks.

use jitcore_base::error::{Error, Result};
use jitcore_base::room::no_memory;

use super::assumptions::Kind;
use super::cache::CodeCache;
use super::callbacks::Notice;
use super::code::BlockId;
use super::cpu::{self, prefetch};
use super::graveyard::Grave;
use super::node::{Flag, Life, is_stub};
use super::notes::Note;
use super::record::ENTRY_SIZE;
use super::state::State;
use super::tables::{Field, NONE, try_collect};

/// How many blocks lie between one step of prefetching and the next.
const LOOKAHEAD: usize = 6;

/// One invalidation in progress.
struct Sweep<'a> {
    state: &'a mut State,
    blocks: u64,
    /// The blocks hit that other code leads to.
    entered: Vec<u32>,
    /// `None` if the host does not listen.
    notices: Option<Vec<Notice>>,
}

/// Each of these gives the number of blocks that it invalidated. When it returns, no thread enters them or passes
/// their resume points. It needs no code memory, and fails only on a bad argument, or if the system refuses the
/// copy of a chunk that follows a fork, or a list of very many blocks. A failure changes nothing.
impl CodeCache {
    /// Invalidates the blocks and drafts that assume this key.
    pub fn invalidate_key(&self, kind: Kind, key: u64) -> Result<u64> {
        self.sweep(|sweep| {
            let assumptions = &sweep.state.assumptions;
            let kind = assumptions.kind(kind)?;
            let hit = assumptions.dependants(assumptions.find_all(kind, key))?;
            sweep.of_kind(kind, &hit)
        })
    }

    /// Invalidates the blocks and drafts that assume any key of this kind.
    pub fn invalidate_kind(&self, kind: Kind) -> Result<u64> {
        self.sweep(|sweep| {
            let assumptions = &sweep.state.assumptions;
            let kind = assumptions.kind(kind)?;
            let hit = assumptions.dependants(assumptions.kinds[kind].keys.iter().copied())?;
            sweep.of_kind(kind, &hit)
        })
    }

    /// Invalidates every draft, and every block that has an exit.
    pub fn invalidate_all(&self) -> Result<u64> {
        self.sweep(|sweep| {
            let records = &sweep.state.records;
            let is_hit = |&index: &u32| match records[index].node.life() {
                Life::Live => records[index].node.has(Flag::HasExit),
                life => life == Life::Draft,
            };
            let hit = try_collect(records.indices().filter(is_hit))?;
            sweep.records(&hit)
        })
    }

    /// Invalidates one block, which must have an exit.
    pub fn invalidate_block(&self, id: BlockId) -> Result<u64> {
        self.sweep(|sweep| {
            let index = sweep.state.block(id)?;
            if !sweep.state.records[index].node.has(Flag::HasExit) {
                return Err(Error::argument(format_args!("block {:#x} has no exit to lead to", id.0)));
            }
            sweep.records(&[index])
        })
    }

    fn sweep(&self, work: impl FnOnce(&mut Sweep<'_>) -> Result<()>) -> Result<u64> {
        let listener = self.0.options.on_invalidate.as_deref();
        let mut state = self.lock();
        let mut sweep = Sweep {
            state: &mut state,
            blocks: 0,
            entered: Vec::new(),
            notices: listener.map(|_| Vec::new()),
        };
        work(&mut sweep)?;
        let Sweep { blocks, notices, .. } = sweep;
        state.totals.invalidated_blocks += blocks;
        // Under the lock, so that a second invalidation of the same key cannot return before this.
        state.synchronise();
        drop(state);
        if let (Some(listener), Some(notices @ [_, ..])) = (listener, notices.as_deref()) {
            listener(self, notices);
        }
        Ok(blocks)
    }
}

impl Sweep<'_> {
    fn of_kind(&mut self, kind: usize, hit: &[u32]) -> Result<()> {
        self.records(hit)?;
        self.state.assumptions.kinds[kind].invalidations += self.blocks;
        Ok(())
    }

    /// The blocks hit lie far apart, so their memory is fetched while earlier ones are dealt with.
    /// Without that, a large invalidation waits for one cache miss after another.
    fn records(&mut self, hit: &[u32]) -> Result<()> {
        self.state.ready_to_kill(hit.iter().copied())?;
        self.state.graveyard.reserve(hit.len())?;
        if let Some(notices) = &mut self.notices {
            notices.try_reserve(hit.len()).map_err(|_| no_memory())?;
        }
        self.entered.try_reserve(hit.len()).map_err(|_| no_memory())?;
        for (position, &index) in hit.iter().enumerate() {
            if let Some(&later) = hit.get(position + 2 * LOOKAHEAD) {
                let record = &raw const self.state.records[later];
                prefetch(record);
                prefetch(record.wrapping_add(1).wrapping_byte_sub(1));
            }
            if let Some(&next) = hit.get(position + LOOKAHEAD) {
                self.state.prefetch_for_kill(next);
            }
            self.record(index);
        }
        self.entered.drain(..).for_each(|index| self.state.divert_branches(index));
        Ok(())
    }

    #[inline]
    fn record(&mut self, index: u32) {
        let state = &mut *self.state;
        match state.records[index].node.life() {
            Life::Doomed | Life::Dead => return,
            Life::Draft => {
                state.assumptions.remove(&state.records[index].assumptions);
                state.records[index].node.set_life(Life::Doomed);
                return;
            }
            Life::Live => state.kill(index),
        }
        self.blocks += 1;
        self.entered.extend(state.incoming(index).next().map(|_| index));
        if let Some(notices) = &mut self.notices {
            let record = &state.records[index];
            let (version, bytecode) = (record.version(), record.bytecode.each_ref().map(Field::get));
            let (owner, owner_value) = state.owner_of(index);
            let (block, owner) = (state.records.id(index), owner.map_or(0, |owner| owner.0));
            notices.push(Notice { block, owner, owner_value, version, bytecode });
        }
    }
}

impl State {
    /// Starts to fetch what `kill` will change.
    #[inline]
    fn prefetch_for_kill(&self, index: u32) {
        let record = &self.records[index];
        prefetch(self.space.alias_of(self.address(record.entry())));
        if record.node.incoming.get() != NONE {
            prefetch(self.data.edge(record.node.incoming.get()));
        }
        if record.node.notes.get() != NONE {
            prefetch(self.data.get::<Field>(record.node.notes.get()));
        }
        if record.node.life() == Life::Live && record.assumptions.get() != NONE {
            prefetch(&raw const self.assumptions.links[record.assumptions.get()]);
        }
        if record.owner.get() != NONE {
            prefetch(&raw const self.owners.all[record.owner.get()]);
        }
    }

    /// Each one's address, and the bytes that turn it into a jump.
    #[inline]
    fn resume_points(&self, node: u32) -> impl Iterator<Item = (usize, [u8; 4])> {
        let points = self.data.items::<[u32; 2]>(self.node(node).notes.get(), Note::ResumePoints);
        points.iter().map(|&[place, armed]| (self.address(place as usize), armed.to_le_bytes()))
    }

    /// Makes writable all that `kill` would patch for these nodes, one after another.
    #[inline]
    pub fn ready_to_kill(&self, nodes: impl IntoIterator<Item = u32>) -> Result<()> {
        if self.space.is_unforked() {
            return Ok(());
        }
        let mut live = try_collect(nodes.into_iter().filter(|&node| self.node(node).life() == Life::Live))?;
        live.sort_unstable();
        live.dedup();
        for node in live {
            let entry = self.node(node).has(Flag::HasExit).then(|| self.entry(node));
            let mut words = self.resume_points(node).map(|(address, _)| address).chain(entry);
            words.try_for_each(|address| self.space.writable(address..address + 1).map(drop))?;
            self.stubs_aimed_at(node).chain([node]).try_for_each(|target| self.ready_branches_to(target))?;
        }
        Ok(())
    }

    /// Leads the ways into a live block or stub elsewhere, and buries it. It has been readied, and has room for a grave.
    ///
    /// `divert_branches` follows, once all that die together have, so that no branch is patched more than once.
    #[inline]
    pub fn kill(&mut self, node: u32) {
        if self.node(node).has(Flag::HasExit) {
            let entry = self.entry(node);
            let jump: [u8; ENTRY_SIZE] = cpu::jump_word(entry, self.exit_address(node));
            self.patcher.store(&self.space, entry, &jump);
            for (address, armed) in self.resume_points(node) {
                self.patcher.store(&self.space, address, &armed[..cpu::SWITCH_SIZE]);
            }
        }
        self.stubs_aimed_at(node).for_each(|stub| self.aim_stub(stub, None));
        let exit = if is_stub(node) {
            self.aim_stub(node, None);
            if let Some(edge) = self.membership(node) {
                self.data.leave(edge, &self.owners.all[self.data.edge(edge).target()].stubs);
            }
            self.totals.stubs -= 1;
            NONE
        } else {
            self.forget(node);
            self.records[node].exit_node()
        };
        self.grave_number(node).set(self.graveyard.graves.len() as u32);
        self.graveyard.graves.push(Grave {
            node,
            shortcut: exit.into(),
            closed_at: self.graveyard.clock.into(),
            ..Grave::default()
        });
        self.node(node).set_life(Life::Dead);
        self.totals.dead_blocks += 1;
    }

    /// Takes a live block out of the tables.
    #[inline]
    pub fn forget(&mut self, index: u32) {
        self.remove_version(index);
        self.assumptions.remove(&self.records[index].assumptions);
        self.totals.live_blocks -= 1;
    }
}
