//! Checks everything that code generation relies on: the types of operands, the shape of the blocks, phis, and that
//! each value is defined before it is used.
//!
//! It takes for granted what a reader makes sure of: that numbers are in range, that each operation has its count of
//! operands, and that a constant has the shape of its type.

mod dominators;
mod functions;
mod operations;

use self::functions::FunctionChecker;
use crate::{
    ConstantKind, Error, Flags, Function, Global, GlobalKind, Linkage, Module, Result, Signature, Type,
    TypeKind,
};

pub fn verify(module: &Module) -> Result<()> {
    for constant in &module.constants {
        match constant.kind {
            ConstantKind::Expression(op, operands) => {
                operations::check_pure(module, &[], op, constant.ty, &module[operands])?;
            }
            ConstantKind::BlockAddress { function, block } => {
                let has_block = |function: Function| (1..function.blocks.len()).contains(&(block as usize));
                let is_right = matches!(module.globals[function as usize].kind, GlobalKind::Function(it) if has_block(it));
                require(is_right, "a blockaddress must name a block of a function, other than the first")?;
            }
            _ => {}
        }
    }
    let mut checker = FunctionChecker::default();
    for global in &module.globals {
        let outcome = check_global(module, global).and_then(|()| match &global.kind {
            GlobalKind::Function(function) if !function.blocks.is_empty() => {
                checker.check(module, global, function)
            }
            _ => Ok(()),
        });
        outcome.map_err(|error| error.at(global.offset).within(&module[global.name]))?;
    }
    Ok(())
}

#[inline(always)]
fn require(holds: bool, rule: &'static str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::invalid(rule)) }
}

fn check_global(module: &Module, global: &Global) -> Result<()> {
    let types = &module.types;
    let is_pointer = |value| matches!(types.kind(module.type_of(&[], value)), TypeKind::Pointer(_));
    let has_definition = match global.kind {
        GlobalKind::Variable { initializer: None, .. } => false,
        GlobalKind::Variable { initializer: Some(value), .. } => {
            let fits = module.type_of(&[], value) == global.ty && types.is_sized(global.ty);
            require(fits, "a variable's initialiser must have its type, which must have a size")?;
            true
        }
        GlobalKind::Function(function) => {
            require(
                matches!(types.kind(global.ty), TypeKind::Function { .. }),
                "a function must have a function's type",
            )?;
            require(!global.is_thread_local, "a function cannot be thread-local")?;
            require(function.personality.is_none_or(is_pointer), "a personality must be a pointer")?;
            check_attributes(module, &function.signature, |index| {
                types.members(global.ty).get(index).copied()
            })?;
            let is_intrinsic = module[global.name].starts_with(b"llvm.");
            require(!is_intrinsic || function.blocks.is_empty(), "an intrinsic cannot be defined")?;
            !function.blocks.is_empty()
        }
        GlobalKind::Alias(target) | GlobalKind::IndirectFunction(target) => {
            require(is_pointer(target), "an alias or a resolver must be a pointer").map(|()| true)?
        }
    };
    let is_variable = matches!(global.kind, GlobalKind::Variable { .. });
    let fits = match global.linkage {
        Linkage::External => true,
        Linkage::ExternalWeak => !has_definition,
        Linkage::Common | Linkage::Appending => has_definition && is_variable,
        _ => has_definition,
    };
    require(fits, "the linkage does not fit such a definition or declaration")
}

#[inline]
fn check_attributes(
    module: &Module,
    signature: &Signature,
    type_of: impl Fn(usize) -> Option<Type>,
) -> Result<()> {
    const FOR_POINTERS: Flags = Flags::BY_VALUE.union(Flags::STRUCT_RETURN).union(Flags::NEST);
    let mut has_static_chain = false;
    for attributes in &module[signature.parameters] {
        let kind = type_of(attributes.index as usize).map(|ty| module.types.kind(ty));
        let (flags, is_pointer) = (attributes.flags, matches!(kind, Some(TypeKind::Pointer(_))));
        require(is_pointer || !flags.intersects(FOR_POINTERS), "byval, sret and nest are for pointers")?;
        require(
            !flags.contains(Flags::BY_VALUE) || module.types.is_sized(attributes.pointee),
            "byval needs a sized type",
        )?;
        require(!(has_static_chain && flags.contains(Flags::NEST)), "only one parameter can be nest")?;
        has_static_chain |= flags.contains(Flags::NEST);
    }
    Ok(())
}
