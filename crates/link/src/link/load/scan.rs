//! One quick pass over the relocations, to learn what each symbol needs before anything is placed.

use jitcore_base::error::Result;
use object::{I64, LittleEndian as LE, elf};

use super::{Inputs, SYMBOL_BYTES};
use crate::arch::{Arch, Frame, Needs};
use crate::input::{Object, Rela, SectionHeader, kind_and_symbol};
use crate::link::objects::{NO_BINDING, SectionPlacement, Use, is_debug_section};
use crate::link::parts::Part;
use crate::link::report;

impl<'a, A: Arch> Inputs<'a, A> {
    #[inline(never)]
    pub(super) fn scan_relocations(
        &mut self,
        object: &Object<'a>,
        placements: &mut [SectionPlacement<'a>],
    ) -> Result<&'a mut [Use]> {
        let unused = Use { needs: Needs::empty(), binding: NO_BINDING };
        // Markers may name symbol 0 of a table that is not there.
        let uses = self.arena.alloc_slice_fill_copy(object.symbols.len().max(1), unused);
        // Tables that overlap would let a small file ask for much work.
        let mut unclaimed = object.bytes.len() as u64;
        for section in object.sections {
            let kind = section.sh_type.get(LE);
            if !matches!(kind, elf::SHT_RELA | elf::SHT_REL | elf::SHT_CREL) {
                continue;
            }
            let target = section.sh_info.get(LE);
            let placement = placements.get_mut(target as usize);
            let placement = placement
                .ok_or_else(|| object.section_error(section, "applies to a section that does not exist"))?;
            if !placement.part.is_loaded() {
                // Debug information always has relocations, so other objects pay nothing for this.
                self.objects.has_debug_info = self.objects.has_debug_info
                    || is_debug_section(object, &object.sections[target as usize]);
                continue;
            }
            let size = section.sh_size.get(LE);
            if !placement.relocations.is_empty() || size > unclaimed {
                return Err(object
                    .section_error(section, "repeats other relocations, or runs past the end of the file"));
            }
            unclaimed -= size;
            let relocations = if kind == elf::SHT_RELA {
                object.table(section)?
            } else {
                self.widen(object, section, placement)?
            };
            placement.relocations = relocations;
            let all_needs = if placement.describes_frames {
                if placement.part == Part::EhFrame {
                    // Every FDE has a relocation for its function.
                    self.objects.frame_bound += relocations.len();
                    self.room.take(relocations.len() * 3 * size_of::<Frame>())?;
                }
                note_needs::<A>(without_repeats(relocations), uses, !Needs::LIVE)
            } else if placement.part == Part::Code {
                note_needs::<A>(relocations.iter(), uses, Needs::from_bits_retain(!0))
            } else {
                note_needs::<A>(without_repeats(relocations), uses, Needs::from_bits_retain(!0))
            };
            let all_needs = all_needs
                .ok_or_else(|| object.section_error(section, "names a symbol that does not exist"))?;
            if A::BRANCH_REACH.is_some() {
                self.objects.all_needs |= all_needs;
            }
            if A::ADDENDS_IN_ENTRIES && all_needs.contains(Needs::ADDEND_IN_ENTRY) {
                for relocation in relocations.iter().filter(|relocation| has_addend_in_entry::<A>(relocation))
                {
                    // The sum may become a symbol.
                    self.room.take(SYMBOL_BYTES)?;
                    self.addend_uses.push((self.objects.units.len(), relocation));
                }
            }
            let does_something = |relocation: &Rela| !A::needs(relocation.r_type(LE, false)).is_empty();
            if placement.bytes.is_empty() && relocations.iter().any(does_something) {
                return Err(object.section_error(section, "applies to a section that has no contents"));
            }
        }
        if object.symbols.is_empty() && !(uses[0].needs - Needs::UNKNOWN).is_empty() {
            return Err(object.error("it has relocations, but no symbol table"));
        }
        Ok(uses)
    }

    #[cold]
    fn widen(
        &mut self,
        object: &Object<'a>,
        section: &SectionHeader,
        placement: &SectionPlacement<'a>,
    ) -> Result<&'a [Rela]> {
        let (mut relocations, addends_in_place) = object.widen_relocations(section, &mut self.room)?;
        for relocation in relocations.iter_mut().filter(|_| addends_in_place) {
            let field = placement.bytes.get(relocation.r_offset.get(LE) as usize..).unwrap_or_default();
            let addend = A::implicit_addend(relocation.r_type(LE, false), field).map_err(|fault| {
                report::relocation::<A>(object, section.sh_info.get(LE) as usize, relocation, fault)
            })?;
            relocation.r_addend = I64::new(LE, addend);
        }
        Ok(self.arena.alloc_slice_copy(&relocations))
    }
}

/// Jump tables and unwind tables name one section over and over, and each update of its needs would wait for the last.
#[inline(always)]
fn without_repeats(relocations: &[Rela]) -> impl Iterator<Item = &Rela> {
    // Type 0 needs nothing.
    let mut last = 0;
    relocations.iter().filter(move |it| std::mem::replace(&mut last, it.r_info.get(LE)) != last)
}

/// Adds the needs that `mask` keeps to each relocation's symbol, and gives their union. `None` means a bad symbol.
#[inline(always)]
fn note_needs<'r, A: Arch>(
    relocations: impl Iterator<Item = &'r Rela>,
    uses: &mut [Use],
    mask: Needs,
) -> Option<Needs> {
    let mut all_needs = Needs::empty();
    for relocation in relocations {
        let (kind, symbol) = kind_and_symbol(relocation);
        let needs = A::needs(kind) & mask;
        uses.get_mut(symbol)?.needs |= needs;
        all_needs |= needs;
    }
    Some(all_needs)
}

/// Whether the relocation wants a linkage entry for its symbol plus its addend.
#[inline(always)]
pub fn has_addend_in_entry<A: Arch>(relocation: &Rela) -> bool {
    A::ADDENDS_IN_ENTRIES
        && relocation.r_addend.get(LE) != 0
        && A::needs(relocation.r_type(LE, false)).contains(Needs::ADDEND_IN_ENTRY)
}
