//! Stepping out of a frame that has no unwind information, with every address checked first.

use crate::unwind::{Cause, LiveStack, Registers, cpu};

/// The saved frame pointer and the return address.
const FRAME_RECORD_BYTES: u64 = 16;

/// Checks that the frame pointer lies at least `frame_size` bytes above the stack pointer, and inside the stack.
#[inline]
pub fn check_frame_pointer(frame: &Registers, frame_size: u64, stack_end: Option<u64>) -> Result<(), Cause> {
    let inside = if frame.sp == 0 { frame.fp } else { frame.sp };
    let thread_stack_end = || {
        Some(jitcore_platform::stack_bounds().filter(|stack| stack.contains(&(inside as usize)))?.end as u64)
    };
    let end = (stack_end.filter(|&end| inside < end).or_else(thread_stack_end))
        .ok_or("it is not on the calling thread's stack, so the walk needs that stack's end")?;
    let is_above = frame.fp.checked_sub(frame_size).is_some_and(|sp| sp != 0 && sp >= frame.sp);
    if is_above && frame.fp.is_multiple_of(8) && frame.fp <= end.saturating_sub(FRAME_RECORD_BYTES) {
        return Ok(());
    }
    Err("its frame pointer does not point into its frame; code without unwind information must keep one")
}

/// Steps to a caller whose stack pointer is `sp`, by the words that hold its return address and frame pointer.
#[inline]
fn step_to(
    stack: LiveStack,
    registers: &mut Registers,
    sp: u64,
    return_address: u64,
    frame_pointer: Option<u64>,
) -> Result<(), Cause> {
    // Nothing says where this frame saved the other registers.
    *registers = Registers { sp, ..Registers::default() };
    registers.pc = cpu::without_signature(stack.read(return_address));
    if let Some(slot) = frame_pointer {
        (registers.saved_at[usize::from(cpu::FP)], registers.fp) = (slot, stack.read(slot));
    }
    // Only unwind information can say that a frame is the outermost.
    if registers.pc == 0 {
        Err("its return address is 0; end the walk in a frame before that")
    } else {
        Ok(())
    }
}

/// For a frame whose frame record is at its top, once `check_frame_pointer` has passed.
#[inline]
pub fn step_by_frame_pointer(stack: LiveStack, registers: &mut Registers) -> Result<(), Cause> {
    let fp = registers.fp;
    step_to(stack, registers, fp + FRAME_RECORD_BYTES, fp + 8, Some(fp))
}

/// For a frame with LLVM's `stack_size`.
#[inline]
pub fn step_by_size(stack: LiveStack, registers: &mut Registers, stack_size: u64) -> Result<(), Cause> {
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
    step_to(stack, registers, top, return_address, frame_pointer)
}
