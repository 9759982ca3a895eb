//! The symbols and relocations of an object that the dynamic loader has loaded.

use std::ffi::{CStr, c_char};
use std::marker::PhantomData;
use std::slice;

use object::{LittleEndian as LE, elf};

/// It lasts no longer than the object stays loaded. The loader has read all its tables in the same way.
#[derive(Clone, Copy)]
pub struct DynamicSection<'a> {
    /// Tags and values.
    entries: *const [u64; 2],
    bias: usize,
    loaded: PhantomData<&'a ()>,
}

/// An object's table of dynamic symbols.
#[derive(Clone, Copy)]
pub struct DynamicSymbols<'a> {
    symbols: usize,
    names: usize,
    /// Each bucket's first symbol, or 0. An object with no hash table has no buckets, and exports nothing.
    buckets: &'a [u32],
    chains: Chains<'a>,
}

#[derive(Clone, Copy)]
enum Chains<'a> {
    /// The address of the hashes from symbol `first` on. The lowest bit of a hash ends its bucket.
    Gnu { hashes: usize, first: usize },
    /// For each symbol, the next in its bucket, or 0.
    SystemV(&'a [u32]),
}

/// A relocation that names a symbol.
pub struct SymbolRelocation {
    /// The address that it applies to.
    pub site: u64,
    pub kind: elf::RelocationType,
    pub symbol: usize,
    pub addend: i64,
}

impl<'a> DynamicSection<'a> {
    /// # Safety
    /// They are those of an object that stays loaded for `'a`.
    pub(super) unsafe fn new(entries: *const [u64; 2], bias: usize) -> Self {
        Self { entries, bias, loaded: PhantomData }
    }

    fn values(self, tag: elf::DynamicTag) -> impl Iterator<Item = usize> {
        // SAFETY: the section is mapped, and ends with a zero tag.
        let entries = (0..).map(move |index| unsafe { *self.entries.add(index) });
        let entries = entries.take_while(|entry| entry[0] != 0);
        entries.filter(move |entry| entry[0] == tag.0 as u64).map(|entry| entry[1] as usize)
    }

    fn address(self, tag: elf::DynamicTag) -> Option<usize> {
        Some(table_address(self.values(tag).next()?, self.bias, self.entries as usize))
    }

    /// The names of the libraries that it depends on directly.
    pub fn needed(self) -> impl Iterator<Item = &'a CStr> {
        let symbols = self.symbols();
        self.values(elf::DT_NEEDED).map(move |offset| symbols.string(offset))
    }

    /// The relocations that give the object a symbol's address.
    pub fn address_relocations(self) -> impl Iterator<Item = SymbolRelocation> {
        self.relocations(elf::DT_RELA, elf::DT_RELASZ, self.values(elf::DT_RELACOUNT).next().unwrap_or(0))
    }

    /// Each name that the object takes from another, with a relocation for it.
    pub fn imports(self) -> impl Iterator<Item = (&'a [u8], SymbolRelocation)> {
        let symbols = self.symbols();
        let all = self.address_relocations().chain(self.relocations(elf::DT_JMPREL, elf::DT_PLTRELSZ, 0));
        all.filter_map(move |relocation| {
            let symbol = symbols.get(relocation.symbol);
            (symbol.st_shndx.get(LE) == elf::SHN_UNDEF).then(|| (symbols.name(symbol), relocation))
        })
    }

    fn relocations(
        self,
        table: elf::DynamicTag,
        size: elf::DynamicTag,
        skipped: usize,
    ) -> impl Iterator<Item = SymbolRelocation> {
        let table = self.address(table).zip(self.values(size).next());
        // SAFETY: a loaded object's relocations stay mapped.
        let all = table.map_or(&[][..], |(start, size)| unsafe {
            slice::from_raw_parts(start as *const elf::Rela64<LE>, size / size_of::<elf::Rela64<LE>>())
        });
        let all = all.iter().skip(skipped).map(move |relocation| SymbolRelocation {
            site: (self.bias as u64).wrapping_add(relocation.r_offset.get(LE)),
            kind: relocation.r_type(LE, false),
            symbol: relocation.r_sym(LE, false) as usize,
            addend: relocation.r_addend.get(LE),
        });
        all.filter(|relocation| relocation.symbol != 0)
    }

    /// ```text
    /// GNU:      u32 buckets | u32 first hashed symbol | u32 filter words | u32 shift | u64 filter... | buckets... | hashes...
    /// System V: u32 buckets | u32 symbols | buckets... | chains...
    /// ```
    pub fn symbols(self) -> DynamicSymbols<'a> {
        // SAFETY: each use below is of a part of the hash table, whose header gives the lengths.
        let words =
            |start: usize, len: u32| unsafe { slice::from_raw_parts(start as *const u32, len as usize) };
        let (buckets, chains) = if let Some(table) = self.address(elf::DT_GNU_HASH) {
            let header = words(table, 4);
            let buckets = words(table + 16 + 8 * header[2] as usize, header[0]);
            (buckets, Chains::Gnu { hashes: buckets.as_ptr_range().end as usize, first: header[1] as usize })
        } else if let Some(table) = self.address(elf::DT_HASH) {
            let header = words(table, 2);
            let buckets = words(table + 8, header[0]);
            (buckets, Chains::SystemV(words(buckets.as_ptr_range().end as usize, header[1])))
        } else {
            (&[][..], Chains::SystemV(&[]))
        };
        let [symbols, names] = [elf::DT_SYMTAB, elf::DT_STRTAB].map(|tag| self.address(tag).unwrap_or(0));
        DynamicSymbols { symbols, names, buckets, chains }
    }
}

