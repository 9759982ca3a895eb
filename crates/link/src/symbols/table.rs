//! The table of global symbols. A link builds it, and the library then keeps it for lookups.
//!
//! The index uses open addressing and is at most half full; a general table's probing cost a third of a lookup. It
//! shares one allocation with the names:
//!
//! ```text
//! | slot | slot | ... | name NUL | name NUL | ...
//! slot: 0, or an id + 1 in the bits that index the slots and more of the hash in the rest
//! ```
//!
//! Names go into capacity that is not initialised. Zeroing it first makes a link of C++ templates 3% slower.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::mem::{MaybeUninit, replace};

use super::functions::holds;
use super::{FunctionSymbol, Name, SymbolKind};

/// An index into a [`SymbolTable`].
pub type SymbolId = u32;

type Slot = [u8; 4];

/// A short name is copied together with what follows it, in one step of this many bytes.
const WINDOW: usize = 32;

#[derive(Default)]
pub struct Entry {
    /// For a thread-local variable, the offset in the library's block.
    pub address: u64,
    pub size: u64,
    name_start: u32,
    name_len: u32,
    hash: u32,
    /// `None` for what lookups must not see: references to the outside, and local symbols.
    pub kind: Option<SymbolKind>,
    pub hidden: bool,
    /// One instance serves the whole process.
    pub unique: bool,
    /// The library's definition gave way to an instance outside it.
    pub is_outside: bool,
}

#[derive(Default)]
pub struct SymbolTable {
    pub entries: Vec<Entry>,
    bytes: Vec<u8>,
    /// How many of the bytes are slots.
    index_len: usize,
}

/// Adds names to a table that has room for them. It holds plain slices, which a loop keeps in registers.
pub struct Interner<'t> {
    slots: &'t mut [Slot],
    /// The first `name_bytes` and `count` of these are initialised.
    names: &'t mut [MaybeUninit<u8>],
    entries: &'t mut [MaybeUninit<Entry>],
    name_bytes: usize,
    count: usize,
}

/// Empty slots with room for names after them, and the bytes that the slots take.
#[inline(always)]
fn empty_index(symbols: usize, name_bytes: usize) -> (Vec<u8>, usize) {
    let index_len = (2 * symbols).next_power_of_two().max(8) * size_of::<Slot>();
    let mut bytes = Vec::with_capacity(index_len + name_bytes + WINDOW);
    bytes.resize(index_len, 0);
    (bytes, index_len)
}

#[inline(always)]
fn tag(hash: u64, slots: &[Slot]) -> u32 {
    hash as u32 & (slots.len() as u32).wrapping_neg()
}

/// The name's id, or else the free slot where it belongs.
#[inline(always)]
fn probe(slots: &[Slot], entries: &[Entry], names: &[u8], name: Name<'_>) -> Result<SymbolId, usize> {
    let Some(mask) = slots.len().checked_sub(1) else { return Err(0) };
    let mut position = name.hash as usize & mask;
    loop {
        let slot = u32::from_ne_bytes(slots[position]);
        if slot == 0 {
            return Err(position);
        }
        let id = (slot ^ tag(name.hash, slots)).wrapping_sub(1);
        // With another tag, the high bits remain and the id is out of range.
        if let Some(entry) = entries.get(id as usize)
            && name.is(entry.name(names))
        {
            return Ok(id);
        }
        position = (position + 1) & mask;
    }
}

#[inline(always)]
fn occupy(slots: &mut [Slot], position: usize, hash: u64, id: SymbolId) {
    slots[position] = (tag(hash, slots) | (id + 1)).to_ne_bytes();
}

impl Entry {
    /// The hash of its name.
    #[inline(always)]
    pub fn hash(&self) -> u64 {
        Name::with_hash(&[], self.hash).hash
    }

    #[inline(always)]
    fn name<'a>(&self, names: &'a [u8]) -> &'a [u8] {
        &names[self.name_start as usize..self.name_start as usize + self.name_len as usize]
    }

    #[inline(always)]
    fn hashed_name<'a>(&self, names: &'a [u8]) -> Name<'a> {
        Name::with_hash(self.name(names), self.hash)
    }
}

