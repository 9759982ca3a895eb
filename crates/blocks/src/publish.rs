//! Where a block comes into being, and where it ends: `State::publish` and `State::withdraw`.

use jitcore_base::error::{Error, ErrorKind, Result};
use jitcore_base::room::check_room;
use jitcore_platform::instruction_cache;
use jitcore_runtime::memory;
use jitcore_runtime::roots::Registration;
use jitcore_stackmap::StackMap;
use smallvec::SmallVec;

use super::cache::CodeCache;
use super::code::{BlockId, Code, Position, Published};
use super::cpu::JUMP_FIELD;
use super::owner_table::Version;
use super::plan::{Aim, Plan, Role, Route};
use super::record::{Attachments, Edge, Life, Placement, Record, ResumeJump, SECTIONS};
use super::state::{Resolved, State};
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
        if draft.is_some_and(|index| state.records[index].life() == Life::Doomed) {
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
        let index = state.publish(draft, owner, code, false)?;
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

    /// Places a block or a stub, and makes it known.
    pub fn publish(
        &mut self,
        draft: Option<u32>,
        owner: Option<u32>,
        code: &Code<'_>,
        is_stub: bool,
    ) -> Result<u32> {
        Plan::check(code)?;
        let mut plan = Plan::new(code);
        let frame_counts =
            if matches!(code.unwind_sizes, [0, 0]) { [0; 2] } else { unwind::make_room(code, &mut plan)? };
        plan.add_fields(self, code)?;
        if draft.is_none() {
            self.records.reserve()?;
        }
        self.reserve_edges(plan.fixups.len())?;
        self.owners.reserve_versions(&self.records)?;

        let placement = self.allocate(plan.sizes)?;
        let mut resume_points = Vec::new();
        self.write(code, &plan, &placement, &mut resume_points)
            .inspect_err(|_| self.deallocate(&placement))?;
        let is_bare = code.name.is_none()
            && plan.libraries.is_empty()
            && frame_counts[0] + frame_counts[1] == 0
            && matches!(code.stack_maps, [None, None])
            && code.lines.is_empty()
            && !self.tools.profiles();
        let attached = (!is_bare).then(|| self.attach(code, &plan, &placement, frame_counts));
        let attachments = attached.transpose().inspect_err(|_| self.deallocate(&placement))?;

        // Nothing fails from here on.
        let index = draft.unwrap_or_else(|| self.records.insert(Record::become_draft));
        let outlined = if placement[1].is_empty() { 0 } else { self.place(placement[1].start) };
        let starts = [self.place(placement[0].start), outlined];
        if let Some(owner) = owner {
            self.join_owner(index, owner);
        }
        self.records[index].go_live(code, starts, plan.sizes, is_stub);
        self.keep_extras(index, code, &plan, starts, resume_points);
        for part in placement.iter().filter(|part| !part.is_empty()) {
            self.space.finish_write(part.clone());
            self.space.mark(part.start, index);
        }
        instruction_cache::share_new_code();
        if let Some(mut attachments) = attachments {
            attachments.announcement = self.announce(code, &plan, &placement);
            self.extras_mut(index).attachments = Some(attachments);
            self.recount(index);
        }
        Ok(index)
    }

    /// Tells the rest of the process about a block whose bytes are in place. A failure tells it nothing.
    #[inline(never)]
    fn attach(
        &self,
        code: &Code<'_>,
        plan: &Plan<'_>,
        placement: &Placement,
        frame_counts: [usize; 2],
    ) -> Result<Box<Attachments>> {
        announce::check_lines(code)?;
        check_room(code.name.map_or(0, <[u8]>::len) + BYTES_PER_LINE * code.lines.len())?;
        let mut held = Box::new(Attachments { name: code.name.map(Box::from), ..Attachments::default() });
        for (part, map) in code.stack_maps.iter().enumerate() {
            let &Some((format, bytes)) = map else { continue };
            let start = (placement[part].start + plan.headers[part]) as u64;
            let map = StackMap::of_copy(format, bytes, start)?;
            held.stack_maps[part] =
                Some(Registration::new(start..start + code.parts()[part].len() as u64, map)?);
        }
        held.frames = unwind::register(self, code, plan, placement, frame_counts)?;
        let mut libraries = plan.libraries.clone();
        libraries.sort_unstable_by_key(|library| library.as_raw());
        libraries.dedup_by_key(|library| library.as_raw());
        held.libraries = libraries.into_iter().cloned().collect();
        Ok(held)
    }

    /// Undoes what `attach` told the rest of the process, before the block's memory goes.
    #[inline]
    pub fn withdraw(&mut self, index: u32) {
        if self.attachments(index).is_some() {
            self.detach(index);
        }
    }

    #[inline(never)]
    fn detach(&mut self, index: u32) {
        let held = self.attachments_mut(index);
        (held.announcement, held.stack_maps) = (None, [None, None]);
        let frames = std::mem::take(&mut held.frames);
        for (part, frames) in self.placement(index).iter().zip(frames) {
            self.space.withdraw_frames(part.start, frames);
        }
    }

    /// Withdraws every block, for the end of the cache.
    pub fn withdraw_all(&mut self) {
        for index in self.records.all_indices() {
            if self.records.is_taken(index) && !self.records[index].is_draft() {
                self.withdraw(index);
            }
        }
    }

    #[inline]
    fn allocate(&mut self, sizes: [usize; 2]) -> Result<Placement> {
        let inline = self.allocate_part(0, sizes[0])?;
        let inline = inline..inline + sizes[0];
        if sizes[1] == 0 {
            return Ok([inline, 0..0]);
        }
        let outlined =
            self.allocate_part(1, sizes[1]).inspect_err(|_| self.deallocate(&[inline.clone(), 0..0]))?;
        Ok([inline, outlined..outlined + sizes[1]])
    }

    #[inline]
    fn allocate_part(&mut self, part: usize, size: usize) -> Result<usize> {
        let (taken, limit) = (memory::rounded(size) as u64, self.totals.code_limit);
        let fits = self.totals.inline_bytes + self.totals.outlined_bytes + taken <= limit;
        let start = if fits { self.space.allocate(SECTIONS[part], size)? } else { None };
        let start = start.ok_or_else(|| Error::from(ErrorKind::CodeLimit { limit }))?;
        *self.totals.code_bytes(part) += taken;
        Ok(start)
    }

    #[inline(never)]
    pub fn deallocate(&mut self, [inline, outlined]: &Placement) {
        self.deallocate_part(0, inline.start, inline.len());
        if !outlined.is_empty() {
            self.deallocate_part(1, outlined.start, outlined.len());
        }
    }

    #[inline]
    fn deallocate_part(&mut self, part: usize, start: usize, size: usize) {
        *self.totals.code_bytes(part) -= memory::rounded(size) as u64;
        // SAFETY: this came from `allocate_part`, and no thread can get to it.
        unsafe { self.space.free(SECTIONS[part], start, size) };
    }

    /// Records the block's objects, resume points and edges.
    #[inline]
    fn keep_extras(
        &mut self,
        index: u32,
        code: &Code<'_>,
        plan: &Plan<'_>,
        starts: [u32; 2],
        resume_points: Vec<ResumeJump>,
    ) {
        if !code.objects.is_empty() || !resume_points.is_empty() {
            let place = |at: &Position| starts[at.part()] + (plan.headers[at.part()] + at.offset()) as u32;
            let extras = self.extras_mut(index);
            extras.objects = SmallVec::from_iter(code.objects.iter().map(place));
            extras.resume_points = resume_points.into();
            self.recount(index);
        }
        for fixup in &plan.fixups {
            let Aim::Outside(Resolved { record: target, .. }) = fixup.aim else { continue };
            if target == NONE {
                continue;
            }
            let site = match (fixup.role, fixup.route) {
                (Role::Edge, Route::Island(island)) => starts[fixup.part] + island + JUMP_FIELD as u32,
                (Role::Edge, _) => starts[fixup.part] + fixup.offset as u32,
                _ => Edge::HOLD,
            };
            self.add_edge(index, site, target);
            if fixup.role == Role::Exit {
                self.extras_mut(index).exit = target;
            }
        }
    }
}
