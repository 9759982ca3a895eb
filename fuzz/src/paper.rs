//! Every pass of a link, at made-up addresses.

use std::hint::black_box;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use bumpalo::Bump;
use jitcore_base::error::{Error, Result};
use jitcore_link::arch::{Arch, Extent, ThreadLocal};
use jitcore_link::input::{Archive, Format, Label, MemberSource, Object, Storage};
use jitcore_link::link::{
    Bound, Emitted, Environment, Estimate, External, Inputs, Instance, LaidOut, Placed, WeakDefinition,
};
use jitcore_link::symbols::Name;

/// Larger outputs are laid out but not written. tests/limits covers them.
const LARGEST_WRITTEN: u64 = 4 << 20;
/// A library with one of these sections has code that runs when it is linked or disposed of.
const SECTIONS_THAT_RUN: [&str; 5] = [".init", ".fini", ".preinit", ".ctors", ".dtors"];

#[derive(Clone, Copy, PartialEq)]
pub enum Outcome {
    Inert,
    WouldRun,
    TooLarge,
}

pub fn link_on_paper<A: Arch>(
    inputs: &[Vec<u8>],
    path: Option<&Path>,
    stay_near: bool,
    mut outside: Outside,
) -> Result<Outcome> {
    let arena = &Bump::new();
    let mut link = Inputs::<A>::new(arena, &Estimate { objects: 2, ..Estimate::default() });
    for bytes in inputs {
        let label = Label::default();
        if Format::of(bytes) == Format::Archive {
            link.add_archive(arena.alloc(Archive::parse(
                arena,
                Storage::Memory(bytes),
                label,
                path,
                A::MACHINE,
                arena.alloc(outside),
            )?))?;
        } else {
            link.add_object(&Object::parse(bytes, label, A::MACHINE)?)?;
        }
    }
    let mut link = LaidOut::new(Bound::new(link, &mut outside, stay_near.then_some(u64::MAX))?, &outside, 1)?;
    if !stay_near {
        link = link.away_from_outside_data(&outside)?;
    }
    let layout = link.layout().clone();
    if layout.code.size.max(layout.zero_from).max(layout.thread_block.size) > LARGEST_WRITTEN {
        return Ok(Outcome::TooLarge);
    }
    let mut space = Extent { size: layout.window.start.clamp(1 << 20, 1 << 56), align: 1 };
    let placed = Placed::new(link, space.append(layout.code), space.append(layout.data));
    black_box(placed.thread_template()?);
    let locations: Vec<_> = placed.thread_uses().map(|_| ThreadLocal::NONE).collect();
    let [mut code, mut data] = [layout.code.size, layout.zero_from].map(|size| vec![0; size as usize]);
    let link = Emitted::new(&placed, &locations, &mut code, &mut data)?;
    let frames = link.frames;
    assert!(frames.len() <= layout.frames);
    assert!(frames.iter().all(|frame| frame.function().max(frame.entry()) < code.len()));
    let resolvers = link.startup(&code).unwrap_or_default().resolvers;
    assert!(resolvers.iter().all(|resolver| resolver.slot < space.size));
    black_box((link.map_sections()?, link.function_table()));
    black_box((link.symbol_files(&code).count(), link.named_code()));
    black_box(placed.into_symbols());

    let is_named = |name: &&str| inputs.iter().any(|it| memchr::memmem::find(it, name.as_bytes()).is_some());
    let would_run = !resolvers.is_empty() || SECTIONS_THAT_RUN.iter().any(is_named);
    Ok(if would_run { Outcome::WouldRun } else { Outcome::Inert })
}

/// A process in which a name's length and last letter decide what it is.
#[derive(Clone, Copy)]
pub struct Outside {
    pub has_dependencies: bool,
}

impl Environment for Outside {
    fn find(&mut self, name: Name<'_>) -> Result<Option<External>> {
        let addresses = [0x7f00_0000_1000, 0x5500_0000_2000, 0x7f00_0000_3000, 0x40_0000];
        let address = addresses[name.bytes.len() % addresses.len()];
        Ok(match name.bytes {
            [] | [.., b'q' | b'w'] | [.., b'@', _] => None,
            b"atexit" => Some(External::WithLibrary { function: address, argument: 2 }),
            [b'_', b'Z', b'S', b't', b'1', b'1' | b'5', b'_', ..] | [.., b'z'] => {
                Some(External::ThreadLocal { token: 0 })
            }
            _ => Some(External::Address(address)),
        })
    }

    fn has_dependencies(&self) -> bool {
        self.has_dependencies
    }

    fn find_instance(&mut self, name: Name<'_>, _own: WeakDefinition) -> Option<Instance> {
        let external =
            self.find(name).ok()?.filter(|_| self.has_dependencies && name.bytes.len().is_multiple_of(2))?;
        Some(Instance { external, size: name.bytes.len() as u64 })
    }

    fn constant(&self, name: Name<'_>, _address: u64) -> Option<Vec<u8>> {
        (!name.bytes.len().is_multiple_of(3)).then(|| name.bytes.to_vec())
    }
}

impl MemberSource for Outside {
    fn identify(&self, path: &Path) -> Option<(u64, u64)> {
        path.metadata().ok().map(|file| (file.dev(), file.ino()))
    }

    fn read<'a>(&self, arena: &'a Bump, path: &Path) -> Result<Option<&'a [u8]>> {
        let bytes = std::fs::read(path).map_err(|cause| Error::input(path.display(), cause))?;
        Ok(Some(arena.alloc_slice_copy(&bytes)))
    }

    fn compile_bitcode(&self, _bitcode: &[u8], label: Label<'_>) -> Result<Vec<u8>> {
        Err(Error::input(label, "parsing bitcode is LLVM's job"))
    }
}
