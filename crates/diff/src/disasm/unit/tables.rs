//! Tables of distances that an assembler or a linker has already worked out. Each entry gets its relocation back.

use object::elf;

use super::{Atom, Content, Draft, Origin, Reference, Site, Target};
use crate::disasm::cpu::Cpu;
use crate::disasm::sort::Arrange;

/// `functions` come with their references.
pub fn restore<'f>(draft: &mut Draft<'_>, functions: impl Iterator<Item = (&'f Atom, &'f [Reference])>) {
    let mut starts = Vec::new();
    for (function, references) in functions {
        let places = references.iter().filter_map(|reference| reference.target.anchor());
        let in_pools =
            places.filter(|&(section, ..)| draft.sections[section as usize].content == Content::Pool);
        starts.extend(in_pools.map(|(section, at, _)| (section, at, function)));
    }
    starts.arrange_by(|&(section, at, _)| (section, at));
    starts.dedup_by_key(|&mut (section, at, _)| (section, at));
    let mut found = Vec::new();
    for (index, &(section, start, user)) in starts.iter().enumerate() {
        let next = starts.get(index + 1).filter(|next| next.0 == section);
        let table = Table { draft, section, start, end: next.map_or(u64::MAX, |next| next.1) };
        let targets = table.cases(user).or_else(|| table.strings()).unwrap_or_default();
        found.extend((start..).step_by(4).zip(targets).map(|(offset, target)| (section, offset, target)));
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
    /// The offsets from the section's start that the first words lead to, as far as `place` accepts them.
    fn entries(&self, place: impl FnMut(u64) -> Option<Target>) -> Option<Vec<Target>> {
        let section = &self.draft.sections[self.section as usize];
        let end = section
            .sites_in(self.start, u64::MAX)
            .first()
            .map_or(section.size, |site| site.offset)
            .min(self.end);
        let words = section.slice(self.start, end.saturating_sub(self.start)).as_chunks().0.iter();
        let distances = words.map(|&word| i32::from_le_bytes(word)).take_while(|&distance| distance != 0);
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

    /// LLVM turns an array of strings into their distances from the array, and puts them before it.
    fn strings(&self) -> Option<Vec<Target>> {
        let section = &self.draft.sections[self.section as usize];
        // Only a linker moves them.
        let bytes = if section.address.is_some() { section.bytes } else { section.slice(0, self.start) };
        let (mut words, mut is_unlike_numbers) = (0, false);
        let targets = self.entries(|offset| {
            let text = bytes.get(offset as usize..)?;
            let len =
                text.iter().take(256).take_while(|byte| matches!(byte, b' '..=b'~' | b'\n' | b'\t')).count();
            let is_start = offset == 0 || bytes[offset as usize - 1] == 0;
            words += usize::from(is_start && len > 0);
            is_unlike_numbers |= is_start && (len >= 4 || len > 0 && !offset.is_multiple_of(4));
            (len == 256 || *text.get(len)? == 0 && (len > 0 || is_start))
                .then(|| Target::label(self.section, offset))
        })?;
        // Small numbers lead to zeros, and to the middle of text, by chance.
        (is_unlike_numbers && words >= 2 && 2 * words >= targets.len()).then_some(targets)
    }
}
