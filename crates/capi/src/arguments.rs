//! What C passes in. Each type is a plain C value, which `c-types.sed` spells out for the header.
//!
//! Only C can make one that is not null or zero, and in doing so it promises what the type's comment says. What
//! the methods lend cannot outlive the argument, and so the call. They take its name for their message.

use std::ffi::{CStr, c_char, c_void};

use jitcore_base::error::{Error, Result};

#[cold]
pub fn null(name: &str) -> Error {
    Error::argument(format_args!("{name} is NULL"))
}

/// `const T *`: null, or a `T` that stays valid during the call.
#[repr(transparent)]
pub struct In<T>(*const T);

/// `T *`, where other threads may be using the same `T`.
pub type Handle<T> = In<T>;

impl<T> In<T> {
    #[inline]
    pub fn get(&self, name: &str) -> Result<&T> {
        self.optional().ok_or_else(|| null(name))
    }

    #[inline]
    pub fn optional(&self) -> Option<&T> {
        // SAFETY: an `In` is null or valid.
        unsafe { self.0.as_ref() }
    }

    /// For a handle whose C type stands for another.
    #[inline]
    pub fn as_ptr(&self) -> *const T {
        self.0
    }
}

impl<T> Default for In<T> {
    fn default() -> Self {
        Self(std::ptr::null())
    }
}

/// `const char *`: null, or a C string.
#[derive(Default)]
#[repr(transparent)]
pub struct Text(*const c_char);

impl Text {
    #[inline]
    pub fn get(&self, name: &str) -> Result<&[u8]> {
        self.optional().ok_or_else(|| null(name))
    }

    #[inline]
    pub fn optional(&self) -> Option<&[u8]> {
        // SAFETY: a `Text` that is not null is a C string.
        (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) }.to_bytes())
    }
}

/// `const char *`: null, or as many C strings as its `Count` says, end to end.
#[repr(transparent)]
pub struct Texts(*const c_char);

impl Texts {
    pub fn optional(&self, count: Count) -> Option<impl Iterator<Item = &[u8]>> {
        let mut next = self.0;
        let read = move |_| {
            // SAFETY: fewer than `count` strings come before `next`, so another starts there.
            let text = unsafe { CStr::from_ptr(next) }.to_bytes();
            next = next.wrapping_add(text.len() + 1);
            text
        };
        (!self.0.is_null()).then(|| (0..count.0).map(read))
    }
}

/// `size_t`: the length of the arrays that the header pairs it with. It must be given to no others.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub struct Count(usize);

impl Count {
    #[inline]
    pub fn get(self) -> usize {
        self.0
    }
}

/// `const T *`: null, or as many items as its `Count` says.
#[repr(transparent)]
pub struct Array<T>(*const T);

/// `const void *`.
pub type Bytes = Array<u8>;

/// `T *const *`.
pub type Handles<T> = Array<Handle<T>>;

/// `T *`, whose items are also outputs. Those fields of `T` are `Cell`s.
pub type InOutArray<T> = Array<T>;

impl<T> Array<T> {
    /// An empty array may be null.
    #[inline]
    pub fn get(&self, Count(count): Count, name: &str) -> Result<&[T]> {
        match count {
            0 => Ok(&[]),
            _ if self.0.is_null() => Err(null(name)),
            _ if count > isize::MAX as usize / size_of::<T>() => {
                Err(Error::argument(format_args!("{name} is impossibly long")))
            }
            // SAFETY: an `Array` that is not null has `count` items.
            _ => Ok(unsafe { std::slice::from_raw_parts(self.0, count) }),
        }
    }
}

impl<T> Default for Array<T> {
    fn default() -> Self {
        Self(std::ptr::null())
    }
}

/// `void *`: the host's own, for its callbacks, which any thread may call.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub struct Context(*mut c_void);

// SAFETY: jitcore never follows the pointer. It only hands it back.
unsafe impl Send for Context {}
// SAFETY: a shared `Context` can only be copied.
unsafe impl Sync for Context {}

/// `const T *`, for a struct that can grow: null, or as many bytes as the `size_t` that it begins with says. Those
/// are whole fields, and the default of every field is zero.
///
/// A new field must start past the struct's old size. Programs need not have zeroed the padding at its end.
#[repr(transparent)]
pub struct Growable<T>(*const T);

impl<T: Default> Growable<T> {
    /// Fields that the caller lacks are zero.
    pub fn read(&self, name: &str) -> Result<T> {
        let size = checked_size(*In(self.0.cast()).get(name)?, name)?;
        let (given, known, mut read) = (Array(self.0.cast::<u8>()), size.min(size_of::<T>()), T::default());
        let newer = Array(given.0.wrapping_add(known));
        if newer.get(Count(size - known), name)?.iter().any(|&byte| byte != 0) {
            let cause = format_args!("{name} has a field that this version of jitcore does not know");
            return Err(Error::argument(cause));
        }
        // SAFETY: both structs have `known` bytes, which are the same fields.
        unsafe { (&raw mut read).cast::<u8>().copy_from_nonoverlapping(given.0, known) };
        Ok(read)
    }

    /// As `read`, but it makes a `copy` only of a struct from another version of the header.
    #[inline]
    pub fn lend<'a>(&'a self, name: &str, copy: &'a mut Option<T>) -> Result<&'a T> {
        if In(self.0.cast()).optional() != Some(&size_of::<T>()) {
            return Ok(copy.insert(self.read(name)?));
        }
        // SAFETY: the struct says that it is a whole `T`.
        Ok(unsafe { &*self.0 })
    }

    /// As `read`, where null means every default.
    pub fn read_or_default(&self, name: &str) -> Result<T> {
        if self.0.is_null() { Ok(T::default()) } else { self.read(name) }
    }
}

/// The `size` of a struct that can grow.
#[inline]
pub fn checked_size(size: usize, name: &str) -> Result<usize> {
    /// Far beyond any real size, so that an uninitialised struct is noticed.
    const LARGEST: usize = 4096;
    if !(size_of::<usize>()..=LARGEST).contains(&size) || !size.is_multiple_of(4) {
        return Err(Error::argument(format_args!("{name}->size must be the size of the struct")));
    }
    Ok(size)
}
