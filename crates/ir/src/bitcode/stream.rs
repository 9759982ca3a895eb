//! The container: nested blocks of records, each a code and a list of numbers.
//!
//! ```text
//! 0  end of block       padding to 32 bits
//! 1  block              id: vbr8, width of its entries' tags: vbr4, padding, length in words: 32
//! 2  abbreviation       count: vbr5, then how each field of a record is encoded
//! 3  plain record       code: vbr6, count: vbr6, then that many vbr6
//! 4+ abbreviated record as the block's abbreviation with that number says
//! ```

use std::iter::Copied;
use std::{ops, slice};

use jitcore_base::room::check_room;

use super::bits::Bits;
use super::codes::block;
use super::damaged;
use crate::{Error, Result, Span};

pub const PLAIN_RECORD: usize = 3;
pub const FIRST_ABBREVIATION: usize = 4;
/// Before a record with more fields than this, there is a check for memory.
pub const SHORT_RECORD: u64 = 1 << 12;
const LONGEST_RECORD: u64 = 1 << 28;
/// The most that the reader keeps for one field, in arrays that double.
const BYTES_PER_FIELD: usize = 32;
/// A literal takes no bits, so many would let a small file hold much work. LLVM writes at most four.
const MOST_LITERALS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Literal(u64),
    Fixed(u8),
    Vbr(u8),
    Char6,
    /// A count, and that many of the next encoding.
    Array,
    Blob,
}

pub struct Stream<'a> {
    pub bits: Bits<'a>,
    encodings: Vec<Encoding>,
    /// The abbreviations that every block of a kind starts with, and where each kind's are.
    shared: Vec<Span<Encoding>>,
    shared_by_block: [Span<Span<Encoding>>; block::COUNT],
    /// Those of the open blocks.
    local: Vec<Span<Encoding>>,
    fields: Vec<u64>,
    /// The last that a record had.
    pub blob: &'a [u8],
}

#[derive(Clone, Copy)]
pub struct Block {
    pub id: u64,
    pub tag_width: u8,
    start: usize,
    pub end: usize,
    shared: Span<Span<Encoding>>,
    first_local: usize,
}

pub enum Entry<'s> {
    End,
    /// The stream is past it.
    Block(Block),
    Record(u64, Record<'s>),
}

pub type Record<'s> = Copied<slice::Iter<'s, u64>>;

/// A record's fields, which may be decoded only as they are taken.
pub trait Fields: ExactSizeIterator<Item = u64> {
    #[inline(always)]
    fn field(&mut self) -> Result<u64> {
        self.next().ok_or_else(too_short)
    }

    #[inline(always)]
    fn fields<const N: usize>(&mut self) -> Result<[u64; N]> {
        let mut fields = [0; N];
        for field in &mut fields {
            *field = self.field()?;
        }
        Ok(fields)
    }

    /// Fields that a writer may leave out are zero.
    #[inline]
    fn optional<const N: usize>(&mut self) -> [u64; N] {
        std::array::from_fn(|_| self.next().unwrap_or(0))
    }
}

impl<I: ExactSizeIterator<Item = u64>> Fields for I {}

#[cold]
fn too_short() -> Error {
    damaged("a record is too short")
}

impl<'a> Stream<'a> {
    /// The stream starts after the magic number.
    pub fn new(bytes: &'a [u8]) -> Self {
        Self {
            bits: Bits { bytes, position: 32 },
            encodings: Vec::with_capacity(192),
            shared: Vec::with_capacity(32),
            shared_by_block: [Span::EMPTY; block::COUNT],
            local: Vec::with_capacity(16),
            fields: Vec::with_capacity(128),
            blob: &[],
        }
    }

    /// The next block that is in no other. Padding may follow the last.
    pub fn outer_block(&mut self) -> Result<Option<Block>> {
        let rest = self.bits.rest();
        if rest.len() <= 8 || rest.iter().all(|&byte| byte == 0) {
            return Ok(None);
        }
        if self.bits.fixed(2) != 1 {
            return Err(damaged("there is something other than a block at the top level"));
        }
        self.skip_block(self.bits.bytes.len() * 8).map(Some)
    }

