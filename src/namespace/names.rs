//! Which module each name belongs to.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use crate::engine::Map;

/// A module's number. Later modules have higher ones, and none is used twice.
pub type Serial = u64;

/// The lowest prevails.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    /// There are several only where names may be redefined or shadowed.
    Strong(Reverse<Serial>),
    /// A weak definition whose module is linked to the instance that is in use. It keeps that instance in use when the
    /// module that has it is removed.
    Settled(Serial),
    Weak(Serial),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Definer {
    pub rank: Rank,
    /// Among the module's definitions.
    pub index: u32,
}

impl Definer {
    pub fn new(module: Serial, index: usize, is_weak: bool) -> Self {
        Self {
            rank: if is_weak { Rank::Weak(module) } else { Rank::Strong(Reverse(module)) },
            index: index as u32,
        }
    }

    pub fn module(self) -> Serial {
        let (Rank::Strong(Reverse(module)) | Rank::Settled(module) | Rank::Weak(module)) = self.rank;
        module
    }

    fn settled(self) -> Self {
        Self { rank: Rank::Settled(self.module()), ..self }
    }
}

struct Definers {
    first: Definer,
    others: BTreeSet<Definer>,
}

#[derive(Default)]
pub struct Names(Map<Box<[u8]>, Definers>);

impl Names {
    /// The definition that prevails.
    pub fn first(&self, name: &[u8]) -> Option<Definer> {
        self.0.get(name).map(|definers| definers.first)
    }

    /// Whether `module` has a definition that does not prevail.
    pub fn has_other(&self, name: &[u8], module: Serial) -> bool {
        let has = |others: &BTreeSet<Definer>, rank| {
            others.range(Definer { rank, index: 0 }..=Definer { rank, index: u32::MAX }).next().is_some()
        };
        let ranks = [Rank::Strong(Reverse(module)), Rank::Weak(module)];
        self.0.get(name).is_some_and(|definers| ranks.into_iter().any(|rank| has(&definers.others, rank)))
    }

    /// Gives the definition that prevailed before.
    pub fn insert(&mut self, name: &[u8], new: Definer) -> Option<Definer> {
        let Some(Definers { first, others }) = self.0.get_mut(name) else {
            self.0.insert(name.into(), Definers { first: new, others: BTreeSet::new() });
            return None;
        };
        let old = *first;
        *first = old.min(new);
        others.insert(old.max(new));
        Some(old)
    }

    /// `definer` is as it was inserted. Tells whether it prevailed.
    pub fn remove(&mut self, name: &[u8], definer: Definer) -> bool {
        let Some(Definers { first, others }) = self.0.get_mut(name) else { return false };
        if *first != definer && *first != definer.settled() {
            _ = others.remove(&definer) || others.remove(&definer.settled());
            return false;
        }
        match others.pop_first() {
            Some(next) => *first = next,
            None => {
                self.0.remove(name);
                shrink_if_sparse(&mut self.0);
            }
        }
        true
    }

    /// Notes that a weak definition, or the one that it gave way to, is in use.
    pub fn settle(&mut self, name: &[u8], definer: Definer) {
        let Some(Definers { first, others }) = self.0.get_mut(name) else { return };
        if *first == definer {
            *first = definer.settled();
        } else if !matches!(first.rank, Rank::Weak(_)) && others.remove(&definer) {
            self.insert(name, definer.settled());
        }
    }
}

pub fn shrink_if_sparse<K: std::hash::Hash + Eq, V>(map: &mut Map<K, V>) {
    if map.capacity() > 8 * map.len() + 64 {
        map.shrink_to(2 * map.len());
    }
}
