//! Whether two operands lead to the same thing.

mod constants;
mod doubtful;

use foldhash::HashMap;

use self::constants::{is_whole_jump_table, same_bytes, same_own_bytes};
use super::align::Alignment;
use super::matching::Place;
use super::relaxed::is_nop;
use super::rows::{Doubt, Reason};
use crate::disasm::unit::{
    Aim, AtomId, Base, Identity, Precision, Reference, Target, Unit, without_made_up_parts,
};

/// An atom of each side.
pub type Pair = [AtomId; 2];

/// The constants whose contents must be equal for two operands to agree.
type Constants = [Option<Pair>; 2];

pub type Accept<'a> = &'a dyn Fn(&Operand<'_>, &Operand<'_>) -> bool;

/// An operand that differs from the one opposite it, in two instructions or values that are otherwise the same.
#[derive(Clone, Copy, Debug)]
pub struct Operand<'a> {
    /// The index of the part that holds it.
    pub part: usize,
    /// Of its instruction or value, in that part.
    pub offset: u64,
    /// The address that it leads to, its addend if it has a `symbol`, or the constant.
    pub value: u64,
    /// Its relocation's symbol.
    pub symbol: Option<&'a [u8]>,
    /// Its relocation's kind.
    pub relocation: Option<u32>,
}

/// The hot and cold parts that are being compared, and how their lines correspond.
#[derive(Default)]
pub struct Own {
    pub atoms: [Option<Pair>; 2],
    pub alignments: [Alignment; 2],
}

/// Verdicts on constants, so that a table with many users is compared once.
#[derive(Default)]
pub struct Memo {
    objects: [u32; 2],
    lasting: HashMap<Pair, bool>,
    /// Those that depend on the function at hand.
    passing: HashMap<Pair, bool>,
    has_used_own: bool,
    /// Set where operands agree only as far as the files say.
    pub doubt: Option<Doubt>,
}

impl Memo {
    pub fn start(&mut self, objects: [u32; 2]) {
        self.doubt = None;
        if std::mem::replace(&mut self.objects, objects) != objects {
            self.lasting = HashMap::default();
        }
        if !self.passing.is_empty() {
            self.passing = HashMap::default();
        }
    }
}

pub struct Targets<'a> {
    pub units: [&'a Unit<'a>; 2],
    /// For each atom of A's unit.
    pub partners: &'a [Option<Place>],
    pub object_b: u32,
    /// See `Matching::names`.
    pub names: &'a HashMap<&'a [u8], &'a [u8]>,
    pub own: &'a Own,
    pub accept: Option<Accept<'a>>,
    pub memo: &'a mut Memo,
}

impl<'a> Targets<'a> {
    pub fn compare(&mut self, users: Pair, references: [&Reference; 2]) -> Result<(), Reason> {
        let verdict = self.compare_places(references).and_then(|constants| {
            let are_same =
                constants.into_iter().flatten().all(|it| self.same_for_user(it, users[0], references[0]));
            if are_same { Ok(()) } else { Err(Reason::Data) }
        });
        verdict.or_else(|reason| if self.accepts(users, references) { Ok(()) } else { Err(reason) })
    }

    /// Whether two constants are the same, as far as A's `user` and its `reference` to them can tell.
    fn same_for_user(&mut self, constants: Pair, user: AtomId, reference: &Reference) -> bool {
        // A section's layout is an item of no bytes. It has to show the strings that a function may overlook.
        let is_layout = self.units[0].is_linked() && self.units[0].atom(user).size == 0;
        if is_layout && !same_own_bytes(self.units, constants) {
            return false;
        }
        let earlier = self.memo.doubt;
        let are_same = self.same_constants(constants);
        if self.memo.doubt == Some(Doubt::TrailingZeros)
            && is_whole_jump_table(self.units, constants, user, reference)
        {
            self.memo.doubt = earlier;
        }
        are_same
    }

    fn compare_places(&mut self, [a, b]: [&Reference; 2]) -> Result<Constants, Reason> {
        if a.kind != b.kind && !(a.is_direct && b.is_direct) {
            return Err(Reason::Relocation);
        }
        match (a.target.in_atom(), b.target.in_atom()) {
            (Some((left, _)), Some((right, _)))
                if [a.aim, b.aim] != [Aim::Exact; 2] && !self.units[0].is_placed =>
            {
                self.compare_doubtful([a, b], [left, right])
            }
            _ => Ok([self.compare_targets(a.target, b.target)?, None]),
        }
    }

