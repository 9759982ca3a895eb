//! Vectors in *wide* parts of 32 bytes, where the CPU computes with those.
//!
//! Loads, phis and arithmetic give wide parts, and any other user splits them. A wide part also serves as its lower half.

use jitcore_ir::{CastOp, Result, Span, Type, Value};

use super::Loose;
use crate::low::{Address, Builder, Mode, Op, Shape, Temp, VectorOp};
use crate::lower::parts::Parts;
use crate::lower::{Lowered, Lowering};

impl Lowering<'_> {
    /// They make every vector register and its slots wide, so a function has them only if it can use them.
    pub(in crate::lower) fn wants_wide_parts(&self) -> bool {
        let fills_one = |ty| self.native_shape(ty).is_some_and(Shape::fills_wide_parts);
        self.builder.function.features.has_wide_arithmetic
            && self.body.iter().any(|it| it.ty.0 > Type::I128.0 && fills_one(it.ty))
    }

    pub(super) fn is_wide(&self, shape: Shape) -> bool {
        self.builder.function.frame.has_wide_parts && shape.fills_wide_parts()
    }

    #[inline]
    pub(in crate::lower) fn wide_shape(&self, ty: Type) -> Option<Shape> {
        self.native_shape(ty).filter(|&shape| self.is_wide(shape))
    }

    /// Runs `work` with the builder's operations as wide as `shape` allows.
    pub(super) fn at_widest<T>(&mut self, shape: Shape, work: impl FnOnce(&mut Builder<'_>) -> T) -> T {
        self.builder.is_wide = self.is_wide(shape);
        let result = work(&mut self.builder);
        self.builder.is_wide = false;
        result
    }

    /// The parts that `at_widest` works on.
    pub(super) fn widest_parts(&mut self, value: Value, shape: Shape) -> Result<Parts> {
        if let Some(Loose::Wide(parts)) = self.loose(value) {
            return Ok(parts.of(&self.parts).into());
        }
        let parts = self.parts_of(value)?;
        Ok(if self.is_wide(shape) { self.builder.join_parts(&parts) } else { parts })
    }

    pub(super) fn keep_widest(&mut self, shape: Shape, parts: &[Temp]) -> Result<Lowered> {
        if !self.is_wide(shape) {
            return self.keep(parts);
        }
        self.check_size().map(|()| Lowered::Loose(Loose::Wide(Span::append(&mut self.parts, parts))))
    }

    /// The same for a mask, with the lanes of `shape`.
    pub(super) fn widest_mask(&mut self, mask: Value, shape: Shape) -> Result<Parts> {
        let shape = shape.as_ints();
        match (self.loose(mask), self.mask_lane(mask)) {
            _ if !self.is_wide(shape) => self.mask_as(mask, shape),
            (Some(Loose::Mask { lane, is_wide: true, parts, .. }), _) if lane == shape.lane => {
                Ok(parts.of(&self.parts).into())
            }
            (_, Some(lane)) if lane < shape.lane => {
                let parts = self.mask_as(mask, shape.with_lane(lane))?;
                Ok(self
                    .at_widest(shape, |it| it.extend_lanes(shape.with_lane(lane), &parts, shape.lane, true)))
            }
            _ => self.mask_as(mask, shape).map(|parts| self.builder.join_parts(&parts)),
        }
    }

    pub(super) fn keep_widest_mask(&mut self, shape: Shape, parts: &[Temp]) -> Result<Lowered> {
        self.keep_mask_in(shape, self.is_wide(shape), parts)
    }

    pub(in crate::lower) fn new_wide_parts(&mut self, shape: Shape) -> Result<Lowered> {
        let parts: Parts = (0..shape.part_count() / 2).map(|_| self.builder.temp(Mode::V128)).collect();
        self.keep_widest(shape, &parts)
    }

    /// A phi's own temps.
    pub(in crate::lower) fn phi_parts(&mut self, phi: Lowered) -> Parts {
        if let Lowered::Loose(Loose::Wide(parts)) = phi {
            parts.of(&self.parts).into()
        } else {
            self.parts_in(phi)
        }
    }

    /// What an edge copies to those.
    pub(in crate::lower) fn incoming_parts(&mut self, value: Value) -> Result<Parts> {
        match self.wide_shape(self.type_of(value)) {
            Some(shape) => self.widest_parts(value, shape),
            None => self.parts_of(value),
        }
    }

    pub(in crate::lower) fn load_wide(&mut self, shape: Shape, address: Address) -> Result<Lowered> {
        let address = self.builder.for_parts(address, shape.part_count() / 2);
        let load = |number: i64| {
            let (at, part) = (self.builder.displace(address, 32 * number), self.builder.temp(Mode::V128));
            self.builder.access(Op::WideVector(VectorOp::Load), Mode::I64, part, at, Temp::NONE);
            part
        };
        let parts: Parts = (0..shape.part_count() as i64 / 2).map(load).collect();
        self.keep_widest(shape, &parts)
    }

    /// `false` if the value is not in wide parts.
    pub(in crate::lower) fn store_wide(&mut self, value: Value, address: Address) -> Result<bool> {
        let Some(Loose::Wide(parts)) = self.loose(value) else { return Ok(false) };
        let address = self.builder.for_parts(address, parts.len());
        for (number, &part) in (0..).zip(parts.of(&self.parts)) {
            let at = self.builder.displace(address, 32 * number);
            self.builder.access(Op::WideVector(VectorOp::Store), Mode::I64, Temp::NONE, at, part);
        }
        self.check_size().map(|()| true)
    }

    /// `None` if a source is not in wide parts, or the halves of a part are not made alike.
    pub(super) fn wide_shuffle(
        &mut self,
        shape: Shape,
        sources: &[Value],
        picks: &[Option<usize>],
    ) -> Result<Option<Lowered>> {
        let Some(source) = self.wide_shape(self.type_of(sources[0])) else { return Ok(None) };
        let is_alike = sources.iter().all(|&other| self.type_of(other) == self.type_of(sources[0]));
        if !self.is_wide(shape) || !is_alike || picks.iter().all(|&pick| pick == picks[0]) {
            return Ok(None);
        }
        let mut parts = Parts::new();
        sources
            .iter()
            .try_for_each(|&value| self.widest_parts(value, source).map(|more| parts.extend(more)))?;
        let result: Option<Parts> = self.at_widest(shape, |it| {
            picks
                .chunks(2 * shape.lanes_per_part())
                .map(|picks| it.shuffle_wide(shape.lane, &parts, picks))
                .collect()
        });
        result.map(|result| self.keep_widest(shape, &result)).transpose()
    }

    /// The conversions that have wide instructions. Between `F64` and a narrower lane, only the side of `F64` is wide.
    pub(super) fn wide_cast(
        &mut self,
        cast: CastOp,
        value: Value,
        source: Shape,
        result: Shape,
    ) -> Result<Option<Lowered>> {
        use {CastOp::*, Mode::*, VectorOp::*};
        let wider = if source.lane.bits() > result.lane.bits() { source } else { result };
        let op = match (cast, source.lane, result.lane) {
            _ if !self.is_wide(wider) => return Ok(None),
            (ZExt | SExt, ..) | (SIToFP | UIToFP, I8 | I16, F32) => {
                let (parts, is_signed) = (self.parts_of(value)?, matches!(cast, SExt | SIToFP));
                let parts = self.at_widest(result, |builder| {
                    let mut parts = builder.extend_lanes(source, &parts, result.as_ints().lane, is_signed);
                    if result.lane == F32 {
                        parts
                            .iter_mut()
                            .for_each(|part| *part = builder.vector_unary(IntToSingle, I32, *part, 0));
                    }
                    parts
                });
                return self.keep_widest(result, &parts).map(Some);
            }
            (SIToFP, I32, F32) => IntToSingle,
            (SIToFP, I32, F64) => IntToDouble,
            (FPToSI, _, I32) => FloatToInt,
            (FPExt | FPTrunc, ..) => FloatConvert,
            _ => return Ok(None),
        };
        let is_narrower = |shape: Shape| shape.lane.bits() < wider.lane.bits();
        let mut parts =
            if is_narrower(source) { self.parts_of(value) } else { self.widest_parts(value, source) }?;
        self.at_widest(wider, |it| {
            parts.iter_mut().for_each(|part| *part = it.vector_unary(op, source.lane, *part, 0))
        });
        if is_narrower(result) { self.keep(&parts) } else { self.keep_widest(result, &parts) }.map(Some)
    }
}
