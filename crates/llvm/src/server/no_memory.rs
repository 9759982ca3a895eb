//! Telling the host that LLVM ran out of memory. Left alone, LLVM aborts, which looks like any other crash.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::ffi::c_void;
use std::fs::File;
use std::io::Write;
use std::os::fd::FromRawFd;

use super::library::{Library, Outcome, call};
use crate::protocol::Reply;

const SET_NEW_HANDLER: &str = "_ZSt15set_new_handlerPFvvE";
const SET_MALLOC_HANDLER: &str = "_ZN4llvm31install_bad_alloc_error_handlerEPFvPvPKcbES0_";

thread_local! {
    static FRAME: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

/// Makes the reply to the request with this tag, while there is memory for it.
pub fn prepare(tag: u64) {
    FRAME.set(Reply::NoMemory.to_frame(tag));
}

pub extern "C" fn reply_and_exit() -> ! {
    // SAFETY: standard output is the socket, and nothing uses it after this.
    let mut socket = unsafe { File::from_raw_fd(1) };
    FRAME.with_borrow(|frame| socket.write_all(frame).ok());
    std::process::abort()
}

/// llvmlite's LLVM exports only the first hook, so a failure of its own `malloc` calls stays a crash.
pub fn install(library: Library) {
    let handler = reply_and_exit as *const ();
    let install = || -> Outcome<()> {
        // SAFETY: the names state the parameters. The handler ignores its arguments and never returns.
        unsafe {
            call!(library, "{SET_NEW_HANDLER}"(handler) -> *const ());
            call!(library, "{SET_MALLOC_HANDLER}"(handler, std::ptr::null::<c_void>()));
        }
        Ok(())
    };
    install().ok();
}
