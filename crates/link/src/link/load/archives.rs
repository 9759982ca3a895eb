//! Loading archive members on demand.
//!
//! All the archives of a link form one group: any of them serves any input. GNU ld goes round a group again and
//! again, and at each archive sweeps the index again and again, loading each member that defines a missing symbol.
//! The order decides which definition wins and which constructors run first, so the same order is produced here. To
//! do so in linear time, each index entry of a missing symbol is queued for the moment when ld would reach it.

use std::cmp::{Ordering, Reverse};
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};
use std::hash::BuildHasher;

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use jitcore_base::error::Result;
use object::elf;

use super::Inputs;
use crate::arch::Arch;
use crate::input::{Archive, Home, IndexEntry, Object, Opened, without_default_version};
use crate::link::symbols::{Binding, Strength};
use crate::symbols::{Name, SymbolId};

/// Working memory for each entry of an index, and for each archive.
const INDEX_ENTRY_BYTES: usize = 128;
const ARCHIVE_BYTES: usize = 256;

/// A link's archives.
#[derive(Default)]
pub struct Group<'a> {
    archives: Vec<(&'a Archive<'a>, Opened)>,
    /// The entries of all their indexes, in order.
    offers: Vec<Offer<'a>>,
    /// Each name's last offer, after half of the name's hash.
    last_offers: HashTable<(u32, u32)>,
    queue: BinaryHeap<Reverse<(Moment, SymbolId)>>,
    now: Moment,
    /// How many of the link's wanted symbols have been looked up.
    looked_up: usize,
    loaded: HashTable<Member>,
    /// Members that were read for a common symbol and not loaded, with the variables that they initialise.
    passed_over: BTreeMap<Member, (Object<'a>, BTreeSet<&'a [u8]>)>,
}

/// An archive's number, and the member's place in it.
type Member = (u32, u64);

/// An entry of an archive's index.
#[derive(Clone, Copy)]
struct Offer<'a> {
    entry: &'a IndexEntry<'a>,
    archive: u32,
    /// The previous offer of the same name, or `NO_OFFER`.
    previous: u32,
}

const NO_OFFER: u32 = u32::MAX;

/// A point in ld's search. Round 0 is the one in which it meets the inputs.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Moment {
    round: u32,
    archive: u32,
    sweep: u32,
    offer: u32,
}

impl Moment {
    /// When ld next comes to `offer`, which is in `archive`.
    fn next_at(self, archive: u32, offer: u32) -> Self {
        match archive.cmp(&self.archive) {
            Ordering::Equal => Self { sweep: self.sweep + u32::from(offer < self.offer), offer, ..self },
            Ordering::Greater => Self { round: self.round, archive, sweep: 0, offer },
            Ordering::Less => Self { round: self.round + 1, archive, sweep: 0, offer },
        }
    }
}

/// The table takes bits from both ends of a hash.
fn widened(half_hash: u32) -> u64 {
    u64::from(half_hash) << 32 | u64::from(half_hash)
}

/// An archive member that gives a common variable its value is loaded too.
fn is_wanted(binding: &Binding) -> bool {
    binding.strength == Strength::Common || binding.strength == Strength::None && binding.required
}

impl<'a> Group<'a> {
    #[inline]
    fn add_offer(&mut self, name: Name<'_>, entry: &'a IndexEntry<'a>, archive: u32) -> u32 {
        let (half_hash, offer) = (name.hash as u32, self.offers.len() as u32);
        let is_same = |&(hash, last): &_| hash == half_hash && name.is(self.offers[last as usize].entry.name);
        let previous = match self.last_offers.entry(widened(half_hash), is_same, |&(hash, _)| widened(hash)) {
            Entry::Occupied(mut known) => std::mem::replace(&mut known.get_mut().1, offer),
            Entry::Vacant(free) => {
                free.insert((half_hash, offer));
                NO_OFFER
            }
        };
        self.offers.push(Offer { entry, archive, previous });
        offer
    }

