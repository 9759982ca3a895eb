//! Rewriting instructions whose 32-bit operand cannot hold its address.
//!
//! Any such instruction is long enough for a jump. The jump leads to code that loads the full address into a
//! register, does the same thing through it, and jumps back. Flags, other registers and the red zone are kept.
//! An offset from the thread pointer that is not constant is treated the same way, and comes from a descriptor.

use std::ops::Range;

use iced_x86::{
    Code, Decoder, DecoderOptions, Encoder, IcedError, Instruction, InstructionInfoFactory, MemoryOperand,
    OpKind, Register,
};
use object::elf;

use super::relocation::needs;
use crate::arch::{FarOperand, Fault, Needs};

const RED_ZONE: i64 = 128;
const JUMP_SIZE: usize = 5;

impl From<IcedError> for Fault {
    fn from(_: IcedError) -> Self {
        Fault::CannotRewrite("the instruction has no form that takes the address from a register")
    }
}

pub fn instruction_at(code: &[u8], boundary: usize, offset: usize) -> Option<Range<usize>> {
    let mut decoder = Decoder::with_ip(64, code.get(boundary..)?, boundary as u64, DecoderOptions::NONE);
    let mut valid = decoder.iter().take_while(|instruction| !instruction.is_invalid());
    let found = valid.find(|instruction| instruction.next_ip() > offset as u64)?;
    Some(found.ip() as usize..found.next_ip() as usize)
}

/// The full values of an instruction's far operands.
#[derive(Default)]
struct Far {
    displacement: Option<Value>,
    immediate: Option<Value>,
}

/// A constant, plus what a TLS descriptor gives if there is one.
#[derive(Clone, Copy, Default)]
struct Value {
    constant: u64,
    descriptor: Option<u64>,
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
    let mut decoder = Decoder::with_ip(64, bytes, address, DecoderOptions::NONE);
    let mut instruction = decoder.decode();
    let constants = decoder.get_constant_offsets(&instruction);
    let mut far = Far::default();
    for operand in operands {
        let relative = operand.kind == elf::R_X86_64_PC32;
        let to_end = if relative { (bytes.len() - operand.offset) as u64 } else { 0 };
        let value = Value { constant: operand.value.wrapping_add(to_end), descriptor: operand.descriptor };
        if needs(operand.kind).contains(Needs::THREAD_GOT) && instruction.is_ip_rel_memory_operand() {
            // The psABI allows only these two to read the offset from the GOT.
            instruction.set_code(match instruction.code() {
                Code::Mov_r64_rm64 => Code::Mov_rm64_imm32,
                Code::Add_r64_rm64 => Code::Add_rm64_imm32,
                _ => return Err(Fault::CannotRewrite("it is neither a move nor an addition")),
            });
            instruction.set_op1_kind(OpKind::Immediate32to64);
            far.immediate = Some(Value { constant: 0, ..value });
        } else if instruction.code() == Code::Mov_r64_imm64 && constants.immediate_offset() == operand.offset
        {
            far.immediate = Some(value);
        } else if (constants.displacement_offset(), constants.displacement_size()) == (operand.offset, 4)
            && relative == instruction.is_ip_rel_memory_operand()
        {
            far.displacement = Some(value);
        } else if (constants.immediate_offset(), constants.immediate_size()) == (operand.offset, 4)
            && relative == (instruction.op0_kind() == OpKind::NearBranch64)
        {
            far.immediate = Some(value);
        } else {
            return Err(Fault::CannotRewrite("the field is not an operand of the instruction there"));
        }
    }

    let mut out = Assembler { encoder: Encoder::new(64), address: detour_address };
    let entry = translate(instruction, &far, &mut out)?;
    let code = out.encoder.take_buffer();
    detour.get_mut(..code.len()).ok_or(Fault::OutOfBounds)?.copy_from_slice(&code);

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

struct Assembler {
    encoder: Encoder,
    address: u64,
}

impl Assembler {
    fn emit(&mut self, instruction: Result<Instruction, IcedError>) -> Result<(), Fault> {
        self.address += self.encoder.encode(&instruction?, self.address)? as u64;
        Ok(())
    }

