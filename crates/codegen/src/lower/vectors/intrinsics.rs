//! The intrinsics that only vectors have.

use jitcore_ir::{BinaryOp, IntPredicate, Op, Result, Type, TypeKind, Value};

use super::Lanes;
use super::masked::Spacing;
use super::numeric_intrinsics::Reduction;
use super::operations::Picks;
use crate::low::{Int, sign_extended};
use crate::lower::intrinsic_table::{Extreme, ExtremeRule};
use crate::lower::parts::{Parts, Scalar};
use crate::lower::{Lowered, Lowering};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VectorIntrinsic {
    Reduce(Reduction),
    Load(Spacing),
    Store(Spacing),
    Compress,
    Reverse,
    Splice,
    /// From the start of the first vector, or back from its end.
    SpliceBy {
        is_left: bool,
    },
    Insert,
    Extract,
    Interleave,
    Deinterleave,
    Steps,
    ActiveLanes,
    TrailingZeroLanes,
    LastActive,
}

impl VectorIntrinsic {
    /// By the name without `llvm.` and without the types at its end.
    pub fn named(name: &[u8]) -> Option<Self> {
        let binary = |op| Self::Reduce(Reduction::Binary(op));
        let choose = |predicate| Self::Reduce(Reduction::Choose(predicate));
        let extreme = |is_max, rule| Self::Reduce(Reduction::FloatExtreme(Extreme { is_max, rule }));
        Some(match name.strip_prefix(b"experimental.").unwrap_or(name) {
            b"vector.reduce.add" => binary(BinaryOp::Add),
            b"vector.reduce.mul" => binary(BinaryOp::Mul),
            b"vector.reduce.and" => binary(BinaryOp::And),
            b"vector.reduce.or" => binary(BinaryOp::Or),
            b"vector.reduce.xor" => binary(BinaryOp::Xor),
            b"vector.reduce.fadd" => binary(BinaryOp::FAdd),
            b"vector.reduce.fmul" => binary(BinaryOp::FMul),
            b"vector.reduce.smax" => choose(IntPredicate::Sgt),
            b"vector.reduce.smin" => choose(IntPredicate::Slt),
            b"vector.reduce.umax" => choose(IntPredicate::Ugt),
            b"vector.reduce.umin" => choose(IntPredicate::Ult),
            b"vector.reduce.fmax" => extreme(true, ExtremeRule::Loose),
            b"vector.reduce.fmin" => extreme(false, ExtremeRule::Loose),
            b"vector.reduce.fmaximum" => extreme(true, ExtremeRule::KeepsNan),
            b"vector.reduce.fminimum" => extreme(false, ExtremeRule::KeepsNan),
            b"masked.load" => Self::Load(Spacing::InPlace),
            b"masked.gather" => Self::Load(Spacing::Scattered),
            b"masked.expandload" => Self::Load(Spacing::Compressed),
            b"masked.store" => Self::Store(Spacing::InPlace),
            b"masked.scatter" => Self::Store(Spacing::Scattered),
            b"masked.compressstore" => Self::Store(Spacing::Compressed),
            b"vector.compress" => Self::Compress,
            b"vector.reverse" => Self::Reverse,
            b"vector.splice" => Self::Splice,
            b"vector.splice.left" => Self::SpliceBy { is_left: true },
            b"vector.splice.right" => Self::SpliceBy { is_left: false },
            b"vector.insert" => Self::Insert,
            b"vector.extract" => Self::Extract,
            b"stepvector" => Self::Steps,
            b"get.active.lane.mask" => Self::ActiveLanes,
            b"cttz.elts" => Self::TrailingZeroLanes,
            b"vector.extract.last.active" => Self::LastActive,
            [name @ .., b'2'..=b'8'] if name == b"vector.interleave" => Self::Interleave,
            [name @ .., b'2'..=b'8'] if name == b"vector.deinterleave" => Self::Deinterleave,
            _ => return None,
        })
    }
}

