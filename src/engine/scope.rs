//! Where a link looks for the symbols that its own inputs lack.

use std::collections::BTreeMap;
use std::ffi::CString;

use jitcore_base::error::{Error, Result};
use jitcore_link::link::{Environment, External, Instance, Override, WeakDefinition};
use jitcore_link::symbols::{Entry, Name, SymbolKind};
use jitcore_platform::loader::{self, SharedObject};
use jitcore_platform::stub_object::LoadedStub;
use jitcore_runtime::library::{
    self, Attachments, Dependency, Indirect, Library, SearchList, ThreadVariable,
};
use jitcore_runtime::process::symbols::Export;
use jitcore_runtime::process::tls::{self, ThreadStorage, Variable};
use jitcore_runtime::process::{runtime, shared_inputs};

use super::scratch::Caches;
use super::{Bindings, Meaning, Options};

pub struct Scope<'a> {
    pub sees_process: bool,
    /// The library calls `mprotect`, perhaps on its own memory.
    pub protects_pages: bool,
    options: &'a Options,
    caches: &'a mut Caches,
    bindings: Option<&'a Bindings<'a>>,
    direct: SearchList,
    /// What the `direct` dependencies depend on. It is computed when it is first needed.
    indirect: Option<Box<Indirect>>,
    /// The shared inputs until they are opened, each with the number of libraries before it.
    unopened: Vec<(usize, CString)>,
    shared_scope: Option<LoadedStub>,
    taken: Taken,
}

/// What the link has taken from outside.
#[derive(Default)]
struct Taken {
    providers: Vec<SharedObject>,
    /// A token is a place in this list.
    thread_imports: Vec<ThreadVariable>,
    thread_instances: BTreeMap<Box<[u8]>, Library>,
}

impl Taken {
    #[inline]
    fn symbol_of(&mut self, dependency: &Dependency, name: Name<'_>) -> Option<External> {
        match dependency {
            Dependency::Library(library) => self.entry_of(library, library.export(name)?),
            Dependency::Shared(shared) => Some(self.export(shared.find(name)?)),
        }
    }

    #[inline(always)]
    fn entry_of(&mut self, library: &Library, entry: &Entry) -> Option<External> {
        Some(match entry.kind {
            Some(SymbolKind::ThreadLocal) => self.thread_local(library.thread_variable(entry)?),
            _ => External::Address(entry.address),
        })
    }

    #[inline(never)]
    fn bound(&mut self, bindings: &Bindings<'_>, name: Name<'_>) -> Option<Instance> {
        match *bindings.meanings.get(name.bytes)? {
            Meaning::Symbol(ref library) => {
                let entry = library.definition(name)?;
                Some(Instance { external: self.entry_of(library, entry)?, size: entry.size })
            }
            Meaning::Address(address, _) | Meaning::Stub(address, _) => {
                let address = tls::replacement_for(name.bytes).unwrap_or(address);
                Some(Instance { external: External::Address(address), size: 0 })
            }
        }
    }

    #[inline]
    fn export(&mut self, export: Export) -> External {
        if let Some(provider) = export.keep_loaded
            && !self.providers.iter().any(|known| std::ptr::eq(known.link_map(), provider.link_map()))
        {
            self.providers.push(provider);
        }
        if export.is_thread_local {
            return self.thread_local(ThreadVariable::Exported { address: export.address });
        }
        External::Address(export.address)
    }

    #[cold]
    fn thread_local(&mut self, import: ThreadVariable) -> External {
        self.thread_imports.push(import);
        External::ThreadLocal { token: self.thread_imports.len() as u64 - 1 }
    }

    /// The dependency's definition of `name`, if it can stand for the library's `own`.
    #[inline(always)]
    fn instance_in(
        &mut self,
        dependency: &Dependency,
        name: Name<'_>,
        own: WeakDefinition,
    ) -> Option<Instance> {
        let suits = |kind| {
            let is_untyped = matches!(kind, SymbolKind::Import | SymbolKind::Absolute);
            kind == own.kind || is_untyped && own.kind != SymbolKind::ThreadLocal
        };
        let (external, size) = match dependency {
            Dependency::Library(library) => {
                let entry = library.export(name).filter(|entry| entry.kind.is_some_and(suits))?;
                (self.entry_of(library, entry)?, entry.size)
            }
            // The runtimes are part of the process.
            Dependency::Shared(shared) if shared.is_of_toolchain && !own.is_unique => return None,
            Dependency::Shared(shared) => {
                let (_, size) = shared.describe(name).filter(|&(kind, _)| suits(kind))?;
                (self.symbol_of(dependency, name)?, size)
            }
        };
        match external {
            External::Address(address) if own.needs_stack_maps && !Library::has_stack_maps_at(address) => {
                None
            }
            _ => Some(Instance { external, size }),
        }
    }
}

