//! The instructions on vectors.

use jitcore_ir::{BinaryOp, IntPredicate, Op, Result, Span, Type, Value};
use smallvec::SmallVec;

use super::{Lanes, Loose};
use crate::low::{self, Builder, Int, Mode, Shape, Temp, VectorOp};
use crate::lower::parts::{Parts, Scalar};
use crate::lower::{Lowered, Lowering};

/// For each lane of a result, the number of a lane in the sources, unless any will do.
pub type Picks = SmallVec<[Option<usize>; 16]>;

impl Lowering<'_> {
    pub(in crate::lower) fn vector_operation(
        &mut self,
        op: Op,
        ty: Type,
        operands: &[Value],
    ) -> Result<Lowered> {
        let first = self.type_of(operands[0]);
        self.part_count(first)?;
        // A small result may have taken many temps, for a large constant.
        self.check_size()?;
        let whole = match op {
            Op::ExtractElement => return self.extract_element(operands[0], operands[1]),
            Op::InsertElement => return self.insert_element(ty, operands, false),
            Op::ShuffleVector => {
                let (len, known) = (self.len(first), self.known_lanes(operands[2]).unwrap_or_default());
                let pick = |at: usize| {
                    known.get(at).copied()?.map(|lane| lane as usize).filter(|&lane| lane < 2 * len)
                };
                let picks: Picks = (0..self.len(ty)).map(pick).collect();
                return self.shuffle(ty, &operands[..2], &picks);
            }
            Op::Cast(jitcore_ir::CastOp::BitCast) => return self.bit_cast(ty, operands[0]),
            Op::ElementAddress(source) => {
                return self.lane_by_lane(ty, operands, |this, _, lanes| {
                    let index_of = |_: &mut Self, position: usize, _| Ok(lanes[1 + position].int());
                    let address =
                        this.index_from(lanes[0].int().low.into(), source, &operands[1..], index_of)?;
                    Ok(Int::new(this.builder.address_value(address), 64).into())
                });
            }
            _ if self.element(ty) == ty => return self.long_operation(op, ty, operands),
            Op::Cast(cast) => self.vector_cast(cast, ty, operands[0])?,
            Op::Select => self.vector_select(ty, operands)?,
            Op::Binary(op @ (BinaryOp::And | BinaryOp::Or | BinaryOp::Xor))
                if self.mask_shape(ty).is_some() =>
            {
                let shape = self.shape_for_masks(operands);
                let (a, b) = (self.widest_mask(operands[0], shape)?, self.widest_mask(operands[1], shape)?);
                let both = a.into_iter().zip(b);
                let parts: Parts = self.at_widest(shape, |it| {
                    both.filter_map(|(a, b)| it.vector_binary(op, shape.lane, a, b)).collect()
                });
                Some(self.keep_widest_mask(shape, &parts)?)
            }
            _ => self.arithmetic(op, first, operands)?,
        };
        match whole {
            Some(lowered) => Ok(lowered),
            None => self.lane_by_lane(ty, operands, |this, element, lanes| {
                Ok(this.scalar_operation(op, element, lanes))
            }),
        }
    }

    /// One that some of the masks already have.
    fn shape_for_masks(&self, masks: &[Value]) -> Shape {
        let usual = Shape::of_mask(self.len(self.type_of(masks[0])) as u32);
        usual.with_lane(masks.iter().find_map(|&mask| self.mask_lane(mask)).unwrap_or(usual.lane))
    }

    /// Applies `operation` to each part of up to three vectors, unless it gives up.
    pub(super) fn part_by_part(
        &mut self,
        shape: Shape,
        operands: &[Value],
        mut operation: impl FnMut(&mut Builder<'_>, [Temp; 3]) -> Option<Temp>,
    ) -> Result<Option<Parts>> {
        let operands = operands
            .iter()
            .map(|&operand| self.widest_parts(operand, shape))
            .collect::<Result<SmallVec<[_; 3]>>>()?;
        let inputs =
            |at: usize| [0, 1, 2].map(|number| operands.get(number).map_or(Temp::NONE, |parts| parts[at]));
        Ok(self.at_widest(shape, |builder| {
            (0..operands[0].len()).map(|at| operation(builder, inputs(at))).collect()
        }))
    }

    /// `ty` is the operands'.
    fn arithmetic(&mut self, op: Op, ty: Type, operands: &[Value]) -> Result<Option<Lowered>> {
        use BinaryOp::*;
        let Some(shape @ Shape { lane, .. }) = self.native_shape(ty) else { return Ok(None) };
        if op == Op::Binary(Mul)
            && let Some(product) = self.small_product(shape, operands[0], operands[1])?
        {
            return Ok(Some(product));
        }
        if let Op::Binary(op @ (Shl | LShr | AShr | UDiv | SDiv | URem | SRem)) = op
            && let Some(b) = self.splat_of(operands[1])?
            && let Some(parts) =
                self.part_by_part(shape, &operands[..1], |it, [a, ..]| it.vector_by_scalar(op, lane, a, b))?
        {
            return self.keep_widest(shape, &parts).map(Some);
        }
        let parts = self.part_by_part(shape, operands, |builder, [a, b, _]| match op {
            Op::Binary(op) => builder.vector_binary(op, lane, a, b),
            Op::IntCompare(predicate) => Some(builder.vector_compare(predicate, lane, a, b)),
            Op::FloatCompare(predicate) => Some(builder.vector_compare_floats(predicate, lane, a, b)),
            Op::FloatNegate => Some(builder.bitwise_with(VectorOp::Xor, lane, a, 1 << (lane.bits() - 1))),
            _ => None,
        })?;
        match (op, parts) {
            (Op::IntCompare(_) | Op::FloatCompare(_), Some(parts)) => {
                self.keep_widest_mask(shape, &parts).map(Some)
            }
            (_, parts) => parts.map(|parts| self.keep_widest(shape, &parts)).transpose(),
        }
    }

    /// The integer that is in every lane, where that is plain to see.
    pub(super) fn splat_of(&mut self, value: Value) -> Result<Option<Int>> {
        let module = self.module;
        if let Some(known) = self.known_lanes(value) {
            let bits = module.types.bits(self.element(self.type_of(value))) as u32;
            let same = known[0].filter(|_| known.iter().all(|&lane| lane == known[0]));
            return Ok(same.map(|same| self.builder.int(same.into(), bits)));
        }
        let operands_of = |value: Value, op| {
            let instruction = &self.body[value.as_local()?];
            (instruction.op == op).then(|| &module[instruction.operands])
        };
        if let Some(&[source, _, picks]) = operands_of(value, Op::ShuffleVector)
            && let Some(&[_, scalar, index]) = operands_of(source, Op::InsertElement)
            && module.bits_of(index) == Some(0)
            && self.known_lanes(picks).is_some_and(|picks| picks.iter().all(|&pick| pick == Some(0)))
        {
            return self.int(scalar).map(Some);
        }
        Ok(None)
    }

    fn vector_select(&mut self, ty: Type, operands: &[Value]) -> Result<Option<Lowered>> {
        let Some(mut shape) = self.shape(ty) else { return Ok(None) };
        let is_mask = self.element(ty) == Type::I1;
        if is_mask {
            shape = self.shape_for_masks(operands);
        }
        let mask = self.widest_mask(operands[0], shape)?;
        let mut side =
            |value| if is_mask { self.widest_mask(value, shape) } else { self.widest_parts(value, shape) };
        let (then, otherwise) = (side(operands[1])?, side(operands[2])?);
        let parts: Parts = self.at_widest(shape, |it| {
            (0..mask.len()).map(|at| it.blend(mask[at], then[at], otherwise[at])).collect()
        });
        if is_mask { self.keep_widest_mask(shape, &parts) } else { self.keep_widest(shape, &parts) }.map(Some)
    }

    /// A vector of type `ty`, whose lanes are picked from those of all the `sources`.
    pub(super) fn shuffle(
        &mut self,
        ty: Type,
        sources: &[Value],
        picks: &[Option<usize>],
    ) -> Result<Lowered> {
        let is_packed = sources.iter().all(|&source| self.shape(self.type_of(source)).is_some());
        let Some(mut shape) = self.shape(ty).filter(|_| is_packed) else {
            let mut lanes = Lanes::new();
            sources.iter().try_for_each(|&source| self.lanes(source).map(|more| lanes.extend(more)))?;
            let picked: Lanes = picks.iter().map(|pick| lanes[pick.unwrap_or(0)]).collect();
            return self.keep_lanes(ty, &picked);
        };
        let is_mask = self.element(ty) == Type::I1;
        if is_mask {
            shape.lane = self.shape_for_masks(sources).lane;
        } else if let Some(shuffled) = self.wide_shuffle(shape, sources, picks)? {
            return Ok(shuffled);
        }
        // Each source's first lane, as `picks` counts and as the parts do.
        let (mut parts, mut starts, mut count) = (Parts::new(), SmallVec::<[_; 2]>::new(), 0);
        for &source in sources {
            let len = self.len(self.type_of(source));
            starts.push((count, parts.len() * shape.lanes_per_part()));
            parts.extend(match is_mask {
                true => self.mask_as(source, Shape { len: len as u32, ..shape })?,
                false => self.parts_of(source)?,
            });
            count += len;
        }
        // Even an undefined lane of a mask has to be true or false.
        let place = |pick: &Option<usize>| {
            let pick = pick.or(is_mask.then_some(0))?;
            starts.iter().rfind(|start| start.0 <= pick).map(|start| pick - start.0 + start.1)
        };
        let picks: Picks = picks.iter().map(place).collect();
        if !is_mask && picks.iter().all(|&pick| pick == picks[0]) {
            let mut part =
                self.builder.shuffle(shape.lane, &parts, &picks[..picks.len().min(shape.lanes_per_part())]);
            let is_wide = self.is_wide(shape);
            if is_wide {
                part = self.builder.join_parts(&[part; 2])[0];
            }
            return self.keep_widest(shape, &Parts::from_elem(part, shape.part_count() >> u8::from(is_wide)));
        }
        let result: Parts = picks
            .chunks(shape.lanes_per_part())
            .map(|picks| self.builder.shuffle(shape.lane, &parts, picks))
            .collect();
        if is_mask { self.keep_mask(shape, &result) } else { self.keep(&result) }
    }

    /// An index beyond the vector gives poison, so any lane will do for it.
    fn lane_index(&mut self, ty: Type, index: Value) -> Result<(Int, Option<usize>)> {
        let index = self.int(index)?;
        let index = self.builder.resize(index, 64, false);
        Ok((index, self.builder.known(index.low).map(|known| known as usize % self.len(ty))))
    }

    /// Stores the vector in the frame, and gives its address and that of a lane.
    fn lane_in_memory(&mut self, shape: Shape, parts: &[Temp], index: Int) -> [low::Address; 2] {
        let (slot, last) =
            (self.builder.local(16 * parts.len() as u64, 16).into(), u128::from(shape.len - 1));
        self.builder.store_packed(shape, slot, parts);
        let last = self.builder.int(last, 64);
        let index = self.builder.choose(IntPredicate::Ult, index, last);
        [slot, self.builder.add_index(slot, index.low, (shape.lane.bits() / 8).into())]
    }

    fn choose_lane(
        &mut self,
        element: Type,
        index: Int,
        lane: usize,
        then: Scalar,
        otherwise: Scalar,
    ) -> Scalar {
        let is_it = self.builder.compare_with(IntPredicate::Eq, index, lane as u128);
        let is_it = Int::new(self.builder.flag(is_it), 1).into();
        self.scalar_operation(Op::Select, element, &[is_it, then, otherwise])
    }

    fn extract_element(&mut self, vector: Value, index: Value) -> Result<Lowered> {
        let (ty, element) = (self.type_of(vector), self.element(self.type_of(vector)));
        let (index, known) = self.lane_index(ty, index)?;
        let found = if let (Some(Loose::Wide(parts)), Some(shape), Some(lane)) =
            (self.loose(vector), self.shape(ty), known)
        {
            let per_part = shape.lanes_per_part();
            let (part, lane) = (parts.of(&self.parts)[lane / (2 * per_part)], lane % (2 * per_part));
            let halves =
                if lane < per_part { Parts::from_slice(&[part]) } else { self.builder.split_parts(&[part]) };
            self.packed_lane(element, shape, &halves, lane)
        } else if let Some(mut shape) = self.shape(ty) {
            let parts = if element == Type::I1 {
                shape = self.shape_for_masks(&[vector]);
                self.mask_as(vector, shape)?
            } else {
                self.parts_of(vector)?
            };
            match known {
                Some(lane) => self.packed_lane(element, shape, &parts, lane),
                None => {
                    let [_, address] = self.lane_in_memory(shape, &parts, index);
                    self.load_scalar(element, address)
                }
            }
        } else {
            let lanes = self.lanes(vector)?;
            let choose = |found, lane| self.choose_lane(element, index, lane, lanes[lane], found);
            known.map_or_else(|| (1..lanes.len()).fold(lanes[0], choose), |lane| lanes[lane])
        };
        self.check_size().and_then(|()| self.keep_scalar(found))
    }

    /// With `may_stay_loose`, its only user follows in the same block.
    pub(in crate::lower) fn insert_element(
        &mut self,
        ty: Type,
        operands: &[Value],
        may_stay_loose: bool,
    ) -> Result<Lowered> {
        /// Each link of a chain copies all the lanes.
        const MOST_LOOSE_LANES: u32 = 64;
        self.part_count(ty)?;
        let (new, (index, known)) = (self.scalar(operands[1])?, self.lane_index(ty, operands[2])?);
        let Some(shape) = self.shape(ty).filter(|_| self.element(ty) != Type::I1) else {
            let (mut lanes, element) = (self.lanes(operands[0])?, self.element(ty));
            match known {
                Some(lane) => lanes[lane] = new,
                None => (0..lanes.len())
                    .for_each(|at| lanes[at] = self.choose_lane(element, index, at, new, lanes[at])),
            }
            return self.keep_lanes(ty, &lanes);
        };
        let Some(lane) = known else {
            let parts = self.parts_of(operands[0])?;
            let [slot, address] = self.lane_in_memory(shape, &parts, index);
            self.store_scalar(address, new);
            let parts = self.builder.load_packed(shape, slot);
            return self.keep(&parts);
        };
        let (Scalar::Int(Int { low: new, .. }) | Scalar::Float(low::Float { temp: new, .. })) = new;
        let lanes: Option<Parts> = match self.loose(operands[0]) {
            _ if shape.len > MOST_LOOSE_LANES => None,
            Some(Loose::Lanes { lanes, .. }) => Some(lanes.of(&self.parts).into()),
            _ => self.known_lanes(operands[0]).map(|known| {
                known.iter().map(|bits| bits.map_or(Temp::NONE, |bits| self.builder.number(bits))).collect()
            }),
        };
        let parts = if let Some(mut lanes) = lanes {
            lanes[lane] = new;
            if may_stay_loose {
                let lanes = Span::append(&mut self.parts, &lanes);
                return Ok(Lowered::Loose(Loose::Lanes { lane: shape.lane, lanes }));
            }
            self.builder.pack(shape, &lanes)
        } else {
            let (mut parts, per_part) = (self.parts_of(operands[0])?, shape.lanes_per_part());
            let (part, first) = (&mut parts[lane / per_part], lane - lane % per_part);
            let picks: Picks = (first..(first + per_part).min(shape.len as usize))
                .map(|at| Some(if at == lane { per_part } else { at - first }))
                .collect();
            let new = self.builder.first_lane(new);
            *part = self.builder.shuffle(shape.lane, &[*part, new], &picks);
            parts
        };
        self.keep(&parts)
    }

    /// The mode of each part of a scalar or a vector.
    pub(in crate::lower) fn leaf_mode(&self, ty: Type) -> Mode {
        if self.shape(ty).is_some() { Mode::V128 } else { self.scalar_mode(self.element(ty)) }
    }
}