impl Lowering<'_> {
    /// `None` if the types are not those of the intrinsic.
    pub(in crate::lower) fn vector_intrinsic(
        &mut self,
        intrinsic: VectorIntrinsic,
        ty: Type,
        arguments: &[Value],
    ) -> Result<Option<Lowered>> {
        use VectorIntrinsic::*;
        let (module, body, types) = (self.module, self.body, &self.module.types);
        for &argument in arguments {
            self.part_count(self.type_of(argument))?;
        }
        let type_of = |value| module.type_of(body, value);
        let len_of = |ty| types.lanes(ty).1.map_or(0, |len| len as usize);
        let (len, element) = (len_of(ty), self.element(ty));
        let is_vector_of =
            |value, element| len_of(type_of(value)) != 0 && types.lanes(type_of(value)).0 == element;
        let is_mask_for = |mask, ty| is_vector_of(mask, Type::I1) && len_of(type_of(mask)) == len_of(ty);
        let is_int = |ty| matches!(types.kind(ty), TypeKind::Int(..=128));
        let has_plain_lanes = |ty| types.bits(types.lanes(ty).0) == 8 * types.size(types.lanes(ty).0);
        let can_access = |spacing, pointers, mask, ty| {
            let (pointer, count) = types.lanes(type_of(pointers));
            matches!(types.kind(pointer), TypeKind::Pointer(_))
                && count == types.lanes(ty).1.filter(|_| spacing == Spacing::Scattered)
                && is_mask_for(mask, ty)
                && has_plain_lanes(ty)
        };
        let number =
            |value| module.bits_of(value).and_then(|bits| u32::try_from(bits).ok()).map(|it| it as usize);
        let picks = |pick: &dyn Fn(usize) -> usize| (0..len).map(|at| Some(pick(at))).collect::<Picks>();
        let lowered = match (intrinsic, arguments) {
            (Reduce(reduction), &[ref start @ .., vector]) if is_vector_of(vector, ty) => {
                let (is_float, has_start) = match reduction {
                    Reduction::Binary(op) => (op.is_float(), op.is_float()),
                    Reduction::Choose(_) => (false, false),
                    Reduction::FloatExtreme(_) => (true, false),
                };
                let is_right_kind = if is_float { self.float_kind(ty).is_some() } else { is_int(ty) };
                if !is_right_kind || !start.iter().map(|&start| type_of(start)).eq(has_start.then_some(ty)) {
                    return Ok(None);
                }
                self.reduce(reduction, start.first().copied(), vector)
            }
            // Before LLVM 22 the alignment is an argument.
            (Load(spacing), &([pointers, mask, rest] | [pointers, _, mask, rest]))
                if type_of(rest) == ty && can_access(spacing, pointers, mask, ty) =>
            {
                self.masked_load(spacing, [pointers, mask, rest])
            }
            (Store(spacing), &([value, pointers, mask] | [value, pointers, _, mask]))
                if ty == Type::VOID && can_access(spacing, pointers, mask, type_of(value)) =>
            {
                self.masked_store(spacing, [value, pointers, mask]).map(|()| Lowered::Pending)
            }
            (Compress, &[vector, mask, rest])
                if [vector, rest].map(type_of) == [ty; 2] && is_mask_for(mask, ty) && has_plain_lanes(ty) =>
            {
                self.compress([vector, mask, rest])
            }
            (Reverse, &[vector]) if len != 0 && type_of(vector) == ty => {
                self.shuffle(ty, arguments, &picks(&|at| len - 1 - at))
            }
            (Splice | SpliceBy { .. }, &[a, b, offset]) if len != 0 && [a, b].map(type_of) == [ty; 2] => {
                let Some(offset) = module.bits_of(offset).map(|bits| sign_extended(bits, 32)) else {
                    return Ok(None);
                };
                let start = match intrinsic {
                    SpliceBy { is_left: false } => len as i64 - offset,
                    Splice if offset < 0 => len as i64 + offset,
                    _ => offset,
                };
                let Some(start) = usize::try_from(start).ok().filter(|&start| start <= len) else {
                    return Ok(None);
                };
                self.shuffle(ty, &[a, b], &picks(&|at| start + at))
            }
            (Insert, &[vector, inner, start]) if type_of(vector) == ty && is_vector_of(inner, element) => {
                let count = len_of(type_of(inner));
                let Some(start) = number(start).filter(|start| start + count <= len) else { return Ok(None) };
                let pick = |at| if (start..start + count).contains(&at) { len + at - start } else { at };
                self.shuffle(ty, &[vector, inner], &picks(&pick))
            }
            (Extract, &[vector, start]) if len != 0 && is_vector_of(vector, element) => {
                let fits = |start: &usize| start + len <= len_of(type_of(vector));
                let Some(start) = number(start).filter(fits) else { return Ok(None) };
                self.shuffle(ty, &[vector], &picks(&|at| start + at))
            }
            (Interleave, &[first, ..])
                if is_vector_of(first, element)
                    && arguments.iter().all(|&other| type_of(other) == type_of(first))
                    && len == arguments.len() * len_of(type_of(first)) =>
            {
                let ways = arguments.len();
                self.shuffle(ty, arguments, &picks(&|at| at % ways * (len / ways) + at / ways))
            }
            (Deinterleave, &[vector]) => {
                let members @ &[member, ..] = types.members(ty) else { return Ok(None) };
                let fits = is_vector_of(vector, self.element(member))
                    && members.iter().all(|&other| other == member)
                    && members.len() * len_of(member) == len_of(type_of(vector));
                return fits.then(|| self.deinterleave(member, members.len(), vector)).transpose();
            }
            (Steps, []) if len != 0 && is_int(element) => {
                let step = |at| self.builder.int(at as u128, types.bits(element) as u32).into();
                let lanes: Lanes = (0..len).map(step).collect();
                self.keep_lanes(ty, &lanes)
            }
            (ActiveLanes, &[start, end])
                if len != 0
                    && element == Type::I1
                    && is_int(type_of(start))
                    && type_of(end) == type_of(start) =>
            {
                self.active_lanes(ty, start, end)
            }
            (TrailingZeroLanes, &[vector, _])
                if is_int(ty) && len_of(type_of(vector)) != 0 && is_int(self.element(type_of(vector))) =>
            {
                self.trailing_zero_lanes(types.bits(ty) as u32, vector)
            }
            (LastActive, &[vector, mask, rest])
                if is_vector_of(vector, ty) && is_mask_for(mask, type_of(vector)) && type_of(rest) == ty =>
            {
                let (rest, lanes) =
                    (self.scalar(rest)?, self.lanes(mask)?.into_iter().zip(self.lanes(vector)?));
                let last = lanes.fold(rest, |last, (is_active, lane)| {
                    self.scalar_operation(Op::Select, ty, &[is_active, lane, last])
                });
                self.keep_scalar(last)
            }
            _ => return Ok(None),
        };
        self.check_size().and(lowered).map(Some)
    }

    fn deinterleave(&mut self, member: Type, ways: usize, vector: Value) -> Result<Lowered> {
        let mut parts = Parts::new();
        for way in 0..ways {
            let picks: Picks = (0..self.len(member)).map(|at| Some(at * ways + way)).collect();
            let lowered = self.shuffle(member, &[vector], &picks)?;
            parts.extend(self.parts_in(lowered));
        }
        self.keep(&parts)
    }

    /// `start + lane < end`, where the sum does not wrap.
    fn active_lanes(&mut self, ty: Type, start: Value, end: Value) -> Result<Lowered> {
        let (start, end) = (self.int(start)?, self.int(end)?);
        let left = self.builder.saturating(BinaryOp::Sub, false, end, start);
        let left = self.builder.resize(left, left.bits.max(64), false);
        let lanes: Lanes = (0..self.len(ty))
            .map(|lane| {
                let is_active = self.builder.compare_with(IntPredicate::Ugt, left, lane as u128);
                Int::new(self.builder.flag(is_active), 1).into()
            })
            .collect();
        self.keep_lanes(ty, &lanes)
    }

    fn trailing_zero_lanes(&mut self, bits: u32, vector: Value) -> Result<Lowered> {
        let lanes = self.lanes(vector)?;
        let mut count = self.builder.int(lanes.len() as u128, bits);
        for (at, lane) in lanes.iter().enumerate().rev() {
            let at = self.builder.int(at as u128, bits);
            let is_set = self.builder.compare_with(IntPredicate::Ne, lane.int(), 0);
            count = self.builder.select(is_set, at, count);
        }
        self.keep_scalar(Scalar::Int(count))
    }
}
