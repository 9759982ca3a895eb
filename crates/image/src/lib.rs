//! Any ELF file as one flat image with its relocations, for a GPU or another process. Nothing is run.
//!
//! ```no_run
//! use jitcore::image::{Image, Options};
//!
//! let image = Image::new(&std::fs::read("kernel.o")?, &Options::default())?;
//! let entry = image.symbol("kernel").ok_or("no kernel")?.value;
//! let bytes = image.apply(0x10_0000, |name| (name == c"report").then_some(0x7000))?;
//! println!("{} bytes, to enter at {:#x}", bytes.len(), 0x10_0000 + entry);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod apply;
mod by_name;
mod externals;
mod layout;
pub mod limits;
mod options;
mod read;
mod records;
mod relocations;

use std::ffi::CStr;
use std::fmt::{self, Display};
use std::io;
use std::path::Path;

use jitcore_base::error::{Error, Result};
use jitcore_base::text::printable;
use jitcore_link::input::{Format, Label};
use object::{Endianness, elf};
use once_cell::race::OnceBox;

use self::by_name::NameIndex;
pub use self::options::{Options, Selection};
pub use self::records::{Header, Relocation, Section, Symbol, SymbolKind};

/// An ELF file, laid out. It does not borrow the file.
#[derive(Clone)]
pub struct Image {
    label: String,
    header: Header,
    /// A linker has given the sections their addresses, and applied all but the dynamic relocations.
    is_linked: bool,
    origin: u64,
    min_alignment: u64,
    alignment: u64,
    bytes: Vec<u8>,
    sections: Vec<Section>,
    symbols: Vec<Symbol>,
    relocations: Vec<Relocation>,
    names: Vec<u8>,
    sections_by_name: OnceBox<NameIndex>,
    symbols_by_name: OnceBox<NameIndex>,
}

impl Image {
    /// Lays out an ELF32 or ELF64 file of either byte order, for any machine.
    pub fn new(file: &[u8], options: &Options) -> Result<Self> {
        let label = options.label.as_deref().unwrap_or("the ELF file");
        options.check()?;
        Error::check_limit(format_args!("the size of {label}"), file.len() as u64, limits::FILE_BYTES)?;
        let mut image = match (file.strip_prefix(&elf::ELFMAG), Format::of(file)) {
            (Some([1, ..]), _) => read::read::<elf::FileHeader32<Endianness>>(file, label, options.selection),
            (Some(_), _) => read::read::<elf::FileHeader64<Endianness>>(file, label, options.selection),
            (None, format @ Format::Foreign(name)) => {
                Err(format.refuse(label, format_args!("it is {name}, not ELF")))
            }
            (None, Format::Archive) => Err(Error::input(label, "it is an archive; merge it with `ld -r`")),
            (None, _) => Err(Error::input(label, "it is not ELF: the magic bytes are missing")),
        }?;
        image.lay_out(file, options)?;
        Ok(image)
    }

    /// Lays out the file at `path`, which names it in messages unless `options` has a label.
    pub fn open(path: impl AsRef<Path>, options: &Options) -> Result<Self> {
        let mut options = options.clone();
        options.label.get_or_insert_with(|| Label::of_path(path.as_ref()).to_string());
        Self::new(&read::whole_file(path.as_ref())?, &options)
    }

    /// What the file's header says.
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// The image, with no relocation applied.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The image belongs at its origin plus a multiple of this.
    pub fn alignment(&self) -> u64 {
        self.alignment
    }

    /// Every section of the file, placed or not, by its number.
    pub fn sections(&self) -> &[Section] {
        &self.sections
    }

    /// The file's symbols by their numbers, and then its dynamic symbols.
    pub fn symbols(&self) -> &[Symbol] {
        &self.symbols
    }

    /// The relocations of the placed sections: first those of REL tables, then the rest, each in file order.
    pub fn relocations(&self) -> &[Relocation] {
        &self.relocations
    }

    /// The C strings that the `name` fields of sections and symbols are offsets into.
    pub fn names(&self) -> &[u8] {
        &self.names
    }

    /// The text of a section's or a symbol's `name`.
    pub fn name(&self, name: u32) -> &CStr {
        let onward = self.names.get(name as usize..).unwrap_or_default();
        CStr::from_bytes_until_nul(onward).unwrap_or_default()
    }

    #[cold]
    fn error(&self, cause: impl Display) -> Error {
        Error::input(&self.label, cause)
    }

    #[cold]
    fn section_error(&self, section: &Section, cause: impl Display) -> Error {
        self.error(format_args!("section '{}' {cause}", printable(self.name(section.name).to_bytes())))
    }

    /// The bytes that the file stores for a section.
    fn contents<'f>(&self, section: &Section, file: &'f [u8]) -> Result<&'f [u8]> {
        section.contents(file).ok_or_else(|| {
            self.section_error(section, "runs past the end of the file, which is truncated or damaged")
        })
    }
}

impl fmt::Debug for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Image({}, {} bytes)", self.label, self.bytes.len())
    }
}

/// Makes room without aborting the host when there is none.
fn reserve<T>(vector: &mut Vec<T>, more: usize) -> Result<()> {
    vector
        .try_reserve(more)
        .map_err(|_| Error::system("allocate an image", io::ErrorKind::OutOfMemory.into()))
}
