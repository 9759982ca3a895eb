//! The C functions for `compile`.

mod compiled;
mod target;
