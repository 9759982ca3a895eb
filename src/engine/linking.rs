//! One link, from inputs to a started library.

use std::cell::Cell;
use std::io;

use bumpalo::Bump;
use jitcore_base::demangle;
use jitcore_base::error::{Error, ErrorKind, Result};
use jitcore_base::room::check_shortage;
use jitcore_link::arch::Host;
use jitcore_link::link::{Layout, Link, Startup, ThreadHome};
use jitcore_link::symbols::SymbolId;
use jitcore_platform::pages;
use jitcore_platform::shared_pages::Backing;
use jitcore_runtime::library::{Contents, Library, StackMaps, announce};
use jitcore_runtime::memory::{self, Allocation};
use jitcore_runtime::process::shared_state::SharedState;
use jitcore_runtime::process::tls::{ThreadStorage, Variable};

use super::inputs::{Input, Linkable, Opened};
use super::scope::Scope;
use super::scratch::{Scratch, with_scratch};
use super::{Engine, no_such_symbols};

pub struct Request<'a> {
    pub name: &'a [u8],
    pub inputs: &'a [Input<'a>],
    pub imports: &'a [(&'a [u8], u64)],
    pub exports: &'a [Export<'a>],
}

/// A name that the library must define.
pub struct Export<'a> {
    pub name: &'a [u8],
    /// The link fills this in.
    pub symbol: Cell<SymbolId>,
}

impl<'a> Export<'a> {
    #[inline]
    pub fn new(name: &'a [u8]) -> Self {
        Self { name, symbol: Cell::new(0) }
    }
}

impl Engine {
    /// # Safety
    /// As for [`LibraryBuilder::link`](super::LibraryBuilder::link).
    #[doc(hidden)]
    #[allow(unsafe_code)]
    pub unsafe fn link(&self, request: &Request<'_>) -> Result<Library> {
        if request.name.is_empty() {
            return Err(Error::argument("the library's name is empty"));
        }
        check_shortage()?;
        // Constructors run after the working memory is handed back, so that a link inside one finds it.
        let (library, startup) = with_scratch(|Scratch { arena, caches }| {
            let mut scope = Scope::new(&self.options, caches);
            let mut opened = Opened::new(arena, self, request.inputs.len());
            opened.add_all(request.inputs, &mut scope)?;
            for name in request
                .imports
                .iter()
                .map(|import| import.0)
                .chain(request.exports.iter().map(|export| export.name))
            {
                opened.estimate.symbols += 1;
                opened.estimate.name_bytes += name.len() + 1;
            }
            self.build(request, arena, &opened, &mut scope, false)
        })?;
        library.start(startup)?;
        Ok(library)
    }

    #[inline(never)]
    fn build<'a>(
        &self,
        request: &Request<'_>,
        arena: &'a Bump,
        opened: &Opened<'a>,
        scope: &mut Scope<'_>,
        avoids_static_tls: bool,
    ) -> Result<(Library, Option<Box<Startup>>)> {
        let mut link = Link::<Host>::new(arena, &opened.estimate, avoids_static_tls);
        resolve(&mut link, request, opened, scope)?;
        let tools = &self.options.tools;
        let is_shown = tools.shows(link.has_debug_info());
        // A library that makes its code writable needs the private view that a debugger does.
        let (layout, mut memory) =
            allocate(&mut link, scope, tools.backing(is_shown || scope.protects_pages))?;
        link.place(memory.code().start as u64, memory.data().start as u64);
        let mut storage = None;
        if layout.thread_block.size != 0 || !link.thread_uses().is_empty() {
            storage = thread_storage(&mut link, &layout, scope)?;
            if storage.is_none() {
                drop((link, memory));
                // This round asks for no static TLS, and so is the last.
                return self.build(request, arena, opened, scope, true);
            }
        }
        let (unwind, startup) = memory.fill(|code, data| Ok((link.emit(code, data)?, link.startup(code))))?;
        memory.add_frames(&unwind.frames, unwind.code_end as usize, unwind.eh_frame as usize);

        let stack_maps = if link.has_stack_maps() { Some(StackMaps::of(&link, &memory)?) } else { None };
        let contents = Contents {
            stack_maps,
            _announcement: (is_shown || tools.profiles()).then(|| announce(tools, is_shown, &link, &memory)),
            symbols: link.take_symbols(),
            memory,
            attachments: scope.take_attachments(storage),
        };
        Ok((Library::new(self.id, request.name, contents)?, startup))
    }
}