#[inline(never)]
fn copy_terminated(name: &[u8], room: &mut [MaybeUninit<u8>]) -> Option<()> {
    room.get_mut(name.len())?.write(0);
    room[..name.len()].write_copy_of_slice(name);
    Some(())
}

impl Interner<'_> {
    /// The id of the name in the first `len` bytes of `source`. `None` means that the room has run out.
    #[inline(always)]
    pub fn intern(&mut self, source: &[u8], len: usize) -> Option<SymbolId> {
        let (name, start) = (Name::new(source.get(..len)?), self.name_bytes);
        // SAFETY: the two counts grow only below, over what has just been written inside the slices.
        let (entries, names) = unsafe {
            (
                self.entries.get_unchecked(..self.count).assume_init_ref(),
                self.names.get_unchecked(..start).assume_init_ref(),
            )
        };
        let position = match probe(self.slots, entries, names, name) {
            Ok(id) => return Some(id),
            Err(position) => position,
        };
        let entry = self.entries.get_mut(self.count)?;
        let room = self.names.get_mut(start..)?;
        match (source.first_chunk::<WINDOW>(), room.first_chunk_mut::<WINDOW>()) {
            (Some(window), Some(room)) if len < WINDOW => {
                *room = window.map(MaybeUninit::new);
                room[len].write(0);
            }
            _ => copy_terminated(name.bytes, room)?,
        }
        let hash = name.hash as u32;
        entry.write(Entry { name_start: start as u32, name_len: len as u32, hash, ..Entry::default() });
        let id = self.count as SymbolId;
        (self.count, self.name_bytes) = (self.count + 1, start + len + 1);
        occupy(self.slots, position, name.hash, id);
        Some(id)
    }
}

impl SymbolTable {
    #[inline(always)]
    pub fn with_capacity(symbols: usize, name_bytes: usize) -> Self {
        let (bytes, index_len) = empty_index(symbols, name_bytes);
        Self { entries: Vec::with_capacity(symbols), bytes, index_len }
    }

    /// Lets `work` add up to `symbols` names that, with a NUL each, take `name_bytes`.
    #[inline(always)]
    pub fn add<T>(
        &mut self,
        symbols: usize,
        name_bytes: usize,
        work: impl FnOnce(&mut Interner<'_>) -> T,
    ) -> T {
        let (count, total) = (self.entries.len(), self.entries.len() + symbols);
        if 2 * total * size_of::<Slot>() > self.index_len {
            self.reindex(total, self.bytes.capacity() - self.index_len);
        }
        self.entries.reserve(symbols);
        self.bytes.reserve(name_bytes + WINDOW);
        let (index_len, name_room) = (self.index_len, self.bytes.capacity() - self.index_len);
        let name_bytes = self.name_bytes();
        // SAFETY: the slices lie apart, inside the vectors' capacities, and the interner initialises what it counts.
        unsafe {
            let bytes = self.bytes.as_mut_ptr();
            let mut interner = Interner {
                slots: std::slice::from_raw_parts_mut(bytes.cast(), index_len / size_of::<Slot>()),
                names: std::slice::from_raw_parts_mut(bytes.add(index_len).cast(), name_room),
                entries: std::slice::from_raw_parts_mut(self.entries.as_mut_ptr().cast(), total),
                name_bytes,
                count,
            };
            let result = work(&mut interner);
            let Interner { name_bytes, count, .. } = interner;
            self.entries.set_len(count);
            self.bytes.set_len(index_len + name_bytes);
            result
        }
    }

    #[cold]
    fn reindex(&mut self, symbols: usize, name_bytes: usize) {
        let (bytes, index_len) = empty_index(symbols, name_bytes);
        let (old, old_len) = (replace(&mut self.bytes, bytes), replace(&mut self.index_len, index_len));
        let (old_slots, names) = old.split_at(old_len);
        self.bytes.extend_from_slice(names);
        let old_mask = (old_len / size_of::<Slot>()).wrapping_sub(1) as u32;
        let slots = self.bytes[..self.index_len].as_chunks_mut().0;
        for id in old_slots
            .as_chunks()
            .0
            .iter()
            .filter_map(|&slot| (u32::from_ne_bytes(slot) & old_mask).checked_sub(1))
        {
            let name = self.entries[id as usize].hashed_name(names);
            if let Err(position) = probe(slots, &[], &[], name) {
                occupy(slots, position, name.hash, id);
            }
        }
    }

    /// Adds an entry that no name finds.
    pub fn push_anonymous(&mut self) -> SymbolId {
        self.entries.push(Entry::default());
        self.entries.len() as SymbolId - 1
    }

    #[inline(always)]
    pub fn id(&self, name: Name<'_>) -> Option<SymbolId> {
        let (slots, names) = self.bytes.split_at_checked(self.index_len)?;
        probe(slots.as_chunks().0, &self.entries, names, name).ok()
    }

    /// The entry that defines `name`.
    #[inline(always)]
    pub fn definition(&self, name: Name<'_>) -> Option<&Entry> {
        self.entries.get(self.id(name)? as usize).filter(|entry| entry.kind.is_some())
    }

    #[inline(always)]
    fn names(&self) -> &[u8] {
        &self.bytes[self.index_len..]
    }

    #[inline(always)]
    pub fn name(&self, id: SymbolId) -> &[u8] {
        self.entries[id as usize].name(self.names())
    }

    #[inline(always)]
    pub fn hashed_name(&self, id: SymbolId) -> Name<'_> {
        self.entries[id as usize].hashed_name(self.names())
    }

