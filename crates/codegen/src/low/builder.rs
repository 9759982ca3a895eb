//! Writing a function in the low form.

use jitcore_ir::{Convention, Module, Span};

use super::{Area, Block, Call, Class, Condition, Edge, Function, Instruction, Location, Mode, Op, Temp};
use crate::cpu::{ArgumentArea, Cpu, Passed, Place, Role};
use crate::symbols::{Extra, Symbol, Symbols};

/// What the stack pointer is aligned to at a call.
pub const STACK_ALIGN: u64 = 16;

pub struct Builder<'a> {
    pub function: Function,
    pub symbols: Symbols<'a>,
    pub cpu: &'a dyn Cpu,
    /// For each temp, a width above which all 64 bits are known to be 0.
    pub clean_bits: Vec<u8>,
    pub(super) block: u32,
    /// Operations on vectors are on wide parts for now.
    pub is_wide: bool,
    /// The function has operations on vectors.
    pub has_vectors: bool,
}

impl<'a> Builder<'a> {
    pub fn new(module: &'a Module, cpu: &'a dyn Cpu) -> Self {
        Self {
            function: Function::default(),
            symbols: Symbols::new(module),
            cpu,
            clean_bits: Vec::new(),
            block: 0,
            is_wide: false,
            has_vectors: false,
        }
    }

    /// Starts another function, keeping the arrays' memory.
    pub fn reset(&mut self, instruction_count: usize) {
        let function = &mut self.function;
        function.instructions.clear();
        function.locations.clear();
        function.blocks.clear();
        function.parameters.clear();
        function.edges.clear();
        function.copies.clear();
        function.calls.clear();
        function.passed.clear();
        function.switches.clear();
        function.cases.clear();
        function.literals.clear();
        function.frame = Default::default();
        self.has_vectors = false;
        self.clean_bits.clear();
        function.instructions.reserve(instruction_count + 8);
        function.locations.reserve(2 * instruction_count + 8);
        self.clean_bits.reserve(2 * instruction_count + 8);
        self.at(Location::None);
    }

    #[inline(always)]
    pub fn at(&mut self, location: Location) -> Temp {
        self.function.locations.push(location);
        self.clean_bits.push(64);
        Temp(self.function.locations.len() as u32 - 1)
    }

    #[inline(always)]
    pub fn temp(&mut self, mode: Mode) -> Temp {
        self.at(Location::Unallocated(mode.class()))
    }

    #[inline(always)]
    pub fn location(&self, temp: Temp) -> Location {
        self.function.locations[temp.index()]
    }

    #[inline(always)]
    pub fn number(&mut self, value: u64) -> Temp {
        self.at(Location::Int(value as i64))
    }

    #[inline(always)]
    pub fn known(&self, temp: Temp) -> Option<u64> {
        if let Location::Int(value) = self.location(temp) { Some(value as u64) } else { None }
    }

    /// A constant of any class but `Int`. As a wide part, it has these bits in both halves.
    pub fn literal(&mut self, bits: u128) -> Temp {
        /// A function's constants repeat, and mostly soon.
        const SEARCHED: usize = 8;
        let copies = 1 + usize::from(self.function.frame.has_wide_parts);
        let (literals, bytes) = (&mut self.function.literals, bits.to_le_bytes());
        let from_end = literals.as_chunks().0.iter().rev().take(SEARCHED).position(|other| *other == bytes);
        if from_end.is_none() {
            (0..copies).for_each(|_| literals.extend_from_slice(&bytes));
        }
        let offset = literals.len() - 16 * (from_end.unwrap_or(0) + copies);
        self.at(Location::Literal(offset as u32))
    }

    #[inline]
    pub fn symbol(&mut self, symbol: Symbol) -> Temp {
        self.at(if self.symbols.is_near(symbol) { Location::Near(symbol, 0) } else { Location::Far(symbol) })
    }

    #[inline(always)]
    pub fn push(&mut self, op: Op, mode: Mode, result: Temp, inputs: [Temp; 3], extra: i32) {
        self.function.instructions.push(Instruction { op, mode, shift: 0, result, inputs, extra });
    }

    /// An operation whose result has the class of `mode`.
    #[inline(always)]
    pub fn op(&mut self, op: Op, mode: Mode, a: Temp, b: Temp) -> Temp {
        let result = self.temp(mode);
        self.push(op, mode, result, [a, b, Temp::NONE], 0);
        result
    }

    #[inline(always)]
    pub fn unary(&mut self, op: Op, mode: Mode, a: Temp) -> Temp {
        self.op(op, mode, a, Temp::NONE)
    }

    /// An operation with no result.
    #[inline(always)]
    pub fn effect(&mut self, op: Op, mode: Mode, a: Temp, b: Temp) {
        self.push(op, mode, Temp::NONE, [a, b, Temp::NONE], 0);
    }

    #[inline]
    pub fn assign(&mut self, variable: Temp, value: Temp) {
        self.push(Op::Move, Mode::I64, variable, [value, Temp::NONE, Temp::NONE], 0);
    }

    /// A copy of `value`'s low bits in the class of `mode`.
    #[inline]
    pub fn copy(&mut self, mode: Mode, value: Temp) -> Temp {
        self.unary(Op::Move, mode, value)
    }

