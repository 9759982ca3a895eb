//! The process's files for perf. They are named after the process, so a child starts its own, with the code that it
//! inherited.

use std::collections::BTreeMap;
use std::io;
use std::io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
use std::path::PathBuf;

use jitcore_base::error::{Error, Result};
use jitcore_platform::fork::{self, Guard, Lock};
use jitcore_platform::profile::{self, Appended, SharedFile};

use super::jitdump::Dump;
use super::{Function, Settings};

static PROFILE: Lock<Profile> = Lock::new(Profile { live: BTreeMap::new(), next: 0, files: Files::new(0) });

/// By serial number. The code of each function can be read.
type Listed = BTreeMap<u64, (Settings, Vec<Function>)>;

struct Profile {
    live: Listed,
    next: u64,
    files: Files,
}

struct Files {
    /// Tells which process they belong to.
    process_depth: u64,
    map: SharedFile,
    dump: Option<Dump>,
    /// The first serial number that each of them lacks.
    next_in_map: u64,
    next_in_dump: u64,
}

/// Creates the `wanted` files. Only the `required` ones give an error.
pub fn start(wanted: Settings, required: Settings) -> Result<()> {
    extern "C" fn in_child() {
        drop(lock());
    }
    profile::after_fork_in_child(in_child);

    let files = &mut lock().files;
    let check = |action, is_required: bool, result: io::Result<()>| match result {
        Err(source) if is_required => Err(Error::system(action, source)),
        _ => Ok(()),
    };
    if wanted.perf_map {
        check("write the perf map", required.perf_map, files.add_to_map(&[]))?;
    }
    if wanted.jitdump {
        check("write the jitdump file", required.jitdump, files.dump().map(drop))?;
    }
    Ok(())
}

fn lock() -> Guard<'static, Profile> {
    let mut profile = PROFILE.lock();
    let Profile { live, files, .. } = &mut *profile;
    if files.process_depth != fork::process_depth() {
        *files = Files::new(fork::process_depth());
        files.catch_up(live);
    }
    profile
}

/// A full disk loses names, and the code runs all the same. After any other failure, the next write tries again.
fn is_settled(result: io::Result<()>) -> bool {
    result.err().is_none_or(|error| matches!(error.kind(), StorageFull | QuotaExceeded | FileTooLarge))
}

impl Files {
    const fn new(process_depth: u64) -> Self {
        Self { process_depth, map: SharedFile::UNOPENED, dump: None, next_in_map: 0, next_in_dump: 0 }
    }

    fn dump(&mut self) -> io::Result<&mut Dump> {
        let dump = self.dump.take().map_or_else(Dump::create, Ok)?;
        Ok(self.dump.insert(dump))
    }

    /// Writes the functions that the files lack.
    fn catch_up(&mut self, live: &Listed) {
        while let Some((serial, (settings, functions))) = live.range(self.next_in_map..).next() {
            self.next_in_map = serial + 1;
            if settings.perf_map && !is_settled(self.add_to_map(functions)) {
                self.next_in_map = *serial;
                break;
            }
        }
        for (serial, (settings, functions)) in live.range(self.next_in_dump..) {
            // SAFETY: listed code can be read.
            if settings.jitdump && !is_settled(self.dump().and_then(|dump| unsafe { dump.add(functions) })) {
                break;
            }
            self.next_in_dump = serial + 1;
        }
    }

    fn add_to_map(&mut self, functions: &[Function]) -> io::Result<()> {
        let line = |Function { name, code, .. }: &Function| {
            format!("{:x} {:x} {name}\n", code.start, code.end - code.start)
        };
        // perf looks nowhere else.
        let path = PathBuf::from(format!("/tmp/perf-{}.map", std::process::id()));
        let text: String = functions.iter().map(line).collect();
        if let Appended::EarlierTextIsLost = self.map.append(&path, text.as_bytes())? {
            self.next_in_map = 0;
        }
        Ok(())
    }
}

/// Functions that are in the files, and that a child will put in its own until this is dropped.
pub struct Listing(u64);

impl Listing {
    /// # Safety
    /// The functions' code can be read until this is dropped.
    pub unsafe fn new(settings: Settings, functions: Vec<Function>) -> Self {
        let Profile { live, next, files } = &mut *lock();
        if !functions.is_empty() {
            live.insert(*next, (settings, functions));
            files.catch_up(live);
        }
        *next += 1;
        Self(*next - 1)
    }
}

impl Drop for Listing {
    fn drop(&mut self) {
        PROFILE.lock().live.remove(&self.0);
    }
}