    #[inline]
    fn skip_block(&mut self, outer_end: usize) -> Result<Block> {
        let (id, tag_width) = (self.bits.vbr(8), self.bits.vbr(4));
        self.bits.align();
        let words = self.bits.fixed(32) as usize;
        let (start, end) = (self.bits.position, self.bits.position + 32 * words);
        if end > outer_end {
            return Err(damaged("a block is cut short"));
        }
        if !(2..=32).contains(&tag_width) {
            return Err(damaged("a block's tags have an impossible width"));
        }
        self.bits.position = end;
        Ok(Block { id, tag_width: tag_width as u8, start, end, shared: Span::EMPTY, first_local: 0 })
    }

    /// Goes to the start of a block. The result is what `next` takes.
    #[inline]
    pub fn enter(&mut self, block: Block) -> Block {
        self.bits.position = block.start;
        let shared = self.shared_by_block.get(block.id as usize).copied().unwrap_or_default();
        Block { shared, first_local: self.local.len(), ..block }
    }

    /// Calls `visit` with each record of a block, and passes over the blocks in it.
    #[inline]
    pub fn records(&mut self, block: Block, mut visit: impl FnMut(u64, Record) -> Result<()>) -> Result<()> {
        let block = self.enter(block);
        loop {
            match self.next(&block)? {
                Entry::End => return Ok(()),
                Entry::Block(_) => {}
                Entry::Record(code, record) => visit(code, record)?,
            }
        }
    }

