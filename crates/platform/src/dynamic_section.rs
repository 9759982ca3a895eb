//! The symbols and relocations of an object that the dynamic loader has loaded.

use std::ffi::{CStr, c_char};
use std::marker::PhantomData;
use std::slice;

use object::{LittleEndian as LE, elf};

/// It lasts no longer than the object stays loaded.
#[derive(Clone, Copy)]
pub struct DynamicSection<'a> {
    /// Tags and values.
    entries: *const [u64; 2],
    bias: usize,
    loaded: PhantomData<&'a ()>,
}

/// The addresses of an object's symbol tables, which are valid while it stays loaded.
///
/// ```text
/// hash: u32 buckets | u32 first hashed symbol | u32 filter words | u32 shift | u64 filter... | buckets... | chains...
/// ```
pub struct GnuTables {
    hash: usize,
    symbols: usize,
    names: usize,
}

impl<'a> DynamicSection<'a> {
    /// # Safety
    /// They are those of an object that stays loaded for `'a`.
    pub(super) unsafe fn new(entries: *const [u64; 2], bias: usize) -> Self {
        Self { entries, bias, loaded: PhantomData }
    }

    fn value(self, tag: elf::DynamicTag) -> Option<usize> {
        // SAFETY: the section is mapped, and ends with a zero tag.
        let entries = (0..).map(|index| unsafe { *self.entries.add(index) });
        let mut entries = entries.take_while(|entry| entry[0] != 0);
        entries.find(|entry| entry[0] == tag.0 as u64).map(|entry| entry[1] as usize)
    }

    /// The loader relocates the section only where it is writable. Either way the tables lie near it.
    fn address(self, tag: elf::DynamicTag) -> Option<usize> {
        let value = self.value(tag)?;
        [value, value.wrapping_add(self.bias)].into_iter().min_by_key(|at| at.abs_diff(self.entries as usize))
    }

    /// The relocations that name a symbol, each with the address that it applies to.
    pub fn symbol_relocations(self) -> impl Iterator<Item = (u64, &'a elf::Rela64<LE>)> {
        let table = self.address(elf::DT_RELA).zip(self.value(elf::DT_RELASZ));
        // SAFETY: a loaded object's relocations stay mapped.
        let all = table.map_or(&[][..], |(start, size)| unsafe {
            slice::from_raw_parts(start as *const elf::Rela64<LE>, size / size_of::<elf::Rela64<LE>>())
        });
        (all.iter().skip(self.value(elf::DT_RELACOUNT).unwrap_or(0)))
            .filter(|relocation| relocation.r_sym(LE, false) != 0)
            .map(move |relocation| ((self.bias as u64).wrapping_add(relocation.r_offset.get(LE)), relocation))
    }

    /// `None` without a GNU hash table.
    pub fn gnu_tables(self) -> Option<GnuTables> {
        Some(GnuTables {
            hash: self.address(elf::DT_GNU_HASH)?,
            symbols: self.address(elf::DT_SYMTAB)?,
            names: self.address(elf::DT_STRTAB)?,
        })
    }

    /// Visits the GNU hash of at least each name that it exports. The lowest bit means nothing.
    pub fn visit_hashes(self, mut visit: impl FnMut(u32)) {
        // SAFETY: the loader uses the tables the same way.
        unsafe {
            if let Some(tables) = self.gnu_tables() {
                let (buckets, first_hashed) = tables.buckets();
                let Some(&last_start) = buckets.iter().max().filter(|&&start| start != 0) else { return };
                for (index, hash) in (first_hashed..).zip(tables.chain(first_hashed)) {
                    visit(hash);
                    if index >= last_start as usize && hash & 1 != 0 {
                        break;
                    }
                }
            } else if let [Some(hash), Some(symbols), Some(names)] =
                [elf::DT_HASH, elf::DT_SYMTAB, elf::DT_STRTAB].map(|tag| self.address(tag))
            {
                let [_, count] = *(hash as *const [u32; 2]);
                for symbol in slice::from_raw_parts(symbols as *const elf::Sym64<LE>, count as usize) {
                    visit(elf::gnu_hash(name_of(symbol, names)));
                }
            }
        }
    }
}

unsafe fn name_of(symbol: &elf::Sym64<LE>, names: usize) -> &[u8] {
    // SAFETY: the caller gives the symbol's own string table.
    unsafe { CStr::from_ptr((names + symbol.st_name.get(LE) as usize) as *const c_char) }.to_bytes()
}

impl GnuTables {
    /// Each bucket's first symbol or 0, and the first symbol that has a hash.
    unsafe fn buckets(&self) -> (&[u32], usize) {
        // SAFETY: the caller keeps the object loaded.
        unsafe {
            let [count, first_hashed, filter_words, _] = *(self.hash as *const [u32; 4]);
            let start = (self.hash + 16 + 8 * filter_words as usize) as *const u32;
            (slice::from_raw_parts(start, count as usize), first_hashed as usize)
        }
    }

    /// The hashes from symbol `first` on, in which the lowest bit ends a bucket. The caller stops within the table.
    unsafe fn chain(&self, first: usize) -> impl Iterator<Item = u32> {
        // SAFETY: the caller's.
        let (buckets, first_hashed) = unsafe { self.buckets() };
        let hashes = buckets.as_ptr_range().end as usize as *const u32;
        // SAFETY: the caller's.
        (first - first_hashed..).map(move |index| unsafe { *hashes.add(index) })
    }

    /// The type of the object's own definition of `name`.
    ///
    /// # Safety
    /// The object is still loaded.
    pub unsafe fn kind_of(&self, name: &[u8]) -> Option<elf::SymbolType> {
        let hash = elf::gnu_hash(name);
        // SAFETY: the caller's. The loader has used these tables the same way.
        unsafe {
            let (buckets, first_hashed) = self.buckets();
            let first = buckets[(hash as usize).checked_rem(buckets.len())?] as usize;
            if first == 0 || first < first_hashed {
                return None;
            }
            for (index, link) in (first..).zip(self.chain(first)) {
                let symbol = &*(self.symbols as *const elf::Sym64<LE>).add(index);
                let is_defined = symbol.st_shndx.get(LE) != elf::SHN_UNDEF;
                if link | 1 == hash | 1 && is_defined && name_of(symbol, self.names) == name {
                    return Some(symbol.st_type());
                }
                if link & 1 != 0 {
                    break;
                }
            }
        }
        None
    }
}
