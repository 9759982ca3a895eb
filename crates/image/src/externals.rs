//! Symbols that the file uses and does not define.

use std::ffi::CStr;

use jitcore_base::demangle;
use jitcore_base::error::{ErrorKind, Result};
use object::elf;

use super::{Image, Symbol, SymbolKind, reserve};

/// The image has this table once its relocations are applied.
pub const GOT_NAME: &CStr = c"_GLOBAL_OFFSET_TABLE_";

/// How many undefined symbols a message names.
const NAMES_SHOWN: usize = 20;

impl Image {
    /// Asks `resolver` for each undefined symbol that a relocation names, and makes the address that relocation's
    /// target. A weak symbol may go unanswered, and stays undefined. On failure the image is unchanged.
    pub fn resolve(&mut self, resolver: impl FnMut(&CStr) -> Option<u64>) -> Result<()> {
        for (index, address) in self.find_externals(resolver)? {
            self.symbols[index] =
                Symbol { value: address, kind: SymbolKind::Resolved, ..self.symbols[index] };
        }
        for relocation in &mut self.relocations {
            relocation.target = self.symbols[relocation.symbol as usize].value;
        }
        Ok(())
    }

    /// The number and address of each symbol that `resolver` supplies.
    pub(super) fn find_externals(
        &self,
        mut resolver: impl FnMut(&CStr) -> Option<u64>,
    ) -> Result<Vec<(usize, u64)>> {
        let (mut found, mut missing) = (Vec::new(), Vec::new());
        for (index, symbol) in self.symbols.iter().enumerate() {
            if !symbol.used || symbol.kind != SymbolKind::Undefined || self.name(symbol.name) == GOT_NAME {
                continue;
            }
            reserve(&mut found, 1)?;
            reserve(&mut missing, 1)?;
            match resolver(self.name(symbol.name)) {
                Some(address) => found.push((index, address)),
                None if symbol.binding() == elf::STB_WEAK => {}
                None => missing.push(symbol.name),
            }
        }
        if missing.is_empty() {
            return Ok(found);
        }
        let mut names: Vec<_> = missing
            .iter()
            .take(NAMES_SHOWN)
            .map(|&name| demangle::symbol(self.name(name).to_bytes()))
            .collect();
        if missing.len() > NAMES_SHOWN {
            names.push(format!("and {} more", missing.len() - NAMES_SHOWN));
        }
        let plural = if missing.len() == 1 { "" } else { "s" };
        let symbols = format!("undefined symbol{plural} {}", names.join(", "));
        Err(ErrorKind::UndefinedInImage { image: self.label.to_string(), symbols }.into())
    }
}
