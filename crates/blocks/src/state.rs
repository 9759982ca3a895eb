//! Everything that a cache's lock guards.

use std::cell::Cell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, Release};

use jitcore_base::demangle;
use jitcore_base::error::{Error, ErrorKind, Result};
use jitcore_base::text;
use jitcore_link::symbols::{Name, SymbolKind};
use jitcore_platform::instruction_cache;
use jitcore_runtime::library::Library;
use jitcore_runtime::memory::CodeSpace;
use jitcore_runtime::process::tools;

use super::assumptions::Assumptions;
use super::code::{BlockId, Target};
use super::counter_table::Counters;
use super::graveyard::Graveyard;
use super::owner_table::Owners;
use super::record::{Attachments, Edge, Extras, Life, Placement, Record};
use super::tables::{Lists, NONE, Pool, Slab};
use super::totals::Totals;

pub struct State {
    pub space: CodeSpace,
    pub records: Slab<Record>,
    pub extras: Pool<Extras>,
    /// What the extras hold outside themselves.
    pub extra_bytes: usize,
    pub edges: Lists<Edge>,
    pub assumptions: Assumptions,
    pub owners: Owners,
    pub graveyard: Graveyard,
    pub counters: Counters,
    /// The totals that are kept up to date; `statistics` works out the rest.
    pub totals: Totals,
    pub tools: tools::Settings,
    /// Whether other threads may still have instructions from before a patch.
    has_patched: Cell<bool>,
}

/// A target outside the block, as an address and the record that has it.
#[derive(Clone, Copy)]
pub struct Resolved {
    pub address: u64,
    pub record: u32,
}

#[cold]
pub fn stale(what: &str, id: u64) -> Error {
    ErrorKind::Stale(format!("{what} {id:#x}")).into()
}

impl State {
    pub fn new(space: CodeSpace, code_limit: u64, tools: tools::Settings) -> Self {
        Self {
            space,
            records: Slab::default(),
            extras: Pool::default(),
            extra_bytes: 0,
            edges: Lists::default(),
            assumptions: Assumptions::default(),
            owners: Owners::default(),
            graveyard: Graveyard::default(),
            counters: Counters::default(),
            totals: Totals { code_limit, ..Totals::default() },
            tools,
            has_patched: Cell::new(false),
        }
    }

    /// A published block, live or dead.
    #[inline]
    pub fn block(&self, id: BlockId) -> Result<u32> {
        let is_block = |&index: &u32| self.records[index].is_published_block();
        self.records.find(id.0).filter(is_block).ok_or_else(|| stale("block", id.0))
    }

    /// The address of an offset in the code space.
    #[inline]
    pub fn address(&self, place: usize) -> usize {
        self.space.start() + place
    }

    #[inline]
    pub fn place(&self, address: usize) -> u32 {
        (address - self.space.start()) as u32
    }

    #[inline]
    pub fn entry(&self, index: u32) -> usize {
        self.address(self.records[index].entry())
    }

    #[inline]
    pub fn placement(&self, index: u32) -> Placement {
        self.records[index].placement(self.space.start())
    }

    #[inline]
    pub fn extras(&self, index: u32) -> Option<&Extras> {
        let extras = self.records[index].extras.get();
        (extras != NONE).then(|| &self.extras[extras])
    }

    #[inline]
    pub fn extras_mut(&mut self, index: u32) -> &mut Extras {
        if self.records[index].extras.get() == NONE {
            self.records[index].extras.set(self.extras.insert(Extras::default()));
        }
        &mut self.extras[self.records[index].extras.get()]
    }

    /// Follows a change in what a record's extras hold.
    pub fn recount(&mut self, index: u32) {
        let extras = self.extras_mut(index);
        let now = extras.heap_bytes();
        let before = std::mem::replace(&mut extras.counted_bytes, now);
        self.extra_bytes = self.extra_bytes + now - before;
    }

    pub fn attachments(&self, index: u32) -> Option<&Attachments> {
        self.extras(index)?.attachments.as_deref()
    }

    pub fn attachments_mut(&mut self, index: u32) -> &mut Attachments {
        self.extras_mut(index).attachments.get_or_insert_default()
    }

    #[inline]
    pub fn resolve(&self, target: &Target<'_>) -> Result<Resolved> {
        let record = match *target {
            Target::Own(_) => return Err(Error::argument("a stub cannot lead to a position in itself")),
            Target::Address(address) => return Ok(Resolved { address, record: NONE }),
            Target::Symbol(library, name) => return resolve_symbol(library, name),
            Target::Stub(id) => self.stub(id)?,
            Target::Block(id) => self.block(id)?,
        };
        if self.records[record].life() == Life::Dead {
            let id = self.records.id(record);
            return Err(ErrorKind::Invalidated(format!("block {id:#x} has been invalidated")).into());
        }
        Ok(Resolved { address: self.entry(record) as u64, record })
    }

    /// Changes the aligned word of code that holds `address` in one step, so that a running thread sees all of
    /// the change or none. `change` is given the word and the offset of `address` in it.
    #[inline]
    pub fn patch(&self, address: usize, change: impl FnOnce(&mut [u8; 8], usize)) {
        let start = address & !7;
        // SAFETY: the word is aligned and lies in a block, which only the holder of the lock writes to.
        let word = unsafe { AtomicU64::from_ptr(self.readied(start).cast()) };
        let mut bytes = word.load(Relaxed).to_le_bytes();
        change(&mut bytes, address - start);
        word.store(u64::from_le_bytes(bytes), Release);
        self.finish_patch(start);
    }

    /// Follows a change to eight bytes of code that may have run. `synchronise` follows the last of them.
    #[inline]
    pub fn finish_patch(&self, address: usize) {
        self.space.finish_write(address..address + 8);
        self.has_patched.set(true);
    }

    /// Where a word of code can be written, once `CodeSpace::writable` has succeeded for it under this lock.
    #[inline]
    pub fn readied(&self, address: usize) -> *mut u8 {
        self.space.writable(address..address + 8).expect("the code has been readied")
    }

    /// Makes every thread see the patches so far.
    #[inline]
    pub fn synchronise(&self) {
        if self.has_patched.take() {
            instruction_cache::synchronise_threads();
        }
    }
}

fn resolve_symbol(library: &Library, name: &[u8]) -> Result<Resolved> {
    let missing = || ErrorKind::NoSuchSymbol {
        library: text::printable(library.name()),
        symbols: vec![demangle::symbol(name)],
    };
    // As for a dependent library, hidden symbols cannot be linked to.
    let entry = library.export(Name::new(name)).ok_or_else(missing)?;
    if entry.kind == Some(SymbolKind::ThreadLocal) {
        let name = demangle::symbol(name);
        return Err(Error::argument(format_args!("'{name}' is thread-local, so it has no one address")));
    }
    Ok(Resolved { address: entry.address, record: NONE })
}
