//! Integers of 65 to 128 bits, as pairs.

use jitcore_ir::{BinaryOp, IntPredicate};

use super::{Builder, Condition, Int, Mode, Op, Temp};

impl Builder<'_> {
    pub(super) fn resize_to_wide(&mut self, value: Int, bits: u32, is_signed: bool) -> Int {
        let [low, high] =
            if bits <= value.bits { [value.low, value.high] } else { self.halves(value, is_signed) };
        self.pair([low, high], bits)
    }

    /// `value` as 128 bits.
    pub fn halves(&mut self, value: Int, is_signed: bool) -> [Temp; 2] {
        if value.bits > 64 {
            return [
                value.low,
                if is_signed { self.extend(value.high, value.bits - 64, true) } else { value.high },
            ];
        }
        let low = self.extend(value.low, value.bits, is_signed);
        [low, if is_signed { self.with_number(Op::AShr, low, 63) } else { self.number(0) }]
    }

    /// The integer of any width that the low bits of two halves make.
    pub fn pair(&mut self, [low, high]: [Temp; 2], bits: u32) -> Int {
        if bits <= 64 { self.wrap(low, bits) } else { Int { low, high: self.mask(high, bits - 64), bits } }
    }

    #[cold]
    pub(super) fn wide_binary(&mut self, op: BinaryOp, a: Int, b: Int) -> Int {
        let mut by_halves =
            |low, high| [self.op(low, Mode::I64, a.low, b.low), self.op(high, Mode::I64, a.high, b.high)];
        let halves = match op {
            BinaryOp::Add => by_halves(Op::AddFlags, Op::AddCarry),
            BinaryOp::Sub => by_halves(Op::SubFlags, Op::SubBorrow),
            BinaryOp::And => by_halves(Op::And, Op::And),
            BinaryOp::Or => by_halves(Op::Or, Op::Or),
            BinaryOp::Xor => by_halves(Op::Xor, Op::Xor),
            BinaryOp::Mul => {
                let mut high = self.op(Op::MulHigh { is_signed: false }, Mode::I64, a.low, b.low);
                for (x, y) in [(a.high, b.low), (b.high, a.low)] {
                    if self.known(x) != Some(0) {
                        let cross = self.op(Op::Mul, Mode::I64, x, y);
                        high = self.op(Op::Add, Mode::I64, high, cross);
                    }
                }
                [self.op(Op::Mul, Mode::I64, a.low, b.low), high]
            }
            BinaryOp::Shl => {
                let [high, low] = self.wide_shift([a.high, a.low], b.low, [Op::Shl, Op::LShr, Op::Shl]);
                [low, high]
            }
            BinaryOp::LShr => self.wide_shift([a.low, a.high], b.low, [Op::LShr, Op::Shl, Op::LShr]),
            BinaryOp::AShr => {
                let halves = self.halves(a, true);
                self.wide_shift(halves, b.low, [Op::LShr, Op::Shl, Op::AShr])
            }
            _ => {
                let (name, is_signed) = match op {
                    BinaryOp::SDiv => ("__divti3", true),
                    BinaryOp::SRem => ("__modti3", true),
                    BinaryOp::UDiv => ("__udivti3", false),
                    _ => ("__umodti3", false),
                };
                let ([w, x], [y, z]) = (self.halves(a, is_signed), self.halves(b, is_signed));
                self.call_runtime(name, &[w, x, y, z].map(|half| (half, Mode::I64)), &[Mode::I64; 2])
            }
        };
        self.pair(halves, a.bits)
    }

    /// Bits leave `from` and enter `to`. `along` shifts `to`, `against` goes the other way, and `outer` shifts `from`.
    fn wide_shift(
        &mut self,
        [to, from]: [Temp; 2],
        count: Temp,
        [along, against, outer]: [Op; 3],
    ) -> [Temp; 2] {
        let fill = if outer == Op::AShr { self.with_number(outer, from, 63) } else { self.number(0) };
        match self.known(count).map(|count| count & 127) {
            Some(0) => [to, from],
            Some(64) => [from, fill],
            Some(count @ 65..) => [self.with_number(outer, from, count - 64), fill],
            Some(count) => {
                let (kept, carried) =
                    (self.with_number(along, to, count), self.with_number(against, from, 64 - count));
                [self.op(Op::Or, Mode::I64, kept, carried), self.with_number(outer, from, count)]
            }
            None => {
                // A CPU takes the count modulo 64, so the carried bits move by 1 and then by 63 - count.
                let (nudged, rest) =
                    (self.with_number(against, from, 1), self.with_number(Op::Xor, count, 63));
                let carried = self.op(against, Mode::I64, nudged, rest);
                let kept = self.op(along, Mode::I64, to, count);
                let near =
                    [self.op(Op::Or, Mode::I64, kept, carried), self.op(outer, Mode::I64, from, count)];
                let sixty_four = self.number(64);
                self.effect(Op::Test, Mode::I8, count, sixty_four);
                let if_far = Op::Select(Condition::Int(IntPredicate::Ne));
                [self.op(if_far, Mode::I64, near[1], near[0]), self.op(if_far, Mode::I64, fill, near[1])]
            }
        }
    }

    #[cold]
    pub(super) fn wide_compare(&mut self, predicate: IntPredicate, a: Int, b: Int) -> Condition {
        use IntPredicate::*;
        match predicate {
            Eq | Ne => {
                let differences = self.wide_binary(BinaryOp::Xor, a, b);
                let any = self.op(Op::Or, Mode::I64, differences.low, differences.high);
                self.effect(Op::Test, Mode::I64, any, any);
            }
            // A subtraction by halves does not tell equality.
            Ugt | Ule | Sgt | Sle => return self.wide_compare(predicate.swapped(), b, a),
            Ult | Uge | Slt | Sge => {
                let (a, b) = (self.halves(a, predicate.is_signed()), self.halves(b, predicate.is_signed()));
                self.effect(Op::Compare, Mode::I64, a[0], b[0]);
                self.op(Op::SubBorrow, Mode::I64, a[1], b[1]);
            }
        }
        Condition::Int(predicate)
    }
}