#[inline]
fn resolve<'a>(
    link: &mut Link<'a, Host>,
    request: &Request<'_>,
    opened: &Opened<'a>,
    scope: &mut Scope<'_>,
) -> Result<()> {
    for &(name, address) in request.imports {
        link.import(name, address)?;
    }
    request.exports.iter().for_each(|export| export.symbol.set(link.require(export.name)));
    for linkable in &opened.linkables {
        match linkable {
            Linkable::Object(object) => link.add_object(object)?,
            Linkable::Archive(archive) => link.add_archive(archive)?,
        }
    }
    link.bind(scope)?;
    if scope.shared_states != 0 {
        refuse_divided_state(link, scope.shared_states)?;
    }
    let is_missing =
        |export: &&Export<'_>| link.symbols().entries[export.symbol.get() as usize].kind.is_none();
    if request.exports.iter().any(|export| is_missing(&export)) {
        return Err(no_such_symbols(
            request.name,
            request.exports.iter().filter(is_missing).map(|export| export.name),
        ));
    }
    Ok(())
}

#[inline(never)]
fn refuse_divided_state(link: &Link<'_, Host>, states: u8) -> Result<()> {
    for state in SharedState::ALL.into_iter().filter(|&state| states >> state as u8 & 1 != 0) {
        let defined = |name: &&'static str| Some((name.as_bytes(), link.exporter_of(name.as_bytes())?));
        let Some((name, input)) = state.names().iter().find_map(defined) else { continue };
        let symbols = link.symbols();
        let outside = (0..).zip(&symbols.entries).filter(|(_, entry)| entry.kind.is_none());
        let user =
            outside.map(|(id, _)| symbols.name(id)).find(|name| SharedState::behind(name) == Some(state));
        let [name, user] = [name, user.unwrap_or_default()].map(demangle::symbol);
        return Err(Error::input(
            input,
            format_args!(
                "it defines '{name}', but '{user}' lies outside the library and would keep using the process's; {}",
                state.remedy()
            ),
        ));
    }
    Ok(())
}

/// Where there is no room near the data that the code uses, the code is rewritten and goes elsewhere.
#[inline]
fn allocate(link: &mut Link<'_, Host>, scope: &Scope<'_>, backing: Backing) -> Result<(Layout, Allocation)> {
    if scope.protects_pages {
        link.separate_pages(pages::size() as u64);
    }
    for stay_near in [true, false] {
        let layout = link.lay_out(stay_near, scope)?;
        let Layout { ref window, code, instructions, data, zero_from, frames, .. } = layout;
        if let Some(memory) = Allocation::new(&memory::Request {
            window: window.clone(),
            code,
            instructions,
            data,
            zero_from,
            frames,
            backing,
            owns_pages: scope.protects_pages,
        })? {
            return Ok((layout, memory));
        }
    }
    let cause = io::Error::other("the low 2 GiB of the address space have no room; compile with -fPIC");
    Err(Error::system("place code that is not position-independent", cause))
}

/// `None` means that the link must be done again without static TLS.
#[cold]
fn thread_storage(
    link: &mut Link<'_, Host>,
    layout: &Layout,
    scope: &Scope<'_>,
) -> Result<Option<ThreadStorage>> {
    let uses = link.thread_uses().iter().map(|used| match used.home {
        ThreadHome::Own { offset } => Some((Variable::Own { offset }, used.needs)),
        ThreadHome::Outside { token } => Some((scope.thread_variable(token)?, used.needs)),
    });
    let uses: Vec<_> = (uses.collect::<Option<_>>())
        .ok_or_else(|| ErrorKind::Internal("a dependency's thread-local variable has no storage".into()))?;
    let Some((storage, locations)) =
        ThreadStorage::new(&link.thread_template()?, layout.thread_block, &uses)?
    else {
        return Ok(None);
    };
    link.thread_uses().iter_mut().zip(locations).for_each(|(used, location)| used.location = location);
    Ok(Some(storage))
}
