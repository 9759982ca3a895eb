//! Finding the function that each entry of a relocated `.eh_frame` describes.
//!
//! ```text
//! CIE: u32 length | u32 0                  | version | augmentation | ...
//! FDE: u32 length | u32 distance to its CIE | function's start | function's size | ...
//! ```
//!
//! This runs for every function of every link, so it reads those four fields and nothing more.

use std::ops::Range;

use bumpalo::collections::Vec;
use object::Bytes;

use crate::arch::Frame;

/// The `DW_EH_PE_*` byte that says how a pointer is stored.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Encoding(u8);

impl Encoding {
    const ABSOLUTE: Self = Self(0);
    /// A signed 32-bit offset from the field.
    const USUAL: Self = Self(0x1b);
    const PC_RELATIVE: u8 = 0x10;

    /// The start of the function that `fields`, at `address`, describe, unless its size is 0.
    #[inline]
    fn function(self, fields: &[u8], address: u64) -> Option<Option<u64>> {
        let base = if self.0 & Self::PC_RELATIVE != 0 { address } else { 0 };
        let (start, size) = (self.read(fields)?, self.read(fields.get(self.width()?..)?)?);
        Some((size != 0).then(|| base.wrapping_add(start)))
    }

    #[inline]
    fn width(self) -> Option<usize> {
        match self.0 & 0x07 {
            3 => Some(4),
            0 | 4 => Some(8),
            _ => None,
        }
    }

    #[inline]
    fn read(self, bytes: &[u8]) -> Option<u64> {
        Some(match self.0 & 0x0f {
            0x0b => i32::from_le_bytes(*bytes.first_chunk()?) as u64,
            0x03 => u32::from_le_bytes(*bytes.first_chunk()?).into(),
            _ => u64::from_le_bytes(*bytes.first_chunk()?),
        })
    }
}

#[inline(always)]
fn words<const N: usize>(bytes: &[u8], at: usize) -> Option<[u32; N]> {
    Some(bytes.get(at..)?.as_chunks().0.first_chunk()?.map(u32::from_le_bytes))
}

/// Adds the frames of `table`, which lies at `address`. Entries for anything outside `code` are made empty.
/// `None` means that the table is damaged.
#[inline(never)]
pub fn collect(table: &mut [u8], address: u64, code: &Range<u64>, frames: &mut Vec<'_, Frame>) -> Option<()> {
    // The last two CIEs that store addresses in the usual way. C++ has one with a personality routine and one without.
    // No distance leads to the first value.
    let mut usual = [usize::MAX / 2; 2];
    let (from_code, code_len) = (address.wrapping_sub(code.start), code.end - code.start);
    let mut next = 0;
    while next < table.len() {
        let at = next;
        let function = if let Some([length, distance, start, size]) = words(table, at)
            && usual.contains(&(at + 4).wrapping_sub(distance as usize))
            && length >= 12
            && size != 0
        {
            next += 4 + length as usize;
            from_code.wrapping_add(at as u64 + 8).wrapping_add_signed((start as i32).into())
        } else {
            let [length] = words(table, at)?;
            next += 4 + length as usize;
            let [distance] = if length == 0 { [0] } else { words(table.get(..next)?, at + 4)? };
            if distance == 0 {
                continue;
            }
            let cie = (at + 4).checked_sub(distance as usize)?;
            let encoding = function_encoding(&table[cie..])?;
            if encoding == Encoding::USUAL {
                usual = [cie, usual[0]];
            }
            let Some(function) = encoding.function(&table[at + 8..next], address + at as u64 + 8)? else {
                continue;
            };
            function.wrapping_sub(code.start)
        };
        if function < code_len {
            frames.push(Frame::new(function as u32, from_code.wrapping_add(at as u64) as u32));
        } else {
            cover_nothing(table, at)?;
        }
    }
    (next == table.len()).then_some(())
}

/// Makes a table that `collect` has accepted at `from` describe the same functions from `to`, which is within 2 GiB of
/// them. It is then only for a debugger, which reads no other address in it.
pub fn rebase(table: &mut [u8], from: u64, to: u64) -> Option<()> {
    let mut next = 0;
    while let Some([length, distance]) = words(table, next) {
        let at = next;
        next += 4 + length as usize;
        if length == 0 || distance == 0 {
            continue;
        }
        let encoding = function_encoding(&table[at + 4 - distance as usize..])?;
        if encoding.0 & Encoding::PC_RELATIVE != 0 {
            let field = table.get_mut(at + 8..at + 8 + encoding.width()?)?;
            let start = encoding.read(field)?.wrapping_add(from.wrapping_sub(to));
            field.copy_from_slice(&start.to_le_bytes()[..field.len()]);
        }
    }
    Some(())
}

