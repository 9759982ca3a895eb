//! Telling whether a thread inside a constructor or destructor cannot go on until this thread's `fork` is over.
//!
//! The kernel says what the thread sleeps on. The loader itself sleeps only on locks that are soon released, so none of
//! the waits below is the loader's, and its lists are whole.

use std::ffi::{CStr, c_int, c_void};
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use crate::loader_state::OWNER;
use crate::thread::kernel_id;

/// The value of a lock that is held and waited for.
const CONTENDED: u64 = 2;

pub(super) fn is_waiting_for_fork(thread: i32) -> bool {
    // Without /proc this is a guess. Waiting is safer, except on a glibc where any `dlclose` can deadlock with a fork.
    inspect(thread).unwrap_or_else(|_| fork_holds_its_handler_list())
}

fn inspect(thread: i32) -> io::Result<bool> {
    let call = std::fs::read_to_string(format!("/proc/self/task/{thread}/syscall"))?;
    let Some(arguments) = call.strip_prefix(&format!("{} ", libc::SYS_futex)) else { return Ok(false) };
    let mut arguments = arguments.split(" ").map(|word| u64::from_str_radix(word.get(2..)?, 16).ok());
    let [Some(address), Some(operation), Some(value)] = [(); 3].map(|()| arguments.next().flatten()) else {
        return Err(io::ErrorKind::InvalidData.into());
    };
    match operation as c_int & libc::FUTEX_CMD_MASK {
        // A lock: the list of fork handlers, the exit list behind it, or a mutex that this thread has.
        libc::FUTEX_WAIT if value == CONTENDED => {
            let mut owner = [0; 4];
            File::open("/proc/thread-self/mem")?.read_exact_at(&mut owner, address + 4 * OWNER as u64)?;
            Ok(i32::from_ne_bytes(owner) == kernel_id()
                || fork_holds_its_handler_list() && is_in_libc_bss(address))
        }
        // A join, a condition variable or a semaphore, which may be for this thread.
        libc::FUTEX_WAIT | libc::FUTEX_WAIT_BITSET => Ok(true),
        _ => Ok(false),
    }
}

/// `pthread_atfork` and every `dlclose` of an ordinary library then wait for the whole fork.
fn fork_holds_its_handler_list() -> bool {
    // SAFETY: the version is a static C string.
    unsafe { CStr::from_ptr(libc::gnu_get_libc_version()) }.to_bytes() < b"2.36".as_slice()
}

/// The locks of the C library's handler lists are in its `.bss`. The lock of `malloc`, which the loader takes, is not.
fn is_in_libc_bss(mut address: u64) -> bool {
    unsafe extern "C" fn visit(object: *mut libc::dl_phdr_info, _: usize, address: *mut c_void) -> c_int {
        // SAFETY: the loader describes a loaded object, and passes on the pointer to the address.
        let (name, headers, offset) = unsafe {
            let headers = std::slice::from_raw_parts((*object).dlpi_phdr, (*object).dlpi_phnum.into());
            (
                CStr::from_ptr((*object).dlpi_name),
                headers,
                (*address.cast::<u64>()).wrapping_sub((*object).dlpi_addr),
            )
        };
        let holds = |header: &libc::Elf64_Phdr| {
            (header.p_filesz..header.p_memsz).contains(&offset.wrapping_sub(header.p_vaddr))
        };
        (name.to_bytes().ends_with(b"/libc.so.6") && headers.iter().any(holds)).into()
    }
    // SAFETY: `visit` reads the pointer as the type that it has.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut address).cast()) != 0 }
}
