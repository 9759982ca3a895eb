//! What a walk needs to know about one return address: its safepoint, and how to reach the caller.

use jitcore_stackmap::llvm::Statepoint;
use jitcore_stackmap::{Format, Record, Safepoint, StackMap};

use super::listed::{self, Listed, ReadStubEntry, STUB_ROUTINE};
use super::locate;
use crate::unwind::{Cause, Layout, LiveStack, Recipe};

const NEEDS_UWTABLE: Cause = "it has no unwind information; give its function `uwtable`";

pub struct Site {
    /// Its lifetime is that of the frame.
    pub safepoint: Option<Safepoint<'static>>,
    pub listed: Option<Listed<'static>>,
    pub step: Step,
}

#[allow(clippy::large_enum_variant, reason = "a walk allocates nothing")]
pub enum Step {
    Layout(Layout),
    Unwind(Recipe),
    FramePointer,
    StackSize(u64),
    Stub(ReadStubEntry),
}

impl Site {
    #[inline(always)]
    fn with_layout(safepoint: Safepoint<'static>) -> Option<Self> {
        Some(Self {
            step: Step::Layout(Layout(safepoint.map.layout(safepoint.index)?)),
            safepoint: Some(safepoint),
            listed: None,
        })
    }

    pub fn find(
        stack: LiveStack,
        pc: u64,
        interrupted: bool,
        trusts_frame_pointers: bool,
    ) -> Result<Self, Cause> {
        // A call may be the last instruction of its function.
        let inside = if interrupted { pc } else { pc - 1 };
        let map = locate::with_map(inside, pc, |map| std::ptr::from_ref(map).cast::<StackMap<'static>>());
        let map = map.map(|map| stack.borrow(map));
        let safepoint = map.filter(|_| !interrupted).and_then(|map| map.find(pc));
        if matches!(safepoint, Some(Safepoint { record: Record::Llvm(record), .. }) if record.has_overflowed())
        {
            return Err("LLVM left its record empty, since it has over 65,535 locations");
        }
        if let Some(site) = safepoint.and_then(Self::with_layout) {
            return Ok(site);
        }
        let recipe = Recipe::find(stack, inside)?;
        if let Some((recipe, &(routine, read))) = recipe.as_ref().zip(STUB_ROUTINE.get())
            && recipe.function.start == routine
        {
            // The routine has no frame at first, and is between safepoints throughout.
            let site = Self { safepoint: None, listed: None, step: Step::Stub(read) };
            return if interrupted { Err("a signal stopped it in a stub") } else { Ok(site) };
        }
        let statepoint = safepoint.filter(|safepoint| statepoint_of(safepoint).is_some());
        let is_wasmtime = map.is_some_and(|map| map.format() == Format::Wasmtime);

        let has_statepoints = map
            .zip(recipe.as_ref())
            .is_some_and(|(map, recipe)| map.has_statepoints_in(recipe.function.clone()));
        if interrupted && (is_wasmtime || has_statepoints) {
            return Err("a signal stopped it between safepoints");
        }
        if has_statepoints && statepoint.is_none() {
            return Err(
                "its function has statepoints, and this call is not one; a gc-leaf-function must not collect",
            );
        }
        let step = match (recipe, statepoint) {
            (Some(recipe), _) => Step::Unwind(recipe),
            (None, Some(statepoint)) => {
                step_without_unwind_information(stack, &statepoint).ok_or(NEEDS_UWTABLE)?
            }
            (None, None) if is_wasmtime || map.is_none() && trusts_frame_pointers && !interrupted => {
                Step::FramePointer
            }
            (None, _) if map.is_some() => return Err(NEEDS_UWTABLE),
            (None, _) => return Err("its code has neither unwind information nor a stack map"),
        };
        if let (Step::Unwind(recipe), Some(statepoint)) = (&step, statepoint) {
            statepoint.map.keep_layout(statepoint.index, Layout::of(recipe).map(|layout| layout.0));
        }
        Ok(Self { safepoint, listed: listed::roots_at(stack, pc, interrupted)?, step })
    }
}

fn statepoint_of<'a>(safepoint: &Safepoint<'a>) -> Option<Statepoint<'a>> {
    if let Record::Llvm(record) = safepoint.record { record.statepoint() } else { None }
}

#[cfg(target_arch = "x86_64")]
fn step_without_unwind_information(stack: LiveStack, statepoint: &Safepoint<'_>) -> Option<Step> {
    use crate::unwind::prologue;

    /// `tailcc` and `swifttailcc`.
    const CALLEE_POPS: [u32; 2] = [18, 20];

    let Record::Llvm(record) = statepoint.record else { return None };
    let start = statepoint.address - u64::from(record.offset());
    let callee_pops = |offset: usize| {
        let call = statepoint.map.find(start + offset as u64).as_ref().and_then(statepoint_of);
        call.is_some_and(|call| CALLEE_POPS.contains(&call.calling_convention))
    };
    let code = stack.borrow(std::ptr::slice_from_raw_parts(start as *const u8, record.offset() as usize));
    let stack_size = record.function().stack_size;
    prologue::recipe(code, stack_size, callee_pops).map(Step::Unwind).or_else(|| {
        // A host's block may run in a frame that another block made.
        prologue::is_absent(code).then_some(stack_size.map_or(Step::FramePointer, Step::StackSize))
    })
}

/// LLVM's frame record need not be at the top, so a frame of variable size does not give the caller's stack pointer.
#[cfg(target_arch = "aarch64")]
fn step_without_unwind_information(_: LiveStack, statepoint: &Safepoint<'_>) -> Option<Step> {
    statepoint.record.frame_size().map(Step::StackSize)
}

const REMEMBERED: usize = 16;

/// A deep stack repeats a few return addresses, so a walk remembers the last ones that it had to work out.
pub struct RecentSites {
    pcs: [u64; REMEMBERED],
    sites: [Option<Site>; REMEMBERED],
    newest: usize,
}

impl RecentSites {
    #[inline]
    pub fn new() -> Self {
        Self { pcs: [0; REMEMBERED], sites: [const { None }; REMEMBERED], newest: 0 }
    }

    #[inline]
    pub fn find(
        &mut self,
        stack: LiveStack,
        pc: u64,
        interrupted: bool,
        trusts_frame_pointers: bool,
    ) -> Result<&Site, Cause> {
        let place = self.pcs.iter().position(|&known| known == pc && !interrupted).unwrap_or_else(|| {
            self.newest = (self.newest + 1) % REMEMBERED;
            self.pcs[self.newest] = if interrupted { 0 } else { pc };
            self.sites[self.newest] = None;
            self.newest
        });
        Ok(match &mut self.sites[place] {
            Some(site) => site,
            empty => empty.insert(Site::find(stack, pc, interrupted, trusts_frame_pointers)?),
        })
    }
}
