//! `JitcoreCodeCache`, its owners, and reclaiming.

use jitcore_base::error::Result;
use jitcore_blocks::{CacheOptions, CodeCache, Epoch, OwnerId};

use super::callbacks::{
    JitcoreCompileCallback, JitcoreInvalidated, JitcoreInvalidationCallback, JitcoreStubCall,
};
use super::{grow_cache, with_cache};
use crate::arguments::{Array, Context, Count, Growable, Handle};
use crate::guard::{ErrorOut, guard, guard_growth, silence_panics};
use crate::outputs::Out;
use crate::tools;

/// Blocks of emitted code, with their stubs and counters, all within reach of each other. Blocks, drafts, owners and
/// stubs are named by 64-bit ids, which are never 0. It is an error to use the id of something that has been freed. A
/// function that returns an id or an address fails by returning 0.
pub struct JitcoreCodeCache(pub(crate) CodeCache);

/// A cache's settings. Zero the struct, set `size`, then set what you need: zero always means the default.
#[derive(Default)]
#[repr(C)]
pub struct JitcoreCacheOptions {
    /// `sizeof(JitcoreCacheOptions)`.
    pub size: usize,
    /// The most bytes that code may take, dead code included. The default is 128 MiB, which is also the highest
    /// on AArch64. The highest on x86-64 is 1 GiB.
    pub code_limit: u64,
    /// Told of invalidated blocks.
    pub on_invalidate: JitcoreInvalidationCallback,
    /// Asked to compile when a stub reaches its threshold.
    pub compile: JitcoreCompileCallback,
    /// Passed to both. It must stay valid until the cache is disposed of.
    pub context: Context,
    /// A `JITCORE_DEBUGGER_` constant.
    pub debugger: u32,
    /// `JITCORE_PERF_` flags, in addition to those that the `JITCORE_PERF` variable asks for.
    pub perf: u32,
}

fn convert(given: &JitcoreCacheOptions) -> Result<CacheOptions> {
    let (mut options, context) = (CacheOptions::default(), given.context);
    options.tools = tools::settings(given.debugger, given.perf)?;
    if given.code_limit != 0 {
        options = options.code_limit(given.code_limit);
    }
    if let Some(callback) = given.on_invalidate {
        options = options.on_notices(move |_, blocks| {
            // SAFETY: a `Notice` is laid out as a `JitcoreInvalidated`, and the callback is told how many there are.
            unsafe { callback(context, blocks.as_ptr().cast::<JitcoreInvalidated>(), blocks.len()) };
        });
    }
    if let Some(callback) = given.compile {
        options = options.compile(move |cache, call| {
            // Another thread may have freed the stub by now, which leaves nothing to compile for.
            if let Ok(address) = cache.stub_entry(call.stub) {
                callback(context, &JitcoreStubCall::new(call, address));
            }
        });
    }
    Ok(options)
}

/// Creates a cache, which the caller disposes of. `options` may be NULL.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_cache_new(
    options: Growable<JitcoreCacheOptions>,
    error: ErrorOut,
) -> Option<Box<JitcoreCodeCache>> {
    silence_panics();
    guard_growth(error, || {
        let options = convert(&options.read_or_default("options")?)?;
        Ok(Some(Box::new(JitcoreCodeCache(CodeCache::with_options(options)?))))
    })
}

/// Frees a cache and everything in it. No thread may be using it or running its code. It cannot fail.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_cache_dispose(cache: Option<Box<JitcoreCodeCache>>) {
    guard(ErrorOut::UNWANTED, || Ok(cache.map(drop)));
}

/// Marks the present moment, for a host whose threads do not all stop at once: take an epoch, let each thread report
/// its stack at its next safe point, then reclaim with that epoch. Returns 0 if `cache` is NULL.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_cache_epoch(cache: Handle<JitcoreCodeCache>) -> u64 {
    with_cache(cache, ErrorOut::UNWANTED, |cache| Ok(cache.epoch().0))
}

/// Frees the code that died before `epoch`, or by now if that is 0. `in_use` must have every address that a thread is
/// at or will return to, in the cache's code or in a linked library. Other values are ignored. Dead code stays if it
/// holds one of those addresses, or if code that stays leads to it. Libraries that only the freed code used are
/// released, but that waits for a later call if any of the addresses is in a library.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_cache_reclaim(
    cache: Handle<JitcoreCodeCache>,
    epoch: u64,
    in_use: Array<u64>,
    in_use_count: Count,
    freed_bytes: Out<u64>,
    error: ErrorOut,
) -> bool {
    with_cache(cache, error, |cache| {
        let in_use = in_use.get(in_use_count, "in_use")?;
        freed_bytes.store(cache.reclaim((epoch != 0).then_some(Epoch(epoch)), in_use));
        Ok(true)
    })
}

/// Returns a new owner of blocks, such as a method. `value` is the host's own; if it is an object,
/// `jitcore_cache_visit_objects` visits it.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_owner_new(
    cache: Handle<JitcoreCodeCache>,
    value: u64,
    is_object: bool,
    error: ErrorOut,
) -> u64 {
    grow_cache(cache, error, |cache| Ok(cache.try_new_owner(value, is_object)?.0))
}

/// Frees an owner. Its blocks and stubs become dead code, as if invalidated but with no callback, and their objects
/// are visited no more.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_owner_free(cache: Handle<JitcoreCodeCache>, owner: u64, error: ErrorOut) -> bool {
    with_cache(cache, error, |cache| cache.free_owner(OwnerId(owner)).map(|()| true))
}
