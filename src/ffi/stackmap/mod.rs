//! The C functions for `stackmap`.
