//! Stubs. A stub jumps through a word of private data, so counting a call writes no code.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, Release};

use jitcore_base::error::{Error, Result};
use jitcore_link::arch::{Arch, Host};
use jitcore_platform::instruction_cache;
use jitcore_runtime::memory::Section;
use jitcore_runtime::roots::listed::set_stub_routine;
use smallvec::SmallVec;

use super::asking::{ask, read_entry};
use super::cache::CodeCache;
use super::code::{OwnerId, Position, ReferenceKind, Roots, Safepoint, StubId, Target};
use super::cpu;
use super::edge::{Branch, EdgeKind};
use super::node::{Flag, Life, is_stub};
use super::notes::{Note, NoteWriter};
use super::state::{Resolved, State};
use super::stub_table::{SEGMENT_SIZE, SLOTS, STUB_CODE_SIZE, Segment, StubData, edge_of, place_of, stub_at};
use super::tables::NONE;

/// A stub to make.
#[derive(Clone, Copy, Debug)]
pub struct StubOptions<'a> {
    /// Where calls go while it has no target, such as the interpreter. They arrive with `r11`, or `x16` on
    /// AArch64, pointing at `value`.
    pub fallback: Target<'a>,
    /// The call that asks the host to compile, counting from 1.
    pub threshold: u32,
    /// The host's own.
    pub value: u64,
    /// It is freed with this owner.
    pub owner: Option<OwnerId>,
}

impl<'a> StubOptions<'a> {
    /// A threshold of 2, and no value or owner.
    #[inline]
    pub fn new(fallback: Target<'a>) -> Self {
        Self { fallback, threshold: 2, value: 0, owner: None }
    }
}

/// A stable entry address. Passing through it changes only the flags and `r11`, or `x16` and `x17` on AArch64.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stub {
    /// Its id.
    pub id: StubId,
    /// Where to call it or jump to it.
    pub entry: u64,
}

/// How code gets to a stub, which tells a walk in the `compile` callback what is above it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entered {
    /// By a call, or by a jump with no frame of its own left: a method's entry.
    Called,
    /// By a jump from code that keeps the frame pointer and has made its frame: a lazy branch.
    InFrame,
}

impl CodeCache {
    /// Makes a stub, which takes 16 bytes of code memory. A walk fails in its `compile` callback.
    #[inline]
    pub fn new_stub(&self, options: &StubOptions<'_>) -> Result<Stub> {
        self.add_stub(options, None)
    }

    /// Makes a stub in whose `compile` callback the collector may run. A walk visits `roots`, which are those of the
    /// code that leads to the stub, and goes on to that code's caller.
    pub fn new_stub_with_roots(
        &self,
        options: &StubOptions<'_>,
        entered: Entered,
        roots: Roots<'_>,
    ) -> Result<Stub> {
        if let Some(cause) = roots.fault(cpu::KEPT_BY_STUBS) {
            return Err(Error::argument(format_args!("the stub {cause}")));
        }
        if entered == Entered::Called && !roots.slots.is_empty() {
            return Err(Error::argument(
                "a stub that is called has no frame, so its roots can only be in registers",
            ));
        }
        self.add_stub(options, Some((entered, roots)))
    }

