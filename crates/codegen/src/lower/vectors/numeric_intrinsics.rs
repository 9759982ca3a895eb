//! Reductions, and the intrinsics that scalars have too, on whole parts.

use jitcore_ir::{BinaryOp, FloatPredicate, IntPredicate, Op, Result, Type, Value};

use crate::low::{Builder, Mode, Shape, Temp, VectorOp};
use crate::lower::intrinsic_table::{Extreme, ExtremeRule, Intrinsic};
use crate::lower::{Lowered, Lowering};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reduction {
    Binary(BinaryOp),
    Choose(IntPredicate),
    FloatExtreme(Extreme),
}

impl Lowering<'_> {
    /// Sums and products of floats go in order, as they must unless a flag frees them.
    pub(super) fn reduce(
        &mut self,
        reduction: Reduction,
        start: Option<Value>,
        vector: Value,
    ) -> Result<Lowered> {
        let (ty, element) = (self.type_of(vector), self.element(self.type_of(vector)));
        if let Some(shape) =
            self.native_shape(ty).filter(|shape| start.is_none() && shape.len.is_power_of_two())
        {
            let parts = self.parts_of(vector)?;
            if let Some(part) = reduce_by_halves(&mut self.builder, reduction, shape, &parts) {
                let result = self.packed_lane(element, shape, &[part], 0);
                return self.keep_scalar(result);
            }
        }
        let (start, lanes) = (start.map(|start| self.scalar(start)).transpose()?, self.lanes(vector)?);
        let result = start.into_iter().chain(lanes).reduce(|a, b| match reduction {
            Reduction::Binary(op) => self.scalar_operation(Op::Binary(op), element, &[a, b]),
            Reduction::Choose(predicate) => self.numeric(Intrinsic::Choose(predicate), element, &[a, b]),
            Reduction::FloatExtreme(extreme) => {
                self.numeric(Intrinsic::FloatExtreme(extreme), element, &[a, b])
            }
        });
        self.keep_scalar(result.expect("a vector has lanes"))
    }

    /// One of the intrinsics that work on each lane. `None` if it must be done lane by lane.
    #[inline]
    pub(in crate::lower) fn whole_intrinsic(
        &mut self,
        intrinsic: Intrinsic,
        ty: Type,
        arguments: &[Value],
    ) -> Result<Option<Lowered>> {
        let Some(shape @ Shape { lane, .. }) = self.native_shape(ty) else { return Ok(None) };
        if let (Intrinsic::Choose(predicate), &[a, b]) = (intrinsic, arguments)
            && let Some(chosen) = self.small_choice(predicate, shape, [a, b])?
        {
            return Ok(Some(chosen));
        }
        let vectors = arguments.iter().take_while(|&&argument| self.type_of(argument) == ty).count();
        let count = match intrinsic {
            _ if vectors == 0 => return Ok(None),
            Intrinsic::FunnelShift { .. } => {
                self.splat_of(arguments[2])?.and_then(|it| self.builder.known(it.low))
            }
            _ => None,
        };
        let parts = self.part_by_part(shape, &arguments[..vectors], |builder, inputs| {
            on_part(builder, intrinsic, lane, inputs, count.map(|count| count as u32 % lane.bits()))
        })?;
        parts.map(|parts| self.keep_widest(shape, &parts)).transpose()
    }
}

fn reduce_by_halves(
    builder: &mut Builder<'_>,
    reduction: Reduction,
    shape: Shape,
    parts: &[Temp],
) -> Option<Temp> {
    let combine = |builder: &mut Builder<'_>, a, b| match reduction {
        Reduction::Binary(op) => builder.vector_binary(op, shape.lane, a, b),
        Reduction::Choose(predicate) => Some(builder.vector_choose(predicate, shape.lane, a, b)),
        Reduction::FloatExtreme(extreme) => Some(float_extreme(builder, extreme, shape.lane, a, b)),
    };
    let part = parts[1..].iter().try_fold(parts[0], |all, &part| combine(builder, all, part))?;
    (0..shape.lanes_per_part().min(shape.len as usize).ilog2()).rev().try_fold(part, |all, step| {
        let upper = builder.move_bytes_down(all, (shape.lane.bits() as i32 / 8) << step);
        combine(builder, all, upper)
    })
}

