//! The C ABI. It converts and forwards; `cbindgen.toml` states the conventions once.
#![allow(unsafe_code)]

mod arguments;
mod engine;
mod guard;
mod library;
mod link;
mod options;
mod string;
