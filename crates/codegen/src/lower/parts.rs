//! How types divide into parts.
//!
//! An integer above 64 bits has two, any other scalar one. An aggregate has its members' parts. See `vectors` for
//! vectors, and for integers above 128 bits.

use jitcore_ir::{Error, FloatKind, Op, Result, Type, TypeKind, Value};
use smallvec::SmallVec;

use super::{Lowered, Lowering};
use crate::low::{Float, Int, Mode, Temp};

pub type Parts = SmallVec<[Temp; 4]>;
/// The scalars and vectors in a type, with their offsets.
pub type Leaves = SmallVec<[(Type, u64); 4]>;

const MOST_PARTS: u64 = 4096;

/// The mode of a common type that has one part, with nothing odd about it.
#[inline(always)]
pub fn plain_mode(ty: Type) -> Option<Mode> {
    Some(match ty {
        Type::I8 => Mode::I8,
        Type::I16 => Mode::I16,
        Type::I32 => Mode::I32,
        Type::I64 | Type::PTR => Mode::I64,
        Type::FLOAT => Mode::F32,
        Type::DOUBLE => Mode::F64,
        Type::X87 => Mode::F80,
        _ => return None,
    })
}

/// A scalar in the low form.
#[derive(Clone, Copy)]
pub enum Scalar {
    Int(Int),
    Float(Float),
}

impl Scalar {
    #[inline(always)]
    pub fn int(self) -> Int {
        let Self::Int(int) = self else { unreachable!("a verified operand is an integer") };
        int
    }

    #[inline(always)]
    pub fn float(self) -> Float {
        let Self::Float(float) = self else { unreachable!("a verified operand is a float") };
        float
    }

    #[inline]
    pub fn add_to(self, parts: &mut Parts) {
        match self {
            Self::Int(Int { low, high, bits: 65.. }) => parts.extend([low, high]),
            Self::Int(Int { low: temp, .. }) | Self::Float(Float { temp, .. }) => parts.push(temp),
        }
    }
}

impl From<Int> for Scalar {
    #[inline]
    fn from(int: Int) -> Self {
        Self::Int(int)
    }
}

impl From<Float> for Scalar {
    #[inline]
    fn from(float: Float) -> Self {
        Self::Float(float)
    }
}

