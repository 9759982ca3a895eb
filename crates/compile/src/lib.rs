//! LLVM IR and assembly to objects.
//!
//! A [`Compiler`] chooses, for each input, between the built-in compiler, which runs in this process, and LLVM, which
//! runs in a helper process. [`Level`] has the rules.

mod built_in;
mod compiler;
mod machine;
mod parallel;
mod settings;
mod source;
#[doc(hidden)]
pub mod tiering;

pub use jitcore_llvm::Target;

#[doc(hidden)]
pub use self::built_in::read;
pub use self::compiler::{Compiled, Compiler, Producer, Unit};
pub use self::settings::{Level, Settings};
pub use self::source::Language;
