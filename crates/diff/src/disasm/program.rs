//! Objects, divided into functions and data.

use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use jitcore_base::demangle;
use jitcore_base::error::Result;
use jitcore_base::text;

use super::cpu::Cpu;
use super::files::{Files, is_wasm};
use super::instruction::{Columns, Instruction};
use super::listing::Listing;
use super::printer::Printer;
use super::read::elf::source::SourceMap;
use super::unit::{AtomId, Identity, Unit};
use super::{parallel, read};

/// Told how many steps are done and how many there are, from any thread.
pub type Progress<'p> = &'p (dyn Fn(usize, usize) + Sync);

/// The functions and data in some [`Files`].
pub struct Program<'a> {
    pub(crate) objects: Vec<Object<'a>>,
    pub(crate) files: &'a Files,
}

pub(crate) struct Object<'a> {
    pub name: &'a [u8],
    pub unit: Unit<'a>,
    pub bytes: &'a [u8],
    pub source: OnceLock<SourceMap>,
}

/// A function or a data symbol.
#[derive(Clone, Copy)]
pub struct Item<'a> {
    pub(crate) object: &'a Object<'a>,
    pub(crate) atom: AtomId,
}

impl<'a> Program<'a> {
    /// Decodes every object, on all cores.
    ///
    /// # Errors
    /// If an object is damaged, or is for another CPU than the three that are known.
    pub fn new(files: &'a Files, progress: Progress<'_>) -> Result<Self> {
        Self::read(files, false, progress)
    }

    /// As [`new`](Self::new), but a function's unwind rules are a part of it.
    ///
    /// # Errors
    /// As for `new`, and if an unwind table is damaged.
    pub fn with_unwind_rules(files: &'a Files, progress: Progress<'_>) -> Result<Self> {
        Self::read(files, true, progress)
    }

    fn read(files: &'a Files, keeps_unwind_rules: bool, progress: Progress<'_>) -> Result<Self> {
        let done = AtomicUsize::new(0);
        let objects = parallel::map(
            &files.members,
            1,
            || (),
            |(), member| {
                let bytes = files.bytes(member);
                let draft = match is_wasm(bytes) {
                    true => read::wasm::read(bytes, member.label()),
                    false => read::elf::read(bytes, member.label(), keeps_unwind_rules),
                };
                let unit = draft?.finish(member.label())?;
                progress(done.fetch_add(1, Relaxed) + 1, files.members.len());
                Ok(Object { name: &member.name, unit, bytes, source: OnceLock::new() })
            },
        );
        Ok(Self { objects: objects.into_iter().collect::<Result<_>>()?, files })
    }

    /// The CPUs that its objects are for.
    pub fn cpus(&self) -> Vec<Cpu> {
        let is_used = |&cpu: &Cpu| self.objects.iter().any(|object| object.unit.cpu == cpu);
        [Cpu::X86_64, Cpu::AArch64, Cpu::Wasm32].into_iter().filter(is_used).collect()
    }

    /// Its functions and data symbols, object by object. A constant with no name of its own is left to its users.
    pub fn items(&self) -> impl Iterator<Item = Item<'_>> {
        self.objects.iter().flat_map(Object::items)
    }
}

impl Object<'_> {
    pub fn items(&self) -> impl Iterator<Item = Item<'_>> {
        let atoms = (0..)
            .zip(&self.unit.atoms)
            .filter(|(_, atom)| matches!(atom.identity, Identity::Named | Identity::Unnamed));
        atoms.map(|(atom, _)| Item { object: self, atom })
    }
}

impl<'a> Item<'a> {
    /// As the linker spells it. Code or data that no symbol covers has its section's name.
    pub fn symbol(&self) -> &'a [u8] {
        self.object.unit.name(self.object.unit.atom(self.atom).name)
    }

    /// Demangled, and safe to print.
    pub fn name(&self) -> String {
        demangle::readable(self.symbol())
    }

    /// Which object of an archive or a folder holds it, safe to print. It is empty for a lone object.
    pub fn object(&self) -> String {
        text::printable(self.object.name)
    }

    /// Whether it is code.
    pub fn is_function(&self) -> bool {
        self.object.unit.atom(self.atom).is_code
    }

    /// Its size, with any cold part.
    pub fn bytes(&self) -> u64 {
        let unit = &self.object.unit;
        unit.parts(self.atom).fold(0, |sum, part| sum.saturating_add(unit.atom(part).size))
    }

    /// How many instructions it has, with any cold part.
    pub fn instructions(&self) -> u64 {
        let unit = &self.object.unit;
        unit.parts(self.atom).map(|part| u64::from(unit.atom(part).instructions)).sum()
    }

    /// Its lines, with addresses counted from its start.
    ///
    /// # Errors
    /// If there is no memory for them.
    pub fn disassemble(&self) -> Result<Listing> {
        let unit = &self.object.unit;
        Printer::default().list(unit, &unit.parts(self.atom).collect::<Vec<_>>())
    }
}

/// Lists items without keeping their lines. It reuses its decoders from one item to the next.
#[derive(Default)]
pub struct Lister(Printer<'static>);

impl Lister {
    /// Visits each line that [`Item::disassemble`] would give.
    pub fn visit(&mut self, item: Item<'_>, mut visit: impl FnMut(&Instruction<'_>)) {
        let unit = &item.object.unit;
        for part in unit.parts(item.atom) {
            unit.atom(part).lines.clone().for_each(|line| visit(&self.0.print(unit, part, line)));
        }
    }

    /// Appends the text of that [`Listing`].
    pub fn push_listing(&mut self, item: Item<'_>, text: &mut String) {
        let unit = &item.object.unit;
        let lines = unit.parts(item.atom).map(|part| unit.atom(part)).flat_map(|atom| {
            atom.lines.clone().map(move |line| (unit.offset(line).into(), unit.line_bytes(atom, line).len()))
        });
        let columns = Columns::new(lines);
        self.visit(item, |line| columns.push_line(line, text));
    }

    /// Maps `items` in order, on all cores.
    pub fn map<R: Send>(items: &[Item<'_>], work: impl Fn(&mut Self, Item<'_>) -> R + Sync) -> Vec<R> {
        parallel::map(items, 8, Self::default, |lister, &item| work(lister, item))
    }
}
