//! Wasmtime's `.wasmtime.stackmap`. Every field is a little-endian `u32`, at any alignment.
//!
//! ```text
//! section: count | count ascending pcs | count indices into the data, in words | data
//! record:  frame size | word count | bitmap words, in which bit n marks the slot at SP + 4n
//! ```
//!
//! A pc is a return address, measured from the start of `.text`. A call with nothing live has no entry.

mod builder;

use jitcore_base::error::Result;

pub use self::builder::Builder;
use super::{Format, Word, value};

/// The bytes in a slot, which holds a 32-bit reference.
pub const SLOT_BYTES: u32 = 4;
/// The bytes of frame that one bitmap word covers.
const WORD_SPAN: u32 = 32 * SLOT_BYTES;
/// How far a bitmap may run on past its frame. Records can be shared, so checking one must take constant time.
const SPARE_WORDS: usize = 64;

/// A checked section, read in place.
#[derive(Clone, Copy, Debug)]
pub struct Section<'a> {
    pub(super) pcs: &'a [Word],
    indices: &'a [Word],
    data: &'a [Word],
}

/// One call's frame.
#[derive(Clone, Copy, Debug, Default)]
pub struct Record<'a> {
    frame_size: u32,
    bitmap: &'a [Word],
}

impl<'a> Section<'a> {
    /// Checks every entry.
    ///
    /// # Errors
    /// If the section is cut, unsorted or inconsistent.
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let refuse = |offset, cause: &str| Err(Format::Wasmtime.error(offset, cause));
        let Some(section) = Self::split(bytes) else {
            return refuse(bytes.len(), "it is cut short: its count, pcs and indices do not fit");
        };
        if !bytes.len().is_multiple_of(4) {
            return refuse(bytes.len() & !3, "it is cut short in the middle of a word");
        }
        if let Some(entry) = section.pcs.windows(2).position(|pair| value(&pair[0]) >= value(&pair[1])) {
            return refuse(8 + 4 * entry, "the pcs are not sorted: this one is not above the one before");
        }
        let data_start = 4 + 8 * section.len();
        for (entry, index) in section.indices.iter().enumerate() {
            let index = value(index) as usize;
            if index >= section.data.len() {
                return refuse(
                    4 + 4 * (section.len() + entry),
                    "this index is past the end of the data, which may be cut short",
                );
            }
            let Some(record) = section.record(entry) else {
                return refuse(data_start + 4 * index, "this record is cut short");
            };
            if let Some((word, cause)) = record.fault() {
                return refuse(data_start + 4 * (index + 2 + word), cause);
            }
        }
        Ok(section)
    }

    #[inline(always)]
    pub(super) fn split(bytes: &'a [u8]) -> Option<Self> {
        let (count, rest) = bytes.as_chunks().0.split_first()?;
        let (pcs, rest) = rest.split_at_checked(value(count) as usize)?;
        let (indices, data) = rest.split_at_checked(pcs.len())?;
        Some(Self { pcs, indices, data })
    }

    #[inline(always)]
    pub(super) fn record(&self, entry: usize) -> Option<Record<'a>> {
        let [frame_size, count, rest @ ..] = self.data.get(value(self.indices.get(entry)?) as usize..)?
        else {
            return None;
        };
        Some(Record { frame_size: value(frame_size), bitmap: rest.get(..value(count) as usize)? })
    }

    /// The number of entries.
    pub fn len(&self) -> usize {
        self.pcs.len()
    }

    /// Whether there are no entries.
    pub fn is_empty(&self) -> bool {
        self.pcs.is_empty()
    }

    /// The record for exactly `pc`, by binary search. `None` means that nothing is live there.
    pub fn lookup(&self, pc: u32) -> Option<Record<'a>> {
        self.record(self.pcs.binary_search_by_key(&pc, value).ok()?)
    }

    /// Each pc with its record, in ascending order.
    pub fn iter(&self) -> impl Iterator<Item = (u32, Record<'a>)> + use<'a> {
        let section = *self;
        self.pcs.iter().enumerate().filter_map(move |(entry, pc)| Some((value(pc), section.record(entry)?)))
    }
}

impl<'a> Record<'a> {
    /// The bytes between the stack pointer and the frame pointer.
    #[inline]
    pub fn frame_size(&self) -> u32 {
        self.frame_size
    }

    /// The stack pointer of a frame whose frame pointer is `frame_pointer`.
    #[inline]
    pub fn stack_pointer(&self, frame_pointer: u64) -> u64 {
        frame_pointer.wrapping_sub(self.frame_size.into())
    }

    /// The live slots' offsets from the stack pointer, in ascending order.
    #[inline]
    pub fn offsets(&self) -> impl Iterator<Item = u32> + use<'a> {
        self.bitmap.iter().enumerate().flat_map(|(word, bits)| {
            let without_lowest = |&bits: &u32| Some(bits & bits.wrapping_sub(1));
            std::iter::successors(Some(value(bits)), without_lowest)
                .take_while(|&bits| bits != 0)
                .map(move |bits| word as u32 * WORD_SPAN + bits.trailing_zeros() * SLOT_BYTES)
        })
    }

    /// The live slots' addresses, in a frame whose stack pointer is `stack_pointer`.
    #[inline]
    pub fn slots(&self, stack_pointer: u64) -> impl Iterator<Item = u64> + use<'a> {
        self.offsets().map(move |offset| stack_pointer.wrapping_add(offset.into()))
    }

    /// The first bitmap word that does not fit the frame, and why.
    fn fault(&self) -> Option<(usize, &'static str)> {
        let slots = self.frame_size.div_ceil(SLOT_BYTES);
        let whole_words = slots as usize / 32;
        let outside = self.bitmap.get(whole_words..)?;
        if outside.len() > SPARE_WORDS {
            return Some((whole_words, "the bitmap runs far past the end of its frame"));
        }
        let inside_bits = |word| if word == 0 { slots % 32 } else { 0 };
        let stray =
            outside.iter().enumerate().position(|(word, bits)| value(bits) >> inside_bits(word) != 0)?;
        Some((whole_words + stray, "this word marks a slot outside its frame"))
    }
}
