//! Constant expressions. Their records also have operands' types, which the operands themselves tell.

use super::attributes::skip_range;
use super::codes::constant;
use super::stream::{Fields, Record};
use super::{Reader, damaged, enums, unknown};
use crate::{ConstantKind, Error, Op, Result, Type};

impl Reader {
    pub(super) fn expression(&mut self, ty: Type, code: u64, mut record: Record) -> Result<ConstantKind> {
        let (op, operands): (Op, &[u64]) = match code {
            constant::CAST => {
                let [op, _, value] = record.fields()?;
                (enums::cast(op)?, &[value])
            }
            constant::NEGATE => (enums::unary(record.field()?)?, &record.fields::<1>()?),
            constant::BINARY => (enums::binary(record.field()?, self.is_float(ty))?, &record.fields::<2>()?),
            constant::COMPARE => {
                let [_, left, right, predicate] = record.fields()?;
                (enums::comparison(predicate)?, &[left, right])
            }
            constant::SELECT => (Op::Select, &record.fields::<3>()?),
            constant::EXTRACT_ELEMENT => {
                let [_, vector, _, index] = record.fields()?;
                (Op::ExtractElement, &[vector, index])
            }
            constant::INSERT_ELEMENT => {
                let [vector, value, _, index] = record.fields()?;
                (Op::InsertElement, &[vector, value, index])
            }
            constant::SHUFFLE => (Op::ShuffleVector, &record.fields::<3>()?),
            constant::RESIZING_SHUFFLE => (Op::ShuffleVector, &record.skip(1).fields::<3>()?),
            constant::GEP
            | constant::GEP_OLD
            | constant::INBOUNDS_GEP
            | constant::GEP_WITH_RANGE
            | constant::GEP_WITH_RANGE_INDEX => return self.constant_element_address(code, record),
            constant::ASSEMBLY | constant::ASSEMBLY_OLD => {
                // The text's length follows the flags, and in the newer form a type.
                return match record.nth(1 + usize::from(code == constant::ASSEMBLY)) {
                    Some(0) if self.is_pointer(ty) => Ok(ConstantKind::EmptyAssembly),
                    _ => Err(Error::declined("inline assembly")),
                };
            }
            constant::SIGNED_POINTER | constant::SIGNED_POINTER_2 => {
                return Err(Error::declined("a signed pointer"));
            }
            _ => return Err(unknown("constant", code)),
        };
        Ok(ConstantKind::Expression(op, self.unresolved(operands.iter().copied())))
    }

    fn constant_element_address(&mut self, code: u64, mut record: Record) -> Result<ConstantKind> {
        let source = self.ty(record.field()?)?;
        if !matches!(code, constant::GEP_OLD | constant::INBOUNDS_GEP) {
            let _flags = record.field()?;
        }
        if code == constant::GEP_WITH_RANGE {
            skip_range(record.field()?, &mut record)?;
        }
        if record.len() == 0 || !record.len().is_multiple_of(2) {
            return Err(damaged("a getelementptr lacks an operand"));
        }
        Ok(ConstantKind::Expression(Op::ElementAddress(source), self.unresolved(record.skip(1).step_by(2))))
    }
}
