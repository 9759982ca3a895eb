//! Telling debuggers and profilers about a library.

use jitcore_base::demangle;
use jitcore_link::arch::Host;
use jitcore_link::link::Emitted;

use crate::memory::Allocation;
use crate::process::tools::{Announcement, Function, Settings};

/// `link` has been emitted into `memory`. The announcement goes in the library's contents, which drop it first.
#[inline(never)]
pub fn announce(
    tools: &Settings,
    is_shown: bool,
    link: &Emitted<'_, '_, Host>,
    memory: &Allocation,
) -> Box<Announcement> {
    let functions = || {
        let named = link.named_code().into_iter().map(|(name, code)| Function {
            name: demangle::readable(name),
            code,
            ..Function::default()
        });
        named.collect()
    };
    // SAFETY: the code is whole, nothing writes to it yet, and it outlives the announcement.
    unsafe {
        let code = std::slice::from_raw_parts(memory.code().start as *const u8, memory.code().len());
        tools.announce(link.symbol_files(code).take(if is_shown { usize::MAX } else { 0 }), functions)
    }
}
