//! A module, in the psABI's sense: something of which each thread gets a block at its first access.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use jitcore_link::arch::Extent;
use jitcore_platform::fork::Lock;
use jitcore_platform::tls;

use super::heap::piece_size;
use super::threads::{Contents, FIRST_SLOT, SLOT_SIZE, Threads};

static SLOTS: Lock<Slots> = Lock::new(Slots { free: Vec::new(), next: FIRST_SLOT });

struct Slots {
    free: Vec<usize>,
    next: usize,
}

/// How an access finds the calling thread's entry for a module.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Route {
    /// The offset from the thread pointer of the table's address.
    pub anchor: u64,
    pub slot: usize,
}

impl Route {
    /// It always misses. Offset 0 holds a readable address on both CPUs.
    const NONE: Self = Self { anchor: 0, slot: usize::MAX };
}

pub struct Module {
    pub route: Route,
    slot: usize,
    threads: &'static Threads,
    source: Source,
    /// Whether any thread has had a block.
    is_used: AtomicBool,
}

enum Source {
    Template {
        bytes: Vec<u8>,
        piece_size: usize,
    },
    /// glibc's number for a shared object, whose blocks are borrowed.
    SharedObject(u64),
}

impl Module {
    /// Its blocks start as `template`, and then zeroes.
    pub fn new(threads: &'static Threads, template: Vec<u8>, Extent { size, align }: Extent) -> Self {
        Self::of(
            threads,
            Source::Template { bytes: template, piece_size: piece_size(size.max(align) as usize) },
        )
    }

    /// Lets descriptors reach a shared object's blocks. The object must stay loaded for as long as this is used.
    pub fn for_shared_object(threads: &'static Threads, number: u64) -> Self {
        Self::of(threads, Source::SharedObject(number))
    }

    fn of(threads: &'static Threads, source: Source) -> Self {
        let mut slots = SLOTS.lock();
        let slot = slots.free.pop().unwrap_or_else(|| {
            slots.next += SLOT_SIZE;
            slots.next - SLOT_SIZE
        });
        let route = threads.anchor().map_or(Route::NONE, |anchor| Route { anchor, slot });
        Self { route, slot, threads, source, is_used: AtomicBool::new(false) }
    }

    /// The calling thread's block. `None` means no memory.
    pub fn block(&self) -> Option<u64> {
        let block = self.threads.block(self.slot).or_else(|| {
            let contents = match self.source {
                Source::Template { ref bytes, piece_size } => Contents::Template(bytes, piece_size),
                Source::SharedObject(number) => {
                    // SAFETY: the library that this module belongs to keeps the object loaded.
                    Contents::Borrowed(unsafe { tls::get_addr()?(&[number, 0]) } as usize)
                }
            };
            self.is_used.store(true, Relaxed);
            self.threads.add_block(self.slot, &contents)
        });
        Some(block? as u64)
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        if *self.is_used.get_mut() {
            // SAFETY: a module goes with the last library whose code can reach it.
            unsafe { self.threads.remove_blocks(self.slot) };
        }
        SLOTS.lock().free.push(self.slot);
    }
}
