//! One link, from inputs to a started library.

use std::cell::Cell;
use std::io;

use bumpalo::Bump;
use jitcore_base::error::{Error, Result};
use jitcore_base::room::check_shortage;
use jitcore_link::arch::{Host, ThreadLocal};
use jitcore_link::link::{Bound, Emitted, Environment, Inputs, LaidOut, Layout, Placed, Startup};
use jitcore_link::symbols::SymbolId;
use jitcore_platform::pages;
use jitcore_platform::shared_pages::Backing;
use jitcore_platform::tls::StaticBlock;
use jitcore_runtime::library::{
    Contents, ExceptionVtables, Library, StackMaps, UNLISTED, announce, refuse_divided_state,
};
use jitcore_runtime::memory::{self, Allocation};
use jitcore_runtime::process::tls::{self, ThreadStorage};

use super::inputs::{Input, Linkable, Opened};
use super::scope::Scope;
use super::scratch::{Scratch, with_scratch};
use super::{Bindings, Engine, no_such_symbols};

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
        let (library, startup) = self.link_unstarted(request, None)?;
        library.start(startup)?;
        Ok(library)
    }

    /// Links a library that no name finds, and leaves it to the caller to start.
    pub(crate) fn link_modules(
        &self,
        name: &[u8],
        inputs: &[Input<'_>],
        bindings: &Bindings<'_>,
    ) -> Result<(Library, Option<Box<Startup>>)> {
        self.link_unstarted(&Request { name, inputs, imports: &[], exports: &[] }, Some(bindings))
    }

    /// Constructors run after the working memory is handed back, so that a link inside one finds it.
    #[inline(never)]
    fn link_unstarted(
        &self,
        request: &Request<'_>,
        bindings: Option<&Bindings<'_>>,
    ) -> Result<(Library, Option<Box<Startup>>)> {
        with_scratch(|Scratch { arena, caches }| {
            let mut scope = Scope::new(&self.options, caches);
            bindings.map_or(Ok(()), |bindings| scope.add_bindings(bindings))?;
            let mut opened = Opened::new(arena, self, request.inputs.len());
            opened.add_all(request.inputs, &mut scope)?;
            scope.open_shared()?;
            for name in request
                .imports
                .iter()
                .map(|import| import.0)
                .chain(request.exports.iter().map(|export| export.name))
            {
                opened.estimate.symbols += 1;
                opened.estimate.name_bytes += name.len() + 1;
            }
            self.build(request, arena, &opened, &mut scope, Some(StaticBlock::room()))
        })
    }

    #[inline(never)]
    fn build<'a>(
        &self,
        request: &Request<'_>,
        arena: &'a Bump,
        opened: &Opened<'a>,
        scope: &mut Scope<'_>,
        static_tls_room: Option<u64>,
    ) -> Result<(Library, Option<Box<Startup>>)> {
        let mut inputs = Inputs::<Host>::new(arena, &opened.estimate);
        add_inputs(&mut inputs, request, opened)?;
        let mut bound = Bound::new(inputs, scope, static_tls_room)?;
        let replaces_state = refuse_divided_state(&bound, scope.has_dependencies() || scope.has_overrides())?;
        let exception_vtables = if replaces_state { ExceptionVtables::new(&mut bound, scope)? } else { None };
        check_exports(&bound, request)?;

        let tools = &self.options.tools;
        let is_shown = tools.shows(bound.has_debug_info());
        // A library that makes its code writable needs the private view that a debugger does.
        let backing = tools.backing(is_shown || scope.protects_pages);
        let part_align = if scope.protects_pages { pages::size() as u64 } else { 1 };
        let mut laid_out = LaidOut::new(bound, scope, part_align)?;
        let mut memory = match allocate(laid_out.layout(), scope, backing)? {
            Some(memory) => memory,
            None => {
                // There is no room near the data that the code uses, so the code is rewritten and goes elsewhere.
                laid_out = laid_out.away_from_outside_data(scope)?;
                allocate(laid_out.layout(), scope, backing)?.ok_or_else(no_low_addresses)?
            }
        };
        let placed = Placed::new(laid_out, memory.code().start as u64, memory.data().start as u64);

        let (mut storage, mut locations) = (None, Vec::new());
        if placed.thread_block().size != 0 || placed.thread_uses().len() != 0 {
            let Some(found) = thread_storage(&placed, scope)? else {
                drop((placed, memory));
                // This round asks for no static TLS, and so is the last.
                return self.build(request, arena, opened, scope, None);
            };
            (storage, locations) = (Some(found.0), found.1);
        }
        let (startup, emitted) = memory.fill(|code, data| {
            let emitted = Emitted::new(&placed, &locations, code, data)?;
            Ok((emitted.startup(code), emitted))
        })?;
        memory.add_frames(emitted.frames, emitted.code_end as usize);

        let stack_maps =
            if emitted.has_stack_maps() { Some(StackMaps::of(&emitted, &memory)?) } else { None };
        let announcement =
            (is_shown || tools.profiles()).then(|| announce(tools, is_shown, &emitted, &memory));
        let mut contents = Contents {
            stack_maps,
            _announcement: announcement,
            symbols: placed.into_symbols(),
            memory,
            attachments: scope.take_attachments(storage),
        };
        if let Some(vtables) = exception_vtables {
            vtables.finish(&contents.symbols);
            contents.attachments.get_or_insert_default()._exception_vtables = Some(vtables);
        }
        if !opened.first_tiers.is_empty() {
            crate::tiering::attach(request.name, &opened.first_tiers, *tools, &mut contents)?;
        }
        let engine = if scope.has_bindings() { UNLISTED } else { self.id };
        Ok((Library::new(engine, request.name, contents)?, startup))
    }
}

#[inline]
fn add_inputs<'a>(inputs: &mut Inputs<'a, Host>, request: &Request<'_>, opened: &Opened<'a>) -> Result<()> {
    for &(name, address) in request.imports {
        inputs.import(name, tls::replacement_for(name).unwrap_or(address))?;
    }
    request.exports.iter().for_each(|export| export.symbol.set(inputs.require(export.name)));
    for linkable in &opened.linkables {
        match linkable {
            Linkable::Object(object) => inputs.add_object(object)?,
            Linkable::Archive(archive) => inputs.add_archive(archive)?,
        }
    }
    Ok(())
}

#[inline]
fn check_exports(link: &Bound<'_, Host>, request: &Request<'_>) -> Result<()> {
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

/// `None` means that the layout's window has no room.
#[inline]
fn allocate(layout: &Layout, scope: &Scope<'_>, backing: Backing) -> Result<Option<Allocation>> {
    let &Layout { ref window, code, instructions, data, zero_from, frames, .. } = layout;
    Allocation::new(&memory::Request {
        window: window.clone(),
        code,
        instructions,
        data,
        zero_from,
        frames,
        backing,
        owns_pages: scope.protects_pages,
    })
}

#[cold]
fn no_low_addresses() -> Error {
    let cause = io::Error::new(
        io::ErrorKind::OutOfMemory,
        "the low 2 GiB of the address space have no room; compile with -fPIC",
    );
    Error::system("place code that is not position-independent", cause)
}

/// `None` means that the link must be done again without static TLS.
#[cold]
fn thread_storage(
    link: &Placed<'_, Host>,
    scope: &Scope<'_>,
) -> Result<Option<(ThreadStorage, Vec<ThreadLocal>)>> {
    let uses: Vec<_> = link.thread_uses().collect();
    ThreadStorage::new(link.thread_template()?, link.thread_block(), &uses, |token| {
        scope.thread_variable(token)
    })
}
