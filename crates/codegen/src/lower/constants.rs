//! Constants and addresses of globals, as operands.

use jitcore_ir::{Constant, ConstantKind, Error, Op, Result, Type, TypeKind, Value, ValueKind};

use super::Lowering;
use super::parts::{Parts, Scalar};
use crate::low::{self, Class, Float, Mode, Temp};
use crate::symbols::{Extra, Symbol};

/// Lowering a constant recurses through large frames. Its depth is counted in units of about a kilobyte of stack.
const DEEPEST_CONSTANT: u32 = 32;
const AGGREGATE_DEPTH: u32 = 1;
const SCALAR_EXPRESSION_DEPTH: u32 = 2;
const VECTOR_EXPRESSION_DEPTH: u32 = 6;

impl Lowering<'_> {
    #[inline]
    pub(super) fn one_constant(&mut self, value: Value) -> Result<Temp> {
        match value.kind() {
            ValueKind::Global(index) => self.global_address(index),
            _ => match self.module.constants[value.index()] {
                Constant { ty, kind: ConstantKind::Bits(bits) } if ty.0 <= Type::PTR.0 => {
                    Ok(self.builder.number(bits))
                }
                _ => Ok(self.parts_of(value)?[0]),
            },
        }
    }

    fn global_address(&mut self, index: usize) -> Result<Temp> {
        let symbol = Symbol(index as u32);
        if !self.module.globals[index].is_thread_local {
            return Ok(self.builder.symbol(symbol));
        }
        let finder = self.builder.symbols.of(Extra::Runtime("__tls_get_addr"));
        let (finder, result) = (self.builder.symbol(finder), self.builder.temp(Mode::I64));
        self.builder.push(
            low::Op::ThreadAddress,
            Mode::I64,
            result,
            [finder, Temp::NONE, Temp::NONE],
            index as i32,
        );
        self.builder.function.frame.is_needed = true;
        Ok(result)
    }

    pub(super) fn add_constant_parts(&mut self, value: Value, parts: &mut Parts) -> Result<()> {
        let ValueKind::Constant(index) = value.kind() else {
            return self.global_address(value.index()).map(|address| parts.push(address));
        };
        let (module, Constant { ty, kind }) = (self.module, self.module.constants[index]);
        if self.part_count(ty)? == 0 {
            return Ok(());
        }
        if self.is_vector_or_long(ty)
            && let Some(own) = self.vector_constant(value, ty, kind)?
        {
            parts.extend(own);
            return Ok(());
        }
        match kind {
            ConstantKind::Undefined | ConstantKind::Zero => {
                for mode in self.modes(ty)? {
                    parts.push(if mode.class() == Class::Int {
                        self.builder.number(0)
                    } else {
                        self.builder.literal(0)
                    });
                }
            }
            ConstantKind::Bits(bits) => self.scalar_constant(ty, bits.into()).add_to(parts),
            ConstantKind::Data(bytes) => {
                let element = match module.types.kind(ty) {
                    TypeKind::Array { element, .. } | TypeKind::Vector { element, .. } => element,
                    _ => ty,
                };
                for bytes in module[bytes].chunks(module.types.stored_size(element) as usize) {
                    let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte));
                    self.scalar_constant(element, bits).add_to(parts);
                }
            }
            ConstantKind::Aggregate(members) => {
                self.deeper(AGGREGATE_DEPTH, |this| {
                    module[members].iter().try_for_each(|&member| this.add_constant_parts(member, parts))
                })?;
            }
            ConstantKind::Splat(lane) => {
                let lane = self.parts_of(lane)?;
                (0..module.types.lanes(ty).1.unwrap_or(1)).for_each(|_| parts.extend_from_slice(&lane));
            }
            ConstantKind::Expression(op, operands) => {
                parts.extend(self.expression(op, ty, &module[operands])?)
            }
            ConstantKind::EmptyAssembly => return Err(Error::declined("inline assembly")),
            ConstantKind::BlockAddress { function, block } => {
                let symbol = self.builder.symbols.of(Extra::Block { function, block });
                parts.push(self.builder.symbol(symbol));
            }
        }
        Ok(())
    }

    fn expression(&mut self, op: Op, ty: Type, operands: &[Value]) -> Result<Parts> {
        let has_vector = self.is_vector_or_long(ty)
            || operands.iter().any(|&operand| self.is_vector_or_long(self.type_of(operand)));
        let depth = if has_vector { VECTOR_EXPRESSION_DEPTH } else { SCALAR_EXPRESSION_DEPTH };
        let lowered = self.deeper(depth, |this| this.operation(op, ty, operands))?;
        Ok(self.parts_in(lowered))
    }

    #[inline]
    fn deeper<T>(&mut self, depth: u32, lower: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.constant_depth += depth;
        if self.constant_depth > DEEPEST_CONSTANT {
            return Err(Error::declined("an operand whose constants nest so deeply"));
        }
        lower(self).inspect(|_| self.constant_depth -= depth)
    }

    fn scalar_constant(&mut self, ty: Type, bits: u128) -> Scalar {
        match self.float_kind(ty) {
            Some(kind) => Float { temp: self.builder.literal(bits), kind }.into(),
            None => self.builder.int(bits, self.module.types.bits(ty) as u32).into(),
        }
    }
}
