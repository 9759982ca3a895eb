//! Vectors of any length in `V128` parts: their lanes, their conversions, and their bits in memory.
//!
//! The lanes beyond a vector's length hold anything. A *mask* is a vector whose lanes are all ones or all zeroes.

use jitcore_ir::IntPredicate;
use smallvec::SmallVec;

use super::VectorOp::*;
use super::{Address, Builder, Class, Location, Mode, Op, Temp};

pub type Temps = SmallVec<[Temp; 4]>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub lane: Mode,
    pub len: u32,
}

impl Shape {
    /// The usual one for a vector of `i1`: its lanes fill one part if they can.
    pub fn of_mask(len: u32) -> Self {
        Self { lane: Mode::holding(128 / len.min(16).next_power_of_two()), len }
    }

    pub fn with_lane(self, lane: Mode) -> Self {
        Self { lane, ..self }
    }

    /// With integers in the place of floats.
    pub fn as_ints(self) -> Self {
        self.with_lane(Mode::holding(self.lane.bits()))
    }

    pub fn lanes_per_part(self) -> usize {
        128 / self.lane.bits() as usize
    }

    pub fn part_count(self) -> usize {
        (self.len as usize).div_ceil(self.lanes_per_part())
    }

    pub fn fills_wide_parts(self) -> bool {
        self.bytes().is_multiple_of(32)
    }

    fn bytes(self) -> u32 {
        self.len * self.lane.bits() / 8
    }
}

/// How the lanes of integers change their width.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extension {
    Zero,
    Sign,
    Mask,
    /// For truncating lanes that fit the result as signed numbers, or as unsigned ones.
    FitsSigned,
    FitsUnsigned,
}

