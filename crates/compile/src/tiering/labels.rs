//! Which functions with computed gotos can be compiled again.
//!
//! A block's address is good only in the code that it came from. So a function is *pinned* to its first code unless
//! its addresses stay in its own frame, and in tables that it only reads. Each tier then has its own copy of those.

use jitcore_ir::{CastOp, ConstantKind, GlobalKind, Module, Op, Value, ValueKind};

/// Addresses reach a goto within a few steps that run against the order of the text.
const MOST_ROUNDS: usize = 8;

pub struct Labels {
    /// By global.
    pub is_pinned: Vec<bool>,
    /// By global: the function whose blocks a variable lists.
    pub table_of: Vec<Option<usize>>,
}

/// Finds the function to whose blocks a constant leads.
struct Owners<'a> {
    module: &'a Module,
    counts_blocks: bool,
    table_of: &'a [Option<usize>],
    known: Vec<Option<Option<usize>>>,
}

impl<'a> Owners<'a> {
    fn new(module: &'a Module, counts_blocks: bool, table_of: &'a [Option<usize>]) -> Self {
        Self { module, counts_blocks, table_of, known: vec![None; module.constants.len()] }
    }

    /// A constant that mixes functions pins them.
    fn of(&mut self, value: Value, is_pinned: &mut [bool]) -> Option<usize> {
        let (module, index) = match value.kind() {
            ValueKind::Global(index) => return self.table_of.get(index).copied().flatten(),
            ValueKind::Constant(index) => (self.module, index),
            _ => return None,
        };
        if let Some(owner) = self.known[index] {
            return owner;
        }
        let owner = match module.constants[index].kind {
            ConstantKind::BlockAddress { function, .. } => self.counts_blocks.then_some(function as usize),
            ConstantKind::Splat(lane) => self.of(lane, is_pinned),
            ConstantKind::Aggregate(members) | ConstantKind::Expression(_, members) => {
                let mut owner = None;
                for &member in &module[members] {
                    let Some(found) = self.of(member, is_pinned) else { continue };
                    if let Some(other) = owner.replace(found).filter(|&other| other != found) {
                        (is_pinned[found], is_pinned[other]) = (true, true);
                    }
                }
                owner
            }
            _ => None,
        };
        self.known[index] = Some(owner);
        owner
    }
}

impl Labels {
    pub fn of(module: &Module) -> Self {
        let (mut is_pinned, mut table_of) =
            (vec![false; module.globals.len()], vec![None; module.globals.len()]);
        if !module.constants.iter().any(|it| matches!(it.kind, ConstantKind::BlockAddress { .. })) {
            return Self { is_pinned, table_of };
        }
        let values = || {
            module.globals.iter().enumerate().filter_map(|(index, global)| match global.kind {
                GlobalKind::Variable { initializer: Some(value), .. } | GlobalKind::Alias(value) => {
                    Some((index, global, value))
                }
                _ => None,
            })
        };
        let mut blocks = Owners::new(module, true, &[]);
        for (index, global, value) in values() {
            table_of[index] = blocks.of(value, &mut is_pinned);
            if let Some(function) = table_of[index] {
                is_pinned[function] |=
                    !global.linkage.is_local() || global.is_thread_local || !global.section.is_empty();
            }
        }
        let mut tables = Owners::new(module, false, &table_of);
        for (_, _, value) in values() {
            if let Some(function) = tables.of(value, &mut is_pinned) {
                is_pinned[function] = true;
            }
        }
        let mut either = Owners::new(module, true, &table_of);
        (0..module.globals.len()).for_each(|index| follow(module, index, &mut either, &mut is_pinned));
        Self { is_pinned, table_of }
    }
}

/// Follows addresses of blocks and of their tables through one function.
fn follow(module: &Module, index: usize, owners: &mut Owners<'_>, is_pinned: &mut [bool]) {
    let GlobalKind::Function(function) = &module.globals[index].kind else { return };
    let body = &module[function.instructions];
    let mut is_marked = vec![false; body.len()];
    for _ in 0..MOST_ROUNDS {
        let mut has_changed = false;
        for (number, instruction) in body.iter().enumerate() {
            let mut has_address = false;
            for &operand in &module[instruction.operands] {
                let local = operand.as_local().filter(|&local| is_marked[local]).map(|_| index);
                let Some(owner) = local.or_else(|| owners.of(operand, is_pinned)) else { continue };
                has_address = true;
                if owner != index {
                    (is_pinned[owner], is_pinned[index]) = (true, true);
                }
            }
            match instruction.op {
                _ if !has_address => {}
                Op::IndirectBranch => {}
                Op::ElementAddress(_)
                | Op::Load(_)
                | Op::Phi
                | Op::Select
                | Op::Freeze
                | Op::Cast(CastOp::BitCast) => {
                    has_changed |= !std::mem::replace(&mut is_marked[number], true);
                }
                _ => is_pinned[index] = true,
            }
        }
        if !has_changed {
            return;
        }
    }
    is_pinned[index] = true;
}
