//! Rewriting instructions whose 32-bit operand cannot hold its address.
//!
//! Any such instruction is long enough for a jump. The jump leads to code that loads the full address into a
//! register, does the same thing through it, and jumps back. Flags, other registers and the red zone are kept.
//! An offset from the thread pointer that is not constant is treated the same way, and comes from a descriptor.

mod assembler;
mod instruction;
#[cfg(test)]
mod tests;

use std::ops::Range;

use object::elf;

use self::assembler::{Assembler, EXCHANGE, LOAD, LOAD_ADDRESS, RED_ZONE, STORE, Value, at};
use self::instruction::{Instruction, Memory, Operand, RSP, Register};
use super::relocation::needs;
use crate::arch::{FarOperand, Fault, Needs};

const JUMP_SIZE: usize = 5;

/// `rsi`, `rdi`, `rbp`, `rbx` and `rcx`. None needs a REX prefix. No instruction with a memory operand uses the first
/// three without naming them, and those that so use the last two name too few registers to get that far.
const SPARE: [Register; 5] = [6, 7, 5, 3, 1];

const NOT_AN_OPERAND: Fault = Fault::CannotRewrite("the field is not an operand of the instruction there");
const KEEPS_PART: Fault = Fault::CannotRewrite("it keeps only part of it");

pub fn instruction_at(code: &[u8], boundary: usize, offset: usize) -> Option<Range<usize>> {
    let mut found = boundary..boundary;
    while found.end <= offset {
        found = found.end..found.end + Instruction::decode(code.get(found.end..)?)?.bytes.len();
    }
    Some(found)
}

/// An instruction, with the full values of its far operands.
struct Far<'a> {
    instruction: Instruction<'a>,
    next_address: u64,
    displacement: Option<Value>,
    immediate: Option<Value>,
}

/// How the original place enters the detour.
enum Entry {
    Jump,
    /// A call keeps its return address, so that unwinders and collectors know the frame.
    Call,
    /// A direct branch only changes its target.
    Retarget,
}

pub fn write(
    bytes: &mut [u8],
    address: u64,
    operands: &[FarOperand],
    detour: &mut [u8],
    detour_address: u64,
) -> Result<(), Fault> {
    let mut out = Assembler { code: Vec::with_capacity(detour.len()), address: detour_address };
    let entry = Far::new(bytes, address, operands, &mut [0; 7])?.translate(&mut out)?;
    detour.get_mut(..out.code.len()).ok_or(Fault::OutOfBounds)?.copy_from_slice(&out.code);

    let end = if let Entry::Jump = entry { JUMP_SIZE } else { bytes.len() };
    match entry {
        Entry::Retarget => {}
        Entry::Jump => {
            bytes.fill(0xcc);
            bytes[0] = 0xe9;
        }
        Entry::Call => {
            bytes.fill(0x90);
            bytes[end - JUMP_SIZE] = 0xe8;
        }
    }
    // The detour is in the same library's code, which is far smaller than 2 GiB.
    let distance = detour_address.wrapping_sub(address + end as u64) as u32;
    bytes[end - 4..end].copy_from_slice(&distance.to_le_bytes());
    Ok(())
}

fn is_direct_branch(instruction: &Instruction<'_>) -> bool {
    matches!(instruction.opcode, (0, 0xe8 | 0xe9) | (1, 0x80..=0x8f))
}

/// The psABI allows only a move or an addition to read a thread-pointer offset from the GOT. This is the same with an
/// immediate.
fn without_got(instruction: &Instruction<'_>) -> Option<[u8; 7]> {
    let opcode = match instruction.opcode {
        (0, LOAD) if instruction.is_wide() => 0xc7,
        (0, 0x03) if instruction.is_wide() => 0x81,
        _ => return None,
    };
    let register = instruction.register()?;
    Some([0x48 | register >> 3, opcode, 0xc0 | register & 7, 0, 0, 0, 0])
}