impl<'a> Scope<'a> {
    #[inline]
    pub fn new(options: &'a Options, caches: &'a mut Caches) -> Self {
        caches.exports.doubt();
        Self {
            sees_process: false,
            protects_pages: false,
            options,
            caches,
            bindings: None,
            direct: SearchList::default(),
            indirect: None,
            unopened: Vec::new(),
            shared_scope: None,
            taken: Taken::default(),
        }
    }

    #[inline]
    pub fn add_library(&mut self, library: Library) {
        self.direct.members.push(Dependency::Library(library));
    }

    /// Makes this the scope of a namespace's modules.
    #[inline(never)]
    pub fn add_bindings(&mut self, bindings: &'a Bindings<'a>) -> Result<()> {
        (self.bindings, self.sees_process) = (Some(bindings), bindings.sees_process);
        for library in bindings.outside {
            self.add_library(library.clone());
            for dependency in library.share_dependencies() {
                let failure =
                    || Error::system("reopen a shared library", std::io::ErrorKind::OutOfMemory.into());
                self.direct.members.push(dependency.ok_or_else(failure)?);
            }
        }
        Ok(())
    }

    #[inline]
    pub fn has_bindings(&self) -> bool {
        self.bindings.is_some()
    }

    /// `name` is a path or a soname.
    pub fn add_shared(&mut self, name: CString) {
        self.unopened.push((self.direct.members.len(), name));
    }

    /// Ends the inputs. The shared libraries are loaded together, since they may take symbols from each other.
    #[inline]
    pub fn open_shared(&mut self) -> Result<()> {
        if self.unopened.is_empty() { Ok(()) } else { self.open_all_shared() }
    }

    #[inline(never)]
    fn open_all_shared(&mut self) -> Result<()> {
        let (positions, names): (Vec<_>, Vec<_>) = self.unopened.drain(..).unzip();
        let (opened, loaded) = shared_inputs::open(&names)?;
        library::share_with_plugins(&loaded.files, &opened)?;
        self.shared_scope = loaded.scope;
        let members = &mut self.direct.members;
        let (mut libraries, mut passed) = (std::mem::take(members).into_iter(), 0);
        for (position, shared) in positions.into_iter().zip(opened) {
            members.extend(libraries.by_ref().take(position - std::mem::replace(&mut passed, position)));
            members.push(Dependency::Shared(shared));
        }
        members.extend(libraries);
        Ok(())
    }

    #[inline]
    fn find_in_process(&mut self, name: Name<'_>) -> Option<External> {
        let Caches { process, exports, .. } = self.caches;
        let export = self.sees_process.then(|| process.get_or_find(name, |name| exports.find(name)))??;
        Some(self.taken.export(export))
    }

    #[inline(never)]
    fn find_visible(&mut self, name: Name<'_>) -> Option<External> {
        let found = self.direct.find(name, |dependency| self.taken.symbol_of(dependency, name));
        found.or_else(|| self.find_in_process(name))
    }

    /// Looks among the functions that compilers call on their own, and then asks the host.
    #[inline(never)]
    fn find_last(&mut self, name: Name<'_>) -> Result<Option<External>> {
        let mut failure = Ok(());
        let find = |name: Name<'_>| runtime::find(name).map_err(|error| failure = Err(error)).ok()?;
        if let Some(export) = self.caches.runtime.get_or_find(name, find) {
            return Ok(Some(self.taken.export(export)));
        }
        failure?;
        if let Some(&index) = self.options.thread_imports.get(name.bytes) {
            return Ok(Some(self.taken.thread_local(ThreadVariable::Indexed(index))));
        }
        let Some(resolver) = self.options.resolver.as_deref() else { return Ok(None) };
        self.caches.exports.doubt();
        Ok(CString::new(name.bytes).ok().and_then(|name| resolver(&name)).map(External::Address))
    }

