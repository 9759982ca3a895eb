//! Checking a block's description and working out its layout, before anything changes.

use jitcore_base::error::{Error, Result};
use jitcore_base::room::check_room;
use jitcore_link::arch::STUB_SIZE;
use jitcore_runtime::library::Library;
use smallvec::SmallVec;

use super::LARGEST_PART;
use super::code::{Code, Position, Reference, ReferenceKind, Target};
use super::cpu::{self, Form, JUMP_FIELD, RESUME_POINT};
use super::record::HEADER_SIZE;
use super::state::{Resolved, State};
use super::tables::NONE;

/// An island is one aligned word that holds a jump. A veneer is the linker's stub, and an address.
pub const ISLAND_SIZE: usize = 8;
pub const VENEER_SIZE: usize = STUB_SIZE + 8;

#[derive(Clone, Copy)]
pub enum Aim {
    Own(Position),
    Outside(Resolved),
}

/// How a branch gets to its aim. The offsets are from the start of the part's allocation.
#[derive(Clone, Copy)]
pub enum Route {
    Direct,
    Island(u32),
    Veneer(u32),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// A branch that follows its target's invalidation or retargeting.
    Edge,
    Exit,
    ResumePoint,
    Other,
}

/// A field to fill in.
pub struct Fixup {
    pub part: usize,
    /// From the start of the part's allocation.
    pub offset: usize,
    pub form: Form,
    pub aim: Aim,
    pub addend: i64,
    pub route: Route,
    pub role: Role,
}

pub struct Plan<'a> {
    /// The bytes in front of the host's, in each part.
    pub headers: [usize; 2],
    /// The bytes to allocate for each part.
    pub sizes: [usize; 2],
    pub fixups: SmallVec<[Fixup; 4]>,
    pub libraries: Vec<&'a Library>,
}

#[cold]
pub fn refuse(what: &str, at: Position, cause: impl std::fmt::Display) -> Error {
    Error::argument(format_args!("the {what} at {at} {cause}"))
}

/// The `len` bytes at `at`, and all before them.
#[inline]
fn up_to<'a>(code: &'a Code<'_>, what: &str, at: Position, len: usize) -> Result<&'a [u8]> {
    let part = code.parts()[at.part()];
    part.get(..at.offset() + len)
        .ok_or_else(|| refuse(what, at, format_args!("does not fit in that part's {} bytes", part.len())))
}

impl<'a> Plan<'a> {
    #[inline]
    pub fn check(code: &Code<'_>) -> Result<()> {
        let lens = [code.inline.len(), code.outlined.len()];
        Error::check_limit("the size of a block's part", lens[0].max(lens[1]) as u64, LARGEST_PART)?;
        if lens[0] == 0 {
            return Err(Error::argument("a block needs some inline code"));
        }
        if code.bytecode.start > code.bytecode.end {
            return Err(Error::argument("the block's bytecode range ends before it starts"));
        }
        Ok(())
    }

    #[inline]
    pub fn new(code: &Code<'_>) -> Self {
        let lens = [code.inline.len(), code.outlined.len()];
        let headers = [if code.exit.is_some() { HEADER_SIZE } else { 0 }, 0];
        Self {
            headers,
            sizes: [headers[0] + lens[0], lens[1]],
            fixups: SmallVec::new(),
            libraries: Vec::new(),
        }
    }

    #[inline]
    pub fn add_fields(&mut self, state: &State, code: &Code<'a>) -> Result<()> {
        if let Some(exit) = &code.exit {
            self.add_jump(state, code, 0, 0, exit, Role::Exit)?;
        }
        if code.references.is_empty() && code.resume_points.is_empty() && code.objects.is_empty() {
            return Ok(());
        }
        self.add_inner_fields(state, code)
    }