    /// Gives the constants, if any, whose contents must also be equal.
    fn compare_targets(&mut self, a: Target, b: Target) -> Result<Option<Pair>, Reason> {
        let offsets = [a.offset, b.offset];
        let (is_same, constants) = match (a.base, b.base) {
            (Base::Absolute, Base::Absolute) => (true, None),
            (Base::Name(a), Base::Name(b)) => {
                let linkages = self.units[0].linkage(a).zip(self.units[1].linkage(b));
                (
                    self.same_names(self.units[0].name(a), self.units[1].name(b))
                        && linkages.is_none_or(|(a, b)| a == b),
                    None,
                )
            }
            (Base::Atom(a), Base::Atom(b)) => {
                if let Some(part) = self.own.atoms.iter().position(|&own| own == Some([a, b])) {
                    // Any other user would judge a function's start alike, so a table of functions is walked once.
                    let is_entry =
                        offsets == [0, 0] && self.units[0].atom(a).is_code && self.are_partners([a, b]);
                    if is_entry {
                        return Ok(None);
                    }
                    self.memo.has_used_own = true;
                    return if self.is_same_own_place(part, [a, b], offsets) {
                        Ok(None)
                    } else {
                        Err(Reason::Target)
                    };
                }
                let atoms = [self.units[0].atom(a), self.units[1].atom(b)];
                let are_constants = atoms.iter().all(|atom| atom.is_constant);
                let are_nameless = are_constants && atoms.iter().all(|atom| atom.identity != Identity::Named);
                (are_nameless || self.are_partners([a, b]), are_constants.then_some([a, b]))
            }
            _ => (false, None),
        };
        if is_same && offsets[0] == offsets[1] { Ok(constants) } else { Err(Reason::Target) }
    }

    #[inline]
    fn same_names(&mut self, a: &[u8], b: &[u8]) -> bool {
        if let Some(&partner) = (!self.names.is_empty()).then(|| self.names.get(a)).flatten() {
            return partner == b;
        }
        a == b || self.same_stems(a, b)
    }

    #[cold]
    fn same_stems(&mut self, a: &[u8], b: &[u8]) -> bool {
        let stem = without_made_up_parts(a, false)
            .filter(|stem| Some(stem) == without_made_up_parts(b, false).as_ref());
        if let Some((_, Precision::Shared)) = stem {
            self.note(Doubt::Hash);
        }
        stem.is_some()
    }

    /// A verdict in doubt is not kept for other functions, so that each hears of it.
    fn note(&mut self, doubt: Doubt) {
        (self.memo.doubt, self.memo.has_used_own) = (Some(doubt), true);
    }

    fn same_bytes(&mut self, constants: Pair) -> bool {
        let (units, are_same) = (self.units, same_bytes(self.units, constants));
        let atoms = [0, 1].map(|side| units[side].atom(constants[side]));
        let has_zeros = |side: usize| {
            atoms[side].size > atoms[1 - side].size && units[side].may_end_in_zeros(atoms[side])
        };
        // At a final address, the zeros are there whether they are elements or not.
        if are_same && !units[0].is_laid_out && (has_zeros(0) || has_zeros(1)) {
            self.note(Doubt::TrailingZeros);
        }
        are_same
    }

    fn are_partners(&self, atoms: Pair) -> bool {
        let [a, b] = match [0, 1].map(|side| self.units[side].atom(atoms[side]).identity) {
            [Identity::ColdPartOf(a), Identity::ColdPartOf(b)] => [a, b],
            _ => atoms,
        };
        self.partners[a as usize] == Some((self.object_b, b))
    }

    fn is_same_own_place(&self, part: usize, atoms: Pair, offsets: [i64; 2]) -> bool {
        if self.own.alignments[part].has_same_layout {
            return offsets[0] == offsets[1];
        }
        let [a, b] = [0, 1].map(|side| {
            let (unit, offset) = (self.units[side], offsets[side]);
            let atom = unit.atom(atoms[side]);
            match unit.bytes(atom).len() as i64 {
                _ if offset < 0 => (None, offset),
                len if offset >= len => (None, offset - len),
                _ => {
                    let line =
                        atom.lines.start + self.own.alignments[part].indexes[side].line_at(offset as u32);
                    // A jump to `nop`s is one to what follows them.
                    if i64::from(unit.offset(line)) == offset
                        && let Some(next) =
                            (line..atom.lines.end).take(256).find(|&line| !is_nop(unit, atom, line))
                    {
                        return (Some(next - atom.lines.start), 0);
                    }
                    (Some(line - atom.lines.start), offset - i64::from(unit.offset(line)))
                }
            }
        });
        match (a, b) {
            ((Some(a), within_a), (Some(b), within_b)) => {
                within_a == within_b && self.own.alignments[part].corresponds([a, b])
            }
            _ => a == b,
        }
    }

