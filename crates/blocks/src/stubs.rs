//! Stubs. A stub jumps through a word of private data, so counting a call writes no code.

use std::sync::Arc;
use std::sync::atomic::Ordering::Release;

use jitcore_base::error::{Error, Result};
use jitcore_runtime::library::Library;
use jitcore_runtime::memory::Section;
use jitcore_runtime::roots;
use smallvec::SmallVec;

use super::asking::ask;
use super::cache::CodeCache;
use super::code::{Code, OwnerId, Position, Reference, ReferenceKind, StubId, Target};
use super::cpu::{self, StubData};
use super::record::{Edge, Life, StubState};
use super::state::{Resolved, State, stale};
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

impl CodeCache {
    /// Makes a stub, which takes code memory as a small block does.
    pub fn new_stub(&self, options: &StubOptions<'_>) -> Result<Stub> {
        let &StubOptions { ref fallback, threshold, value, owner } = options;
        if threshold == 0 {
            return Err(Error::argument("a stub's threshold must be at least 1"));
        }
        roots::set_stub_routine(cpu::counting_routine());
        let state = &mut *self.lock();
        let (resolved, owner) = (state.resolve(fallback)?, owner.map(|id| state.owner(id)).transpose()?);
        state.reserve_edges(2)?;
        let data = state.allocate_data(size_of::<StubData>())?;
        let (at, target) = (Position::inline(cpu::STUB_FIELD), Target::Address(data as u64));
        let references = [Reference { at, kind: ReferenceKind::Relative, target, addend: 0 }];
        let code = Code { inline: &cpu::STUB, references: &references, ..Code::default() };
        let index = state.publish(None, owner, &code, true).inspect_err(|_| state.free_stub_data(data))?;

        let id = state.records.id(index);
        // SAFETY: the data is new, and no thread has the entry yet.
        unsafe { (data as *mut StubData).write(StubData::new(value, ask, Arc::as_ptr(&self.0).cast(), id)) };
        state.add_edge(index, Edge::HOLD, resolved.record);
        let edge = state.add_edge(index, Edge::STUB, NONE);
        let attachments = state.attachments_mut(index);
        attachments.libraries.extend(library_of(fallback));
        attachments.stub =
            Some(StubState { data, fallback: resolved.address, threshold, edge, library: None });
        state.totals.stubs += 1;
        state.recount(index);
        state.aim_stub(index, None);
        Ok(Stub { id: StubId(id), entry: state.entry(index) as u64 })
    }

    /// Sends a stub's calls to `target`, in one step; with `None`, it counts them again from 0. A stub whose target
    /// is invalidated or freed does the same by itself.
    ///
    /// The library of a symbol that was the target stays loaded until the next [`reclaim`](Self::reclaim).
    pub fn retarget_stub(&self, id: StubId, target: Option<Target<'_>>) -> Result<()> {
        let state = &mut *self.lock();
        let index = state.stub(id)?;
        let resolved = target.as_ref().map(|target| state.resolve(target)).transpose()?;
        if resolved.is_some_and(|target| state.leads_to(target.record, index)) {
            return Err(Error::argument(format_args!("stub {:#x} would lead to itself", id.0)));
        }
        state.reserve_edges(0)?;
        state.ready_branches_to(index)?;
        state.aim_stub(index, resolved);
        state.synchronise();
        state.stub_state_mut(index).library = target.as_ref().and_then(library_of);
        Ok(())
    }

    /// Where to call or jump to a stub that has not been freed.
    pub fn stub_entry(&self, id: StubId) -> Result<u64> {
        let state = self.lock();
        Ok(state.entry(state.stub(id)?) as u64)
    }

    /// The calls that a stub has counted since it was made or last lost its target.
    pub fn stub_calls(&self, id: StubId) -> Result<u64> {
        let state = &mut *self.lock();
        let stub = state.stub_state_mut(state.stub(id)?);
        Ok(stub.data().calls(stub.threshold))
    }

    /// Makes a stub dead code. Branches to it that remain go to its fallback.
    pub fn free_stub(&self, id: StubId) -> Result<()> {
        let state = &mut *self.lock();
        let index = state.stub(id)?;
        state.ready_to_kill([index])?;
        state.graveyard.reserve(1)?;
        state.kill(index);
        state.bury(index);
        state.synchronise();
        Ok(())
    }
}

fn library_of(target: &Target<'_>) -> Option<Library> {
    if let Target::Symbol(library, _) = *target { Some(library.clone()) } else { None }
}

impl StubState {
    fn data(&self) -> &StubData {
        // SAFETY: the data lasts as long as this does.
        unsafe { &*(self.data as *const StubData) }
    }
}

impl State {
    /// A stub that has not been freed.
    pub fn stub(&self, id: StubId) -> Result<u32> {
        let is_stub =
            |&index: &u32| self.records[index].is_stub() && self.records[index].life() == Life::Live;
        self.records.find(id.0).filter(is_stub).ok_or_else(|| stale("stub", id.0))
    }

    pub fn stub_state(&self, index: u32) -> Option<&StubState> {
        self.attachments(index)?.stub.as_ref()
    }

    fn stub_state_mut(&mut self, index: u32) -> &mut StubState {
        self.attachments_mut(index).stub.as_mut().expect("the record is a stub")
    }

    /// Whether `stub` is among the stubs that a call to `record` passes through.
    ///
    /// A way there is no longer than the number of stubs that lead to `stub`, so those are counted off in step with it.
    /// Joining two chains then costs the shorter one.
    fn leads_to(&self, mut record: u32, stub: u32) -> bool {
        let mut feeders = SmallVec::<[u32; 8]>::from_slice(&[stub]);
        while record != NONE
            && record != stub
            && let Some(feeder) = feeders.pop()
        {
            feeders.extend(self.stubs_aimed_at(feeder));
            record = self.stub_state(record).map_or(NONE, |state| self.edges[state.edge].value.target);
        }
        record == stub
    }

    /// Gives a stub a target, or sets it counting. The branches to it have been readied.
    pub fn aim_stub(&mut self, index: u32, target: Option<Resolved>) {
        let stub = self.stub_state_mut(index);
        let (edge, library, data) = (stub.edge, stub.library.take(), stub.data());
        if target.is_none() {
            data.count_afresh(stub.threshold);
        }
        data.next.store(target.map_or(stub.fallback, |target| target.address), Release);
        data.jump.store(target.map_or_else(cpu::counting_routine, |target| target.address), Release);
        library.into_iter().for_each(|library| self.graveyard.retire(library));
        self.move_edge(edge, target.map_or(NONE, |target| target.record));
        self.aim_branches_to(index, self.destination(index));
    }

    pub fn free_stub_data(&mut self, data: usize) {
        // SAFETY: the stub's code, the only thing that leads to the data, is gone.
        unsafe { self.space.free(Section::Data, data, size_of::<StubData>()) };
    }
}