    fn add_inner_fields(&mut self, state: &State, code: &Code<'a>) -> Result<()> {
        let count = code.references.len() + code.resume_points.len() + code.objects.len();
        // The lists double as they grow. This makes millions of fields an error when memory is short, and not an abort.
        check_room(4 * count * size_of::<Fixup>())?;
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
            let offset = self.headers[at.part()] + at.offset();
            self.add_jump(state, code, at.part(), offset, &point.exit, Role::ResumePoint)?;
            fields.push((at, len as u32));
        }
        for &at in code.objects {
            up_to(code, "object reference", at, 8)?;
            fields.push((at, 8));
        }
        // This is what keeps a collector's update from landing on a patched jump.
        fields.sort_unstable();
        match fields.windows(2).find(|pair| pair[0].0.0 + pair[0].1 > pair[1].0.0) {
            Some(pair) => Err(refuse("field", pair[1].0, format_args!("overlaps the one at {}", pair[0].0))),
            None => Ok(()),
        }
    }

    /// Gives the size of the field.
    fn add_reference(&mut self, state: &State, code: &Code<'_>, reference: &Reference<'a>) -> Result<usize> {
        let &Reference { at, kind, ref target, addend } = reference;
        let (part, len) = (at.part(), cpu::field_size(kind));
        let form = cpu::form(kind, up_to(code, "reference", at, len)?)
            .ok_or_else(|| refuse("reference", at, format_args!("is not {}", cpu::describe(kind))))?;
        let is_branch = matches!(kind, ReferenceKind::Branch | ReferenceKind::Call);
        let (aim, offset) = (self.aim(state, code, target, is_branch)?, self.headers[part] + at.offset());
        let is_edge = is_branch && matches!(aim, Aim::Outside(Resolved { record, .. }) if record != NONE);
        if is_edge && addend != 0 {
            return Err(refuse("reference", at, "branches to a block or a stub, and so can have no addend"));
        }
        let stays_in_part = matches!(aim, Aim::Own(to) if to.part() == part);
        let route = if kind == ReferenceKind::Call && is_far(state, aim, addend) {
            Route::Veneer(self.extend(part, VENEER_SIZE))
        } else if is_branch && !stays_in_part && form != Form::JUMP || is_edge && offset % 8 + 4 > 8 {
            Route::Island(self.extend(part, ISLAND_SIZE))
        } else {
            Route::Direct
        };
        let role = if is_edge { Role::Edge } else { Role::Other };
        self.fixups.push(Fixup { part, offset, form, aim, addend, route, role });
        Ok(len)
    }

    /// Plans a jump that jitcore writes at `offset`.
    #[inline]
    fn add_jump(
        &mut self,
        state: &State,
        code: &Code<'_>,
        part: usize,
        offset: usize,
        target: &Target<'a>,
        role: Role,
    ) -> Result<()> {
        let aim = self.aim(state, code, target, true)?;
        let route =
            if is_far(state, aim, 0) { Route::Veneer(self.extend(part, VENEER_SIZE)) } else { Route::Direct };
        self.fixups.push(Fixup {
            part,
            offset: offset + JUMP_FIELD,
            form: Form::JUMP,
            aim,
            addend: 0,
            route,
            role,
        });
        Ok(())
    }

    #[inline]
    fn aim(&mut self, state: &State, code: &Code<'_>, target: &Target<'a>, is_branch: bool) -> Result<Aim> {
        match *target {
            // Data may be addressed by its end.
            Target::Own(to) => {
                return up_to(code, "target", to, is_branch.into()).and_then(|_| match to.part() {
                    1 if code.outlined.is_empty() => {
                        Err(refuse("target", to, "is in a part that has no bytes"))
                    }
                    _ => Ok(Aim::Own(to)),
                });
            }
            Target::Symbol(library, _) => self.libraries.push(library),
            _ => {}
        }
        state.resolve(target).map(Aim::Outside)
    }

    /// Makes aligned room in a part's tail.
    pub fn extend(&mut self, part: usize, len: usize) -> u32 {
        let offset = self.sizes[part].next_multiple_of(8);
        self.sizes[part] = offset + len;
        offset as u32
    }
}

/// Whether a jump from somewhere in the cache would fall short.
#[inline]
fn is_far(state: &State, aim: Aim, addend: i64) -> bool {
    let Aim::Outside(Resolved { address, record: NONE }) = aim else { return false };
    !state.reaches(address.wrapping_add_signed(addend))
}
