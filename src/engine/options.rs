//! An engine's settings.

use std::collections::BTreeMap;
use std::ffi::CStr;

use jitcore_compile::Settings;
use jitcore_runtime::process::tools;

type Resolver = dyn Fn(&CStr) -> Option<u64> + Send + Sync;

/// Settings for [`Engine::with_options`](super::Engine::with_options).
#[derive(Default)]
pub struct Options {
    pub(super) resolver: Option<Box<Resolver>>,
    pub(super) compiler: Settings,
    /// For a second tier: the first one's thread-local variables.
    pub(crate) thread_imports: BTreeMap<Vec<u8>, [u64; 2]>,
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

    jitcore_runtime::tool_builders!();
}
