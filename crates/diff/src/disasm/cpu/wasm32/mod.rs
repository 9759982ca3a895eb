//! WebAssembly function bodies, through wasmparser.
//!
//! ```text
//! body: length (ULEB128) | group count (ULEB128) | (count, type) for each group | instructions
//! ```

mod operators;

use std::fmt::Write;

use wasmparser::{BinaryReader, ValType};

use super::{Decoded, Fields, Form, Pointee, Pointer, Spelled, Spelling, Sweep, cut_out};

const CALL: u8 = 0x10;
const CALL_INDIRECT: u8 = 0x11;
const RETURN_CALL: u8 = 0x12;
const RETURN_CALL_INDIRECT: u8 = 0x13;
const CALL_REF: u8 = 0x14;
const RETURN_CALL_REF: u8 = 0x15;
const I32_CONST: u8 = 0x41;
const I64_CONST: u8 = 0x42;
const REF_FUNC: u8 = 0xd2;
const FIRST_PREFIX: u8 = 0xfb;

pub struct Decoder<'a> {
    bytes: &'a [u8],
    /// Whether the bodies fill `bytes` exactly.
    is_framed: bool,
    body_end: usize,
    /// What the next bytes of this body should be.
    expected: Form,
    last: &'a [u8],
    last_form: Form,
}

impl<'a> Decoder<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        let mut reader = BinaryReader::new(bytes, 0);
        let is_framed =
            std::iter::from_fn(|| (!reader.eof()).then(|| reader.read_reader().is_ok())).all(|fits| fits);
        Self { bytes, is_framed, body_end: 0, expected: Form::Body, last: &[], last_form: Form::Data }
    }

    fn try_decode(&mut self, offset: usize) -> Option<(Form, usize)> {
        if offset >= self.body_end {
            self.body_end = self.bytes.len();
            let mut reader = BinaryReader::new(&self.bytes[offset..], 0);
            let len = reader.read_var_u32().ok().filter(|&len| len as usize <= reader.bytes_remaining())?;
            self.body_end = offset + reader.current_position() + len as usize;
            self.expected = Form::Locals;
            return Some((Form::Body, reader.current_position()));
        }
        let rest = &self.bytes[offset..self.body_end];
        match std::mem::replace(&mut self.expected, Form::Instruction) {
            Form::Locals => Some((Form::Locals, read_locals(rest, |_, _| {})?)),
            Form::Instruction => Some((Form::Instruction, operators::read(rest, None)?)),
            _ => None,
        }
    }
}

impl Sweep for Decoder<'_> {
    fn decode(&mut self, offset: usize) -> Decoded {
        // Nothing marks where an instruction starts, so the rest of a body that fails is data.
        let (form, len) = self.try_decode(offset).unwrap_or_else(|| {
            self.expected = Form::Data;
            (Form::Data, 1)
        });
        (self.last, self.last_form) = (&self.bytes[offset..offset + len], form);
        let index = || BinaryReader::new(&self.last[1..], 0).read_var_u32().ok();
        let to = match self.last[0] {
            _ if form != Form::Instruction => None,
            CALL | RETURN_CALL | REF_FUNC => index().map(Pointee::Function),
            CALL_INDIRECT | RETURN_CALL_INDIRECT | CALL_REF | RETURN_CALL_REF => index().map(Pointee::Type),
            // `block`, `loop`, `if`, `try` and `try_table` have a type index where the number is not negative.
            0x02..=0x04 | 0x06 | 0x1f => {
                let number = BinaryReader::new(&self.last[1..], 0).read_var_s33().ok();
                number.and_then(|number| number.try_into().ok()).map(Pointee::Type)
            }
            _ => None,
        };
        Decoded { form, len, pointer: to.map(|to| Pointer { at: 1, to }) }
    }

    fn field_size(&self, at: usize) -> usize {
        let opcode_len = if self.last[0] >= FIRST_PREFIX { 1 + number_len(&self.last[1..]) } else { 1 };
        if self.last_form == Form::Instruction && at >= opcode_len { number_len(&self.last[at..]) } else { 0 }
    }

    fn access_width(&self) -> u8 {
        0
    }

    /// A body's length follows from its instructions, so it is no difference of its own.
    fn shape(&self, bytes: &[u8], fields: &Fields, shape: &mut Vec<u8>) {
        if self.last_form != Form::Body || !self.is_framed {
            cut_out(bytes, fields, shape);
        }
    }
}

/// The length of the LEB128 number that starts `bytes`, or 0 if it does not end.
fn number_len(bytes: &[u8]) -> usize {
    bytes.iter().position(|byte| byte & 0x80 == 0).map_or(0, |last| last + 1)
}

/// Gives the declarations' length.
fn read_locals(bytes: &[u8], mut each: impl FnMut(u32, ValType)) -> Option<usize> {
    let mut reader = BinaryReader::new(bytes, 0);
    for _ in 0..reader.read_var_u32().ok()? {
        each(reader.read_var_u32().ok()?, reader.read().ok()?);
    }
    Some(reader.current_position())
}

pub fn differing_constant(a: &[u8], b: &[u8]) -> Option<(u64, u64)> {
    let value =
        |bytes: &[u8]| BinaryReader::new(&bytes[1..], 0).read_var_i64().ok().map(|value| value as u64);
    value(a).zip(value(b)).filter(|_| a[0] == b[0] && matches!(a[0], I32_CONST | I64_CONST))
}

pub fn spell(form: Form, spelling: Spelling<'_>) -> Spelled {
    let Spelling { bytes, substitute, mnemonic, operands, .. } = spelling;
    match form {
        Form::Body => mnemonic.push_str(".body"),
        Form::Locals => {
            mnemonic.push_str(".locals");
            read_locals(bytes, |count, kind| {
                let separator = if operands.is_empty() { "" } else { ", " };
                write!(operands, "{separator}{count} x {kind}").ok();
            });
        }
        _ => {
            operators::read(bytes, Some(operators::Text { mnemonic, operands }));
            let is_only_operand = |at| at == 1 && 1 + number_len(&bytes[1..]) == bytes.len();
            if let Some(substitute) = substitute.filter(|substitute| is_only_operand(substitute.at)) {
                operands.replace_range(.., substitute.name);
                return Spelled::WithSubstitute;
            }
        }
    }
    Spelled::Plainly
}
