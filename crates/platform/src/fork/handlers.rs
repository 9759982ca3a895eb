//! Fork handlers that can be withdrawn.
//!
//! glibc withdraws a handler only in `__cxa_finalize`. Before 2.36 that waits for another thread's `fork` with the exit
//! list locked, and the child then hangs in `exit`. So glibc gets permanent functions, which call the handlers that are
//! still listed here.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::c_int;

use super::{Lock, ThreadMark, wait_while};

/// To prepare, for the parent, and for the child.
pub type Functions = [Option<unsafe extern "C" fn()>; 3];
const PREPARE: usize = 0;

/// The first handlers each get a place in glibc's list, and so run in exact order with the host's. Later ones share
/// the last place.
const LAST_PLACE: usize = 31;

macro_rules! places {
    ($($place:literal)*) => { [$([Some(run::<$place, 0>), Some(run::<$place, 1>), Some(run::<$place, 2>)]),*] };
}
static PLACES: [Functions; LAST_PLACE + 1] =
    places!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31);

static LIST: Lock<List> = Lock::new(List { handlers: BTreeMap::new(), next: 0, running: Vec::new() });

struct List {
    /// By serial number, with their owners.
    handlers: BTreeMap<usize, (u64, Functions)>,
    next: usize,
    /// The threads that are inside a handler, and its owner.
    running: Vec<(ThreadMark, u64)>,
}

thread_local! {
    /// Handlers from this serial number on came too late to prepare for the thread's fork, and take no part in it.
    static FIRST_UNPREPARED: Cell<usize> = const { Cell::new(0) };
}

/// As `pthread_atfork`.
///
/// # Safety
/// The functions can be called until [`remove`] has been called for `owner`.
pub unsafe fn add(owner: u64, functions: Functions) -> c_int {
    let serial = {
        let List { handlers, next, .. } = &mut *LIST.lock();
        handlers.insert(*next, (owner, functions));
        std::mem::replace(next, *next + 1)
    };
    let Some(&[prepare, parent, child]) = PLACES.get(serial) else { return 0 };
    // SAFETY: the places' functions are never unmapped.
    let status = unsafe { libc::pthread_atfork(prepare, parent, child) };
    if status != 0 {
        let mut list = LIST.lock();
        list.handlers.remove(&serial);
        // The next handler tries this place again.
        list.next -= usize::from(list.next == serial + 1);
    }
    status
}

/// When this returns, no other thread is inside one of the owner's handlers.
pub fn remove(owner: u64) {
    LIST.lock().handlers.retain(|_, handler| handler.0 != owner);
    let is_elsewhere =
        |&(thread, of): &(ThreadMark, u64)| of == owner && !thread.is_current() && !thread.is_lost();
    wait_while(|| LIST.lock().running.iter().any(is_elsewhere));
}

extern "C" fn run<const PLACE: usize, const STAGE: usize>() {
    run_place(PLACE, STAGE);
}

#[inline(never)]
fn run_place(place: usize, stage: usize) {
    if (place, stage) == (LAST_PLACE, PREPARE) {
        FIRST_UNPREPARED.set(LIST.lock().next);
    }
    let mut serials = place..if place == LAST_PLACE { FIRST_UNPREPARED.get().max(place) } else { place + 1 };
    loop {
        let mut list = LIST.lock();
        let mut listed = list.handlers.range(serials.clone());
        let next = if stage == PREPARE { listed.next_back() } else { listed.next() };
        let Some((&serial, &(owner, functions))) = next else { return };
        serials = if stage == PREPARE { serials.start..serial } else { serial + 1..serials.end };
        let Some(function) = functions[stage] else { continue };
        list.running.push((ThreadMark::current(), owner));
        drop(list);
        // SAFETY: it was still listed, and `remove` waits for it now.
        unsafe { function() };
        let running = &mut LIST.lock().running;
        running.iter().rposition(|(thread, _)| thread.is_current()).map(|index| running.remove(index));
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    static CALLS: Mutex<Vec<usize>> = Mutex::new(Vec::new());

    extern "C" fn note<const NUMBER: usize>() {
        CALLS.lock().unwrap().push(NUMBER);
    }

    #[test]
    fn handlers_run_in_order_with_the_hosts_until_they_are_removed() {
        let fork = || {
            // SAFETY: the child ends at once.
            unsafe {
                let child = libc::fork();
                if child == 0 {
                    libc::_exit(0);
                }
                libc::waitpid(child, std::ptr::null_mut(), 0);
            }
            std::mem::take(&mut *CALLS.lock().unwrap())
        };
        // SAFETY: the functions are never unmapped.
        unsafe {
            super::add(1, [Some(note::<1>), Some(note::<11>), None]);
            libc::pthread_atfork(Some(note::<2>), Some(note::<12>), None);
            super::add(3, [Some(note::<3>), Some(note::<13>), None]);
            (0..super::LAST_PLACE).for_each(|_| _ = super::add(0, [None; 3]));
            super::add(4, [Some(note::<4>), Some(note::<14>), None]);
            super::add(5, [Some(note::<5>), Some(note::<15>), None]);
        }
        assert_eq!(fork(), [5, 4, 3, 2, 1, 11, 12, 13, 14, 15]);
        [1, 4].into_iter().for_each(super::remove);
        assert_eq!(fork(), [5, 3, 2, 12, 13, 15]);
    }
}
