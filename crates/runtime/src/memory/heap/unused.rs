//! Finding the pages that freeing has emptied.

use std::ops::Range;

use super::{CHUNK, Heap, Slab, Span, UNIT};

/// The smallest page of any supported system.
const STEP: usize = 4 << 10;

impl Heap {
    /// Calls `visit` with each longest range of offsets that has no allocation, and in which something has been freed
    /// since the last call. Spans of several chunks are left out: they are kept or returned whole.
    pub fn take_unused(&mut self, mut visit: impl FnMut(Range<usize>)) {
        for &first in &self.owned {
            let Some(span) = self.spans[first].as_mut().filter(|span| span.chunks == 1 && span.freed != 0)
            else {
                continue;
            };
            let (mut start, mut is_news) = (0, false);
            for offset in (0..=CHUNK).step_by(STEP) {
                if offset < CHUNK && span.is_unused(offset) {
                    is_news |= span.freed >> (offset / UNIT) & 1 != 0;
                    continue;
                }
                if is_news {
                    visit(first * CHUNK + start..first * CHUNK + offset);
                }
                (start, is_news) = (offset + STEP, false);
            }
            span.freed = 0;
        }
    }
}

impl Span {
    /// Whether the `STEP` bytes at `offset` are free. A slab in which nothing was freed counts as used, which spares looking at it.
    fn is_unused(&self, offset: usize) -> bool {
        let (unit, slab) = (offset / UNIT, &self.slabs[offset / UNIT]);
        self.taken >> unit & 1 == 0
            || (self.freed >> unit & 1 != 0 && slab.live != 0 && slab.is_unused(offset % UNIT))
    }
}

impl Slab {
    fn is_unused(&self, offset: usize) -> bool {
        let size = self.slot_size as usize;
        (offset / size..(offset + STEP).div_ceil(size))
            .all(|slot| self.taken[slot / 64] >> (slot % 64) & 1 == 0)
    }
}

#[test]
fn every_emptied_page_is_found_once() {
    for size in [64, 192, 1280, 5120, 8192, 20_000] {
        let mut heap = Heap::new();
        heap.add_span(0..1);
        let all: Vec<_> = std::iter::from_fn(|| heap.allocate(size).map(|block| block.offset)).collect();
        let (kept, freed): (Vec<usize>, Vec<usize>) =
            all.iter().partition(|&&offset| offset / size % 97 == 3);
        freed.iter().for_each(|&offset| _ = heap.free(offset, size));
        let mut found = Vec::new();
        heap.take_unused(|unused| found.extend(unused.step_by(STEP)));
        let is_empty =
            |&page: &usize| kept.iter().all(|&at| at >= page + STEP || at + super::rounded(size) <= page);
        assert_eq!(found, (0..CHUNK).step_by(STEP).filter(is_empty).collect::<Vec<_>>(), "{size}");
        heap.take_unused(|unused| panic!("{unused:?} again"));
    }
}
