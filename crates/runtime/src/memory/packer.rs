//! Packing allocations end to end, in the order that they are made. This is arithmetic on addresses.
//!
//! Memory is divided into lines, and each counts the allocations that touch it. A cursor moves through a run of unused
//! lines, and then looks for the next. So an allocation has no header, and freeing allocates nothing.

use std::ops::Range;

use jitcore_base::error::Result;
use jitcore_base::room::no_memory;

/// Memory that was mapped in one piece.
pub struct Extent {
    pub addresses: Range<usize>,
    /// Nothing from here on has ever been allocated.
    pub untouched: usize,
    allocations: usize,
    counts: Box<[u8]>,
    /// A bit for each line whose count is not 0.
    used: Box<[u64]>,
    /// An allocation of this size found no room here, and nothing has been freed since.
    refused: usize,
}

impl Extent {
    /// The first line from `line` on that is used, or unused. It is past the last if there is none.
    fn next(&self, line: usize, is_used: bool) -> usize {
        let (flip, mut mask) = (if is_used { 0 } else { u64::MAX }, u64::MAX << (line % 64));
        for (word, bits) in self.used.iter().enumerate().skip(line / 64) {
            let found = (bits ^ flip) & std::mem::replace(&mut mask, u64::MAX);
            if found != 0 {
                return (64 * word + found.trailing_zeros() as usize).min(self.counts.len());
            }
        }
        self.counts.len()
    }
}

pub struct Packer {
    line_shift: u32,
    /// By address.
    extents: Vec<Extent>,
    /// What is left of the run in use, and the extent that it is in.
    run: Range<usize>,
    current: usize,
    taken_bytes: usize,
}

impl Packer {
    /// No more than 255 allocations fit in a `line`.
    pub fn new(line: usize) -> Self {
        Self { line_shift: line.ilog2(), extents: Vec::new(), run: 0..0, current: 0, taken_bytes: 0 }
    }

    pub fn add(&mut self, addresses: Range<usize>) -> Result<()> {
        let lines = addresses.len() >> self.line_shift;
        let counts = bytemuck::try_zeroed_slice_box(lines).map_err(|()| no_memory())?;
        let used = bytemuck::try_zeroed_slice_box(lines.div_ceil(64)).map_err(|()| no_memory())?;
        self.run = addresses.start..addresses.start + (lines << self.line_shift);
        self.current = self.position(addresses.start);
        let untouched = addresses.start;
        let extent = Extent { addresses, untouched, allocations: 0, counts, used, refused: usize::MAX };
        self.extents.insert(self.current, extent);
        Ok(())
    }

    pub fn remove(&mut self, start: usize) {
        let position = self.position(start);
        self.extents.remove(position);
        if position == self.current {
            self.run = 0..0;
        }
        self.current -= usize::from(position < self.current);
    }

    pub fn extents(&self) -> &[Extent] {
        &self.extents
    }

    /// The extents that have no allocations.
    pub fn idle(&self) -> impl Iterator<Item = Range<usize>> {
        self.extents.iter().filter(|extent| extent.allocations == 0).map(|extent| extent.addresses.clone())
    }

    /// Where the next allocation goes, if it fits there.
    #[inline]
    pub fn cursor(&self) -> usize {
        self.run.start
    }

    #[inline]
    fn position(&self, address: usize) -> usize {
        self.extents.partition_point(|extent| extent.addresses.end <= address)
    }

    /// `fit` gives the allocation, which is not empty, if the free memory starts at a given address. `None` means that
    /// another extent is needed.
    #[inline]
    pub fn allocate(&mut self, fit: impl Fn(usize) -> Range<usize>) -> Option<(Range<usize>, &mut Extent)> {
        let mut taken = fit(self.run.start);
        if taken.end > self.run.end {
            taken = self.find_run(&fit)?;
        }
        self.run.start = taken.end;
        self.taken_bytes += taken.len();
        let lines = self.lines(self.current, &taken);
        let extent = &mut self.extents[self.current];
        for line in lines {
            extent.counts[line] += 1;
            extent.used[line / 64] |= 1 << (line % 64);
        }
        extent.allocations += 1;
        Some((taken, extent))
    }

