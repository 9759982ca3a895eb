//! Generated shared objects with no code.
//!
//! Three services exist only for objects that the dynamic loader loaded: every unwinder finds their tables,
//! conservative collectors read their data, and glibc gives them static TLS. A stub obtains these on behalf
//! of linked code.
//!
//! ```text
//! ELF header | program headers | dynamic | symbols | hash | strings | relocations | results | TLS template
//! ```

use std::ffi::{CStr, CString};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};

use object::elf::{self, ProgramFlags, ProgramType};
use object::{I64, LittleEndian as LE, U16, U32, U64, bytes_of, bytes_of_slice};

use super::loader::SharedObject;
use super::{file, pages};

#[derive(Default)]
pub struct Stub<'a> {
    pub machine: elf::Machine,
    /// Where to load. glibc before 2.36 ignores this in a position-independent program.
    pub preferred_address: u64,
    /// Segments with no contents, placed relative to the start of the stub.
    pub spans: &'a [Span],
    /// Paths or sonames of the objects that it depends on.
    pub needed: &'a [&'a [u8]],
    pub static_block: Option<StaticTemplate<'a>>,
    /// The loader calls this while it relocates the stub, as an indirect function's resolver.
    pub on_relocation: Option<extern "C" fn() -> usize>,
}

#[derive(Clone, Copy)]
pub struct Span {
    pub kind: ProgramType,
    pub flags: ProgramFlags,
    pub offset: u64,
    pub size: u64,
}

/// What a block in static TLS starts as, in every thread.
pub struct StaticTemplate<'a> {
    pub bytes: &'a [u8],
    pub align: u64,
}

pub struct LoadedStub {
    _object: SharedObject,
    pub address: usize,
    /// The static block's offset from the thread pointer, if there is one.
    pub(super) static_offset: u64,
    pub(super) span_count: usize,
}

/// What loads a stub's file, or gives the loader's message.
type Open<'a> = &'a dyn Fn(&CStr) -> Result<SharedObject, String>;