/// `count` is that of a funnel shift, where all lanes have one that is known.
fn on_part(
    builder: &mut Builder<'_>,
    intrinsic: Intrinsic,
    lane: Mode,
    [a, b, c]: [Temp; 3],
    count: Option<u32>,
) -> Option<Temp> {
    use VectorOp::*;
    let sign = 1 << (lane.bits() - 1);
    Some(match intrinsic {
        Intrinsic::Abs => builder.vector_abs(lane, a),
        Intrinsic::Choose(predicate) => builder.vector_choose(predicate, lane, a, b),
        Intrinsic::PopulationCount => builder.vector_population_count(lane, a),
        Intrinsic::Saturating(BinaryOp::Add, true) => builder.try_vector(AddSaturated, lane, a, b)?,
        Intrinsic::Saturating(BinaryOp::Sub, true) => builder.try_vector(SubSaturated, lane, a, b)?,
        Intrinsic::Saturating(BinaryOp::Add, false) => {
            builder.try_vector(AddSaturatedUnsigned, lane, a, b).unwrap_or_else(|| {
                let sum = builder.vector(Add, lane, a, b);
                let has_wrapped = builder.vector_compare(IntPredicate::Ugt, lane, a, sum);
                builder.bitwise(VectorOp::Or, sum, has_wrapped)
            })
        }
        Intrinsic::Saturating(BinaryOp::Sub, false) => {
            builder.try_vector(SubSaturatedUnsigned, lane, a, b).unwrap_or_else(|| {
                let is_above = builder.vector_compare(IntPredicate::Ugt, lane, a, b);
                let difference = builder.vector(Sub, lane, a, b);
                builder.bitwise(VectorOp::And, difference, is_above)
            })
        }
        Intrinsic::FunnelShift { is_left } => match count? {
            0 if is_left => a,
            0 => b,
            count => {
                let up = if is_left { count } else { lane.bits() - count };
                let halves = [
                    builder.shift_lanes(Shl, lane, a, up),
                    builder.shift_lanes(LShr, lane, b, lane.bits() - up),
                ];
                builder.bitwise(VectorOp::Or, halves[0], halves[1])
            }
        },
        Intrinsic::ByteSwap => {
            let picks: [_; 16] = std::array::from_fn(|at| Some(at ^ (lane.bits() as usize / 8 - 1)));
            builder.shuffle(Mode::I8, &[a], &picks)
        }
        Intrinsic::FloatAbs => builder.bitwise_with(VectorOp::And, lane, a, !sign),
        Intrinsic::CopySign => {
            let sign = builder.repeated(lane, sign);
            builder.blend(sign, b, a)
        }
        Intrinsic::SquareRoot => builder.vector_unary(Sqrt, lane, a, 0),
        Intrinsic::MultiplyAdd { .. } if builder.has_vector_op(FusedMultiplyAdd, lane) => {
            builder.vector_with(FusedMultiplyAdd, lane, [a, b, c], 0)
        }
        Intrinsic::MultiplyAdd { must_fuse: false } => {
            let product = builder.vector(Mul, lane, a, b);
            builder.vector(Add, lane, product, c)
        }
        Intrinsic::Round(rounding, _) if builder.has_vector_op(Round, lane) => {
            builder.vector_unary(Round, lane, a, rounding as i32)
        }
        Intrinsic::FloatExtreme(extreme) => float_extreme(builder, extreme, lane, a, b),
        _ => return None,
    })
}

/// Trying both orders tells zeroes of the two signs apart.
fn float_extreme(builder: &mut Builder<'_>, extreme: Extreme, lane: Mode, a: Temp, b: Temp) -> Temp {
    let (op, tie) =
        if extreme.is_max { (VectorOp::Max, VectorOp::And) } else { (VectorOp::Min, VectorOp::Or) };
    let unordered = FloatPredicate(FloatPredicate::UNORDERED);
    let keeps_nan = extreme.rule == ExtremeRule::KeepsNan;
    let in_order = |builder: &mut Builder<'_>, a, b| {
        // With a NaN on either side this is `b`, which is right unless `b` is one that must lose.
        let plain = builder.vector(op, lane, a, b);
        if keeps_nan || is_never_nan(builder, lane, b) {
            return plain;
        }
        let loses = builder.vector_compare_floats(unordered, lane, b, b);
        builder.blend(loses, a, plain)
    };
    if extreme.rule == ExtremeRule::Loose {
        return if is_never_nan(builder, lane, b) {
            in_order(builder, a, b)
        } else {
            in_order(builder, b, a)
        };
    }
    let (first, second) = (in_order(builder, a, b), in_order(builder, b, a));
    let result = builder.bitwise(tie, first, second);
    let (a, b) = if keeps_nan { (a, b) } else { (first, second) };
    let is_nan = builder.vector_compare_floats(unordered, lane, a, b);
    let quiet_nan = if lane == Mode::F32 { f32::NAN.to_bits().into() } else { f64::NAN.to_bits() };
    let nan = builder.bitwise_with(VectorOp::And, lane, is_nan, quiet_nan);
    builder.bitwise(VectorOp::Or, result, nan)
}

fn is_never_nan(builder: &Builder<'_>, lane: Mode, part: Temp) -> bool {
    builder.known_vector(part).is_some_and(|bits| match lane {
        Mode::F32 => (0..4).all(|at| !f32::from_bits((bits >> (32 * at)) as u32).is_nan()),
        _ => (0..2).all(|at| !f64::from_bits((bits >> (64 * at)) as u64).is_nan()),
    })
}
