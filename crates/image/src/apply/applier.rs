//! Rewriting a copy of an image, one relocation at a time.
//!
//! Most relocations need only their symbol's address. The rest wait until it is known which stubs and GOT entries
//! they need; those follow the image.

use std::fmt::Display;
use std::marker::PhantomData;

use jitcore_base::demangle;
use jitcore_base::error::{Error, ErrorKind, Result};
use jitcore_base::sort::Arrange;
use jitcore_base::text;
use jitcore_link::arch::aarch64::AArch64;
use jitcore_link::arch::x86_64::X86_64;
use jitcore_link::arch::{Arch, Fault, Needs, RelocationTarget, Site, ThreadLocal};
use object::elf::{self, RelocationType};

use super::{ENTRIES, ENTRY_HAS_ADDEND};
use crate::externals::GOT_NAME;
use crate::relocations::relative_type;
use crate::{Image, Relocation, SymbolKind, reserve};

/// A CPU's relocations that store an address, as linked files use them.
pub trait Dynamic: Arch {
    const ADDRESS: RelocationType;
    const GOT_SLOTS: [RelocationType; 2];
}

impl Dynamic for X86_64 {
    const ADDRESS: RelocationType = elf::R_X86_64_64;
    const GOT_SLOTS: [RelocationType; 2] = [elf::R_X86_64_GLOB_DAT, elf::R_X86_64_JUMP_SLOT];
}

impl Dynamic for AArch64 {
    const ADDRESS: RelocationType = elf::R_AARCH64_ABS64;
    const GOT_SLOTS: [RelocationType; 2] = [elf::R_AARCH64_GLOB_DAT, elf::R_AARCH64_JUMP_SLOT];
}

/// A relocation in the terms of [`Arch`].
#[derive(Clone, Copy)]
struct Change {
    kind: RelocationType,
    addend: i64,
    value: u64,
}

pub struct Applier<'i, A> {
    image: &'i Image,
    base: u64,
    got_base: u64,
    /// By symbol. An undefined weak symbol has none.
    addresses: Vec<Option<u64>>,
    bytes: Vec<u8>,
    arch: PhantomData<A>,
}

impl<'i, A: Dynamic> Applier<'i, A> {
    pub fn new(image: &'i Image, base: u64, externals: &[(usize, u64)]) -> Result<Self> {
        let bytes = image.copy_bytes()?;
        let (got_base, mut addresses) = (base + image.got_offset(), image.per_symbol(None)?);
        for (index, symbol) in image.symbols.iter().enumerate().filter(|(_, symbol)| symbol.used) {
            let refuse = |cause| {
                let first = image.relocations.iter().find(|it| it.symbol as usize == index);
                first.map_or_else(|| image.error(cause), |first| report::<A>(image, first, cause))
            };
            addresses[index] = Some(match symbol.kind {
                SymbolKind::Placed if symbol.is(elf::STT_GNU_IFUNC) => {
                    return Err(refuse(
                        "it is an indirect function, whose address only running code can find",
                    ));
                }
                SymbolKind::Unplaced if !symbol.is(elf::STT_TLS) => {
                    return Err(refuse("it is not in the image"));
                }
                SymbolKind::Placed => base.wrapping_add(symbol.value),
                SymbolKind::Undefined if image.name(symbol.name) == GOT_NAME => got_base,
                SymbolKind::Undefined => continue,
                _ => symbol.value,
            });
        }
        for &(index, address) in externals {
            addresses[index] = Some(address);
        }
        Ok(Self { image, base, got_base, addresses, bytes, arch: PhantomData })
    }

    pub fn run(mut self) -> Result<Vec<u8>> {
        let mut waiting = Vec::new();
        for relocation in &self.image.relocations {
            let mut change = self.change(relocation).map_err(|fault| self.fault(relocation, fault))?;
            if A::apply_common(self.site(relocation), change.kind, change.addend, change.value) {
                continue;
            }
            let needs = A::needs(change.kind);
            if needs.contains(Needs::THREAD) {
                return Err(report::<A>(self.image, relocation, "an image has no thread-local storage"));
            }
            if !needs.contains(Needs::GOT) {
                match self.apply(relocation, change, self.target(change.value, Needs::empty())) {
                    Ok(()) => continue,
                    Err(Fault::Overflow { .. }) if needs.contains(Needs::CALL) => {}
                    Err(fault) => return Err(self.fault(relocation, fault)),
                }
            }
            if needs.intersects(ENTRY_HAS_ADDEND) {
                change =
                    Change { value: change.value.wrapping_add_signed(change.addend), addend: 0, ..change };
            }
            reserve(&mut waiting, 1)?;
            waiting.push((relocation, change));
        }
        if waiting.is_empty() {
            return Ok(self.bytes);
        }
        let targets = self.append_entries(&waiting)?;
        for (relocation, change) in waiting {
            let target = targets[targets.partition_point(|target| target.value < change.value)];
            self.apply(relocation, change, target).map_err(|fault| self.fault(relocation, fault))?;
        }
        Ok(self.bytes)
    }

