//! Addresses that placed code builds from several instructions, with no relocation to say so.

use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};

use super::word::{Class, Word};
use crate::disasm::cpu::Pointee;
use crate::disasm::sort::Arrange;

/// How many instructions a page is followed through. Past that, the `adrp` is compared by its page.
const REACH: usize = 1024;

/// The whole address that each instruction helps to build, by the instruction's offset.
pub fn find(bytes: &[u8], address: u64) -> HashMap<usize, Pointee> {
    let mut found = HashMap::new();
    let mut pages = Vec::new();
    // The page that reaches each user, or `None` where two different ones do.
    let mut page_of_user = HashMap::<usize, Option<u64>>::new();
    for (offset, word) in words(bytes, 0) {
        if word.class() == Class::Adrp {
            let page = (address.wrapping_add(offset as u64) & !0xfff)
                .wrapping_add_signed(word.distance().unwrap_or(0));
            let users = users(bytes, offset, word.destination()).unwrap_or_default();
            for &(user, _) in &users {
                page_of_user
                    .entry(user)
                    .and_modify(|known| *known = known.filter(|&known| known == page))
                    .or_insert(Some(page));
            }
            pages.push((offset, page, users));
        } else if word.is(0xff80_0000, 0xd280_0000) {
            add_moves(bytes, offset, word, &mut found);
        }
    }
    for (offset, page, users) in pages {
        if let Some(&(_, first)) = users.first()
            && users.iter().all(|(user, _)| page_of_user[user].is_some())
        {
            let parts = users.into_iter().chain([(offset, first)]);
            found.extend(parts.map(|(user, low)| (user, Pointee::Relative(page.wrapping_add(low)))));
        }
    }
    found
}

fn words(bytes: &[u8], start: usize) -> impl Iterator<Item = (usize, Word)> {
    (start..).step_by(4).map_while(|offset| Some((offset, Word::at(bytes, offset)?)))
}

/// A `movz`, and the `movk`s straight after it that fill other quarters of its register.
fn add_moves(bytes: &[u8], start: usize, first: Word, found: &mut HashMap<usize, Pointee>) {
    let (mut value, mut quarters, mut end) = (first.constant().unwrap_or(0), 1 << first.bits(21, 2), start);
    for (offset, word) in words(bytes, start + 4) {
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

/// The instructions that add low bits to the page in `register`, with those bits, along every path from `adrp`.
/// `None` if the page is put to another use.
fn users(bytes: &[u8], adrp: usize, register: u32) -> Option<Vec<(usize, u64)>> {
    let (mut users, mut seen, mut pending) = (Vec::new(), HashSet::new(), vec![adrp + 4]);
    while let Some(offset) = pending.pop() {
        let Some(word) = Word::at(bytes, offset).filter(|_| seen.insert(offset)) else { continue };
        if seen.len() > REACH {
            return None;
        }
        let class = word.class();
        if matches!(class, Class::Add | Class::Access) && word.base() == register {
            users.push((offset, word.constant()?));
        } else if reads(word, register) {
            return None;
        }
        if let (Class::Jump | Class::Conditional | Class::TestBit, Some(distance)) = (class, word.distance())
        {
            pending.extend(offset.checked_add_signed(distance as isize));
        }
        let is_call = class == Class::Call || word.is(0xfe20_0000, 0xd620_0000);
        let leaves = class == Class::Jump || word.is(0xfe20_0000, 0xd600_0000);
        let is_lost = writes(word, register) || is_call && !(19..=29).contains(&register);
        if !leaves && !is_lost {
            pending.push(offset + 4);
        }
    }
    users.arrange_by(|&entry| entry);
    Some(users)
}

fn is_memory(word: Word) -> bool {
    word.is(0x0a00_0000, 0x0800_0000)
}

fn is_store(word: Word) -> bool {
    let direction = if is_pair(word) { word.bits(22, 1) } else { word.bits(22, 2) };
    is_memory(word) && direction == 0 && word.class() != Class::Literal
}

fn is_pair(word: Word) -> bool {
    word.is(0x3800_0000, 0x2800_0000)
}

fn moves_register(word: Word, register: u32) -> bool {
    !word.is_vector() && (word.destination() == register || is_pair(word) && word.bits(10, 5) == register)
}

/// Whether the register is a base address, is stored, or goes into arithmetic.
fn reads(word: Word, register: u32) -> bool {
    let is_shifted_arithmetic = word.is(0x1e00_0000, 0x0a00_0000);
    let has_base = is_memory(word) && word.class() != Class::Literal
        || is_shifted_arithmetic
        || word.is(0x1f00_0000, 0x1100_0000);
    has_base && word.base() == register
        || is_shifted_arithmetic && word.bits(16, 5) == register
        || is_store(word) && moves_register(word, register)
}

fn writes(word: Word, register: u32) -> bool {
    let is_arithmetic = word.is(0x1c00_0000, 0x1000_0000) || word.is(0x0e00_0000, 0x0a00_0000);
    let is_conditional_compare = word.is(0x1fe0_0000, 0x1a40_0000);
    let is_from_vector_or_system = word.is(0x7f26_fc00, 0x1e26_0000)
        || word.is(0x7f26_fc00, 0x1e20_0000)
        || word.is(0xbfe0_ec00, 0x0e00_2c00)
        || word.is(0xfff0_0000, 0xd530_0000);
    (is_arithmetic && !is_conditional_compare || is_from_vector_or_system) && word.destination() == register
        || is_memory(word) && !is_store(word) && moves_register(word, register)
}
