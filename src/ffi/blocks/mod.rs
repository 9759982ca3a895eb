//! The C functions for `blocks`.
