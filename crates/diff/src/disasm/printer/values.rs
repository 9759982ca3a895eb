//! Spelling names, constants and lines that are not instructions.

use std::fmt::Write;

use jitcore_base::text::printable;

use super::Texts;
use crate::disasm::cpu::Spelled;
use crate::disasm::instruction::push_byte;
use crate::disasm::unit::{Atom, Base, Identity, Reference, Target, Unit};

/// How much of a constant an operand shows.
const PREVIEW: usize = 40;

pub fn separate(text: &mut String) {
    if !text.is_empty() {
        text.push_str(", ");
    }
}

pub fn push_name(name: &[u8], text: &mut String) {
    match str::from_utf8(name) {
        Ok(name) if name.bytes().all(|byte| byte.is_ascii_graphic()) => text.push_str(name),
        _ => text.push_str(&printable(name)),
    }
}

/// A nameless constant is shown by what it holds.
pub fn push_atom(unit: &Unit<'_>, atom: &Atom, text: &mut String) {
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
pub fn push_number(bytes: &[u8], text: &mut String) {
    text.push_str("0x");
    bytes.iter().rev().for_each(|&byte| push_byte(byte, text));
}

pub fn spell_property(text: &[u8], name: &str, out: &mut Texts) -> Spelled {
    let text = printable(text);
    let (mnemonic, rest) = text.split_once(' ').unwrap_or((&text, ""));
    out.mnemonic.push_str(mnemonic);
    out.operands.extend([rest, if rest.is_empty() || name.is_empty() { "" } else { " " }, name]);
    Spelled::WithSubstitute
}

pub fn spell_data(bytes: &[u8], name: Option<&str>, out: &mut Texts) -> Spelled {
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
