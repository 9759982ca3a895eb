//! Waiting inside a link, for a unit or a generator that the host has put off.
//!
//! An asynchronous lookup must return, since the host may mean to finish that work on the same thread. Its link
//! therefore fails, which changes nothing in the namespace, and is attempted again later.

use std::cell::RefCell;
use std::sync::Arc;
use std::task::Poll;

use foldhash::fast::RandomState;
use hashbrown::HashMap;
use jitcore_platform::fork::wait_while;

use super::{Dylib, Search};
use crate::error::{Error, Result};

/// What an asynchronous lookup keeps between its attempts to link.
#[derive(Default)]
pub struct Attempt {
    /// By dylib and name, so that no generator is asked twice.
    searches: HashMap<(usize, Box<[u8]>), Search, RandomState>,
    pub is_put_off: bool,
}

thread_local! {
    static CURRENT: RefCell<Option<Attempt>> = const { RefCell::new(None) };
}

/// Runs `link`, which may block only if there is no `attempt`.
pub fn within<T>(attempt: &mut Option<Attempt>, link: impl FnOnce() -> T) -> T {
    let outer = CURRENT.replace(attempt.take());
    let outcome = link();
    *attempt = CURRENT.replace(outer);
    outcome
}

fn with_current<T>(work: impl FnOnce(&mut Attempt) -> T) -> Option<T> {
    CURRENT.with_borrow_mut(|attempt| attempt.as_mut().map(work))
}

pub fn wait_in_link(mut poll: impl FnMut() -> Poll<Result<()>>) -> Result<()> {
    block_on(|| match poll() {
        Poll::Pending if with_current(|attempt| attempt.is_put_off = true).is_some() => {
            Poll::Ready(Err(Error::new("the host has put off a definition")))
        }
        other => other,
    })
}

/// Lets the generators define a name that a module refers to.
pub fn generate_for_link(dylib: Arc<Dylib>, name: &[u8], is_weak: bool) -> Result<()> {
    let place = Arc::as_ptr(&dylib).addr();
    let begun = with_current(|attempt| attempt.searches.remove(&(place, name.into()))).flatten();
    let mut search = begun.map_or_else(|| Search::for_one(dylib, name, !is_weak), Ok)?;
    let outcome = wait_in_link(|| search.poll());
    with_current(|attempt| attempt.searches.insert((place, name.into()), search));
    outcome
}

/// Waits for another thread to finish what the host has put off.
pub fn block_on<T>(mut poll: impl FnMut() -> Poll<T>) -> T {
    let mut outcome = None;
    wait_while(|| {
        _ = poll().map(|value| outcome = Some(value));
        outcome.is_none()
    });
    outcome.expect("the wait ends only with an outcome")
}
