//! A function's block: its loop over records, and the numbering of values.

use super::bits::Bits;
use super::codes::{block, function};
use super::stream::{self, Encoding, Entry, FIRST_ABBREVIATION, Fields, PLAIN_RECORD, SHORT_RECORD, Stream};
use super::{Reader, Typed, damaged};
use crate::{Block, Error, GlobalKind, Instruction, Op, Result, Span, Type, Value};

/// Until the function ends, a use of a later value is a block with this added to the value's number.
const FORWARD: usize = 1 << 29;

#[derive(Default)]
pub struct Body {
    first_instruction: usize,
    /// Of the instruction that is being read.
    first_operand: usize,
    block_start: u32,
    block_count: u64,
    /// Later values' numbers, and the types that their uses state.
    promised: Vec<(u32, Type)>,
}

impl Body {
    pub fn footprint(&self) -> usize {
        size_of_val(&self.promised[..])
    }
}

/// An abbreviation that LLVM uses for many instructions, and that is decoded with no table. The numbers are the widths
/// that vary: those of a type's number and of flags.
#[derive(Clone, Copy, Default)]
enum Shape {
    #[default]
    Other,
    Plain,
    Load(u8),
    Store,
    ElementAddress(u8, u8),
    Binary(u8),
    Cast(u8, u8),
    Compare(u8),
    Jump,
    Branch,
}

/// By their tags.
#[derive(Default)]
pub struct Shapes([Shape; 32]);

impl Shapes {
    pub fn new(stream: &Stream) -> Self {
        let mut shapes = Self::default();
        shapes.0[PLAIN_RECORD] = Shape::Plain;
        let abbreviations = stream.shared_abbreviations(block::FUNCTION);
        for (shape, encodings) in shapes.0[FIRST_ABBREVIATION..].iter_mut().zip(abbreviations) {
            use Encoding::{Array, Fixed, Literal, Vbr};
            *shape = match *encodings {
                [Literal(function::LOAD), Vbr(6), Fixed(ty), Vbr(4), Fixed(1)] => Shape::Load(ty),
                [Literal(function::STORE), Vbr(6), Vbr(6), Vbr(4), Fixed(1)] => Shape::Store,
                [Literal(function::GEP), Fixed(flags), Fixed(ty), Array, Vbr(6)] => {
                    Shape::ElementAddress(ty, flags)
                }
                [Literal(function::BINARY), Vbr(6), Vbr(6), Fixed(4)] => Shape::Binary(0),
                [Literal(function::BINARY), Vbr(6), Vbr(6), Fixed(4), Fixed(flags)] => Shape::Binary(flags),
                [Literal(function::CAST), Vbr(6), Fixed(ty), Fixed(4)] => Shape::Cast(ty, 0),
                [Literal(function::CAST), Vbr(6), Fixed(ty), Fixed(4), Fixed(flags)] => {
                    Shape::Cast(ty, flags)
                }
                [Literal(function::COMPARE), Vbr(6), Vbr(6), Fixed(6)] => Shape::Compare(0),
                [Literal(function::COMPARE), Vbr(6), Vbr(6), Fixed(6), Fixed(flags)] => Shape::Compare(flags),
                [Literal(function::BRANCH), Vbr(6)] => Shape::Jump,
                [Literal(function::BRANCH), Vbr(6), Vbr(6), Vbr(6)] => Shape::Branch,
                _ => Shape::Other,
            };
        }
        shapes
    }
}

/// A count of fields and then the fields, all in six-bit chunks.
struct Run<'a> {
    bits: Bits<'a>,
    left: usize,
}

impl<'a> Run<'a> {
    /// `None` for a long one.
    #[inline(always)]
    fn new(mut bits: Bits<'a>) -> Option<Self> {
        let len = bits.vbr(6);
        (len <= SHORT_RECORD).then_some(Self { bits, left: len as usize })
    }

    /// The position after it.
    #[inline(always)]
    fn finish(mut self) -> usize {
        while self.next().is_some() {}
        self.bits.position
    }
}

impl Iterator for Run<'_> {
    type Item = u64;

    #[inline(always)]
    fn next(&mut self) -> Option<u64> {
        self.left = self.left.checked_sub(1)?;
        Some(self.bits.vbr6())
    }

    #[inline(always)]
    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left, Some(self.left))
    }
}

impl ExactSizeIterator for Run<'_> {
    #[inline(always)]
    fn len(&self) -> usize {
        self.left
    }
}

