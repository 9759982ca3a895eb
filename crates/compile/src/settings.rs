//! A compiler's settings.

use std::path::PathBuf;
use std::time::Duration;

use crate::compiler::CancelCheck;

/// Which compiler works, and how hard. With no level set, LLVM compiles at `O2` if it is found, and otherwise the
/// built-in compiler does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Level {
    /// The built-in compiler. LLVM, as in `llc -O0`, takes a module that it declines or that has debug information,
    /// and every module if there are passes.
    O0,
    /// LLVM, as in `llc -O1`.
    O1,
    /// LLVM, as in `llc -O2`.
    #[default]
    O2,
    /// LLVM, as in `llc -O3`.
    O3,
    /// The built-in compiler at once, and LLVM at `O2`, with any passes, once a library is hot. What cannot change
    /// tiers is compiled as with no level set.
    Tiered,
}

impl Level {
    /// The level with this number, from 0 to 3.
    pub fn from_number(number: u32) -> Option<Self> {
        [Self::O0, Self::O1, Self::O2, Self::O3].get(number as usize).copied()
    }

    pub(crate) fn for_llvm(self) -> u8 {
        (if self == Self::Tiered { Self::O2 } else { self }) as u8
    }
}

/// Settings for a [`Compiler`](super::Compiler).
#[derive(Clone, Debug)]
#[must_use]
pub struct Settings {
    pub(super) llvm: Option<PathBuf>,
    pub(super) extra_llvm: PathBuf,
    pub(super) level: Option<Level>,
    pub(super) passes: String,
    pub(super) cpu: String,
    pub(super) features: String,
    pub(super) time_limit: Duration,
    pub(super) is_cancelled: Option<fn() -> bool>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            llvm: None,
            extra_llvm: PathBuf::new(),
            level: None,
            passes: String::new(),
            cpu: "native".into(),
            features: String::new(),
            time_limit: Duration::from_secs(600),
            is_cancelled: None,
        }
    }
}

impl Settings {
    /// Uses this LLVM: a major version, or the path or soname of libLLVM or of llvmlite's library. `none` forbids
    /// LLVM. The default is the one that `JITCORE_LLVM` names, or else the newest that is installed.
    pub fn llvm(self, library: impl Into<PathBuf>) -> Self {
        Self { llvm: Some(library.into()), ..self }
    }

    /// Adds a library to the search for the newest LLVM, such as one that comes with the host. It loses a tie.
    pub fn extra_llvm(self, library: impl Into<PathBuf>) -> Self {
        Self { extra_llvm: library.into(), ..self }
    }

    /// Sets the level of code generation.
    pub fn level(self, level: Level) -> Self {
        Self { level: Some(level), ..self }
    }

    /// Runs a pipeline on the IR first, written as for `opt -passes`, such as `default<O2>`. By default none runs.
    pub fn passes(self, pipeline: impl Into<String>) -> Self {
        Self { passes: pipeline.into(), ..self }
    }

    /// Generates code for this CPU and its features, rather than this machine's.
    pub fn cpu(self, name: impl Into<String>) -> Self {
        Self { cpu: name.into(), ..self }
    }

    /// Adds to and takes from the CPU's features, as in `+avx2,-fma`.
    pub fn features(self, changes: impl Into<String>) -> Self {
        Self { features: changes.into(), ..self }
    }

    /// Gives up on an input after this long. The default is ten minutes.
    pub fn time_limit(self, time_limit: Duration) -> Self {
        Self { time_limit, ..self }
    }

    /// Fails a compilation once `check` gives true. The thread that asked for it calls it, with no lock held, about
    /// every 40 ms, after a signal, and after each input.
    pub fn cancel_check(self, check: fn() -> bool) -> Self {
        Self { is_cancelled: Some(check), ..self }
    }

    #[doc(hidden)]
    pub fn host_cancel_check(&self) -> Option<fn() -> bool> {
        self.is_cancelled
    }

    pub(crate) fn own_cancel_check(&self) -> CancelCheck<'_> {
        self.is_cancelled.as_ref().map(|check| check as _)
    }
}
