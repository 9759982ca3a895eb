//! A linked library and its lifetime.
#![allow(unsafe_code)]

mod announce;
mod dependencies;
mod divided_state;
mod dlfcn;
mod exception_vtables;
mod function;
mod handle;
mod holders;
mod indirect;
mod names;
mod stack_maps;
mod startup;
mod teardown;
mod thread_variable;
mod tiering;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize};

use jitcore_link::symbols::{Entry, FunctionSymbol, Name, Symbol, SymbolId, SymbolKind, SymbolTable};
use jitcore_platform::loader::SharedObject;
use jitcore_platform::stub_object::LoadedStub;
use jitcore_stackmap::StackMap;

#[doc(hidden)]
pub use self::announce::announce;
#[doc(hidden)]
pub use self::dependencies::{Dependency, SearchList};
#[doc(hidden)]
pub use self::divided_state::refuse_divided_state;
#[doc(hidden)]
pub use self::dlfcn::{loader_replacement_for, share_with_plugins};
#[doc(hidden)]
pub use self::exception_vtables::ExceptionVtables;
pub use self::function::Function;
pub use self::handle::Library;
#[doc(hidden)]
pub use self::handle::UNLISTED;
#[doc(hidden)]
pub use self::indirect::{Indirect, weight_of};
#[doc(hidden)]
pub use self::stack_maps::StackMaps;
#[doc(hidden)]
pub use self::teardown::replacement_for;
#[doc(hidden)]
pub use self::thread_variable::ThreadVariable;
pub use self::tiering::{Tier, Tiering};
use crate::memory::Allocation;
use crate::process::shared_library::SharedLibrary;
use crate::process::tls::ThreadStorage;
use crate::process::tools::Announcement;

/// The only constants that are copied are small vtables and C++ type information, at 16 bytes a base class.
const LARGEST_TYPE_INFORMATION: u64 = 64 << 10;

/// What a link produced.
#[doc(hidden)]
pub struct Contents {
    pub symbols: SymbolTable,
    /// This and the next field may borrow from `memory`, so they are declared before it and dropped first.
    pub stack_maps: Option<Box<StackMaps>>,
    pub _announcement: Option<Box<Announcement>>,
    pub memory: Allocation,
    /// Most libraries have none of these.
    pub attachments: Option<Box<Attachments>>,
}

/// What a library keeps alive, in the order of release.
#[derive(Default)]
#[doc(hidden)]
pub struct Attachments {
    /// This one is released even before the library's memory.
    pub tiering: Option<Box<dyn Tiering>>,
    pub thread_storage: Option<ThreadStorage>,
    pub _exception_vtables: Option<Box<ExceptionVtables>>,
    /// A stub that gives the shared inputs one scope.
    pub _shared_scope: Option<LoadedStub>,
    /// Libraries of the process that supplied symbols.
    pub _providers: Vec<SharedObject>,
    /// In search order.
    pub dependencies: Vec<Dependency>,
    /// What [`weight_of`] gives for them.
    pub weight: u64,
    /// The dependency that a namespace chose for each thread-local variable that gave way.
    pub thread_instances: BTreeMap<Box<[u8]>, Library>,
    /// Anything else that must live as long as the library.
    pub _kept: Option<Box<dyn std::any::Any + Send + Sync>>,
}

impl Contents {
    fn dependencies(&self) -> &[Dependency] {
        self.attachments.as_ref().map_or(&[], |attachments| &attachments.dependencies)
    }

    #[inline]
    fn linked_dependencies(&self) -> impl Iterator<Item = &Library> {
        self.dependencies().iter().filter_map(Dependency::as_linked)
    }

    #[inline]
    fn weight(&self) -> u64 {
        self.attachments.as_ref().map_or(0, |attachments| attachments.weight)
    }

    fn exports(&self) -> impl Iterator<Item = Name<'_>> {
        let entries = (0..).zip(&self.symbols.entries);
        entries.filter(|(_, it)| it.kind.is_some() && !it.hidden).map(|(id, _)| self.symbols.hashed_name(id))
    }
}

/// What handles point to.
pub struct Shared {
    /// The number of handles, and `handle::CLOSING`.
    references: AtomicUsize,
    /// The `ThreadMark` of the thread that is running the constructors or destructors, or 0. No other thread can find
    /// the library meanwhile.
    worker: AtomicU64,
    /// How many of the references are in other libraries' lists of dependencies.
    uses: AtomicU32,
    /// How many of the references are pending destructors of thread-local variables.
    thread_destructors: AtomicU32,
    /// Whether `teardown` has anything to do.
    has_exit_handlers: AtomicBool,
    /// Whether the C library holds fork or quick-exit handlers for it.
    known_to_libc: AtomicBool,
    /// Whether `indirect` has its names.
    is_indexed: AtomicBool,
    key: names::Key,
    contents: Contents,
}

impl Library {
    /// The name that it was linked under.
    pub fn name(&self) -> &[u8] {
        &self.shared().key.name
    }

    /// The address of a symbol that the library defines or imports. For a thread-local variable, this is the
    /// calling thread's instance.
    #[inline(always)]
    pub fn address(&self, name: impl AsRef<[u8]>) -> Option<u64> {
        self.contents().symbols.definition(Name::new(name.as_ref())).map(|entry| self.address_of(entry))
    }

