//! Every engine's library names, in one table that is split so that threads seldom meet.

use std::ptr::NonNull;

use hashbrown::hash_table::{Entry, HashTable};
use jitcore_link::symbols::Name;
use jitcore_platform::fork::{Guard, Lock, Padded, ThreadMark};
use smallvec::SmallVec;

use super::Shared;

const SHARDS: usize = 64;

static NAMES: [Padded<Lock<HashTable<Named>>>; SHARDS] =
    [const { Padded(Lock::new(HashTable::new())) }; SHARDS];

pub struct Key {
    hash: u64,
    engine: u64,
    pub name: SmallVec<[u8; 16]>,
}

/// A library that stays allocated for as long as it is in the table.
struct Named {
    hash: u64,
    library: NonNull<Shared>,
}

// SAFETY: libraries may be used from any thread.
unsafe impl Send for Named {}

impl Key {
    #[inline]
    pub fn new(engine: u64, name: &[u8]) -> Self {
        Self { hash: hash(engine, name), engine, name: SmallVec::from_slice(name) }
    }
}

impl Named {
    #[inline]
    fn shared(&self) -> &Shared {
        // SAFETY: the library stays allocated while it is in the table, which this borrows from.
        unsafe { self.library.as_ref() }
    }

    #[inline]
    fn is(&self, hash: u64, engine: u64, name: &[u8]) -> bool {
        self.hash == hash && self.shared().key.engine == engine && *self.shared().key.name == *name
    }
}

#[inline]
fn hash(engine: u64, name: &[u8]) -> u64 {
    (Name::new(name).hash ^ engine).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// The table itself uses the hash's lowest and highest bits.
#[inline]
fn shard(hash: u64) -> Guard<'static, HashTable<Named>> {
    NAMES[(hash >> 32) as usize % SHARDS].0.lock()
}

/// `false` if the name is taken.
///
/// # Safety
/// The library stays allocated until `remove`.
#[inline]
pub unsafe fn insert(library: NonNull<Shared>) -> bool {
    // SAFETY: the library is allocated until `remove`.
    let &Key { hash, engine, ref name } = &unsafe { library.as_ref() }.key;
    match shard(hash).entry(hash, |named| named.is(hash, engine, name), |named| named.hash) {
        Entry::Occupied(mut taken) => {
            // A library that a fork caught starting or closing will never get further.
            let is_abandoned = taken.get().shared().worker().is_some_and(ThreadMark::is_lost);
            if is_abandoned {
                taken.get_mut().library = library;
            }
            is_abandoned
        }
        Entry::Vacant(vacant) => {
            vacant.insert(Named { hash, library });
            true
        }
    }
}

/// # Safety
/// The library is still allocated.
#[inline]
pub unsafe fn remove(library: NonNull<Shared>) {
    // SAFETY: the library is freed only after this.
    let hash = unsafe { library.as_ref() }.key.hash;
    let mut shard = shard(hash);
    if let Ok(entry) = shard.find_entry(hash, |named| named.library == library) {
        entry.remove();
    }
    if shard.capacity() > 8 * shard.len() + 64 {
        let len = shard.len();
        shard.shrink_to(2 * len, |named| named.hash);
    }
}

/// The library cannot be freed while `visit` runs.
#[inline]
pub fn find<T>(engine: u64, name: &[u8], visit: impl FnOnce(NonNull<Shared>) -> Option<T>) -> Option<T> {
    let hash = hash(engine, name);
    visit(shard(hash).find(hash, |named| named.is(hash, engine, name))?.library)
}

/// Visits the libraries of all engines, in no order, while `visit` gives `true`.
pub fn visit_while(mut visit: impl FnMut(&Shared) -> bool) {
    NAMES.iter().all(|shard| shard.0.lock().iter().all(|named| visit(named.shared())));
}
