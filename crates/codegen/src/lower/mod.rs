//! From IR to the low form.
//!
//! A value becomes its *parts*: the temps that hold it, in the order of its scalars. Addresses and comparisons are put
//! off until they are used, so that they can fold into a load or a branch. A stack variable that is only loaded and
//! stored becomes a temp.

mod atomics;
mod calls;
mod constants;
mod control;
mod entry;
mod float_intrinsics;
mod growth;
mod intrinsic_table;
mod intrinsics;
mod memory;
mod numeric_intrinsics;
mod parts;
mod scalars;
mod vectors;

use std::mem::swap;
use std::ops::ControlFlow;

use jitcore_ir::{
    self as ir, Function, Global, Instruction, Module, Op, Result, Span, Type, Value, ValueKind,
};

use self::control::Edges;
use self::entry::Entry;
use self::growth::Growth;
use self::intrinsic_table::Intrinsic;
use self::parts::Parts;
use crate::Target;
use crate::analysis::{Flow, Uses};
use crate::cpu::{Cpu, Features};
use crate::low::{Address, Block, Builder, Temp};

/// What an instruction has become.
#[derive(Clone, Copy)]
enum Lowered {
    /// Not reached yet, or put off until its one use.
    Pending,
    One(Temp),
    Parts(Span<Temp>),
    Address(Address),
    /// An `alloca` that lives in this temp.
    Variable(Temp),
    /// Such an `alloca` whose only store was of this value, in the first block.
    Fixed(Temp),
    Loose(vectors::Loose),
}

pub struct Lowering<'a> {
    module: &'a Module,
    target: Target<'a>,
    pub builder: Builder<'a>,
    /// By global. Empty if the module has none.
    intrinsics: Vec<Option<Intrinsic>>,
    /// By type, once they are needed. 0 until then, and otherwise one more than the count.
    part_counts: Vec<u32>,
    /// By set of function attributes, once they are needed.
    features: Vec<Option<Features>>,

    pub function: Function,
    pub body: &'a [Instruction],
    blocks: &'a [ir::Block],
    flow: Flow,
    uses: Uses,
    values: Vec<Lowered>,
    parts: Vec<Temp>,
    entry: Entry,
    edges: Edges,
    /// The block of the IR that is being lowered.
    block: u32,
    /// Of the constant expression that is being lowered.
    constant_depth: u32,
    growth: Growth,
    /// The types that landing pads name. A selector is a place in this, from 1.
    pub type_infos: crate::object::TypeInfos,
}

/// The arrays of a [`Lowering`] that hold nothing between functions.
#[derive(Default)]
pub struct Arrays {
    function: crate::low::Function,
    clean_bits: Vec<u8>,
    flow: Flow,
    uses: Uses,
    values: Vec<Lowered>,
    parts: Vec<Temp>,
    edges: Edges,
}

impl Arrays {
    pub fn temps(&self) -> usize {
        self.function.locations.capacity()
    }
}

impl<'a> Lowering<'a> {
    pub fn swap_arrays(&mut self, arrays: &mut Arrays) {
        swap(&mut self.builder.function, &mut arrays.function);
        swap(&mut self.builder.clean_bits, &mut arrays.clean_bits);
        swap(&mut self.flow, &mut arrays.flow);
        swap(&mut self.uses, &mut arrays.uses);
        swap(&mut self.values, &mut arrays.values);
        swap(&mut self.parts, &mut arrays.parts);
        swap(&mut self.edges, &mut arrays.edges);
    }

    pub fn new(module: &'a Module, cpu: &'a dyn Cpu, target: Target<'a>) -> Self {
        Self {
            module,
            target,
            builder: Builder::new(module, cpu),
            intrinsics: intrinsic_table::of_globals(module),
            part_counts: Vec::new(),
            features: vec![None; module.function_attributes.len()],
            function: Function::default(),
            body: &[],
            blocks: &[],
            flow: Flow::default(),
            uses: Uses::default(),
            values: Vec::new(),
            parts: Vec::new(),
            entry: Entry::default(),
            edges: Edges::default(),
            block: 0,
            constant_depth: 0,
            growth: Growth::new(module),
            type_infos: Default::default(),
        }
    }

    /// Leaves the function in the builder.
    pub fn function(&mut self, global: &Global, function: &Function) -> Result<()> {
        let module = self.module;
        (self.function, self.body, self.blocks) =
            (*function, &module[function.instructions], &module[function.blocks]);
        self.growth.begin(module, function)?;
        self.flow.analyse(module, function);
        let intrinsics = &self.intrinsics;
        let is_hint = |callee| intrinsic_table::of_callee(intrinsics, callee) == Some(Intrinsic::Hint);
        self.uses.analyse(module, function, &self.flow, is_hint);
        self.values.clear();
        self.values.resize(self.body.len(), Lowered::Pending);
        self.parts.clear();
        self.type_infos = Default::default();
        self.edges.reset(self.blocks.len());
        self.builder.reset(self.body.len());
        self.builder.function.features = self.features_of(function.signature.attributes)?;
        self.builder.function.frame.has_wide_parts = self.wants_wide_parts();
        self.builder.function.blocks.extend((0..self.blocks.len()).map(|block| Block {
            frequency: self.flow.frequency(block),
            is_loop_header: self.flow.is_loop_header(block),
            ..Block::default()
        }));

        for rank in 0..self.flow.order.len() {
            self.block = self.flow.order[rank];
            self.builder.start_block(self.block);
            if rank == 0 {
                self.enter(global)?;
            }
            for index in self.blocks[self.block as usize].range() {
                let offset = || module.offsets.get(function.instructions.range().start + index).copied();
                if self.instruction(index).map_err(|error| error.at(offset()))?.is_break() {
                    break;
                }
            }
            self.check_size()?;
        }
        self.finish_edges();
        if self.builder.has_vectors {
            self.builder.drop_unused_vectors();
        }
        self.growth.end(self.size())
    }