    fn add_stub(&self, options: &StubOptions<'_>, frame: Option<(Entered, Roots<'_>)>) -> Result<Stub> {
        let &StubOptions { ref fallback, threshold, value, owner } = options;
        if threshold == 0 {
            return Err(Error::argument("a stub's threshold must be at least 1"));
        }
        let state = &mut *self.lock();
        let (resolved, owner) = (state.resolve(fallback)?, owner.map(|id| state.owner(id)).transpose()?);
        state.check_limit(STUB_CODE_SIZE)?;
        if state.stubs.first_free == NONE && state.stubs.fresh.is_empty() {
            state.add_segment(Arc::as_ptr(&self.0).cast())?;
        }
        let is_reused = state.stubs.first_free != NONE;
        let node = if is_reused { state.stubs.first_free } else { state.stubs.fresh.start };
        let mut notes = NoteWriter::default();
        let hold = (resolved.node != NONE).then(|| Branch::words(EdgeKind::Hold, resolved.node, 0));
        notes.list(Note::Edges, hold.into_iter())?;
        notes.list(
            Note::Membership,
            owner.map(|owner| Branch::words(EdgeKind::Hold, owner, node)).into_iter(),
        )?;
        if let Some((_, roots)) = frame {
            notes.add_roots(&[Safepoint { at: Position(0), roots }])?;
        }
        if matches!(fallback, Target::Symbol(..)) {
            state.attachments.reserve()?;
        }
        let notes = state.keep_notes(&notes)?;

        // Nothing fails from here on.
        let stub = state.data.get::<StubData>(place_of(node));
        if is_reused {
            state.stubs.first_free = stub.edge.next.get();
            stub.generation.set(stub.generation.get() + 1);
        } else {
            state.stubs.fresh.start += 1;
            stub.generation.set(state.stubs.first_generation);
        }
        stub.node.start(Life::Live);
        stub.node.notes.set(notes);
        stub.edge.set(EdgeKind::Stub, NONE);
        stub.threshold.set(threshold);
        stub.value.store(value, Relaxed);
        stub.fallback.store(resolved.address, Relaxed);
        stub.remaining.store(threshold.into(), Relaxed);
        stub.jump.store(cpu::counting_routine(), Release);
        if matches!(frame, Some((Entered::Called, _))) {
            stub.node.raise(Flag::Called);
        }
        if let Target::Symbol(library, _) = *fallback {
            stub.node.raise(Flag::Attached);
            state.attachments.change(node, |held| held.libraries.push(library.clone()));
        }
        if notes != NONE {
            state.join_targets(node);
            if let Some((owner, edge)) = owner.zip(state.membership(node)) {
                state.data.join(edge, &state.owners.all[owner].stubs);
            }
        }
        state.totals.stubs += 1;
        state.totals.outlined_bytes += STUB_CODE_SIZE as u64;
        Ok(Stub { id: StubId(stub.id()), entry: stub.entry() as u64 })
    }

    /// Sends a stub's calls to `target`, in one step; with `None`, it counts them again from 0. A stub whose target
    /// is invalidated or freed does the same by itself.
    ///
    /// The library of a symbol that was the target stays loaded until the next [`reclaim`](Self::reclaim).
    ///
    /// # Errors
    /// [`Invalidated`](jitcore_base::error::ErrorKind::Invalidated), if the target is a block that has been.
    pub fn retarget_stub(&self, id: StubId, target: Option<Target<'_>>) -> Result<()> {
        let state = &mut *self.lock();
        let node = state.stub(id)?;
        let resolved = target.as_ref().map(|target| state.resolve(target)).transpose()?;
        if resolved.is_some_and(|target| is_stub(target.node) && state.leads_to(target.node, node)) {
            return Err(Error::argument(format_args!("stub {:#x} would lead to itself", id.0)));
        }
        if matches!(target, Some(Target::Symbol(..))) {
            state.attachments.reserve()?;
        }
        state.ready_branches_to(node)?;
        let branches_led_to_it = state.stub_data(node).edge.target() == NONE;
        state.aim_stub(node, resolved);
        if branches_led_to_it {
            // A thread that still has an old branch gets to the same place through the stub, so none need be interrupted.
            state.patcher.complete(&state.space);
        } else {
            state.synchronise();
        }
        if let Some(Target::Symbol(library, _)) = target {
            state.node(node).raise(Flag::Attached);
            state.attachments.change(node, |held| held.target = Some(library.clone()));
        }
        Ok(())
    }

    /// Where to call or jump to a stub that has not been freed.
    #[inline]
    pub fn stub_entry(&self, id: StubId) -> Result<u64> {
        let state = self.lock();
        Ok(state.entry(state.stub(id)?) as u64)
    }

    /// The calls that a stub has counted since it was made or last lost its target.
    pub fn stub_calls(&self, id: StubId) -> Result<u64> {
        let state = self.lock();
        Ok(state.stub_data(state.stub(id)?).calls())
    }

    /// Makes a stub dead code. Branches to it that remain go to its fallback.
    pub fn free_stub(&self, id: StubId) -> Result<()> {
        let state = &mut *self.lock();
        let node = state.stub(id)?;
        state.ready_to_kill([node])?;
        state.graveyard.reserve(1)?;
        state.kill(node);
        state.synchronise();
        Ok(())
    }
}

