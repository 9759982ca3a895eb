//! Integers of over 128 bits, in words of 64 from the lowest, with zeroes above their width.
//!
//! Optimisers make them to move and compare several values at once, so they have only the operations for that.

use jitcore_ir::{BinaryOp, CastOp, ConstantKind, Error, IntPredicate, Op, Result, Type, TypeKind, Value};

use crate::low::{self, Address, Condition, Mode, Temp};
use crate::lower::parts::Parts;
use crate::lower::{Lowered, Lowering};

impl Lowering<'_> {
    pub(super) fn long_constant(&mut self, ty: Type, kind: ConstantKind) -> Option<Parts> {
        let (TypeKind::Int(_), ConstantKind::Data(bytes)) = (self.module.types.kind(ty), kind) else {
            return None;
        };
        let word = |bytes: &[u8]| bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        Some(self.module[bytes].chunks(8).map(|bytes| self.builder.number(word(bytes))).collect())
    }

    pub(super) fn load_words(&mut self, address: Address, bits: u32) -> Parts {
        let word = |start: u32| {
            let at = self.builder.displace(address, (start / 8).into());
            let word = self.builder.load_int(at, (bits - start).min(64));
            self.builder.mask(word.low, word.bits)
        };
        (0..bits).step_by(64).map(word).collect()
    }

    pub(super) fn store_words(&mut self, address: Address, bits: u32, words: &[Temp]) {
        for (start, &word) in (0..bits).step_by(64).zip(words) {
            let at = self.builder.displace(address, (start / 8).into());
            let word = self.builder.wrap(word, (bits - start).min(64));
            self.builder.store_int(at, word);
        }
    }

    /// The 64 bits from `start` on. There are zeroes below the words, and `above` repeats above them.
    pub(super) fn word_at(&mut self, words: &[Temp], start: i64, above: Temp) -> Temp {
        let [lower, upper] = [0, 1].map(|next| match usize::try_from(start.div_euclid(64) + next) {
            Ok(at) => words.get(at).copied().unwrap_or(above),
            Err(_) => self.builder.number(0),
        });
        let shift = start.rem_euclid(64) as u64;
        if shift == 0 {
            return lower;
        }
        let lower = self.builder.with_number(low::Op::LShr, lower, shift);
        let upper = self.builder.with_number(low::Op::Shl, upper, 64 - shift);
        self.builder.op(low::Op::Or, Mode::I64, lower, upper)
    }

    /// An integer of any width in whole words, and the word that extends it.
    fn words_of(&mut self, value: Value, is_signed: bool) -> Result<(Parts, Temp)> {
        let (mut words, bits) = (self.parts_of(value)?, self.module.types.bits(self.type_of(value)) as u32);
        let last = words.len() - 1;
        words[last] = self.builder.extend(words[last], (bits - 1) % 64 + 1, is_signed);
        let above = if is_signed {
            self.builder.with_number(low::Op::AShr, words[last], 63)
        } else {
            self.builder.number(0)
        };
        Ok((words, above))
    }

    /// Sets the flags.
    #[cold]
    pub(in crate::lower) fn compare_long(
        &mut self,
        predicate: IntPredicate,
        a: Value,
        b: Value,
    ) -> Result<Condition> {
        use IntPredicate::*;
        if let Ugt | Ule | Sgt | Sle = predicate {
            return self.compare_long(predicate.swapped(), b, a);
        }
        let (a, b) = (self.words_of(a, predicate.is_signed())?.0, self.words_of(b, predicate.is_signed())?.0);
        if let Eq | Ne = predicate {
            let mut any = self.builder.number(0);
            for (a, b) in a.into_iter().zip(b) {
                let differences = self.builder.op(low::Op::Xor, Mode::I64, a, b);
                any = self.builder.op(low::Op::Or, Mode::I64, differences, any);
            }
            self.builder.effect(low::Op::Test, Mode::I64, any, any);
        } else {
            self.word_by_word([low::Op::SubFlags, low::Op::SubBorrow], &a, &b);
        }
        self.check_size().map(|()| Condition::Int(predicate))
    }

    fn word_by_word(&mut self, [first, rest]: [low::Op; 2], a: &[Temp], b: &[Temp]) -> Parts {
        (0..a.len())
            .map(|at| self.builder.op(if at == 0 { first } else { rest }, Mode::I64, a[at], b[at]))
            .collect()
    }

    /// The result or the first operand is long.
    pub(super) fn long_operation(&mut self, op: Op, ty: Type, operands: &[Value]) -> Result<Lowered> {
        let (bits, count) = (self.module.types.bits(ty) as u32, self.part_count(ty)?);
        let declined = || Error::declined("this operation on an integer of over 128 bits");
        let is_signed = matches!(op, Op::Cast(CastOp::SExt) | Op::Binary(BinaryOp::AShr));
        let mut words = match op {
            Op::IntCompare(predicate) => {
                let holds = self.compare_long(predicate, operands[0], operands[1])?;
                return Ok(Lowered::One(self.builder.flag(holds)));
            }
            Op::Cast(CastOp::Trunc | CastOp::ZExt | CastOp::SExt) => {
                let (mut words, above) = self.words_of(operands[0], is_signed)?;
                words.resize(count, above);
                words
            }
            Op::Binary(op @ (BinaryOp::Shl | BinaryOp::LShr | BinaryOp::AShr)) => {
                let ((words, above), distance) =
                    (self.words_of(operands[0], is_signed)?, self.parts_of(operands[1])?[0]);
                let distance = (self.builder.known(distance).ok_or_else(declined)? % u64::from(bits)) as i64;
                let start = if op == BinaryOp::Shl { -distance } else { distance };
                (0..count as i64).map(|at| self.word_at(&words, start + 64 * at, above)).collect()
            }
            Op::Binary(op) => {
                let ops = match op {
                    BinaryOp::And => [low::Op::And; 2],
                    BinaryOp::Or => [low::Op::Or; 2],
                    BinaryOp::Xor => [low::Op::Xor; 2],
                    BinaryOp::Add => [low::Op::AddFlags, low::Op::AddCarry],
                    BinaryOp::Sub => [low::Op::SubFlags, low::Op::SubBorrow],
                    _ => return Err(declined()),
                };
                let (a, b) = (self.parts_of(operands[0])?, self.parts_of(operands[1])?);
                self.word_by_word(ops, &a, &b)
            }
            _ => return Err(declined()),
        };
        words[count - 1] = self.builder.mask(words[count - 1], (bits - 1) % 64 + 1);
        self.keep(&words)
    }
}
