//! Vector types, and edge values for their lanes.

use std::fmt::{self, Display};

use fastrand::Rng;

use crate::harness::pick;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lane {
    Int(u32),
    Float(u32),
}

pub const INTS: [Lane; 4] = [Lane::Int(8), Lane::Int(16), Lane::Int(32), Lane::Int(64)];
pub const FLOATS: [Lane; 2] = [Lane::Float(32), Lane::Float(64)];
const LENGTHS: [u32; 20] = [1, 2, 2, 3, 4, 4, 4, 5, 6, 7, 8, 8, 8, 12, 16, 16, 16, 24, 32, 64];

/// The values that keep an operation defined.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Domain {
    Any,
    Below(u32),
    Divisor,
    /// Floats that fit an integer of so many bits, signed or not.
    Fitting(u32, bool),
    /// No negative zero.
    OneZero,
}

impl Lane {
    pub fn bits(self) -> u32 {
        let (Self::Int(bits) | Self::Float(bits)) = self;
        bits
    }

    pub fn any_int(random: &mut Rng) -> Self {
        if random.u8(..7) == 0 {
            Self::Int(pick(random, &[1, 1, 1, 4, 24, 48, 128]))
        } else {
            pick(random, &INTS)
        }
    }

    pub fn any(random: &mut Rng) -> Self {
        match random.u8(..16) {
            0 => Self::Float(16),
            1..5 => pick(random, &FLOATS),
            _ => Self::any_int(random),
        }
    }

    pub fn edge(self, domain: Domain, random: &mut Rng) -> u128 {
        let ones = u128::MAX >> (128 - self.bits());
        if let Self::Int(bits) = self {
            let near = (1u128 << random.u32(..bits)).wrapping_add(random.u128(..3)).wrapping_sub(1);
            let choices =
                [0, 1, ones, ones / 2, ones / 2 + 1, near, !near, random.u128(..), random.u128(..20)];
            return match (domain, pick(random, &choices) & ones) {
                (Domain::Below(bound), _) => random.u128(..u128::from(bound)),
                (Domain::Divisor, value) if value == 0 || value == ones => 3,
                (_, value) => value,
            };
        }
        let ordinary = (random.f64() - 0.5) * 2f64.powi(random.i32(-4..34));
        let edges =
            [0.0, -0.0, 1.0, -1.0, 0.5, 2.5, -1.5, f64::INFINITY, f64::NEG_INFINITY, f64::NAN, 1e-40, 3e38];
        let value = match domain {
            Domain::Fitting(bits, is_signed) => {
                let fraction = if is_signed { random.f64() - 0.5 } else { random.f64() };
                0.99 * fraction * 2f64.powi(pick(random, &[bits, bits, bits / 2]) as i32)
            }
            _ if random.bool() => ordinary,
            Domain::OneZero => pick(random, &edges) + 0.0,
            _ => pick(random, &edges),
        };
        match self.bits() {
            16 => random.u128(..0x7c00) | random.u128(..2) << 15,
            32 => (value as f32).to_bits().into(),
            _ => value.to_bits().into(),
        }
    }

    pub fn literal(self, bits: u128) -> String {
        match self {
            Self::Int(1) => format!("i1 {}", bits == 1),
            Self::Int(width) => format!("{self} {}", ((bits << (128 - width)) as i128) >> (128 - width)),
            Self::Float(16) => format!("half 0xH{bits:04X}"),
            Self::Float(32) => format!("float 0x{:016X}", f64::from(f32::from_bits(bits as u32)).to_bits()),
            Self::Float(_) => format!("double 0x{bits:016X}"),
        }
    }

    /// As an intrinsic's name has it.
    pub fn suffix(self) -> String {
        format!("{}{}", if let Self::Int(_) = self { 'i' } else { 'f' }, self.bits())
    }
}

impl Display for Lane {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(bits) => write!(out, "i{bits}"),
            Self::Float(bits) => out.write_str(["half", "float", "double"][*bits as usize / 32]),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Vector {
    pub lane: Lane,
    pub len: u32,
}

impl Vector {
    /// Of at most `most` lanes.
    pub fn of(lane: Lane, most: u32, random: &mut Rng) -> Self {
        Self {
            lane,
            len: std::iter::repeat_with(|| pick(random, &LENGTHS)).find(|&len| len <= most).unwrap(),
        }
    }

    pub fn with(self, lane: Lane) -> Self {
        Self { lane, ..self }
    }

    pub fn bits(self) -> u32 {
        self.len * self.lane.bits()
    }

    /// What stands for it in memory, where its own last byte would have undefined bits.
    pub fn stored(self) -> Self {
        if self.bits().is_multiple_of(8) { self } else { self.with(Lane::Int(8)) }
    }

    pub fn suffix(self) -> String {
        format!("v{}{}", self.len, self.lane.suffix())
    }

    /// Instructions that set `%name` from an offset of `%in`.
    pub fn load(self, name: &str, offset: u32) -> String {
        let (stored, cast) = (self.stored(), if self.stored() == self { "bitcast" } else { "trunc" });
        format!(
            "%{name}.from = getelementptr i8, ptr %in, i32 {offset}\n\
             %{name}.stored = load {stored}, ptr %{name}.from, align 1\n\
             %{name} = {cast} {stored} %{name}.stored to {self}\n"
        )
    }

    /// Instructions that put `%name` at an offset of `%out`.
    pub fn store(self, name: &str, offset: u32) -> String {
        let (stored, cast) = (self.stored(), if self.stored() == self { "bitcast" } else { "sext" });
        format!(
            "%{name}.to = getelementptr i8, ptr %out, i32 {offset}\n\
             %{name}.whole = {cast} {self} %{name} to {stored}\n\
             store {stored} %{name}.whole, ptr %{name}.to, align 1\n"
        )
    }
}

impl Display for Vector {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "<{} x {}>", self.len, self.lane)
    }
}