    fn load(&mut self, register: Register, value: Value) -> Result<(), Fault> {
        let Some(descriptor) = value.descriptor else {
            return self.emit(Instruction::with2(Code::Mov_r64_imm64, register, value.constant));
        };
        let saves_rax = register != Register::RAX;
        self.move_stack(-RED_ZONE)?;
        self.emit(Ok(Instruction::with(Code::Pushfq)))?;
        if saves_rax {
            self.emit(Instruction::with1(Code::Push_r64, Register::RAX))?;
        }
        let descriptor = MemoryOperand::with_base_displ(Register::RIP, descriptor as i64);
        self.emit(Instruction::with2(Code::Lea_r64_m, Register::RAX, descriptor))?;
        self.emit(Instruction::with1(Code::Call_rm64, MemoryOperand::with_base(Register::RAX)))?;
        let sum = MemoryOperand::with_base_displ(Register::RAX, value.constant as i64);
        self.emit(Instruction::with2(Code::Lea_r64_m, register, sum))?;
        if saves_rax {
            self.emit(Instruction::with1(Code::Pop_r64, Register::RAX))?;
        }
        self.emit(Ok(Instruction::with(Code::Popfq)))?;
        self.move_stack(RED_ZONE)
    }

    /// Unlike `add`, this keeps the flags.
    fn move_stack(&mut self, by: i64) -> Result<(), Fault> {
        self.emit(Instruction::with2(
            Code::Lea_r64_m,
            Register::RSP,
            MemoryOperand::with_base_displ(Register::RSP, by),
        ))
    }

    /// Makes `instruction`'s memory operand take its displacement from `scratch`.
    fn address_through(
        &mut self,
        instruction: &mut Instruction,
        scratch: Register,
        value: Value,
    ) -> Result<(), Fault> {
        self.load(scratch, value)?;
        match instruction.memory_base() {
            Register::None | Register::RIP => {}
            base if base.is_gpr64() && base != Register::RSP => {
                self.emit(Instruction::with2(
                    Code::Lea_r64_m,
                    scratch,
                    MemoryOperand::with_base_index(scratch, base),
                ))?;
            }
            _ => {
                return Err(Fault::CannotRewrite(
                    "it computes an address from the stack pointer or in 32 bits",
                ));
            }
        }
        instruction.set_memory_base(scratch);
        instruction.set_memory_displacement64(0);
        instruction.set_memory_displ_size(0);
        Ok(())
    }

