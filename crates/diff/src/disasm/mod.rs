//! Disassembly of x86-64, AArch64 and wasm32, from memory or from object files.
//!
//! ```
//! use jitcore::disasm::{Code, Cpu};
//!
//! let listing = Code::new(Cpu::X86_64, 0x1000, &[0x8d, 0x47, 0x01, 0xc3]).disassemble()?;
//! let lines: Vec<_> = listing.instructions().collect();
//! assert_eq!(lines[0].to_string(), "lea     eax, [rdi+1]");
//! assert_eq!(lines[1].address, 0x1003);
//! # Ok::<(), jitcore::Error>(())
//! ```

mod code;
pub(crate) mod cpu;
mod files;
mod instruction;
mod listing;
mod live;
pub(crate) mod parallel;
pub(crate) mod printer;
pub(crate) mod program;
pub(crate) mod read;
pub(crate) mod unit;

pub use self::code::{Annotation, AnnotationKind, Code, Part, PartKind, Relocation};
pub use self::cpu::Cpu;
pub use self::files::Files;
pub use self::instruction::Instruction;
pub use self::listing::Listing;
pub use self::program::{Item, Lister, Program, Progress};
