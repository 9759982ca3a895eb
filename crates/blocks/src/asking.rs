//! Asking the host to compile, once a stub has reached its threshold.
//!
//! Every call comes here from then until the host has answered. So in a forked child, the next call takes the place of
//! a thread that stayed behind, however far that had got.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use jitcore_platform::fork::ThreadMark;
use jitcore_runtime::roots::listed::StubEntry;

use super::cache::{CodeCache, Shared};
use super::callbacks::StubCall;
use super::code::{Position, StubId};
use super::cpu::{self, Registers};
use super::node::{Flag, Life};
use super::notes::DataArea;
use super::state::Asker;
use super::stub_table::{StubData, place_of};

/// Added to a stub's remaining calls, so that it never asks again.
const ANSWERED: i64 = 1 << 62;

/// These are for a live stub, under the cache's lock.
impl StubData {
    pub fn count_afresh(&self) {
        self.remaining.store(self.threshold.get().into(), Relaxed);
    }

    pub fn calls(&self) -> u64 {
        (i64::from(self.threshold.get()) - self.remaining.load(Relaxed)).rem_euclid(ANSWERED) as u64
    }
}

/// Called by the counting routine.
pub extern "C" fn ask(stub: &StubData, registers: &mut Registers) {
    // SAFETY: the cache outlives the running of its code, and this takes a reference of its own.
    let cache = unsafe {
        Arc::increment_strong_count(stub.segment().cache.cast::<Shared>());
        CodeCache(Arc::from_raw(stub.segment().cache.cast()))
    };
    let (node, thread) = (stub.index(), ThreadMark::current());
    let mut state = cache.lock();
    state.askers.retain(|asker| !asker.thread.is_lost());
    let is_asked = state.askers.iter().any(|asker| asker.stub == node && !asker.is_outdated);
    if is_asked || stub.remaining.load(Relaxed) > 0 {
        return;
    }
    let Some(compile) = cache.0.options.compile.as_ref().filter(|_| stub.node.life() == Life::Live) else {
        stub.remaining.fetch_add(ANSWERED, Relaxed);
        return;
    };
    let (owner, owner_value) = state.owner_of(node);
    let call =
        StubCall { stub: StubId(stub.id()), value: stub.value.load(Relaxed), owner, owner_value, registers };
    state.askers.push(Asker { stub: node, thread, is_outdated: false });
    drop(state);

    catch_unwind(AssertUnwindSafe(|| compile(&cache, call))).ok();

    let askers = &mut cache.lock().askers;
    let own = askers.iter().rposition(|asker| (asker.stub, asker.thread.0) == (node, thread.0));
    if own.is_some_and(|own| !askers.remove(own).is_outdated) {
        stub.remaining.fetch_add(ANSWERED, Relaxed);
    }
}

/// # Safety
/// `frame_pointer` is that of a live frame of the counting routine, which has called `ask`.
pub unsafe fn read_entry(frame_pointer: u64) -> Option<StubEntry> {
    let saved = |offset: isize| (frame_pointer as usize).wrapping_add_signed(offset);
    // SAFETY: the routine has saved both there. The stub and its notes stay while the thread is in it.
    let (stub, saved, roots) = unsafe {
        let stub = *(saved(cpu::SAVED_STUB) as *const &StubData);
        let data = DataArea::new(&raw const *stub as usize - place_of(stub.index()) as usize);
        (
            stub,
            &*(saved(cpu::SAVED_REGISTERS) as *const Registers),
            data.roots_at(stub.node.notes.get(), Position(0))?,
        )
    };
    let (pc, sp, fp) = (stub.entry() as u64, saved[cpu::STACK_POINTER], saved[cpu::FRAME_POINTER]);
    let mut registers = jitcore_runtime::roots::Registers { pc, sp, fp, ..Default::default() };
    for (number, word) in saved.iter().enumerate().filter(|&(number, _)| number != cpu::STACK_POINTER) {
        registers.saved_at[usize::from(cpu::DWARF_NUMBERS[number])] = &raw const *word as u64;
    }
    let return_address = stub.node.has(Flag::Called).then(|| cpu::return_address(saved));
    Some(StubEntry { registers, roots, return_address })
}
