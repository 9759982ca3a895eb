//! Turning atoms into lines.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::carve::{Carving, Property};
use super::{Aim, Atom, Base, Content, Draft, Line, Origin, Reference, Section, Site, Target};
use crate::disasm::cpu::{self, Cpu, Fields, Form, Pointee, Sweep, SweepUser};
use crate::disasm::sort::Arrange;

const DATA_LINE: usize = 16;

/// The lines of the atoms that have been added.
#[derive(Default)]
pub struct Decoded {
    pub lines: Vec<Line>,
    pub shapes: Vec<u8>,
    pub references: Vec<Reference>,
    /// The pages that code reaches into at offsets that could not be followed.
    pub pages: Vec<u64>,
}

impl Decoded {
    pub fn new(draft: &Draft<'_>) -> Self {
        let bytes = |is_code| {
            let sections =
                draft.sections.iter().filter(|section| (section.content == Content::Code) == is_code);
            sections.map(|section| section.bytes.len()).sum::<usize>()
        };
        let (code, data) = (bytes(true), bytes(false));
        Self {
            lines: Vec::with_capacity(code / 3 + data / 8),
            shapes: Vec::with_capacity(code + code / 8 + data),
            references: Vec::with_capacity(code / 16),
            pages: Vec::new(),
        }
    }

    /// Adds the lines of every atom of code, or of every other.
    pub fn add_atoms(&mut self, draft: &Draft<'_>, carving: &mut Carving, is_code: bool) {
        let mut builder = Builder::new(draft, std::mem::take(self));
        builder.add_atoms(carving, is_code);
        *self = builder.out;
    }

    pub fn references_of(&self, atom: &Atom) -> &[Reference] {
        let first = |line: u32| {
            self.lines.get(line as usize).map_or(self.references.len(), |line| line.first_reference as usize)
        };
        &self.references[first(atom.lines.start)..first(atom.lines.end)]
    }
}

struct Builder<'d, 'a> {
    draft: &'d Draft<'a>,
    /// The sections that have addresses, in order: start, end and index.
    placed: Vec<(u64, u64, u32)>,
    out: Decoded,
}

impl<'d, 'a> Builder<'d, 'a> {
    fn new(draft: &'d Draft<'a>, out: Decoded) -> Self {
        let sections = || (0..).zip(&draft.sections);
        let extent = |(index, section): (u32, &Section<'_>)| {
            section.address.map(|start| (start, start.saturating_add(section.size), index))
        };
        let mut placed: Vec<_> = sections().filter_map(extent).collect();
        placed.arrange_by(|&entry| entry);
        Self { draft, placed, out }
    }

    fn add_atoms(&mut self, carving: &mut Carving, is_code: bool) {
        let entries = if is_code { entries(self.draft) } else { Vec::new() };
        for (id, atom) in (0..).zip(&mut carving.atoms).filter(|(_, atom)| atom.is_code == is_code) {
            let first = self.out.lines.len() as u32;
            let draft = self.draft;
            let section = &draft.sections[atom.section as usize];
            let bytes = section.slice(atom.start, atom.size);
            let mut cursor = Cursor {
                builder: self,
                atom,
                section,
                bytes,
                sites: section.sites_in(atom.start, bytes.len() as u64),
                offset: 0,
            };
            if is_code {
                let address = section.address.unwrap_or(0).wrapping_add(atom.start);
                cpu::sweep(draft.cpu, bytes, address, section.address.map(|_| &entries[..]), cursor);
            } else {
                cursor.add_data(bytes.len());
            }
            if bytes.is_empty() && atom.size > 0 {
                self.add_property(
                    0,
                    &Property {
                        text: format!(".zero {}", atom.size).into(),
                        name: Draft::NO_NAME,
                        target: None,
                    },
                );
            }
            for property in carving.properties.get(&id).into_iter().flatten() {
                self.add_property(bytes.len(), property);
            }
            atom.lines = first..self.out.lines.len() as u32;
        }
    }

    #[inline]
    fn start_line(&mut self, offset: usize, form: Form) {
        let (shape_start, first_reference) = (self.out.shapes.len() as u32, self.out.references.len() as u32);
        self.out.lines.push(Line { offset: offset as u32, shape_start, first_reference, form });
    }

    fn add_property(&mut self, offset: usize, property: &Property) {
        self.start_line(offset, Form::Property);
        self.out.shapes.extend_from_slice(property.text.as_bytes());
        self.out.shapes.extend_from_slice(&self.draft.names[property.name as usize]);
        let reference = |target| Reference {
            at: offset as u32,
            size: 0,
            width: 0,
            kind: None,
            is_direct: true,
            aim: Aim::Exact,
            target,
        };
        self.out.references.extend(property.target.map(reference));
    }

