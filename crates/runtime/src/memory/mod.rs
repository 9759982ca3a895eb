//! The process-wide pool of code and data memory.
//!
//! A [`Region`](region::Region) is address space in which code can reach data. Threads take chunks from regions
//! and carve them up in heaps of their own, so a warm allocation makes no system call and shares no lock.
#![allow(unsafe_code)]

mod allocation;
mod code_pages;
mod code_space;
mod heap;
mod marks;
mod owners;
mod packer;
mod placement;
mod pool;
mod region;
mod region_list;
mod unwind_table;

pub use allocation::{Allocation, Request, warm_up};
pub use code_space::{CodeSpace, Section};
pub use marks::{MARK_STEP, Marks};
pub use pool::release_reserve;
pub use region_list::with_owner;
pub use unwind_table::{Frames, bytes_for_frames};

/// Allocations start on, and are made of, multiples of this.
pub const GRANULE: usize = 64;
/// A slab of small allocations, or one step of a larger one.
const UNIT: usize = 16 << 10;
/// What is mapped and unmapped in one piece.
const CHUNK: usize = 64 * UNIT;

/// The two kinds of memory in a region.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Area {
    /// Code and read-only data: executable at its address, writable only through an alias.
    Code,
    /// Private, writable data.
    Data,
}
