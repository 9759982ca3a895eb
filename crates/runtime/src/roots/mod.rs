//! From a return address to the live roots.
//!
//! A link registers its library's stack maps, and a [`Registration`] does so for code that the host placed.
//! [`locate`] then tells what is at an address, and a [`Walk`] goes up a stack and gives each frame's roots.
#![allow(unsafe_code)]

mod frame;
#[doc(hidden)]
pub mod listed;
mod locate;
mod readers;
mod registry;
mod site;
mod stack;
mod walk;

pub use self::frame::{Frame, Slot};
#[doc(hidden)]
pub use self::locate::search;
pub use self::locate::{Location, locate, with_safepoint};
pub use self::registry::Registration;
pub use self::walk::Walk;
pub use crate::unwind::Registers;
pub use jitcore_link::symbols::FunctionSymbol;