    /// The value that a variable has now.
    #[inline]
    pub fn read(&mut self, mode: Mode, variable: Temp) -> Temp {
        let result = self.temp(mode);
        self.push(Op::Move, mode, result, [variable, Temp::NONE, Temp::NONE], super::READS_VARIABLE);
        result
    }

    #[inline]
    pub fn flag(&mut self, condition: Condition) -> Temp {
        let result = self.unary(Op::Flag(condition), Mode::I8, Temp::NONE);
        self.clean_bits[result.index()] = 1;
        result
    }

    #[inline]
    pub fn class(&self, temp: Temp) -> Class {
        match self.location(temp) {
            Location::Unallocated(class) => class,
            Location::Literal(_) => Class::Vector,
            _ => Class::Int,
        }
    }

    /// A block that is yet to be started, and that runs `share` as often as the current one.
    pub fn new_block(&mut self, share: f32) -> u32 {
        let frequency = share * self.function.blocks[self.block as usize].frequency;
        self.function.blocks.push(Block { frequency, ..Block::default() });
        self.function.blocks.len() as u32 - 1
    }

    #[inline]
    pub fn start_block(&mut self, block: u32) {
        self.block = block;
        self.function.blocks[block as usize].start = self.function.instructions.len() as u32;
        self.push(Op::Label, Mode::I64, Temp::NONE, [Temp::NONE; 3], block as i32);
    }

    /// Ends the block after its last instruction.
    #[inline]
    pub fn end_block(&mut self, edges: &[Edge]) {
        let block = &mut self.function.blocks[self.block as usize];
        (block.end, block.edges) =
            (self.function.instructions.len() as u32, Span::append(&mut self.function.edges, edges));
    }

    #[inline]
    pub fn terminate(&mut self, op: Op, edges: &[Edge]) {
        self.effect(op, Mode::I64, Temp::NONE, Temp::NONE);
        self.end_block(edges);
    }

    pub fn jump(&mut self, block: u32) {
        self.terminate(Op::Jump, &[Edge { block, ..Edge::default() }]);
    }

    /// Goes to `taken` if the condition holds. Otherwise it goes on, in a new block.
    pub fn leave_if(&mut self, condition: Condition, taken: Edge) {
        let next = self.new_block(1.0);
        self.terminate(Op::Branch(condition), &[taken, Edge { block: next, ..Edge::default() }]);
        self.start_block(next);
    }

    /// Stores the arguments that have no register in `area`, and lists the others.
    pub fn pass(&mut self, arguments: &[Passed], area: Area) -> Span<Passed> {
        for argument in arguments {
            let Place::Stack(offset) = argument.place else { continue };
            let to = self.at(Location::Frame(area, offset as i32));
            match argument.role {
                Role::Copied { size, .. } => self.copy_bytes(to.into(), argument.temp.into(), size.into()),
                _ => self.store(argument.mode.max(Mode::I64), to.into(), argument.temp),
            }
        }
        self.list_registers(arguments)
    }

    /// Where a part that is received in a register goes.
    #[inline]
    pub fn temp_for(&mut self, part: &Passed) -> Temp {
        if let Role::WideVector { bytes } = part.role {
            self.local(bytes.into(), 16)
        } else {
            self.temp(part.mode)
        }
    }

    pub fn list_registers(&mut self, parts: &[Passed]) -> Span<Passed> {
        let (start, passed) = (self.function.passed.len(), &mut self.function.passed);
        passed.extend(parts.iter().filter(|part| !matches!(part.place, Place::Stack(_))));
        Span::since(start, passed)
    }

    /// An `Enter`, `Call`, `TailCall` or `Return`.
    pub fn transfer(&mut self, op: Op, callee: Temp, call: Call) {
        self.function.frame.is_needed |= op == Op::Call;
        self.push(
            op,
            Mode::I64,
            Temp::NONE,
            [callee, Temp::NONE, Temp::NONE],
            self.function.calls.len() as i32,
        );
        self.function.calls.push(call);
    }

    pub fn reserve_outgoing(&mut self, area: &ArgumentArea) {
        let frame = &mut self.function.frame;
        frame.outgoing_bytes = frame.outgoing_bytes.max(area.stack_bytes);
        if area.stack_align.bytes() > STACK_ALIGN {
            frame.forced_align = frame.forced_align.max(Some(area.stack_align));
        }
    }

    /// Calls one of the functions that compilers call on their own. Its result has at most two parts.
    pub fn call_runtime(
        &mut self,
        name: &'static str,
        arguments: &[(Temp, Mode)],
        results: &[Mode],
    ) -> [Temp; 2] {
        type List = smallvec::SmallVec<[Passed; 6]>;
        let mut arguments: List =
            arguments.iter().map(|&(temp, mode)| Passed::new(temp, mode, Role::Plain)).collect();
        let mut results: List =
            results.iter().map(|&mode| Passed::new(self.temp(mode), mode, Role::Plain)).collect();
        let area = self.cpu.assign_arguments(&mut arguments);
        self.reserve_outgoing(&area);
        self.cpu.assign_results(Convention::C, &mut results);
        let arguments = self.pass(&arguments, Area::Outgoing);
        let call = Call { arguments, results: self.list_registers(&results), ..Call::default() };
        let symbol = self.symbols.of(Extra::Runtime(name));
        let callee = self.symbol(symbol);
        self.transfer(Op::Call, callee, call);
        [0, 1].map(|index| results.get(index).map_or(Temp::NONE, |result| result.temp))
    }
}
