//! The linker: bytes and addresses in, bytes out. It makes no system call, so it can link for any CPU on any host.
#![allow(missing_docs, reason = "only what `jitcore` exports again is public")]

pub mod arch;
pub mod input;
pub mod link;
pub mod symbols;