impl Stub<'_> {
    pub fn load(&self) -> Result<LoadedStub, String> {
        self.load_with(SharedObject::open_codeless)
    }

    pub fn load_with(
        &self,
        open: impl Fn(&CStr) -> Result<SharedObject, String>,
    ) -> Result<LoadedStub, String> {
        let (image, results) = self.image();
        let object = load_from_memory(&image, &open).or_else(|in_memory| {
            load_from_temporary_file(&image, &open).map_err(|on_disk| {
                format!(
                    "it needs a file in memory, through /proc ({in_memory}), or in the temporary folder ({on_disk})"
                )
            })
        })??;
        // The path now leads nowhere, or later to some unrelated pipe, on which a debugger would hang.
        crate::loader::blank_name(&object);
        let address = object.link_map().bias.wrapping_add(self.preferred_address as usize);
        // SAFETY: the first result lies, aligned, in the stub's first segment.
        let static_offset = unsafe { *((address + results) as *const u64) };
        Ok(LoadedStub { _object: object, address, static_offset, span_count: self.spans.len() })
    }

    /// The file, and the offset of the results in it.
    fn image(&self) -> (Vec<u8>, usize) {
        let (mut strings, mut dynamic) = (vec![0], Vec::new());
        for name in self.needed {
            dynamic.push((elf::DT_NEEDED, strings.len() as u64));
            strings.extend([name, &b"\0"[..]].concat());
        }
        let is_aarch64 = self.machine == elf::EM_AARCH64;
        let (mut symbols, mut wanted) = (vec![elf::Sym64::<LE>::default()], Vec::new());
        if self.static_block.is_some() {
            // Asking for the offset is what makes the block static.
            wanted.push((if is_aarch64 { elf::R_AARCH64_TLS_TPREL } else { elf::R_X86_64_TPOFF64 }, 0));
        }
        if let Some(resolver) = self.on_relocation {
            let word = if is_aarch64 { elf::R_AARCH64_ABS64 } else { elf::R_X86_64_64 };
            wanted.push((word, symbols.len() as u32));
            symbols.push(elf::Sym64 {
                st_info: elf::SymbolInfo::new(elf::STB_LOCAL, elf::STT_GNU_IFUNC),
                st_shndx: U16::new(LE, elf::SHN_ABS),
                st_value: U64::new(LE, resolver as usize as u64),
                ..Default::default()
            });
        }
        // One empty bucket, and empty chains.
        let mut hash = vec![1, symbols.len() as u32];
        hash.resize(3 + symbols.len(), 0);
        let hash: Vec<u8> = hash.into_iter().flat_map(u32::to_le_bytes).collect();

        let header_count = 3 + self.spans.len() + usize::from(self.static_block.is_some());
        let dynamic_start =
            size_of::<elf::FileHeader64<LE>>() + header_count * size_of::<elf::ProgramHeader64<LE>>();
        let dynamic_size = (dynamic.len() + 9) * size_of::<elf::Dyn64<LE>>();
        let mut image = vec![0; dynamic_start + dynamic_size];
        let base = self.preferred_address;
        let append = |image: &mut Vec<u8>, bytes: &[u8]| {
            image.resize(image.len().next_multiple_of(16), 0);
            image.extend(bytes);
            base + (image.len() - bytes.len()) as u64
        };
        let results = append(&mut image, &vec![0; size_of::<u64>() * wanted.len().max(1)]);
        let relocations: Vec<_> = (wanted.into_iter().zip((results..).step_by(8)))
            .map(|((kind, symbol), site)| elf::Rela64 {
                r_offset: U64::new(LE, site),
                r_info: elf::Rela64::r_info(LE, false, symbol, kind),
                r_addend: I64::new(LE, 0),
            })
            .collect();
        dynamic.extend([
            (elf::DT_SYMTAB, append(&mut image, bytes_of_slice(&symbols))),
            (elf::DT_SYMENT, size_of::<elf::Sym64<LE>>() as u64),
            (elf::DT_HASH, append(&mut image, &hash)),
            (elf::DT_STRTAB, append(&mut image, &strings)),
            (elf::DT_STRSZ, strings.len() as u64),
            (elf::DT_RELA, append(&mut image, bytes_of_slice(&relocations))),
            (elf::DT_RELASZ, size_of_val(relocations.as_slice()) as u64),
            (elf::DT_RELAENT, size_of::<elf::Rela64<LE>>() as u64),
        ]);

        let read_write = elf::PF_R | elf::PF_W;
        let mut late_headers = Vec::new();
        if let Some(block) = &self.static_block {
            // The loader reads the template's misalignment from its address.
            image.resize(image.len().next_multiple_of(block.align.max(16) as usize), 0);
            let (start, len) = (append(&mut image, block.bytes) - base, block.bytes.len() as u64);
            late_headers.push(self.segment(elf::PT_TLS, elf::PF_R, start, len, len, block.align));
        }
        let (len, page) = (image.len() as u64, pages::size() as u64);
        let mut headers = vec![self.segment(elf::PT_LOAD, read_write, 0, len, len, page)];
        headers.extend(self.spans.iter().map(|span| {
            let align = if span.kind == elf::PT_LOAD { page } else { 4 };
            self.segment(span.kind, span.flags, span.offset, 0, span.size, align)
        }));
        let (start, len) = (dynamic_start as u64, dynamic_size as u64);
        headers.push(self.segment(elf::PT_DYNAMIC, read_write, start, len, len, 8));
        // Without this, the loader would make every stack executable.
        headers.push(self.segment(elf::PT_GNU_STACK, read_write, 0, 0, 0, 16));
        headers.extend(late_headers);

        let dynamic: Vec<_> = (dynamic.into_iter())
            .map(|(tag, value)| elf::Dyn64 { d_tag: I64::new(LE, tag), d_val: U64::new(LE, value) })
            .collect();
        let file_header = elf::FileHeader64 {
            e_phoff: U64::new(LE, size_of::<elf::FileHeader64<LE>>() as u64),
            e_phnum: U16::new(LE, header_count as u16),
            ..file_header(elf::ET_DYN, self.machine)
        };
        let front = [bytes_of(&file_header), bytes_of_slice(&headers), bytes_of_slice(&dynamic)].concat();
        image[..front.len()].copy_from_slice(&front);
        (image, (results - base) as usize)
    }

    fn segment(
        &self,
        kind: ProgramType,
        flags: ProgramFlags,
        offset: u64,
        stored: u64,
        size: u64,
        align: u64,
    ) -> elf::ProgramHeader64<LE> {
        let file_offset = if stored == 0 { offset % align } else { offset };
        elf::ProgramHeader64 {
            p_type: U32::new(LE, kind),
            p_flags: U32::new(LE, flags),
            p_offset: U64::new(LE, file_offset),
            p_vaddr: U64::new(LE, self.preferred_address + offset),
            p_paddr: U64::new(LE, 0),
            p_filesz: U64::new(LE, stored),
            p_memsz: U64::new(LE, size),
            p_align: U64::new(LE, align),
        }
    }
}

