//! Finding the dylib that defines each name, with the help of generators. A generator may suspend the search.

use std::collections::VecDeque;
use std::ffi::c_int;
use std::sync::{Arc, Weak};
use std::task::Poll;

use jitcore_platform::fork::Lock;

use super::{Dylib, Session};
use crate::error::{Error, Result};
use crate::names::{Flags, Name};
use crate::thread_lock::{Held, ThreadLock};

/// `LLVMOrcLookupKind`.
#[derive(Clone, Copy, PartialEq)]
#[repr(transparent)]
pub struct Kind(c_int);

impl Kind {
    pub const STATIC: Self = Self(0);
}

/// `LLVMOrcJITDylibLookupFlags`.
#[derive(Clone, Copy, PartialEq)]
#[repr(transparent)]
pub struct Visibility(c_int);

impl Visibility {
    pub const ALL: Self = Self(1);
}

#[derive(Clone)]
pub struct Wanted {
    pub name: Name,
    pub is_required: bool,
}

/// What a generator is asked to define.
pub struct Request<'a> {
    pub dylib: &'a Arc<Dylib>,
    pub kind: Kind,
    pub visibility: Visibility,
    pub names: &'a [Wanted],
}

pub trait Generate: Send + Sync {
    /// Taking the `state` suspends the search.
    fn generate(
        &self,
        this: &Arc<Generator>,
        request: &Request<'_>,
        state: &mut Option<Box<LookupState>>,
    ) -> Result<()>;
}

pub struct Generator {
    work: Box<dyn Generate>,
    /// Two searches must not both have it define one name.
    lock: ThreadLock,
}

impl Generator {
    pub fn new(work: impl Generate + 'static) -> Arc<Self> {
        Arc::new(Self { work: Box::new(work), lock: ThreadLock::default() })
    }
}

type Outcome = Lock<Option<Result<()>>>;

/// A search that is inside a generator.
pub struct LookupState {
    session: Weak<Session>,
    outcome: Arc<Outcome>,
    generator: Held,
}

impl LookupState {
    pub fn resume(self, outcome: Result<()>) {
        *self.outcome.lock() = Some(outcome);
        drop(self.generator);
        self.session.upgrade().inspect(|session| session.resume_lookups());
    }
}

pub struct Search {
    kind: Kind,
    order: VecDeque<(Arc<Dylib>, Visibility)>,
    /// Among those of the first dylib in `order`.
    next_generator: usize,
    in_generator: Option<Arc<Outcome>>,
    missing: Vec<Wanted>,
    pub(super) found: Vec<(Name, Flags, Arc<Dylib>)>,
}

impl Search {
    pub fn new(kind: Kind, order: VecDeque<(Arc<Dylib>, Visibility)>, missing: Vec<Wanted>) -> Self {
        Self { kind, order, next_generator: 0, in_generator: None, missing, found: Vec::new() }
    }

    pub fn for_one(dylib: Arc<Dylib>, name: &[u8], is_required: bool) -> Result<Self> {
        let name = dylib.session()?.pool.intern(name);
        Ok(Self::new(Kind::STATIC, [(dylib, Visibility::ALL)].into(), vec![Wanted { name, is_required }]))
    }

    pub(super) fn poll(&mut self) -> Poll<Result<()>> {
        loop {
            if let Some(outcome) = &self.in_generator {
                let Some(outcome) = outcome.lock().take() else { return Poll::Pending };
                self.in_generator = None;
                outcome?;
            }
            let Some((dylib, visibility)) = self.order.front().cloned() else { return Poll::Ready(Ok(())) };
            let undefined = self.collect(&dylib, visibility);
            let generator = dylib.generators.lock().get(self.next_generator).cloned();
            let Some(generator) = generator.filter(|_| !undefined.is_empty()) else {
                self.order.pop_front();
                self.next_generator = 0;
                continue;
            };
            let Some(held) = generator.lock.try_lock() else { return Poll::Pending };
            self.next_generator += 1;
            let outcome = self.in_generator.insert(Arc::default()).clone();
            let session = Arc::downgrade(&dylib.session()?);
            let mut state = Some(Box::new(LookupState { session, outcome, generator: held }));
            // Another thread may have had the generator just before.
            let names = &self.collect(&dylib, visibility);
            let request = Request { dylib: &dylib, kind: self.kind, visibility, names };
            let outcome = if names.is_empty() {
                Ok(())
            } else {
                generator.work.generate(&generator, &request, &mut state)
            };
            match state {
                Some(state) => state.resume(outcome),
                None => {
                    generator.lock.disown();
                    outcome?;
                }
            }
        }
    }

    /// Notes what `dylib` has, and gives the names that it does not even hide.
    fn collect(&mut self, dylib: &Arc<Dylib>, visibility: Visibility) -> Vec<Wanted> {
        let mut undefined = Vec::new();
        self.missing.retain(|wanted| match dylib.flags(&wanted.name) {
            Some(flags) if visibility == Visibility::ALL || flags.is_exported() => {
                self.found.push((wanted.name.clone(), flags, dylib.clone()));
                false
            }
            Some(_) => true,
            None => {
                undefined.push(wanted.clone());
                true
            }
        });
        undefined
    }

    pub(super) fn check_required(&self) -> Result<()> {
        let mut required = self.missing.iter().filter(|wanted| wanted.is_required).peekable();
        match required.peek() {
            Some(_) => Err(Error::not_found(required.map(|wanted| &wanted.name))),
            None => Ok(()),
        }
    }
}
