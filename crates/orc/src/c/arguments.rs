//! What C passes and gets. Only C can make one of these that is not null, and in doing so it promises what the
//! type's comment says.

use std::ffi::{CStr, c_char, c_void};
use std::mem::ManuallyDrop;
use std::sync::Arc;

use crate::error::{Error, Result};
use crate::host::{self, Buffer, Raw};
use crate::names::{Entry, Flags, Name};

pub fn null() -> Error {
    Error::new("invalid argument: a pointer is NULL")
}

/// Null, or a `T` that the call only borrows.
#[repr(transparent)]
pub struct In<T>(*const T);

impl<T> In<T> {
    pub fn lend(value: &T) -> Self {
        Self(value)
    }

    pub fn get(&self) -> Result<&T> {
        // SAFETY: an `In` is null or valid.
        unsafe { self.0.as_ref() }.ok_or_else(null)
    }
}

impl<T> Default for In<T> {
    fn default() -> Self {
        Self(std::ptr::null())
    }
}

/// Null, or a `T` that came from a `Box` and has not been given back.
#[repr(transparent)]
pub struct Boxed<T>(*mut T);

impl<T> Boxed<T> {
    pub fn give(value: Box<T>) -> Self {
        Self(Box::into_raw(value))
    }

    pub fn get_mut(&mut self) -> Result<&mut T> {
        // SAFETY: the pointer is null or a live box's, which the host uses on one thread at a time.
        unsafe { self.0.as_mut() }.ok_or_else(null)
    }

    pub fn take(self) -> Result<Box<T>> {
        // SAFETY: the pointer is a live box's, and the host has given it back.
        (!self.0.is_null()).then(|| unsafe { Box::from_raw(self.0) }).ok_or_else(null)
    }
}

impl<T> Default for Boxed<T> {
    fn default() -> Self {
        Self(std::ptr::null_mut())
    }
}

/// Null, or a `T` in a live `Arc`.
#[repr(transparent)]
pub struct Shared<T>(*const T);

impl<T> Shared<T> {
    pub fn lend(value: &Arc<T>) -> Self {
        Self(Arc::as_ptr(value))
    }

    pub fn give(value: Arc<T>) -> Self {
        Self(Arc::into_raw(value))
    }

    pub fn get(&self) -> Result<Arc<T>> {
        Ok(Arc::clone(&ManuallyDrop::new(Self(self.0).take()?)))
    }

    /// Takes back the reference that `give` made.
    pub fn take(self) -> Result<Arc<T>> {
        // SAFETY: the pointer is a live `Arc`'s, and the host has given back its reference.
        (!self.0.is_null()).then(|| unsafe { Arc::from_raw(self.0) }).ok_or_else(null)
    }
}

impl<T> Default for Shared<T> {
    fn default() -> Self {
        Self(std::ptr::null())
    }
}

/// `LLVMOrcSymbolStringPoolEntryRef`.
#[derive(Default)]
#[repr(transparent)]
pub struct NameRef(Shared<Entry>);

impl NameRef {
    pub fn lend(name: &Name) -> Self {
        Self(Shared::lend(&name.0))
    }

    pub fn give(name: &Name) -> Self {
        name.0.retain_for_host();
        Self::lend(name)
    }

    pub fn get(&self) -> Result<Name> {
        self.0.get().map(Name)
    }

    /// Takes over one of the host's references.
    pub fn take(&self) -> Result<Name> {
        self.get().inspect(|name| name.0.release_for_host())
    }
}

/// Null, or a buffer that the host gives away.
#[repr(transparent)]
pub struct BufferRef(Raw);

impl BufferRef {
    pub fn give(buffer: Buffer) -> Self {
        Self(buffer.into_raw())
    }

    pub fn take(self) -> Result<Buffer> {
        // SAFETY: a `BufferRef` that is not null is a buffer that the host no longer owns.
        Ok(unsafe { Buffer::own(host::llvm()?, self.0.non_null().ok_or_else(null)?) })
    }
}

/// Null, or a C string.
#[derive(Default)]
#[repr(transparent)]
pub struct Text(*const c_char);

impl Text {
    pub fn lend(text: &CStr) -> Self {
        Self(text.as_ptr())
    }

    pub fn get(&self) -> Result<&CStr> {
        // SAFETY: a `Text` that is not null is a C string.
        (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) }).ok_or_else(null)
    }
}

/// Null, or room for a `T`.
#[repr(transparent)]
pub struct Out<T>(*mut T);

impl<T: Default> Out<T> {
    /// Stores what `make` gives, or null or 0 if it fails.
    pub fn fill(self, make: impl FnOnce() -> Result<T>) -> Result<()> {
        let place = std::ptr::NonNull::new(self.0).ok_or_else(null)?;
        let (value, outcome) =
            make().map_or_else(|error| (T::default(), Err(error)), |value| (value, Ok(())));
        // SAFETY: an `Out` that is not null has room.
        unsafe { place.write(value) };
        outcome
    }
}

/// The length of the array that comes before it.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Count(usize);

/// Null, or as many items as its `Count` says.
#[repr(transparent)]
pub struct Array<T>(*const T);

impl<T> Array<T> {
    pub fn get(&self, Count(count): Count) -> Result<&[T]> {
        match count {
            0 => Ok(&[]),
            _ if self.0.is_null() => Err(null()),
            // SAFETY: an `Array` that is not null has `count` items.
            _ => Ok(unsafe { std::slice::from_raw_parts(self.0, count) }),
        }
    }

    pub fn map<U, All: FromIterator<U>>(
        &self,
        count: Count,
        each: impl FnMut(&T) -> Result<U>,
    ) -> Result<All> {
        self.get(count)?.iter().map(each).collect()
    }
}

/// The host's own, for its callbacks, which any thread may call.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct HostContext(*mut c_void);

// SAFETY: the pointer is never followed, only handed back.
unsafe impl Send for HostContext {}
// SAFETY: a shared `HostContext` can only be copied.
unsafe impl Sync for HostContext {}

/// `LLVMOrcCSymbolFlagsMapPair`, and `LLVMOrcCSymbolAliasMapEntry`.
#[repr(C)]
pub struct FlagsPair {
    pub name: NameRef,
    pub flags: Flags,
}

impl FlagsPair {
    pub fn take(&self) -> Result<(Name, Flags)> {
        Ok((self.name.take()?, self.flags))
    }
}

/// `LLVMOrcCSymbolMapPair`.
#[derive(Default)]
#[repr(C)]
pub struct SymbolPair {
    pub name: NameRef,
    pub address: u64,
    pub flags: Flags,
}

/// `LLVMOrcCLookupSetElement`.
#[derive(Default)]
#[repr(C)]
pub struct WantedPair {
    pub name: NameRef,
    pub is_weak: u32,
}
