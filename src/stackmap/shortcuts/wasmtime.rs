//! The table for Wasmtime's maps. A section spends as few as 20 bytes on a safepoint, so an entry is one word, and
//! what a map's safepoints in one 64 KiB *window* of addresses have in common is kept once.
//!
//! ```text
//! entry: | 63..48 window | 47..32 index in the window | 31..16 frame size | 15..0 offset in the window |
//! ```
//!
//! It is a cuckoo table: an entry is in one of four slots, so a search takes no branch that depends on which.

use std::hint::select_unpredictable;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize};

use super::table::{Slot, Table, hash};
use crate::os::fork::Lock;
use crate::stackmap::{Safepoint, StackMap};

const OFFSET_MASK: u64 = 0xffff;
const LOAD: [usize; 2] = [62, 88];
/// An entry that has found no slot after this many moves is left out.
const MOST_MOVES: u64 = 500;

static TABLE: Table<1> = Table::new(LOAD, insert);
/// The first is never used, so that no entry is 0.
static WINDOWS: [Window; 1 << 16] = [const { Window::unused() }; 1 << 16];
static NUMBERS: Lock<Numbers> = Lock::new(Numbers { highest: 0, free: Vec::new() });

/// It changes only while the table does.
struct Window {
    last_address: AtomicU64,
    map: AtomicPtr<StackMap<'static>>,
    first_index: AtomicUsize,
}

impl Window {
    const fn unused() -> Self {
        let map = AtomicPtr::new(std::ptr::null_mut());
        Self { last_address: AtomicU64::new(0), map, first_index: AtomicUsize::new(0) }
    }

    #[inline(always)]
    fn of(entry: u64) -> &'static Self {
        &WINDOWS[(entry >> 48) as usize]
    }
}

struct Numbers {
    highest: u16,
    free: Vec<u16>,
}

/// What is known of a safepoint without its record. Its map may be gone by now.
#[derive(Clone, Copy)]
pub struct WasmtimeShortcut {
    pub map: *const StackMap<'static>,
    pub index: usize,
    pub frame_size: u16,
}

impl WasmtimeShortcut {
    /// Takes no lock, allocates nothing and writes nothing.
    #[inline(always)]
    pub fn find(address: u64) -> Option<Self> {
        TABLE.read(|slots| {
            let entries = slots_for(slots, address).map(|slot| slot.get()[0]);
            let is_alike = |entry: u64| entry as u16 == address as u16;
            let entry = entries
                .into_iter()
                .fold(0, |found, entry| select_unpredictable(is_alike(entry), entry, found));
            let window = Window::of(entry);
            (window.last_address.load(Relaxed) == address | OFFSET_MASK).then(|| Self {
                map: window.map.load(Relaxed),
                index: window.first_index.load(Relaxed) + usize::from((entry >> 32) as u16),
                frame_size: (entry >> 16) as u16,
            })
        })
    }
}

/// Two pairs of neighbours.
#[inline(always)]
fn slots_for(slots: &[Slot<1>], address: u64) -> [&Slot<1>; 4] {
    let hash = hash(address);
    let [first, second] = [hash >> 32, hash & u64::from(u32::MAX)]
        .map(|half| ((half * (slots.len() as u64 - 1)) >> 32) as usize);
    // SAFETY: a table has many slots, and both places are below the last.
    [first, first + 1, second, second + 1].map(|place| unsafe { slots.get_unchecked(place) })
}

fn insert(slots: &[Slot<1>], mut carried: [u64; 1]) {
    for moves in 0..MOST_MOVES {
        let [entry] = carried;
        let address = Window::of(entry).last_address.load(Relaxed) & (entry | !OFFSET_MASK);
        let choices = slots_for(slots, address);
        if let Some(empty) = choices.iter().find(|slot| slot.get() == [0]) {
            return empty.set(carried);
        }
        let victim = choices[(hash(entry ^ moves) >> 62) as usize];
        carried = victim.get();
        victim.set([entry]);
    }
}

/// Each safepoint with the position of its window among the map's, and whether it is the first there.
fn in_windows<'a>(
    safepoints: impl Iterator<Item = Safepoint<'a>>,
) -> impl Iterator<Item = (Safepoint<'a>, usize, bool)> {
    let (mut last_address, mut count) = (0, 0);
    safepoints.map(move |safepoint| {
        let is_first = safepoint.address > last_address;
        (last_address, count) = (safepoint.address | OFFSET_MASK, count + usize::from(is_first));
        (safepoint, count - 1, is_first)
    })
}

/// `None` if its frame is too large.
fn entry_for(safepoint: &Safepoint<'_>, window: u16) -> Option<u64> {
    let index = safepoint.index - WINDOWS[usize::from(window)].first_index.load(Relaxed);
    let frame_size = safepoint.map.small_frame_size(safepoint.index)?;
    Some(
        u64::from(window) << 48
            | (index as u64) << 32
            | u64::from(frame_size) << 16
            | safepoint.address & OFFSET_MASK,
    )
}

/// Enters one map's safepoints if they take no more than `room` bytes, and gives the numbers of its windows.
pub fn add<'a>(safepoints: impl Iterator<Item = Safepoint<'a>> + Clone, room: usize) -> Option<Vec<u16>> {
    let (count, (_, last_window, _)) = in_windows(safepoints.clone()).enumerate().last()?;
    let (count, window_count) = (count + 1, last_window + 1);
    if count * size_of::<Slot<1>>() * 100 / LOAD[0] + window_count * (size_of::<Window>() + 2) > room {
        return None;
    }
    TABLE.change(|writer| {
        let Numbers { highest, free } = &mut *NUMBERS.lock();
        if window_count > free.len() + usize::from(u16::MAX - *highest) || !writer.reserve(count) {
            return None;
        }
        let mut windows = Vec::with_capacity(window_count);
        for (safepoint, position, is_first) in in_windows(safepoints) {
            if is_first {
                windows.push(free.pop().unwrap_or_else(|| {
                    *highest += 1;
                    *highest
                }));
                let window = &WINDOWS[usize::from(windows[position])];
                window.last_address.store(safepoint.address | OFFSET_MASK, Relaxed);
                window.map.store(std::ptr::from_ref(safepoint.map).cast_mut().cast(), Relaxed);
                window.first_index.store(safepoint.index, Relaxed);
            }
            entry_for(&safepoint, windows[position])
                .into_iter()
                .for_each(|entry| insert(writer.slots, [entry]));
        }
        Some(windows)
    })
}

/// Undoes an `add` that gave `windows`.
pub fn remove<'a>(safepoints: impl Iterator<Item = Safepoint<'a>>, windows: &[u16]) {
    TABLE.change(|writer| {
        let mut count = 0;
        for (safepoint, position, _) in in_windows(safepoints) {
            let entry = entry_for(&safepoint, windows[position]);
            let choices = slots_for(writer.slots, safepoint.address);
            choices.iter().filter(|slot| Some(slot.get()[0]) == entry).for_each(|slot| slot.set([0]));
            count += 1;
        }
        writer.release(count);
        NUMBERS.lock().free.extend(windows);
    });
}
