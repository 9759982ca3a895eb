//! Finding sections and symbols by name, through tables that are made at the first need.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use object::elf;

use super::{Image, Section, Symbol, SymbolKind};

/// Numbers of items, by their names.
#[derive(Clone)]
pub struct NameIndex {
    hasher: RandomState,
    numbers: HashTable<u32>,
}

impl NameIndex {
    /// Of the `numbers` that have one name, the first is kept.
    fn new<'a>(numbers: impl Iterator<Item = usize>, name_of: impl Fn(u32) -> &'a [u8]) -> Box<Self> {
        let mut index = Box::new(Self { hasher: RandomState::default(), numbers: HashTable::new() });
        let hash = |&number: &u32| index.hasher.hash_one(name_of(number));
        for number in numbers.map(|number| number as u32) {
            index
                .numbers
                .entry(hash(&number), |&other| name_of(other) == name_of(number), hash)
                .or_insert(number);
        }
        index
    }

    fn find<'a>(&self, name: &[u8], name_of: impl Fn(u32) -> &'a [u8]) -> Option<usize> {
        self.numbers
            .find(self.hasher.hash_one(name), |&number| name_of(number) == name)
            .map(|&it| it as usize)
    }
}

impl Image {
    /// The first section of this name.
    pub fn section(&self, name: impl AsRef<[u8]>) -> Option<&Section> {
        let name_of = |number: u32| self.name(self.sections[number as usize].name).to_bytes();
        let index = self.sections_by_name.get_or_init(|| NameIndex::new(0..self.sections.len(), name_of));
        index.find(name.as_ref(), name_of).map(|number| &self.sections[number])
    }

    /// The symbol of this name that lies in the image; a global one, if there are several.
    pub fn symbol(&self, name: impl AsRef<[u8]>) -> Option<&Symbol> {
        let name_of = |number: u32| self.name(self.symbols[number as usize].name).to_bytes();
        let placed = |is_local: bool| {
            (0..self.symbols.len()).filter(move |&number| {
                let symbol = &self.symbols[number];
                symbol.kind == SymbolKind::Placed && (symbol.binding() == elf::STB_LOCAL) == is_local
            })
        };
        let index =
            self.symbols_by_name.get_or_init(|| NameIndex::new(placed(false).chain(placed(true)), name_of));
        index.find(name.as_ref(), name_of).map(|number| &self.symbols[number])
    }
}
