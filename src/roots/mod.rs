//! From a return address to the live roots.
#![allow(unsafe_code)]

mod readers;
mod registry;

pub use self::registry::Registration;
