//! Checking a block's description and working out what it needs, before anything changes.

use jitcore_base::error::{Error, Result};
use jitcore_base::room::check_room;
use jitcore_link::arch::STUB_SIZE;
use jitcore_runtime::library::Library;
use smallvec::SmallVec;

use super::code::{Code, Patchable, Position, Reference, ReferenceKind, Target};
use super::cpu::{self, Form, JUMP, JUMP_FIELD, RESUME_POINT};
use super::edge::EdgeKind;
use super::node::MOST_EXITS;
use super::patch::is_one_step;
use super::state::{Resolved, State};
use super::tables::NONE;
use super::{LARGEST_ALIGNMENT, LARGEST_PART};

/// A veneer is the linker's stub, and an address.
pub const VENEER_SIZE: usize = STUB_SIZE + 8;

#[derive(Clone, Copy)]
pub enum Aim {
    Own(Position),
    /// An offset into the block's data.
    Data(usize),
    Outside(Resolved),
}

/// How code gets to an aim. A veneer's offset is from the outlined body.
#[derive(Clone, Copy)]
pub struct Route {
    pub aim: Aim,
    pub addend: i64,
    pub veneer: Option<u32>,
    /// It goes through the veneer. One that does not keeps it for a later target.
    pub is_far: bool,
}

impl Route {
    #[inline]
    pub fn node(&self) -> u32 {
        if let Aim::Outside(Resolved { node, .. }) = self.aim { node } else { NONE }
    }
}

/// A field to fill in.
pub struct Fixup {
    pub at: Position,
    pub form: Form,
    pub route: Route,
    /// The offset, from the same body, of a jump through which a short branch goes.
    pub island: Option<u32>,
    pub edge: Option<EdgeKind>,
    pub is_resume_point: bool,
}

#[derive(Default)]
pub struct Plan<'a> {
    /// The bytes to allocate for each part, from the start of its body.
    pub sizes: [usize; 2],
    /// What each body's fields need.
    pub alignments: [usize; 2],
    pub frame_counts: [usize; 2],
    pub exit: Option<Route>,
    pub fixups: SmallVec<[Fixup; 4]>,
    /// By position, each with its fixup if it is a reference.
    pub patchables: Vec<(Patchable, Option<usize>)>,
    pub libraries: Vec<&'a Library>,
}

#[cold]
pub fn refuse(what: &str, at: Position, cause: impl std::fmt::Display) -> Error {
    Error::argument(format_args!("the {what} at {at} {cause}"))
}

/// The `len` bytes at `at`, and all before them.
#[inline]
pub fn up_to<'a>(code: &'a Code<'_>, what: &str, at: Position, len: usize) -> Result<&'a [u8]> {
    let part = code.parts()[at.part()];
    part.get(..at.offset() + len)
        .ok_or_else(|| refuse(what, at, format_args!("does not fit in that part's {} bytes", part.len())))
}

impl<'a> Plan<'a> {
    #[inline]
    pub fn start(&mut self, code: &Code<'_>) -> Result<()> {
        self.sizes = [code.inline.len(), code.outlined.len()];
        let largest = self.sizes[0].max(self.sizes[1]).max(code.data.len());
        Error::check_limit("the size of a block's part", largest as u64, LARGEST_PART)?;
        if self.sizes[0] == 0 {
            return Err(Error::argument("a block needs some inline code"));
        }
        if code.bytecode.start > code.bytecode.end {
            return Err(Error::argument("the block's bytecode range ends before it starts"));
        }
        for alignment in [code.alignments[0], code.alignments[1], code.data_alignment] {
            Error::check_limit("an alignment", alignment as u64, LARGEST_ALIGNMENT)?;
            if alignment != 0 && !alignment.is_power_of_two() {
                return Err(Error::argument(format_args!(
                    "an alignment of {alignment} is not a power of two"
                )));
            }
        }
        Ok(())
    }

