//! Comparing two matched items line by line.

use super::align::{Aligner, Alignment, Keys};
use super::matching::{Matching, Place};
use super::relaxed::{RegisterBlind, Relaxations, overlook_nops};
use super::rows::{Doubt, Reason, Row};
use super::targets::{Accept, Memo, Own, Pair, Targets};
use crate::disasm::cpu::{self, Cpu, Form};
use crate::disasm::program::Object;
use crate::disasm::unit::{AtomId, Base, Reference, Unit, digest};

pub struct Comparer<'a> {
    sides: [&'a [Object<'a>]; 2],
    matching: &'a Matching<'a>,
    accept: Option<Accept<'a>>,
    pub relaxations: Relaxations,
    blind: RegisterBlind,
    aligner: Aligner,
    keys: [Vec<Keys>; 2],
    /// The function last compared. In a buffer, it is what the tables' addresses are judged by.
    function: Own,
    data: Own,
    memo: Memo,
}

impl<'a> Comparer<'a> {
    pub fn new(sides: [&'a [Object<'a>]; 2], matching: &'a Matching<'a>, accept: Option<Accept<'a>>) -> Self {
        let (relaxations, blind, aligner, keys, function, data, memo) = Default::default();
        Self { sides, matching, accept, relaxations, blind, aligner, keys, function, data, memo }
    }

    /// The rows of both items, or none if they are equivalent.
    pub fn compare(&mut self, places: [Option<Place>; 2]) -> Vec<Row> {
        let units = [0, 1].map(|side| places[side].map(|place| &self.sides[side][place.0 as usize].unit));
        let parts = |side: usize| {
            let atom = places[side].map(|place| place.1);
            [atom, units[side].zip(atom).and_then(|(unit, atom)| unit.atom(atom).cold)]
        };
        let parts = [parts(0), parts(1)];
        let (Some(a), Some(b), [Some((object_a, atom_a)), Some((object_b, atom_b))]) =
            (units[0], units[1], places)
        else {
            let side = usize::from(units[0].is_none());
            return (0..2).flat_map(|part| unmatched(units[side], side, part, parts[side][part])).collect();
        };
        let (units, is_code) = ([a, b], a.atom(atom_a).is_code);
        self.memo.start([object_a, object_b]);
        let mut own = std::mem::take(if is_code { &mut self.function } else { &mut self.data });
        own.atoms = [0, 1].map(|part| parts[0][part].zip(parts[1][part]).map(Into::into));
        for (atoms, alignment) in own.atoms.into_iter().zip(&mut own.alignments) {
            alignment.clear();
            if let Some(atoms) = atoms {
                self.align(units, atoms, &parts, alignment);
            }
        }

        let mut targets = Targets {
            units,
            partners: &self.matching.partners[object_a as usize],
            object_b,
            names: &self.matching.names,
            own: if a.is_placed && !is_code { &self.function } else { &own },
            accept: self.accept,
            memo: &mut self.memo,
        };
        let mut rows = Vec::new();
        let is_piece = !is_code && a.atom(atom_a).is_piece;
        // A host's callback is asked about each operand once, so it gets no first look.
        let is_same = if is_piece {
            targets.same_constants([atom_a, atom_b])
        } else {
            self.accept.is_none()
                && parts[0][1].is_some() == parts[1][1].is_some()
                && (own.atoms.into_iter().flatten().zip(&own.alignments)).all(|(atoms, alignment)| {
                    alignment.has_same_layout && has_same_targets(&mut targets, atoms)
                })
        };
        if targets.memo.doubt.take().is_some() || !is_same {
            for (part, atoms) in own.atoms.into_iter().enumerate() {
                match atoms {
                    Some(atoms) => {
                        let (first, blind) =
                            (rows.len(), self.relaxations.registers.then_some(&mut self.blind));
                        compare_part(&mut targets, atoms, part, &own.alignments[part], blind, &mut rows);
                        if !own.alignments[part].has_same_shapes {
                            overlook_nops(units, atoms, &mut rows[first..], self.relaxations.nops);
                        }
                    }
                    None => rows.extend(
                        (0..2).flat_map(|side| unmatched(Some(units[side]), side, part, parts[side][part])),
                    ),
                }
            }
        }
        *if is_code { &mut self.function } else { &mut self.data } = own;
        if rows.iter().all(|row| row.reason.is_none()) { Vec::new() } else { rows }
    }

    fn align(
        &mut self,
        units: [&Unit<'_>; 2],
        atoms: Pair,
        parts: &[[Option<AtomId>; 2]; 2],
        alignment: &mut Alignment,
    ) {
        let atom = |side: usize| units[side].atom(atoms[side]);
        let lines = [0, 1].map(|side| atom(side).lines.clone());
        let is_alike = |(a, b): (u32, u32)| {
            units[0].shape(a..a + 1) == units[1].shape(b..b + 1)
                || differing_constant(units, atoms, [a, b]).is_some()
        };
        alignment.has_same_layout = units[0].has_same_layout(atom(0), units[1], atom(1));
        alignment.has_same_shapes =
            alignment.has_same_layout || units[0].has_same_shapes(atom(0), units[1], atom(1));
        if alignment.has_same_layout {
            return;
        }
        for (side, index) in alignment.indexes.iter_mut().enumerate() {
            index.fill(units[side], atom(side));
        }
        if alignment.has_same_shapes
            || self.accept.is_some()
                && lines[0].len() == lines[1].len()
                && lines[0].clone().zip(lines[1].clone()).all(is_alike)
        {
            return alignment.pair(lines[0].len() as u32);
        }
        for (side, keys) in self.keys.iter_mut().enumerate() {
            keys.clear();
            keys.extend(lines[side].clone().map(|line| {
                let blind = self.relaxations.registers.then(|| self.blind.key(units[side], atom(side), line));
                keys_of(units[side], line, parts[side], blind.flatten())
            }));
        }
        self.aligner.align([&self.keys[0], &self.keys[1]], alignment);
    }
}

