//! Whether two constants hold the same bytes.

use super::Pair;
use crate::disasm::unit::{Atom, Unit};

/// A constant with no recorded size may end in the zeros that align whatever follows it.
pub fn same_bytes(units: [&Unit<'_>; 2], ids: Pair) -> bool {
    let atoms = [0, 1].map(|side| units[side].atom(ids[side]));
    let shapes = [0, 1].map(|side| units[side].shape(atoms[side].lines.clone()));
    let [a, b] = [0, 1].map(|side| units[side].references(atoms[side].lines.clone()).len());
    let long = usize::from(shapes[1].len() > shapes[0].len());
    let Some(extra) = shapes[long].strip_prefix(shapes[1 - long]).filter(|_| a == b) else { return false };
    let is_unended_string =
        || !shapes[1 - long].is_empty() && shapes[1 - long].iter().all(|byte| matches!(byte, b' '..=b'~'));
    extra.is_empty()
        || atoms.iter().all(|atom| atom.is_piece)
            && extra.iter().all(|&byte| byte == 0)
            && (extra.len() as u64) < alignment_after([long, 1 - long].map(|side| (units[side], atoms[side])))
            && !(atoms[long].is_addressed && is_unended_string())
}

/// The largest alignment that could account for where the longer of two constants ends.
fn alignment_after([(unit, long), (other, short)]: [(&Unit<'_>, &Atom); 2]) -> u64 {
    let of_end = |unit: &Unit<'_>, atom: &Atom| {
        let section = unit.section_of(atom);
        let end = section.address.unwrap_or(0).wrapping_add(atom.start + atom.size);
        section.alignment.min(1 << end.trailing_zeros().min(63))
    };
    match (unit.following(long), other.following(short)) {
        // Zeros that no instruction reads are nothing but padding.
        _ if unit.is_placed && !long.is_addressed && !short.is_addressed => of_end(unit, long),
        (None, _) => 0,
        // The same data needs the same alignment on both sides, so only a move can change the padding before it.
        (Some(next), Some(other_next)) if next.digest == other_next.digest => {
            of_end(unit, long).min(of_end(other, short))
        }
        _ => of_end(unit, long),
    }
}
