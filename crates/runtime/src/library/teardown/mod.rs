//! Destructors and exit handlers. Each runs once: when its library is unloaded, or when the process exits.
//!
//! Linked code's calls to `atexit` and its kin lead here, through a thunk that adds an address in the calling
//! library. The C library's own list would do, but removing from it takes time in proportion to its length.

mod keys;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::c_int;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Relaxed, Release};

use jitcore_base::error::{Error, Result};
use jitcore_link::link::External;
use jitcore_platform::fork::Lock;
use jitcore_platform::{call, exit_list};

use super::{Library, Shared};
use crate::process::tls;

/// The first handlers each get a place in the C library's exit list, and so run in exact order with the host's.
/// Those places are never given back, so later handlers share the last one.
const EXACTLY_ORDERED: u64 = 1024;

static HANDLERS: Lock<Handlers> =
    Lock::new(Handlers { in_order: BTreeMap::new(), by_library: BTreeSet::new(), next: 0, exiting: false });

struct Handlers {
    /// By serial number.
    in_order: BTreeMap<u64, Handler>,
    by_library: BTreeSet<(NonNull<Shared>, u64)>,
    next: u64,
    exiting: bool,
}

// SAFETY: libraries may be used from any thread.
unsafe impl Send for Handlers {}

/// Its library is not freed while it is listed.
struct Handler {
    library: NonNull<Shared>,
    function: u64,
    argument: u64,
    /// `on_exit` handlers take the exit status before their argument.
    takes_status: bool,
}

impl Handler {
    fn run(&self, status: c_int) -> Result<u64, call::Thrown> {
        let arguments =
            if self.takes_status { [status as u64, self.argument, 0] } else { [self.argument, 0, 0] };
        // SAFETY: linked code registered the function for this.
        unsafe { call::call(self.function, arguments) }
    }
}

impl Handlers {
    fn take(&mut self, library: NonNull<Shared>, serial: u64) -> Option<Handler> {
        self.by_library.remove(&(library, serial));
        self.in_order.remove(&serial)
    }
}

/// Lists handlers, oldest first. Gives their serial numbers, unless the C library has no room for them.
fn add(library: &Library, new: impl Iterator<Item = Handler>) -> Option<Range<u64>> {
    let mut handlers = HANDLERS.lock();
    let mut serials = handlers.next..handlers.next;
    for handler in new {
        handlers.by_library.insert((handler.library, serials.end));
        handlers.in_order.insert(serials.end, handler);
        library.shared().has_exit_handlers.store(true, Release);
        serials.end += 1;
    }
    handlers.next = serials.end;
    let mut placed =
        serials.start..if handlers.exiting { serials.end } else { serials.end.min(EXACTLY_ORDERED) };
    // In older glibc, a `dlclose` may hold the exit list while it waits for a fork, which waits for this lock.
    drop(handlers);
    if placed.all(|serial| exit_list::at_exit(at_exit, serial)) {
        return Some(serials);
    }
    cancel(library, serials);
    None
}

/// Registers destructors, given in calling order. Gives their serial numbers.
pub fn add_destructors(library: &Library, destructors: Vec<u64>) -> Result<Range<u64>> {
    let handler =
        |function| Handler { library: library.as_raw(), function, argument: 0, takes_status: false };
    add(library, destructors.into_iter().rev().map(handler))
        .ok_or_else(|| Error::system("register destructors", std::io::ErrorKind::OutOfMemory.into()))
}

pub fn cancel(library: &Library, serials: Range<u64>) {
    let mut handlers = HANDLERS.lock();
    serials.for_each(|serial| _ = handlers.take(library.as_raw(), serial));
}

impl Library {
    /// Runs the exit handlers and destructors now, and leaves the library loaded. It suits a host whose own
    /// shutdown comes before the process's, and would take away what the destructors call.
    ///
    /// # Errors
    /// If a destructor threw. The others have still run.
    pub fn finalize(&self) -> Result<()> {
        let mut result = Ok(());
        run_listed(self, &mut result);
        keys::leave_for_later(self);
        result
    }
}

/// For a library whose last handle has been released.
#[cold]
pub fn run_handlers(library: &Library, result: &mut Result<()>) {
    run_listed(library, result);
    // A destructor may have taken another reference.
    if library.shared().reference_count() == 1 {
        keys::delete_all_of(library);
    }
    keys::leave_for_later(library);
}

