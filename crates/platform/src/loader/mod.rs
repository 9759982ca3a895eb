//! The system's dynamic loader. It has a lock of its own, held across constructors, so never call it under a
//! fork guard. Looking up a symbol needs no [`LoaderLock`]: it changes nothing, and a child gets that lock free.

mod loaded;

use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::ptr::NonNull;

pub use self::loaded::{
    Area, Home, home_of, load_count, loaded_paths, user_of_executable_stack, visit_dynamic_sections,
};
pub(crate) use self::loaded::{STACK_IS_EXECUTABLE_BY_DEFAULT, blank_name, read_only_after_relocation};
use super::dynamic_section::DynamicSection;
use super::fork::LoaderLock;

/// One reference to a loaded shared object.
pub struct SharedObject(NonNull<c_void>);

// SAFETY: the loader's handles may be used from any thread.
unsafe impl Send for SharedObject {}
// SAFETY: the loader locks what its calls change.
unsafe impl Sync for SharedObject {}

/// The public head of glibc's `struct link_map`.
#[repr(C)]
pub struct LinkMap {
    /// What was added to the object's own addresses.
    pub bias: usize,
    pub name: *mut c_char,
    dynamic: *const [u64; 2],
}

impl SharedObject {
    /// Loads an object, or gives the loader's message.
    pub fn open(path: &CStr) -> Result<Self, String> {
        Self::with_flags(path.as_ptr(), libc::RTLD_NOW | libc::RTLD_LOCAL)
    }

    /// Another reference to an object that is already loaded.
    pub fn already_loaded(path: &CStr) -> Option<Self> {
        Self::with_flags(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD).ok()
    }

    /// The program and the libraries in its global scope. Unlike `RTLD_DEFAULT`, a lookup here does not pin
    /// the library it finds for ever.
    pub fn global_scope() -> Result<Self, String> {
        Self::with_flags(std::ptr::null(), libc::RTLD_LAZY)
    }

    /// The object that `address` lies in, unless that is a stub.
    pub fn holding(address: u64) -> Option<Self> {
        let home = home_of(address).filter(|home| home.is_program || !home.path.is_empty())?;
        if home.is_program { Self::global_scope().ok() } else { Self::already_loaded(&home.path) }
    }

    /// Loads an object, or leaves the loader's message for `dlerror`.
    pub(super) fn open_quietly(path: &CStr, flags: c_int) -> Option<Self> {
        Self::dlopen(path.as_ptr(), flags, LoaderLock::take_for_foreign_code())
    }

    fn with_flags(path: *const c_char, flags: c_int) -> Result<Self, String> {
        check_dynamic()?;
        Self::dlopen(path, flags, LoaderLock::take_for_foreign_code()).ok_or_else(take_error)
    }

    /// Loads an object that has no code and needs no C library, which even a statically linked program can.
    pub(super) fn open_codeless(path: &CStr) -> Result<Self, String> {
        Self::dlopen(path.as_ptr(), libc::RTLD_NOW | libc::RTLD_LOCAL, LoaderLock::take())
            .ok_or_else(take_error)
    }

    fn dlopen(path: *const c_char, flags: c_int, _: LoaderLock) -> Option<Self> {
        // SAFETY: the path is a C string or null.
        NonNull::new(unsafe { libc::dlopen(path, flags) }).map(Self)
    }

    /// Looks in the object, then in what it depends on.
    pub fn symbol(&self, name: &[u8], version: Option<&[u8]>) -> Option<u64> {
        let name = CString::new(name).ok()?;
        let version = version.map(CString::new).transpose().ok()?;
        // SAFETY: the handle is live and the names are C strings.
        unsafe {
            let address = match version {
                Some(version) => libc::dlvsym(self.0.as_ptr(), name.as_ptr(), version.as_ptr()),
                None => libc::dlsym(self.0.as_ptr(), name.as_ptr()),
            };
            if address.is_null() {
                // The host must not find our failure in its next `dlerror`.
                libc::dlerror();
                return None;
            }
            Some(address as u64)
        }
    }