    #[inline(always)]
    fn change(&self, relocation: &Relocation) -> Result<Change, Fault> {
        let (image, kind) = (self.image, RelocationType(relocation.kind));
        let section = &image.sections[relocation.section as usize];
        let mut change = Change {
            kind,
            addend: relocation.addend,
            value: self.addresses[relocation.symbol as usize].unwrap_or(0),
        };
        if image.is_linked {
            if A::GOT_SLOTS.contains(&kind) {
                return Ok(Change { kind: A::ADDRESS, ..change });
            }
            if Some(kind) == relative_type(image.header.machine) {
                (change.kind, change.value) = (A::ADDRESS, self.base.wrapping_sub(image.origin));
            }
        } else if !section.is_allocated() {
            // Debug sections name places in each other by offset.
            let symbol = &image.symbols[relocation.symbol as usize];
            let home = &image.sections[symbol.section as usize];
            if home.placed && !home.is_allocated() {
                change.value = symbol.value.wrapping_sub(home.offset);
            }
        }
        if relocation.implicit_addend {
            let field = &image.bytes[relocation.site as usize..(section.offset + section.size) as usize];
            change.addend = A::implicit_addend(change.kind, field)?;
        }
        Ok(change)
    }

    #[inline(always)]
    fn site(&mut self, relocation: &Relocation) -> Site<'_> {
        let section = &self.image.sections[relocation.section as usize];
        Site {
            section: &mut self.bytes[section.offset as usize..][..section.size as usize],
            offset: (relocation.site - section.offset) as usize,
            address: self.base + relocation.site,
        }
    }

    fn target(&self, value: u64, needs: Needs) -> RelocationTarget<'static> {
        RelocationTarget {
            value,
            size: 0,
            got_base: self.got_base,
            needs,
            entries: 0,
            thread: &ThreadLocal::NONE,
        }
    }

    fn apply(
        &mut self,
        relocation: &Relocation,
        change: Change,
        mut target: RelocationTarget<'_>,
    ) -> Result<(), Fault> {
        let symbol = relocation.symbol as usize;
        target.needs.set(Needs::ABSENT, A::ABSENT_IS_NEAR && self.addresses[symbol].is_none());
        target.size = self.image.symbols[symbol].size;
        A::apply(self.site(relocation), change.kind, change.addend, &target)
    }

    /// Gives each address that relocations wait for its linkage entries, in order of address.
    fn append_entries(
        &mut self,
        waiting: &[(&Relocation, Change)],
    ) -> Result<Vec<RelocationTarget<'static>>> {
        let mut targets = Vec::new();
        reserve(&mut targets, waiting.len())?;
        targets.extend(
            waiting.iter().map(|(_, change)| self.target(change.value, A::needs(change.kind) & ENTRIES)),
        );
        targets.arrange_by(|target| target.value);
        targets.dedup_by(|next, kept| {
            let is_same = next.value == kept.value;
            if is_same {
                kept.needs |= next.needs;
            }
            is_same
        });
        let mut offset = self.image.got_offset();
        let size = offset + targets.iter().map(|target| target.needs.entry_bytes()).sum::<u64>();
        reserve(&mut self.bytes, size as usize - self.image.bytes.len())?;
        self.bytes.resize(size as usize, 0);
        for target in &mut targets {
            target.entries = self.base + offset;
            target.write_entries::<A>(target.value, &mut self.bytes[offset as usize..]);
            offset += target.needs.entry_bytes();
        }
        Ok(targets)
    }

    #[cold]
    fn fault(&self, relocation: &Relocation, fault: Fault) -> Error {
        let remedy = match fault {
            Fault::Overflow { .. } => "; compile with -fPIC, or choose another base",
            Fault::Unknown if self.image.is_linked => {
                return report::<A>(self.image, relocation, "only the dynamic loader can apply this type");
            }
            _ => "",
        };
        report::<A>(self.image, relocation, format_args!("{fault}{remedy}"))
    }
}

#[cold]
fn report<A: Arch>(image: &Image, relocation: &Relocation, cause: impl Display) -> Error {
    let section = &image.sections[relocation.section as usize];
    let name = |name| image.name(name).to_bytes();
    let (section_name, offset) = (text::printable(name(section.name)), relocation.site - section.offset);
    ErrorKind::Relocation {
        site: format!("{}, at {section_name}+{offset:#x}", image.label),
        relocation: A::relocation_name(RelocationType(relocation.kind))
            .map_or_else(|| format!("unknown relocation type {}", relocation.kind), str::to_owned),
        symbol: demangle::symbol(name(image.symbols[relocation.symbol as usize].name)),
        cause: cause.to_string(),
    }
    .into()
}
