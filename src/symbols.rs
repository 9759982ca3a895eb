//! The table of global symbols. A link builds it, and the library then keeps it for lookups.

use std::ffi::CStr;
use std::hash::{BuildHasher, Hasher};

use hashbrown::HashTable;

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
        fn ends<const N: usize>(bytes: &[u8]) -> Option<(&[u8; N], &[u8; N])> {
            bytes.first_chunk().zip(bytes.last_chunk())
        }
        self.bytes.len() == other.len()
            && match other.len() {
                4..8 => ends::<4>(self.bytes) == ends(other),
                8..16 => ends::<8>(self.bytes) == ends(other),
                16..32 => ends::<16>(self.bytes) == ends(other),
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
    index: HashTable<SymbolId>,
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

impl SymbolTable {
    pub fn with_capacity(symbols: usize, name_bytes: usize) -> Self {
        Self {
            entries: Vec::with_capacity(symbols),
            index: HashTable::with_capacity(symbols),
            names: Vec::with_capacity(name_bytes),
        }
    }

    /// The id of `name`, and whether this call added it.
    #[inline(always)]
    pub fn intern(&mut self, name: Name<'_>) -> (SymbolId, bool) {
        if let Some(id) = self.id(name) {
            return (id, false);
        }
        let Self { entries, index, names } = self;
        let id = entries.len() as SymbolId;
        index.insert_unique(name.hash, id, |&id| Name::new(entries[id as usize].name(names)).hash);
        entries.push(Entry::named(names.len(), name.bytes.len()));
        names.extend_from_slice(name.bytes);
        names.push(0);
        (id, true)
    }

    /// Adds an entry that no name finds.
    pub fn push_anonymous(&mut self) -> SymbolId {
        self.entries.push(Entry::named(0, 0));
        self.entries.len() as SymbolId - 1
    }

    #[inline(always)]
    #[allow(clippy::manual_find)]
    pub fn id(&self, name: Name<'_>) -> Option<SymbolId> {
        // Unlike `find`, this loop is inlined whole.
        for &id in self.index.iter_hash(name.hash) {
            if name.is(self.name(id)) {
                return Some(id);
            }
        }
        None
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
        let Self { entries, index, names } = self;
        if entries.capacity() > 4 * entries.len() + 64 {
            entries.shrink_to_fit();
            index.shrink_to_fit(|&id| Name::new(entries[id as usize].name(names)).hash);
        }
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
