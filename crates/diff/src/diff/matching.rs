//! Finding each function's and each variable's partner on the other side.
//!
//! A name settles it where there is one of the name. Statics of one name, made-up names and stripped functions go by
//! their code, and by what refers to them. A wrong guess can only add differences, since partners are then compared.

use foldhash::{HashMap, HashMapExt, HashSet};
use smallvec::SmallVec;

use crate::disasm::program::Object;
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

/// An item that has no partner yet. The numbers are digests.
struct Candidate<'a> {
    place: Place,
    unit: &'a Unit<'a>,
    atom: &'a Atom,
    object: u64,
    /// These two are set once names have paired all that they can.
    stem: u64,
    shape: u64,
    /// Of the pairs that it refers to.
    known_targets: u64,
}

impl Candidate<'_> {
    /// A key of its kind, with whatever is in `more`.
    fn key(&self, more: u64) -> Option<u64> {
        Some(digest((more, self.atom.is_code, self.unit.cpu as u8)))
    }

    fn stem_and(&self, more: u64) -> Option<u64> {
        self.key(self.stem.rotate_left(1) ^ more)
    }

    fn name_and(&self, more: u64) -> Option<u64> {
        (self.atom.identity == Identity::Named && !self.atom.is_numbered).then_some(())?;
        self.key(digest(self.unit.name(self.atom.name)) ^ more)
    }
}

/// Which of the candidates that share a key are paired.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Pairing {
    /// Only where each side has one.
    Unique,
    InOrder,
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
    /// How many of the first of them have one name.
    found_by_name: usize,
    /// What partners refer to at the same place, but has another shape.
    unlike: Vec<[Place; 2]>,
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
        found_by_name: 0,
        unlike: Vec::new(),
        by_name: Default::default(),
    };
    let order: Vec<Place> = matcher.left_over[0].iter().map(|candidate| candidate.place).collect();
    // Objects of the same name go first, so that static functions keep to their files.
    matcher.round(Pairing::Unique, &|it| it.name_and(it.object));
    matcher.round(Pairing::Unique, &|it| it.name_and(0));
    matcher.found_by_name = matcher.found.len();
    if !matcher.is_done() {
        matcher.describe_left_over();
        matcher.pair_alike();
        matcher.pair_changed();
    }
    matcher.finish(order)
}

impl<'a> Matcher<'a> {
    fn describe_left_over(&mut self) {
        for (candidates, by_name) in self.left_over.iter_mut().zip(&mut self.by_name) {
            for it in candidates {
                (it.stem, it.shape) = (digest(it.unit.stem(it.atom)), shape(it.unit, it.atom));
                if !it.atom.is_local {
                    by_name.insert(it.unit.name(it.atom.name), it.place);
                }
            }
        }
    }

    /// Pairs items that have the same stem and shape.
    fn pair_alike(&mut self) {
        const DEEPEST_WRAPPER: usize = 8;
        self.follow_references(true);
        self.round(Pairing::Unique, &|it| it.stem_and(it.shape ^ it.object));
        self.follow_references(true);
        self.round(Pairing::Unique, &|it| it.stem_and(it.shape));
        self.follow_references(true);
        // Wrappers that are alike differ in what they call. Each round settles one more level of them.
        for _ in 0..DEEPEST_WRAPPER {
            let before = self.found.len();
            self.note_known_targets();
            self.round(Pairing::Unique, &|it| it.stem_and(it.shape ^ it.known_targets));
            if self.found.len() == before {
                break;
            }
            self.follow_references(true);
        }
    }

    /// Pairs the rest by ever weaker signs.
    fn pair_changed(&mut self) {
        /// Code as short as a `ret` is alike by chance.
        const SHORTEST_RENAMED: u64 = 16;
        for places in std::mem::take(&mut self.unlike) {
            if self.are_free(places) {
                self.pair(places);
            }
        }
        self.follow_references(false);
        let signs: [fn(&Candidate<'_>) -> u64; 6] = [
            |it| it.object ^ it.atom.digest ^ it.atom.users ^ it.shape,
            |it| it.atom.digest ^ it.shape,
            |it| it.object ^ it.atom.digest ^ it.atom.users,
            |it| it.object ^ it.atom.digest,
            |it| it.atom.digest ^ it.atom.users,
            |it| if it.atom.identity == Identity::Named { 0 } else { it.atom.digest },
        ];
        for sign in signs {
            self.round(Pairing::InOrder, &|it| it.stem_and(sign(it)));
        }
        self.round(Pairing::Unique, &|it| {
            it.key(it.shape).filter(|_| it.atom.is_code && it.atom.size >= SHORTEST_RENAMED)
        });
    }

    fn atom(&self, side: usize, (object, atom): Place) -> (&'a Unit<'a>, &'a Atom) {
        let unit = &self.sides[side][object as usize].unit;
        (unit, unit.atom(atom))
    }

    fn are_free(&self, [a, b]: [Place; 2]) -> bool {
        self.partners[a.0 as usize][a.1 as usize].is_none() && !self.is_taken[b.0 as usize][b.1 as usize]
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
            Base::Name(name) if !self.by_name[side].is_empty() => {
                self.by_name[side].get(self.sides[side][object as usize].unit.name(name)).copied()
            }
            _ => None,
        }
    }

