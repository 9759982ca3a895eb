//! Jumps, calls and returns.

use jitcore_ir::Span;
use object::elf;

use super::assembler::*;
use super::avx::VZEROUPPER;
use super::encoder::{Encoder, LEA, MOV, MOV_TO, MOVAPS};
use super::frame::members;
use super::integers::{BELOW, CMP, EQUAL, PARITY, SUB, Test};
use super::moves::is_in_place;
use crate::cpu::{CallSite, Passed, Place, Role};
use crate::low::{Call, Case, Class, Condition, Edge, Instruction, Location, Mode, Op, Temp};
use crate::symbols::Symbol;

/// Fewer cases than this are compared one by one.
const FEWEST_IN_TABLE: usize = 4;
/// A table may have this many entries for each case.
const SPARSEST: u64 = 8;

/// The code of an edge that has work to do.
pub struct Deferred {
    label: u32,
    edge: Edge,
    /// For a landing pad, the registers that were saved around the call.
    saved: Option<u64>,
}

impl<'a> Encoder<'a> {
    pub fn label(&mut self, block: usize) {
        self.block = block;
        if self.function.blocks[block].is_loop_header {
            self.asm.align_loop();
        }
        self.asm.bind(block as u32);
        if self.function.blocks[block].is_loop_header {
            self.tick_in_loop();
        }
    }

