//! One link, from inputs to a started library.

use std::io;

use bumpalo::Bump;

use super::inputs::{Input, Linkable, Opened};
use super::scope::Scope;
use super::scratch::{Scratch, with_scratch};
use super::{Engine, no_such_symbols};
use crate::arch::Host;
use crate::error::{Error, ErrorKind, Result};
use crate::library::{Contents, Library, StackMaps, announce};
use crate::link::{Layout, Link, Resolver, Startup, ThreadHome};
use crate::memory::{self, Allocation};
use crate::os::shared_pages::Backing;
use crate::process::tls::{ThreadStorage, Variable};

pub struct Request<'a> {
    pub name: &'a [u8],
    pub inputs: &'a [Input<'a>],
    pub imports: &'a [(&'a [u8], u64)],
    pub exports: &'a [&'a [u8]],
}

impl Engine {
    pub(crate) fn link(&self, request: &Request<'_>) -> Result<Library> {
        if request.name.is_empty() {
            return Err(Error::argument("the library's name is empty"));
        }
        // Constructors run after the working memory is handed back, so that a link inside one finds it.
        let (library, resolvers, startup) = with_scratch(|scratch| self.build(request, scratch))?;
        library.start(&resolvers, startup)?;
        Ok(library)
    }

    #[inline]
    fn build(
        &self,
        request: &Request<'_>,
        scratch: &mut Scratch,
    ) -> Result<(Library, Vec<Resolver>, Startup)> {
        let Scratch { arena, caches } = scratch;
        let mut scope = Scope::new(&self.options, caches);
        let mut opened = Opened::new(arena, self, request.inputs, &mut scope)?;
        opened.estimate.symbols += request.imports.len();
        opened.estimate.name_bytes += request.imports.iter().map(|(name, _)| name.len() + 1).sum::<usize>();

        let mut avoids_static_tls = false;
        let tools = &self.options.tools;
        let mut is_shown;
        let (mut link, layout, mut memory, resolvers, thread_storage) = loop {
            let mut link = Link::<Host>::new(arena, &opened.estimate, avoids_static_tls);
            resolve(&mut link, arena, request, &opened, &mut scope)?;
            is_shown = tools.shows(link.has_debug_info());
            let (layout, memory) = allocate(&mut link, &scope, tools.backing(is_shown))?;
            let resolvers = link.place(memory.code().start as u64, memory.data().start as u64);
            if layout.thread_block.size == 0 && link.thread_uses().is_empty() {
                break (link, layout, memory, resolvers, None);
            }
            if let Some(storage) = thread_storage(&mut link, &layout, &scope)? {
                break (link, layout, memory, resolvers, Some(storage));
            }
            // The second round asks for no static TLS, and so is the last.
            avoids_static_tls = true;
        };
        let (unwind, startup) =
            memory.fill(layout.stored, |code, data| Ok((link.emit(code, data)?, link.startup(code))))?;
        memory.add_frames(&unwind.frames, unwind.code_end as usize, unwind.eh_frame as usize);

        let stack_maps = link.has_stack_maps().then(|| StackMaps::of(&link, &memory)).transpose()?;
        let contents = Contents {
            stack_maps,
            _announcement: (is_shown || tools.profiles()).then(|| announce(tools, is_shown, &link, &memory)),
            symbols: link.take_symbols(),
            memory,
            attachments: scope.into_attachments(thread_storage),
        };
        Ok((Library::new(self.id, request.name, contents)?, resolvers, startup))
    }
}

#[inline]
fn resolve<'a>(
    link: &mut Link<'a, Host>,
    arena: &Bump,
    request: &Request<'_>,
    opened: &Opened<'a>,
    scope: &mut Scope<'_>,
) -> Result<()> {
    for &(name, address) in request.imports {
        link.import(name, address)?;
    }
    let exports = arena.alloc_slice_fill_iter(request.exports.iter().map(|name| link.require(name)));
    for linkable in &opened.linkables {
        match *linkable {
            Linkable::Object(object) => link.add_object(object)?,
            Linkable::Archive(archive) => link.add_archive(archive)?,
        }
    }
    link.bind(scope)?;
    let symbols = link.symbols();
    let mut missing = exports.iter().filter(|&&id| symbols.entries[id as usize].kind.is_none()).peekable();
    match missing.peek() {
        Some(_) => Err(no_such_symbols(request.name, missing.map(|&id| symbols.name(id)))),
        None => Ok(()),
    }
}

/// Where there is no room near the data that the code uses, the code is rewritten and goes elsewhere.
#[inline]
fn allocate(link: &mut Link<'_, Host>, scope: &Scope<'_>, backing: Backing) -> Result<(Layout, Allocation)> {
    for stay_near in [true, false] {
        let layout = link.lay_out(stay_near, scope)?;
        let Layout { ref window, code, data, zero_from, frames, .. } = layout;
        if let Some(memory) = Allocation::new(&memory::Request {
            window: window.clone(),
            code,
            data,
            zero_from,
            frames,
            backing,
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