    pub fn next(&mut self, block: &Block) -> Result<Entry<'_>> {
        loop {
            if self.bits.position >= block.end {
                return Err(damaged("a record runs past the end of its block"));
            }
            let code = match self.bits.fixed(block.tag_width) as usize {
                0 => return self.leave(block).map(|()| Entry::End),
                1 => return self.skip_block(block.end).map(Entry::Block),
                2 => {
                    let abbreviation = self.abbreviation()?;
                    self.local.push(abbreviation);
                    continue;
                }
                PLAIN_RECORD => self.plain_record(block)?,
                tag => self.abbreviated_record(block, tag - FIRST_ABBREVIATION)?,
            };
            return Ok(Entry::Record(code, self.fields.iter().copied()));
        }
    }

    fn leave(&mut self, block: &Block) -> Result<()> {
        self.bits.align();
        self.local.truncate(block.first_local);
        if self.bits.position == block.end { Ok(()) } else { Err(damaged("a block has the wrong length")) }
    }

    fn plain_record(&mut self, block: &Block) -> Result<u64> {
        let code = self.bits.vbr(6);
        self.fields.clear();
        self.array(block, Encoding::Vbr(6)).map(|()| code)
    }

    fn abbreviated_record(&mut self, block: &Block, number: usize) -> Result<u64> {
        let abbreviation = match number.checked_sub(block.shared.len()) {
            None => block.shared.of(&self.shared).get(number),
            Some(number) => self.local.get(block.first_local + number),
        };
        let ops::Range { start, end } =
            abbreviation.ok_or_else(|| damaged("an abbreviation is missing"))?.range();
        let code = scalar(&mut self.bits, self.encodings[start]);
        self.fields.clear();
        for index in start + 1..end {
            match self.encodings[index] {
                Encoding::Array => return self.array(block, self.encodings[index + 1]).map(|()| code),
                Encoding::Blob => {
                    let len = self.bits.vbr(6) as usize;
                    self.bits.align();
                    self.blob = self.bits.rest().get(..len).ok_or_else(|| damaged("a blob is cut short"))?;
                    self.bits.position += 8 * len.next_multiple_of(4);
                }
                encoding => self.fields.push(scalar(&mut self.bits, encoding)),
            }
        }
        Ok(code)
    }

    #[inline(always)]
    fn array(&mut self, block: &Block, element: Encoding) -> Result<()> {
        let mut bits = self.bits;
        let len = bits.vbr(6);
        let width = match element {
            Encoding::Fixed(width) | Encoding::Vbr(width) => width,
            Encoding::Char6 => 6,
            _ => return Err(damaged("an array's elements take no bits")),
        };
        if len.saturating_mul(width.into()) > block.end.saturating_sub(bits.position) as u64 {
            return Err(damaged("a record is longer than its block"));
        }
        if len > SHORT_RECORD {
            if len > LONGEST_RECORD {
                return Err(Error::declined(format_args!("a record of more than {LONGEST_RECORD} fields")));
            }
            check_room(len as usize * BYTES_PER_FIELD).map_err(|_| Error::no_memory())?;
        }
        let start = self.fields.len();
        self.fields.resize(start + len as usize, 0);
        for field in &mut self.fields[start..] {
            *field = match element {
                Encoding::Vbr(6) => bits.vbr6(),
                _ => scalar(&mut bits, element),
            };
        }
        self.bits = bits;
        Ok(())
    }

    fn abbreviation(&mut self) -> Result<Span<Encoding>> {
        const MOST_FIELDS: u64 = 64;
        const MOST_ENCODINGS: usize = 1 << 16;
        let (start, mut bits) = (self.encodings.len(), self.bits);
        let (count, mut literals) = (bits.vbr(5), 0);
        let impossible = || damaged("an abbreviation is impossible");
        if !(1..=MOST_FIELDS).contains(&count) {
            return Err(impossible());
        }
        for after in (0..count).rev() {
            let is_code = self.encodings.len() == start;
            let encoding = match if bits.fixed(1) == 1 { None } else { Some(bits.fixed(3)) } {
                None => Encoding::Literal(bits.vbr(8)),
                Some(kind @ (1 | 2)) => match (kind, bits.vbr(5)) {
                    (_, 0) => Encoding::Literal(0),
                    (1, width @ 1..=32) => Encoding::Fixed(width as u8),
                    (2, width @ 2..=32) => Encoding::Vbr(width as u8),
                    _ => return Err(impossible()),
                },
                Some(3) if after == 1 && !is_code => Encoding::Array,
                Some(4) => Encoding::Char6,
                Some(5) if after == 0 && !is_code => Encoding::Blob,
                Some(_) => return Err(impossible()),
            };
            literals += usize::from(matches!(encoding, Encoding::Literal(_)));
            self.encodings.push(encoding);
        }
        if literals > MOST_LITERALS {
            return Err(Error::declined(format_args!("an abbreviation with {literals} literals")));
        }
        // A function's metadata has its own, but is never entered.
        if start > MOST_ENCODINGS {
            return Err(Error::declined(format_args!("more than {MOST_ENCODINGS} fields in abbreviations")));
        }
        self.bits = bits;
        Ok(Span::since(start, &self.encodings))
    }

    /// Reads the block that gives abbreviations to other blocks.
    pub fn block_info(&mut self, block: Block) -> Result<()> {
        const SET_BLOCK: u64 = 1;
        let block = self.enter(block);
        let (mut subject, mut start) = (usize::MAX, 0);
        while self.bits.position < block.end {
            match self.bits.fixed(block.tag_width) as usize {
                0 => return self.leave(&block),
                2 => {
                    let abbreviation = self.abbreviation()?;
                    self.shared.push(abbreviation);
                    if let Some(shared) = self.shared_by_block.get_mut(subject) {
                        *shared = Span::since(start, &self.shared);
                    }
                }
                PLAIN_RECORD => {
                    if self.plain_record(&block)? == SET_BLOCK {
                        (subject, start) = (self.fields.iter().copied().field()? as usize, self.shared.len());
                        if self.shared_by_block.get(subject).is_some_and(|shared| !shared.is_empty()) {
                            return Err(Error::declined("a block whose abbreviations come in two parts"));
                        }
                    }
                }
                _ => break,
            }
        }
        Err(damaged("the block of abbreviations holds something else"))
    }

    /// The abbreviations that the blocks with this id start with.
    pub fn shared_abbreviations(&self, id: u64) -> impl Iterator<Item = &[Encoding]> {
        self.shared_by_block[id as usize].of(&self.shared).iter().map(|span| span.of(&self.encodings))
    }
}

#[inline(always)]
fn scalar(bits: &mut Bits, encoding: Encoding) -> u64 {
    const CHAR6: &[u8; 64] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";
    match encoding {
        Encoding::Literal(value) => value,
        Encoding::Fixed(width) => bits.fixed(width),
        Encoding::Vbr(width) => bits.vbr(width),
        _ => CHAR6[bits.fixed(6) as usize].into(),
    }
}