    #[inline]
    pub fn edges(&self) -> &'a [Edge] {
        self.function.blocks[self.block].edges.of(&self.function.edges)
    }

    #[inline]
    fn is_next(&self, edge: Edge) -> bool {
        self.function.blocks[edge.block as usize].start == self.function.blocks[self.block].end
    }

    #[inline]
    fn is_bare(&self, edge: Edge) -> bool {
        let copies = edge.copies.of(&self.function.copies);
        copies.iter().all(|copy| is_in_place(self.location(copy.to), self.location(copy.from)))
    }

    /// `is_last` says that no more of the block follows.
    #[inline]
    pub fn take_edge(&mut self, edge: Edge, is_last: bool) {
        for copy in edge.copies.of(&self.function.copies) {
            self.add_move(self.location(copy.to), self.location(copy.from));
        }
        self.make_moves(R11);
        if !(is_last && self.is_next(edge)) {
            self.asm.jump(None, edge.block);
        }
    }

    /// A label that takes the edge.
    fn label_for(&mut self, edge: Edge) -> u32 {
        if self.is_bare(edge) {
            return edge.block;
        }
        let label = self.asm.new_label();
        self.deferred.push(Deferred { label, edge, saved: None });
        label
    }

    #[inline]
    fn jump_if(&mut self, test: Test, label: u32) {
        if test.needs_both() {
            let unordered = self.asm.skip_if(PARITY);
            self.asm.jump(Some(EQUAL), label);
            self.asm.end_skip(unordered);
        } else {
            test.codes().for_each(|code| self.asm.jump(Some(code), label));
        }
    }

    pub fn branch(&mut self, condition: Condition) {
        let (mut test, mut taken, mut other) = (Test::of(condition), self.edges()[0], self.edges()[1]);
        let frequency = |edge: Edge| self.function.blocks[edge.block as usize].frequency;
        if self.is_next(taken) || !self.is_next(other) && frequency(other) > frequency(taken) {
            (test, taken, other) = (test.opposite(), other, taken);
        }
        let is_backward =
            self.function.blocks[taken.block as usize].start <= self.function.blocks[self.block].start;
        if is_backward && !self.is_bare(taken) {
            // A loop's copies stay in line, so that a trip takes one jump.
            let exit = self.asm.new_label();
            self.jump_if(test.opposite(), exit);
            self.take_edge(taken, false);
            self.asm.bind(exit);
        } else {
            let label = self.label_for(taken);
            self.jump_if(test, label);
        }
        self.take_edge(other, true);
    }

    pub fn switch(&mut self, it: &Instruction) {
        let labels: Vec<u32> = self.edges().iter().map(|&edge| self.label_for(edge)).collect();
        self.fetch(RAX, self.location(it.inputs[0]));
        self.search(self.function.switches[it.extra as usize].of(&self.function.cases), &labels);
    }

    /// Jumps to the case whose value is in `rax`, by halving the cases until they are few or dense.
    fn search(&mut self, cases: &[Case], labels: &[u32]) {
        if cases.len() < FEWEST_IN_TABLE {
            for &(value, edge) in cases {
                self.rax_with(CMP, value);
                self.asm.jump(Some(EQUAL), labels[edge as usize]);
            }
            return self.asm.jump(None, labels[0]);
        }
        let (lowest, highest) = (cases[0].0, cases[cases.len() - 1].0);
        if highest - lowest >= SPARSEST * cases.len() as u64 {
            let ((lower, upper), below) = (cases.split_at(cases.len() / 2), self.asm.new_label());
            self.rax_with(CMP, upper[0].0);
            self.asm.jump(Some(BELOW), below);
            self.search(upper, labels);
            self.asm.bind(below);
            return self.search(lower, labels);
        }
        if lowest != 0 {
            self.rax_with(SUB, lowest);
        }
        self.rax_with(CMP, highest - lowest + 1);
        self.asm.jump(Some(BELOW ^ 1), labels[0]);

        let constants = &mut self.asm.out.constants;
        let table = constants.len();
        (lowest..=highest).for_each(|_| constants.extend_from_slice(&labels[0].to_le_bytes()));
        for &(value, edge) in cases {
            constants[table..].as_chunks_mut().0[(value - lowest) as usize] =
                labels[edge as usize].to_le_bytes();
        }
        self.table_entries.push(table..constants.len());
        // An entry is an offset from the function's start, so it needs no relocation.
        self.asm.op(LEA, R11, Rm::Constant(table as i32));
        self.asm.op(Opcode::new(0x8b), RAX, Rm::Memory { base: R11, index: RAX, shift: 2, offset: 0 });
        self.asm.bytes(&[0x4c, 0x8d, 0x1d]);
        self.asm.put((self.asm.position() + 4).wrapping_neg().into(), 4);
        self.asm.bytes(&[0x4c, 0x01, 0xd8, 0xff, 0xe0]);
    }

    fn rax_with(&mut self, operation: u8, number: u64) {
        match i32::try_from(number as i64) {
            Ok(small) => self.asm.alu_with(operation, Mode::I64, Rm::Register(RAX), small),
            Err(_) => {
                self.asm.load_number(R11, number as i64);
                self.asm.op_registers(Opcode::sized(u32::from(operation) << 3 | 3, Mode::I64), RAX, R11);
            }
        }
    }

    fn save_slot(&self, register: u8) -> Location {
        let class = if register < XMM0 { Class::Int } else { Class::Vector };
        Location::Spill(class, self.allocation.save_slots[usize::from(register)])
    }

    /// Saves what lives across the call at `position` in registers that the callee may change, and gives their set.
    #[inline]
    fn save_around(&mut self, position: usize, results: impl Iterator<Item = Temp>) -> u64 {
        let mut saved = self.allocation.live_after(self.block, position) & !super::DESCRIPTION.callee_saved;
        for result in results {
            saved &= !(1 << self.work(result, RAX));
        }
        members(saved)
            .for_each(|register| self.transfer(self.save_slot(register), Location::Register(register)));
        saved
    }

    #[inline]
    fn restore(&mut self, saved: u64) {
        members(saved).for_each(|register| self.fetch(register, self.save_slot(register)));
    }

    /// Puts each part in its register. `spare` is as for `make_moves`.
    fn send(&mut self, parts: Span<Passed>, spare: u8) {
        for part in parts.of(&self.function.passed).iter().rev() {
            match part.place {
                _ if matches!(part.role, Role::WideVector { .. }) => {}
                Place::Register(register) => {
                    self.add_move(Location::Register(register), self.location(part.temp))
                }
                _ => self.push_x87(part.temp, part.mode),
            }
        }
        self.make_moves(spare);
        if self.function.frame.has_wide_parts {
            self.asm.bytes(&VZEROUPPER);
        }
        if self.has_wide(parts) {
            self.send_wide(parts.of(&self.function.passed));
        }
    }

    pub fn receive(&mut self, call: &Call) {
        let parts = call.results.of(&self.function.passed);
        if self.has_wide(call.arguments) || self.has_wide(call.results) {
            self.receive_wide(parts);
        }
        for part in parts.iter().filter(|part| !matches!(part.role, Role::WideVector { .. })) {
            if let Place::Register(register) = part.place {
                self.add_move(self.location(part.temp), Location::Register(register));
            }
        }
        self.make_moves(R11);
        parts
            .iter()
            .filter(|part| part.place == Place::FloatStack)
            .for_each(|part| self.pop_x87(part.temp, part.mode));
    }

    /// Puts the arguments in place. Gives the callee's symbol, or else leaves its address in `r11`.
    fn prepare_call(&mut self, it: &Instruction) -> Option<Symbol> {
        let call = &self.function.calls[it.extra as usize];
        let symbol = match self.location(it.inputs[0]) {
            Location::Near(symbol, 0) | Location::Far(symbol) => Some(symbol),
            other => {
                self.fetch(R11, other);
                None
            }
        };
        self.send(call.arguments, RAX);
        if let Some(count) = call.variadic_vectors {
            self.asm.load_number(RAX, count.into());
        }
        symbol
    }

    /// `direct` and `indirect` are the opcodes of a call or of a jump.
    fn go_to(&mut self, symbol: Option<Symbol>, direct: u8, indirect: u8) {
        if symbol.is_none() {
            return self.asm.op_registers(Opcode::new(0xff), indirect, R11);
        }
        self.asm.bytes(&[direct]);
        self.asm.relocated_field(elf::R_X86_64_PLT32, symbol, 0);
    }

    pub fn call(&mut self, position: usize, it: &Instruction) {
        let call = &self.function.calls[it.extra as usize];
        let saved =
            self.save_around(position, call.results.of(&self.function.passed).iter().map(|part| part.temp));
        let symbol = self.prepare_call(it);
        let start = self.asm.position();
        self.go_to(symbol, 0xe8, 2);
        let end = self.asm.position();
        self.receive(call);
        self.restore(saved);
        if let Some(pad) = call.pad {
            let landing = self.asm.new_label();
            self.asm.out.call_sites.push(CallSite { start, end, landing, pad });
            self.deferred.push(Deferred { label: landing, edge: self.edges()[1], saved: Some(saved) });
            self.take_edge(self.edges()[0], true);
        }
    }

    /// The general-dynamic sequence, with the padding that lets a linker rewrite it.
    pub fn thread_address(&mut self, position: usize, it: &Instruction) {
        let saved = self.save_around(position, [it.result].into_iter());
        let (Location::Near(finder, _) | Location::Far(finder)) = self.location(it.inputs[0]) else {
            unreachable!("the input is `__tls_get_addr`")
        };
        self.asm.bytes(&[0x66, 0x48, 0x8d, 0x3d]);
        self.asm.relocated_field(elf::R_X86_64_TLSGD, Some(Symbol(it.extra as u32)), 0);
        self.asm.bytes(&[0x66, 0x66, 0x48]);
        self.go_to(Some(finder), 0xe8, 2);
        self.put(it.result, RAX);
        self.restore(saved);
    }

    pub fn leave(&mut self, it: &Instruction) {
        if it.op == Op::TailCall {
            let symbol = self.prepare_call(it);
            return self.epilogue(|encoder| encoder.go_to(symbol, 0xe9, 4));
        }
        let results = self.function.calls[it.extra as usize].arguments;
        self.send(results, R11);
        if self.function.frame.preserves_all {
            let set =
                |part: &Passed| if let Place::Register(register) = part.place { 1 << register } else { 0 };
            self.move_preserved([MOV, MOVAPS], results.of(&self.function.passed).iter().map(set).sum());
        }
        self.epilogue(|encoder| encoder.asm.bytes(&[0xc3]));
    }

    pub fn finish(&mut self) {
        for Deferred { label, edge, saved } in std::mem::take(&mut self.deferred) {
            self.asm.bind(label);
            if let (Some(saved), Location::Frame(area, offset)) =
                (saved, self.location(self.function.frame.exception))
            {
                self.asm.op(MOV_TO, RAX, self.layout.address(area, offset));
                self.asm.op(MOV_TO, RDX, self.layout.address(area, offset + 8));
                self.restore(saved);
            }
            self.take_edge(edge, false);
        }
        self.asm.resolve_jumps();
        let out = &mut *self.asm.out;
        for table in self.table_entries.drain(..) {
            for entry in out.constants[table].as_chunks_mut().0 {
                *entry = out.labels[u32::from_le_bytes(*entry) as usize].to_le_bytes();
            }
        }
    }
}
