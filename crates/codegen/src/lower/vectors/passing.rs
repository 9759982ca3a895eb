//! Vectors in calls, as LLVM passes them.
//!
//! A vector takes one register if rounding its length up to a power of two makes it a register's size. One whose length
//! is a power of two already may also be padded, split, or have odd lanes widened. Any other goes as its scalars.

use jitcore_ir::{Error, Result, Type};

use super::Lanes;
use crate::cpu::{Passed, Role};
use crate::low::{Address, Mode, Shape, Temp};
use crate::lower::Lowering;
use crate::lower::calls::{PassedList, scalar_role};
use crate::lower::parts::Parts;

/// A vector as it lies in registers.
#[derive(Clone, Copy)]
struct InRegisters {
    shape: Shape,
    /// The size of each.
    bytes: u32,
}

impl InRegisters {
    fn count(self) -> usize {
        self.shape.part_count().div_ceil(self.bytes as usize / 16)
    }

    /// The parts that one register holds.
    fn register_shape(self) -> Shape {
        Shape { lane: Mode::I64, len: self.bytes / 8 }
    }
}

impl Lowering<'_> {
    /// `None` if it goes as scalars.
    fn in_registers(&self, ty: Type) -> Result<Option<InRegisters>> {
        let (types, features) = (&self.module.types, self.builder.function.features);
        let (element, widest) = (self.element(ty), features.argument_vector_bytes);
        self.check_not_long(element)?;
        let (Some(len), bits) = (types.lanes(ty).1, types.bits(element) as u32) else { return Ok(None) };
        if element == Type::I1 && len == 64 && features.has_mask_registers {
            return Err(Error::declined("passing '<64 x i1>' in a call with AVX-512"));
        }
        let bytes_with = |lane: Mode| len.next_power_of_two() * lane.bits() / 8;
        let fills_one = |lane: Mode| (16..=widest).contains(&bytes_with(lane));
        let lane = match self.shape(ty).filter(|_| element != Type::I1) {
            _ if len < 8 && matches!(element, Type::HALF | Type::BFLOAT) => Some(Mode::I16),
            Some(Shape { lane, .. }) => (len.is_power_of_two() || fills_one(lane)).then_some(lane),
            None if len == 1 || !len.is_power_of_two() => None,
            None => [Mode::I8, Mode::I16, Mode::I32, Mode::I64]
                .into_iter()
                .find(|&lane| lane.bits() >= bits && fills_one(lane)),
        };
        Ok(lane.map(|lane| InRegisters {
            shape: Shape { lane, len },
            bytes: bytes_with(lane).clamp(16, widest),
        }))
    }

    pub(in crate::lower) fn add_vector_places(&mut self, ty: Type, passed: &mut PassedList) -> Result<()> {
        let (mode, role, count) = match self.in_registers(ty)? {
            Some(registers @ InRegisters { bytes: 16, .. }) => (Mode::V128, Role::Plain, registers.count()),
            Some(registers) => (Mode::I64, Role::WideVector { bytes: registers.bytes }, registers.count()),
            None => {
                let element = self.element(ty);
                let role = scalar_role(self.module.types.kind(element));
                (self.scalar_mode(element), role, self.len(ty) * self.part_count(element)?)
            }
        };
        self.builder.function.frame.has_wide_vectors |= matches!(role, Role::WideVector { .. });
        passed.extend(std::iter::repeat_n(Passed::new(Temp::NONE, mode, role), count));
        self.check_size()
    }

    /// The temps for the places of a value of any type.
    pub(in crate::lower) fn parts_to_pass(&mut self, ty: Type, mut parts: &[Temp]) -> Result<Parts> {
        let mut temps = Parts::new();
        for (leaf, _) in self.leaves(ty)? {
            let own;
            (own, parts) = parts.split_at(self.part_count(leaf)?);
            let Some(registers) = self.in_registers(leaf)? else {
                self.lanes_in(leaf, own)?.iter().for_each(|lane| lane.add_to(&mut temps));
                continue;
            };
            let mut own = Parts::from_slice(own);
            if self.shape(leaf).is_none() {
                own = self.builder.pack(registers.shape, &own);
            }
            if registers.bytes == 16 {
                temps.extend(own);
                continue;
            }
            for parts in own.chunks(registers.bytes as usize / 16) {
                let slot = self.builder.local(registers.bytes.into(), 16);
                self.builder.store_packed(registers.register_shape(), slot.into(), parts);
                temps.push(slot);
            }
        }
        self.check_size().map(|()| temps)
    }

    /// Takes a vector's places from the start of `passed`. A lane that was widened may have anything above it.
    pub(in crate::lower) fn received_vector(&mut self, ty: Type, passed: &mut &[Passed]) -> Result<Parts> {
        let (element, bits) = (self.element(ty), self.module.types.bits(self.element(ty)) as u32);
        let (registers, per_lane) = (self.in_registers(ty)?, self.part_count(element)?);
        let own;
        (own, *passed) = passed.split_at(registers.map_or(self.len(ty) * per_lane, InRegisters::count));
        let Some(registers @ InRegisters { shape, bytes }) = registers else {
            let lane = |parts: &[Passed]| match self.float_kind(element) {
                Some(_) => self.scalar_in(element, &[parts[0].temp]),
                None => self.builder.pair([parts[0].temp, parts[per_lane - 1].temp], bits).into(),
            };
            let lanes: Lanes = own.chunks(per_lane).map(lane).collect();
            return Ok(self.parts_of_lanes(ty, &lanes));
        };
        let mut parts: Parts = own.iter().map(|part| part.temp).collect();
        if bytes > 16 {
            let load =
                |&slot: &Temp| self.builder.load_packed(registers.register_shape(), Address::from(slot));
            parts = parts.iter().flat_map(load).take(shape.part_count()).collect();
        }
        Ok(match self.shape(ty) {
            Some(_) if element == Type::I1 => {
                parts.iter().map(|&part| self.builder.mask_of_odd(shape.lane, part)).collect()
            }
            Some(_) => parts,
            None => {
                let lanes: Lanes =
                    (0..shape.len as usize).map(|at| self.packed_lane(element, shape, &parts, at)).collect();
                self.parts_of_lanes(ty, &lanes)
            }
        })
    }
}
