//! Near-diff.
