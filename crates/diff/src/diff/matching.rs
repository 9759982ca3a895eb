//! Finding each function's and each variable's partner on the other side.
//!
//! A name settles it where there is one of the name. Statics of one name, made-up names and stripped functions go by
//! their code, and by what refers to them. A wrong guess can only add differences, since partners are then compared.

use foldhash::{HashMap, HashSet};

use crate::disasm::program::Object;
use crate::disasm::sort::Arrange;
use crate::disasm::unit::{Atom, AtomId, Base, Identity, Reference, Unit, digest};

/// An object's index, and an atom of it.
pub type Place = (u32, AtomId);

#[derive(Default)]
pub struct Matching<'a> {
    /// Those that A has in its order, then those that only B has.
    pub pairs: Vec<[Option<Place>; 2]>,
    /// For each atom of each of A's objects.
    pub partners: Vec<Vec<Option<Place>>>,
    /// B's name for each global symbol of A that has another there.
    pub names: HashMap<&'a [u8], &'a [u8]>,
}

#[derive(Clone, Copy)]
struct Candidate<'a> {
    /// What must be equal in this round.
    key: (u64, &'a [u8]),
    place: Place,
    object: u64,
    /// A digest of the pairs that it refers to.
    known_targets: u64,
    atom: &'a Atom,
    unit: &'a Unit<'a>,
}

impl<'a> Candidate<'a> {
    /// Its stem, with its kind and whatever else is in `more`.
    fn stem_and(&self, more: u64) -> Option<(u64, &'a [u8])> {
        Some((digest((more, self.atom.is_code, self.unit.cpu as u8)), self.unit.stem(self.atom)))
    }

    /// A local name that a compiler has numbered says nothing.
    fn name_and(&self, more: u64) -> Option<(u64, &'a [u8])> {
        let name = self.unit.name(self.atom.name);
        let is_numbered = self.atom.stem != self.atom.name && self.unit.stem(self.atom).contains(&b'?');
        self.stem_and(more)
            .map(|key| (key.0, name))
            .filter(|_| self.atom.identity == Identity::Named && !is_numbered)
    }

    fn shape(&self) -> u64 {
        shape(self.unit, self.atom)
    }
}

/// A digest of its code or data, with the names and the constants that it refers to.
fn shape(unit: &Unit<'_>, atom: &Atom) -> u64 {
    unit.references(atom.lines.clone()).iter().fold(
        digest(unit.shape(atom.lines.clone())),
        |key, reference| match reference.target.base {
            Base::Name(name) if !unit.name(name).starts_with(b"_") => digest((key, unit.name(name))),
            Base::Atom(id) if unit.atom(id).identity == Identity::None && !unit.atom(id).is_piece => {
                digest((key, unit.atom(id).digest))
            }
            _ => key,
        },
    )
}

