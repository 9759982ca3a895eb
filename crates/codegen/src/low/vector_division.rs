//! Dividing every lane of a vector by one constant.

use jitcore_ir::BinaryOp;

use super::VectorOp::*;
use super::{Builder, Int, Mode, Temp};

impl Builder<'_> {
    /// Multiplies by the reciprocal, rounded up, as for scalars.
    pub(super) fn vector_quotient(
        &mut self,
        op: BinaryOp,
        lane: Mode,
        a: Temp,
        divisor: Int,
    ) -> Option<Temp> {
        let bits = lane.bits();
        let divisor = self.known(divisor.low)? & u64::MAX >> (64 - bits);
        if !matches!(lane, Mode::I16 | Mode::I32) || !(2..1 << (bits - 1)).contains(&divisor) {
            return None;
        }
        if op == BinaryOp::SDiv && divisor.is_power_of_two() {
            let sign = self.vector_shift(AShr, lane, a, bits - 1);
            let bias = self.vector_shift(LShr, lane, sign, bits - divisor.ilog2());
            let sum = self.vector(Add, lane, bias, a);
            return Some(self.vector_shift(AShr, lane, sum, divisor.ilog2()));
        }
        let log = divisor.next_power_of_two().trailing_zeros();
        let (power, is_signed) = (1 << (bits - 1 + log), matches!(op, BinaryOp::SDiv | BinaryOp::SRem));
        let reciprocal = power / divisor + 1;
        let quotient = if is_signed {
            let sign = self.vector_shift(AShr, lane, a, bits - 1);
            if let Some(high) = self.high_product(lane, a, reciprocal, true) {
                // The reciprocal's top bit was taken for a sign.
                let high = self.vector(Add, lane, high, a);
                let floor = self.vector_shift(AShr, lane, high, log - 1);
                self.vector(Sub, lane, floor, sign)
            } else {
                let magnitude = self.negate_where(lane, sign, a);
                let high = self.high_product(lane, magnitude, reciprocal, false)?;
                let quotient = self.vector_shift(LShr, lane, high, log - 1);
                self.negate_where(lane, sign, quotient)
            }
        } else if reciprocal * divisor - power <= 1 << (log - 1) {
            let high = self.high_product(lane, a, reciprocal, false)?;
            self.vector_shift(LShr, lane, high, log - 1)
        } else {
            let high = self.high_product(lane, a, (1 << (bits + log)) / divisor + 1, false)?;
            let rest = self.vector(Sub, lane, a, high);
            let half = self.vector_shift(LShr, lane, rest, 1);
            let sum = self.vector(Add, lane, half, high);
            self.vector_shift(LShr, lane, sum, log - 1)
        };
        if matches!(op, BinaryOp::SDiv | BinaryOp::UDiv) {
            return Some(quotient);
        }
        let divisor = self.repeated(lane, divisor);
        let product = self.vector_product(lane, quotient, divisor);
        Some(self.vector(Sub, lane, a, product))
    }

    /// `None` if the CPU cannot multiply such numbers.
    fn high_product(&mut self, lane: Mode, a: Temp, factor: u64, is_signed: bool) -> Option<Temp> {
        let factor = self.repeated(lane, factor);
        if lane == Mode::I16 {
            return self.try_vector(if is_signed { MulHigh } else { MulHighUnsigned }, lane, a, factor);
        }
        let op = if is_signed { MulLowerHalvesSigned } else { MulLowerHalves };
        let even = self.try_vector(op, Mode::I64, a, factor)?;
        let odd = self.vector_unary(Permute, lane, a, 0b11_11_01_01);
        let odd = self.vector(op, Mode::I64, odd, factor);
        let high = self.vector_with(PermuteTwo, lane, [even, odd, Temp::NONE], 0b11_01_11_01);
        Some(self.vector_unary(Permute, lane, high, 0b11_01_10_00))
    }
}
