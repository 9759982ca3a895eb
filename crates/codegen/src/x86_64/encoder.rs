//! The pass over a function's instructions, and their operands.

use jitcore_ir::Result;

use super::assembler::*;
use super::avx::{MOVUPS, MOVUPS_TO};
use super::control::Deferred;
use super::frame::Layout;
use super::moves::Moves;
use super::x87::X87;
use crate::allocate::Allocation;
use crate::cpu::MachineCode;
use crate::low::{Class, Function, Instruction, Location, Mode, Op, Temp, sign_extended};

pub const MOV: Opcode = Opcode::new(0x8b).wide();
pub const MOV_TO: Opcode = Opcode::new(0x89).wide();
pub const LEA: Opcode = Opcode::new(0x8d).wide();
pub const MOVAPS: Opcode = Opcode::new(0x0f_28);
pub const MOVAPS_TO: Opcode = Opcode::new(0x0f_29);

pub struct Encoder<'a> {
    pub asm: Assembler<'a>,
    pub function: &'a Function,
    pub allocation: &'a Allocation<'a>,
    pub layout: Layout,
    pub block: usize,
    pub moves: Moves,
    pub x87: X87,
    /// Code that goes after the last block.
    pub deferred: Vec<Deferred>,
    /// The offsets of jump tables' entries among the constants. Each holds a label until the end.
    pub table_entries: Vec<std::ops::Range<usize>>,
    /// The loops' ticks, which go there too: the table, the label of each, and the one that it returns to.
    pub ticks: Vec<(crate::symbols::Symbol, u32, u32)>,
    /// How far the unwind rules have come.
    pub described: u32,
}

pub fn encode(function: &Function, allocation: &Allocation<'_>, code: &mut MachineCode) -> Result<()> {
    let mut encoder = Encoder {
        asm: Assembler::new(code, function.blocks.len()),
        function,
        allocation,
        layout: Layout::of(function, allocation)?,
        block: 0,
        moves: Moves::default(),
        x87: X87::default(),
        deferred: Vec::new(),
        table_entries: Vec::new(),
        ticks: Vec::new(),
        described: 0,
    };
    encoder.asm.out.code.reserve(8 * function.instructions.len() + 64);
    encoder.asm.out.constants.extend_from_slice(&function.literals);
    encoder.asm.uses_vex = function.frame.has_wide_parts;
    encoder.replaceable_entry();
    encoder.prologue();
    for (position, instruction) in function.instructions.iter().enumerate() {
        if encoder.x87.kept.is_empty() || !encoder.settle_x87(instruction) {
            encoder.instruction(position, instruction);
        }
    }
    encoder.finish_ticks();
    encoder.finish();
    Ok(())
}