impl<'a> Far<'a> {
    /// `stand_in` is room for an instruction that takes the place of the one in `bytes`.
    fn new(
        bytes: &'a [u8],
        address: u64,
        operands: &[FarOperand],
        stand_in: &'a mut [u8; 7],
    ) -> Result<Self, Fault> {
        // Another relocation may have changed it since it was measured.
        let instruction = Instruction::decode(bytes).filter(|found| found.bytes.len() == bytes.len());
        let instruction = instruction.ok_or(NOT_AN_OPERAND)?;
        let is_relative = matches!(instruction.operand(), Some(Operand::Relative(_)));
        let mut far = Self {
            instruction,
            next_address: address + bytes.len() as u64,
            displacement: None,
            immediate: None,
        };
        for operand in operands {
            let (instruction, field) = (&far.instruction, operand.offset..operand.offset + 4);
            let relative = operand.kind == elf::R_X86_64_PC32;
            let to_end = if relative { (bytes.len() - operand.offset) as u64 } else { 0 };
            let value =
                Value { constant: operand.value.wrapping_add(to_end), descriptor: operand.descriptor };
            if needs(operand.kind).contains(Needs::THREAD_GOT) {
                let direct =
                    without_got(instruction).filter(|_| is_relative && instruction.displacement == field);
                *stand_in = direct.ok_or(Fault::CannotRewrite("it is neither a move nor an addition"))?;
                far.instruction = Instruction::decode(stand_in).ok_or(NOT_AN_OPERAND)?;
                return Ok(Self {
                    displacement: None,
                    immediate: Some(Value { constant: 0, ..value }),
                    ..far
                });
            } else if instruction.displacement == field && relative == is_relative {
                far.displacement = Some(value);
            } else if instruction.immediate == field && relative == is_direct_branch(instruction)
                || operand.kind == elf::R_X86_64_TPOFF64
                    && instruction.immediate == (field.start..field.end + 4)
            {
                far.immediate = Some(value);
            } else {
                return Err(NOT_AN_OPERAND);
            }
        }
        Ok(far)
    }

    fn translate(&self, out: &mut Assembler) -> Result<Entry, Fault> {
        let instruction = &self.instruction;
        if instruction.segment().is_some()
            && self.displacement.is_some_and(|value| value.descriptor.is_none())
        {
            return Err(Fault::CannotRewrite("it is relative to a segment"));
        }
        let named = instruction.named_registers();
        let mut spare = SPARE.into_iter().filter(|register| named >> register & 1 == 0);
        let mut spare = || spare.next().ok_or(Fault::CannotRewrite("it leaves no register free"));
        let is_full = !instruction.is_narrow();

        match (instruction.opcode, instruction.group_member(), instruction.operand(), self.immediate) {
            (.., Some(target)) if is_direct_branch(instruction) => {
                // jmp *0(%rip)
                out.code.extend([0xff, 0x25, 0, 0, 0, 0]);
                out.code.extend(target.constant.to_le_bytes());
                return Ok(Entry::Retarget);
            }
            // call *: the callee's red zone holds the target.
            ((0, 0xff), Some(2), ..) if is_full => {
                let scratch = self.fetch_operand(spare()?, out)?;
                out.with_memory(STORE, scratch, at(RSP, -8));
                out.pop(scratch);
                // jmp *-16(%rsp)
                out.code.extend([0xff, 0x64, 0x24, -16i8 as u8]);
                return Ok(Entry::Call);
            }
            // jmp *
            ((0, 0xff), Some(4), ..) if is_full => {
                out.move_stack(-RED_ZONE);
                self.push_operand(spare()?, out)?;
                // ret $RED_ZONE
                out.code.extend([0xc2, RED_ZONE as u8, 0]);
                return Ok(Entry::Jump);
            }
            ((0, 0xff), Some(6), ..) | ((0, 0x68), ..) if is_full => self.push_operand(spare()?, out)?,
            // Non-PIC code loads a pointer this way, counting on the upper half being cleared.
            ((0, 0xb8..=0xbf), .., Some(value)) => out.load(instruction.opcode_register(), value)?,
            ((0, 0xc7), Some(0), Some(Operand::Register(register)), Some(value)) if instruction.is_wide() => {
                out.load(register, value)?;
            }
            ((0, LOAD_ADDRESS), ..) if !instruction.is_wide() => return Err(KEEPS_PART),
            _ if matches!(
                (instruction.opcode, instruction.group_member()),
                ((0, 0x8f), _) | ((0, 0xff), Some(2..))
            ) || instruction.names_stack_pointer() =>
            {
                return Err(Fault::CannotRewrite("it uses the stack pointer or transfers control"));
            }
            // A register that is about to be overwritten can hold the address.
            ((0, LOAD | LOAD_ADDRESS), Some(low_bits), Some(Operand::Relative(_)), None)
                if is_full && low_bits != RSP =>
            {
                let register = instruction.register().ok_or(NOT_AN_OPERAND)?;
                self.load_address(register, out)?;
                instruction.rebased(register, &mut out.code);
            }
            _ => {
                let for_displacement = self.displacement.map(|_| spare()).transpose()?;
                let for_immediate = self.immediate.map(|_| spare()).transpose()?;
                self.through_saved_registers(for_displacement, for_immediate, out)?;
            }
        }
        out.jump(self.next_address)?;
        Ok(Entry::Jump)
    }

