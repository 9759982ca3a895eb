//! The linker's stubs, and the slots that they jump through.

use foldhash::{HashMap, HashSet};
use jitcore_base::error::Result;
use object::{LittleEndian as LE, elf};

use super::Linked;
use crate::disasm::cpu;
use crate::disasm::read::elf::kinds::dynamic_kinds;
use crate::disasm::unit::{Stub, Target};

/// A word that the loader fills, in one of the linker's own tables.
#[derive(Clone, Copy)]
pub struct Slot {
    pub address: u64,
    pub kind: elf::RelocationType,
    pub target: Target,
}

impl Linked<'_, '_> {
    /// A call to a stub is a call to whatever the loader puts in its slot. Code may also use a slot itself, as for a
    /// thread-local variable's descriptor.
    pub(super) fn read_stubs(&mut self) -> Result<()> {
        let (object, kinds) = (self.reader.object, dynamic_kinds(self.reader.draft.cpu));
        let through = |slot: &Slot| {
            let relocation = (slot.kind == kinds.indirect).then_some(slot.kind.0);
            (slot.address, Stub { target: slot.target, relocation })
        };
        let slots: HashMap<u64, Stub> = self.slots.iter().map(through).collect();
        let mut followed = HashSet::default();
        for section in object.sections.iter().filter(|section| holds_stubs(object.section_name(section))) {
            let bytes = self.reader.contents(section)?;
            for (address, slot) in cpu::stubs(self.reader.draft.cpu, bytes, section.sh_addr.get(LE)) {
                let Some(&target) = self.pointers.get(&slot) else { continue };
                let stub = slots.get(&slot).copied().unwrap_or(Stub { target, relocation: None });
                self.reader.draft.stubs.insert(address, stub);
                followed.insert(slot);
                if self.is_pinned {
                    self.facts.push((format!(".stub {address:#x},"), Some(target)));
                }
            }
        }
        self.reader.draft.stubs.extend(slots);
        // A stub of an unknown form is called by its address, so what lies in its slot has to count.
        for slot in
            self.slots.iter().filter(|slot| slot.kind != kinds.jump || !followed.contains(&slot.address))
        {
            self.facts.push((
                format!(".slot {:#x}, {},", slot.address % cpu::PAGE, slot.kind.0),
                Some(slot.target),
            ));
        }
        Ok(())
    }
}

pub fn holds_stubs(name: &[u8]) -> bool {
    matches!(name, b".plt" | b".plt.got" | b".plt.sec" | b".plt.bnd" | b".iplt")
}
