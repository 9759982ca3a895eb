//! Counted references to a library.
//!
//! This is not an `Arc`, because destructors run while the library must still be whole: they may register more
//! exit handlers, or touch a thread-local variable, and so take new references.

use std::mem::ManuallyDrop;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize};

use jitcore_base::error::{ErrorKind, Result};
use jitcore_base::text;
use jitcore_platform::fork::{ForkGuard, ThreadMark};

use super::{Contents, Dependency, Shared, holders, indirect, names, teardown};
use crate::memory;

/// Set once the last handle has been released. From then on the library cannot be found by name.
const CLOSING: usize = 1 << (usize::BITS - 1);

/// Stands for the engine of a library that no name finds, and whose name need not be unique.
pub const UNLISTED: u64 = u64::MAX;

/// Keeps a linked library loaded. Clones share it; the last one to go runs its destructors and frees its memory
/// and its name.
pub struct Library(NonNull<Shared>);

// SAFETY: `Shared` changes only through atomics.
unsafe impl Send for Library {}
// SAFETY: a shared handle can do nothing that a clone cannot.
unsafe impl Sync for Library {}

impl Shared {
    #[inline]
    pub(super) fn worker(&self) -> Option<ThreadMark> {
        Some(self.worker.load(Acquire)).filter(|&mark| mark != 0).map(ThreadMark)
    }

    pub(super) fn reference_count(&self) -> usize {
        self.references.load(Acquire) & !CLOSING
    }

    pub(super) fn is_closing(&self) -> bool {
        self.references.load(Acquire) & CLOSING != 0
    }
}

impl Library {
    /// Claims `name` in `engine`. Other threads cannot find the library until it is started.
    #[inline(always)]
    #[doc(hidden)]
    pub fn new(engine: u64, name: &[u8], contents: Contents) -> Result<Self> {
        // Allocated first, so that it is built in place.
        let shared = Box::write(
            Box::new_uninit(),
            Shared {
                references: AtomicUsize::new(1),
                worker: AtomicU64::new(ThreadMark::current().0),
                uses: AtomicU32::new(0),
                thread_destructors: AtomicU32::new(0),
                has_exit_handlers: AtomicBool::new(false),
                known_to_libc: AtomicBool::new(false),
                is_indexed: AtomicBool::new(false),
                key: names::Key::new(engine, name),
                contents,
            },
        );
        let shared = NonNull::from(Box::leak(shared));
        // SAFETY: the library stays until `free` has removed it from the names.
        if engine != UNLISTED && !unsafe { names::insert(shared) } {
            // SAFETY: nothing else has seen the pointer.
            drop(unsafe { Box::from_raw(shared.as_ptr()) });
            return Err(holders::name_in_use(engine, name));
        }
        let library = Self(shared);
        for dependency in library.contents().linked_dependencies() {
            dependency.shared().uses.fetch_add(1, Relaxed);
        }
        library.contents().memory.publish_owner(shared.cast());
        Ok(library)
    }

    /// The live library called `name` in `engine`.
    #[inline]
    #[doc(hidden)]
    pub fn named(engine: u64, name: &[u8]) -> Result<Self> {
        let found = names::find(engine, name, |shared| {
            // SAFETY: the names' lock keeps the library from being freed.
            let worker = unsafe { shared.as_ref() }.worker();
            // SAFETY: the lock is still held.
            worker.is_none_or(ThreadMark::is_current).then(|| unsafe { Self::retain(shared, false) })?
        });
        found.ok_or_else(|| ErrorKind::NoSuchLibrary(text::printable(name)).into())
    }

    /// The library whose code holds `address`, even if its destructors are running.
    pub(super) fn at(address: u64) -> Option<Self> {
        // SAFETY: `free` waits for the visit to end.
        Self::with_owner_of(address, |library| unsafe { Self::retain(library.0, true) })?
    }

    /// Calls `visit` with the library whose code holds `address`. Safe in a signal handler.
    ///
    /// The library may already have lost its last reference, so `visit` must not clone it.
    #[inline]
    #[doc(hidden)]
    pub fn with_owner_of<T>(address: u64, visit: impl FnOnce(&Self) -> T) -> Option<T> {
        memory::with_owner(address as usize, |shared| visit(&ManuallyDrop::new(Self(shared.cast()))))
    }

