//! Where a reference leads.

use super::{AtomId, NameId};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Target {
    pub base: Base,
    pub offset: i64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Base {
    Absolute,
    Name(NameId),
    Atom(AtomId),
    /// In a draft: whichever atom holds that offset in the section.
    Section(u32),
    /// In a draft: the atom that holds the label, even if the offset leads out of it.
    Label {
        section: u32,
        at: u32,
    },
}

impl Target {
    pub fn absolute(address: u64) -> Self {
        Self { base: Base::Absolute, offset: address as i64 }
    }

    pub fn in_section(section: u32, offset: u64) -> Self {
        Self { base: Base::Section(section), offset: offset as i64 }
    }

    pub fn label(section: u32, at: u64) -> Self {
        at.try_into()
            .map_or(Self::in_section(section, at), |at| Self { base: Base::Label { section, at }, offset: 0 })
    }

    /// The same place, taken to belong to the atom that holds it.
    pub fn exactly(self) -> Self {
        if let Base::Section(section) = self.base { Self::label(section, self.offset as u64) } else { self }
    }

    pub fn plus(self, addend: i64) -> Self {
        Self { offset: self.offset.wrapping_add(addend), ..self }
    }

    pub fn in_atom(self) -> Option<(AtomId, i64)> {
        if let Base::Atom(atom) = self.base { Some((atom, self.offset)) } else { None }
    }

    /// The place in a section that decides which atom is meant, and the distance from there.
    pub fn anchor(self) -> Option<(u32, u64, i64)> {
        match self.base {
            Base::Section(section) => Some((section, self.offset.max(0) as u64, self.offset.min(0))),
            Base::Label { section, at } => Some((section, at.into(), self.offset)),
            _ => None,
        }
    }
}
