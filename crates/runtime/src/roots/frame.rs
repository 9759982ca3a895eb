//! A live frame, and the addresses of its roots.

use jitcore_base::error::{Error, ErrorKind, Result};
use jitcore_stackmap::{Place, Record, RootKind, Roots, STACK_POINTER, Safepoint};
use smallvec::SmallVec;

use super::listed::Listed;
use crate::unwind::{LiveStack, Registers, cpu};

/// A frame that a [`Walk`](super::Walk) has reached.
#[derive(Debug)]
pub struct Frame<'a> {
    pub(super) stack: LiveStack,
    pub(super) registers: &'a Registers,
    pub(super) safepoint: Option<&'a Safepoint<'a>>,
    pub(super) listed: Option<Listed<'a>>,
}

/// A root of a live frame. For one in a register, the address is where the register is saved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot {
    /// Where it is.
    pub address: u64,
    /// Where its base is: `address` itself, unless it is derived.
    pub base: u64,
    /// In bytes: 4 or 8.
    pub width: u8,
    /// What it holds.
    pub kind: RootKind,
}

#[cold]
pub(super) fn unreadable(address: u64, cause: &'static str) -> Error {
    ErrorKind::UnreadableFrame { address, cause }.into()
}

impl<'a> Frame<'a> {
    /// Its registers.
    pub fn registers(&self) -> &'a Registers {
        self.registers
    }

    /// `None` in host code, at a call for which a Wasmtime map has nothing live, and where a block or a stub lists its
    /// roots itself.
    pub fn safepoint(&self) -> Option<&'a Safepoint<'a>> {
        self.safepoint
    }

    /// Every root, derived ones included, each once.
    ///
    /// # Errors
    /// If a root is in, or is found from, a register whose place is not known.
    pub fn slots(&self) -> Result<SmallVec<[Slot; 32]>> {
        let mut slots = SmallVec::new();
        self.list_slots(&mut slots)?;
        Ok(slots)
    }

    /// Calls `visit` once for each reference and alloca, to read and perhaps overwrite. Each derived pointer then
    /// moves as far as its base did.
    ///
    /// # Errors
    /// As for [`slots`](Self::slots). None of this frame's roots has then been visited.
    #[inline]
    pub fn update_roots(&self, mut visit: impl FnMut(Slot)) -> Result<()> {
        if self.safepoint.is_none() && self.listed.is_none() {
            return Ok(());
        }
        let mut slots = SmallVec::new();
        self.list_slots(&mut slots)?;
        // Meanwhile a derived pointer holds its distance from its base.
        let combine = |operation: fn(u64, u64) -> u64| {
            for slot in slots.iter().filter(|slot| slot.kind == RootKind::Derived) {
                slot.combine_with_base(self.stack, operation);
            }
        };
        combine(u64::wrapping_sub);
        slots.iter().filter(|slot| slot.kind != RootKind::Derived).for_each(|&slot| visit(slot));
        combine(u64::wrapping_add);
        Ok(())
    }

    fn list_slots(&self, slots: &mut SmallVec<[Slot; 32]>) -> Result<()> {
        let lost = || {
            let cause =
                "a root depends on a register whose place is not known; give its callees unwind tables";
            unreadable(self.registers.pc, cause)
        };
        if let Some(Listed { registers, slots: offsets }) = self.listed {
            let in_registers = (0..32).filter(|number| registers >> number & 1 != 0);
            let frame_pointer = self.registers.value(self.stack, cpu::FP);
            let in_frame =
                offsets.iter().map(|&offset| Some(frame_pointer?.wrapping_add_signed(offset.into())));
            for address in in_registers.map(|number| self.registers.slot(number)).chain(in_frame) {
                let address = address.ok_or_else(lost)?;
                slots.push(Slot { address, base: address, width: 8, kind: RootKind::Reference });
            }
        }
        let Some(&Safepoint { record, .. }) = self.safepoint else { return Ok(()) };
        let address_of = |place| match (place, record) {
            (Place::Register(register), _) => self.registers.slot(register),
            (Place::Memory { register: STACK_POINTER, offset }, Record::Wasmtime(record)) => {
                Some(record.stack_pointer(self.registers.fp).wrapping_add_signed(offset))
            }
            (Place::Memory { register, offset }, _) => {
                self.registers.value(self.stack, register).map(|value| value.wrapping_add_signed(offset))
            }
        };
        let mut roots = Roots::new();
        record.list_roots(&mut roots);
        for root in &roots {
            let (address, base) = address_of(root.place).zip(address_of(root.base)).ok_or_else(lost)?;
            slots.push(Slot { address, base, width: root.width, kind: root.kind });
        }
        Ok(())
    }
}

impl Slot {
    #[inline]
    fn combine_with_base(&self, stack: LiveStack, operation: fn(u64, u64) -> u64) {
        if self.width == 4 {
            let [own, base] = [self.address, self.base].map(|at| stack.read::<u32>(at).into());
            stack.write(self.address, operation(own, base) as u32);
        } else {
            stack.write(self.address, operation(stack.read(self.address), stack.read(self.base)));
        }
    }
}
