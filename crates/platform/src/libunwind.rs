//! The libunwind of nongnu.org. It remembers the rules for each address that it has unwound, and must be told when they
//! change. libgcc and LLVM's libunwind remember none.
//!
//! A process may have several copies, loaded at any time, under any name, and outside the global scope.

use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};

use crate::dynamic_section::DynamicSection;
use crate::fork::Lock;
use crate::loader_state;

#[cfg(target_arch = "x86_64")]
macro_rules! name {
    ($prefix:literal, $suffix:literal) => {
        concat!($prefix, "x86_64_", $suffix)
    };
}
#[cfg(target_arch = "aarch64")]
macro_rules! name {
    ($prefix:literal, $suffix:literal) => {
        concat!($prefix, "aarch64_", $suffix)
    };
}

const FLUSH: &str = name!("_U", "flush_cache");
/// Each points to a cache's owner: that of the build for local unwinding only, and that of the general one.
const SPACES: [&str; 2] = [name!("_UL", "local_addr_space"), name!("_U", "local_addr_space")];

// A copy that is linked into the program exports nothing unless something refers to it. Rust cannot do so weakly.
std::arch::global_asm!(
    ".pushsection .data.rel.ro.jitcore_libunwind,\"aw\",%progbits",
    ".weak jitcore_libunwind",
    ".hidden jitcore_libunwind",
    ".balign 8",
    "jitcore_libunwind:",
    concat!(
        ".irp name,",
        name!("_U", "flush_cache,"),
        name!("_UL", "local_addr_space,"),
        name!("_U", "local_addr_space")
    ),
    ".weak \\name",
    ".quad \\name",
    ".endr",
    ".popsection",
);

unsafe extern "C" {
    safe static jitcore_libunwind: Exports;
}

/// The addresses of `FLUSH` and `SPACES` in one copy, or 0.
#[repr(C)]
struct Exports {
    flush: usize,
    spaces: [usize; 2],
}

struct Copies {
    /// How many objects had been loaded and unloaded when these were found.
    counts: [u64; 2],
    /// Each with the addresses of its object.
    found: Vec<(Exports, Range<usize>)>,
}

static COPIES: Lock<Copies> = Lock::new(Copies { counts: [0; 2], found: Vec::new() });
/// The process has no copy for as long as it has loaded this many objects.
static ABSENT_AT: AtomicU64 = AtomicU64::new(0);

/// Makes every copy forget what it has learnt. It follows the removal of unwind rules, before their addresses are
/// reused. It makes no system call, runs no constructor, and may be called under a fork guard.
#[inline]
pub fn forget_rules() {
    if loader_state::get().is_none_or(|state| state.loads.load(Relaxed) != ABSENT_AT.load(Relaxed)) {
        flush_all();
    }
}

#[cold]
fn flush_all() {
    let copies = &mut *COPIES.lock();
    // SAFETY: the loader keeps whatever jitcore's own references are bound to, and has relocated it.
    unsafe { jitcore_libunwind.flush(&(1..usize::MAX)) };
    let mut walk = Walk { copies, is_searching: false };
    // SAFETY: `visit` reads the pointer as the type that it has.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut walk).cast()) };
    if copies.found.is_empty() && jitcore_libunwind.flush == 0 {
        ABSENT_AT.store(copies.counts[0], Relaxed);
    }
}

struct Walk<'a> {
    copies: &'a mut Copies,
    is_searching: bool,
}

/// Nothing is unloaded while the loader lists its objects, so the copies are called from here.
unsafe extern "C" fn visit(object: *mut libc::dl_phdr_info, _: usize, walk: *mut c_void) -> c_int {
    // SAFETY: the loader describes a loaded object, and passes on the pointer from `flush_all`.
    let (object, Walk { copies, is_searching }) = unsafe { (&*object, &mut *walk.cast::<Walk<'_>>()) };
    let counts = [object.dlpi_adds, object.dlpi_subs];
    if copies.counts != counts {
        (**copies, *is_searching) = (Copies { counts, found: Vec::new() }, true);
    }
    let first = if *is_searching { copies.found.len() } else { 0 };
    if *is_searching {
        // SAFETY: the object stays loaded during this call.
        copies.found.extend(unsafe { copy_in(object) });
    }
    for (exports, addresses) in &copies.found[first..] {
        // SAFETY: nothing has been unloaded since it was found.
        unsafe { exports.flush(addresses) };
    }
    c_int::from(!*is_searching)
}

/// # Safety
/// The object is loaded.
unsafe fn copy_in(object: &libc::dl_phdr_info) -> Option<(Exports, Range<usize>)> {
    let bias = object.dlpi_addr as usize;
    // SAFETY: a loaded object's headers and symbol tables are mapped.
    unsafe {
        // Another thread may be filling in a spare header of jitcore's own stub.
        let kind = |header: *const libc::Elf64_Phdr| {
            (*(&raw const (*header).p_type).cast::<AtomicU32>()).load(Relaxed)
        };
        let mut headers = (0..object.dlpi_phnum.into()).map(|index| object.dlpi_phdr.add(index));
        let dynamic = *headers.clone().find(|&header| kind(header) == libc::PT_DYNAMIC)?;
        let symbols =
            DynamicSection::new(bias.wrapping_add(dynamic.p_vaddr as usize) as *const _, bias).symbols();
        let find = |name: &str| {
            Some(bias + symbols.definition(name.as_bytes())?.st_value.get(object::LittleEndian) as usize)
        };
        let exports = Exports { flush: find(FLUSH)?, spaces: SPACES.map(|name| find(name).unwrap_or(0)) };
        let last = *headers.rfind(|&header| kind(header) == libc::PT_LOAD)?;
        Some((exports, bias..bias + (last.p_vaddr + last.p_memsz) as usize))
    }
}

impl Exports {
    /// # Safety
    /// The copy is loaded at `addresses`, though another thread may still be relocating it.
    unsafe fn flush(&self, addresses: &Range<usize>) {
        for pointer in self.spaces.into_iter().filter(|&pointer| pointer != 0 && self.flush != 0) {
            // SAFETY: the symbols have these types. Until the pointer is relocated, nothing has been cached.
            unsafe {
                let space = AtomicUsize::from_ptr(pointer as *mut usize).load(Relaxed);
                if addresses.contains(&space) {
                    std::mem::transmute::<usize, extern "C" fn(usize, usize, usize)>(self.flush)(space, 0, 0);
                }
            }
        }
    }
}
