//! Phis, edges and terminators.

use jitcore_ir::{Error, IntPredicate, Op, Result, Span, Type, Value};

use super::{Lowered, Lowering};
use crate::low::{self, Edge, EdgeCopy, Location, Mode, Temp};

const NONE: u32 = u32::MAX;

/// What is known of the edges into one block of the IR.
#[derive(Clone, Copy)]
struct Into {
    /// The block whose copies these are.
    from: u32,
    copies: Span<EdgeCopy>,
    /// The last switch or indirect branch to list it, and its number among that one's edges.
    listed: (u32, u32),
    /// An indirect jump can copy nothing, so it sets variables and enters by a block that copies those.
    entrance: Option<Edge>,
}

#[derive(Default)]
pub struct Edges {
    into: Vec<Into>,
    has_entrances: bool,
}

impl Edges {
    pub fn reset(&mut self, blocks: usize) {
        self.into.clear();
        self.into.resize(blocks, Into { from: NONE, copies: Span::EMPTY, listed: (NONE, 0), entrance: None });
        self.has_entrances = false;
    }

    pub fn entrance(&self, block: u32) -> u32 {
        self.into[block as usize].entrance.map_or(block, |entrance| entrance.block)
    }
}

impl Lowering<'_> {
    /// A phi's temps are made by the first of its block and its predecessors to be lowered.
    #[inline]
    fn phi_value(&mut self, index: usize) -> Result<Lowered> {
        if let Lowered::Pending = self.values[index] {
            self.values[index] = self.new_parts(self.body[index].ty)?;
        }
        Ok(self.values[index])
    }

    pub(super) fn phi(&mut self, index: usize) -> Result<Lowered> {
        let value = self.phi_value(index)?;
        let (parts, function) = (self.phi_parts(value), &mut self.builder.function);
        let parameters = &mut function.blocks[self.block as usize].parameters;
        let start = function.parameters.len() - parameters.len();
        function.parameters.extend_from_slice(&parts);
        *parameters = Span::since(start, &function.parameters);
        Ok(value)
    }

    /// Makes the values that this block's edges give to phis. That may take instructions, and so change the flags.
    #[inline]
    pub(super) fn prepare_edges_into(&mut self, only: Option<Value>) -> Result<()> {
        let mut next = self.uses.first_incoming(self.block);
        while let Some(incoming) = next {
            next = self.uses.next_incoming(&incoming);
            if only.is_some_and(|block| block.index() != incoming.block as usize) {
                continue;
            }
            let first = self.builder.function.copies.len();
            match self.phi_value(incoming.phi as usize)? {
                Lowered::One(to) => {
                    let from = self.one(incoming.value)?;
                    self.builder.function.copies.push(EdgeCopy { to, from });
                }
                parts => {
                    let pairs = self.phi_parts(parts).into_iter().zip(self.incoming_parts(incoming.value)?);
                    self.builder.function.copies.extend(pairs.map(|(to, from)| EdgeCopy { to, from }));
                    self.check_size()?;
                }
            }
            let into = &mut self.edges.into[incoming.block as usize];
            let start = if into.from == self.block { into.copies.range().start } else { first };
            (into.from, into.copies) = (self.block, Span::since(start, &self.builder.function.copies));
        }
        Ok(())
    }

    #[inline]
    pub(super) fn edge(&self, block: Value) -> Edge {
        let into = &self.edges.into[block.index()];
        Edge {
            block: block.index() as u32,
            copies: if into.from == self.block { into.copies } else { Span::EMPTY },
        }
    }

    /// The edge's number in `edges`, to which it is added unless it is there.
    fn list_edge(&mut self, block: Value, edges: &mut Vec<Edge>) -> u32 {
        if self.edges.into[block.index()].listed.0 != self.block {
            self.edges.into[block.index()].listed = (self.block, edges.len() as u32);
            edges.push(self.edge(block));
        }
        self.edges.into[block.index()].listed.1
    }

    #[inline]
    pub(super) fn terminator(&mut self, index: usize, op: Op, operands: &[Value]) -> Result<()> {
        if let Op::Invoke(call) = op {
            return self.invoke(index, call, operands);
        }
        self.prepare_edges_into(None)?;
        match op {
            Op::Jump => self.builder.terminate(low::Op::Jump, &[self.edge(operands[0])]),
            Op::Branch => {
                let condition = self.condition(operands[0])?;
                self.builder
                    .terminate(low::Op::Branch(condition), &[self.edge(operands[1]), self.edge(operands[2])]);
            }
            Op::Return => self.return_value(operands.first().copied())?,
            Op::Switch => self.switch(operands)?,
            Op::IndirectBranch => self.indirect_branch(operands)?,
            Op::Resume => {
                self.check_exception_type(self.type_of(operands[0]))?;
                let exception = self.parts_of(operands[0])?[0];
                self.builder.call_runtime("_Unwind_Resume", &[(exception, Mode::I64)], &[]);
                self.builder.terminate(low::Op::Trap, &[]);
            }
            _ => self.builder.terminate(low::Op::Trap, &[]),
        }
        Ok(())
    }

    fn switch(&mut self, operands: &[Value]) -> Result<()> {
        let (value, cases) = (self.int(operands[0])?, operands[2..].as_chunks().0);
        if value.bits > 64 {
            for &[case, block] in cases {
                let case = self.int(case)?;
                let is_it = self.builder.compare(IntPredicate::Eq, value, case);
                self.builder.leave_if(is_it, self.edge(block));
            }
            self.builder.terminate(low::Op::Jump, &[self.edge(operands[1])]);
            return Ok(());
        }
        let (mut edges, start) = (Vec::new(), self.builder.function.cases.len());
        self.list_edge(operands[1], &mut edges);
        for &[case, block] in cases {
            let case = (self.module.bits_of(case).unwrap_or_default(), self.list_edge(block, &mut edges));
            self.builder.function.cases.push(case);
        }
        let (value, function) = (self.builder.mask(value.low, value.bits), &mut self.builder.function);
        function.cases[start..].sort_unstable();
        function.switches.push(Span::since(start, &function.cases));
        let number = function.switches.len() as i32 - 1;
        self.builder.push(low::Op::Switch, Mode::I64, Temp::NONE, [value, Temp::NONE, Temp::NONE], number);
        self.builder.end_block(&edges);
        Ok(())
    }

    fn indirect_branch(&mut self, operands: &[Value]) -> Result<()> {
        let (address, mut edges) = (self.one(operands[0])?, Vec::new());
        operands[1..].iter().for_each(|&block| _ = self.list_edge(block, &mut edges));
        for edge in edges.iter_mut().filter(|edge| !edge.copies.is_empty()) {
            let entrance = self.entrance(*edge);
            for (own, through) in edge.copies.range().zip(entrance.copies.range()) {
                let copies = &self.builder.function.copies;
                self.builder.assign(copies[through].from, copies[own].from);
            }
            *edge = Edge { block: entrance.block, copies: Span::EMPTY };
        }
        self.builder.effect(low::Op::IndirectJump, Mode::I64, address, Temp::NONE);
        self.builder.end_block(&edges);
        Ok(())
    }

    /// The block by which indirect jumps enter the edge's, and what it copies.
    fn entrance(&mut self, edge: Edge) -> Edge {
        self.edges.has_entrances = true;
        *self.edges.into[edge.block as usize].entrance.get_or_insert_with(|| {
            let start = self.builder.function.copies.len();
            for index in edge.copies.range() {
                let to = self.builder.function.copies[index].to;
                let from = self.builder.at(Location::Unallocated(self.builder.class(to)));
                self.builder.function.copies.push(EdgeCopy { to, from });
            }
            Edge {
                block: self.builder.new_block(1.0),
                copies: Span::since(start, &self.builder.function.copies),
            }
        })
    }

    pub(super) fn finish_edges(&mut self) {
        for (block, into) in (0..).zip(&self.edges.into).take_while(|_| self.edges.has_entrances) {
            if let Some(entrance) = into.entrance {
                self.builder.start_block(entrance.block);
                self.builder.terminate(low::Op::Jump, &[Edge { block, ..entrance }]);
            }
        }
    }

    /// Where landing pads find the exception.
    pub(super) fn exception_slot(&mut self) -> Temp {
        if self.builder.function.frame.exception == Temp::NONE {
            self.builder.function.frame.exception = self.builder.local(16, 8);
        }
        self.builder.function.frame.exception
    }

    fn check_exception_type(&self, ty: Type) -> Result<()> {
        match self.module.types.members(ty) {
            [Type::PTR, Type::I32 | Type::I64] => Ok(()),
            _ => Err(Error::declined(format_args!("an exception of type '{}'", self.module.types.name(ty)))),
        }
    }

    pub(super) fn landing_pad(&mut self, ty: Type, clauses: &[Value]) -> Result<Lowered> {
        self.check_exception_type(ty)?;
        self.type_infos.add_clauses(self.module, clauses)?;
        let slot = low::Address::from(self.exception_slot());
        let parts = [0, 8].map(|offset| self.builder.load(Mode::I64, low::Address { offset, ..slot }));
        self.keep(&parts)
    }
}
