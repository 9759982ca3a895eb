//! Counting and moving the bits of integers, and arithmetic that notices overflow.

use jitcore_ir::BinaryOp::{self, *};
use jitcore_ir::IntPredicate;

use super::{Builder, Condition, Int, Mode, Op, Temp};

impl Builder<'_> {
    /// The wrapped result, with the flags saying whether it overflowed.
    pub fn with_overflow(&mut self, op: BinaryOp, is_signed: bool, a: Int, b: Int) -> (Int, Condition) {
        let (bits, is_whole) = (a.bits, a.mode().bits() == a.bits);
        let carry = if is_signed { Condition::Overflow } else { Condition::Int(IntPredicate::Ult) };
        match op {
            Add | Sub if is_whole || bits == 128 => {
                let [first, second] =
                    if op == Add { [Op::AddFlags, Op::AddCarry] } else { [Op::SubFlags, Op::SubBorrow] };
                let low = self.op(first, a.mode(), a.low, b.low);
                let high = if bits == 128 { self.op(second, Mode::I64, a.high, b.high) } else { Temp::NONE };
                (Int { low, high, bits }, carry)
            }
            Mul if is_whole && bits >= 32 => (
                Int::new(self.op(Op::MulFlags { is_signed }, a.mode(), a.low, b.low), bits),
                Condition::Overflow,
            ),
            Mul if bits > 64 => self.wide_product_with_overflow(is_signed, a, b),
            Shl => {
                let result = self.binary(Shl, a, b);
                let back = self.binary(if is_signed { AShr } else { LShr }, result, b);
                (result, self.compare(IntPredicate::Ne, back, a))
            }
            _ => {
                let enough = if op == Mul { 2 * bits } else { bits + 1 }.next_multiple_of(64);
                let (a, b) = (self.resize(a, enough, is_signed), self.resize(b, enough, is_signed));
                let exact = self.binary(op, a, b);
                let result = self.resize(exact, bits, false);
                let back = self.resize(result, enough, is_signed);
                (result, self.compare(IntPredicate::Ne, back, exact))
            }
        }
    }

    /// Multiplies the magnitudes by halves, and sees whether the product fits.
    fn wide_product_with_overflow(&mut self, is_signed: bool, a: Int, b: Int) -> (Int, Condition) {
        let [x, y] = [a, b].map(|factor| {
            let magnitude = if is_signed { self.abs(factor) } else { factor };
            self.resize(magnitude, 128, false)
        });
        let mut spilled = self.number(0);
        let mut note = |builder: &mut Self, condition| {
            let flag = builder.flag(condition);
            spilled = builder.op(Op::Or, Mode::I64, spilled, flag);
        };
        let smaller = self.choose(IntPredicate::Ult, Int::new(x.high, 64), Int::new(y.high, 64));
        let are_both_large = self.compare_with(IntPredicate::Ne, smaller, 0);
        note(self, are_both_large);
        let mut high = self.op(Op::MulHigh { is_signed: false }, Mode::I64, x.low, y.low);
        for (upper, lower) in [(x.high, y.low), (y.high, x.low)] {
            let cross = self.op(Op::MulFlags { is_signed: false }, Mode::I64, upper, lower);
            note(self, Condition::Overflow);
            high = self.op(Op::AddFlags, Mode::I64, high, cross);
            note(self, Condition::Int(IntPredicate::Ult));
        }
        let magnitude = Int { low: self.op(Op::Mul, Mode::I64, x.low, y.low), high, bits: 128 };
        let mut largest = self.int(u128::MAX >> (128 - a.bits) >> u32::from(is_signed), 128);
        if is_signed {
            // A negative product may be one further from zero.
            let signs = self.binary(Xor, a, b);
            let is_negative = self.binary_with(LShr, signs, (a.bits - 1).into());
            let is_negative = self.resize(is_negative, 128, false);
            largest = self.binary(Add, largest, is_negative);
        }
        let is_too_large = self.compare(IntPredicate::Ugt, magnitude, largest);
        note(self, is_too_large);
        (self.binary(Mul, a, b), self.test(spilled))
    }

    pub fn saturating(&mut self, op: BinaryOp, is_signed: bool, a: Int, b: Int) -> Int {
        // A signed result can overflow only to the side that `a` is on.
        let bound = if is_signed {
            let sign = self.binary_with(AShr, a, (a.bits - 1).into());
            self.binary_with(Xor, sign, u128::MAX >> (128 - a.bits) >> 1)
        } else {
            self.int(if op == Sub { 0 } else { u128::MAX }, a.bits)
        };
        let (result, overflows) = self.with_overflow(op, is_signed, a, b);
        self.select(overflows, bound, result)
    }

    pub fn abs(&mut self, value: Int) -> Int {
        let zero = self.int(0, value.bits);
        let negated = self.binary(Sub, zero, value);
        let is_negative = self.compare(IntPredicate::Slt, value, zero);
        self.select(is_negative, negated, value)
    }

    pub fn funnel_shift(&mut self, is_left: bool, high: Int, low: Int, count: Int) -> Int {
        let bits = high.bits;
        if high.low == low.low && high.mode().bits() == bits {
            let op = if is_left { Op::RotateLeft } else { Op::RotateRight };
            return Int::new(self.op(op, high.mode(), high.low, count.low), bits);
        }
        if bits == 1 {
            return if is_left { high } else { low };
        }
        let last = self.int((bits - 1).into(), bits);
        let (count, rest) = match self.known(count.low).filter(|_| bits <= 64) {
            Some(known) => {
                let known = (known & u64::MAX >> (64 - bits)) % u64::from(bits);
                (self.int(known.into(), bits), self.int((u64::from(bits) - 1 - known).into(), bits))
            }
            None => {
                let count = if bits.is_power_of_two() {
                    self.binary(And, count, last)
                } else {
                    self.binary_with(URem, count, bits.into())
                };
                (count, self.binary(Sub, last, count))
            }
        };
        // The other half moves in two steps, since one might be as long as the width.
        let ((kept, along), (carried, against)) =
            if is_left { ((high, Shl), (low, LShr)) } else { ((low, LShr), (high, Shl)) };
        let (kept, nudged) = (self.binary(along, kept, count), self.binary_with(against, carried, 1));
        let carried = self.binary(against, nudged, rest);
        self.binary(Or, kept, carried)
    }

    /// Reverses the bytes, and with `also_bits` the bits in each.
    pub fn reverse(&mut self, value: Int, also_bits: bool) -> Int {
        let whole = value.bits.next_power_of_two().max(32);
        let mode = Mode::holding(whole);
        let mut reverse = |half: Temp| {
            let mut half = self.unary(Op::ByteSwap, mode, half);
            for (width, mask) in
                [(4, u64::MAX / 17), (2, u64::MAX / 5), (1, u64::MAX / 3)].into_iter().filter(|_| also_bits)
            {
                let (lower, shifted) =
                    (self.with_number(Op::And, half, mask), self.with_number(Op::LShr, half, width));
                let (lower, upper) =
                    (self.with_number(Op::Shl, lower, width), self.with_number(Op::And, shifted, mask));
                half = self.op(Op::Or, Mode::I64, lower, upper);
            }
            half
        };
        let reversed = match whole {
            128 => Int { low: reverse(value.high), high: reverse(value.low), bits: whole },
            _ => Int::new(reverse(value.low), whole),
        };
        let lowered = if whole == value.bits {
            reversed
        } else {
            self.binary_with(LShr, reversed, (whole - value.bits).into())
        };
        self.resize(lowered, value.bits, false)
    }

    pub fn population_count(&mut self, value: Int) -> Int {
        let [low, high] = self.halves(value, false);
        let mut count = self.count_ones(low);
        if value.bits > 64 {
            let more = self.count_ones(high);
            count = self.op(Op::Add, Mode::I64, count, more);
        }
        self.resize(Int::new(count, 64), value.bits, false)
    }

    /// Without an instruction for it, the bits are added in pairs, in fours and in bytes.
    fn count_ones(&mut self, mut value: Temp) -> Temp {
        if self.function.features.has_population_count {
            return self.unary(Op::PopulationCount, Mode::I64, value);
        }
        for (width, mask) in [(1, u64::MAX / 3), (2, u64::MAX / 5), (4, u64::MAX / 17)] {
            let (lower, shifted) =
                (self.with_number(Op::And, value, mask), self.with_number(Op::LShr, value, width));
            let upper = self.with_number(Op::And, shifted, mask);
            value = self.op(Op::Add, Mode::I64, lower, upper);
        }
        let sums = self.with_number(Op::Mul, value, u64::MAX / 255);
        self.with_number(Op::LShr, sums, 56)
    }

    /// Leading or trailing zeroes. With `is_never_zero`, 0 may give anything.
    pub fn count_zeros(&mut self, value: Int, is_leading: bool, is_never_zero: bool) -> Int {
        let (halves, bits) = (self.halves(value, false), u64::from(value.bits));
        if is_leading && bits <= 64 && self.function.features.has_leading_zeros {
            let count = self.unary(Op::LeadingZeros, Mode::I64, halves[0]);
            let count = if bits == 64 { count } else { self.with_number(Op::Sub, count, 64 - bits) };
            return self.resize(Int::new(count, 64), value.bits, false);
        }
        let mut count = if is_never_zero { Temp::NONE } else { self.number(bits) };
        // The half that decides comes last.
        let order = if is_leading { [0, 1] } else { [1, 0] };
        for half in order.into_iter().filter(|&half| 64 * half < bits) {
            let found = self.unary(
                if is_leading { Op::HighestBit } else { Op::LowestBit },
                Mode::I64,
                halves[half as usize],
            );
            let zeros = match (is_leading, half) {
                (true, _) => {
                    let highest = self.number(bits - 1 - 64 * half);
                    self.op(Op::Sub, Mode::I64, highest, found)
                }
                (false, 0) => found,
                (false, _) => self.with_number(Op::Add, found, 64),
            };
            count = if count == Temp::NONE {
                zeros
            } else {
                let has_bit = self.compare_with(IntPredicate::Ne, Int::new(halves[half as usize], 64), 0);
                self.op(Op::Select(has_bit), Mode::I64, zeros, count)
            };
        }
        self.resize(Int::new(count, 64), value.bits, false)
    }
}
