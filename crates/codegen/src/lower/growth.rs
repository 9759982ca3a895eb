//! Keeping the low form in proportion to the module, and asking for its memory first.
//!
//! Wide vectors, aggregates and shared constants multiply a function's size. A *size* here counts temps, instructions and
//! copies together.

use jitcore_ir::{Error, Function, Meter, Module, Result};

/// The size of all of a module's functions may be this, and `SIZE_PER_OPERAND` for each instruction and operand.
const FREE_SIZE: usize = 1 << 21;
const SIZE_PER_OPERAND: usize = 32;
/// One function's, which keeps its numbers and its code's offsets within 31 bits.
const LARGEST_SIZE: usize = 1 << 26;
/// What all the steps from analysis to encoding keep.
const BYTES_PER_SIZE: usize = 64;
/// Instructions on scalars are not checked one by one, and seldom come to more than this.
const USUAL_SIZE_PER_OPERAND: usize = 2;
const SIZE_PER_BLOCK: usize = 3;

pub struct Growth {
    size_left: usize,
    /// The function may grow this far with no further check.
    allowed: usize,
    meter: Meter,
}

impl Growth {
    pub fn new(module: &Module) -> Self {
        let size_left = FREE_SIZE + SIZE_PER_OPERAND * (module.instructions.len() + module.operands.len());
        Self { size_left, allowed: 0, meter: Meter::default() }
    }

    pub fn begin(&mut self, module: &Module, function: &Function) -> Result<()> {
        let operands = function.instructions.len() + module.operand_count(function);
        self.allow(USUAL_SIZE_PER_OPERAND * operands + SIZE_PER_BLOCK * function.blocks.len())
    }

    #[inline]
    pub fn check(&mut self, size: usize) -> Result<()> {
        if size <= self.allowed { Ok(()) } else { self.grow(size) }
    }

    pub fn end(&mut self, size: usize) -> Result<()> {
        self.check(size).map(|()| self.size_left -= size)
    }

    #[inline(never)]
    fn grow(&mut self, size: usize) -> Result<()> {
        if size > LARGEST_SIZE {
            return Err(Error::declined("so large a function"));
        }
        if size > self.size_left {
            return Err(Error::declined("a module with so many large vectors or aggregates"));
        }
        self.allow(size + size / 4)
    }

    fn allow(&mut self, size: usize) -> Result<()> {
        self.allowed = size.min(self.size_left).min(LARGEST_SIZE);
        self.meter.reach(BYTES_PER_SIZE * self.allowed)
    }
}
