//! The names that objects and archives define.

use hashbrown::HashMap;
use object::LittleEndian as LE;
use object::elf::{self, FileHeader64};
use object::read::archive::{ArchiveFile, ArchiveOffset};
use object::read::elf::{FileHeader, Sym};

use crate::error::{Error, Result};
use crate::names::{Flags, Name, Pool};

pub fn definitions(object: &[u8], pool: &Pool) -> Result<Vec<(Name, Flags)>> {
    let read = || -> object::Result<_> {
        let sections = FileHeader64::<LE>::parse(object)?.sections(LE, object)?;
        let table = sections.symbols(LE, object, elf::SHT_SYMTAB)?;
        let globals = table.iter().filter(|symbol| !symbol.is_local() && !symbol.is_undefined(LE));
        let describe = |symbol: &elf::Sym64<LE>| {
            let is_exported = [elf::STV_DEFAULT, elf::STV_PROTECTED].contains(&symbol.st_visibility());
            let is_weak = symbol.st_bind() != elf::STB_GLOBAL || symbol.is_common(LE);
            let flags = Flags::new(is_exported, is_weak, symbol.st_type() == elf::STT_FUNC);
            Ok((pool.intern(table.symbol_name(LE, symbol)?), flags))
        };
        globals.map(describe).collect()
    };
    read().map_err(|cause| Error(format!("The file was not recognized as a valid object file: {cause}")))
}

pub struct Archive {
    bytes: Vec<u8>,
    index: HashMap<Box<[u8]>, u64, foldhash::fast::RandomState>,
}

impl Archive {
    pub fn new(bytes: Vec<u8>) -> Result<Self> {
        let file = ArchiveFile::parse(&*bytes).map_err(Error::new)?;
        if file.is_thin() {
            return Err(Error::unsupported("thin archives"));
        }
        let symbols = file.symbols().map_err(Error::new)?;
        if symbols.is_none() && file.members().next().is_some() {
            return Err(Error::new("the archive has no index; run ranlib on it"));
        }
        let mut index = HashMap::default();
        for symbol in symbols.into_iter().flatten() {
            let symbol = symbol.map_err(Error::new)?;
            index.entry(symbol.name().into()).or_insert(symbol.offset().0);
        }
        Ok(Self { bytes, index })
    }

    /// The member's name and contents.
    pub fn member_defining(&self, name: &[u8]) -> Result<Option<(String, &[u8])>> {
        let read = |&offset: &u64| -> object::Result<_> {
            let member = ArchiveFile::parse(&*self.bytes)?.member(ArchiveOffset(offset))?;
            Ok((jitcore::text::printable(member.name()), member.data(&*self.bytes)?))
        };
        self.index.get(name).map(read).transpose().map_err(Error::new)
    }
}
