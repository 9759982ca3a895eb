//! Everything that a cache's lock guards.

use jitcore_base::demangle;
use jitcore_base::error::{Error, ErrorKind, Result};
use jitcore_base::text;
use jitcore_link::symbols::{Name, SymbolKind};
use jitcore_platform::fork::ThreadMark;
use jitcore_runtime::library::Library;
use jitcore_runtime::memory::{CodeSpace, Section};
use jitcore_runtime::process::tools;

use super::assumptions::Assumptions;
use super::attachments::AttachmentTable;
use super::code::{BlockId, StubId, Target};
use super::counter_table::Counters;
use super::debugger::SymbolFiles;
use super::graveyard::{Grave, Graveyard};
use super::node::{Life, Node, is_stub};
use super::notes::{DataArea, NoteWriter};
use super::owner_table::Owners;
use super::patch::Patcher;
use super::record::{Placement, Record};
use super::stub_table::{self, SEGMENT_SIZE, StubData, StubTable};
use super::tables::{Field, NONE, Slab};
use super::totals::Totals;

pub struct State {
    pub space: CodeSpace,
    pub data: DataArea,
    /// What notes, counters and blocks' data take.
    pub data_bytes: usize,
    pub patcher: Patcher,
    pub records: Slab<Record>,
    pub stubs: StubTable,
    pub attachments: AttachmentTable,
    pub assumptions: Assumptions,
    pub owners: Owners,
    pub graveyard: Graveyard,
    pub counters: Counters,
    pub askers: Vec<Asker>,
    /// Where the last block ends, if that is in a jump to this stub.
    pub open_end: Option<(usize, StubId)>,
    /// The totals that are kept up to date; `statistics` works out the rest.
    pub totals: Totals,
    pub tools: tools::Settings,
    pub symbol_files: SymbolFiles,
}

/// A thread that is in the `compile` callback. Its stub stays, even if the host frees it and reclaims.
pub struct Asker {
    pub stub: u32,
    pub thread: ThreadMark,
    /// The stub has begun to count afresh meanwhile.
    pub is_outdated: bool,
}

/// A target outside the block, as an address and the node that has it.
#[derive(Clone, Copy)]
pub struct Resolved {
    pub address: u64,
    pub node: u32,
}

#[cold]
pub fn stale(what: &str, id: u64) -> Error {
    ErrorKind::Stale(format!("{what} {id:#x}")).into()
}

impl State {
    pub fn new(space: CodeSpace, code_limit: u64, tools: tools::Settings) -> Self {
        Self {
            // SAFETY: the area goes wherever the space does. Its start makes a segment's place as aligned as its address.
            data: unsafe { DataArea::new(space.data().start & !(SEGMENT_SIZE - 1)) },
            space,
            data_bytes: 0,
            patcher: Patcher::default(),
            records: Slab::default(),
            stubs: StubTable::new(),
            attachments: AttachmentTable::default(),
            assumptions: Assumptions::default(),
            owners: Owners::default(),
            graveyard: Graveyard::default(),
            counters: Counters::default(),
            askers: Vec::new(),
            open_end: None,
            totals: Totals { code_limit, ..Totals::default() },
            tools,
            symbol_files: SymbolFiles::default(),
        }
    }

    /// A published block, live or dead.
    #[inline]
    pub fn block(&self, id: BlockId) -> Result<u32> {
        self.records
            .find(id.0)
            .filter(|&index| !self.records[index].node.is_draft())
            .ok_or_else(|| stale("block", id.0))
    }

    /// A stub that has not been freed.
    #[inline]
    pub fn stub(&self, id: StubId) -> Result<u32> {
        let is_it =
            |stub: &StubData| stub.generation.get() == (id.0 >> 32) as u32 && stub.node.life() == Life::Live;
        let node = Some(id.0 as u32).filter(|&node| self.stubs.has_slot(node) && is_it(self.stub_data(node)));
        node.ok_or_else(|| stale("stub", id.0))
    }

    #[inline]
    pub fn stub_data(&self, stub: u32) -> &StubData {
        self.data.get(stub_table::place_of(stub))
    }

    #[inline]
    pub fn node(&self, node: u32) -> &Node {
        if is_stub(node) { &self.stub_data(node).node } else { &self.records[node].node }
    }

    /// Where a dead node keeps its place in the graveyard.
    #[inline]
    pub fn grave_number(&self, node: u32) -> &Field {
        if is_stub(node) { &self.stub_data(node).threshold } else { &self.records[node].assumptions }
    }

    #[inline]
    pub fn grave(&self, node: u32) -> &Grave {
        &self.graveyard.graves[self.grave_number(node).get() as usize]
    }

    /// The address of an offset in the code space.
    #[inline]
    pub fn address(&self, place: usize) -> usize {
        self.space.code().start + place
    }

    #[inline]
    pub fn place(&self, address: usize) -> u32 {
        address.wrapping_sub(self.address(0)) as u32
    }

    #[inline]
    pub fn entry(&self, node: u32) -> usize {
        if is_stub(node) { self.stub_data(node).entry() } else { self.address(self.records[node].entry()) }
    }

    #[inline]
    pub fn placement(&self, index: u32) -> Placement {
        self.records[index].placement(self.address(0))
    }

    #[inline(always)]
    pub fn resolve(&self, target: &Target<'_>) -> Result<Resolved> {
        let node = match *target {
            Target::Own(_) => return Err(Error::argument("a stub cannot lead to a position in itself")),
            Target::Data(_) => {
                return Err(Error::argument("only a fixed reference to data can lead to a block's data"));
            }
            Target::Address(address) => return Ok(Resolved { address, node: NONE }),
            Target::Symbol(library, name) => return resolve_symbol(library, name),
            Target::Stub(id) => self.stub(id)?,
            Target::Block(id) => self.block(id)?,
        };
        if self.node(node).life() == Life::Dead {
            let id = self.records.id(node);
            return Err(ErrorKind::Invalidated(format!("block {id:#x} has been invalidated")).into());
        }
        Ok(Resolved { address: self.entry(node) as u64, node })
    }

    /// Gives their place, or `NONE` if there are none.
    #[inline]
    pub fn keep_notes(&mut self, NoteWriter { words, .. }: &NoteWriter) -> Result<u32> {
        if words.is_empty() {
            return Ok(NONE);
        }
        let room = self.allocate_data(Section::Notes, size_of_val(&**words), 4)?;
        // SAFETY: the room is new, aligned, and of this size.
        unsafe { (room.start as *mut u32).copy_from_nonoverlapping(words.as_ptr(), words.len()) };
        Ok(self.data.place(room.start))
    }

    #[inline]
    pub fn free_notes(&mut self, notes: u32) {
        if notes != NONE {
            self.free_data(Section::Notes, self.data.extent(notes));
        }
    }

    /// Makes every thread see the patches so far.
    #[inline]
    pub fn synchronise(&self) {
        self.patcher.synchronise(&self.space);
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
    Ok(Resolved { address: entry.address, node: NONE })
}
