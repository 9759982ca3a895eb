//! Stepping out of a frame that has no unwind information, with every address checked first.

use crate::unwind::{Cause, LiveStack, Registers, cpu};

/// The saved frame pointer and the return address.
const FRAME_RECORD_BYTES: u64 = 16;

/// How far below its frame pointer the walk's end may be, in a frame of unknown size on a stack of unknown bounds.
const LARGEST_FRAME: u64 = 1 << 20;

/// Checks that the frame pointer lies at least `frame_size` bytes above the stack pointer, and inside the stack. Tells
/// whether the frame holds `stack_end`.
#[inline]
pub fn check_frame_pointer(
    frame: &Registers,
    frame_size: u64,
    stack_end: Option<u64>,
) -> Result<bool, Cause> {
    const ASTRAY: Cause =
        "its frame pointer does not point into its frame; code without unwind information must keep one";
    let bottom = frame.fp.checked_sub(frame_size).filter(|&sp| sp != 0 && sp >= frame.sp).ok_or(ASTRAY)?;
    let top =
        frame.fp.checked_add(FRAME_RECORD_BYTES).filter(|_| frame.fp.is_multiple_of(8)).ok_or(ASTRAY)?;
    let inside = if frame.sp == 0 { bottom } else { frame.sp };
    let thread_stack_end = || {
        Some(jitcore_platform::stack_bounds().filter(|stack| stack.contains(&(inside as usize)))?.end as u64)
    };
    let (is_inside, is_last) = match stack_end.filter(|&end| inside <= end) {
        Some(end) if end >= top => (true, false),
        Some(end) if end >= bottom => (true, true),
        Some(end) if frame_size == 0 => {
            (top <= thread_stack_end().unwrap_or(end.saturating_add(LARGEST_FRAME)), true)
        }
        // The frame is known to start at `bottom`, so only what it has pushed for this call lies below.
        Some(_) => (thread_stack_end().is_some_and(|end| top <= end) && bottom - inside <= frame_size, true),
        None => {
            let unknown = "it is not on the calling thread's stack, so the walk needs that stack's end";
            (top <= thread_stack_end().ok_or(unknown)?, false)
        }
    };
    if is_inside { Ok(is_last) } else { Err(ASTRAY) }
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

/// From a stub's entry. It was called if there is a `return_address`, and otherwise `check_frame_pointer` has passed.
pub fn step_from_stub(
    stack: LiveStack,
    registers: &mut Registers,
    return_address: Option<u64>,
) -> Result<(), Cause> {
    let Registers { sp, saved_at, .. } = *registers;
    match return_address {
        Some(slot) => {
            step_to(stack, registers, sp + cpu::CALL_PUSHES, slot, Some(saved_at[usize::from(cpu::FP)]))
        }
        None => step_by_frame_pointer(stack, registers),
    }?;
    for register in cpu::SAVED.into_iter().filter(|&register| register != cpu::FP).map(usize::from) {
        registers.saved_at[register] = saved_at[register];
    }
    Ok(())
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