impl<'a> DynamicSymbols<'a> {
    fn get(&self, index: usize) -> &'a elf::Sym64<LE> {
        // SAFETY: every index comes from the object's own hash table or relocations.
        unsafe { &*(self.symbols as *const elf::Sym64<LE>).add(index) }
    }

    fn string(&self, offset: usize) -> &'a CStr {
        // SAFETY: every offset comes from the object's own symbols or dynamic section.
        unsafe { CStr::from_ptr((self.names + offset) as *const c_char) }
    }

    fn name(&self, symbol: &elf::Sym64<LE>) -> &'a [u8] {
        self.string(symbol.st_name.get(LE) as usize).to_bytes()
    }

    /// The symbols of the bucket that starts with `start`, each with its GNU hash, whose lowest bit is set.
    #[inline]
    fn bucket(&self, start: u32) -> impl Iterator<Item = (usize, u32)> {
        let mut next = start as usize;
        std::iter::from_fn(move || {
            let index = Some(next).filter(|&index| index != 0)?;
            let hash;
            (next, hash) = match self.chains {
                Chains::Gnu { hashes, first } => {
                    // SAFETY: the bucket has not ended, so the symbol has a hash.
                    let hash = unsafe { *(hashes as *const u32).add(index.checked_sub(first)?) };
                    (if hash & 1 == 0 { index + 1 } else { 0 }, hash)
                }
                Chains::SystemV(chains) => {
                    (*chains.get(index)? as usize, gnu_hash(self.name(self.get(index))))
                }
            };
            Some((index, hash | 1))
        })
    }

    /// About how many names it exports.
    pub fn estimated_len(&self) -> usize {
        2 * self.buckets.len()
    }

    /// The GNU hash, with the lowest bit set, of at least each name that it exports.
    pub fn hashes(&self) -> impl Iterator<Item = u32> {
        self.buckets.iter().flat_map(|&start| self.bucket(start)).map(|(_, hash)| hash)
    }

    /// At least each name that it exports.
    pub fn names(&self) -> impl Iterator<Item = &'a [u8]> {
        self.buckets.iter().flat_map(|&start| self.bucket(start)).map(|(index, _)| self.name(self.get(index)))
    }

    /// The object's own definition of `name`.
    pub fn definition(&self, name: &[u8]) -> Option<&'a elf::Sym64<LE>> {
        let wanted = gnu_hash(name);
        let key = if let Chains::Gnu { .. } = self.chains { wanted } else { elf::hash(name) };
        let start = self.buckets[(key as usize).checked_rem(self.buckets.len())?];
        (self.bucket(start).filter(|&(_, hash)| hash == wanted | 1).map(|(index, _)| self.get(index)))
            .find(|symbol| symbol.st_shndx.get(LE) != elf::SHN_UNDEF && self.name(symbol) == name)
    }
}

/// The loader relocates a dynamic section only where it is writable. Either way the tables lie near it, but in a large
/// object at a low address, adding the bias a second time can come nearer still.
fn table_address(value: usize, bias: usize, section: usize) -> usize {
    if (bias..section).contains(&value) {
        return value;
    }
    std::cmp::min_by_key(value, value.wrapping_add(bias), |at| at.abs_diff(section))
}

/// `elf::gnu_hash`, eight bytes at a step. C++ names are long, and each weak one is sought in the shared inputs.
#[inline]
pub fn gnu_hash(name: &[u8]) -> u32 {
    const BYTES: u64 = 0x00ff_00ff_00ff_00ff;
    const PAIRS: u64 = 0x0000_ffff_0000_ffff;
    let (words, rest) = name.as_chunks();
    let hash = words.iter().map(|&word| u64::from_le_bytes(word)).fold(5381u32, |hash, word| {
        let pairs = (word & BYTES) * 33 + (word >> 8 & BYTES);
        let halves = (pairs & PAIRS) * (33 * 33) + (pairs >> 16 & PAIRS);
        let add = |hash: u32, half: u64| hash.wrapping_mul(33u32.pow(4)).wrapping_add(half as u32);
        add(add(hash, halves), halves >> 32)
    });
    rest.iter().fold(hash, |hash, &byte| hash.wrapping_mul(33).wrapping_add(byte.into()))
}

#[test]
fn a_table_is_found_wherever_its_object_is_loaded() {
    // The first is libLLVM's layout, and valgrind loads it at such low addresses.
    for (table, section) in [(0x260, 0x68d_0120), (0x9000, 0x3000)] {
        for bias in [0x10_0000, 0x700_0000, 0xc00_0000, 0x7f00_0000_0000] {
            for value in [table, bias + table] {
                assert_eq!(table_address(value, bias, bias + section), bias + table);
            }
        }
    }
}

#[test]
fn the_hash_is_the_usual_one() {
    let mixed = Vec::from_iter((0..=255u8).map(|byte| byte.wrapping_mul(167)));
    for name in (0..=256).flat_map(|len| [&mixed[..len], &[0xff; 256][..len]]) {
        assert_eq!(gnu_hash(name), elf::gnu_hash(name));
    }
}
