//! Where a block comes into being, and where it ends: `State::publish` and `State::withdraw`.

use jitcore_base::error::{Error, ErrorKind, Result};
use jitcore_base::room::check_room;
use jitcore_platform::instruction_cache;
use jitcore_runtime::library::Library;
use jitcore_runtime::roots::Registration;
use jitcore_stackmap::StackMap;

use super::attachments::Attachments;
use super::cache::CodeCache;
use super::code::{BlockId, Code, Published, StubId};
use super::edge::EdgeKind;
use super::layout::Layout;
use super::node::{Flag, Life, is_stub};
use super::notes::{Note, NoteWriter};
use super::owner_table::Version;
use super::plan::Plan;
use super::record::{Placement, Record};
use super::state::State;
use super::tables::NONE;
use super::{announce, unwind};

/// At most, in what tools are told. Checking for that much makes a huge table of lines an error, and not an abort.
const BYTES_PER_LINE: usize = 128;

impl CodeCache {
    /// Publishes a block that assumes nothing. A failure changes nothing.
    ///
    /// # Errors
    /// [`ErrorKind::CodeLimit`] until enough is reclaimed; [`ErrorKind::Stale`] or [`ErrorKind::Invalidated`] for
    /// an owner or a target that is gone; [`ErrorKind::InvalidArgument`] for a field outside the block, a target
    /// out of reach, or a version that the owner already has.
    #[inline]
    pub fn publish(&self, code: &Code<'_>) -> Result<Published> {
        self.publish_draft(None, code)
    }

    #[inline]
    #[doc(hidden)]
    pub fn publish_draft(&self, draft: Option<BlockId>, code: &Code<'_>) -> Result<Published> {
        let state = &mut *self.lock();
        let draft = draft.map(|id| state.draft(id)).transpose()?;
        if draft.is_some_and(|index| state.records[index].node.life() == Life::Doomed) {
            let cause = "an assumption was invalidated while the block was being compiled";
            return Err(ErrorKind::Invalidated(cause.into()).into());
        }
        if code.exit.is_none() && draft.is_some_and(|index| state.records[index].assumptions.get() != NONE) {
            return Err(Error::argument("a block that makes assumptions needs an exit"));
        }
        let owner = code.owner.map(|id| state.owner(id)).transpose()?;
        let version = owner.map(|owner| Version { owner, bytecode: code.bytecode.start, key: code.version });
        if version.and_then(|version| state.find_version(version)).is_some() {
            return Err(version_exists(code));
        }
        let index = state.publish(draft, owner, code)?;
        state.add_version(index);
        state.totals.live_blocks += 1;
        state.totals.published_blocks += 1;
        Ok(state.published(index))
    }
}

#[cold]
fn version_exists(code: &Code<'_>) -> Error {
    let (version, start) = (code.version, code.bytecode.start);
    Error::argument(format_args!(
        "the owner already has version {version:#x} of the block at bytecode {start}"
    ))
}

impl State {
    #[inline]
    pub fn published(&self, index: u32) -> Published {
        Published { id: BlockId(self.records.id(index)), entry: self.entry(index) as u64 }
    }

    /// Places a block, and makes it known.
    #[inline]
    fn publish(&mut self, draft: Option<u32>, owner: Option<u32>, code: &Code<'_>) -> Result<u32> {
        let mut plan = Plan::default();
        plan.start(code)?;
        if !matches!(code.unwind_sizes, [0, 0]) {
            unwind::make_room(code, &mut plan)?;
        }
        plan.add_fields(self, code)?;
        if draft.is_none() {
            self.records.reserve()?;
        }
        if owner.is_some() {
            self.owners.reserve_versions(&self.records)?;
        }
        let mut layout = Layout::default();
        self.lay_out(code, &plan, &mut layout)?;
        let Layout { placement, has_cold_entry, data } = &layout;
        let filled = self.fill(code, &plan, &layout);
        let (exit, notes, attachments) = filled.inspect_err(|_| self.deallocate(placement, data.clone()))?;

        // Nothing fails from here on.
        let index = draft.unwrap_or_else(|| self.records.insert(Record::become_draft));
        if let Some(owner) = owner {
            self.join_owner(index, owner);
        }
        let record = &self.records[index];
        (0..2).for_each(|part| record.parts[part].set(&placement[part], self.address(0)));
        record.set_version(code.version);
        record.bytecode[0].set(code.bytecode.start);
        record.bytecode[1].set(code.bytecode.end);
        record.node.notes.set(notes);
        if let Some(route) = &plan.exit {
            record.node.raise(Flag::HasExit);
            record.exit.set(self.place(exit));
            if route.node() != NONE {
                record.node.raise(Flag::ExitIsNode);
                record.exit.set(route.node());
                self.node(route.node()).count_exit(1);
            }
        }
        if *has_cold_entry {
            record.node.raise(Flag::ColdEntry);
        }
        record.node.set_life(Life::Live);
        self.join_targets(index);
        for part in placement.iter().filter(|part| !part.allocation.is_empty()) {
            self.space.finish_write(part.allocation.clone());
            self.space.marks.set(part.allocation.clone(), index);
        }
        instruction_cache::share_new_code();
        let tail = plan
            .fixups
            .iter()
            .find(|fixup| fixup.edge == Some(EdgeKind::Tail) && is_stub(fixup.route.node()));
        self.open_end =
            tail.map(|tail| (placement[0].body.end, StubId(self.stub_data(tail.route.node()).id())));

        let announcement = self.announce(index, code, placement);
        if attachments.is_some() || announcement.is_some() {
            self.records[index].node.raise(Flag::Attached);
            let attachments = Attachments {
                _announcement: announcement,
                ..attachments.map_or_else(Attachments::default, |held| *held)
            };
            self.attachments.change(index, |held| *held = attachments);
        }
        Ok(index)
    }