    /// Loads `scratch` with the far displacement plus the base, and gives the memory operand that uses it.
    fn load_address(&self, scratch: Register, out: &mut Assembler) -> Result<Memory, Fault> {
        let Memory { base, index, .. } = match self.instruction.operand() {
            Some(Operand::Memory(memory)) => memory,
            _ => Memory::default(),
        };
        if base == Some(RSP) || self.instruction.has_prefix(0x67) {
            return Err(Fault::CannotRewrite("it computes an address from the stack pointer or in 32 bits"));
        }
        out.load(scratch, self.displacement.ok_or(NOT_AN_OPERAND)?)?;
        if let Some(base) = base {
            out.with_memory(LOAD_ADDRESS, scratch, Memory { index: Some((base, 0)), ..at(scratch, 0) });
        }
        Ok(Memory { index, ..at(scratch, 0) })
    }

    /// Pushes `scratch`, and loads it with the only operand.
    fn fetch_operand(&self, scratch: Register, out: &mut Assembler) -> Result<Register, Fault> {
        out.push(scratch);
        if let Some(value) = self.immediate {
            out.load(scratch, value)?;
        } else {
            let source = self.load_address(scratch, out)?;
            out.code.extend(self.instruction.segment());
            out.with_memory(LOAD, scratch, source);
        }
        Ok(scratch)
    }

    fn push_operand(&self, scratch: Register, out: &mut Assembler) -> Result<(), Fault> {
        self.fetch_operand(scratch, out)?;
        out.with_memory(EXCHANGE, scratch, at(RSP, 0));
        Ok(())
    }

    fn through_saved_registers(
        &self,
        for_displacement: Option<Register>,
        for_immediate: Option<Register>,
        out: &mut Assembler,
    ) -> Result<(), Fault> {
        let saved = for_displacement.into_iter().chain(for_immediate);
        out.move_stack(-RED_ZONE);
        saved.clone().for_each(|register| out.push(register));
        let rebased = for_displacement.map(|scratch| self.load_address(scratch, out)).transpose()?;
        if let Some((scratch, value)) = for_immediate.zip(self.immediate) {
            out.load(scratch, value)?;
            let opcode = register_form(&self.instruction).ok_or(KEEPS_PART)?;
            out.code.extend(self.instruction.prefixes);
            // The forms with no ModRM byte are about `rax`.
            match rebased.map(Operand::Memory).or(self.instruction.operand()).unwrap_or(Operand::Register(0))
            {
                Operand::Register(other) => out.with_registers(opcode, scratch, other),
                Operand::Relative(distance) => {
                    out.with_address(
                        opcode,
                        scratch,
                        self.next_address.wrapping_add_signed(distance.into()),
                    )?;
                }
                Operand::Memory(mut memory) => {
                    let moved_by = if memory.base == Some(RSP) { RED_ZONE + 8 } else { 0 };
                    memory.displacement =
                        memory.displacement.checked_add(moved_by).ok_or(Fault::OutOfBounds)?;
                    out.with_memory(opcode, scratch, memory);
                }
            }
        } else if let Some(scratch) = for_displacement {
            self.instruction.rebased(scratch, &mut out.code);
        }
        saved.rev().for_each(|register| out.pop(register));
        out.move_stack(RED_ZONE);
        Ok(())
    }
}

/// The opcode of the same 64-bit operation with a register in place of its immediate.
fn register_form(instruction: &Instruction<'_>) -> Option<u8> {
    const TEST: u8 = 0x85;
    let opcode = match (instruction.opcode, instruction.group_member()) {
        ((0, 0xc7), Some(0)) => STORE,
        ((0, 0x81), Some(operation)) => operation << 3 | 1,
        ((0, with_rax @ ..0x40), None) => with_rax & 0x38 | 1,
        ((0, 0xf7 | 0xa9), _) => TEST,
        _ => return None,
    };
    instruction.is_wide().then_some(opcode)
}
