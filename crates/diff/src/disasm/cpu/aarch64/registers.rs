//! What an instruction does with a general register.

use super::word::{Class, Word};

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
pub fn reads(word: Word, register: u32) -> bool {
    let is_shifted_arithmetic = word.is(0x1e00_0000, 0x0a00_0000);
    let has_base = is_memory(word) && word.class() != Class::Literal
        || is_shifted_arithmetic
        || word.is(0x1f00_0000, 0x1100_0000);
    has_base && word.base() == register
        || is_shifted_arithmetic && word.bits(16, 5) == register
        || is_store(word) && moves_register(word, register)
}

/// Whether the register may hold something else afterwards. In doubt, it may.
pub fn may_write(word: Word, register: u32) -> bool {
    let is_call =
        word.class() == Class::Call || word.is(0xfe20_0000, 0xd620_0000) || word.is(0xff00_0000, 0xd400_0000);
    // Exclusive accesses, `cas` and its pairs, the atomic operations, and `cpy` and `set`.
    let is_atomic = word.is(0x3f00_0000, 0x0800_0000)
        || word.is(0x3f20_0c00, 0x3820_0000)
        || word.is(0x3b20_0c00, 0x1900_0400);
    if is_call {
        !(19..=29).contains(&register)
    } else if is_atomic {
        [0, 10, 16].iter().any(|&low| word.bits(low, 5) | 1 == register | 1) || word.base() == register
    } else if is_memory(word) {
        let may_write_back = !matches!(word.class(), Class::Access | Class::Literal);
        !is_store(word) && moves_register(word, register) || may_write_back && word.base() == register
    } else {
        word.destination() == register && !has_no_general_result(word)
    }
}

fn has_no_general_result(word: Word) -> bool {
    let is_branch = matches!(word.class(), Class::Jump | Class::Conditional | Class::TestBit);
    let is_conditional_compare = word.is(0x1fe0_0000, 0x1a40_0000);
    let is_conversion = word.is(0x5f20_fc00, 0x1e20_0000) || word.is(0x5f20_0000, 0x1e00_0000);
    let is_from_vector =
        is_conversion && !matches!(word.bits(16, 3), 2 | 3 | 7) || word.is(0xbfe0_ec00, 0x0e00_2c00);
    is_branch || is_conditional_compare || word.is(0x0e00_0000, 0x0e00_0000) && !is_from_vector
}