    /// # Safety
    /// Something keeps `shared` from being freed during the call.
    pub(super) unsafe fn retain(shared: NonNull<Shared>, even_if_closing: bool) -> Option<Self> {
        let may =
            |references: usize| references & !CLOSING != 0 && (even_if_closing || references & CLOSING == 0);
        // SAFETY: it is not freed during the call.
        let references = &unsafe { shared.as_ref() }.references;
        references
            .fetch_update(Acquire, Relaxed, |count| may(count).then_some(count + 1))
            .ok()
            .map(|_| Self(shared))
    }

    #[doc(hidden)]
    pub fn is_last_handle(&self) -> bool {
        self.shared().reference_count() == 1
    }

    #[inline]
    pub(super) fn shared(&self) -> &Shared {
        // SAFETY: this handle keeps it alive.
        unsafe { self.0.as_ref() }
    }

    #[inline]
    #[doc(hidden)]
    pub fn as_raw(&self) -> NonNull<Shared> {
        self.0
    }

    /// # Safety
    /// The pointer came from `as_raw`, and carries a reference that the new handle takes over.
    #[inline]
    #[doc(hidden)]
    pub unsafe fn from_raw(shared: NonNull<Shared>) -> Self {
        Self(shared)
    }

    /// Releases this handle, as dropping it does.
    ///
    /// # Errors
    /// If a destructor threw. The library is unloaded all the same.
    #[inline]
    pub fn dispose(self) -> Result<()> {
        let mut result = Ok(());
        // A list, since recursion through a long chain of dependencies would overflow the stack.
        let mut pending = self.release(&mut result);
        while let Some(dependency) = pending.pop() {
            pending.append(&mut dependency.release(&mut result));
        }
        result
    }

    /// Gives the dependencies, which are still to be released, if this was the last handle.
    #[inline]
    fn release(self, result: &mut Result<()>) -> Vec<Library> {
        let this = ManuallyDrop::new(self);
        let shared = this.shared();
        loop {
            let references = shared.references.load(Acquire);
            let is_last = references & !CLOSING == 1;
            // A child must find the name either freed, or held by a marked thread.
            let no_fork = is_last.then(ForkGuard::enter);
            let has_work = is_last && shared.has_exit_handlers.load(Acquire);
            let next = if has_work { CLOSING | 1 } else { references - 1 };
            if shared.references.compare_exchange_weak(references, next, AcqRel, Relaxed).is_err() {
                continue;
            }
            if !is_last {
                return Vec::new();
            }
            if !has_work {
                // Another thread may have come and gone between the check for handlers and the last decrement.
                if !shared.has_exit_handlers.load(Acquire) {
                    // SAFETY: the count has reached 0, and nothing raises it from there.
                    return unsafe { free(this.0, no_fork) };
                }
                shared.references.store(CLOSING | 1, Relaxed);
            }
            shared.worker.store(ThreadMark::current().0, Relaxed);
            drop(no_fork);
            teardown::run_handlers(&this, result);
        }
    }
}

#[inline]
unsafe fn free(shared: NonNull<Shared>, no_fork: Option<ForkGuard>) -> Vec<Library> {
    // SAFETY: the library is still allocated; once its name and its address are withdrawn, nothing else can reach it.
    let mut library = unsafe {
        names::remove(shared);
        drop(no_fork);
        shared.as_ref().contents.memory.withdraw_owner();
        Box::from_raw(shared.as_ptr())
    };
    indirect::forget(&library);
    let Some(attachments) = &mut library.contents.attachments else { return Vec::new() };
    attachments.tiering = None;
    // Shared libraries stay in the list, and go after the library's memory.
    let linked = attachments.dependencies.extract_if(.., |dependency| dependency.as_shared().is_none());
    let linked = Vec::from_iter(
        linked.filter_map(|it| if let Dependency::Library(it) = it { Some(it) } else { None }),
    );
    for dependency in &linked {
        dependency.shared().uses.fetch_sub(1, Relaxed);
    }
    linked
}

impl Clone for Library {
    fn clone(&self) -> Self {
        self.shared().references.fetch_add(1, Relaxed);
        Self(self.0)
    }
}

impl Drop for Library {
    fn drop(&mut self) {
        // Only `dispose` can report that a destructor threw.
        Self(self.0).dispose().ok();
    }
}
