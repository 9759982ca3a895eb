//! Code blocks, on whichever CPU runs the tests.
#![allow(unsafe_code)]

mod assembler;
mod frames;
mod hosts;
mod invalidation;
mod layout;
mod model;
mod objects;
mod patching;
mod plain;
mod profiling;
mod publishing;
mod stress;
mod stubs;
#[path = "../support/mod.rs"]
mod support;

use std::sync::atomic::{AtomicBool, Ordering};

use jitcore::blocks::{CodeCache, Totals};

/// Stops other threads, after a failure too.
struct StopOnDrop<'a>(&'a AtomicBool);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::SeqCst);
    }
}

fn totals(cache: &CodeCache) -> Totals {
    cache.statistics(0).totals
}

#[track_caller]
fn assert_empty(cache: &CodeCache) {
    let all = totals(cache);
    let held = [
        all.inline_bytes,
        all.outlined_bytes,
        all.live_blocks,
        all.dead_blocks,
        all.stubs,
        all.assumptions,
        all.assumed_keys,
    ];
    assert_eq!(held, [0; 7], "{all:?}");
}

/// Runs `check` in a forked child, where it must hold.
fn in_child(check: impl FnOnce() -> bool) {
    let mut status = -1;
    // SAFETY: the child never returns into the test harness.
    unsafe {
        match libc::fork() {
            0 => libc::_exit(i32::from(
                !std::panic::catch_unwind(std::panic::AssertUnwindSafe(check)).unwrap_or(false),
            )),
            child => assert_eq!(libc::waitpid(child, &raw mut status, 0), child),
        }
    }
    assert_eq!(status, 0, "the child failed");
}