    /// Where the loader looks for a library that this object opens, in order. Its cache is not among them.
    pub(super) fn search_folders(&self) -> Vec<PathBuf> {
        // `Dl_serinfo` is a size, a count, and then each folder's name and flags, in a word each.
        let mut head = [0usize; 4];
        // SAFETY: the second call gets a buffer of the size that the first gave, which starts as the first left it.
        // The loader fills it with C strings that lie inside it.
        unsafe {
            if libc::dlinfo(self.0.as_ptr(), libc::RTLD_DI_SERINFOSIZE, head.as_mut_ptr().cast()) != 0 {
                return Vec::new();
            }
            let mut buffer = head.to_vec();
            buffer.resize(head.len() + head[0] / size_of::<usize>(), 0);
            libc::dlinfo(self.0.as_ptr(), libc::RTLD_DI_SERINFO, buffer.as_mut_ptr().cast());
            let names = buffer[2..].iter().step_by(2).take(head[1]).take_while(|&&name| name != 0);
            names
                .map(|&name| OsStr::from_bytes(CStr::from_ptr(name as *const c_char).to_bytes()).into())
                .collect()
        }
    }

    pub fn link_map(&self) -> &LinkMap {
        // SAFETY: glibc's handle is the object's link map, which lives as long as our reference.
        unsafe { self.0.cast().as_ref() }
    }

    pub fn dynamic_section(&self) -> DynamicSection<'_> {
        // SAFETY: our reference keeps the object loaded.
        unsafe { DynamicSection::new(self.link_map().dynamic, self.link_map().bias) }
    }

    pub fn path(&self) -> &CStr {
        // SAFETY: a link map's name is a C string.
        unsafe { CStr::from_ptr(self.link_map().name) }
    }
}

impl Drop for SharedObject {
    fn drop(&mut self) {
        // Stubs have no name.
        let is_codeless = self.path().is_empty() && self.dynamic_section().needed().next().is_none();
        let _lock = if is_codeless { LoaderLock::take() } else { LoaderLock::take_for_foreign_code() };
        // SAFETY: this releases the one reference that we hold.
        unsafe { libc::dlclose(self.0.as_ptr()) };
    }
}

/// In a statically linked program, `dlopen` would bring in a second C library, with a heap and thread-local storage
/// of its own.
pub fn check_dynamic() -> Result<(), &'static str> {
    // SAFETY: the name is a C string. The loader's address is also 0 where it was run as a program.
    let is_static = unsafe {
        libc::getauxval(libc::AT_BASE) == 0 && libc::dlsym(libc::RTLD_DEFAULT, c"dlopen".as_ptr()).is_null()
    };
    if is_static {
        Err("the program is statically linked, and this needs one that is dynamically linked")
    } else {
        Ok(())
    }
}

/// Whether the loader's message is that a library does not exist.
pub fn says_missing(message: &str) -> bool {
    message.ends_with("No such file or directory")
}

/// Untranslated, since callers tell failures apart by their words.
fn take_error() -> String {
    // SAFETY: glibc's "C" locale is static. The message is a C string, valid until this thread's next loader call.
    let message = unsafe {
        let hosts = libc::uselocale(libc::newlocale(libc::LC_ALL_MASK, c"C".as_ptr(), std::ptr::null_mut()));
        let text = libc::dlerror();
        libc::uselocale(hosts);
        NonNull::new(text).map(|text| CStr::from_ptr(text.as_ptr()))
    };
    jitcore_base::text::printable(message.unwrap_or_default().to_bytes())
}

/// The bytes of the exported variable at `address`, whose library the caller keeps loaded.
pub fn exported_bytes(address: u64) -> Option<Vec<u8>> {
    const RTLD_DL_SYMENT: c_int = 1;
    let mut info = std::mem::MaybeUninit::<libc::Dl_info>::zeroed();
    let mut symbol: *const libc::Elf64_Sym = std::ptr::null();
    // SAFETY: both outputs are live. A symbol found at `address` covers `st_size` readable bytes.
    unsafe {
        libc::dladdr1(address as *const _, info.as_mut_ptr(), (&raw mut symbol).cast(), RTLD_DL_SYMENT);
        let size = symbol.as_ref().filter(|_| info.assume_init().dli_saddr as u64 == address)?.st_size;
        Some(std::slice::from_raw_parts(address as *const u8, size as usize).to_vec())
    }
}
