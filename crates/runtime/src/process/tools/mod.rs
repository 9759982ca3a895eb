//! Telling debuggers and profilers about code.

mod dwarf;
mod gdb;
mod jitdump;
mod perf;
mod settings;
mod symbol_file;

use std::ops::Range;

pub use self::settings::Settings;
pub use self::symbol_file::{ShownCode, symbol_file};

/// Code that has a name.
#[derive(Default)]
pub struct Function {
    /// Safe to print, and so free of line breaks and NULs.
    pub name: String,
    pub code: Range<u64>,
    /// Safe to print.
    pub source_file: String,
    /// Each line's first address, and its number. Sorted, and inside the code.
    pub lines: Vec<(u64, u32)>,
}

/// What tools have been told of one library or block. Dropping it withdraws that.
pub struct Announcement {
    _debugger: gdb::Registration,
    _profiler: Option<perf::Listing>,
}

impl Settings {
    /// Gives debuggers ELF files that describe some code, and profilers its functions.
    ///
    /// # Safety
    /// The functions' code can be read until the announcement is dropped.
    pub unsafe fn announce(
        &self,
        symbol_files: impl Iterator<Item = Vec<u8>>,
        functions: impl FnOnce() -> Vec<Function>,
    ) -> Box<Announcement> {
        Box::new(Announcement {
            _debugger: gdb::Registration::new(symbol_files),
            // SAFETY: the listing goes with the announcement, and the code can be read until then.
            _profiler: self.profiles().then(|| unsafe { perf::Listing::new(*self, functions()) }),
        })
    }
}
