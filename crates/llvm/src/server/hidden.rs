//! Functions that a library does not export, from the symbol table in its file.
//!
//! It buys the kept pipeline for those whose only LLVM is llvmlite's.

use std::fs::File;

use object::read::elf::{FileHeader, SectionHeader, Sym};
use object::{LittleEndian as LE, ReadCache, SectionIndex, elf};

/// The address in `file` of each function in `names`. `None` if the file is stripped, or lacks one.
pub fn addresses(file: File, names: &[String]) -> Option<Vec<u64>> {
    let file = &ReadCache::new(file);
    let sections = elf::FileHeader64::<LE>::parse(file).ok()?.sections(LE, file).ok()?;
    let table = sections.iter().find(|section| section.sh_type(LE) == elf::SHT_SYMTAB)?;
    let strings = sections.section(SectionIndex(table.sh_link(LE) as usize)).ok()?.data(LE, file).ok()?;
    let mut found = vec![None; names.len()];
    for symbol in table.data_as_array::<elf::Sym64<LE>, _>(LE, file).ok()? {
        let onward = strings.get(symbol.st_name(LE) as usize..)?;
        let is_named =
            |name: &String| onward.get(name.len()) == Some(&0) && onward.starts_with(name.as_bytes());
        if symbol.st_type() == elf::STT_FUNC
            && let Some(position) = names.iter().position(is_named)
        {
            found[position] = Some(symbol.st_value(LE)).filter(|&address| address != 0);
        }
    }
    found.into_iter().collect()
}
