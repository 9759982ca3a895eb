//! `JitcoreSafepoint`, and what can be asked of one.

use std::ptr::null;

use jitcore_stackmap::{Place, Record, RootKind, Safepoint, StackMap, llvm};

use super::map::{self, JitcoreStackMap};
use crate::arguments::{Count, In};
use crate::outputs::{Out, OutArray};

/// An entry of a Wasmtime map.
pub const JITCORE_SAFEPOINT_WASMTIME: u32 = 0;
/// An LLVM record. If `jitcore_safepoint_statepoint` fails for it, it is a patchpoint's or a `stackmap` call's.
pub const JITCORE_SAFEPOINT_LLVM: u32 = 1;

/// The `frame_size` of a frame whose size varies.
pub const JITCORE_FRAME_SIZE_VARIABLE: u64 = 0xffff_ffff_ffff_ffff;

/// A place in the code that a map describes. Its map must still be alive when you pass it to a function.
#[repr(C)]
pub struct JitcoreSafepoint {
    /// Borrowed. NULL where a struct has no safepoint to report.
    pub map: *const JitcoreStackMap,
    /// For a call, the return address. For a patchpoint, where it starts.
    pub address: u64,
    /// Wasmtime: from the stack pointer to the frame pointer. LLVM: the function's stack size.
    pub frame_size: u64,
    /// LLVM: the record's id. Otherwise 0.
    pub id: u64,
    /// LLVM: the address of the function. Otherwise 0.
    pub function: u64,
    /// Its number in the map.
    pub index: u32,
    /// A `JITCORE_SAFEPOINT_` constant.
    pub kind: u32,
}

/// A reference to an object, or null.
pub const JITCORE_ROOT_REFERENCE: u32 = 0;
/// A pointer that keeps its distance from its base when the object moves.
pub const JITCORE_ROOT_DERIVED: u32 = 1;
/// The start of an alloca that holds references. LLVM does not record its size.
pub const JITCORE_ROOT_ALLOCA: u32 = 2;

/// Stands in place of a DWARF register number, for the stack pointer of a Wasmtime frame.
pub const JITCORE_REGISTER_SP: u32 = 0xffff;
const _: () = assert!(JITCORE_REGISTER_SP == jitcore_stackmap::STACK_POINTER as u32);

/// Where a root is kept.
#[repr(C)]
pub struct JitcorePlace {
    /// `JITCORE_LOCATION_REGISTER`, or `JITCORE_LOCATION_INDIRECT` for memory at the register plus `offset`.
    pub kind: u32,
    /// A DWARF number, or `JITCORE_REGISTER_SP`.
    pub dwarf_register: u32,
    /// In bytes.
    pub offset: i64,
}

/// One value that a collector must know about, in either format.
#[repr(C)]
pub struct JitcoreRoot {
    /// Where it is.
    pub place: JitcorePlace,
    /// Where its base is: the same place, unless it is derived.
    pub base: JitcorePlace,
    /// In bytes: 4 or 8.
    pub width: u32,
    /// A `JITCORE_ROOT_` constant.
    pub kind: u32,
}

/// The value is in the register.
pub const JITCORE_LOCATION_REGISTER: u32 = 1;
/// The value is the register plus `value`: the address of an alloca.
pub const JITCORE_LOCATION_DIRECT: u32 = 2;
/// The value is stored at the register plus `value`.
pub const JITCORE_LOCATION_INDIRECT: u32 = 3;
/// The value is `value`.
pub const JITCORE_LOCATION_CONSTANT: u32 = 4;
/// The value is `value`, which was fetched from the table of large constants.
pub const JITCORE_LOCATION_CONSTANT_INDEX: u32 = 5;

/// A location or a live-out of an LLVM record.
#[repr(C)]
pub struct JitcoreLocation {
    /// A `JITCORE_LOCATION_` constant.
    pub kind: u32,
    /// In bytes.
    pub size: u16,
    /// A DWARF number.
    pub dwarf_register: u16,
    /// An offset or a constant.
    pub value: i64,
}

/// How a statepoint's locations divide: three constants, the deopt values, (base, derived) pairs, then the allocas.
#[repr(C)]
pub struct JitcoreStatepoint {
    /// LLVM's number for the callee's calling convention.
    pub calling_convention: u32,
    /// Bit 0 marks a GC transition, and bit 1 deopt values that are live only on entry.
    pub flags: u32,
    /// One location each, from location 3 on.
    pub deopt_count: u32,
    /// Two locations each.
    pub pair_count: u32,
    /// One location each.
    pub alloca_count: u32,
}

impl JitcoreSafepoint {
    pub(super) const NONE: Self =
        Self { map: null(), address: 0, frame_size: 0, id: 0, function: 0, index: 0, kind: 0 };

    #[inline]
    pub(super) fn of(Safepoint { map, index, address, record }: Safepoint<'_>) -> Self {
        let (kind, id, function) = match record {
            Record::Wasmtime(_) => (JITCORE_SAFEPOINT_WASMTIME, 0, 0),
            Record::Llvm(record) => {
                (JITCORE_SAFEPOINT_LLVM, record.id(), address.wrapping_sub(record.offset().into()))
            }
        };
        let frame_size = record.frame_size().unwrap_or(JITCORE_FRAME_SIZE_VARIABLE);
        Self { map: map::as_handle(map), address, frame_size, id, function, index: index as u32, kind }
    }

    #[inline(always)]
    pub(super) fn find(map: &StackMap<'_>, address: u64) -> Option<Self> {
        let index = map.position(address)?;
        let Some(frame_size) = map.small_frame_size(index) else { return map.get(index).map(Self::of) };
        let map = std::ptr::from_ref(map).cast();
        let (frame_size, index, kind) = (frame_size.into(), index as u32, JITCORE_SAFEPOINT_WASMTIME);
        Some(Self { map, address, frame_size, index, kind, ..Self::NONE })
    }
}

