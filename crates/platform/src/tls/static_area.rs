//! Blocks in *static* TLS, the small area next to the thread pointer that local-exec and initial-exec code expects.
//!
//! Only glibc can fill such a block in every thread, so each is a generated shared object. glibc takes the area back
//! only from its far end, so an object stays loaded until those beyond it are gone. One that is closed out of order is
//! lost for good, so one thread at a time has a [`Claim`], from loading an object until it is listed here, and while it
//! closes one.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use object::elf;

use super::thread_pointer;
use crate::fork::{LoaderLock, Lock};
use crate::is_alone;
use crate::stub_object::{LoadedStub, Span, StaticTemplate, Stub};

/// Blocks are multiples of this, because glibc never takes back the padding between two.
pub(super) const STEP: u64 = 16;
/// The most that the area offers, unless the program or its libraries asked for more at start-up.
const ALIGNMENT: u64 = if cfg!(target_arch = "x86_64") { 64 } else { 32 };
/// The largest block that is kept for the next library, which spares a process with one thread the dynamic loader.
const LARGEST_SPARE: u64 = 256;

pub(super) const MACHINE: elf::Machine =
    if cfg!(target_arch = "x86_64") { elf::EM_X86_64 } else { elf::EM_AARCH64 };

static AREA: Lock<Area> = Lock::new(Area { blocks: BTreeMap::new(), bytes: 0, budget: None });

/// What [`StaticBlock::room`] gives. It changes under the lock.
static ROOM: AtomicU64 = AtomicU64::new(u64::MAX);

struct Area {
    /// By distance from the thread pointer.
    blocks: BTreeMap<u64, Block>,
    /// Their total size.
    bytes: u64,
    /// The most that `bytes` may be. It is lowered when glibc refuses, until a block goes back.
    budget: Option<u64>,
}

struct Block {
    stub: LoadedStub,
    offset: u64,
    size: u64,
    is_used: bool,
}

/// The area grows down from the thread pointer on x86-64, and up on AArch64.
fn distance(offset: u64) -> u64 {
    (offset as i64).unsigned_abs()
}

/// 1 KiB of glibc's 1,664 spare bytes, and whatever the user has added to them. The rest is left for the host's own
/// shared libraries, which cannot do without.
fn full_budget() -> u64 {
    const DEFAULT_OPTIONAL: u64 = 512;
    let tunables = crate::trusted_variable("GLIBC_TUNABLES");
    let optional = String::from_utf8_lossy(&tunables).rsplit(':').find_map(|tunable| {
        let value = tunable.strip_prefix("glibc.rtld.optional_static_tls=")?;
        value.strip_prefix("0x").map_or_else(|| value.parse(), |hex| u64::from_str_radix(hex, 16)).ok()
    });
    optional.unwrap_or(DEFAULT_OPTIONAL).saturating_add(1024 - DEFAULT_OPTIONAL)
}

/// Bytes at the same offset from every thread's pointer.
pub struct StaticBlock {
    offset: u64,
}

impl StaticBlock {
    /// No larger block is likely to find room. This takes no lock.
    #[inline]
    pub fn room() -> u64 {
        ROOM.load(Relaxed)
    }

    /// Makes a block that starts in every thread as the zeroes that `fill` writes over. `None` means that the area has
    /// no such room. Fails with the loader's message.
    pub fn new(size: u64, align: u64, fill: impl Fn(&mut [u8])) -> Result<Option<Self>, String> {
        let align = align.max(STEP);
        let size = size.max(1).next_multiple_of(align);
        if align > ALIGNMENT {
            return Ok(None);
        }
        let mut area = AREA.lock();
        if let Some(offset) = area.reuse(size, align, &fill) {
            return Ok(Some(Self { offset }));
        }
        let unused =
            area.blocks.values().rev().take_while(|block| !block.is_used).map(|block| block.size).sum();
        if !area.has_room(size.saturating_sub(unused)) {
            return Ok(None);
        }
        drop(area);

        let claim = Claim::take();
        while claim.close_last(false) {}
        let mut area = AREA.lock();
        let gap = area.gap_before(align);
        let has_room = area.has_room(gap + size);
        drop(area);
        if !has_room || gap != 0 && claim.add(&vec![0; gap as usize], STEP, false)?.is_none() {
            return Ok(None);
        }
        let mut template = vec![0; size as usize];
        fill(&mut template);
        Ok(claim.add(&template, align, true)?.map(|offset| Self { offset }))
    }

    /// From the thread pointer.
    pub fn offset(&self) -> u64 {
        self.offset
    }
}

impl Drop for StaticBlock {
    fn drop(&mut self) {
        let mut area = AREA.lock();
        area.blocks.entry(distance(self.offset)).and_modify(|block| block.is_used = false);
        area.update_room();
        if area.can_close_last(true) {
            drop(area);
            drop(Claim::take());
        }
    }
}

