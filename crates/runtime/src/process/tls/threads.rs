//! Each thread's table of blocks.
//!
//! ```text
//! thread pointer + anchor --> Table: size | thread | previous | block, size | block, size | ...
//!                                                               ^ a module's slot is its entry's offset
//! ```
//!
//! A thread reads its table without a lock, and fills an entry at its first access. Disposing of a module empties the
//! entry in every thread, so an access needs no generation check. All changes are made under one [`SignalLock`], in an
//! order that lets a forked child carry on from any point: a thing is complete before it is listed, and unlisted
//! before it is freed.

use std::ffi::c_void;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize};

use jitcore_platform::fork::LoaderLock;
use jitcore_platform::tls::{Anchor, ExitHook, KernelThread, SignalLock};
use once_cell::race::OnceBox;

use super::heap::{Heap, piece_size};

pub const FIRST_SLOT: usize = size_of::<Table>();
pub const SLOT_SIZE: usize = size_of::<Entry>();

static THREADS: OnceBox<Threads> = OnceBox::new();
/// The table of a thread that has accessed nothing.
static EMPTY: Table = Table { size: 0, thread: None, previous: None };

pub struct Threads {
    anchor: Anchor,
    exit_hook: ExitHook,
    lock: SignalLock,
    heap: Heap,
    first: AtomicPtr<Thread>,
    /// How many more threads may be added before the kernel is asked about them all. One whose first access comes in
    /// its last round of key destructors never calls the exit hook.
    until_census: AtomicUsize,
}

/// `'static` stands for "until the thread has ended" here and in [`Table`].
struct Thread {
    next: AtomicPtr<Thread>,
    table: AtomicPtr<Table>,
    /// Its [`KernelThread`].
    id: AtomicU64,
    is_exiting: AtomicBool,
}

/// The entries follow it.
#[repr(C, align(16))]
struct Table {
    /// In bytes, with this header. Accesses expect it first.
    size: usize,
    thread: Option<&'static Thread>,
    /// The table that this one replaced, which code that a signal interrupted may still be reading.
    previous: Option<&'static Table>,
}

#[repr(C)]
struct Entry {
    /// 0 before the first access. Accesses expect it first.
    block: AtomicUsize,
    /// 0 if the block is glibc's.
    size: AtomicUsize,
}

impl Table {
    fn address(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    fn entry(&self, slot: usize) -> Option<&Entry> {
        // SAFETY: entries fill the rest of the table's piece of the heap.
        (slot < self.size).then(|| unsafe { &*((self.address() + slot) as *const Entry) })
    }

    fn used_entries(&self) -> impl Iterator<Item = (usize, &Entry)> {
        let entries =
            (FIRST_SLOT..self.size).step_by(SLOT_SIZE).filter_map(|slot| Some((slot, self.entry(slot)?)));
        entries.filter(|(_, entry)| entry.block.load(Relaxed) != 0)
    }
}

impl Entry {
    fn set(&self, block: usize, size: usize) {
        self.size.store(size, Release);
        self.block.store(block, Release);
    }
}

impl Thread {
    fn table(&self) -> &'static Table {
        // SAFETY: it is null, or a table that lasts as long as the thread.
        unsafe { self.table.load(Relaxed).as_ref() }.unwrap_or(&EMPTY)
    }
}

/// What a thread's block is made from.
pub enum Contents<'a> {
    /// A block of the given size from the heap, which starts as these bytes and then zeroes.
    Template(&'a [u8], usize),
    /// A block that glibc owns.
    Borrowed(usize),
}

