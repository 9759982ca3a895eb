//! Standing between other code and the dynamic loader. A failure here is left for that code's `dlerror`.

use std::arch::naked_asm;
use std::ffi::{CStr, CString, c_char, c_int, c_long, c_void};
use std::fmt::Display;
use std::io;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use object::elf;

use super::fork::Lock;
use super::loader::{self, SharedObject};
use super::stub_object::Stub;
use super::{check, pages};

/// What `dlopen` gives.
pub type Handle = *mut c_void;

/// Whether `dlsym` searches the global scope when it is given `handle`.
pub fn is_global(handle: Handle, program: &SharedObject) -> bool {
    handle == libc::RTLD_DEFAULT
        || handle == libc::RTLD_NEXT
        || std::ptr::eq(program.link_map(), handle.cast())
}

/// `dlsym` or `dlvsym` for code that is in no scope of the loader's, so that all of the global one comes next.
///
/// # Safety
/// `handle` is one that `dlsym` accepts.
pub unsafe fn symbol(handle: Handle, name: &CStr, version: Option<&CStr>) -> *mut c_void {
    let handle = if handle == libc::RTLD_NEXT { libc::RTLD_DEFAULT } else { handle };
    // SAFETY: the handle is live and the names are C strings.
    unsafe {
        match version {
            Some(version) => libc::dlvsym(handle, name.as_ptr(), version.as_ptr()),
            None => libc::dlsym(handle, name.as_ptr()),
        }
    }
}

/// `dlopen`.
pub fn open(path: Option<&CStr>, flags: c_int) -> Handle {
    // SAFETY: the path is a C string or null.
    unsafe { libc::dlopen(path.map_or(std::ptr::null(), CStr::as_ptr), flags) }
}

/// Adds a shared library's symbols to the process's, for good.
pub fn make_global(path: &CStr) {
    open(Some(path), libc::RTLD_LAZY | libc::RTLD_GLOBAL);
}

/// `dlclose`.
///
/// # Safety
/// `dlopen` gave the handle, and it is not used again.
pub unsafe fn close(handle: Handle) {
    // SAFETY: the handle is live.
    unsafe { libc::dlclose(handle) };
}

/// What `dlopen` gives when it fails, with `cause` in the message for `dlerror`.
pub fn fail(path: &CStr, cause: &dyn Display) -> Handle {
    // The loader alone can set that message. It refuses these flags before it looks for a file, and quotes the name.
    open(Some(&CString::new(format!("{}: {cause}", path.to_string_lossy())).unwrap_or(path.into())), 0)
}

/// `dlmopen`.
pub fn open_in_namespace(namespace: c_long, path: Option<&CStr>, flags: c_int) -> Handle {
    // SAFETY: the path is a C string or null, and the loader checks the namespace.
    unsafe { libc::dlmopen(namespace, path.map_or(std::ptr::null(), CStr::as_ptr), flags) }
}

/// `dlopen` of a library that can take symbols from the loaded `providers`, as if they were in the global scope.
///
/// The loader lets all that one object needs see each other, so a stub needs them all.
pub fn open_among(providers: &[&CStr], path: &CStr, flags: c_int, machine: elf::Machine) -> Handle {
    let mut needed: Vec<_> = providers.iter().map(|provider| provider.to_bytes()).collect();
    needed.insert(if flags & libc::RTLD_DEEPBIND == 0 { needed.len() } else { 0 }, path.to_bytes());
    let stub = Stub { machine, needed: &needed, ..Stub::default() };
    let load = |binding| {
        let flags = binding | flags & libc::RTLD_DEEPBIND;
        stub.load_with(|stub| SharedObject::open_quietly(stub, flags).ok_or_else(String::new))
    };
    if flags & libc::RTLD_NOLOAD != 0 || flags & (libc::RTLD_NOW | libc::RTLD_LAZY) == 0 {
        return open(Some(path), flags);
    }
    // Once every symbol is bound the stub can go, and `dlclose` then unloads the library as usual.
    match load(libc::RTLD_NOW) {
        Ok(_stub) => open(Some(path), flags),
        // No stub could be made. Without one the library either loads whole or fails with a message.
        Err(cause) if !cause.is_empty() => open(Some(path), flags & !libc::RTLD_LAZY | libc::RTLD_NOW),
        Err(_) if flags & libc::RTLD_NOW != 0 => std::ptr::null_mut(),
        Err(_) => load(libc::RTLD_LAZY).map_or(std::ptr::null_mut(), |stub| {
            std::mem::forget(stub);
            open(Some(path), flags)
        }),
    }
}

/// A stand-in for `dlopen`.
pub trait Opener {
    /// `caller` is the return address.
    ///
    /// # Safety
    /// `name` is a C string or null.
    unsafe extern "C" fn open(name: *const c_char, flags: c_int, caller: u64) -> Handle;
}

#[unsafe(naked)]
unsafe extern "C" fn with_return_address<O: Opener>(name: *const c_char, flags: c_int) -> Handle {
    #[cfg(target_arch = "x86_64")]
    naked_asm!("endbr64", "mov rdx, [rsp]", "jmp {}", sym O::open);
    #[cfg(target_arch = "aarch64")]
    naked_asm!("bti c", "mov x2, x30", "b {}", sym O::open);
}

/// The GOT entries through which `object` reaches `dlopen`.
fn dlopen_entries(object: &SharedObject) -> impl Iterator<Item = u64> {
    const KINDS: [elf::RelocationType; 2] = if cfg!(target_arch = "x86_64") {
        [elf::R_X86_64_JUMP_SLOT, elf::R_X86_64_GLOB_DAT]
    } else {
        [elf::R_AARCH64_JUMP_SLOT, elf::R_AARCH64_GLOB_DAT]
    };
    (object.dynamic_section().imports())
        .filter(|(name, relocation)| *name == b"dlopen" && KINDS.contains(&relocation.kind))
        .map(|(_, relocation)| relocation.site)
}

pub fn calls_dlopen(object: &SharedObject) -> bool {
    dlopen_entries(object).next().is_some()
}

/// Leads the object's calls of `dlopen` to `O`.
pub fn redirect_dlopen<O: Opener>(object: &SharedObject) -> io::Result<()> {
    /// Keeps a second thread from protecting a page that the first is about to write.
    static WRITING: Lock<()> = Lock::new(());
    let (page_size, read_only) = (pages::size() as u64, loader::read_only_after_relocation(object));
    let _writing = WRITING.lock();
    for site in dlopen_entries(object) {
        let page = site / page_size;
        let is_read_only = (read_only.start / page_size..read_only.end / page_size).contains(&page);
        // SAFETY: the page holds only the object's relocated data, which stays readable.
        let protect =
            |access| check(unsafe { libc::mprotect((page * page_size) as _, page_size as _, access) });
        is_read_only.then(|| protect(libc::PROT_READ | libc::PROT_WRITE)).transpose()?;
        // SAFETY: a GOT entry is an aligned word, and this one is writable now.
        unsafe { AtomicU64::from_ptr(site as *mut u64) }
            .store(with_return_address::<O> as *const () as u64, Relaxed);
        is_read_only.then(|| protect(libc::PROT_READ)).transpose()?;
    }
    Ok(())
}
