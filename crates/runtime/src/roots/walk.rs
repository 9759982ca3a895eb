//! Going up a stack.

use std::ops::ControlFlow;

use jitcore_base::error::Result;
use jitcore_stackmap::{Record, Safepoint};

use super::frame::{Frame, Slot, unreadable};
use super::listed::StubEntry;
use super::site::{RecentSites, Site, Step};
use super::stack;
use crate::unwind::{Cause, LiveStack, Registers};

const UNKNOWN_STUB: Cause = "it is a stub's, which may have been jumped to; say how the stub is entered";

/// A walk from an inner frame outwards, through linked, host-placed and host code.
///
/// Each frame needs unwind information or a stack map. One that cannot be read ends the walk with an error.
#[derive(Clone, Copy, Debug, Default)]
pub struct Walk {
    start: Option<Registers>,
    stack_end: Option<u64>,
    trusts_frame_pointers: bool,
}

impl Walk {
    /// A walk over the whole of the calling thread's stack.
    pub fn new() -> Self {
        Self::default()
    }

    /// Starts at another frame, such as one of a stopped thread or fiber.
    pub fn starting_at(self, frame: Registers) -> Self {
        Self { start: Some(frame), ..self }
    }

    /// Ends after the frame that holds `address`, such as a local variable of the function that entered managed code.
    pub fn ending_at(self, address: u64) -> Self {
        Self { stack_end: Some(address), ..self }
    }

    /// Takes code with neither unwind information nor a stack map to have no roots, and a frame record at the top
    /// of its frame. If it has none, the walk may skip a frame.
    pub fn trusting_frame_pointers(self) -> Self {
        Self { trusts_frame_pointers: true, ..self }
    }

    /// Calls `visit` for each root that is not derived, in every frame. See [`Frame::update_roots`].
    ///
    /// # Errors
    /// At the first frame that cannot be read.
    ///
    /// # Safety
    /// As for [`frames`](Self::frames).
    pub unsafe fn update_roots(&self, mut visit: impl FnMut(Slot)) -> Result<()> {
        // SAFETY: both functions have one contract.
        unsafe { self.frames(|frame| frame.update_roots(&mut visit).map(ControlFlow::Continue)) }
    }

    /// Calls `visit` for each frame, innermost first, with no lock held.
    ///
    /// # Errors
    /// At the first frame that cannot be read, or for which `visit` fails.
    ///
    /// # Safety
    /// The stack stands still, and its code and their maps stay. The maps and the start are true to it.
    pub unsafe fn frames(&self, mut visit: impl FnMut(&Frame<'_>) -> Result<ControlFlow<()>>) -> Result<()> {
        // SAFETY: this function's contract is the proof's, and a frame does not outlive its visit.
        let stack = unsafe { LiveStack::assume() };
        let mut run = |start| self.run(stack, start, &mut visit);
        match self.start {
            Some(start) => run(start),
            None => Registers::with_current(run),
        }
    }

    fn run(
        &self,
        stack: LiveStack,
        mut registers: Registers,
        visit: &mut dyn FnMut(&Frame<'_>) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let mut recent = RecentSites::new();
        while registers.pc != 0 || registers.interrupted {
            let Registers { pc, sp, interrupted, .. } = registers;
            let unreadable = |cause| unreadable(pc, cause);
            let site = recent.find(stack, pc, interrupted, self.trusts_frame_pointers).map_err(unreadable)?;
            let (mut listed, mut return_address) = (site.listed, None);
            if let Step::Stub(read) = site.step {
                // SAFETY: the routine's frame is live, and its callees' unwind rules have given its frame pointer.
                let entry: StubEntry =
                    unsafe { read(registers.fp) }.ok_or_else(|| unreadable(UNKNOWN_STUB))?;
                (registers, listed, return_address) =
                    (entry.registers, Some(entry.roots), entry.return_address);
            }
            let is_last = return_address.is_none() && self.check(site, &registers).map_err(unreadable)?;
            let frame = Frame { stack, registers: &registers, safepoint: site.safepoint.as_ref(), listed };
            if visit(&frame)?.is_break() || is_last {
                break;
            }
            match site.step {
                Step::Layout(layout) => layout.step(stack, &mut registers),
                Step::Unwind(ref recipe) => recipe.step(stack, &mut registers),
                Step::StackSize(size) => stack::step_by_size(stack, &mut registers, size),
                Step::FramePointer => stack::step_by_frame_pointer(stack, &mut registers),
                Step::Stub(_) => stack::step_from_stub(stack, &mut registers, return_address),
            }
            .map_err(unreadable)?;

            if registers.pc == 0 || matches!(&site.step, Step::Unwind(recipe) if recipe.may_switch_stacks()) {
                continue;
            }
            if registers.sp < sp + u64::from(!interrupted) {
                return Err(unreadable("its caller's frame is not above it, so the stack is damaged"));
            }
            if self.stack_end.is_some_and(|end| (sp..registers.sp).contains(&end)) {
                break;
            }
        }
        Ok(())
    }

    /// Checks the frame pointer, if the roots or the step depend on it. Tells whether that shows the walk to end here.
    #[inline]
    fn check(&self, site: &Site, registers: &Registers) -> Result<bool, Cause> {
        let frame_size = match (&site.safepoint, &site.step) {
            (Some(Safepoint { record: Record::Wasmtime(record), .. }), _) => record.frame_size().into(),
            (_, Step::FramePointer | Step::Stub(_)) => 0,
            _ => return Ok(false),
        };
        stack::check_frame_pointer(registers, frame_size, self.stack_end)
    }
}
