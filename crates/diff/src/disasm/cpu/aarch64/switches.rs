//! The size of a jump table, which an object does not record. Its entries are small numbers, and the last may be 0.
//!
//! ```text
//! cmp   w8, #20                the last index
//! b.hi  default
//! adrp  x9, table
//! add   x9, x9, :lo12:table
//! adr   x10, first_case
//! ldrh  w11, [x9, x8, lsl #1]
//! add   x10, x10, x11, lsl #2
//! br    x10
//! ```
//!
//! A compiler may move the comparison and the table's address far from the rest.

use std::ops::RangeInclusive;

use super::word::{Class, Word};

/// In bytes, how far apart the instructions are looked for.
const REACH: usize = 16 << 10;

/// Whether the instruction `at` an offset gives the address of a jump table, and the code limits an index to a table
/// with one of these `sizes`.
pub fn is_bounded_table(code: &[u8], at: usize, sizes: RangeInclusive<u64>) -> bool {
    let Some(register) = Word::at(code, at).map(Word::destination) else { return false };
    let near = &code[at.saturating_sub(REACH)..code.len().min(at + REACH)];
    let words = || Word::all(near, 0);
    let mut entry_sizes = words().filter_map(|(offset, word)| {
        let is_lookup = word.is(0x3f20_0c00, 0x3820_0800) && word.bits(22, 2) != 0 && word.base() == register;
        (is_lookup && is_dispatch(near, offset)).then(|| 1 << word.bits(30, 2))
    });
    entry_sizes.next().is_some_and(|entry_size: u64| {
        words()
            .filter_map(|(_, word)| last_index(word))
            .any(|last| sizes.contains(&((last + 1) * entry_size)))
    })
}

/// Whether the load at an offset is next to an `adr`, and shortly before a `br`.
fn is_dispatch(code: &[u8], load: usize) -> bool {
    const NEAR: usize = 5;
    Word::all(code, load).take(NEAR).any(|(_, word)| word.is(0xffff_fc1f, 0xd61f_0000))
        && Word::all(code, load.saturating_sub(4 * NEAR))
            .take(2 * NEAR)
            .any(|(_, word)| word.class() == Class::Adr)
}

/// The constant of a `cmp`, or of an `and` that keeps a few low bits.
fn last_index(word: Word) -> Option<u64> {
    if word.is(0x7fc0_001f, 0x7100_001f) {
        Some(word.bits(10, 12).into())
    } else {
        let is_low_mask = word.is(0xffff_e000, 0x1200_0000) || word.is(0xffff_e000, 0x9240_0000);
        is_low_mask.then(|| (2 << word.bits(10, 3)) - 1)
    }
}
