//! Where arguments and results go. A front end has already applied C's rules, so these are LLVM's rules for parts.

use jitcore_ir::{Align, Convention, FloatKind, IntPredicate};

use super::assembler::*;
use crate::cpu::{ArgumentArea, Passed, Place, Role};
use crate::low::{Address, Area, Builder, Class, Int, Location, Mode, Op, Temp};

const INT_ARGUMENTS: [u8; 6] = [RDI, RSI, RDX, RCX, 8, 9];
const VECTOR_ARGUMENTS: u8 = 8;
const INT_RESULTS: [u8; 3] = [RAX, RDX, RCX];
/// The saved registers of a variadic function: the integers, and then the vectors.
const KEPT_INT_BYTES: u64 = 48;
const KEPT_BYTES: u64 = KEPT_INT_BYTES + 16 * VECTOR_ARGUMENTS as u64;

#[inline]
fn class_of(part: &Passed) -> Class {
    if let Role::WideVector { .. } = part.role { Class::Vector } else { part.mode.class() }
}

pub fn assign_arguments(arguments: &mut [Passed]) -> ArgumentArea {
    let (mut area, mut follows_half_on_stack) = (ArgumentArea::default(), false);
    for argument in arguments {
        let ints_needed = if argument.role == Role::LowHalf { 2 } else { 1 };
        let register = match (argument.role, class_of(argument)) {
            (Role::StaticChain, _) => Some(R10),
            (Role::Copied { .. }, _) => None,
            (_, Class::Int) if !follows_half_on_stack && area.int_registers + ints_needed <= 6 => {
                area.int_registers += 1;
                Some(INT_ARGUMENTS[usize::from(area.int_registers) - 1])
            }
            (_, Class::Vector) if area.vector_registers < VECTOR_ARGUMENTS => {
                area.vector_registers += 1;
                Some(XMM0 + area.vector_registers - 1)
            }
            _ => None,
        };
        follows_half_on_stack = register.is_none() && argument.role == Role::LowHalf;
        if register.is_none() {
            argument.role = argument.role.on_stack();
        }
        argument.place = register.map_or_else(
            || {
                let (size, align) = match (argument.role, argument.mode) {
                    (Role::Copied { size, align }, _) => (u64::from(size).max(8), align.max(Align(3))),
                    (Role::LowHalf, _) => (8, Align(4)),
                    (_, Mode::V128 | Mode::F80) => (16, Align(4)),
                    _ => (8, Align(3)),
                };
                let offset = area.stack_bytes.next_multiple_of(align.bytes());
                (area.stack_bytes, area.stack_align) =
                    (offset + size.next_multiple_of(8), area.stack_align.max(align));
                Place::Stack(offset.min(1 << 30) as u32)
            },
            Place::Register,
        );
    }
    area
}

/// Beyond what C needs, LLVM goes on with the registers of its 32-bit conventions.
pub fn assign_results(convention: Convention, results: &mut [Passed]) -> bool {
    let (mut ints, mut vectors, mut on_x87) = (INT_RESULTS.into_iter(), 0, 0);
    for result in results {
        let (vector_limit, fits_x87) = match (result.role, result.mode) {
            (Role::Float(FloatKind::Quad), _) => (2, false),
            (Role::Float(_), _) => (3, false),
            (_, Mode::F32 | Mode::F64 | Mode::F80) => {
                (if convention == Convention::Fast { 3 } else { 2 }, true)
            }
            _ => (4, false),
        };
        result.place = match class_of(result) {
            Class::Int => match ints.next() {
                Some(register) => Place::Register(register),
                None => return false,
            },
            Class::Vector if vectors < vector_limit => {
                vectors += 1;
                Place::Register(XMM0 + vectors - 1)
            }
            _ if fits_x87 && on_x87 < 2 => {
                on_x87 += 1;
                Place::FloatStack
            }
            _ => return false,
        };
    }
    true
}

pub fn variadic_registers(named: &ArgumentArea) -> Vec<Passed> {
    let ints = INT_ARGUMENTS[named.int_registers.into()..].iter().map(|&register| (register, Mode::I64));
    let vectors = (named.vector_registers..VECTOR_ARGUMENTS).map(|number| (XMM0 + number, Mode::V128));
    let passed = |(register, mode)| Passed {
        place: Place::Register(register),
        ..Passed::new(Temp::NONE, mode, Role::Plain)
    };
    ints.chain(vectors).map(passed).collect()
}

pub fn keep_variadic(builder: &mut Builder<'_>, registers: &[Passed]) -> Temp {
    let kept = builder.local(KEPT_BYTES, 16);
    for passed in registers {
        let Place::Register(register) = passed.place else { continue };
        let offset = match INT_ARGUMENTS.iter().position(|&other| other == register) {
            Some(number) => 8 * number as i32,
            None => KEPT_INT_BYTES as i32 + 16 * i32::from(register - XMM0),
        };
        builder.store(passed.mode, Address { offset, ..kept.into() }, passed.temp);
    }
    kept
}

/// `va_list` holds the offsets of the next integer and the next vector among those kept, the next argument on the
/// stack, and the address of those kept.
fn fields(list: Temp) -> [Address; 4] {
    [0, 4, 8, 16].map(|offset| Address { offset, ..list.into() })
}

pub fn start_variadic(builder: &mut Builder<'_>, list: Temp, named: &ArgumentArea, kept: Temp) {
    let values = [
        (Mode::I32, builder.number(8 * u64::from(named.int_registers))),
        (Mode::I32, builder.number(KEPT_INT_BYTES + 16 * u64::from(named.vector_registers))),
        (Mode::I64, builder.at(Location::Frame(Area::Incoming, named.stack_bytes as i32))),
        (Mode::I64, kept),
    ];
    for (field, (mode, value)) in fields(list).into_iter().zip(values) {
        builder.store(mode, field, value);
    }
}

pub fn next_variadic(builder: &mut Builder<'_>, list: Temp, mode: Mode) -> Temp {
    let [int_offset, vector_offset, next_on_stack, kept] = fields(list);
    let (offset_field, limit, step) = match mode.class() {
        Class::Int => (int_offset, KEPT_INT_BYTES, 8),
        Class::Vector => (vector_offset, KEPT_BYTES, 16),
        Class::Memory => (vector_offset, 0, 0),
    };
    let size = if mode.bits() > 64 { 16 } else { 8 };
    let (offset, kept) = (builder.load(Mode::I32, offset_field), builder.load(Mode::I64, kept));
    let (in_kept, next_offset) =
        (builder.op(Op::Add, Mode::I64, kept, offset), builder.with_number(Op::Add, offset, step));
    let stack = builder.load(Mode::I64, next_on_stack);
    let raised = builder.with_number(Op::Add, stack, size - 1);
    let on_stack = builder.with_number(Op::And, raised, size.wrapping_neg());
    let next_stack = builder.with_number(Op::Add, on_stack, size);

    let if_kept = Op::Select(builder.compare_with(IntPredicate::Ult, Int::new(offset, 32), limit.into()));
    let [address, offset, stack] = [(in_kept, on_stack), (next_offset, offset), (stack, next_stack)]
        .map(|(a, b)| builder.op(if_kept, Mode::I64, a, b));
    builder.store(Mode::I32, offset_field, offset);
    builder.store(Mode::I64, next_on_stack, stack);
    address
}
