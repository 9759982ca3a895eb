//! Scalar types, and the values at which their operations go wrong.

use std::fmt;

use fastrand::Rng;

use crate::harness::pick;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scalar {
    Int(u32),
    Float(Format),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    name: &'static str,
    exponent_bits: u32,
    fraction_bits: u32,
}

const fn float(name: &'static str, exponent_bits: u32, fraction_bits: u32) -> Scalar {
    Scalar::Float(Format { name, exponent_bits, fraction_bits })
}

pub const HALF: Scalar = float("half", 5, 10);
pub const BFLOAT: Scalar = float("bfloat", 8, 7);
pub const FLOAT: Scalar = float("float", 8, 23);
pub const DOUBLE: Scalar = float("double", 11, 52);
pub const X87: Scalar = float("x86_fp80", 15, 63);
pub const FP128: Scalar = float("fp128", 15, 112);
pub const FLOATS: [Scalar; 6] = [HALF, BFLOAT, FLOAT, DOUBLE, X87, FP128];

pub fn ones(bits: u32) -> u128 {
    u128::MAX.checked_shr(128 - bits).unwrap_or(0)
}

impl Format {
    /// The x87 spells out the bit before the point.
    fn significand_bits(self) -> u32 {
        self.fraction_bits + u32::from(self.fraction_bits == 63)
    }

    fn bias(self) -> i32 {
        ones(self.exponent_bits - 1) as i32
    }

    /// An exponent that is out of range gives a subnormal number, an infinity or a NaN.
    fn compose(self, is_negative: bool, exponent: i32, fraction: u128) -> u128 {
        let field = (exponent + self.bias()).clamp(0, 2 * self.bias() + 1) as u128;
        let leading = u128::from(field != 0) << self.fraction_bits & ones(self.significand_bits());
        let above = u128::from(is_negative) << self.exponent_bits | field;
        above << self.significand_bits() | leading | fraction & ones(self.fraction_bits)
    }

    /// Whether it is negative, its exponent without the bias, and its fraction.
    pub fn parts(self, value: u128) -> (bool, i32, u128) {
        let above = value >> self.significand_bits();
        let exponent = (above & ones(self.exponent_bits)) as i32 - self.bias();
        (above >> self.exponent_bits & 1 != 0, exponent, value & ones(self.fraction_bits))
    }

    pub fn is_finite(self, value: u128) -> bool {
        self.parts(value).1 <= self.bias()
    }
}

impl Scalar {
    pub fn bits(self) -> u32 {
        match self {
            Self::Int(bits) => bits,
            Self::Float(format) => 1 + format.exponent_bits + format.significand_bits(),
        }
    }

    pub fn is_nan(self, value: u128) -> bool {
        matches!(self, Self::Float(format) if !format.is_finite(value) && format.parts(value).2 != 0)
    }

    pub fn is_signalling(self, value: u128) -> bool {
        matches!(self, Self::Float(format) if self.is_nan(value) && value >> (format.fraction_bits - 1) & 1 == 0)
    }

    /// The values that every operation is tried on, in every pair.
    pub fn extremes(self) -> Vec<u128> {
        match self {
            Self::Int(bits) => {
                let (all, highest) = (ones(bits), ones(bits - 1));
                [0, 1, 2, all, all - 1, highest, highest + 1, (bits - 1).into()].map(|it| it & all).into()
            }
            Self::Float(format) => {
                let (bias, half) = (format.bias(), 1 << (format.fraction_bits - 1));
                [
                    (-bias, 0),
                    (-bias, 1),
                    (0, 0),
                    (1, half >> 1),
                    (bias, u128::MAX),
                    (bias + 1, 0),
                    (bias + 1, half),
                ]
                .into_iter()
                .flat_map(|(exponent, fraction)| {
                    [false, true].map(|sign| format.compose(sign, exponent, fraction))
                })
                .collect()
            }
        }
    }

    /// A value that is likely to be next to a power of two, or to a tie in rounding.
    pub fn edge(self, random: &mut Rng) -> u128 {
        match self {
            _ if random.u8(..8) == 0 => pick(random, &self.extremes()),
            Self::Int(bits) => {
                let value = match random.u8(..6) {
                    0 => random.u128(..=u128::from(bits)),
                    1 => random.u128(..),
                    2 => random.u128(..) & ones(random.u32(1..=bits)),
                    3 => 1 << random.u32(..bits) | 1 << random.u32(..bits) | random.u128(..2),
                    4 => (1 << pick(random, &[7, 8, 15, 16, 31, 32, 63, 64])) - 1 + random.u128(..3),
                    _ => (1 << random.u32(..bits)) - 1 + random.u128(..3),
                };
                (if random.u8(..4) == 0 { value.wrapping_neg() } else { value }) & ones(bits)
            }
            Self::Float(format) => {
                let limits = [-1074, -1022, -149, -133, -126, -24, -14, 7, 15, 23, 31, 52, 63, 127, 1023];
                let exponent = match random.u8(..4) {
                    0 => random.i32(-3..8),
                    1 => random.i32(0..130),
                    2 => random.i32(-format.bias()..format.bias() + 2),
                    _ => pick(random, &limits) + random.i32(-1..2),
                };
                let bits = Self::Int(format.fraction_bits).edge(random);
                let fraction =
                    if random.bool() { bits } else { bits.reverse_bits() >> (128 - format.fraction_bits) };
                format.compose(random.u8(..3) == 0, exponent, fraction)
            }
        }
    }

    /// As IR spells it.
    pub fn literal(self, value: u128) -> String {
        match self {
            Self::Int(bits) => ((value << (128 - bits)) as i128 >> (128 - bits)).to_string(),
            HALF => format!("0xH{value:04X}"),
            BFLOAT => format!("0xR{value:04X}"),
            FLOAT if self.is_nan(value) => {
                format!("0x{:016X}", value >> 31 << 63 | 0x7ff << 52 | (value & ones(23)) << 29)
            }
            FLOAT => format!("0x{:016X}", f64::from(f32::from_bits(value as u32)).to_bits()),
            DOUBLE => format!("0x{value:016X}"),
            X87 => format!("0xK{value:020X}"),
            Self::Float(_) => format!("0xL{:032X}", value.rotate_left(64)),
        }
    }

    /// As an intrinsic's name spells it.
    pub fn suffix(self) -> String {
        match self {
            Self::Int(bits) => format!("i{bits}"),
            BFLOAT => "bf16".into(),
            Self::Float(_) => format!("f{}", self.bits()),
        }
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(bits) => write!(f, "i{bits}"),
            Self::Float(format) => f.write_str(format.name),
        }
    }
}
