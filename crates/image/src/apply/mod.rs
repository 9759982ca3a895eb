//! Applying an image's relocations for a base address, with the linker's code for the CPU.

mod applier;

use std::ffi::CStr;

use jitcore_base::error::{Error, Result};
use jitcore_link::arch::aarch64::AArch64;
use jitcore_link::arch::x86_64::X86_64;
use jitcore_link::arch::{Arch, Needs};
use object::elf::{self, RelocationType};

use self::applier::Applier;
use super::layout::{assemble, is_sparse};
use super::{Image, reserve};

const ENTRIES: Needs = Needs::CALL.union(Needs::GOT);
/// The entry for such a relocation leads to S + A rather than S.
const ENTRY_HAS_ADDEND: Needs = Needs::ADDEND_IN_ENTRY.union(Needs::BRANCH);
const ENTRY_ALIGNMENT: u64 = 8;

enum Cpu {
    AArch64,
    X86_64,
}

impl Image {
    /// The image as it must be at address `base`, followed by any stubs and GOT entries that it needs there.
    /// `resolver` is asked once for each undefined symbol; a weak one that it does not know is 0.
    ///
    /// The file must be for x86-64 or AArch64, whichever CPU this runs on.
    pub fn apply(&self, base: u64, resolver: impl FnMut(&CStr) -> Option<u64>) -> Result<Vec<u8>> {
        let cpu = self.cpu()?;
        self.check_base(base)?;
        let externals = self.find_externals(resolver)?;
        match cpu {
            Cpu::X86_64 => Applier::<X86_64>::new(self, base, &externals)?.run(),
            Cpu::AArch64 => Applier::<AArch64>::new(self, base, &externals)?.run(),
        }
    }

    /// The most bytes that [`Image::apply`] can give, for any base and resolver.
    pub fn applied_size_bound(&self) -> Result<usize> {
        let needs_of = match self.cpu()? {
            Cpu::X86_64 => X86_64::needs,
            Cpu::AArch64 => AArch64::needs,
        };
        let (mut shared, mut entries) = (self.per_symbol(Needs::empty())?, 0);
        for relocation in &self.relocations {
            let needs = needs_of(RelocationType(relocation.kind));
            if needs.intersects(ENTRY_HAS_ADDEND) && (relocation.addend != 0 || relocation.implicit_addend) {
                entries += (needs & ENTRIES).entry_bytes();
            } else {
                shared[relocation.symbol as usize] |= needs & ENTRIES;
            }
        }
        entries += shared.iter().map(|needs| needs.entry_bytes()).sum::<u64>();
        Ok(if entries == 0 { self.bytes.len() } else { (self.got_offset() + entries) as usize })
    }

    fn cpu(&self) -> Result<Cpu> {
        let header = &self.header;
        match (elf::Machine(header.machine), header.is_64_bit && !header.is_big_endian) {
            (elf::EM_X86_64, true) => Ok(Cpu::X86_64),
            (elf::EM_AARCH64, true) => Ok(Cpu::AArch64),
            _ => Err(self.error(format_args!(
                "relocations can be applied only for 64-bit little-endian x86-64 and AArch64, and this is \
                 ELF{} for machine {}; apply the listed relocations yourself",
                if header.is_64_bit { 64 } else { 32 },
                header.machine,
            )).into_unsupported()),
        }
    }

    fn check_base(&self, base: u64) -> Result<()> {
        let most = self.got_offset() + self.relocations.len() as u64 * ENTRIES.entry_bytes();
        let cause = if self.header.file_type == elf::ET_EXEC.0 && base != self.origin {
            format!("it is not position-independent, and runs only at {:#x}", self.origin)
        } else if !base.wrapping_sub(self.origin).is_multiple_of(self.alignment) {
            format!("it must be aligned to {} bytes", self.alignment)
        } else if base.checked_add(most).is_none() {
            "it would run past the end of the address space".into()
        } else {
            return Ok(());
        };
        Err(Error::argument(format_args!("the image cannot go at {base:#x}: {cause}"))
            .in_context(&self.label))
    }

    fn got_offset(&self) -> u64 {
        let len = self.bytes.len() as u64;
        len + self.origin.wrapping_add(len).wrapping_neg() % self.min_alignment.max(ENTRY_ALIGNMENT)
    }

    fn copy_bytes(&self) -> Result<Vec<u8>> {
        let (size, placed) = (self.bytes.len() as u64, self.sections.iter().filter(|section| section.placed));
        if is_sparse(size, placed.clone()) {
            return assemble(size, placed, |it| Ok(&self.bytes[it.offset as usize..][..it.size as usize]));
        }
        let mut bytes = Vec::new();
        reserve(&mut bytes, self.bytes.len())?;
        bytes.extend_from_slice(&self.bytes);
        Ok(bytes)
    }

    fn per_symbol<T: Clone>(&self, value: T) -> Result<Vec<T>> {
        let mut values = Vec::new();
        reserve(&mut values, self.symbols.len())?;
        values.resize(self.symbols.len(), value);
        Ok(values)
    }
}
