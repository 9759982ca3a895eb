//! Each shard's heaps, and the little free memory that it keeps so that a warm link makes no system call.

use std::io;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;

use jitcore_platform::fork::{self, Lock, Padded, SHARDS};
use jitcore_platform::shared_pages::Backing;

use super::heap::{self, Heap};
use super::region::{Capacity, Region};
use super::region_list::PoolRegion;
use super::{Area, CHUNK};

/// When a shard's use falls this far below its peak, it returns its empty pages.
const RESERVE_BYTES: usize = 4 * CHUNK;
/// It does so again each time its use has fallen this much further.
const DISCARD_STEP: usize = CHUNK / 2;
/// A shard keeps its newest idle spans: two libraries' code and data, and up to twice as many within `RESERVE_BYTES`.
const RESERVE_SPANS: usize = 4;
/// A span above this size is never kept, nor more than twice as much in all.
pub const LARGEST_KEPT: usize = 64 * CHUNK;
/// An unwind table takes memory for all the addresses below its region's last live code. So that small libraries stay
/// close together, large code gets only this many chunks of their regions, and otherwise has regions of its own.
const CHUNKS_FOR_RUNS: usize = 8;

static POOL: [Padded<Lock<Shard>>; SHARDS] = [const {
    Padded(Lock::new(Shard { arenas: Vec::new(), reserve: Vec::new(), below_peak: 0, has_discarded: false }))
}; SHARDS];

struct Shard {
    /// Oldest region first.
    arenas: Vec<Arena>,
    /// Spans that have fallen idle, oldest first. Some may be in use again.
    reserve: Vec<SpanId>,
    /// Bytes freed and not reused, in allocations of up to a chunk.
    below_peak: usize,
    /// Whether it is still giving memory back. While it is, it keeps no idle span.
    has_discarded: bool,
}

/// A shard's share of a region. Dropping it may unload the region, so that waits until the shard is unlocked.
struct Arena {
    region: Arc<PoolRegion>,
    heaps: [Heap; 2],
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct SpanId {
    region_serial: usize,
    area: Area,
    first_chunk: usize,
}

/// A block in each area of one region. A block of size 0 takes no memory.
pub struct Blocks {
    region: NonNull<PoolRegion>,
    pub code: Range<usize>,
    pub data: Range<usize>,
    shard: u8,
    /// Whether each block is fresh from the system.
    pub untouched: [bool; 2],
}

// SAFETY: the pointer stands for a shared reference to a region, which any thread may use.
unsafe impl Send for Blocks {}
// SAFETY: the region is `Sync`, and the other fields are plain values.
unsafe impl Sync for Blocks {}

impl Blocks {
    #[inline]
    pub fn region(&self) -> &Region {
        // SAFETY: the shard keeps the region while it has a span there, as it does until the code is freed.
        unsafe { self.region.as_ref() }
    }
}

struct Request<'a> {
    window: &'a Range<u64>,
    capacity: Capacity,
    code_size: usize,
    data_size: usize,
    /// Whether large code keeps out of small code's way.
    keeps_apart: bool,
}

impl Request<'_> {
    /// The number of the first chunk in `region` where the code may not go.
    #[inline]
    fn chunk_limit(&self, region: &PoolRegion) -> usize {
        match (self.code_size > heap::LARGEST_SLOT, region.is_for_runs) {
            _ if !region.serves(self.window, self.capacity) => 0,
            (true, false) if self.keeps_apart => CHUNKS_FOR_RUNS,
            (false, true) if self.keeps_apart => 0,
            _ => usize::MAX,
        }
    }
}

/// Returns all idle memory to the system, and the regions that have no other. Calls the dynamic loader.
pub fn release_reserve() {
    for shard in &POOL {
        let mut shard = shard.0.lock();
        shard.trim(0);
        let emptied = shard.remove_empty_arenas();
        drop(shard);
        drop(emptied);
    }
}

/// `code_size` is not 0. `None` means that `window` has no room.
#[inline]
pub fn allocate(
    window: &Range<u64>,
    backing: Backing,
    code_size: usize,
    data_size: usize,
) -> io::Result<Option<Blocks>> {
    let (shard, capacity) = (fork::shard(), Capacity::holding(code_size, data_size, backing));
    let request = Request { window, capacity, code_size, data_size, keeps_apart: true };
    if let Ok(Some(blocks)) = POOL[shard].0.lock().allocate(shard, &request) {
        return Ok(Some(blocks));
    }
    allocate_in_another_region(shard, request)
}

