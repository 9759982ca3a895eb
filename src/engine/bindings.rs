//! What a namespace has decided for a link, before it starts.

use std::any::Any;
use std::cell::Cell;

use hashbrown::HashMap;
use jitcore_runtime::library::Library;

pub type Map<K, V> = HashMap<K, V, foldhash::fast::RandomState>;

/// What a name means.
#[derive(Clone)]
pub enum Meaning {
    /// What the library calls by that name, even if it is hidden.
    Symbol(Library),
    /// An address, with any library that keeps it valid.
    Address(u64, Option<Library>),
    /// The stub of a function that may be redefined. A definition in the link stays, for the stub to lead to.
    Stub(u64, Library),
}

/// These come before the rest of a link's scope, and before its own definitions.
#[derive(Default)]
pub struct Bindings<'a> {
    pub meanings: Map<&'a [u8], Meaning>,
    /// Searched next, each with its own dependencies.
    pub outside: &'a [Library],
    pub sees_process: bool,
    /// Dropped when the library has gone.
    pub kept: Cell<Option<Box<dyn Any + Send + Sync>>>,
}

impl Meaning {
    pub fn library(&self) -> Option<&Library> {
        match self {
            Self::Symbol(library) | Self::Stub(_, library) => Some(library),
            Self::Address(_, library) => library.as_ref(),
        }
    }

    pub fn into_library(self) -> Option<Library> {
        match self {
            Self::Symbol(library) | Self::Stub(_, library) => Some(library),
            Self::Address(_, library) => library,
        }
    }

    /// For a thread-local variable, the calling thread's instance.
    pub fn address(&self, name: &[u8]) -> Option<u64> {
        match *self {
            Self::Symbol(ref library) => library.address(name),
            Self::Address(address, _) | Self::Stub(address, _) => Some(address),
        }
    }
}

impl Bindings<'_> {
    /// What the new library must keep alive, each once.
    pub fn libraries(&self) -> impl Iterator<Item = Library> {
        let mut all: Vec<_> = self.meanings.values().filter_map(Meaning::library).collect();
        all.sort_unstable_by_key(|library| library.as_raw());
        all.dedup_by_key(|library| library.as_raw());
        all.into_iter().cloned()
    }
}
