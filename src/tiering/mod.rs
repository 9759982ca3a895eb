//! Moving a library from the built-in compiler's code to LLVM's, while it runs.
//!
//! The first code ticks until it is hot (`tick`). A thread (`worker`) then has LLVM compile the library's modules, links
//! the result as a second library, and points each function's slot at it (`job`). No code is ever changed, and the
//! first library owns the second, so both go together.

mod job;
mod table;
mod tick;
mod worker;

use std::sync::Arc;

use jitcore_base::error::Result;
use jitcore_compile::tiering::FirstTier;
use jitcore_link::symbols::Name;
use jitcore_runtime::library::{Contents, Tier, Tiering};
use jitcore_runtime::process::tools;

use self::job::Job;
use self::table::Table;

/// The library's hold on its job.
struct Attachment(Arc<Job>);

/// Starts the counting, for a library whose code has not run yet.
#[cold]
pub fn attach(
    name: &[u8],
    units: &[Arc<FirstTier>],
    tools: tools::Settings,
    contents: &mut Contents,
) -> Result<()> {
    let symbols = &mut contents.symbols;
    let with_table = |first: &Arc<FirstTier>| {
        let id = symbols.id(Name::new(first.table.as_bytes()))?;
        let entry = &mut symbols.entries[id as usize];
        // Lookups and listings no longer see it.
        entry.kind = None;
        #[allow(unsafe_code)]
        // SAFETY: the compiler made a table of this length. The library drops its attachment before its memory, and
        // the attachment then takes the tables from the job.
        Some((first.clone(), unsafe { Table::new(std::mem::take(&mut entry.address), first.words) }))
    };
    let units: Vec<_> = units.iter().filter_map(with_table).collect();
    if units.is_empty() {
        return Ok(());
    }
    let attachment = Attachment(Job::new(name, units, tools));
    attachment.0.start_counting(tick::handler());
    worker::start()?;
    contents.attachments.get_or_insert_default().tiering = Some(Box::new(attachment));
    Ok(())
}

impl Tiering for Attachment {
    fn tier(&self) -> Tier {
        self.0.tier()
    }

    fn optimize(&self) -> Result<()> {
        worker::finish(&self.0)
    }
}

impl Drop for Attachment {
    fn drop(&mut self) {
        self.0.abandon();
    }
}
