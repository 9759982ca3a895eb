//! Code that is running in this process.
#![allow(unsafe_code)]

use std::borrow::Cow;
use std::ops::Range;

use jitcore_base::demangle;
use jitcore_base::error::{Error, ErrorKind, Result};
use jitcore_base::text;
use jitcore_blocks::{BlockId, CodeCache};
use jitcore_link::arch::{Arch, Host, STUB_SIZE};
use jitcore_link::symbols::SymbolKind;
use jitcore_platform::symbol_holding;
use jitcore_runtime::library::Library;
use jitcore_runtime::roots;

use super::code::{Annotation, AnnotationKind, Code, PartKind};
use super::cpu::Cpu;

impl<'a> Code<'a> {
    /// A linked function, with the library's symbols, imports and safepoints.
    ///
    /// # Errors
    /// If the library defines no such function, or its object did not record the function's size.
    pub fn of_function(library: &'a Library, name: impl AsRef<[u8]>) -> Result<Self> {
        let name = name.as_ref();
        let function = library.symbols().find(|symbol| symbol.name.to_bytes() == name).ok_or_else(|| {
            ErrorKind::NoSuchSymbol {
                library: text::printable(library.name()),
                symbols: vec![demangle::symbol(name)],
            }
        })?;
        if function.kind != SymbolKind::Function || function.size == 0 {
            return Err(Error::argument(format_args!(
                "'{}' is not a function of known size",
                demangle::symbol(name)
            )));
        }
        // SAFETY: the library keeps its code mapped, readable and unchanged for as long as it is borrowed.
        let mut code = unsafe { Self::in_process(function.address..function.address + function.size, 0..0) }?;
        code.annotations
            .extend(library.symbols().map(|found| symbol(found.address, found.size, found.name.to_bytes())));
        drop_repeats(&mut code.annotations);
        Ok(code)
    }

    /// A block as it is now, with its safepoints and the names of the blocks and functions that it leads to. Its
    /// outlined code is the cold part.
    ///
    /// # Safety
    /// While the result lives, the block is neither reclaimed nor patched.
    ///
    /// # Errors
    /// If the block no longer exists.
    pub unsafe fn of_block(cache: &'a CodeCache, block: BlockId) -> Result<Self> {
        let info = cache.block(block)?;
        // SAFETY: a block that is neither reclaimed nor patched stays readable and unchanged.
        let mut code = unsafe { Self::in_process(info.inline.clone(), info.outlined) }?;
        let listing = code.disassemble()?;
        let targets = listing.instructions().filter_map(|line| cache.block_at(line.target?));
        for other in targets.chain(cache.block_at(info.inline.start)) {
            let name = cache
                .block_name(other.id)
                .ok()
                .flatten()
                .unwrap_or_else(|| format!("block_{:x}", other.id.0).into());
            code.annotations.push(symbol(other.inline.start, other.inline.end - other.inline.start, name));
        }
        drop_repeats(&mut code.annotations);
        Ok(code)
    }

    /// Code in this process, with its registered safepoints and the names of the functions that it leads to.
    ///
    /// # Safety
    /// The addresses can be read, and do not change, for `'a`.
    ///
    /// # Errors
    /// If the two parts overlap.
    pub unsafe fn in_process(hot: Range<u64>, cold: Range<u64>) -> Result<Self> {
        let bytes = |range: &Range<u64>| match range.is_empty() {
            true => &[][..],
            // SAFETY: the range is `hot` or `cold`, which stay readable and unchanged for `'a`.
            false => unsafe {
                std::slice::from_raw_parts(range.start as *const u8, (range.end - range.start) as usize)
            },
        };
        let mut code =
            Self::new(Cpu::HOST, hot.start, bytes(&hot)).part(PartKind::Cold, cold.start, bytes(&cold));
        // Each name is a search, so a target is asked about once, and a branch within the code not at all.
        let mut asked = foldhash::HashSet::default();
        for line in code.disassemble()?.instructions() {
            let address = line.address + line.bytes.len() as u64;
            code.annotations.extend(roots::with_safepoint(address, |safepoint| {
                let (record, kind) = (safepoint.record, AnnotationKind::Safepoint);
                let frame = record.frame_size().map_or("variable".into(), |size| size.to_string());
                let text = format!("roots {}, frame {frame}", record.roots().len());
                Annotation { kind, address, size: 0, text: text.into_bytes().into() }
            }));
            let target = line.target.map(|target| if hot.contains(&target) { hot.start } else { target });
            code.annotations.extend(target.filter(|&target| asked.insert(target)).and_then(|target| {
                bound_name(hot.start, target).or_else(|| name_of(target)).or_else(|| name_of_entry(target))
            }));
        }
        drop_repeats(&mut code.annotations);
        Ok(code)
    }
}

fn symbol<'a>(address: u64, size: u64, name: impl Into<Cow<'a, [u8]>>) -> Annotation<'a> {
    Annotation { kind: AnnotationKind::Symbol, address, size, text: name.into() }
}

/// The linked function, or the process's symbol, that holds `address`.
fn name_of(address: u64) -> Option<Annotation<'static>> {
    let linked = roots::locate(address, |location| {
        location
            .function
            .map(|function| symbol(function.address, function.size, function.name.to_bytes().to_vec()))
    });
    linked.flatten().or_else(|| symbol_holding(address).map(|(start, name)| symbol(start, 0, name)))
}

/// The name by which the library that holds `user` knows `address`. The process has none for the version of `strlen`
/// that it chose, or for a variable that the host supplied.
fn bound_name(user: u64, address: u64) -> Option<Annotation<'static>> {
    let name = Library::with_owner_of(user, |library| library.name_bound_to(address).map(<[u8]>::to_vec))??;
    Some(symbol(address, 0, name))
}

/// `puts@plt` for a stub that leads to `puts`, and `puts@got` for a word that holds its address.
fn name_of_entry(address: u64) -> Option<Annotation<'static>> {
    let is_stub = linked_word(address)? == u64::from_le_bytes(Host::STUB);
    let (slot, suffix) = if is_stub { (address + STUB_SIZE as u64, "@plt") } else { (address, "@got") };
    let value = linked_word(slot).filter(|&value| value != 0)?;
    Some(symbol(address, 0, [&bound_name(slot, value)?.text, suffix.as_bytes()].concat()))
}

/// The word at `address`, if that is among a library's code, stubs and constants.
fn linked_word(address: u64) -> Option<u64> {
    // SAFETY: the library's memory stays mapped and readable during the visit, and an aligned word lies in one page.
    let read = |_: &Library| unsafe { (address as *const u64).read_volatile() };
    address.is_multiple_of(8).then(|| Library::with_owner_of(address, read))?
}

/// The same symbol is found once for each of its users.
fn drop_repeats(annotations: &mut Vec<Annotation<'_>>) {
    let mut seen = foldhash::HashSet::default();
    annotations.retain(|annotation| seen.insert((annotation.kind as u8, annotation.address)));
}
