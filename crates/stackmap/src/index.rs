//! Finding a pc in a sorted array without a binary search.
//!
//! The code is cut into equal buckets, no more of them than there are pcs. A bucket says where its pcs start, and
//! one branch-free comparison with the next few nearly always ends the search.

use super::{Word, value};

/// How many pcs are compared at once.
const WINDOW: usize = 8;

#[derive(Clone, Debug, Default)]
pub struct Index {
    first: u32,
    shift: u32,
    /// Each leaves a whole window before the end. Empty when there are too few pcs for a window.
    starts: Box<[u32]>,
}

#[inline(always)]
fn count_below(pcs: &[Word], pc: u32) -> usize {
    pcs.iter().map(|other| u32::from(value(other) < pc)).sum::<u32>() as usize
}

impl Index {
    pub fn new(pcs: &[Word]) -> Self {
        let Some(last_start) = pcs.len().checked_sub(WINDOW) else { return Self::default() };
        let first = value(&pcs[0]);
        let span = value(&pcs[pcs.len() - 1]) - first;
        let shift = (0..u32::BITS).find(|shift| ((span >> shift) as usize) < pcs.len()).unwrap_or(0);
        let mut start = 0;
        let starts = (0..=span >> shift).map(|bucket| {
            start += pcs[start..].iter().take_while(|pc| (value(pc) - first) >> shift < bucket).count();
            start.min(last_start) as u32
        });
        Self { first, shift, starts: starts.collect() }
    }

    /// How many of `pcs`, which the index was made for, are below `pc`.
    #[inline(always)]
    pub fn rank(&self, pcs: &[Word], pc: u32) -> usize {
        let Some(last_bucket) = self.starts.len().checked_sub(1) else { return count_below(pcs, pc) };
        let bucket = ((pc.saturating_sub(self.first) >> self.shift) as usize).min(last_bucket);
        let start = self.starts[bucket] as usize;
        match count_below(&pcs[start..start + WINDOW], pc) {
            WINDOW => self.rank_in_crowded(pcs, pc, bucket),
            below => start + below,
        }
    }

    #[inline(never)]
    fn rank_in_crowded(&self, pcs: &[Word], pc: u32, bucket: usize) -> usize {
        let start = self.starts[bucket] as usize + WINDOW;
        let end = self.starts.get(bucket + 1).map_or(pcs.len(), |&next| next as usize + WINDOW);
        start + pcs[start..end].partition_point(|other| value(other) < pc)
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.starts)
    }
}
