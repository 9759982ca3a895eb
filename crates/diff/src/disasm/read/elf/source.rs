//! Which line of source each instruction comes from.

use gimli::{AttributeValue, DebugLine, DebugLineOffset, LittleEndian};
use jitcore_base::sort::Arrange;
use jitcore_base::text::printable;
use jitcore_link::input::{Home, Label, Object, Rela};
use object::{LittleEndian as LE, elf};

use super::Header;

/// In an object, section number `n` is taken to start at `n` times this.
const SECTION_SHIFT: u32 = 36;

/// Debug information only adds to a listing, so a table that is compressed or damaged gives the lines before that.
#[derive(Default)]
pub struct SourceMap {
    /// Where each section starts.
    sections: Vec<u64>,
    /// An address, a place in `files`, and a line. The line is 0 where code ends.
    rows: Vec<(u64, u32, u32)>,
    files: Vec<String>,
}

impl SourceMap {
    pub fn of(bytes: &[u8]) -> Self {
        let mut map = Self::default();
        map.read(bytes);
        map.rows.arrange_by(|&(address, _, line)| (address, line != 0));
        map
    }

    /// The file and the line.
    pub fn at(&self, section: u32, offset: u64) -> Option<(&str, u32)> {
        let address = self.sections.get(section as usize)?.wrapping_add(offset);
        let &(_, file, line) = self.rows[..self.rows.partition_point(|row| row.0 <= address)].last()?;
        (line != 0).then(|| (&*self.files[file as usize], line))
    }

    fn read(&mut self, bytes: &[u8]) -> Option<()> {
        let (header, _) = object::from_bytes::<Header>(bytes).ok()?;
        let (object, is_linked) = (
            Object::with_header(header, bytes, Label::default()).ok()?,
            super::linked_header(bytes).is_some(),
        );
        let start = |(number, section): (u64, &elf::SectionHeader64<LE>)| {
            if is_linked { section.sh_addr.get(LE) } else { number << SECTION_SHIFT }
        };
        self.sections = (0..).zip(object.sections).map(start).collect();
        let find = |name: &[u8]| {
            let number = object.sections.iter().position(|section| object.section_name(section) == name)?;
            let section = Some(&object.sections[number])
                .filter(|it| !it.sh_flags.get(LE).contains(elf::SHF_COMPRESSED))?;
            Some((number as u32, object.contents(section).ok()?))
        };
        let (number, stored) = find(b".debug_line")?;
        let (table, names) =
            (self.relocated(&object, number, stored)?, find(b".debug_line_str").unwrap_or_default().1);

        let (mut offset, mut known) = (0, foldhash::HashMap::default());
        while let Ok(program) =
            DebugLine::new(&table, LittleEndian).program(DebugLineOffset(offset), 8, None, None)
        {
            offset +=
                program.header().unit_length() + usize::from(program.header().format().initial_length_size());
            known.clear();
            let mut rows = program.rows();
            while let Some((header, row)) = rows.next_row().ok()? {
                let file = *known.entry(row.file_index()).or_insert_with(|| {
                    let name = match row.file(header).map(|file| file.path_name()) {
                        Some(AttributeValue::String(name)) => name.slice(),
                        Some(AttributeValue::DebugLineStrRef(at)) => names.get(at.0..).unwrap_or_default(),
                        _ => &[],
                    };
                    let name =
                        name[..name.len().min(4096)].split(|&byte| byte == 0).next().unwrap_or_default();
                    self.files.push(printable(name.rsplit(|&byte| byte == b'/').next().unwrap_or_default()));
                    self.files.len() as u32 - 1
                });
                let line = row.line().filter(|_| !row.end_sequence()).map_or(0, |line| line.get() as u32);
                self.rows.push((row.address(), file, line));
            }
        }
        Some(())
    }

    /// A relocation in the table is either an address in code, or an offset among the names.
    fn relocated(&self, object: &Object<'_>, number: u32, stored: &[u8]) -> Option<Vec<u8>> {
        let mut table = stored.to_vec();
        let applies = |it: &&elf::SectionHeader64<LE>| {
            it.sh_type.get(LE) == elf::SHT_RELA && it.sh_info.get(LE) == number
        };
        let Some(relocations) = object.sections.iter().find(applies) else { return Some(table) };
        for entry in object.table::<Rela>(relocations).ok()? {
            let index = entry.r_sym(LE, false) as usize;
            let symbol = object.symbols.get(index)?;
            let Home::Section(section) = object.home(index, symbol).ok()? else { continue };
            let is_code = object.section(section).ok()?.sh_flags.get(LE).contains(elf::SHF_EXECINSTR);
            let (base, size) = if is_code { (self.sections[section as usize], 8) } else { (0, 4) };
            let value =
                base.wrapping_add(symbol.st_value.get(LE)).wrapping_add_signed(entry.r_addend.get(LE));
            table
                .get_mut(entry.r_offset.get(LE) as usize..)?
                .get_mut(..size)?
                .copy_from_slice(&value.to_le_bytes()[..size]);
        }
        Some(table)
    }
}