impl Encoder<'_> {
    #[inline(always)]
    fn instruction(&mut self, position: usize, it: &Instruction) {
        match it.op {
            Op::Label => self.label(it.extra as usize),
            Op::Move if self.location(it.result) == Location::None => {}
            Op::Move => self.transfer(self.location(it.result), self.location(it.inputs[0])),
            Op::Load { .. } | Op::Store if it.mode == Mode::F80 => self.x87(it),
            Op::Load { is_signed } => self.load(it, is_signed),
            Op::Store => self.store(it),
            Op::Address => self.address_value(it),
            Op::Extend { is_signed } => self.extend(it, is_signed),
            Op::And | Op::Or | Op::Xor if it.mode == Mode::V128 => self.float(it),
            Op::Add
            | Op::Sub
            | Op::And
            | Op::Or
            | Op::Xor
            | Op::AddFlags
            | Op::SubFlags
            | Op::AddCarry
            | Op::SubBorrow => {
                self.alu(it);
            }
            Op::Mul | Op::MulFlags { is_signed: true } => self.multiply(it),
            Op::Divide { .. } | Op::MulHigh { .. } | Op::MulFlags { .. } => self.with_rdx(it),
            Op::Shl | Op::LShr | Op::AShr | Op::RotateLeft | Op::RotateRight => self.shift(it),
            Op::ByteSwap | Op::HighestBit | Op::LeadingZeros | Op::LowestBit | Op::PopulationCount => {
                self.bits(it)
            }
            Op::Compare if it.mode.class() != Class::Int => self.compare_floats(it),
            Op::Compare => self.compare(it),
            Op::Test => self.test(it),
            Op::Flag(condition) => self.flag(it, condition),
            Op::Select(condition) => self.select(it, condition),
            Op::FAdd
            | Op::FSub
            | Op::FMul
            | Op::FDiv
            | Op::FMin
            | Op::FMax
            | Op::FSqrt
            | Op::FNegate
            | Op::FAbs
            | Op::FRound(_)
            | Op::FusedMultiplyAdd
            | Op::IntToFloat
            | Op::FloatToInt
            | Op::FloatConvert(_) => self.float(it),
            Op::Vector(op) => self.vector(it, op, 16),
            Op::WideVector(op) => self.vector(it, op, 32),
            Op::Exchange | Op::FetchAdd | Op::CompareExchange | Op::Fence => self.atomic(it),
            Op::StackAllocate | Op::StackSave | Op::StackRestore | Op::FrameAddress => self.stack(it),
            Op::Read(state) => self.read_state(it.result, state),
            Op::Pause => self.asm.bytes(&[0xf3, 0x90]),
            Op::ThreadAddress => self.thread_address(position, it),
            Op::Enter => self.receive(&self.function.calls[it.extra as usize]),
            Op::Call => self.call(position, it),
            Op::TailCall | Op::Return => self.leave(it),
            Op::Jump => self.take_edge(self.edges()[0], true),
            Op::Branch(condition) => self.branch(condition),
            Op::Switch => self.switch(it),
            Op::IndirectJump => {
                let target = self.rm(it.inputs[0], RAX);
                self.asm.op(Opcode::new(0xff), 4, target);
            }
            Op::Breakpoint => self.asm.bytes(&[0xcc]),
            Op::Trap => self.asm.bytes(&[0x0f, 0x0b]),
        }
    }

    #[inline(always)]
    pub fn location(&self, temp: Temp) -> Location {
        self.function.locations[temp.index()]
    }

    /// The number, if an instruction in `mode` can hold it.
    #[inline(always)]
    pub fn immediate(&self, temp: Temp, mode: Mode) -> Option<i32> {
        let Location::Int(value) = self.location(temp) else { return None };
        sign_extended(value as u64, mode.bits()).try_into().ok()
    }

    /// The temp's own register, or `spare` with a copy of it.
    #[inline(always)]
    pub fn register(&mut self, temp: Temp, spare: u8) -> u8 {
        match self.location(temp) {
            Location::Register(register) => register,
            other => {
                self.fetch(spare, other);
                spare
            }
        }
    }

    /// The temp's register or memory, or `spare` with a copy of it.
    #[inline(always)]
    pub fn rm(&mut self, temp: Temp, spare: u8) -> Rm {
        match self.location(temp) {
            Location::Spill(_, offset) => self.layout.spill(offset),
            Location::Literal(offset) => Rm::Constant(offset as i32),
            _ => Rm::Register(self.register(temp, spare)),
        }
    }

    /// The register to make `result` in: its own, or `spare`. Call `put` afterwards.
    #[inline(always)]
    pub fn work(&self, result: Temp, spare: u8) -> u8 {
        if let Location::Register(register) = self.location(result) { register } else { spare }
    }

    /// As `work`, with a copy of `first` in it. `second` stays as it is.
    #[inline(always)]
    pub fn work_from(&mut self, result: Temp, first: Temp, second: Temp, spare: u8) -> u8 {
        let is_needed =
            self.location(result) == self.location(second) && self.location(first) != self.location(second);
        let work = if is_needed { spare } else { self.work(result, spare) };
        self.transfer(Location::Register(work), self.location(first));
        work
    }

    #[inline(always)]
    pub fn put(&mut self, result: Temp, work: u8) {
        self.transfer(self.location(result), Location::Register(work));
    }

    /// Copies a value, leaving the flags alone. From memory to memory, it goes through `rax` or `xmm15`.
    #[inline(always)]
    pub fn transfer(&mut self, to: Location, from: Location) {
        match (to, from) {
            (Location::Register(to), Location::Register(from)) if to == from => {}
            (Location::Register(to), _) => self.fetch(to, from),
            _ => self.spill(to, from),
        }
    }

    pub fn fetch(&mut self, to: u8, from: Location) {
        const MOVQ: Opcode = Opcode::prefixed(0x66, 0x0f_6e).wide();
        const MOVQ_TO: Opcode = Opcode::prefixed(0x66, 0x0f_7e).wide();
        let (opcode, rm) = match (from, to >= XMM0) {
            (Location::Register(from @ ..XMM0), false) => return self.asm.op_registers(MOV, to, from),
            (Location::Register(from @ ..XMM0), true) => return self.asm.op_registers(MOVQ, to, from),
            (Location::Register(from), false) => return self.asm.op_registers(MOVQ_TO, from, to),
            (Location::Register(from), true) => return self.move_vector(MOVAPS, to, Rm::Register(from)),
            (Location::Spill(_, offset), false) => (MOV, self.layout.spill(offset)),
            (Location::Spill(Class::Int, offset), true) => (MOVQ, self.layout.spill(offset)),
            (Location::Spill(_, offset), true) => {
                return self.move_vector(MOVAPS, to, self.layout.spill(offset));
            }
            (Location::Literal(offset), true)
                if self.function.literals[offset as usize..][..16] == [0; 16] =>
            {
                return self.asm.op_registers(Opcode::new(0x0f_57), to, to);
            }
            (Location::Literal(offset), true) => {
                return self.move_vector(MOVAPS, to, Rm::Constant(offset as i32));
            }
            (Location::Literal(offset), false) => (MOV, Rm::Constant(offset as i32)),
            (_, true) => {
                self.fetch(RAX, from);
                (MOVQ, Rm::Register(RAX))
            }
            (Location::Int(value), _) => return self.asm.load_number(to, value),
            (Location::Frame(area, offset), _) => (LEA, self.layout.address(area, offset)),
            (Location::Near(symbol, offset), _) => (LEA, Rm::Symbol(symbol, offset)),
            (Location::Far(symbol), _) => (MOV, Rm::Got(symbol)),
            (Location::None | Location::Unallocated(_), _) => unreachable!("an input has a location"),
        };
        self.asm.op(opcode, to, rm);
    }

    fn spill(&mut self, to: Location, from: Location) {
        let Location::Spill(class, offset) = to else { unreachable!("a result has a home") };
        let (slot, is_int) = (self.layout.spill(offset), class == Class::Int);
        let register = match from {
            Location::Spill(_, other) if other == offset => return,
            Location::Int(value) if is_int && i32::try_from(value).is_ok() => {
                return self.asm.op_with(Opcode::new(0xc7).wide(), 0, slot, value as i32, 4);
            }
            Location::Register(register) if is_int == (register < XMM0) => register,
            _ => {
                let spare = if is_int { RAX } else { XMM15 };
                self.fetch(spare, from);
                spare
            }
        };
        if is_int { self.asm.op(MOV_TO, register, slot) } else { self.move_vector(MOVAPS_TO, register, slot) }
    }

    /// Of a whole register. Wide slots are aligned only as the others are.
    fn move_vector(&mut self, opcode: Opcode, register: u8, rm: Rm) {
        if !self.function.frame.has_wide_parts {
            return self.asm.op(opcode, register, rm);
        }
        self.asm.vex(if opcode == MOVAPS { MOVUPS } else { MOVUPS_TO }, 32, [register, XMM0], rm, None);
    }

    /// The instruction's address. It may be left in `r11`, and `rax` is free again afterwards.
    #[inline(always)]
    pub fn address(&mut self, it: &Instruction) -> Rm {
        let [base, index, _] = it.inputs;
        let (base, offset) = match (self.location(base), index) {
            (Location::Register(base), _) => (base, it.extra),
            (Location::Near(symbol, offset), Temp::NONE) => return Rm::Symbol(symbol, offset + it.extra),
            (Location::Frame(area, offset), _) => self.layout.base_and_offset(area, offset + it.extra),
            (other, _) => {
                self.fetch(R11, other);
                (R11, it.extra)
            }
        };
        if index == Temp::NONE {
            return Rm::at(base, offset);
        }
        let index = self.register(index, if base == R11 { RAX } else { R11 });
        let address = Rm::Memory { base, index, shift: it.shift, offset };
        if index != RAX {
            return address;
        }
        self.asm.op(LEA, R11, address);
        Rm::at(R11, 0)
    }

    #[inline(always)]
    fn load(&mut self, it: &Instruction, is_signed: bool) {
        let address = self.address(it);
        let (opcode, spare) = match it.mode {
            Mode::F32 | Mode::F64 => (Opcode::scalar(0x0f_10, it.mode), XMM15),
            Mode::V128 => (Opcode::new(0x0f_10), XMM15),
            mode => (super::integers::extension(mode, is_signed), RAX),
        };
        let work = self.work(it.result, spare);
        self.asm.op(opcode, work, address);
        self.put(it.result, work);
    }

    #[inline(always)]
    fn store(&mut self, it: &Instruction) {
        let (address, value) = (self.address(it), it.inputs[2]);
        let (opcode, spare) = match it.mode {
            Mode::F32 | Mode::F64 => (Opcode::scalar(0x0f_11, it.mode), XMM15),
            Mode::V128 => (Opcode::new(0x0f_11), XMM15),
            mode => match self.immediate(value, mode) {
                Some(number) => {
                    return self.asm.op_with(
                        Opcode::sized(0xc7, mode),
                        0,
                        address,
                        number,
                        immediate_len(mode),
                    );
                }
                None => (Opcode::sized(0x89, mode), RAX),
            },
        };
        let value = self.register(value, spare);
        self.asm.op(opcode, value, address);
    }

    fn address_value(&mut self, it: &Instruction) {
        let (address, work) = (self.address(it), self.work(it.result, RAX));
        self.asm.op(LEA, work, address);
        self.put(it.result, work);
    }
}
