//! `JitcoreImage`.

mod options;
mod view;

use std::ffi::{c_char, c_void};
use std::ptr::null_mut;

use jitcore_base::error::Error;
use jitcore_image::Image;

use self::options::JitcoreImageOptions;
use super::arguments::{array, null, optional_text, reference};
use super::guard::{guard, guard_growth, silence_panics};
use super::outputs::{store, store_found};
use super::resolver::{JitcoreResolver, ask};

/// An ELF file laid out as one flat image. It never changes, and needs no engine.
pub struct JitcoreImage(Image);

/// Lays out the `len` bytes at `file`: ELF32 or ELF64, in either byte order, for any machine. Nothing is run.
/// `options` may be NULL. Returns a handle, which the caller disposes of; it does not borrow the file.
///
/// Returns NULL if the file is damaged or past a limit, or if there is a resolver and it lacks a symbol.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitcore_image_new(
    file: *const c_void,
    len: usize,
    options: *const JitcoreImageOptions,
    error: *mut *mut c_char,
) -> *mut JitcoreImage {
    // SAFETY: the header's conventions.
    unsafe {
        guard_growth(error, null_mut(), || {
            silence_panics();
            let options = options::read(options)?;
            let mut image = Image::new(array(file.cast(), len, "file")?, &options.convert()?)?;
            if options.resolver.is_some() {
                image.resolve(|name| ask(options.resolver, options.resolver_context, name))?;
            }
            Ok(Box::into_raw(Box::new(JitcoreImage(image))))
        })
    }
}

/// Stores in `*offset` where in the image the symbol called `name` is.
///
/// Returns false if the image has no such symbol, or if `image` or `name` is NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitcore_image_symbol(
    image: *const JitcoreImage,
    name: *const c_char,
    offset: *mut u64,
) -> bool {
    // SAFETY: the header's conventions.
    unsafe {
        let find = || Some(image.as_ref()?.0.symbol(optional_text(name)?)?.value);
        guard(null_mut(), false, || Ok(store_found(offset, find())))
    }
}

/// Stores in `*size` the most bytes that jitcore_image_apply can write, for any base and resolver.
///
/// Returns false unless the file is for x86-64 or AArch64.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitcore_image_applied_size_bound(
    image: *const JitcoreImage,
    size: *mut usize,
    error: *mut *mut c_char,
) -> bool {
    // SAFETY: the header's conventions.
    unsafe {
        guard(error, false, || {
            store(size, reference(image, "image")?.0.applied_size_bound()?);
            Ok(true)
        })
    }
}

/// Writes to `buffer` the image as it must be at address `base`, followed by any stubs and GOT entries that it
/// needs there, and stores the length in `*len`. The file must be for x86-64 or AArch64,
/// whichever CPU this runs on. `resolver` may be NULL; it is asked once for each symbol that is still undefined.
///
/// Returns false if `buffer` has too little room, `base` is misaligned, a symbol that is not weak stays undefined, a
/// value does not fit its field, or the code uses thread-local storage or an indirect function.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitcore_image_apply(
    image: *const JitcoreImage,
    base: u64,
    resolver: JitcoreResolver,
    resolver_context: *mut c_void,
    buffer: *mut c_void,
    capacity: usize,
    len: *mut usize,
    error: *mut *mut c_char,
) -> bool {
    // SAFETY: the header's conventions.
    unsafe {
        guard(error, false, || {
            let bytes =
                reference(image, "image")?.0.apply(base, |name| ask(resolver, resolver_context, name))?;
            Error::check_limit("the size of the applied image", bytes.len() as u64, capacity as u64)?;
            if !bytes.is_empty() {
                let buffer = std::ptr::NonNull::new(buffer).ok_or_else(|| null("buffer"))?;
                buffer.as_ptr().cast::<u8>().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
            }
            store(len, bytes.len());
            Ok(true)
        })
    }
}

/// Frees an image, and all that its views point to. It cannot fail.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitcore_image_dispose(image: *mut JitcoreImage) {
    if !image.is_null() {
        // SAFETY: the handle came from `jitcore_image_new`.
        drop(unsafe { Box::from_raw(image) });
    }
}
