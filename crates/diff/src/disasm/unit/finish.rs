//! The passes that turn a draft into a unit, in order.

use std::fmt::Display;

use jitcore_base::error::{Error, Result};
use jitcore_base::room::check_room;
use jitcore_base::sort::Arrange;

use super::{Base, Content, Draft, Section, Unit, carve, identity, layouts, lines, margins, pieces, tables};
use crate::disasm::cpu::Cpu;

impl<'a> Draft<'a> {
    pub fn finish(mut self, label: impl Display) -> Result<Unit<'a>> {
        check_room(self.working_bytes())?;
        for section in &mut self.sections {
            section.sites.arrange_by(|site| site.offset);
        }
        self.frames.arrange_by(|&start| start);
        let mut carving = carve::carve(&mut self);
        let mut decoded = lines::Decoded::new(&self);
        decoded.add_atoms(&self, &mut carving, true);
        if !self.is_placed && self.cpu != Cpu::Wasm32 {
            tables::restore(&mut self, &carving.atoms, &decoded);
        }
        let cuts = pieces::divide(&self, &mut carving, &decoded.references);
        layouts::add(&self, &mut carving, &decoded.references, &cuts, &mut decoded.pages);
        decoded.add_atoms(&self, &mut carving, false);
        let lines::Decoded { lines, shapes, references, .. } = decoded;
        let Self { cpu, is_placed, names, linkages, sections, .. } = self;
        let mut unit = Unit {
            cpu,
            is_placed,
            is_laid_out: is_placed || sections.iter().any(|section| section.address.is_some()),
            names,
            linkages,
            sections,
            code_order: 0,
            atoms: carving.atoms,
            starts: Vec::new(),
            lines,
            shapes,
            references,
            texts: Default::default(),
        };
        identity::resolve(&mut unit);
        unit.check_name_uses(label)?;
        margins::settle(&mut unit);
        identity::identify(&mut unit);
        margins::record_order(&mut unit);
        margins::record_surroundings(&mut unit);
        for section in &mut unit.sections {
            section.sites = Vec::new();
            // A linked file is listed as an object is, without its addresses.
            section.address = section.address.filter(|_| is_placed);
        }
        Ok(unit)
    }

    /// About the most memory that the unit takes while it is made.
    fn working_bytes(&self) -> usize {
        const ATOM: usize = 384;
        let of_section = |section: &Section<'_>| {
            let len = section.bytes.len();
            section.sites.len() * ATOM / 2
                + match section.content {
                    Content::Code => 32 * len,
                    Content::Records(size) => 4 * len + len / size as usize * ATOM,
                    Content::Slots => len / 8 * ATOM,
                    Content::Strings(_) => 4 * len + memchr::memchr_iter(0, section.bytes).count() * ATOM,
                    _ => 4 * len,
                }
        };
        (self.definitions.len() + self.attachments.len()) * 2 * ATOM
            + self.sections.iter().map(of_section).sum::<usize>()
    }
}

impl Unit<'_> {
    /// A name is hashed, compared and printed at each use, and a use takes only a few bytes of the input.
    fn check_name_uses(&self, label: impl Display) -> Result<()> {
        const PER_USE: usize = 1 << 10;
        const SPARE: usize = 32 << 20;
        if self.names.iter().all(|name| name.len() <= PER_USE) {
            return Ok(());
        }
        let referred = self.references.iter().filter_map(|reference| match reference.target.base {
            Base::Name(name) => Some(name),
            Base::Atom(atom) => Some(self.atom(atom).name),
            _ => None,
        });
        let bytes =
            referred.chain(self.atoms.iter().map(|atom| atom.name)).map(|name| self.name(name).len() as u64);
        // C++ has functions that call little else than names of many kilobytes.
        let limit = SPARE + PER_USE * (self.lines.len() + self.references.len());
        Error::check_limit(format_args!("the length of the names used in {label}"), bytes.sum(), limit as u64)
    }
}