/// Sets the size in the FDE at `at` to 0.
#[inline(never)]
fn cover_nothing(table: &mut [u8], at: usize) -> Option<()> {
    let [_, distance] = words(table, at)?;
    let width = function_encoding(&table[at + 4 - distance as usize..])?.width()?;
    table.get_mut(at + 8 + width..at + 8 + 2 * width).map(|size| size.fill(0))
}

/// Frames come nearly in order: only cold parts of functions stand apart. Those are set aside and merged back.
#[inline]
pub fn sort(frames: &mut Vec<'_, Frame>) {
    if frames.is_sorted() {
        return;
    }
    let (mut strays, frames) = (Vec::new_in(frames.bump()), &mut frames[..]);
    let (mut kept, mut next) = (1, 1);
    while let Some(&frame) = frames.get(next) {
        let mut run = 1;
        if frame >= frames[kept - 1] {
            run += frames[next..].windows(2).take_while(|pair| pair[0] <= pair[1]).count();
            frames.copy_within(next..next + run, kept);
            kept += run;
        } else if kept == 1 || frame >= frames[kept - 2] {
            strays.push(std::mem::replace(&mut frames[kept - 1], frame));
        } else {
            strays.push(frame);
        }
        next += run;
    }
    strays.sort_unstable();
    while let Some(stray) = strays.pop() {
        let place = frames[..kept].partition_point(|&frame| frame < stray);
        frames.copy_within(place..kept, place + strays.len() + 1);
        frames[place + strays.len()] = stray;
        kept = place;
    }
}

/// How the FDEs of the CIE at the start of `bytes` store their function's address.
fn function_encoding(bytes: &[u8]) -> Option<Encoding> {
    let [length, 0] = words(bytes, 0)? else { return None };
    // Every FDE may come here, so the work must not depend on the CIE's length.
    const LONGEST_HEADER: usize = 64;
    let (&version, rest) = bytes.get(8..4 + length as usize)?.split_first()?;
    let rest = &rest[..rest.len().min(LONGEST_HEADER)];
    // What nearly every C compiler writes: "zR", two one-byte factors, a register, one byte of data.
    if let (1, &[b'z', b'R', 0, 0..0x80, 0..0x80, _, 1, encoding @ 0..0x20, ..]) = (version, rest) {
        return Some(Encoding(encoding));
    }
    let mut rest = Bytes(rest);
    let Some(letters) = rest.read_string().ok()?.strip_prefix(b"z") else { return Some(Encoding::ABSOLUTE) };
    if version >= 4 {
        rest.skip(2).ok()?;
    }
    let (_code_factor, _data_factor) = (rest.read_uleb128().ok()?, rest.read_sleb128().ok()?);
    let _return_register =
        if version == 1 { rest.read::<u8>().map(|&byte| byte.into()) } else { rest.read_uleb128() }.ok()?;
    let _augmentation_length = rest.read_uleb128().ok()?;
    for letter in letters {
        match letter {
            b'R' => {
                return rest
                    .0
                    .first()
                    .filter(|&&encoding| encoding < 0x20)
                    .map(|&encoding| Encoding(encoding));
            }
            b'P' => rest.skip(1 + Encoding(*rest.0.first()?).width()?).ok()?,
            b'L' => rest.skip(1).ok()?,
            _ => {}
        }
    }
    Some(Encoding::ABSOLUTE)
}

#[test]
fn sorting_agrees_with_the_standard_library() {
    let (arena, mut random) = (bumpalo::Bump::new(), fastrand::Rng::with_seed(3));
    for round in 0..2_000 {
        let mut function = |index| if random.u32(..8) <= round % 8 { random.u32(..60) } else { index };
        let mut frames =
            Vec::from_iter_in((0..round % 50).map(|index| Frame::new(function(index), index)), &arena);
        let mut expected = frames.to_vec();
        expected.sort();
        sort(&mut frames);
        assert!(frames[..] == expected[..]);
    }
}

#[test]
fn an_entry_whose_cie_would_precede_the_table_is_damaged() {
    let arena = bumpalo::Bump::new();
    for (distance, start) in (5..12).flat_map(|distance| [(distance, 0), (distance, 1000)]) {
        let mut table = [12u32, distance, start, 1].map(u32::to_le_bytes);
        assert!(collect(table.as_flattened_mut(), 0, &(0..100), &mut Vec::new_in(&arena)).is_none());
    }
}