    /// Pushes the first operand of a `push` or an indirect `jmp`.
    fn push_operand(
        &mut self,
        mut instruction: Instruction,
        far: &Far,
        scratch: Register,
    ) -> Result<(), Fault> {
        self.emit(Instruction::with1(Code::Push_r64, scratch))?;
        if let Some(displacement) = far.displacement {
            self.address_through(&mut instruction, scratch, displacement)?;
            let (index, scale) = (instruction.memory_index(), instruction.memory_index_scale());
            let source = MemoryOperand::new(scratch, index, scale, 0, 0, false, instruction.segment_prefix());
            self.emit(Instruction::with2(Code::Mov_r64_rm64, scratch, source))?;
        } else {
            self.load(scratch, far.immediate.unwrap_or_default())?;
        }
        self.emit(Instruction::with2(Code::Xchg_rm64_r64, MemoryOperand::with_base(Register::RSP), scratch))
    }
}

fn translate(mut instruction: Instruction, far: &Far, out: &mut Assembler) -> Result<Entry, Fault> {
    if matches!(instruction.memory_segment(), Register::FS | Register::GS)
        && far.displacement.is_some_and(|value| value.descriptor.is_none())
    {
        return Err(Fault::CannotRewrite("it is relative to a segment"));
    }
    let used: Vec<Register> = (InstructionInfoFactory::new().info(&instruction).used_registers().iter())
        .map(|used| used.register().full_register())
        .collect();
    // Those that need no REX prefix come first, since an instruction that names `ah` cannot have one.
    let mut spare = [
        Register::RSI,
        Register::RDI,
        Register::RBX,
        Register::RCX,
        Register::RDX,
        Register::RAX,
        Register::R8,
    ]
    .into_iter()
    .filter(|register| !used.contains(register));
    let mut spare = || spare.next().ok_or(Fault::CannotRewrite("it leaves no register free"));
    let destination = instruction.op0_register();

    match (instruction.code(), far.displacement, far.immediate) {
        (_, _, Some(target)) if instruction.op0_kind() == OpKind::NearBranch64 => {
            let next_word = MemoryOperand::with_base_displ(Register::RIP, (out.address + 6) as i64);
            out.emit(Instruction::with1(Code::Jmp_rm64, next_word))?;
            out.emit(Ok(Instruction::with_declare_qword_1(target.constant)))?;
            return Ok(Entry::Retarget);
        }
        // No calling convention keeps r11 across a call.
        (Code::Call_rm64, Some(displacement), None) if !used.contains(&Register::R11) => {
            out.address_through(&mut instruction, Register::R11, displacement)?;
            instruction.set_code(Code::Jmp_rm64);
            out.emit(Ok(instruction))?;
            return Ok(Entry::Call);
        }
        (Code::Jmp_rm64, Some(_), None) => {
            out.move_stack(-RED_ZONE)?;
            out.push_operand(instruction, far, spare()?)?;
            out.emit(Instruction::with1(Code::Retnq_imm16, RED_ZONE as u32))?;
            return Ok(Entry::Jump);
        }
        (Code::Push_rm64 | Code::Pushq_imm32, ..) => out.push_operand(instruction, far, spare()?)?,
        // Non-PIC code loads a pointer this way, counting on the upper half being cleared.
        (Code::Mov_r32_imm32 | Code::Mov_rm64_imm32 | Code::Mov_r64_imm64, None, Some(value))
            if destination != Register::None =>
        {
            out.load(destination.full_register(), value)?;
        }
        (Code::Lea_r32_m | Code::Lea_r16_m, ..) => {
            return Err(Fault::CannotRewrite("it keeps only part of it"));
        }
        // A register that is about to be overwritten can hold the address.
        (Code::Mov_r64_rm64 | Code::Mov_r32_rm32 | Code::Lea_r64_m, Some(displacement), None)
            if instruction.is_ip_rel_memory_operand() && destination.full_register() != Register::RSP =>
        {
            out.address_through(&mut instruction, destination.full_register(), displacement)?;
            out.emit(Ok(instruction))?;
        }
        _ => {
            let scratch = [far.displacement, far.immediate].map(|value| value.map(|_| spare()).transpose());
            let [for_displacement, for_immediate] = scratch;
            through_saved_registers(instruction, far, [for_displacement?, for_immediate?], out)?;
        }
    }
    out.emit(Instruction::with_branch(Code::Jmp_rel32_64, instruction.next_ip()))?;
    Ok(Entry::Jump)
}

fn through_saved_registers(
    mut instruction: Instruction,
    far: &Far,
    scratch: [Option<Register>; 2],
    out: &mut Assembler,
) -> Result<(), Fault> {
    let names_stack_pointer = (0..instruction.op_count())
        .any(|operand| instruction.op_register(operand).full_register() == Register::RSP);
    if instruction.is_stack_instruction()
        || names_stack_pointer
        || instruction.flow_control() != iced_x86::FlowControl::Next
    {
        return Err(Fault::CannotRewrite("it uses the stack pointer or transfers control"));
    }
    out.move_stack(-RED_ZONE)?;
    let saved = scratch.iter().flatten();
    saved.clone().try_for_each(|&register| out.emit(Instruction::with1(Code::Push_r64, register)))?;
    if let (Some(register), Some(value)) = (scratch[0], far.displacement) {
        out.address_through(&mut instruction, register, value)?;
    } else if instruction.memory_base() == Register::RSP {
        let moved_by = RED_ZONE as u64 + 8 * saved.clone().count() as u64;
        instruction.set_memory_displacement64(instruction.memory_displacement64().wrapping_add(moved_by));
        instruction.set_memory_displ_size(1);
    }
    if let (Some(register), Some(value)) = (scratch[1], far.immediate) {
        out.load(register, value)?;
        instruction.set_code(
            register_form(instruction.code()).ok_or(Fault::CannotRewrite("it keeps only part of it"))?,
        );
        instruction.set_op1_kind(OpKind::Register);
        instruction.set_op1_register(register);
    }
    out.emit(Ok(instruction))?;
    saved.rev().try_for_each(|&register| out.emit(Instruction::with1(Code::Pop_r64, register)))?;
    out.move_stack(RED_ZONE)
}

/// The same 64-bit operation with a register in place of its immediate.
fn register_form(code: Code) -> Option<Code> {
    Some(match code {
        Code::Mov_rm64_imm32 => Code::Mov_rm64_r64,
        Code::Add_rm64_imm32 | Code::Add_RAX_imm32 => Code::Add_rm64_r64,
        Code::Adc_rm64_imm32 | Code::Adc_RAX_imm32 => Code::Adc_rm64_r64,
        Code::Sub_rm64_imm32 | Code::Sub_RAX_imm32 => Code::Sub_rm64_r64,
        Code::Sbb_rm64_imm32 | Code::Sbb_RAX_imm32 => Code::Sbb_rm64_r64,
        Code::Cmp_rm64_imm32 | Code::Cmp_RAX_imm32 => Code::Cmp_rm64_r64,
        Code::And_rm64_imm32 | Code::And_RAX_imm32 => Code::And_rm64_r64,
        Code::Or_rm64_imm32 | Code::Or_RAX_imm32 => Code::Or_rm64_r64,
        Code::Xor_rm64_imm32 | Code::Xor_RAX_imm32 => Code::Xor_rm64_r64,
        Code::Test_rm64_imm32 | Code::Test_RAX_imm32 => Code::Test_rm64_r64,
        _ => return None,
    })
}
