//! One object or code buffer, in a form that does not depend on where anything lies.
//!
//! A *unit* is divided into *atoms*: functions, variables and nameless constants. An atom is a run of *lines*. A
//! line's *shape* is its bytes without the operands that hold addresses, and its *references* say where those lead.
//!
//! A reader describes its input as a [`Draft`]. Then `carve` finds the atoms that symbols define, `lines` decodes
//! the code, `tables` finds distances that have lost their relocations, `pieces` divides the nameless data, `layouts`
//! records any order that counts, `margins` decides which data each address belongs to, and `identity` gives each
//! atom a key to be matched by.

mod carve;
mod draft;
mod finish;
mod identity;
mod layouts;
mod lines;
mod margins;
mod pieces;
mod stems;
mod tables;
mod target;
mod texts;

use std::borrow::Cow;
use std::hash::{BuildHasher, Hash};
use std::ops::Range;
use std::sync::OnceLock;

use foldhash::HashMap;

pub use self::draft::{
    Anchors, Attachment, Content, Definition, Draft, Linkage, Order, Origin, Section, Site, Stub,
};
pub use self::margins::Readings;
use self::stems::without_serial_number;
pub use self::stems::{Precision, without_made_up_parts};
pub use self::target::{Base, Target};
pub use self::texts::is_text;
use super::cpu::{Cpu, Form};

/// The largest gap that is taken for alignment.
pub const PADDING: u64 = 64;

pub type AtomId = u32;
pub type NameId = u32;

pub struct Unit<'a> {
    pub cpu: Cpu,
    /// A buffer at its final address, rather than an object.
    pub is_placed: bool,
    /// A buffer or a linked file, whose sections a linker will not move apart.
    pub is_laid_out: bool,
    pub names: Vec<Cow<'a, [u8]>>,
    /// See [`Draft::linkages`].
    linkages: Vec<Option<Linkage>>,
    pub sections: Vec<Section<'a>>,
    /// A digest of the order of its functions.
    pub code_order: u64,
    pub atoms: Vec<Atom>,
    /// The section, start and id of each atom that has a size, in order.
    starts: Vec<(u32, u64, AtomId)>,
    lines: Vec<Line>,
    shapes: Vec<u8>,
    references: Vec<Reference>,
    /// See [`Unit::count_of_text`].
    texts: OnceLock<HashMap<Box<[u8]>, u32>>,
}

#[derive(Clone)]
pub struct Atom {
    /// Its symbol, or else its section's name.
    pub name: NameId,
    /// Whether that name has the number of an unnamed type in it, and so says nothing.
    pub is_numbered: bool,
    /// See [`Definition::properties`].
    properties: NameId,
    pub section: u32,
    pub start: u64,
    pub size: u64,
    pub is_code: bool,
    /// Whether no symbol gives its size, so that padding may be part of it.
    pub is_piece: bool,
    /// Whether references to it are compared by what it holds.
    pub is_constant: bool,
    /// Whether only this object can refer to it.
    pub is_local: bool,
    /// Whether its address is taken, so that any of it may be read.
    pub is_addressed: bool,
    /// Whether one load or store of a word or less covers it.
    pub is_scalar: bool,
    pub identity: Identity,
    /// A function's cold part.
    pub cold: Option<AtomId>,
    pub lines: Range<u32>,
    /// How many of those are instructions.
    pub instructions: u32,
    /// Equal in atoms that may stand for each other. It only guides matching and alignment.
    pub digest: u64,
    /// A digest of the names of a static's users, which tells it from others of its name.
    pub users: u64,
}

/// How an atom finds its partner on the other side.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Identity {
    Named,
    /// Its name is missing or has a serial number, so it goes by its first user.
    Unnamed,
    /// It has none, and is compared only through what refers to it.
    None,
    /// It is compared as a part of this function.
    ColdPartOf(AtomId),
}

/// Lines take most of a unit's memory, so they are packed.
#[derive(Clone, Copy)]
#[repr(C, packed)]
struct Line {
    /// From the start of the atom.
    offset: u32,
    shape_start: u32,
    first_reference: u32,
    form: Form,
}

#[derive(Clone, Copy)]
pub struct Reference {
    /// The operand's offset in the atom.
    pub at: u32,
    /// The size of the operand that was left out of the shape.
    pub size: u8,
    /// How many bytes are accessed at the target, if that is known.
    pub width: u8,
    /// The relocation's kind.
    pub kind: Option<u32>,
    /// Whether it goes straight to a place in this object, which an assembler may do with or without a relocation.
    pub is_direct: bool,
    pub aim: Aim,
    pub target: Target,
}

/// How sure it is that a reference means the atom that it names.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Aim {
    Exact,
    /// Its neighbours' uses point to this atom.
    Likely,
    /// It is only a place in a section, and may belong to a neighbour.
    Loose,
    /// It is as loose, but gives only the page. Another instruction gives the whole address.
    Page,
}