    #[inline]
    pub fn add_fields(&mut self, state: &State, code: &Code<'a>) -> Result<()> {
        if let Some(exit) = &code.exit {
            let route = self.jump_to(state, code, exit)?;
            if route.node() != NONE {
                let exits = u64::from(state.node(route.node()).exits()) + 1;
                Error::check_limit("the number of blocks with one exit", exits, MOST_EXITS.into())?;
            }
            self.exit = Some(route);
        }
        let count =
            code.references.len() + code.resume_points.len() + code.objects.len() + code.patchable.len();
        if count == 0 {
            return Ok(());
        }
        // The lists double as they grow. This makes millions of fields an error when memory is short, and not an abort.
        check_room(4 * count * size_of::<Fixup>())?;
        if !code.patchable.is_empty() {
            self.patchables.extend(code.patchable.iter().map(|&field| (field, None)));
            self.patchables.sort_unstable_by_key(|(field, _)| field.at);
        }
        let mut fields = SmallVec::<[(Position, u32); 16]>::new();
        for reference in code.references {
            fields.push((reference.at, self.add_reference(state, code, reference)? as u32));
        }
        for point in code.resume_points {
            let (at, len) = (point.at, RESUME_POINT.len());
            if code.exit.is_none() {
                return Err(refuse("resume point", at, "is in a block that has no exit"));
            }
            let bytes = up_to(code, "resume point", at, len)?;
            if !bytes.ends_with(&RESUME_POINT) || !at.offset().is_multiple_of(cpu::ALIGNMENT) {
                return Err(refuse("resume point", at, "is not the no-op that is reserved for one"));
            }
            let route = self.jump_to(state, code, &point.exit)?;
            let (field, edge) =
                (Position(at.0 + JUMP_FIELD as u32), (route.node() != NONE).then_some(EdgeKind::Hold));
            self.fixups.push(Fixup {
                at: field,
                form: Form::JUMP,
                route,
                island: None,
                edge,
                is_resume_point: true,
            });
            fields.push((at, len as u32));
        }
        for &at in code.objects {
            up_to(code, "object reference", at, 8)?;
            fields.push((at, 8));
        }
        if !self.patchables.is_empty() {
            self.add_patchable_values(code, &mut fields)?;
        }
        // This is what keeps a collector's update from landing on a patched jump.
        fields.sort_unstable();
        match fields.windows(2).find(|pair| pair[0].0.0 + pair[0].1 > pair[1].0.0) {
            Some(pair) => Err(refuse("field", pair[1].0, format_args!("overlaps the one at {}", pair[0].0))),
            None => Ok(()),
        }
    }

    /// Gives the size of the field.
    #[inline]
    fn add_reference(&mut self, state: &State, code: &Code<'_>, reference: &Reference<'a>) -> Result<usize> {
        use ReferenceKind::{Absolute, Branch, Call, Relative, TableEntry};

        let &Reference { at, kind, ref target, addend } = reference;
        let (part, len) = (at.part(), cpu::field_size(kind));
        let bytes = up_to(code, "reference", at, len)?;
        let form = cpu::form(kind, bytes)
            .ok_or_else(|| refuse("reference", at, format_args!("is not {}", cpu::describe(kind))))?;
        let (is_branch, leads_to_code) =
            (matches!(kind, Branch | Call), !matches!(kind, Absolute | Relative));
        let aim = self.aim(state, code, target, leads_to_code)?;
        let is_patchable = self.claim_patchable(at, kind, len)?;
        let is_far = kind == Call && is_far(state, aim, addend);
        let veneer = (is_far || kind == Call && is_patchable).then(|| self.extend(1, VENEER_SIZE, 8));
        let route = Route { aim, addend, veneer, is_far };
        let has_edge = route.node() != NONE || is_patchable;
        if addend != 0 && (is_patchable || has_edge && leads_to_code) {
            let cause = if is_patchable { "is patchable" } else { "branches to a block or a stub" };
            return Err(refuse("reference", at, format_args!("{cause}, and so can have no addend")));
        }
        if kind == TableEntry {
            if !at.offset().is_multiple_of(8) {
                return Err(refuse("table entry", at, "is not at a multiple of 8"));
            }
            self.align(part, 8);
        } else if kind == Absolute && is_patchable {
            self.check_one_step(at, len)?;
        }
        let stays_in_part = matches!(aim, Aim::Own(to) if to.part() == part) && !is_patchable;
        let needs_island = is_branch && !stays_in_part && form != Form::JUMP;
        let island = needs_island.then(|| self.extend(part, JUMP.len(), cpu::ALIGNMENT));
        let edge = has_edge.then(|| match kind {
            Absolute | Relative => EdgeKind::Hold,
            TableEntry => EdgeKind::TableEntry,
            _ if part == 0 && bytes.len() == code.inline.len() && cpu::ends_in_jump(bytes) => EdgeKind::Tail,
            _ => EdgeKind::Branch,
        });
        self.fixups.push(Fixup { at, form, route, island, edge, is_resume_point: false });
        Ok(len)
    }

