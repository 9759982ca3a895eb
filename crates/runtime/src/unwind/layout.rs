//! The unwind rules of an ordinary frame, in one word, so that a walk need not search and interpret `.eh_frame`.
//!
//! ```text
//! | 4 bits for each of `cpu::SAVED` | 19..16 return address | 15..1 words up to the CFA | 0 from FP, not SP |
//! ```
//!
//! Four bits say how many words below the CFA something is saved. 0 means that it is not.

use std::num::NonZeroU64;

use super::cfi::{Cfa, Recipe, Rule};
use super::{Cause, LiveStack, REGISTER_LOST, Registers, cpu};

const RETURN_ADDRESS_SHIFT: usize = 16;
const SAVED_SHIFT: usize = 20;

#[derive(Clone, Copy, Debug)]
pub struct Layout(pub NonZeroU64);

/// `bytes` as a count of words that is not 0 and fits in `bits`.
fn words(bytes: i64, bits: u32) -> Option<u64> {
    (bytes % 8 == 0 && (1..1 << bits).contains(&(bytes / 8))).then_some(bytes as u64 / 8)
}

impl Layout {
    /// One for each of the ascending `return_addresses`, reading each function's entry once.
    ///
    /// # Safety
    /// Their code is loaded.
    pub unsafe fn at_each(return_addresses: &[u64]) -> Vec<Option<Self>> {
        let mut layouts = Vec::with_capacity(return_addresses.len());
        // A call may be the last instruction of its function.
        let call = |index: usize| return_addresses.get(index).map(|address| address - 1);
        while let Some(first) = call(layouts.len()) {
            let done = layouts.len();
            // SAFETY: the code is loaded, and no recipe outlives this call.
            let outcome = unsafe {
                Recipe::scan(first, |recipe| {
                    layouts.push(Self::of(&recipe));
                    call(layouts.len())
                })
            };
            // A walk that meets such a frame reads the entry itself, and reports what is wrong with it.
            if outcome.is_err() {
                break;
            }
            layouts.resize(layouts.len().max(done + 1), None);
        }
        layouts.resize(return_addresses.len(), None);
        layouts
    }

    pub fn of(recipe: &Recipe) -> Option<Self> {
        let below_cfa = |rule| match rule {
            Rule::FromCfa(offset) if !recipe.is_signal_frame => words(-i64::from(offset), 4),
            _ => None,
        };
        let Cfa::FromRegister(base @ (cpu::SP | cpu::FP), offset) = recipe.cfa else { return None };
        let mut bits = u64::from(base == cpu::FP) | words(offset, 15)? << 1;
        bits |= below_cfa(recipe.return_address?)? << RETURN_ADDRESS_SHIFT;
        for &(register, rule) in &recipe.saved {
            let place = cpu::SAVED.iter().position(|&saved| saved == register)?;
            bits |= below_cfa(rule)? << (SAVED_SHIFT + 4 * place);
        }
        NonZeroU64::new(bits).map(Self)
    }

    /// Turns a frame's registers into its caller's.
    #[inline]
    pub fn step(self, stack: LiveStack, registers: &mut Registers) -> Result<(), Cause> {
        let bits = self.0.get();
        let base = if bits & 1 == 0 { cpu::SP } else { cpu::FP };
        let cfa = registers.value(stack, base).ok_or(REGISTER_LOST)?.wrapping_add(8 * (bits >> 1 & 0x7fff));
        let slot = |shift: usize| cfa.wrapping_sub(8 * (bits >> shift & 0xf));
        registers.pc = cpu::without_signature(stack.read(slot(RETURN_ADDRESS_SHIFT)));
        (registers.sp, registers.interrupted) = (cfa, false);
        for (place, register) in cpu::SAVED.into_iter().enumerate() {
            let slot = slot(SAVED_SHIFT + 4 * place);
            if slot != cfa {
                registers.saved_at[usize::from(register)] = slot;
                if register == cpu::FP {
                    registers.fp = stack.read(slot);
                }
            }
        }
        Ok(())
    }
}
