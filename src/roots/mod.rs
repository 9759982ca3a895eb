//! From a return address to the live roots.
