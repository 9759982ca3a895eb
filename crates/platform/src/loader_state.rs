//! Two things in `_rtld_global`, the dynamic loader's private state. They are recognised by their behaviour, since
//! their offsets differ from release to release:
//!
//! ```text
//! ... | lock of dlopen and dlsym | lock of dl_iterate_phdr | (from 2.35: lock of TLS) | count of loads | ...
//! ```

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI32, AtomicU64};

use libc::pthread_mutex_t as Mutex;

pub struct LoaderState {
    /// The address of a recursive mutex. The loader holds it across constructors, and frees it in a child.
    pub lock: usize,
    /// How many objects the process has ever loaded.
    pub loads: &'static AtomicU64,
}

/// Indices of the 32-bit fields of a mutex.
pub const OWNER: usize = 2;
const KIND: usize = 4;

/// `None` in a statically linked program, or if the layout is unknown.
#[inline]
pub fn get() -> Option<&'static LoaderState> {
    static STATE: OnceLock<Option<LoaderState>> = OnceLock::new();
    STATE.get_or_init(find).as_ref()
}

#[cold]
fn find() -> Option<LoaderState> {
    type Search = (usize, usize, Option<LoaderState>);

    unsafe extern "C" fn search(object: *mut libc::dl_phdr_info, _: usize, search: *mut c_void) -> c_int {
        // SAFETY: the pointer is the one given below, to the bounds of a variable that is never unmapped.
        unsafe {
            let (start, len, found) = &mut *search.cast::<Search>();
            *found = recognise(*start, *len, (*object).dlpi_adds);
        }
        1
    }

    const RTLD_DL_SYMENT: c_int = 1;
    let (mut info, mut symbol) = (std::mem::MaybeUninit::uninit(), std::ptr::null::<libc::Elf64_Sym>());
    // SAFETY: the name is a C string, the outputs are live, and `search` reads its pointer as the type that it has.
    unsafe {
        let start = libc::dlsym(libc::RTLD_DEFAULT, c"_rtld_global".as_ptr());
        if start.is_null() {
            // The host must not find our failure in its next `dlerror`.
            libc::dlerror();
            return None;
        }
        libc::dladdr1(start, info.as_mut_ptr(), (&raw mut symbol).cast(), RTLD_DL_SYMENT);
        let mut state: Search = (start as usize, symbol.as_ref()?.st_size as usize, None);
        libc::dl_iterate_phdr(Some(search), (&raw mut state).cast());
        state.2
    }
}

/// # Safety
/// `len` aligned bytes can be read at `start` for ever. The thread is inside `dl_iterate_phdr`.
unsafe fn recognise(start: usize, len: usize, loads: u64) -> Option<LoaderState> {
    const SIZE: usize = size_of::<Mutex>();
    // SAFETY: each address below lies in the bytes. Other threads may be changing them.
    let field =
        |mutex: usize, index| unsafe { AtomicI32::from_ptr((mutex as *mut i32).add(index)) }.load(Relaxed);
    let is_recursive = |mutex| field(mutex, KIND) == libc::PTHREAD_MUTEX_RECURSIVE;
    let thread = crate::thread::kernel_id();
    let lock = (start..start + len.saturating_sub(3 * SIZE)).step_by(8).find(|&lock| {
        is_recursive(lock) && is_recursive(lock + SIZE) && field(lock + SIZE, OWNER) == thread
    })?;
    // SAFETY: the search stopped short of the end by three mutexes.
    let counts = [2, 3].map(|mutexes| unsafe { AtomicU64::from_ptr((lock + mutexes * SIZE) as *mut u64) });
    let count = counts[usize::from(is_recursive(lock + 2 * SIZE))];
    (count.load(Relaxed) == loads).then_some(LoaderState { lock, loads: count })
}

#[test]
fn the_lock_is_the_one_that_dlsym_takes() {
    use std::sync::mpsc::{RecvTimeoutError, channel};

    let (state, (sender, receiver)) = (get().unwrap(), channel());
    // SAFETY: the mutex is live, and is unlocked by the thread that locked it.
    unsafe {
        libc::pthread_mutex_lock(state.lock as *mut _);
        assert_eq!(state.loads.load(Relaxed), crate::loader::load_count());
        std::thread::spawn(move || sender.send(libc::dlsym(libc::RTLD_DEFAULT, c"free".as_ptr()).is_null()));
        let early = receiver.recv_timeout(std::time::Duration::from_millis(100));
        libc::pthread_mutex_unlock(state.lock as *mut _);
        assert_eq!((early, receiver.recv()), (Err(RecvTimeoutError::Timeout), Ok(false)));
    }
}