impl Area {
    fn budget(&mut self) -> u64 {
        *self.budget.get_or_insert_with(full_budget)
    }

    fn has_room(&mut self, size: u64) -> bool {
        self.bytes + size <= self.budget()
    }

    fn update_room(&mut self) {
        let used: u64 = self.blocks.values().filter(|block| block.is_used).map(|block| block.size).sum();
        ROOM.store(self.budget().saturating_sub(used), Relaxed);
    }

    /// The only thread can fill an unused block by itself.
    fn reuse(&mut self, size: u64, align: u64, fill: impl Fn(&mut [u8])) -> Option<u64> {
        let fits =
            |block: &&mut Block| !block.is_used && block.size >= size && block.offset.is_multiple_of(align);
        let block = is_alone().then(|| self.blocks.values_mut().find(fits))??;
        // SAFETY: the headers are the loaded stub's.
        let image =
            headers(&block.stub).map(|header| unsafe { *header }).find(|it| it.p_type == libc::PT_TLS)?;
        for start in [block.stub.address as u64 + image.p_vaddr, thread_pointer().wrapping_add(block.offset)]
        {
            // SAFETY: the stub's template and this thread's block are writable, of this size, and unused.
            let bytes = unsafe { std::slice::from_raw_parts_mut(start as *mut u8, block.size as usize) };
            bytes.fill(0);
            fill(bytes);
        }
        block.is_used = true;
        let offset = block.offset;
        self.update_room();
        Some(offset)
    }

    /// The gap that a block aligned to `align` would leave after our last one.
    fn gap_before(&self, align: u64) -> u64 {
        let Some((&distance, block)) = self.blocks.last_key_value() else { return 0 };
        let edge = if cfg!(target_arch = "x86_64") { distance } else { distance + block.size };
        edge.next_multiple_of(align) - edge
    }

    fn can_close_last(&self, keeps_spare: bool) -> bool {
        let mut blocks = self.blocks.values().rev();
        let Some(last) = blocks.next().filter(|last| !last.is_used) else { return false };
        let is_spare =
            is_alone() && last.size <= LARGEST_SPARE && blocks.next().is_none_or(|next| next.is_used);
        !(keeps_spare && is_spare)
    }
}

/// The right to load and close blocks. Dropping it gives glibc the unused ones at the far end.
struct Claim {
    _lock: LoaderLock,
}

impl Claim {
    fn take() -> Self {
        Self { _lock: LoaderLock::take() }
    }

    fn add(&self, template: &[u8], align: u64, is_used: bool) -> Result<Option<u64>, String> {
        let (loaded, size) = (load(template, align, &[])?, template.len() as u64);
        let mut area = AREA.lock();
        let Some((stub, offset)) = loaded else {
            area.budget = Some(area.bytes + size - STEP);
            area.update_room();
            return Ok(None);
        };
        area.bytes += size;
        area.blocks.insert(distance(offset), Block { stub, offset, size, is_used });
        area.update_room();
        Ok(Some(offset))
    }

    /// Closes the furthest block if it is unused.
    fn close_last(&self, keeps_spare: bool) -> bool {
        let mut area = AREA.lock();
        let Some((_, block)) = area.can_close_last(keeps_spare).then(|| area.blocks.pop_last()).flatten()
        else {
            return false;
        };
        area.bytes -= block.size;
        area.budget = None;
        area.update_room();
        drop(area);
        drop(block);
        true
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        while self.close_last(true) {}
    }
}

/// Loads a stub whose block is static, and gives the block's offset. `None` means that glibc has no room.
pub(super) fn load(template: &[u8], align: u64, spans: &[Span]) -> Result<Option<(LoadedStub, u64)>, String> {
    let stub = Stub {
        machine: MACHINE,
        spans,
        static_block: Some(StaticTemplate { bytes: template, align }),
        ..Stub::default()
    };
    match stub.load() {
        Ok(stub) => {
            let offset = stub.static_offset;
            Ok(Some((stub, offset)))
        }
        Err(message) if message.contains("static TLS") => Ok(None),
        Err(message) => Err(message),
    }
}

/// A stub's program headers, which are writable: its first segment, its spans, and the rest.
pub(super) fn headers(stub: &LoadedStub) -> impl Iterator<Item = *mut libc::Elf64_Phdr> {
    // SAFETY: a stub's first segment starts with its file header.
    let file = unsafe { *(stub.address as *const libc::Elf64_Ehdr) };
    let first = (stub.address + file.e_phoff as usize) as *mut libc::Elf64_Phdr;
    (0..file.e_phnum.into()).map(move |index| first.wrapping_add(index))
}
