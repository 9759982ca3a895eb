//! Walking a stack.

use std::ffi::c_void;
use std::ops::ControlFlow;

use jitcore_base::error::{Error, Result};
use jitcore_runtime::roots::{Frame, Registers, Slot, Walk};

use super::safepoint::{JitcoreSafepoint, root_kind_constant};
use crate::arguments::{Context, Growable, In, null};
use crate::guard::{ErrorOut, guard};

/// `pc` is where a signal stopped the first frame, and not a return address.
pub const JITCORE_WALK_INTERRUPTED: u32 = 1;
/// A promise about code that has neither unwind information nor a stack map: it has no roots, and it keeps the saved
/// frame pointer and the return address at the top of its frame. If that is not so, the walk may skip a frame.
pub const JITCORE_WALK_TRUST_FRAME_POINTERS: u32 = 2;

/// Where a walk starts and ends. Zero the struct, set `size`, then set what you need.
#[derive(Default)]
#[repr(C)]
pub struct JitcoreWalkOptions {
    /// `sizeof(JitcoreWalkOptions)`.
    pub size: usize,
    /// The walk ends after the frame that holds this address. 0: at the outermost frame.
    pub stack_end: u64,
    /// The address that the first frame's callee returns to. 0: the walk starts at its own caller, and the next three
    /// fields are not read.
    pub pc: u64,
    /// The first frame's stack pointer just before its call. A Wasmtime frame needs only `fp`.
    pub sp: u64,
    /// The first frame's `rbp` or `x29`.
    pub fp: u64,
    /// NULL, or 32 addresses: by DWARF number, where each register will be reloaded from, or 0 if that is not known.
    pub saved_registers: In<[u64; 32]>,
    /// `JITCORE_WALK_` constants.
    pub flags: u32,
}

/// A root of a live frame. For one in a register, the address is where the register is saved.
#[repr(C)]
pub struct JitcoreSlot {
    /// Where it is.
    pub address: *mut c_void,
    /// Where its base is: `address` itself, unless it is derived.
    pub base: *mut c_void,
    /// In bytes: 4 or 8.
    pub width: u32,
    /// A `JITCORE_ROOT_` constant.
    pub kind: u32,
}

/// A frame that a walk has reached.
#[repr(C)]
pub struct JitcoreFrame {
    /// The address that its callee returns to.
    pub pc: u64,
    /// Its stack pointer just before the call.
    pub sp: u64,
    /// `rbp` or `x29`, or 0 if that is not known.
    pub fp: u64,
    /// 32 addresses, as in `JitcoreWalkOptions`.
    pub saved_registers: *const u64,
    /// Its `map` is NULL in host code, and at a call for which a Wasmtime map has nothing live.
    pub safepoint: JitcoreSafepoint,
    /// Every root, derived ones included, each once.
    pub slots: *const JitcoreSlot,
    /// How many there are.
    pub slot_count: usize,
}

/// Reads a root, and may overwrite it. `slot` is borrowed for the call. It must not throw or `longjmp`.
pub type JitcoreRootVisitor = Option<extern "C" fn(context: Context, slot: &JitcoreSlot)>;

/// Returns whether to go on. `frame` and its arrays are borrowed for the call. It must not throw or `longjmp`.
pub type JitcoreFrameVisitor = Option<extern "C" fn(context: Context, frame: &JitcoreFrame) -> bool>;

impl From<Slot> for JitcoreSlot {
    #[inline]
    fn from(Slot { address, base, width, kind }: Slot) -> Self {
        let (address, base) = (address as *mut c_void, base as *mut c_void);
        Self { address, base, width: width.into(), kind: root_kind_constant(kind) }
    }
}

pub(super) fn read(options: &JitcoreWalkOptions) -> Result<Walk> {
    let &JitcoreWalkOptions { stack_end, pc, sp, fp, ref saved_registers, flags, size: _ } = options;
    let mut walk = Walk::new();
    if flags & !(JITCORE_WALK_INTERRUPTED | JITCORE_WALK_TRUST_FRAME_POINTERS) != 0 {
        return Err(Error::argument("options->flags has a flag that this version of jitcore does not know"));
    }
    if pc != 0 {
        let saved_at = saved_registers.optional().copied().unwrap_or_default();
        walk = walk.starting_at(Registers {
            pc,
            sp,
            fp,
            saved_at,
            interrupted: flags & JITCORE_WALK_INTERRUPTED != 0,
        });
    }
    if stack_end != 0 {
        walk = walk.ending_at(stack_end);
    }
    Ok(if flags & JITCORE_WALK_TRUST_FRAME_POINTERS != 0 { walk.trusting_frame_pointers() } else { walk })
}

/// Calls `visitor` once for each reference and alloca on a stack, across libraries, registered code and host frames.
/// The visitor may overwrite the root. Each derived pointer then moves as far as its base did. With NULL `options` it
/// is the whole of the calling thread's stack. No lock is held during the visitor.
///
/// Each frame needs unwind information or a stack map. The stack must stand still, and its code must stay loaded.
/// Returns false at the first frame that cannot be read; only the frames before it have then been visited.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_walk_roots(
    options: Growable<JitcoreWalkOptions>,
    visitor: JitcoreRootVisitor,
    context: Context,
    error: ErrorOut,
) -> bool {
    guard(error, || {
        let visitor = visitor.ok_or_else(|| null("visitor"))?;
        let walk = read(&options.read_or_default("options")?)?;
        // SAFETY: this function's comment asks for a stack that stands still, with its code loaded.
        unsafe { walk.update_roots(|slot| visitor(context, &slot.into())) }?;
        Ok(true)
    })
}

/// Like `jitcore_walk_roots`, but calls `visitor` for each frame, host frames included, and changes nothing itself.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_walk_frames(
    options: Growable<JitcoreWalkOptions>,
    visitor: JitcoreFrameVisitor,
    context: Context,
    error: ErrorOut,
) -> bool {
    let mut is_in_jitcore = true;
    let in_this_frame = &raw const is_in_jitcore as u64;
    guard(error, || {
        let (visitor, options) =
            (visitor.ok_or_else(|| null("visitor"))?, options.read_or_default("options")?);
        is_in_jitcore = options.pc == 0;
        let visit = |frame: &Frame<'_>| {
            let Registers { pc, sp, fp, ref saved_at, .. } = *frame.registers();
            is_in_jitcore &= sp <= in_this_frame;
            if is_in_jitcore {
                return Ok(ControlFlow::Continue(()));
            }
            let slots: smallvec::SmallVec<[JitcoreSlot; 32]> =
                frame.slots()?.iter().map(|&slot| slot.into()).collect();
            let frame = JitcoreFrame {
                pc,
                sp,
                fp,
                saved_registers: saved_at.as_ptr(),
                safepoint: frame.safepoint().copied().map_or(JitcoreSafepoint::NONE, JitcoreSafepoint::of),
                slots: slots.as_ptr(),
                slot_count: slots.len(),
            };
            Ok(if visitor(context, &frame) { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
        };
        // SAFETY: the stack stands still with its code loaded, which every walk asks of the host.
        unsafe { read(&options)?.frames(visit) }?;
        Ok(true)
    })
}
