//! What the loader's list of loaded objects tells, through `dl_iterate_phdr`.

use std::ffi::{CStr, CString, c_int, c_void};
use std::ops::{ControlFlow, Range};
use std::ptr::NonNull;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::SharedObject;
use crate::dynamic_section::DynamicSection;
use crate::fork::LoaderLock;
use crate::thread_vector;

/// What the loader assumes of an object that has no `PT_GNU_STACK`.
pub(crate) const STACK_IS_EXECUTABLE_BY_DEFAULT: bool = cfg!(target_arch = "x86_64");

/// Where an address lies among the loaded objects.
pub struct Home {
    /// Empty for the program itself.
    pub path: CString,
    /// Loaded at start-up, and so never unloaded.
    pub permanent: bool,
    pub is_program: bool,
    pub area: Area,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Area {
    Code,
    Data,
    /// The calling thread's instance of a thread-local variable.
    ThreadLocal,
}

pub fn home_of(address: u64) -> Option<Home> {
    find_home(address, |object| NonNull::new(object.dlpi_tls_data).map(|block| block.as_ptr() as u64))
        .or_else(|| {
            // While a thread's vector is out of date, glibc reports no block for the module in its last place.
            // SAFETY: the vector has both entries.
            let (module, block) = unsafe {
                let module = (*thread_vector().sub(1))[0] as usize;
                (module, (*thread_vector().add(module))[0])
            };
            let is_allocated = block != 0 && block != u64::MAX;
            is_allocated
                .then(|| find_home(address, |object| (object.dlpi_tls_modid == module).then_some(block)))?
        })
}

fn find_home(address: u64, thread_block: impl Fn(&libc::dl_phdr_info) -> Option<u64>) -> Option<Home> {
    // SAFETY: `getauxval` has no preconditions.
    let loader_base = unsafe { libc::getauxval(libc::AT_BASE) };
    // The list is in load order, and the loader itself stands among the start-up objects.
    let mut before_loader = loader_base != 0;
    let mut is_first = true;
    find_loaded(|object, headers| {
        let is_program = std::mem::take(&mut is_first);
        let permanent = is_program || before_loader;
        before_loader &= object.dlpi_addr != loader_base || loader_base == 0;
        let area = headers.iter().find_map(|header| {
            let (start, area) = match header.p_type {
                libc::PT_LOAD if header.p_flags & libc::PF_X != 0 => (object.dlpi_addr, Area::Code),
                libc::PT_LOAD => (object.dlpi_addr, Area::Data),
                libc::PT_TLS => (thread_block(object)?.wrapping_sub(header.p_vaddr), Area::ThreadLocal),
                _ => return None,
            };
            // SAFETY: the field is aligned. A stub's may be changing; see `DeclaredSpace::report_size`.
            let size = unsafe { AtomicU64::from_ptr((&raw const header.p_memsz).cast_mut()) }.load(Relaxed);
            (address.wrapping_sub(start.wrapping_add(header.p_vaddr)) < size).then_some(area)
        })?;
        // SAFETY: an object's name is a C string.
        Some(Home { path: unsafe { CStr::from_ptr(object.dlpi_name) }.into(), permanent, is_program, area })
    })
}

/// The paths of the loaded objects that are `wanted`.
pub fn loaded_paths(wanted: impl Fn(&[u8]) -> bool) -> Vec<CString> {
    let mut paths = Vec::new();
    find_loaded::<()>(|object, _| {
        // SAFETY: an object's name is a C string.
        let path = unsafe { CStr::from_ptr(object.dlpi_name) };
        paths.extend(wanted(path.to_bytes()).then(|| path.into()));
        None
    });
    paths
}

/// Empties the object's name. It does that inside `dl_iterate_phdr`, which keeps out every other reader of the list.
pub(crate) fn blank_name(object: &SharedObject) {
    find_loaded(|_, _| {
        // SAFETY: the name is the loader's heap copy, and shortening it keeps it a C string.
        unsafe { object.link_map().name.write_volatile(0) };
        Some(())
    });
}

/// The path of a loaded object for which the loader has made the stacks executable.
pub fn user_of_executable_stack() -> Option<CString> {
    // SAFETY: `getauxval` has no preconditions.
    let kernels_object = unsafe { libc::getauxval(libc::AT_SYSINFO_EHDR) };
    find_loaded(|object, headers| {
        let is_kernels = (object.dlpi_phdr as u64).wrapping_sub(kernels_object) < 4096;
        let stack = headers.iter().rfind(|header| header.p_type == libc::PT_GNU_STACK);
        let asks = stack.map_or(STACK_IS_EXECUTABLE_BY_DEFAULT, |stack| stack.p_flags & libc::PF_X != 0);
        // SAFETY: an object's name is a C string.
        (asks && !is_kernels).then(|| unsafe { CStr::from_ptr(object.dlpi_name) }.into())
    })
}

/// The object's `PT_GNU_RELRO`. The loader rounds both of its ends down to a page, and protects what is between.
pub(crate) fn read_only_after_relocation(wanted: &SharedObject) -> Range<u64> {
    let found = find_loaded(|object, headers| {
        let is_wanted = std::ptr::eq(object.dlpi_name, wanted.link_map().name);
        let header = headers.iter().find(|header| is_wanted && header.p_type == libc::PT_GNU_RELRO)?;
        let start = object.dlpi_addr.wrapping_add(header.p_vaddr);
        Some(start..start + header.p_memsz)
    });
    found.unwrap_or_default()
}

/// How many objects the process has ever loaded.
pub fn load_count() -> u64 {
    find_loaded(|object, _| Some(object.dlpi_adds)).unwrap_or(0)
}

/// `visit` runs under the loader's lock.
pub fn visit_dynamic_sections(mut visit: impl FnMut(DynamicSection<'_>)) {
    find_loaded::<()>(|object, headers| {
        let header = headers.iter().find(|header| header.p_type == libc::PT_DYNAMIC)?;
        let address = object.dlpi_addr.wrapping_add(header.p_vaddr);
        // SAFETY: nothing is unloaded while the list is walked.
        visit(unsafe { DynamicSection::new(address as *const _, object.dlpi_addr as usize) });
        None
    });
}

fn find_loaded<T>(mut visit: impl FnMut(&libc::dl_phdr_info, &[libc::Elf64_Phdr]) -> Option<T>) -> Option<T> {
    type Visitor<'a> = &'a mut dyn FnMut(&libc::dl_phdr_info, &[libc::Elf64_Phdr]) -> ControlFlow<()>;

    unsafe extern "C" fn forward(
        object: *mut libc::dl_phdr_info,
        _size: usize,
        visitor: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader describes a loaded object, and passes on the pointer that we gave it.
        unsafe {
            let headers = std::slice::from_raw_parts((*object).dlpi_phdr, (*object).dlpi_phnum.into());
            (*visitor.cast::<Visitor<'_>>())(&*object, headers).is_break().into()
        }
    }

    let mut found = None;
    let mut visitor: Visitor<'_> = &mut |object, headers| {
        found = visit(object, headers);
        if found.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let _lock = LoaderLock::take();
    // SAFETY: `forward` reads the pointer as the type that it has.
    unsafe { libc::dl_iterate_phdr(Some(forward), (&raw mut visitor).cast()) };
    found
}
