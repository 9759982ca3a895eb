//! Integers of any width up to 128 bits, in terms of the low form's operations.
//!
//! One of 8, 16 or 32 bits may have anything above it. One of an odd width has zeroes up to the width of its mode.

use jitcore_ir::{BinaryOp, IntPredicate};

use super::{Builder, Condition, Location, Mode, Op, Temp};

#[derive(Clone, Copy, Debug)]
pub struct Int {
    pub low: Temp,
    /// Only above 64 bits. It has zeroes above the integer's width.
    pub high: Temp,
    pub bits: u32,
}

impl Int {
    #[inline]
    pub fn new(low: Temp, bits: u32) -> Self {
        Self { low, high: Temp::NONE, bits }
    }

    #[inline]
    pub fn mode(self) -> Mode {
        Mode::holding(self.bits)
    }
}

#[inline]
fn ones(bits: u32) -> u64 {
    u64::MAX >> (64 - bits)
}

#[inline]
pub fn sign_extended(value: u64, bits: u32) -> i64 {
    (value << (64 - bits)) as i64 >> (64 - bits)
}

impl Builder<'_> {
    pub fn int(&mut self, value: u128, bits: u32) -> Int {
        let value = value & u128::MAX >> (128 - bits);
        let high = if bits > 64 { self.number((value >> 64) as u64) } else { Temp::NONE };
        Int { low: self.number(value as u64), high, bits }
    }

    /// An operation in `I32` or `I64`.
    #[inline(always)]
    pub fn arithmetic(&mut self, op: Op, mode: Mode, a: Temp, b: Temp) -> Temp {
        let result = self.op(op, mode, a, b);
        self.clean_bits[result.index()] = mode.bits() as u8;
        result
    }

    /// An operation on 64 bits and a number.
    #[inline]
    pub fn with_number(&mut self, op: Op, a: Temp, number: u64) -> Temp {
        let b = self.number(number);
        self.op(op, Mode::I64, a, b)
    }

    /// The low `bits` of `value`, with zeroes above.
    #[inline]
    pub fn mask(&mut self, value: Temp, bits: u32) -> Temp {
        if u32::from(self.clean_bits[value.index()]) <= bits {
            return value;
        }
        let result = match self.known(value) {
            Some(known) => self.number(known & ones(bits)),
            None if Mode::holding(bits).bits() == bits => {
                self.unary(Op::Extend { is_signed: false }, Mode::holding(bits), value)
            }
            None => {
                let mask = self.number(ones(bits));
                self.op(Op::And, Mode::holding(bits).max(Mode::I32), value, mask)
            }
        };
        self.clean_bits[result.index()] = bits as u8;
        result
    }

    /// The integer of width `bits` that `value`'s low bits make.
    #[inline]
    pub fn wrap(&mut self, value: Temp, bits: u32) -> Int {
        Int::new(if Mode::holding(bits).bits() == bits { value } else { self.mask(value, bits) }, bits)
    }

    /// The low `bits` of `value`, extended to 64.
    #[inline]
    pub fn extend(&mut self, value: Temp, bits: u32, is_signed: bool) -> Temp {
        if !is_signed || bits == 64 || u32::from(self.clean_bits[value.index()]) < bits {
            return self.mask(value, bits);
        }
        match self.known(value) {
            Some(known) => self.number(sign_extended(known, bits) as u64),
            None if Mode::holding(bits).bits() == bits => {
                self.unary(Op::Extend { is_signed }, Mode::holding(bits), value)
            }
            None => {
                let raised = self.with_number(Op::Shl, value, (64 - bits).into());
                self.with_number(Op::AShr, raised, (64 - bits).into())
            }
        }
    }

    /// Truncates or extends.
    #[inline]
    pub fn resize(&mut self, value: Int, bits: u32, is_signed: bool) -> Int {
        if bits > 64 {
            return self.resize_to_wide(value, bits, is_signed);
        }
        let low = if bits > value.bits { self.extend(value.low, value.bits, is_signed) } else { value.low };
        self.wrap(low, bits)
    }

    #[inline]
    pub fn binary(&mut self, op: BinaryOp, a: Int, b: Int) -> Int {
        if a.bits > 64 {
            return self.wide_binary(op, a, b);
        }
        let (bits, mode) = (a.bits, a.mode().max(Mode::I32));
        let (op, a, b) = match op {
            BinaryOp::Add => (Op::Add, a.low, b.low),
            BinaryOp::Sub => (Op::Sub, a.low, b.low),
            BinaryOp::Mul => match self.known(b.low).filter(|factor| factor.is_power_of_two()) {
                Some(factor) if factor <= ones(bits) => {
                    (Op::Shl, a.low, self.number(factor.trailing_zeros().into()))
                }
                _ => (Op::Mul, a.low, b.low),
            },
            BinaryOp::And => {
                let result = self.arithmetic(Op::And, mode, a.low, b.low);
                if let Some(mask) = self.known(b.low) {
                    self.clean_bits[result.index()] = (64 - mask.leading_zeros()).min(mode.bits()) as u8;
                }
                return Int::new(result, bits);
            }
            BinaryOp::Or => return Int::new(self.arithmetic(Op::Or, mode, a.low, b.low), bits),
            BinaryOp::Xor => return Int::new(self.arithmetic(Op::Xor, mode, a.low, b.low), bits),
            // A count has at least a byte, and the CPU looks at less.
            BinaryOp::Shl => (Op::Shl, a.low, b.low),
            BinaryOp::LShr => (Op::LShr, self.fill_mode(a, false), b.low),
            BinaryOp::AShr => (Op::AShr, self.fill_mode(a, true), b.low),
            _ => return self.divide(op, a, b),
        };
        let result = self.arithmetic(op, mode, a, b);
        self.wrap(result, bits)
    }

    pub fn binary_with(&mut self, op: BinaryOp, a: Int, number: u128) -> Int {
        let b = self.int(number, a.bits);
        self.binary(op, a, b)
    }

    /// `value` as a whole `I32` or `I64`.
    #[inline]
    fn fill_mode(&mut self, value: Int, is_signed: bool) -> Temp {
        if matches!(value.bits, 32 | 64) { value.low } else { self.extend(value.low, value.bits, is_signed) }
    }

    fn divide(&mut self, op: BinaryOp, a: Int, b: Int) -> Int {
        let is_signed = matches!(op, BinaryOp::SDiv | BinaryOp::SRem);
        let wants_remainder = matches!(op, BinaryOp::URem | BinaryOp::SRem);
        let divisor = self.known(b.low).map(|divisor| divisor & ones(a.bits));
        let result = match divisor.filter(|divisor| (2..1 << (a.bits - 1)).contains(divisor)) {
            Some(divisor) if op == BinaryOp::URem && divisor.is_power_of_two() => {
                self.mask(a.low, divisor.trailing_zeros())
            }
            Some(divisor) => {
                let dividend = self.extend(a.low, a.bits, is_signed);
                let quotient = self.divide_by_number(dividend, a.bits, divisor, is_signed);
                if wants_remainder {
                    let product = self.with_number(Op::Mul, quotient, divisor);
                    self.op(Op::Sub, Mode::I64, dividend, product)
                } else {
                    quotient
                }
            }
            None => {
                let (dividend, divisor) = (self.fill_mode(a, is_signed), self.fill_mode(b, is_signed));
                self.arithmetic(
                    Op::Divide { is_signed, wants_remainder },
                    a.mode().max(Mode::I32),
                    dividend,
                    divisor,
                )
            }
        };
        self.wrap(result, a.bits)
    }

    /// Multiplies by the reciprocal, rounded up. `dividend` had `bits` before it was extended, and `divisor` is from
    /// 2 to 2^63 - 1.
    fn divide_by_number(&mut self, dividend: Temp, bits: u32, divisor: u64, is_signed: bool) -> Temp {
        let log = u64::from(divisor.next_power_of_two().trailing_zeros());
        let reciprocal = |shift: u64| ((1u128 << shift) / u128::from(divisor) + 1) as u64;
        if !is_signed && divisor.is_power_of_two() {
            return self.with_number(Op::LShr, dividend, log);
        }
        if !is_signed && bits <= 32 {
            return self.with_number(Op::MulHigh { is_signed }, dividend, reciprocal(64));
        }
        if !is_signed {
            // The reciprocal has 65 bits, so its top one is added in by halves.
            let high = self.with_number(Op::MulHigh { is_signed }, dividend, reciprocal(64 + log));
            let rest = self.op(Op::Sub, Mode::I64, dividend, high);
            let half = self.with_number(Op::LShr, rest, 1);
            let sum = self.op(Op::Add, Mode::I64, half, high);
            return self.with_number(Op::LShr, sum, log - 1);
        }
        let sign = self.with_number(Op::AShr, dividend, 63);
        if divisor.is_power_of_two() {
            let bias = self.with_number(Op::LShr, sign, 64 - log);
            let sum = self.op(Op::Add, Mode::I64, bias, dividend);
            return self.with_number(Op::AShr, sum, log);
        }
        let floor = if bits <= 32 {
            let product = self.with_number(Op::Mul, dividend, reciprocal(31 + log));
            self.with_number(Op::AShr, product, 31 + log)
        } else {
            let high = self.with_number(Op::MulHigh { is_signed }, dividend, reciprocal(63 + log));
            let sum = self.op(Op::Add, Mode::I64, high, dividend);
            self.with_number(Op::AShr, sum, log - 1)
        };
        self.op(Op::Sub, Mode::I64, floor, sign)
    }

    /// Sets the flags.
    #[inline]
    pub fn compare(&mut self, mut predicate: IntPredicate, mut a: Int, mut b: Int) -> Condition {
        if a.bits > 64 {
            return self.wide_compare(predicate, a, b);
        }
        if let Location::Int(_) = self.location(a.low) {
            (predicate, a, b) = (predicate.swapped(), b, a);
        }
        if predicate.is_signed() && a.mode().bits() != a.bits {
            (a, b) = (self.resize(a, 64, true), self.resize(b, 64, true));
        }
        self.effect(Op::Compare, a.mode(), a.low, b.low);
        Condition::Int(predicate)
    }

    pub fn compare_with(&mut self, predicate: IntPredicate, a: Int, number: u128) -> Condition {
        let b = self.int(number, a.bits);
        self.compare(predicate, a, b)
    }

    /// Sets the flags by an `i1`.
    #[inline]
    pub fn test(&mut self, truth: Temp) -> Condition {
        self.effect(Op::Test, Mode::I8, truth, truth);
        Condition::Int(IntPredicate::Ne)
    }

    pub fn select(&mut self, condition: Condition, then: Int, otherwise: Int) -> Int {
        let low = self.op(Op::Select(condition), Mode::I64, then.low, otherwise.low);
        let high =
            (then.bits > 64).then(|| self.op(Op::Select(condition), Mode::I64, then.high, otherwise.high));
        Int { low, high: high.unwrap_or_default(), bits: then.bits }
    }

    /// `a` if `predicate` holds of the two, and otherwise `b`: a minimum or a maximum.
    pub fn choose(&mut self, predicate: IntPredicate, a: Int, b: Int) -> Int {
        let condition = self.compare(predicate, a, b);
        self.select(condition, a, b)
    }
}
