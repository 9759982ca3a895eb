//! A line on the terminal that says how far a long run has come.

use std::io::{IsTerminal, Write, stderr};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

const DELAY: Duration = Duration::from_millis(500);
const INTERVAL: Duration = Duration::from_millis(100);

/// `None` unless standard error is a terminal.
pub struct Progress(Option<Arc<Mutex<State>>>);

#[derive(Default)]
struct State {
    /// Its name, how much of it is done, and how much there is.
    step: Option<(&'static str, usize, usize)>,
    is_shown: bool,
}

fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A thread draws the line, since one large file gives no news for a long time.
fn draw(state: &Mutex<State>) -> ! {
    std::thread::sleep(DELAY);
    loop {
        let mut state = lock(state);
        if let Some((step, done, total)) = state.step {
            state.is_shown = true;
            stderr().write_all(format!("\r{step} {done}/{total}\x1b[K").as_bytes()).ok();
        }
        drop(state);
        std::thread::sleep(INTERVAL);
    }
}

impl Progress {
    pub fn new() -> Self {
        let state: Option<Arc<Mutex<State>>> =
            (stderr().is_terminal() && !super::is_terminal_dumb()).then(Arc::default);
        if let Some(state) = state.clone() {
            std::thread::Builder::new().spawn(move || draw(&state)).ok();
        }
        Self(state)
    }

    pub fn show(&self, step: &'static str, done: usize, total: usize) {
        if let Some(state) = &self.0 {
            lock(state).step = Some((step, done, total));
        }
    }

    /// Call this before writing anything else to the terminal.
    pub fn clear(&self) {
        if let Some(mut state) = self.0.as_deref().map(lock)
            && std::mem::take(&mut *state).is_shown
        {
            stderr().write_all(b"\r\x1b[K").ok();
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.clear();
    }
}
