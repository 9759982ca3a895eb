//! Counting how often each file is reached.

use std::collections::BTreeMap;
use std::path::Path;

use jitcore_base::error::{Error, Result};
use jitcore_base::limits;
use jitcore_base::text::printable;

/// A few links, a small thin archive or a linker script could otherwise ask for any amount of work.
#[derive(Default)]
pub struct ReadCounter {
    /// By device and inode.
    reads: BTreeMap<(u64, u64), u64>,
}

impl ReadCounter {
    /// Call this before reading `path`. A file that is not there is left for the read to report.
    pub fn count(&mut self, path: &Path) -> Result<()> {
        let Some(file) = crate::file::identity(path) else { return Ok(()) };
        let reads = self.reads.entry(file).or_default();
        *reads += 1;
        let what = format_args!(
            "the number of ways that lead to {}",
            printable(path.as_os_str().as_encoded_bytes())
        );
        Error::check_limit(what, *reads, limits::REPEATED_READS)
    }
}
