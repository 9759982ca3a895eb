//! `malloc`, with a reserve behind it. Rust aborts the process when an allocation fails.
//!
//! The reserve lets a call that has begun run to its end. Calls that create something ask `check_shortage` first, so
//! that they do not use it up, and work that may outgrow it asks for room beforehand (`jitcore_base::room`).

use std::alloc::{GlobalAlloc, Layout, System};
use std::mem::MaybeUninit;
use std::ptr::{NonNull, null_mut};

use jitcore_base::room::note_shortage;
use linked_list_allocator::Heap;

use super::fork::Lock;

/// It costs only address space until it is used.
const RESERVE_BYTES: usize = 16 << 20;

static mut RESERVE: [MaybeUninit<u8>; RESERVE_BYTES] = [MaybeUninit::uninit(); RESERVE_BYTES];
static HEAP: Lock<Heap> = Lock::new(Heap::empty());

/// For `#[global_allocator]`. The C library and the command use it.
pub struct Allocator;

#[cold]
fn take_from_reserve(layout: Layout) -> *mut u8 {
    // A larger request comes from a caller that handles failure, and shows no shortage.
    if layout.size() > RESERVE_BYTES / 2 {
        return null_mut();
    }
    note_shortage();
    let mut heap = HEAP.lock();
    if heap.size() == 0 {
        // SAFETY: nothing else uses the reserve.
        unsafe { heap.init((&raw mut RESERVE).cast(), RESERVE_BYTES) };
    }
    heap.allocate_first_fit(layout).map_or(null_mut(), NonNull::as_ptr)
}

#[cold]
unsafe fn return_to_reserve(block: *mut u8, layout: Layout) {
    // SAFETY: the caller had the block from the heap.
    unsafe { HEAP.lock().deallocate(NonNull::new_unchecked(block), layout) };
}

#[inline(always)]
pub fn is_in_reserve(block: *const u8) -> bool {
    block.addr().wrapping_sub((&raw const RESERVE).addr()) < RESERVE_BYTES
}

// SAFETY: each block goes back to the allocator that it came from.
#[allow(unsafe_op_in_unsafe_fn, reason = "each method passes `GlobalAlloc`'s contract on unchanged")]
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let block = System.alloc(layout);
        if block.is_null() { take_from_reserve(layout) } else { block }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        let mut block = System.alloc_zeroed(layout);
        if block.is_null() {
            block = take_from_reserve(layout);
            NonNull::new(block).inspect(|block| block.write_bytes(0, layout.size()));
        }
        block
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if is_in_reserve(block) { return_to_reserve(block, layout) } else { System.dealloc(block, layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        let mut resized = if is_in_reserve(block) { null_mut() } else { System.realloc(block, layout, size) };
        if resized.is_null() {
            resized = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !resized.is_null() {
                resized.copy_from_nonoverlapping(block, layout.size().min(size));
                self.dealloc(block, layout);
            }
        }
        resized
    }
}
