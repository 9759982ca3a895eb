//! Cheaper instructions for lanes that are wider than their numbers need.
//!
//! Where one replaces instructions that have been lowered already, those are dropped if nothing else uses them.

use jitcore_ir::{BinaryOp, CastOp, IntPredicate, Result, Value};

use super::bounds::{Bounds, Origin};
use crate::low::{Extension, Mode, Shape, VectorOp};
use crate::lower::{Lowered, Lowering};

impl Lowering<'_> {
    /// Applies `op` to the parts of two vectors of `shape`, as lanes of `lane`. `None` if the CPU lacks that.
    fn as_lanes(
        &mut self,
        op: VectorOp,
        lane: Mode,
        shape: Shape,
        operands: [Value; 2],
    ) -> Result<Option<Lowered>> {
        if !self.builder.has_vector_op(op, lane) {
            return Ok(None);
        }
        let parts = self.part_by_part(shape, &operands, |it, [a, b, _]| Some(it.vector(op, lane, a, b)))?;
        parts.map(|parts| self.keep_widest(shape, &parts)).transpose()
    }

    pub(super) fn small_product(&mut self, shape: Shape, a: Value, b: Value) -> Result<Option<Lowered>> {
        if shape.lane < Mode::I32 {
            return Ok(None);
        }
        let (half, bounds) = (shape.lane.bits() / 2, [a, b].map(|factor| self.bounds(factor)));
        let both = bounds[0].union(bounds[1]);
        if shape.lane == Mode::I64 && both.is_within(Bounds::unsigned(half)) {
            return self.as_lanes(VectorOp::MulLowerHalves, Mode::I64, shape, [a, b]);
        }
        if !both.is_within(Bounds::signed(half)) {
            return Ok(None);
        }
        if shape.lane == Mode::I64 {
            return self.as_lanes(VectorOp::MulLowerHalvesSigned, Mode::I64, shape, [a, b]);
        }
        // The product of the upper halves is added, so one of them must be 0.
        let parts = self.part_by_part(shape, &[a, b], |builder, [a, mut b, _]| {
            if bounds.iter().all(|it| it.0 < 0) {
                b = builder.bitwise_with(VectorOp::And, Mode::I32, b, 0xffff);
            }
            builder.try_vector(VectorOp::MulAddPairs, Mode::I16, a, b)
        })?;
        parts.map(|parts| self.keep_widest(shape, &parts)).transpose()
    }

    /// The rest of a small number is its sign, so each 16 bits can be chosen by themselves.
    pub(super) fn small_choice(
        &mut self,
        predicate: IntPredicate,
        shape: Shape,
        [a, b]: [Value; 2],
    ) -> Result<Option<Lowered>> {
        let both = self.bounds(a).union(self.bounds(b));
        if shape.lane <= Mode::I16
            || !both.is_within(Bounds::signed(16))
            || !predicate.is_signed() && both.0 < 0
        {
            return Ok(None);
        }
        let op = if matches!(predicate, IntPredicate::Sgt | IntPredicate::Ugt) {
            VectorOp::Max
        } else {
            VectorOp::Min
        };
        self.as_lanes(op, Mode::I16, shape, [a, b])
    }

    pub(super) fn truncate(&mut self, value: Value, source: Shape, result: Shape) -> Result<Lowered> {
        if let Some((op, operands)) = self.narrow_operation(value, result.lane.bits())
            && let Some(lowered) = self.as_lanes(op, result.lane, result, operands)?
        {
            return Ok(lowered);
        }
        let (bits, bounds) = (result.lane.bits(), self.bounds(value));
        let (mut value, mut extension) = (value, Extension::Zero);
        for (fit, range) in
            [(Extension::FitsSigned, Bounds::signed(bits)), (Extension::FitsUnsigned, Bounds::unsigned(bits))]
        {
            if bounds.is_within(range) {
                if self.builder.narrowing_clamps(source.lane, result.lane, fit) {
                    value = self.unclamped(value, range);
                }
                extension = fit;
                break;
            }
        }
        let parts = match self.origin(value) {
            // The factors' upper halves do not reach the result.
            Some(Origin::Binary(BinaryOp::Mul, a, b)) if source.lane == Mode::I64 => {
                self.part_by_part(source, &[a, b], |it, [a, b, _]| {
                    it.try_vector(VectorOp::MulLowerHalves, Mode::I64, a, b)
                })?
            }
            _ => None,
        };
        let parts = parts.map_or_else(|| self.widest_parts(value, source), Ok)?;
        let parts = self.at_widest(source, |it| it.truncate_lanes(source, parts, result.lane, extension));
        self.keep_widest(result, &parts)
    }

    /// What `value` is made from, without the minimum and maximum that clamping to `range` makes needless.
    fn unclamped(&self, mut value: Value, range: Bounds) -> Value {
        for _ in 0..2 {
            let Some(Origin::Choose(predicate, inner, limit)) = self.origin(value) else { break };
            let needless = match predicate {
                IntPredicate::Sgt => range.0,
                IntPredicate::Slt => range.1,
                IntPredicate::Ult if self.bounds(inner).0 >= 0 => range.1,
                _ => break,
            };
            if self.known_splat(limit) != Some(needless) {
                break;
            }
            value = inner;
        }
        value
    }

    /// The one operation on lanes of so many `bits` that gives the low bits of `value`, and its operands.
    fn narrow_operation(&self, value: Value, bits: u32) -> Option<(VectorOp, [Value; 2])> {
        let extended = |value, cast| match self.origin(value)? {
            Origin::Cast(own, from) if own == cast && self.lane_bits(from) == bits => Some(from),
            _ => None,
        };
        let both = |[a, b]: [Value; 2], cast| Some([extended(a, cast)?, extended(b, cast)?]);
        let Origin::Binary(BinaryOp::LShr | BinaryOp::AShr, shifted, count) = self.origin(value)? else {
            return None;
        };
        match (self.origin(shifted)?, self.known_splat(count)?) {
            (Origin::Binary(BinaryOp::Mul, a, b), count) if count == bits.into() => {
                let signed = both([a, b], CastOp::SExt).map(|it| (VectorOp::MulHigh, it));
                signed.or_else(|| Some((VectorOp::MulHighUnsigned, both([a, b], CastOp::ZExt)?)))
            }
            (Origin::Binary(BinaryOp::Add, a, b), 1) => {
                [(a, b), (b, a)].into_iter().find_map(|(sum, third)| {
                    let Origin::Binary(BinaryOp::Add, first, second) = self.origin(sum)? else { return None };
                    let mut terms = [first, second, third];
                    let one = terms.iter().position(|&term| self.known_splat(term) == Some(1))?;
                    terms.swap(one, 2);
                    Some((VectorOp::Average, both([terms[0], terms[1]], CastOp::ZExt)?))
                })
            }
            _ => None,
        }
    }
}