impl Lowering<'_> {
    /// The scalar of type `ty` that `parts` start with.
    #[inline(always)]
    pub(super) fn scalar_in(&self, ty: Type, parts: &[Temp]) -> Scalar {
        match self.module.types.kind(ty) {
            TypeKind::Float(kind) => Float { temp: parts[0], kind }.into(),
            TypeKind::Int(bits @ 65..) => Int { low: parts[0], high: parts[1], bits }.into(),
            TypeKind::Int(bits) => Int::new(parts[0], bits).into(),
            _ => Int::new(parts[0], 64).into(),
        }
    }

    #[inline(always)]
    pub(super) fn scalar(&mut self, value: Value) -> Result<Scalar> {
        let ty = self.type_of(value);
        if ty.0 < Type::I128.0 {
            return self.one(value).map(|temp| self.scalar_in(ty, &[temp]));
        }
        self.check_not_long(ty)?;
        self.parts_of(value).map(|parts| self.scalar_in(ty, &parts))
    }

    #[inline(always)]
    pub(super) fn int(&mut self, value: Value) -> Result<Int> {
        self.scalar(value).map(Scalar::int)
    }

    #[inline(always)]
    pub(super) fn keep_scalar(&mut self, scalar: Scalar) -> Result<Lowered> {
        match scalar {
            Scalar::Int(Int { low, high, bits: 65.. }) => self.keep(&[low, high]),
            Scalar::Int(Int { low: temp, .. }) | Scalar::Float(Float { temp, .. }) => Ok(Lowered::One(temp)),
        }
    }

    pub(super) fn float_kind(&self, ty: Type) -> Option<FloatKind> {
        if let TypeKind::Float(kind) = self.module.types.kind(ty) { Some(kind) } else { None }
    }

    /// It declines a type that has no parts of the low form's. Call this before making a value of a type.
    #[inline]
    pub(super) fn part_count(&mut self, ty: Type) -> Result<usize> {
        if (Type::I1.0..Type::I128.0).contains(&ty.0) { Ok(1) } else { self.count_parts(ty) }
    }

    fn count_parts(&mut self, ty: Type) -> Result<usize> {
        let types = &self.module.types;
        self.part_counts.resize(types.count(), 0);
        if let Some(count) = self.part_counts[ty.0 as usize].checked_sub(1) {
            return Ok(count as usize);
        }
        // An empty member counts as one towards the limit, since it too takes time.
        let (count, members) = match types.kind(ty) {
            TypeKind::Void => (0, 0),
            TypeKind::Int(..=64) | TypeKind::Pointer(_) => (1, 1),
            TypeKind::Int(..=128) => (2, 1),
            TypeKind::Vector { .. } | TypeKind::Int(_) => (self.count_vector_parts(ty)?, 0),
            TypeKind::Array { element, len } => ((self.part_count(element)? as u64).saturating_mul(len), len),
            TypeKind::Struct { fields, .. } => {
                let counts =
                    types.members(ty).iter().map(|&field| self.part_count(field).map(|count| count as u64));
                (counts.sum::<Result<_>>()?, fields.len() as u64)
            }
            _ => return Err(Error::declined(format_args!("a value of type '{}'", types.name(ty)))),
        };
        if count > MOST_PARTS || count != 0 && members > MOST_PARTS {
            return Err(Error::declined(format_args!("a value as large as '{}'", types.name(ty))));
        }
        self.part_counts[ty.0 as usize] = count as u32 + 1;
        Ok(count as usize)
    }

    pub(super) fn leaves(&mut self, ty: Type) -> Result<Leaves> {
        let mut leaves = Leaves::new();
        self.add_leaves(ty, 0, &mut leaves).map(|()| leaves)
    }

    fn add_leaves(&mut self, ty: Type, offset: u64, leaves: &mut Leaves) -> Result<()> {
        let types = &self.module.types;
        match types.kind(ty) {
            _ if self.part_count(ty)? == 0 => Ok(()),
            TypeKind::Array { element, len } => (0..len)
                .try_for_each(|index| self.add_leaves(element, offset + index * types.size(element), leaves)),
            TypeKind::Struct { .. } => (types.members(ty).iter().zip(types.offsets(ty)))
                .try_for_each(|(&field, at)| self.add_leaves(field, offset + at, leaves)),
            _ => {
                leaves.push((ty, offset));
                Ok(())
            }
        }
    }

    /// The mode of each of a scalar's parts.
    #[inline]
    pub(super) fn scalar_mode(&self, ty: Type) -> Mode {
        self.float_kind(ty).map_or_else(|| Mode::holding(self.module.types.bits(ty) as u32), Float::mode_of)
    }

    pub(super) fn modes(&mut self, ty: Type) -> Result<SmallVec<[Mode; 8]>> {
        let mut modes = SmallVec::new();
        for (leaf, _) in self.leaves(ty)? {
            let mode = self.leaf_mode(leaf);
            modes.extend(std::iter::repeat_n(mode, self.part_count(leaf)?));
        }
        Ok(modes)
    }

    /// Temps that are yet to be set.
    pub(super) fn new_parts(&mut self, ty: Type) -> Result<Lowered> {
        if let Some(mode) = plain_mode(ty) {
            return Ok(Lowered::One(self.builder.temp(mode)));
        }
        if let Some(shape) = self.wide_shape(ty) {
            return self.part_count(ty).and_then(|_| self.new_wide_parts(shape));
        }
        let parts: Parts = self.modes(ty)?.into_iter().map(|mode| self.builder.temp(mode)).collect();
        self.keep(&parts)
    }

    /// `extractvalue` and `insertvalue`.
    pub(super) fn member(&mut self, op: Op, operands: &[Value]) -> Result<Lowered> {
        let (types, mut parts) = (&self.module.types, self.parts_of(operands[0])?);
        let (mut ty, mut start) = (self.type_of(operands[0]), 0);
        let indices = &operands[if op == Op::InsertValue { 2 } else { 1 }..];
        // Only a struct with no parts can have more fields than are quick to count.
        if self.part_count(self.module.member_type(ty, indices)?)? == 0 {
            return self.keep(if op == Op::InsertValue { &parts } else { &[] });
        }
        for &index in indices {
            let index = self.module.bits_of(index).unwrap_or_default();
            let member = types.member(ty, index).unwrap_or_default();
            start += match types.kind(ty) {
                TypeKind::Array { .. } => index as usize * self.part_count(member)?,
                _ => types.members(ty)[..index as usize]
                    .iter()
                    .map(|&field| self.part_count(field))
                    .sum::<Result<_>>()?,
            };
            ty = member;
        }
        let range = start..start + self.part_count(ty)?;
        if op == Op::ExtractValue {
            return self.keep(&parts[range]);
        }
        parts[range].copy_from_slice(&self.parts_of(operands[1])?);
        self.keep(&parts)
    }
}
