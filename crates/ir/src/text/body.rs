//! A function's blocks and local names.

use super::Reader;
use super::names::{Name, Names};
use crate::{Block, Error, Instruction, Op, Result, Span, Type, Value};

/// A local value or a block. Its type is `void` until it is defined.
#[derive(Clone, Copy)]
struct Local {
    value: Value,
    ty: Type,
}

const UNDEFINED: Local = Local { value: Value::local(0), ty: Type::VOID };

/// Where a name's `Local` is.
#[derive(Clone, Copy)]
enum Key {
    Number(u32),
    Entry(u32),
}

/// An operand that names something further on.
#[derive(Clone, Copy)]
struct Forward {
    operand: u32,
    key: Key,
    ty: Type,
    offset: u32,
}

#[derive(Default)]
pub struct Body<'a> {
    first_instruction: usize,
    /// Those whose numbers count up from 0, as printed text's do.
    numbered: Vec<Local>,
    named: Names<'a, Local>,
    next_number: u32,
    forwards: Vec<Forward>,
}

impl Body<'_> {
    pub fn footprint(&self) -> usize {
        size_of_val(&self.numbered[..]) + self.named.footprint() + size_of_val(&self.forwards[..])
    }
}

impl<'a> Reader<'a> {
    pub(super) fn begin_body(&mut self) {
        let body = &mut self.body;
        (body.first_instruction, body.next_number) = (self.module.instructions.len(), 0);
        body.numbered.clear();
        body.named.clear();
    }

    pub(super) fn parameter(&mut self, name: Option<Name<'a>>, ty: Type, offset: u32) -> Result<()> {
        self.add_instruction(name, Instruction { op: Op::Parameter, ty, operands: Span::EMPTY }, offset)
    }

    #[inline(always)]
    fn add_instruction(
        &mut self,
        name: Option<Name<'a>>,
        instruction: Instruction,
        offset: u32,
    ) -> Result<()> {
        let value = Value::local(self.module.instructions.len() - self.body.first_instruction);
        self.module.instructions.push(instruction);
        self.module.offsets.push(offset);
        match (instruction.ty, name) {
            (Type::VOID, None) => Ok(()),
            (Type::VOID, Some(_)) => {
                Err(Error::invalid("an instruction with no result has a name").at(offset))
            }
            (ty, _) => self.define_local(name, Local { value, ty }, offset).map(drop),
        }
    }

    #[inline(always)]
    fn define_local(&mut self, name: Option<Name<'a>>, local: Local, offset: u32) -> Result<Name<'a>> {
        let body = &mut self.body;
        let name = name.filter(|&name| name != Name::Text(&[])).unwrap_or(Name::Number(body.next_number));
        if let Name::Number(number) = name {
            if number < body.next_number {
                let cause = format!("'%{number}' is out of order: the next number is {}", body.next_number);
                return Err(Error::invalid(cause).at(offset));
            }
            body.next_number = number + 1;
            if number as usize == body.numbered.len() {
                body.numbered.push(local);
                return Ok(name);
            }
        }
        *body.named.define(name, offset, || local)? = local;
        Ok(name)
    }

    /// Reads a value of type `ty` onto the stack of operands.
    #[inline(always)]
    pub(super) fn operand(&mut self, ty: Type) -> Result<()> {
        let value = if self.at.peek() == b'%' { self.local(ty)? } else { self.constant(ty)? };
        self.value_stack.push(value);
        Ok(())
    }

    #[inline(always)]
    fn local(&mut self, ty: Type) -> Result<Value> {
        let offset = self.at.offset();
        let (key, local) = match self.at.name(1)? {
            Name::Number(number) => {
                (Key::Number(number), self.body.numbered.get(number as usize).copied().unwrap_or(UNDEFINED))
            }
            name => {
                let index = self.body.named.mention(name, offset, || UNDEFINED);
                (Key::Entry(index as u32), self.body.named.entries[index].item)
            }
        };
        if local.ty == Type::VOID {
            // `block` adds where the instruction's operands start.
            self.body.forwards.push(Forward { operand: self.value_stack.len() as u32, key, ty, offset });
        } else {
            self.check_type(local.ty, ty, offset)?;
        }
        Ok(local.value)
    }

    pub(super) fn function_body(&mut self, function: u32) -> Result<(Span<Instruction>, Span<Block>)> {
        let first_block = self.module.blocks.len();
        self.at.expect(b'{')?;
        loop {
            let offset = self.at.offset();
            let mut name = None;
            if self.at.peek().is_ascii_digit() || self.at.is_at_label(self.at.word()) {
                name = Some(self.at.name(0)?);
                self.at.expect(b':')?;
            }
            let number = self.module.blocks.len() - first_block;
            let name =
                self.define_local(name, Local { value: Value::block(number), ty: Type::LABEL }, offset)?;
            self.labels.push((function, name, number as u32));
            self.block()?;
            while self.at.eat_word(b"uselistorder") {
                self.skip_use_list_order()?;
            }
            if self.at.eat(b'}') {
                break;
            }
        }
        self.resolve_forwards()?;
        let module = &self.module;
        Ok((
            Span::since(self.body.first_instruction, &module.instructions),
            Span::since(first_block, &module.blocks),
        ))
    }

    fn block(&mut self) -> Result<()> {
        let count = |reader: &Self| (reader.module.instructions.len() - reader.body.first_instruction) as u32;
        let start = count(self);
        loop {
            let (offset, mut name) = (self.at.offset(), None);
            match self.at.peek() {
                b'%' => {
                    name = Some(self.at.name(1)?);
                    self.at.expect(b'=')?;
                }
                // A debug record.
                b'#' => {
                    self.at.name(1)?;
                    self.at.skip_brackets()?;
                    continue;
                }
                _ => {}
            }
            self.pace()?;
            let first_forward = self.body.forwards.len();
            let (op, ty) = self.instruction()?;
            let base = self.module.operands.len();
            for forward in &mut self.body.forwards[first_forward..] {
                forward.operand += base as u32;
            }
            // A copy of a known length needs no call.
            match self.value_stack[..] {
                [only] => self.module.operands.push(only),
                [first, second] => self.module.operands.extend([first, second]),
                ref many => self.module.operands.extend_from_slice(many),
            }
            self.value_stack.clear();
            let operands = Span::since(base, &self.module.operands);
            let ty = match ty {
                Some(ty) => ty,
                None => self
                    .module
                    .result_type(op, &self.type_stack, operands)
                    .map_err(|error| error.at(offset))?,
            };
            self.type_stack.clear();
            self.add_instruction(name, Instruction { op, ty, operands }, offset)?;
            while self.at.eat(b',') {
                if self.at.peek() != b'!' {
                    return Err(self.at.expected("metadata"));
                }
                self.at.skip_attachment()?;
            }
            if op.is_terminator() {
                self.module.blocks.push(Block { start, end: count(self) });
                return Ok(());
            }
        }
    }

    fn resolve_forwards(&mut self) -> Result<()> {
        for index in 0..self.body.forwards.len() {
            let (Forward { operand, key, ty, offset }, body) = (self.body.forwards[index], &mut self.body);
            let local = match key {
                Key::Number(number) => match body.numbered.get(number as usize) {
                    Some(&local) => local,
                    None => *body.named.item(Name::Number(number), offset, || UNDEFINED),
                },
                Key::Entry(index) => body.named.entries[index as usize].item,
            };
            if local.ty == Type::VOID {
                return body.named.check_defined("value", "%");
            }
            self.check_type(local.ty, ty, offset)?;
            self.module.operands[operand as usize] = local.value;
        }
        self.body.forwards.clear();
        Ok(())
    }
}
