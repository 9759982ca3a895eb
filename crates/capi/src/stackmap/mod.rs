//! The C functions for `stackmap` and `roots`.

mod build;
mod bulk;
mod locate;
mod map;
mod map_search;
mod references;
mod registration;
mod safepoint;
mod walk;

pub use self::map::read_format;
