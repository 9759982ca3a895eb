//! Tables of distances that an assembler or a linker has already worked out. Each entry gets its relocation back.

use jitcore_base::sort::Arrange;
use object::elf;

use super::lines::Decoded;
use super::{Atom, Content, Draft, Origin, Site, Target, is_text};
use crate::disasm::cpu::Cpu;

/// `atoms` are those that symbols define, in order, and the code among them has been `decoded`.
pub fn restore(draft: &mut Draft<'_>, atoms: &[Atom], decoded: &Decoded) {
    let mut starts = Vec::new();
    for function in atoms.iter().filter(|atom| atom.is_code) {
        let references = decoded.references_of(function);
        let places = references.iter().filter_map(|reference| reference.target.anchor());
        let in_pools =
            places.filter(|&(section, ..)| draft.sections[section as usize].content == Content::Pool);
        starts.extend(in_pools.map(|(section, at, _)| (section, at, function)));
    }
    starts.arrange_by(|&(section, at, _)| (section, at));
    starts.dedup_by_key(|&mut (section, at, _)| (section, at));
    let mut found = Vec::new();
    for (index, &(section, start, user)) in starts.iter().enumerate() {
        let next_use = starts.get(index + 1).map(|next| (next.0, next.1));
        let next_symbol =
            atoms.get(atoms.partition_point(|atom| (atom.section, atom.start) <= (section, start)));
        let ends = next_use.into_iter().chain(next_symbol.map(|atom| (atom.section, atom.start)));
        let end = ends.filter(|end| end.0 == section).map(|end| end.1).min().unwrap_or(u64::MAX);
        let table = Table { draft, section, start, end };
        let slots = match table.cases(user).or_else(|| table.strings()) {
            Some(targets) => (start..).step_by(4).zip(targets).collect(),
            None => table.virtual_functions(user, atoms).unwrap_or_default(),
        };
        found.extend(slots.into_iter().map(|(offset, target)| (section, offset, target)));
    }
    let kind = if draft.cpu == Cpu::AArch64 { elf::R_AARCH64_PREL32.0 } else { elf::R_X86_64_PC32.0 };
    for &(section, offset, target) in &found {
        let site = Site { offset, size: 4, kind, origin: Origin::None, is_direct: false, target };
        draft.sections[section as usize].sites.push(site);
    }
    for section in draft.sections.iter_mut().filter(|_| !found.is_empty()) {
        section.sites.arrange_by(|site| site.offset);
    }
}

struct Table<'d, 'a> {
    draft: &'d Draft<'a>,
    section: u32,
    start: u64,
    /// Of the room that it has.
    end: u64,
}

impl Table<'_, '_> {
    /// The words up to the first that has a relocation.
    fn words(&self) -> impl Iterator<Item = i32> {
        let section = &self.draft.sections[self.section as usize];
        let end = section.sites_in(self.start, u64::MAX).first().map_or(section.size, |site| site.offset);
        let words = section.slice(self.start, end.min(self.end).saturating_sub(self.start)).as_chunks().0;
        words.iter().map(|&word| i32::from_le_bytes(word))
    }

    /// The slots of a relative vtable that has neither a symbol nor a type, with their offsets. Its head is two zeros.
    fn virtual_functions(&self, user: &Atom, atoms: &[Atom]) -> Option<Vec<(u64, Target)>> {
        const LARGEST_CLASS: u32 = 1 << 20;
        let section = &self.draft.sections[self.section as usize];
        let (address, code) = (section.address?, self.draft.sections[user.section as usize].address?);
        (section.slice(self.start.checked_sub(8)?, 8) == [0; 8] && self.start.is_multiple_of(4))
            .then_some(())?;
        let (mut slots, mut point) = (Vec::new(), self.start);
        for (offset, word) in (self.start..).step_by(4).zip(self.words()) {
            let entry = address.wrapping_add(point).wrapping_add_signed(word.into()).wrapping_sub(code);
            if atoms.binary_search_by_key(&(user.section, entry), |atom| (atom.section, atom.start)).is_ok() {
                slots.push((offset, Target::in_section(user.section, entry)));
            } else if word != 0 && word.unsigned_abs() < LARGEST_CLASS && !slots.is_empty() {
                // The head of another base's table ends with its offset to the top, and a zero.
                point = offset + 8;
            } else if word != 0 {
                break;
            }
        }
        Some(slots)
    }

    /// The offsets from the section's start that the first words lead to, as far as `place` accepts them.
    fn entries(&self, place: impl FnMut(u64) -> Option<Target>) -> Option<Vec<Target>> {
        let distances = self.words().take_while(|&distance| distance != 0);
        let targets: Vec<_> = distances
            .map(|distance| self.start.wrapping_add_signed(distance.into()))
            .map_while(place)
            .collect();
        (targets.len() > 1 && self.start.is_multiple_of(4)).then_some(targets)
    }

    /// A linked jump table leads to its `user`, and perhaps to a cold part of that.
    fn cases(&self, user: &Atom) -> Option<Vec<Target>> {
        let code = &self.draft.sections[user.section as usize];
        let distance = self.draft.sections[self.section as usize].address?.wrapping_sub(code.address?);
        let mut is_users = false;
        let targets = self.entries(|offset| {
            let offset = offset.wrapping_add(distance);
            is_users |= offset.wrapping_sub(user.start) < user.size;
            (offset <= code.size).then(|| Target::in_section(user.section, offset))
        });
        targets.filter(|_| is_users)
    }

    /// LLVM turns an array of strings into their distances from the array.
    fn strings(&self) -> Option<Vec<Target>> {
        let section = &self.draft.sections[self.section as usize];
        let bytes = section.bytes;
        let (mut words, mut is_unlike_numbers) = (0, false);
        let targets = self.entries(|offset| {
            let text = bytes.get(offset as usize..)?;
            let len = text.iter().take(256).take_while(|byte| is_text(byte)).count();
            let is_start = offset == 0 || bytes[offset as usize - 1] == 0;
            // A linker makes the end of any string serve as the empty one.
            let may_be_empty = is_start || section.address.is_some() && is_text(&bytes[offset as usize - 1]);
            words += usize::from(is_start && len > 0);
            is_unlike_numbers |= is_start && (len >= 4 || len > 0 && !offset.is_multiple_of(4));
            (len == 256 || *text.get(len)? == 0 && (len > 0 || may_be_empty))
                .then(|| Target::label(self.section, offset))
        })?;
        // Small numbers lead to zeros, and to the middle of text, by chance.
        (is_unlike_numbers && words >= 2 && 2 * words >= targets.len()).then_some(targets)
    }
}
