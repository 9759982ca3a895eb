//! Telling debuggers and profilers about a block.

use jitcore_base::error::{Error, Result};
use jitcore_base::sort::Arrange;
use jitcore_base::text;
use jitcore_runtime::process::tools::{Announcement, Function, ShownCode};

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
        let has_something_to_show = !matches!(code.unwind_sizes, [0, 0])
            || !code.lines.is_empty()
            || code.name.is_some()
            || code.keeps_frame_pointer;
        let is_shown = has_something_to_show && self.tools.shows(!code.lines.is_empty());
        if is_shown || self.tools.profiles() {
            self.tell_tools(index, code, placement, is_shown)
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
            lines.arrange_by(|&(address, _)| address);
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
        let shown = |part: usize| {
            let (function, len) = (function(part), code.unwind_sizes[part]);
            // SAFETY: the table follows the code, in an allocation that nothing else uses yet.
            let unwind_table =
                unsafe { std::slice::from_raw_parts(function.code.end as *const u8, len) }.to_vec();
            ShownCode {
                function,
                allocation: allocation(part),
                unwind_table,
                is_framed: is_framed[part] && len == 0,
            }
        };
        if is_shown {
            let parts = (0..2).filter(|&part| !placement[part].body.is_empty());
            self.symbol_files.add(index, parts.map(shown), self.tools.shows(false));
        }
        let parts = (0..2).filter(|&part| !placement[part].allocation.is_empty());
        let whole = || parts.map(|part| Function { code: allocation(part), ..function(part) }).collect();
        // SAFETY: `withdraw` drops the announcement before the memory is freed.
        self.tools.profiles().then(|| unsafe { self.tools.announce(std::iter::empty(), whole) })
    }
}
