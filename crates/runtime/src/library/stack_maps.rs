//! The stack maps of a library that has some.

use std::borrow::Cow;
use std::ops::Range;

use jitcore_base::error::Result;
use jitcore_link::arch::Host;
use jitcore_link::link::{Emitted, MapSection};
use jitcore_link::symbols::FunctionTable;
use jitcore_stackmap::{Format, StackMap};

use crate::memory::Allocation;
use crate::unwind::Layout;

/// The maps may borrow from the library's read-only data, so no `'static` leaves this file.
pub struct StackMaps {
    /// Each with its object's `.text`, in order of address.
    wasmtime: Vec<(Range<u64>, StackMap<'static>)>,
    /// For all other code.
    llvm: Option<StackMap<'static>>,
    pub(super) functions: FunctionTable,
}

impl StackMaps {
    /// Checks and indexes the sections that `link` has emitted into `memory`, which must outlive the result and
    /// already have its unwind tables.
    #[cold]
    pub fn of(link: &Emitted<'_, '_, Host>, memory: &Allocation) -> Result<Box<Self>> {
        let code = memory.code().start as u64..memory.code().end as u64;
        let (mut wasmtime, mut llvm) = (Vec::new(), Vec::new());
        for section in link.map_sections()? {
            let in_input = |error| jitcore_stackmap::in_input(section.label, error);
            let (bytes, discarded) = contents(&section, &code);
            if section.format == Format::Wasmtime {
                let map = StackMap::new(Format::Wasmtime, bytes, section.text.start).map_err(in_input)?;
                map.check_describes(&section.text).map_err(in_input)?;
                wasmtime.push((section.text, map));
            } else {
                let map = without(bytes, &discarded).map_err(in_input)?;
                map.check_describes(&code).map_err(in_input)?;
                llvm.push((map, discarded));
            }
        }
        wasmtime.sort_by_key(|(text, _)| text.start);
        let llvm = join(llvm)?;
        if let Some(map) = &llvm {
            map.add_layouts(|addresses| {
                // SAFETY: the safepoints are in `memory`.
                unsafe { Layout::at_each(addresses) }.into_iter().map(|layout| Some(layout?.0)).collect()
            });
        }
        Ok(Box::new(Self { wasmtime, llvm, functions: link.function_table() }))
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &StackMap<'_>> {
        self.llvm.iter().chain(self.wasmtime.iter().map(|(_, map)| map))
    }

    #[inline]
    pub(super) fn covering(&self, address: u64) -> Option<&StackMap<'_>> {
        match self.wasmtime.get(self.wasmtime.partition_point(|(text, _)| text.end <= address)) {
            Some((text, map)) if text.start <= address => Some(map),
            _ => self.llvm.as_ref(),
        }
    }
}

/// The section with each function at its own object's code, and the sorted offsets of the functions that have none.
fn contents(section: &MapSection<'_>, read_only: &Range<u64>) -> (Cow<'static, [u8]>, Vec<usize>) {
    let Range { start, end } = section.addresses;
    // SAFETY: the link has written these bytes, and no code of the library has run. Only those that never change
    // stay borrowed.
    let mut bytes =
        Cow::from(unsafe { std::slice::from_raw_parts(start as *const u8, (end - start) as usize) });
    if !read_only.contains(&start) {
        bytes.to_mut();
    }
    let mut discarded = Vec::new();
    for &(offset, own_copy) in &section.overridden {
        match own_copy.zip(bytes.to_mut().get_mut(offset..).and_then(<[u8]>::first_chunk_mut)) {
            Some((address, field)) => *field = address.to_le_bytes(),
            None => discarded.push(offset),
        }
    }
    discarded.sort_unstable();
    (bytes, discarded)
}

fn without(bytes: Cow<'static, [u8]>, discarded: &[usize]) -> Result<StackMap<'static>> {
    StackMap::from_llvm(bytes, 0, |function| discarded.binary_search(&function.section_offset).is_err())
}

/// One map for all the objects, as a system linker would concatenate their sections.
fn join(mut parts: Vec<(StackMap<'static>, Vec<usize>)>) -> Result<Option<StackMap<'static>>> {
    if parts.len() <= 1 {
        return Ok(parts.pop().map(|(map, _)| map));
    }
    let (mut bytes, mut all_discarded) = (Vec::new(), Vec::new());
    for (map, discarded) in parts {
        all_discarded.extend(discarded.iter().map(|offset| bytes.len() + offset));
        bytes.extend_from_slice(map.section());
    }
    without(bytes.into(), &all_discarded).map(Some)
}
