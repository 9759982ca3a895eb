//! An engine's settings.

use std::ffi::CStr;

use jitcore_llvm::Settings;
use jitcore_runtime::process::tools;

type Resolver = dyn Fn(&CStr) -> Option<u64> + Send + Sync;

/// Settings for [`Engine::with_options`](super::Engine::with_options).
#[derive(Default)]
pub struct Options {
    pub(super) resolver: Option<Box<Resolver>>,
    pub(super) compiler: Settings,
    #[doc(hidden)]
    pub tools: tools::Settings,
}

impl Options {
    /// Asks `resolver` for the address of each symbol that nothing else defines. It runs on the linking thread
    /// with no lock held, and may itself link.
    pub fn resolver(mut self, resolver: impl Fn(&CStr) -> Option<u64> + Send + Sync + 'static) -> Self {
        self.resolver = Some(Box::new(resolver));
        self
    }

    /// Says how IR and assembly are compiled.
    pub fn compiler(self, compiler: Settings) -> Self {
        Self { compiler, ..self }
    }

    /// Tells debuggers of all code, or of none. By default they are told of code that has debug information, and
    /// of all code that is added while one is attached.
    pub fn debugger(self, is_told: bool) -> Self {
        Self { tools: tools::Settings { debugger: Some(is_told), ..self.tools }, ..self }
    }

    /// Names code in `/tmp/perf-PID.map`.
    pub fn perf_map(self) -> Self {
        Self { tools: tools::Settings { perf_map: true, ..self.tools }, ..self }
    }

    /// Writes code to `jit-PID.dump`, for `perf inject --jit`.
    pub fn jitdump(self) -> Self {
        Self { tools: tools::Settings { jitdump: true, ..self.tools }, ..self }
    }
}
