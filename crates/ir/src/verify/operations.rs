//! The types that each operation takes and gives.

use super::require;
use crate::{
    CastOp, ConstantKind, Error, Instruction, Module, Op, Ordering, Result, Type, TypeKind, UpdateOp, Value,
    ValueKind,
};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Lane {
    Int,
    Pointer,
    Float,
    Other,
}

/// What a scalar or a vector is made of, and a vector's length.
#[inline(always)]
fn shape(module: &Module, ty: Type) -> (Lane, Option<u32>) {
    let (element, len) = module.types.lanes(ty);
    let lane = match module.types.kind(element) {
        TypeKind::Int(_) => Lane::Int,
        TypeKind::Pointer(_) => Lane::Pointer,
        TypeKind::Float(_) => Lane::Float,
        _ => Lane::Other,
    };
    (lane, len)
}

#[inline(always)]
pub fn is_pointer(module: &Module, ty: Type) -> bool {
    ty == Type::PTR || matches!(module.types.kind(ty), TypeKind::Pointer(_))
}

#[inline(always)]
pub fn is_int(module: &Module, ty: Type) -> bool {
    matches!(module.types.kind(ty), TypeKind::Int(_))
}

#[cold]
pub fn misfit(module: &Module, body: &[Instruction], op: Op, ty: Type, operands: &[Value]) -> Error {
    const SHOWN: usize = 6;
    let types: Vec<_> =
        operands.iter().take(SHOWN).map(|&it| module.types.name(module.type_of(body, it))).collect();
    let name = format!("{op:?}").split(['(', ' ']).next().unwrap_or_default().to_owned();
    let (operands, result) = (types.join(", "), module.types.name(ty));
    Error::invalid(format_args!("this operation ({name}) cannot take ({operands}) and give {result}"))
}

/// The operations that constant expressions have too.
#[inline]
pub fn check_pure(module: &Module, body: &[Instruction], op: Op, ty: Type, operands: &[Value]) -> Result<()> {
    let (types, of) = (&module.types, |value| module.type_of(body, value));
    let is_truth_for = |truth: Type, other: Type| types.lanes(truth) == (Type::I1, types.lanes(other).1);
    let fits = match (op, operands) {
        (Op::ElementAddress(source), &[base, ref indices @ ..]) => {
            fits_element_address(module, body, source, ty, base, indices)
        }
        (Op::Binary(op), &[a, b]) => {
            of(a) == ty
                && of(b) == ty
                && shape(module, ty).0 == if op.is_float() { Lane::Float } else { Lane::Int }
        }
        (Op::IntCompare(_), &[a, b]) => {
            of(a) == of(b)
                && matches!(shape(module, of(a)).0, Lane::Int | Lane::Pointer)
                && is_truth_for(ty, of(a))
        }
        (Op::FloatCompare(_), &[a, b]) => {
            of(a) == of(b) && shape(module, of(a)).0 == Lane::Float && is_truth_for(ty, of(a))
        }
        (Op::Cast(cast), &[value]) => fits_cast(module, cast, of(value), ty),
        (Op::Select, &[truth, a, b]) => {
            of(a) == ty
                && of(b) == ty
                && types.is_sized(ty)
                && (of(truth) == Type::I1 || is_truth_for(of(truth), ty))
        }
        (Op::FloatNegate, &[value]) => of(value) == ty && shape(module, ty).0 == Lane::Float,
        (Op::Freeze, &[value]) => of(value) == ty && types.is_sized(ty),
        (Op::ExtractValue, &[aggregate, ref indices @ ..]) => {
            module.member_type(of(aggregate), indices)? == ty
        }
        (Op::InsertValue, &[aggregate, value, ref indices @ ..]) => {
            of(aggregate) == ty && module.member_type(ty, indices)? == of(value)
        }
        (Op::ExtractElement, &[vector, index]) => {
            matches!(types.lanes(of(vector)), (element, Some(_)) if element == ty)
                && is_int(module, of(index))
        }
        (Op::InsertElement, &[vector, value, index]) => {
            of(vector) == ty
                && matches!(types.lanes(ty), (element, Some(_)) if element == of(value))
                && is_int(module, of(index))
        }
        (Op::ShuffleVector, &[a, b, mask]) => {
            let (element, len) = types.lanes(ty);
            of(a) == of(b)
                && matches!(types.lanes(of(a)), (source, Some(_)) if source == element)
                && len.is_some()
                && types.lanes(of(mask)) == (Type::I32, len)
                && is_literal(module, mask)
        }
        _ => false,
    };
    if fits { Ok(()) } else { Err(misfit(module, body, op, ty, operands)) }
}

/// Whether it is made of plain numbers alone.
pub fn is_literal(module: &Module, value: Value) -> bool {
    let ValueKind::Constant(index) = value.kind() else { return false };
    match module.constants[index].kind {
        ConstantKind::Aggregate(lanes) => module[lanes].iter().all(|&lane| is_literal(module, lane)),
        ConstantKind::Splat(lane) => is_literal(module, lane),
        kind => !matches!(kind, ConstantKind::Expression(..) | ConstantKind::BlockAddress { .. }),
    }
}

