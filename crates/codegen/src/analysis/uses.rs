//! How each of a function's values is used.

use jitcore_ir::{Access, Flags, Function, GlobalKind, Module, Op, Ordering, Type, Value, ValueKind};

use super::Flow;

#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub count: u32,
    /// In a phi, or in another block than its own.
    pub is_used_elsewhere: bool,
    /// As something other than an address to load from, store to or index.
    pub is_used_as_value: bool,
    /// As something other than the condition of a branch or a select.
    pub is_used_as_data: bool,
    /// For an `alloca`: as something other than the address of a plain load or store of its whole type.
    pub is_used_as_memory: bool,
}

/// What a phi takes on one edge.
#[derive(Clone, Copy)]
pub struct Incoming {
    pub block: u32,
    pub phi: u32,
    pub value: Value,
    next: u32,
}

#[derive(Default)]
pub struct Uses {
    /// For each instruction.
    pub usages: Vec<Usage>,
    /// For each block, a list through `incoming`.
    first_incoming: Vec<u32>,
    incoming: Vec<Incoming>,
    /// The function calls `setjmp` or the like.
    pub calls_returns_twice: bool,
}

impl Uses {
    /// `is_hint` says whether a callee only tells the optimiser something, so that its arguments are not uses.
    pub fn analyse(
        &mut self,
        module: &Module,
        function: &Function,
        flow: &Flow,
        is_hint: impl Fn(Value) -> bool,
    ) {
        let (body, blocks) = (&module[function.instructions], &module[function.blocks]);
        self.usages.clear();
        self.usages.resize(body.len(), Usage::default());
        self.first_incoming.clear();
        self.first_incoming.resize(blocks.len(), u32::MAX);
        self.incoming.clear();
        self.calls_returns_twice = false;
        for (number, block) in blocks.iter().enumerate().filter(|(number, _)| flow.is_reached(*number)) {
            for index in block.range() {
                let instruction = &body[index];
                let operands = &module[instruction.operands];
                let is_plain = |access: Access| !access.is_volatile && access.ordering == Ordering::NotAtomic;
                // Which operand is an address or a condition, and the type that is accessed plainly.
                let (address, condition, accessed) = match instruction.op {
                    Op::Load(access) => (0, usize::MAX, is_plain(access).then_some(instruction.ty)),
                    Op::Store(access) => {
                        (1, usize::MAX, is_plain(access).then(|| module.type_of(body, operands[0])))
                    }
                    Op::ElementAddress(_) => (0, usize::MAX, None),
                    Op::Branch | Op::Select => (usize::MAX, 0, None),
                    Op::Call(_) if is_hint(operands[0]) => continue,
                    Op::Call(call) | Op::Invoke(call) => {
                        self.calls_returns_twice |= returns_twice(module, call, operands[0]);
                        (usize::MAX, usize::MAX, None)
                    }
                    Op::Phi => {
                        self.add_incoming(number as u32, index as u32, operands);
                        (usize::MAX, usize::MAX, None::<Type>)
                    }
                    _ => (usize::MAX, usize::MAX, None),
                };
                for (position, operand) in operands.iter().enumerate() {
                    let Some(used) = operand.as_local() else { continue };
                    let usage = &mut self.usages[used];
                    usage.count += 1;
                    usage.is_used_elsewhere |= !(block.start as usize..index).contains(&used);
                    usage.is_used_as_value |= position != address;
                    usage.is_used_as_data |= position != condition;
                    usage.is_used_as_memory = usage.is_used_as_memory
                        || position != address
                        || !matches!(body[used].op, Op::Alloca { allocated, .. } if Some(allocated) == accessed);
                }
            }
        }
    }

    fn add_incoming(&mut self, block: u32, phi: u32, operands: &[Value]) {
        for &[value, from] in operands.as_chunks().0 {
            let first = &mut self.first_incoming[from.index()];
            // A switch may have several edges to one block, and they agree.
            if self.incoming.get(*first as usize).is_none_or(|newest| newest.phi != phi) {
                let next = std::mem::replace(first, self.incoming.len() as u32);
                self.incoming.push(Incoming { block, phi, value, next });
            }
        }
    }

    /// What phis take from `block`. Those of one successor are together.
    #[inline]
    pub fn first_incoming(&self, block: u32) -> Option<Incoming> {
        self.incoming.get(self.first_incoming[block as usize] as usize).copied()
    }

    #[inline]
    pub fn next_incoming(&self, after: &Incoming) -> Option<Incoming> {
        self.incoming.get(after.next as usize).copied()
    }
}

/// Hand-written IR often leaves the attribute off `setjmp`, which does no harm while LLVM keeps every value in memory.
fn returns_twice(module: &Module, call: u32, callee: Value) -> bool {
    let has_flag = |attributes: u32| {
        module.function_attributes[attributes as usize].flags.contains(Flags::RETURNS_TWICE)
    };
    let is_declared_so = |index: usize| {
        let global = &module.globals[index];
        matches!(global.kind, GlobalKind::Function(function) if has_flag(function.signature.attributes))
            || matches!(
                &module[global.name],
                b"setjmp" | b"_setjmp" | b"sigsetjmp" | b"__sigsetjmp" | b"vfork"
            )
    };
    has_flag(module.calls[call as usize].signature.attributes)
        || matches!(callee.kind(), ValueKind::Global(index) if is_declared_so(index))
}