/// The header of a file with no segments and no sections.
pub fn file_header(kind: elf::FileType, machine: elf::Machine) -> elf::FileHeader64<LE> {
    let size = size_of::<elf::FileHeader64<LE>>();
    elf::FileHeader64 {
        e_ident: elf::Ident {
            magic: elf::ELFMAG,
            class: elf::ELFCLASS64,
            data: elf::ELFDATA2LSB,
            version: elf::EV_CURRENT,
            os_abi: elf::ELFOSABI_NONE,
            abi_version: 0,
            padding: [0; 7],
        },
        e_type: U16::new(LE, kind),
        e_machine: U16::new(LE, machine),
        e_version: U32::new(LE, 1),
        e_entry: U64::new(LE, 0),
        e_phoff: U64::new(LE, 0),
        e_shoff: U64::new(LE, 0),
        e_flags: U32::new(LE, Default::default()),
        e_ehsize: U16::new(LE, size as u16),
        e_phentsize: U16::new(LE, size_of::<elf::ProgramHeader64<LE>>() as u16),
        e_phnum: U16::new(LE, 0),
        e_shentsize: U16::new(LE, 0),
        e_shnum: U16::new(LE, 0),
        e_shstrndx: U16::new(LE, elf::SHN_UNDEF),
    }
}

/// The loader hands back an earlier object that had the same path, so no path is used twice. The address
/// tells apart copies of jitcore in one process.
fn next_serial() -> u128 {
    static SERIAL: AtomicU64 = AtomicU64::new(1);
    u128::from(SERIAL.fetch_add(1, Ordering::Relaxed)) << 64 | &raw const SERIAL as usize as u128
}

/// The outer error means that this way of loading is closed; the inner one is the loader's verdict.
fn load_from_memory(image: &[u8], open: Open<'_>) -> io::Result<Result<SharedObject, String>> {
    let mut file = file::memory_file(c"jitcore-stub", image.len())?;
    file.write_all(image)?;
    // A debugger opens this path too, and "self" would mean the debugger. The process's own folder is empty once its
    // main thread has ended.
    let thread = std::fs::read_link("/proc/thread-self")?;
    // The serial number is spelled in path components that lead nowhere.
    let detour = format!("{:b}", next_serial()).replace('0', "/").replace('1', "./");
    let path = format!("/proc/{}/fd/{detour}{}", thread.display(), file.as_raw_fd());
    match open(&CString::new(&*path)?) {
        Err(message) if message.starts_with(&format!("{path}: cannot open")) => {
            Err(io::Error::other(&message[path.len() + 2..]))
        }
        verdict => Ok(verdict),
    }
}

fn load_from_temporary_file(image: &[u8], open: Open<'_>) -> io::Result<Result<SharedObject, String>> {
    file::check_file_size(image.len())?;
    let (mut file, path): (_, PathBuf) = file::temporary(&format!("jitcore-stub-{}-", next_serial()))?;
    let written = file.write_all(image);
    drop(file);
    let loaded = written.and_then(|()| Ok(open(&CString::new(path.clone().into_os_string().into_vec())?)));
    std::fs::remove_file(path)?;
    loaded
}
