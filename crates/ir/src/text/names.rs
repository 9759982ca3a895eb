//! Tables of names, which may be used before they are defined.

use std::borrow::Cow;
use std::fmt;
use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use jitcore_base::text::printable;

use super::cursor::unescape;
use crate::{Error, Result};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Name<'a> {
    Number(u32),
    /// As it is written, without quotes.
    Text(&'a [u8]),
}

impl fmt::Display for Name<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => write!(f, "{number}"),
            Self::Text(text) => f.write_str(&printable(text)),
        }
    }
}

pub struct Entry<'a, T> {
    pub name: Name<'a>,
    pub item: T,
    pub is_defined: bool,
    /// Of its first mention.
    offset: u32,
}

pub struct Names<'a, T> {
    pub entries: Vec<Entry<'a, T>>,
    /// Each entry's hash and number.
    table: HashTable<(u32, u32)>,
    hasher: RandomState,
}

impl<T> Default for Names<'_, T> {
    fn default() -> Self {
        Self { entries: Vec::new(), table: HashTable::new(), hasher: RandomState::default() }
    }
}

/// Two spellings of a name differ only if one has an escape.
#[inline]
fn meaning(text: &[u8]) -> Cow<'_, [u8]> {
    if !text.iter().fold(false, |found, &byte| found | (byte == b'\\')) {
        return text.into();
    }
    let mut bytes = Vec::new();
    unescape(text, &mut bytes);
    bytes.into()
}

impl<'a, T> Names<'a, T> {
    /// The number of the name's entry. `new` makes the item at the first mention.
    #[inline]
    pub fn mention(&mut self, name: Name<'a>, offset: u32, new: impl FnOnce() -> T) -> usize {
        let hash = match name {
            Name::Number(number) => self.hasher.hash_one(number),
            Name::Text(text) => self.hasher.hash_one(&*meaning(text)),
        } as u32;
        let widen = |hash: u32| u64::from(hash) << 32 | u64::from(hash);
        let is_it = |&(other_hash, index): &(u32, u32)| {
            other_hash == hash
                && match (self.entries[index as usize].name, name) {
                    (Name::Text(a), Name::Text(b)) => a == b || meaning(a) == meaning(b),
                    (a, b) => a == b,
                }
        };
        if let Some(&(_, index)) = self.table.find(widen(hash), is_it) {
            return index as usize;
        }
        self.table.insert_unique(widen(hash), (hash, self.entries.len() as u32), |entry| widen(entry.0));
        self.entries.push(Entry { name, item: new(), is_defined: false, offset });
        self.entries.len() - 1
    }

    #[inline]
    pub fn item(&mut self, name: Name<'a>, offset: u32, new: impl FnOnce() -> T) -> &mut T {
        let index = self.mention(name, offset, new);
        &mut self.entries[index].item
    }

    /// As `item`, for the one place that defines the name.
    #[inline]
    pub fn define(&mut self, name: Name<'a>, offset: u32, new: impl FnOnce() -> T) -> Result<&mut T> {
        let index = self.mention(name, offset, new);
        let entry = &mut self.entries[index];
        if std::mem::replace(&mut entry.is_defined, true) {
            return Err(Error::invalid(format_args!("redefinition of '{name}'")).at(offset));
        }
        Ok(&mut entry.item)
    }

    pub fn footprint(&self) -> usize {
        self.entries.len() * (size_of::<Entry<T>>() + 2 * size_of::<(u32, u32)>())
    }

    pub fn check_defined(&self, noun: &str, sigil: &str) -> Result<()> {
        self.entries.iter().find(|entry| !entry.is_defined).map_or(Ok(()), |entry| {
            Err(Error::invalid(format_args!("use of undefined {noun} '{sigil}{}'", entry.name))
                .at(entry.offset))
        })
    }

    /// Clearing costs as much as the table is large, so one that a large function left is dropped.
    pub fn clear(&mut self) {
        if self.table.capacity() > 1024.max(16 * self.entries.len()) {
            self.table = HashTable::new();
        }
        self.table.clear();
        self.entries.clear();
    }
}
