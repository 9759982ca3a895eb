//! Thread-local storage for linked code.
//!
//! A library's variables lie in a [`Module`], of which each thread gets a block at its first access. That costs the link
//! a slot number and a copy of the template. Only the sections that local-exec or initial-exec code reaches go to static
//! TLS, and where that has no room the linker rewrites such code to call descriptors.

mod descriptor;
mod get_addr;
mod heap;
mod module;
mod static_part;
mod threads;

use std::sync::Arc;

use jitcore_base::error::{Error, ErrorKind, Result};
use jitcore_link::arch::{Extent, Needs, ThreadLocal};
use jitcore_link::link::{ThreadHome, ThreadUse};
use jitcore_platform::tls::{self, Exported};

use self::module::Module;
use self::static_part::StaticPart;
use self::threads::Threads;

/// A library's variables, and what its code needs to reach those of others.
pub struct ThreadStorage {
    /// `None` if the library has no variables of its own.
    module: Option<Arc<Module>>,
    static_part: Option<StaticPart>,
    /// What the library's descriptors point to.
    _arguments: Vec<descriptor::Argument>,
}

/// A thread-local variable outside the library.
#[derive(Clone, Copy)]
pub enum Variable<'a> {
    InLibrary {
        storage: &'a ThreadStorage,
        offset: u64,
    },
    /// A shared object's, by the address that the dynamic loader gave the calling thread.
    Exported {
        address: u64,
    },
    /// By what `__tls_get_addr` takes, so only general-dynamic code can use it.
    Indexed([u64; 2]),
}

/// Where a variable lies in every thread.
enum Location<'a> {
    /// Local-dynamic code still adds the `offset` in its library's block to where that would start.
    Static {
        from_thread_pointer: u64,
        offset: u64,
    },
    InModule {
        module: &'a Arc<Module>,
        offset: u64,
    },
    InSharedObject {
        number: u64,
        offset: u64,
    },
}

/// What linked code gets in place of `__tls_get_addr`, whoever else offers one: no other knows its modules.
#[inline]
pub fn replacement_for(name: &[u8]) -> Option<u64> {
    (name == b"__tls_get_addr").then_some(get_addr::get_addr as *const () as u64)
}

impl ThreadStorage {
    /// Gives every thread a block that starts as `template`, and says where each of the `uses` is. `outside` gives the
    /// variable that a token stands for.
    ///
    /// `None` means that some variable is wanted in static TLS, and cannot be there. The code must then use descriptors.
    pub fn new<'a>(
        template: Vec<u8>,
        block: Extent,
        uses: &[ThreadUse],
        outside: impl Fn(u64) -> Option<Variable<'a>>,
    ) -> Result<Option<(Self, Vec<ThreadLocal>)>> {
        let threads = Threads::get().map_err(refusal)?;
        let mut static_part = None;
        if let Some(plan) = static_part::Plan::of(uses, block) {
            let Some(part) = plan.fill(&template).map_err(refusal)? else { return Ok(None) };
            static_part = Some(part);
        }
        let has_block = block.size > 0 || uses.iter().any(|used| matches!(used.home, ThreadHome::Own { .. }));
        let module = has_block.then(|| Arc::new(Module::new(threads, template, block)));
        let storage = Self { module, static_part, _arguments: Vec::new() };

        // Descriptors point into this, so it must never grow.
        let descriptors = uses.iter().filter(|used| used.needs.contains(Needs::THREAD_DESCRIPTOR));
        let mut arguments = Vec::with_capacity(descriptors.count());
        let mut located = Vec::with_capacity(uses.len());
        for used in uses {
            let location = match used.home {
                ThreadHome::Own { offset, section } => storage
                    .location(offset, storage.static_part.as_ref().and_then(|it| it.of_use(section, offset))),
                ThreadHome::Outside { token } => outside(token)
                    .filter(|it| {
                        !matches!(it, Variable::Indexed(_)) || !used.needs.contains(Needs::THREAD_DESCRIPTOR)
                    })
                    .and_then(Variable::location),
            };
            let location = location
                .ok_or_else(|| ErrorKind::Internal("a thread-local variable has no storage".into()))?;
            if used.needs.contains(Needs::THREAD_STATIC) && !matches!(location, Location::Static { .. }) {
                return Ok(None);
            }
            let mut at = location.for_relocations();
            if used.needs.contains(Needs::THREAD_DESCRIPTOR) {
                at.descriptor = location.descriptor(threads, &mut arguments);
            }
            located.push(at);
        }
        Ok(Some((Self { _arguments: arguments, ..storage }, located)))
    }

    fn location(&self, offset: u64, in_static_part: Option<u64>) -> Option<Location<'_>> {
        Some(match in_static_part {
            Some(from_thread_pointer) => Location::Static { from_thread_pointer, offset },
            None => Location::InModule { module: self.module.as_ref()?, offset },
        })
    }

    /// The calling thread's instance of the variable at `offset`, or 0 if there is no memory for it.
    #[cold]
    pub fn address(&self, offset: u64) -> u64 {
        let address = match (Variable::InLibrary { storage: self, offset }).location() {
            Some(Location::Static { from_thread_pointer, .. }) => {
                Some(tls::thread_pointer().wrapping_add(from_thread_pointer))
            }
            _ => self.module.as_ref().and_then(|module| Some(module.block()?.wrapping_add(offset))),
        };
        address.unwrap_or(0)
    }
}

impl<'a> Variable<'a> {
    fn location(self) -> Option<Location<'a>> {
        match self {
            Self::InLibrary { storage, offset } => {
                storage.location(offset, storage.static_part.as_ref().and_then(|part| part.of_offset(offset)))
            }
            Self::Indexed([number, offset]) => Some(Location::InSharedObject { number, offset }),
            Self::Exported { address } => Some(match Exported::at(address)? {
                Exported::Static(from_thread_pointer) => Location::Static { from_thread_pointer, offset: 0 },
                Exported::Dynamic { module, offset } => Location::InSharedObject { number: module, offset },
            }),
        }
    }
}

impl Location<'_> {
    fn for_relocations(&self) -> ThreadLocal {
        let (module, offset, from_thread_pointer) = match *self {
            Self::Static { from_thread_pointer, offset } => (
                get_addr::in_static_tls(from_thread_pointer.wrapping_sub(offset)),
                offset,
                from_thread_pointer,
            ),
            Self::InModule { module, offset } => (Arc::as_ptr(module) as u64, offset, 0),
            Self::InSharedObject { number, offset } => (number, offset, 0),
        };
        ThreadLocal { module, offset, from_thread_pointer, ..ThreadLocal::NONE }
    }

    /// `arguments` must have room for one more.
    fn descriptor(&self, threads: &'static Threads, arguments: &mut Vec<descriptor::Argument>) -> [u64; 2] {
        let (module, offset) = match *self {
            Self::Static { from_thread_pointer, .. } => return descriptor::for_static(from_thread_pointer),
            Self::InModule { module, offset } => (module.clone(), offset),
            Self::InSharedObject { number, offset } => {
                (Arc::new(Module::for_shared_object(threads, number)), offset)
            }
        };
        arguments.push(descriptor::Argument::new(module, offset));
        arguments[arguments.len() - 1].descriptor()
    }
}

#[cold]
fn refusal(message: String) -> Error {
    ErrorKind::Loader { action: "set up thread-local storage".into(), message }.into()
}