struct Matcher<'a> {
    sides: [&'a [Object<'a>]; 2],
    partners: Vec<Vec<Option<Place>>>,
    /// For each atom of each of B's objects.
    is_taken: Vec<Vec<bool>>,
    left_over: [Vec<Candidate<'a>>; 2],
    /// Every pair so far, and how many of them have had their references followed.
    found: Vec<[Place; 2]>,
    followed: usize,
    /// The global symbols of each side that had no partner by name.
    by_name: [HashMap<&'a [u8], Place>; 2],
}

pub fn pair_up<'a>(sides: [&'a [Object<'a>]; 2]) -> Matching<'a> {
    let mut matcher = Matcher {
        sides,
        partners: sides[0].iter().map(|object| vec![None; object.unit.atoms.len()]).collect(),
        is_taken: sides[1].iter().map(|object| vec![false; object.unit.atoms.len()]).collect(),
        left_over: sides.map(candidates),
        found: Vec::new(),
        followed: 0,
        by_name: Default::default(),
    };
    let order: Vec<Place> = matcher.left_over[0].iter().map(|candidate| candidate.place).collect();
    // Objects of the same name go first, so that static functions keep to their files.
    matcher.round(true, |it| it.name_and(it.object));
    matcher.round(true, |it| it.name_and(0));
    matcher.by_name = matcher.left_over.each_ref().map(|candidates| {
        candidates
            .iter()
            .filter(|it| !it.atom.is_local)
            .map(|it| (it.unit.name(it.atom.name), it.place))
            .collect()
    });
    matcher.follow_references(true);
    for has_object in [true, false] {
        matcher.round(true, |it| it.stem_and(it.shape() ^ if has_object { it.object } else { 0 }));
        matcher.follow_references(true);
    }
    // Wrappers that are alike differ in what they call. Each round settles one more level of them.
    for _ in 0..4 {
        matcher.note_known_targets();
        matcher.round(true, |it| it.stem_and(it.shape() ^ it.known_targets));
        matcher.follow_references(true);
    }
    matcher.followed = 0;
    matcher.follow_references(false);
    let filters: [fn(&Candidate<'_>) -> u64; 6] = [
        |it| it.object ^ it.atom.digest ^ it.atom.users ^ it.shape(),
        |it| it.atom.digest ^ it.shape(),
        |it| it.object ^ it.atom.digest ^ it.atom.users,
        |it| it.object ^ it.atom.digest,
        |it| it.atom.digest ^ it.atom.users,
        |it| it.atom.digest,
    ];
    for filter in filters {
        matcher.round(false, |it| it.stem_and(filter(it)));
    }
    // What is left may have been renamed. Code as short as a `ret` is alike by chance.
    const SHORTEST_RENAMED: u64 = 16;
    matcher.round(true, |it| {
        (it.atom.is_code && it.atom.size >= SHORTEST_RENAMED).then(|| (it.shape(), &[][..]))
    });
    matcher.finish(order)
}

impl<'a> Matcher<'a> {
    fn atom(&self, side: usize, (object, atom): Place) -> (&'a Unit<'a>, &'a Atom) {
        let unit = &self.sides[side][object as usize].unit;
        (unit, unit.atom(atom))
    }

    fn are_free(&self, [a, b]: [Place; 2]) -> [bool; 2] {
        [self.partners[a.0 as usize][a.1 as usize].is_none(), !self.is_taken[b.0 as usize][b.1 as usize]]
    }

    fn pair(&mut self, [a, b]: [Place; 2]) {
        (self.partners[a.0 as usize][a.1 as usize], self.is_taken[b.0 as usize][b.1 as usize]) =
            (Some(b), true);
        self.found.push([a, b]);
    }

    fn drop_paired(&mut self) {
        let Self { left_over: [a, b], partners, is_taken, .. } = self;
        a.retain(|it| partners[it.place.0 as usize][it.place.1 as usize].is_none());
        b.retain(|it| !is_taken[it.place.0 as usize][it.place.1 as usize]);
    }

    fn place_of(&self, side: usize, object: u32, base: Base) -> Option<Place> {
        match base {
            Base::Atom(atom) => Some((object, atom)),
            Base::Name(name) => {
                self.by_name[side].get(self.sides[side][object as usize].unit.name(name)).copied()
            }
            _ => None,
        }
    }

    fn note_known_targets(&mut self) {
        for (side, index) in [0, 1]
            .map(|side| (0..self.left_over[side].len()).map(move |index| (side, index)))
            .into_iter()
            .flatten()
        {
            let Candidate { place, unit, atom, .. } = self.left_over[side][index];
            let in_b = |reference: &Reference| {
                let (object, atom) = self.place_of(side, place.0, reference.target.base)?;
                match side {
                    0 => self.partners[object as usize][atom as usize],
                    _ => self.is_taken[object as usize][atom as usize].then_some((object, atom)),
                }
            };
            let targets = unit.references(atom.lines.clone()).iter().map(in_b);
            self.left_over[side][index].known_targets = targets.fold(0, |key, target| digest((key, target)));
        }
    }

    fn is_done(&self) -> bool {
        self.left_over.iter().any(Vec::is_empty)
    }

    /// Pairs those of equal keys: in order, or only where each side has one.
    fn round(&mut self, must_be_unique: bool, key: impl Fn(&Candidate<'a>) -> Option<(u64, &'a [u8])>) {
        if self.is_done() {
            return;
        }
        let [a, b] = self.left_over.each_ref().map(|candidates| {
            let with_key =
                |it: &Candidate<'a>| key(it).map(|key| Candidate { key: (digest(key), key.1), ..*it });
            let mut keyed: Vec<_> = candidates.iter().filter_map(with_key).collect();
            keyed.arrange_by(|candidate| (candidate.key, candidate.place));
            keyed
        });
        let mut others = b.chunk_by(|x, y| x.key == y.key).peekable();
        for group in a.chunk_by(|x, y| x.key == y.key) {
            while others.next_if(|other| other[0].key < group[0].key).is_some() {}
            let other = others.next_if(|other| other[0].key == group[0].key).unwrap_or_default();
            if !must_be_unique || group.len() == 1 && other.len() == 1 {
                group.iter().zip(other).for_each(|(a, b)| self.pair([a.place, b.place]));
            }
        }
        self.drop_paired();
    }

    /// Where partners have the same shape, what they refer to at each place are partners too, if their stems agree.
    fn follow_references(&mut self, needs_same_shape: bool) {
        if self.is_done() {
            return;
        }
        let (mut pending, mut seen) = (Vec::new(), HashSet::default());
        loop {
            let Some(places) = pending
                .pop()
                .or_else(|| self.found.get(self.followed).copied().inspect(|_| self.followed += 1))
            else {
                return self.drop_paired();
            };
            let [(unit_a, a), (unit_b, b)] = [0, 1].map(|side| self.atom(side, places[side]));
            pending.extend(a.cold.zip(b.cold).map(|(a, b)| [(places[0].0, a), (places[1].0, b)]));
            let references = [unit_a.references(a.lines.clone()), unit_b.references(b.lines.clone())];
            // An item of no bytes, such as a section's layout, lists things by where they lie.
            if a.size == 0 || references[0].len() != references[1].len() {
                continue;
            }
            for (left, right) in references[0].iter().zip(references[1]) {
                let (Some(left), Some(right)) = (
                    self.place_of(0, places[0].0, left.target.base),
                    self.place_of(1, places[1].0, right.target.base),
                ) else {
                    continue;
                };
                let [(unit_x, x), (unit_y, y)] = [self.atom(0, left), self.atom(1, right)];
                match (x.identity, y.identity) {
                    _ if self.are_free([left, right]) != [true; 2] || !seen.insert([left, right]) => {}
                    (Identity::None, Identity::None) => pending.push([left, right]),
                    (Identity::Named, Identity::Named) | (Identity::Unnamed, Identity::Unnamed) => {
                        let is_alike = || {
                            x.lines.len() == y.lines.len()
                                && unit_x.shape(x.lines.clone()) == unit_y.shape(y.lines.clone())
                        };
                        if x.is_code == y.is_code
                            && unit_x.stem(x) == unit_y.stem(y)
                            && (!needs_same_shape || is_alike())
                        {
                            self.pair([left, right]);
                        }
                    }
                    _ => {}
                }
            }
        }
    }

    fn finish(self, order: Vec<Place>) -> Matching<'a> {
        let names = self.found.iter().filter_map(|&[a, b]| {
            let [(unit_a, a), (unit_b, b)] = [self.atom(0, a), self.atom(1, b)];
            Some((unit_a.name(a.name), unit_b.name(b.name)))
                .filter(|names| !a.is_local && !b.is_local && names.0 != names.1)
        });
        let pairs =
            order.into_iter().map(|place| [Some(place), self.partners[place.0 as usize][place.1 as usize]]);
        let pairs = pairs.chain(self.left_over[1].iter().map(|added| [None, Some(added.place)])).collect();
        Matching { pairs, names: names.collect(), partners: self.partners }
    }
}

fn candidates<'a>(objects: &'a [Object<'a>]) -> Vec<Candidate<'a>> {
    let mut candidates = Vec::new();
    for (index, object) in (0..).zip(objects) {
        let (name, unit) = (digest(object.name), &object.unit);
        candidates.extend(object.items().map(|item| Candidate {
            key: (0, &[]),
            place: (index, item.atom),
            object: name,
            known_targets: 0,
            atom: unit.atom(item.atom),
            unit,
        }));
    }
    candidates
}
