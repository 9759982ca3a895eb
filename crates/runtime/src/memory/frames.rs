//! Telling unwinders about one allocation's frames.

use std::ffi::c_void;
use std::ops::Range;

use jitcore_link::arch::Frame;

use super::bytes_for_frames;
use super::region::Region;

unsafe extern "C" {
    fn __register_frame(eh_frame: *const c_void);
    fn __deregister_frame(eh_frame: *const c_void);
}

/// What it takes to withdraw them.
#[derive(Default)]
pub enum Frames {
    #[default]
    None,
    InTable {
        slots: usize,
    },
    Registered {
        eh_frame: usize,
    },
}

impl Frames {
    /// `frames` are sorted, cover `code`, and lie in the zero-terminated table at `eh_frame`.
    ///
    /// # Safety
    /// `block` is the caller's allocation, and holds the table until the frames are withdrawn.
    #[inline]
    pub(super) unsafe fn add(
        region: &Region,
        block: Range<usize>,
        code: Range<usize>,
        frames: &[Frame],
        eh_frame: usize,
    ) -> Self {
        assert!(
            bytes_for_frames(frames.len()) <= block.len() && (block.start..=block.end).contains(&code.end)
        );
        match &region.unwind_table {
            _ if frames.is_empty() => Self::None,
            // SAFETY: checked above.
            Some(table) => Self::InTable { slots: unsafe { table.add(block, code, frames) } },
            None => {
                // SAFETY: the caller's.
                unsafe { __register_frame(eh_frame as *const c_void) };
                Self::Registered { eh_frame }
            }
        }
    }

    /// # Safety
    /// This undoes `add` for the block at `start`, once.
    #[inline]
    pub(super) unsafe fn withdraw(&self, region: &Region, start: usize) {
        match (self, &region.unwind_table) {
            // SAFETY: the caller's.
            (&Self::InTable { slots }, Some(table)) => unsafe { table.remove(start, slots) },
            // SAFETY: the caller's.
            (&Self::Registered { eh_frame }, _) => unsafe { __deregister_frame(eh_frame as *const c_void) },
            _ => {}
        }
    }
}