#[cold]
fn allocate_in_another_region(shard: usize, mut request: Request<'_>) -> io::Result<Option<Blocks>> {
    let join = |region: Arc<PoolRegion>, request: &Request<'_>| {
        let mut guard = POOL[shard].0.lock();
        guard.join(&region);
        let (blocks, emptied) = (guard.allocate(shard, request), guard.remove_empty_arenas());
        drop(guard);
        drop(emptied);
        blocks
    };
    let search = |request: &Request<'_>| {
        for region in PoolRegion::all().into_iter().filter(|region| request.chunk_limit(region) != 0) {
            if let Some(blocks) = join(region, request)? {
                return Ok(Some(blocks));
            }
        }
        let is_for_runs = request.code_size > heap::LARGEST_SLOT;
        while let Some(region) = PoolRegion::create(request.window, request.capacity, is_for_runs)? {
            if let Some(blocks) = join(region, request)? {
                return Ok(Some(blocks));
            }
        }
        Ok(None)
    };
    if let Ok(Some(blocks)) = search(&request) {
        return Ok(Some(blocks));
    }
    // What is kept for speed or for density must not be why a link fails.
    release_reserve();
    request.keeps_apart = false;
    search(&request)
}

/// Unless `keeps_code`, the code has a span to itself, which goes back to the system. May call the dynamic loader.
///
/// # Safety
/// The blocks are no longer in use, are freed once, and are not asked for their region again.
#[inline]
pub unsafe fn free(blocks: &Blocks, keeps_code: bool) {
    let mut shard = POOL[usize::from(blocks.shard)].0.lock();
    let arena = shard.arenas.iter().position(|arena| Arc::as_ptr(&arena.region) == blocks.region.as_ptr());
    let arena = arena.expect("the shard keeps the regions that it has blocks in");
    let has_grown = shard.free(arena, Area::Code, &blocks.code) | shard.free(arena, Area::Data, &blocks.data);
    shard.below_peak += shard.weight(blocks.code.len(), blocks.data.len());
    if has_grown || !keeps_code || shard.below_peak > RESERVE_BYTES {
        let emptied = shard.shrink(if keeps_code { RESERVE_SPANS } else { 0 });
        drop(shard);
        drop(emptied);
    }
}

impl Shard {
    /// Whether it is between two discards. That ends when it takes fresh memory, so a loop becomes warm again.
    #[inline]
    fn is_shrinking(&self) -> bool {
        self.below_peak >= RESERVE_BYTES - DISCARD_STEP
    }

    /// What a library counts for in `below_peak`. Blocks above a chunk have spans to themselves, which the reserve
    /// accounts for. Between discards the smallest counts as a page, since freeing it can empty one.
    #[inline]
    fn weight(&self, code_size: usize, data_size: usize) -> usize {
        let counted = |size: usize| if size <= CHUNK { size } else { 0 };
        let least = if self.is_shrinking() { 4 << 10 } else { 0 };
        (counted(code_size) + counted(data_size)).max(least)
    }

    #[inline]
    fn allocate(&mut self, shard: usize, request: &Request<'_>) -> io::Result<Option<Blocks>> {
        let Request { code_size, data_size, .. } = *request;
        for index in 0..self.arenas.len() {
            let arena = &mut self.arenas[index];
            let limit = request.chunk_limit(&arena.region);
            if limit == 0 {
                continue;
            }
            let Some((code, fresh_code)) = arena.allocate(Area::Code, code_size, limit)? else { continue };
            let data = arena.allocate(Area::Data, data_size, usize::MAX);
            if let Ok(Some((data, fresh_data))) = data {
                let in_slab = code_size <= heap::LARGEST_SLOT;
                arena.region.owners.describe(code.start, heap::rounded(code_size), in_slab);
                let (region, untouched) = (NonNull::from(&*arena.region), [fresh_code, fresh_data]);
                let rest = self.below_peak.saturating_sub(self.weight(code_size, data_size));
                self.below_peak = if fresh_code || fresh_data { 0 } else { rest };
                return Ok(Some(Blocks { region, code, data, shard: shard as u8, untouched }));
            }
            self.free(index, Area::Code, &code);
            data?;
        }
        Ok(None)
    }

