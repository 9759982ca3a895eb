//! Integer and floating-point literals.

use super::Reader;
use crate::{ConstantKind, Error, FloatKind, Module, Result, Span, Type, TypeKind};

impl Reader<'_> {
    #[inline]
    pub(super) fn number_literal(&mut self, ty: Type) -> Result<ConstantKind> {
        match self.module.types.kind(ty) {
            TypeKind::Int(bits) => self.int_literal(bits),
            TypeKind::Float(kind) => self.float_literal(kind),
            _ => Err(Error::invalid(format_args!(
                "a number cannot have the type {}",
                self.module.types.name(ty)
            ))),
        }
    }

    /// As in LLVM, a number that is too large loses its high bits.
    #[inline]
    fn int_literal(&mut self, bits: u32) -> Result<ConstantKind> {
        let sign_len = usize::from(self.at.peek() == b'-');
        let (magnitude, len) = self.at.digits(sign_len);
        let next = self.at.peek_at(sign_len + len);
        if bits > 64 || len == 0 || next.is_ascii_alphanumeric() || next == b'.' {
            return self.long_int_literal(bits);
        }
        self.at.advance(sign_len + len);
        let value = if sign_len == 0 { magnitude } else { magnitude.wrapping_neg() };
        Ok(ConstantKind::Bits(value & u64::MAX >> (64 - bits)))
    }

    /// Reads a list of `len` small integers as LLVM prints it, up to and with `close`, as its bytes. It leaves any other
    /// list alone. Tables can be most of a module.
    pub(super) fn number_table(&mut self, element: Type, len: u64, close: u8) -> Option<Span<u8>> {
        let (prefix, width): (&[u8], _) = match element {
            Type::I8 => (b"i8 ", 1),
            Type::I16 => (b"i16 ", 2),
            Type::I32 => (b"i32 ", 4),
            Type::I64 => (b"i64 ", 8),
            _ => return None,
        };
        let (at, bytes, mut position) = (self.at, &mut self.module.bytes, 0);
        let start = bytes.len();
        for remaining in (0..len).rev() {
            let is_negative = at.peek_at(position + prefix.len()) == b'-';
            let first_digit = position + prefix.len() + usize::from(is_negative);
            let (magnitude, digits) = at.digits(first_digit);
            let after = [0, 1].map(|distance| at.peek_at(first_digit + digits + distance));
            let has_type =
                prefix.iter().zip(position..).all(|(&byte, position)| at.peek_at(position) == byte);
            if !has_type || digits == 0 || if remaining == 0 { after[0] != close } else { after != *b", " } {
                break;
            }
            let end = bytes.len() + width;
            bytes.extend_from_slice(
                &if is_negative { magnitude.wrapping_neg() } else { magnitude }.to_le_bytes(),
            );
            bytes.truncate(end);
            position = first_digit + digits + 2;
            if remaining == 0 {
                self.at.advance(position - 1);
                return Some(Span::since(start, bytes));
            }
        }
        bytes.truncate(start);
        None
    }

    fn long_int_literal(&mut self, bits: u32) -> Result<ConstantKind> {
        let mut words = Module::words_for(bits)?;
        let token = self.literal();
        let (digits, radix) = match token {
            [b'u' | b's', b'0', b'x', digits @ ..] => (digits, 16),
            [b'-', digits @ ..] | digits => (digits, 10),
        };
        let add_digit = |&digit: &u8| {
            let mut carry = u128::from(char::from(digit).to_digit(radix)?);
            for word in &mut words {
                carry += u128::from(*word) * u128::from(radix);
                (*word, carry) = (carry as u64, carry >> 64);
            }
            Some(())
        };
        let is_valid = digits.iter().try_for_each(add_digit).is_some() && !digits.is_empty();
        if !is_valid {
            return Err(self.at.expected("an integer"));
        }
        match (token[0], words.iter().rposition(|&word| word != 0)) {
            (b'-', _) => {
                let mut borrows = false;
                words.iter_mut().for_each(|word| (*word, borrows) = 0u64.borrowing_sub(*word, borrows));
            }
            // Its highest set bit is the sign.
            (b's', Some(highest)) => {
                words[highest] |= u64::MAX << words[highest].ilog2();
                words[highest + 1..].fill(u64::MAX);
            }
            _ => {}
        }
        self.at.advance(token.len());
        Ok(self.module.int_of_words(words, bits))
    }

    fn scalar(&mut self, value: u128, bits: u32) -> ConstantKind {
        if bits <= 64 {
            return ConstantKind::Bits(value as u64);
        }
        ConstantKind::Data(Span::append(
            &mut self.module.bytes,
            &value.to_le_bytes()[..bits.div_ceil(8) as usize],
        ))
    }

    fn float_literal(&mut self, kind: FloatKind) -> Result<ConstantKind> {
        let token = self.literal();
        let hex = |digits: &[u8]| u128::from_str_radix(str::from_utf8(digits).ok()?, 16).ok();
        let bits = match (token, kind) {
            ([b'0', b'x', b'H', digits @ ..], FloatKind::Half)
            | ([b'0', b'x', b'R', digits @ ..], FloatKind::Bfloat) => {
                hex(digits).filter(|_| digits.len() <= 4)
            }
            ([b'0', b'x', b'K', digits @ ..], FloatKind::X87) => hex(digits).filter(|_| digits.len() == 20),
            // The low half comes first.
            ([b'0', b'x', b'L', digits @ ..], FloatKind::Quad) => {
                hex(digits).filter(|_| digits.len() == 32).map(|bits| bits.rotate_left(64))
            }
            (_, FloatKind::X87 | FloatKind::Quad) => None,
            ([b'0', b'x', digits @ ..], _) => {
                hex(digits).and_then(|bits| narrow(bits.try_into().ok()?, kind))
            }
            _ => (str::from_utf8(token).ok().filter(|text| text.contains('.')))
                .and_then(|text| narrow(text.parse::<f64>().ok()?.to_bits(), kind)),
        };
        let bits =
            bits.ok_or_else(|| self.at.expected("a floating-point constant that its type holds exactly"))?;
        self.at.advance(token.len());
        Ok(self.scalar(bits, kind.bits()))
    }
}