    /// The variable that `token` stands for.
    pub fn thread_variable(&self, token: u64) -> Option<Variable<'_>> {
        self.taken.thread_imports.get(token as usize)?.as_variable()
    }

    /// Everything that the new library must keep alive.
    #[inline]
    pub fn take_attachments(&mut self, thread_storage: Option<ThreadStorage>) -> Option<Box<Attachments>> {
        let kept = self.bindings.and_then(|bindings| {
            self.direct.members.extend(bindings.libraries().map(Dependency::Library));
            bindings.kept.take()
        });
        if self.direct.members.is_empty()
            && self.taken.providers.is_empty()
            && thread_storage.is_none()
            && kept.is_none()
        {
            return None;
        }
        Some(Box::new(Attachments {
            tiering: None,
            thread_storage,
            _exception_vtables: None,
            _providers: std::mem::take(&mut self.taken.providers),
            weight: library::weight_of(&self.direct.members),
            dependencies: std::mem::take(&mut self.direct.members),
            _shared_scope: self.shared_scope.take(),
            thread_instances: std::mem::take(&mut self.taken.thread_instances),
            _kept: kept,
        }))
    }
}

impl Environment for Scope<'_> {
    #[inline(always)]
    fn find(&mut self, name: Name<'_>) -> Result<Option<External>> {
        self.protects_pages |= name.bytes == b"mprotect";
        if let Some(bound) = self.bindings.and_then(|bindings| self.taken.bound(bindings, name)) {
            return Ok(Some(bound.external));
        }
        if self.sees_process
            && let Some(replacement) = library::loader_replacement_for(name.bytes)
        {
            return Ok(Some(replacement));
        }
        if let Some(replacement) = library::replacement_for(name.bytes) {
            return Ok(Some(replacement));
        }
        if self.sees_process
            && self.direct.members.is_empty()
            && let Some(address) = self.caches.process.get(name)
        {
            return Ok(Some(External::Address(address)));
        }
        self.find_visible(name).map_or_else(|| self.find_last(name), |found| Ok(Some(found)))
    }

    #[inline]
    fn has_dependencies(&self) -> bool {
        !self.direct.members.iter().all(Dependency::is_of_toolchain)
    }

    fn list_instances(&mut self, most: usize, visit: &mut dyn FnMut(Name<'_>)) -> bool {
        let Some(rest) = most.checked_sub(self.direct.estimated_names()) else { return false };
        let indirect = self.indirect.get_or_insert_with(|| Indirect::of(&self.direct.members)).listed();
        let Some(indirect) = indirect.filter(|list| list.estimated_names() <= rest) else { return false };
        self.direct.visit_names(visit);
        indirect.visit_names(visit);
        true
    }

    #[inline(always)]
    fn find_instance(&mut self, name: Name<'_>, own: WeakDefinition) -> Option<Instance> {
        if !self.direct.members.is_empty() {
            if let Some(found) = self.direct.find(
                name,
                #[inline(always)]
                |it| self.taken.instance_in(it, name, own),
            ) {
                return Some(found);
            }
            let direct = &self.direct.members;
            let indirect = self.indirect.get_or_insert_with(|| Indirect::of(direct));
            if let Some(found) = indirect.find(direct, name, |it| self.taken.instance_in(it, name, own)) {
                return Some(found);
            }
        }
        own.is_unique.then(|| self.find_in_process(name))?.map(|external| Instance { external, size: 0 })
    }

    #[inline]
    fn is_sibling(&self, name: Name<'_>) -> bool {
        self.bindings.is_some_and(|bindings| bindings.meanings.contains_key(name.bytes))
    }

    #[inline]
    fn has_overrides(&self) -> bool {
        self.bindings.is_some_and(|bindings| !bindings.meanings.is_empty())
    }

    fn find_override(&mut self, name: Name<'_>) -> Option<Override> {
        let instance = self.taken.bound(self.bindings?, name)?;
        match (self.bindings?.meanings.get(name.bytes)?, instance.external) {
            (&Meaning::Stub(address, _), _) => return Some(Override::Stub(address)),
            (Meaning::Symbol(library), External::ThreadLocal { .. }) => {
                self.taken.thread_instances.insert(name.bytes.into(), library.clone());
            }
            _ => {}
        }
        Some(Override::Instance(instance))
    }

    fn constant(&self, name: Name<'_>, address: u64) -> Option<Vec<u8>> {
        Library::constant(name, address).or_else(|| loader::exported_bytes(address))
    }
}
