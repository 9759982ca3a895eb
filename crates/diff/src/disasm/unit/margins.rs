//! Which data an address belongs to.
//!
//! For static data an object records only a section and an offset. Compilers point loops at an array's end and fold
//! the 1 of `array[i - 1]` into its address, so such an address may belong to the data on either side of it.

use super::{Aim, Atom, AtomId, Base, Content, Identity, PADDING, Reference, Target, Unit, digest, is_text};
use crate::disasm::cpu::Form;

/// In sizes of an array, how far before it an address may lie: `digits[c - '0']` lies five times its size before.
const FARTHEST_BIAS: u64 = 16;

/// The same address, counted from the data that starts before it and from the next data.
pub type Readings = [Option<Target>; 2];

/// Which data a section holds, and in what order. The first of each is for its symbols alone.
#[derive(Clone, Copy, Default)]
pub struct Arrangement {
    members: [u64; 2],
    orders: [u64; 2],
}

impl Arrangement {
    pub fn is_shuffle_of(&self, other: &Self) -> bool {
        (0..2).any(|index| {
            self.members[index] == other.members[index] && self.orders[index] != other.orders[index]
        })
    }
}

#[derive(Clone, Copy, Default)]
struct Uses {
    count: u32,
    /// The first and the last.
    users: [AtomId; 2],
}

/// Narrows each loose reference as far as the rest of the object allows.
pub fn settle(unit: &mut Unit<'_>) {
    let uses = count_uses(unit);
    // A compiler drops static data that nothing uses, so an address beside such data is probably its own.
    let is_orphan = |unit: &Unit<'_>, id: AtomId| unit.atom(id).is_local && uses[id as usize].count == 0;
    let mut has_orphan = vec![false; unit.sections.len()];
    for &(section, _, id) in &unit.starts {
        has_orphan[section as usize] |= is_orphan(unit, id) && !unit.is_blank(unit.atom(id));
    }
    for user in 0..unit.atoms.len() as AtomId {
        for index in unit.reference_range(unit.atom(user).lines.clone()) {
            let Reference { aim: Aim::Loose, target, .. } = unit.references[index] else { continue };
            let is_only_use = |(id, offset): (AtomId, i64)| {
                let atom = unit.atom(id);
                atom.is_local && uses[id as usize].count == 1 && (offset as u64) < atom.size
            };
            let is_owner = |&(id, offset): &(AtomId, i64)| {
                let ends_loop =
                    offset as u64 == unit.atom(id).size && uses[id as usize].users.contains(&user);
                ends_loop || is_orphan(unit, id) || is_only_use((id, offset))
            };
            if let Some(start) = target.in_atom().filter(|_| unit.is_start(target)) {
                let atom = unit.atom(start.0);
                if is_only_use(start)
                    && !has_orphan[atom.section as usize]
                    && !unit.is_foreign_table(atom, user)
                {
                    unit.references[index].aim = Aim::Exact;
                }
                continue;
            }
            let [before, after] = unit.readings(target).map(|reading| reading.and_then(Target::in_atom));
            let (aim, place) = match (before.filter(is_owner), after.filter(|&(id, _)| is_orphan(unit, id))) {
                _ if before.or(after).is_none() && unit.is_in_blank(target) => (Aim::Exact, None),
                (Some(place), None) | (None, Some(place)) => (Aim::Likely, Some(place)),
                _ => (Aim::Loose, None),
            };
            let target = place.map_or(target, |(id, offset)| Target { base: Base::Atom(id), offset });
            unit.references[index] = Reference { aim, target, ..unit.references[index] };
        }
    }
}

fn count_uses(unit: &mut Unit<'_>) -> Vec<Uses> {
    let mut uses = vec![Uses::default(); unit.atoms.len()];
    for user in 0..unit.atoms.len() as AtomId {
        for index in unit.reference_range(unit.atom(user).lines.clone()) {
            let Reference { aim, target, width, size, .. } = unit.references[index];
            let Some((id, offset)) = target.in_atom() else { continue };
            let (atom, uses) = (&mut unit.atoms[id as usize], &mut uses[id as usize]);
            if size == 0 || aim == Aim::Page || aim == Aim::Loose && offset as u64 >= atom.size {
                continue;
            }
            *uses = Uses {
                count: uses.count + 1,
                users: [if uses.count == 0 { user } else { uses.users[0] }, user],
            };
            atom.is_addressed |= width == 0;
            atom.is_scalar |= width <= 8 && u64::from(width) == atom.size;
        }
    }
    uses
}

/// Sets the order of the code and the arrangement of each section. The atoms have their digests.
pub fn record_order(unit: &mut Unit<'_>) {
    for index in 0..unit.starts.len() {
        let atom = unit.atom(unit.starts[index].2);
        let (key, section, is_symbol) = (atom.digest, atom.section as usize, !atom.is_piece);
        if atom.is_code {
            unit.code_order = digest((unit.code_order, key));
        } else if !unit.is_blank(atom) && !unit.is_string(atom) {
            let Arrangement { members, orders } = &mut unit.sections[section].arrangement;
            for class in usize::from(!is_symbol)..2 {
                (members[class], orders[class]) =
                    (members[class].wrapping_add(key), digest((orders[class], key)));
            }
        }
    }
}

/// Unknown code may hold a distance to anything in its section, or in a linked file to anything at all.
pub fn record_surroundings(unit: &mut Unit<'_>) {
    if !unit.lines.iter().any(|line| line.form == Form::Unknown) {
        return;
    }
    let mut whole_file = 0;
    for index in 0..unit.starts.len() {
        let (section, start, atom) = unit.starts[index];
        let (key, section) = (unit.atom(atom).digest, &mut unit.sections[section as usize]);
        section.surroundings = digest((section.surroundings, start, key));
        whole_file = digest((whole_file, section.address, start, key));
    }
    unit.sections
        .iter_mut()
        .filter(|section| section.address.is_some())
        .for_each(|it| it.surroundings = whole_file);
}

