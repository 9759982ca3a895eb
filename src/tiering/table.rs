//! A first tier's table, which running code reads.
#![allow(unsafe_code)]

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, Release};

use jitcore_compile::tiering::{CONTEXT, COUNT, HANDLER};

pub struct Table {
    address: u64,
    words: usize,
}

impl Table {
    /// # Safety
    /// So many aligned words at `address` stay writable for as long as the result is used.
    pub unsafe fn new(address: u64, words: usize) -> Self {
        Self { address, words }
    }

    fn words(&self) -> &[AtomicU64] {
        // SAFETY: `new` requires that the words are there.
        unsafe { std::slice::from_raw_parts(self.address as *const AtomicU64, self.words) }
    }

    pub fn copy(&self) -> Vec<u64> {
        self.words().iter().map(|word| word.load(Relaxed)).collect()
    }

    pub fn set_handler(&self, handler: u64, context: u64) {
        self.words()[HANDLER].store(handler, Relaxed);
        self.words()[CONTEXT].store(context, Relaxed);
    }

    /// The code counts this many more ticks.
    pub fn set_count(&self, ticks: i32) {
        self.words()[COUNT].store(ticks as u64, Release);
    }

    pub fn set_slot(&self, word: usize, function: u64) {
        self.words()[word].store(function, Release);
    }
}