impl From<Place> for JitcorePlace {
    fn from(place: Place) -> Self {
        let (kind, register, offset) = match place {
            Place::Register(register) => (JITCORE_LOCATION_REGISTER, register, 0),
            Place::Memory { register, offset } => (JITCORE_LOCATION_INDIRECT, register, offset),
        };
        Self { kind, dwarf_register: register.into(), offset }
    }
}

pub fn root_kind_constant(kind: RootKind) -> u32 {
    match kind {
        RootKind::Reference => JITCORE_ROOT_REFERENCE,
        RootKind::Derived => JITCORE_ROOT_DERIVED,
        RootKind::Alloca => JITCORE_ROOT_ALLOCA,
    }
}

impl JitcoreSafepoint {
    #[inline]
    fn record(&self) -> Option<Record<'_>> {
        // SAFETY: `map` is null or from `as_handle`, and C may pass a safepoint only while its map is alive.
        let map = unsafe { self.map.cast::<StackMap<'_>>().as_ref() }?;
        Some(map.get(self.index as usize)?.record)
    }

    fn llvm_record(&self) -> Option<llvm::Record<'_>> {
        match self.record()? {
            Record::Llvm(record) => Some(record),
            Record::Wasmtime(_) => None,
        }
    }

    pub(super) fn roots(&self) -> Option<impl Iterator<Item = JitcoreRoot>> {
        Some(self.record()?.roots().into_iter().map(|root| JitcoreRoot {
            place: root.place.into(),
            base: root.base.into(),
            width: root.width.into(),
            kind: root_kind_constant(root.kind),
        }))
    }

    #[inline]
    pub(super) fn slots(&self, sp: u64) -> Option<impl Iterator<Item = u64>> {
        let Record::Wasmtime(record) = self.record()? else { return None };
        Some(record.slots(sp))
    }
}

/// Lists the safepoint's roots, and returns how many there are. Each place comes once, and
/// a vector gives a root for each lane. The untyped values of a patchpoint or a `stackmap` call are not roots.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_safepoint_roots(
    safepoint: In<JitcoreSafepoint>,
    roots: OutArray<JitcoreRoot>,
    capacity: Count,
) -> usize {
    safepoint.optional().and_then(JitcoreSafepoint::roots).map_or(0, |found| roots.fill(capacity, found))
}

/// The stack pointer of a frame at a Wasmtime safepoint. Returns 0 for any other safepoint.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_safepoint_sp(safepoint: In<JitcoreSafepoint>, fp: u64) -> u64 {
    match safepoint.optional().and_then(JitcoreSafepoint::record) {
        Some(Record::Wasmtime(record)) => record.stack_pointer(fp),
        _ => 0,
    }
}

/// Lists the addresses of a Wasmtime safepoint's 32-bit slots, in ascending order, and
/// returns how many there are. An `sp` of 0 gives their offsets. Returns 0 for any other safepoint.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_safepoint_slots(
    safepoint: In<JitcoreSafepoint>,
    sp: u64,
    slots: OutArray<u64>,
    capacity: Count,
) -> usize {
    safepoint.optional().and_then(|it| it.slots(sp)).map_or(0, |found| slots.fill(capacity, found))
}

/// Lists an LLVM record's locations, and returns how many there are.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_safepoint_locations(
    safepoint: In<JitcoreSafepoint>,
    locations: OutArray<JitcoreLocation>,
    capacity: Count,
) -> usize {
    let convert = |llvm::Location { kind, size, register, value }| JitcoreLocation {
        kind: match kind {
            llvm::LocationKind::Register => JITCORE_LOCATION_REGISTER,
            llvm::LocationKind::Direct => JITCORE_LOCATION_DIRECT,
            llvm::LocationKind::Indirect => JITCORE_LOCATION_INDIRECT,
            llvm::LocationKind::Constant => JITCORE_LOCATION_CONSTANT,
            llvm::LocationKind::ConstantIndex => JITCORE_LOCATION_CONSTANT_INDEX,
        },
        size,
        dwarf_register: register,
        value,
    };
    safepoint
        .optional()
        .and_then(JitcoreSafepoint::llvm_record)
        .map_or(0, |record| locations.fill(capacity, record.locations().iter().map(convert)))
}

/// Lists the registers that are live after a patchpoint, and returns how many there are.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_safepoint_live_outs(
    safepoint: In<JitcoreSafepoint>,
    live_outs: OutArray<JitcoreLocation>,
    capacity: Count,
) -> usize {
    let convert = |llvm::LiveOut { register, size }| JitcoreLocation {
        kind: JITCORE_LOCATION_REGISTER,
        size: size.into(),
        dwarf_register: register,
        value: 0,
    };
    safepoint
        .optional()
        .and_then(JitcoreSafepoint::llvm_record)
        .map_or(0, |record| live_outs.fill(capacity, record.live_outs().map(convert)))
}

/// Stores how an LLVM statepoint's locations divide. Returns false for any other safepoint.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_safepoint_statepoint(
    safepoint: In<JitcoreSafepoint>,
    statepoint: Out<JitcoreStatepoint>,
) -> bool {
    let convert = |parts: llvm::Statepoint<'_>| JitcoreStatepoint {
        calling_convention: parts.calling_convention,
        flags: parts.flags,
        deopt_count: parts.deopt.len() as u32,
        pair_count: parts.pairs().count() as u32,
        alloca_count: parts.allocas.len() as u32,
    };
    statepoint.store_found(
        safepoint
            .optional()
            .and_then(JitcoreSafepoint::llvm_record)
            .and_then(|record| record.statepoint())
            .map(convert),
    )
}
