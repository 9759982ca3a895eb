//! A function's blocks, phis and calls, and the order of definitions and uses.

use std::cell::Cell;

use super::dominators::{Dominators, Graph};
use super::operations::{check_access, check_pure, is_int, is_literal, is_pointer, misfit};
use super::{check_attributes, require};
use crate::{
    Error, Function, Global, Instruction, Meter, Module, Op, Result, Span, Tail, Type, TypeKind, Value,
};

const NONE: u32 = u32::MAX;
/// In the checker's tables.
const BYTES_PER_BLOCK: usize = 96;
const BYTES_PER_OPERAND: usize = 16;

#[derive(Default)]
pub struct FunctionChecker {
    graph: Graph,
    dominators: Dominators,
    /// They are found on demand, since unoptimised code seldom needs them.
    has_dominators: bool,
    /// By instruction.
    blocks: Vec<u32>,
    /// By block: for the phi being checked, how many edges it has yet to list, and the value that it gave.
    edges: Vec<(u32, Option<Value>)>,
    cases: Vec<u64>,
    /// By block: its invoke's normal edge is known to be the only way into the block that it leads to.
    is_only_entry: Vec<Cell<bool>>,
    meter: Meter,
}

/// The function being checked.
#[derive(Clone, Copy)]
struct Context<'a> {
    module: &'a Module,
    function: &'a Function,
    body: &'a [Instruction],
    result: Type,
}

impl Context<'_> {
    #[inline(always)]
    fn type_of(&self, value: Value) -> Type {
        self.module.type_of(self.body, value)
    }

    fn is_landing_pad(&self, block: usize) -> bool {
        let instructions = &self.body[self.module[self.function.blocks][block].range()];
        instructions
            .iter()
            .find(|it| it.op != Op::Phi)
            .is_some_and(|it| matches!(it.op, Op::LandingPad { .. }))
    }
}

