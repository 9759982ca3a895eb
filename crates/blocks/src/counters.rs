//! Words that generated code increments. They lie in private data, within reach of the code.

use std::sync::atomic::AtomicU64;

use jitcore_base::error::Result;
use jitcore_runtime::memory::Section;

use super::cache::CodeCache;
use super::counter_table::CounterKind;

/// Counters are allocated this many bytes at a time.
const BATCH: usize = 512;

impl CodeCache {
    /// The counter of this kind and name, which starts at 0. A [`Relative`](super::ReferenceKind::Relative)
    /// reference always reaches it.
    pub fn counter(&self, kind: CounterKind, name: impl AsRef<[u8]>) -> Result<&AtomicU64> {
        let (key, state) = ((kind, Box::from(name.as_ref())), &mut *self.lock());
        let address = match state.counters.addresses.get(&key) {
            Some(&address) => address,
            None => {
                if state.counters.unused.is_empty() {
                    let start = state.allocate_data(Section::Data, BATCH, 64)?.start;
                    // SAFETY: the data is new.
                    unsafe { (start as *mut u8).write_bytes(0, BATCH) };
                    state.counters.unused = start..start + BATCH;
                }
                let address = state.counters.unused.start;
                state.counters.unused.start += size_of::<u64>();
                *state.counters.addresses.entry(key).or_insert(address)
            }
        };
        // SAFETY: counters last as long as the cache.
        Ok(unsafe { &*(address as *const AtomicU64) })
    }
}
