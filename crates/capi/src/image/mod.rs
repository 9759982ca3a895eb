//! `JitcoreImage`.

mod options;
mod view;

use jitcore_base::error::Error;
use jitcore_image::Image;

use self::options::JitcoreImageOptions;
use super::resolver::{JitcoreResolver, ask};
use crate::arguments::{Bytes, Context, Count, Growable, In, Text};
use crate::guard::{ErrorOut, guard, guard_growth, silence_panics};
use crate::outputs::{Out, OutBytes};

/// An ELF file laid out as one flat image. It never changes, and needs no engine.
pub struct JitcoreImage(Image);

/// Lays out the `len` bytes at `file`: ELF32 or ELF64, in either byte order, for any machine. Nothing is run.
/// `options` may be NULL. Returns a handle, which the caller disposes of; it does not borrow the file.
///
/// Returns NULL if the file is damaged or past a limit, or if there is a resolver and it lacks a symbol.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_image_new(
    file: Bytes,
    len: Count,
    options: Growable<JitcoreImageOptions>,
    error: ErrorOut,
) -> Option<Box<JitcoreImage>> {
    guard_growth(error, || {
        silence_panics();
        let options = options.read_or_default("options")?;
        let mut image = Image::new(file.get(len, "file")?, &options.convert()?)?;
        if options.resolver.is_some() {
            image.resolve(|name| ask(options.resolver, options.resolver_context, name))?;
        }
        Ok(Some(Box::new(JitcoreImage(image))))
    })
}

/// Stores in `*offset` where in the image the symbol called `name` is.
///
/// Returns false if the image has no such symbol, or if `image` or `name` is NULL.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_image_symbol(image: In<JitcoreImage>, name: Text, offset: Out<u64>) -> bool {
    let find = || Some(image.optional()?.0.symbol(name.optional()?)?.value);
    guard(ErrorOut::UNWANTED, || Ok(offset.store_found(find())))
}

/// Stores in `*size` the most bytes that jitcore_image_apply can write, for any base and resolver.
///
/// Returns false unless the file is for x86-64 or AArch64.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_image_applied_size_bound(
    image: In<JitcoreImage>,
    size: Out<usize>,
    error: ErrorOut,
) -> bool {
    guard(error, || {
        size.store(image.get("image")?.0.applied_size_bound()?);
        Ok(true)
    })
}

/// Writes to `buffer` the image as it must be at address `base`, followed by any stubs and GOT entries that it
/// needs there, and stores the length in `*len`. The file must be for x86-64 or AArch64,
/// whichever CPU this runs on. `resolver` may be NULL; it is asked once for each symbol that is still undefined.
///
/// Returns false if `buffer` has too little room, `base` is misaligned, a symbol that is not weak stays undefined, a
/// value does not fit its field, or the code uses thread-local storage or an indirect function.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_image_apply(
    image: In<JitcoreImage>,
    base: u64,
    resolver: JitcoreResolver,
    resolver_context: Context,
    buffer: OutBytes,
    capacity: Count,
    len: Out<usize>,
    error: ErrorOut,
) -> bool {
    guard(error, || {
        let bytes = image.get("image")?.0.apply(base, |name| ask(resolver, resolver_context, name))?;
        Error::check_limit("the size of the applied image", bytes.len() as u64, capacity.get() as u64)?;
        buffer.copy(capacity, &bytes, "buffer")?;
        len.store(bytes.len());
        Ok(true)
    })
}

/// Frees an image, and all that its views point to. It cannot fail.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_image_dispose(image: Option<Box<JitcoreImage>>) {
    drop(image);
}
