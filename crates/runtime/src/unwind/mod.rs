//! From a frame's registers to its caller's, by unwind information.
#![allow(unsafe_code)]

mod cfi;
pub mod cpu;
pub mod frame_pointer;
mod layout;
mod live_stack;
#[cfg(target_arch = "x86_64")]
pub mod prologue;
mod registers;

pub use self::cfi::Recipe;
pub use self::layout::Layout;
pub(crate) use self::live_stack::LiveStack;
pub use self::registers::Registers;

/// Why a frame cannot be read.
pub type Cause = &'static str;

const REGISTER_LOST: Cause = "it needs a register that a frame without unwind information may have changed; give that code unwind tables";
