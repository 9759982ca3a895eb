//! Writing a section.

use jitcore_base::error::{Error, Result};
use jitcore_base::limits;
use jitcore_base::room::no_memory;

use super::{SLOT_BYTES, WORD_SPAN};

/// Writes the bytes that Wasmtime's own builder would.
#[derive(Clone, Debug, Default)]
pub struct Builder {
    pcs: Vec<u32>,
    indices: Vec<u32>,
    data: Vec<u32>,
}

impl Builder {
    /// A builder with no entries.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds the call that returns to `pc`. `offsets` are from the stack pointer, in any order. A call with none
    /// needs no entry, and gets none.
    ///
    /// # Errors
    /// If `pc` is not above the last entry's, or a slot is misaligned or outside the frame. Nothing is added.
    pub fn push(&mut self, pc: u32, frame_size: u32, offsets: &[u32]) -> Result<()> {
        let Some(highest) = offsets.iter().max() else { return Ok(()) };
        let refuse = |cause| Err(Error::argument(format_args!("the safepoint at pc {pc:#x} {cause}")));
        if let Some(last) = self.pcs.last().filter(|&&last| last >= pc) {
            return refuse(format!("comes after {last:#x}; pcs must ascend"));
        }
        if let Some(offset) = offsets.iter().find(|offset| !offset.is_multiple_of(SLOT_BYTES)) {
            return refuse(format!("has a slot at offset {offset}, which is not a multiple of {SLOT_BYTES}"));
        }
        if *highest >= frame_size {
            return refuse(format!(
                "has a slot at offset {highest}, outside its frame of {frame_size} bytes"
            ));
        }
        let (start, words) = (self.data.len(), highest / WORD_SPAN + 1);
        let end = start + 2 + words as usize;
        let size = self.size() + 4 * (2 + end - start);
        Error::check_limit("the size of the stack map", size as u64, limits::INPUT_BYTES)?;
        let reserved = self.pcs.try_reserve(1).and(self.indices.try_reserve(1));
        reserved.and(self.data.try_reserve(end - start)).map_err(|_| no_memory())?;

        self.pcs.push(pc);
        self.indices.push(start as u32);
        self.data.extend([frame_size, words]);
        self.data.resize(end, 0);
        for offset in offsets {
            self.data[start + 2 + (offset / WORD_SPAN) as usize] |= 1 << (offset % WORD_SPAN / SLOT_BYTES);
        }
        Ok(())
    }

    /// The bytes in the section.
    #[doc(hidden)]
    pub fn size(&self) -> usize {
        4 * (1 + 2 * self.pcs.len() + self.data.len())
    }

    /// The section.
    pub fn finish(&self) -> Vec<u8> {
        let count = [self.pcs.len() as u32];
        let words = count.iter().chain(&self.pcs).chain(&self.indices).chain(&self.data);
        words.map(|word| word.to_le_bytes()).collect::<Vec<_>>().into_flattened()
    }
}
