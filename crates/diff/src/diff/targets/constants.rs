//! Whether two constants hold the same bytes.

use foldhash::HashSet;

use super::Pair;
use crate::disasm::cpu;
use crate::disasm::unit::{Atom, AtomId, PADDING, Reference, Unit, is_text, without_trailing_zeros};

/// A constant with no recorded size may end in the zeros that align whatever follows it.
pub fn same_bytes(units: [&Unit<'_>; 2], ids: Pair) -> bool {
    let atoms = [units[0].atom(ids[0]), units[1].atom(ids[1])];
    let shapes = [units[0].shape(atoms[0].lines.clone()), units[1].shape(atoms[1].lines.clone())];
    let [a, b] = [0, 1].map(|side| units[side].references(atoms[side].lines.clone()).len());
    if a != b || !atoms.iter().all(|atom| atom.is_piece) {
        return a == b && shapes[0] == shapes[1];
    }
    if units.iter().all(|unit| unit.is_linked()) && atoms.iter().all(|atom| atom.is_constant) {
        return same_in_linked_files(units, atoms, shapes, a > 0);
    }
    same_but_for_padding(units, atoms, shapes)
}

/// As [`same_bytes`], but every string that a piece takes in counts.
pub fn same_own_bytes(units: [&Unit<'_>; 2], ids: Pair) -> bool {
    let atoms = [0, 1].map(|side| units[side].atom(ids[side]));
    same_but_for_padding(units, atoms, [0, 1].map(|side| units[side].shape(atoms[side].lines.clone())))
}

fn same_but_for_padding(units: [&Unit<'_>; 2], atoms: [&Atom; 2], shapes: [&[u8]; 2]) -> bool {
    let long = usize::from(shapes[1].len() > shapes[0].len());
    let Some(extra) = shapes[long].strip_prefix(shapes[1 - long]) else { return false };
    let is_unended_string =
        || !shapes[1 - long].is_empty() && shapes[1 - long].iter().all(|byte| matches!(byte, b' '..=b'~'));
    extra.is_empty()
        || extra.iter().all(|&byte| byte == 0)
            && (extra.len() as u64) < alignment_after([long, 1 - long].map(|side| (units[side], atoms[side])))
            && !(atoms[long].is_addressed && is_unended_string())
}

/// In a linked file a piece runs up to the next place that something refers to. So it takes in the unused strings that
/// follow it, and another link order puts others there. Those are overlooked if the functions have moved and the
/// strings have only changed places. The section's layout, which is an item of its own, still shows that they have.
fn same_in_linked_files(units: [&Unit<'_>; 2], atoms: [&Atom; 2], own: [&[u8]; 2], is_table: bool) -> bool {
    let whole = [0, 1].map(|side| match units[side].with_shared_end(atoms[side]) {
        whole if whole.len() as u64 > atoms[side].size && !is_table => whole,
        _ => own[side],
    });
    if same_but_for_padding(units, atoms, whole) {
        return true;
    }
    let own_len = match own {
        _ if units[0].code_order == units[1].code_order => None,
        [a, b] if a == b => Some(a.len()),
        _ => shared_len(whole, is_table),
    };
    own_len.is_some_and(|len| have_only_moved(units, whole.map(|bytes| &bytes[len..])))
}

/// How much two pieces have in common, without a string that only begins alike. `None` if it is too little to be
/// the constant itself.
fn shared_len(pieces: [&[u8]; 2], is_table: bool) -> Option<usize> {
    /// After numbers, shorter text is more likely a number too.
    const SHORTEST_TEXT: usize = 4;
    let common = pieces[0].iter().zip(pieces[1]).take_while(|(a, b)| a == b).count();
    let len = common - pieces[0][..common].iter().rev().take_while(|byte| is_text(byte)).count();
    let is_string = pieces[0][..len].iter().all(|byte| *byte == 0 || is_text(byte));
    let is_unlike_numbers = |bytes: &&[u8]| {
        let longest = strings(&bytes[len..]).map(<[u8]>::len).max();
        longest.is_none_or(|longest| longest >= SHORTEST_TEXT)
    };
    ((len > 0 || is_table) && (is_string || pieces.iter().all(is_unlike_numbers))).then_some(len)
}

/// Whether what follows a constant on each side is padding, and strings that the other file has elsewhere.
fn have_only_moved(units: [&Unit<'_>; 2], rests: [&[u8]; 2]) -> bool {
    let is_moved = |text: &[u8]| {
        let count = units[0].count_of_text(text);
        count > 0 && count == units[1].count_of_text(text)
    };
    let is_padding = |zeros: &[u8]| (zeros.len() as u64) < PADDING;
    let first: HashSet<_> = strings(rests[0]).collect();
    rests.iter().all(|rest| strings(rest).all(is_moved) && rest.split(|&byte| byte != 0).all(is_padding))
        // Two strings that both sides have here would be elements in another order.
        && !strings(rests[1]).any(|text| first.contains(text))
}

fn strings(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split(|&byte| byte == 0).filter(|text| !text.is_empty())
}

/// Whether two constants are a jump table of which the `user` reads no more than both sides have.
pub fn is_whole_jump_table(units: [&Unit<'_>; 2], ids: Pair, user: AtomId, reference: &Reference) -> bool {
    let (unit, table, user) = (units[0], units[0].atom(ids[0]), units[0].atom(user));
    let sizes =
        without_trailing_zeros(unit.bytes(table)).len() as u64..=table.size.min(units[1].atom(ids[1]).size);
    user.is_code
        && unit.references(table.lines.clone()).is_empty()
        && cpu::is_bounded_table(unit.cpu, unit.bytes(user), reference.at as usize, sizes)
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
