//! Constant expressions, as far as a linker can finish them.

use jitcore_ir::{
    BinaryOp, CastOp, ConstantKind, Error, GlobalKind, Module, NESTING_LIMIT, Op, Result, TypeKind, Value,
    ValueKind,
};

use crate::low::sign_extended;

/// Operations in one constant. Bitcode can share operands, and so describe a huge tree in a few bytes.
const MOST_STEPS: u32 = 1 << 12;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Base {
    Global(usize),
    Block { function: u32, block: u32 },
}

/// `plus - minus + offset`, which is all that a relocation can say.
#[derive(Clone, Copy, Default)]
pub struct Sum {
    pub plus: Option<Base>,
    pub minus: Option<Base>,
    pub offset: u64,
}

#[cold]
pub fn too_complex() -> Error {
    Error::declined("a constant expression that is not an address, a distance or a number")
}

pub fn evaluate(module: &Module, value: Value) -> Result<Sum> {
    evaluate_within(module, value, &mut { MOST_STEPS })
}

fn evaluate_within(module: &Module, value: Value, steps: &mut u32) -> Result<Sum> {
    let ValueKind::Constant(index) = value.kind() else {
        return Ok(Sum { plus: Some(Base::Global(value.index())), ..Sum::default() });
    };
    let (types, constant) = (&module.types, module.constants[index]);
    let bits_of = |ty| {
        Some(types.bits(ty) as u32).filter(|bits| (1..=64).contains(bits) && types.lanes(ty).1.is_none())
    };
    let (op, operands, bits) = match (constant.kind, bits_of(constant.ty)) {
        (ConstantKind::Bits(offset), _) => return Ok(Sum { offset, ..Sum::default() }),
        (ConstantKind::Undefined | ConstantKind::Zero, _) => return Ok(Sum::default()),
        (ConstantKind::BlockAddress { function, block }, _) => {
            return Ok(Sum { plus: Some(Base::Block { function, block }), ..Sum::default() });
        }
        (ConstantKind::Expression(op, operands), Some(bits)) => (op, &module[operands], bits),
        _ => return Err(too_complex()),
    };
    *steps = steps.checked_sub(1).ok_or_else(too_complex)?;
    let first_bits = bits_of(module.type_of(&[], operands[0])).ok_or_else(too_complex)?;
    let mut sum = evaluate_within(module, operands[0], steps)?;
    let is_number = |sum: &Sum| sum.plus.is_none() && sum.minus.is_none();
    let mut number = |value| {
        Some(evaluate_within(module, value, steps)?)
            .filter(is_number)
            .map(|it| it.offset)
            .ok_or_else(too_complex)
    };
    match op {
        Op::Cast(CastOp::SExt) if is_number(&sum) => {
            sum.offset = sign_extended(sum.offset, first_bits) as u64
        }
        Op::Cast(
            CastOp::Trunc
            | CastOp::ZExt
            | CastOp::PtrToInt
            | CastOp::IntToPtr
            | CastOp::BitCast
            | CastOp::AddrSpaceCast,
        ) if bits <= first_bits || is_number(&sum) => {}
        Op::ElementAddress(mut ty) => {
            for (position, &index) in operands[1..].iter().enumerate() {
                let index = sign_extended(
                    number(index)?,
                    bits_of(module.type_of(&[], index)).ok_or_else(too_complex)?,
                );
                let step;
                (ty, step) = match types.kind(ty) {
                    _ if position == 0 => (ty, types.size(ty).wrapping_mul(index as u64)),
                    TypeKind::Array { element, .. } | TypeKind::Vector { element, .. } => {
                        (element, types.size(element).wrapping_mul(index as u64))
                    }
                    _ => (types.members(ty)[index as usize], types.offsets(ty)[index as usize]),
                };
                sum.offset = sum.offset.wrapping_add(step);
            }
        }
        Op::Binary(BinaryOp::Mul) if is_number(&sum) => {
            sum.offset = sum.offset.wrapping_mul(number(operands[1])?)
        }
        Op::Binary(BinaryOp::Xor) if is_number(&sum) => sum.offset ^= number(operands[1])?,
        Op::Binary(op @ (BinaryOp::Add | BinaryOp::Sub)) => {
            let mut other = evaluate_within(module, operands[1], steps)?;
            if op == BinaryOp::Sub {
                other = Sum { plus: other.minus, minus: other.plus, offset: other.offset.wrapping_neg() };
            }
            if sum.plus.and(other.plus).is_some() || sum.minus.and(other.minus).is_some() {
                return Err(too_complex());
            }
            let offset = sum.offset.wrapping_add(other.offset);
            sum = Sum { plus: sum.plus.or(other.plus), minus: sum.minus.or(other.minus), offset };
        }
        _ => return Err(too_complex()),
    }
    if sum.plus == sum.minus {
        sum = Sum { offset: sum.offset & u64::MAX >> (64 - bits), ..Sum::default() };
    }
    Ok(sum)
}

/// The function or variable that an alias leads to in the end, and the offset in it.
pub fn aliasee(module: &Module, mut target: Value) -> Result<(usize, u64)> {
    let mut total = 0u64;
    for _ in 0..NESTING_LIMIT {
        let Sum { plus: Some(Base::Global(base)), minus: None, offset } = evaluate(module, target)? else {
            break;
        };
        total = total.wrapping_add(offset);
        match module.globals[base].kind {
            GlobalKind::Alias(next) => target = next,
            GlobalKind::IndirectFunction(_) => break,
            _ => return Ok((base, total)),
        }
    }
    Err(Error::declined("an alias that does not lead to a function or a variable in a few steps"))
}
