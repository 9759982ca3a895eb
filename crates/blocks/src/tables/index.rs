//! A hash index of 32-bit items whose keys are kept elsewhere.
//!
//! An entry is 32 bits of hash above the item. Entries are in order, each at or just after the place that its hash
//! gives. So an operation reads about one cache line, which can be prefetched, and growing reads no key.
//! A removal waits for its line to arrive, so a search may still be offered an item that has been removed.

use jitcore_base::error::Result;
use jitcore_base::room::check_room;

use super::SMALL_BYTES;
use super::array::prefault;
use crate::cpu::prefetch;

/// Sorts after every entry, since no item is `NONE`.
const EMPTY: u64 = u64::MAX;
const HASH_MASK: u64 = !0 << 32;

pub struct HashIndex {
    /// Entries may run on past the last home. The last place is always empty.
    places: Vec<u64>,
    homes: usize,
    len: usize,
    /// The entries that wait to be removed, oldest first.
    leaving: [u64; 4],
}

impl Default for HashIndex {
    fn default() -> Self {
        Self { places: vec![EMPTY], homes: 0, len: 0, leaving: [EMPTY; 4] }
    }
}

impl HashIndex {
    #[inline]
    fn home(&self, hash: u64) -> usize {
        (((hash >> 32) * self.homes as u64) >> 32) as usize
    }

    /// The place of the first entry that is not below `entry`.
    #[inline]
    fn seek(&self, entry: u64) -> usize {
        let mut place = self.home(entry);
        while self.places[place] < entry {
            place += 1;
        }
        place
    }

    #[inline]
    pub fn prefetch(&self, hash: u64) {
        prefetch(self.places.as_ptr().wrapping_add(self.home(hash)));
    }

    #[inline(always)]
    pub fn find(&self, hash: u64, mut is_wanted: impl FnMut(u32) -> bool) -> Option<u32> {
        let entries = self.places[self.seek(hash & HASH_MASK)..].iter();
        let alike = entries.take_while(|&&entry| (entry ^ hash) & HASH_MASK == 0 && entry != EMPTY);
        alike.map(|&entry| entry as u32).find(|&item| is_wanted(item))
    }

    /// Comes before a few are inserted.
    #[inline]
    pub fn reserve(&mut self, count: usize) -> Result<()> {
        let grown_bytes = 2 * self.homes * size_of::<u64>();
        if grown_bytes > SMALL_BYTES && 5 * (self.len + count) >= 4 * self.homes {
            check_room(grown_bytes)?;
            self.grow();
        }
        Ok(())
    }

    #[inline]
    pub fn insert(&mut self, hash: u64, item: u32) {
        if 5 * self.len >= 4 * self.homes {
            self.grow();
        }
        let mut carried = hash & HASH_MASK | u64::from(item);
        let mut place = self.seek(carried);
        while carried != EMPTY {
            carried = std::mem::replace(&mut self.places[place], carried);
            place += 1;
        }
        if place == self.places.len() {
            self.extend();
        }
        self.len += 1;
    }

    /// The item is in the index.
    #[inline]
    pub fn remove(&mut self, hash: u64, item: u32) {
        self.prefetch(hash);
        let [entry, second, third, fourth] = self.leaving;
        self.leaving = [second, third, fourth, hash & HASH_MASK | u64::from(item)];
        if entry == EMPTY {
            return;
        }
        let mut place = self.seek(entry);
        debug_assert_eq!(self.places[place], entry);
        while self.places[place + 1] != EMPTY && self.home(self.places[place + 1]) <= place {
            self.places[place] = self.places[place + 1];
            place += 1;
        }
        self.places[place] = EMPTY;
        self.len -= 1;
    }

    #[cold]
    fn extend(&mut self) {
        self.places.reserve_exact(16);
        self.places.resize(self.places.capacity(), EMPTY);
    }

    #[cold]
    fn grow(&mut self) {
        self.homes = (2 * self.homes).max(16);
        let mut places = Vec::with_capacity(self.homes + 16);
        prefault(places.spare_capacity_mut());
        places.resize(self.homes + 16, EMPTY);
        let old = std::mem::replace(&mut self.places, places);
        let mut next = 0;
        for entry in old.into_iter().filter(|&entry| entry != EMPTY) {
            let place = self.home(entry).max(next);
            self.places[place] = entry;
            next = place + 1;
            if next == self.places.len() {
                self.extend();
            }
        }
    }

    pub fn bytes(&self) -> usize {
        self.places.capacity() * size_of::<u64>()
    }
}

#[test]
fn the_index_agrees_with_a_set_however_hashes_collide() {
    let hashes: [fn(u32) -> u64; 4] =
        [super::hash, |item| super::hash(item % 7), |_| u64::MAX, |item| !super::hash(item) | !0 << 58];
    for hash in hashes {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut index, mut set) = (HashIndex::default(), std::collections::BTreeSet::new());
        for _ in 0..10_000 {
            let item = random.u32(..600);
            let is_leaving = index.leaving.iter().any(|&entry| entry as u32 == item);
            assert_eq!(
                index.find(hash(item), |other| other == item).is_some(),
                set.contains(&item) || is_leaving
            );
            if random.u8(..3) == 0 && set.remove(&item) {
                index.remove(hash(item), item);
            } else if set.insert(item) {
                index.insert(hash(item), item);
            }
            assert_eq!(index.len, set.len() + index.leaving.iter().filter(|&&entry| entry != EMPTY).count());
        }
    }
}
