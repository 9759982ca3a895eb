//! What only some blocks and stubs have. It takes one allocation for each, in the cache's data, which never moves.
//!
//! ```text
//! notes:  | header | contents, padded to a word | header | contents | ...
//! header: | 31..4 bytes of contents | 3 this is the last | 2..0 kind |
//! ```

use std::ops::Range;

use jitcore_base::error::{Error, Result};
use jitcore_base::room::no_memory;
use smallvec::SmallVec;

use super::tables::{Field, NONE};

const LAST: u32 = 8;
const SIZE_SHIFT: u32 = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Note {
    /// The `Branch`es that start here.
    Edges,
    /// The `Branch` that lists a stub under its owner.
    Membership,
    /// The place of each.
    Objects,
    /// The place of each, and the bytes that turn it into a jump.
    ResumePoints,
    /// The `Patchable`s, by position.
    Patchables,
    Safepoints,
    /// The place and the size of the block's writable data.
    Data,
    Name,
}

#[derive(Default)]
pub struct NoteWriter {
    pub words: SmallVec<[u32; 32]>,
    last_header: usize,
}

impl NoteWriter {
    /// Adds a note of zeros, and gives its contents.
    #[inline]
    pub fn add(&mut self, note: Note, bytes: usize) -> Result<&mut [u32]> {
        Error::check_limit(
            "the size of a block's name or of one of its lists",
            bytes as u64,
            (u32::MAX >> SIZE_SHIFT).into(),
        )?;
        self.words.try_reserve(1 + bytes.div_ceil(4)).map_err(|_| no_memory())?;
        if let Some(previous) = self.words.get_mut(self.last_header) {
            *previous &= !LAST;
        }
        self.last_header = self.words.len();
        self.words.push((bytes as u32) << SIZE_SHIFT | LAST | note as u32);
        self.words.resize(self.words.len() + bytes.div_ceil(4), 0);
        Ok(&mut self.words[self.last_header + 1..])
    }

    /// Adds a note, unless there are no items.
    #[inline]
    pub fn list<const N: usize>(
        &mut self,
        note: Note,
        items: impl ExactSizeIterator<Item = [u32; N]>,
    ) -> Result<()> {
        if items.len() != 0 {
            let room = self.add(note, 4 * N * items.len())?.as_chunks_mut().0;
            room.iter_mut().zip(items).for_each(|(room, item)| *room = item);
        }
        Ok(())
    }
}

/// The cache's data. A *place* is an offset in it. Only the cache's own tables supply places, and those are of live
/// allocations.
#[derive(Clone, Copy)]
pub struct DataArea {
    start: usize,
}

impl DataArea {
    /// # Safety
    /// The result is used only while the data at `start` is mapped.
    pub unsafe fn new(start: usize) -> Self {
        Self { start }
    }

    #[inline]
    pub fn address(&self, place: u32) -> usize {
        self.start + place as usize
    }

    #[inline]
    pub fn place(&self, address: usize) -> u32 {
        (address - self.start) as u32
    }

    /// `T` is made of integers, atomic wherever they change, and is what was written there.
    #[inline]
    pub fn get<T>(&self, place: u32) -> &T {
        // SAFETY: the place is in a live allocation, and aligned for what it holds.
        unsafe { &*(self.address(place) as *const T) }
    }

    /// Each note's kind, and the places of its contents.
    #[inline]
    fn all(&self, notes: u32) -> impl Iterator<Item = (u32, Range<u32>)> {
        let mut next = notes;
        std::iter::from_fn(move || {
            let header = (next != NONE).then(|| self.get::<Field>(next).get())?;
            let contents = next + 4..next + 4 + (header >> SIZE_SHIFT);
            next = if header & LAST == 0 { contents.end.next_multiple_of(4) } else { NONE };
            Some((header % LAST, contents))
        })
    }

    /// The places of a note's contents. `notes` may be `NONE`.
    #[inline]
    pub fn find(&self, notes: u32, note: Note) -> Option<Range<u32>> {
        self.all(notes).find(|(kind, _)| *kind == note as u32).map(|(_, contents)| contents)
    }

    /// A note's items, which are as for `get`. There are none if it is absent.
    #[inline]
    pub fn items<T>(&self, notes: u32, note: Note) -> &[T] {
        // SAFETY: the contents are in a live allocation, and start at a word.
        self.find(notes, note).map_or(&[], |contents| unsafe {
            std::slice::from_raw_parts(
                self.address(contents.start) as *const T,
                contents.len() / size_of::<T>(),
            )
        })
    }

    /// The addresses of the allocation.
    #[inline]
    pub fn extent(&self, notes: u32) -> Range<usize> {
        let end = self.all(notes).last().map_or(notes, |(_, contents)| contents.end.next_multiple_of(4));
        self.address(notes)..self.address(end)
    }
}
