//! The string pool, and the flags that go with a name.

use std::ffi::{CStr, CString};
use std::fmt;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::AtomicIsize;
use std::sync::atomic::Ordering::SeqCst;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use jitcore::namespace::Definition;
use jitcore_platform::fork::Lock;

/// `LLVMJITSymbolFlags`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Flags {
    generic: u8,
    target: u8,
}

impl Flags {
    const EXPORTED: u8 = 1;
    const WEAK: u8 = 2;
    const CALLABLE: u8 = 4;
    const SIDE_EFFECTS_ONLY: u8 = 8;

    pub fn new(is_exported: bool, is_weak: bool, is_callable: bool) -> Self {
        let bit = |is_set, bit| if is_set { bit } else { 0 };
        let generic =
            bit(is_exported, Self::EXPORTED) | bit(is_weak, Self::WEAK) | bit(is_callable, Self::CALLABLE);
        Self { generic, target: 0 }
    }

    pub fn of(definition: &Definition) -> Self {
        Self::new(!definition.is_hidden, definition.is_weak, definition.is_function)
    }

    pub fn definition(self, name: &Name) -> Definition {
        Definition {
            name: name.bytes().into(),
            is_function: self.generic & Self::CALLABLE != 0,
            is_weak: self.is_weak(),
            is_hidden: !self.is_exported(),
        }
    }

    pub fn is_exported(self) -> bool {
        self.generic & Self::EXPORTED != 0
    }

    pub fn is_weak(self) -> bool {
        self.generic & Self::WEAK != 0
    }

    pub fn has_address(self) -> bool {
        self.generic & Self::SIDE_EFFECTS_ONLY == 0
    }
}

pub struct Entry {
    text: CString,
    /// Counted apart from our own, so that a host that releases too often frees nothing that we use.
    host_references: AtomicIsize,
}

impl Entry {
    pub fn text(&self) -> &CStr {
        &self.text
    }

    pub fn retain_for_host(&self) {
        self.host_references.fetch_add(1, SeqCst);
    }

    pub fn release_for_host(&self) {
        self.host_references.fetch_sub(1, SeqCst);
    }
}

/// Names from one pool are equal only if they are the same entry.
#[derive(Clone)]
pub struct Name(pub Arc<Entry>);

impl Name {
    pub fn bytes(&self) -> &[u8] {
        self.0.text.to_bytes()
    }
}

impl PartialEq for Name {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Name {}

impl Hash for Name {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.0).hash(state);
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&jitcore::text::printable(self.bytes()))
    }
}

#[derive(Default)]
pub struct Pool {
    hasher: RandomState,
    names: Lock<HashTable<Name>>,
}

impl Pool {
    /// The text ends at a NUL, if it has one.
    pub fn intern(&self, text: &[u8]) -> Name {
        let text = CStr::from_bytes_until_nul(text).map_or(text, CStr::to_bytes);
        let hash = |text: &[u8]| self.hasher.hash_one(text);
        let new = || {
            let text = CString::new(text).unwrap_or_default();
            Name(Arc::new(Entry { text, host_references: AtomicIsize::new(0) }))
        };
        let mut names = self.names.lock();
        let entry = names.entry(hash(text), |name| name.bytes() == text, |name| hash(name.bytes()));
        entry.or_insert_with(new).get().clone()
    }

    pub fn clear_dead_entries(&self) {
        // A reference that changes hands is counted on the new side before it leaves the old. Looking at our side
        // twice therefore sees it, whichever way it goes.
        let is_ours = |name: &Name| Arc::strong_count(&name.0) > 1;
        let is_hosts = |name: &Name| name.0.host_references.load(SeqCst) != 0;
        self.names.lock().retain(|name| is_ours(name) || is_hosts(name) || is_ours(name));
    }
}

impl Drop for Pool {
    /// The host may release its names after the JIT has gone.
    fn drop(&mut self) {
        let mut names = self.names.lock();
        names.drain().filter(|name| name.0.host_references.load(SeqCst) > 0).for_each(std::mem::forget);
    }
}

/// The linker's name for one in IR. ELF adds no prefix, so only the byte that forbids one has to go.
pub fn mangle(name: &[u8]) -> &[u8] {
    name.strip_prefix(b"\x01").unwrap_or(name)
}
