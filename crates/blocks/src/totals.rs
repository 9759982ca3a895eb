//! A cache's figures that have fixed names.

/// A cache's sizes, and its counts of events since the last reset.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Totals {
    /// The most that inline and outlined bytes may add up to.
    pub code_limit: u64,
    /// Memory taken by inline code, with padding and dead code.
    pub inline_bytes: u64,
    /// Memory taken by outlined code, stubs and veneers, likewise.
    pub outlined_bytes: u64,
    /// Memory taken by the bookkeeping, and by blocks' writable data.
    pub metadata_bytes: u64,
    /// Valid blocks.
    pub live_blocks: u64,
    /// Blocks and stubs that wait to be reclaimed.
    pub dead_blocks: u64,
    /// Stubs that have not been freed.
    pub stubs: u64,
    /// Owners that have not been freed.
    pub owners: u64,
    /// Pairs of a block or draft and a key that it assumes.
    pub assumptions: u64,
    /// Keys that something assumes.
    pub assumed_keys: u64,
    /// Blocks published.
    pub published_blocks: u64,
    /// Blocks invalidated, for any cause.
    pub invalidated_blocks: u64,
    /// Blocks and stubs whose memory was freed.
    pub freed_blocks: u64,
    /// The sum of the side exits' counters.
    pub side_exits: u64,
    /// The sum of the counters of instructions run in compiled code.
    pub compiled_instructions: u64,
    /// The sum of the counters of instructions run in the interpreter.
    pub interpreted_instructions: u64,
}

impl Totals {
    #[inline]
    pub(super) fn code_bytes(&mut self, part: usize) -> &mut u64 {
        if part == 0 { &mut self.inline_bytes } else { &mut self.outlined_bytes }
    }

    /// The share of instructions that ran in compiled code, from 0 to 1. It is 0 if none was counted.
    pub fn compiled_share(&self) -> f64 {
        let compiled = self.compiled_instructions as f64;
        compiled / (compiled + self.interpreted_instructions as f64).max(1.0)
    }

    pub(super) fn named(&self) -> impl Iterator<Item = (&'static str, u64)> {
        macro_rules! named {
            ($($field:ident)*) => { [$((stringify!($field), self.$field)),*].into_iter() };
        }
        named!(code_limit inline_bytes outlined_bytes metadata_bytes live_blocks dead_blocks stubs owners assumptions
            assumed_keys published_blocks invalidated_blocks freed_blocks side_exits compiled_instructions
            interpreted_instructions)
    }
}
