//! The table that [`crate::tiering`] describes.

use jitcore_ir::{Align, GlobalKind, Linkage, Result};

use super::{Contents, ObjectWriter, Referent, is_directive};
use crate::symbols::{Extra, Symbol, Symbols};
use crate::tiering::{JUMP_BYTES, UNKNOWN, pair};

impl ObjectWriter<'_> {
    /// Defines the global `table`, once all else is written. Gives the runtime functions that it lists.
    pub fn add_tier_table(&mut self, table: Symbol, symbols: &Symbols<'_>) -> Result<Vec<&'static str>> {
        let (globals, cpu) = (&self.module.globals, self.cpu);
        let mut is_used = vec![false; globals.len() + symbols.extras.len()];
        for relocation in self.sections.iter().flat_map(|section| &section.relocations) {
            if let Referent::Symbol(symbol) = relocation.referent {
                is_used[symbol.0 as usize] = true;
            }
        }
        let runtime: Vec<_> = (globals.len() as u32..)
            .zip(&symbols.extras)
            .filter_map(|(number, extra)| match *extra {
                Extra::Runtime(name) => Some((Symbol(number), name)),
                _ => None,
            })
            .collect();

        let data = self.section(Contents::Data, &[], None)?;
        // The count is written often, so it shares no cache line with the program's variables.
        let home =
            self.reserve(data, 8 * pair(globals.len() + runtime.len()).next_multiple_of(8) as u64, Align(6))?;
        let at = |number| home.offset + 8 * pair(number) as u64;
        for (index, global) in globals.iter().enumerate() {
            let (first, symbol) = (at(index), Referent::Symbol(Symbol(index as u32)));
            let is_here = self.homes[index].is_some() || global.linkage == Linkage::Common;
            if !is_used[index] && (!is_here || is_directive(self.module, global)) {
                let words = &mut self.sections[data as usize].bytes[first as usize..][..16];
                words.copy_from_slice([UNKNOWN.to_le_bytes(); 2].as_flattened());
            } else if global.is_thread_local {
                self.relocate(data, first, cpu.thread_pair[0], symbol, 0);
                self.relocate(data, first + 8, cpu.thread_pair[1], symbol, 0);
            } else {
                self.relocate(data, first, cpu.absolute_64, symbol, 0);
            }
            if let (GlobalKind::Function(_), Some(code)) = (global.kind, self.homes[index]) {
                let body = (code.offset + JUMP_BYTES) as i64;
                self.relocate(data, first + 8, cpu.absolute_64, Referent::Section(code.section), body);
            }
        }
        for (number, &(symbol, _)) in (globals.len()..).zip(&runtime) {
            self.relocate(data, at(number), cpu.absolute_64, Referent::Symbol(symbol), 0);
        }
        self.homes[table.0 as usize] = Some(home);
        Ok(runtime.into_iter().map(|(_, name)| name).collect())
    }
}
