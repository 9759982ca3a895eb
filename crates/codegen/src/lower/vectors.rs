//! Vectors, lane by lane.

use jitcore_ir::{BinaryOp, CastOp, Error, IntPredicate, Op, Result, Type, Value};
use smallvec::SmallVec;

use super::calls::PassedList;
use super::parts::{Parts, Scalar};
use super::{Lowered, Lowering};
use crate::low::{Address, Int, Temp};

pub type Lanes = SmallVec<[Scalar; 4]>;

impl Lowering<'_> {
    /// A scalar has one lane.
    pub(super) fn lanes(&mut self, value: Value) -> Result<Lanes> {
        let parts = self.parts_of(value)?;
        self.lanes_in(self.type_of(value), &parts)
    }

    fn lanes_in(&mut self, ty: Type, parts: &[Temp]) -> Result<Lanes> {
        let element = self.module.types.lanes(ty).0;
        Ok(parts.chunks(self.part_count(element)?).map(|lane| self.scalar_in(element, lane)).collect())
    }

    pub(super) fn keep_lanes(&mut self, lanes: &[Scalar]) -> Result<Lowered> {
        let mut parts = Parts::new();
        lanes.iter().for_each(|lane| lane.add_to(&mut parts));
        self.keep(&parts)
    }

    /// Applies `operation` to each lane of the operands, among which a scalar stands for every lane.
    pub(super) fn lane_by_lane(
        &mut self,
        ty: Type,
        operands: &[Value],
        mut operation: impl FnMut(&mut Self, Type, &[Scalar]) -> Result<Scalar>,
    ) -> Result<Lowered> {
        let operands =
            operands.iter().map(|&operand| self.lanes(operand)).collect::<Result<SmallVec<[_; 3]>>>()?;
        let ((element, len), mut results) = (self.module.types.lanes(ty), Lanes::new());
        for lane in 0..len.unwrap_or(1) as usize {
            let scalars: Lanes = operands.iter().map(|lanes| lanes[lane.min(lanes.len() - 1)]).collect();
            results.push(operation(self, element, &scalars)?);
        }
        self.keep_lanes(&results)
    }

    pub(super) fn vector_operation(&mut self, op: Op, ty: Type, operands: &[Value]) -> Result<Lowered> {
        let types = &self.module.types;
        match op {
            Op::ExtractElement | Op::InsertElement => self.element(op, operands),
            Op::ShuffleVector => {
                let mut sources = self.lanes(operands[0])?;
                sources.extend(self.lanes(operands[1])?);
                let mask = self.lanes(operands[2])?;
                let source = |lane: &Scalar| {
                    self.builder.known(lane.int().low).and_then(|at| sources.get(at as usize))
                };
                let lanes: Lanes = mask.iter().map(|lane| *source(lane).unwrap_or(&sources[0])).collect();
                self.keep_lanes(&lanes)
            }
            Op::Cast(CastOp::BitCast) if types.lanes(ty).1 != types.lanes(self.type_of(operands[0])).1 => {
                let (slot, parts) =
                    (self.builder.local(types.size(ty), 16).into(), self.parts_of(operands[0])?);
                self.store_parts(self.type_of(operands[0]), slot, &parts)?;
                self.load_parts(ty, slot).and_then(|parts| self.keep(&parts))
            }
            Op::ElementAddress(source) => self.lane_by_lane(ty, operands, |this, _, lanes| {
                let index_of = |_: &mut Self, position: usize, _| Ok(lanes[1 + position].int());
                let address = this.index_from(lanes[0].int().low.into(), source, &operands[1..], index_of)?;
                Ok(Int::new(this.builder.address_value(address), 64).into())
            }),
            _ => self.lane_by_lane(ty, operands, |this, element, lanes| {
                Ok(this.scalar_operation(op, element, lanes))
            }),
        }
    }

    fn element(&mut self, op: Op, operands: &[Value]) -> Result<Lowered> {
        let (mut lanes, index) = (self.lanes(operands[0])?, self.int(operands[operands.len() - 1])?);
        let element = self.module.types.lanes(self.type_of(operands[0])).0;
        let index = self.builder.resize(index, 64, false);
        let known = self.builder.known(index.low).map(|known| known as usize % lanes.len());
        let choose = |this: &mut Self, lane: usize, then: Scalar, otherwise: Scalar| {
            let is_it = this.builder.compare_with(IntPredicate::Eq, index, lane as u128);
            let is_it = Int::new(this.builder.flag(is_it), 1).into();
            this.scalar_operation(Op::Select, element, &[is_it, then, otherwise])
        };
        if op == Op::ExtractElement {
            let found = match known {
                Some(lane) => lanes[lane],
                None => (1..lanes.len()).fold(lanes[0], |found, lane| choose(self, lane, lanes[lane], found)),
            };
            return self.keep_scalar(found);
        }
        let new = self.scalar(operands[1])?;
        match known {
            Some(lane) => lanes[lane] = new,
            None => (0..lanes.len()).for_each(|lane| lanes[lane] = choose(self, lane, new, lanes[lane])),
        }
        self.keep_lanes(&lanes)
    }

    /// Lanes that are not whole bytes lie bit by bit, as in an integer of the vector's width.
    fn packed_bits(&self, ty: Type) -> Result<Option<u32>> {
        let types = &self.module.types;
        match types.bits(ty) {
            _ if types.bits(types.lanes(ty).0).is_multiple_of(8) => Ok(None),
            bits @ ..=128 => Ok(Some(bits as u32)),
            _ => Err(Error::declined(format_args!("'{}' in memory", types.name(ty)))),
        }
    }

    pub(super) fn load_vector(&mut self, ty: Type, address: Address, parts: &mut Parts) -> Result<()> {
        let (element, len) = self.module.types.lanes(ty);
        let (bits, packed) = (self.module.types.bits(element), self.packed_bits(ty)?);
        let packed = packed.map(|total| self.builder.load_int(address, total));
        for lane in 0..len.unwrap_or(1).into() {
            let scalar = if let Some(packed) = packed {
                let shifted = self.builder.binary_with(BinaryOp::LShr, packed, (lane * bits).into());
                self.builder.resize(shifted, bits as u32, false).into()
            } else {
                let at = self.builder.displace(address, (lane * bits / 8) as i64);
                self.load_scalar(element, at)
            };
            scalar.add_to(parts);
        }
        Ok(())
    }

    pub(super) fn store_vector(&mut self, ty: Type, address: Address, parts: &[Temp]) -> Result<()> {
        let (bits, lanes) =
            (self.module.types.bits(self.module.types.lanes(ty).0), self.lanes_in(ty, parts)?);
        let Some(total) = self.packed_bits(ty)? else {
            for (lane, scalar) in (0..).zip(lanes) {
                let at = self.builder.displace(address, (lane * bits / 8) as i64);
                self.store_scalar(at, scalar);
            }
            return Ok(());
        };
        let mut packed = self.builder.int(0, total);
        for (lane, scalar) in (0..).zip(lanes) {
            let wide = self.builder.resize(scalar.int(), total, false);
            let shifted = self.builder.binary_with(BinaryOp::Shl, wide, (lane * bits).into());
            packed = self.builder.binary(BinaryOp::Or, packed, shifted);
        }
        self.builder.store_int(address, packed);
        Ok(())
    }

    pub(super) fn add_vector_places(&mut self, ty: Type, _: &mut PassedList) -> Result<()> {
        Err(Error::declined(format_args!("passing '{}' in a call", self.module.types.name(ty))))
    }
}