impl<'a> Reader<'a> {
    fn literal(&self) -> &'a [u8] {
        let rest = self.at.rest();
        let is_inside = |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'-' | b'.');
        &rest[..rest.iter().take_while(is_inside).count()]
    }
}

/// Text spells narrower floats as doubles. `None` if this one would lose bits.
fn narrow(double: u64, kind: FloatKind) -> Option<u128> {
    let (exponent_bits, fraction_bits) = match kind {
        FloatKind::Half => (5, 10),
        FloatKind::Bfloat => (8, 7),
        FloatKind::Single => (8, 23),
        _ => return Some(double.into()),
    };
    let (exponent, fraction) = ((double >> 52 & 0x7ff) as i32, double & ((1 << 52) - 1));
    let highest = (1 << exponent_bits) - 1;
    let rebased = exponent - 1023 + highest / 2;
    let (exponent, fraction, dropped) = match exponent {
        0 => (0, fraction, 63),
        0x7ff => (highest, fraction, 52 - fraction_bits),
        _ if rebased >= highest => return None,
        _ if rebased > 0 => (rebased, fraction, 52 - fraction_bits),
        _ => (0, fraction | 1 << 52, (53 - fraction_bits - rebased).min(63)),
    };
    let bits = (double >> 63 << exponent_bits | exponent as u64) << fraction_bits | fraction >> dropped;
    (fraction & ((1 << dropped) - 1) == 0).then_some(bits.into())
}

#[test]
fn narrows_exactly_the_doubles_that_a_float_holds() {
    for bits in
        (0..u32::MAX).step_by(65_521).chain([1, 0x7f_ffff, 0x80_0000, 0x7f7f_ffff, 0xff80_0000, 1 << 31])
    {
        let double = f64::from(f32::from_bits(bits));
        if !double.is_nan() {
            assert_eq!(narrow(double.to_bits(), FloatKind::Single), Some(bits.into()));
            assert_eq!(narrow(double.to_bits() ^ 1, FloatKind::Single), None);
        }
    }
    assert_eq!(narrow(1e39f64.to_bits(), FloatKind::Single), None);
    assert_eq!(narrow(0x7ff4_0000_0000_0000, FloatKind::Single), Some(0x7fa0_0000));
}
