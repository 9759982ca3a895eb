//! The C functions for `diff`.
