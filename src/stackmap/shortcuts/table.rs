//! The memory of a hash table that is read without a lock. It is never unmapped, and a reader discards what it read if
//! a writer was at work meanwhile.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize, fence};

use crate::os::fork::Lock;
use crate::os::pages::{self, Reservation};

const LEAST_BYTES: usize = 4096;

/// It is empty if its first word is 0.
pub struct Slot<const WORDS: usize>([AtomicU64; WORDS]);

impl<const WORDS: usize> Slot<WORDS> {
    #[inline(always)]
    pub fn get(&self) -> [u64; WORDS] {
        self.0.each_ref().map(|word| word.load(Relaxed))
    }

    pub fn set(&self, entry: [u64; WORDS]) {
        self.0.iter().zip(entry).for_each(|(word, value)| word.store(value, Relaxed));
    }
}

pub struct Table<const WORDS: usize> {
    /// Odd while a writer is at work.
    version: AtomicU64,
    /// Only ever replaced by a larger mapping, so a length that was loaded first fits it.
    start: AtomicPtr<Slot<WORDS>>,
    /// 0 while there are no entries.
    len: AtomicUsize,
    writer: Lock<Writer<WORDS>>,
}

pub struct Writer<const WORDS: usize> {
    pub slots: &'static [Slot<WORDS>],
    count: usize,
    mapped_bytes: usize,
    /// In percent. Outside this range, the table is resized to the middle of it.
    load: [usize; 2],
    insert: fn(&[Slot<WORDS>], [u64; WORDS]),
}

impl<const WORDS: usize> Table<WORDS> {
    pub const fn new(load: [usize; 2], insert: fn(&[Slot<WORDS>], [u64; WORDS])) -> Self {
        Self {
            version: AtomicU64::new(0),
            start: AtomicPtr::new(std::ptr::null_mut()),
            len: AtomicUsize::new(0),
            writer: Lock::new(Writer { slots: &[], count: 0, mapped_bytes: 0, load, insert }),
        }
    }

    /// Gives `search` the slots, of which there are many. Takes no lock, allocates nothing and writes nothing.
    #[inline(always)]
    pub fn read<T>(&self, search: impl FnOnce(&[Slot<WORDS>]) -> Option<T>) -> Option<T> {
        let len = self.len.load(Acquire);
        if len == 0 {
            return None;
        }
        // With a length that is out of date, a search looks in the wrong place, and misses.
        let version = self.version.load(Acquire);
        // SAFETY: see `start`.
        let found = search(unsafe { std::slice::from_raw_parts(self.start.load(Acquire), len) })?;
        fence(Acquire);
        (self.version.load(Relaxed) == version & !1).then_some(found)
    }

    pub fn change<T>(&self, body: impl FnOnce(&mut Writer<WORDS>) -> T) -> T {
        let mut writer = self.writer.lock();
        let version = self.version.load(Relaxed);
        self.version.store(version + 1, Relaxed);
        fence(Release);
        let result = body(&mut writer);
        self.start.store(writer.slots.as_ptr().cast_mut(), Release);
        self.len.store(if writer.count == 0 { 0 } else { writer.slots.len() }, Release);
        self.version.store(version + 2, Release);
        result
    }
}

impl<const WORDS: usize> Writer<WORDS> {
    /// Makes room for `count` more entries, unless there is no memory.
    pub fn reserve(&mut self, count: usize) -> bool {
        let has_room = self.fit(self.count + count);
        self.count += if has_room { count } else { 0 };
        has_room
    }

    /// Gives back the room of entries that have been removed.
    pub fn release(&mut self, count: usize) {
        self.count -= count;
        self.fit(self.count);
    }

    /// Sizes the table for `count` entries. Without the memory for that, it stays as it is.
    fn fit(&mut self, count: usize) -> bool {
        let (old, slot_size) = (self.slots, size_of::<Slot<WORDS>>());
        let len = (count * 200 / (self.load[0] + self.load[1])).max(LEAST_BYTES / slot_size);
        let [least, most] = self.load.map(|percent| old.len() * percent / 100);
        if len == old.len() || (least..=most).contains(&count) {
            return true;
        }
        let (mut entries, bytes) = (Vec::new(), len * slot_size);
        if entries.try_reserve_exact(self.count).is_err() {
            return false;
        }
        let old_start = old.as_ptr() as usize;
        let Ok(start) = (if bytes > self.mapped_bytes { self.map(bytes) } else { Ok(old_start) }) else {
            return false;
        };
        for slot in old.iter().filter(|slot| slot.get()[0] != 0) {
            entries.push(slot.get());
            slot.set([0; WORDS]);
        }
        // SAFETY: the mapping is long enough, and stays for good.
        self.slots = unsafe { std::slice::from_raw_parts(start as *const _, len) };
        entries.into_iter().for_each(|entry| (self.insert)(self.slots, entry));

        let in_use = if start == old_start { bytes } else { 0 };
        let [from, to] =
            [in_use, size_of_val(old)].map(|bytes| old_start + bytes.next_multiple_of(pages::size()));
        if from < to {
            // SAFETY: the slots there are empty, and still read as empty afterwards.
            unsafe { pages::discard(from..to) };
        }
        true
    }

    /// Gives a new mapping of at least `bytes`. Readers may still be in the old one, so it stays.
    fn map(&mut self, bytes: usize) -> std::io::Result<usize> {
        let bytes = bytes.next_power_of_two().max(pages::MAX_SIZE);
        let reservation = Reservation::anywhere(bytes)?;
        // SAFETY: the reservation is new.
        unsafe { pages::commit(reservation.start()..reservation.start() + bytes) }?;
        self.mapped_bytes = bytes;
        Ok(reservation.keep())
    }
}

/// Two rounds, because one leaves evenly spaced addresses in clusters.
#[inline(always)]
pub fn hash(address: u64) -> u64 {
    let round = |value: u64| value.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    round(round(address) ^ round(address) >> 32)
}
