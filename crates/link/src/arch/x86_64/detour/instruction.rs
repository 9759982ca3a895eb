//! Dividing an instruction into its fields, without knowing what it does.
//!
//! ```text
//! prefixes | REX, VEX, XOP or EVEX | escape, opcode | ModRM | SIB | displacement | immediate
//! ```
//!
//! A full decoder would take a millisecond to set up its tables, which is many links' worth.

use std::ops::Range;

const LONGEST: usize = 15;

/// What follows each opcode.
///
/// ```text
/// .  nothing        m  ModRM                 p  (a prefix)    r  (REX)         x  (not valid)
/// b  1 byte         B  ModRM, 1 byte         w  2 bytes       e  3 bytes       j  4 bytes
/// z  2 or 4 bytes   Z  ModRM, 2 or 4 bytes   v  2, 4 or 8     a  an address    *  (another map)
/// ```
const FIRST_MAP: &[u8; 256] = b"\
    mmmmbzxxmmmmbzx*mmmmbzxxmmmmbzxxmmmmbzpxmmmmbzpxmmmmbzpxmmmmbzpx\
    rrrrrrrrrrrrrrrr................xx*mppppzZbB....bbbbbbbbbbbbbbbb\
    BZxBmmmmmmmmmmmm..........x.....aaaa....bz......bbbbbbbbvvvvvvvv\
    BBw.**BZe.w..bx.mmmmxxx.mmmmmmmmbbbbbbbbjjxb....p.pp..BZ......mm";
const SECOND_MAP: &[u8; 256] = b"\
    mmmmx.....x.xm.Bmmmmmmmmmmmmmmmmbbbbxxxxmmmmmmmm......x.*x*xxxxx\
    mmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmBBBBmmm.mmmmmmmm\
    jjjjjjjjjjjjjjjjmmmmmmmmmmmmmmmm...mBmmm...mBmmmmmmmmmmmmmBmmmmm\
    mmBmBBBm........mmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmm";

/// A general register's number.
pub type Register = u8;
pub const RSP: Register = 4;

/// What a ModRM byte's second operand names.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operand {
    Register(Register),
    /// From the end of the instruction.
    Relative(i32),
    Memory(Memory),
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Memory {
    pub base: Option<Register>,
    /// With the logarithm of its scale.
    pub index: Option<(Register, u8)>,
    pub displacement: i32,
}

#[derive(Clone, Default)]
pub struct Instruction<'a> {
    pub bytes: &'a [u8],
    /// Those before any REX or VEX.
    pub prefixes: &'a [u8],
    /// In the form of a REX byte, whichever prefix gave them; 0 if none did.
    extensions: u8,
    /// The register that a VEX, XOP or EVEX prefix names.
    third: Option<Register>,
    /// Whether an `f2` or `f3` prefix is present or implied.
    is_scalar: bool,
    /// The map, and the opcode in it.
    pub opcode: (u8, u8),
    modrm_at: Option<usize>,
    pub displacement: Range<usize>,
    pub immediate: Range<usize>,
}

impl<'a> Instruction<'a> {
    /// The one at the start of `code`. APX is not known.
    #[inline]
    pub fn decode(code: &'a [u8]) -> Option<Self> {
        let (code, mut it) = (&code[..code.len().min(LONGEST)], Self::default());
        let mut at = code.iter().position(|&byte| !matches!(FIRST_MAP[byte as usize], b'p' | b'r'))?;
        // A REX byte counts only if it comes last.
        it.extensions = code[..at].last().copied().filter(|byte| byte & 0xf0 == 0x40).unwrap_or(0);
        it.prefixes = &code[..at - usize::from(it.extensions != 0)];
        it.is_scalar = it.has_prefix(0xf2) || it.has_prefix(0xf3);
        let (map, escape_len) = match code[at..] {
            [0x0f, 0x38, ..] => (2, 2),
            [0x0f, 0x3a, ..] => (3, 2),
            [0x0f, ..] => (1, 1),
            [0xc5, last, ..] => (it.vector_prefix(last | 0x7f, last & 0x7f, 1), 2),
            [0xc4, first, last, ..] if matches!(first & 31, 1..=3) => {
                (it.vector_prefix(first, last, first & 31), 3)
            }
            [0x8f, first, last, ..] if matches!(first & 31, 8..=10) => {
                (it.vector_prefix(first, last, first & 31), 3)
            }
            [0x62, first, second, ..] if matches!(first & 15, 1..=3 | 5 | 6) && second & 4 != 0 => {
                (it.vector_prefix(first, second, first & 15), 4)
            }
            _ => (0, 0),
        };
        if it.third.is_some() && at != it.prefixes.len() {
            return None;
        }
        at += escape_len;
        it.opcode = (map, *code.get(at)?);
        at += 1;

        let (has_modrm, immediate_len) = it.form(code.get(at).copied().unwrap_or(0))?;
        let mut displacement_len = 0;
        if has_modrm {
            let modrm = *code.get(at)?;
            let has_sib = modrm < 0xc0 && modrm & 7 == 4;
            let base = if has_sib { *code.get(at + 1)? } else { modrm } & 7;
            displacement_len = [if base == 5 { 4 } else { 0 }, 1, 4, 0][usize::from(modrm >> 6)];
            it.modrm_at = Some(at);
            at += 1 + usize::from(has_sib);
        }
        it.displacement = at..at + displacement_len;
        it.immediate = it.displacement.end..it.displacement.end + immediate_len;
        it.bytes = code.get(..it.immediate.end)?;
        Some(it)
    }

