//! Many lines, kept in three allocations. With strings of its own for each line, a large listing would cost more to
//! allocate and free than to spell.

use std::fmt;

use jitcore_base::error::Result;
use jitcore_base::room::no_memory;

use super::instruction::{Columns, Instruction};

/// Disassembled code. It displays as a listing with labels, addresses and bytes.
#[derive(Clone, Default)]
pub struct Listing {
    rows: Vec<Row>,
    bytes: Vec<u8>,
    /// Each line's four texts in turn. A NUL follows each, so that C can borrow it.
    texts: String,
}

#[derive(Clone, Copy)]
struct Row {
    address: u64,
    target: u64,
    offset: u64,
    part: u32,
    byte_count: u32,
    text_lengths: [u32; 4],
    has_target: bool,
    is_data: bool,
}

impl Listing {
    /// Empty, with room for `lines` of the usual size.
    pub(crate) fn with_capacity(lines: usize) -> Result<Self> {
        let mut listing = Self::default();
        listing.reserve(lines, lines * 5, lines * 32)?;
        Ok(listing)
    }

    #[inline]
    fn reserve(&mut self, rows: usize, bytes: usize, texts: usize) -> Result<()> {
        let reserved = self.rows.try_reserve(rows).and(self.bytes.try_reserve(bytes));
        reserved.and(self.texts.try_reserve(texts)).map_err(|_| no_memory())
    }

    pub(crate) fn push(&mut self, line: &Instruction<'_>) -> Result<()> {
        let texts = [line.mnemonic, line.operands, line.comment, line.label];
        self.reserve(1, line.bytes.len(), texts.iter().map(|text| text.len() + 1).sum())?;
        self.bytes.extend_from_slice(line.bytes);
        for text in texts {
            self.texts.push_str(text);
            self.texts.push('\0');
        }
        let narrow = |length: usize| u32::try_from(length).map_err(|_| no_memory());
        let [mnemonic, operands, comment, label] = texts.map(|text| narrow(text.len()));
        self.rows.push(Row {
            address: line.address,
            target: line.target.unwrap_or(0),
            offset: line.offset,
            part: narrow(line.part)?,
            byte_count: narrow(line.bytes.len())?,
            text_lengths: [mnemonic?, operands?, comment?, label?],
            has_target: line.target.is_some(),
            is_data: line.is_data,
        });
        Ok(())
    }

    /// Every line, in order.
    pub fn instructions(&self) -> impl ExactSizeIterator<Item = Instruction<'_>> + Clone {
        let (mut later_bytes, mut later_texts) = (&self.bytes[..], &self.texts[..]);
        self.rows.iter().map(move |row| {
            let bytes;
            (bytes, later_bytes) = later_bytes.split_at(row.byte_count as usize);
            let [mnemonic, operands, comment, label] = row.text_lengths.map(|length| {
                let (text, rest) = later_texts.split_at(length as usize);
                later_texts = &rest[1..];
                text
            });
            Instruction {
                part: row.part as usize,
                offset: row.offset,
                address: row.address,
                bytes,
                mnemonic,
                operands,
                comment,
                label,
                target: row.has_target.then_some(row.target),
                is_data: row.is_data,
            }
        })
    }
}

impl fmt::Debug for Listing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.instructions()).finish()
    }
}

impl fmt::Display for Listing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let columns = Columns::new(self.rows.iter().map(|row| (row.address, row.byte_count as usize)));
        let mut text = String::new();
        self.instructions().try_for_each(|line| {
            text.clear();
            columns.push_line(&line, &mut text);
            f.write_str(&text)
        })
    }
}
