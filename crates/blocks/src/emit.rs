//! Writing a planned block into its memory, and noting what later changes to it will need.

use jitcore_base::error::{Error, Result};
use jitcore_link::arch::{Arch, Fault, Host, STUB_SIZE};

use super::code::{Code, Position};
use super::cpu::{self, Form, JUMP, JUMP_FIELD};
use super::edge::{Branch, EdgeKind};
use super::layout::Layout;
use super::notes::{Note, NoteWriter};
use super::plan::{Aim, Fixup, Plan, Route, VENEER_SIZE, refuse};
use super::record::ENTRY_SIZE;
use super::state::State;
use super::tables::NONE;

/// A block's new allocations.
struct Writer<'a> {
    state: &'a State,
    layout: &'a Layout,
    parts: [&'a mut [u8]; 2],
}

impl State {
    /// Copies the bytes to their place and fills in the fields. Gives the address of the exit, or 0.
    #[inline]
    pub fn write(
        &self,
        code: &Code<'_>,
        plan: &Plan<'_>,
        layout: &Layout,
        notes: &mut NoteWriter,
    ) -> Result<usize> {
        let mut writer = Writer { state: self, layout, parts: [&mut [], &mut []] };
        for (part, placed) in
            layout.placement.iter().enumerate().filter(|(_, placed)| !placed.allocation.is_empty())
        {
            let range = placed.allocation.clone();
            // SAFETY: the allocation is new, so nothing else uses it.
            writer.parts[part] =
                unsafe { std::slice::from_raw_parts_mut(self.space.writable(range.clone())?, range.len()) };
            let (lead, rest) = writer.parts[part].split_at_mut(placed.body.start - range.start);
            let (body, tail) = rest.split_at_mut(placed.body.len());
            let has_entry = plan.exit.is_some() && layout.has_cold_entry == (part == 1);
            let (padding, entry) = lead.split_at_mut(lead.len() - if has_entry { ENTRY_SIZE } else { 0 });
            cpu::fill_with_no_ops(padding);
            if let Ok(entry) = <&mut [u8; ENTRY_SIZE]>::try_from(entry) {
                let inline = layout.placement[0].body.start;
                *entry = if part == 0 {
                    cpu::ENTRY_WORD
                } else {
                    cpu::jump_word(placed.body.start - ENTRY_SIZE, inline)
                };
            }
            body.copy_from_slice(code.parts()[part]);
            if !tail.is_empty() {
                tail.fill(Host::TRAP_BYTE);
            }
        }
        if !code.data.is_empty() {
            // SAFETY: the data is new, and at least this long.
            unsafe {
                (layout.data.start as *mut u8).copy_from_nonoverlapping(code.data.as_ptr(), code.data.len())
            };
        }
        for fixup in &plan.fixups {
            writer.fill(fixup)?;
        }
        writer.note(code, plan, notes)?;
        let Some(exit) = &plan.exit else { return Ok(0) };
        let address = writer.first_stop(exit, false) as usize;
        if !address.is_multiple_of(cpu::ALIGNMENT) {
            return Err(Error::argument(format_args!(
                "the exit at {address:#x} is not aligned for an instruction"
            )));
        }
        Ok(address)
    }
}

