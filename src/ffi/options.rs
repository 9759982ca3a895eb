//! `JitcoreOptions`.

use std::ffi::{c_char, c_void};

use crate::engine::Options;
use crate::error::{Error, Result};

/// Supplies the address of a symbol that nothing else defines: it stores `*address` and returns true, or returns
/// false. `name` is borrowed for the call. It runs on the linking thread with no lock held, so it may itself link,
/// and several threads may be in it at once. It must not throw or `longjmp`.
pub type JitcoreResolver =
    Option<unsafe extern "C" fn(context: *mut c_void, name: *const c_char, address: *mut u64) -> bool>;

/// An engine's settings. Zero the struct, set `size`, then set what you need: zero always means the default.
#[repr(C)]
pub struct JitcoreOptions {
    /// `sizeof(JitcoreOptions)`. It lets the struct grow without breaking programs that are already built.
    pub size: usize,
    /// Asked last for each missing symbol.
    pub resolver: JitcoreResolver,
    /// Passed to `resolver`. It must stay valid until the engine is disposed of.
    pub resolver_context: *mut c_void,
}

/// Far beyond any real size, so that an uninitialised struct is noticed.
const LARGEST_SIZE: usize = 4096;

/// # Safety
/// `options` is null, or points to as many bytes as its `size` says.
pub unsafe fn read(options: *const JitcoreOptions) -> Result<Options> {
    if options.is_null() {
        return Ok(Options::default());
    }
    // SAFETY: the caller's. Every field is valid as zero.
    let given = unsafe {
        let size = options.cast::<usize>().read();
        if !(size_of::<usize>()..=LARGEST_SIZE).contains(&size) || !size.is_multiple_of(4) {
            return Err(Error::argument("options->size must be sizeof(JitcoreOptions)"));
        }
        let bytes = std::slice::from_raw_parts(options.cast::<u8>(), size);
        let (known, newer) = bytes.split_at(size.min(size_of::<JitcoreOptions>()));
        if newer.iter().any(|&byte| byte != 0) {
            return Err(Error::argument("options has a setting that this version of jitcore does not know"));
        }
        let mut given: JitcoreOptions = std::mem::zeroed();
        (&raw mut given).cast::<u8>().copy_from_nonoverlapping(known.as_ptr(), known.len());
        given
    };

    let mut options = Options::default();
    if let Some(resolver) = given.resolver {
        let context = given.resolver_context as usize;
        options = options.resolver(move |name| {
            let mut address = 0;
            // SAFETY: the host promised a callback of this type that any thread may call.
            unsafe { resolver(context as *mut c_void, name.as_ptr(), &raw mut address) }.then_some(address)
        });
    }
    Ok(options)
}
