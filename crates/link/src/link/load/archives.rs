//! Loading archive members on demand.
//!
//! GNU ld sweeps an archive's index again and again, loading each member that defines a missing symbol. The order
//! decides which constructors run first, so the same order is produced here, with a queue instead of sweeps.
//! All the archives of a link form one group: any of them serves any input.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};

use bumpalo::Bump;
use hashbrown::HashTable;
use jitcore_base::error::Result;
use object::elf;

use super::Inputs;
use super::resolve::without_default_version;
use crate::arch::Arch;
use crate::input::{Archive, Home, IndexEntry, Object, Opened};
use crate::link::symbols::Strength;
use crate::symbols::{Name, SymbolId};

/// Working memory for each entry of an index.
const INDEX_ENTRY_BYTES: usize = 96;

pub struct LazyArchive<'a> {
    archive: &'a Archive<'a>,
    /// Each name's first place in the index.
    first_entry: HashTable<(&'a [u8], u32), &'a Bump>,
    /// Every name with its place, sorted. It is made once a first place has not given a definition.
    all_entries: Vec<(&'a [u8], u32)>,
    loaded_members: HashTable<u64, &'a Bump>,
    /// Members that were read for a common symbol and not loaded, with the variables that they initialise.
    passed_over: BTreeMap<u64, (Object<'a>, BTreeSet<&'a [u8]>)>,
    opened: Opened,
    /// How many of the link's wanted symbols it has been asked for.
    asked: usize,
}

impl LazyArchive<'_> {
    /// The next place in the index that has the same name.
    #[cold]
    fn next_entry(&mut self, position: u32) -> Option<u32> {
        let index = &self.archive.index;
        if self.all_entries.is_empty() {
            self.all_entries = index.iter().map(|entry| entry.name).zip(0..).collect();
            self.all_entries.sort_unstable();
        }
        let name = index[position as usize].name;
        let next =
            self.all_entries.get(self.all_entries.partition_point(|&entry| entry <= (name, position)))?;
        (next.0 == name).then_some(next.1)
    }
}

impl<'a, A: Arch> Inputs<'a, A> {
    pub fn add_archive(&mut self, archive: &'a Archive<'a>) -> Result<()> {
        self.room.take(archive.index.len() * INDEX_ENTRY_BYTES)?;
        let mut first_entry = HashTable::with_capacity_in(archive.index.len(), self.arena);
        let has_versions = archive.may_have_versions();
        for (position, entry) in archive.index.iter().enumerate() {
            let name = Name::new(if has_versions { without_default_version(entry.name) } else { entry.name });
            if first_entry.find(name.hash, |&(known, _)| name.is(known)).is_none() {
                first_entry.insert_unique(name.hash, (name.bytes, position as u32), |&(known, _)| {
                    Name::new(known).hash
                });
            }
        }
        let mut lazy = LazyArchive {
            archive,
            first_entry,
            all_entries: Vec::new(),
            loaded_members: HashTable::new_in(self.arena),
            passed_over: BTreeMap::new(),
            opened: Opened::default(),
            asked: 0,
        };
        self.load_members(&mut lazy)?;
        self.archives.push(lazy);
        Ok(())
    }

    /// Goes round the archives until none has anything more to give.
    pub(super) fn revisit_archives(&mut self) -> Result<()> {
        let mut archives = std::mem::take(&mut self.archives);
        while archives.iter().any(|lazy| lazy.asked < self.wanted.len()) {
            archives.iter_mut().try_for_each(|lazy| self.load_members(lazy))?;
        }
        Ok(())
    }

    fn load_members(&mut self, lazy: &mut LazyArchive<'a>) -> Result<()> {
        let mut queue = BinaryHeap::new();
        // The sweep, and the position in it, that ld would have reached.
        let (mut sweep, mut position) = (0u32, 0u32);
        loop {
            for &id in &self.wanted[lazy.asked..] {
                let name = self.symbols.name(id);
                let found = lazy.first_entry.find(name.hash, |&(known, _)| name.is(known));
                if let Some(&(_, entry)) = found {
                    queue.push(Reverse((
                        u64::from(sweep + u32::from(entry < position)) << 32 | u64::from(entry),
                        id,
                    )));
                }
            }
            lazy.asked = self.wanted.len();
            let Some(Reverse((key, id))) = queue.pop() else { return Ok(()) };
            (sweep, position) = ((key >> 32) as u32, key as u32);
            self.load_member_for(lazy, id, lazy.archive.index[position as usize])?;
            // An index also lists common symbols, and the member that gives one its value may come later.
            if self.symbols.bindings[id as usize].strength == Strength::Common
                && let Some(next) = lazy.next_entry(position)
            {
                queue.push(Reverse((u64::from(sweep) << 32 | u64::from(next), id)));
            }
        }
    }

    fn load_member_for(
        &mut self,
        lazy: &mut LazyArchive<'a>,
        id: SymbolId,
        entry: IndexEntry<'a>,
    ) -> Result<()> {
        let strength = self.symbols.bindings[id as usize].strength;
        let hash = |member: &u64| Name::new(&member.to_le_bytes()).hash;
        if !matches!(strength, Strength::None | Strength::Common)
            || lazy.loaded_members.find(hash(&entry.member), |&loaded| loaded == entry.member).is_some()
        {
            return Ok(());
        }
        let (object, variables) = match lazy.passed_over.remove(&entry.member) {
            Some((object, variables)) => (Some(object), Some(variables)),
            None => (lazy.archive.member(self.arena, entry.member, &mut lazy.opened)?, None),
        };
        let Some(object) = object else { return Ok(()) };
        if strength == Strength::Common {
            let variables = variables.map_or_else(|| self.initialised_variables(&object), Ok)?;
            if !variables.contains(entry.name) {
                lazy.passed_over.insert(entry.member, (object, variables));
                return Ok(());
            }
        }
        lazy.loaded_members.insert_unique(hash(&entry.member), entry.member, hash);
        self.add_object(&object)
    }

    /// The variables of which `object` has a real definition, as opposed to another common one.
    #[cold]
    fn initialised_variables(&mut self, object: &Object<'a>) -> Result<BTreeSet<&'a [u8]>> {
        self.room.take(object.symbols.len() * INDEX_ENTRY_BYTES)?;
        let mut variables = BTreeSet::new();
        for (index, symbol) in object.symbols.iter().enumerate().skip(object.first_global) {
            let is_variable = symbol.st_bind() == elf::STB_GLOBAL && symbol.st_type() != elf::STT_FUNC;
            if is_variable && matches!(object.home(index, symbol)?, Home::Section(_)) {
                variables.insert(object.symbol_name(symbol)?);
            }
        }
        Ok(variables)
    }
}
