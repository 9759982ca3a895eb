//! The intrinsics that compute a number, on one lane.

use jitcore_ir::{BinaryOp, FloatKind, FloatPredicate, IntPredicate, Type};

use super::Lowering;
use super::intrinsic_table::{Extreme, ExtremeRule, Intrinsic};
use super::parts::Scalar;
use crate::low::{Builder, Float, Int, Mode, Op};

const UNORDERED: FloatPredicate = FloatPredicate(FloatPredicate::UNORDERED);

impl Lowering<'_> {
    pub(super) fn numeric(&mut self, intrinsic: Intrinsic, ty: Type, arguments: &[Scalar]) -> Scalar {
        let (builder, bits) = (&mut self.builder, self.module.types.bits(ty) as u32);
        let (int, float) = (|index: usize| arguments[index].int(), |index: usize| arguments[index].float());
        let floats =
            || arguments.iter().map(|argument| argument.float()).collect::<smallvec::SmallVec<[_; 3]>>();
        let features = builder.function.features;
        let is_native = || matches!(float(0).kind, FloatKind::Single | FloatKind::Double);
        match intrinsic {
            Intrinsic::PointerMask => {
                let mask = builder.resize(int(1), 64, true);
                builder.binary(BinaryOp::And, int(0), mask).into()
            }
            Intrinsic::Abs => builder.abs(int(0)).into(),
            Intrinsic::Choose(predicate) => builder.choose(predicate, int(0), int(1)).into(),
            Intrinsic::ThreeWay(greater) => {
                let [above, below] = [greater, greater.swapped()].map(|predicate| {
                    let holds = builder.compare(predicate, int(0), int(1));
                    Int::new(builder.flag(holds), 64)
                });
                let order = builder.binary(BinaryOp::Sub, above, below);
                builder.resize(order, bits, true).into()
            }
            Intrinsic::Saturating(op, is_signed) => builder.saturating(op, is_signed, int(0), int(1)).into(),
            Intrinsic::FunnelShift { is_left } => {
                builder.funnel_shift(is_left, int(0), int(1), int(2)).into()
            }
            Intrinsic::ByteSwap => builder.reverse(int(0), false).into(),
            Intrinsic::BitReverse => builder.reverse(int(0), true).into(),
            Intrinsic::PopulationCount => builder.population_count(int(0)).into(),
            Intrinsic::LeadingZeros | Intrinsic::TrailingZeros => {
                let is_never_zero = builder.known(int(1).low) == Some(1);
                builder.count_zeros(int(0), intrinsic == Intrinsic::LeadingZeros, is_never_zero).into()
            }
            Intrinsic::FloatAbs => builder.float_abs(float(0)).into(),
            Intrinsic::CopySign => builder.copy_sign(float(0), float(1)).into(),
            Intrinsic::SquareRoot if is_native() || float(0).kind == FloatKind::X87 => {
                float(0).with(builder.unary(Op::FSqrt, float(0).mode(), float(0).temp)).into()
            }
            Intrinsic::SquareRoot => {
                builder.call_for_float(["sqrtf", "", "", "sqrtf128"], &floats(), None).into()
            }
            // LLVM fuses wherever the CPU can, and a result should not change with the compiler.
            Intrinsic::MultiplyAdd { .. } if features.has_fused_multiply_add && is_native() => {
                let result = builder.temp(float(0).mode());
                builder.push(
                    Op::FusedMultiplyAdd,
                    float(0).mode(),
                    result,
                    [0, 1, 2].map(|at| float(at).temp),
                    0,
                );
                float(0).with(result).into()
            }
            Intrinsic::MultiplyAdd { must_fuse: true } => {
                // A `float` would round a 16-bit result twice.
                let kind = if bits == 16 { FloatKind::Double } else { float(0).kind };
                let floats = [0, 1, 2].map(|at| builder.convert_float(float(at), kind));
                let result = builder.call_for_float(["fmaf", "fma", "fmal", "fmaf128"], &floats, None);
                builder.convert_float(result, float(0).kind).into()
            }
            Intrinsic::MultiplyAdd { .. } => {
                let product = builder.float_binary(BinaryOp::FMul, float(0), float(1));
                builder.float_binary(BinaryOp::FAdd, product, float(2)).into()
            }
            Intrinsic::Round(rounding, _) if features.has_rounding && is_native() => {
                float(0).with(builder.unary(Op::FRound(rounding), float(0).mode(), float(0).temp)).into()
            }
            Intrinsic::Round(_, names) | Intrinsic::Math(names) => {
                builder.call_for_float(*names, &floats(), None).into()
            }
            Intrinsic::MathWithInt(names) => {
                let (wide, bounds) =
                    (builder.resize(int(1), int(1).bits.max(32), true), [i32::MAX, i32::MIN]);
                let [highest, lowest] = bounds.map(|bound| builder.int(bound as u128, wide.bits));
                let capped = builder.choose(IntPredicate::Slt, wide, highest);
                let exponent = builder.choose(IntPredicate::Sgt, capped, lowest);
                builder.call_for_float(*names, &[float(0)], Some(exponent.low)).into()
            }
            Intrinsic::MathToInt(names) => {
                let value = builder.promote(float(0));
                let name = names[value.kind as usize - FloatKind::Single as usize];
                let [long, _] = builder.call_runtime(name, &[(value.temp, value.mode())], &[Mode::I64]);
                builder.resize(Int::new(long, 64), bits, true).into()
            }
            Intrinsic::FloatExtreme(extreme) => float_extreme(builder, extreme, float(0), float(1)).into(),
            Intrinsic::FloatToSaturated { is_signed } => saturated(builder, float(0), bits, is_signed).into(),
            Intrinsic::Canonicalize => {
                let one = builder.float(1.0, float(0).kind);
                builder.float_binary(BinaryOp::FMul, float(0), one).into()
            }
            Intrinsic::Strict(op) => self.strict_operation(op, ty, arguments),
            Intrinsic::FloatClass => float_class(builder, float(0), int(1)).into(),
            _ => unreachable!("`intrinsic` deals with the others"),
        }
    }
}