    fn note_known_targets(&mut self) {
        for side in 0..2 {
            let mut candidates = std::mem::take(&mut self.left_over[side]);
            for it in &mut candidates {
                let in_b = |reference: &Reference| {
                    let (object, atom) = self.place_of(side, it.place.0, reference.target.base)?;
                    match side {
                        0 => self.partners[object as usize][atom as usize],
                        _ => self.is_taken[object as usize][atom as usize].then_some((object, atom)),
                    }
                };
                let targets = it.unit.references(it.atom.lines.clone()).iter().map(in_b);
                it.known_targets = targets.fold(0, |key, target| digest((key, target)));
            }
            self.left_over[side] = candidates;
        }
    }

    fn is_done(&self) -> bool {
        self.left_over.iter().any(Vec::is_empty)
    }

    /// Pairs candidates of equal keys.
    fn round(&mut self, pairing: Pairing, key: &dyn Fn(&Candidate<'a>) -> Option<u64>) {
        if self.is_done() {
            return;
        }
        let keys: Vec<_> = self.left_over[0].iter().map(key).collect();
        // For each key, how many of A's candidates have it, and B's that do, last first.
        let mut groups = HashMap::<u64, (u32, SmallVec<[Place; 2]>)>::with_capacity(keys.len());
        keys.iter().flatten().for_each(|&key| groups.entry(key).or_default().0 += 1);
        for it in self.left_over[1].iter().rev() {
            if let Some((_, others)) = key(it).and_then(|key| groups.get_mut(&key)) {
                others.push(it.place);
            }
        }
        for (index, key) in keys.into_iter().enumerate() {
            if let Some((count, others)) = key.and_then(|key| groups.get_mut(&key))
                && (pairing == Pairing::InOrder || (*count, others.len()) == (1, 1))
                && let Some(other) = others.pop()
            {
                self.pair([self.left_over[0][index].place, other]);
            }
        }
        self.drop_paired();
    }

    /// What partners refer to at each place are partners too, if their stems agree.
    fn follow_references(&mut self, needs_same_shape: bool) {
        // Without names to go by, a reference leads only to its own object.
        let mut is_open = vec![!self.by_name[0].is_empty(); self.sides[0].len()];
        self.left_over[0].iter().for_each(|it| is_open[it.place.0 as usize] = true);
        let (mut pending, mut seen) = (Vec::new(), HashSet::default());
        while let Some(places) =
            pending.pop().or_else(|| self.found.get(self.followed).copied().inspect(|_| self.followed += 1))
        {
            if !is_open[places[0].0 as usize] {
                continue;
            }
            let [(unit_a, a), (unit_b, b)] = [self.atom(0, places[0]), self.atom(1, places[1])];
            pending.extend(a.cold.zip(b.cold).map(|(a, b)| [(places[0].0, a), (places[1].0, b)]));
            let references = [unit_a.references(a.lines.clone()), unit_b.references(b.lines.clone())];
            // An item of no bytes, such as a section's layout, lists things by where they lie.
            if a.size == 0 || references[0].len() != references[1].len() {
                continue;
            }
            for (left, right) in references[0].iter().zip(references[1]) {
                if let Some(left) = self.place_of(0, places[0].0, left.target.base)
                    && let Some(right) = self.place_of(1, places[1].0, right.target.base)
                    && self.are_free([left, right])
                    && seen.insert([left, right])
                {
                    self.consider([left, right], needs_same_shape, &mut pending);
                }
            }
        }
        self.drop_paired();
    }

    /// Constants have no partners, but what they lead to may have. They are added to `pending`.
    fn consider(&mut self, places: [Place; 2], needs_same_shape: bool, pending: &mut Vec<[Place; 2]>) {
        let [(unit_a, a), (unit_b, b)] = [self.atom(0, places[0]), self.atom(1, places[1])];
        match a.identity {
            _ if a.identity != b.identity => {}
            Identity::None => pending.push(places),
            Identity::Named | Identity::Unnamed
                if a.is_code == b.is_code && unit_a.has_stem_of(a, unit_b, b) =>
            {
                let is_alike = a.lines.len() == b.lines.len()
                    && unit_a.shape(a.lines.clone()) == unit_b.shape(b.lines.clone());
                if is_alike || !needs_same_shape { self.pair(places) } else { self.unlike.push(places) }
            }
            _ => {}
        }
    }

    fn finish(self, order: Vec<Place>) -> Matching<'a> {
        let names = self.found[self.found_by_name..].iter().filter_map(|&[a, b]| {
            let [(unit_a, a), (unit_b, b)] = [self.atom(0, a), self.atom(1, b)];
            (!a.is_local && !b.is_local)
                .then(|| (unit_a.name(a.name), unit_b.name(b.name)))
                .filter(|names| names.0 != names.1)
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
            stem: 0,
            shape: 0,
            place: (index, item.atom),
            object: name,
            known_targets: 0,
            atom: unit.atom(item.atom),
            unit,
        }));
    }
    candidates
}
