//! Asking the host to compile, once a stub has reached its threshold.
//!
//! Every call comes here from then until the host has answered. So in a forked child, the next call takes the place of
//! a thread that stayed behind, however far that had got.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use jitcore_platform::fork::ThreadMark;

use super::cache::{CodeCache, Shared};
use super::callbacks::StubCall;
use super::code::StubId;
use super::cpu::{Registers, StubData};

/// Added to a stub's remaining calls, so that it never asks again.
const ANSWERED: i64 = 1 << 62;

/// These change the count under the cache's lock.
impl StubData {
    pub fn count_afresh(&self, threshold: u32) {
        self.remaining.store(threshold.into(), Relaxed);
        self.asker.store(0, Relaxed);
    }

    pub fn calls(&self, threshold: u32) -> u64 {
        (i64::from(threshold) - self.remaining.load(Relaxed)).rem_euclid(ANSWERED) as u64
    }

    fn needs_asker(&self) -> bool {
        let asker = self.asker.load(Relaxed);
        (asker == 0 || ThreadMark(asker).is_lost()) && self.remaining.load(Relaxed) <= 0
    }

    fn stop_asking(&self) {
        self.remaining.fetch_add(ANSWERED, Relaxed);
        self.asker.store(0, Relaxed);
    }
}

/// Called by the counting routine.
pub extern "C" fn ask(data: &StubData, registers: &mut Registers) {
    if !data.needs_asker() {
        return;
    }
    // SAFETY: the cache outlives the running of its code, and this takes a reference of its own.
    let cache = unsafe {
        Arc::increment_strong_count(data.cache.cast::<Shared>());
        CodeCache(Arc::from_raw(data.cache.cast()))
    };
    let mut state = cache.lock();
    if !data.needs_asker() {
        return;
    }
    let (Some(compile), Ok(index)) = (&cache.0.options.compile, state.stub(StubId(data.id))) else {
        return data.stop_asking();
    };
    let ((owner, owner_value), thread) = (state.owner_of(index), ThreadMark::current());
    data.asker.store(thread.0, Relaxed);
    // The host may free the stub and reclaim, and cannot know that this thread still needs it.
    state.graveyard.pin(index, thread);
    drop(state);

    let call = StubCall { stub: StubId(data.id), value: data.value, owner, owner_value, registers };
    catch_unwind(AssertUnwindSafe(|| compile(&cache, call))).ok();

    let mut state = cache.lock();
    // Otherwise the stub has begun to count afresh meanwhile.
    if data.asker.load(Relaxed) == thread.0 {
        data.stop_asking();
    }
    state.graveyard.unpin(index, thread);
}