    /// Takes the bytes that hold the inverted R, X and B, and W, the inverted register and the implied prefix.
    fn vector_prefix(&mut self, first: u8, second: u8, map: u8) -> u8 {
        self.extensions = 0x40 | second >> 7 << 3 | !first >> 5;
        (self.third, self.is_scalar) = (Some(!second >> 3 & 15), second & 2 != 0);
        map
    }

    /// Whether a ModRM byte follows the opcode, and the immediate's length.
    #[inline]
    fn form(&self, modrm: u8) -> Option<(bool, usize)> {
        let letter = match (self.opcode, modrm >> 3 & 7) {
            // Of these groups, only `test` has an immediate.
            ((0, 0xf6 | 0xf7), 2..) => b'm',
            ((0, 0x8f), 1..) | ((0, 0xfe), 2..) | ((0, 0xff), 7) => b'x',
            ((0, 0xc6 | 0xc7), 1..) if modrm != 0xf8 => b'x',
            ((0, opcode), _) => FIRST_MAP[opcode as usize],
            // `extrq` and `insertq`
            ((1, 0x78), _) if self.third.is_none() && (self.is_scalar || self.has_prefix(0x66)) => {
                return Some((true, 2));
            }
            ((1, opcode), _) => SECOND_MAP[opcode as usize],
            ((3 | 8, _), _) => b'B',
            ((10, _), _) => return Some((true, 4)),
            _ => b'm',
        };
        let sized = if self.is_narrow() { 2 } else { 4 };
        let immediate_len = match letter {
            b'.' | b'm' => 0,
            b'b' | b'B' => 1,
            b'w' => 2,
            b'e' => 3,
            b'j' => 4,
            b'v' if self.is_wide() => 8,
            b'z' | b'Z' | b'v' => sized,
            b'a' if self.has_prefix(0x67) => 4,
            b'a' => 8,
            _ => return None,
        };
        Some((matches!(letter, b'm' | b'B' | b'Z'), immediate_len))
    }

    #[inline]
    pub fn has_prefix(&self, prefix: u8) -> bool {
        self.prefixes.contains(&prefix)
    }

    /// Whether its operands have 64 bits.
    pub fn is_wide(&self) -> bool {
        self.extensions & 8 != 0
    }

    /// Whether the operands have 16 bits.
    pub fn is_narrow(&self) -> bool {
        !self.is_wide() && self.has_prefix(0x66)
    }

    /// The prefix that makes its address relative to `fs` or `gs`.
    pub fn segment(&self) -> Option<u8> {
        self.prefixes.iter().copied().rfind(|prefix| matches!(prefix, 0x64 | 0x65))
    }

    /// The register in the low bits of the opcode.
    pub fn opcode_register(&self) -> Register {
        self.extended(self.opcode.1, 0)
    }

    /// The middle of the ModRM byte, where that is part of the opcode.
    pub fn group_member(&self) -> Option<u8> {
        Some(self.bytes[self.modrm_at?] >> 3 & 7)
    }

    /// The same, where it is a register.
    pub fn register(&self) -> Option<Register> {
        Some(self.extended(self.group_member()?, 2))
    }

