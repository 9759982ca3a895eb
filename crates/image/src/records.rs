//! What an image says about its file. The C ABI hands out arrays of these as they are.

use object::elf;

/// The facts in an ELF header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    /// `e_machine`.
    pub machine: u16,
    /// `e_type`.
    pub file_type: u16,
    /// `e_flags`.
    pub flags: u32,
    /// `e_entry`.
    pub entry: u64,
    /// ELF64 rather than ELF32.
    pub is_64_bit: bool,
    /// The byte order.
    pub is_big_endian: bool,
}

/// A section. Up to `entry_size`, this is an `Elf64_Shdr` in the host's byte order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Section {
    /// For [`Image::name`](super::Image::name).
    pub name: u32,
    /// `sh_type`.
    pub kind: u32,
    /// `sh_flags`.
    pub flags: u64,
    /// Where it is in the image. If it is not placed, this is `address`.
    pub offset: u64,
    /// `sh_offset`.
    pub file_offset: u64,
    /// `sh_size`.
    pub size: u64,
    /// `sh_link`.
    pub link: u32,
    /// `sh_info`.
    pub info: u32,
    /// `sh_addralign`.
    pub alignment: u64,
    /// `sh_entsize`.
    pub entry_size: u64,
    /// `sh_addr`.
    pub address: u64,
    /// How many bytes the file has for it: `size`, or 0 for `.bss` and the like.
    pub file_size: u64,
    /// The length of its name.
    pub name_len: u32,
    /// Whether it is in the image.
    pub placed: bool,
}

impl Section {
    /// The section's bytes, given the file that the image was made from.
    pub fn contents<'f>(&self, file: &'f [u8]) -> Option<&'f [u8]> {
        match self.file_size {
            0 => Some(&[]),
            size => file.get(self.file_offset as usize..)?.get(..size as usize),
        }
    }

    /// Whether a running program has it in memory.
    pub fn is_allocated(&self) -> bool {
        self.has(elf::SHF_ALLOC)
    }

    pub(super) fn has(&self, flag: elf::SectionFlags) -> bool {
        self.flags & flag.0 != 0
    }

    pub(super) fn is(&self, kind: elf::SectionType) -> bool {
        self.kind == kind.0
    }
}

/// What a symbol's value means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum SymbolKind {
    /// An offset in the image.
    Placed = 0,
    /// A number that does not move with the image.
    Absolute = 1,
    /// Nothing yet: it is 0 until a resolver gives an address.
    Undefined = 2,
    /// The address that a resolver gave.
    Resolved = 3,
    /// `st_value`, of something that is not in the image, such as a GPU's local memory.
    Unplaced = 4,
}

/// A symbol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Symbol {
    /// What `kind` says.
    pub value: u64,
    /// `st_size`.
    pub size: u64,
    /// For [`Image::name`](super::Image::name). A section's symbol has the section's name.
    pub name: u32,
    /// What `value` means.
    pub kind: SymbolKind,
    /// The number of its section, or 0.
    pub section: u32,
    /// `st_info`.
    pub info: u8,
    /// `st_other`.
    pub other: u8,
    /// Whether a relocation names it.
    pub used: bool,
}

impl Symbol {
    pub(super) fn binding(&self) -> elf::SymbolBind {
        elf::SymbolBind(self.info >> 4)
    }

    pub(super) fn is(&self, kind: elf::SymbolType) -> bool {
        self.info & 0xf == kind.0
    }
}

/// A change that the image still needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Relocation {
    /// The offset in the image to change.
    pub site: u64,
    /// The symbol's value: an offset in the image, unless the symbol's kind says otherwise.
    pub target: u64,
    /// The type, as the machine's ABI numbers them.
    pub kind: u32,
    /// An index into [`Image::symbols`](super::Image::symbols).
    pub symbol: u32,
    /// 0 if it is implicit.
    pub addend: i64,
    /// The number of the section that holds the site.
    pub section: u32,
    /// The addend is in the bytes at the site.
    pub implicit_addend: bool,
}
