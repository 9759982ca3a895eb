//! The C ABI. It converts and forwards; `cbindgen.toml` states the conventions once, and the types in
//! `arguments` and `outputs` carry what C promises about its pointers.
#![allow(unsafe_code)]

mod arguments;
mod blocks;
mod cancel;
mod compile;
mod diff;
mod engine;
mod error;
mod guard;
mod image;
mod library;
mod link;
mod namespace;
mod options;
mod outputs;
mod resolver;
mod stackmap;
mod string;
mod tools;

#[global_allocator]
static ALLOCATOR: jitcore::Allocator = jitcore::Allocator;