    #[inline]
    fn queue_offers_of(&mut self, name: Name<'_>, id: SymbolId) {
        let half_hash = name.hash as u32;
        let is_same = |&(hash, last): &_| hash == half_hash && name.is(self.offers[last as usize].entry.name);
        let mut offer =
            self.last_offers.find(widened(half_hash), is_same).map_or(NO_OFFER, |&(_, last)| last);
        while let Some(&Offer { archive, previous, .. }) = self.offers.get(offer as usize) {
            self.queue.push(Reverse((self.now.next_at(archive, offer), id)));
            offer = previous;
        }
    }
}

impl<'a, A: Arch> Inputs<'a, A> {
    pub fn add_archive(&mut self, archive: &'a Archive<'a>) -> Result<()> {
        self.room.take(ARCHIVE_BYTES + archive.index.len() * INDEX_ENTRY_BYTES)?;
        let mut group = self.archives.take().unwrap_or_default();
        let number = group.archives.len() as u32;
        // Each wanted symbol is looked up once, in the first archive and any that have joined it. An archive that
        // comes later looks up its own names instead.
        let is_later = number > 0;
        if is_later {
            self.queue_newly_wanted(&mut group);
        }
        group.archives.push((archive, Opened::default()));
        group.offers.reserve(archive.index.len());
        group.last_offers.reserve(archive.index.len(), |&(hash, _)| widened(hash));
        for entry in &archive.index {
            let name = Name::new(entry.name);
            let offer = group.add_offer(name, entry, number);
            if is_later
                && let Some(id) = self.symbols.table.id(name)
                && is_wanted(&self.symbols.bindings[id as usize])
            {
                group.queue.push(Reverse((group.now.next_at(number, offer), id)));
            }
        }
        self.load_members(&mut group, 0)?;
        group.now = Moment { archive: number + 1, ..Moment::default() };
        self.archives = Some(group);
        Ok(())
    }

    /// Loads what is wanted up to the end of `last_round`.
    pub(super) fn load_members(&mut self, group: &mut Group<'a>, last_round: u32) -> Result<()> {
        loop {
            self.queue_newly_wanted(group);
            let next = group.queue.peek().filter(|Reverse((moment, _))| moment.round <= last_round);
            let Some(&Reverse((moment, id))) = next else { return Ok(()) };
            group.queue.pop();
            group.now = moment;
            if is_wanted(&self.symbols.bindings[id as usize]) {
                self.load_member_for(group, id, group.offers[moment.offer as usize])?;
            }
        }
    }

    fn queue_newly_wanted(&self, group: &mut Group<'a>) {
        for &id in &self.wanted[group.looked_up..] {
            if is_wanted(&self.symbols.bindings[id as usize]) {
                group.queue_offers_of(self.symbols.name(id), id);
            }
        }
        group.looked_up = self.wanted.len();
    }

    fn load_member_for(&mut self, group: &mut Group<'a>, id: SymbolId, offer: Offer<'a>) -> Result<()> {
        let member = (offer.archive, offer.entry.member);
        let hash = |member: &Member| foldhash::fast::FixedState::default().hash_one(member);
        if group.loaded.find(hash(&member), |&loaded| loaded == member).is_some() {
            return Ok(());
        }
        let (archive, opened) = &mut group.archives[offer.archive as usize];
        let (object, variables) = match group.passed_over.remove(&member) {
            Some((object, variables)) => (Some(object), Some(variables)),
            None => (archive.member(self.arena, offer.entry.member, opened)?, None),
        };
        let Some(object) = object else { return Ok(()) };
        if self.symbols.bindings[id as usize].strength == Strength::Common {
            let variables = variables.map_or_else(|| self.initialised_variables(&object), Ok)?;
            if !variables.contains(offer.entry.name) {
                group.passed_over.insert(member, (object, variables));
                return Ok(());
            }
        }
        group.loaded.insert_unique(hash(&member), member, hash);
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
                variables.insert(without_default_version(object.symbol_name(symbol)?));
            }
        }
        Ok(variables)
    }
}
