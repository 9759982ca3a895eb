//! The table for LLVM's maps.
//!
//! ```text
//! entry: | 63..48 frame size / 8 | address |   | 63..45 index | map / 8 |   | 63..32 offset | id |
//! ```

use super::table::{Slot, Table, hash};
use crate::stackmap::{Record, Safepoint, StackMap};

const ADDRESS_BITS: u32 = 48;
const MAP_BITS: u32 = 45;
const VARIABLE_FRAME: u64 = 0xffff;

const LOAD: [usize; 2] = [40, 70];
/// A reader gives up after this many slots, since one that races with a writer may never see an empty one.
const LONGEST_PROBE: usize = 64;

static TABLE: Table<3> = Table::new(LOAD, |slots, entry| Probing(slots).insert(Shortcut(entry)));

/// A copy of what a safepoint's record says. Its map may be gone by now.
#[derive(Clone, Copy)]
pub struct Shortcut([u64; 3]);

impl Shortcut {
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
        TABLE.read(|slots| {
            let mut entries = Probing(slots).probe(address).take(LONGEST_PROBE).map(|(_, entry)| entry);
            entries.find(|entry| entry.address() == address)
        })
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

/// Enters one map's safepoints if they take no more than `room` bytes, and tells whether it did.
pub fn add<'a>(safepoints: impl Iterator<Item = Safepoint<'a>> + Clone, room: usize) -> bool {
    let entries = safepoints.filter_map(Shortcut::to);
    let count = entries.clone().count();
    count * size_of::<Slot<3>>() * 100 / LOAD[0] <= room
        && TABLE.change(|writer| {
            let has_room = writer.reserve(count);
            if has_room {
                entries.for_each(|entry| Probing(writer.slots).insert(entry));
            }
            has_room
        })
}

/// Undoes an `add` that succeeded.
pub fn remove<'a>(safepoints: impl Iterator<Item = Safepoint<'a>>) {
    TABLE.change(|writer| {
        let entries = safepoints.filter_map(Shortcut::to);
        writer.release(entries.map(|entry| Probing(writer.slots).remove(entry)).count());
    });
}

/// Open addressing with linear probing. Some slot is always empty.
#[derive(Clone, Copy)]
struct Probing<'a>(&'a [Slot<3>]);

impl Probing<'_> {
    #[inline(always)]
    fn home(self, address: u64) -> usize {
        ((u128::from(hash(address)) * self.0.len() as u128) >> u64::BITS) as usize
    }

    #[inline(always)]
    fn after(self, place: usize) -> usize {
        if place + 1 == self.0.len() { 0 } else { place + 1 }
    }

    /// The entries from `place` up to the next empty slot, with their places.
    #[inline(always)]
    fn run_from(self, mut place: usize) -> impl Iterator<Item = (usize, Shortcut)> {
        std::iter::from_fn(move || {
            let (here, entry) = (place, Shortcut(self.0.get(place)?.get()));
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
        self.0[self.run_from(home).last().map_or(home, |(last, _)| self.after(last))].set(entry.0);
    }

    /// Moves later entries back into the gap, so that no probe stops short of them.
    fn remove(self, unwanted: Shortcut) {
        let Some((mut gap, _)) = self.probe(unwanted.address()).find(|(_, entry)| entry.0 == unwanted.0)
        else {
            return;
        };
        let distance = |from: usize, to: usize| if from <= to { to - from } else { to + self.0.len() - from };
        for (place, entry) in self.run_from(self.after(gap)) {
            if distance(self.home(entry.address()), place) >= distance(gap, place) {
                self.0[gap].set(entry.0);
                gap = place;
            }
        }
        self.0[gap].set([0; 3]);
    }
}
