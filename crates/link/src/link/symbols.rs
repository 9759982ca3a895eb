//! The symbols of a link: where each comes from, and what relocations ask of it.

use bumpalo::Bump;
use bumpalo::collections::Vec;

use super::parts::Part;
use crate::arch::Needs;
use crate::symbols::{Name, SymbolId, SymbolTable};

pub struct Symbols<'a> {
    /// Names, and what lookups need. It becomes the library's.
    pub table: SymbolTable,
    /// What only the link needs, in step with the table.
    pub bindings: Vec<'a, Binding>,
}

#[derive(Clone, Copy)]
pub struct Binding {
    pub origin: Origin,
    /// The unit that defines it.
    pub unit: u32,
    pub needs: Needs,
    /// The offset of its first linkage entry.
    pub linkage: u32,
    pub strength: Strength,
    /// Some reference is not weak.
    pub required: bool,
    /// Some reference or definition has `STV_PROTECTED`.
    pub protected: bool,
    /// `STT_GNU_IFUNC`: the definition is a function that chooses the address.
    pub indirect: bool,
}

/// Stands for the unit of a symbol that the host imported.
pub const IMPORTED: u32 = u32::MAX;

/// Where a symbol lies.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Origin {
    Undefined,
    /// In a section of the defining unit.
    Section {
        section: u32,
        offset: u64,
    },
    /// In no section: the linker defined it, or gave it room.
    Part {
        part: Part,
        offset: u64,
    },
    /// A common variable that has no room yet.
    Common {
        align: u64,
    },
    /// Absolute symbols, imports and everything outside the library.
    Absolute {
        address: u64,
    },
    /// A thread-local variable outside the library, by the environment's token for it.
    OutsideThread {
        token: u64,
    },
}

/// A stronger definition replaces a weaker one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Strength {
    None,
    Weak,
    Common,
    Strong,
}

impl Binding {
    pub const UNDEFINED: Self = Self {
        origin: Origin::Undefined,
        unit: 0,
        needs: Needs::empty(),
        linkage: 0,
        strength: Strength::None,
        required: false,
        protected: false,
        indirect: false,
    };
}

impl<'a> Symbols<'a> {
    #[inline(always)]
    pub fn with_capacity(arena: &'a Bump, symbols: usize, name_bytes: usize) -> Self {
        Self {
            table: SymbolTable::with_capacity(symbols, name_bytes),
            bindings: Vec::with_capacity_in(symbols, arena),
        }
    }

    #[inline(always)]
    pub fn name(&self, id: SymbolId) -> Name<'_> {
        self.table.hashed_name(id)
    }

    #[inline]
    pub fn intern(&mut self, name: &[u8]) -> SymbolId {
        let id = self.table.add(1, name.len() + 1, |names| names.intern(name, name.len()));
        self.bind_new_names();
        id.expect("there was room")
    }

    /// Brings the bindings back in step with the table.
    #[inline(always)]
    pub fn bind_new_names(&mut self) {
        self.bindings.resize(self.table.entries.len(), Binding::UNDEFINED);
    }

    /// Adds a symbol that no name finds.
    pub fn push_anonymous(&mut self, binding: Binding, size: u64) -> SymbolId {
        let id = self.table.push_anonymous();
        self.table.entries[id as usize].size = size;
        self.bindings.push(binding);
        id
    }
}
