//! Shared libraries that would end the process if they were loaded late, or unloaded.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;

use jitcore_base::text;
use jitcore_platform::file;
use jitcore_platform::loader::{self, SharedObject};
use object::read::elf::{Dyn, FileHeader};
use object::{LittleEndian as LE, ReadCache, elf};

use super::symbols::{self, file_name};

/// Beginnings of file names. These runtimes exit unless they were there when the process started.
const SANITIZERS: [&str; 5] =
    ["libasan.so", "libhwasan.so", "libtsan.so", "libclang_rt.asan", "libclang_rt.hwasan"];
/// OpenMP runtimes keep idle threads, which run their code for ever.
const THREAD_POOLS: [&str; 3] = ["libgomp", "libomp", "libiomp5"];

fn is_one_of(path: &[u8], beginnings: &[&str]) -> bool {
    beginnings.iter().any(|beginning| file_name(path).starts_with(beginning.as_bytes()))
}

/// Says why a library that is not loaded yet must not be.
pub fn check_before_loading(path: &CStr) -> Result<(), String> {
    let path = path.to_bytes();
    for library in needed_by(path).unwrap_or_default().iter().map(Vec::as_slice).chain([path]) {
        let name = file_name(library);
        if is_one_of(name, &SANITIZERS) && loader::loaded_paths(|path| file_name(path) == name).is_empty() {
            return Err(format!(
                "{} works only if the process starts with it; build the host with the same -fsanitize flag, or \
                 name it in LD_PRELOAD",
                text::printable(name)
            ));
        }
        if name.starts_with(b"libstdc++.so") && intercepts_missing_cxx_runtime() {
            return Err(
                "the process has a sanitizer and started without the C++ runtime, so an exception would \
                        end it; link the host with -Wl,--no-as-needed -lstdc++"
                    .into(),
            );
        }
    }
    Ok(())
}

/// AddressSanitizer wraps `__cxa_throw` even in a C program, where its wrapper has nothing to call and exits.
fn intercepts_missing_cxx_runtime() -> bool {
    let has = |name: &[u8]| symbols::global_scope().is_some_and(|scope| scope.symbol(name, None).is_some());
    has(b"__asan_init") && has(b"__cxa_throw") && !has(b"__cxa_begin_catch")
}

/// What the library at `path` depends on directly.
fn needed_by(path: &[u8]) -> Option<Vec<Vec<u8>>> {
    let (file, _) =
        path.contains(&b'/').then(|| file::open_regular(OsStr::from_bytes(path).as_ref()))?.ok()?;
    let file = &ReadCache::new(file);
    let sections = elf::FileHeader64::<LE>::parse(file).ok()?.sections(LE, file).ok()?;
    let (entries, names) = sections.dynamic(LE, file).ok()??;
    let names = sections.strings(LE, file, names).ok()?;
    let needed = entries.iter().filter(|entry| entry.d_tag(LE) == elf::DT_NEEDED);
    Some(needed.filter_map(|entry| Some(entry.string(LE, names).ok()?.to_vec())).collect())
}

/// Keeps them loaded for good, whichever library brought them in.
pub fn keep_thread_pools() {
    for path in loader::loaded_paths(|path| is_one_of(path, &THREAD_POOLS)) {
        std::mem::forget(SharedObject::already_loaded(&path));
    }
}