impl State {
    #[cold]
    fn add_segment(&mut self, cache: *const ()) -> Result<()> {
        set_stub_routine(cpu::counting_routine(), read_entry);
        let code = self.space.allocate(Section::StubCode, |free| free..free + SLOTS * STUB_CODE_SIZE)?;
        let code = code.ok_or_else(|| self.full())?;
        let taken = self.space.writable(code.clone()).and_then(|alias| {
            Ok((alias, self.allocate_data(Section::StubData, SEGMENT_SIZE, SEGMENT_SIZE)?))
        });
        // SAFETY: nothing leads to the code yet.
        let (alias, data) =
            taken.inspect_err(|_| unsafe { self.space.free(Section::StubCode, code.clone()) })?;
        // The table counts the slots that have been used.
        self.data_bytes -= SEGMENT_SIZE;

        // SAFETY: the allocation is new, so nothing else uses it.
        let bytes = unsafe { std::slice::from_raw_parts_mut(alias, code.len()) };
        bytes.fill(Host::TRAP_BYTE);
        let field = &cpu::STUB[..cpu::STUB_FIELD + cpu::field_size(ReferenceKind::Relative)];
        let form = cpu::form(ReferenceKind::Relative, field).expect("a stub starts with a relative field");
        for slot in 1..SLOTS {
            let (offset, own_data) = (slot * STUB_CODE_SIZE, data.start + slot * size_of::<StubData>());
            bytes[offset..][..cpu::STUB.len()].copy_from_slice(&cpu::STUB);
            form.fill(bytes, code.start, offset + cpu::STUB_FIELD, own_data as u64)
                .expect("code reaches its data");
        }
        self.space.finish_write(code.clone());
        instruction_cache::share_new_code();
        let first = stub_at(self.data.place(data.start));
        let segment = Segment { ask: ask as *const () as usize, cache, code: code.start, first };
        self.stubs.add(&segment);
        // SAFETY: the data is new. Its section frees nothing, so the other slots are zero.
        unsafe { (data.start as *mut Segment).write(segment) };
        Ok(())
    }

    /// Whether `stub` is among the stubs that a call to `node` passes through.
    ///
    /// A way there is no longer than the number of stubs that lead to `stub`, so those are counted off in step with it.
    /// Joining two chains then costs the shorter one.
    fn leads_to(&self, mut node: u32, stub: u32) -> bool {
        let mut feeders = SmallVec::<[u32; 8]>::from_slice(&[stub]);
        while is_stub(node)
            && node != stub
            && let Some(feeder) = feeders.pop()
        {
            feeders.extend(self.stubs_aimed_at(feeder));
            node = self.stub_data(node).edge.target();
        }
        node == stub
    }

    /// Gives a live stub a target, or sets it counting. The branches to it have been readied.
    #[inline]
    pub fn aim_stub(&mut self, node: u32, target: Option<Resolved>) {
        if self.node(node).has(Flag::Attached)
            && let Some(library) = self.attachments.change(node, |held| held.target.take())
        {
            self.graveyard.retire(library);
        }
        if target.is_none() {
            self.askers.iter_mut().for_each(|asker| asker.is_outdated |= asker.stub == node);
            self.stub_data(node).count_afresh();
        }
        let jump = match target {
            None => cpu::counting_routine(),
            Some(Resolved { address, node: NONE }) => address,
            Some(target) => self.start_of(target.node).address as u64,
        };
        self.stub_data(node).jump.store(jump, Release);
        self.move_edge(edge_of(node), target.map_or(NONE, |target| target.node));
        self.aim_branches_to(node, self.destination(node));
    }

    /// Frees the slot of a dead stub that nothing leads to. Its code then traps.
    pub fn release_stub(&mut self, node: u32) {
        let stub = self.data.get::<StubData>(place_of(node));
        stub.jump.store(stub.segment().code as u64, Release);
        stub.node.start(Life::Draft);
        stub.generation.set(stub.generation.get().wrapping_add(1));
        // A slot that has used up its generations is retired.
        if stub.generation.get() != 0 {
            stub.edge.next.set(std::mem::replace(&mut self.stubs.first_free, node));
        }
        self.totals.outlined_bytes -= STUB_CODE_SIZE as u64;
    }
}
