//! Changing code that other threads may be running. docs/support.md says what this relies on.

use std::cell::{Cell, RefCell};
use std::cmp::Reverse;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, Release};

use jitcore_platform::tls::SignalLock;
use jitcore_platform::{instruction_cache, is_alone};
use jitcore_runtime::memory::CodeSpace;
use smallvec::SmallVec;

use super::cpu::{self, NO_OP_HEAD, PATCH_WINDOW, RESUME_POINT, SELF_LOOP};

/// An instruction that cannot be replaced in one step.
struct Rewrite {
    address: usize,
    order: usize,
    bytes: SmallVec<[u8; 8]>,
}

/// Every method that writes is given code for which `CodeSpace::writable` has succeeded under this lock.
#[derive(Default)]
pub struct Patcher {
    /// Whether other threads may still have instructions from before a patch.
    has_patched: Cell<bool>,
    waiting: RefCell<SmallVec<[Rewrite; 4]>>,
}

/// Whether running threads see one store to these bytes whole.
#[inline]
pub fn is_one_step(address: usize, len: usize) -> bool {
    address % PATCH_WINDOW + len <= PATCH_WINDOW
}

impl Patcher {
    /// Writes up to eight bytes with one store, which even a signal handler on this thread sees whole.
    #[inline]
    pub fn store(&self, space: &CodeSpace, address: usize, bytes: &[u8]) {
        let code = address..address + bytes.len();
        let alias = space.writable(code.clone()).expect("the code has been readied");
        let mut new = [0; 8];
        new[..bytes.len()].copy_from_slice(bytes);
        let (new, mask) = (u64::from_le_bytes(new), u64::MAX >> (64 - 8 * bytes.len()));
        let offset = address % 8;
        // SAFETY: either word lies in the pages of the bytes, and only the holder of the lock writes to code.
        unsafe {
            if offset + bytes.len() <= 8 {
                let word = AtomicU64::from_ptr(alias.sub(offset).cast());
                word.store(word.load(Relaxed) & !(mask << (8 * offset)) | new << (8 * offset), Release);
            } else {
                cpu::store_unaligned(alias, alias.cast::<u64>().read_unaligned() & !mask | new);
            }
        }
        self.finish(space, code);
    }

    /// Follows a change to code that may have run.
    #[inline]
    pub fn finish(&self, space: &CodeSpace, code: std::ops::Range<usize>) {
        space.finish_write(code);
        self.has_patched.set(true);
    }

    /// Replaces an instruction by one of the same length, by the time that `complete` returns. Its first `kept`
    /// bytes never change, and its first two can be written in one step wherever the rest cannot.
    #[inline]
    pub fn rewrite(&self, space: &CodeSpace, address: usize, bytes: &[u8], kept: usize) {
        if is_one_step(address + kept, bytes.len() - kept) || is_alone() {
            return self.store(space, address + kept, &bytes[kept..]);
        }
        let is_full = {
            let waiting = &mut *self.waiting.borrow_mut();
            waiting.push(Rewrite { address, order: waiting.len(), bytes: SmallVec::from_slice(bytes) });
            waiting.try_reserve(1).is_err()
        };
        if is_full {
            self.rewrite_waiting(space);
        }
    }

    /// Turns a jump into a no-op. Any bytes can end one, so those past a boundary stay as they are.
    #[inline]
    pub fn remove_jump(&self, space: &CodeSpace, address: usize) {
        let len = RESUME_POINT.len().min(PATCH_WINDOW - address % PATCH_WINDOW);
        // A rewrite that waits may be of this very jump, and must not come after.
        if len >= NO_OP_HEAD && self.waiting.borrow().is_empty() {
            self.store(space, address, &RESUME_POINT[..len]);
        } else {
            self.rewrite(space, address, &RESUME_POINT, 0);
        }
    }

    /// Writes the patches so far. This or `synchronise` comes before the lock is released.
    #[inline]
    pub fn complete(&self, space: &CodeSpace) {
        if !self.waiting.borrow().is_empty() {
            self.rewrite_waiting(space);
        }
    }

    /// Makes every thread see the patches so far. It comes before any code is freed.
    #[inline]
    pub fn synchronise(&self, space: &CodeSpace) {
        self.complete(space);
        if self.has_patched.take() {
            instruction_cache::synchronise_threads();
        }
    }

    /// Holds threads in a loop at each instruction's start, while the rest of it changes.
    #[cold]
    fn rewrite_waiting(&self, space: &CodeSpace) {
        let mut all = self.waiting.take();
        all.sort_unstable_by_key(|rewrite| (rewrite.address, Reverse(rewrite.order)));
        all.dedup_by_key(|rewrite| rewrite.address);
        let head = SELF_LOOP.len();
        // A signal handler that ran the code on this thread would loop for ever.
        SignalLock::default().with(|| {
            all.iter().for_each(|rewrite| self.store(space, rewrite.address, &SELF_LOOP));
            instruction_cache::synchronise_threads();
            for Rewrite { address, bytes, .. } in &all {
                (head..bytes.len()).for_each(|at| self.store(space, address + at, &bytes[at..=at]));
            }
            instruction_cache::synchronise_threads();
            all.iter().for_each(|rewrite| self.store(space, rewrite.address, &rewrite.bytes[..head]));
        });
    }
}
