//! Words that generated code increments. They lie in private data, within reach of the code.

use std::sync::atomic::AtomicU64;

use jitcore_base::error::{Error, Result};
use jitcore_runtime::memory::Section;

use super::cache::CodeCache;
use super::counter_table::CounterKind;
use super::state::State;

/// Counters are allocated this many bytes at a time.
const BATCH: usize = 512;

impl State {
    pub fn allocate_data(&mut self, size: usize) -> Result<usize> {
        let full = || Error::system("add a stub or a counter", std::io::ErrorKind::OutOfMemory.into());
        self.space.allocate(Section::Data, size)?.ok_or_else(full)
    }
}

impl CodeCache {
    /// The counter of this kind and name, which starts at 0. A [`Relative`](super::ReferenceKind::Relative)
    /// reference always reaches it.
    pub fn counter(&self, kind: CounterKind, name: impl AsRef<[u8]>) -> Result<&AtomicU64> {
        let (key, state) = ((kind, Box::from(name.as_ref())), &mut *self.lock());
        let address = match state.counters.addresses.get(&key) {
            Some(&address) => address,
            None => {
                if state.counters.unused.is_empty() {
                    let start = state.allocate_data(BATCH)?;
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
