//! Address space that the dynamic loader counts as a loaded object's, so that unwinders and collectors look there.
//!
//! Usually the loader maps the space itself, as the segments of a stub. It cannot be made to where it ignores the
//! stub's address (glibc before 2.36, in a position-independent program), or where `ulimit -d` forbids its first,
//! writable mapping of the whole. Then a stub of one page is loaded anywhere, and pointed at the space.

use std::cell::Cell;
use std::io;
use std::mem::{ManuallyDrop, offset_of};
use std::sync::atomic::Ordering::Release;
use std::sync::atomic::{AtomicU32, AtomicU64};

use object::{LittleEndian as LE, elf};

use crate::loader;
use crate::pages::{self, Reservation};
use crate::stub_object::{LoadedStub, Span, Stub};

type Header = elf::ProgramHeader64<LE>;

/// Dropping it unmaps the space.
pub struct DeclaredSpace {
    start: usize,
    stub: LoadedStub,
    // Declared after the stub, so dropped after it.
    _stub_pages: Option<StubPages>,
}

impl DeclaredSpace {
    /// Declares `spans`, which lie past the first page of the space that `reserve` gives and end with it. Their pages
    /// may start out inaccessible. The space may move to another start that `suits`. `None` if `reserve` gives none.
    pub fn new(
        machine: elf::Machine,
        reserve: impl Fn() -> io::Result<Option<Reservation>>,
        suits: impl Fn(usize) -> bool,
        spans: &[Span],
    ) -> io::Result<Option<Self>> {
        let Some(free) = reserve()?.map(|reservation| reservation.start()) else { return Ok(None) };
        let stub = Stub { machine, preferred_address: free as u64, spans, ..Stub::default() }.load();
        // The second way promises as much, and a cause that stops both is reported from there.
        if let Some(stub) = stub.ok().filter(|stub| suits(stub.address)) {
            return Ok(Some(Self { start: stub.address, stub, _stub_pages: None }));
        }
        reserve()?.map(|space| Self::from_afar(machine, space, spans)).transpose()
    }

    fn from_afar(machine: elf::Machine, space: Reservation, spans: &[Span]) -> io::Result<Self> {
        let start = space.start();
        // SAFETY: the page is in the reservation, which is new.
        unsafe { pages::commit(start..start + pages::size())? };
        let unlisted: Vec<_> = spans.iter().map(|span| Span { kind: elf::PT_NULL, ..*span }).collect();
        exchange(Some(Redirection::Wanted(space, spans.to_vec())));
        let stub =
            Stub { machine, spans: &unlisted, on_relocation: Some(redirect), ..Stub::default() }.load();
        let outcome = exchange(None);
        let stub = stub.map_err(|cause| {
            io::Error::other(format!("the object that declares it to unwinders did not load: {cause}"))
        })?;
        match outcome {
            Some(Redirection::Done(pages)) => Ok(Self { start, stub, _stub_pages: Some(pages) }),
            _ => Err(io::Error::other("the dynamic loader does not put objects where they are needed")),
        }
    }

    pub fn start(&self) -> usize {
        self.start
    }

    /// Changes the size that `dl_iterate_phdr` reports for a span, by its index. This maps nothing.
    pub fn report_size(&self, span: usize, size: usize) {
        assert!(span < self.stub.span_count);
        let field = span_header(self.stub.address, span) + offset_of!(Header, p_memsz);
        // SAFETY: the stub is loaded and has this header. The loader lends it out in place, in a writable segment.
        unsafe { AtomicU64::from_ptr(field as *mut u64) }.store(size as u64, Release);
    }
}

/// The stub's own segment comes first.
fn span_header(stub: usize, span: usize) -> usize {
    stub + size_of::<elf::FileHeader64<LE>>() + (1 + span) * size_of::<Header>()
}

/// The pages of a redirected stub. The loader unmaps the space in their stead.
struct StubPages(Option<Reservation>);

impl Drop for StubPages {
    fn drop(&mut self) {
        // Inside another `dlclose`, the loader puts off unloading the stub, and reads it later.
        self.0.take_if(|pages| loader::home_of(pages.start() as u64).is_some()).map(Reservation::keep);
    }
}

enum Redirection {
    Wanted(Reservation, Vec<Span>),
    Done(StubPages),
}

thread_local! {
    /// Empty between loads. With no destructor, it can be used while the thread's other destructors run.
    static REDIRECTION: ManuallyDrop<Cell<Option<Redirection>>> = const { ManuallyDrop::new(Cell::new(None)) };
}

fn exchange(next: Option<Redirection>) -> Option<Redirection> {
    REDIRECTION.with(|slot| slot.replace(next))
}

/// The loader calls this before it copies the stub's bounds into the table behind `_dl_find_object`.
extern "C" fn redirect() -> usize {
    /// Every glibc's `link_map` is longer, and has the object's bounds within these.
    const LINK_MAP_WORDS: usize = 136;
    let Some(Redirection::Wanted(space, spans)) = exchange(None) else { return 0 };
    let Some(link_map) = newest_link_map() else { return 0 };
    let end = spans.iter().map(|span| space.start() + (span.offset + span.size) as usize).max();
    // SAFETY: this thread holds the loader's lock, and the newest object is the stub, which starts at its bias with
    // its headers. Threads that list objects meanwhile pass over a header until it has its type.
    unsafe {
        let stub = *link_map;
        let len = (*(span_header(stub, 0) as *const Header).sub(1)).p_memsz.get(LE) as usize;
        let mut pairs = (1..LINK_MAP_WORDS).map(|index| link_map.add(index).cast::<[usize; 2]>());
        let Some((bounds, end)) = pairs.find(|&pair| *pair == [stub, stub + len]).zip(end) else { return 0 };
        let start = space.keep();
        *bounds = [start, end];
        // `dladdr` gives the start as the object's base, where tools look for an ELF header.
        (start as *mut u8).copy_from_nonoverlapping(stub as *const u8, len.min(pages::size()));
        for (index, span) in spans.iter().enumerate() {
            let header = span_header(stub, index);
            AtomicU64::from_ptr((header + offset_of!(Header, p_vaddr)) as *mut u64)
                .store(span.offset.wrapping_add(start.wrapping_sub(stub) as u64), Release);
            AtomicU32::from_ptr(header as *mut u32).store(span.kind.0, Release);
        }
        exchange(Some(Redirection::Done(StubPages(Some(Reservation::adopt(stub..stub + len))))));
    }
    0
}

/// The last `link_map` in jitcore's namespace, as words. The caller holds the loader's lock.
fn newest_link_map() -> Option<*mut usize> {
    const RTLD_DL_LINKMAP: libc::c_int = 2;
    const NEXT: usize = 3;
    let (mut info, mut own) = (std::mem::MaybeUninit::uninit(), std::ptr::null_mut::<usize>());
    // SAFETY: both outputs are live.
    unsafe { libc::dladdr1(redirect as *const _, info.as_mut_ptr(), (&raw mut own).cast(), RTLD_DL_LINKMAP) };
    let listed = |link_map: *mut usize| (!link_map.is_null()).then_some(link_map);
    // SAFETY: `l_next` is public, and the list stands still under the lock.
    std::iter::successors(listed(own), |link_map| listed(unsafe { *link_map.add(NEXT) } as *mut usize)).last()
}
