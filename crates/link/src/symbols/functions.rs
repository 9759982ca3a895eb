//! Finding the function that an address is in.

use jitcore_base::sort::Arrange;

use std::ffi::CStr;

/// Functions by address, local ones included.
#[derive(Default)]
pub struct FunctionTable {
    /// The address, the size, and where the name starts.
    functions: Vec<(u64, u64, usize)>,
    names: Vec<u8>,
}

/// The function that an address is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FunctionSymbol<'a> {
    /// The name as the linker spells it.
    pub name: &'a CStr,
    /// Where it starts.
    pub address: u64,
    /// In bytes.
    pub size: u64,
}

/// A function of unknown size holds only its first byte.
#[inline]
pub(super) fn holds(start: u64, size: u64, address: u64) -> bool {
    address.wrapping_sub(start) < size.max(1)
}

impl FunctionTable {
    /// Adds one object's functions: each an address, a size, and an offset in its string table, `names`.
    pub fn add(&mut self, names: &[u8], functions: impl Iterator<Item = (u64, u64, u32)>) {
        let start = self.names.len();
        self.names.extend_from_slice(names);
        self.functions.extend(functions.map(|(address, size, name)| (address, size, start + name as usize)));
    }

    pub fn sorted(mut self) -> Self {
        // Stable, so that a global name, which comes after the local ones, is the one found.
        self.functions.arrange_by(|&(address, size, _)| (address, size));
        self
    }

    pub fn at(&self, inside: u64) -> Option<FunctionSymbol<'_>> {
        let started = &self.functions[..self.functions.partition_point(|function| function.0 <= inside)];
        let &(address, size, name) = started.last().filter(|last| holds(last.0, last.1, inside))?;
        Some(FunctionSymbol {
            name: CStr::from_bytes_until_nul(self.names.get(name..)?).ok()?,
            address,
            size,
        })
    }
}
