//! The table of global symbols. A link builds it, and the library then keeps it for lookups.

use std::ffi::CStr;
use std::hash::{BuildHasher, Hasher};

/// A name with its hash, which is computed once and serves every table.
#[derive(Clone, Copy)]
pub(crate) struct Name<'a> {
    pub bytes: &'a [u8],
    pub hash: u64,
}

impl<'a> Name<'a> {
    #[inline(always)]
    pub fn new(bytes: &'a [u8]) -> Self {
        let mut hasher = foldhash::fast::FixedState::default().build_hasher();
        hasher.write(bytes);
        Self { bytes, hash: hasher.finish() }
    }

    /// Most names are short, and comparing those in line saves a call that costs as much as the rest of a lookup.
    #[inline(always)]
    pub fn is(self, other: &[u8]) -> bool {
        #[inline(always)]
        fn same_ends<const N: usize>(first: &[u8], second: &[u8]) -> bool {
            let last = first.len() - N;
            (first[..N] == second[..N]) & (first[last..][..N] == second[last..][..N])
        }
        self.bytes.len() == other.len()
            && match other.len() {
                4..8 => same_ends::<4>(self.bytes, other),
                8..16 => same_ends::<8>(self.bytes, other),
                16..32 => same_ends::<16>(self.bytes, other),
                _ => self.bytes == other,
            }
    }

    /// Splits `name@VERSION` or `name@@VERSION`.
    pub fn split_version(self) -> Option<(Self, &'a [u8])> {
        let at = memchr::memchr(b'@', self.bytes)?;
        let version = &self.bytes[at + 1..];
        Some((Self::new(&self.bytes[..at]), version.strip_prefix(b"@").unwrap_or(version)))
    }
}

/// What a symbol names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SymbolKind {
    /// Code.
    Function,
    /// A variable or constant.
    Data,
    /// A thread-local variable.
    ThreadLocal,
    /// A number rather than a place in the library.
    Absolute,
    /// An address that the host supplied.
    Import,
}

/// A symbol that a library defines.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Symbol<'a> {
    /// The name as the linker spells it.
    pub name: &'a CStr,
    /// For a thread-local variable, the calling thread's instance.
    pub address: u64,
    /// In bytes; 0 when unknown.
    pub size: u64,
    /// What it names.
    pub kind: SymbolKind,
    /// Hidden symbols can be looked up, but dependent libraries cannot link to them.
    pub hidden: bool,
}

/// An index into a [`SymbolTable`].
pub(crate) type SymbolId = u32;

pub(crate) struct Entry {
    /// For a thread-local variable, the offset in the library's block.
    pub address: u64,
    pub size: u64,
    name_start: u32,
    name_len: u32,
    /// `None` for what lookups must not see: references to the outside, and local symbols.
    pub kind: Option<SymbolKind>,
    pub hidden: bool,
    /// `STB_GNU_UNIQUE`: one instance serves the whole process.
    pub unique: bool,
}

#[derive(Default)]
pub(crate) struct SymbolTable {
    pub entries: Vec<Entry>,
    /// Open addressing, at most half full; a general table's probing cost a third of a lookup. A slot is 0, or has an
    /// id + 1 in the bits that index the slots and more of the hash in the rest.
    slots: Vec<u32>,
    /// Each name is followed by a NUL.
    names: Vec<u8>,
}

impl Entry {
    fn named(name_start: usize, name_len: usize) -> Self {
        let (name_start, name_len) = (name_start as u32, name_len as u32);
        Self { address: 0, size: 0, name_start, name_len, kind: None, hidden: false, unique: false }
    }

    #[inline(always)]
    fn name<'a>(&self, names: &'a [u8]) -> &'a [u8] {
        &names[self.name_start as usize..][..self.name_len as usize]
    }
}

#[inline]
fn empty_slots(symbols: usize) -> Vec<u32> {
    vec![0; (2 * symbols).next_power_of_two().max(4)]
}

#[inline(always)]
fn tag(hash: u64, mask: usize) -> u32 {
    (hash >> 32) as u32 & !(mask as u32)
}

#[inline(always)]
fn insert(slots: &mut [u32], hash: u64, id: SymbolId) {
    let mask = slots.len() - 1;
    let mut position = hash as usize & mask;
    while slots[position] != 0 {
        position = (position + 1) & mask;
    }
    slots[position] = tag(hash, mask) | (id + 1);
}

impl SymbolTable {
    pub fn with_capacity(symbols: usize, name_bytes: usize) -> Self {
        Self {
            entries: Vec::with_capacity(symbols),
            slots: empty_slots(symbols),
            names: Vec::with_capacity(name_bytes),
        }
    }

    /// The id of `name`, and whether this call added it.
    #[inline(always)]
    pub fn intern(&mut self, name: Name<'_>) -> (SymbolId, bool) {
        if let Some(id) = self.id(name) {
            return (id, false);
        }
        if 2 * self.entries.len() >= self.slots.len() {
            self.reindex(self.entries.len() + 1);
        }
        let id = self.entries.len() as SymbolId;
        insert(&mut self.slots, name.hash, id);
        self.entries.push(Entry::named(self.names.len(), name.bytes.len()));
        self.names.extend_from_slice(name.bytes);
        self.names.push(0);
        (id, true)
    }

