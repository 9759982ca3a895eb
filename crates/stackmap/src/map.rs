//! A section of either format, with an index by address.

use std::borrow::Cow;
use std::num::NonZeroU64;
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use jitcore_base::error::{Error, Result};
use jitcore_base::room::check_room;

use super::index::Index;
use super::llvm::{self, Position};
use super::{Format, Record, Safepoint, Word, value, wasmtime};

/// In the low bit of an LLVM entry's table offset: some record of its function is a statepoint.
const IN_MANAGED_FUNCTION: u32 = 1;

/// A checked section and an index that is smaller than it. Lookups take no lock and allocate nothing.
#[derive(Debug)]
pub struct StackMap<'a> {
    format: Format,
    count: u32,
    /// What pcs are measured from.
    origin: u64,
    index: Index,
    bytes: Cow<'a, [u8]>,
    /// LLVM's records are not sorted, so this holds `count` sorted pcs, and then each one's `Position`.
    llvm_entries: Box<[Word]>,
    /// For Wasmtime, a dense copy of the frame sizes, which saves a lookup two cache misses. `u16::MAX` stands
    /// for any size that does not fit.
    frame_sizes: Box<[u16]>,
    /// Empty, or for each safepoint its frame's layout, once that is known, if it is a statepoint in an ordinary frame.
    layouts: Box<[AtomicU64]>,
}

impl<'a> StackMap<'a> {
    /// Checks and indexes a section. Borrowed bytes are read in place, at any alignment.
    ///
    /// `base` is added to each address in the section. For Wasmtime it is the address of `.text`. For an LLVM
    /// section that has been relocated it is 0.
    ///
    /// # Errors
    /// If the section is cut, unsorted or inconsistent, or its safepoints span more than 4 GiB.
    pub fn new(format: Format, bytes: impl Into<Cow<'a, [u8]>>, base: u64) -> Result<Self> {
        let bytes = bytes.into();
        if format == Format::Llvm {
            return Self::from_llvm(bytes, base, |_| true);
        }
        let section = wasmtime::Section::parse(&bytes)?;
        let pcs = section.pcs;
        check_room(2 * size_of_val(pcs))?;
        if pcs.last().is_some_and(|last| base.checked_add(value(last).into()).is_none()) {
            return Err(format.error(4 * pcs.len(), "this pc is past the end of the address space"));
        }
        let (count, index) = (pcs.len() as u32, Index::new(pcs));
        let frame_sizes =
            section.iter().map(|(_, record)| record.frame_size().try_into().unwrap_or(u16::MAX)).collect();
        Ok(Self {
            format,
            count,
            origin: base,
            index,
            bytes,
            llvm_entries: Box::default(),
            frame_sizes,
            layouts: Box::default(),
        })
    }

    /// As `new`, with a copy of the bytes.
    #[doc(hidden)]
    pub fn of_copy(format: Format, bytes: &[u8], base: u64) -> Result<Self> {
        check_room(bytes.len())?;
        Self::new(format, bytes.to_vec(), base)
    }