impl Builder<'_> {
    pub fn known_vector(&self, temp: Temp) -> Option<u128> {
        let Location::Literal(offset) = self.location(temp) else { return None };
        self.function.literals[offset as usize..].first_chunk().map(|&bytes| u128::from_le_bytes(bytes))
    }

    pub fn extract(&mut self, shape: Shape, parts: &[Temp], index: usize) -> Temp {
        let (part, at) = (parts[index / shape.lanes_per_part()], index % shape.lanes_per_part());
        let (lane, is_int) = (shape.lane, shape.lane.class() == Class::Int);
        if let Some(known) = self.known_vector(part) {
            let bits = known >> (at as u32 * lane.bits()) & u128::MAX >> (128 - lane.bits());
            return if is_int { self.number(bits as u64) } else { self.literal(bits) };
        }
        if at != 0 && self.has_vector_op(Extract, lane) {
            return self.vector_unary(Extract, lane, part, at as i32);
        }
        if at != 0 && lane == Mode::I8 {
            let pair = self.vector_unary(Extract, Mode::I16, part, at as i32 / 2);
            return if at % 2 == 0 { pair } else { self.with_number(Op::LShr, pair, 8) };
        }
        let lowest = if at == 0 { part } else { self.shuffle(lane, &[part], &[Some(at)]) };
        if is_int { self.copy(Mode::I64, lowest) } else { lowest }
    }

    /// A vector with `scalar` in its first lane.
    pub fn first_lane(&mut self, scalar: Temp) -> Temp {
        match self.known(scalar) {
            Some(known) => self.literal(known.into()),
            None if self.class(scalar) == Class::Int => self.copy(Mode::V128, scalar),
            None => scalar,
        }
    }

    /// A lane that is `Temp::NONE` may become anything.
    pub fn pack(&mut self, shape: Shape, lanes: &[Temp]) -> Temps {
        lanes
            .chunks(shape.lanes_per_part())
            .map(|lanes| self.pack_part(shape.as_ints().lane, lanes))
            .collect()
    }

    fn pack_part(&mut self, lane: Mode, lanes: &[Temp]) -> Temp {
        let known = lanes.iter().rev().try_fold(0, |above: u128, &temp| {
            let bits = self.known(temp).map(u128::from).or(self.known_vector(temp));
            Some(
                above << lane.bits()
                    | bits.or((temp == Temp::NONE).then_some(0))? & u128::MAX >> (128 - lane.bits()),
            )
        });
        if let Some(bits) = known {
            return self.literal(bits);
        }
        if lanes.iter().all(|&other| other == lanes[0]) {
            let first = self.first_lane(lanes[0]);
            return self.shuffle(lane, &[first], &[Some(0); 16][..lanes.len()]);
        }
        let (lower, upper) = lanes.split_at(lanes.len().next_power_of_two() / 2);
        let halves = Mode::holding(lane.bits() * lower.len() as u32);
        let lower = self.pack_part(lane, lower);
        if upper.iter().all(|&temp| temp == Temp::NONE) {
            return lower;
        }
        let upper = self.pack_part(lane, upper);
        self.vector(InterleaveLower, halves, lower, upper)
    }

    /// Truncates or extends integers, by halving or doubling their width.
    pub fn resize_lanes(
        &mut self,
        mut shape: Shape,
        parts: &[Temp],
        to: Mode,
        extension: Extension,
    ) -> Temps {
        let mut parts = Temps::from_slice(parts);
        if shape.lane > to {
            return self.truncate_lanes(shape, parts, to, extension);
        }
        if shape.lane < to && self.has_vector_op(SignExtend, shape.lane) {
            return self.extend_lanes(shape, &parts, to, extension != Extension::Zero);
        }
        while shape.lane < to {
            let (lane, mut wider) = (shape.lane, Temps::new());
            shape.lane = Mode::holding(2 * lane.bits());
            for part in parts {
                let above = match extension {
                    Extension::Zero => self.literal(0),
                    Extension::Sign => self.signs(lane, part),
                    _ => part,
                };
                for op in
                    [InterleaveLower, InterleaveUpper].into_iter().take(shape.part_count() - wider.len())
                {
                    wider.push(self.vector(op, lane, part, above));
                }
            }
            parts = wider;
        }
        parts
    }

    /// With wide operations, the parts are wide for as long as the lanes fill such parts.
    pub fn truncate_lanes(
        &mut self,
        mut shape: Shape,
        mut parts: Temps,
        to: Mode,
        mut extension: Extension,
    ) -> Temps {
        while shape.lane > to {
            if (shape.lane, to) == (Mode::I32, Mode::I8)
                && matches!(extension, Extension::Zero | Extension::Sign)
            {
                parts.iter_mut().for_each(|part| *part = self.bitwise_with(And, Mode::I32, *part, 0xff));
                extension = Extension::FitsUnsigned;
            }
            let wide = shape.lane;
            shape.lane = Mode::holding(wide.bits() / 2);
            if self.is_wide && !shape.fills_wide_parts() {
                (parts, self.is_wide) = (self.split_parts(&parts), false);
            }
            let narrow = |pair: &[Temp]| match self.narrow(wide, to, pair, extension) {
                // Each half was made from the same half of both inputs.
                part if self.is_wide => self.vector_unary(PermuteQuarters, Mode::I64, part, 0b11_01_10_00),
                part => part,
            };
            parts = parts.chunks(2).map(narrow).collect();
        }
        parts
    }

    /// In one step, which the CPU must have. Only the result's parts are ever wide.
    pub fn extend_lanes(&mut self, shape: Shape, parts: &[Temp], to: Mode, is_signed: bool) -> Temps {
        let step = (16 << u8::from(self.is_wide)) * shape.lane.bits() / to.bits();
        let extend = |start: u32| {
            let source = self.move_bytes_down(parts[start as usize / 16], start as i32 % 16);
            self.vector_unary(if is_signed { SignExtend } else { ZeroExtend }, shape.lane, source, to as i32)
        };
        (0..shape.bytes()).step_by(step as usize).map(extend).collect()
    }

    /// Each two parts as a wide one.
    pub fn join_parts(&mut self, parts: &[Temp]) -> Temps {
        let join = |&[lower, upper]: &[Temp; 2]| match self.known_vector(lower) {
            known @ Some(_) if known == self.known_vector(upper) => lower,
            _ => self.wide_op(Join, lower, upper),
        };
        parts.as_chunks().0.iter().map(join).collect()
    }

    pub fn split_parts(&mut self, parts: &[Temp]) -> Temps {
        let split = |&part: &Temp| match self.known_vector(part) {
            Some(_) => [part; 2],
            None => [part, self.wide_op(UpperHalf, part, Temp::NONE)],
        };
        parts.iter().flat_map(split).collect()
    }

    fn wide_op(&mut self, op: super::VectorOp, a: Temp, b: Temp) -> Temp {
        let result = self.temp(Mode::V128);
        self.has_vectors = true;
        self.push(Op::WideVector(op), Mode::I64, result, [a, b, Temp::NONE], 0);
        result
    }

    /// The same address, for so many accesses. A global's would be worked out again for each.
    pub fn for_parts(&mut self, address: Address, count: usize) -> Address {
        match self.location(address.base) {
            Location::Near(..) | Location::Far(_) if count > 1 => {
                Address { base: self.copy(Mode::I64, address.base), ..address }
            }
            _ => address,
        }
    }

    /// Whether `resize_lanes` clamps a signed number that does not `fit` after all.
    pub fn narrowing_clamps(&self, from: Mode, to: Mode, fit: Extension) -> bool {
        let last = if fit == Extension::FitsUnsigned { NarrowToUnsigned } else { Narrow };
        self.has_vector_op(Narrow, from) && self.has_vector_op(last, Mode::holding(2 * to.bits()))
    }

    /// One or two parts into one, with lanes of half the width, on their way `to` a mode.
    fn narrow(&mut self, wide: Mode, to: Mode, pair: &[Temp], extension: Extension) -> Temp {
        let last = pair.len() - 1;
        if wide == Mode::I64 {
            return self.vector_with(PermuteTwo, Mode::I32, [pair[0], pair[last], Temp::NONE], 0b10_00_10_00);
        }
        let clamping = match extension {
            Extension::FitsUnsigned if 2 * to.bits() == wide.bits() => Some(NarrowToUnsigned),
            Extension::Mask | Extension::FitsSigned | Extension::FitsUnsigned => Some(Narrow),
            Extension::Zero | Extension::Sign => None,
        };
        if let Some(part) = clamping.and_then(|op| self.try_vector(op, wide, pair[0], pair[last])) {
            return part;
        }
        let halves: Temps = pair.iter().map(|&part| self.half_of_lanes(wide, part, false)).collect();
        self.join_halves(wide, halves[0], halves[last])
    }

    /// Converts lanes of 32 bits to `F64`, or the other way.
    pub fn convert_lanes(&mut self, op: super::VectorOp, shape: Shape, parts: &[Temp]) -> Temps {
        if shape.lane == Mode::F64 {
            let join = |pair: &[Temp]| {
                let halves: Temps =
                    pair.iter().map(|&part| self.vector_unary(op, shape.lane, part, 0)).collect();
                halves
                    .into_iter()
                    .reduce(|lower, upper| self.vector(InterleaveLower, Mode::I64, lower, upper))
            };
            return parts.chunks(2).filter_map(join).collect();
        }
        let convert = |half: usize| {
            let source = self.shuffle(Mode::I64, parts, &[Some(half)]);
            self.vector_unary(op, shape.lane, source, 0)
        };
        (0..shape.with_lane(Mode::F64).part_count()).map(convert).collect()
    }

    /// A mask of the odd lanes.
    pub fn mask_of_odd(&mut self, lane: Mode, part: Temp) -> Temp {
        if let Some(known) = self.known_vector(part) {
            let ones = u128::MAX >> (128 - lane.bits());
            return self.literal((known & (u128::MAX / ones)) * ones);
        }
        let one = self.repeated(lane, 1);
        let lowest = self.bitwise(And, part, one);
        self.vector_compare(IntPredicate::Eq, lane, lowest, one)
    }

    /// A bit for each lane of a mask, in words of 64. Those beyond its length are anything.
    pub fn bits_of_mask(&mut self, mut shape: Shape, parts: &[Temp]) -> Temps {
        let lane = if self.has_vector_op(SignBits, shape.lane) { shape.lane } else { Mode::I8 };
        let parts = self.resize_lanes(shape, parts, lane, Extension::Mask);
        shape.lane = lane;
        let word = |parts: &[Temp]| {
            let mut word = self.vector_unary(SignBits, lane, parts[0], 0);
            for (number, &part) in parts.iter().enumerate().skip(1) {
                let bits = self.vector_unary(SignBits, lane, part, 0);
                let raised = self.with_number(Op::Shl, bits, (number * shape.lanes_per_part()) as u64);
                word = self.op(Op::Or, Mode::I64, word, raised);
            }
            word
        };
        parts.chunks(64 / shape.lanes_per_part()).map(word).collect()
    }

    /// The reverse. Each lane gets the byte with its bit, and tests that.
    pub fn mask_of_bits(&mut self, shape: Shape, words: &[Temp]) -> Temps {
        let (size, words): (_, Temps) =
            (shape.lane.bits() as usize / 8, words.iter().map(|&word| self.first_lane(word)).collect());
        let part = |number: usize| {
            let bit_at = |byte: usize| number * shape.lanes_per_part() + byte / size;
            let picks: [_; 16] = std::array::from_fn(|byte| Some(bit_at(byte) / 8 % 8));
            let spread = self.shuffle(Mode::I8, &[words[bit_at(0) / 64]], &picks);
            let bits = self.literal(u128::from_le_bytes(std::array::from_fn(|byte| 1 << (bit_at(byte) % 8))));
            let own = self.bitwise(And, spread, bits);
            self.vector(Equal, Mode::I8, own, bits)
        };
        (0..shape.part_count()).map(part).collect()
    }

    /// Reads no byte beyond the vector.
    pub fn load_packed(&mut self, shape: Shape, address: Address) -> Temps {
        let address = self.for_parts(address, shape.part_count());
        let part = |offset: u32| {
            let at = self.displace(address, offset.into());
            self.load_part(at, (shape.bytes() - offset).min(16))
        };
        (0..shape.bytes()).step_by(16).map(part).collect()
    }

    fn load_part(&mut self, address: Address, bytes: u32) -> Temp {
        if let Some(mode) = whole_mode(bytes) {
            return self.load(mode, address);
        }
        if bytes < 8 {
            let bits = self.load_int(address, 8 * bytes);
            return self.first_lane(bits.low);
        }
        let above = self.displace(address, 8);
        let halves = [self.load(Mode::F64, address), self.load_part(above, bytes - 8)];
        self.vector(InterleaveLower, Mode::I64, halves[0], halves[1])
    }

    pub fn store_packed(&mut self, shape: Shape, address: Address, parts: &[Temp]) {
        let address = self.for_parts(address, parts.len());
        for (offset, &part) in (0..shape.bytes()).step_by(16).zip(parts) {
            let at = self.displace(address, offset.into());
            self.store_part(at, (shape.bytes() - offset).min(16), part);
        }
    }

    fn store_part(&mut self, address: Address, bytes: u32, part: Temp) {
        if let Some(mode) = whole_mode(bytes) {
            self.store(mode, address, part);
        } else if bytes < 8 {
            let low = self.copy(Mode::I64, part);
            let bits = self.wrap(low, 8 * bytes);
            self.store_int(address, bits);
        } else {
            self.store(Mode::F64, address, part);
            let (above, upper) = (self.displace(address, 8), self.move_bytes_down(part, 8));
            self.store_part(above, bytes - 8, upper);
        }
    }
}

/// The mode that moves so many bytes between memory and a vector register.
fn whole_mode(bytes: u32) -> Option<Mode> {
    [Mode::F32, Mode::F64, Mode::V128].into_iter().find(|mode| mode.bits() == 8 * bytes)
}