    /// Goes on through the present extent, and then tries each from its start.
    #[inline(never)]
    fn find_run(&mut self, fit: &dyn Fn(usize) -> Range<usize>) -> Option<Range<usize>> {
        let (shift, size) = (self.line_shift, fit(0).end);
        let rest = (self.run.end != 0).then_some((self.current, self.run.end));
        for (position, from) in rest.into_iter().chain((0..self.extents.len()).map(|position| (position, 0)))
        {
            let extent = &mut self.extents[position];
            let start = extent.addresses.start;
            let mut line = from.saturating_sub(start) >> shift;
            while line < extent.counts.len() && size < extent.refused {
                let first = extent.next(line, false);
                line = extent.next(first, true);
                let run = start + (first << shift)..start + (line << shift);
                let taken = fit(run.start);
                if taken.end <= run.end {
                    (self.run, self.current) = (run, position);
                    return Some(taken);
                }
            }
            if from == 0 {
                extent.refused = extent.refused.min(size);
            }
        }
        None
    }

    /// Frees what `allocate` gave, and tells whether its extent is now idle.
    #[inline]
    pub fn free(&mut self, taken: Range<usize>) -> bool {
        let position = self.position(taken.start);
        self.taken_bytes -= taken.len();
        let lines = self.lines(position, &taken);
        let extent = &mut self.extents[position];
        for line in lines {
            extent.counts[line] -= 1;
            extent.used[line / 64] &= !(u64::from(extent.counts[line] == 0) << (line % 64));
        }
        (extent.allocations, extent.refused) = (extent.allocations - 1, usize::MAX);
        if position == self.current && extent.allocations == 0 {
            let start = extent.addresses.start;
            self.run = start..start + (extent.counts.len() << self.line_shift);
        } else if position == self.current && taken.end == self.run.start {
            self.run.start = taken.start;
        }
        extent.allocations == 0
    }

    #[inline]
    fn lines(&self, position: usize, taken: &Range<usize>) -> Range<usize> {
        let line = |address: usize| (address - self.extents[position].addresses.start) >> self.line_shift;
        line(taken.start)..line(taken.end - 1) + 1
    }

    /// What the counts and bits for the allocations take.
    pub fn metadata_bytes(&self) -> usize {
        (self.taken_bytes >> self.line_shift) * 9 / 8
    }
}

#[test]
fn random_allocations_never_overlap_and_holes_are_reused() {
    const EXTENT: usize = 64 << 10;
    let (mut packer, mut random) = (Packer::new(64), fastrand::Rng::with_seed(1));
    let mut live = std::collections::BTreeMap::<usize, usize>::new();
    for _ in 0..100_000 {
        if random.usize(..1000) >= live.len() {
            let (len, alignment) = (random.usize(4..300), 1 << random.u32(..7));
            let fit = |free: usize| free.next_multiple_of(alignment)..free.next_multiple_of(alignment) + len;
            let taken = packer.allocate(fit).map(|found| found.0).unwrap_or_else(|| {
                let start = (1 + packer.extents().len()) * EXTENT;
                packer.add(start..start + EXTENT).unwrap();
                packer.allocate(fit).unwrap().0
            });
            assert!(live.range(..taken.end).next_back().is_none_or(|(_, &end)| end <= taken.start));
            live.insert(taken.start, taken.end);
        } else {
            let start = *live.keys().nth(random.usize(..live.len())).unwrap();
            packer.free(start..live.remove(&start).unwrap());
        }
    }
    // About 75 KB are live at a time, and 7.5 MB have been allocated.
    assert!(packer.extents().len() <= 3);
    live.into_iter().for_each(|(start, end)| _ = packer.free(start..end));
    assert_eq!(packer.idle().count(), packer.extents().len());
}
