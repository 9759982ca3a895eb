//! Vectors, and the integers of over 128 bits that they are cast to.
//!
//! A vector of two or more common scalars has a [`Shape`], and is packed in `V128` parts. One of `i1` is then a mask.
//! Any other vector has its lanes' parts. What no instruction does to a whole part is done lane by lane.

mod bounds;
mod casts;
mod intrinsics;
mod long_integers;
mod masked;
mod memory;
mod numeric_intrinsics;
mod operations;
mod passing;
mod small_lanes;
mod wide;

use jitcore_ir::{BinaryOp, ConstantKind, Error, FloatKind, Result, Span, Type, TypeKind, Value, ValueKind};
use smallvec::SmallVec;

pub use self::intrinsics::VectorIntrinsic;
use super::parts::{Parts, Scalar};
use super::{Lowered, Lowering};
use crate::low::{Extension, Float, Int, Mode, Shape, Temp};

pub type Lanes = SmallVec<[Scalar; 4]>;
/// `None` stands for a lane that is undefined.
type KnownLanes = SmallVec<[Option<u64>; 16]>;

/// A vector that is not yet in the parts that its type has, since its user may do better without.
#[derive(Clone, Copy)]
pub enum Loose {
    /// With the width of the lanes that were compared.
    Mask {
        lane: Mode,
        len: u16,
        is_wide: bool,
        parts: Span<Temp>,
    },
    Wide(Span<Temp>),
    /// What a chain of `insertelement` has given so far. An undefined lane is `Temp::NONE`.
    Lanes {
        lane: Mode,
        lanes: Span<Temp>,
    },
}

