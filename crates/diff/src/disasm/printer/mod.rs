//! Spelling a unit's lines.

mod values;

use std::fmt::Write;
use std::ops::Range;

use jitcore_base::demangle;
use jitcore_base::error::Result;
use jitcore_base::sort::Arrange;

use self::values::{push_atom, push_name, push_number, separate, spell_data, spell_property};
use super::code::{Annotation, AnnotationKind, Code};
use super::cpu::{Cpu, Form, Spelled, Speller, Spelling, Substitute};
use super::instruction::{Instruction, push_byte};
use super::listing::Listing;
use super::read;
use super::unit::{Atom, AtomId, Base, Identity, Linkage, Reference, Target, Unit};

#[derive(Default)]
pub struct Printer<'a> {
    speller: Speller,
    /// By kind, then address.
    annotations: Vec<&'a Annotation<'a>>,
    name: String,
    texts: Texts,
}

/// Those of the last line printed.
#[derive(Default)]
struct Texts {
    mnemonic: String,
    operands: String,
    comment: String,
    label: String,
}

impl<'a> Printer<'a> {
    pub fn new(annotations: &'a [Annotation<'a>]) -> Self {
        let mut annotations: Vec<_> = annotations.iter().collect();
        annotations.arrange_by(|annotation| (annotation.kind, annotation.address));
        Self { annotations, ..Self::default() }
    }

    pub fn list(&mut self, unit: &Unit<'_>, atoms: &[AtomId]) -> Result<Listing> {
        let count = atoms.iter().map(|&atom| unit.atom(atom).lines.len()).sum();
        let mut listing = Listing::with_capacity(count)?;
        for &atom in atoms {
            for line in unit.atom(atom).lines.clone() {
                listing.push(&self.print(unit, atom, line))?;
            }
        }
        Ok(listing)
    }

    pub fn print<'p>(&'p mut self, unit: &'p Unit<'_>, id: AtomId, line: u32) -> Instruction<'p> {
        let (atom, form, references) = (unit.atom(id), unit.form(line), unit.references(line..line + 1));
        let bytes = unit.line_bytes(atom, line);
        let mut texts = std::mem::take(&mut self.texts);
        let out = &mut texts;
        for text in [&mut out.mnemonic, &mut out.operands, &mut out.comment, &mut out.label] {
            text.clear();
        }
        let offset = u64::from(unit.offset(line)) + if unit.is_placed { atom.start } else { 0 };
        let address = unit.section_of(atom).address.unwrap_or(0) + offset;

        // An operand with no relocation already shows where it leads, in a buffer and within a function.
        let is_plain = |reference: &Reference| {
            reference.kind.is_none()
                && (unit.is_placed || reference.target.base == Base::Atom(id) && unit.cpu != Cpu::Wasm32)
        };
        let named = references.first().filter(|reference| !is_plain(reference));
        let mut name = std::mem::take(&mut self.name);
        name.clear();
        named.inspect(|reference| self.push_target(unit, reference.target, &mut name));
        let spelled = match form {
            Form::Property => spell_property(unit.shape(line..line + 1), &name, out),
            Form::Data | Form::Unknown => {
                spell_data(bytes, named.filter(|reference| reference.size > 0).map(|_| &*name), out)
            }
            _ => {
                let substitute = named.map(|reference| Substitute {
                    at: (reference.at - unit.offset(line)) as usize,
                    name: &name,
                });
                let Texts { mnemonic, operands, .. } = out;
                self.speller.spell(
                    unit.cpu,
                    form,
                    Spelling { bytes, address, substitute, mnemonic, operands },
                )
            }
        };
        self.name = name;
        if spelled == Spelled::No {
            out.mnemonic.push_str(".inst");
            match unit.cpu {
                Cpu::X86_64 => bytes.iter().for_each(|&byte| push_byte(byte, &mut out.operands)),
                _ => push_number(bytes, &mut out.operands),
            }
        }
        for (index, reference) in references.iter().enumerate() {
            let is_shown = index == 0 && spelled == Spelled::WithSubstitute
                || is_plain(reference)
                    && reference.width == 0
                    && self.is_unremarkable(unit, id, reference.target, out);
            self.comment_on(unit, reference, is_shown, &mut out.comment);
        }
        self.annotate(unit, atom, line, address..address + bytes.len() as u64, out);
        self.texts = texts;
        let Texts { mnemonic, operands, comment, label } = &self.texts;
        Instruction {
            part: atom.section as usize,
            offset,
            address,
            bytes,
            mnemonic,
            operands,
            comment,
            label,
            target: references.iter().find_map(|reference| unit.address_of(reference.target)),
            is_data: form != Form::Instruction || spelled == Spelled::No,
        }
    }

    /// Whether the operands show the target's address, and there is no name for it.
    fn is_unremarkable(&self, unit: &Unit<'_>, id: AtomId, target: Target, out: &Texts) -> bool {
        (target.base == Base::Atom(id) || target.base == Base::Absolute)
            && !out.operands.contains("rip")
            && unit.address_of(target).is_none_or(|address| {
                self.symbol_at(address).is_none_or(|(_, offset)| offset > 0 && target.base != Base::Absolute)
            })
    }

    fn comment_on(&self, unit: &Unit<'_>, reference: &Reference, is_shown: bool, comment: &mut String) {
        if let Some(kind) = reference.kind {
            separate(comment);
            if unit.is_placed {
                write!(comment, "relocation {kind}").ok();
            } else {
                read::spell_kind(unit.cpu, kind, comment);
            }
        }
        if !is_shown {
            if reference.kind.is_some() {
                comment.push(' ')
            } else {
                separate(comment)
            }
            self.push_target(unit, reference.target, comment);
        }
    }

    fn annotate(&self, unit: &Unit<'_>, atom: &Atom, line: u32, addresses: Range<u64>, out: &mut Texts) {
        if unit.section_of(atom).address.is_some() || unit.is_placed && atom.is_code {
            let Range { start, end } = addresses;
            for symbol in self.within(AnnotationKind::Symbol, start..end) {
                separate(&mut out.label);
                out.label.push_str(&demangle::readable(&symbol.text));
            }
            let safepoints = self.within(AnnotationKind::Safepoint, start + 1..end.saturating_add(1));
            for note in self.within(AnnotationKind::Note, start..end).iter().chain(safepoints) {
                separate(&mut out.comment);
                if note.kind == AnnotationKind::Safepoint {
                    out.comment.push_str(if note.text.is_empty() { "safepoint" } else { "safepoint: " });
                }
                push_name(&note.text, &mut out.comment);
            }
        }
        let is_start = line == atom.lines.start && (atom.start == 0 || !unit.is_placed);
        if is_start
            && out.label.is_empty()
            && (unit.is_placed || matches!(atom.identity, Identity::ColdPartOf(_)))
        {
            push_name(
                Some(unit.name(atom.name)).filter(|name| !name.is_empty()).unwrap_or(b"constant"),
                &mut out.label,
            );
        }
    }

    fn within(&self, kind: AnnotationKind, range: Range<u64>) -> &[&'a Annotation<'a>] {
        let before = |end| {
            self.annotations.partition_point(|annotation| (annotation.kind, annotation.address) < (kind, end))
        };
        &self.annotations[before(range.start)..before(range.end)]
    }

    fn symbol_at(&self, address: u64) -> Option<(&[u8], i64)> {
        let symbol = self.within(AnnotationKind::Symbol, 0..address.saturating_add(1)).last()?;
        let offset = address - symbol.address;
        (offset < symbol.size.max(1)).then_some((&*symbol.text, offset as i64))
    }

    fn push_target(&self, unit: &Unit<'_>, target: Target, text: &mut String) {
        let mut offset = target.offset;
        match (unit.address_of(target).and_then(|address| self.symbol_at(address)), target.base) {
            (Some((name, within)), _) => {
                push_name(name, text);
                offset = within;
            }
            (_, Base::Name(name)) => {
                push_name(unit.name(name), text);
                if let Some(Linkage { is_weak, is_hidden }) = unit.linkage(name) {
                    text.extend(
                        is_weak.then_some("{weak}").into_iter().chain(is_hidden.then_some("{hidden}")),
                    );
                }
            }
            (_, Base::Atom(atom)) => push_atom(unit, unit.atom(atom), text),
            _ => return write!(text, "{offset:#x}").unwrap_or_default(),
        }
        if offset != 0 {
            write!(text, "{}{:#x}", if offset < 0 { '-' } else { '+' }, offset.unsigned_abs()).ok();
        }
    }
}

impl Code<'_> {
    /// Lists every part. Bytes that do not decode are shown as data.
    ///
    /// # Errors
    /// If parts overlap, a relocation lies outside its part, or there is not exactly one hot part.
    pub fn disassemble(&self) -> Result<Listing> {
        let unit = read::buffer::read(self)?.finish("the code")?;
        let mut atoms: Vec<_> = (0..unit.atoms.len() as u32).collect();
        atoms.arrange_by(|&atom| (unit.atom(atom).section, unit.atom(atom).start));
        Printer::new(&self.annotations).list(&unit, &atoms)
    }
}
