//! The symbols in the process's global scope.

use std::ffi::CStr;

use hashbrown::HashTable;
use jitcore_link::symbols::Name;
use jitcore_platform::loader::{self, Area, SharedObject};
use once_cell::race::OnceBox;

/// Once linked against, these stay loaded, as they would in an ordinary program.
const TOOLCHAIN_LIBRARIES: [&[u8]; 5] =
    [b"libc.so.6", b"libm.so.6", b"libgcc_s.so.1", b"libstdc++.so.6", b"libatomic.so.1"];

/// Something that a shared object exports.
pub struct Export {
    pub address: u64,
    pub is_thread_local: bool,
    /// Holding this keeps the address valid. `None` if nothing can unload it.
    pub keep_loaded: Option<SharedObject>,
}

impl Export {
    /// Finds out what lies at an address that the dynamic loader gave.
    pub fn at(address: u64) -> Self {
        let Some(home) = loader::home_of(address) else { return Self::permanent(address) };
        let mut keep_loaded = (!home.permanent).then(|| SharedObject::already_loaded(&home.path)).flatten();
        if is_toolchain_library(&home.path) {
            std::mem::forget(keep_loaded.take());
        }
        Self { address, is_thread_local: home.area == Area::ThreadLocal, keep_loaded }
    }

    #[inline]
    pub fn permanent(address: u64) -> Self {
        Self { address, is_thread_local: false, keep_loaded: None }
    }
}

pub fn is_toolchain_library(path: &CStr) -> bool {
    TOOLCHAIN_LIBRARIES.contains(&file_name(path.to_bytes()))
}

pub fn file_name(path: &[u8]) -> &[u8] {
    path.rsplit(|&byte| byte == b'/').next().unwrap_or_default()
}

pub fn file_name_starts_with(path: &[u8], beginnings: &[&str]) -> bool {
    beginnings.iter().any(|beginning| file_name(path).starts_with(beginning.as_bytes()))
}

/// `name` may be `name@VERSION`.
pub fn address_in(object: &SharedObject, name: Name<'_>) -> Option<u64> {
    match name.split_version() {
        Some((name, version)) => object.symbol(name.bytes, Some(version)),
        None => object.symbol(name.bytes, None),
    }
}

pub fn global_scope() -> Option<&'static SharedObject> {
    static SCOPE: OnceBox<SharedObject> = OnceBox::new();
    SCOPE.get_or_try_init(|| SharedObject::global_scope().map(Box::new)).ok()
}

pub fn find(name: Name<'_>) -> Option<Export> {
    address_in(global_scope()?, name).map(Export::at)
}

/// Remembers exports that can never move, which spares the dynamic loader's lock.
///
/// A library loaded later comes later in the search order, so it cannot change a remembered answer.
#[derive(Default)]
pub struct Cache(HashTable<(Box<[u8]>, u64)>);

impl Cache {
    #[inline(always)]
    pub fn get(&self, name: Name<'_>) -> Option<u64> {
        self.0.iter_hash(name.hash).find(|(known, _)| name.is(known)).map(|&(_, address)| address)
    }

    #[inline]
    pub fn get_or_find(
        &mut self,
        name: Name<'_>,
        find: impl FnOnce(Name<'_>) -> Option<Export>,
    ) -> Option<Export> {
        self.get(name).map(Export::permanent).or_else(|| self.remember(name, find(name)?))
    }

    #[cold]
    fn remember(&mut self, name: Name<'_>, export: Export) -> Option<Export> {
        if export.keep_loaded.is_none() && !export.is_thread_local {
            self.0.insert_unique(name.hash, (name.bytes.into(), export.address), |(name, _)| {
                Name::new(name).hash
            });
        }
        Some(export)
    }
}
