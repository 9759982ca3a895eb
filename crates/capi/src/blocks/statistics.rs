//! Counters and statistics.

use std::ffi::c_char;

use jitcore_base::error::Error;
use jitcore_blocks::CounterKind;

use super::cache::JitcoreCodeCache;
use super::{grow_cache, with_cache};
use crate::arguments::{Handle, Text};
use crate::guard::ErrorOut;
use crate::outputs::GrowableOut;
use crate::string::to_c_string;

/// A counter that the statistics only list.
pub const JITCORE_COUNTER_PLAIN: u32 = 0;
/// A counter of side exits, whose name is the reason.
pub const JITCORE_COUNTER_SIDE_EXIT: u32 = 1;
/// A counter of instructions run in compiled code. The statistics add up all such counters.
pub const JITCORE_COUNTER_COMPILED_INSTRUCTIONS: u32 = 2;
/// A counter of instructions run in the interpreter. The statistics add up all such counters.
pub const JITCORE_COUNTER_INTERPRETED_INSTRUCTIONS: u32 = 3;

/// An aligned table for people.
pub const JITCORE_REPORT_TABLE: u32 = 0;
/// One JSON object: the fields of `JitcoreCacheTotals`, and the arrays `invalidations`, `exit_reasons` and `counters`,
/// of objects with a `name` and a `value`.
pub const JITCORE_REPORT_JSON: u32 = 1;

/// A cache's sizes, and its counts of events since the last reset.
#[repr(C)]
pub struct JitcoreCacheTotals {
    /// `sizeof(JitcoreCacheTotals)`, which the caller sets.
    pub size: usize,
    /// The most that inline and outlined bytes may add up to.
    pub code_limit: u64,
    /// Memory taken by inline code, with padding and dead code.
    pub inline_bytes: u64,
    /// Memory taken by outlined code, stubs and veneers, with padding and dead code.
    pub outlined_bytes: u64,
    /// Memory taken by the bookkeeping.
    pub metadata_bytes: u64,
    /// Valid blocks.
    pub live_blocks: u64,
    /// Blocks and stubs that wait to be reclaimed.
    pub dead_blocks: u64,
    /// Stubs that have not been freed.
    pub stubs: u64,
    /// Owners that have not been freed.
    pub owners: u64,
    /// Pairs of a block or draft and a key that it assumes.
    pub assumptions: u64,
    /// Keys that something assumes.
    pub assumed_keys: u64,
    /// Blocks published.
    pub published_blocks: u64,
    /// Blocks invalidated, for any cause.
    pub invalidated_blocks: u64,
    /// Blocks and stubs whose memory was freed.
    pub freed_blocks: u64,
    /// The sum of the side exits' counters.
    pub side_exits: u64,
    /// The sum of the counters of instructions run in compiled code.
    pub compiled_instructions: u64,
    /// The sum of the counters of instructions run in the interpreter.
    pub interpreted_instructions: u64,
    /// The share of instructions that ran in compiled code, from 0 to 1.
    pub compiled_share: f64,
}

/// Returns the counter of this kind and name, which starts at 0 and lasts as long as the cache. `kind` is a
/// `JITCORE_COUNTER_` constant. A `JITCORE_REFERENCE_RELATIVE` always reaches it.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_counter(
    cache: Handle<JitcoreCodeCache>,
    kind: u32,
    name: Text,
    error: ErrorOut,
) -> *mut u64 {
    grow_cache(cache, error, |cache| {
        let kind = match kind {
            JITCORE_COUNTER_PLAIN => CounterKind::Plain,
            JITCORE_COUNTER_SIDE_EXIT => CounterKind::SideExit,
            JITCORE_COUNTER_COMPILED_INSTRUCTIONS => CounterKind::CompiledInstructions,
            JITCORE_COUNTER_INTERPRETED_INSTRUCTIONS => CounterKind::InterpretedInstructions,
            _ => return Err(Error::argument(format_args!("{kind} is not a JITCORE_COUNTER_ constant"))),
        };
        Ok(cache.counter(kind, name.get("name")?)?.as_ptr())
    })
}

/// Fills in as much of `totals`, which must not be NULL, as its `size` covers.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_cache_totals(
    cache: Handle<JitcoreCodeCache>,
    totals: GrowableOut<JitcoreCacheTotals>,
    error: ErrorOut,
) -> bool {
    with_cache(cache, error, |cache| {
        let read = cache.statistics(0).totals;
        totals.store("totals", |size| JitcoreCacheTotals {
            size,
            code_limit: read.code_limit,
            inline_bytes: read.inline_bytes,
            outlined_bytes: read.outlined_bytes,
            metadata_bytes: read.metadata_bytes,
            live_blocks: read.live_blocks,
            dead_blocks: read.dead_blocks,
            stubs: read.stubs,
            owners: read.owners,
            assumptions: read.assumptions,
            assumed_keys: read.assumed_keys,
            published_blocks: read.published_blocks,
            invalidated_blocks: read.invalidated_blocks,
            freed_blocks: read.freed_blocks,
            side_exits: read.side_exits,
            compiled_instructions: read.compiled_instructions,
            interpreted_instructions: read.interpreted_instructions,
            compiled_share: read.compiled_share(),
        })?;
        Ok(true)
    })
}

/// All the statistics as text, with the `top_exits` commonest reasons for side exits. `format` is a `JITCORE_REPORT_`
/// constant. The caller frees the text with `jitcore_string_dispose`.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_cache_report(
    cache: Handle<JitcoreCodeCache>,
    format: u32,
    top_exits: usize,
    error: ErrorOut,
) -> *mut c_char {
    with_cache(cache, error, |cache| match format {
        JITCORE_REPORT_TABLE => Ok(to_c_string(cache.statistics(top_exits).to_table())),
        JITCORE_REPORT_JSON => Ok(to_c_string(cache.statistics(top_exits).to_json())),
        _ => Err(Error::argument(format_args!("{format} is not a JITCORE_REPORT_ constant"))),
    })
}

/// Sets the counters, and the counts of events, to 0. It does nothing if `cache` is NULL.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_cache_reset_statistics(cache: Handle<JitcoreCodeCache>) {
    with_cache(cache, ErrorOut::UNWANTED, |cache| {
        cache.reset_statistics();
        Ok(())
    });
}