impl Lowering<'_> {
    #[inline]
    pub(super) fn shape(&self, ty: Type) -> Option<Shape> {
        let TypeKind::Vector { element, len: len @ 2..=0xffff } = self.module.types.kind(ty) else {
            return None;
        };
        let lane = match self.module.types.kind(element) {
            TypeKind::Int(1) => return Some(Shape::of_mask(len)),
            TypeKind::Int(bits @ (8 | 16 | 32 | 64)) => Mode::holding(bits),
            TypeKind::Pointer(_) => Mode::I64,
            TypeKind::Float(FloatKind::Half | FloatKind::Bfloat) => Mode::I16,
            TypeKind::Float(kind @ (FloatKind::Single | FloatKind::Double)) => Float::mode_of(kind),
            _ => return None,
        };
        Some(Shape { lane, len })
    }

    fn element(&self, ty: Type) -> Type {
        self.module.types.lanes(ty).0
    }

    fn len(&self, ty: Type) -> usize {
        self.module.types.lanes(ty).1.unwrap_or(1) as usize
    }

    /// The shape, if the CPU computes with such lanes.
    fn native_shape(&self, ty: Type) -> Option<Shape> {
        self.shape(ty).filter(|_| !matches!(self.element(ty), Type::I1 | Type::HALF | Type::BFLOAT))
    }

    fn mask_shape(&self, ty: Type) -> Option<Shape> {
        self.shape(ty).filter(|_| self.element(ty) == Type::I1)
    }

    /// Whether values of the type are this module's to deal with.
    #[inline(always)]
    pub(super) fn is_vector_or_long(&self, ty: Type) -> bool {
        ty.0 > Type::I128.0
            && matches!(self.module.types.kind(ty), TypeKind::Vector { .. } | TypeKind::Int(129..))
    }

    /// How many parts such a type has.
    pub(super) fn count_vector_parts(&mut self, ty: Type) -> Result<u64> {
        let (types, element) = (&self.module.types, self.element(ty));
        if element == ty {
            return Ok(types.bits(ty).div_ceil(64));
        }
        self.check_not_long(element)?;
        Ok(match self.shape(ty) {
            Some(shape) => shape.part_count() as u64,
            None => self.part_count(element)? as u64 * self.len(ty) as u64,
        })
    }

    pub(super) fn check_not_long(&self, ty: Type) -> Result<()> {
        match self.module.types.kind(ty) {
            TypeKind::Int(bits @ 129..) => {
                Err(Error::declined(format_args!("this use of a value of type 'i{bits}'")))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn tighten(&mut self, loose: Loose) -> Parts {
        match loose {
            Loose::Wide(parts) => self.builder.split_parts(parts.of(&self.parts)),
            Loose::Mask { lane, len, is_wide, parts } => {
                let parts = self.mask_parts(is_wide, parts);
                let usual = Shape::of_mask(len.into());
                self.builder.resize_lanes(usual.with_lane(lane), &parts, usual.lane, Extension::Mask)
            }
            Loose::Lanes { lane, lanes } => {
                self.builder.pack(Shape { lane, len: lanes.len() as u32 }, lanes.of(&self.parts))
            }
        }
    }

    fn loose(&self, value: Value) -> Option<Loose> {
        if let Lowered::Loose(loose) = self.values[value.as_local()?] { Some(loose) } else { None }
    }

    /// The width that a mask's lanes have now.
    fn mask_lane(&self, mask: Value) -> Option<Mode> {
        match self.loose(mask) {
            Some(Loose::Mask { lane, .. }) => Some(lane),
            _ => mask.as_local().and(self.shape(self.type_of(mask))).map(|shape| shape.lane),
        }
    }

    /// A mask, with the lanes of `shape`.
    fn mask_as(&mut self, mask: Value, shape: Shape) -> Result<Parts> {
        let shape = shape.as_ints();
        if let Some(known) = self.known_lanes(mask) {
            let lanes: Parts =
                known.iter().map(|bit| self.builder.number(bit.unwrap_or(0).wrapping_neg())).collect();
            return Ok(self.builder.pack(shape, &lanes));
        }
        let (lane, parts) = match self.loose(mask) {
            Some(Loose::Mask { lane, is_wide, parts, .. }) => (lane, self.mask_parts(is_wide, parts)),
            _ => (Shape::of_mask(shape.len).lane, self.parts_of(mask)?),
        };
        Ok(self.builder.resize_lanes(shape.with_lane(lane), &parts, shape.lane, Extension::Mask))
    }

    fn mask_parts(&mut self, is_wide: bool, parts: Span<Temp>) -> Parts {
        if is_wide { self.builder.split_parts(parts.of(&self.parts)) } else { parts.of(&self.parts).into() }
    }

    fn keep_mask(&mut self, shape: Shape, parts: &[Temp]) -> Result<Lowered> {
        self.keep_mask_in(shape, false, parts)
    }

    fn keep_mask_in(&mut self, shape: Shape, is_wide: bool, parts: &[Temp]) -> Result<Lowered> {
        let (lane, parts) = (shape.as_ints().lane, Span::append(&mut self.parts, parts));
        self.check_size()
            .map(|()| Lowered::Loose(Loose::Mask { lane, len: shape.len as u16, is_wide, parts }))
    }

    /// The bits of a constant vector's lanes, if they are plain numbers. The caller has limited its length.
    fn known_lanes(&self, value: Value) -> Option<KnownLanes> {
        let (module, ValueKind::Constant(index)) = (self.module, value.kind()) else { return None };
        let (ty, kind) = (module.constants[index].ty, module.constants[index].kind);
        let lane = |lane: &Value| match lane.kind() {
            ValueKind::Constant(index) if matches!(module.constants[index].kind, ConstantKind::Undefined) => {
                Some(None)
            }
            _ => module.bits_of(*lane).map(Some),
        };
        let same = match kind {
            ConstantKind::Undefined => None,
            ConstantKind::Zero => Some(0),
            ConstantKind::Splat(value) => lane(&value)?,
            ConstantKind::Aggregate(members) => return module[members].iter().map(lane).collect(),
            ConstantKind::Data(bytes) => {
                let lanes = module[bytes].chunks(module.types.size(self.element(ty)) as usize);
                let bits =
                    |bytes: &[u8]| bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
                return Some(lanes.map(|bytes| Some(bits(bytes))).collect());
            }
            _ => return None,
        };
        Some(KnownLanes::from_elem(same, self.len(ty)))
    }

    /// The parts of a constant of this module's, unless it is made as any other constant is.
    pub(super) fn vector_constant(
        &mut self,
        value: Value,
        ty: Type,
        kind: ConstantKind,
    ) -> Result<Option<Parts>> {
        let module = self.module;
        let Some(shape) = self.shape(ty) else { return Ok(self.long_constant(ty, kind)) };
        if let Some(known) = self.known_lanes(value) {
            if self.element(ty) == Type::I1 {
                return self.mask_as(value, shape).map(Some);
            }
            let part = |lanes: &[Option<u64>]| {
                let add = |above: u128, lane: &Option<u64>| {
                    above << shape.lane.bits() | u128::from(lane.unwrap_or(0))
                };
                self.builder.literal(lanes.iter().rev().fold(0, add))
            };
            return Ok(Some(known.chunks(shape.lanes_per_part()).map(part).collect()));
        }
        let lanes = match kind {
            ConstantKind::Aggregate(members) => {
                module[members].iter().map(|&member| self.scalar(member)).collect::<Result<_>>()?
            }
            ConstantKind::Splat(lane) => Lanes::from_elem(self.scalar(lane)?, shape.len as usize),
            _ => return Ok(None),
        };
        Ok(Some(self.parts_of_lanes(ty, &lanes)))
    }

    /// A scalar has one lane.
    pub(super) fn lanes(&mut self, value: Value) -> Result<Lanes> {
        let parts = self.parts_of(value)?;
        self.lanes_in(self.type_of(value), &parts)
    }

    fn lanes_in(&mut self, ty: Type, parts: &[Temp]) -> Result<Lanes> {
        let element = self.element(ty);
        self.check_not_long(element)?;
        let Some(shape) = self.shape(ty) else {
            return Ok(parts
                .chunks(self.part_count(element)?)
                .map(|lane| self.scalar_in(element, lane))
                .collect());
        };
        if element == Type::I1 && parts.iter().any(|&part| self.builder.known_vector(part).is_none()) {
            let words = self.builder.bits_of_mask(shape, parts);
            let bit = |at: usize| {
                let lowered =
                    self.builder.binary_with(BinaryOp::LShr, Int::new(words[at / 64], 64), at as u128 % 64);
                self.builder.wrap(lowered.low, 1).into()
            };
            return Ok((0..shape.len as usize).map(bit).collect());
        }
        Ok((0..shape.len as usize).map(|index| self.packed_lane(element, shape, parts, index)).collect())
    }

    fn packed_lane(&mut self, element: Type, shape: Shape, parts: &[Temp], index: usize) -> Scalar {
        let temp = self.builder.extract(shape, parts, index);
        match self.float_kind(element) {
            Some(kind) if kind.bits() == 16 => self.builder.float_of_bits(Int::new(temp, 16), kind).into(),
            Some(kind) => Float { temp, kind }.into(),
            None => self.builder.wrap(temp, self.module.types.bits(element) as u32).into(),
        }
    }

    pub(super) fn parts_of_lanes(&mut self, ty: Type, lanes: &[Scalar]) -> Parts {
        let mut parts = Parts::new();
        lanes.iter().for_each(|lane| lane.add_to(&mut parts));
        let Some(shape) = self.shape(ty) else { return parts };
        let mut parts = self.builder.pack(shape, &parts);
        if self.element(ty) == Type::I1 {
            parts.iter_mut().for_each(|part| *part = self.builder.mask_of_odd(shape.lane, *part));
        }
        parts
    }

    fn keep_lanes(&mut self, ty: Type, lanes: &[Scalar]) -> Result<Lowered> {
        let parts = self.parts_of_lanes(ty, lanes);
        self.check_size().and_then(|()| self.keep(&parts))
    }

    /// Applies `operation` to each lane of the operands, among which a scalar stands for every lane.
    pub(super) fn lane_by_lane(
        &mut self,
        ty: Type,
        operands: &[Value],
        mut operation: impl FnMut(&mut Self, Type, &[Scalar]) -> Result<Scalar>,
    ) -> Result<Lowered> {
        let (element, mut results) = (self.element(ty), Lanes::new());
        self.check_not_long(element)?;
        let operands =
            operands.iter().map(|&operand| self.lanes(operand)).collect::<Result<SmallVec<[_; 3]>>>()?;
        for lane in 0..self.len(ty) {
            let scalars: Lanes = operands.iter().map(|lanes| lanes[lane.min(lanes.len() - 1)]).collect();
            results.push(operation(self, element, &scalars)?);
        }
        self.keep_lanes(ty, &results)
    }
}