impl Unit<'_> {
    /// The static array that ends where `target` is, of which an address there may mean the end.
    pub fn array_ending_at(&self, target: Target) -> Option<AtomId> {
        let (id, offset) = self.readings(target)[0]?.in_atom()?;
        let array = self.atom(id);
        (array.is_local && !array.is_piece && offset as u64 == array.size).then_some(id)
    }

    /// Whether zeros at the end of a constant with no size may be elements of it.
    pub fn may_end_in_zeros(&self, atom: &Atom) -> bool {
        atom.is_addressed && self.references(atom.lines.clone()).is_empty() && !self.is_string(atom)
    }

    /// Whether it is a few zeros, which may be a constant or padding.
    pub(super) fn is_blank(&self, atom: &Atom) -> bool {
        atom.is_piece
            && atom.identity == Identity::None
            && atom.size < PADDING
            && self.references(atom.lines.clone()).is_empty()
            && self.bytes(atom).iter().all(|&byte| byte == 0)
    }

    /// Whether it looks like a string literal, which code knows by its start.
    fn is_string(&self, atom: &Atom) -> bool {
        let bytes = self.bytes(atom);
        atom.is_piece
            && self.section_of(atom).content == Content::Pool
            && bytes.last() == Some(&0)
            && bytes.len() > 2
            && bytes[..2].iter().all(is_text)
    }

    fn is_in_blank(&self, target: Target) -> bool {
        target.in_atom().is_some_and(|(atom, offset)| offset == 0 && self.is_blank(self.atom(atom)))
    }

    /// Whether an address is where some data starts.
    pub fn is_start(&self, target: Target) -> bool {
        target.in_atom().is_some_and(|(atom, offset)| offset == 0 && !self.is_blank(self.atom(atom)))
    }

    /// The data that an address in a section may belong to.
    pub fn readings(&self, target: Target) -> Readings {
        let Some((id, offset)) = target.in_atom() else { return [None; 2] };
        let atom = self.atom(id);
        let at = i128::from(atom.start) + i128::from(offset);
        let split = self.starts_before(atom.section, at);
        let nearest = |entries: &mut dyn Iterator<Item = &(u32, u64, AtomId)>| {
            let mut near = entries.take(PADDING as usize).take_while(|entry| entry.0 == atom.section);
            let &(_, start, id) = near.find(|entry| !self.is_blank(self.atom(entry.2)))?;
            let (atom, offset) = (self.atom(id), (at - i128::from(start)) as i64);
            let is_array = !atom.is_scalar && !self.is_string(atom);
            let is_plausible = (offset as u64) < atom.size
                || is_array && offset.unsigned_abs() <= atom.size.saturating_mul(FARTHEST_BIAS);
            is_plausible.then_some(Target { base: Base::Atom(id), offset })
        };
        [nearest(&mut self.starts[..split].iter().rev()), nearest(&mut self.starts[split..].iter())]
    }

    fn starts_before(&self, section: u32, at: i128) -> usize {
        self.starts.partition_point(|&(other, start, _)| (other, i128::from(start)) < (section, at))
    }

    /// Whether it is another function's jump table, or the part of one that the `user`'s address has cut off.
    fn is_foreign_table(&self, atom: &Atom, user: AtomId) -> bool {
        let family = |id| if let Identity::ColdPartOf(hot) = self.atom(id).identity { hot } else { id };
        let served = self.references(atom.lines.clone()).first().and_then(|entry| entry.target.in_atom());
        served.is_some_and(|(function, offset)| {
            self.atom(function).is_code && offset > 0 && family(function) != family(user)
        })
    }

    /// The named arrays that may be meant by an address in an operand of `user`, however much lies between.
    pub fn arrays_ahead(&self, user: AtomId, target: Target) -> impl Iterator<Item = Target> {
        const NEAREST: usize = 64;
        let place = target.in_atom().map(|(id, offset)| (self.atom(id), offset)).filter(|&(atom, _)| {
            // A linker makes the end of any string serve as the empty one.
            let before = self.section_of(atom).slice(atom.start.wrapping_sub(1), 1);
            let is_empty_string = self.is_in_blank(target) && matches!(before, [b' '..=b'~' | b'\n']);
            !self.is_start(target) && !is_empty_string || self.is_foreign_table(atom, user)
        });
        place.into_iter().flat_map(move |(atom, offset)| {
            let at = i128::from(atom.start) + i128::from(offset);
            let ahead = self.starts[self.starts_before(atom.section, at)..].iter().take(NEAREST);
            ahead.take_while(|entry| entry.0 == atom.section).filter_map(move |&(_, start, id)| {
                let (array, offset) = (self.atom(id), (at - i128::from(start)) as i64);
                let is_near = at < 0 || offset.unsigned_abs() <= array.size.saturating_mul(FARTHEST_BIAS);
                (array.is_local && !array.is_piece && !array.is_scalar && is_near)
                    .then_some(Target { base: Base::Atom(id), offset })
            })
        })
    }

    /// The next atom in the section that has any bytes.
    pub fn following(&self, atom: &Atom) -> Option<&Atom> {
        let next = self
            .starts
            .partition_point(|&(section, start, _)| (section, start) <= (atom.section, atom.start));
        self.starts.get(next).filter(|entry| entry.0 == atom.section).map(|entry| self.atom(entry.2))
    }
}
