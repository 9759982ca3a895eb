//! The third phase: sizes, and the window in which the library must lie.

mod detours;
mod islands;
mod sieve;

use std::ops::Range;

use jitcore_base::error::{Error, Result};
use jitcore_base::limits;

pub use self::detours::Detours;
use super::bind::{Bound, Environment};
use super::parts::{ByPart, Part};
use crate::arch::{Arch, Extent, LOW_LIMIT, Needs};

/// Left at each end of a window for addends.
const ADDEND_MARGIN: u64 = 16 << 20;
/// A narrower window is unlikely to have room.
const NARROWEST_WINDOW: u64 = 512 << 20;

/// What memory a link needs.
#[derive(Clone)]
pub struct Layout {
    /// Every relocation reaches if all of the library lies in here.
    pub window: Range<u64>,
    /// Code and read-only data.
    pub code: Extent,
    /// How many bytes at its start may hold instructions.
    pub instructions: u64,
    pub data: Extent,
    /// The data from this offset on must be zero; the linker does not write it.
    pub zero_from: u64,
    pub thread_block: Extent,
    /// At least the number of frames.
    pub frames: usize,
}

/// A link that knows its sizes, and waits for addresses.
pub struct LaidOut<'a, A> {
    pub(super) bound: Bound<'a, A>,
    /// Each part's offset in its segment.
    pub(super) offsets: ByPart<u64>,
    pub(super) detours: Option<Box<Detours>>,
    pub(super) layout: Layout,
}

impl<'a, A: Arch> LaidOut<'a, A> {
    /// The window is narrowed to reach outside data directly. Where that cannot be, those accesses are rewritten.
    ///
    /// The constants and the variables start at a multiple of `part_align`. Given the page size, they share no page
    /// with the code, as in a program.
    #[inline(always)]
    pub fn new(bound: Bound<'a, A>, environment: &impl Environment, part_align: u64) -> Result<Self> {
        for part in [Part::ReadOnly, Part::Data] {
            bound.objects.parts[part].align = bound.objects.parts[part].align.max(part_align);
        }
        Self::with_window(bound, environment, true)
    }

    /// For when the window has no room: rewrites every direct access to outside data instead.
    #[cold]
    pub fn away_from_outside_data(self, environment: &impl Environment) -> Result<Self> {
        Self::with_window(self.bound, environment, false)
    }

    #[inline]
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    #[inline(always)]
    fn with_window(mut bound: Bound<'a, A>, environment: &impl Environment, stay_near: bool) -> Result<Self> {
        let mut window = 0..if bound.objects.needs_low { LOW_LIMIT - ADDEND_MARGIN } else { u64::MAX };
        let any_far = !bound.linkage.near.is_empty() && narrow(&mut bound, &mut window, stay_near);
        let mut detours = None;
        if any_far
            || bound.linkage.rewrites_thread_access
            || !detours::short_kinds::<A>(bound.objects).is_empty()
        {
            detours = Some(Detours::plan(&mut bound, environment)?);
        }

        let (parts, mut offsets) = (&bound.objects.parts, ByPart::all(0));
        let mut segment = |index: usize| {
            let mut segment = Extent::EMPTY;
            Part::SEGMENTS[index].iter().for_each(|&part| offsets[part] = segment.append(parts[part]));
            segment
        };
        let (mut code, data, thread_block) = (segment(0), segment(1), segment(2));
        // The zero that ends `.eh_frame`.
        code.append(Extent { size: 4, align: 1 });
        Error::check_limit("the size of the code and read-only data", code.size, limits::CODE_BYTES)?;
        Error::check_limit("the size of the writable data", data.size, limits::DATA_BYTES)?;
        Error::check_limit(
            "the size of the thread-local data",
            thread_block.size,
            limits::THREAD_LOCAL_BYTES,
        )?;
        Error::check_limit(
            "the alignment of the thread-local data",
            thread_block.align,
            limits::THREAD_LOCAL_ALIGNMENT,
        )?;
        let (zero_from, instructions) = (offsets[Part::Bss], offsets[Part::ReadOnly]);
        let layout = Layout {
            window,
            code,
            instructions,
            data,
            zero_from,
            thread_block,
            frames: bound.objects.frame_bound,
        };
        Ok(Self { bound, offsets, detours, layout })
    }
}

/// Marks the symbols that stay out of reach, and tells whether there are any.
fn narrow<A: Arch>(bound: &mut Bound<'_, A>, window: &mut Range<u64>, stay_near: bool) -> bool {
    let reach = A::NEAR_REACH - ADDEND_MARGIN;
    let mut any_far = false;
    for &(id, address) in &bound.linkage.near {
        let needs = &mut bound.symbols.bindings[id as usize].needs;
        let mut is_far = needs.contains(Needs::LOW) && address >= LOW_LIMIT;
        if needs.contains(Needs::NEAR) {
            let both = window.start.max(address.saturating_sub(reach))
                ..window.end.min(address.saturating_add(reach));
            if stay_near && both.end.saturating_sub(both.start) >= NARROWEST_WINDOW {
                *window = both;
            } else {
                is_far = true;
            }
        }
        needs.set(Needs::FAR, is_far);
        any_far |= is_far;
    }
    any_far
}
