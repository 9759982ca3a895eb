//! Standard output, for long listings.

use std::io::{self, BufWriter, StdoutLock, Write};

pub fn open() -> BufWriter<StdoutLock<'static>> {
    BufWriter::with_capacity(64 << 10, io::stdout().lock())
}

/// Flushes what was `written`. A reader such as `head` may stop early, which changes no verdict.
pub fn finish(mut out: impl Write, written: io::Result<()>) -> io::Result<()> {
    match written.and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}
