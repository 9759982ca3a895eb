//! Writing a planned block into its memory.

use jitcore_base::error::{Error, Result};
use jitcore_link::arch::{Arch, Fault, Host, STUB_SIZE};

use super::code::{Code, Position};
use super::cpu::{self, Form, JUMP, JUMP_FIELD};
use super::plan::{Aim, Fixup, ISLAND_SIZE, Plan, Role, Route, VENEER_SIZE, refuse};
use super::record::{ENTRY_OFFSET, HEADER_SIZE, Placement, ResumeJump};
use super::state::{Resolved, State};

impl State {
    /// Copies the bytes to their place and fills in the fields.
    #[inline]
    pub fn write(
        &self,
        code: &Code<'_>,
        plan: &Plan<'_>,
        placement: &Placement,
        resume_points: &mut Vec<ResumeJump>,
    ) -> Result<()> {
        let mut parts: [&mut [u8]; 2] = [&mut [], &mut []];
        for (part, range) in placement.iter().enumerate().filter(|(_, range)| !range.is_empty()) {
            // SAFETY: the allocation is new, so nothing else uses it.
            parts[part] =
                unsafe { std::slice::from_raw_parts_mut(self.space.writable(range.clone())?, range.len()) };
            let (body, tail) = parts[part][plan.headers[part]..].split_at_mut(code.parts()[part].len());
            body.copy_from_slice(code.parts()[part]);
            tail.fill(Host::TRAP_BYTE);
        }
        for fixup in &plan.fixups {
            let (bytes, start) = (&mut *parts[fixup.part], placement[fixup.part].start);
            let target = match fixup.aim {
                Aim::Own(to) => (placement[to.part()].start + plan.headers[to.part()] + to.offset()) as u64,
                Aim::Outside(Resolved { record, .. }) if fixup.role == Role::Edge => {
                    self.destination(record) as u64
                }
                Aim::Outside(Resolved { address, .. }) => address,
            };
            let jump = fixup.offset.wrapping_sub(JUMP_FIELD);
            let mut written_for = start;
            match fixup.role {
                Role::Exit => {
                    bytes[..HEADER_SIZE].copy_from_slice([cpu::JUMP_WORD, cpu::ENTRY_WORD].as_flattened());
                    written_for += ENTRY_OFFSET;
                }
                Role::ResumePoint => bytes[jump..jump + JUMP.len()].copy_from_slice(&JUMP),
                Role::Edge | Role::Other => {}
            }
            fill(bytes, start, written_for, fixup, target.wrapping_add_signed(fixup.addend))
                .map_err(|fault| unreachable_target(plan, fixup, target, fault))?;
            if fixup.role == Role::ResumePoint {
                resume_points.push(ResumeJump {
                    place: self.place(start + jump),
                    armed: cpu::disarm(&mut bytes[jump..]),
                });
            }
        }
        Ok(())
    }
}

/// Fills in one field of the allocation at `start`, as if that lay at `written_for`, and what its route needs.
#[inline]
fn fill(bytes: &mut [u8], start: usize, written_for: usize, fixup: &Fixup, target: u64) -> Result<(), Fault> {
    let first_stop = match fixup.route {
        Route::Direct => target,
        Route::Island(offset) => {
            let (island, address) = (&mut bytes[offset as usize..][..ISLAND_SIZE], start + offset as usize);
            island.copy_from_slice(&cpu::JUMP_WORD);
            Form::JUMP.fill(island, address, JUMP_FIELD, target)?;
            address as u64
        }
        Route::Veneer(offset) => {
            let (stub, address) = bytes[offset as usize..][..VENEER_SIZE].split_at_mut(STUB_SIZE);
            stub.copy_from_slice(&Host::STUB);
            address.copy_from_slice(&target.to_le_bytes());
            start as u64 + u64::from(offset)
        }
    };
    fixup.form.fill(bytes, written_for, fixup.offset, first_stop)
}

#[cold]
fn unreachable_target(plan: &Plan<'_>, fixup: &Fixup, target: u64, fault: Fault) -> Error {
    let offset = fixup.offset.saturating_sub(plan.headers[fixup.part]);
    let at = if fixup.part == 0 { Position::inline(offset) } else { Position::outlined(offset) };
    let what = if fixup.role == Role::Exit { "jump to the exit" } else { "reference" };
    refuse(what, at, format_args!("cannot reach {target:#x}: {fault}"))
}
