//! Flat images.