impl FunctionChecker {
    pub fn check(&mut self, module: &Module, global: &Global, function: &Function) -> Result<()> {
        let (body, blocks) = (&module[function.instructions], &module[function.blocks]);
        let TypeKind::Function { result, .. } = module.types.kind(global.ty) else { return Ok(()) };
        let context = Context { module, function, body, result };
        self.meter.reach(
            BYTES_PER_BLOCK * blocks.len()
                + BYTES_PER_OPERAND * (body.len() + module.operand_count(function)),
        )?;
        self.graph.successor_spans.clear();
        self.graph.successors.clear();
        self.blocks.clear();
        self.blocks.resize(blocks[0].start as usize, 0);
        for (number, block) in (0..).zip(blocks) {
            let (operands, first) =
                (&module[body[block.end as usize - 1].operands], self.graph.successors.len());
            self.graph
                .successors
                .extend(operands.iter().filter_map(|it| it.as_block()).map(|block| block as u32));
            self.graph.successor_spans.push(Span::since(first, &self.graph.successors));
            self.blocks.resize(block.end as usize, number);
        }
        self.graph.find_predecessors();
        require(self.graph.predecessors(0).is_empty(), "nothing may branch to a function's first block")?;
        self.has_dominators = false;
        self.is_only_entry.clear();
        self.is_only_entry.resize(blocks.len(), Cell::new(false));
        self.edges.clear();
        self.edges.resize(blocks.len(), (0, None));

        for (number, block) in blocks.iter().enumerate() {
            for index in block.range() {
                let offset = || module.offsets.get(function.instructions.range().start + index).copied();
                self.instruction(context, number, block.start as usize, index)
                    .map_err(|error| error.at(offset()))?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn instruction(&mut self, context: Context<'_>, block: usize, start: usize, index: usize) -> Result<()> {
        let (Context { module, body, .. }, Instruction { op, ty, operands }) = (context, context.body[index]);
        let operands = &module[operands];
        let follows_only_phis = || index == start || body[index - 1].op == Op::Phi;
        match op {
            Op::Phi => {
                require(follows_only_phis(), "phis must come first in their block")?;
                return self.phi(context, block, ty, operands);
            }
            Op::Load(_)
            | Op::Store(_)
            | Op::Alloca { .. }
            | Op::Fence { .. }
            | Op::CompareExchange(_)
            | Op::AtomicUpdate(..)
            | Op::VariadicArgument => check_access(module, body, op, ty, operands)?,
            Op::Call(call) => check_call(context, index, call, operands)?,
            Op::LandingPad { is_cleanup } => {
                require(follows_only_phis(), "only phis may come before a landingpad")?;
                self.landing_pad(context, block, is_cleanup, operands)?;
            }
            _ if op.is_terminator() => self.terminator(context, index, operands)?,
            _ => check_pure(module, body, op, ty, operands)?,
        }
        for operand in operands {
            if let Some(used) = operand.as_local().filter(|used| !(start..index).contains(used)) {
                let is_defined = self.blocks[used] as usize != block
                    || used < index
                    || !self.dominators().is_reached(block);
                require(is_defined && self.is_available(context, used, block), NOT_DOMINATED)?;
            }
        }
        Ok(())
    }

    /// Whether an instruction has run whenever `block` does. An invoke's result exists only along its normal edge.
    #[inline(always)]
    fn is_available(&mut self, context: Context<'_>, used: usize, block: usize) -> bool {
        let home = self.blocks[used] as usize;
        let is_plain = (home == 0 || home == block) && !matches!(context.body[used].op, Op::Invoke(_));
        is_plain || self.is_dominated(context, used, block)
    }

    fn dominators(&mut self) -> &Dominators {
        if !std::mem::replace(&mut self.has_dominators, true) {
            self.dominators.find(&self.graph);
        }
        &self.dominators
    }

    fn is_dominated(&mut self, context: Context<'_>, used: usize, block: usize) -> bool {
        let (home, instruction) = (self.blocks[used] as usize, &context.body[used]);
        if !self.dominators().dominates(home, block) {
            return false;
        }
        let (Op::Invoke(_), &[.., normal, _]) = (instruction.op, &context.module[instruction.operands])
        else {
            return true;
        };
        let is_later = |&other: &u32| {
            other as usize == home || self.dominators.dominates(normal.index(), other as usize)
        };
        if !self.dominators.is_reached(block) {
            return true;
        }
        let known = &self.is_only_entry[home];
        known.set(known.get() || self.graph.predecessors(normal.index()).iter().all(is_later));
        known.get() && self.dominators.dominates(normal.index(), block)
    }

    fn phi(&mut self, context: Context<'_>, block: usize, ty: Type, operands: &[Value]) -> Result<()> {
        const ONE_EACH: &str = "a phi must have one entry for each edge into its block";
        let (module, predecessors) = (context.module, self.graph.predecessors(block));
        require(module.types.is_sized(ty), "a phi's type must have a size")?;
        require(operands.len() == 2 * predecessors.len(), ONE_EACH)?;
        for &predecessor in predecessors {
            self.edges[predecessor as usize] = (self.edges[predecessor as usize].0 + 1, None);
        }
        for &[value, from] in operands.as_chunks().0 {
            let from = from.as_block().unwrap_or(NONE as usize);
            let (count, earlier) = self
                .edges
                .get_mut(from)
                .filter(|edge| edge.0 != 0)
                .ok_or_else(|| Error::invalid(ONE_EACH))?;
            *count -= 1;
            require(context.type_of(value) == ty, "a phi's values must have its type")?;
            let agrees = earlier.replace(value).is_none_or(|earlier| may_be_equal(module, earlier, value));
            require(agrees, "a phi must have one value for all the edges from one block")?;
            let Some(used) = value.as_local() else { continue };
            let instruction = &context.body[used];
            let is_on_its_edge = matches!((instruction.op, &module[instruction.operands]), (Op::Invoke(_), &[.., normal, _])
                if self.blocks[used] as usize == from && normal.index() == block);
            require(is_on_its_edge || self.is_available(context, used, from), NOT_DOMINATED)?;
        }
        Ok(())
    }

    fn landing_pad(
        &self,
        context: Context<'_>,
        block: usize,
        is_cleanup: bool,
        clauses: &[Value],
    ) -> Result<()> {
        let module = context.module;
        require(context.function.personality.is_some(), "a function with a landingpad needs a personality")?;
        require(is_cleanup || !clauses.is_empty(), "a landingpad needs a clause, or to be a cleanup")?;
        for &clause in clauses {
            let ty = context.type_of(clause);
            let is_type_or_filter =
                is_pointer(module, ty) || matches!(module.types.kind(ty), TypeKind::Array { .. });
            require(
                clause.as_local().is_none() && is_type_or_filter,
                "a clause must be a constant pointer or array",
            )?;
        }
        let unwinds_here = |&predecessor: &u32| {
            let terminator =
                &context.body[module[context.function.blocks][predecessor as usize].end as usize - 1];
            matches!((terminator.op, &module[terminator.operands]), (Op::Invoke(_), &[.., normal, _]) if normal.index() != block)
        };
        require(
            self.graph.predecessors(block).iter().all(unwinds_here),
            "only an invoke's unwinding may enter a landingpad",
        )
    }

    #[inline]
    fn terminator(&mut self, context: Context<'_>, index: usize, operands: &[Value]) -> Result<()> {
        let (Context { module, body, result, .. }, Instruction { op, ty, .. }) =
            (context, context.body[index]);
        let are_blocks = |values: &[Value]| values.iter().all(|value| value.as_block().is_some());
        let fits = match (op, operands) {
            (Op::Jump, [_]) => are_blocks(operands),
            (Op::Branch, &[truth, _, _]) => context.type_of(truth) == Type::I1 && are_blocks(&operands[1..]),
            (Op::Return, [] | [_]) => {
                if operands.first().map_or(Type::VOID, |&value| context.type_of(value)) != result {
                    let ty = module.types.name(result);
                    return Err(Error::invalid(format_args!(
                        "value doesn't match function result type '{ty}'"
                    )));
                }
                true
            }
            (Op::Switch, &[value, default, ref cases @ ..]) => {
                let (ty, (cases, rest)) = (context.type_of(value), cases.as_chunks());
                self.cases.clear();
                self.cases.extend(cases.iter().filter_map(|&[case, _]| module.bits_of(case)));
                self.cases.sort_unstable();
                require(
                    self.cases.windows(2).all(|pair| pair[0] != pair[1]),
                    "a switch has two cases of one value",
                )?;
                let is_case = |&[case, block]: &[Value; 2]| {
                    context.type_of(case) == ty && is_literal(module, case) && are_blocks(&[block])
                };
                let are_plain = self.cases.len() == cases.len() || module.types.bits(ty) > 64;
                is_int(module, ty)
                    && are_blocks(&[default])
                    && rest.is_empty()
                    && are_plain
                    && cases.iter().all(is_case)
            }
            (Op::IndirectBranch, &[address, ref blocks @ ..]) => {
                is_pointer(module, context.type_of(address)) && are_blocks(blocks)
            }
            (Op::Invoke(call), &[ref call_operands @ .., normal, unwind])
                if are_blocks(&[normal, unwind]) =>
            {
                require(context.is_landing_pad(unwind.index()), "an invoke must unwind to a landingpad")?;
                return check_call(context, index, call, call_operands);
            }
            (Op::Resume, &[exception]) => module.types.is_sized(context.type_of(exception)),
            (Op::Unreachable, []) => true,
            _ => false,
        };
        if fits && ty == Type::VOID { Ok(()) } else { Err(misfit(module, body, op, ty, operands)) }
    }
}

const NOT_DOMINATED: &str = "a value is used where its definition does not dominate it";

/// Text gives each mention of a constant a number of its own.
fn may_be_equal(module: &Module, a: Value, b: Value) -> bool {
    a == b || a.as_local().or(b.as_local()).is_none() && module.bits_of(a) == module.bits_of(b)
}

#[inline]
fn check_call(context: Context<'_>, index: usize, call: u32, operands: &[Value]) -> Result<()> {
    let (Context { module, body, .. }, call) = (context, &context.module.calls[call as usize]);
    let (ty, arguments) = (body[index].ty, operands.get(1..).unwrap_or_default());
    require(
        operands.first().is_some_and(|&it| is_pointer(module, context.type_of(it))),
        "a callee must be a pointer",
    )?;
    let is_value = |ty| module.types.is_sized(ty) || ty == Type::METADATA || ty == Type::TOKEN;
    require(ty == Type::VOID || is_value(ty), "a call cannot give such a type")?;
    require(
        arguments.iter().all(|&argument| is_value(context.type_of(argument))),
        "an argument cannot have such a type",
    )?;
    check_attributes(module, &call.signature, |index| arguments.get(index).map(|&it| context.type_of(it)))?;
    if call.tail == Tail::Must {
        // With typed pointers, a cast may stand between.
        let is_cast = |it: &Instruction| {
            matches!(it.op, Op::Cast(_)) && it.ty == ty && module[it.operands] == [Value::local(index)]
        };
        let last = index + usize::from(body.get(index + 1).is_some_and(is_cast));
        let returns_it = body.get(last + 1).is_some_and(|next| {
            next.op == Op::Return
                && module[next.operands].iter().all(|it| it.as_local().is_none_or(|used| used == last))
        });
        let is_alike =
            ty == context.result && call.signature.convention == context.function.signature.convention;
        require(
            returns_it && is_alike,
            "a musttail call must have its caller's convention, and be followed by its return",
        )?;
    }
    Ok(())
}
