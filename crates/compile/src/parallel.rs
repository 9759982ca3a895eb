//! Compiling the inputs of one link side by side.

use std::fmt::Display;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::mpsc::{self, RecvTimeoutError};

use jitcore_base::error::Result;
use jitcore_base::sort::Arrange;
use jitcore_link::input::Format;
use jitcore_platform::background;
use jitcore_platform::child::Patience;

use crate::compiler::CancelCheck;
use crate::{Compiled, Unit};

/// This much text repays another thread. LLVM compiles it in about the time that a helper takes to start, and the
/// built-in compiler in several times what a thread takes.
const BYTES_PER_THREAD: usize = 64 << 10;
const BYTES_PER_UNIT: usize = 512;
const DENSITY_OF_BITCODE: usize = 4;

/// An estimate of the work, in bytes of text.
fn work_in(source: &[u8]) -> usize {
    BYTES_PER_UNIT + source.len() * if Format::of(source) == Format::Bitcode { DENSITY_OF_BITCODE } else { 1 }
}

/// How many threads, besides the caller's, are worth starting. The largest unit gains nothing from them.
fn extra_threads<L>(units: &[Unit<'_, L>]) -> usize {
    let work = || units.iter().map(|unit| work_in(unit.source));
    match (work().sum::<usize>() - work().max().unwrap_or(0)) / BYTES_PER_THREAD {
        0 => 0,
        wanted => wanted.min(units.len() - 1).min(background::spare_cores()),
    }
}

/// Only the calling thread asks `is_cancelled`.
pub fn compile_each<L: Display + Sync>(
    units: &[Unit<'_, L>],
    is_cancelled: CancelCheck<'_>,
    compile: impl Fn(&Unit<'_, L>, CancelCheck<'_>) -> Result<Compiled> + Sync,
) -> Result<Vec<Compiled>> {
    let threads = extra_threads(units);
    if threads == 0 {
        return units.iter().map(|unit| compile(unit, is_cancelled)).collect();
    }
    // The largest go first, so that the threads finish together.
    let mut order: Vec<usize> = (0..units.len()).collect();
    order.arrange_by(|&index| std::cmp::Reverse(work_in(units[index].source)));
    let (next, first_failure, was_cancelled) =
        (AtomicUsize::new(0), AtomicUsize::new(usize::MAX), AtomicBool::new(false));
    let (sender, receiver) = mpsc::channel();
    let work = |ask_host: &dyn Fn()| {
        while let Some(&index) = order.get(next.fetch_add(1, Relaxed)) {
            let is_unwanted = || first_failure.load(Relaxed) < index || was_cancelled.load(Relaxed);
            let check = || {
                ask_host();
                is_unwanted()
            };
            let unit = &units[index];
            let result = if is_unwanted() {
                Err(jitcore_llvm::cancelled(&unit.label))
            } else {
                compile(unit, Some(&check))
            };
            if result.is_err() {
                first_failure.fetch_min(index, Relaxed);
            }
            sender.send((index, result)).ok();
        }
    };
    let ask_host = || {
        if !was_cancelled.load(Relaxed) && is_cancelled.is_some_and(|check| check()) {
            was_cancelled.store(true, Relaxed);
        }
    };
    let mut results = Vec::with_capacity(units.len());
    background::beside(threads, &|| work(&|| ()), || {
        work(&ask_host);
        while results.len() < units.len() {
            match receiver.recv_timeout(Patience::CHECK_INTERVAL) {
                Ok(result) => results.push(result),
                Err(RecvTimeoutError::Timeout | RecvTimeoutError::Disconnected) => ask_host(),
            }
        }
    });
    if was_cancelled.into_inner() {
        return Err(jitcore_llvm::cancelled(&units[0].label));
    }
    results.sort_unstable_by_key(|&(index, _)| index);
    results.into_iter().map(|(_, result)| result).collect()
}

#[test]
fn small_jobs_start_no_thread() {
    let (small, large) = ([b' '; 2000], vec![b' '; 1 << 20]);
    let unit = |source| Unit { language: crate::Language::Ir, source, label: () };
    assert_eq!(extra_threads(&[unit(&small[..]); 20]), 0);
    assert_eq!(extra_threads(&[unit(&large), unit(&small), unit(&small)]), 0);
    assert_eq!(extra_threads(&[unit(&large); 2]), background::spare_cores().min(1));
}
