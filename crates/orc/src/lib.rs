//! LLVM's ORC C interface, on namespaces. docs/orc.md is the manual.
//!
//! A `JITDylib` is a namespace, and a resource tracker is one of its groups. A materialisation *unit* is a supplied
//! module: when the namespace first needs it, it is compiled, or the host's callback gives its contents.
//!
//! ```text
//! c                         converts and forwards
//! jit, generators           what makes definitions
//! session                   dylibs, trackers and searches
//! host, names, elf          the host's libLLVM; the string pool; an object's symbols
//! ```

mod c;
mod elf;
mod error;
mod generators;
mod host;
mod jit;
mod names;
mod session;
mod thread_lock;

#[global_allocator]
static ALLOCATOR: jitcore::Allocator = jitcore::Allocator;
