//! Addresses that placed code builds from several instructions, with no relocation to say so.

use foldhash::{HashMap, HashSet};
use jitcore_base::sort::Arrange;

use super::registers::{may_write, reads};
use super::word::{Class, Word};
use crate::disasm::cpu::Pointee;

/// How many instructions a page is followed through. Past that, the `adrp` is compared by its page.
const REACH: usize = 1024;

/// The whole address that each instruction helps to build, by the instruction's offset.
pub fn find(bytes: &[u8], address: u64, entries: &[u64]) -> HashMap<usize, Pointee> {
    let mut found = HashMap::default();
    let mut flow = Flow::new(bytes, address, entries);
    for (offset, word) in Word::all(bytes, 0) {
        if let Some(page) = flow.page(offset, word) {
            let register = word.destination();
            if let Some(users) = flow.users(offset, register)
                && let Some(&(_, first)) = users.first()
                && flow.is_only_value(page, register, &users)
            {
                found.insert(offset, Pointee::PageOf(page.wrapping_add(first)));
                found.extend(
                    users.into_iter().map(|(user, low)| (user, Pointee::Relative(page.wrapping_add(low)))),
                );
            }
        } else if word.is(0xff80_0000, 0xd280_0000) {
            add_moves(&flow, offset, word, &mut found);
        }
    }
    found
}

/// A `movz`, and the `movk`s straight after it that fill other quarters of its register.
fn add_moves(flow: &Flow<'_>, start: usize, first: Word, found: &mut HashMap<usize, Pointee>) {
    let (mut value, mut quarters, mut end) = (first.constant().unwrap_or(0), 1 << first.bits(21, 2), start);
    for (offset, word) in
        Word::all(flow.bytes, start + 4).take_while(|&(offset, _)| flow.sources(offset).is_empty())
    {
        let quarter = 1 << word.bits(21, 2);
        if !word.is(0xff80_001f, 0xf280_0000 | first.destination()) || quarters & quarter != 0 {
            break;
        }
        (value, quarters, end) = (value | word.constant().unwrap_or(0), quarters | quarter, offset);
    }
    if end > start {
        found.extend((start..=end).step_by(4).map(|offset| (offset, Pointee::Absolute(value))));
    }
}

/// The paths through a function.
struct Flow<'a> {
    bytes: &'a [u8],
    address: u64,
    /// The offset of each branch's target, then its own or `ELSEWHERE`, in order.
    branches: Vec<(usize, usize)>,
    seen: HashSet<usize>,
}

const ELSEWHERE: usize = usize::MAX;

impl<'a> Flow<'a> {
    fn new(bytes: &'a [u8], address: u64, entries: &[u64]) -> Self {
        let mut branches: Vec<_> =
            entries.iter().map(|entry| (entry.wrapping_sub(address) as usize, ELSEWHERE)).collect();
        branches.extend(Word::all(bytes, 0).filter_map(|(offset, word)| {
            let target = offset.checked_add_signed(word.distance()? as isize)?;
            match word.class() {
                _ if word.is_branch() => Some((target, offset)),
                Class::Call | Class::Adr => Some((target, ELSEWHERE)),
                _ => None,
            }
        }));
        branches.arrange_by(|&branch| branch);
        Self { bytes, address, branches, seen: HashSet::default() }
    }

    fn sources(&self, offset: usize) -> &[(usize, usize)] {
        let before = |end| self.branches.partition_point(|branch| branch.0 < end);
        &self.branches[before(offset)..before(offset + 1)]
    }

    fn page(&self, offset: usize, word: Word) -> Option<u64> {
        word.target(self.address.wrapping_add(offset as u64)).filter(|_| word.class() == Class::Adrp)
    }

    /// The instructions that add low bits to the page in `register`, with those bits, along every path from `adrp`.
    /// `None` if the page is put to another use.
    fn users(&mut self, adrp: usize, register: u32) -> Option<Vec<(usize, u64)>> {
        let (mut users, mut pending) = (Vec::new(), vec![adrp + 4]);
        self.seen.clear();
        while let Some(offset) = pending.pop() {
            let Some(word) = Word::at(self.bytes, offset).filter(|_| self.seen.insert(offset)) else {
                continue;
            };
            if self.seen.len() > REACH {
                return None;
            }
            let class = word.class();
            if matches!(class, Class::Add | Class::Access) && word.base() == register {
                users.push((offset, word.constant()?));
            } else if reads(word, register) {
                return None;
            }
            if let (
                Class::Jump | Class::Conditional | Class::TestBit | Class::CompareBranch,
                Some(distance),
            ) = (class, word.distance())
            {
                pending.extend(offset.checked_add_signed(distance as isize));
            }
            if runs_on(word) && !may_write(word, register) {
                pending.push(offset + 4);
            }
        }
        users.arrange_by(|&entry| entry);
        Some(users)
    }

    /// Whether `register` holds `page` along every path to the `users`. If not, their low bits are also plain offsets.
    fn is_only_value(&mut self, page: u64, register: u32, users: &[(usize, u64)]) -> bool {
        let mut pending: Vec<usize> = users.iter().map(|user| user.0).collect();
        let (mut seen, mut steps) = (std::mem::take(&mut self.seen), 0);
        seen.clear();
        while let Some(offset) = pending.pop() {
            let previous = offset.checked_sub(4).filter(|&at| Word::at(self.bytes, at).is_some_and(runs_on));
            let branches = self.sources(offset);
            steps += 1 + branches.len();
            if offset == 0 || previous.is_none() && branches.is_empty() || steps > 2 * REACH {
                return false;
            }
            for source in branches.iter().map(|branch| branch.1).chain(previous) {
                let Some(word) = Word::at(self.bytes, source) else { return false };
                if !may_write(word, register) {
                    pending.extend(seen.insert(source).then_some(source));
                } else if self.page(source, word) != Some(page) {
                    return false;
                }
            }
        }
        self.seen = seen;
        true
    }
}

fn runs_on(word: Word) -> bool {
    word.class() != Class::Jump && !word.is(0xfe20_0000, 0xd600_0000)
}
