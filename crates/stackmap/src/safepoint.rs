//! One safepoint, in either format.

use super::root::{self, Roots};
use super::{StackMap, llvm, wasmtime};

/// A place in the code that a [`StackMap`] describes.
#[derive(Clone, Copy, Debug)]
pub struct Safepoint<'a> {
    /// The map that it is in.
    pub map: &'a StackMap<'a>,
    /// Its number in the map, which is sorted by address.
    pub index: usize,
    /// For a call, the return address.
    pub address: u64,
    /// What the section says.
    pub record: Record<'a>,
}

/// A safepoint as its format has it.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "the variants are the formats")]
pub enum Record<'a> {
    Wasmtime(wasmtime::Record<'a>),
    Llvm(llvm::Record<'a>),
}

impl Record<'_> {
    /// In bytes. `None` for a frame of variable size.
    #[inline]
    pub fn frame_size(&self) -> Option<u64> {
        match self {
            Self::Wasmtime(record) => Some(record.frame_size().into()),
            Self::Llvm(record) => record.function().stack_size,
        }
    }

    /// What a collector must visit. The values of a patchpoint or a `stackmap` call have no types, and are not roots.
    pub fn roots(&self) -> Roots {
        let mut roots = Roots::new();
        self.list_roots(&mut roots);
        roots
    }

    /// Fills an empty list.
    #[inline]
    #[doc(hidden)]
    pub fn list_roots(&self, roots: &mut Roots) {
        match *self {
            Self::Wasmtime(record) => root::of_bitmap(record, roots),
            Self::Llvm(record) => {
                record.statepoint().into_iter().for_each(|parts| root::of_statepoint(parts, roots))
            }
        }
    }
}
