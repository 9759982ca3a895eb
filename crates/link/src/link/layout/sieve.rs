//! Picking a few entries out of long tables, without a branch for each.

/// A set of numbers that may seem to have more than was put in.
pub struct Sieve([bool; Self::SLOTS]);

impl Sieve {
    pub const SLOTS: usize = 4096;

    pub fn new() -> Self {
        Self([false; Self::SLOTS])
    }

    pub fn insert(&mut self, number: u64) {
        self.0[number as usize % Self::SLOTS] = true;
    }

    #[inline(always)]
    pub fn may_have(&self, number: u64) -> bool {
        self.0[number as usize % Self::SLOTS]
    }
}

/// The entries that pass `test`, with their indices.
#[inline(always)]
pub fn rare<T>(entries: &[T], test: impl Fn(&T) -> bool) -> impl Iterator<Item = (usize, &T)> {
    let mut next = 0;
    std::iter::from_fn(move || {
        while let Some(run) = entries[next..].first_chunk::<8>()
            && !run.iter().fold(false, |any, entry| any | test(entry))
        {
            next += run.len();
        }
        let index = next + entries[next..].iter().position(&test)?;
        next = index + 1;
        Some((index, &entries[index]))
    })
}
