//! What the running process offers to linked code.
#![allow(unsafe_code)]

mod bfloat;
pub mod export_filter;
mod hazards;
pub mod runtime;
pub mod shared_inputs;
pub mod shared_library;
pub mod shared_state;
mod static_helpers;
pub mod symbols;
pub mod tls;
pub mod tools;
