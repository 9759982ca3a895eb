//! x86-64, with the System V ABI.
//!
//! The allocator has every register but these: `rsp` and `rbp` hold the frame, and `rax`, `r11`, `xmm14` and `xmm15`
//! are the encoder's. An address that needs a register uses `r11`, and a result that lives on the stack is made in
//! `rax` or `xmm15`. An x87 value always lives on the stack.

mod abi;
mod assembler;
mod avx;
mod control;
mod encoder;
mod features;
mod floats;
mod frame;
mod integers;
mod moves;
mod state;
mod ticks;
mod vectors;
mod x87;

use jitcore_ir::{Convention, FunctionAttributes, Module, Result};
use object::elf;

use self::assembler::*;
pub use self::features::knows_cpu;
use crate::Target;
use crate::allocate::Allocation;
use crate::cpu::{ArgumentArea, Cpu, Description, Features, MachineCode, Passed};
use crate::low::{Builder, Function, Instruction, Mode, Op, Temp, VectorOp};

pub struct X86_64;

const fn set(registers: &[u8]) -> u64 {
    match registers {
        [first, rest @ ..] => 1 << *first | set(rest),
        [] => 0,
    }
}

static DESCRIPTION: Description = Description {
    int_registers: 0xffff & !set(&[RAX, RSP, RBP, R11]),
    vector_registers: 0xffff << XMM0 & !set(&[XMM14, XMM15]),
    callee_saved: set(&[RBX, 12, 13, 14, 15]),
    variadic_list_bytes: 24,
    machine: elf::EM_X86_64,
    absolute_64: elf::R_X86_64_64,
    absolute_32: elf::R_X86_64_32,
    relative_64: elf::R_X86_64_PC64,
    relative_32: elf::R_X86_64_PC32,
    thread_pair: [elf::R_X86_64_DTPMOD64, elf::R_X86_64_DTPOFF64],
    unwind_factors: &[1, 0x78, 16],
    unwind_at_entry: &[0x0c, 7, 8, 0x90, 1],
    trap_byte: 0xcc,
};

impl Cpu for X86_64 {
    fn description(&self) -> &'static Description {
        &DESCRIPTION
    }

    fn features(
        &self,
        module: &Module,
        attributes: &FunctionAttributes,
        target: Target<'_>,
    ) -> Result<Features> {
        features::of(module, attributes, target)
    }

    fn has_vector_op(&self, features: Features, op: VectorOp, lane: Mode) -> bool {
        vectors::has(features, op, lane)
    }

    fn assign_arguments(&self, arguments: &mut [Passed]) -> ArgumentArea {
        abi::assign_arguments(arguments)
    }

    fn assign_results(&self, convention: Convention, results: &mut [Passed]) -> bool {
        abi::assign_results(convention, results)
    }

    fn variadic_registers(&self, named: &ArgumentArea) -> Vec<Passed> {
        abi::variadic_registers(named)
    }

    fn keep_variadic(&self, builder: &mut Builder<'_>, registers: &[Passed]) -> Temp {
        abi::keep_variadic(builder, registers)
    }

    fn start_variadic(&self, builder: &mut Builder<'_>, list: Temp, named: &ArgumentArea, kept: Temp) {
        abi::start_variadic(builder, list, named, kept);
    }

    fn next_variadic(&self, builder: &mut Builder<'_>, list: Temp, mode: Mode) -> Temp {
        abi::next_variadic(builder, list, mode)
    }

    fn mark_clobbers(&self, function: &Function, clobbers: &mut [u64]) {
        for (&Instruction { op, inputs, .. }, clobbers) in function.instructions.iter().zip(clobbers) {
            match op {
                Op::Divide { .. } | Op::MulHigh { .. } | Op::MulFlags { is_signed: false } => {
                    *clobbers = 1 << RDX
                }
                Op::Shl | Op::LShr | Op::AShr | Op::RotateLeft | Op::RotateRight
                    if !matches!(function.locations[inputs[1].index()], crate::low::Location::Int(_)) =>
                {
                    *clobbers = 1 << RCX;
                }
                _ => {}
            }
        }
    }

    fn encode(&self, function: &Function, allocation: &Allocation<'_>, code: &mut MachineCode) -> Result<()> {
        encoder::encode(function, allocation, code)
    }
}