impl Unit<'_> {
    #[inline]
    pub fn name(&self, name: NameId) -> &[u8] {
        &self.names[name as usize]
    }

    /// How the object declares a name that it does not define.
    pub fn linkage(&self, name: NameId) -> Option<Linkage> {
        *self.linkages.get(name as usize)?
    }

    #[inline]
    pub fn atom(&self, atom: AtomId) -> &Atom {
        &self.atoms[atom as usize]
    }

    /// Whether it is a program or a shared library.
    pub fn is_linked(&self) -> bool {
        self.is_laid_out && !self.is_placed
    }

    pub fn line_count(&self) -> usize {
        self.lines.len()
    }

    pub fn section_of(&self, atom: &Atom) -> &Section<'_> {
        &self.sections[atom.section as usize]
    }

    /// An atom, then its cold part.
    pub fn parts(&self, atom: AtomId) -> impl Iterator<Item = AtomId> + use<> {
        [atom].into_iter().chain(self.atom(atom).cold)
    }

    /// Empty for zero-filled data.
    pub fn bytes(&self, atom: &Atom) -> &[u8] {
        self.section_of(atom).slice(atom.start, atom.size)
    }

    #[inline]
    pub fn form(&self, line: u32) -> Form {
        self.lines[line as usize].form
    }

    #[inline]
    pub fn offset(&self, line: u32) -> u32 {
        self.lines[line as usize].offset
    }

    #[inline]
    pub fn line_bytes(&self, atom: &Atom, line: u32) -> &[u8] {
        let bytes = self.bytes(atom);
        let end = if line + 1 < atom.lines.end { self.offset(line + 1) as usize } else { bytes.len() };
        &bytes[self.offset(line) as usize..end]
    }

    /// The line that holds `offset` of an atom that has bytes.
    pub fn line_at(&self, atom: &Atom, offset: u32) -> u32 {
        let lines = self.lines_of(atom);
        atom.lines.start + lines.partition_point(|line| line.offset <= offset).saturating_sub(1) as u32
    }

    #[inline]
    pub fn shape(&self, lines: Range<u32>) -> &[u8] {
        let start = |line: u32| {
            self.lines.get(line as usize).map_or(self.shapes.len(), |line| line.shape_start as usize)
        };
        &self.shapes[start(lines.start)..start(lines.end)]
    }

    #[inline]
    pub fn references(&self, lines: Range<u32>) -> &[Reference] {
        &self.references[self.reference_range(lines)]
    }

    #[inline]
    fn reference_range(&self, lines: Range<u32>) -> Range<usize> {
        let start = |line: u32| {
            self.lines.get(line as usize).map_or(self.references.len(), |line| line.first_reference as usize)
        };
        start(lines.start)..start(lines.end)
    }

    /// Whether two atoms' lines have the same forms and shapes, one for one.
    pub fn has_same_shapes(&self, atom: &Atom, other: &Self, other_atom: &Atom) -> bool {
        fn outline<'u>(unit: &'u Unit<'_>, atom: &Atom) -> impl Iterator<Item = (Form, u32)> + use<'u> {
            let lines = unit.lines_of(atom);
            lines.iter().map(|line| (line.form, line.shape_start - lines[0].shape_start))
        }
        atom.lines.len() == other_atom.lines.len()
            && self.shape(atom.lines.clone()) == other.shape(other_atom.lines.clone())
            && outline(self, atom).eq(outline(other, other_atom))
    }

    /// Whether they have the same shapes, and each line starts where the other's does and has as many references.
    pub fn has_same_layout(&self, atom: &Atom, other: &Self, other_atom: &Atom) -> bool {
        fn layout<'u>(unit: &'u Unit<'_>, atom: &Atom) -> impl Iterator<Item = (Form, [u32; 3])> + use<'u> {
            let lines = unit.lines_of(atom);
            lines.iter().map(|line| {
                let references = line.first_reference - lines[0].first_reference;
                (line.form, [line.offset, line.shape_start - lines[0].shape_start, references])
            })
        }
        (atom.size, atom.lines.len()) == (other_atom.size, other_atom.lines.len())
            && self.shape(atom.lines.clone()) == other.shape(other_atom.lines.clone())
            && layout(self, atom).zip(layout(other, other_atom)).all(|(a, b)| a == b)
    }

    fn lines_of(&self, atom: &Atom) -> &[Line] {
        &self.lines[atom.lines.start as usize..atom.lines.end as usize]
    }

    pub fn address_of(&self, target: Target) -> Option<u64> {
        let start = match target.base {
            Base::Absolute => 0,
            Base::Atom(atom) => self.section_of(self.atom(atom)).address? + self.atom(atom).start,
            _ => return None,
        };
        Some(start.wrapping_add_signed(target.offset))
    }
}

pub fn digest(value: impl Hash) -> u64 {
    foldhash::quality::FixedState::default().hash_one(value)
}

pub fn without_trailing_zeros(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)]
}
