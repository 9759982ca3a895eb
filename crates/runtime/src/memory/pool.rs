//! Each lane's heaps, and its small reserve of idle memory.

use std::io;
use std::ops::Range;

use jitcore_platform::fork::{self, LANES, Lock, Padded};
use jitcore_platform::shared_pages::Backing;

use super::heap::{self, Heap};

use super::region::{Capacity, Region};
use super::{Area, CHUNK};

/// A lane keeps this many idle chunks, or else the last two spans that each region freed: one library's code and
/// data.
const RESERVE_CHUNKS: usize = 4;
/// A span above this size is never kept, nor more than twice as much in all.
pub const LARGEST_KEPT: usize = 64 * CHUNK;

static POOL: [Padded<Lock<Lane>>; LANES] =
    [const { Padded(Lock::new(Lane { arenas: Vec::new(), reserve: Vec::new() })) }; LANES];

struct Lane {
    /// One for each region, in the same order.
    arenas: Vec<Arena>,
    /// Spans that have fallen idle, oldest first. Some may be in use again.
    reserve: Vec<SpanId>,
}

struct Arena {
    region: &'static Region,
    heaps: [Heap; 2],
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct SpanId {
    arena: usize,
    area: Area,
    first_chunk: usize,
}

/// A block in each area of one region. A block of size 0 takes no memory.
pub struct Blocks {
    pub region: &'static Region,
    pub code: Range<usize>,
    pub data: Range<usize>,
    arena: u32,
    lane: u8,
    /// Whether each block is fresh from the system.
    pub untouched: [bool; 2],
}

/// Returns all idle memory to the system.
pub fn release_reserve() {
    POOL.iter().for_each(|lane| lane.0.lock().trim(0, 0));
}

/// `None` means that `window` has no room.
#[inline]
pub fn allocate(
    window: &Range<u64>,
    backing: Backing,
    code_size: usize,
    data_size: usize,
) -> io::Result<Option<Blocks>> {
    let lane = fork::lane();
    let capacity = Capacity::holding(code_size, data_size, backing);
    loop {
        let blocks = POOL[lane].0.lock().allocate(lane, window, capacity, [code_size, data_size])?;
        if blocks.is_some() || Region::create(window, capacity)?.is_none() {
            return Ok(blocks);
        }
    }
}

/// Unless `keeps_code`, the code has a span to itself, which goes back to the system.
///
/// # Safety
/// The blocks are no longer in use, and are freed once.
#[inline]
pub unsafe fn free(blocks: &Blocks, keeps_code: bool) {
    let mut lane = POOL[usize::from(blocks.lane)].0.lock();
    lane.free(blocks.arena as usize, Area::Code, &blocks.code);
    lane.free(blocks.arena as usize, Area::Data, &blocks.data);
    if !keeps_code {
        lane.trim(0, 0);
    }
}

impl Lane {
    #[inline]
    fn allocate(
        &mut self,
        lane: usize,
        window: &Range<u64>,
        capacity: Capacity,
        [code_size, data_size]: [usize; 2],
    ) -> io::Result<Option<Blocks>> {
        for (arena, region) in Region::all().enumerate() {
            if arena == self.arenas.len() {
                self.arenas.push(Arena { region, heaps: [Heap::new(), Heap::new()] });
            }
            if !region.serves(window, capacity) {
                continue;
            }
            let Some((code, fresh_code)) = self.arenas[arena].allocate(Area::Code, code_size)? else {
                continue;
            };
            let data = self.arenas[arena].allocate(Area::Data, data_size);
            if let Ok(Some((data, fresh_data))) = data {
                region.owners.describe(code.start, heap::rounded(code_size), code_size <= heap::LARGEST_SLOT);
                let (arena, lane) = (arena as u32, lane as u8);
                return Ok(Some(Blocks {
                    region,
                    code,
                    data,
                    arena,
                    lane,
                    untouched: [fresh_code, fresh_data],
                }));
            }
            self.free(arena, Area::Code, &code);
            data?;
        }
        Ok(None)
    }

    #[inline]
    fn free(&mut self, arena: usize, area: Area, block: &Range<usize>) {
        let Arena { region, heaps } = &mut self.arenas[arena];
        let offset = block.start - region.area(area).start;
        if block.is_empty() || !heaps[area as usize].free(offset, block.len()) {
            return;
        }
        let span = SpanId { arena, area, first_chunk: offset / CHUNK };
        if !self.reserve.contains(&span) {
            self.reserve.push(span);
            self.trim(RESERVE_CHUNKS, 2);
        }
    }

    /// Releases the oldest idle spans until at most `chunks` chunks remain, or `spans` spans of each region.
    #[cold]
    fn trim(&mut self, chunks: usize, spans: usize) {
        let (mut chunks_kept, mut spans_kept) = (0, vec![0; self.arenas.len()]);
        for index in (0..self.reserve.len()).rev() {
            let SpanId { arena, area, first_chunk } = self.reserve[index];
            let Arena { region, heaps } = &mut self.arenas[arena];
            if let Some(idle) = heaps[area as usize].idle_span(first_chunk) {
                let within_reserve = chunks_kept + idle.len() <= chunks || spans_kept[arena] < spans;
                let keep = within_reserve
                    && idle.len() * CHUNK <= LARGEST_KEPT
                    && (chunks_kept + idle.len()) * CHUNK <= 2 * LARGEST_KEPT;
                // SAFETY: the span is idle. If the system refuses it, it stays in the reserve.
                if keep || unsafe { region.return_span(area, idle.clone()) }.is_err() {
                    chunks_kept += idle.len();
                    spans_kept[arena] += 1;
                    continue;
                }
                heaps[area as usize].remove_span(first_chunk);
            }
            self.reserve.remove(index);
        }
    }
}

impl Arena {
    /// The block's addresses, and whether it is fresh from the system. `None` means that the area is full.
    #[inline]
    fn allocate(&mut self, area: Area, size: usize) -> io::Result<Option<(Range<usize>, bool)>> {
        let start = self.region.area(area).start;
        if size == 0 {
            return Ok(Some((start..start, false)));
        }
        let block = self.region.allocate(area, &mut self.heaps[area as usize], size)?;
        Ok(block.map(|block| (start + block.offset..start + block.offset + size, block.untouched)))
    }
}