    /// The place in the buffer's own parts at `address`, or at the end of one.
    fn locate(&self, address: u64) -> Option<Target> {
        let &(start, end, section) =
            self.placed[..self.placed.partition_point(|&(start, ..)| start <= address)].last()?;
        (address <= end).then(|| Target::in_section(section, address - start))
    }

    /// A buffer at address 0 has not been placed, so small numbers are not addresses in it.
    fn locate_number(&self, number: u64) -> Option<Target> {
        self.locate(number).filter(|target| target.offset as u64 != number)
    }

    /// `width` bytes are accessed at `target`, if that is known.
    #[inline]
    fn aim(&self, target: Target, width: u8, origin: Origin) -> Aim {
        let Base::Section(section) = target.base else { return Aim::Exact };
        match (self.draft.sections[section as usize].content, origin) {
            (Content::Pool | Content::Variables, Origin::Page) => Aim::Page,
            (Content::Pool | Content::Variables, _) if width == 0 && !self.draft.is_placed => Aim::Loose,
            _ => Aim::Exact,
        }
    }

    /// Where a relocation leads, once its addend is `correction` more.
    fn target_of(&self, site: &Site, correction: i64) -> Target {
        let target = site.target.plus(correction);
        if target.base == Base::Absolute && self.draft.is_placed {
            self.locate_number(target.offset as u64).unwrap_or(target)
        } else {
            target
        }
    }
}

/// The addresses in a buffer's code that its other parts or its relocations lead to, in order.
/// Only AArch64 needs these, to know where a register may not hold what the code before put there.
fn entries(draft: &Draft<'_>) -> Vec<u64> {
    let mut entries = Vec::new();
    for section in draft.sections.iter().filter(|_| draft.is_placed && draft.cpu == Cpu::AArch64) {
        let targets = section.sites.iter().map(|site| site.target);
        entries.extend(
            targets.filter(|target| target.base == Base::Absolute).map(|target| target.offset as u64),
        );
        if let (Content::Code, Some(address)) = (section.content, section.address) {
            entries.extend(cpu::aarch64_exits(section.bytes, address));
        }
    }
    entries.arrange_by(|&address| address);
    entries
}

/// Works through one atom.
struct Cursor<'c, 'd, 'a> {
    builder: &'c mut Builder<'d, 'a>,
    atom: &'c Atom,
    section: &'d Section<'a>,
    bytes: &'a [u8],
    /// The relocations from `offset` on.
    sites: &'d [Site],
    offset: usize,
}

impl<'d> Cursor<'_, 'd, '_> {
    #[inline]
    fn site_offset(&self, site: &Site) -> usize {
        (site.offset - self.atom.start) as usize
    }

