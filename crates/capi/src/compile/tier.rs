//! A library's tier.

use jitcore::Tier;

use crate::arguments::{Handle, In, null};
use crate::guard::{ErrorOut, guard, guard_growth};
use crate::library::JitcoreLibrary;

/// The library has nothing that was compiled in tiers, so its code never changes.
pub const JITCORE_TIER_FIXED: u32 = 0;
/// It runs the built-in compiler's code, which is not hot yet.
pub const JITCORE_TIER_FIRST: u32 = 1;
/// It is hot, and runs the built-in compiler's code until LLVM has finished.
pub const JITCORE_TIER_COMPILING: u32 = 2;
/// Calls reach LLVM's code.
pub const JITCORE_TIER_OPTIMIZED: u32 = 3;
/// LLVM failed or is missing, so the first code stays. jitcore_library_optimize gives the cause.
pub const JITCORE_TIER_FAILED: u32 = 4;

/// The library's `JITCORE_TIER_`. It never waits. Returns `JITCORE_TIER_FIXED` if `library` is NULL.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_library_tier(library: In<JitcoreLibrary>) -> u32 {
    guard(ErrorOut::UNWANTED, || {
        Ok(match library.library().map_or(Tier::Fixed, |library| library.tier()) {
            Tier::Fixed => JITCORE_TIER_FIXED,
            Tier::First => JITCORE_TIER_FIRST,
            Tier::Compiling => JITCORE_TIER_COMPILING,
            Tier::Optimized => JITCORE_TIER_OPTIMIZED,
            Tier::Failed => JITCORE_TIER_FAILED,
        })
    })
}

/// Moves a library that was linked at `JITCORE_LEVEL_TIERED` to LLVM's code, whether or not it is hot, and waits for
/// that. Other threads may go on calling it. It does nothing to a library that is fixed or already optimized.
///
/// Returns false if LLVM fails or is missing, or if the thread's cancel check ends the wait. The first code then stays.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_library_optimize(library: Handle<JitcoreLibrary>, error: ErrorOut) -> bool {
    guard_growth(error, || library.library().ok_or_else(|| null("library"))?.optimize().map(|()| true))
}