    /// Leaves out the records of the functions that `keep` rejects.
    #[doc(hidden)]
    pub fn from_llvm(
        bytes: Cow<'a, [u8]>,
        base: u64,
        keep: impl Fn(&llvm::Function) -> bool,
    ) -> Result<Self> {
        let positions = llvm::Section::parse(&bytes)?.positions;
        let record_at = |position| llvm::Record::at(&bytes, position);
        let mut entries = Vec::with_capacity(positions.len());
        for of_function in positions.chunk_by(|first, second| first.function == second.function) {
            let function = record_at(of_function[0]).function();
            if !keep(&function) {
                continue;
            }
            let is_managed = of_function.iter().any(|&position| record_at(position).resembles_statepoint());
            for &position in of_function {
                let record = record_at(position);
                let address = base.wrapping_add(function.address).wrapping_add(record.offset().into());
                let table = position.table | if is_managed { IN_MANAGED_FUNCTION } else { 0 };
                // A `stackmap` call straight after a statepoint shares its address, and must not hide it.
                entries.push((
                    address,
                    record.statepoint().is_none(),
                    [position.record, position.function, table],
                ));
            }
        }
        entries.sort_unstable();
        let origin = entries.first().map_or(base, |entry| entry.0);
        let span = entries.last().map_or(0, |entry| entry.0 - origin);
        Error::check_limit("the distance between a stack map's safepoints", span, u32::MAX.into())?;

        let pcs = entries.iter().map(|entry| (entry.0 - origin) as u32);
        let words = pcs.chain(entries.iter().flat_map(|entry| entry.2));
        let llvm_entries: Box<[Word]> = words.map(u32::to_le_bytes).collect();
        let (count, index) = (entries.len() as u32, Index::new(&llvm_entries[..entries.len()]));
        let index_bytes =
            index.bytes() + size_of_val(&*llvm_entries) + entries.len() * size_of::<AtomicU64>();
        let keeps_layouts = index_bytes <= bytes.len() && entries.iter().any(|entry| !entry.1);
        Ok(Self {
            format: Format::Llvm,
            count,
            origin,
            index,
            bytes,
            llvm_entries,
            frame_sizes: Box::default(),
            layouts: entries.iter().filter(|_| keeps_layouts).map(|_| AtomicU64::default()).collect(),
        })
    }

    /// Keeps the layouts that `find` gives for the statepoints' addresses.
    #[doc(hidden)]
    pub fn add_layouts(&self, find: impl FnOnce(&[u64]) -> Vec<Option<NonZeroU64>>) {
        let statepoints = self.iter().filter(
            |safepoint| matches!(safepoint.record, Record::Llvm(record) if record.statepoint().is_some()),
        );
        let (indices, addresses): (Vec<_>, Vec<_>) =
            statepoints.map(|found| (found.index, found.address)).unzip();
        indices.into_iter().zip(find(&addresses)).for_each(|(index, layout)| self.keep_layout(index, layout));
    }

    /// For a statepoint. It does nothing if the index has no room.
    #[doc(hidden)]
    pub fn keep_layout(&self, index: usize, layout: Option<NonZeroU64>) {
        if let Some((cell, layout)) = self.layouts.get(index).zip(layout) {
            cell.store(layout.get(), Relaxed);
        }
    }

    #[inline]
    #[doc(hidden)]
    pub fn layout(&self, index: usize) -> Option<NonZeroU64> {
        NonZeroU64::new(self.layouts.get(index)?.load(Relaxed))
    }

    /// The section's format.
    #[inline]
    pub fn format(&self) -> Format {
        self.format
    }

    /// The section.
    pub fn section(&self) -> &[u8] {
        &self.bytes
    }

    /// The memory that the index takes, beside the section.
    pub fn index_bytes(&self) -> usize {
        self.index.bytes()
            + size_of_val(&*self.llvm_entries)
            + size_of_val(&*self.frame_sizes)
            + size_of_val(&*self.layouts)
    }

    /// The number of safepoints.
    #[inline]
    pub fn len(&self) -> usize {
        self.count as usize
    }

