//! Walking a stack.

use std::ffi::{c_char, c_void};
use std::ops::ControlFlow;

use jitcore_base::error::{Error, Result};
use jitcore_runtime::roots::{Registers, Slot, Walk};

use super::safepoint::{JitcoreSafepoint, root_kind_constant};
use crate::arguments::null;
use crate::guard::guard;

/// `pc` is where a signal stopped the first frame, and not a return address.
pub const JITCORE_WALK_INTERRUPTED: u32 = 1;
/// Code with neither unwind information nor a stack map has no roots, and has a frame record at the top of its frame.
/// If that is not so, the walk may skip a frame.
pub const JITCORE_WALK_TRUST_FRAME_POINTERS: u32 = 2;

/// Where a walk starts and ends. Zero the struct, set `size`, then set what you need.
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
    pub saved_registers: *const u64,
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
pub type JitcoreRootVisitor = Option<unsafe extern "C" fn(context: *mut c_void, slot: *const JitcoreSlot)>;

/// Returns whether to go on. `frame` and its arrays are borrowed for the call. It must not throw or `longjmp`.
pub type JitcoreFrameVisitor =
    Option<unsafe extern "C" fn(context: *mut c_void, frame: *const JitcoreFrame) -> bool>;

impl From<Slot> for JitcoreSlot {
    #[inline]
    fn from(Slot { address, base, width, kind }: Slot) -> Self {
        let (address, base) = (address as *mut c_void, base as *mut c_void);
        Self { address, base, width: width.into(), kind: root_kind_constant(kind) }
    }
}

/// # Safety
/// `options` is null, or points to as many bytes as its `size` says.
pub(super) unsafe fn read(options: *const JitcoreWalkOptions) -> Result<Walk> {
    let mut walk = Walk::new();
    if options.is_null() {
        return Ok(walk);
    }
    // SAFETY: the caller's.
    let options =
        unsafe { (options.cast::<usize>().read() == size_of::<JitcoreWalkOptions>()).then(|| &*options) };
    let &JitcoreWalkOptions { stack_end, pc, sp, fp, saved_registers, flags, .. } =
        options.ok_or_else(|| Error::argument("options->size must be sizeof(JitcoreWalkOptions)"))?;
    if flags & !(JITCORE_WALK_INTERRUPTED | JITCORE_WALK_TRUST_FRAME_POINTERS) != 0 {
        return Err(Error::argument("options->flags has a flag that this version of jitcore does not know"));
    }
    if pc != 0 {
        // SAFETY: the caller's.
        let saved_at = unsafe { saved_registers.cast::<[u64; 32]>().as_ref() }.copied().unwrap_or_default();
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
pub unsafe extern "C" fn jitcore_walk_roots(
    options: *const JitcoreWalkOptions,
    visitor: JitcoreRootVisitor,
    context: *mut c_void,
    error: *mut *mut c_char,
) -> bool {
    // SAFETY: the header's conventions, and the caller's promise about the stack.
    unsafe {
        guard(error, false, || {
            let visitor = visitor.ok_or_else(|| null("visitor"))?;
            read(options)?.update_roots(|slot| visitor(context, &slot.into()))?;
            Ok(true)
        })
    }
}

/// Like `jitcore_walk_roots`, but calls `visitor` for each frame, host frames included, and changes nothing itself.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitcore_walk_frames(
    options: *const JitcoreWalkOptions,
    visitor: JitcoreFrameVisitor,
    context: *mut c_void,
    error: *mut *mut c_char,
) -> bool {
    // SAFETY: as for `jitcore_walk_roots`.
    unsafe {
        let mut is_in_jitcore = true;
        let in_this_frame = &raw const is_in_jitcore as u64;
        guard(error, false, || {
            let (visitor, walk) = (visitor.ok_or_else(|| null("visitor"))?, read(options)?);
            is_in_jitcore = options.as_ref().is_none_or(|options| options.pc == 0);
            walk.frames(|frame| {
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
                    safepoint: frame
                        .safepoint()
                        .copied()
                        .map_or(JitcoreSafepoint::NONE, JitcoreSafepoint::of),
                    slots: slots.as_ptr(),
                    slot_count: slots.len(),
                };
                Ok(if visitor(context, &frame) { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
            })?;
            Ok(true)
        })
    }
}