    /// Tells whether the reference that is about to get a fixup is patchable.
    #[inline]
    fn claim_patchable(&mut self, at: Position, kind: ReferenceKind, len: usize) -> Result<bool> {
        let Ok(found) = self.patchables.binary_search_by_key(&at, |(field, _)| field.at) else {
            return Ok(false);
        };
        let (field, fixup) = &mut self.patchables[found];
        if kind == ReferenceKind::Relative {
            return Err(refuse("patchable field", at, "is a relative reference; use an absolute one"));
        }
        if field.size as usize != len {
            return Err(refuse(
                "patchable field",
                at,
                format_args!("is a reference of {len} bytes, not {}", field.size),
            ));
        }
        *fixup = Some(self.fixups.len());
        Ok(true)
    }

    /// Checks the patchable constants and objects, and adds the constants to `fields`.
    fn add_patchable_values(
        &mut self,
        code: &Code<'_>,
        fields: &mut SmallVec<[(Position, u32); 16]>,
    ) -> Result<()> {
        if let Some(pair) = self.patchables.windows(2).find(|pair| pair[0].0.at == pair[1].0.at) {
            return Err(refuse("patchable field", pair[0].0.at, "is listed twice"));
        }
        let mut objects = code.objects.to_vec();
        objects.sort_unstable();
        for index in 0..self.patchables.len() {
            let (Patchable { at, size }, None) = self.patchables[index] else { continue };
            if !matches!(size, 1 | 2 | 4 | 8) {
                return Err(refuse(
                    "patchable field",
                    at,
                    format_args!("has {size} bytes, not 1, 2, 4 or 8"),
                ));
            }
            up_to(code, "patchable field", at, size as usize)?;
            self.check_one_step(at, size as usize)?;
            if size != 8 || objects.binary_search(&at).is_err() {
                fields.push((at, size));
            }
        }
        Ok(())
    }

    fn check_one_step(&mut self, at: Position, len: usize) -> Result<()> {
        self.align(at.part(), cpu::PATCH_WINDOW);
        if is_one_step(at.offset(), len) && at.offset().is_multiple_of(cpu::data_alignment(len)) {
            return Ok(());
        }
        Err(refuse("patchable field", at, format_args!("{}; pad the code before it", cpu::MISALIGNED)))
    }

    /// Plans a jump that jitcore writes.
    #[inline]
    fn jump_to(&mut self, state: &State, code: &Code<'_>, target: &Target<'a>) -> Result<Route> {
        let aim = self.aim(state, code, target, true)?;
        let is_far = is_far(state, aim, 0);
        Ok(Route { aim, addend: 0, veneer: is_far.then(|| self.extend(1, VENEER_SIZE, 8)), is_far })
    }

    #[inline(always)]
    fn aim(&mut self, state: &State, code: &Code<'_>, target: &Target<'a>, is_code: bool) -> Result<Aim> {
        match *target {
            // Data may be addressed by its end.
            Target::Own(to) => {
                return up_to(code, "target", to, is_code.into()).and_then(|_| match to.part() {
                    1 if code.outlined.is_empty() => {
                        Err(refuse("target", to, "is in a part that has no bytes"))
                    }
                    _ => Ok(Aim::Own(to)),
                });
            }
            Target::Data(offset) if !is_code => {
                let len = code.data.len();
                let outside = || {
                    Error::argument(format_args!("offset {offset} is not in the block's {len} bytes of data"))
                };
                return (offset <= len && len != 0).then_some(Aim::Data(offset)).ok_or_else(outside);
            }
            Target::Symbol(library, _) => self.libraries.push(library),
            _ => {}
        }
        state.resolve(target).map(Aim::Outside)
    }

    #[inline]
    pub fn align(&mut self, part: usize, alignment: usize) {
        self.alignments[part] = self.alignments[part].max(alignment);
    }

    /// Makes aligned room after a part's bytes.
    fn extend(&mut self, part: usize, len: usize, alignment: usize) -> u32 {
        let offset = self.sizes[part].next_multiple_of(alignment);
        self.sizes[part] = offset + len;
        self.align(part, alignment);
        offset as u32
    }
}

/// Whether a jump from somewhere in the cache would fall short.
#[inline]
fn is_far(state: &State, aim: Aim, addend: i64) -> bool {
    let Aim::Outside(Resolved { address, node: NONE }) = aim else { return false };
    !state.reaches(address.wrapping_add_signed(addend))
}
