//! The C functions for `image`.
