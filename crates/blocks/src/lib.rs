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
//! One lock guards a cache's `State`. It is made of tables, and each other file adds one job to it and to `CodeCache`.
//! Nothing of the host's runs under that lock: callbacks, and the release of libraries, come after it.
#![allow(unsafe_code)]

mod announce;
mod asking;
mod assumptions;
mod attachments;
mod cache;
mod callbacks;
mod code;
mod counter_table;
mod counters;
mod cpu;
mod debugger;
mod directory;
mod drafts;
mod edge;
mod edges;
mod emit;
mod fields;
mod graveyard;
mod invalidate;
mod layout;
mod lookup;
mod node;
mod notes;
mod objects;
mod owner_table;
mod owners;
mod patch;
mod plan;
mod publish;
mod reclaim;
mod record;
mod safepoints;
mod state;
mod statistics;
mod stub_table;
mod stubs;
mod tables;
mod totals;
mod unwind;

pub use assumptions::Kind;
pub use cache::{CacheOptions, CodeCache};
#[doc(hidden)]
pub use callbacks::Notice;
pub use callbacks::{Invalidated, StubCall};
pub use code::{
    BlockId, Code, OwnerId, Patchable, Position, Published, Reference, ReferenceKind, ResumePoint, Roots,
    Safepoint, SourceLine, StubId, Target,
};
pub use counter_table::CounterKind;
pub use cpu::RESUME_POINT;
pub use directory::BlockInfo;
pub use drafts::Draft;
pub use objects::Objects;
pub use reclaim::Epoch;
pub use statistics::{Count, Statistics};
pub use stubs::{Entered, Stub, StubOptions};
pub use totals::Totals;

/// Bytes in either part of one block, or in its data.
pub const LARGEST_PART: u64 = 64 << 20;
/// The highest alignment that a block may ask for.
pub const LARGEST_ALIGNMENT: u64 = 4096;
/// The highest code limit: what one branch can cross.
pub const LARGEST_LIMIT: u64 = cpu::LARGEST_SPACE as u64;
/// Kinds of assumption in one cache.
pub const MOST_KINDS: u64 = 1 << 16;
