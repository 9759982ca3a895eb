//! Bookkeeping for a JIT that emits its own machine code.
//!
//! A [`CodeCache`] places blocks of code, remembers what each one assumes, invalidates them while other threads
//! run them, and reuses their memory once the host says that it may.
//!
//! ```
//! use jitcore::blocks::{Code, CodeCache, Position, Target};
//! # #[cfg(target_arch = "x86_64")]
//! # let returning = |value: u8| vec![0xb8, value, 0, 0, 0, 0xc3];
//! # #[cfg(target_arch = "aarch64")]
//! # let returning = |value: u32| [0x5280_0000 | value << 5, 0xd65f_03c0].map(u32::to_le_bytes).concat();
//!
//! let cache = CodeCache::new()?;
//! let constants = cache.define_kind("constant", false)?;
//! let draft = cache.draft();
//! draft.assume(constants, 7)?;
//! let block = draft.publish(&Code {
//!     inline: &returning(1),
//!     outlined: &returning(2),
//!     exit: Some(Target::Own(Position::outlined(0))),
//!     ..Code::default()
//! })?;
//! // SAFETY: the block is a function of this type.
//! let run: extern "C" fn() -> u32 = unsafe { std::mem::transmute(block.entry) };
//! assert_eq!(run(), 1);
//! cache.invalidate_key(constants, 7)?;
//! assert_eq!(run(), 2);
//! # Ok::<(), jitcore::Error>(())
//! ```
//!
//! One lock guards a cache's `State`. The files beside `state` each add one job to it, and to `CodeCache`. Nothing
//! of the host's runs under that lock: callbacks, and the release of libraries, come after it.
#![allow(unsafe_code)]

mod announce;
mod asking;
mod assumptions;
mod cache;
mod code;
mod counters;
mod cpu;
mod directory;
mod edges;
mod emit;
mod invalidate;
mod lock;
mod objects;
mod owners;
mod plan;
mod publish;
mod reclaim;
mod record;
mod state;
mod statistics;
mod stubs;
mod tables;
mod unwind;

pub use asking::StubCall;
pub use assumptions::{Draft, Kind};
pub use cache::{CacheOptions, CodeCache};
pub use code::{
    BlockId, Code, OwnerId, Position, Reference, ReferenceKind, ResumePoint, SourceLine, StubId, Target,
};
pub use counters::CounterKind;
pub use cpu::RESUME_POINT;
pub use directory::BlockInfo;
pub use invalidate::Invalidated;
pub(crate) use invalidate::Notice;
pub use objects::Objects;
pub use publish::Published;
pub use reclaim::Epoch;
pub use statistics::{Count, Statistics, Totals};
pub use stubs::{Stub, StubOptions};

/// Bytes in either part of one block.
pub const LARGEST_PART: u64 = 64 << 20;
/// The highest code limit: what one branch can cross.
pub const LARGEST_LIMIT: u64 = cpu::LARGEST_SPACE as u64;
/// Kinds of assumption in one cache.
pub const MOST_KINDS: u64 = 1 << 16;
