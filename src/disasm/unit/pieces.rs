//! Dividing the data that no symbol covers.

use std::ops::Range;

use super::carve::{Carving, nameless};
use super::{Atom, Content, Draft, Identity, Origin, Reference, Target};
use crate::disasm::sort::Arrange;

/// A place that something refers to, and how many bytes are read there at once.
type Cut = (u32, u64, u8);

pub fn divide(draft: &Draft<'_>, carving: &mut Carving, from_code: &[Reference]) {
    let cuts = cuts(draft, carving, from_code);
    for (section, gap) in std::mem::take(&mut carving.gaps) {
        let mut start = gap.start;
        let mut add = |end: u64| {
            if end > start {
                carving.add(nameless(draft, section, start..end));
                start = end;
            }
        };
        let bytes = draft.sections[section as usize].slice(gap.start, gap.end - gap.start);
        match draft.sections[section as usize].content {
            Content::Records(size) => gap.clone().step_by(size as usize).for_each(&mut add),
            Content::Strings(size) => {
                let characters = (1..).zip(bytes.chunks(size as usize));
                let ends = characters.filter(|(_, character)| character.iter().all(|&byte| byte == 0));
                ends.for_each(|(count, _)| add((gap.start + count * size).min(gap.end)));
            }
            _ => {
                let mut read_up_to = 0;
                for &(_, at, width) in cuts_in(&cuts, section, gap.clone()) {
                    if at >= read_up_to {
                        add(at);
                    }
                    read_up_to = read_up_to.max(at.saturating_add(width.into()));
                }
            }
        }
        add(gap.end);
    }
    if draft.has_anchors {
        add_layouts(draft, carving, from_code, &cuts);
    }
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
    cuts.arrange_by(|&entry| entry);
    cuts.dedup();
    cuts
}

fn cuts_in(cuts: &[Cut], section: u32, range: Range<u64>) -> &[Cut] {
    let before = |end| cuts.partition_point(|&(other, at, _)| (other, at) < (section, end));
    &cuts[before(range.start)..before(range.end)]
}

/// Where code may reach an atom by a plain offset from its neighbour, the order of the section is part of what the
/// code means. An atom that lists that order makes it count.
fn add_layouts(draft: &Draft<'_>, carving: &mut Carving, from_code: &[Reference], cuts: &[Cut]) {
    let mut is_anchored = vec![false; draft.sections.len()];
    for (section, ..) in from_code.iter().filter_map(|reference| reference.target.anchor()) {
        is_anchored[section as usize] =
            matches!(draft.sections[section as usize].content, Content::Pool | Content::Variables);
    }
    let anchored = carving.atoms.iter().filter(|atom| is_anchored[atom.section as usize] && atom.size > 0);
    let is_data = |atom: &&Atom| {
        !atom.is_piece
            || draft.sections[atom.section as usize]
                .slice(atom.start, atom.size)
                .iter()
                .any(|&byte| byte != 0)
    };
    let mut places: Vec<(u32, u64)> =
        anchored.filter(is_data).map(|atom| (atom.section, atom.start)).collect();
    places.arrange_by(|&entry| entry);
    for places in places.chunk_by(|a, b| a.0 == b.0) {
        if places.iter().any(|&(section, start)| cuts_in(cuts, section, start..start + 1).is_empty()) {
            let empty = nameless(draft, places[0].0, 0..0);
            let layout =
                carving.add(Atom { is_constant: false, is_piece: false, identity: Identity::Named, ..empty });
            for &(section, start) in places {
                carving.add_property(
                    layout,
                    format!(".at {start},"),
                    Some(Target::in_section(section, start)),
                );
            }
        }
    }
}
