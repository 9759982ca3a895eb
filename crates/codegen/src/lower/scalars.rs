//! Operations with no effect. Instructions and constant expressions both come here.

use jitcore_ir::{BinaryOp, CastOp, FloatKind, IntPredicate, Op, Result, Type, Value};

use super::parts::{Parts, Scalar};
use super::{Lowered, Lowering};
use crate::low::{self, Condition, Int, Mode, Temp};

impl Lowering<'_> {
    #[inline]
    pub(super) fn operation(&mut self, op: Op, ty: Type, operands: &[Value]) -> Result<Lowered> {
        self.part_count(ty)?;
        let is_vector = |ty| self.is_vector_or_long(ty);
        let scalar = match op {
            Op::ExtractValue | Op::InsertValue => return self.member(op, operands),
            Op::Freeze => return self.parts_of(operands[0]).and_then(|parts| self.keep(&parts)),
            Op::Select if !is_vector(self.type_of(operands[0])) => return self.select(ty, operands),
            _ if is_vector(ty) || is_vector(self.type_of(operands[0])) => {
                return self.vector_operation(op, ty, operands);
            }
            Op::ElementAddress(source) => {
                let address = self.element_address(source, operands)?;
                return Ok(Lowered::One(self.builder.address_value(address)));
            }
            Op::Cast(cast) => {
                let value = self.scalar(operands[0])?;
                if cast == CastOp::SExt
                    && ty.0 <= Type::I64.0
                    && self.extends_its_load(operands[0], value.int())
                {
                    return Ok(Lowered::One(value.int().low));
                }
                self.cast(cast, value, ty)
            }
            _ => {
                let (a, b) = (self.scalar(operands[0])?, self.scalar(operands[operands.len() - 1])?);
                self.scalar_operation(op, ty, &[a, b])
            }
        };
        self.keep_scalar(scalar)
    }

    #[inline]
    fn extends_its_load(&mut self, value: Value, int: Int) -> bool {
        // What is loaded from a `Fixed` variable is another instruction's result.
        let is_fixed = |pointer: Value| {
            pointer.as_local().is_some_and(|it| matches!(self.values[it], Lowered::Fixed(_)))
        };
        let is_only_use = |index: usize| {
            let load = &self.body[index];
            self.uses.usages[index].count == 1
                && matches!(load.op, Op::Load(_))
                && !is_fixed(self.module[load.operands][0])
        };
        value.as_local().is_some_and(is_only_use) && self.builder.sign_extend_last_load(int.low, int.bits)
    }

    /// An operation on scalars, or on one lane of vectors.
    #[inline]
    pub(super) fn scalar_operation(&mut self, op: Op, ty: Type, operands: &[Scalar]) -> Scalar {
        let builder = &mut self.builder;
        match (op, operands) {
            (Op::Binary(op), &[Scalar::Int(a), b]) => builder.binary(op, a, b.int()).into(),
            (Op::Binary(op), &[a, b]) => builder.float_binary(op, a.float(), b.float()).into(),
            (Op::FloatNegate, _) => builder.negate(operands[0].float()).into(),
            (Op::Cast(cast), _) => self.cast(cast, operands[0], ty),
            (Op::Select, &[truth, then, otherwise]) => match (builder.test(truth.int().low), then) {
                (condition, Scalar::Int(then)) => builder.select(condition, then, otherwise.int()).into(),
                (condition, Scalar::Float(then)) => {
                    builder.select_float(condition, then, otherwise.float()).into()
                }
            },
            _ => {
                let condition = self.compare(op, operands[0], operands[1]);
                Int::new(self.builder.flag(condition), 1).into()
            }
        }
    }

    #[inline]
    fn compare(&mut self, op: Op, a: Scalar, b: Scalar) -> Condition {
        match op {
            Op::IntCompare(predicate) => self.builder.compare(predicate, a.int(), b.int()),
            Op::FloatCompare(predicate) => self.builder.compare_floats(predicate, a.float(), b.float()),
            _ => unreachable!("it is a comparison"),
        }
    }

    #[inline]
    fn cast(&mut self, cast: CastOp, value: Scalar, ty: Type) -> Scalar {
        let (bits, kind) = (self.module.types.bits(ty) as u32, self.float_kind(ty));
        let is_signed = matches!(cast, CastOp::SExt | CastOp::FPToSI | CastOp::SIToFP);
        let builder = &mut self.builder;
        match (value, kind) {
            (Scalar::Int(int), None) => builder.resize(int, bits, is_signed).into(),
            (_, _) if cast == CastOp::BitCast => self.reinterpret(value, kind),
            (Scalar::Int(int), Some(kind)) => builder.int_to_float(int, kind, is_signed).into(),
            (Scalar::Float(float), None) => builder.float_to_int(float, bits, is_signed).into(),
            (Scalar::Float(float), Some(kind)) => builder.convert_float(float, kind).into(),
        }
    }

    /// The same bits as a float of `kind`, or else as an integer.
    pub(super) fn reinterpret(&mut self, value: Scalar, kind: Option<FloatKind>) -> Scalar {
        let bits = match value {
            Scalar::Float(float) if Some(float.kind) == kind => return value,
            Scalar::Float(float) => self.builder.bits_of_float(float),
            Scalar::Int(int) => int,
        };
        kind.map_or(bits.into(), |kind| self.builder.float_of_bits(bits, kind).into())
    }

    /// Whether the instruction is a comparison that its branches and selects make for themselves, or a mask that
    /// such a comparison tests.
    #[inline(always)]
    pub(super) fn is_put_off(&self, index: usize) -> bool {
        let (usage, instruction) = (self.uses.usages[index], &self.body[index]);
        match instruction.op {
            Op::IntCompare(_) | Op::FloatCompare(_) if instruction.ty == Type::I1 => {
                !usage.is_used_as_data && !usage.is_used_elsewhere
            }
            Op::Binary(BinaryOp::And)
                if usage.count == 1 && (Type::I8.0..=Type::I64.0).contains(&instruction.ty.0) =>
            {
                let next = &self.body[index + 1];
                matches!(next.op, Op::IntCompare(IntPredicate::Eq | IntPredicate::Ne))
                    && self.module[next.operands][0] == Value::local(index)
                    && self.module.bits_of(self.module[next.operands][1]) == Some(0)
                    && self.is_put_off(index + 1)
            }
            _ => false,
        }
    }

    fn put_off(&self, value: Value) -> Option<(Op, [Value; 2])> {
        let index = value.as_local().filter(|&index| matches!(self.values[index], Lowered::Pending))?;
        let operands = &self.module[self.body[index].operands];
        Some((self.body[index].op, [operands[0], operands[1]]))
    }

    /// Sets the flags by an `i1`. Whatever else the user needs must be ready first.
    #[inline]
    pub(super) fn condition(&mut self, value: Value) -> Result<Condition> {
        let Some((op, [a, b])) = self.put_off(value) else {
            return self.one(value).map(|truth| self.builder.test(truth));
        };
        if let (Op::IntCompare(predicate), Some((_, [bits, mask]))) = (op, self.put_off(a)) {
            let (bits, mask) = (self.int(bits)?, self.one(mask)?);
            self.builder.effect(low::Op::Test, bits.mode(), bits.low, mask);
            return Ok(Condition::Int(predicate));
        }
        if let Op::IntCompare(predicate) = op
            && self.is_vector_or_long(self.type_of(a))
        {
            return self.compare_long(predicate, a, b);
        }
        let (a, b) = (self.scalar(a)?, self.scalar(b)?);
        Ok(self.compare(op, a, b))
    }

    fn select(&mut self, ty: Type, operands: &[Value]) -> Result<Lowered> {
        let choose = |this: &mut Self, condition, mode: Mode, then: Temp, otherwise: Temp| {
            this.builder.op(low::Op::Select(condition), mode, then, otherwise)
        };
        if let Some(mode) = super::parts::plain_mode(ty) {
            let (then, otherwise) = (self.one(operands[1])?, self.one(operands[2])?);
            let condition = self.condition(operands[0])?;
            return Ok(Lowered::One(choose(self, condition, mode, then, otherwise)));
        }
        let (modes, then, otherwise) =
            (self.modes(ty)?, self.parts_of(operands[1])?, self.parts_of(operands[2])?);
        let condition = self.condition(operands[0])?;
        let parts: Parts =
            (0..modes.len()).map(|at| choose(self, condition, modes[at], then[at], otherwise[at])).collect();
        self.keep(&parts)
    }
}
