//! One hash table from a return address to its safepoint, over the LLVM maps of all libraries.
//!
//! An entry holds the whole answer, so a reader touches nothing that a library owns and need not pin it. The table's
//! memory is never unmapped, and a reader discards what it read if a writer was at work meanwhile. A miss proves
//! nothing: the caller then asks the address's owner.
//!
//! ```text
//! entry: | 63..48 frame size / 8 | address |   | 63..45 index | map / 8 |   | 63..32 offset | id |
//! ```
#![allow(unsafe_code)]

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize, fence};

use super::{Record, Safepoint, StackMap};
use crate::os::fork::Lock;
use crate::os::pages::{self, Reservation};

const ADDRESS_BITS: u32 = 48;
const MAP_BITS: u32 = 45;
const VARIABLE_FRAME: u64 = 0xffff;

/// In percent. Outside this range, the table is resized to the middle of it.
const LOAD: [usize; 2] = [40, 70];
const BYTES_FOR_EACH: usize = size_of::<Slot>() * 100 / LOAD[0];
const LEAST_CAPACITY: usize = 4096 / size_of::<Slot>();
/// A reader gives up after this many slots, since one that races with a writer may never see an empty one.
const LONGEST_PROBE: usize = 64;

/// Odd while a writer is at work.
static VERSION: AtomicU64 = AtomicU64::new(0);
/// Only ever replaced by a larger mapping, so a capacity that was loaded first fits it.
static SLOTS: AtomicPtr<Slot> = AtomicPtr::new(std::ptr::dangling_mut());
static CAPACITY: AtomicUsize = AtomicUsize::new(0);
static WRITER: Lock<Writer> = Lock::new(Writer { count: 0, mapped_bytes: 0 });

/// A copy of what a safepoint's record says. Its map may be gone by now.
#[derive(Clone, Copy)]
pub struct Shortcut([u64; 3]);

impl Shortcut {
    const EMPTY: Self = Self([0; 3]);

    /// `None` if some field does not fit.
    fn to(Safepoint { map, index, address, record }: Safepoint<'_>) -> Option<Self> {
        let Record::Llvm(record) = record else { return None };
        let pack = |low: u64, bits: u32, high: u64| {
            (low >> bits == 0 && high >> (u64::BITS - bits) == 0).then_some(low | high << bits)
        };
        let frame = match record.function().stack_size {
            None => VARIABLE_FRAME,
            Some(size) => Some(size / 8).filter(|&words| size.is_multiple_of(8) && words < VARIABLE_FRAME)?,
        };
        Some(Self([
            pack(address, ADDRESS_BITS, frame)?,
            pack(std::ptr::from_ref(map) as u64 / 8, MAP_BITS, index as u64)?,
            pack(record.id(), u32::BITS, record.offset().into())?,
        ]))
    }

    /// Takes no lock, allocates nothing and writes nothing.
    #[inline(always)]
    pub fn find(address: u64) -> Option<Self> {
        let version = VERSION.load(Acquire);
        let table = Table::current();
        let found = table.probe(address).take(LONGEST_PROBE).find(|(_, entry)| entry.address() == address)?.1;
        fence(Acquire);
        (version.is_multiple_of(2) && VERSION.load(Relaxed) == version).then_some(found)
    }

    #[inline]
    fn address(self) -> u64 {
        self.0[0] & ((1 << ADDRESS_BITS) - 1)
    }

    #[inline]
    pub fn frame_size(self) -> Option<u64> {
        Some(self.0[0] >> ADDRESS_BITS).filter(|&words| words != VARIABLE_FRAME).map(|words| 8 * words)
    }

    #[inline]
    pub fn map(self) -> *const StackMap<'static> {
        ((self.0[1] & ((1 << MAP_BITS) - 1)) * 8) as *const StackMap<'static>
    }

    #[inline]
    pub fn index(self) -> usize {
        (self.0[1] >> MAP_BITS) as usize
    }

    #[inline]
    pub fn id(self) -> u64 {
        self.0[2] & u64::from(u32::MAX)
    }

    #[inline]
    pub fn function(self) -> u64 {
        self.address().wrapping_sub(self.0[2] >> u32::BITS)
    }
}

/// Enters the safepoints of `map`, unless that would make its index larger than its section or there is no memory.
/// Tells whether it did. The map must then stay where it is until `remove`, and no other may have its addresses.
pub fn add(map: &StackMap<'_>) -> bool {
    if map.index_bytes() + map.len() * BYTES_FOR_EACH > map.section().len() {
        return false;
    }
    change(|writer| {
        let has_room = writer.fit(writer.count + map.len());
        if has_room {
            let table = Table::current();
            writer.count += shortcuts(map).map(|shortcut| table.insert(shortcut)).count();
        }
        has_room
    })
}

/// Undoes an `add` that succeeded.
pub fn remove(map: &StackMap<'_>) {
    change(|writer| {
        let table = Table::current();
        writer.count -= shortcuts(map).map(|shortcut| table.remove(shortcut.address())).count();
        writer.fit(writer.count);
    });
}

