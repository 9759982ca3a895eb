//! Calls.

use super::stream::{Fields, Record, Stream};
use super::{Reader, damaged};
use crate::{Call, ConstantKind, Op, Result, Tail, Type, TypeKind, check_operand_bundle};

const CONVENTION_MASK: u64 = 0x3ff;

impl Reader {
    #[inline(always)]
    pub(super) fn call(&mut self, record: &mut impl Fields) -> Result<()> {
        const TAIL: u64 = 1;
        const MUST_TAIL: u64 = 1 << 14;
        const HAS_TYPE: u64 = 1 << 15;
        const NO_TAIL: u64 = 1 << 16;
        const HAS_FAST_MATH_FLAGS: u64 = 1 << 17;
        let (attributes, flags) = (record.field()?, record.field()?);
        if flags & HAS_TYPE == 0 {
            return Err(damaged("a call has no type"));
        }
        if flags & HAS_FAST_MATH_FLAGS != 0 {
            record.field()?;
        }
        let tail = match flags & (TAIL | MUST_TAIL | NO_TAIL) {
            TAIL => Tail::May,
            0 | NO_TAIL.. => Tail::No,
            _ => Tail::Must,
        };
        let (call, ty) = self.call_site(record, attributes, flags >> 1 & CONVENTION_MASK, tail)?;
        self.define(Op::Call(call), ty);
        Ok(())
    }

    pub(super) fn invoke(&mut self, record: &mut Record) -> Result<()> {
        const HAS_TYPE: u64 = 1 << 13;
        let [attributes, flags, normal, landing_pad] = record.fields()?;
        if flags & HAS_TYPE == 0 {
            return Err(damaged("a call has no type"));
        }
        let (call, ty) = self.call_site(record, attributes, flags & CONVENTION_MASK, Tail::No)?;
        self.add_operands([self.block(normal)?, self.block(landing_pad)?]);
        self.end_block(Op::Invoke(call), ty);
        Ok(())
    }

    /// Reads the function's type, the callee and the arguments. Gives the call's number and the result's type.
    #[inline(always)]
    fn call_site(
        &mut self,
        record: &mut impl Fields,
        attributes: u64,
        convention: u64,
        tail: Tail,
    ) -> Result<(u32, Type)> {
        let ty = self.ty(record.field()?)?;
        let TypeKind::Function { result, parameters, is_variadic } = self.module.types.kind(ty) else {
            return Err(damaged("a call's type is not a function's"));
        };
        let callee = self.typed_operand(record)?;
        if callee != Type::PTR && !self.is_pointer(callee) {
            return Err(self.mismatch(callee, Type::PTR));
        }
        for index in 0..parameters.len() {
            match self.module.types.members(ty)[index] {
                Type::METADATA => {
                    record.field()?;
                    self.metadata_argument()?;
                }
                parameter => self.operand(record, parameter)?,
            }
        }
        while record.len() != 0 {
            if !is_variadic {
                return Err(damaged("a call has too many arguments"));
            }
            self.typed_operand(record)?;
        }
        let signature =
            self.signature(attributes, convention, is_variadic, self.operands_so_far().len() - 1)?;
        self.module.calls.push(Call { signature, tail });
        Ok((self.module.calls.len() as u32 - 1, result))
    }

    #[inline(never)]
    fn metadata_argument(&mut self) -> Result<()> {
        let nothing = self.module.add_constant(Type::METADATA, ConstantKind::Undefined);
        self.add_operands([nothing]);
        self.pace()
    }

    pub(super) fn check_bundle(&mut self, stream: &mut Stream, tag: u64) -> Result<()> {
        if let Some(block) = self.unread_tags.take() {
            let position = stream.bits.position;
            stream.records(block, |_, record| {
                self.meter.take(2 * size_of::<Box<[u8]>>() + record.len())?;
                self.tags.push(record.map(|field| field as u8).collect());
                Ok(())
            })?;
            stream.bits.position = position;
        }
        check_operand_bundle(self.tags.get(tag as usize).ok_or_else(|| damaged("a bundle's tag is missing"))?)
    }
}
