//! Giving each section its offset, and copying it there.
//!
//! ```text
//! sections with fixed addresses | PROGBITS | other sections | .bss | common symbols
//! ```

use jitcore_base::error::{Error, Result};
use jitcore_base::room::check_room;
use jitcore_base::sort::Arrange;
use jitcore_base::text::printable;
use jitcore_link::arch::Extent;
use object::elf;

use super::{Image, Options, Section, SymbolKind, limits, reserve};

/// Linked AArch64 code finds its data by 4 KiB page.
const LINKED_ALIGNMENT: u64 = 4096;

impl Image {
    pub(super) fn lay_out(&mut self, file: &[u8], options: &Options) -> Result<()> {
        (self.origin, self.min_alignment) = (options.origin, options.min_alignment);
        if !self.is_linked {
            for symbol in self.symbols.iter().filter(|symbol| symbol.used && symbol.section != 0) {
                self.sections[symbol.section as usize].placed = true;
            }
        }
        check_room(3 * self.sections.len() * size_of::<usize>())?;
        let mut order: Vec<usize> = (0..self.sections.len()).filter(|&it| self.sections[it].placed).collect();
        order.arrange_by(|&number| match &self.sections[number] {
            fixed if self.is_fixed(fixed) => (0, fixed.address),
            appended if appended.is(elf::SHT_PROGBITS) => (1, 0),
            appended => (2 + u8::from(appended.is(elf::SHT_NOBITS)), 0),
        });
        if order.iter().map(|&number| self.sections[number].file_size).sum::<u64>() > file.len() as u64 {
            return Err(self.error("its sections overlap in the file"));
        }

        // This counts addresses, from the origin on.
        let mut whole =
            Extent { size: self.origin, align: if self.is_linked { LINKED_ALIGNMENT } else { 1 } };
        self.place_sections(&order, &mut whole)?;
        self.place_symbols(&mut whole)?;
        self.alignment = whole.align;
        if whole.size == u64::MAX {
            return Err(self.error("its sections run past the end of the address space"));
        }
        let size = whole.size - self.origin;
        let limit = options.size_limit.unwrap_or(file.len() as u64 + limits::GROWTH_BYTES);
        Error::check_limit(format_args!("the size of the image of {}", self.label), size, limit)?;

        let stored = order.iter().map(|&number| &self.sections[number]);
        self.bytes = assemble(size, stored, |section| self.contents(section, file))?;
        for relocation in &mut self.relocations {
            relocation.site += self.sections[relocation.section as usize].offset;
            relocation.target = self.symbols[relocation.symbol as usize].value;
        }
        Ok(())
    }

    fn is_fixed(&self, section: &Section) -> bool {
        section.address != 0 || self.is_linked && section.is_allocated()
    }

    fn place_sections(&mut self, order: &[usize], whole: &mut Extent) -> Result<()> {
        let mut previous_name = 0;
        for &number in order {
            let section = &self.sections[number];
            let align = self.checked_alignment("section", section.name, section.alignment)?;
            let address = if !self.is_fixed(section) {
                whole.append(Extent { size: section.size, align: align.max(self.min_alignment) })
            } else if section.address < self.origin {
                let cause = format_args!("is at {:#x}, below the origin", section.address);
                return Err(self.section_error(section, cause));
            } else if section.address < whole.size && section.size != 0 {
                let previous = printable(self.name(previous_name).to_bytes());
                return Err(self.section_error(section, format_args!("overlaps section '{previous}'")));
            } else {
                whole.size = whole.size.max(section.address.saturating_add(section.size));
                whole.align = whole.align.max(align);
                section.address
            };
            if section.size != 0 {
                previous_name = section.name;
            }
            self.sections[number].offset = address.wrapping_sub(self.origin);
        }
        Ok(())
    }

    fn place_symbols(&mut self, whole: &mut Extent) -> Result<()> {
        let values_are_addresses = self.header.file_type != elf::ET_REL.0;
        // Together, the common symbols are aligned like a section.
        let mut at_least = self.min_alignment;
        for index in 0..self.symbols.len() {
            let mut symbol = self.symbols[index];
            let section = &self.sections[symbol.section as usize];
            if symbol.kind == SymbolKind::Placed {
                let align = self.checked_alignment("common symbol", symbol.name, symbol.value)?;
                let align = align.max(std::mem::take(&mut at_least));
                symbol.value = whole.append(Extent { size: symbol.size, align }).wrapping_sub(self.origin);
            } else if self.is_linked && symbol.is(elf::STT_TLS) {
                // Its value is an offset in each thread's block.
                continue;
            } else if section.placed {
                let start = if values_are_addresses { section.address } else { 0 };
                symbol.value = symbol.value.wrapping_sub(start).wrapping_add(section.offset);
                symbol.kind = SymbolKind::Placed;
            }
            self.symbols[index] = symbol;
        }
        Ok(())
    }
}

/// `size` bytes, zero except for the `sections`' contents. Unless the image is sparse, they come in order of offset.
pub(super) fn assemble<'s, 'b>(
    size: u64,
    sections: impl Iterator<Item = &'s Section> + Clone,
    contents: impl Fn(&Section) -> Result<&'b [u8]>,
) -> Result<Vec<u8>> {
    let (sections, mut bytes) = (sections.filter(|section| section.file_size != 0), Vec::new());
    if is_sparse(size, sections.clone()) {
        // Fresh pages take no memory until they are written.
        check_room(size as usize)?;
        bytes = vec![0; size as usize];
        for section in sections {
            bytes[section.offset as usize..][..section.size as usize].copy_from_slice(contents(section)?);
        }
        return Ok(bytes);
    }
    reserve(&mut bytes, size as usize)?;
    for section in sections {
        bytes.resize(section.offset as usize, 0);
        bytes.extend_from_slice(contents(section)?);
    }
    bytes.resize(size as usize, 0);
    Ok(bytes)
}

/// Whether an image is mostly zeroes that its file does not store.
pub(super) fn is_sparse<'s>(size: u64, placed: impl Iterator<Item = &'s Section>) -> bool {
    size > 1 << 20 && size / 2 > placed.map(|section| section.file_size).sum()
}

impl Image {
    fn checked_alignment(&self, what: &str, name: u32, stated: u64) -> Result<u64> {
        let name = std::fmt::from_fn(|f| write!(f, "{what} '{}'", printable(self.name(name).to_bytes())));
        if !stated.max(1).is_power_of_two() {
            return Err(
                self.error(format_args!("{name} has an alignment of {stated}, which is not a power of two"))
            );
        }
        let what = format_args!("the alignment of {name} in {}", self.label);
        Error::check_limit(what, stated, jitcore_base::limits::ALIGNMENT).map(|()| stated.max(1))
    }
}