    fn extended(&self, low_bits: u8, extension_bit: u8) -> Register {
        low_bits & 7 | (self.extensions >> extension_bit & 1) << 3
    }

    pub fn operand(&self) -> Option<Operand> {
        let displacement = match self.bytes[self.displacement.clone()] {
            [byte] => (byte as i8).into(),
            [a, b, c, d] => i32::from_le_bytes([a, b, c, d]),
            _ => 0,
        };
        let (modrm, base, index) = match self.bytes[self.modrm_at?..self.displacement.start] {
            [modrm @ 0xc0..=0xff] => return Some(Operand::Register(self.extended(modrm, 0))),
            [modrm] if modrm & 0xc7 == 5 => return Some(Operand::Relative(displacement)),
            [modrm] => (modrm, modrm, None),
            [modrm, sib] => (modrm, sib, Some((self.extended(sib >> 3, 1), sib >> 6))),
            _ => return None,
        };
        Some(Operand::Memory(Memory {
            base: (modrm >= 0x40 || base & 7 != 5).then(|| self.extended(base, 0)),
            index: index.filter(|index| index.0 != RSP),
            displacement,
        }))
    }

    /// The numbers of the registers that it names, of whatever kind; one bit each.
    pub fn named_registers(&self) -> u16 {
        let (base, index) = match self.operand() {
            Some(Operand::Register(register)) => (Some(register), None),
            Some(Operand::Memory(memory)) => (memory.base, memory.index.map(|index| index.0)),
            _ => (None, None),
        };
        let named = [self.whole_register(), self.third, base, index];
        named.into_iter().flatten().fold(0, |set, register| set | 1 << register)
    }

    /// Without a REX prefix, the byte registers from 4 on are `ah`, `ch`, `dh` and `bh`.
    fn whole_register(&self) -> Option<Register> {
        let is_byte = matches!(self.opcode, (0, 0..0x40 | 0x84..=0x8b) | (1, 0xb0 | 0xc0));
        let is_high = is_byte && self.opcode.1 & 1 == 0 && self.extensions == 0;
        Some(self.register()? & if is_high { 3 } else { 15 })
    }

    /// Whether the stack pointer is an operand in its own right, and not part of an address.
    pub fn names_stack_pointer(&self) -> bool {
        let names_general_register = match self.opcode {
            (0, 0..=0x7f | 0x84..=0x8b | 0x8d) => true,
            (1, 0x02 | 0x03 | 0x40..=0x4f | 0xa3..=0xa5 | 0xab..=0xad | 0xaf..=0xb9 | 0xbb..=0xc1 | 0xc3) => {
                true
            }
            (1 | 5, 0x2c | 0x2d | 0x6c | 0x6d | 0x78 | 0x79) if self.is_scalar => true,
            (1, 0x78 | 0x79) | (2, 0x80..=0x82) => self.third.is_none(),
            (2, 0xe0..) | (3, 0xf0) | (9, ..0x20) | (10, _) => true,
            _ => false,
        };
        // In these groups the general register is the third operand.
        let register = self.whole_register().filter(|_| !matches!(self.opcode, (2, 0xf3) | (9, _)));
        self.operand() == Some(Operand::Register(RSP))
            || names_general_register && (register == Some(RSP) || self.third == Some(RSP))
    }

    /// The same instruction with `base` in place of its base and displacement. That is neither `rsp` nor `r12`, and is
    /// among the first eight unless the instruction has a REX prefix.
    pub fn rebased(&self, base: Register, out: &mut Vec<u8>) {
        let Some(modrm_at) = self.modrm_at else { return };
        let start = out.len() + self.prefixes.len();
        out.extend(&self.bytes[..modrm_at]);
        match out[start..] {
            [ref mut rex @ 0x40..0x50, ..] => *rex = *rex & !1 | base >> 3,
            [0xc4 | 0x8f | 0x62, ref mut inverted, ..] => *inverted |= 0x20,
            _ => {}
        }
        // A displacement of one zero byte suits every base, and every scale of EVEX's.
        match self.bytes[modrm_at..self.displacement.start] {
            [modrm, sib] => out.extend([0x44 | modrm & 0x38, sib & 0xf8 | base & 7, 0]),
            _ => out.extend([0x40 | self.bytes[modrm_at] & 0x38 | base & 7, 0]),
        }
        out.extend(&self.bytes[self.immediate.clone()]);
    }
}
