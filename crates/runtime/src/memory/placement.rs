//! Finding free address space inside a window.

use std::io;
use std::ops::Range;

use jitcore_platform::pages::{self, Reservation};

use super::CHUNK;

/// The window of code that reaches everything through 64-bit addresses.
pub const ANYWHERE: Range<u64> = 0..u64::MAX;

const STEP: usize = 32 * CHUNK;

pub fn fits(window: &Range<u64>, start: usize, len: usize) -> bool {
    window.start <= start as u64 && (start + len) as u64 <= window.end
}

/// Reserves `len` bytes inside `window`, or gives `None` if there is no room there.
pub fn reserve(window: &Range<u64>, len: usize) -> io::Result<Option<Reservation>> {
    let kernels_choice = Reservation::anywhere(len)?;
    if fits(window, kernels_choice.start(), len) {
        return Ok(Some(kernels_choice));
    }
    drop(kernels_choice);
    for hint in hints(window, len) {
        let reservation = Reservation::near(hint, len)?;
        if fits(window, reservation.start(), len) {
            return Ok(Some(reservation));
        }
    }
    Ok(None)
}

/// Addresses to try, in an order that stays out of the way of the `brk` heap and the stack.
fn hints(window: &Range<u64>, len: usize) -> impl Iterator<Item = usize> {
    let lowest = (window.start as usize).max(STEP).next_multiple_of(STEP);
    let end = match pages::stack_floor() {
        floor if floor > lowest => floor.min(window.end as usize),
        _ => window.end as usize,
    };
    let count = end.saturating_sub(len).saturating_sub(lowest).div_ceil(STEP).min(512);
    // A window's middle is what the code must reach, and a program's heap grows upward from there. In the
    // low window the program is at the bottom, so the top is furthest from its heap.
    let first = if window.start == 0 { count } else { count / 2 };
    (0..first).rev().chain((first..count).rev()).map(move |step| lowest + step * STEP)
}
