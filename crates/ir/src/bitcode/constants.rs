//! Blocks of constants, and all constants but expressions.

use super::bits::signed;
use super::codes::constant;
use super::stream::{Block, Fields, Record, Stream};
use super::{Reader, Typed, damaged};
use crate::{Constant, ConstantKind, Error, FloatKind, GlobalKind, Op, Result, Span, Type, TypeKind, Value};

impl Reader {
    /// The constant or the global with this number.
    #[inline]
    pub(super) fn constant(&self, number: u64) -> Result<Typed> {
        let found = self.values.get(number as usize).filter(|typed| typed.value.as_local().is_none());
        found.copied().ok_or_else(|| damaged("a constant is missing"))
    }

    pub(super) fn constants(&mut self, stream: &mut Stream, block: Block) -> Result<()> {
        let (first_constant, first_operand) = (self.module.constants.len(), self.module.operands.len());
        let (mut ty, mut has_operands) = (Type::I32, false);
        stream.records(block, |code, mut record| {
            if code == constant::SET_TYPE {
                ty = self.ty(record.field()?)?;
                return match self.module.types.kind(ty) {
                    TypeKind::Void | TypeKind::Label | TypeKind::Function { .. } => Err(wrong_type()),
                    _ => Ok(()),
                };
            }
            let value = match code {
                constant::LOCAL_EQUIVALENT | constant::NO_CFI => self.global_of_type(ty, record)?,
                _ => {
                    let kind = self.constant_kind(ty, code, record)?;
                    has_operands |= matches!(kind, ConstantKind::Aggregate(_) | ConstantKind::Expression(..));
                    self.module.add_constant(ty, kind)
                }
            };
            self.values.push(Typed { value, ty });
            self.pace()
        })?;
        if !has_operands {
            return Ok(());
        }
        for index in first_operand..self.module.operands.len() {
            self.module.operands[index] = self.constant(self.module.operands[index].index() as u64)?.value;
        }
        (first_constant..self.module.constants.len()).try_for_each(|index| self.check_operands(index))?;
        self.measure_constants(first_constant)
    }

    /// A constant may use a later one, so operands hold the bitcode's numbers until the block ends.
    pub(super) fn unresolved(&mut self, numbers: impl IntoIterator<Item = u64>) -> Span<Value> {
        const MISSING: u64 = (1 << 30) - 1;
        let (start, operands) = (self.module.operands.len(), &mut self.module.operands);
        operands.extend(numbers.into_iter().map(|number| Value::constant(number.min(MISSING) as usize)));
        Span::since(start, operands)
    }

    #[inline(always)]
    fn constant_kind(&mut self, ty: Type, code: u64, mut record: Record) -> Result<ConstantKind> {
        match (code, self.module.types.kind(ty)) {
            (constant::INTEGER, TypeKind::Int(bits @ ..=64)) => {
                Ok(self.scalar(signed(record.field()?).into(), bits))
            }
            (constant::NULL, TypeKind::Pointer(_) | TypeKind::Int(..=64)) => Ok(ConstantKind::Bits(0)),
            _ => self.rare_constant_kind(ty, code, record),
        }
    }

    fn rare_constant_kind(&mut self, ty: Type, code: u64, mut record: Record) -> Result<ConstantKind> {
        Ok(match (code, self.module.types.kind(ty)) {
            (constant::UNDEF | constant::POISON, _)
            | (constant::NULL, TypeKind::Token | TypeKind::Metadata) => ConstantKind::Undefined,
            (constant::NULL | constant::WIDE_INTEGER, TypeKind::Int(bits)) => {
                let mut words = crate::Module::words_for(bits)?;
                words.iter_mut().for_each(|word| *word = signed(record.next().unwrap_or(0)));
                self.module.int_of_words(words, bits)
            }
            (constant::NULL, TypeKind::Float(kind)) => self.scalar(0, kind.bits()),
            (constant::NULL, _) => self.module.zero_kind(ty),
            (constant::FLOAT, TypeKind::Float(kind)) => {
                let (first, second) = (u128::from(record.field()?), u128::from(record.next().unwrap_or(0)));
                let bits =
                    if kind == FloatKind::X87 { first << 16 | second & 0xffff } else { second << 64 | first };
                self.scalar(bits, kind.bits())
            }
            (
                constant::INTEGER | constant::WIDE_INTEGER | constant::FLOAT,
                TypeKind::Vector { element, .. },
            ) => {
                let lane = self.constant_kind(element, code, record)?;
                ConstantKind::Splat(self.module.add_constant(element, lane))
            }
            (constant::STRING, TypeKind::Array { element: Type::I8, len }) if len == record.len() as u64 => {
                ConstantKind::Data(self.string(record))
            }
            (constant::C_STRING, TypeKind::Array { element: Type::I8, len })
                if len == record.len() as u64 + 1 =>
            {
                let start = self.string(record).range().start;
                self.module.bytes.push(0);
                ConstantKind::Data(Span::since(start, &self.module.bytes))
            }
            (constant::DATA, TypeKind::Array { element, len }) => self.data(element, len, record)?,
            (constant::DATA, TypeKind::Vector { element, len }) => self.data(element, len.into(), record)?,
            (constant::AGGREGATE, _) => ConstantKind::Aggregate(self.unresolved(record)),
            (constant::BLOCK_ADDRESS, TypeKind::Pointer(_)) => {
                let function = self.global_of_type(ty, record.clone())?.index();
                let [_, _, block] = record.fields()?;
                self.block_addresses.push((function, block));
                ConstantKind::BlockAddress { function: function as u32, block: block as u32 }
            }
            (constant::INTEGER..=constant::C_STRING | constant::DATA | constant::BLOCK_ADDRESS, _) => {
                return Err(wrong_type());
            }
            _ => self.expression(ty, code, record)?,
        })
    }

