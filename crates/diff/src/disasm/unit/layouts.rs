//! Sections whose order is part of what the code means. An atom that lists that order makes it count.

use jitcore_base::sort::Arrange;

use super::carve::{Carving, nameless};
use super::pieces::{Cut, cuts_in};
use super::{Anchors, Atom, Content, Draft, Identity, Order, Reference, Target};
use crate::disasm::cpu::PAGE;

/// `pages` are those that code reaches into at offsets that could not be followed.
pub fn add(
    draft: &Draft<'_>,
    carving: &mut Carving,
    from_code: &[Reference],
    cuts: &[Cut],
    pages: &mut [u64],
) {
    let has_pages = !pages.is_empty();
    let may_count = |atom: &&Atom| {
        draft.sections[atom.section as usize].order != Order::Free
            || draft.anchors != Anchors::None && !atom.is_code
            || has_pages
    };
    if !carving.atoms.iter().any(|atom| may_count(&atom)) {
        return;
    }
    pages.arrange_by(|&page| page);
    let mut named_by_code: Vec<(u32, u64)> = (from_code.iter())
        .filter_map(|reference| reference.target.anchor())
        .filter(|&(section, ..)| draft.sections[section as usize].content != Content::Code)
        .map(|(section, at, _)| (section, at))
        .collect();
    named_by_code.arrange_by(|&place| place);
    named_by_code.dedup();

    let holds_something = |atom: &&Atom| {
        let section = &draft.sections[atom.section as usize];
        // In a linked file, what looks like padding may be an element of an array that is filled later.
        let is_filled_later = matches!(section.order, Order::Offsets | Order::Addresses)
            && (section.content == Content::Variables || !section.sites_in(atom.start, atom.size).is_empty());
        let is_stored = || section.slice(atom.start, atom.size).iter().any(|&byte| byte != 0);
        atom.size > 0 && (!atom.is_piece || is_filled_later || is_stored())
    };
    let place = |atom: &Atom| Place {
        section: atom.section,
        start: atom.start,
        is_symbol: !atom.is_piece,
        is_local: atom.is_local,
        is_used: !cuts_in(cuts, atom.section, atom.start..atom.start + atom.size).is_empty(),
    };
    let mut places: Vec<Place> =
        carving.atoms.iter().filter(may_count).filter(holds_something).map(place).collect();
    places.arrange_by(|place| (place.section, place.start));
    for places in places.chunk_by(|a, b| a.section == b.section) {
        let (index, section) = (places[0].section, &draft.sections[places[0].section as usize]);
        let paged = section.address.filter(|&start| {
            let first = pages.get(pages.partition_point(|&page| page < start & !(PAGE - 1)));
            first.is_some_and(|&page| page < start.saturating_add(section.size))
        });
        let origin = match (section.order, paged) {
            (Order::Addresses, _) => section.address.unwrap_or(0),
            (_, Some(start)) => start % PAGE,
            (Order::Offsets, _) => 0,
            (Order::Symbols, _) if places.iter().filter(|place| place.is_symbol).count() > 1 => 0,
            _ if is_anchored(draft.anchors, section.content, places, &named_by_code) => 0,
            _ => continue,
        };
        let empty = nameless(draft, index, 0..0);
        let layout =
            carving.add(Atom { is_constant: false, is_piece: false, identity: Identity::Named, ..empty });
        // Each step counts from the last, so that an insertion is one difference.
        let mut last = origin.wrapping_neg();
        for place in places {
            let text =
                format!(".after {:#x},", place.start.wrapping_sub(std::mem::replace(&mut last, place.start)));
            carving.add_property(layout, text, Some(Target::in_section(index, place.start)));
        }
    }
}

#[derive(Clone, Copy)]
struct Place {
    section: u32,
    start: u64,
    is_symbol: bool,
    is_local: bool,
    /// Whether anything refers to it by its place in the section.
    is_used: bool,
}

/// Whether code may reach one of a section's `places` by a plain offset from another.
fn is_anchored(anchors: Anchors, content: Content, places: &[Place], named_by_code: &[(u32, u64)]) -> bool {
    let may_be = match anchors {
        Anchors::None => false,
        Anchors::InVariables => content == Content::Variables,
        Anchors::Anywhere => matches!(content, Content::Pool | Content::Variables),
    };
    let before = |section| named_by_code.partition_point(|named| named.0 < section);
    let named = &named_by_code[before(places[0].section)..before(places[0].section + 1)];
    // Without anchors, each static is referred to for itself, and a global by its name.
    let is_sign = |place: &Place| place.is_used != place.is_local;
    may_be
        && places.len() > 1
        && !named.is_empty()
        && (named == [(places[0].section, 0)] || places.iter().any(is_sign))
}