impl Reader {
    pub(super) fn function_body(&mut self, stream: &mut Stream, block: stream::Block) -> Result<()> {
        let index = self.globals.bodiless.pop_front().ok_or_else(|| damaged("a body has no function"))?;
        let (global, module_values) = (self.module.globals[index], self.values.len());
        let (first_instruction, first_block) = (self.module.instructions.len(), self.module.blocks.len());
        self.read_body(global.ty, stream, block).map_err(|error| error.within(&self.module[global.name]))?;
        self.values.truncate(module_values);
        if let GlobalKind::Function(function) = &mut self.module.globals[index].kind {
            function.instructions = Span::since(first_instruction, &self.module.instructions);
            function.blocks = Span::since(first_block, &self.module.blocks);
        }
        Ok(())
    }

    fn read_body(&mut self, ty: Type, stream: &mut Stream, block: stream::Block) -> Result<()> {
        let (block, first_block) = (stream.enter(block), self.module.blocks.len());
        let parameters = self.module.types.members(ty).len();
        let mut first_operand = self.module.operands.len();
        (self.body.first_instruction, self.body.first_operand) =
            (self.module.instructions.len(), first_operand);
        (self.body.block_start, self.body.block_count) = (parameters as u32, 0);
        for index in 0..parameters {
            self.pace()?;
            self.define(Op::Parameter, self.module.types.members(ty)[index]);
        }
        loop {
            stream.bits.position = self.common_instructions(stream.bits, &block)?;
            match stream.next(&block)? {
                Entry::End => break,
                Entry::Block(inner) if inner.id == block::CONSTANTS => {
                    if self.instruction_count() as usize != parameters {
                        return Err(Error::declined("constants among a function's instructions"));
                    }
                    self.constants(stream, inner)?;
                    first_operand = self.module.operands.len();
                    self.body.first_operand = first_operand;
                }
                Entry::Block(_) => {}
                Entry::Record(function::BLOCK_COUNT, mut record) if self.body.block_count == 0 => {
                    self.body.block_count = record.field()?.min(FORWARD as u64);
                }
                Entry::Record(function::OPERAND_BUNDLE, mut record) => {
                    let tag = record.field()?;
                    self.check_bundle(stream, tag)?;
                }
                Entry::Record(code, record) => self.instruction(code, record)?,
            }
        }
        let blocks = (self.module.blocks.len() - first_block) as u64;
        if blocks == 0 || blocks != self.body.block_count || self.body.block_start != self.instruction_count()
        {
            return Err(damaged("the instructions do not fill the function's blocks"));
        }
        self.resolve_forwards(first_operand)?;
        self.check_body_expansion(first_operand)
    }

    /// Reads instructions straight from the bits for as long as it can, and gives the position of the first other entry.
    #[inline(never)]
    fn common_instructions(&mut self, mut at: Bits, block: &stream::Block) -> Result<usize> {
        let (end, tag_width) = (block.end, block.tag_width);
        loop {
            self.pace()?;
            let (mut bits, start) = (at, at.position);
            let Some(&shape) = self.shapes.0.get(bits.fixed(tag_width) as usize).filter(|_| start < end)
            else {
                return Ok(start);
            };
            match shape {
                Shape::Other => return Ok(start),
                Shape::Load(ty) => {
                    self.load(
                        &mut [bits.vbr6(), bits.fixed(ty), bits.vbr(4), bits.fixed(1)].into_iter(),
                        false,
                    )?;
                }
                Shape::Store => {
                    self.store(
                        &mut [bits.vbr6(), bits.vbr6(), bits.vbr(4), bits.fixed(1)].into_iter(),
                        false,
                    )?;
                }
                Shape::Binary(flags) => {
                    self.binary(&mut [bits.vbr6(), bits.vbr6(), bits.fixed(4)].into_iter())?;
                    bits.position += usize::from(flags);
                }
                Shape::Cast(ty, flags) => {
                    self.cast(&mut [bits.vbr6(), bits.fixed(ty), bits.fixed(4)].into_iter())?;
                    bits.position += usize::from(flags);
                }
                Shape::Compare(flags) => {
                    self.compare(&mut [bits.vbr6(), bits.vbr6(), bits.fixed(6)].into_iter())?;
                    bits.position += usize::from(flags);
                }
                Shape::Jump => self.branch(&mut [bits.vbr6()].into_iter())?,
                Shape::Branch => self.branch(&mut [bits.vbr6(), bits.vbr6(), bits.vbr6()].into_iter())?,
                Shape::ElementAddress(ty, flags) => {
                    bits.position += usize::from(flags);
                    let source = bits.fixed(ty);
                    let Some(mut run) = Run::new(bits) else { return Ok(start) };
                    self.element_address(source, &mut run)?;
                    bits.position = run.bits.position;
                }
                Shape::Plain => {
                    let code = bits.vbr6();
                    let Some(mut run) = Run::new(bits) else { return Ok(start) };
                    match code {
                        function::CALL => self.call(&mut run)?,
                        function::PHI => self.phi(&mut run)?,
                        function::STORE => self.store(&mut run, false)?,
                        function::BRANCH => self.branch(&mut run)?,
                        function::COMPARE => self.compare(&mut run)?,
                        function::ALLOCA => self.alloca(&mut run)?,
                        _ => return Ok(start),
                    }
                    bits.position = run.finish();
                }
            }
            at.position = bits.position;
        }
    }