    /// Whether there are no safepoints.
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// The safepoint at exactly `address`. Where several share it, a statepoint comes first and the rest follow.
    #[inline(always)]
    pub fn find(&self, address: u64) -> Option<Safepoint<'_>> {
        self.safepoint(self.position(address)?, address)
    }

    /// The number of the safepoint that `find` gives.
    #[inline(always)]
    #[doc(hidden)]
    pub fn position(&self, address: u64) -> Option<usize> {
        let pc = u32::try_from(address.checked_sub(self.origin)?).ok()?;
        let pcs = self.pcs();
        let index = self.index.rank(pcs, pc);
        (value(pcs.get(index)?) == pc).then_some(index)
    }

    /// A Wasmtime safepoint's frame size, if that is known without reading its record.
    #[inline(always)]
    #[doc(hidden)]
    pub fn small_frame_size(&self, index: usize) -> Option<u16> {
        self.frame_sizes.get(index).copied().filter(|&size| size != u16::MAX)
    }

    /// The safepoint with this number, in order of address.
    #[inline]
    pub fn get(&self, index: usize) -> Option<Safepoint<'_>> {
        self.safepoint(index, self.origin + u64::from(value(self.pcs().get(index)?)))
    }

    /// Every safepoint, in order of address.
    pub fn iter(&self) -> impl Iterator<Item = Safepoint<'_>> + Clone {
        (0..self.len()).filter_map(|index| self.get(index))
    }

    #[inline(always)]
    fn pcs(&self) -> &[Word] {
        match self.format {
            Format::Wasmtime => &self.bytes.as_chunks().0[1..][..self.len()],
            Format::Llvm => &self.llvm_entries[..self.len()],
        }
    }

    #[inline(always)]
    fn safepoint(&self, index: usize, address: u64) -> Option<Safepoint<'_>> {
        let record = match self.format {
            Format::Wasmtime => Record::Wasmtime(wasmtime::Section::split(&self.bytes)?.record(index)?),
            Format::Llvm => Record::Llvm(self.llvm_entry(index)?.0),
        };
        Some(Safepoint { map: self, index, address, record })
    }

    /// The record, and whether its function has statepoints.
    #[inline(always)]
    fn llvm_entry(&self, index: usize) -> Option<(llvm::Record<'_>, bool)> {
        let entry: &[Word; 3] = self.llvm_entries.get(self.len()..)?.as_chunks().0.get(index)?;
        let [record, function, table] = entry.each_ref().map(value);
        let position = Position { table: table & !IN_MANAGED_FUNCTION, function, record };
        Some((llvm::Record::at(&self.bytes, position), table & IN_MANAGED_FUNCTION != 0))
    }

    /// Whether a function with statepoints has a safepoint after the start of `code`, up to and including its end.
    #[doc(hidden)]
    pub fn has_statepoints_in(&self, code: Range<u64>) -> bool {
        let pc = u32::try_from((code.start + 1).saturating_sub(self.origin));
        let first = pc.map_or(self.len(), |pc| self.index.rank(self.pcs(), pc));
        (self.get(first).zip(self.llvm_entry(first))).is_some_and(|(safepoint, (record, is_managed))| {
            is_managed && safepoint.address - u64::from(record.offset()) < code.end
        })
    }

    /// Checks that the map can describe `code`: a wrong base or a missed relocation would hide every root.
    #[doc(hidden)]
    pub fn check_describes(&self, code: &Range<u64>) -> Result<()> {
        let ends = [0, self.len().saturating_sub(1)].map(|index| self.get(index));
        if let Some(stray) = ends.iter().flatten().find(|end| !(code.start..=code.end).contains(&end.address))
        {
            let offset = match stray.record {
                Record::Wasmtime(_) => 4 + 4 * stray.index,
                Record::Llvm(record) => record.section_offset(),
            };
            let cause = format_args!(
                "this safepoint, at {:#x}, is outside the code at {:#x}..{:#x}",
                stray.address, code.start, code.end
            );
            return Err(self.format.error(offset, cause));
        }
        let statepoint_at = |index| {
            self.llvm_entry(index).map(|entry| entry.0).filter(|record| record.statepoint().is_some())
        };
        let pcs = self.pcs();
        for index in (1..self.len()).filter(|&index| pcs[index - 1] == pcs[index]) {
            if let Some((first, second)) = statepoint_at(index - 1).zip(statepoint_at(index))
                && first.function() != second.function()
                && (first.function().stack_size != second.function().stack_size
                    || !first.locations().iter().eq(second.locations().iter()))
            {
                let cause = "this statepoint contradicts another function's at the same address";
                return Err(self.format.error(second.section_offset(), cause));
            }
        }
        Ok(())
    }
}
