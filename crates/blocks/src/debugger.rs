//! The symbol files of blocks.
//!
//! GDB's work for each new file grows with the number of files. So a block gets a file of its own at once, and files
//! are merged as they add up.

use std::collections::{BTreeMap, HashMap};

use foldhash::fast::FixedState;
use jitcore_runtime::process::tools::{Announcement, Settings, ShownCode, symbol_file};

/// This many files of one level become one of the next.
const MERGED: usize = 16;
/// Freeing a block writes its file again, so files stop growing.
const LEVELS: usize = 2;

struct File {
    /// Each with its block.
    parts: Vec<(u32, ShownCode)>,
    announcement: Option<Box<Announcement>>,
}

#[derive(Default)]
pub struct SymbolFiles {
    files: BTreeMap<u64, File>,
    last_file: u64,
    /// The files of each level that have not been merged. Some may have gone.
    unmerged: [Vec<u64>; LEVELS],
    file_of: HashMap<u32, u64, FixedState>,
    /// Files that have lost a block.
    changed: Vec<u64>,
}

impl SymbolFiles {
    /// Merging makes freeing slower, so it is only for when a debugger is expected.
    pub fn add(&mut self, block: u32, parts: impl Iterator<Item = ShownCode>, merges: bool) {
        let mut parts: Vec<_> = parts.map(|part| (block, part)).collect();
        self.last_file += 1;
        for level in self.unmerged.iter_mut().filter(|_| merges) {
            if level.len() + 1 < MERGED {
                level.push(self.last_file);
                break;
            }
            parts.extend(
                level.drain(..).filter_map(|file| self.files.remove(&file)).flat_map(|file| file.parts),
            );
        }
        self.file_of.extend(parts.iter().map(|&(block, _)| (block, self.last_file)));
        self.files.insert(self.last_file, File::new(parts));
    }

    /// `update` follows, before the block's memory is reused.
    #[inline]
    pub fn remove(&mut self, block: u32) {
        if !self.file_of.is_empty()
            && let Some(number) = self.file_of.remove(&block)
            && let Some(file) = self.files.get_mut(&number)
        {
            file.parts.retain(|&(other, _)| other != block);
            self.changed.extend(file.announcement.take().map(|_| number));
        }
    }

    #[inline]
    pub fn update(&mut self) {
        while let Some(number) = self.changed.pop() {
            if let Some(file) = self.files.remove(&number).filter(|file| !file.parts.is_empty()) {
                self.files.insert(number, File::new(file.parts));
            }
        }
    }
}

impl File {
    fn new(mut parts: Vec<(u32, ShownCode)>) -> Self {
        parts.sort_unstable_by_key(|(_, part)| part.allocation.start);
        let file = symbol_file(parts.iter().map(|(_, part)| part));
        // SAFETY: no profiler is told, so no code is read.
        let announcement = unsafe { Settings::default().announce(std::iter::once(file), Vec::new) };
        Self { parts, announcement: Some(announcement) }
    }
}
