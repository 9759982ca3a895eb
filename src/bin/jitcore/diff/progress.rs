//! A line on the terminal that says how far a long run has come.

use std::io::{IsTerminal, Write, stderr};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Instant;

const DELAY_MILLISECONDS: u64 = 500;
const INTERVAL_MILLISECONDS: u64 = 100;

pub struct Progress {
    /// `None` unless standard error is a terminal.
    start: Option<Instant>,
    next: AtomicU64,
    is_shown: AtomicBool,
}

impl Progress {
    pub fn new() -> Self {
        Self {
            start: stderr().is_terminal().then(Instant::now),
            next: DELAY_MILLISECONDS.into(),
            is_shown: false.into(),
        }
    }

    pub fn show(&self, step: &str, done: usize, total: usize) {
        let Some(now) = self.start.map(|start| start.elapsed().as_millis() as u64) else { return };
        if self
            .next
            .fetch_update(Relaxed, Relaxed, |next| (now >= next).then_some(now + INTERVAL_MILLISECONDS))
            .is_ok()
        {
            self.is_shown.store(true, Relaxed);
            write!(stderr(), "\r{step} {done}/{total}\x1b[K").ok();
        }
    }

    pub fn clear(&self) {
        if self.is_shown.swap(false, Relaxed) {
            write!(stderr(), "\r\x1b[K").ok();
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.clear();
    }
}