/// Where records share an address, a lookup gives the first.
fn shortcuts(map: &StackMap<'_>) -> impl Iterator<Item = Shortcut> {
    let mut previous = 0;
    map.iter()
        .filter(move |safepoint| std::mem::replace(&mut previous, safepoint.address) != safepoint.address)
        .filter_map(Shortcut::to)
}

fn change<T>(body: impl FnOnce(&mut Writer) -> T) -> T {
    let mut writer = WRITER.lock();
    let version = VERSION.load(Relaxed);
    VERSION.store(version + 1, Relaxed);
    fence(Release);
    let result = body(&mut writer);
    VERSION.store(version + 2, Release);
    result
}

struct Writer {
    count: usize,
    mapped_bytes: usize,
}

impl Writer {
    /// Sizes the table for `count` entries. Without the memory for that, it stays as it is.
    fn fit(&mut self, count: usize) -> bool {
        let old = Table::current();
        let capacity = (count * 200 / (LOAD[0] + LOAD[1])).max(LEAST_CAPACITY);
        let [least, most] = LOAD.map(|percent| old.0.len() * percent / 100);
        if capacity == old.0.len() || (least..=most).contains(&count) {
            return true;
        }
        let mut entries = Vec::new();
        let bytes = capacity * size_of::<Slot>();
        if entries.try_reserve_exact(self.count).is_err()
            || bytes > self.mapped_bytes && self.map(bytes).is_err()
        {
            return false;
        }
        for slot in old.0.iter().filter(|slot| slot.get().address() != 0) {
            entries.push(slot.get());
            slot.set(Shortcut::EMPTY);
        }
        CAPACITY.store(capacity, Release);
        let new = Table::current();
        entries.into_iter().for_each(|entry| new.insert(entry));

        let start = old.0.as_ptr() as usize;
        let in_use = if old.0.as_ptr() == new.0.as_ptr() { bytes } else { 0 };
        let [from, to] =
            [in_use, size_of_val(old.0)].map(|bytes| start + bytes.next_multiple_of(pages::size()));
        if from < to {
            // SAFETY: the slots there are empty, and still read as empty afterwards.
            unsafe { pages::discard(from..to) };
        }
        true
    }

    /// Moves to a new mapping of at least `bytes`. Readers may still be in the old one, so it stays.
    fn map(&mut self, bytes: usize) -> std::io::Result<()> {
        let bytes = bytes.next_power_of_two().max(pages::MAX_SIZE);
        let reservation = Reservation::anywhere(bytes)?;
        // SAFETY: the reservation is new.
        unsafe { pages::commit(reservation.start()..reservation.start() + bytes) }?;
        SLOTS.store(reservation.keep() as *mut Slot, Release);
        self.mapped_bytes = bytes;
        Ok(())
    }
}

struct Slot([AtomicU64; 3]);

impl Slot {
    #[inline(always)]
    fn get(&self) -> Shortcut {
        Shortcut(self.0.each_ref().map(|word| word.load(Relaxed)))
    }

    fn set(&self, entry: Shortcut) {
        self.0.iter().zip(entry.0).for_each(|(word, value)| word.store(value, Relaxed));
    }
}

/// Open addressing with linear probing. Some slot is always empty.
#[derive(Clone, Copy)]
struct Table(&'static [Slot]);

impl Table {
    #[inline(always)]
    fn current() -> Self {
        let capacity = CAPACITY.load(Acquire);
        // SAFETY: see `SLOTS`.
        Self(unsafe { std::slice::from_raw_parts(SLOTS.load(Acquire), capacity) })
    }

    /// Two rounds, because one leaves evenly spaced addresses in clusters.
    #[inline(always)]
    fn home(self, address: u64) -> usize {
        let round = |value: u64| value.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let hash = round(round(address) ^ round(address) >> 32);
        ((u128::from(hash) * self.0.len() as u128) >> u64::BITS) as usize
    }

    #[inline(always)]
    fn after(self, place: usize) -> usize {
        if place + 1 == self.0.len() { 0 } else { place + 1 }
    }

    /// The entries from `place` up to the next empty slot, with their places.
    #[inline(always)]
    fn run_from(self, mut place: usize) -> impl Iterator<Item = (usize, Shortcut)> {
        std::iter::from_fn(move || {
            let (here, entry) = (place, self.0.get(place)?.get());
            place = self.after(here);
            (entry.address() != 0).then_some((here, entry))
        })
    }

    #[inline(always)]
    fn probe(self, address: u64) -> impl Iterator<Item = (usize, Shortcut)> {
        self.run_from(self.home(address))
    }

    fn insert(self, entry: Shortcut) {
        let home = self.home(entry.address());
        self.0[self.run_from(home).last().map_or(home, |(last, _)| self.after(last))].set(entry);
    }

    /// Moves later entries back into the gap, so that no probe stops short of them.
    fn remove(self, address: u64) {
        let Some((mut gap, _)) = self.probe(address).find(|(_, entry)| entry.address() == address) else {
            return;
        };
        let distance = |from: usize, to: usize| if from <= to { to - from } else { to + self.0.len() - from };
        for (place, entry) in self.run_from(self.after(gap)) {
            if distance(self.home(entry.address()), place) >= distance(gap, place) {
                self.0[gap].set(entry);
                gap = place;
            }
        }
        self.0[gap].set(Shortcut::EMPTY);
    }
}
