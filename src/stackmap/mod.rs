//! Stack-map formats.