    fn resolve_forwards(&mut self, first_operand: usize) -> Result<()> {
        if self.body.promised.is_empty() {
            return Ok(());
        }
        let later = |number: usize| self.values.get(number).ok_or_else(missing_value);
        for operand in &mut self.module.operands[first_operand..] {
            if operand.index() >= FORWARD {
                *operand = later(operand.index() - FORWARD)?.value;
            }
        }
        for &(number, ty) in &self.body.promised {
            self.check_type(later(number as usize)?.ty, ty)?;
        }
        self.body.promised.clear();
        Ok(())
    }

    #[inline(always)]
    fn instruction_count(&self) -> u32 {
        (self.module.instructions.len() - self.body.first_instruction) as u32
    }

    /// Adds an instruction with the operands that were added since the last.
    #[inline(always)]
    pub(super) fn define(&mut self, op: Op, ty: Type) {
        if ty != Type::VOID {
            self.values.push(Typed { value: Value::local(self.instruction_count() as usize), ty });
        }
        let operands = self.operands_so_far();
        self.body.first_operand = self.module.operands.len();
        self.module.instructions.push(Instruction { op, ty, operands });
    }

    #[inline(always)]
    pub(super) fn operands_so_far(&self) -> Span<Value> {
        Span::since(self.body.first_operand, &self.module.operands)
    }

    #[inline(always)]
    pub(super) fn end_block(&mut self, op: Op, ty: Type) {
        self.define(op, ty);
        let end = self.instruction_count();
        self.module.blocks.push(Block { start: self.body.block_start, end });
        self.body.block_start = end;
    }

    #[inline(always)]
    pub(super) fn block(&self, number: u64) -> Result<Value> {
        if number < self.body.block_count { Ok(Value::block(number as usize)) } else { Err(missing_value()) }
    }

    /// An operand counts back from the next value. The count wraps at 32 bits for a later one.
    #[inline(always)]
    pub(super) fn number(&self, distance: u64) -> u32 {
        (self.values.len() as u32).wrapping_sub(distance as u32)
    }

    /// An operand whose record has its type only if it is a later value.
    #[inline(always)]
    pub(super) fn typed(&mut self, record: &mut impl Fields) -> Result<Typed> {
        let number = self.number(record.field()?);
        if let Some(&typed) = self.values.get(number as usize) {
            return Ok(typed);
        }
        let ty = self.ty(record.field()?)?;
        Ok(Typed { value: self.forward(number, ty)?, ty })
    }

    /// An operand whose type is known.
    #[inline(always)]
    pub(super) fn value(&mut self, distance: u64, ty: Type) -> Result<Value> {
        self.numbered(self.number(distance), ty)
    }

    #[inline(always)]
    pub(super) fn numbered(&mut self, number: u32, ty: Type) -> Result<Value> {
        match self.values.get(number as usize) {
            Some(typed) => self.check_type(typed.ty, ty).map(|()| typed.value),
            None => self.forward(number, ty),
        }
    }

    #[inline(never)]
    fn forward(&mut self, number: u32, ty: Type) -> Result<Value> {
        if number as usize >= FORWARD {
            return Err(missing_value());
        }
        self.body.promised.push((number, ty));
        Ok(Value::block(FORWARD + number as usize))
    }
}

#[cold]
fn missing_value() -> Error {
    damaged("an operand is missing")
}
