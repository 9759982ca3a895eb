//! The regions that libraries share. Each lasts while some shard has memory in it.

use std::io;
use std::ops::{Deref, Range};
use std::ptr::NonNull;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use jitcore_platform::fork::Lock;
use once_cell::race::OnceRef;

use super::owners::OwnerWord;
use super::region::{Capacity, Region};

/// The first ordinary region, which is never unloaded. Most code is in it, and is found without counting readers.
static MAIN: OnceRef<'static, Arc<PoolRegion>> = OnceRef::new();
static ENTRIES: OnceRef<'static, Entry> = OnceRef::new();
static REGIONS: Lock<Vec<Listing>> = Lock::new(Vec::new());

/// An entry, and the region that has it.
type Listing = (&'static Entry, Option<Weak<PoolRegion>>);

/// Lets signal handlers find a region. Entries are never freed, but the next region reuses them.
#[derive(Default)]
struct Entry {
    code_start: AtomicUsize,
    code_len: AtomicUsize,
    region: OwnerWord,
    next: OnceRef<'static, Entry>,
}

/// Dropping it calls the dynamic loader.
pub struct PoolRegion {
    region: Region,
    /// Whether it was made for code that is too large for a slab.
    pub is_for_runs: bool,
    /// Older regions are filled first, so that newer ones empty.
    pub serial: usize,
    entry: &'static Entry,
}

impl Deref for PoolRegion {
    type Target = Region;

    #[inline]
    fn deref(&self) -> &Region {
        &self.region
    }
}

impl PoolRegion {
    /// As [`Region::create`].
    pub fn create(
        window: &Range<u64>,
        capacity: Capacity,
        is_for_runs: bool,
    ) -> io::Result<Option<Arc<Self>>> {
        static SERIAL: AtomicUsize = AtomicUsize::new(0);
        let Some(region) = Region::create(window, capacity)? else { return Ok(None) };
        let mut regions = REGIONS.lock();
        let index = regions.iter().position(|(_, holder)| holder.is_none()).unwrap_or_else(|| {
            let entry = &*Box::leak(Box::default());
            regions.last().map_or(&ENTRIES, |(last, _)| &last.next).set(entry).ok();
            regions.push((entry, None));
            regions.len() - 1
        });
        let entry = regions[index].0;
        let region = Arc::new(Self { region, is_for_runs, serial: SERIAL.fetch_add(1, Relaxed), entry });
        regions[index].1 = Some(Arc::downgrade(&region));
        entry.code_start.store(region.code().start, Relaxed);
        entry.code_len.store(region.code().len(), Relaxed);
        entry.region.publish(NonNull::from(&region.region).cast());
        if MAIN.get().is_none() && capacity.is_usual() && !region.is_low() {
            MAIN.set(Box::leak(Box::new(region.clone()))).ok();
        }
        Ok(Some(region))
    }

    /// Oldest first.
    pub fn all() -> Vec<Arc<Self>> {
        let mut all: Vec<_> =
            REGIONS.lock().iter().filter_map(|(_, holder)| holder.as_ref()?.upgrade()).collect();
        all.sort_unstable_by_key(|region| region.serial);
        all
    }

    /// Whether it takes from the little address space that code which is not position-independent can use.
    pub fn is_low(&self) -> bool {
        self.code().start < 1 << 32
    }
}

impl Drop for PoolRegion {
    fn drop(&mut self) {
        self.entry.code_len.store(0, Relaxed);
        self.entry.region.withdraw();
        let mut regions = REGIONS.lock();
        regions.iter_mut().filter(|(entry, _)| std::ptr::eq(*entry, self.entry)).for_each(|own| own.1 = None);
    }
}

/// Calls `visit` with the owner of the allocation whose slot holds `address`. Safe in a signal handler.
#[inline]
pub fn with_owner<T>(address: usize, visit: impl FnOnce(NonNull<u64>) -> T) -> Option<T> {
    if let Some(main) = MAIN.get().filter(|main| main.code().contains(&address)) {
        return main.owners.visit(address, visit);
    }
    let mut entries = std::iter::successors(ENTRIES.get(), |entry| entry.next.get());
    let mut visit = Some(visit);
    entries.find_map(|entry| {
        if address.wrapping_sub(entry.code_start.load(Relaxed)) >= entry.code_len.load(Relaxed) {
            return None;
        }
        entry.region.visit(|region| {
            // SAFETY: the word holds a region, whose drop waits until this visit ends.
            let region = unsafe { region.cast::<Region>().as_ref() };
            // The entry may have passed to another region since its bounds were read.
            let visit = visit.take_if(|_| region.code().contains(&address))?;
            region.owners.visit(address, visit)
        })?
    })
}