    #[inline(always)]
    fn scalar(&mut self, value: u128, bits: u32) -> ConstantKind {
        if bits <= 64 {
            return ConstantKind::Bits(value as u64 & u64::MAX >> (64 - bits));
        }
        let bytes = (value & u128::MAX >> (128 - bits)).to_le_bytes();
        ConstantKind::Data(Span::append(&mut self.module.bytes, &bytes[..bits.div_ceil(8) as usize]))
    }

    fn data(&mut self, element: Type, len: u64, record: Record) -> Result<ConstantKind> {
        let (types, bytes) = (&self.module.types, &mut self.module.bytes);
        let (start, bits) = (bytes.len(), types.bits(element));
        if !matches!(bits, 8 | 16 | 32 | 64) || types.lanes(element).1.is_some() || len != record.len() as u64
        {
            return Err(wrong_type());
        }
        for field in record {
            let end = bytes.len() + bits as usize / 8;
            bytes.extend_from_slice(&field.to_le_bytes());
            bytes.truncate(end);
        }
        Ok(ConstantKind::Data(Span::since(start, bytes)))
    }

    /// The record has a type, and then a global's number.
    fn global_of_type(&self, expected: Type, mut record: Record) -> Result<Value> {
        let [_, number] = record.fields()?;
        let Typed { value, ty } = self.constant(number)?;
        if value != Value::global(value.index()) {
            return Err(damaged("a constant is in the place of a global"));
        }
        self.check_type(ty, expected).map(|()| value)
    }

    fn check_operands(&mut self, index: usize) -> Result<()> {
        let (Constant { ty, kind }, module) = (self.module.constants[index], &self.module);
        let type_of = |value: &Value| module.type_of(&[], *value);
        match kind {
            ConstantKind::Aggregate(members) => {
                let (count, mut types) = (members.len() as u64, module[members].iter().map(type_of));
                let is_right = match module.types.kind(ty) {
                    TypeKind::Array { element, len } => len == count && types.all(|ty| ty == element),
                    TypeKind::Vector { element, len } => {
                        u64::from(len) == count && types.all(|ty| ty == element)
                    }
                    TypeKind::Struct { .. } => types.eq(module.types.members(ty).iter().copied()),
                    _ => false,
                };
                if is_right { Ok(()) } else { Err(wrong_type()) }
            }
            ConstantKind::Expression(Op::Cast(_), _) => Ok(()),
            ConstantKind::Expression(op, operands) => {
                let types: Vec<_> = module[operands].iter().map(type_of).collect();
                let result = self.module.result_type(op, &types, operands)?;
                self.check_type(result, ty)
            }
            _ => Ok(()),
        }
    }

    pub(super) fn check_block_addresses(&self) -> Result<()> {
        let exists = |&(function, block): &(usize, u64)| match self.module.globals[function].kind {
            GlobalKind::Function(function) => block < function.blocks.len() as u64,
            _ => false,
        };
        if self.block_addresses.iter().all(exists) {
            Ok(())
        } else {
            Err(damaged("an address is of no block"))
        }
    }
}

#[cold]
fn wrong_type() -> Error {
    damaged("a constant does not fit its type")
}
