//! A shared library given as an input.

use std::ffi::{CStr, c_char};

use object::{LittleEndian as LE, elf};

use super::hazards;
use super::symbols::{self, Export};
use crate::arch::{Arch, Host};
use crate::error::{ErrorKind, Result};
use crate::os::loader::SharedObject;
use crate::symbols::Name;
use crate::text;

pub struct SharedLibrary {
    object: SharedObject,
    /// The process may have replaced parts of it, such as `malloc` or `operator new`, and must be agreed with.
    is_of_toolchain: bool,
    /// `None` without a GNU hash table.
    tables: Option<Tables>,
}

/// The addresses of a loaded object's dynamic symbol tables.
struct Tables {
    hash: usize,
    symbols: usize,
    names: usize,
}

impl SharedLibrary {
    pub fn open(path: &CStr) -> Result<Self> {
        let load = || {
            hazards::check_before_loading(path)?;
            SharedObject::open(path).inspect(|_| hazards::keep_thread_pools())
        };
        let object = SharedObject::already_loaded(path).map_or_else(load, Ok).map_err(|message| {
            ErrorKind::Loader { action: format!("load {}", text::printable(path.to_bytes())), message }
        })?;
        let table = |tag| dynamic_address(&object, tag);
        let tables = (|| {
            Some(Tables {
                hash: table(elf::DT_GNU_HASH)?,
                symbols: table(elf::DT_SYMTAB)?,
                names: table(elf::DT_STRTAB)?,
            })
        })();
        Ok(Self { is_of_toolchain: symbols::is_toolchain_library(object.path()), object, tables })
    }

    pub fn path(&self) -> &CStr {
        self.object.path()
    }

    /// What the library itself exports under `name`; `dlsym` alone would also search its dependencies.
    pub fn find(&self, name: Name<'_>) -> Option<Export> {
        let kind = match &self.tables {
            Some(tables) => Some(tables.kind_of(name.split_version().map_or(name, |(name, _)| name).bytes)?),
            None => None,
        };
        let own = symbols::address_in(&self.object, name)?;
        let is_function = matches!(kind, Some(elf::STT_FUNC | elf::STT_GNU_IFUNC));
        let defers = self.is_of_toolchain || is_allocator(name.bytes);
        if (defers || !is_function)
            && let Some(global) = symbols::global_scope()
            && let Some(other) = symbols::address_in(global, name).filter(|&other| other != own)
            && (defers || is_copy_in(global, other) || self.is_bound_to(other))
        {
            return Some(Export::at(other));
        }
        Some(if is_function || kind == Some(elf::STT_OBJECT) {
            Export::permanent(own)
        } else {
            Export::at(own)
        })
    }

    /// What `dlsym` would find from the library's handle.
    pub fn find_in_dependencies(&self, name: Name<'_>) -> Option<u64> {
        symbols::address_in(&self.object, name)
    }

    /// Where the process has a variable of the same name, the loader may give the library that one.
    fn is_bound_to(&self, address: u64) -> bool {
        symbol_relocations(&self.object).any(|(site, relocation)| {
            // SAFETY: the loader wrote a word there.
            let word = unsafe { (site as *const u64).read_unaligned() };
            word == address.wrapping_add_signed(relocation.r_addend.get(LE))
        })
    }
}

/// An allocator loaded this late cannot take over the process, whose memory linked code must be able to free.
fn is_allocator(name: &[u8]) -> bool {
    const C_FUNCTIONS: &str = "malloc calloc realloc reallocarray free free_sized free_aligned_sized \
        aligned_alloc memalign posix_memalign valloc pvalloc malloc_usable_size";
    matches!(name, [b'_', b'Z', b'n', b'w' | b'a', ..] | [b'_', b'Z', b'd', b'l' | b'a', ..])
        || C_FUNCTIONS.as_bytes().split(|&byte| byte == b' ').any(|function| function == name)
}

/// A program that uses a library's variable gets a copy of it, and the library's own is then dead.
fn is_copy_in(program: &SharedObject, address: u64) -> bool {
    symbol_relocations(program)
        .any(|(site, relocation)| site == address && relocation.r_type(LE, false) == Host::COPY_RELOCATION)
}

/// The dynamic relocations that name a symbol, each with the address that it applies to.
fn symbol_relocations(object: &SharedObject) -> impl Iterator<Item = (u64, &elf::Rela64<LE>)> {
    let table = dynamic_address(object, elf::DT_RELA).zip(dynamic_value(object, elf::DT_RELASZ));
    // SAFETY: a loaded object's dynamic relocations stay mapped.
    let all = table.map_or(&[][..], |(start, size)| unsafe {
        std::slice::from_raw_parts(start as *const elf::Rela64<LE>, size / size_of::<elf::Rela64<LE>>())
    });
    let bias = object.link_map().bias as u64;
    (all.iter().skip(dynamic_value(object, elf::DT_RELACOUNT).unwrap_or(0)))
        .filter(|relocation| relocation.r_sym(LE, false) != 0)
        .map(move |relocation| (bias.wrapping_add(relocation.r_offset.get(LE)), relocation))
}

fn dynamic_value(object: &SharedObject, tag: elf::DynamicTag) -> Option<usize> {
    // SAFETY: a loaded object's dynamic section is mapped, and ends with a zero tag.
    let entries = (0..).map(|index| unsafe { *object.link_map().dynamic.add(index) });
    entries
        .take_while(|entry| entry[0] != 0)
        .find(|entry| entry[0] == tag.0 as u64)
        .map(|entry| entry[1] as usize)
}

/// The loader relocates the dynamic section only where it is writable.
fn dynamic_address(object: &SharedObject, tag: elf::DynamicTag) -> Option<usize> {
    let bias = object.link_map().bias;
    dynamic_value(object, tag).map(|value| if value < bias { value + bias } else { value })
}

impl Tables {
    /// ```text
    /// u32 buckets | u32 first hashed symbol | u32 filter words | u32 shift | u64 filter... | buckets... | chains...
    /// ```
    fn kind_of(&self, name: &[u8]) -> Option<elf::SymbolType> {
        // SAFETY: the dynamic loader has used these tables the same way, and they stay mapped while we hold it.
        unsafe {
            let [bucket_count, first_hashed, filter_words, _] = *(self.hash as *const [u32; 4]);
            let buckets = (self.hash + 16 + 8 * filter_words as usize) as *const u32;
            let hash = elf::gnu_hash(name);
            let first = *buckets.add(hash.checked_rem(bucket_count)? as usize);
            let chain = buckets.add(
                bucket_count as usize + first.checked_sub(first_hashed).filter(|_| first != 0)? as usize,
            );
            for step in 0.. {
                let (link, symbol) =
                    (*chain.add(step), &*(self.symbols as *const elf::Sym64<LE>).add(first as usize + step));
                let symbol_name =
                    || CStr::from_ptr((self.names + symbol.st_name.get(LE) as usize) as *const c_char);
                if link | 1 == hash | 1
                    && symbol.st_shndx.get(LE) != elf::SHN_UNDEF
                    && symbol_name().to_bytes() == name
                {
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
