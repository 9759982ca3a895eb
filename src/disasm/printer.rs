//! Spelling a unit's lines.

use std::fmt::Write;
use std::ops::Range;

use super::code::{Annotation, AnnotationKind};
use super::cpu::{Cpu, Form, Spelled, Speller, Spelling, Substitute};
use super::listing::{Instruction, Listing};
use super::read;
use super::unit::{Atom, AtomId, Base, Identity, Linkage, Reference, Target, Unit};
use crate::disasm::sort::Arrange;
use crate::error::Result;
use crate::input::check_room;
use crate::text::{demangle, printable};

/// How much of a constant an operand shows.
const PREVIEW: usize = 40;

#[derive(Default)]
pub struct Printer<'a> {
    speller: Speller,
    /// By kind, then address.
    annotations: Vec<&'a Annotation<'a>>,
    name: String,
}

impl<'a> Printer<'a> {
    pub fn new(annotations: &'a [Annotation<'a>]) -> Self {
        let mut annotations: Vec<_> = annotations.iter().collect();
        annotations.arrange_by(|annotation| (annotation.kind, annotation.address));
        Self { annotations, ..Self::default() }
    }

    pub fn list(&mut self, unit: &Unit<'_>, atoms: &[AtomId]) -> Result<Listing> {
        let count = atoms.iter().map(|&atom| unit.atom(atom).lines.len()).sum();
        // Each line has a few short strings.
        check_room(count * 3 * size_of::<Instruction>())?;
        let mut instructions = Vec::with_capacity(count);
        self.visit(unit, atoms.iter().copied(), |line| instructions.push(line.clone()));
        Ok(Listing { instructions })
    }

    pub fn visit(
        &mut self,
        unit: &Unit<'_>,
        atoms: impl Iterator<Item = AtomId>,
        mut visit: impl FnMut(&Instruction),
    ) {
        let mut instruction = Instruction::default();
        for atom in atoms {
            for line in unit.atom(atom).lines.clone() {
                self.print(unit, atom, line, &mut instruction);
                visit(&instruction);
            }
        }
    }

    /// Overwrites `out`, whose strings are reused.
    pub fn print(&mut self, unit: &Unit<'_>, id: AtomId, line: u32, out: &mut Instruction) {
        let (atom, form, references) = (unit.atom(id), unit.form(line), unit.references(line..line + 1));
        let bytes = unit.line_bytes(atom, line);
        for text in [&mut out.mnemonic, &mut out.operands, &mut out.comment, &mut out.label] {
            text.clear();
        }
        bytes.clone_into(&mut out.bytes);
        out.part = atom.section as usize;
        out.offset = u64::from(unit.offset(line)) + if unit.is_placed { atom.start } else { 0 };
        out.address = unit.section_of(atom).address.unwrap_or(0) + out.offset;
        out.target = references.iter().find_map(|reference| unit.address_of(reference.target));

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
            Form::Data => {
                spell_data(bytes, named.filter(|reference| reference.size > 0).map(|_| &*name), out)
            }
            _ => {
                let substitute = named.map(|reference| Substitute {
                    at: (reference.at - unit.offset(line)) as usize,
                    name: &name,
                });
                let Instruction { address, mnemonic, operands, .. } = out;
                self.speller.spell(
                    unit.cpu,
                    form,
                    Spelling { bytes, address: *address, substitute, mnemonic, operands },
                )
            }
        };
        self.name = name;
        out.is_data = form != Form::Instruction || spelled == Spelled::No;
        if spelled == Spelled::No {
            out.mnemonic.push_str(".inst");
            push_number(bytes, &mut out.operands);
        }
        for (index, reference) in references.iter().enumerate() {
            let is_shown = index == 0 && spelled == Spelled::WithSubstitute
                || is_plain(reference)
                    && reference.width == 0
                    && self.is_unremarkable(unit, id, reference.target, out);
            self.comment_on(unit, reference, is_shown, &mut out.comment);
        }
        self.annotate(unit, atom, line, out);
    }

    /// Whether the operands show the target's address, and there is no name for it.
    fn is_unremarkable(&self, unit: &Unit<'_>, id: AtomId, target: Target, out: &Instruction) -> bool {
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

    fn annotate(&self, unit: &Unit<'_>, atom: &Atom, line: u32, out: &mut Instruction) {
        if unit.section_of(atom).address.is_some() || unit.is_placed && atom.is_code {
            let (start, end) = (out.address, out.address + out.bytes.len() as u64);
            for symbol in self.within(AnnotationKind::Symbol, start..end) {
                separate(&mut out.label);
                out.label.push_str(&demangle(&symbol.text).unwrap_or_else(|| printable(&symbol.text)));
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

fn separate(text: &mut String) {
    if !text.is_empty() {
        text.push_str(", ");
    }
}

fn push_name(name: &[u8], text: &mut String) {
    match str::from_utf8(name) {
        Ok(name) if name.bytes().all(|byte| byte.is_ascii_graphic()) => text.push_str(name),
        _ => text.push_str(&printable(name)),
    }
}

/// A nameless constant is shown by what it holds.
fn push_atom(unit: &Unit<'_>, atom: &Atom, text: &mut String) {
    let (bytes, references) = (unit.bytes(atom), unit.references(atom.lines.clone()));
    if atom.identity != Identity::None {
        push_name(unit.name(atom.name), text);
    } else if let [Reference { size: 8, target: Target { base: Base::Name(name), offset: 0 }, .. }] =
        references
    {
        text.push_str("(address of ");
        push_name(unit.name(*name), text);
        text.push(')');
    } else if !references.is_empty() {
        write!(text, "(table of {})", references.len()).ok();
    } else if let Some(string) = as_string(bytes) {
        let more = if string.len() > PREVIEW { "..." } else { "" };
        write!(text, "\"{}\"{more}", string[..string.len().min(PREVIEW)].escape_ascii()).ok();
    } else if bytes.len() <= 16 {
        text.push('(');
        push_number(bytes, text);
        text.push(')');
    } else {
        write!(text, "({} bytes)", bytes.len()).ok();
    }
}

fn as_string(bytes: &[u8]) -> Option<&[u8]> {
    // This is asked at every use, so its time must not grow with the constant.
    const LONGEST: usize = 4 << 10;
    if bytes.len() > LONGEST {
        return None;
    }
    let (string, rest) = bytes.split_at(memchr::memchr(0, bytes)?);
    let is_text = str::from_utf8(string).is_ok_and(|text| {
        text.chars().all(|character| !character.is_control() || "\n\r\t\x1b".contains(character))
    });
    (is_text && (!string.is_empty() || rest.len() == 1) && rest.iter().all(|&byte| byte == 0))
        .then_some(string)
}

/// As one little-endian number.
fn push_number(bytes: &[u8], text: &mut String) {
    text.push_str("0x");
    bytes.iter().rev().for_each(|&byte| push_byte(byte, text));
}

pub fn push_byte(byte: u8, text: &mut String) {
    text.push(hex_digit(byte >> 4));
    text.push(hex_digit(byte));
}

/// Of the low four bits.
pub fn hex_digit(bits: u8) -> char {
    char::from(b"0123456789abcdef"[usize::from(bits & 15)] & 0x7f)
}

fn spell_property(text: &[u8], name: &str, out: &mut Instruction) -> Spelled {
    let text = printable(text);
    let (mnemonic, rest) = text.split_once(' ').unwrap_or((&text, ""));
    out.mnemonic.push_str(mnemonic);
    out.operands.extend([rest, if rest.is_empty() || name.is_empty() { "" } else { " " }, name]);
    Spelled::WithSubstitute
}

fn spell_data(bytes: &[u8], name: Option<&str>, out: &mut Instruction) -> Spelled {
    if let Some(name) = name {
        out.mnemonic.push_str(match bytes.len() {
            8 => ".quad",
            4 => ".long",
            2 => ".short",
            _ => ".value",
        });
        out.operands.push_str(name);
        return Spelled::WithSubstitute;
    }
    let letters = bytes.iter().filter(|byte| matches!(byte, b' '..=b'~' | b'\n')).count();
    if letters > 3 && letters + bytes.iter().rev().take_while(|&&byte| byte == 0).count() == bytes.len() {
        out.mnemonic.push_str(".ascii");
        write!(out.operands, "\"{}\"", bytes.escape_ascii()).ok();
    } else {
        out.mnemonic.push_str(".byte");
        for &byte in bytes {
            separate(&mut out.operands);
            out.operands.push_str("0x");
            push_byte(byte, &mut out.operands);
        }
    }
    Spelled::Plainly
}
