//! Comparison that ignores where code and its targets lie, and nothing else.
//!
//! ```
//! use jitcore::diff::near_diff;
//! use jitcore::disasm::{Code, Cpu};
//!
//! // Both call 0x9000.
//! let a = Code::new(Cpu::X86_64, 0x1000, &[0xe8, 0xfb, 0x7f, 0, 0]);
//! let b = Code::new(Cpu::X86_64, 0x2000, &[0xe8, 0xfb, 0x6f, 0, 0]);
//! assert!(near_diff(&a, &b)?.is_equivalent());
//! # Ok::<(), jitcore::Error>(())
//! ```
//!
//! Hashes only propose which atoms and lines belong together. Every verdict comes from an exact comparison.

mod align;
mod buffers;
mod compare;
mod landmarks;
mod matching;
mod programs;
mod relaxed;
mod rows;
mod targets;

pub use self::buffers::{Difference, NearDiff, near_diff, near_diff_with};
pub use self::programs::{Comparison, Entry, OpaqueFile, Status};
pub use self::relaxed::Relaxations;
pub use self::rows::{Doubt, Line, Lines, Reason};
pub use self::targets::Operand;
