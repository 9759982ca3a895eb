//! The process's files for perf. They are named after the process, so a child starts its own, with the code that it
//! inherited.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;

use jitcore_base::error::{Error, Result};
use jitcore_platform::fork::{self, Guard, Lock};
use jitcore_platform::profile;

use super::jitdump::Dump;
use super::{Function, Settings};

static PROFILE: Lock<Profile> =
    Lock::new(Profile { live: BTreeMap::new(), next: 0, files: Files { process_depth: 0, dump: None } });

struct Profile {
    /// By serial number.
    live: BTreeMap<u64, (Settings, Vec<Function>)>,
    next: u64,
    files: Files,
}

struct Files {
    /// Tells which process they belong to.
    process_depth: u64,
    dump: Option<Dump>,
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
        check("write the perf map", required.perf_map, add_to_map(&[]))?;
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
        *files = Files { process_depth: fork::process_depth(), dump: None };
        // SAFETY: listed code can be read.
        live.values().for_each(|(settings, functions)| unsafe { files.add(*settings, functions) });
    }
    profile
}

impl Files {
    fn dump(&mut self) -> io::Result<&mut Dump> {
        let dump = self.dump.take().map_or_else(Dump::create, Ok)?;
        Ok(self.dump.insert(dump))
    }

    /// A file that cannot be written loses these functions, and the code runs all the same.
    ///
    /// # Safety
    /// The functions' code can be read.
    unsafe fn add(&mut self, settings: Settings, functions: &[Function]) {
        if settings.perf_map {
            add_to_map(functions).ok();
        }
        if settings.jitdump {
            // SAFETY: the caller's.
            self.dump().and_then(|dump| unsafe { dump.add(functions) }).ok();
        }
    }
}

fn add_to_map(functions: &[Function]) -> io::Result<()> {
    let line = |Function { name, code, .. }: &Function| {
        format!("{:x} {:x} {name}\n", code.start, code.end - code.start)
    };
    // perf looks nowhere else.
    let path = PathBuf::from(format!("/tmp/perf-{}.map", std::process::id()));
    profile::append_to_shared(&path, functions.iter().map(line).collect::<String>().as_bytes())
}

/// Functions that are in the files, and that a child will put in its own until this is dropped.
pub struct Listing(u64);

impl Listing {
    /// # Safety
    /// The functions' code can be read until this is dropped.
    pub unsafe fn new(settings: Settings, functions: Vec<Function>) -> Self {
        let Profile { live, next, files } = &mut *lock();
        if !functions.is_empty() {
            // SAFETY: the caller's.
            unsafe { files.add(settings, &functions) };
            live.insert(*next, (settings, functions));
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