    /// Whether two constants hold the same bytes and lead to the same things, however deep.
    pub fn same_constants(&mut self, root: Pair) -> bool {
        let atom = self.units[0].atom(root[0]);
        if atom.size <= 256 && self.units[0].references(atom.lines.clone()).is_empty() {
            return self.same_bytes(root);
        }
        if let Some(&known) = self.memo.lasting.get(&root).or(self.memo.passing.get(&root)) {
            return known;
        }
        self.memo.has_used_own = false;
        let mut parents = HashMap::default();
        let different = self.first_difference(root, &mut parents);
        // What was learnt on the way is kept too, or each link of a chain would walk the rest of it again.
        let verdicts = if self.memo.has_used_own { &mut self.memo.passing } else { &mut self.memo.lasting };
        match different {
            None => verdicts.extend(parents.into_keys().chain([root]).map(|atoms| (atoms, true))),
            _ => verdicts.extend(
                std::iter::successors(different, |atoms| parents.get(atoms).copied())
                    .map(|atoms| (atoms, false)),
            ),
        }
        different.is_none()
    }

    /// Notes which constant first led to each of the others.
    fn first_difference(&mut self, root: Pair, parents: &mut HashMap<Pair, Pair>) -> Option<Pair> {
        let mut pending = vec![root];
        while let Some(atoms) = pending.pop() {
            let passing = self.memo.passing.get(&atoms);
            self.memo.has_used_own |= passing.is_some();
            match passing.or(self.memo.lasting.get(&atoms)).copied() {
                Some(true) => continue,
                None if self.same_bytes(atoms) => {}
                _ => return Some(atoms),
            }
            let [left, right] = self.references(atoms);
            for (a, b) in left.iter().zip(right) {
                match self.compare_places([a, b]) {
                    _ if (a.at, a.size) != (b.at, b.size) => return Some(atoms),
                    Ok(constants) => {
                        for next in constants.into_iter().flatten() {
                            // A constant with a name is reported on its own.
                            let is_named = self.units[0].atom(next[0]).identity == Identity::Named;
                            if !is_named && next != root && !parents.contains_key(&next) {
                                parents.insert(next, atoms);
                                pending.push(next);
                            }
                        }
                    }
                    Err(_) if !self.accepts(atoms, [a, b]) => return Some(atoms),
                    _ => {}
                }
            }
        }
        None
    }

    pub fn references(&self, atoms: Pair) -> [&'a [Reference]; 2] {
        [0, 1].map(|side| self.units[side].references(self.units[side].atom(atoms[side]).lines.clone()))
    }

    fn operand(&self, side: usize, user: AtomId, line: u32, value: u64) -> Operand<'a> {
        let atom = self.units[side].atom(user);
        let offset = atom.start + u64::from(self.units[side].offset(line));
        Operand { part: atom.section as usize, offset, value, symbol: None, relocation: None }
    }

    fn accepts(&self, users: Pair, references: [&Reference; 2]) -> bool {
        let operand = |side: usize| {
            let (unit, &Reference { at, kind, target, .. }) = (self.units[side], references[side]);
            let line = unit.line_at(unit.atom(users[side]), at);
            let symbol = if let Base::Name(name) = target.base { Some(unit.name(name)) } else { None };
            let value = unit.address_of(target).unwrap_or(target.offset as u64);
            Operand { symbol, relocation: kind, ..self.operand(side, users[side], line, value) }
        };
        self.accept.is_some_and(|accept| accept(&operand(0), &operand(1)))
    }

    pub fn accepts_constants(&self, users: Pair, lines: [u32; 2], values: [u64; 2]) -> bool {
        let [a, b] = [0, 1].map(|side| self.operand(side, users[side], lines[side], values[side]));
        self.accept.is_some_and(|accept| accept(&a, &b))
    }
}