    /// What the library defines or imports as `name`, even if it is hidden.
    #[inline]
    #[doc(hidden)]
    pub fn definition(&self, name: Name<'_>) -> Option<&Entry> {
        self.contents().symbols.definition(name)
    }

    /// New references to the libraries and shared libraries that it was linked against.
    #[doc(hidden)]
    pub fn share_dependencies(&self) -> impl Iterator<Item = Option<Dependency>> {
        self.dependencies().iter().map(|dependency| match dependency {
            Dependency::Library(library) => Some(Dependency::Library(library.clone())),
            Dependency::Shared(shared) => {
                SharedLibrary::already_loaded(shared.path()).map(Dependency::Shared)
            }
        })
    }

    /// The global symbols that the library defines or imports.
    pub fn symbols(&self) -> impl Iterator<Item = Symbol<'_>> {
        let table = &self.contents().symbols;
        table.entries.iter().filter_map(move |entry| {
            let kind = entry.kind?;
            Some(Symbol {
                name: table.c_name(entry),
                address: self.address_of(entry),
                size: entry.size,
                kind,
                hidden: entry.hidden,
            })
        })
    }

    /// The stack maps that the link registered: one for all of LLVM's sections, and one for each of Wasmtime's.
    pub fn stack_maps(&self) -> impl Iterator<Item = &StackMap<'_>> {
        self.contents().stack_maps.iter().flat_map(|maps| maps.iter())
    }

    /// Whether the code at `address` belongs to a library that has stack maps.
    #[doc(hidden)]
    pub fn has_stack_maps_at(address: u64) -> bool {
        Self::with_owner_of(address, |owner| owner.contents().stack_maps.is_some()).unwrap_or(false)
    }

    /// The map for the code at `address`.
    #[inline]
    pub(crate) fn stack_map_at(&self, address: u64) -> Option<&StackMap<'_>> {
        self.contents().stack_maps.as_ref()?.covering(address)
    }

    /// The function that holds `address`. Only a library with stack maps keeps its local functions' names.
    pub fn function_at(&self, address: u64) -> Option<FunctionSymbol<'_>> {
        match &self.contents().stack_maps {
            Some(maps) => maps.functions.at(address),
            None => self.contents().symbols.function_at(address),
        }
    }

    /// A name that the library defines, or found outside, at exactly `address`.
    #[doc(hidden)]
    pub fn name_bound_to(&self, address: u64) -> Option<&[u8]> {
        let table = &self.contents().symbols;
        let is_it = |entry: &&Entry| entry.address == address && entry.kind != Some(SymbolKind::ThreadLocal);
        table.entries.iter().find(is_it).map(|entry| table.c_name(entry).to_bytes())
    }

    #[inline]
    #[doc(hidden)]
    pub fn address_by_id(&self, id: SymbolId) -> u64 {
        self.address_of(&self.contents().symbols.entries[id as usize])
    }

    #[inline]
    fn address_of(&self, entry: &Entry) -> u64 {
        match entry.kind {
            Some(SymbolKind::ThreadLocal) => self.thread_address(entry),
            _ => entry.address,
        }
    }

    #[cold]
    fn thread_address(&self, entry: &Entry) -> u64 {
        if entry.is_outside {
            return self.thread_variable(entry).map_or(0, |variable| variable.address());
        }
        self.thread_storage().map_or(0, |storage| storage.address(entry.address))
    }

    /// What a dependent library may link to.
    #[inline(always)]
    #[doc(hidden)]
    pub fn export(&self, name: Name<'_>) -> Option<&Entry> {
        self.contents().symbols.definition(name).filter(|entry| !entry.hidden)
    }

    /// A copy of the constant that some library exports as `name` at `address`.
    #[doc(hidden)]
    pub fn constant(name: Name<'_>, address: u64) -> Option<Vec<u8>> {
        let owner = Self::at(address)?;
        let entry = (owner.export(name))
            .filter(|entry| entry.address == address && entry.kind == Some(SymbolKind::Data))
            .filter(|entry| entry.size <= LARGEST_TYPE_INFORMATION)?;
        let bytes = address as usize..address.checked_add(entry.size)? as usize;
        let is_ours = bytes.end <= owner.contents().memory.code().end;
        // SAFETY: the bytes are inside the library, which `owner` keeps alive.
        is_ours.then(|| unsafe { std::slice::from_raw_parts(bytes.start as *const u8, bytes.len()) }.to_vec())
    }

    #[doc(hidden)]
    pub fn thread_storage(&self) -> Option<&ThreadStorage> {
        self.contents().attachments.as_ref()?.thread_storage.as_ref()
    }

    fn dependencies(&self) -> &[Dependency] {
        self.contents().dependencies()
    }

    fn shared_inputs(&self) -> impl Iterator<Item = &SharedLibrary> {
        self.dependencies().iter().filter_map(Dependency::as_shared)
    }

    #[inline]
    fn contents(&self) -> &Contents {
        &self.shared().contents
    }
}

impl std::fmt::Debug for Library {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Library({})", jitcore_base::text::printable(self.name()))
    }
}
