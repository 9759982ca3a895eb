//! Vectors in memory. Lanes that are not whole bytes lie bit by bit, as in an integer of the vector's width.

use jitcore_ir::{BinaryOp, Result, Type};

use super::Lanes;
use crate::low::{Address, Int, Temp};
use crate::lower::Lowering;
use crate::lower::parts::Parts;

impl Lowering<'_> {
    pub(in crate::lower) fn load_vector(&mut self, ty: Type, address: Address) -> Result<Parts> {
        let (types, element) = (&self.module.types, self.element(ty));
        let (bits, total) = (types.bits(element) as u32, types.bits(ty) as u32);
        let mut lanes = Lanes::new();
        match self.shape(ty) {
            None if element == ty => return Ok(self.load_words(address, total)),
            Some(shape) if element == Type::I1 => {
                let words = self.load_words(address, total);
                return Ok(self.builder.mask_of_bits(shape, &words));
            }
            Some(shape) => return Ok(self.builder.load_packed(shape, address)),
            None if bits.is_multiple_of(8) => {
                for offset in (0..total / 8).step_by(bits as usize / 8) {
                    let at = self.builder.displace(address, offset.into());
                    lanes.push(self.load_scalar(element, at));
                }
            }
            None => {
                let (words, zero) = (self.load_words(address, total), self.builder.number(0));
                for start in (0..total).step_by(bits as usize) {
                    let low = self.word_at(&words, start.into(), zero);
                    let high =
                        if bits > 64 { self.word_at(&words, i64::from(start) + 64, zero) } else { zero };
                    lanes.push(self.builder.pair([low, high], bits).into());
                }
            }
        }
        Ok(self.parts_of_lanes(ty, &lanes))
    }

    pub(in crate::lower) fn store_vector(
        &mut self,
        ty: Type,
        address: Address,
        parts: &[Temp],
    ) -> Result<()> {
        let (types, element) = (&self.module.types, self.element(ty));
        let (bits, total) = (types.bits(element) as u32, types.bits(ty) as u32);
        match self.shape(ty) {
            None if element == ty => self.store_words(address, total, parts),
            Some(shape) if element == Type::I1 => {
                let words = self.builder.bits_of_mask(shape, parts);
                self.store_words(address, total, &words);
            }
            Some(shape) => self.builder.store_packed(shape, address, parts),
            None if bits.is_multiple_of(8) => {
                for (lane, scalar) in (0..).zip(self.lanes_in(ty, parts)?) {
                    let at = self.builder.displace(address, lane * i64::from(bits / 8));
                    self.store_scalar(at, scalar);
                }
            }
            None => {
                let zero = self.builder.number(0);
                let mut words = Parts::from_elem(zero, total.div_ceil(64) as usize);
                for (start, scalar) in (0..total).step_by(bits as usize).zip(self.lanes_in(ty, parts)?) {
                    let halves = self.builder.halves(scalar.int(), false);
                    for at in start / 64..(start + bits).div_ceil(64) {
                        let piece = self.word_at(&halves, i64::from(64 * at) - i64::from(start), zero);
                        let [word, piece] = [words[at as usize], piece].map(|temp| Int::new(temp, 64));
                        words[at as usize] = self.builder.binary(BinaryOp::Or, word, piece).low;
                    }
                }
                self.store_words(address, total, &words);
            }
        }
        Ok(())
    }
}
