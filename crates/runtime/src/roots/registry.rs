//! Maps for code that the host placed.
//!
//! A three-level table leads from an address to its page, and a page has a sorted list of the code in it. Writers
//! replace a list whole, so readers need no lock, and no operation's cost depends on how many maps there are.

use std::ops::Range;
use std::ptr::{NonNull, null_mut};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::SeqCst;

use jitcore_base::error::{Error, Result};
use jitcore_base::room::check_room;
use jitcore_platform::fork::Lock;
use jitcore_stackmap::StackMap;
use once_cell::race::OnceBox;
use smallvec::SmallVec;

use super::readers::{Reading, Retired};

const PAGE_BITS: u32 = 12;
const FAN_OUT: usize = 1 << 12;
const ADDRESS_LIMIT: u64 = (FAN_OUT.pow(3) as u64) << PAGE_BITS;

type Level<T> = [T; FAN_OUT];
type Branch<T> = Level<OnceBox<T>>;
type List = SmallVec<[Span; 1]>;

/// Inner levels stay for good: 32 KiB for each 16 MiB of addresses that has ever had a map.
static PAGES: Branch<Branch<Level<AtomicPtr<List>>>> = [const { OnceBox::new() }; FAN_OUT];
static WRITER: Lock<Retired<Unlinked>> = Lock::new(Retired::new());

#[derive(Clone, Copy)]
struct Span {
    start: u64,
    end: u64,
    map: NonNull<StackMap<'static>>,
}

/// Raw, because a `Box` would claim that no reader is left.
enum Unlinked {
    List(NonNull<List>),
    Map(NonNull<StackMap<'static>>),
}

// SAFETY: both point to immutable data that any thread may free.
unsafe impl Send for Unlinked {}

impl Drop for Unlinked {
    fn drop(&mut self) {
        // SAFETY: each came from a box, and `Retired` drops it only when no reader can see it.
        unsafe {
            match *self {
                Self::List(list) => drop(Box::from_raw(list.as_ptr())),
                Self::Map(map) => drop(Box::from_raw(map.as_ptr())),
            }
        }
    }
}

/// Makes lookups and walks use a map for code that the host placed, until it is dropped.
pub struct Registration {
    span: Span,
}

// SAFETY: the map is immutable, and the table is changed under a lock.
unsafe impl Send for Registration {}
// SAFETY: `&self` gives only the immutable map.
unsafe impl Sync for Registration {}

impl Registration {
    /// Registers `map` for the `code`, which only a walk through it may read. Neither this nor dropping waits for a lookup.
    ///
    /// # Errors
    /// If a safepoint is outside the code, or the code is empty, over 4 GiB, or overlaps another registration's.
    pub fn new(code: Range<u64>, map: StackMap<'static>) -> Result<Self> {
        let Range { start, end } = code;
        if code.is_empty() {
            return Err(Error::argument("the code that the stack map describes is empty"));
        }
        Error::check_limit("the size of a stack map's code", end - start, 1 << u32::BITS)?;
        Error::check_limit("the address of a stack map's code", end, ADDRESS_LIMIT)?;
        map.check_describes(&code)?;
        check_room(((end - start) >> PAGE_BITS) as usize * 2 * size_of::<List>())?;

        let mut retired = WRITER.lock();
        for page in pages(start, end) {
            // SAFETY: only a writer frees a list.
            if let Some(other) = first_past(unsafe { spans(page) }, start).filter(|other| other.start < end) {
                return Err(Error::argument(format_args!(
                    "the code at {start:#x}..{end:#x} overlaps {:#x}..{:#x}, which already has a stack map",
                    other.start, other.end
                )));
            }
        }
        let span = Span { start, end, map: NonNull::from(Box::leak(Box::new(map))) };
        splice(span, true, &mut retired);
        retired.free_unseen();
        drop(retired);
        Ok(Self { span })
    }

    /// The map.
    #[inline]
    pub fn map(&self) -> &StackMap<'static> {
        // SAFETY: only `drop` retires it.
        unsafe { self.span.map.as_ref() }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let mut retired = WRITER.lock();
        splice(self.span, false, &mut retired);
        retired.push(Unlinked::Map(self.span.map));
        retired.free_unseen();
    }
}

impl std::fmt::Debug for Registration {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Registration({:#x}..{:#x})", self.span.start, self.span.end)
    }
}

/// Calls `visit` with the map of the code that holds `address`. Safe in a signal handler.
#[inline]
pub fn with_map<T>(address: u64, visit: impl FnOnce(&StackMap<'static>) -> T) -> Option<T> {
    let [top, middle, low] = path(address >> PAGE_BITS);
    let page = &PAGES.get(top)?.get()?[middle].get()?[low];
    let _reading = Reading::begin();
    // SAFETY: nothing is freed while we read.
    unsafe {
        let span = first_past(spans(page), address).filter(|span| span.start <= address)?;
        Some(visit(span.map.as_ref()))
    }
}

#[inline]
fn path(page: u64) -> [usize; 3] {
    let page = page as usize;
    [page / FAN_OUT / FAN_OUT, page / FAN_OUT % FAN_OUT, page % FAN_OUT]
}

/// Makes the levels that are missing.
fn pages(start: u64, end: u64) -> impl Iterator<Item = &'static AtomicPtr<List>> {
    /// Built on the heap, since the caller may be on a small stack.
    fn level<T: Default>() -> Box<Level<T>> {
        let entries: Box<[T]> = std::iter::repeat_with(T::default).take(FAN_OUT).collect();
        entries.try_into().unwrap_or_else(|_| unreachable!("it has FAN_OUT entries"))
    }
    (start >> PAGE_BITS..=(end - 1) >> PAGE_BITS)
        .map(path)
        .map(|[top, middle, low]| &PAGES[top].get_or_init(level)[middle].get_or_init(level)[low])
}

/// # Safety
/// The caller is the writer, or holds a `Reading`, for `'a`.
#[inline]
unsafe fn spans<'a>(page: &AtomicPtr<List>) -> &'a [Span] {
    // SAFETY: only the writer frees a list, and only once no `Reading` can see it.
    unsafe { page.load(SeqCst).as_ref() }.map_or(&[], List::as_slice)
}

/// The first span that ends after `address`.
#[inline]
fn first_past(spans: &[Span], address: u64) -> Option<&Span> {
    spans.get(spans.partition_point(|span| span.end <= address))
}

/// Adds `span` to the list of each of its pages, or removes it.
fn splice(span: Span, is_adding: bool, retired: &mut Retired<Unlinked>) {
    for (count, page) in (1..).zip(pages(span.start, span.end)) {
        // So that removing a long span needs no long list.
        if count % FAN_OUT == 0 {
            retired.free_unseen();
        }
        // SAFETY: `retired` is behind the writer's lock.
        let old = unsafe { spans(page) };
        let (before, after) = old.split_at(old.partition_point(|other| other.start < span.start));
        let parts = if is_adding { [before, &[span], after] } else { [before, &[], &after[1..]] };
        let mut new = List::with_capacity(parts.iter().map(|part| part.len()).sum());
        parts.iter().for_each(|part| new.extend_from_slice(part));
        let new = if new.is_empty() { null_mut() } else { Box::into_raw(Box::new(new)) };
        if let Some(old) = NonNull::new(page.swap(new, SeqCst)) {
            retired.push(Unlinked::List(old));
        }
    }
}
