//! A namespace's settings.

use std::sync::Arc;

use jitcore_base::error::Error;

use super::Namespace;

pub(super) type FailureHandler = dyn Fn(&[u8], &Error) -> Option<u64> + Send + Sync;

/// Settings for [`Namespace::new`].
#[must_use]
pub struct Options {
    pub(super) name: Box<[u8]>,
    pub(super) dependencies: Vec<Namespace>,
    pub(super) on_failure: Option<Arc<FailureHandler>>,
    pub(super) sees_process: bool,
    pub(super) is_redefinable: bool,
    pub(super) allows_shadowing: bool,
    pub(super) defers_constructors: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            name: (*b"main").into(),
            dependencies: Vec::new(),
            on_failure: None,
            sees_process: false,
            is_redefinable: false,
            allows_shadowing: false,
            defers_constructors: false,
        }
    }
}

impl Options {
    /// Names the namespace in messages. The default is `main`.
    pub fn name(self, name: impl AsRef<[u8]>) -> Self {
        Self { name: name.as_ref().into(), ..self }
    }

    /// Lets the code see the symbols of the process.
    pub fn process(self) -> Self {
        Self { sees_process: true, ..self }
    }

    /// Lets the code see the names of `namespace` that are not hidden, and keeps it alive.
    pub fn dependency(mut self, namespace: &Namespace) -> Self {
        self.dependencies.push(namespace.clone());
        self
    }

    /// Lets a module define a function again, so that existing callers reach the new one. It needs
    /// [`on_failure`](Self::on_failure).
    pub fn redefinable(self) -> Self {
        Self { is_redefinable: true, ..self }
    }

    /// Lets a module define any name again. Lookups and later links get the newest; code that is linked keeps what it
    /// has, and a module keeps its own definitions.
    pub fn shadowing(self) -> Self {
        Self { allows_shadowing: true, ..self }
    }

    /// Leaves constructors to [`Namespace::initialize`].
    pub fn defer_constructors(self) -> Self {
        Self { defers_constructors: true, ..self }
    }

    /// When a lazy call cannot find, compile or link its function, `handler` gets the name and the error. It gives the
    /// address of a function to call in its place, with the same arguments; after `None` the call returns 0. The next
    /// call tries again.
    pub fn on_failure(self, handler: impl Fn(&[u8], &Error) -> Option<u64> + Send + Sync + 'static) -> Self {
        Self { on_failure: Some(Arc::new(handler)), ..self }
    }
}
