//! Where a block comes into being, and where it ends: `State::publish` and `State::withdraw`.

use std::ops::Range;

use bumpalo::Bump;
use smallvec::SmallVec;

use super::cache::CodeCache;
use super::code::{BlockId, Code, Position};
use super::cpu::{self, Form, JUMP, JUMP_FIELD};
use super::edges::Edge;
use super::plan::{Aim, Fixup, ISLAND_SIZE, Plan, Role, Route, VENEER_SIZE, refuse};
use super::record::{ENTRY_OFFSET, HEADER_SIZE, Record, ResumeJump, SHELVES};
use super::state::{Resolved, State};
use super::tables::NONE;
use super::unwind;
use crate::arch::{Arch, Fault, Host, STUB_SIZE};
use crate::error::{Error, ErrorKind, Result};
use crate::memory;

/// A block that can be run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Published {
    /// Its id.
    pub id: BlockId,
    /// Where to call it or jump to it.
    pub entry: u64,
}

/// Each part's allocation. An absent part's is empty.
pub type Placement = [Range<usize>; 2];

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
    pub(crate) fn publish_draft(&self, draft: Option<BlockId>, code: &Code<'_>) -> Result<Published> {
        let state = &mut *self.lock();
        let draft = draft.map(|id| state.draft(id)).transpose()?;
        if code.exit.is_none() && draft.is_some_and(|index| state.records[index].assumptions != NONE) {
            return Err(Error::argument("a block that makes assumptions needs an exit"));
        }
        let owner = code.owner.map(|id| state.owner(id)).transpose()?;
        if owner.is_some_and(|owner| state.find_version((owner, code.bytecode.start, code.version)).is_some()) {
            return Err(version_exists(code));
        }
        let index = state.publish(draft, owner, code)?;
        if owner.is_some() {
            state.add_version(index);
        }
        state.totals.live_blocks += 1;
        state.totals.published_blocks += 1;
        Ok(state.published(index))
    }
}

#[cold]
fn version_exists(code: &Code<'_>) -> Error {
    let (version, start) = (code.version, code.bytecode.start);
    Error::argument(format_args!("the owner already has version {version:#x} of the block at bytecode {start}"))
}

impl State {
    #[inline]
    pub fn published(&self, index: u32) -> Published {
        Published { id: BlockId(self.records.id(index)), entry: self.entry(index) as u64 }
    }

    /// Places a block or a stub, and makes it known.
    #[inline]
    pub fn publish(&mut self, draft: Option<u32>, owner: Option<u32>, code: &Code<'_>) -> Result<u32> {
        let mut plan = Plan::new(code)?;
        let has_unwind_data = code.unwind_sizes != [0; 2];
        let frame_counts = if has_unwind_data { unwind::make_room(code, &mut plan)? } else { [0; 2] };
        plan.add_fields(self, code)?;

        let placement = self.allocate(plan.sizes)?;
        let arena = Bump::new();
        let written = self.write(code, &plan, &placement).and_then(|resume_points| {
            let frames = has_unwind_data.then(|| unwind::collect(self, code, &plan, &placement, frame_counts, &arena));
            Ok((resume_points, frames.transpose()?))
        });
        let (resume_points, frames) = written.inspect_err(|_| self.deallocate(&placement))?;

        // Nothing fails from here on.
        let index = draft.unwrap_or_else(|| self.records.insert(Record::DRAFT));
        let starts = placement.each_ref().map(|part| if part.is_empty() { 0 } else { self.place(part.start) });
        let record = &mut self.records[index];
        record.place(starts, code.exit.is_some());
        record.lens = code.parts().map(|part| part.len() as u32);
        (record.bytecode, record.version) = ([code.bytecode.start, code.bytecode.end], code.version);
        if let Some(owner) = owner {
            self.join_owner(index, owner);
        }
        self.keep_extras(index, code, &plan, starts, resume_points);
        if let Some(frames) = frames {
            unwind::register(self, index, code, &plan, &placement, &frames);
        }
        for part in placement.iter().filter(|part| !part.is_empty()) {
            Host::flush_instructions(part.clone());
            self.space.publish_owner(part.start, Self::pool_owner(index));
        }
        Ok(index)
    }

