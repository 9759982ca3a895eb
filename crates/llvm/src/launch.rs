//! The two ways into a helper process: the entry point of `libjitcore.so`, which `build.rs` sets, and a
//! constructor, for programs that have jitcore linked in.
#![allow(unsafe_code)]

use std::io;
use std::process::Command;

use jitcore_platform::relaunch;

use super::server;

pub fn command() -> io::Result<Command> {
    unsafe extern "C" {
        fn jitcore_helper_entry();
    }
    // A static link takes only what is referred to.
    std::hint::black_box(&SERVE_AT_LOAD);
    relaunch::command(jitcore_helper_entry as *const () as u64)
}

/// Its priority puts it before the program's own constructors.
#[used]
#[unsafe(link_section = ".init_array.00001")]
static SERVE_AT_LOAD: extern "C" fn() = serve_if_helper;

extern "C" fn serve_if_helper() {
    if let Some(launcher) = relaunch::launcher() {
        relaunch::take_over(launcher, c"jitcore-llvm", server::serve);
    }
}

extern "C" fn run_as_program() -> ! {
    serve_if_helper();
    eprintln!("This is the jitcore library. The command is `jitcore`.");
    std::process::exit(2)
}

// An entry point's stack is not aligned as a function's is, so a call stands between.
std::arch::global_asm!(
    ".pushsection .text.jitcore_helper_entry, \"ax\"",
    ".globl jitcore_helper_entry",
    ".hidden jitcore_helper_entry",
    ".p2align 2",
    "jitcore_helper_entry:",
    #[cfg(target_arch = "x86_64")]
    "and rsp, -16; call {main}",
    #[cfg(target_arch = "aarch64")]
    "bl {main}",
    ".popsection",
    main = sym run_as_program,
);
