//! A compiler's settings.

use std::path::PathBuf;
use std::time::Duration;

/// How hard LLVM's code generator works, as in `llc -O2`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Level {
    /// The fastest to compile.
    O0,
    /// Some optimisation.
    O1,
    /// LLVM's default.
    #[default]
    O2,
    /// The most optimisation.
    O3,
}

impl Level {
    /// The level with this number, from 0 to 3.
    pub fn from_number(number: u32) -> Option<Self> {
        [Self::O0, Self::O1, Self::O2, Self::O3].get(number as usize).copied()
    }
}

/// Settings for a [`Compiler`](super::Compiler).
#[derive(Clone, Debug)]
#[must_use]
pub struct Settings {
    pub(super) llvm: Option<PathBuf>,
    pub(super) extra_llvm: Option<PathBuf>,
    pub(super) level: Level,
    pub(super) passes: String,
    pub(super) cpu: Option<String>,
    pub(super) features: String,
    pub(super) time_limit: Duration,
    pub(super) is_cancelled: Option<fn() -> bool>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            llvm: None,
            extra_llvm: None,
            level: Level::default(),
            passes: String::new(),
            cpu: None,
            features: String::new(),
            time_limit: Duration::from_secs(600),
            is_cancelled: None,
        }
    }
}

impl Settings {
    /// Uses this LLVM: a major version, or the path or soname of libLLVM or of llvmlite's library. The default is
    /// the one that `JITCORE_LLVM` names, or else the newest that is installed.
    pub fn llvm(self, library: impl Into<PathBuf>) -> Self {
        Self { llvm: Some(library.into()), ..self }
    }

    /// Adds a library to the search for the newest LLVM, such as one that comes with the host. It loses a tie.
    pub fn extra_llvm(self, library: impl Into<PathBuf>) -> Self {
        Self { extra_llvm: Some(library.into()), ..self }
    }

    /// Sets the level of code generation.
    pub fn level(self, level: Level) -> Self {
        Self { level, ..self }
    }

    /// Runs a pipeline on the IR first, written as for `opt -passes`, such as `default<O2>`. By default none runs.
    pub fn passes(self, pipeline: impl Into<String>) -> Self {
        Self { passes: pipeline.into(), ..self }
    }

    /// Generates code for this CPU and its features, rather than this machine's.
    pub fn cpu(self, name: impl Into<String>) -> Self {
        Self { cpu: Some(name.into()), ..self }
    }

    /// Adds to and takes from the CPU's features, as in `+avx2,-fma`.
    pub fn features(self, changes: impl Into<String>) -> Self {
        Self { features: changes.into(), ..self }
    }

    /// Gives up on an input after this long. The default is ten minutes.
    pub fn time_limit(self, time_limit: Duration) -> Self {
        Self { time_limit, ..self }
    }

    /// Fails a compilation once `check` gives true. The thread that waits for LLVM calls it, with no lock held, about
    /// every 40 ms, after a signal, and after each input.
    pub fn cancel_check(self, check: fn() -> bool) -> Self {
        Self { is_cancelled: Some(check), ..self }
    }
}
