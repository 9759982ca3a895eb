//! What a walk needs to know about one return address: its safepoint, and how to reach the caller.

use super::locate;
use crate::stackmap::shortcuts::Shortcut;
use crate::stackmap::unwind::{Cause, Layout, Recipe, cpu};
use crate::stackmap::{Format, Record, Safepoint, StackMap};

pub struct Site {
    /// Its lifetime is that of the frame.
    pub safepoint: Option<Safepoint<'static>>,
    pub step: Step,
}

#[allow(clippy::large_enum_variant, reason = "a walk allocates nothing")]
pub enum Step {
    Layout(Layout),
    Unwind(Recipe),
    FramePointer,
    StackSize(u64),
}

impl Site {
    /// The quick way, for most statepoints of linked code.
    ///
    /// # Safety
    /// As for `find`.
    #[inline(always)]
    pub unsafe fn by_shortcut(return_address: u64) -> Option<Self> {
        let shortcut = Shortcut::find(return_address)?;
        // SAFETY: the caller's.
        Self::with_layout(unsafe { &*shortcut.map() }.get(shortcut.index())?)
    }

    #[inline(always)]
    fn with_layout(safepoint: Safepoint<'static>) -> Option<Self> {
        Some(Self { step: Step::Layout(safepoint.map.layout(safepoint.index)?), safepoint: Some(safepoint) })
    }

    /// # Safety
    /// The code at `pc` and its map stay for as long as the result is used.
    pub unsafe fn find(pc: u64, interrupted: bool, trusts_frame_pointers: bool) -> Result<Self, Cause> {
        // A call may be the last instruction of its function.
        let inside = if interrupted { pc } else { pc - 1 };
        let map = locate::with_map(inside, |map| std::ptr::from_ref(map).cast::<StackMap<'static>>());
        // SAFETY: the caller's.
        let map = map.map(|map| unsafe { &*map });
        let safepoint = map.filter(|_| !interrupted).and_then(|map| map.find(pc));
        if let Some(site) = safepoint.and_then(Self::with_layout) {
            return Ok(site);
        }
        // SAFETY: the caller's.
        let recipe = unsafe { Recipe::find(inside) }?;
        let statepoint = safepoint.and_then(|safepoint| match safepoint.record {
            Record::Llvm(record) => record.statepoint().map(|_| record),
            Record::Wasmtime(_) => None,
        });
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
        let step = match (recipe, statepoint.map(|record| record.function().stack_size)) {
            (Some(recipe), _) => Step::Unwind(recipe),
            (None, Some(Some(stack_size))) => Step::StackSize(stack_size),
            // On AArch64, LLVM's frame record need not be at the top, so it does not give the caller's stack pointer.
            (None, Some(None)) if cpu::CALL_PUSHES != 0 => Step::FramePointer,
            (None, None) if is_wasmtime || map.is_none() && trusts_frame_pointers && !interrupted => {
                Step::FramePointer
            }
            (None, _) if map.is_some() => {
                return Err("it has no unwind information; give its function `uwtable`");
            }
            (None, _) => return Err("its code has neither unwind information nor a stack map"),
        };
        Ok(Self { safepoint, step })
    }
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

    /// # Safety
    /// As for [`Site::find`].
    #[inline]
    pub unsafe fn find(
        &mut self,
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
            // SAFETY: the caller's.
            empty => empty.insert(unsafe { Site::find(pc, interrupted, trusts_frame_pointers) }?),
        })
    }
}