/// Runs the library's handlers, newest first.
fn run_listed(library: &Library, result: &mut Result<()>) {
    let (shared, key) = (library.shared(), library.as_raw());
    let newest = || {
        let mut handlers = HANDLERS.lock();
        let Some(&(_, serial)) = handlers.by_library.range((key, 0)..=(key, u64::MAX)).next_back() else {
            shared.has_exit_handlers.store(false, Release);
            return None;
        };
        handlers.take(key, serial)
    };
    for handler in std::iter::from_fn(newest) {
        if handler.run(0).is_err() && result.is_ok() {
            *result = Err(library.thrown("a destructor"));
        }
    }
    if shared.known_to_libc.swap(false, Relaxed) {
        // SAFETY: the address is inside the library, and its handlers were registered with it.
        unsafe { exit_list::forget_handlers(library.contents().memory.code().start as u64) };
    }
}

/// Runs every handler from serial number `first` on, newest first.
extern "C" fn at_exit(first: u64, status: c_int) {
    let newest = || {
        let mut handlers = HANDLERS.lock();
        handlers.exiting = true;
        let (&serial, &Handler { library, .. }) = handlers.in_order.range(first..).next_back()?;
        // SAFETY: the library is not freed while its handler is listed.
        Some((unsafe { Library::retain(library, true) }, handlers.take(library, serial)?))
    };
    for (library, handler) in std::iter::from_fn(newest) {
        if library.is_some() {
            // There is no one left to tell about an exception.
            handler.run(status).ok();
        }
    }
}

/// What linked code gets in place of a C library function that must know which library called it.
#[inline]
pub fn replacement_for(name: &[u8]) -> Option<External> {
    let (function, argument) = match name {
        b"atexit" => (atexit as *const (), 1),
        b"on_exit" => (on_exit as *const (), 2),
        b"__cxa_atexit" => (cxa_atexit as *const (), 2),
        b"__cxa_thread_atexit" | b"__cxa_thread_atexit_impl" => (thread_atexit as *const (), 2),
        b"at_quick_exit" | b"__cxa_at_quick_exit" => (at_quick_exit as *const (), 1),
        b"pthread_atfork" | b"__pthread_atfork" | b"__register_atfork" => (pthread_atfork as *const (), 3),
        b"pthread_key_create" => return Some(External::Address(keys::create as *const () as u64)),
        b"tss_create" => return Some(External::Address(keys::create_c11 as *const () as u64)),
        b"pthread_key_delete" | b"tss_delete" => {
            return Some(External::Address(keys::delete as *const () as u64));
        }
        _ => return tls::replacement_for(name).map(External::Address),
    };
    Some(External::WithLibrary { function: function as u64, argument })
}

/// Gives what `register` does for the library at `caller`, or -1, as C would.
fn for_library(caller: u64, register: impl FnOnce(Library) -> c_int) -> c_int {
    Library::at(caller).map_or(-1, register)
}

fn add_handler(caller: u64, function: u64, argument: u64, takes_status: bool) -> c_int {
    for_library(caller, |library| {
        let handler = Handler { library: library.as_raw(), function, argument, takes_status };
        add(&library, std::iter::once(handler)).map_or(-1, |_| 0)
    })
}

extern "C" fn atexit(function: u64, caller: u64) -> c_int {
    add_handler(caller, function, 0, false)
}

extern "C" fn on_exit(function: u64, argument: u64, caller: u64) -> c_int {
    add_handler(caller, function, argument, true)
}

extern "C" fn cxa_atexit(function: u64, argument: u64, caller: u64) -> c_int {
    add_handler(caller, function, argument, false)
}

/// The pending destructor keeps its library alive.
extern "C" fn thread_atexit(function: u64, argument: u64, caller: u64) -> c_int {
    for_library(caller, |library| {
        library.shared().thread_destructors.fetch_add(1, Relaxed);
        exit_list::at_thread_exit(move || {
            // SAFETY: linked code registered the function for this.
            unsafe { call::call(function, [argument, 0, 0]) }.ok();
            library.shared().thread_destructors.fetch_sub(1, Relaxed);
        })
    })
}

fn with_libc(caller: u64, register: impl FnOnce() -> c_int) -> c_int {
    for_library(caller, |library| {
        library.shared().known_to_libc.store(true, Relaxed);
        library.shared().has_exit_handlers.store(true, Release);
        register()
    })
}

extern "C" fn at_quick_exit(function: u64, caller: u64) -> c_int {
    // SAFETY: `run_handlers` withdraws the handler before the library goes.
    with_libc(caller, || unsafe { exit_list::at_quick_exit(function, caller) })
}

extern "C" fn pthread_atfork(prepare: u64, parent: u64, child: u64, caller: u64) -> c_int {
    // SAFETY: `run_handlers` withdraws the handlers before the library goes.
    with_libc(caller, || unsafe { exit_list::at_fork([prepare, parent, child], caller) })
}
