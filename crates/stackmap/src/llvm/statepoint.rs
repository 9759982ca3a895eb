//! A record read as a statepoint. The format has no tag for one, so it is known by its shape:
//!
//! ```text
//! calling convention | flags | N | N deopt values | (base, derived) pairs | one Direct location for each alloca
//! ```

use super::{Location, LocationKind, Locations, Record};

const LARGEST_CALLING_CONVENTION: i64 = 1023;
const ALL_FLAGS: i64 = 3;
/// The bytes in the widest vector of pointers.
const WIDEST_VECTOR: u16 = 2048;

/// The parts of a `gc.statepoint`'s record.
#[derive(Clone, Copy, Debug)]
pub struct Statepoint<'a> {
    /// LLVM's number for the callee's calling convention.
    pub calling_convention: u32,
    /// Bit 0 marks a GC transition, and bit 1 deopt values that are live only on entry.
    pub flags: u32,
    /// The values of the `deopt` bundle.
    pub deopt: Locations<'a>,
    pairs: Locations<'a>,
    /// The addresses of the allocas in `gc-live`.
    pub allocas: Locations<'a>,
}

impl<'a> Record<'a> {
    /// The calling convention, the flags, the deopt values and what follows them.
    #[inline]
    fn statepoint_header(&self) -> Option<(u32, u32, Locations<'a>, Locations<'a>)> {
        let (header, rest) = self.locations().split_at(3)?;
        let mut header = header.iter();
        let mut constant = |largest| {
            let Location { kind, value, .. } = header.next()?;
            (kind == LocationKind::Constant && (0..=largest).contains(&value)).then_some(value as u32)
        };
        let (calling_convention, flags) = (constant(LARGEST_CALLING_CONVENTION)?, constant(ALL_FLAGS)?);
        let (deopt, rest) = rest.split_at(constant(i64::MAX)? as usize)?;
        (self.live_outs().len() == 0).then_some((calling_convention, flags, deopt, rest))
    }

    /// Whether it is what LLVM writes in place of a record that has more locations than the format can count.
    #[doc(hidden)]
    pub fn has_overflowed(&self) -> bool {
        self.id() == u64::MAX && self.locations().is_empty()
    }

    /// Whether it starts as a statepoint does, whatever follows.
    pub(crate) fn resembles_statepoint(&self) -> bool {
        self.statepoint_header().is_some()
    }

    /// `None` for the record of a patchpoint or a `stackmap` call.
    #[inline]
    pub fn statepoint(&self) -> Option<Statepoint<'a>> {
        let (calling_convention, flags, deopt, rest) = self.statepoint_header()?;
        let direct = rest.iter().rev().take_while(|location| location.kind == LocationKind::Direct).count();
        let (pairs, allocas) = rest.split_at((rest.len() - direct).next_multiple_of(2))?;
        let statepoint = Statepoint { calling_convention, flags, deopt, pairs, allocas };
        statepoint.pairs().all(holds_pointers).then_some(statepoint)
    }
}

impl<'a> Statepoint<'a> {
    /// Each base with a pointer derived from it. A plain reference is derived from itself.
    #[inline]
    pub fn pairs(&self) -> impl Iterator<Item = (Location, Location)> + use<'a> {
        let mut locations = self.pairs.iter();
        std::iter::from_fn(move || locations.next().zip(locations.next()))
    }
}

impl Location {
    /// Whether the value is kept somewhere that a collector can update.
    #[inline]
    pub(crate) fn is_stored(&self) -> bool {
        matches!(self.kind, LocationKind::Register | LocationKind::Indirect)
    }
}

/// Each is one pointer, or a vector of them in memory.
#[inline]
fn holds_pointers((base, derived): (Location, Location)) -> bool {
    let fits = |location: Location| match (location.kind, location.size) {
        (_, 4 | 8) => true,
        (LocationKind::Indirect, size @ 16..=WIDEST_VECTOR) => size.is_multiple_of(8),
        _ => !location.is_stored(),
    };
    let lanes_match = base.size == derived.size || base.size == 8 && derived.size > 8;
    fits(base) && fits(derived) && (lanes_match || !base.is_stored() || !derived.is_stored())
}
