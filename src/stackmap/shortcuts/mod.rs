//! From a return address straight to its safepoint, over all registered maps: a hash table for each format.
//!
//! An entry holds the whole answer, so a reader touches nothing that a map's owner can free, and need not pin it. A
//! miss proves nothing: the caller then asks the address's owner.
#![allow(unsafe_code)]

mod llvm;
mod table;
mod wasmtime;

use std::ops::Range;

pub use self::llvm::Shortcut;
pub use self::wasmtime::WasmtimeShortcut;
use super::{Format, Safepoint, StackMap};

/// A map's entries. Dropping it removes them.
pub struct Shortcuts {
    map: &'static StackMap<'static>,
    code_start: u64,
    windows: Vec<u16>,
}

impl Shortcuts {
    /// Enters the safepoints of `map`, unless that would make its index larger than its section or there is no memory.
    ///
    /// # Safety
    /// The map stays where it is until the result is dropped.
    pub unsafe fn add(map: &StackMap<'static>, code: &Range<u64>) -> Option<Self> {
        // SAFETY: the caller's.
        let map = unsafe { &*std::ptr::from_ref(map) };
        let room = map.section().len().checked_sub(map.index_bytes())?;
        let safepoints = answers(map, code.start);
        let windows = match map.format() {
            Format::Llvm => llvm::add(safepoints, room).then(Vec::new),
            Format::Wasmtime => wasmtime::add(safepoints, room),
        }?;
        Some(Self { map, code_start: code.start, windows })
    }
}

impl Drop for Shortcuts {
    fn drop(&mut self) {
        let safepoints = answers(self.map, self.code_start);
        match self.map.format() {
            Format::Llvm => llvm::remove(safepoints),
            Format::Wasmtime => wasmtime::remove(safepoints, &self.windows),
        }
    }
}

/// The safepoints that a lookup gives. Where several share an address, that is the first. The address at which the
/// code starts belongs first to any code that ends there, with a call.
fn answers<'a>(map: &'a StackMap<'a>, code_start: u64) -> impl Iterator<Item = Safepoint<'a>> + Clone {
    let mut previous = code_start;
    map.iter()
        .filter(move |safepoint| std::mem::replace(&mut previous, safepoint.address) != safepoint.address)
}
