//! What the running process offers to linked code.
#![allow(unsafe_code)]

pub mod arguments;
mod bfloat;
pub mod call;
pub mod export_filter;
mod hazards;
pub mod runtime;
pub mod shared_library;
pub mod shared_state;
mod static_helpers;
pub mod symbols;
pub mod tls;
pub mod tools;
