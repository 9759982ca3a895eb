//! Loading the shared libraries of one link.
//!
//! In an ordinary program they are in the global scope, where they and every plugin find each other's symbols.
//! jitcore keeps them out of it, so that they change nothing for the host. They are loaded as the dependencies of one
//! stub instead, which gives them a scope of their own.

use std::collections::HashSet;
use std::ffi::{CStr, CString};
use std::fmt::Display;

use jitcore_base::error::{Error, ErrorKind, Result};
use jitcore_base::text;
use jitcore_link::arch::{Arch, Host};
use jitcore_platform::library_search::{self, SharedFile};
use jitcore_platform::loader::{self, SharedObject};
use jitcore_platform::stub_object::{LoadedStub, Stub};

use super::shared_library::SharedLibrary;
use super::{hazards, symbols};

/// What loading added to the process.
#[derive(Default)]
pub struct Loaded {
    /// Dependencies are included.
    pub files: Vec<SharedFile>,
    /// While it lives, `dlsym` in one library finds the symbols of the others.
    pub scope: Option<LoadedStub>,
}

fn loading(paths: &[&CStr]) -> String {
    match paths {
        [path] => format!("load {}", text::printable(path.to_bytes())),
        _ => "load the shared libraries".into(),
    }
}

fn refusal(paths: &[&CStr], cause: impl Display) -> ErrorKind {
    ErrorKind::Loader { action: loading(paths), message: cause.to_string() }
}

fn cannot_load(paths: &[&CStr], cause: impl Display) -> Error {
    refusal(paths, cause).into()
}

/// Gives a library for each name, which is a path or a soname.
pub fn open(names: &[CString]) -> Result<(Vec<SharedLibrary>, Loaded)> {
    match names.iter().map(|name| SharedLibrary::already_loaded(name)).collect() {
        Some(libraries) => Ok((libraries, Loaded::default())),
        None => load(names),
    }
}

#[cold]
fn load(names: &[CString]) -> Result<(Vec<SharedLibrary>, Loaded)> {
    let jitcore = SharedObject::holding(load as *const () as u64);
    let locate =
        |name: &CString| jitcore.as_ref().map_or(name.clone(), |it| library_search::as_opened_by(it, name));
    let paths: Vec<_> = names.iter().map(locate).collect();
    let mut seen = HashSet::new();
    let distinct: Vec<_> = paths.iter().map(CString::as_c_str).filter(|&path| seen.insert(path)).collect();

    loader::check_dynamic().map_err(|cause| cannot_load(&distinct, cause).into_unsupported())?;
    let files = library_search::files_to_load(&distinct)
        .map_err(|cause| Error::from_io(&loading(&distinct), cause, |cause| refusal(&distinct, cause)))?;
    files
        .iter()
        .try_for_each(hazards::check_before_loading)
        .map_err(|cause| cannot_load(&distinct, cause).into_unsupported())?;
    let had_executable_stack = loader::user_of_executable_stack().is_some();

    let open = |path: &CStr| SharedObject::open(path).map_err(|cause| cannot_load(&[path], cause));
    // The runtimes go first and alone. They stay for good, and would keep whichever input they were bound to.
    let runtimes = distinct.iter().filter(|path| symbols::is_toolchain_library(path));
    let _runtimes = runtimes.map(|path| open(path)).collect::<Result<Vec<_>>>()?;
    let needs_scope =
        distinct.len() > 1 && files.iter().any(|file| !symbols::is_toolchain_library(&file.path));
    let needed: Vec<_> = distinct.iter().map(|path| path.to_bytes()).collect();
    let scope = needs_scope.then(|| {
        Stub { machine: Host::MACHINE, needed: &needed, ..Stub::default() }.load_with(SharedObject::open)
    });
    let scope = scope.transpose().map_err(|cause| cannot_load(&distinct, cause))?;
    let libraries = paths.iter().map(|path| open(path).map(SharedLibrary::new)).collect::<Result<_>>()?;
    hazards::keep_thread_pools();

    // The loader also searches folders that depend on the CPU, and may have taken a file that was not checked.
    if let Some(user) = loader::user_of_executable_stack().filter(|_| !had_executable_stack) {
        let user = text::printable(user.to_bytes());
        return Err(
            cannot_load(&distinct, format_args!("{user} has made the stack executable")).into_unsupported()
        );
    }
    Ok((libraries, Loaded { files, scope }))
}
