//! Loads and stores of the lanes that a mask selects.
//!
//! Where the CPU has no instruction for it, a lane that is not selected uses a slot in the frame, so nothing branches.

use jitcore_ir::{Result, Type, Value};

use super::Lanes;
use crate::low::{Address, Builder, Mode, Op, Shape, Temp, VectorOp};
use crate::lower::parts::Parts;
use crate::lower::{Lowered, Lowering};

/// Where the lanes are in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spacing {
    /// Each is at its place in a vector.
    InPlace,
    /// Each has its own pointer.
    Scattered,
    /// The selected ones are next to one another.
    Compressed,
}

impl Lowering<'_> {
    /// The shape, if one instruction can access each part.
    fn masked_shape(&self, spacing: Spacing, ty: Type) -> Option<Shape> {
        self.native_shape(ty).map(Shape::as_ints).filter(|shape| {
            spacing == Spacing::InPlace
                && (shape.len as usize).is_multiple_of(shape.lanes_per_part())
                && self.builder.has_vector_op(VectorOp::MaskedLoad, shape.lane)
        })
    }

    /// Gives `access` each lane's number and address. One that is not selected has its place in `slot`.
    fn each_address(
        &mut self,
        spacing: Spacing,
        size: u64,
        pointers: &[Temp],
        mask: Value,
        slot: Temp,
        mut access: impl FnMut(&mut Self, usize, Address),
    ) -> Result<()> {
        let mut next = pointers[0];
        for (lane, is_selected) in self.lanes(mask)?.into_iter().enumerate() {
            let (is_selected, offset) = (is_selected.int().low, (lane as u64 * size) as i32);
            let spare = self.builder.address_value(Address { offset, ..slot.into() });
            let (own, spare, offset) = match spacing {
                Spacing::InPlace => (next, slot, offset),
                Spacing::Scattered => (pointers[lane], spare, 0),
                Spacing::Compressed => (next, spare, 0),
            };
            let base = match self.builder.known(is_selected) {
                Some(0) => spare,
                Some(_) => own,
                None => {
                    let condition = self.builder.test(is_selected);
                    self.builder.op(Op::Select(condition), Mode::I64, own, spare)
                }
            };
            access(self, lane, Address { offset, ..base.into() });
            if spacing == Spacing::Compressed {
                let count = self.builder.mask(is_selected, 1);
                let after = self.builder.add_index(next.into(), count, size);
                next = self.builder.address_value(after);
            }
        }
        self.check_size()
    }

    pub(super) fn masked_load(
        &mut self,
        spacing: Spacing,
        [pointers, mask, rest]: [Value; 3],
    ) -> Result<Lowered> {
        let (types, ty) = (&self.module.types, self.type_of(rest));
        if let Some(shape) = self.masked_shape(spacing, ty) {
            let (base, mask, rest) =
                (self.one(pointers)?, self.widest_mask(mask, shape)?, self.widest_parts(rest, shape)?);
            let part = |builder: &mut Builder<'_>, at: usize| {
                let (inputs, offset) =
                    ([base, mask[at], Temp::NONE], (16 * at as i32) << u8::from(builder.is_wide));
                let loaded = builder.vector_with(VectorOp::MaskedLoad, shape.lane, inputs, offset);
                match builder.known_vector(rest[at]) {
                    Some(0) => loaded,
                    _ => builder.blend(mask[at], loaded, rest[at]),
                }
            };
            let parts: Parts =
                self.at_widest(shape, |builder| (0..rest.len()).map(|at| part(builder, at)).collect());
            return self.keep_widest(shape, &parts);
        }
        let rest = self.parts_of(rest)?;
        let (element, slot, mut lanes) =
            (self.element(ty), self.builder.local(types.size(ty), 16), Lanes::new());
        self.store_vector(ty, slot.into(), &rest)?;
        let pointers = self.pointers(pointers)?;
        self.each_address(spacing, types.size(element), &pointers, mask, slot, |this, _, address| {
            lanes.push(this.load_scalar(element, address));
        })?;
        self.keep_lanes(ty, &lanes)
    }

    pub(super) fn masked_store(
        &mut self,
        spacing: Spacing,
        [value, pointers, mask]: [Value; 3],
    ) -> Result<()> {
        let (types, ty) = (&self.module.types, self.type_of(value));
        if let Some(shape) = self.masked_shape(spacing, ty) {
            let (base, mask, parts) =
                (self.one(pointers)?, self.widest_mask(mask, shape)?, self.widest_parts(value, shape)?);
            self.at_widest(shape, |builder| {
                for (at, part) in parts.into_iter().enumerate() {
                    let (op, offset) = (
                        builder.vector_op(VectorOp::MaskedStore),
                        (16 * at as i32) << u8::from(builder.is_wide),
                    );
                    builder.push(op, shape.lane, Temp::NONE, [base, mask[at], part], offset);
                }
            });
            return self.check_size();
        }
        let (lanes, slot) = (self.lanes(value)?, self.builder.local(types.size(ty), 16));
        let pointers = self.pointers(pointers)?;
        self.each_address(
            spacing,
            types.size(self.element(ty)),
            &pointers,
            mask,
            slot,
            |this, lane, address| {
                this.store_scalar(address, lanes[lane]);
            },
        )
    }

    /// The selected lanes come first, and the others are those of `rest`.
    pub(super) fn compress(&mut self, [vector, mask, rest]: [Value; 3]) -> Result<Lowered> {
        let (types, ty) = (&self.module.types, self.type_of(vector));
        let (lanes, rest) = (self.lanes(vector)?, self.parts_of(rest)?);
        let [result, slot] = [(); 2].map(|()| self.builder.local(types.size(ty), 16));
        self.store_vector(ty, result.into(), &rest)?;
        let size = types.size(self.element(ty));
        self.each_address(Spacing::Compressed, size, &[result], mask, slot, |this, lane, address| {
            this.store_scalar(address, lanes[lane]);
        })?;
        self.load_vector(ty, result.into()).and_then(|parts| self.keep(&parts))
    }

    fn pointers(&mut self, pointers: Value) -> Result<Parts> {
        Ok(self.lanes(pointers)?.iter().map(|pointer| pointer.int().low).collect())
    }
}
