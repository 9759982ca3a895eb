//! The C functions for `compile`.

mod compiled;
mod target;
mod tier;
