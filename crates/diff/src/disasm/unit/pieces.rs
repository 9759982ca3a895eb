//! Dividing the data that no symbol covers.

use std::ops::Range;

use jitcore_base::sort::Arrange;

use super::carve::{Carving, nameless};
use super::{Content, Draft, Origin, Reference, Section, Target, is_text};
use crate::disasm::cpu;

/// A place that something refers to, and how many bytes are read there at once.
pub type Cut = (u32, u64, u8);

/// Gives the cuts, in order.
pub fn divide(draft: &Draft<'_>, carving: &mut Carving, from_code: &[Reference]) -> Vec<Cut> {
    let cuts = cuts(draft, carving, from_code);
    for (section, gap) in std::mem::take(&mut carving.gaps) {
        let home = &draft.sections[section as usize];
        let own_cuts = cuts_in(&cuts, section, gap.clone());
        let first = own_cuts.first().map(|cut| cut.1);
        let mut start = first.filter(|&at| home.pads_variables(&(gap.start..at))).unwrap_or(gap.start);
        let mut add = |end: u64| {
            if end > start {
                carving.add(nameless(draft, section, start..end));
                start = end;
            }
        };
        let bytes = home.slice(gap.start, gap.end - gap.start);
        match home.content {
            Content::Records(size) => gap.clone().step_by(size as usize).for_each(&mut add),
            // A thread-local variable takes two slots, of which code names only the first.
            Content::Slots => {
                let is_first_of_pair = |at: u64| {
                    let sites = home.sites_in(at, 8);
                    sites.iter().any(|site| cpu::starts_slot_pair(draft.cpu, site.kind))
                };
                gap.clone().step_by(8).filter(|&at| at < 8 || !is_first_of_pair(at - 8)).for_each(&mut add);
            }
            Content::Strings(size) => {
                let characters = (1..).zip(bytes.chunks(size as usize));
                let ends = characters.filter(|(_, character)| character.iter().all(|&byte| byte == 0));
                ends.for_each(|(count, _)| add((gap.start + count * size).min(gap.end)));
            }
            _ => {
                let is_linked = home.address.is_some() && !draft.is_placed;
                let (mut read_up_to, mut is_addressed) = (gap.start, true);
                for &(_, at, width) in own_cuts.iter().chain(&[(section, gap.end, 0)]) {
                    if at >= read_up_to {
                        // A linker may put a string that nothing uses straight after a number.
                        if is_linked && !is_addressed && is_string_at(home, read_up_to..at) {
                            add(read_up_to);
                        }
                        add(at);
                        is_addressed = false;
                    }
                    read_up_to = read_up_to.max(at.saturating_add(width.into()));
                    is_addressed |= width == 0;
                }
            }
        }
        add(gap.end);
    }
    cuts
}

/// Whether `range` starts with a string of at least two characters.
fn is_string_at(section: &Section<'_>, range: Range<u64>) -> bool {
    let bytes = section.slice(range.start, range.end - range.start);
    let len = bytes.iter().take_while(|byte| is_text(byte)).count();
    len >= 2 && section.sites_in(range.start, 1).is_empty() && bytes.get(len).is_none_or(|&byte| byte == 0)
}

fn cuts(draft: &Draft<'_>, carving: &Carving, from_code: &[Reference]) -> Vec<Cut> {
    let cut = |target: Target, width| {
        let (section, at, _) = target.anchor()?;
        (draft.sections[section as usize].content != Content::Code).then_some((section, at, width))
    };
    let data = draft.sections.iter().filter(|section| section.content != Content::Code);
    // Where an entry of a relative table leads is not known until the table's own start is.
    let from_data = data.flat_map(|section| &section.sites).filter(|site| site.origin != Origin::Table);
    let from_properties = carving.properties.values().flatten().filter_map(|property| property.target);
    let mut cuts: Vec<Cut> = (from_code
        .iter()
        .filter_map(|reference| cut(reference.target, reference.width)))
    .chain(from_data.map(|site| site.target).chain(from_properties).filter_map(|target| cut(target, 0)))
    .collect();
    cuts.extend(&draft.cuts);
    cuts.arrange_by(|&entry| entry);
    cuts.dedup();
    cuts
}

pub fn cuts_in(cuts: &[Cut], section: u32, range: Range<u64>) -> &[Cut] {
    let before = |end| cuts.partition_point(|&(other, at, _)| (other, at) < (section, end));
    &cuts[before(range.start)..before(range.end)]
}