    #[cold]
    fn reindex(&mut self, symbols: usize) {
        let old = std::mem::replace(&mut self.slots, empty_slots(symbols));
        for id in old.iter().filter_map(|slot| (slot & (old.len() - 1) as u32).checked_sub(1)) {
            insert(&mut self.slots, Name::new(self.entries[id as usize].name(&self.names)).hash, id);
        }
    }

    /// Adds an entry that no name finds.
    pub fn push_anonymous(&mut self) -> SymbolId {
        self.entries.push(Entry::named(0, 0));
        self.entries.len() as SymbolId - 1
    }

    #[inline(always)]
    pub fn id(&self, name: Name<'_>) -> Option<SymbolId> {
        let mask = self.slots.len().wrapping_sub(1);
        let mut position = name.hash as usize;
        loop {
            let slot = *self.slots.get(position & mask).filter(|&&slot| slot != 0)?;
            let id = (slot ^ tag(name.hash, mask)).wrapping_sub(1);
            // With another tag, the high bits remain and the id is out of range.
            if self.entries.get(id as usize).is_some_and(|entry| name.is(entry.name(&self.names))) {
                return Some(id);
            }
            position = position.wrapping_add(1);
        }
    }

    /// The entry that defines `name`.
    #[inline(always)]
    pub fn definition(&self, name: Name<'_>) -> Option<&Entry> {
        Some(&self.entries[self.id(name)? as usize]).filter(|entry| entry.kind.is_some())
    }

    #[inline(always)]
    pub fn name(&self, id: SymbolId) -> &[u8] {
        self.entries[id as usize].name(&self.names)
    }

    pub fn c_name(&self, entry: &Entry) -> &CStr {
        CStr::from_bytes_until_nul(&self.names[entry.name_start as usize..]).unwrap_or_default()
    }

    /// Searches every entry, since an index by address would cost each link time and memory.
    pub fn function_at(&self, inside: u64) -> Option<FunctionSymbol<'_>> {
        let is_it = |entry: &&Entry| {
            holds(entry.address, entry.size, inside) && entry.kind == Some(SymbolKind::Function)
        };
        let entry = self.entries.iter().find(is_it)?;
        Some(FunctionSymbol { name: self.c_name(entry), address: entry.address, size: entry.size })
    }

    pub fn name_bytes(&self) -> usize {
        self.names.len()
    }

    /// Gives back capacity that a generous estimate left unused, such as a barely used archive's.
    pub fn trim(&mut self) {
        if self.entries.capacity() > 4 * self.entries.len() + 64 {
            self.entries.shrink_to_fit();
            self.reindex(self.entries.len());
        }
        let names = &mut self.names;
        if names.capacity() > 4 * names.len() + 1024 {
            names.shrink_to_fit();
        }
    }
}

/// Functions by address, local ones included.
#[derive(Default)]
pub(crate) struct FunctionTable {
    /// The address, the size, and where the name starts.
    functions: Vec<(u64, u64, usize)>,
    names: Vec<u8>,
}

/// The function that an address is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FunctionSymbol<'a> {
    /// The name as the linker spells it.
    pub name: &'a CStr,
    /// Where it starts.
    pub address: u64,
    /// In bytes.
    pub size: u64,
}

/// A function of unknown size holds only its first byte.
#[inline]
fn holds(start: u64, size: u64, address: u64) -> bool {
    address.wrapping_sub(start) < size.max(1)
}

impl FunctionTable {
    /// Adds one object's functions: each an address, a size, and an offset in its string table, `names`.
    pub fn add(&mut self, names: &[u8], functions: impl Iterator<Item = (u64, u64, u32)>) {
        let start = self.names.len();
        self.names.extend_from_slice(names);
        self.functions.extend(functions.map(|(address, size, name)| (address, size, start + name as usize)));
    }

    pub fn sorted(mut self) -> Self {
        // Stable, so that a global name, which comes after the local ones, is the one found.
        self.functions.sort_by_key(|&(address, size, _)| (address, size));
        self
    }

    pub fn at(&self, inside: u64) -> Option<FunctionSymbol<'_>> {
        let started = &self.functions[..self.functions.partition_point(|function| function.0 <= inside)];
        let &(address, size, name) = started.last().filter(|last| holds(last.0, last.1, inside))?;
        Some(FunctionSymbol {
            name: CStr::from_bytes_until_nul(self.names.get(name..)?).ok()?,
            address,
            size,
        })
    }
}

#[test]
fn the_table_agrees_with_a_map_as_it_grows_and_shrinks() {
    let mut random = fastrand::Rng::with_seed(5);
    for estimate in [0, 3, 50_000] {
        let (mut table, mut model) =
            (SymbolTable::with_capacity(estimate, 0), std::collections::HashMap::new());
        for step in 0..6_000 {
            let mut name = vec![b'x'; random.usize(..40)];
            name.get_mut(random.usize(..40)).into_iter().for_each(|byte| *byte = random.u8(b'a'..b'f'));
            assert_eq!(table.id(Name::new(&name)), model.get(&name).copied());
            let (id, is_new) = table.intern(Name::new(&name));
            assert_eq!(model.insert(name, id), (!is_new).then_some(id));
            if step % 1_000 == 999 {
                table.push_anonymous();
                table.trim();
            }
        }
    }
}