    fn features_of(&mut self, attributes: u32) -> Result<Features> {
        let (known, module) = (&mut self.features[attributes as usize], self.module);
        if known.is_none() {
            *known = Some(self.builder.cpu.features(
                module,
                &module.function_attributes[attributes as usize],
                self.target,
            )?);
        }
        Ok(known.unwrap_or_default())
    }

    #[inline]
    fn size(&self) -> usize {
        let function = &self.builder.function;
        function.locations.len()
            + function.instructions.len()
            + function.copies.len()
            + function.passed.len()
            + self.parts.len()
    }

    #[inline]
    fn check_size(&mut self) -> Result<()> {
        self.growth.check(self.size())
    }

    /// It breaks after a tail call, which ends the block.
    #[inline(always)]
    fn instruction(&mut self, index: usize) -> Result<ControlFlow<()>> {
        let (module, usage) = (self.module, self.uses.usages[index]);
        let Instruction { op, ty, operands } = self.body[index];
        let operands = &module[operands];
        self.values[index] = match op {
            _ if self.uses.is_dead(index, op) => Lowered::Pending,
            Op::Load(access) => self.load(access, ty, operands[0])?,
            Op::Store(access) => self.store(access, operands[0], operands[1]).map(|()| Lowered::Pending)?,
            Op::Call(call) => return self.call(index, call, operands),
            Op::Phi => self.phi(index)?,
            Op::Alloca { allocated, align } => self.alloca(index, allocated, align, operands[0])?,
            Op::Fence { .. } | Op::CompareExchange(_) | Op::AtomicUpdate(..) => {
                self.atomic(op, ty, operands)?
            }
            Op::VariadicArgument => self.variadic_argument(ty, operands[0])?,
            Op::LandingPad { .. } => self.landing_pad(ty, operands)?,
            _ if op.is_terminator() => return self.terminator(index, op, operands).map(ControlFlow::Break),
            _ if self.is_put_off(index) => Lowered::Pending,
            Op::ElementAddress(source) if ty == Type::PTR => {
                let address = self.element_address(source, operands)?;
                let is_cheap = address.index == Temp::NONE || !usage.is_used_elsewhere;
                if is_cheap && !usage.is_used_as_value {
                    Lowered::Address(address)
                } else {
                    Lowered::One(self.builder.address_value(address))
                }
            }
            Op::InsertElement => {
                self.insert_element(ty, operands, usage.count == 1 && !usage.is_used_elsewhere)?
            }
            _ => self.operation(op, ty, operands)?,
        };
        Ok(ControlFlow::Continue(()))
    }

    #[inline(always)]
    fn type_of(&self, value: Value) -> Type {
        self.module.type_of(self.body, value)
    }

    /// A value that has one part.
    #[inline(always)]
    fn one(&mut self, value: Value) -> Result<Temp> {
        match value.kind() {
            ValueKind::Local(index) => match self.values[index] {
                Lowered::One(temp) => Ok(temp),
                _ => Ok(self.parts_of(value)?[0]),
            },
            _ => self.one_constant(value),
        }
    }

    fn parts_of(&mut self, value: Value) -> Result<Parts> {
        self.check_size()?;
        let Some(index) = value.as_local() else {
            let mut parts = Parts::new();
            return self.add_constant_parts(value, &mut parts).map(|()| parts);
        };
        Ok(self.parts_in(self.values[index]))
    }

    fn parts_in(&mut self, lowered: Lowered) -> Parts {
        match lowered {
            Lowered::One(temp) => Parts::from_slice(&[temp]),
            Lowered::Parts(parts) => parts.of(&self.parts).into(),
            Lowered::Address(address) => Parts::from_slice(&[self.builder.address_value(address)]),
            Lowered::Loose(loose) => self.tighten(loose),
            Lowered::Pending | Lowered::Variable(_) | Lowered::Fixed(_) => {
                unreachable!("a verified value is defined before its use")
            }
        }
    }

    #[inline]
    fn keep(&mut self, parts: &[Temp]) -> Result<Lowered> {
        if let [temp] = *parts {
            return Ok(Lowered::One(temp));
        }
        self.check_size().map(|()| Lowered::Parts(Span::append(&mut self.parts, parts)))
    }

    /// The label at which `blockaddress` enters a block, unless nothing reaches that.
    pub fn label_of(&self, block: u32) -> Option<u32> {
        self.flow.is_reached(block as usize).then(|| self.edges.entrance(block))
    }
}