impl Threads {
    /// Fails with the cause.
    pub fn get() -> Result<&'static Self, String> {
        if let Some(threads) = THREADS.get() {
            return Ok(threads);
        }
        let _lock = LoaderLock::take();
        THREADS.get_or_try_init(|| {
            Ok(Box::new(Self {
                exit_hook: ExitHook::new(note_exit)
                    .map_err(|error| format!("no thread-specific key: {error}"))?,
                anchor: Anchor::new(EMPTY.address() as u64)?,
                lock: SignalLock::default(),
                heap: Heap::new(),
                first: AtomicPtr::default(),
                until_census: AtomicUsize::new(0),
            }))
        })
    }

    /// The offset from the thread pointer at which every thread has its table's address, if there is one.
    pub fn anchor(&self) -> Option<u64> {
        self.anchor.offset()
    }

    fn own_table(&self) -> &'static Table {
        // SAFETY: the word only ever holds `EMPTY` or one of this thread's tables.
        unsafe { &*(self.anchor.get() as *const Table) }
    }

    /// The calling thread's block for `slot`, if it has one.
    pub fn block(&self, slot: usize) -> Option<usize> {
        Some(self.own_table().entry(slot)?.block.load(Relaxed)).filter(|&block| block != 0)
    }

    /// Gives the calling thread its block for `slot`. `None` means no memory.
    pub fn add_block(&self, slot: usize, contents: &Contents<'_>) -> Option<usize> {
        // Outside the lock, since it may call the host's `calloc`.
        if self.own_table().thread.is_none() && !self.exit_hook.arm() {
            return None;
        }
        self.lock.with(|| {
            let entry = self.own_table().entry(slot).or_else(|| self.grow_table(slot)?.entry(slot))?;
            match *contents {
                // A signal handler came first.
                _ if entry.block.load(Relaxed) != 0 => {}
                Contents::Borrowed(block) => entry.set(block, 0),
                Contents::Template(template, size) => {
                    let block = self.heap.allocate(size, &self.anchor)?;
                    // SAFETY: the piece is new.
                    let bytes = unsafe { std::slice::from_raw_parts_mut(block as *mut u8, size) };
                    bytes.get_mut(..template.len())?.copy_from_slice(template);
                    entry.set(block, size);
                }
            }
            Some(entry.block.load(Relaxed))
        })
    }

    /// Frees every thread's block for `slot`.
    ///
    /// # Safety
    /// No thread uses those blocks any more.
    pub unsafe fn remove_blocks(&self, slot: usize) {
        self.lock.with(|| {
            self.free_ended_threads(false);
            let mut link = &self.first;
            while let Some(thread) = self.follow(link) {
                if let Some(entry) = thread.table().entry(slot) {
                    // SAFETY: the block is no longer used.
                    unsafe { self.empty(entry) };
                }
                link = &thread.next;
            }
        });
    }

    fn follow(&self, link: &AtomicPtr<Thread>) -> Option<&'static Thread> {
        // SAFETY: a listed thread is not freed while the lock is held.
        unsafe { link.load(Relaxed).as_ref() }
    }

    /// Puts `value` at the start of a piece of `size` bytes.
    fn place<T>(&self, value: T, size: usize) -> Option<&'static T> {
        let piece = self.heap.allocate(size, &self.anchor)? as *mut T;
        // SAFETY: the piece is new, and its callers make it large enough.
        unsafe {
            piece.write(value);
            Some(&*piece)
        }
    }

    fn add_thread(&self) -> Option<&'static Thread> {
        let until_census = self.until_census.load(Relaxed).checked_sub(1);
        let left = self.free_ended_threads(until_census.is_none());
        self.until_census.store(until_census.unwrap_or(left), Relaxed);
        let id = AtomicU64::new(KernelThread::current().0);
        let next = AtomicPtr::new(self.first.load(Relaxed));
        let thread = Thread { next, table: AtomicPtr::default(), id, is_exiting: AtomicBool::new(false) };
        let thread = self.place(thread, piece_size(size_of::<Thread>()))?;
        self.first.store(std::ptr::from_ref(thread).cast_mut(), Release);
        Some(thread)
    }

    fn grow_table(&self, slot: usize) -> Option<&'static Table> {
        let old = self.own_table();
        let thread = old.thread.or_else(|| self.add_thread())?;
        let size = piece_size(slot + SLOT_SIZE);
        let table =
            self.place(Table { size, thread: Some(thread), previous: old.thread.and(Some(old)) }, size)?;
        for (slot, entry) in old.used_entries() {
            table.entry(slot)?.set(entry.block.load(Relaxed), entry.size.load(Relaxed));
        }
        thread.table.store(std::ptr::from_ref(table).cast_mut(), Release);
        self.anchor.set(table.address() as u64);
        Some(table)
    }

    /// # Safety
    /// The entry's block is no longer used.
    unsafe fn empty(&self, entry: &Entry) {
        let (block, size) = (entry.block.load(Relaxed), entry.size.load(Relaxed));
        if block != 0 {
            entry.block.store(0, Release);
            if size != 0 {
                // SAFETY: the block is a piece of the heap, and only this entry led to it.
                unsafe { self.heap.free(block, size) };
            }
        }
    }

    /// Looks at the threads that are exiting, or at `all`. Gives the number of threads that are left.
    fn free_ended_threads(&self, all: bool) -> usize {
        let (mut link, mut left) = (&self.first, 0);
        while let Some(thread) = self.follow(link) {
            let is_suspect = all || thread.is_exiting.load(Relaxed);
            if !is_suspect || !KernelThread(thread.id.load(Relaxed)).has_ended() {
                (link, left) = (&thread.next, left + 1);
                continue;
            }
            link.store(thread.next.load(Relaxed), Release);
            let mut next = Some(thread.table()).filter(|table| table.thread.is_some());
            // SAFETY: the thread has ended, and is no longer listed. Only tables of its own are freed.
            unsafe {
                thread.table().used_entries().for_each(|(_, entry)| self.empty(entry));
                while let Some(table) = next {
                    next = table.previous;
                    self.heap.free(table.address(), table.size);
                }
                self.heap.free(std::ptr::from_ref(thread).addr(), piece_size(size_of::<Thread>()));
            }
        }
        left
    }
}

/// The thread keeps its blocks for the destructors that are still to run. Another thread frees them later.
extern "C" fn note_exit(_: *mut c_void) {
    let Some(threads) = THREADS.get() else { return };
    let Some(thread) = threads.own_table().thread else { return };
    threads.lock.with(|| {
        threads.free_ended_threads(false);
        // A fork has changed it, if this is the thread that forked.
        thread.id.store(KernelThread::current().0, Release);
        thread.is_exiting.store(true, Release);
    });
}
