//! Stack variables, addresses, loads and stores.

use jitcore_ir::{
    Access, Align, ConstantKind, FloatKind, Ordering, Result, Type, TypeKind, Value, ValueKind,
};

use super::parts::{Parts, Scalar, plain_mode};
use super::{Lowered, Lowering};
use crate::low::{self, Address, Float, Int, Mode, STACK_ALIGN, Temp, sign_extended};

impl Lowering<'_> {
    #[inline(always)]
    pub(super) fn address(&mut self, pointer: Value) -> Result<Address> {
        match pointer.as_local().map(|index| self.values[index]) {
            Some(Lowered::Address(address)) => Ok(address),
            _ => self.one(pointer).map(Address::from),
        }
    }

    pub(super) fn alloca(
        &mut self,
        index: usize,
        allocated: Type,
        align: Option<Align>,
        count: Value,
    ) -> Result<Lowered> {
        let types = &self.module.types;
        let (size, align) = (types.size(allocated), align.unwrap_or(types.align(allocated)).bytes());
        if let Some(count) = self.module.bits_of(count).filter(|_| self.block == 0) {
            let stays_in_memory =
                self.uses.usages[index].is_used_as_memory || self.builder.function.frame.is_entered_twice;
            let mode = plain_mode(allocated).or((allocated == Type::I1).then_some(Mode::I8));
            return Ok(match mode.filter(|_| count == 1 && !stays_in_memory) {
                Some(mode) => Lowered::Variable(self.builder.temp(mode)),
                None => Lowered::One(self.builder.local(size.saturating_mul(count), align)),
            });
        }
        let count = self.int(count)?;
        let count = self.builder.resize(count, 64, false).low;
        let bytes = self.builder.with_number(low::Op::Mul, count, size);
        let padded = self.builder.with_number(low::Op::Add, bytes, align.max(STACK_ALIGN) - 1);
        let rounded = self.builder.with_number(low::Op::And, padded, STACK_ALIGN.wrapping_neg());
        let start = self.builder.unary(low::Op::StackAllocate, Mode::I64, rounded);
        self.builder.function.frame.is_dynamic = true;
        Ok(Lowered::One(self.builder.align_up(start, align)))
    }

    /// `getelementptr` on scalars.
    #[inline]
    pub(super) fn element_address(&mut self, source: Type, operands: &[Value]) -> Result<Address> {
        let base = self.address(operands[0])?;
        self.index_from(base, source, &operands[1..], |this, _, index| this.int(index))
    }

    /// `index_of` gives the index at a position, unless that is a plain constant.
    #[inline(always)]
    pub(super) fn index_from(
        &mut self,
        mut address: Address,
        mut ty: Type,
        indices: &[Value],
        mut index_of: impl FnMut(&mut Self, usize, Value) -> Result<Int>,
    ) -> Result<Address> {
        let (types, mut offset) = (&self.module.types, 0i64);
        for (position, &value) in indices.iter().enumerate() {
            let (known, index) = match self.module.bits_of(value) {
                Some(bits) => (Some(sign_extended(bits, types.bits(self.type_of(value)) as u32)), Temp::NONE),
                None => {
                    let index = index_of(self, position, value)?;
                    let index = self.builder.resize(index, 64, true).low;
                    (self.builder.known(index).map(|bits| bits as i64), index)
                }
            };
            match types.kind(ty) {
                _ if position == 0 => {}
                TypeKind::Array { element, .. } | TypeKind::Vector { element, .. } => ty = element,
                _ => {
                    let field = known.unwrap_or_default() as usize;
                    (offset, ty) =
                        (offset.wrapping_add_unsigned(types.offsets(ty)[field]), types.members(ty)[field]);
                    continue;
                }
            }
            match known {
                Some(known) => offset = offset.wrapping_add(known.wrapping_mul(types.size(ty) as i64)),
                None => address = self.builder.add_index(address, index, types.size(ty)),
            }
        }
        Ok(self.builder.displace(address, offset))
    }

    #[inline(always)]
    pub(super) fn load(&mut self, access: Access, ty: Type, pointer: Value) -> Result<Lowered> {
        match (pointer.as_local().map(|index| self.values[index]), plain_mode(ty)) {
            (Some(Lowered::Fixed(value)), _) => return Ok(Lowered::One(value)),
            (Some(Lowered::Variable(variable)), Some(mode)) => {
                return Ok(Lowered::One(self.builder.read(mode, variable)));
            }
            // An `i1` that was never set must still be 0 or 1.
            (Some(Lowered::Variable(variable)), None) => {
                return Ok(Lowered::One(self.builder.wrap(variable, 1).low));
            }
            _ => {}
        }
        if access.ordering != Ordering::NotAtomic {
            return self.atomic_load(access, ty, pointer);
        }
        let address = self.address(pointer)?;
        match plain_mode(ty) {
            Some(mode) => Ok(Lowered::One(self.builder.load(mode, address))),
            None => match self.wide_shape(ty) {
                Some(shape) => self.part_count(ty).and_then(|_| self.load_wide(shape, address)),
                None => self.load_parts(ty, address).and_then(|parts| self.keep(&parts)),
            },
        }
    }

    pub(super) fn load_parts(&mut self, ty: Type, address: Address) -> Result<Parts> {
        let mut parts = Parts::new();
        for (leaf, offset) in self.leaves(ty)? {
            let at = self.builder.displace(address, offset as i64);
            match self.module.types.kind(leaf) {
                TypeKind::Vector { .. } | TypeKind::Int(129..) => parts.extend(self.load_vector(leaf, at)?),
                _ => self.load_scalar(leaf, at).add_to(&mut parts),
            }
        }
        Ok(parts)
    }

    pub(super) fn load_scalar(&mut self, ty: Type, address: Address) -> Scalar {
        match self.float_kind(ty) {
            Some(kind @ (FloatKind::Half | FloatKind::Bfloat)) => {
                let bits = self.builder.load_int(address, 16);
                self.builder.float_of_bits(bits, kind).into()
            }
            Some(kind) => Float { temp: self.builder.load(Float::mode_of(kind), address), kind }.into(),
            None => self.builder.load_int(address, self.module.types.bits(ty) as u32).into(),
        }
    }

    #[inline(always)]
    pub(super) fn store(&mut self, access: Access, value: Value, pointer: Value) -> Result<()> {
        if let Some(index) = pointer.as_local()
            && let Lowered::Variable(variable) = self.values[index]
        {
            let value = self.one(value)?;
            if self.block == 0 && self.uses.usages[index].stores == 1 {
                self.values[index] = Lowered::Fixed(value);
            } else {
                self.builder.assign(variable, value);
            }
            return Ok(());
        }
        if access.ordering != Ordering::NotAtomic {
            return self.atomic_store(access, value, pointer);
        }
        let (ty, address) = (self.type_of(value), self.address(pointer)?);
        if let Some(mode) = plain_mode(ty) {
            return self.one(value).map(|value| self.builder.store(mode, address, value));
        }
        if let ValueKind::Constant(index) = value.kind()
            && let ConstantKind::Zero = self.module.constants[index].kind
        {
            self.builder.fill_bytes(address, 0, self.module.types.stored_size(ty));
            return Ok(());
        }
        if self.store_wide(value, address)? {
            return Ok(());
        }
        let parts = self.parts_of(value)?;
        self.store_parts(ty, address, &parts)
    }

    pub(super) fn store_parts(&mut self, ty: Type, address: Address, mut parts: &[Temp]) -> Result<()> {
        for (leaf, offset) in self.leaves(ty)? {
            let (at, own);
            (at, (own, parts)) =
                (self.builder.displace(address, offset as i64), parts.split_at(self.part_count(leaf)?));
            match self.module.types.kind(leaf) {
                TypeKind::Vector { .. } | TypeKind::Int(129..) => self.store_vector(leaf, at, own)?,
                _ => self.store_scalar(at, self.scalar_in(leaf, own)),
            }
        }
        self.check_size()
    }

    pub(super) fn store_scalar(&mut self, address: Address, value: Scalar) {
        match value {
            Scalar::Float(float) if float.kind.bits() != 16 => {
                self.builder.store(float.mode(), address, float.temp)
            }
            _ => {
                let bits = self.reinterpret(value, None).int();
                self.builder.store_int(address, bits);
            }
        }
    }
}