#[inline]
fn fits_cast(module: &Module, cast: CastOp, from: Type, to: Type) -> bool {
    let ((source, source_len), (result, result_len)) = (shape(module, from), shape(module, to));
    let growth = module.types.bits(to).cmp(&module.types.bits(from));
    let (lanes, is_right_size) = match cast {
        CastOp::Trunc => ((Lane::Int, Lane::Int), growth.is_lt()),
        CastOp::ZExt | CastOp::SExt => ((Lane::Int, Lane::Int), growth.is_gt()),
        CastOp::FPTrunc => ((Lane::Float, Lane::Float), growth.is_lt()),
        CastOp::FPExt => ((Lane::Float, Lane::Float), growth.is_gt()),
        CastOp::FPToUI | CastOp::FPToSI => ((Lane::Float, Lane::Int), true),
        CastOp::UIToFP | CastOp::SIToFP => ((Lane::Int, Lane::Float), true),
        CastOp::PtrToInt => ((Lane::Pointer, Lane::Int), true),
        CastOp::IntToPtr => ((Lane::Int, Lane::Pointer), true),
        CastOp::AddrSpaceCast => ((Lane::Pointer, Lane::Pointer), true),
        CastOp::BitCast => {
            return growth.is_eq()
                && source != Lane::Other
                && (source == Lane::Pointer) == (result == Lane::Pointer);
        }
    };
    (source, result) == lanes && is_right_size && source_len == result_len
}

#[inline]
fn fits_element_address(
    module: &Module,
    body: &[Instruction],
    mut ty: Type,
    result: Type,
    base: Value,
    indices: &[Value],
) -> bool {
    let (types, (pointer, len)) = (&module.types, module.types.lanes(result));
    let (base, base_len) = types.lanes(module.type_of(body, base));
    let mut has_shape = base_len == len;
    if base != pointer || !is_pointer(module, base) || !types.is_sized(ty) || base_len.is_some() && !has_shape
    {
        return false;
    }
    for (position, &index) in indices.iter().enumerate() {
        let (lane, index_len) = types.lanes(module.type_of(body, index));
        has_shape |= index_len == len;
        let member = match types.kind(ty) {
            _ if !is_int(module, lane) || index_len.is_some() && index_len != len => None,
            _ if position == 0 => Some(ty),
            TypeKind::Array { element, .. } | TypeKind::Vector { element, .. } => Some(element),
            _ => module
                .field_number(index)
                .filter(|_| lane == Type::I32)
                .and_then(|field| types.member(ty, field)),
        };
        let Some(member) = member else { return false };
        ty = member;
    }
    has_shape
}

/// The operations on memory.
#[inline]
pub fn check_access(
    module: &Module,
    body: &[Instruction],
    op: Op,
    ty: Type,
    operands: &[Value],
) -> Result<()> {
    let (types, of) = (&module.types, |value| module.type_of(body, value));
    let is_address = |value| is_pointer(module, of(value));
    let fits = match (op, operands) {
        (Op::Load(access), &[address]) => {
            require(
                !matches!(access.ordering, Ordering::Release | Ordering::AcquireRelease),
                "a load cannot release",
            )?;
            is_address(address) && types.is_sized(ty)
        }
        (Op::Store(access), &[value, address]) => {
            require(
                !matches!(access.ordering, Ordering::Acquire | Ordering::AcquireRelease),
                "a store cannot acquire",
            )?;
            is_address(address) && types.is_sized(of(value)) && ty == Type::VOID
        }
        (Op::Alloca { allocated, .. }, &[count]) => {
            types.is_sized(allocated) && is_int(module, of(count)) && is_pointer(module, ty)
        }
        (Op::Fence { .. }, []) => ty == Type::VOID,
        (Op::CompareExchange(_), &[address, expected, new]) => {
            is_address(address)
                && (is_int(module, of(new)) || is_address(new))
                && of(expected) == of(new)
                && matches!(types.kind(ty), TypeKind::Struct { .. })
                && types.members(ty) == [of(new), Type::I1]
        }
        (Op::AtomicUpdate(update, _), &[address, value]) => {
            use UpdateOp::*;
            let is_right_kind = match update {
                Exchange => shape(module, ty).0 != Lane::Other,
                FAdd | FSub | FMax | FMin | FMaximum | FMinimum => shape(module, ty).0 == Lane::Float,
                _ => is_int(module, ty),
            };
            is_address(address) && of(value) == ty && is_right_kind
        }
        (Op::VariadicArgument, &[list]) => is_address(list) && types.is_sized(ty),
        _ => false,
    };
    if fits { Ok(()) } else { Err(misfit(module, body, op, ty, operands)) }
}
