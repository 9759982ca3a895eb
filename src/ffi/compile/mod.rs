//! The C functions for `compile`.
