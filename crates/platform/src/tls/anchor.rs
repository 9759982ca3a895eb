//! The one generated shared object behind jitcore's own thread-local blocks.

use std::cell::Cell;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};

use object::elf;

use super::static_area::{self, STEP};
use super::thread_pointer;
use crate::stub_object::{LoadedStub, Span, Stub};

/// How many times [`Anchor::map`] can succeed.
const MAPPINGS: usize = 64;

thread_local! {
    /// Stands in for the static word where the host has left no room for it.
    static DYNAMIC_WORD: Cell<Option<u64>> = const { Cell::new(None) };
}

/// A word in every thread, and memory that conservative collectors and leak checkers read.
pub struct Anchor {
    stub: LoadedStub,
    offset: Option<u64>,
    initial: u64,
    mappings: AtomicUsize,
}

impl Anchor {
    /// The word starts as `initial` in every thread, old or new. Fails with the loader's message.
    pub fn new(initial: u64) -> Result<Self, String> {
        crate::loader::check_dynamic()?;
        let spans = [const { Span { kind: elf::PT_NULL, flags: elf::PF_W, offset: 0, size: 0 } }; MAPPINGS];
        let mut template = [0; STEP as usize];
        template[..8].copy_from_slice(&initial.to_ne_bytes());
        let (stub, offset) = match static_area::load(&template, STEP, &spans)? {
            Some((stub, offset)) => (stub, Some(offset)),
            None => (Stub { machine: static_area::MACHINE, spans: &spans, ..Stub::default() }.load()?, None),
        };
        Ok(Self { stub, offset, initial, mappings: AtomicUsize::new(0) })
    }

    /// The word's offset from the thread pointer, if it is the same in every thread.
    pub fn offset(&self) -> Option<u64> {
        self.offset
    }

    /// The calling thread's word.
    pub fn get(&self) -> u64 {
        self.with_static_word(|word| word.load(Relaxed))
            .or_else(|| DYNAMIC_WORD.get())
            .unwrap_or(self.initial)
    }

    /// Changes the calling thread's word.
    pub fn set(&self, value: u64) {
        self.with_static_word(|word| word.store(value, Release))
            .unwrap_or_else(|| DYNAMIC_WORD.set(Some(value)));
    }

    fn with_static_word<T>(&self, visit: impl FnOnce(&AtomicU64) -> T) -> Option<T> {
        let address = thread_pointer().wrapping_add(self.offset?);
        // SAFETY: the stub's block is there for as long as the thread runs.
        Some(visit(unsafe { AtomicU64::from_ptr(address as *mut u64) }))
    }

    /// Maps zeroes for good, and declares them as the stub's data. A signal handler may call this, one at a time.
    pub fn map(&self, len: usize) -> Option<usize> {
        let index = Some(self.mappings.load(Relaxed)).filter(|&index| index < MAPPINGS)?;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: without `MAP_FIXED` nothing is replaced.
        let start =
            unsafe { crate::pages::map(0, len, libc::PROT_READ | libc::PROT_WRITE, flags, -1) }.ok()?;
        self.mappings.store(index + 1, Release);
        let header = static_area::headers(&self.stub).nth(1 + index)?;
        // SAFETY: the header is one of the spans, and `dl_iterate_phdr` lends it out in place. Readers skip it until
        // it has its type.
        unsafe {
            AtomicU64::from_ptr(&raw mut (*header).p_vaddr)
                .store(start.wrapping_sub(self.stub.address) as u64, Release);
            AtomicU64::from_ptr(&raw mut (*header).p_memsz).store(len as u64, Release);
            AtomicU32::from_ptr(&raw mut (*header).p_flags).store(libc::PF_R | libc::PF_W, Release);
            AtomicU32::from_ptr(&raw mut (*header).p_type).store(libc::PT_LOAD, Release);
        }
        Some(start)
    }
}