    /// Writes the block, and gives its exit's address, its notes and its attachments. A failure keeps none of them.
    #[inline]
    fn fill(
        &mut self,
        code: &Code<'_>,
        plan: &Plan<'_>,
        layout: &Layout,
    ) -> Result<(usize, u32, Option<Box<Attachments>>)> {
        let mut notes = NoteWriter::default();
        let exit = self.write(code, plan, layout, &mut notes)?;
        if !code.safepoints.is_empty() {
            notes.add_safepoints(code)?;
        }
        if let Some(name) = code.name {
            bytemuck::cast_slice_mut(notes.add(Note::Name, name.len())?)[..name.len()].copy_from_slice(name);
        }
        if !code.lines.is_empty() {
            announce::check_lines(code)?;
        }
        check_room(code.name.map_or(0, <[u8]>::len) + BYTES_PER_LINE * code.lines.len())?;
        self.attachments.reserve()?;
        let notes = self.keep_notes(&notes)?;
        let is_bare = plan.libraries.is_empty()
            && matches!((plan.frame_counts, code.stack_maps), ([0, 0], [None, None]));
        let attached = (!is_bare).then(|| self.attach(code, plan, &layout.placement));
        Ok((exit, notes, attached.transpose().inspect_err(|_| self.free_notes(notes))?))
    }

    /// Tells the rest of the process about a block whose bytes are in place. A failure tells it nothing.
    #[inline(never)]
    fn attach(&self, code: &Code<'_>, plan: &Plan<'_>, placement: &Placement) -> Result<Box<Attachments>> {
        let mut held = Box::<Attachments>::default();
        for (part, map) in code.stack_maps.iter().enumerate() {
            let &Some((format, bytes)) = map else { continue };
            let body = placement[part].body.start as u64..placement[part].body.end as u64;
            held.stack_maps[part] =
                Some(Registration::new(body.clone(), StackMap::of_copy(format, bytes, body.start)?)?);
        }
        held.frames = unwind::register(self, code, plan, placement)?;
        let mut libraries = plan.libraries.clone();
        libraries.sort_unstable_by_key(|library| library.as_raw());
        libraries.dedup_by_key(|library| library.as_raw());
        held.libraries = libraries.into_iter().cloned().collect();
        Ok(held)
    }

    /// Undoes what the rest of the process was told of a node, before its memory goes. Its libraries are for the
    /// caller to release, outside the lock.
    #[inline(never)]
    pub fn withdraw(&mut self, node: u32, libraries: &mut Vec<Library>) {
        let Some(held) = self.attachments.remove(node) else { return };
        libraries.extend(held.libraries.into_iter().chain(held.target));
        if !is_stub(node) {
            for (part, frames) in self.placement(node).iter().zip(held.frames) {
                self.space.withdraw_frames(part.body.start, frames);
            }
        }
    }

    /// Withdraws every node, for the end of the cache.
    pub fn withdraw_all(&mut self, libraries: &mut Vec<Library>) {
        self.symbol_files = Default::default();
        for node in Vec::from_iter(self.attachments.all.keys().copied()) {
            self.withdraw(node, libraries);
        }
    }
}