    pub fn c_name(&self, entry: &Entry) -> &CStr {
        CStr::from_bytes_until_nul(&self.names()[entry.name_start as usize..]).unwrap_or_default()
    }

    /// Searches every entry, since an index by address would cost each link time and memory.
    pub fn function_at(&self, inside: u64) -> Option<FunctionSymbol<'_>> {
        let is_it = |entry: &&Entry| {
            holds(entry.address, entry.size, inside) && entry.kind == Some(SymbolKind::Function)
        };
        let entry = self.entries.iter().find(is_it)?;
        Some(FunctionSymbol { name: self.c_name(entry), address: entry.address, size: entry.size })
    }

    #[inline]
    pub fn name_bytes(&self) -> usize {
        self.bytes.len() - self.index_len
    }

    /// Gives back capacity that a generous estimate left unused, such as a barely used archive's.
    #[inline]
    pub fn trim(&mut self) {
        if self.entries.capacity() > 4 * self.entries.len() + 64 {
            self.entries.shrink_to_fit();
            self.reindex(self.entries.len(), self.name_bytes());
        } else if self.bytes.capacity() > 4 * self.bytes.len() + 1024 {
            self.bytes.shrink_to_fit();
        }
    }
}

#[test]
fn the_table_agrees_with_a_map_as_it_grows_and_shrinks() {
    let mut random = fastrand::Rng::with_seed(5);
    for estimate in [0, 3, 50_000] {
        let (mut table, mut model) =
            (SymbolTable::with_capacity(estimate, 0), std::collections::HashMap::new());
        for step in 0..6_000 {
            let mut bytes = vec![b'x'; random.usize(..40)];
            bytes.get_mut(random.usize(..40)).into_iter().for_each(|byte| *byte = random.u8(b'a'..b'f'));
            let source = [&bytes[..], &[random.u8(..2)], &[b'y'; 40][..random.usize(..40)]].concat();
            let known = table.id(Name::new(&bytes));
            assert_eq!(known, model.get(&bytes).copied());
            let id = table.add(1, bytes.len() + 1, |names| names.intern(&source, bytes.len())).unwrap();
            assert_eq!(id, known.unwrap_or(table.entries.len() as SymbolId - 1));
            assert_eq!(table.c_name(&table.entries[id as usize]).to_bytes(), bytes);
            model.insert(bytes, id);
            if step % 1_000 == 999 {
                table.push_anonymous();
                table.trim();
            }
        }
    }
}
