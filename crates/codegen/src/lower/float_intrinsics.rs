//! Intrinsics on floats that have two results, and the constrained ones, whose exceptions a program may test.

use jitcore_ir::{CastOp, Error, FloatKind, FloatPredicate, IntPredicate, Op, Result, Type, Value};
use smallvec::SmallVec;

use super::intrinsic_table::{Names, Pair};
use super::parts::{Parts, Scalar};
use super::{Lowered, Lowering};
use crate::low::{Condition, Float, Int, Mode};

impl Lowering<'_> {
    pub(super) fn math_pair(&mut self, pair: Pair, names: Names, ty: Type, value: Value) -> Result<Lowered> {
        let types = &self.module.types;
        let has_exponent = types.lanes(types.members(ty)[1]).0 == Type::I32;
        let slots = [16; 2].map(|size| self.builder.local(size, size));
        let (mut firsts, mut seconds) = (Parts::new(), Parts::new());
        for lane in self.lanes(value)? {
            let (builder, kind) = (&mut self.builder, lane.float().kind);
            let wide = builder.promote(lane.float());
            let (name, mode) = (names[wide.kind as usize - FloatKind::Single as usize], wide.mode());
            let mut arguments = SmallVec::<[_; 3]>::from_slice(&[(wide.temp, mode), (slots[1], Mode::I64)]);
            let first = match pair {
                Pair::SecondStored => builder.call_runtime(name, &arguments, &[mode])[0],
                Pair::BothStored => {
                    arguments.insert(1, (slots[0], Mode::I64));
                    builder.call_runtime(name, &arguments, &[]);
                    builder.load(mode, slots[0].into())
                }
            };
            firsts.push(builder.convert_float(wide.with(first), kind).temp);
            let second = builder.load(if has_exponent { Mode::I32 } else { mode }, slots[1].into());
            seconds.push(if has_exponent {
                second
            } else {
                builder.convert_float(wide.with(second), kind).temp
            });
        }
        firsts.extend(seconds);
        self.keep(&firsts)
    }

    pub(super) fn strict_operation(&mut self, op: Op, ty: Type, operands: &[Scalar]) -> Scalar {
        let bits = self.module.types.bits(ty) as u32;
        if op != Op::Cast(CastOp::FPToSI) || bits != 32 {
            return self.scalar_operation(op, ty, operands);
        }
        // LLVM's conversion has 32 bits, and so notices what does not fit them.
        let whole = self.builder.float_to_int(operands[0].float(), 64, true);
        let narrow = self.builder.resize(whole, bits, true);
        let back = self.builder.resize(narrow, 64, true);
        let is_lost = self.builder.compare(IntPredicate::Ne, back, whole);
        self.raise_invalid_if(is_lost);
        narrow.into()
    }

    pub(super) fn strict_compare(
        &mut self,
        is_signalling: bool,
        ty: Type,
        operands: &[Value],
        metadata: &[Value],
    ) -> Result<Lowered> {
        // The runtime's comparison of `fp128`s always signals.
        let can_be_quiet = self.module.types.lanes(self.type_of(operands[0])).0 != Type::FP128;
        let predicate = metadata.first().and_then(|&predicate| self.module.bits_of(predicate));
        let predicate = predicate.filter(|_| is_signalling || can_be_quiet);
        let predicate = predicate.ok_or_else(|| Error::declined("such a constrained comparison"))?;
        self.lane_by_lane(ty, operands, |this, _, lanes| {
            let (a, b) = (lanes[0].float(), lanes[1].float());
            if is_signalling {
                let has_nan = this.builder.compare_floats(FloatPredicate(FloatPredicate::UNORDERED), a, b);
                this.raise_invalid_if(has_nan);
            }
            let holds = this.builder.compare_floats(FloatPredicate(predicate as u8), a, b);
            Ok(Int::new(this.builder.flag(holds), 1).into())
        })
    }

    fn raise_invalid_if(&mut self, condition: Condition) {
        let [too_large, zero]: [Float; 2] =
            [f64::MAX, 0.0].map(|it| self.builder.float(it, FloatKind::Double));
        let chosen = self.builder.select_float(condition, too_large, zero);
        self.builder.float_to_int(chosen, 64, true);
    }
}
