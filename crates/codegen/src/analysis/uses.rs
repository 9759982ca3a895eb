//! How each of a function's values is used.

use std::ops::Range;

use jitcore_ir::{
    Access, Flags, Function, GlobalKind, Instruction, Module, Op, Ordering, Type, Value, ValueKind,
};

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
    /// As the address of a store: never, once, or more often.
    pub stores: u8,
}

/// What a phi takes on one edge.
#[derive(Clone, Copy)]
pub struct Incoming {
    pub block: u32,
    pub phi: u32,
    pub value: Value,
    next: u32,
}

/// Which of an instruction's operands is an address or a condition, and the type that is accessed plainly.
struct Roles {
    address: usize,
    condition: usize,
    accessed: Option<Type>,
}

impl Roles {
    const NONE: Self = Self { address: usize::MAX, condition: usize::MAX, accessed: None };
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
        // Only a phi can come before what it uses. So once those are counted, going backwards meets each value after
        // all its uses, and what only dead instructions use is dead too.
        for (number, block) in blocks.iter().enumerate().filter(|(number, _)| flow.is_reached(*number)) {
            for index in block.range().take_while(|&index| matches!(body[index].op, Op::Phi)) {
                let operands = &module[body[index].operands];
                self.add_incoming(number as u32, index as u32, operands);
                self.count(body, operands, 0..0, Roles::NONE);
            }
        }
        for block in flow.order.iter().rev().map(|&number| &blocks[number as usize]) {
            for index in block.range().rev() {
                let instruction = &body[index];
                if self.is_dead(index, instruction.op) {
                    continue;
                }
                let operands = &module[instruction.operands];
                let access = |address, ty| Roles { address, accessed: ty, ..Roles::NONE };
                let roles = match instruction.op {
                    Op::Load(it) => access(0, is_plain(it).then_some(instruction.ty)),
                    Op::Store(it) => {
                        if let Some(address) = operands[1].as_local() {
                            self.usages[address].stores = self.usages[address].stores.saturating_add(1);
                        }
                        access(1, is_plain(it).then(|| module.type_of(body, operands[0])))
                    }
                    Op::ElementAddress(_) => access(0, None),
                    Op::Branch | Op::Select => Roles { condition: 0, ..Roles::NONE },
                    Op::Call(_) if is_hint(operands[0]) => continue,
                    Op::Call(call) | Op::Invoke(call) => {
                        self.calls_returns_twice |= returns_twice(module, call, operands[0]);
                        Roles::NONE
                    }
                    Op::Phi => break,
                    _ => Roles::NONE,
                };
                self.count(body, operands, block.start as usize..index, roles);
            }
        }
    }

    /// Whether the instruction has no effect and no use. As in LLVM, a dead load must not be made: PostgreSQL writes
    /// some whose address is null.
    #[inline(always)]
    pub fn is_dead(&self, index: usize, op: Op) -> bool {
        self.usages[index].count == 0
            && match op {
                Op::Load(access) => is_plain(access),
                Op::Store(_) | Op::Fence { .. } | Op::CompareExchange(_) | Op::AtomicUpdate(..) => false,
                Op::Call(_) | Op::Phi | Op::Alloca { .. } | Op::VariadicArgument | Op::LandingPad { .. } => {
                    false
                }
                _ => !op.is_terminator(),
            }
    }

    /// `nearby` are the instructions before the user in its block.
    #[inline(always)]
    fn count(&mut self, body: &[Instruction], operands: &[Value], nearby: Range<usize>, roles: Roles) {
        let Roles { address, condition, accessed } = roles;
        for (position, operand) in operands.iter().enumerate() {
            let Some(used) = operand.as_local() else { continue };
            let usage = &mut self.usages[used];
            usage.count += 1;
            usage.is_used_elsewhere |= !nearby.contains(&used);
            usage.is_used_as_value |= position != address;
            usage.is_used_as_data |= position != condition;
            usage.is_used_as_memory = usage.is_used_as_memory
                || position != address
                || !matches!(body[used].op, Op::Alloca { allocated, .. } if Some(allocated) == accessed);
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

fn is_plain(access: Access) -> bool {
    !access.is_volatile && access.ordering == Ordering::NotAtomic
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
