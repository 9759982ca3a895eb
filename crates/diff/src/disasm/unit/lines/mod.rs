//! Turning atoms into lines.

mod cursor;

use jitcore_base::sort::Arrange;
use jitcore_platform::pages::prefer_huge;

use self::cursor::Cursor;
use super::carve::Carving;
use super::{Aim, Atom, Base, Content, Draft, Line, Origin, Reference, Section, Site, Target};
use crate::disasm::cpu::{self, Cpu, Ending, Form};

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
            lines: large_vec(code / 3 + data / 8),
            shapes: large_vec(code + code / 8 + data),
            references: large_vec(code / 16),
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

fn large_vec<T>(capacity: usize) -> Vec<T> {
    let mut vec = Vec::with_capacity(capacity);
    prefer_huge(vec.spare_capacity_mut());
    vec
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
            let mut cursor = Cursor::new(self, atom, section, bytes);
            if is_code {
                let address = section.address.unwrap_or(0).wrapping_add(atom.start);
                cpu::sweep(draft.cpu, bytes, address, section.address.map(|_| &entries[..]), cursor);
            } else {
                cursor.add_data(bytes.len());
            }
            let is_instruction = |line: &&Line| line.form == Form::Instruction;
            atom.instructions = self.out.lines[first as usize..].iter().filter(is_instruction).count() as u32;
            if let Some(next) = is_code.then(|| self.continuation(atom, first)).flatten() {
                let target = Some(Target::in_section(atom.section, next));
                self.add_property(bytes.len(), b".continues", target);
            }
            if bytes.is_empty() && atom.size > 0 {
                self.add_property(0, format!(".zero {}", atom.size).as_bytes(), None);
            }
            if atom.properties != Draft::NO_NAME {
                self.add_property(bytes.len(), &draft.names[atom.properties as usize], None);
            }
            for property in carving.properties.get(&id).into_iter().flatten() {
                self.add_property(bytes.len(), property.text.as_bytes(), property.target);
            }
            // A constant is compared through its users, and compilers differ on whether it joins their group.
            if section.group.is_some() && !atom.is_constant {
                self.add_property(bytes.len(), b".comdat", section.group);
            }
            atom.lines = first..self.out.lines.len() as u32;
        }
    }

    /// Where the code that follows starts, if the function whose lines start at `first` runs on into it.
    fn continuation(&self, atom: &Atom, first: u32) -> Option<u64> {
        /// No alignment of code is larger.
        const LONGEST_PADDING: u64 = 4096;
        let (draft, section, end) =
            (self.draft, &self.draft.sections[atom.section as usize], atom.start + atom.size);
        let is_last = match self.ending(atom, first)? {
            Ending::Stops => true,
            Ending::Calls => draft.is_compiled(atom),
            Ending::RunsOn => false,
        };
        if draft.is_placed || is_last {
            return None;
        }
        let after = section.slice(end, LONGEST_PADDING.min(section.size - end));
        Some(end + cpu::leading_padding(draft.cpu, after) as u64).filter(|&next| next < section.size)
    }

    /// `None` if the function is empty or ends in data.
    fn ending(&self, atom: &Atom, first: u32) -> Option<Ending> {
        let (cpu, lines) = (self.draft.cpu, &self.out.lines[first as usize..]);
        let references = &self.out.references[lines.first()?.first_reference as usize..];
        let mut rest = self.draft.sections[atom.section as usize].slice(atom.start, atom.size);
        for line in lines.iter().rev() {
            let (before, instruction) = rest.split_at(line.offset as usize);
            if line.form != Form::Instruction {
                return None;
            }
            if !cpu::is_nop(cpu, instruction) {
                let nops = atom.start + rest.len() as u64..atom.start + atom.size;
                let leads_to_nops = |reference: &Reference| {
                    let place = reference.target.anchor();
                    place.is_some_and(|(section, at, _)| section == atom.section && nops.contains(&at))
                };
                let runs_on = !nops.is_empty() && references.iter().any(leads_to_nops);
                return Some(if runs_on { Ending::RunsOn } else { cpu::ending(cpu, instruction) });
            }
            rest = before;
        }
        Some(Ending::RunsOn)
    }

    #[inline]
    fn start_line(&mut self, offset: usize, form: Form) {
        let (shape_start, first_reference) = (self.out.shapes.len() as u32, self.out.references.len() as u32);
        self.out.lines.push(Line { offset: offset as u32, shape_start, first_reference, form });
    }

    fn add_property(&mut self, offset: usize, text: &[u8], target: Option<Target>) {
        self.start_line(offset, Form::Property);
        self.out.shapes.extend_from_slice(text);
        let reference = |target| Reference {
            at: offset as u32,
            size: 0,
            width: 0,
            kind: None,
            is_direct: true,
            aim: Aim::Exact,
            target,
        };
        self.out.references.extend(target.map(reference));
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
