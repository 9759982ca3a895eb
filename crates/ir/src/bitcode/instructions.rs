//! Instructions other than calls.

use super::bits::signed;
use super::codes::function;
use super::stream::{Fields, Record};
use super::{Reader, Typed, damaged, enums, unknown};
use crate::{Access, ConstantKind, Error, Op, Ordering, Result, Type, Value};

impl Reader {
    pub(super) fn instruction(&mut self, code: u64, mut record: Record) -> Result<()> {
        let record = &mut record;
        match code {
            function::LOAD | function::ATOMIC_LOAD => self.load(record, code == function::ATOMIC_LOAD),
            function::STORE | function::ATOMIC_STORE => self.store(record, code == function::ATOMIC_STORE),
            function::GEP => {
                let [_flags, source] = record.fields()?;
                self.element_address(source, record)
            }
            function::BINARY => self.binary(record),
            function::CAST => self.cast(record),
            function::COMPARE => self.compare(record),
            function::BRANCH => self.branch(record),
            function::PHI => self.phi(record),
            function::ALLOCA => self.alloca(record),
            function::CALL => self.call(record),
            function::INVOKE => self.invoke(record),
            function::RETURN
            | function::SWITCH
            | function::INDIRECT_BRANCH
            | function::RESUME
            | function::UNREACHABLE => self.terminator(code, record).map(|op| self.end_block(op, Type::VOID)),
            function::DEBUG_LOCATION => {
                self.module.has_debug_info = true;
                Ok(())
            }
            function::DEBUG_LOCATION_AGAIN
            | function::BLOCK_ADDRESS_USERS
            | function::FIRST_DEBUG_RECORD..=function::LAST_DEBUG_RECORD => Ok(()),
            _ => self.rare_instruction(code, record).map(|(op, ty)| self.define(op, ty)),
        }
    }

    #[inline(always)]
    pub(super) fn add_operands<const N: usize>(&mut self, operands: [Value; N]) {
        self.module.operands.extend_from_slice(&operands);
    }

    /// Adds the next operand, and gives its type.
    #[inline(always)]
    pub(super) fn typed_operand(&mut self, record: &mut impl Fields) -> Result<Type> {
        let Typed { value, ty } = self.typed(record)?;
        self.module.operands.push(value);
        Ok(ty)
    }

    #[inline(always)]
    pub(super) fn operand(&mut self, record: &mut impl Fields, ty: Type) -> Result<()> {
        self.value(record.field()?, ty).map(|value| self.module.operands.push(value))
    }

    /// Two operands of one type.
    #[inline(always)]
    fn pair(&mut self, record: &mut impl Fields) -> Result<Type> {
        let left = self.typed(record)?;
        let right = self.value(record.field()?, left.ty)?;
        self.add_operands([left.value, right]);
        Ok(left.ty)
    }

    #[inline(always)]
    pub(super) fn load(&mut self, record: &mut impl Fields, is_atomic: bool) -> Result<()> {
        self.typed_operand(record)?;
        let ty = self.ty(record.field()?)?;
        self.define(Op::Load(access(record, is_atomic)?), ty);
        Ok(())
    }

    #[inline(always)]
    pub(super) fn store(&mut self, record: &mut impl Fields, is_atomic: bool) -> Result<()> {
        let (address, stored) = (self.typed(record)?, self.typed(record)?);
        self.add_operands([stored.value, address.value]);
        self.define(Op::Store(access(record, is_atomic)?), Type::VOID);
        Ok(())
    }

    #[inline(always)]
    pub(super) fn element_address(&mut self, source: u64, record: &mut impl Fields) -> Result<()> {
        let (op, mut ty) = (Op::ElementAddress(self.ty(source)?), self.typed_operand(record)?);
        while record.len() != 0 {
            let index = self.typed_operand(record)?;
            // The usual integers come before the pointer type, and vectors after it.
            if index.0 > Type::PTR.0 {
                ty = self.result_type(op, &[ty, index])?;
            }
        }
        self.define(op, ty);
        Ok(())
    }

