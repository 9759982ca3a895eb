//! What a linked file tells the loader.

use jitcore_base::error::Result;
use jitcore_base::sort::arranged;
use jitcore_base::text::printable;
use object::read::elf::{FileHeader, SectionTable, Sym, SymbolTable, VersionTable};
use object::{LittleEndian as LE, SymbolIndex, elf};

use super::Linked;
use crate::disasm::read::elf::properties::words;
use crate::disasm::read::elf::{ENTRY_BYTES, Header};
use crate::disasm::unit::Target;

impl<'a> Linked<'_, 'a> {
    /// Notes what the loader is told: the entry, the libraries and flags, and the symbols with their versions.
    pub(super) fn read_interface(&mut self) -> Result<()> {
        let object = self.reader.object;
        let damaged =
            |cause| object.error(format_args!("the loader's tables are truncated or damaged: {cause}"));
        let entry = self.header.e_entry.get(LE);
        self.facts.push((".entry".into(), (entry != 0).then(|| self.target(entry))));
        for segment in self.header.program_headers(LE, object.bytes).map_err(damaged)? {
            if let kind @ (elf::PT_GNU_STACK | elf::PT_GNU_RELRO) = segment.p_type.get(LE) {
                self.facts.push((format!(".segment {:#x}, {:#x}", kind.0, segment.p_flags.get(LE).0), None));
            }
        }
        let sections = self.header.sections(LE, object.bytes).map_err(damaged)?;
        let table = sections.dynamic_table(LE, object.bytes).map_err(damaged)?;
        for entry in table.iter() {
            let text = format!(".dynamic {:#x},", entry.tag.0);
            let fact = match entry.tag {
                elf::DT_INIT | elf::DT_FINI => (text, Some(self.target(entry.val))),
                elf::DT_FLAGS | elf::DT_FLAGS_1 | elf::DT_SYMBOLIC | elf::DT_BIND_NOW => {
                    (format!("{text} {:#x}", entry.val), None)
                }
                _ if entry.is_string() => {
                    let name = table.string(entry).map_err(damaged)?;
                    self.reader.names.spend(name.len())?;
                    (text, Some(self.reader.draft.named(name)))
                }
                _ => continue,
            };
            self.facts.push(fact);
        }
        self.count_versions(&sections)?;
        let symbols = sections.symbols(LE, object.bytes, elf::SHT_DYNSYM).map_err(damaged)?;
        self.read_symbols(
            &symbols,
            &sections.versions(LE, object.bytes).map_err(damaged)?.unwrap_or_default(),
        )
    }

    fn read_symbols(
        &mut self,
        table: &SymbolTable<'a, Header>,
        versions: &VersionTable<'a, Header>,
    ) -> Result<()> {
        let object = self.reader.object;
        let damaged = |cause| object.error(format_args!("the loader's symbols are damaged: {cause}"));
        let mut exports = Vec::new();
        self.reader.room.take(table.len() * ENTRY_BYTES)?;
        for (index, symbol) in table.symbols().iter().enumerate() {
            let version = versions.version_index(LE, SymbolIndex(index));
            let (mark, version_name): (&[u8], &[u8]) =
                match versions.version(version.index()).map_err(damaged)? {
                    Some(found) if version.is_hidden() || symbol.is_undefined(LE) => (b"@", found.name()),
                    Some(found) => (b"@@", found.name()),
                    None => (b"", b""),
                };
            let name = [table.symbol_name(LE, symbol).map_err(damaged)?, mark, version_name].concat();
            self.reader.names.spend(name.len())?;
            if !symbol.is_undefined(LE) && symbol.st_bind() != elf::STB_LOCAL {
                let ([binding, visibility, kind], value) = (words(symbol, false), symbol.st_value.get(LE));
                let target = if symbol.st_type() == elf::STT_TLS {
                    Target::absolute(value)
                } else {
                    self.target(value)
                };
                let text = [".export ", &printable(&name), ", ", binding, visibility, kind, ","].concat();
                exports.push((text, Some(target.exactly())));
            }
            self.symbols.push(self.reader.draft.imported(name, symbol.st_bind() == elf::STB_WEAK, false));
        }
        self.facts.extend(arranged(exports, |export| &export.0));
        Ok(())
    }

    /// Entries may share their lists and their names, so a small table can stand for billions of versions.
    fn count_versions(&mut self, sections: &SectionTable<'a, Header>) -> Result<()> {
        const ENTRY: usize = size_of::<elf::Vernaux<LE>>();
        let bytes = self.reader.object.bytes;
        // Whatever is damaged is reported when the versions are read.
        let Ok(Some((_, link))) = sections.gnu_versym(LE, bytes) else { return Ok(()) };
        let Ok(symbols) = sections.symbol_table_by_index(LE, bytes, link) else { return Ok(()) };
        // A name with no end is searched for up to the table's.
        let len = |name| symbols.strings().get(name).map_or(bytes.len(), <[u8]>::len);
        let defined = sections.gnu_verdef(LE, bytes).ok().flatten().into_iter().flat_map(|table| table.0);
        for (_, names) in defined.flatten() {
            let own = names.flatten().next();
            self.reader.names.spend(own.map_or(0, |name| len(name.vda_name.get(LE))))?;
        }
        let needed = sections.gnu_verneed(LE, bytes).ok().flatten().into_iter().flat_map(|table| table.0);
        for (library, versions) in needed.flatten() {
            for version in versions.flatten() {
                self.reader
                    .names
                    .spend(ENTRY + len(library.vn_file.get(LE)) + len(version.vna_name.get(LE)))?;
            }
        }
        Ok(())
    }
}
