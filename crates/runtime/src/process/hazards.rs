//! Shared libraries that would harm the process if they were loaded late, or unloaded.

use jitcore_base::text;
use jitcore_platform::library_search::SharedFile;
use jitcore_platform::loader::{self, SharedObject};

use super::symbols::{self, file_name, file_name_starts_with};

/// Beginnings of file names. These runtimes exit unless they were there when the process started.
const SANITIZERS: [&str; 5] =
    ["libasan.so", "libhwasan.so", "libtsan.so", "libclang_rt.asan", "libclang_rt.hwasan"];
/// OpenMP runtimes keep idle threads, which run their code for ever.
const THREAD_POOLS: [&str; 3] = ["libgomp", "libomp", "libiomp5"];

/// Says why a library that is not loaded yet must not be.
pub fn check_before_loading(file: &SharedFile) -> Result<(), String> {
    let path = file.path.to_bytes();
    if file_name_starts_with(path, &SANITIZERS) {
        return Err(format!(
            "{} works only if the process starts with it; build the host with the same -fsanitize flag, or name it \
             in LD_PRELOAD",
            text::printable(file_name(path))
        ));
    }
    if file_name_starts_with(path, &["libstdc++.so"]) && intercepts_missing_cxx_runtime() {
        return Err(
            "the process has a sanitizer and started without the C++ runtime, so an exception would end \
                    it; link the host with -Wl,--no-as-needed -lstdc++"
                .into(),
        );
    }
    if file.needs_executable_stack && loader::user_of_executable_stack().is_none() {
        return Err(format!(
            "{} needs an executable stack, which jitcore never grants; link it with -z noexecstack",
            text::printable(path)
        ));
    }
    Ok(())
}

/// AddressSanitizer wraps `__cxa_throw` even in a C program, where its wrapper has nothing to call and exits.
fn intercepts_missing_cxx_runtime() -> bool {
    let has = |name: &[u8]| symbols::global_scope().is_some_and(|scope| scope.symbol(name, None).is_some());
    has(b"__asan_init") && has(b"__cxa_throw") && !has(b"__cxa_begin_catch")
}

/// Keeps them loaded for good, whichever library brought them in.
pub fn keep_thread_pools() {
    for path in loader::loaded_paths(|path| file_name_starts_with(path, &THREAD_POOLS)) {
        std::mem::forget(SharedObject::already_loaded(&path));
    }
}