impl Writer<'_> {
    #[inline]
    fn address(&self, at: Position) -> usize {
        self.layout.placement[at.part()].body.start + at.offset()
    }

    #[inline]
    fn place(&self, at: Position) -> u32 {
        self.state.place(self.address(at))
    }

    /// A part's bytes from a position on.
    #[inline]
    fn bytes(&mut self, at: Position) -> &mut [u8] {
        let offset = self.address(at) - self.layout.placement[at.part()].allocation.start;
        &mut self.parts[at.part()][offset..]
    }

    /// Writes a route's veneer, and gives the address to go to.
    #[inline]
    fn first_stop(&mut self, route: &Route, follows: bool) -> u64 {
        let target = match route.aim {
            Aim::Own(to) => self.address(to) as u64,
            Aim::Data(offset) => (self.layout.data.start + offset) as u64,
            Aim::Outside(to) if follows && to.node != NONE => self.state.destination(to.node).address as u64,
            Aim::Outside(to) => to.address,
        };
        let target = target.wrapping_add_signed(route.addend);
        let Some(veneer) = route.veneer.map(|offset| Position::outlined(offset as usize)) else {
            return target;
        };
        let (stub, address) = self.bytes(veneer)[..VENEER_SIZE].split_at_mut(STUB_SIZE);
        stub.copy_from_slice(&Host::STUB);
        address.copy_from_slice(&target.to_le_bytes());
        if route.is_far { self.address(veneer) as u64 } else { target }
    }

    #[inline]
    fn fill(&mut self, fixup: &Fixup) -> Result<()> {
        let target = self.first_stop(&fixup.route, fixup.edge.is_some_and(EdgeKind::follows));
        let failed =
            |fault: Fault| refuse("reference", fixup.at, format_args!("cannot reach {target:#x}: {fault}"));
        if fixup.is_resume_point {
            self.bytes(jump_of(fixup))[..JUMP.len()].copy_from_slice(&JUMP);
        }
        let mut next = target;
        if let Some(island) = island_of(fixup) {
            let address = self.address(island);
            self.bytes(island)[..JUMP.len()].copy_from_slice(&JUMP);
            Form::JUMP.fill(self.bytes(island), address, JUMP_FIELD, target).map_err(failed)?;
            next = address as u64;
        }
        let (part, start) = (fixup.at.part(), self.layout.placement[fixup.at.part()].allocation.start);
        let offset = self.address(fixup.at) - start;
        fixup.form.fill(self.parts[part], start, offset, next).map_err(failed)
    }

    #[inline]
    fn note(&mut self, code: &Code<'_>, plan: &Plan<'_>, notes: &mut NoteWriter) -> Result<()> {
        let edges = || plan.fixups.iter().filter_map(|fixup| Some((fixup, fixup.edge?)));
        let count = edges().count();
        if count != 0 {
            let room = notes.add(Note::Edges, count * size_of::<Branch>())?.as_chunks_mut().0;
            for (room, (fixup, kind)) in room.iter_mut().zip(edges()) {
                let site = island_of(fixup).map_or(fixup.at, |island| Position(island.0 + JUMP_FIELD as u32));
                let is_stuck =
                    kind == EdgeKind::Tail && !cpu::can_fall_through(self.address(site) - JUMP_FIELD);
                *room = Branch::words(
                    if is_stuck { EdgeKind::Branch } else { kind },
                    fixup.route.node(),
                    self.place(site),
                );
            }
        }
        let points = plan.fixups[code.references.len()..].iter().map(jump_of);
        notes
            .list(Note::ResumePoints, points.map(|jump| [self.place(jump), cpu::disarm(self.bytes(jump))]))?;
        notes.list(Note::Objects, code.objects.iter().map(|&at| [self.place(at)]))?;
        if !plan.patchables.is_empty() {
            let count_before = |count: &mut u32, fixup: &Fixup| {
                Some(std::mem::replace(count, *count + u32::from(fixup.edge.is_some())))
            };
            let edge_numbers: Vec<_> = plan.fixups.iter().scan(0, count_before).collect();
            let fields = plan.patchables.iter().map(|&(field, fixup)| {
                let veneer = fixup.and_then(|fixup| plan.fixups[fixup].route.veneer);
                let veneer = veneer.map_or(NONE, |offset| self.place(Position::outlined(offset as usize)));
                [field.at.0, field.size, fixup.map_or(NONE, |fixup| edge_numbers[fixup]), veneer]
            });
            notes.list(Note::Patchables, fields)?;
        }
        let data = &self.layout.data;
        let data = (!data.is_empty()).then(|| [self.state.data.place(data.start), code.data.len() as u32]);
        notes.list(Note::Data, data.into_iter())
    }
}

#[inline]
fn jump_of(fixup: &Fixup) -> Position {
    Position(fixup.at.0 - JUMP_FIELD as u32)
}

#[inline]
fn island_of(fixup: &Fixup) -> Option<Position> {
    fixup.island.map(|offset| Position(fixup.at.0 - fixup.at.offset() as u32 + offset))
}
