//! Lookups: a search, and then the address of all that it found.

use std::task::{Poll, ready};

use super::attempt::{Attempt, block_on, within};
use super::dylib::disposed;
use super::{Dylib, Search, Session};
use crate::error::{Error, Result};
use crate::names::{Flags, Name};

pub struct Symbol {
    pub name: Name,
    pub address: u64,
    pub flags: Flags,
}

struct Lookup {
    search: Search,
    /// For an asynchronous one.
    attempt: Option<Attempt>,
}

impl Search {
    pub fn look_up(self) -> Result<Vec<Symbol>> {
        let mut lookup = Lookup { search: self, attempt: None };
        block_on(|| lookup.poll())
    }
}

impl Lookup {
    fn poll(&mut self) -> Poll<Result<Vec<Symbol>>> {
        ready!(self.search.poll())?;
        self.search.check_required()?;
        let mut symbols = Vec::new();
        for (name, flags, dylib) in &self.search.found {
            let outcome = within(&mut self.attempt, || dylib.namespace.lookup(name.bytes()));
            let is_put_off =
                self.attempt.as_mut().is_some_and(|attempt| std::mem::take(&mut attempt.is_put_off));
            match outcome {
                Ok(found) => {
                    symbols.push(Symbol { name: name.clone(), address: found.address, flags: *flags })
                }
                Err(_) if is_put_off => {}
                Err(cause) => {
                    let cause = Error::from(cause);
                    if cause != Error::failed_by_host() {
                        dylib.session()?.report(cause.clone());
                    }
                    return Poll::Ready(Err(failure(dylib, name, &cause)));
                }
            }
        }
        if symbols.len() == self.search.found.len() { Poll::Ready(Ok(symbols)) } else { Poll::Pending }
    }
}

fn failure(dylib: &Dylib, name: &Name, cause: &Error) -> Error {
    let dylib = dylib.name.to_string_lossy();
    Error(format!("Failed to materialize symbols: {{ ({dylib}, {{ {name} }}) }}: {cause}"))
}

type Handler = Box<dyn FnOnce(Result<Vec<Symbol>>) + Send>;

/// The lookups that wait for the host to continue a generator or finish a unit.
#[derive(Default)]
pub(super) struct Waiting {
    lookups: Vec<(Lookup, Handler)>,
    /// How often they were resumed, so that one about to join them can tell that it has missed a turn.
    turns: u64,
}

impl Session {
    /// Gives the outcome to `handler`: at once, or from the call that lets the lookup end.
    pub fn look_up(&self, search: Search, handler: Handler) {
        self.go_on(Lookup { search, attempt: Some(Attempt::default()) }, handler);
    }

    fn go_on(&self, mut lookup: Lookup, handler: Handler) {
        loop {
            let turns = self.waiting.lock().turns;
            if let Poll::Ready(outcome) = lookup.poll() {
                return handler(outcome);
            }
            let mut waiting = self.waiting.lock();
            if waiting.turns == turns {
                return waiting.lookups.push((lookup, handler));
            }
        }
    }

    pub(super) fn resume_lookups(&self) {
        self.take_waiting().into_iter().for_each(|(lookup, handler)| self.go_on(lookup, handler));
    }

    pub(super) fn fail_waiting_lookups(&self) {
        self.take_waiting().into_iter().for_each(|(_, handler)| handler(Err(disposed())));
    }

    fn take_waiting(&self) -> Vec<(Lookup, Handler)> {
        let mut waiting = self.waiting.lock();
        waiting.turns += 1;
        std::mem::take(&mut waiting.lookups)
    }
}
