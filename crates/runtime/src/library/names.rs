//! Every engine's library names, in one table that is split so that threads seldom meet.

use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;

use hashbrown::hash_table::{Entry, HashTable};
use jitcore_base::error::{Error, ErrorKind};
use jitcore_base::text;
use jitcore_link::symbols::Name;
use jitcore_platform::fork::{Guard, Lock, Padded, ThreadMark};

use smallvec::SmallVec;

use super::{Dependency, Shared};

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

/// The error for a name that is taken, which says what keeps its library alive.
#[cold]
pub fn in_use(engine: u64, name: &[u8]) -> Error {
    let holders = holders_of(engine, name).unwrap_or_else(|| "a library that has just been released".into());
    ErrorKind::NameInUse { name: text::printable(name), holders }.into()
}

fn holders_of(engine: u64, name: &[u8]) -> Option<String> {
    const DEPENDENTS_SHOWN: usize = 3;
    let hash = hash(engine, name);
    let (held, references, destructors, work) = {
        let shard = shard(hash);
        let named = shard.find(hash, |named| named.is(hash, engine, name))?;
        let shared = named.shared();
        let work = shared.worker().map(|_| if shared.is_closing() { "destructors" } else { "constructors" });
        (named.library, shared.reference_count(), shared.thread_destructors.load(Relaxed) as usize, work)
    };
    if let Some(work) = work {
        return Some(format!("its {work}, which are running"));
    }
    let (mut dependents, mut uses) = (Vec::new(), 0);
    for shard in &NAMES {
        for other in shard.0.lock().iter().map(Named::shared) {
            let is_held = |it: &&Dependency| matches!(it, Dependency::Library(it) if it.as_raw() == held);
            let count = other.contents.dependencies().iter().filter(is_held).count();
            dependents.extend((count > 0).then(|| format!("'{}'", text::printable(&other.key.name))));
            uses += count;
        }
    }
    let (count, mut holders) = (dependents.len(), Vec::new());
    dependents.sort_unstable();
    dependents.truncate(DEPENDENTS_SHOWN);
    dependents.extend((count > DEPENDENTS_SHOWN).then(|| "...".into()));
    match references.saturating_sub(uses + destructors) {
        0 => {}
        1 => holders.push("1 handle".into()),
        handles => holders.push(format!("{handles} handles")),
    }
    match count {
        0 => {}
        1 => holders.push(format!("the dependent library {}", dependents[0])),
        _ => holders.push(format!("{count} dependent libraries ({})", dependents.join(", "))),
    }
    match destructors {
        0 => {}
        1 => holders.push("a thread_local destructor that runs when its thread ends".into()),
        _ => holders.push(format!("{destructors} thread_local destructors that run when their threads end")),
    }
    (!holders.is_empty()).then(|| holders.join(" and "))
}