    /// Undoes what `publish` told the rest of the process, before the block's memory goes.
    #[inline]
    pub fn withdraw(&mut self, index: u32) {
        if self.attachments(index).is_none() {
            return;
        }
        let frames = std::mem::take(&mut self.attachments_mut(index).frames);
        for (part, frames) in self.placement(index).iter().zip(frames) {
            // SAFETY: `unwind::register` added them for this part.
            unsafe { self.space.withdraw_frames(part.start, frames) };
        }
    }

    /// Withdraws every block, for the end of the cache.
    pub fn withdraw_all(&mut self) {
        for index in self.records.places() {
            if self.records.is_taken(index) && !self.records[index].is_draft() {
                self.withdraw(index);
                let parts = self.placement(index).into_iter().filter(|part| !part.is_empty());
                parts.for_each(|part| self.space.withdraw_owner(part.start));
            }
        }
    }

    #[inline]
    pub fn placement(&self, index: u32) -> Placement {
        [0, 1].map(|part| {
            let start = self.address(self.records[index].start(part));
            start..start + self.size(index, part)
        })
    }

    #[inline]
    fn allocate(&mut self, sizes: [usize; 2]) -> Result<Placement> {
        let mut placement = [0..0, 0..0];
        for part in 0..if sizes[1] == 0 { 1 } else { 2 } {
            let (size, limit) = (sizes[part], self.totals.code_limit);
            let taken = memory::rounded(size) as u64;
            let fits = self.totals.inline_bytes + self.totals.outlined_bytes + taken <= limit;
            let start = if fits { self.space.allocate(SHELVES[part], size) } else { Ok(None) };
            let start = start.and_then(|start| start.ok_or_else(|| ErrorKind::CodeLimit { limit }.into()));
            let start = start.inspect_err(|_| self.deallocate(&placement))?;
            placement[part] = start..start + size;
            *self.totals.code_bytes(part) += taken;
        }
        Ok(placement)
    }

    #[inline]
    pub fn deallocate(&mut self, placement: &Placement) {
        for (part, range) in placement.iter().enumerate().filter(|(_, range)| !range.is_empty()) {
            *self.totals.code_bytes(part) -= memory::rounded(range.len()) as u64;
            // SAFETY: this came from `allocate`, and no thread can get to it.
            unsafe { self.space.free(SHELVES[part], range.start, range.len()) };
        }
    }

    /// Copies the bytes to their place and fills in the fields.
    #[inline]
    fn write(&self, code: &Code<'_>, plan: &Plan<'_>, placement: &Placement) -> Result<Vec<ResumeJump>> {
        let mut parts: [&mut [u8]; 2] = [&mut [], &mut []];
        for (part, range) in placement.iter().enumerate().filter(|(_, range)| !range.is_empty()) {
            // SAFETY: the allocation is new, so nothing else uses it.
            parts[part] = unsafe { std::slice::from_raw_parts_mut(self.space.writable(range.start)?, range.len()) };
            let (body, tail) = parts[part][plan.headers[part]..].split_at_mut(code.parts()[part].len());
            body.copy_from_slice(code.parts()[part]);
            if !tail.is_empty() {
                tail.fill(Host::TRAP_BYTE);
            }
        }
        let mut resume_points = Vec::new();
        for fixup in &plan.fixups {
            let (bytes, start) = (&mut *parts[fixup.part], placement[fixup.part].start);
            let target = match fixup.aim {
                Aim::Own(to) => (placement[to.part()].start + plan.headers[to.part()] + to.offset()) as u64,
                Aim::Outside(Resolved { address, record }) if fixup.role != Role::Edge || record == NONE => address,
                Aim::Outside(Resolved { record, .. }) => self.destination(record) as u64,
            };
            let jump = fixup.offset.wrapping_sub(JUMP_FIELD);
            let mut written_for = start;
            match fixup.role {
                Role::Exit => {
                    bytes[..HEADER_SIZE].copy_from_slice([cpu::JUMP_WORD, cpu::ENTRY_WORD].as_flattened());
                    written_for += ENTRY_OFFSET;
                }
                Role::ResumePoint => bytes[jump..jump + JUMP.len()].copy_from_slice(&JUMP),
                Role::Edge | Role::Other => {}
            }
            fill(bytes, start, written_for, fixup, target.wrapping_add_signed(fixup.addend))
                .map_err(|fault| unreachable_target(plan, fixup, target, fault))?;
            if fixup.role == Role::ResumePoint {
                resume_points.push(ResumeJump { place: self.place(start + jump), armed: cpu::disarm(&mut bytes[jump..]) });
            }
        }
        Ok(resume_points)
    }

