//! `dlopen` and `dlsym` for linked code and its shared inputs.
//!
//! The loader knows nothing of a linked library, and its shared inputs are not in the global scope. These make up for
//! both: linked code opens libraries as the program would, and lookups and plugins see the inputs.

use std::collections::{BTreeMap, HashSet};
use std::ffi::{CStr, CString, c_char, c_int, c_long, c_void};
use std::sync::Arc;

use jitcore_base::error::{Error, Result};
use jitcore_link::arch::{Arch, Host};
use jitcore_link::link::External;
use jitcore_link::symbols::Name;
use jitcore_platform::fork::Lock;
use jitcore_platform::forward::{self, Handle, Opener};
use jitcore_platform::library_search::{self, SharedFile};
use jitcore_platform::loader::{self, SharedObject};

use super::Library;
use crate::process::shared_library::SharedLibrary;
use crate::process::symbols;

/// For each shared library whose `dlopen` leads here, the inputs that it was loaded with. All are paths.
static LOADED_WITH: Lock<BTreeMap<CString, Arc<[CString]>>> = Lock::new(BTreeMap::new());

/// What linked code that sees the process gets in place of a function of the loader.
#[inline]
pub fn loader_replacement_for(name: &[u8]) -> Option<External> {
    let (function, argument) = match name {
        b"dlopen" => (Dlopen::open as *const (), 2),
        b"dlmopen" => (dlmopen as *const (), 3),
        b"dlsym" => (dlsym as *const (), 2),
        b"dlvsym" => (dlvsym as *const (), 3),
        _ => return None,
    };
    Some(External::WithLibrary { function: function as u64, argument })
}

fn paths_of<'a>(libraries: impl Iterator<Item = &'a SharedLibrary>) -> Arc<[CString]> {
    libraries.map(|library| library.path().into()).collect()
}

/// Lets the plugins that the newly loaded `files` open see the `inputs`, as an interpreter's modules must.
pub fn share_with_plugins(files: &[SharedFile], inputs: &[SharedLibrary]) -> Result<()> {
    if files.is_empty() { Ok(()) } else { redirect_openers(files, paths_of(inputs.iter())) }
}

fn redirect_openers(files: &[SharedFile], inputs: Arc<[CString]>) -> Result<()> {
    let files = files.iter().filter(|file| !symbols::is_toolchain_library(&file.path));
    let openers =
        files.filter_map(|file| SharedObject::already_loaded(&file.path)).filter(forward::calls_dlopen);
    let openers: Vec<_> = openers.collect();
    if openers.is_empty() {
        return Ok(());
    }
    let loaded = HashSet::<_>::from_iter(loader::loaded_paths(|_| true));
    let mut loaded_with = LOADED_WITH.lock();
    loaded_with.retain(|path, _| loaded.contains(path));
    loaded_with.extend(openers.iter().map(|opener| (opener.path().into(), inputs.clone())));
    drop(loaded_with);
    let redirected = openers.iter().try_for_each(forward::redirect_dlopen::<Dlopen>);
    redirected.map_err(|cause| Error::system("redirect a shared library's dlopen", cause))
}

/// The path that `name` means to the code at `caller`, and the shared inputs that go with that code.
fn locate(name: &CStr, caller: u64) -> (CString, Arc<[CString]>) {
    let as_program =
        || symbols::global_scope().map_or(name.into(), |it| library_search::as_opened_by(it, name));
    if let Some(library) = Library::at(caller) {
        return (as_program(), paths_of(library.shared_inputs()));
    }
    let Some(opener) = SharedObject::holding(caller) else { return (as_program(), Arc::default()) };
    let inputs = LOADED_WITH.lock().get(opener.path()).cloned();
    (library_search::as_opened_by(&opener, name), inputs.unwrap_or_default())
}

struct Dlopen;

impl Opener for Dlopen {
    unsafe extern "C" fn open(name: *const c_char, flags: c_int, caller: u64) -> Handle {
        if name.is_null() {
            return forward::open(None, flags);
        }
        // SAFETY: `dlopen` takes a C string.
        let (path, inputs) = locate(unsafe { CStr::from_ptr(name) }, caller);
        // No handle is kept, since releasing it would clear `dlerror`.
        let is_loaded = |path: &&CStr| SharedObject::already_loaded(path).is_some();
        let providers: Vec<_> = inputs.iter().map(CString::as_c_str).filter(is_loaded).collect();
        if providers.is_empty() || is_loaded(&path.as_c_str()) {
            return forward::open(Some(&path), flags);
        }
        let files = match library_search::files_to_load(&[&path]) {
            Ok(files) => files,
            Err(cause) => return forward::fail(&path, &Error::system("read a plugin's dependencies", cause)),
        };
        let plugin = forward::open_among(&providers, &path, flags, Host::MACHINE);
        if !plugin.is_null()
            && let Err(error) = redirect_openers(&files, inputs)
        {
            // SAFETY: the handle is new, and nothing else has seen it.
            unsafe { forward::close(plugin) };
            return forward::fail(&path, &error);
        }
        plugin
    }
}

unsafe extern "C" fn dlmopen(namespace: c_long, name: *const c_char, flags: c_int, caller: u64) -> Handle {
    // SAFETY: `dlmopen` takes a C string or null.
    let path = (!name.is_null()).then(|| locate(unsafe { CStr::from_ptr(name) }, caller).0);
    forward::open_in_namespace(namespace, path.as_deref(), flags)
}

unsafe extern "C" fn dlsym(handle: Handle, name: *const c_char, caller: u64) -> *mut c_void {
    // SAFETY: `dlsym` takes what `dlvsym` does, but for the version.
    unsafe { dlvsym(handle, name, std::ptr::null(), caller) }
}

unsafe extern "C" fn dlvsym(
    handle: Handle,
    name: *const c_char,
    version: *const c_char,
    caller: u64,
) -> *mut c_void {
    // SAFETY: `dlvsym` takes C strings.
    let (name, version) =
        unsafe { (CStr::from_ptr(name), (!version.is_null()).then(|| CStr::from_ptr(version))) };
    let in_global_scope = || {
        symbols::global_scope().filter(|program| forward::is_global(handle, program))?;
        let versioned = Vec::from_iter([name].into_iter().chain(version).map(CStr::to_bytes)).join(&b'@');
        let (name, library) = (Name::new(&versioned), Library::at(caller)?);
        let inputs = || library.shared_inputs();
        let direct = symbols::find(name).or_else(|| inputs().find_map(|shared| shared.find(name)));
        (direct.map(|export| export.address))
            .or_else(|| inputs().find_map(|shared| shared.find_in_dependencies(name)))
    };
    // SAFETY: the handle is one that was meant for `dlvsym`. The loader comes last, so that a failure sets `dlerror`.
    in_global_scope()
        .map_or_else(|| unsafe { forward::symbol(handle, name, version) }, |address| address as _)
}