fn keys_of(unit: &Unit<'_>, line: u32, own: [Option<AtomId>; 2], shape: Option<u64>) -> Keys {
    let shape = shape.unwrap_or_else(|| digest(unit.shape(line..line + 1)));
    let exact =
        unit.references(line..line + 1).iter().fold(shape, |key, reference| match reference.target.base {
            Base::Atom(atom) if own.contains(&Some(atom)) => key,
            Base::Atom(atom) => digest((key, unit.atom(atom).digest, reference.target.offset)),
            Base::Name(name) => digest((key, unit.name(name), reference.target.offset)),
            _ => digest((key, reference.target.offset)),
        });
    [exact, shape]
}

/// The rows of a part that only one side has.
fn unmatched(
    unit: Option<&Unit<'_>>,
    side: usize,
    part: usize,
    atom: Option<AtomId>,
) -> impl Iterator<Item = Row> + use<> {
    unit.zip(atom).map_or(0..0, |(unit, atom)| unit.atom(atom).lines.clone()).map(move |line| {
        let reason = Some([Reason::Removed, Reason::Added][side]);
        Row::new([0, 1].map(|own| (own == side).then_some(line)), part, reason)
    })
}

/// Whether there is unknown code near the atoms, and what lies around it is not the same.
fn has_moved(units: [&Unit<'_>; 2], atoms: Pair) -> bool {
    let surroundings = |side: usize| units[side].section_of(units[side].atom(atoms[side])).surroundings;
    surroundings(0) != surroundings(1) && !units[0].is_placed
}

/// Whether two atoms of the same layout are equivalent. Most are, and then they need no rows.
fn has_same_targets(targets: &mut Targets<'_>, atoms: Pair) -> bool {
    let [a, b] = targets.references(atoms);
    !has_moved(targets.units, atoms)
        && a.len() == b.len()
        && a.iter()
            .zip(b)
            .all(|(a, b)| (a.at, a.size) == (b.at, b.size) && targets.compare(atoms, [a, b]).is_ok())
}

fn compare_part(
    targets: &mut Targets<'_>,
    atoms: Pair,
    part: usize,
    alignment: &Alignment,
    mut blind: Option<&mut RegisterBlind>,
    rows: &mut Vec<Row>,
) {
    let firsts = [0, 1].map(|side| targets.units[side].atom(atoms[side]).lines.start);
    let units = targets.units;
    let has_moved = has_moved(units, atoms);
    let count = units[0].atom(atoms[0]).lines.len();
    rows.reserve(count.max(units[1].atom(atoms[1]).lines.len()) + count / 8);
    alignment.rows(count as u32).for_each(|row| {
        targets.memo.doubt = None;
        let lines = [0, 1].map(|side| row[side].map(|line| firsts[side] + line));
        let reason = match lines {
            [Some(a), Some(b)] if alignment.has_same_shapes => {
                compare_references(targets, atoms, [a, b]).err()
            }
            [Some(a), Some(b)] => compare_lines(targets, atoms, [a, b])
                .or_else(|reason| {
                    compare_without_registers(targets, atoms, [a, b], blind.as_deref_mut().ok_or(reason)?)
                        .ok_or(reason)
                })
                .err(),
            [None, _] => Some(Reason::Added),
            [_, None] => Some(Reason::Removed),
        };
        let is_unknown = has_moved && lines[0].is_some_and(|line| units[0].form(line) == Form::Unknown);
        let doubt = targets
            .memo
            .doubt
            .take()
            .or(is_unknown.then_some(Doubt::UnknownCode))
            .filter(|_| reason.is_none());
        let mut row = Row::new(lines, part, reason.or(doubt.map(|_| Reason::Target)));
        row.doubt = doubt;
        rows.push(row);
    });
}

fn compare_without_registers(
    targets: &mut Targets<'_>,
    atoms: Pair,
    lines: [u32; 2],
    blind: &mut RegisterBlind,
) -> Option<()> {
    let units = targets.units;
    let [a, b] = [0, 1].map(|side| blind.text(units[side], units[side].atom(atoms[side]), lines[side]));
    match [0, 1].map(|side| units[side].references(lines[side]..lines[side] + 1)) {
        _ if a? != b? => None,
        [[], []] => Some(()),
        [[a], [b]] => targets.compare(atoms, [a, b]).ok(),
        _ => None,
    }
}

fn differing_constant(units: [&Unit<'_>; 2], atoms: Pair, lines: [u32; 2]) -> Option<(u64, u64)> {
    let [a, b] = [0, 1].map(|side| units[side].line_bytes(units[side].atom(atoms[side]), lines[side]));
    let are_instructions = (0..2).all(|side| units[side].form(lines[side]) == Form::Instruction);
    are_instructions.then(|| cpu::differing_constant(units[0].cpu, a, b))?
}

#[inline]
fn compare_lines(targets: &mut Targets<'_>, atoms: Pair, lines: [u32; 2]) -> Result<(), Reason> {
    let units = targets.units;
    let form = units[0].form(lines[0]);
    let references = [0, 1].map(|side| units[side].references(lines[side]..lines[side] + 1));
    if form != units[1].form(lines[1]) {
        return Err(Reason::Opcode);
    }
    if units[0].shape(lines[0]..lines[0] + 1) != units[1].shape(lines[1]..lines[1] + 1) {
        let is_accepted = targets.accept.is_some()
            && references.iter().all(|references| references.is_empty())
            && differing_constant(units, atoms, lines)
                .is_some_and(|values| targets.accepts_constants(atoms, lines, values.into()));
        return match form {
            _ if is_accepted => Ok(()),
            Form::Property => Err(Reason::Property),
            _ if !has_as_many_relocations(references) => Err(Reason::Relocation),
            Form::Data | Form::Unknown => Err(Reason::Data),
            _ => Err(Reason::Operand),
        };
    }
    compare_references(targets, atoms, lines)
}

fn has_as_many_relocations(references: [&[Reference]; 2]) -> bool {
    let [a, b] =
        references.map(|references| references.iter().filter(|reference| reference.kind.is_some()).count());
    a == b
}

/// The lines have the same form and shape.
#[inline(always)]
fn compare_references(targets: &mut Targets<'_>, atoms: Pair, lines: [u32; 2]) -> Result<(), Reason> {
    let units = targets.units;
    let references =
        [units[0].references(lines[0]..lines[0] + 1), units[1].references(lines[1]..lines[1] + 1)];
    if references[0].len() != references[1].len() {
        return Err(if has_as_many_relocations(references) { Reason::Target } else { Reason::Relocation });
    }
    if references[0].is_empty() {
        return Ok(());
    }

    let form = units[0].form(lines[0]);
    let bytes = [0, 1].map(|side| units[side].line_bytes(units[side].atom(atoms[side]), lines[side]));
    // On x86-64, only a short branch and a long one have the same shape and different lengths.
    let is_relaxed =
        units[0].cpu == Cpu::X86_64 && form == Form::Instruction && bytes[0].len() != bytes[1].len();
    if is_relaxed
        && (0..2).any(|side| {
            references[side][0].kind.is_none() && cpu::is_needlessly_wide(units[0].cpu, bytes[side])
        })
    {
        return Err(Reason::Opcode);
    }
    // Where in the shape each operand was taken out must agree too.
    let mut cuts = [0, 1].map(|side| units[side].offset(lines[side]));
    for (a, b) in references[0].iter().zip(references[1]) {
        let is_same_size = a.size == b.size || form == Form::Instruction && a.size > 0 && b.size > 0;
        if !is_same_size || !is_relaxed && a.at.wrapping_sub(cuts[0]) != b.at.wrapping_sub(cuts[1]) {
            return Err(Reason::Relocation);
        }
        cuts = [cuts[0].wrapping_add(a.size.into()), cuts[1].wrapping_add(b.size.into())];
        targets.compare(atoms, [a, b])?;
    }
    Ok(())
}
