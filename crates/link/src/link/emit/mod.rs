//! The last phase: writing the library, and describing what was written.

mod detours;
mod inspect;
mod linkage;
mod named_code;
mod relocate;
mod startup;
mod symbol_files;

use bumpalo::collections::Vec;
use jitcore_base::error::{Error, Result};
use jitcore_base::limits;
use jitcore_base::room::check_room;
use object::LittleEndian as LE;

pub use self::inspect::MapSection;
use self::relocate::Writer;
pub use self::startup::Startup;
use super::parts::Part;
use super::place::Placed;
use super::{eh_frame, elf_header, report};
use crate::arch::{Arch, Frame, Needs, ThreadLocal, less_common};
use crate::input::Rela;

/// A link whose bytes are written.
pub struct Emitted<'p, 'a, A> {
    placed: &'p Placed<'a, A>,
    /// Sorted by function.
    pub frames: &'a [Frame],
    /// The address after the last instruction.
    pub code_end: u64,
}

impl<'p, 'a, A: Arch> Emitted<'p, 'a, A> {
    /// Writes the library into buffers of the sizes that the layout gave. `thread_locals` has the location of each
    /// of [`Placed::thread_uses`].
    #[inline(never)]
    pub fn new(
        placed: &'p Placed<'a, A>,
        thread_locals: &[ThreadLocal],
        code: &mut [u8],
        data: &mut [u8],
    ) -> Result<Self> {
        let (writer, objects) = (Writer { placed, thread_locals }, &*placed.bound.objects);
        let code_start = placed.addresses[Part::Code];
        let code_range = code_start..code_start + objects.parts[Part::Code].size;
        let mut frames = Vec::with_capacity_in(objects.frame_bound, placed.bound.arena);
        if !objects.gathered.is_empty() {
            writer.frame_pieced_functions(code);
        }
        if objects.has_elf_header {
            let [data_start, last, eh_frame] =
                [Part::Data, Part::LargeBss, Part::EhFrame].map(|part| placed.addresses[part]);
            let data = data_start..last + objects.parts[Part::LargeBss].size;
            elf_header::write(code, A::MACHINE, code_start, data, eh_frame);
        }
        writer.write_linkage(&mut code[placed.offsets[Part::Linkage] as usize..]);
        for (unit, values) in objects.units.iter().zip(placed.values) {
            for (index, placement) in unit.placements.iter().enumerate() {
                if placement.part > Part::Data || placement.bytes.is_empty() {
                    continue;
                }
                let segment = if placement.part == Part::Data { &mut *data } else { &mut *code };
                let section = writer.emit_section(unit, values, index, placement, segment)?;
                if placement.part == Part::EhFrame {
                    less_common();
                    eh_frame::collect(section, placed.address_of(placement), &code_range, &mut frames)
                        .filter(|()| frames.len() <= objects.frame_bound)
                        .ok_or_else(|| {
                            unit.object.section_error(&unit.object.sections[index], "is damaged")
                        })?;
                }
            }
        }
        if let Some(detours) = &placed.detours {
            writer.write_detours(detours, code)?;
        }
        let eh_frame_end = placed.offsets[Part::EhFrame] + objects.parts[Part::EhFrame].size;
        code[eh_frame_end as usize..][..4].fill(0);
        eh_frame::sort(&mut frames);
        Ok(Self { placed, frames: frames.into_bump_slice(), code_end: code_range.end })
    }
}

impl<A: Arch> Placed<'_, A> {
    /// The initial contents of the thread block. The rest of the block is zero.
    pub fn thread_template(&self) -> Result<std::vec::Vec<u8>> {
        let objects = &*self.bound.objects;
        let size = objects.parts[Part::ThreadData].size;
        let placements = objects.units.iter().flat_map(|unit| &*unit.placements);
        let stored: usize = placements
            .filter(|placement| placement.part == Part::ThreadData)
            .map(|placement| placement.bytes.len())
            .sum();
        Error::check_limit(
            "the padding in the thread-local data",
            size - stored as u64,
            limits::FILLER_BYTES,
        )?;
        // Threads' blocks are copies of it, and so is what goes to the dynamic loader for static TLS.
        check_room(4 * size as usize)?;
        let mut template = vec![0; size as usize];
        for (unit, values) in objects.units.iter().zip(self.values) {
            for (index, placement) in
                unit.placements.iter().enumerate().filter(|(_, placement)| placement.part == Part::ThreadData)
            {
                let is_thread =
                    |relocation: &&Rela| A::needs(relocation.r_type(LE, false)).contains(Needs::THREAD);
                if let Some(relocation) = placement.relocations.iter().find(is_thread) {
                    let cause = "thread-local data cannot hold the offset of a thread-local variable";
                    return Err(report::relocation::<A>(&unit.object, index, relocation, cause));
                }
                Writer { placed: self, thread_locals: &[] }.emit_section(
                    unit,
                    values,
                    index,
                    placement,
                    &mut template,
                )?;
            }
        }
        Ok(template)
    }
}
