//! Roots, in terms that do not depend on the format.

use smallvec::SmallVec;

use super::llvm::{Location, LocationKind, Statepoint};
use super::wasmtime::{self, SLOT_BYTES};

/// In place of a DWARF number: the stack pointer of a Wasmtime frame, on whichever CPU.
pub const STACK_POINTER: u16 = u16::MAX;

const POINTER_BYTES: u16 = 8;

/// Where a root is kept. Registers have their DWARF numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    /// In a register.
    Register(u16),
    /// In the frame.
    Memory {
        /// The register that the address is measured from, or [`STACK_POINTER`].
        register: u16,
        /// In bytes.
        offset: i64,
    },
}

/// What a root holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RootKind {
    /// A reference to an object, or null.
    Reference,
    /// A pointer that keeps its distance from its base when the object moves.
    Derived,
    /// The start of an alloca that holds references. LLVM does not record its size.
    Alloca,
}

/// One value that a collector must know about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Root {
    /// Where it is.
    pub place: Place,
    /// What it holds.
    pub kind: RootKind,
    /// Where its base is: `place` itself, unless it is derived.
    pub base: Place,
    /// In bytes: 4 or 8.
    pub width: u8,
}

/// A safepoint's roots, sorted by place, with each place once. Up to 32 take no allocation.
pub type Roots = SmallVec<[Root; 32]>;

impl Root {
    #[inline]
    fn standing_alone(place: Place, kind: RootKind, width: u8) -> Self {
        Self { place, kind, base: place, width }
    }
}

#[inline]
pub(super) fn of_bitmap(record: wasmtime::Record<'_>, roots: &mut Roots) {
    for offset in record.offsets() {
        let place = Place::Memory { register: STACK_POINTER, offset: offset.into() };
        roots.push(Root::standing_alone(place, RootKind::Reference, SLOT_BYTES as u8));
    }
}

/// A vector gives a root for each lane. Constants and addresses of allocas never move, and give none.
#[inline]
pub(super) fn of_statepoint(statepoint: Statepoint<'_>, roots: &mut Roots) {
    for (base, derived) in statepoint.pairs().filter(|(base, _)| base.is_stored()) {
        let width = base.size.min(POINTER_BYTES) as u8;
        for index in 0..lanes(base) {
            roots.push(Root::standing_alone(lane(base, index), RootKind::Reference, width));
        }
        if derived.is_stored() && derived != base {
            for index in 0..lanes(derived) {
                let base = lane(base, index.min(lanes(base) - 1));
                roots.push(Root { place: lane(derived, index), kind: RootKind::Derived, base, width });
            }
        }
    }
    for alloca in statepoint.allocas.iter() {
        roots.push(Root::standing_alone(lane(alloca, 0), RootKind::Alloca, POINTER_BYTES as u8));
    }
    // A place that is a base in any pair sorts first as a reference, and stays one.
    roots.sort_unstable();
    roots.dedup_by_key(|root| root.place);
}

#[inline]
fn lanes(location: Location) -> u16 {
    location.size.div_ceil(POINTER_BYTES)
}

#[inline]
fn lane(Location { kind, register, value, .. }: Location, index: u16) -> Place {
    match kind {
        LocationKind::Register => Place::Register(register),
        _ => Place::Memory { register, offset: value + i64::from(index * POINTER_BYTES) },
    }
}
