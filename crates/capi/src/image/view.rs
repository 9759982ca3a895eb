//! `JitcoreImageView`, and the arrays that it points to.

use std::ffi::c_char;
use std::mem::offset_of;

use jitcore_image::{Relocation, Section, Symbol, SymbolKind};

use super::JitcoreImage;
use crate::arguments::In;
use crate::guard::{ErrorOut, guard};
use crate::outputs::Out;

/// A section, in 88 bytes. The first 64 are an `Elf64_Shdr` in the host's byte order, with the offset in the
/// image as its `sh_addr`.
#[repr(C)]
pub struct JitcoreImageSection {
    /// An offset into the view's `names`.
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
    /// How many bytes at `file_offset` are its contents: `size`, or 0 for `.bss` and the like.
    pub file_size: u64,
    /// The length of its name.
    pub name_len: u32,
    /// Whether it is in the image.
    pub placed: bool,
}

/// The value is an offset in the image.
pub const JITCORE_IMAGE_SYMBOL_PLACED: u32 = 0;
/// The value is a number that does not move with the image.
pub const JITCORE_IMAGE_SYMBOL_ABSOLUTE: u32 = 1;
/// The value is 0, since no resolver has given an address.
pub const JITCORE_IMAGE_SYMBOL_UNDEFINED: u32 = 2;
/// The value is the address that the resolver gave.
pub const JITCORE_IMAGE_SYMBOL_RESOLVED: u32 = 3;
/// The value is `st_value`, of something that is not in the image.
pub const JITCORE_IMAGE_SYMBOL_UNPLACED: u32 = 4;

/// A symbol, in 32 bytes.
#[repr(C)]
pub struct JitcoreImageSymbol {
    /// What `kind` says.
    pub value: u64,
    /// `st_size`.
    pub size: u64,
    /// An offset into the view's `names`. A section's symbol has the section's name.
    pub name: u32,
    /// A `JITCORE_IMAGE_SYMBOL_` constant.
    pub kind: u32,
    /// The number of its section, or 0.
    pub section: u32,
    /// `st_info`.
    pub info: u8,
    /// `st_other`.
    pub other: u8,
    /// Whether a relocation names it.
    pub used: bool,
}

/// A change that the image still needs, in 40 bytes.
#[repr(C)]
pub struct JitcoreImageRelocation {
    /// The offset in the image to change.
    pub site: u64,
    /// The symbol's value: an offset in the image, unless the symbol's kind says otherwise.
    pub target: u64,
    /// The type, as the machine's ABI numbers them.
    pub kind: u32,
    /// An index into the view's `symbols`.
    pub symbol: u32,
    /// 0 if it is implicit.
    pub addend: i64,
    /// The number of the section that holds the site.
    pub section: u32,
    /// The addend is in the bytes at the site.
    pub implicit_addend: bool,
}

/// An image's own arrays are handed out, so each pair of types must agree.
macro_rules! same_layout {
    ($c:ty, $rust:ty, $size:literal: $($field:ident)*) => {
        const _: () = {
            assert!(size_of::<$c>() == $size && size_of::<$rust>() == $size);
            $(assert!(offset_of!($c, $field) == offset_of!($rust, $field));)*
        };
    };
}
same_layout!(JitcoreImageSection, Section, 88:
    name kind flags offset file_offset size link info alignment entry_size address file_size name_len placed);
same_layout!(JitcoreImageSymbol, Symbol, 32: value size name kind section info other used);
same_layout!(JitcoreImageRelocation, Relocation, 40: site target kind symbol addend section implicit_addend);
const _: () = assert!(
    SymbolKind::Placed as u32 == JITCORE_IMAGE_SYMBOL_PLACED
        && SymbolKind::Absolute as u32 == JITCORE_IMAGE_SYMBOL_ABSOLUTE
        && SymbolKind::Undefined as u32 == JITCORE_IMAGE_SYMBOL_UNDEFINED
        && SymbolKind::Resolved as u32 == JITCORE_IMAGE_SYMBOL_RESOLVED
        && SymbolKind::Unplaced as u32 == JITCORE_IMAGE_SYMBOL_UNPLACED
);

/// All of an image. The arrays are read-only, and valid until the image is disposed of.
#[repr(C)]
pub struct JitcoreImageView {
    /// The image, with no relocation applied.
    pub bytes: *const u8,
    /// Its length.
    pub len: usize,
    /// Every section of the file, placed or not, by its number.
    pub sections: *const JitcoreImageSection,
    /// How many there are.
    pub section_count: usize,
    /// The file's symbols by their numbers, and then its dynamic symbols.
    pub symbols: *const JitcoreImageSymbol,
    /// How many there are.
    pub symbol_count: usize,
    /// Those of the placed sections: first from REL tables, then the rest, each in file order.
    pub relocations: *const JitcoreImageRelocation,
    /// How many there are.
    pub relocation_count: usize,
    /// The NUL-terminated names of sections and symbols.
    pub names: *const c_char,
    /// The length of them all.
    pub names_len: usize,
    /// The image belongs at its origin plus a multiple of this.
    pub alignment: u64,
    /// `e_entry`.
    pub entry: u64,
    /// `e_flags`.
    pub flags: u32,
    /// `e_machine`.
    pub machine: u16,
    /// `e_type`.
    pub file_type: u16,
    /// ELF64 rather than ELF32.
    pub is_64_bit: bool,
    /// The file's byte order. The arrays are in the host's.
    pub is_big_endian: bool,
}

/// Fills in `*view`, copying nothing. It fails only if an argument is NULL.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_image_view(
    image: In<JitcoreImage>,
    view: Out<JitcoreImageView>,
    error: ErrorOut,
) -> bool {
    guard(error, || {
        let image = &image.get("image")?.0;
        let (view, header) = (view.required("view")?, image.header());
        view.store(JitcoreImageView {
            bytes: image.bytes().as_ptr(),
            len: image.bytes().len(),
            sections: image.sections().as_ptr().cast(),
            section_count: image.sections().len(),
            symbols: image.symbols().as_ptr().cast(),
            symbol_count: image.symbols().len(),
            relocations: image.relocations().as_ptr().cast(),
            relocation_count: image.relocations().len(),
            names: image.names().as_ptr().cast(),
            names_len: image.names().len(),
            alignment: image.alignment(),
            entry: header.entry,
            flags: header.flags,
            machine: header.machine,
            file_type: header.file_type,
            is_64_bit: header.is_64_bit,
            is_big_endian: header.is_big_endian,
        });
        Ok(true)
    })
}
