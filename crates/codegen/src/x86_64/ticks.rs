//! The entry jump and the ticks that [`crate::tiering`] describes. The handler gets the table in `r11`.

use super::assembler::*;
use super::encoder::{Encoder, LEA};
use super::integers::CMP;
use crate::low::Mode;
use crate::symbols::Symbol;
use crate::tiering::{COUNT, HANDLER};

const LESS_OR_EQUAL: u8 = 14;
const GREATER: u8 = 15;
const INDIRECT: Opcode = Opcode::new(0xff);

fn word(table: Symbol, number: usize) -> Rm {
    Rm::Symbol(table, 8 * number as i32)
}

impl Encoder<'_> {
    /// This tick stays in line, since the unwind rules after the last block assume a frame.
    pub fn replaceable_entry(&mut self) {
        let Some((table, slot)) = self.function.slot else { return };
        self.asm.op(INDIRECT, 4, word(table, slot));
        self.asm.alu_with(CMP, Mode::I32, word(table, COUNT), 0);
        let skip = self.asm.skip_if(LESS_OR_EQUAL);
        self.call_handler(table);
        self.asm.end_skip(skip);
    }

    /// A loop that has stopped counting pays for a load and an untaken branch.
    #[inline]
    pub fn tick_in_loop(&mut self) {
        let Some((table, _)) = self.function.slot else { return };
        let (away, back) = (self.asm.new_label(), self.asm.new_label());
        self.asm.alu_with(CMP, Mode::I32, word(table, COUNT), 0);
        self.asm.jump(Some(GREATER), away);
        self.asm.bind(back);
        self.ticks.push((table, away, back));
    }

    pub fn finish_ticks(&mut self) {
        while let Some((table, away, back)) = self.ticks.pop() {
            self.asm.bind(away);
            self.call_handler(table);
            self.asm.jump(None, back);
        }
    }

    fn call_handler(&mut self, table: Symbol) {
        self.asm.op(LEA, R11, word(table, 0));
        self.asm.op(INDIRECT, 2, Rm::at(R11, 8 * HANDLER as i32));
    }
}