    /// Tells whether the reserve has grown.
    #[inline]
    fn free(&mut self, arena: usize, area: Area, block: &Range<usize>) -> bool {
        let Arena { region, heaps } = &mut self.arenas[arena];
        let offset = block.start - region.area(area).start;
        if block.is_empty() || !heaps[area as usize].free(offset, block.len()) {
            return false;
        }
        let span = SpanId { region_serial: region.serial, area, first_chunk: offset / CHUNK };
        let is_new = !self.reserve.contains(&span);
        if is_new {
            self.reserve.push(span);
        }
        is_new
    }

    fn join(&mut self, region: &Arc<PoolRegion>) {
        if let Err(index) = self.arenas.binary_search_by_key(&region.serial, |arena| arena.region.serial) {
            self.arenas.insert(index, Arena { region: region.clone(), heaps: [Heap::new(), Heap::new()] });
        }
    }

    fn remove_empty_arenas(&mut self) -> Vec<Arena> {
        self.arenas
            .extract_if(.., |arena| arena.heaps.iter().all(|heap| heap.spans().next().is_none()))
            .collect()
    }

    #[cold]
    fn shrink(&mut self, spans: usize) -> Vec<Arena> {
        self.has_discarded = self.below_peak > RESERVE_BYTES || (self.has_discarded && self.is_shrinking());
        // An idle span would keep its region's unwind table as far as its own address.
        self.trim(if self.has_discarded { 0 } else { spans });
        if self.below_peak > RESERVE_BYTES {
            self.below_peak = RESERVE_BYTES - DISCARD_STEP;
            self.arenas.iter_mut().for_each(Arena::discard_unused);
        }
        self.remove_empty_arenas()
    }

    /// Releases all but the newest idle spans, as `RESERVE_SPANS` describes.
    fn trim(&mut self, spans: usize) {
        let (mut spans_kept, mut bytes_kept, mut low_kept) = (0, 0, Vec::new());
        for index in (0..self.reserve.len()).rev() {
            let SpanId { region_serial, area, first_chunk } = self.reserve[index];
            let arena = self.arenas.iter_mut().find(|arena| arena.region.serial == region_serial);
            let Arena { region, heaps } = arena.expect("the shard keeps the regions that it has spans in");
            let heap = &mut heaps[area as usize];
            if let Some(idle) = heap.idle_span(first_chunk) {
                let bytes = bytes_kept + heap.touched_bytes(first_chunk);
                // Keeping a span keeps its whole region. Low addresses are scarce, so there only one region of each
                // kind is kept, and only if it has the usual size.
                let kind = (region.capacity(), region.is_for_runs);
                let is_second =
                    low_kept.iter().any(|&(serial, kept)| kept == kind && serial != region_serial);
                let keep = (spans_kept < spans || (spans_kept < 2 * spans && bytes <= RESERVE_BYTES))
                    && idle.len() * CHUNK <= LARGEST_KEPT
                    && bytes <= 2 * LARGEST_KEPT
                    && (!region.is_low() || (kind.0.is_usual() && !is_second));
                // SAFETY: the span is idle. If the system refuses it, it stays in the reserve.
                if keep || unsafe { region.return_span(area, idle) }.is_err() {
                    (spans_kept, bytes_kept) = (spans_kept + 1, bytes);
                    low_kept.extend(region.is_low().then_some((region_serial, kind)));
                    continue;
                }
                heap.remove_span(first_chunk);
            }
            self.reserve.remove(index);
        }
    }
}

impl Arena {
    /// The block's addresses, and whether it is fresh from the system. `None` means that the area is full, at least
    /// below chunk `limit`.
    #[inline(always)]
    fn allocate(
        &mut self,
        area: Area,
        size: usize,
        limit: usize,
    ) -> io::Result<Option<(Range<usize>, bool)>> {
        let (start, heap) = (self.region.area(area).start, &mut self.heaps[area as usize]);
        if size == 0 {
            return Ok(Some((start..start, false)));
        }
        loop {
            if let Some(block) = heap.allocate_below(size, limit) {
                return Ok(Some((start + block.offset..start + block.offset + size, block.untouched)));
            }
            let count = size.div_ceil(CHUNK);
            let Some(first) = self.region.take_span(area, count, limit)? else { return Ok(None) };
            heap.add_span(first..first + count);
        }
    }

    fn discard_unused(&mut self) {
        for area in [Area::Code, Area::Data] {
            // SAFETY: the heap has no allocation there, and the shard's lock keeps it so.
            self.heaps[area as usize].take_unused(|offsets| unsafe { self.region.discard(area, offsets) });
        }
    }
}
