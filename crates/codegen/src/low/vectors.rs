//! Arithmetic on all the lanes of a `V128` at once. What a CPU lacks is made of what it has.

use jitcore_ir::{BinaryOp, FloatPredicate, IntPredicate};

use super::VectorOp::{self, *};
use super::{Builder, Int, Mode, Op, Temp};

impl Builder<'_> {
    pub fn has_vector_op(&self, op: VectorOp, lane: Mode) -> bool {
        self.cpu.has_vector_op(self.function.features, op, lane)
    }

    pub fn vector_op(&self, op: VectorOp) -> Op {
        if self.is_wide { Op::WideVector(op) } else { Op::Vector(op) }
    }

    pub fn vector_with(&mut self, op: VectorOp, lane: Mode, inputs: [Temp; 3], extra: i32) -> Temp {
        let result = self.temp(if matches!(op, SignBits | Extract) { Mode::I64 } else { Mode::V128 });
        self.has_vectors = true;
        self.push(self.vector_op(op), lane, result, inputs, extra);
        result
    }

    pub fn vector(&mut self, op: VectorOp, lane: Mode, a: Temp, b: Temp) -> Temp {
        self.vector_with(op, lane, [a, b, Temp::NONE], 0)
    }

    pub fn vector_unary(&mut self, op: VectorOp, lane: Mode, a: Temp, extra: i32) -> Temp {
        self.vector_with(op, lane, [a, Temp::NONE, Temp::NONE], extra)
    }

    pub fn try_vector(&mut self, op: VectorOp, lane: Mode, a: Temp, b: Temp) -> Option<Temp> {
        self.has_vector_op(op, lane).then(|| self.vector(op, lane, a, b))
    }

    pub fn vector_shift(&mut self, op: VectorOp, lane: Mode, a: Temp, count: u32) -> Temp {
        let count = self.number(count.into());
        self.vector(op, lane, a, count)
    }

    /// A constant with the low bits of `value` in every lane.
    pub fn repeated(&mut self, lane: Mode, value: u64) -> Temp {
        let ones = u128::MAX >> (128 - lane.bits());
        self.literal((u128::from(value) & ones) * (u128::MAX / ones))
    }

    pub fn bitwise(&mut self, op: VectorOp, a: Temp, b: Temp) -> Temp {
        self.vector(op, Mode::I64, a, b)
    }

    pub fn bitwise_with(&mut self, op: VectorOp, lane: Mode, a: Temp, value: u64) -> Temp {
        let b = self.repeated(lane, value);
        self.bitwise(op, a, b)
    }

    pub fn invert(&mut self, a: Temp) -> Temp {
        self.bitwise_with(Xor, Mode::I64, a, u64::MAX)
    }

    /// Bit by bit.
    pub fn blend(&mut self, mask: Temp, then: Temp, otherwise: Temp) -> Temp {
        match [then, otherwise].map(|temp| self.known_vector(temp)) {
            [_, Some(0)] => self.bitwise(And, mask, then),
            [Some(0), _] => self.vector(AndNot, Mode::I64, mask, otherwise),
            _ => {
                let then = self.bitwise(And, then, mask);
                let otherwise = self.vector(AndNot, Mode::I64, mask, otherwise);
                self.bitwise(Or, then, otherwise)
            }
        }
    }

    /// `None` if it must be done lane by lane.
    pub fn vector_binary(&mut self, op: BinaryOp, lane: Mode, a: Temp, b: Temp) -> Option<Temp> {
        let op = match op {
            BinaryOp::And => return Some(self.bitwise(And, a, b)),
            BinaryOp::Or => return Some(self.bitwise(Or, a, b)),
            BinaryOp::Xor => return Some(self.bitwise(Xor, a, b)),
            BinaryOp::Mul | BinaryOp::FMul => return Some(self.vector_product(lane, a, b)),
            BinaryOp::Add | BinaryOp::FAdd => Add,
            BinaryOp::Sub | BinaryOp::FSub => Sub,
            BinaryOp::FDiv => Div,
            BinaryOp::Shl => return self.shift_each([ShlEach, Shl], lane, a, b),
            BinaryOp::LShr => return self.shift_each([LShrEach, LShr], lane, a, b),
            BinaryOp::AShr => return self.shift_each([AShrEach, AShr], lane, a, b),
            _ => return None,
        };
        self.try_vector(op, lane, a, b)
    }

    /// Without an instruction for it, the whole part is shifted by each count, and each lane takes its own result.
    fn shift_each(&mut self, [each, all]: [VectorOp; 2], lane: Mode, a: Temp, counts: Temp) -> Option<Temp> {
        if self.has_vector_op(each, lane) || lane < Mode::I32 || !self.has_vector_op(all, lane) {
            return self.try_vector(each, lane, a, counts);
        }
        let by_both = |this: &mut Self, two_counts| {
            let second = this.move_bytes_down(two_counts, 8);
            [two_counts, second].map(|count| this.vector(all, lane, a, count))
        };
        let ([lower, upper], selector) = if lane == Mode::I64 {
            (by_both(self, counts), 0b11_10_01_00)
        } else {
            let half = |op| {
                let zero = self.literal(0);
                let two_counts = self.vector(op, lane, counts, zero);
                let [first, second] = by_both(self, two_counts);
                self.vector(op, Mode::I64, first, second)
            };
            ([InterleaveLower, InterleaveUpper].map(half), 0b11_00_11_00)
        };
        Some(self.vector_with(PermuteTwo, Mode::I32, [lower, upper, Temp::NONE], selector))
    }

    pub(super) fn vector_product(&mut self, lane: Mode, a: Temp, b: Temp) -> Temp {
        if let Some(product) = self.try_vector(Mul, lane, a, b) {
            return product;
        }
        let ones = u128::MAX >> (128 - lane.bits());
        if let Some(factor) =
            self.known_vector(b).filter(|known| *known == (known & ones) * (u128::MAX / ones))
        {
            let neighbours = [(Add, (factor & ones).wrapping_sub(1)), (Sub, (factor & ones) + 1)];
            if let Some((op, power)) =
                neighbours.into_iter().find(|&(_, it)| it.is_power_of_two() && it <= ones)
            {
                let shifted = self.shift_lanes(Shl, lane, a, power.ilog2());
                return self.vector(op, lane, shifted, a);
            }
            if let factor @ 1.. = factor & ones
                && factor.count_ones() == 2
            {
                let [lower, upper] =
                    [factor.trailing_zeros(), factor.ilog2()].map(|it| self.shift_lanes(Shl, lane, a, it));
                return self.vector(Add, lane, lower, upper);
            }
        }
        let (wide, op, half) =
            if lane == Mode::I8 { (Mode::I16, Mul, 8) } else { (Mode::I64, MulLowerHalves, 32) };
        let [upper_a, upper_b] = [a, b].map(|factor| match self.known_vector(factor) {
            // The bits that come down from the next lane are masked off.
            Some(known) => self.literal(known >> half & (u128::MAX / ((1 << half) + 1))),
            None => self.vector_shift(LShr, wide, factor, half),
        });
        let mut lower = self.vector(op, wide, a, b);
        let upper = if lane == Mode::I64 {
            let crossed = [self.vector(op, wide, upper_a, b), self.vector(op, wide, upper_b, a)];
            self.vector(Add, wide, crossed[0], crossed[1])
        } else {
            lower = self.bitwise_with(And, wide, lower, (1 << half) - 1);
            self.vector(op, wide, upper_a, upper_b)
        };
        let upper = self.vector_shift(Shl, wide, upper, half);
        self.vector(Add, wide, lower, upper)
    }

    /// A shift or a division whose second operand is `b` in every lane.
    pub fn vector_by_scalar(&mut self, op: BinaryOp, lane: Mode, a: Temp, b: Int) -> Option<Temp> {
        let shift = match op {
            BinaryOp::Shl => Shl,
            BinaryOp::LShr => LShr,
            BinaryOp::AShr => AShr,
            _ => return self.vector_quotient(op, lane, a, b),
        };
        let count = self.mask(b.low, b.bits);
        let count = match self.known(count) {
            Some(count) => return Some(self.shift_lanes(shift, lane, a, count as u32 % lane.bits())),
            None => self.copy(Mode::V128, count),
        };
        self.try_vector(shift, lane, a, count)
    }

    /// In any integer mode.
    pub fn shift_lanes(&mut self, op: VectorOp, lane: Mode, a: Temp, count: u32) -> Temp {
        if self.has_vector_op(op, lane) {
            return self.vector_shift(op, lane, a, count);
        }
        if op == AShr {
            let sign = self.repeated(lane, 1 << (lane.bits() - 1 - count));
            let shifted = self.shift_lanes(LShr, lane, a, count);
            let flipped = self.bitwise(Xor, shifted, sign);
            return self.vector(Sub, lane, flipped, sign);
        }
        let shifted = self.vector_shift(op, Mode::I16, a, count);
        self.bitwise_with(And, lane, shifted, if op == Shl { 0xff << count } else { 0xff >> count })
    }

    pub(super) fn negate_where(&mut self, lane: Mode, mask: Temp, a: Temp) -> Temp {
        let flipped = self.bitwise(Xor, a, mask);
        self.vector(Sub, lane, flipped, mask)
    }

    /// A mask of the negative lanes.
    pub fn signs(&mut self, lane: Mode, a: Temp) -> Temp {
        let zero = self.literal(0);
        self.vector_compare(IntPredicate::Sgt, lane, zero, a)
    }

    pub fn vector_abs(&mut self, lane: Mode, a: Temp) -> Temp {
        self.try_vector(Abs, lane, a, Temp::NONE).unwrap_or_else(|| {
            let signs = self.signs(lane, a);
            self.negate_where(lane, signs, a)
        })
    }

    pub fn vector_compare(&mut self, predicate: IntPredicate, lane: Mode, a: Temp, b: Temp) -> Temp {
        use IntPredicate::*;
        match predicate {
            Eq => self.try_vector(Equal, lane, a, b).unwrap_or_else(|| {
                let halves = self.vector(Equal, Mode::I32, a, b);
                let swapped = self.vector_unary(Permute, Mode::I32, halves, 0b10_11_00_01);
                self.bitwise(And, halves, swapped)
            }),
            Sgt => self.try_vector(Greater, lane, a, b).unwrap_or_else(|| {
                // Where the upper halves are equal, their difference is the borrow from the lower ones.
                let (borrow, equal) = (self.vector(Sub, lane, b, a), self.vector(Equal, Mode::I32, a, b));
                let by_lower = self.bitwise(And, borrow, equal);
                let by_upper = self.vector(Greater, Mode::I32, a, b);
                let either = self.bitwise(Or, by_lower, by_upper);
                self.vector_unary(Permute, Mode::I32, either, 0b11_11_01_01)
            }),
            Ugt => {
                let sign = 1 << (lane.bits() - 1);
                let [a, b] = [a, b].map(|side| match self.known_vector(side) {
                    Some(known) => self.literal(known ^ (sign * (u128::MAX / (2 * sign - 1)))),
                    None => self.bitwise_with(Xor, lane, side, sign as u64),
                });
                self.vector_compare(Sgt, lane, a, b)
            }
            Slt | Ult | Sge | Uge => self.vector_compare(predicate.swapped(), lane, b, a),
            Ne | Sle | Ule => {
                let opposite = match predicate {
                    Ne => Eq,
                    Sle => Sgt,
                    _ => Ugt,
                };
                let mask = self.vector_compare(opposite, lane, a, b);
                self.invert(mask)
            }
        }
    }

    pub fn vector_compare_floats(&mut self, predicate: FloatPredicate, lane: Mode, a: Temp, b: Temp) -> Temp {
        const UNEQUAL: u8 = FloatPredicate::LESS | FloatPredicate::GREATER;
        let is_opposite = predicate.0 & FloatPredicate::UNORDERED != 0;
        match if is_opposite { predicate.0 ^ 15 } else { predicate.0 } {
            0 => self.repeated(lane, if is_opposite { u64::MAX } else { 0 }),
            UNEQUAL => {
                let less = FloatPredicate(predicate.0 ^ FloatPredicate::GREATER);
                let [below, above] =
                    [(a, b), (b, a)].map(|(a, b)| self.vector_compare_floats(less, lane, a, b));
                self.bitwise(if is_opposite { And } else { Or }, below, above)
            }
            ordered if ordered & UNEQUAL == FloatPredicate::GREATER => {
                self.vector_compare_floats(predicate.swapped(), lane, b, a)
            }
            _ => self.vector_with(FloatCompare, lane, [a, b, Temp::NONE], predicate.0.into()),
        }
    }

    /// `a` where `predicate` holds of the two, and otherwise `b`: a minimum or a maximum.
    pub fn vector_choose(&mut self, predicate: IntPredicate, lane: Mode, a: Temp, b: Temp) -> Temp {
        let op = match predicate {
            IntPredicate::Sgt => Max,
            IntPredicate::Slt => Min,
            IntPredicate::Ugt => MaxUnsigned,
            _ => MinUnsigned,
        };
        self.try_vector(op, lane, a, b).unwrap_or_else(|| {
            let holds = self.vector_compare(predicate, lane, a, b);
            self.blend(holds, a, b)
        })
    }

    /// The bits of each byte are counted, and then each lane's bytes are added.
    pub fn vector_population_count(&mut self, lane: Mode, a: Temp) -> Temp {
        let mut sums = if self.has_vector_op(PermuteBytes, Mode::I8) {
            let table = self.literal(u128::from_le_bytes(std::array::from_fn(|at| at.count_ones() as u8)));
            let halves = [self.bitwise_with(And, Mode::I8, a, 15), self.shift_lanes(LShr, Mode::I8, a, 4)];
            let [lower, upper] = halves.map(|half| self.vector(PermuteBytes, Mode::I8, table, half));
            self.vector(Add, Mode::I8, lower, upper)
        } else {
            let odd = self.vector_shift(LShr, Mode::I64, a, 1);
            let odd = self.bitwise_with(And, Mode::I8, odd, 0x55);
            let pairs = self.vector(Sub, Mode::I8, a, odd);
            let halves = [pairs, self.vector_shift(LShr, Mode::I64, pairs, 2)];
            let [lower, upper] = halves.map(|half| self.bitwise_with(And, Mode::I8, half, 0x33));
            let fours = self.vector(Add, Mode::I8, lower, upper);
            self.add_neighbours(fours, 4)
        };
        if lane == Mode::I64 && self.has_vector_op(SumDistances, Mode::I8) {
            let zero = self.literal(0);
            return self.vector(SumDistances, Mode::I8, sums, zero);
        }
        for width in [8, 16, 32].into_iter().take_while(|&width| width < lane.bits()) {
            sums = self.add_neighbours(sums, width);
        }
        sums
    }

    /// Adds each two fields of `width` bits. Their sum must fit one.
    fn add_neighbours(&mut self, fields: Temp, width: u32) -> Temp {
        let shifted = self.vector_shift(LShr, Mode::I64, fields, width);
        let sums = self.vector(Add, Mode::I64, shifted, fields);
        self.bitwise_with(And, Mode::I64, sums, u64::MAX / ((1 << width) + 1))
    }
}