    /// Records whatever the block has beyond a plain one's.
    #[inline]
    fn keep_extras(&mut self, index: u32, code: &Code<'_>, plan: &Plan<'_>, starts: [u32; 2], resume_points: Vec<ResumeJump>) {
        let tails = [0, 1].map(|part| (plan.sizes[part] - plan.headers[part] - code.parts()[part].len()) as u32);
        if tails != [0; 2] || !code.objects.is_empty() || !resume_points.is_empty() {
            let place = |at: &Position| starts[at.part()] + (plan.headers[at.part()] + at.offset()) as u32;
            let extras = self.extras_mut(index);
            extras.tails = tails;
            extras.objects = SmallVec::from_iter(code.objects.iter().map(place));
            extras.resume_points = resume_points.into();
        }
        for fixup in &plan.fixups {
            let Aim::Outside(Resolved { record: target @ ..NONE, .. }) = fixup.aim else { continue };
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
        if code.name.is_some() || !plan.libraries.is_empty() {
            let mut libraries = plan.libraries.clone();
            libraries.sort_unstable_by_key(|library| library.as_raw());
            libraries.dedup_by_key(|library| library.as_raw());
            let attachments = self.attachments_mut(index);
            attachments.libraries = libraries.into_iter().cloned().collect();
            attachments.name = code.name.map(Box::from);
        }
    }
}

/// Fills in one field of the allocation at `start`, as if that lay at `written_for`, and what its route needs.
#[inline]
fn fill(bytes: &mut [u8], start: usize, written_for: usize, fixup: &Fixup, target: u64) -> Result<(), Fault> {
    let first_stop = match fixup.route {
        Route::Direct => target,
        Route::Island(offset) => {
            let (island, address) = (&mut bytes[offset as usize..][..ISLAND_SIZE], start + offset as usize);
            island.copy_from_slice(&cpu::JUMP_WORD);
            Form::JUMP.fill(island, address, JUMP_FIELD, target)?;
            address as u64
        }
        Route::Veneer(offset) => {
            let (stub, address) = bytes[offset as usize..][..VENEER_SIZE].split_at_mut(STUB_SIZE);
            stub.copy_from_slice(&Host::STUB);
            address.copy_from_slice(&target.to_le_bytes());
            start as u64 + u64::from(offset)
        }
    };
    fixup.form.fill(bytes, written_for, fixup.offset, first_stop)
}

#[cold]
fn unreachable_target(plan: &Plan<'_>, fixup: &Fixup, target: u64, fault: Fault) -> Error {
    let offset = fixup.offset.saturating_sub(plan.headers[fixup.part]);
    let at = if fixup.part == 0 { Position::inline(offset) } else { Position::outlined(offset) };
    let what = if fixup.role == Role::Exit { "jump to the exit" } else { "reference" };
    refuse(what, at, format_args!("cannot reach {target:#x}: {fault}"))
}
