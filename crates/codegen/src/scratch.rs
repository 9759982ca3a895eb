//! Working arrays that a thread keeps from one small module to the next. Allocating them anew would be a third of the
//! work on such a module.

use std::cell::Cell;

use crate::allocate::Allocator;
use crate::cpu::MachineCode;
use crate::lower::Arrays;

/// Arrays are given back after a module with more instructions, operands or temps than this.
const LARGEST_KEPT: usize = 2048;

#[derive(Default)]
pub struct Scratch {
    pub arrays: Arrays,
    pub allocator: Allocator,
    pub code: MachineCode,
}

thread_local! {
    static KEPT: Cell<Option<Box<Scratch>>> = const { Cell::new(None) };
}

impl Scratch {
    pub fn take() -> Box<Self> {
        KEPT.try_with(Cell::take).ok().flatten().unwrap_or_default()
    }

    /// Only for one that has served a whole module, so that every array is as the next function expects it.
    pub fn keep(self: Box<Self>, module: &jitcore_ir::Module) {
        let sizes = [
            module.instructions.len(),
            module.operands.len(),
            self.arrays.temps(),
            self.code.code.capacity() / 8,
        ];
        if sizes.into_iter().all(|size| size <= LARGEST_KEPT) {
            KEPT.try_with(|kept| kept.set(Some(self))).ok();
        }
    }
}
