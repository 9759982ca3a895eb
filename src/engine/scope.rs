//! Where a link looks for the symbols that its own inputs lack.

use std::ffi::CString;

use jitcore_base::error::Result;
use jitcore_link::link::{Environment, External};
use jitcore_link::symbols::{Name, SymbolKind};
use jitcore_platform::loader::{self, SharedObject};
use jitcore_runtime::library::{self, Attachments, Library};
use jitcore_runtime::process::runtime;
use jitcore_runtime::process::shared_library::SharedLibrary;
use jitcore_runtime::process::shared_state::SharedState;
use jitcore_runtime::process::symbols::Export;
use jitcore_runtime::process::tls::{ThreadStorage, Variable};

use super::Options;
use super::scratch::Caches;

pub enum Dependency {
    Library(Library),
    Shared(SharedLibrary),
}

/// A thread-local variable outside the library; a token is its place in a list of these.
enum ThreadImport {
    InLibrary { dependency: usize, offset: u64 },
    Exported { address: u64 },
}

pub struct Scope<'a> {
    pub dependencies: Vec<Dependency>,
    pub sees_process: bool,
    /// A bit for each [`SharedState`] that an outside function relies on.
    pub shared_states: u8,
    /// The library calls `mprotect`, perhaps on its own memory.
    pub protects_pages: bool,
    options: &'a Options,
    caches: &'a mut Caches,
    providers: Vec<SharedObject>,
    thread_imports: Vec<ThreadImport>,
}

impl<'a> Scope<'a> {
    #[inline]
    pub fn new(options: &'a Options, caches: &'a mut Caches) -> Self {
        caches.exports.doubt();
        Self {
            dependencies: Vec::new(),
            sees_process: false,
            shared_states: 0,
            protects_pages: false,
            options,
            caches,
            providers: Vec::new(),
            thread_imports: Vec::new(),
        }
    }

    #[inline(never)]
    fn find_visible(&mut self, name: Name<'_>) -> Option<External> {
        for (position, dependency) in self.dependencies.iter().enumerate() {
            match dependency {
                Dependency::Library(library) => match library.export(name) {
                    Some(entry) if entry.kind == Some(SymbolKind::ThreadLocal) => {
                        return Some(self.thread_local(ThreadImport::InLibrary {
                            dependency: position,
                            offset: entry.address,
                        }));
                    }
                    Some(entry) => return Some(External::Address(entry.address)),
                    None => {}
                },
                Dependency::Shared(shared) => {
                    if let Some(export) = shared.find(name) {
                        return Some(self.accept(export));
                    }
                }
            }
        }
        let Caches { process, exports, .. } = self.caches;
        let export = self.sees_process.then(|| process.get_or_find(name, |name| exports.find(name)))??;
        Some(self.accept(export))
    }

    /// Looks among the functions that compilers call on their own, and then asks the host.
    #[inline(never)]
    fn find_last(&mut self, name: Name<'_>) -> Option<External> {
        if let Some(export) = self.caches.runtime.get_or_find(name, runtime::find) {
            return Some(self.accept(export));
        }
        let resolver = self.options.resolver.as_deref()?;
        self.caches.exports.doubt();
        resolver(&CString::new(name.bytes).ok()?).map(External::Address)
    }

    #[inline]
    fn accept(&mut self, export: Export) -> External {
        if let Some(provider) = export.keep_loaded
            && !self.providers.iter().any(|known| std::ptr::eq(known.link_map(), provider.link_map()))
        {
            self.providers.push(provider);
        }
        if export.is_thread_local {
            return self.thread_local(ThreadImport::Exported { address: export.address });
        }
        External::Address(export.address)
    }

    #[cold]
    fn thread_local(&mut self, import: ThreadImport) -> External {
        self.thread_imports.push(import);
        External::ThreadLocal { token: self.thread_imports.len() as u64 - 1 }
    }

    /// The variable that `token` stands for.
    pub fn thread_variable(&self, token: u64) -> Option<Variable<'_>> {
        Some(match self.thread_imports.get(token as usize)? {
            &ThreadImport::InLibrary { dependency, offset } => match &self.dependencies[dependency] {
                Dependency::Library(library) => {
                    Variable::InLibrary { storage: library.thread_storage()?, offset }
                }
                Dependency::Shared(_) => return None,
            },
            &ThreadImport::Exported { address } => Variable::Exported { address },
        })
    }

    /// Everything that the new library must keep alive.
    #[inline]
    pub fn take_attachments(&mut self, thread_storage: Option<ThreadStorage>) -> Option<Box<Attachments>> {
        if self.dependencies.is_empty() && self.providers.is_empty() && thread_storage.is_none() {
            return None;
        }
        let mut attachments = Box::new(Attachments {
            thread_storage,
            _providers: std::mem::take(&mut self.providers),
            ..Attachments::default()
        });
        for dependency in self.dependencies.drain(..) {
            match dependency {
                Dependency::Library(library) => attachments.dependencies.push(library),
                Dependency::Shared(shared) => attachments.shared_libraries.push(shared),
            }
        }
        Some(attachments)
    }
}

impl Environment for Scope<'_> {
    #[inline(always)]
    fn find(&mut self, name: Name<'_>) -> Result<Option<External>> {
        if self.sees_process
            && let Some(lookup) = library::lookup_with_inputs(name.bytes)
        {
            return Ok(Some(lookup));
        }
        if let Some(replacement) = library::replacement_for(name.bytes) {
            return Ok(Some(replacement));
        }
        self.protects_pages |= name.bytes == b"mprotect";
        if let Some(state) = SharedState::behind(name.bytes) {
            self.shared_states |= 1 << state as u8;
        }
        if self.sees_process
            && self.dependencies.is_empty()
            && let Some(address) = self.caches.process.get(name)
        {
            return Ok(Some(External::Address(address)));
        }
        Ok(self.find_visible(name).or_else(|| self.find_last(name)))
    }

    fn find_unique(&mut self, name: Name<'_>) -> Result<Option<External>> {
        Ok(self.find_visible(name))
    }

    fn constant(&self, name: Name<'_>, address: u64) -> Option<Vec<u8>> {
        let in_dependency = self.dependencies.iter().find_map(|dependency| match dependency {
            Dependency::Library(library) => library.constant(name, address),
            Dependency::Shared(_) => None,
        });
        in_dependency.or_else(|| loader::exported_bytes(address))
    }
}
