//! The frame, and the rules for unwinding it.
//!
//! ```text
//! | incoming arguments | return address | rbp | saved registers | spills | locals | alloca | outgoing arguments |
//!                                             ^ rbp                                                         rsp ^
//! ```

use jitcore_ir::{Error, Result};

use super::assembler::*;
use super::encoder::{Encoder, LEA, MOV, MOV_TO, MOVAPS_TO};
use super::integers::{ADD, AND, BELOW_OR_EQUAL, SUB};
use crate::allocate::Allocation;
use crate::low::{Area, Function, Instruction, Location, Mode, Op, STACK_ALIGN};

/// The least that a guard below a stack takes.
const PAGE: i32 = 4096;
const LARGEST_FRAME: u64 = 1 << 29;
/// A function that preserves all registers has a slot for each, above its spills.
const PRESERVED_BYTES: u64 = 16 * 32;
/// By the CPU's number.
const DWARF_NUMBERS: [u8; 16] = [0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15];

#[derive(Clone, Copy)]
pub struct Layout {
    has_frame: bool,
    /// The distances from `rbp` down to the end of each part.
    pushed: i32,
    above_spills: i32,
    above_locals: i32,
    size: i32,
    outgoing: i32,
}

impl Layout {
    pub fn of(function: &Function, allocation: &Allocation<'_>) -> Result<Self> {
        let (frame, pushed) = (&function.frame, 8 * u64::from(allocation.used_callee_saved.count_ones()));
        let preserved = if frame.preserves_all { PRESERVED_BYTES } else { 0 };
        let above_spills = pushed.next_multiple_of(STACK_ALIGN) + preserved;
        let above_locals = above_spills + allocation.spill_bytes.next_multiple_of(STACK_ALIGN);
        let outgoing = frame.outgoing_bytes.next_multiple_of(STACK_ALIGN);
        let size = above_locals + frame.local_bytes.next_multiple_of(STACK_ALIGN) + outgoing;
        if size > LARGEST_FRAME || frame.forced_align.is_some_and(|align| align.bytes() > PAGE as u64) {
            return Err(Error::declined("a stack frame of over 512 MiB, or one aligned to more than a page"));
        }
        let [pushed, above_spills, above_locals, size, outgoing] =
            [pushed, above_spills, above_locals, size, outgoing].map(|bytes| bytes as i32);
        Ok(Self {
            has_frame: frame.is_needed || frame.is_dynamic || size != 0,
            pushed,
            above_spills,
            above_locals,
            size,
            outgoing,
        })
    }

    #[inline]
    pub fn spill(&self, offset: u32) -> Rm {
        Rm::at(RBP, -self.above_spills - offset as i32)
    }

    #[inline]
    pub fn base_and_offset(&self, area: Area, offset: i32) -> (u8, i32) {
        match area {
            Area::Locals => (RBP, offset - self.above_locals),
            Area::Incoming if self.has_frame => (RBP, offset + 16),
            Area::Incoming => (RSP, offset + 8),
            Area::Outgoing => (RSP, offset),
        }
    }

    #[inline]
    pub fn address(&self, area: Area, offset: i32) -> Rm {
        let (base, offset) = self.base_and_offset(area, offset);
        Rm::at(base, offset)
    }
}

/// The registers of a set, from the lowest.
#[inline]
pub fn members(set: u64) -> impl Iterator<Item = u8> {
    let rest = std::iter::successors(Some(set), |rest| Some(rest & rest.wrapping_sub(1)));
    rest.take_while(|&rest| rest != 0).map(|rest| rest.trailing_zeros() as u8)
}

