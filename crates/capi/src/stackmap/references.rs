//! A whole stack's references as one array, for hosts whose callbacks are slow.

use jitcore_base::error::{Error, Result};
use jitcore_base::room::no_memory;
use jitcore_runtime::roots::Slot;
use jitcore_stackmap::RootKind;

use super::walk::{JitcoreWalkOptions, read};
use crate::arguments::{Context, Growable, null};
use crate::guard::{ErrorOut, guard};

/// Given a copy of the references, innermost frame first. To mark, read them; to move, replace them. It must not throw
/// or `longjmp`.
pub type JitcoreReferenceVisitor =
    Option<unsafe extern "C" fn(context: Context, references: *mut u64, count: usize)>;

/// # Safety
/// The walk that gave the slot is still at it.
unsafe fn load(slot: Slot) -> u64 {
    // SAFETY: such a slot is `width` bytes of a live frame.
    unsafe {
        match slot.width {
            4 => (slot.address as *const u32).read_unaligned().into(),
            _ => (slot.address as *const u64).read_unaligned(),
        }
    }
}

/// # Safety
/// The walk that gave the slot is still at it.
unsafe fn replace(slot: Slot, value: u64) {
    // SAFETY: such a slot is `width` bytes of a live frame.
    unsafe {
        match slot.width {
            4 => (slot.address as *mut u32).write_unaligned(value as u32),
            _ => (slot.address as *mut u64).write_unaligned(value),
        }
    }
}

/// Copies, since a register's slot is in the walk's own frames, and goes with them.
#[derive(Default)]
struct Found {
    values: Vec<u64>,
    /// Each with its width.
    originals: Vec<(u64, u8)>,
}

impl Found {
    fn add(&mut self, slot: Slot, load: impl FnOnce() -> u64) -> Result<()> {
        if slot.kind == RootKind::Alloca {
            return Err(Error::argument("a root is an alloca, so the roots must be visited one by one"));
        }
        self.values.try_reserve(1).and(self.originals.try_reserve(1)).map_err(|_| no_memory())?;
        let value = load();
        self.values.push(value);
        self.originals.push((value, slot.width));
        Ok(())
    }
}

/// Like `jitcore_walk_roots`, but calls `visitor` once with every reference, unless there are none. Those that it
/// changes are written back, and derived pointers follow them.
///
/// Returns false, with the stack unchanged, if a frame cannot be read, if a root is an alloca, whose contents only the
/// host knows, or if a new value does not fit its 4-byte slot.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_walk_references(
    options: Growable<JitcoreWalkOptions>,
    visitor: JitcoreReferenceVisitor,
    context: Context,
    error: ErrorOut,
) -> bool {
    guard(error, || {
        let (visitor, walk) =
            (visitor.ok_or_else(|| null("visitor"))?, read(&options.read_or_default("options")?)?);
        let (mut found, mut outcome) = (Found::default(), Ok(()));
        // SAFETY: the stack stands still, as every walk asks of the host, and each slot is read as it is visited.
        unsafe {
            walk.update_roots(|slot| {
                if outcome.is_ok() {
                    outcome = found.add(slot, || load(slot));
                }
            })
        }?;
        outcome?;
        let Found { mut values, originals } = found;
        if !values.is_empty() {
            // SAFETY: the visitor is told how many references there are.
            unsafe { visitor(context, values.as_mut_ptr(), values.len()) };
        }
        let mut pairs = originals.iter().zip(&values);
        if let Some((_, value)) = pairs.clone().find(|&(&(_, width), value)| width == 4 && value >> 32 != 0) {
            return Err(Error::argument(format_args!("{value:#x} does not fit a root of 4 bytes")));
        }
        if pairs.any(|((original, _), value)| original != value) {
            // The stack stood still, so a second walk meets the same roots, and moves the derived pointers.
            let mut values = values.into_iter();
            // SAFETY: the stack still stands, and each slot is written as it is visited.
            unsafe {
                walk.update_roots(|slot| values.next().into_iter().for_each(|value| replace(slot, value)))
            }?;
        }
        Ok(true)
    })
}
