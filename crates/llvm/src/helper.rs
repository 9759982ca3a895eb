//! One helper process, as the host sees it.

use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind};

use jitcore_platform::child::{Child, Patience};
use jitcore_platform::is_shortage;
use memchr::memmem;

use super::protocol::{self, HEADER_LEN, Reply, Request};
use super::{features, launch};

/// Bytes to read at once, and bytes of LLVM's printing to keep.
const CHUNK: usize = 32 << 10;

/// LLVM only prints this about an unknown CPU or feature, and carries on without it.
const UNKNOWN_SETTING: &str = " is not a recognized ";

/// A feature that only other releases of LLVM have is no mistake: a host's own LLVM may have listed it for this CPU.
fn is_about_a_bad_setting(line: &str) -> bool {
    line.split_once(UNKNOWN_SETTING).is_some_and(|(quoted, _)| {
        let feature = quoted.trim_matches('\'').strip_prefix(['+', '-']);
        !(cfg!(target_arch = "x86_64") && feature.is_some_and(features::is_x86_64s))
    })
}

pub struct Helper {
    child: Child,
    tag: u64,
}

pub enum Failure {
    NotStarted(io::Error),
    /// With what it printed, and how it ended.
    Died(String),
    TimedOut,
    Cancelled,
    /// The host lacks something just now, such as room for the reply.
    Shortage(io::Error),
}

/// A failed exchange. The helper has been ended.
pub struct Broken {
    pub failure: Failure,
    /// The request cannot have been the cause.
    pub before_reading: bool,
}

impl Helper {
    pub fn start() -> io::Result<Self> {
        Ok(Self { child: Child::start(launch::command()?)?, tag: RandomState::new().hash_one(0) })
    }

    pub fn is_reachable(&self) -> bool {
        self.child.is_reachable()
    }

    pub fn ask(&mut self, request: &Request<'_>, patience: Patience) -> Result<Reply, Broken> {
        let mut printed = Vec::new();
        let outcome = match self.child.send(&request.to_frame(self.tag), patience) {
            // No reply will come to half a request.
            Err(error) if !has_hung_up(&error) => Err(error),
            // A helper that could not start has said why.
            sent => self.receive(&mut printed, patience).map_err(|error| sent.err().unwrap_or(error)),
        };
        let printed = String::from_utf8_lossy(&printed);
        match (outcome, printed.lines().find(|line| is_about_a_bad_setting(line))) {
            (Ok(reply), None) => Ok(reply),
            (Err(error), None) => Err(self.broken(error, &printed)),
            (_, Some(complaint)) => {
                // It would not complain a second time.
                self.child.end();
                Ok(Reply::BadSetting(complaint.split(" (ignoring").next().unwrap_or_default().into()))
            }
        }
    }

    fn receive(&self, printed: &mut Vec<u8>, patience: Patience) -> io::Result<Reply> {
        let tag = self.tag.to_le_bytes();
        let mut keep = |bytes: &[u8]| printed.extend(bytes.iter().take(CHUNK - printed.len()));
        let mut pending = Vec::with_capacity(CHUNK);
        let len = loop {
            self.child.receive(&mut pending, patience).inspect_err(|_| keep(&pending))?;
            // The last few bytes may be the start of the tag.
            let start = memmem::find(&pending, &tag).unwrap_or(pending.len().saturating_sub(tag.len()));
            keep(pending.drain(..start).as_slice());
            if let Some((_, len)) = protocol::header(&pending) {
                break len.saturating_add(HEADER_LEN);
            }
        };
        pending.try_reserve_exact(len.saturating_sub(pending.len()))?;
        while pending.len() < len {
            self.child.receive(&mut pending, patience)?;
        }
        Reply::from_fields(&pending[HEADER_LEN..len]).ok_or_else(|| ErrorKind::InvalidData.into())
    }

    fn broken(&mut self, error: io::Error, printed: &str) -> Broken {
        let status = self.child.end().map(|status| format!(" ({status})")).unwrap_or_default();
        let before_reading = has_hung_up(&error);
        let failure = match error.kind() {
            ErrorKind::TimedOut => Failure::TimedOut,
            ErrorKind::Interrupted => Failure::Cancelled,
            kind if kind == ErrorKind::OutOfMemory || is_shortage(&error) => Failure::Shortage(error),
            _ => Failure::Died(format!("{printed}\nthe process that runs LLVM ended{status}")),
        };
        Broken { failure, before_reading }
    }
}

fn has_hung_up(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::BrokenPipe | ErrorKind::ConnectionReset)
}
