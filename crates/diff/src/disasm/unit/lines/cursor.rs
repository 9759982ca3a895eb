//! Working through one atom's instructions and data.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use jitcore_base::sort::Arrange;

use super::Builder;
use crate::disasm::cpu::{self, Cpu, Ending, Fields, Form, Pointee, Sweep, SweepUser};
use crate::disasm::unit::{Atom, Base, Origin, Reference, Section, Site, Target};

const DATA_LINE: usize = 16;

pub(super) struct Cursor<'c, 'd, 'a> {
    builder: &'c mut Builder<'d, 'a>,
    atom: &'c Atom,
    section: &'d Section<'a>,
    bytes: &'a [u8],
    /// The relocations from `offset` on.
    sites: &'d [Site],
    offset: usize,
    /// How far `is_table` has looked.
    surveyed: usize,
}

/// Drops the places before `start`, and gives the next.
fn first_from(places: &mut BinaryHeap<Reverse<usize>>, start: usize) -> Option<usize> {
    while places.peek()?.0 < start {
        places.pop();
    }
    places.peek().map(|place| place.0)
}

impl<'c, 'd, 'a> Cursor<'c, 'd, 'a> {
    pub fn new(
        builder: &'c mut Builder<'d, 'a>,
        atom: &'c Atom,
        section: &'d Section<'a>,
        bytes: &'a [u8],
    ) -> Self {
        Self {
            builder,
            atom,
            section,
            bytes,
            sites: section.sites_in(atom.start, bytes.len() as u64),
            offset: 0,
            surveyed: 0,
        }
    }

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
    pub fn add_data(&mut self, end: usize) {
        self.add_bytes(end, Form::Data);
    }

    fn add_bytes(&mut self, end: usize, form: Form) {
        while self.offset < end {
            let start = self.offset;
            self.builder.start_line(start, form);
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

    /// An instruction with no reference is its own shape. A copy of a fixed size needs no call.
    #[inline(always)]
    fn add_plain_shape(&mut self, range: Range<usize>) {
        let shapes = &mut self.builder.out.shapes;
        let end = shapes.len() + range.len();
        match self.bytes[range.start..].first_chunk::<16>().filter(|chunk| range.len() <= chunk.len()) {
            Some(chunk) => shapes.extend_from_slice(chunk),
            None => shapes.extend_from_slice(&self.bytes[range]),
        }
        shapes.truncate(end);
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

    /// Whether the bytes up to `end` are a table: nothing runs into them from the instruction `before`, and they
    /// cannot be the code that a computed jump leads to.
    #[cold]
    fn is_table(&mut self, before: Range<usize>, end: usize) -> bool {
        let (cpu, bytes) = (self.builder.draft.cpu, &self.bytes[before.end..end]);
        // Each byte is looked at once.
        if std::mem::replace(&mut self.surveyed, end) >= end
            || cpu::ending(cpu, &self.bytes[before]) != Ending::Stops
        {
            return false;
        }
        cpu::is_plainly_data(cpu, bytes)
            || end == self.bytes.len() && cpu::ending(cpu, bytes) == Ending::RunsOn
    }

    /// The offset of an address in the atom's section, if it lies in that. No stub does.
    #[inline]
    fn own_offset(&self, address: u64) -> Option<u64> {
        Some(address.wrapping_sub(self.section.address?)).filter(|&offset| offset < self.section.size)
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
                if let Some(offset) = self.own_offset(address) {
                    return Some(Target::in_section(self.atom.section, offset));
                }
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
                Pointee::Relative(address) if self.own_offset(address).is_none() => {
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
        // What else lies ahead: where branches lead, and the places whose addresses are taken.
        let (mut targets, mut labels) = (BinaryHeap::new(), BinaryHeap::new());
        let mut previous = 0;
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
            if !labels.is_empty() && first_from(&mut labels, start) == Some(start) {
                let end = first_from(&mut targets, start).unwrap_or(len).min(next_data);
                if self.is_table(previous..start, end) {
                    self.add_data(end);
                    continue;
                }
            }
            let decoded = sweep.decode(start);
            let end = start + decoded.len;
            if decoded.form == Form::Unknown {
                self.add_bytes(first_from(&mut targets, end).unwrap_or(len).min(next_data), Form::Unknown);
                continue;
            }
            if decoded.form == Form::Data || end > next_data {
                self.add_data(end.min(next_data));
                continue;
            }
            previous = start;
            self.builder.start_line(start, decoded.form);
            if decoded.form == Form::Instruction
                && decoded.pointer.is_none()
                && self.sites.first().is_none_or(|site| self.site_offset(site) >= end)
            {
                self.add_plain_shape(start..end);
            } else {
                let first = self.builder.out.references.len();
                let fields = self.add_references(&sweep, &decoded);
                sweep.shape(&self.bytes[start..end], &fields, &mut self.builder.out.shapes);
                for reference in &self.builder.out.references[first..] {
                    let place = reference.target.offset as u64;
                    let ahead = relative(place);
                    if reference.target.base != Base::Section(self.atom.section)
                        || !(end..len).contains(&ahead)
                    {
                        continue;
                    }
                    match reference.width {
                        0 if sweep.is_branch() => targets.push(Reverse(ahead)),
                        0 => labels.push(Reverse(ahead)),
                        width => data.push(Reverse((ahead, relative(place.saturating_add(width.into()))))),
                    }
                }
            }
            self.offset = end;
        }
    }
}
