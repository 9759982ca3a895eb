//! What every other crate shares: the error type, the limits, and users' names as text.

pub mod demangle;
pub mod error;
pub mod limits;
pub mod panics;
pub mod room;
pub mod sort;
pub mod text;