impl Encoder<'_> {
    /// Adds unwind rules that hold from here on.
    fn describe(&mut self, rules: &[u8]) {
        let distance = self.asm.position() - std::mem::replace(&mut self.described, self.asm.position());
        let unwind = &mut self.asm.out.unwind;
        if distance < 0x40 {
            unwind.push(0x40 | distance as u8);
        } else {
            unwind.push(4);
            unwind.extend_from_slice(&distance.to_le_bytes());
        }
        unwind.extend_from_slice(rules);
    }

    pub fn prologue(&mut self) {
        if !self.layout.has_frame {
            return;
        }
        self.asm.bytes(&[0x55]);
        self.describe(&[0x0e, 16, 0x86, 2]);
        self.asm.bytes(&[0x48, 0x89, 0xe5]);
        self.describe(&[0x0d, 6]);
        for (words, register) in (3..).zip(members(self.allocation.used_callee_saved)) {
            self.asm.op_plus_register(Opcode::new(0x50), register);
            self.describe(&[0x80 | DWARF_NUMBERS[usize::from(register)], words]);
        }
        let mut rest = self.layout.size - self.layout.pushed;
        if self.function.frame.preserves_all {
            let room = self.layout.above_spills - self.layout.pushed;
            self.asm.alu_with(SUB, Mode::I64, Rm::Register(RSP), room);
            self.move_preserved([MOV_TO, MOVAPS_TO], 0);
            rest -= room;
        }
        if rest >= PAGE {
            self.asm.op(LEA, R11, Rm::at(RSP, -rest));
            self.lower_stack_to_r11();
        } else if rest != 0 {
            self.asm.alu_with(SUB, Mode::I64, Rm::Register(RSP), rest);
        }
        if let Some(align) = self.function.frame.forced_align {
            self.asm.alu_with(AND, Mode::I64, Rm::Register(RSP), -(align.bytes() as i32));
        }
    }

    /// Saves or restores the registers that C's callees may change, with `opcodes` for an integer and for a vector.
    pub fn move_preserved(&mut self, opcodes: [Opcode; 2], except: u64) {
        let kept_anyway = super::DESCRIPTION.callee_saved | 1 << RSP | 1 << RBP;
        for register in members(u64::from(u32::MAX) & !kept_anyway & !except) {
            let slot = Rm::at(RBP, 16 * i32::from(register) - self.layout.above_spills);
            self.asm.op(opcodes[usize::from(register >= XMM0)], register, slot);
        }
    }

    /// Touches every page on the way, so that the stack cannot step over its guard.
    fn lower_stack_to_r11(&mut self) {
        let again = self.asm.new_label();
        self.asm.bind(again);
        self.asm.op(Opcode::new(0x85), RAX, Rm::at(RSP, 0));
        self.asm.op(LEA, RAX, Rm::at(RSP, -PAGE));
        self.asm.op_registers(Opcode::new(0x3b).wide(), RAX, R11);
        let done = self.asm.skip_if(BELOW_OR_EQUAL);
        self.asm.op_registers(MOV, RSP, RAX);
        self.asm.jump(None, again);
        self.asm.end_skip(done);
        self.asm.op_registers(MOV, RSP, R11);
        self.asm.op(Opcode::new(0x85), RAX, Rm::at(RSP, 0));
    }

    /// Takes the frame down, and lets `leave` write the last instruction.
    pub fn epilogue(&mut self, leave: impl FnOnce(&mut Self)) {
        if !self.layout.has_frame {
            return leave(self);
        }
        let (frame, Layout { size, pushed, .. }) = (&self.function.frame, self.layout);
        if frame.is_dynamic || frame.forced_align.is_some() {
            self.asm.op(LEA, RSP, Rm::at(RBP, -pushed));
        } else if size != pushed {
            // Taking it from `rbp` would wait for the last callee to have loaded that.
            self.asm.alu_with(ADD, Mode::I64, Rm::Register(RSP), size - pushed);
        }
        for register in
            (0..16).rev().filter(|register| self.allocation.used_callee_saved >> register & 1 != 0)
        {
            self.asm.op_plus_register(Opcode::new(0x58), register);
        }
        self.asm.bytes(&[0x5d]);
        // Remember the rules, say that only the return address is left, and bring them back.
        self.describe(&[0x0a, 0x0c, 7, 8]);
        leave(self);
        self.describe(&[0x0b]);
    }

    pub fn stack(&mut self, it: &Instruction) {
        let work = self.work(it.result, RAX);
        match it.op {
            Op::StackAllocate => {
                let size = self.rm(it.inputs[0], RAX);
                self.asm.op_registers(MOV, R11, RSP);
                self.asm.op(Opcode::new(0x2b).wide(), R11, size);
                if let Some(align) = self.function.frame.forced_align {
                    self.asm.alu_with(AND, it.mode, Rm::Register(R11), -(align.bytes() as i32));
                }
                self.lower_stack_to_r11();
                self.asm.op(LEA, work, Rm::at(RSP, self.layout.outgoing));
            }
            Op::StackRestore => return self.fetch(RSP, self.location(it.inputs[0])),
            Op::StackSave => self.fetch(work, Location::Register(RSP)),
            Op::FrameAddress => self.fetch(work, Location::Register(RBP)),
            _ => unreachable!("it is an operation on the stack"),
        }
        self.put(it.result, work);
    }
}
