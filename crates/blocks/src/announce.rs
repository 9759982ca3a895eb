//! Telling debuggers and profilers about a block.

use jitcore_base::error::{Error, Result};
use jitcore_base::text;
use jitcore_runtime::process::tools::{Announcement, Function, NamedCode, symbol_file};

use super::code::{Code, Reference, ReferenceKind};
use super::cpu;
use super::plan::refuse;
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

/// Whether a debugger needs to be told that a block runs in a frame that another block made. It follows a prologue by
/// itself. A block that has none can make a call only in such a frame.
fn continues_frame(code: &Code<'_>) -> bool {
    let is_call = |reference: &Reference<'_>| {
        matches!(reference.kind, ReferenceKind::Branch | ReferenceKind::Call)
            && cpu::ends_in_call(&code.parts()[reference.at.part()][..reference.at.offset() + 4])
    };
    !cpu::starts_frame(code.inline) && (code.keeps_frame_pointer || code.references.iter().any(is_call))
}

impl State {
    /// The block's bytes are final.
    #[inline]
    pub fn announce(
        &mut self,
        index: u32,
        code: &Code<'_>,
        placement: &Placement,
    ) -> Option<Box<Announcement>> {
        let has_details = !matches!(code.unwind_sizes, [0, 0]) || !code.lines.is_empty();
        let has_something_to_show = has_details || code.name.is_some() || code.keeps_frame_pointer;
        let is_shown = has_something_to_show && self.tools.shows(!code.lines.is_empty());
        if is_shown || self.tools.profiles() {
            self.tell_tools(index, code, placement, is_shown, has_details)
        } else {
            None
        }
    }

    #[inline(never)]
    fn tell_tools(
        &mut self,
        index: u32,
        code: &Code<'_>,
        placement: &Placement,
        is_shown: bool,
        has_details: bool,
    ) -> Option<Box<Announcement>> {
        let name = match code.name.filter(|name| !name.is_empty()) {
            Some(name) => text::printable(name),
            None => format!("block_{:x}", placement[0].body.start),
        };
        // A breakpoint must not land in the entry, which invalidation overwrites, so this leaves it out.
        let function = |part: usize| {
            let start = placement[part].body.start as u64;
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
        let allocation =
            |part: usize| placement[part].allocation.start as u64..placement[part].allocation.end as u64;
        let is_framed = [continues_frame(code), code.keeps_frame_pointer || continues_frame(code)];
        let shown = (0..2).filter(|&part| is_shown && !placement[part].body.is_empty());
        if is_shown && !has_details {
            let named = |part: usize| {
                let Function { name, code, .. } = function(part);
                NamedCode { name, code, allocation: allocation(part), keeps_frame_pointer: is_framed[part] }
            };
            self.symbol_files.add(index, shown.clone().map(named));
        }
        let files = shown.filter(|_| has_details).map(|part| {
            let function = function(part);
            // SAFETY: the table follows the code, in an allocation that nothing else uses yet.
            let table = unsafe {
                std::slice::from_raw_parts(function.code.end as *const u8, code.unwind_sizes[part])
            };
            symbol_file(&function, table, is_framed[part])
        });
        let parts = (0..2).filter(|&part| !placement[part].allocation.is_empty());
        let whole = || parts.map(|part| Function { code: allocation(part), ..function(part) }).collect();
        // SAFETY: `withdraw` drops the announcement before the memory is freed.
        (has_details || self.tools.profiles()).then(|| unsafe { self.tools.announce(files, whole) })
    }
}
