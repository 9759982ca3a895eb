//! The state of one frame.

use super::{LiveStack, cpu};

/// A frame's registers. Zero always means unknown.
#[derive(Clone, Copy, Debug, Default)]
pub struct Registers {
    /// The address that the frame's callee returns to.
    pub pc: u64,
    /// The stack pointer just before the call.
    pub sp: u64,
    /// `rbp` or `x29`.
    pub fp: u64,
    /// By DWARF number, the address from which each register will be reloaded.
    pub saved_at: [u64; 32],
    /// `pc` is where a signal stopped the frame, and not a return address.
    pub interrupted: bool,
}

impl Registers {
    /// Calls `body` with the registers of the calling frame. What it stores through `saved_at` takes effect.
    pub(crate) fn with_current<T, F: FnOnce(Self) -> T>(body: F) -> T {
        unsafe extern "C-unwind" fn enter<T, F: FnOnce(Registers) -> T>(words: *mut u64, context: *mut ()) {
            let word = |index: usize| words as u64 + 8 * index as u64;
            let mut registers = Registers { sp: word(cpu::SAVED_WORDS), ..Registers::default() };
            for (index, register) in cpu::SAVED.into_iter().enumerate() {
                registers.saved_at[usize::from(register)] = word(index);
            }
            // SAFETY: `call_with_saved` has stored the words, and passes on the context made below.
            let (body, result) = unsafe {
                registers.pc = *words.add(cpu::RETURN_ADDRESS_WORD);
                registers.fp = *(registers.saved_at[usize::from(cpu::FP)] as *const u64);
                &mut *context.cast::<(Option<F>, Option<T>)>()
            };
            *result = body.take().map(|body| body(registers));
        }
        let mut context = (Some(body), None::<T>);
        // SAFETY: the context has the type that `enter` expects.
        unsafe { cpu::call_with_saved(enter::<T, F>, (&raw mut context).cast()) };
        context.1.expect("the body has run")
    }

    #[inline]
    pub(crate) fn slot(&self, register: u16) -> Option<u64> {
        self.saved_at.get(usize::from(register)).copied().filter(|&slot| slot != 0)
    }

    #[inline]
    pub(crate) fn value(&self, stack: LiveStack, register: u16) -> Option<u64> {
        match register {
            cpu::SP => Some(self.sp).filter(|&sp| sp != 0),
            cpu::FP if self.fp != 0 => Some(self.fp),
            _ => self.slot(register).map(|slot| stack.read(slot)),
        }
    }
}