    #[inline(always)]
    pub(super) fn binary(&mut self, record: &mut impl Fields) -> Result<()> {
        let ty = self.pair(record)?;
        self.define(enums::binary(record.field()?, self.is_float(ty))?, ty);
        Ok(())
    }

    #[inline(always)]
    pub(super) fn cast(&mut self, record: &mut impl Fields) -> Result<()> {
        self.typed_operand(record)?;
        let ty = self.ty(record.field()?)?;
        self.define(enums::cast(record.field()?)?, ty);
        Ok(())
    }

    #[inline(always)]
    pub(super) fn compare(&mut self, record: &mut impl Fields) -> Result<()> {
        let compared = self.pair(record)?;
        let ty = self.module.types.shaped_like(compared, Type::I1)?;
        self.define(enums::comparison(record.field()?)?, ty);
        Ok(())
    }

    #[inline(always)]
    pub(super) fn branch(&mut self, record: &mut impl Fields) -> Result<()> {
        let target = self.block(record.field()?)?;
        if let Some(other) = record.next() {
            let (other, condition) = (self.block(other)?, self.value(record.field()?, Type::I1)?);
            self.add_operands([condition, target, other]);
            self.end_block(Op::Branch, Type::VOID);
        } else {
            self.add_operands([target]);
            self.end_block(Op::Jump, Type::VOID);
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn phi(&mut self, record: &mut impl Fields) -> Result<()> {
        let ty = self.ty(record.field()?)?;
        // An odd field at the end has flags.
        while record.len() >= 2 {
            let edge = [self.value(signed(record.field()?), ty)?, self.block(record.field()?)?];
            self.add_operands(edge);
        }
        self.define(Op::Phi, ty);
        Ok(())
    }

    #[inline(always)]
    pub(super) fn alloca(&mut self, record: &mut impl Fields) -> Result<()> {
        const IN_ALLOCA: u64 = 1 << 5;
        const HAS_TYPE: u64 = 1 << 6;
        const SWIFT_ERROR: u64 = 1 << 7;
        let [allocated, count_type, count, flags] = record.fields()?;
        match flags & (IN_ALLOCA | HAS_TYPE | SWIFT_ERROR) {
            HAS_TYPE => {}
            0 => return Err(damaged("an alloca has no type")),
            _ if flags & IN_ALLOCA != 0 => return Err(Error::declined("the attribute 'inalloca'")),
            _ => return Err(Error::declined("the attribute 'swifterror'")),
        }
        let count = self.numbered(count as u32, self.ty(count_type)?)?;
        self.add_operands([count]);
        let align = enums::alignment(flags & 31 | (flags >> 8 & 7) << 5)?;
        let ty = self.module.types.pointer(record.next().unwrap_or(0))?;
        self.define(Op::Alloca { allocated: self.ty(allocated)?, align }, ty);
        Ok(())
    }

    fn terminator(&mut self, code: u64, record: &mut Record) -> Result<Op> {
        match code {
            function::UNREACHABLE => return Ok(Op::Unreachable),
            function::RETURN if record.len() == 0 => return Ok(Op::Return),
            function::RETURN => return self.typed_operand(record).map(|_| Op::Return),
            function::RESUME => return self.typed_operand(record).map(|_| Op::Resume),
            _ => {}
        }
        self.operand_of_stated_type(record)?;
        if code == function::INDIRECT_BRANCH {
            for target in record {
                self.add_operands([self.block(target)?]);
            }
            return Ok(Op::IndirectBranch);
        }
        self.add_operands([self.block(record.field()?)?]);
        while let Some(case) = record.next() {
            self.add_operands([self.constant(case)?.value, self.block(record.field()?)?]);
        }
        Ok(Op::Switch)
    }

    #[inline(never)]
    fn result_type(&mut self, op: Op, types: &[Type]) -> Result<Type> {
        self.module.result_type(op, types, self.operands_so_far())
    }

    fn rare_instruction(&mut self, code: u64, record: &mut Record) -> Result<(Op, Type)> {
        let (op, types): (Op, &[Type]) = match code {
            function::SELECT => {
                let chosen = self.typed(record)?;
                let (other, condition) = (self.value(record.field()?, chosen.ty)?, self.typed(record)?);
                self.add_operands([condition.value, chosen.value, other]);
                return Ok((Op::Select, chosen.ty));
            }
            function::FREEZE => (Op::Freeze, &[self.typed_operand(record)?]),
            function::NEGATE => {
                let ty = self.typed_operand(record)?;
                (enums::unary(record.field()?)?, &[ty])
            }
            function::EXTRACT_VALUE => {
                let aggregate = self.typed_operand(record)?;
                self.member_indices(record)?;
                (Op::ExtractValue, &[aggregate])
            }
            function::INSERT_VALUE => {
                let aggregate = self.typed_operand(record)?;
                self.typed_operand(record)?;
                self.member_indices(record)?;
                (Op::InsertValue, &[aggregate])
            }
            function::EXTRACT_ELEMENT => {
                (Op::ExtractElement, &[self.typed_operand(record)?, self.typed_operand(record)?])
            }
            function::INSERT_ELEMENT => {
                let vector = self.typed_operand(record)?;
                self.operand(record, self.module.types.lanes(vector).0)?;
                self.typed_operand(record)?;
                (Op::InsertElement, &[vector])
            }
            function::SHUFFLE => {
                let vector = self.pair(record)?;
                (Op::ShuffleVector, &[vector, vector, self.typed_operand(record)?])
            }
            function::COMPARE_EXCHANGE => {
                let (address, ty) = (self.typed_operand(record)?, self.pair(record)?);
                let [_is_volatile, _ordering, _scope, _failure_ordering, _is_weak, align] = record.optional();
                (Op::CompareExchange(enums::alignment(align)?), &[address, ty, ty])
            }
            function::ATOMIC_UPDATE => {
                let (address, ty) = (self.typed_operand(record)?, self.typed_operand(record)?);
                let op = enums::update(record.field()?)?;
                let [_is_volatile, _ordering, _scope, align] = record.optional();
                (Op::AtomicUpdate(op, enums::alignment(align)?), &[address, ty])
            }
            function::FENCE => {
                let [ordering, scope] = record.fields()?;
                let op = Op::Fence { ordering: enums::ordering(ordering)?, is_single_thread: scope == 0 };
                return Ok((op, Type::VOID));
            }
            function::VA_ARG => {
                self.operand_of_stated_type(record)?;
                return Ok((Op::VariadicArgument, self.ty(record.field()?)?));
            }
            function::LANDING_PAD => {
                let [ty, is_cleanup, clauses] = record.fields()?;
                for _ in 0..clauses {
                    let _is_filter = record.field()?;
                    self.typed_operand(record)?;
                }
                return Ok((Op::LandingPad { is_cleanup: is_cleanup != 0 }, self.ty(ty)?));
            }
            function::CALL_BRANCH => return Err(Error::declined("inline assembly")),
            function::CLEANUP_RETURN..=function::CATCH_SWITCH => {
                let names = ["cleanupret", "catchret", "catchpad", "cleanuppad", "catchswitch"];
                let name = names[(code - function::CLEANUP_RETURN) as usize];
                return Err(Error::declined(format_args!("the instruction '{name}'")));
            }
            _ => return Err(unknown("instruction", code)),
        };
        Ok((op, self.result_type(op, types)?))
    }

    fn operand_of_stated_type(&mut self, record: &mut Record) -> Result<()> {
        let ty = self.ty(record.field()?)?;
        self.operand(record, ty)
    }

    fn member_indices(&mut self, record: &mut Record) -> Result<()> {
        for index in record {
            let index = u32::try_from(index).map_err(|_| damaged("a member's index is too large"))?;
            let index = self.module.add_constant(Type::I32, ConstantKind::Bits(index.into()));
            self.add_operands([index]);
            self.pace()?;
        }
        Ok(())
    }
}

#[inline(always)]
fn access(record: &mut impl Fields, is_atomic: bool) -> Result<Access> {
    let (align, is_volatile) = (enums::alignment(record.field()?)?, record.field()? != 0);
    let ordering = if is_atomic { enums::ordering(record.field()?)? } else { Ordering::NotAtomic };
    Ok(Access { align, is_volatile, ordering })
}