/// Equal operands may be zeroes of both signs, of which the negative is the lesser.
fn float_extreme(builder: &mut Builder<'_>, extreme: Extreme, a: Float, b: Float) -> Float {
    let choose = |builder: &mut Builder<'_>, predicate, x, y, pick, otherwise| {
        let holds = builder.compare_floats(predicate, x, y);
        builder.select_float(holds, pick, otherwise)
    };
    // This is `a` unless `b` wins outright.
    let mut chosen =
        if extreme.rule == ExtremeRule::Loose && matches!(a.kind, FloatKind::Single | FloatKind::Double) {
            a.with(builder.op(if extreme.is_max { Op::FMax } else { Op::FMin }, a.mode(), b.temp, a.temp))
        } else {
            let (left, right) = if extreme.is_max { (b, a) } else { (a, b) };
            choose(builder, FloatPredicate(FloatPredicate::GREATER), left, right, b, a)
        };
    if extreme.rule != ExtremeRule::Loose {
        let tie = builder.op(if extreme.is_max { Op::And } else { Op::Or }, Mode::V128, a.temp, b.temp);
        chosen = choose(builder, FloatPredicate(FloatPredicate::EQUAL), a, b, a.with(tie), chosen);
    }
    let tested = if extreme.rule == ExtremeRule::KeepsNan { b } else { a };
    choose(builder, UNORDERED, tested, tested, b, chosen)
}

fn saturated(builder: &mut Builder<'_>, value: Float, bits: u32, is_signed: bool) -> Int {
    let value = builder.promote(value);
    let (magnitude, highest) =
        (bits - u32::from(is_signed), u128::MAX >> (128 - bits) >> u32::from(is_signed));
    // 2^128 becomes a `float`'s infinity, which is the bound there.
    let above = 2f64.powi(magnitude as i32);
    let bounds = [
        (FloatPredicate::GREATER | FloatPredicate::EQUAL, Some(above), highest),
        (FloatPredicate::LESS | FloatPredicate::EQUAL, Some(if is_signed { -above } else { 0.0 }), !highest),
        (FloatPredicate::UNORDERED, None, 0),
    ];
    let plain = builder.float_to_int(value, bits, is_signed);
    bounds.into_iter().fold(plain, |chosen, (outcomes, bound, pick)| {
        let (bound, pick) =
            (bound.map_or(value, |bound| builder.float(bound, value.kind)), builder.int(pick, bits));
        let holds = builder.compare_floats(FloatPredicate(outcomes), value, bound);
        builder.select(holds, pick, chosen)
    })
}

/// The bits of `wanted` stand for a signalling NaN, a quiet one, and then the classes from -infinity to +infinity.
fn float_class(builder: &mut Builder<'_>, value: Float, wanted: Int) -> Int {
    let (width, fraction_bits) = (value.kind.bits(), [10, 7, 23, 52, 64, 112][value.kind as usize]);
    // The x87 spells out the bit before the point.
    let explicit_one = u128::from(value.kind == FloatKind::X87) << 63;
    let smallest_normal = 1u128 << fraction_bits;
    let infinity = (u128::MAX >> (129 - width)) & !(smallest_normal - 1) | explicit_one;
    let quiet = smallest_normal >> (1 + u32::from(explicit_one != 0));
    let bits = builder.bits_of_float(value);
    let magnitude = builder.binary_with(BinaryOp::And, bits, u128::MAX >> (129 - width));
    // From each magnitude on, the numbers of the negative class and of the positive one.
    let steps = [
        (1, 4, 7),
        (smallest_normal, 3, 8),
        (infinity, 2, 9),
        (infinity + 1, 0, 0),
        (infinity | quiet, 1, 1),
    ];
    let mut classes = [builder.int(5, 32), builder.int(6, 32)];
    for (from, negative, positive) in steps {
        let numbers = [builder.int(negative, 32), builder.int(positive, 32)];
        let is_past = builder.compare_with(IntPredicate::Uge, magnitude, from);
        classes = [0, 1].map(|sign| builder.select(is_past, numbers[sign], classes[sign]));
    }
    let is_negative = builder.compare_with(IntPredicate::Slt, bits, 0);
    let class = builder.select(is_negative, classes[0], classes[1]);
    let shifted = builder.binary(BinaryOp::LShr, wanted, class);
    builder.resize(shifted, 1, false)
}
