//! The handle, and its settings.

use std::sync::Arc;

use jitcore_base::error::{Error, Result};
use jitcore_platform::fork::{Guard, Lock};
use jitcore_platform::instruction_cache;
use jitcore_runtime::memory::CodeSpace;
use jitcore_runtime::process::tools;
use jitcore_runtime::roots::listed::Listing;

use super::callbacks::{Invalidated, Notice, StubCall};
use super::directory::Directory;
use super::state::State;
use super::{LARGEST_LIMIT, cpu};

const DEFAULT_LIMIT: u64 = 128 << 20;

type InvalidationCallback = dyn Fn(&CodeCache, &[Notice]) + Send + Sync;
type CompileCallback = dyn Fn(&CodeCache, StubCall<'_>) + Send + Sync;

/// A cache's settings. Callbacks run with no lock held, and may use the cache.
#[derive(Default)]
pub struct CacheOptions {
    code_limit: Option<u64>,
    pub(super) on_invalidate: Option<Box<InvalidationCallback>>,
    pub(super) compile: Option<Box<CompileCallback>>,
    #[doc(hidden)]
    pub tools: tools::Settings,
}

impl CacheOptions {
    /// The most bytes that code may take, dead code included. The default is 128 MiB.
    pub fn code_limit(self, bytes: u64) -> Self {
        Self { code_limit: Some(bytes), ..self }
    }

    /// Called once for each invalidation that hits any block, on its thread, after the code is patched.
    pub fn on_invalidate(
        self,
        callback: impl Fn(&CodeCache, &[Invalidated]) + Send + Sync + 'static,
    ) -> Self {
        self.on_notices(move |cache, notices| {
            callback(cache, &Vec::from_iter(notices.iter().map(Into::into)))
        })
    }

    #[doc(hidden)]
    pub fn on_notices(self, callback: impl Fn(&CodeCache, &[Notice]) + Send + Sync + 'static) -> Self {
        Self { on_invalidate: Some(Box::new(callback)), ..self }
    }

    /// Called by the one thread whose call brings a stub to its threshold. That call then goes on to the stub's
    /// target if it has one by now, and to its fallback otherwise, also after a panic.
    pub fn compile(self, callback: impl Fn(&CodeCache, StubCall<'_>) + Send + Sync + 'static) -> Self {
        Self { compile: Some(Box::new(callback)), ..self }
    }

    jitcore_runtime::tool_builders!();
}

/// Blocks, stubs and counters that can all reach each other. Clones share them, and the last clone frees them all;
/// no thread may be running the code by then.
#[derive(Clone)]
pub struct CodeCache(pub(super) Arc<Shared>);

pub(super) struct Shared {
    // Declared first, so dropped before the code is unmapped.
    _listing: Listing,
    state: Lock<State>,
    pub directory: Directory,
    pub options: CacheOptions,
}

impl CodeCache {
    /// A cache with the default settings.
    pub fn new() -> Result<Self> {
        Self::with_options(CacheOptions::default())
    }

    /// A cache with the given settings.
    pub fn with_options(options: CacheOptions) -> Result<Self> {
        let limit = options.code_limit.unwrap_or(DEFAULT_LIMIT);
        Error::check_limit("the code limit", limit, LARGEST_LIMIT)?;
        // The slack is for chunks that are partly used.
        let room = (2 * limit as usize).clamp(16 << 20, cpu::LARGEST_SPACE);
        let tools = options.tools.start()?;
        // SAFETY: the space goes under the lock.
        let space = unsafe { CodeSpace::new(room, tools.backing(tools.shows(false))) }?;
        let state = State::new(space, limit, tools);
        // SAFETY: both go into the same `Shared`.
        let directory = unsafe { Directory::new(&state) };
        // SAFETY: `Shared` drops the listing before the state, when no thread runs the code.
        let listing = unsafe { Listing::new(state.space.code().clone(), Box::new(directory.clone())) };
        instruction_cache::prepare();
        Ok(Self(Arc::new(Shared { _listing: listing, state: Lock::new(state), directory, options })))
    }

    #[inline]
    pub(super) fn lock(&self) -> Guard<'_, State> {
        self.0.state.lock()
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        // These are released outside the lock.
        let mut libraries = Vec::new();
        self.state.lock().withdraw_all(&mut libraries);
    }
}

impl std::fmt::Debug for CodeCache {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("CodeCache").finish_non_exhaustive()
    }
}
