//! Invalidatable code blocks.
