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
#[derive(Clone, Copy)]
struct Encoding(u8);

impl Encoding {
    const ABSOLUTE: Self = Self(0);
    const PC_RELATIVE: u8 = 0x10;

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

#[inline]
fn word(bytes: &[u8], at: usize) -> Option<usize> {
    Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?) as usize)
}

/// Adds the frames of `table`, which lies at `address`. Entries for anything outside `code` are made empty.
/// `None` means that the table is damaged.
#[inline]
pub fn collect(table: &mut [u8], address: u64, code: &Range<u64>, frames: &mut Vec<'_, Frame>) -> Option<()> {
    // The last two CIEs seen: C++ alternates between one with a personality routine and one without.
    let mut recent = [(usize::MAX, Encoding::ABSOLUTE); 2];
    let mut next = 0;
    while next < table.len() {
        let (at, length) = (next, word(table, next)?);
        next = at + 4 + length;
        if length == 0 {
            continue;
        }
        let distance = word(table.get(..next)?, at + 4)?;
        if distance == 0 {
            continue;
        }
        let cie = (at + 4).checked_sub(distance)?;
        if cie != recent[0].0 {
            recent = [
                if cie == recent[1].0 { recent[1] } else { (cie, function_encoding(&table[cie..])?) },
                recent[0],
            ];
        }
        let (encoding, fields) = (recent[0].1, &mut table[at + 8..next]);
        let width = encoding.width()?;
        let base = if encoding.0 & Encoding::PC_RELATIVE != 0 { address + at as u64 + 8 } else { 0 };
        let function = base.wrapping_add(encoding.read(fields)?);
        let size = encoding.read(fields.get(width..)?)?;
        if size != 0 && code.contains(&function) {
            frames
                .push(Frame::new((function - code.start) as u32, (address + at as u64 - code.start) as u32));
        } else {
            fields[width..2 * width].fill(0);
        }
    }
    Some(())
}

/// Frames come nearly in order: only cold parts of functions stand apart. Those are set aside and merged back.
#[inline]
pub fn sort(frames: &mut Vec<'_, Frame>) {
    if frames.is_sorted() {
        return;
    }
    let mut strays = Vec::new_in(frames.bump());
    let mut kept = 1;
    for index in 1..frames.len() {
        let frame = frames[index];
        if frame >= frames[kept - 1] {
            frames[kept] = frame;
            kept += 1;
        } else if kept == 1 || frame >= frames[kept - 2] {
            strays.push(std::mem::replace(&mut frames[kept - 1], frame));
        } else {
            strays.push(frame);
        }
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
    let (length, 0) = (word(bytes, 0)?, word(bytes, 4)?) else { return None };
    // Every FDE may come here, so the work must not depend on the CIE's length.
    const LONGEST_HEADER: usize = 64;
    let (&version, rest) = bytes.get(8..4 + length)?.split_first()?;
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
