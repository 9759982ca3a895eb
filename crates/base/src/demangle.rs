//! C++ and Rust symbols as their source spells them.
//!
//! The demanglers recurse, through hundreds of kilobytes at worst, on a stack that is the host's. A name that is too
//! deep for what is left of it stays mangled.

use std::fmt::Write;
use std::sync::OnceLock;

use cpp_demangle::{DemangleOptions, ParseOptions};

use crate::text::printable;

/// At least half as much again as the most that has been measured.
const BYTES_PER_CXX_LEVEL: usize = if cfg!(debug_assertions) { 64 << 10 } else { 8 << 10 };
const BYTES_FOR_RUST: usize = if cfg!(debug_assertions) { 1 << 20 } else { 200 << 10 };
const MOST_CXX_LEVELS: usize = 128;
/// For a coroutine's stack, whose size only its host knows.
const ASSUMED_ROOM: usize = 48 << 10;

/// Gives the bytes left on the calling thread's stack. The platform sets it when it is loaded.
#[doc(hidden)]
pub static STACK_PROBE: OnceLock<fn() -> Option<usize>> = OnceLock::new();

/// The source-level spelling of a symbol, safe to print.
fn spelling(name: &[u8]) -> Option<String> {
    let name =
        std::str::from_utf8(name).ok().filter(|name| name.starts_with("_R") || name.starts_with("_Z"))?;
    let (mut text, room) =
        (Bounded(String::new()), STACK_PROBE.get().and_then(|probe| probe()).unwrap_or(ASSUMED_ROOM));
    if name.starts_with("_R") {
        (room >= BYTES_FOR_RUST).then_some(())?;
        write!(text, "{:#}", rustc_demangle::try_demangle(name).ok()?).ok()?;
    } else if name.ends_with('E')
        && name.contains("17h")
        && let Ok(legacy) = rustc_demangle::try_demangle(name)
    {
        write!(text, "{legacy:#}").ok()?;
    } else {
        let levels = (room / BYTES_PER_CXX_LEVEL).clamp(1, MOST_CXX_LEVELS) as u32;
        let parsed =
            cpp_demangle::Symbol::new_with_options(name, &ParseOptions::default().recursion_limit(levels));
        parsed
            .ok()?
            .structured_demangle(&mut text, &DemangleOptions::default().recursion_limit(levels))
            .ok()?;
    }
    Some(printable(text.0.as_bytes()))
}

/// Demangled where possible, and safe to print.
pub fn readable(name: &[u8]) -> String {
    spelling(name).unwrap_or_else(|| printable(name))
}

/// For a message: as [`readable`], with the linker's spelling kept for searching.
pub fn symbol(name: &[u8]) -> String {
    match spelling(name) {
        Some(demangled) => format!("{demangled} [{}]", printable(name)),
        None => printable(name),
    }
}

/// Back-references let a short mangled name expand exponentially.
struct Bounded(String);

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        self.0.push_str(text);
        if self.0.len() > 16 << 10 { Err(std::fmt::Error) } else { Ok(()) }
    }
}
