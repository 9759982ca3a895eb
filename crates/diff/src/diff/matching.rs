//! Finding each function's and each variable's partner on the other side.

use crate::disasm::program::Object;
use crate::disasm::sort::Arrange;
use crate::disasm::unit::{AtomId, digest};

/// An object's index, and an atom of it.
pub type Place = (u32, AtomId);

pub struct Matching {
    /// Those that A has in its order, then those that only B has.
    pub pairs: Vec<[Option<Place>; 2]>,
    /// For each atom of each of A's objects.
    pub partners: Vec<Vec<Option<Place>>>,
}

#[derive(Clone, Copy)]
struct Candidate<'a> {
    /// What must also be equal in this round.
    filter: u64,
    object: u64,
    users: u64,
    key: (u64, bool, &'a [u8]),
    place: Place,
}

/// Items are matched within objects of the same name first, so that static functions keep to their files.
/// Statics that share a name go by their users.
pub fn pair_up(sides: [&[Object<'_>]; 2]) -> Matching {
    let mut partners: Vec<_> = sides[0].iter().map(|object| vec![None; object.unit.atoms.len()]).collect();
    let mut left_over = sides.map(candidates);
    let order: Vec<Place> = left_over[0].iter().map(|candidate| candidate.place).collect();
    let filters: [fn(&Candidate<'_>) -> u64; 4] =
        [|item| item.object ^ item.users, |item| item.object, |item| item.users, |_| 0];
    for filter in filters {
        for candidates in &mut left_over {
            candidates.iter_mut().for_each(|candidate| candidate.filter = filter(candidate));
            candidates.arrange_by(|candidate| (candidate.filter, candidate.key, candidate.place));
        }
        let [mut a, mut b] =
            std::mem::take(&mut left_over).map(|candidates| candidates.into_iter().peekable());
        while let (Some(left), Some(right)) = (a.peek(), b.peek()) {
            match (left.filter, &left.key).cmp(&(right.filter, &right.key)) {
                std::cmp::Ordering::Less => left_over[0].extend(a.next()),
                std::cmp::Ordering::Greater => left_over[1].extend(b.next()),
                std::cmp::Ordering::Equal => {
                    partners[left.place.0 as usize][left.place.1 as usize] = Some(right.place);
                    a.next();
                    b.next();
                }
            }
        }
        left_over[0].extend(a);
        left_over[1].extend(b);
    }
    left_over[1].arrange_by(|candidate| candidate.place);
    let pairs = order.into_iter().map(|place| [Some(place), partners[place.0 as usize][place.1 as usize]]);
    Matching {
        pairs: pairs.chain(left_over[1].iter().map(|added| [None, Some(added.place)])).collect(),
        partners,
    }
}

fn candidates<'a>(objects: &'a [Object<'a>]) -> Vec<Candidate<'a>> {
    let mut candidates = Vec::new();
    for (index, object) in (0..).zip(objects) {
        let name = digest(object.name);
        candidates.extend(object.items().map(|item| {
            let atom = object.unit.atom(item.atom);
            let key = (atom.digest ^ digest(object.unit.cpu as u8), atom.is_code, object.unit.stem(atom));
            Candidate { filter: 0, object: name, users: atom.users, key, place: (index, item.atom) }
        }));
    }
    candidates
}
