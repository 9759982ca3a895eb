//! Copies that must seem to happen at once.

use smallvec::SmallVec;

use super::assembler::XMM14;
use super::encoder::Encoder;
use crate::low::{Class, Location};

#[derive(Default)]
pub struct Moves {
    /// To, from. One that is done has `Location::None` as its source.
    list: SmallVec<[(Location, Location); 8]>,
    /// For each register and each 8 bytes of the spill area: how many copies still read it, and 1 + the number of the
    /// copy that sets it. All 0 between uses.
    homes: Vec<(u32, u32)>,
}

fn home(location: Location) -> Option<usize> {
    match location {
        Location::Register(register) => Some(register.into()),
        Location::Spill(_, offset) => Some(32 + offset as usize / 8),
        _ => None,
    }
}

/// Whether a copy would change nothing.
#[inline]
pub fn is_in_place(to: Location, from: Location) -> bool {
    home(to) == home(from)
}

impl Encoder<'_> {
    #[inline]
    pub fn add_move(&mut self, to: Location, from: Location) {
        if !is_in_place(to, from) {
            self.moves.list.push((to, from));
        }
    }

    /// Makes the copies that were added. `spare` is an integer register that none of them uses.
    #[inline]
    pub fn make_moves(&mut self, spare: u8) {
        match self.moves.list[..] {
            [] => return,
            [(to, from)] => self.transfer(to, from),
            _ => self.make_several_moves(spare),
        }
        self.moves.list.clear();
    }

    fn make_several_moves(&mut self, spare: u8) {
        let Moves { list, homes } = &mut self.moves;
        homes.resize(33 + self.allocation.spill_bytes as usize / 8, (0, 0));
        for (number, &(to, from)) in (1..).zip(list.iter()) {
            home(to).into_iter().for_each(|to| homes[to].1 = number);
            home(from).into_iter().for_each(|from| homes[from].0 += 1);
        }
        for index in 0..self.moves.list.len() {
            self.make_chain(index);
        }
        // What is left is cycles. Setting one source aside opens each into a chain.
        for index in 0..self.moves.list.len() {
            let (to, from) = self.moves.list[index];
            let Some(source) = home(from) else { continue };
            let is_int = matches!(from, Location::Register(..16) | Location::Spill(Class::Int, _));
            let aside = Location::Register(if is_int { spare } else { XMM14 });
            self.transfer(aside, from);
            self.moves.list[index].1 = Location::None;
            self.moves.homes[source].0 = 0;
            self.make_chain(self.moves.homes[source].1 as usize - 1);
            self.transfer(to, aside);
            home(to).into_iter().for_each(|to| self.moves.homes[to].1 = 0);
        }
    }

    /// Makes a copy if nothing still reads its destination, and then the one that this frees, and so on.
    fn make_chain(&mut self, mut index: usize) {
        while let Some(&(to, from)) = self.moves.list.get(index) {
            let destination = home(to).expect("a copy has a destination");
            if from == Location::None || self.moves.homes[destination].0 != 0 {
                return;
            }
            self.transfer(to, from);
            (self.moves.list[index].1, self.moves.homes[destination].1) = (Location::None, 0);
            let Some(source) = home(from) else { return };
            self.moves.homes[source].0 -= 1;
            index = (self.moves.homes[source].1 as usize).wrapping_sub(1);
        }
    }
}
