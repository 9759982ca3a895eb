//! Stepping out of a frame that has no unwind information, with every address checked first.

use std::cell::Cell;
use std::mem::MaybeUninit;

use crate::unwind::{Cause, Registers, cpu, read};

/// The saved frame pointer and the return address.
const FRAME_RECORD_BYTES: u64 = 16;

/// The end of the calling thread's stack, if `inside` is on it.
fn thread_stack_end(inside: u64) -> Option<u64> {
    thread_local! {
        static BOUNDS: Cell<(u64, u64)> = const { Cell::new((0, 0)) };
    }
    if BOUNDS.get().1 == 0 {
        let (mut attributes, mut start, mut size) = (MaybeUninit::uninit(), std::ptr::null_mut(), 0);
        // SAFETY: the attributes are used only once they are initialised.
        unsafe {
            if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0 {
                libc::pthread_attr_getstack(attributes.as_ptr(), &raw mut start, &raw mut size);
                libc::pthread_attr_destroy(attributes.as_mut_ptr());
            }
        }
        BOUNDS.set((start as u64, (start as u64 + size as u64).max(1)));
    }
    let (start, end) = BOUNDS.get();
    (start..end).contains(&inside).then_some(end)
}

/// Checks that the frame pointer lies at least `frame_size` bytes above the stack pointer, and inside the stack.
#[inline]
pub fn check_frame_pointer(frame: &Registers, frame_size: u64, stack_end: Option<u64>) -> Result<(), Cause> {
    let inside = if frame.sp == 0 { frame.fp } else { frame.sp };
    let end = (stack_end.filter(|&end| inside < end).or_else(|| thread_stack_end(inside)))
        .ok_or("it is not on the calling thread's stack, so the walk needs that stack's end")?;
    let is_above = frame.fp.checked_sub(frame_size).is_some_and(|sp| sp != 0 && sp >= frame.sp);
    if is_above && frame.fp.is_multiple_of(8) && frame.fp <= end.saturating_sub(FRAME_RECORD_BYTES) {
        return Ok(());
    }
    Err("its frame pointer does not point into its frame; code without unwind information must keep one")
}

/// Steps to a caller whose stack pointer is `sp`, by the words that hold its return address and frame pointer.
///
/// # Safety
/// Both words are readable.
#[inline]
unsafe fn step_to(
    registers: &mut Registers,
    sp: u64,
    return_address: u64,
    frame_pointer: Option<u64>,
) -> Result<(), Cause> {
    // Nothing says where this frame saved the other registers.
    *registers = Registers { sp, ..Registers::default() };
    // SAFETY: the caller's.
    unsafe {
        registers.pc = cpu::without_signature(read(return_address));
        if let Some(slot) = frame_pointer {
            (registers.saved_at[usize::from(cpu::FP)], registers.fp) = (slot, read(slot));
        }
    }
    // Only unwind information can say that a frame is the outermost.
    if registers.pc == 0 {
        Err("its return address is 0; end the walk in a frame before that")
    } else {
        Ok(())
    }
}

/// For a frame whose frame record is at its top.
///
/// # Safety
/// `check_frame_pointer` has passed.
#[inline]
pub unsafe fn step_by_frame_pointer(registers: &mut Registers) -> Result<(), Cause> {
    let fp = registers.fp;
    // SAFETY: the caller's.
    unsafe { step_to(registers, fp + FRAME_RECORD_BYTES, fp + 8, Some(fp)) }
}

/// For a frame with LLVM's `stack_size`.
///
/// # Safety
/// The registers are those of a live frame of that size.
#[inline]
pub unsafe fn step_by_size(registers: &mut Registers, stack_size: u64) -> Result<(), Cause> {
    let Registers { sp, fp, .. } = *registers;
    let top =
        sp.checked_add(stack_size).and_then(|top| top.checked_add(cpu::CALL_PUSHES)).filter(|_| sp != 0);
    let top = top.ok_or("its stack pointer is not known")?;
    let highest_record = top.saturating_sub(FRAME_RECORD_BYTES);
    let (return_address, frame_pointer) = match cpu::CALL_PUSHES {
        0 if (sp..=highest_record).contains(&fp) => (fp + 8, Some(fp)),
        0 => {
            return Err("it has neither unwind information nor a frame pointer; give its function `uwtable`");
        }
        pushed => (top - pushed, Some(fp).filter(|&fp| fp == highest_record)),
    };
    // SAFETY: both words are in the frame.
    unsafe { step_to(registers, top, return_address, frame_pointer) }
}
