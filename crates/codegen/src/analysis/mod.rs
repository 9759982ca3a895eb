//! What lowering needs to know of a function before it starts.

mod flow;
mod uses;

pub use self::flow::Flow;
pub use self::uses::Uses;
