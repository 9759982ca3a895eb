//! The instructions that iced does not know, such as APX's and AVX10.2's, as far as their length and their operands.
//!
//! Each has a ModRM byte, and an immediate whose size its opcode map decides. One with a REX2 prefix is an old
//! instruction with more registers.

use std::ops::Range;

use iced_x86::{Code, FlowControl, Register};

use super::decoder;

const LONGEST: usize = 15;
const REX2: u8 = 0xd5;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outline {
    pub len: usize,
    pub displacement: Range<usize>,
    pub immediate: Range<usize>,
    /// The displacement counts from the instruction's end.
    pub is_relative: bool,
    pub flow: FlowControl,
}

pub fn outline(bytes: &[u8]) -> Option<Outline> {
    let bytes = &bytes[..bytes.len().min(LONGEST)];
    let is_prefix = |byte: &&u8| matches!(byte, 0x26 | 0x2e | 0x36 | 0x3e | 0x64..=0x67 | 0xf0 | 0xf2 | 0xf3);
    let prefixes = bytes.iter().take_while(is_prefix).count();
    let has_rex = matches!(bytes.get(prefixes), Some(0x40..=0x4f));
    // The bytes up to the ModRM byte, the map, and whether the operands have 16 bits.
    let (head, map, is_short) = match bytes[prefixes + usize::from(has_rex)..] {
        [REX2, payload, ..] if !has_rex => return with_rex2(bytes, prefixes, payload),
        [0x62, first, second, ..] if !has_rex => (5, first & 7, second & 0x83 == 1),
        [0xc4, first, ..] if !has_rex && first & 31 != 4 => (4, first & 31, false),
        [0xc5, ..] if !has_rex => (3, 1, false),
        // `movrs`
        [0x0f, 0x38, 0x8a | 0x8b, ..] => (3 + usize::from(has_rex), 2, false),
        _ => return None,
    };
    let &[opcode, modrm, ref rest @ ..] = bytes.get(prefixes + head - 1..)? else { return None };
    let (form, operation, base) = (modrm >> 6, modrm >> 3 & 7, modrm & 7);
    let immediate = match (map, opcode) {
        (1, 0x70..=0x73 | 0xc2 | 0xc4..=0xc6)
        | (3, _)
        | (4, 0x24 | 0x2c | 0x6b | 0x80 | 0x83 | 0xc0 | 0xc1) => 1,
        (4, 0xf6 | 0xf7) if operation > 1 => 0,
        (4, 0xf6) => 1,
        (4, 0x69 | 0x81 | 0xf7) if is_short => 2,
        (4, 0x69 | 0x81 | 0xf7) | (7, _) => 4,
        (1 | 2 | 4 | 5 | 6, _) => 0,
        _ => return None,
    };
    let has_index = form != 3 && base == 4;
    let displacement = match form {
        0 if base == 5 || has_index && rest.first()? & 7 == 5 => 4,
        1 => 1,
        2 => 4,
        _ => 0,
    };
    let start = prefixes + head + 1 + usize::from(has_index);
    let (middle, len) = (start + displacement, start + displacement + immediate);
    let (is_relative, flow) = (form == 0 && base == 5, FlowControl::Next);
    (len <= bytes.len()).then_some(Outline {
        len,
        displacement: start..middle,
        immediate: middle..len,
        is_relative,
        flow,
    })
}

/// iced reads the instruction with an ordinary REX prefix, and the escape byte that REX2 stands for.
fn with_rex2(bytes: &[u8], prefixes: usize, payload: u8) -> Option<Outline> {
    let escape = &[0x0f][..usize::from(payload >> 7)];
    let old = [&bytes[..prefixes], &[0x40 | payload & 15], escape, &bytes[prefixes + 2..]].concat();
    let mut decoder = decoder(&old, 0);
    let instruction = Some(decoder.decode()).filter(|it| !it.is_invalid() && it.near_branch_target() == 0)?;
    let (offsets, moved) = (decoder.get_constant_offsets(&instruction), 1 - escape.len());
    let field = |offset: usize, size: usize| offset + moved..offset + moved + size;
    let is_jmpabs = matches!(instruction.code(), Code::Mov_EAX_moffs32);
    Some(Outline {
        len: instruction.len() + moved,
        displacement: field(offsets.displacement_offset(), offsets.displacement_size()),
        immediate: field(offsets.immediate_offset(), offsets.immediate_size()),
        is_relative: instruction.memory_base() == Register::RIP,
        flow: if is_jmpabs { FlowControl::IndirectBranch } else { instruction.flow_control() },
    })
}