    #[inline]
    fn take_site_before(&mut self, end: usize) -> Option<&'d Site> {
        let (site, rest) = self.sites.split_first().filter(|(site, _)| self.site_offset(site) < end)?;
        self.sites = rest;
        Some(site)
    }

    /// Adds data up to `end`, or just past it if a relocation lies across it. Each relocated value gets a line.
    fn add_data(&mut self, end: usize) {
        while self.offset < end {
            let start = self.offset;
            self.builder.start_line(start, Form::Data);
            let mut line_end = start;
            while let Some(site) = self.take_site_before(line_end.max(start + 1)) {
                let at = self.site_offset(site);
                let size = usize::from(site.size).min(self.bytes.len() - at);
                line_end = line_end.max(at + size);
                let target =
                    self.builder.target_of(site, if site.origin == Origin::Table { -(at as i64) } else { 0 });
                let (kind, is_direct) = (Some(site.kind), false);
                self.builder.out.references.push(Reference {
                    at: at as u32,
                    size: size as u8,
                    width: 0,
                    kind,
                    is_direct,
                    aim: self.builder.aim(target, 0, site.origin),
                    target,
                });
            }
            if line_end == start {
                let next_site = self.sites.first().map_or(end, |site| self.site_offset(site));
                line_end = end.min(next_site).min(start + DATA_LINE);
                self.builder.out.shapes.extend_from_slice(&self.bytes[start..line_end]);
            }
            self.offset = line_end;
        }
    }

    /// Whether a relocation shows that a value starts here, and not an instruction.
    #[inline]
    fn is_at_relocated_value(&self) -> bool {
        let is_value = |site: &Site| match self.builder.draft.cpu {
            Cpu::X86_64 => site.size > 0,
            Cpu::AArch64 => site.size > 4,
            Cpu::Wasm32 => false,
        };
        self.sites.first().is_some_and(|site| self.site_offset(site) == self.offset && is_value(site))
    }

    fn pointer_target(&mut self, pointee: Pointee) -> Option<Target> {
        let draft = self.builder.draft;
        match pointee {
            Pointee::Page(page) => {
                self.builder.out.pages.push(page);
                self.pointer_target(Pointee::Relative(page))
            }
            Pointee::PageOf(address) => self.pointer_target(Pointee::Relative(address)),
            Pointee::Relative(address) if self.section.address.is_some() => {
                let stub = || draft.stubs.get(&address).map(|stub| stub.target);
                Some(stub().or_else(|| self.builder.locate(address)).unwrap_or(Target::absolute(address)))
            }
            Pointee::Relative(offset) => {
                (offset <= self.section.size).then(|| Target::in_section(self.atom.section, offset))
            }
            Pointee::Absolute(number) => self.builder.locate_number(number).filter(|_| draft.is_placed),
            Pointee::Function(index) => draft.functions.get(index as usize).copied(),
            Pointee::Type(index) => draft.types.get(index as usize).copied(),
        }
    }

    /// Adds the references of the instruction at `offset`, and gives the operands that they stand for.
    fn add_references(&mut self, sweep: &impl Sweep, decoded: &cpu::Decoded) -> Fields {
        let (start, mut fields) = (self.offset, Fields::new());
        let first = self.builder.out.references.len();
        let width = sweep.access_width();
        while let Some(site) = self.take_site_before(start + decoded.len) {
            let at = self.site_offset(site) - start;
            // A relocation hides only a whole operand, never an opcode or a register.
            let size = Some(sweep.field_size(at))
                .filter(|&size| site.size == 0 || size == site.size.into())
                .unwrap_or(0);
            fields.extend((size > 0).then_some(at..at + size));
            let correction = if site.origin == Origin::NextInstruction { decoded.len - at } else { 0 };
            let target = self.builder.target_of(site, correction as i64);
            let (kind, is_direct) = (Some(site.kind), site.is_direct);
            self.builder.out.references.push(Reference {
                at: (start + at) as u32,
                size: size as u8,
                width,
                kind,
                is_direct,
                aim: self.builder.aim(target, width, site.origin),
                target,
            });
        }
        if let Some(pointer) = &decoded.pointer
            && !fields.iter().any(|field| field.contains(&pointer.at))
            && let Some(target) = self.pointer_target(pointer.to)
        {
            let (at, size) = (pointer.at, sweep.field_size(pointer.at));
            fields.insert(fields.partition_point(|field| field.start < at), at..at + size);
            let kind = match pointer.to {
                Pointee::Relative(address) => {
                    self.builder.draft.stubs.get(&address).and_then(|stub| stub.relocation)
                }
                _ => None,
            };
            let reference = Reference {
                at: (start + at) as u32,
                size: size as u8,
                width,
                kind,
                is_direct: kind.is_none(),
                aim: self.builder.aim(
                    target,
                    width,
                    if let Pointee::PageOf(_) = pointer.to { Origin::Page } else { Origin::None },
                ),
                target,
            };
            self.builder.out.references.push(reference);
            self.builder.out.references[first..].arrange_by(|reference| reference.at);
        }
        fields
    }
}

impl SweepUser for Cursor<'_, '_, '_> {
    fn run(mut self, mut sweep: impl Sweep) {
        let (base, len) = (self.atom.start, self.bytes.len());
        let marked = &self.section.data[self.section.data.partition_point(|data| data.end <= base)..];
        let relative = |offset: u64| offset.saturating_sub(base).min(len as u64) as usize;
        // What lies ahead and is data: what the object marks so, and the literals that the code loads.
        let mut data: BinaryHeap<Reverse<(usize, usize)>> =
            (marked.iter().take_while(|data| relative(data.start) < len))
                .map(|data| Reverse((relative(data.start), relative(data.end))))
                .collect();
        while self.offset < len {
            let start = self.offset;
            let next_data = data.peek().map_or(len, |next| next.0.0);
            if next_data <= start {
                self.add_data(data.pop().map_or(start, |next| next.0.1));
                continue;
            }
            if self.is_at_relocated_value() {
                self.add_data(start + 1);
                continue;
            }
            let decoded = sweep.decode(start);
            let end = start + decoded.len;
            if decoded.form == Form::Data || end > next_data {
                self.add_data(end.min(next_data));
                continue;
            }
            self.builder.start_line(start, decoded.form);
            let mut fields = Fields::new();
            if decoded.pointer.is_some()
                || self.sites.first().is_some_and(|site| self.site_offset(site) < end)
            {
                let first = self.builder.out.references.len();
                fields = self.add_references(&sweep, &decoded);
                for reference in &self.builder.out.references[first..] {
                    if reference.width > 0 && reference.target.base == Base::Section(self.atom.section) {
                        let literal = reference.target.offset as u64;
                        let literal =
                            (relative(literal), relative(literal.saturating_add(reference.width.into())));
                        data.extend((end..len).contains(&literal.0).then_some(Reverse(literal)));
                    }
                }
            }
            sweep.shape(&self.bytes[start..end], &fields, &mut self.builder.out.shapes);
            self.offset = end;
        }
    }
}
