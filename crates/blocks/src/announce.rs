//! Telling debuggers and profilers about a block.

use jitcore_base::error::{Error, Result};
use jitcore_base::text;
use jitcore_runtime::process::tools::{Announcement, Function, symbol_file};

use super::code::Code;
use super::plan::{Plan, refuse};
use super::record::Placement;
use super::state::State;
use super::unwind::code_size;

pub fn check_lines(code: &Code<'_>) -> Result<()> {
    if !code.lines.is_empty() && code.source_file.is_empty() {
        return Err(Error::argument("a block with source lines needs a source file"));
    }
    match code.lines.iter().find(|line| line.at.offset() >= code_size(code, line.at.part())) {
        Some(line) => Err(refuse("source line", line.at, "is past the end of that part's code")),
        None => Ok(()),
    }
}

impl State {
    /// The block's bytes are final.
    pub fn announce(
        &self,
        code: &Code<'_>,
        plan: &Plan<'_>,
        placement: &Placement,
    ) -> Option<Box<Announcement>> {
        let has_something_to_show =
            code.name.is_some() || code.unwind_sizes != [0; 2] || !code.lines.is_empty();
        let is_shown = has_something_to_show && self.tools.shows(!code.lines.is_empty());
        if !is_shown && !self.tools.profiles() {
            return None;
        }
        let name = match code.name.filter(|name| !name.is_empty()) {
            Some(name) => text::printable(name),
            None => format!("block_{:x}", placement[0].start + plan.headers[0]),
        };
        // A breakpoint must not land in the header, which invalidation overwrites, so this leaves it out.
        let function = |part: usize| {
            let start = (placement[part].start + plan.headers[part]) as u64;
            let lines = code.lines.iter().filter(|line| line.at.part() == part);
            let mut lines: Vec<_> = lines.map(|line| (start + line.at.offset() as u64, line.line)).collect();
            lines.sort_by_key(|&(address, _)| address);
            Function {
                name: [&name, ["", ".cold"][part]].concat(),
                code: start..start + code_size(code, part) as u64,
                source_file: text::printable(code.source_file),
                lines,
            }
        };
        let parts = || (0..2).filter(|&part| !placement[part].is_empty());
        let files = parts().filter(|_| is_shown).map(|part| {
            let function = function(part);
            // SAFETY: the table follows the code, in an allocation that nothing else uses yet.
            let table = unsafe {
                std::slice::from_raw_parts(function.code.end as *const u8, code.unwind_sizes[part])
            };
            symbol_file(&function, table)
        });
        let whole = |part: usize| Function {
            code: placement[part].start as u64..placement[part].end as u64,
            ..function(part)
        };
        // SAFETY: `withdraw` drops the announcement before the memory is freed.
        Some(unsafe { self.tools.announce(files, || parts().map(whole).collect()) })
    }
}
