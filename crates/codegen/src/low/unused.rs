//! Dropping the vector operations that nothing uses, as when one instruction has replaced several.

use super::{Builder, Op, Temp, VectorOp};

impl Builder<'_> {
    /// A result comes before its uses, except in an edge's copies. So one pass backwards finds whole chains.
    #[cold]
    pub fn drop_unused_vectors(&mut self) {
        let function = &mut self.function;
        let mut is_used = vec![false; function.locations.len()];
        function.copies.iter().for_each(|copy| is_used[copy.from.index()] = true);
        function.passed.iter().for_each(|part| is_used[part.temp.index()] = true);
        for it in function.instructions.iter_mut().rev() {
            if let Op::Vector(op) | Op::WideVector(op) = it.op
                && !matches!(
                    op,
                    VectorOp::Load | VectorOp::Store | VectorOp::MaskedLoad | VectorOp::MaskedStore
                )
                && !is_used[it.result.index()]
            {
                (it.op, it.result, it.inputs, it.extra) = (Op::Move, Temp::NONE, [Temp::NONE; 3], 0);
            }
            it.inputs.iter().for_each(|input| is_used[input.index()] = true);
        }
    }
}
