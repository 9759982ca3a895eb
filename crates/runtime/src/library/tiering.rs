//! A library whose code is replaced while it runs.

use jitcore_base::error::Result;

use super::Library;

/// Which code a library is running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tier {
    /// It has nothing that was compiled in tiers, so its code never changes.
    Fixed,
    /// The built-in compiler's code, which is not hot yet.
    First,
    /// The same, but hot: LLVM is at work, or is about to be.
    Compiling,
    /// Calls reach LLVM's code.
    Optimized,
    /// LLVM failed or is missing, so the first code stays.
    Failed,
}

/// Dropping it ends all access to the library's memory, without waiting for a compiler.
#[doc(hidden)]
pub trait Tiering: Send + Sync {
    fn tier(&self) -> Tier;
    fn optimize(&self) -> Result<()>;
}

impl Library {
    /// Which code the library is running. It never waits.
    pub fn tier(&self) -> Tier {
        self.tiering().map_or(Tier::Fixed, Tiering::tier)
    }

    /// Moves the library to LLVM's code, whether or not it is hot, and waits for that. It does nothing to one that is
    /// [`Tier::Fixed`] or [`Tier::Optimized`].
    ///
    /// # Errors
    /// If LLVM fails or is missing, or the wait is cancelled. The first code then stays.
    pub fn optimize(&self) -> Result<()> {
        self.tiering().map_or(Ok(()), Tiering::optimize)
    }

    fn tiering(&self) -> Option<&dyn Tiering> {
        self.contents().attachments.as_ref()?.tiering.as_deref()
    }
}
