//! Publishing, finding and freeing blocks.

use std::ffi::c_char;

use bumpalo::Bump;
use jitcore_base::error::{Error, ErrorKind};
use jitcore_blocks::{BlockId, BlockInfo, OwnerId, Position, Published};

use super::cache::JitcoreCodeCache;
use super::code::{JitcoreCode, JitcoreTarget};
use super::{owner_number, with_cache};
use crate::arguments::{Count, Growable, Handle, In, null};
use crate::guard::{ErrorOut, guard_growth};
use crate::outputs::{Out, OutArray};
use crate::string::to_c_string;

/// The call succeeded.
pub const JITCORE_REFUSAL_NONE: u32 = 0;
/// The code limit is reached. Invalidate or free something, reclaim, and try again.
pub const JITCORE_REFUSAL_CODE_LIMIT: u32 = 1;
/// An assumption, or a block that is a target, has been invalidated. Compile again.
pub const JITCORE_REFUSAL_INVALIDATED: u32 = 2;
/// The call named a block, draft, owner or stub that has been freed.
pub const JITCORE_REFUSAL_STALE: u32 = 3;
/// Any other failure.
pub const JITCORE_REFUSAL_OTHER: u32 = 4;

/// A block or a stub that can be run.
#[repr(C)]
pub struct JitcoreEntry {
    /// Its id, or 0 if there is none.
    pub id: u64,
    /// Where to call it or jump to it, or 0.
    pub address: u64,
    /// A `JITCORE_REFUSAL_` constant.
    pub refusal: u32,
}

impl JitcoreEntry {
    pub(super) fn new(id: u64, address: u64) -> Self {
        Self { id, address, refusal: JITCORE_REFUSAL_NONE }
    }

    /// Stores the outcome of `make`, whether or not it fails.
    #[inline]
    pub(super) fn store(
        entry: Out<Self>,
        error: ErrorOut,
        make: impl FnOnce() -> Result<Self, Error>,
    ) -> bool {
        let refused = |refusal| Self { id: 0, address: 0, refusal };
        entry.store(refused(JITCORE_REFUSAL_OTHER));
        guard_growth(error, || {
            entry.required("entry")?.store(make().inspect_err(|cause| entry.store(refused(refusal(cause))))?);
            Ok(true)
        })
    }
}

#[cold]
fn refusal(cause: &Error) -> u32 {
    match cause.kind() {
        ErrorKind::CodeLimit { .. } => JITCORE_REFUSAL_CODE_LIMIT,
        ErrorKind::Invalidated(_) => JITCORE_REFUSAL_INVALIDATED,
        ErrorKind::Stale(_) => JITCORE_REFUSAL_STALE,
        _ => JITCORE_REFUSAL_OTHER,
    }
}

/// A published block. Its bytes can be read until it is reclaimed.
#[repr(C)]
pub struct JitcoreBlockInfo {
    /// Its id.
    pub id: u64,
    /// Where to call it or jump to it.
    pub entry: u64,
    /// Where the inline bytes are.
    pub inline_address: u64,
    /// How many there are.
    pub inline_len: u64,
    /// Where the outlined bytes are, or 0.
    pub outlined_address: u64,
    /// How many there are.
    pub outlined_len: u64,
    /// Its owner, or 0.
    pub owner: u64,
    /// The owner's value, or 0.
    pub owner_value: u64,
    /// Its version key.
    pub version: u64,
    /// The start of the range of bytecode that it covers.
    pub bytecode_start: u32,
    /// The end of that range.
    pub bytecode_end: u32,
    /// Whether it has been neither invalidated nor freed with its owner.
    pub valid: bool,
}

impl From<BlockInfo> for JitcoreBlockInfo {
    fn from(block: BlockInfo) -> Self {
        Self {
            id: block.id.0,
            entry: block.entry,
            inline_address: block.inline.start,
            inline_len: block.inline.end - block.inline.start,
            outlined_address: block.outlined.start,
            outlined_len: block.outlined.end - block.outlined.start,
            owner: owner_number(block.owner),
            owner_value: block.owner_value,
            version: block.version,
            bytecode_start: block.bytecode.start,
            bytecode_end: block.bytecode.end,
            valid: block.valid,
        }
    }
}

/// Places a block and makes it runnable. `draft` holds the block's assumptions, and its id becomes the block's. It may
/// be 0, for a block that assumes nothing.
///
/// A failure changes nothing, so the draft can be published again or discarded. It also sets `entry->refusal`. It
/// is an error for a field to lie outside the block or overlap another, for a target to be out of reach, or for the
/// owner to have that version already. `entry` must not be NULL.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_block_publish(
    cache: Handle<JitcoreCodeCache>,
    draft: u64,
    code: Growable<JitcoreCode>,
    entry: Out<JitcoreEntry>,
    error: ErrorOut,
) -> bool {
    JitcoreEntry::store(entry, error, || {
        let cache = &cache.get("cache")?.0;
        let mut copy = None;
        let (code, draft) = (code.lend("code", &mut copy)?, (draft != 0).then_some(BlockId(draft)));
        let Published { id, entry } = cache.publish_draft(draft, &code.read(&Bump::new())?)?;
        Ok(JitcoreEntry::new(id.0, entry))
    })
}

/// Finds the owner's valid block that starts at `bytecode_start` and has this version key. If there is none, the
/// call succeeds and `entry->id` is 0.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_block_find(
    cache: Handle<JitcoreCodeCache>,
    owner: u64,
    bytecode_start: u32,
    version: u64,
    entry: Out<JitcoreEntry>,
    error: ErrorOut,
) -> bool {
    with_cache(cache, error, |cache| {
        let found = cache.find_version(OwnerId(owner), bytecode_start, version)?;
        let (id, address) = found.map_or((0, 0), |found| (found.id.0, found.entry));
        entry.store(JitcoreEntry::new(id, address));
        Ok(true)
    })
}

/// Describes a block that has not been reclaimed.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_block_info(
    cache: Handle<JitcoreCodeCache>,
    block: u64,
    info: Out<JitcoreBlockInfo>,
    error: ErrorOut,
) -> bool {
    with_cache(cache, error, |cache| {
        info.store(cache.block(BlockId(block))?.into());
        Ok(true)
    })
}

/// The name that a block was published with, or "". The caller frees it with `jitcore_string_dispose`.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_block_name(
    cache: Handle<JitcoreCodeCache>,
    block: u64,
    error: ErrorOut,
) -> *mut c_char {
    with_cache(cache, error, |cache| {
        let name = cache.block_name(BlockId(block))?.unwrap_or_default();
        Ok(to_c_string(String::from_utf8_lossy(&name).into()))
    })
}

/// Stores the address of a block's writable data, or 0 if it has none. It lasts until the block is reclaimed.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_block_data(
    cache: Handle<JitcoreCodeCache>,
    block: u64,
    address: Out<u64>,
    error: ErrorOut,
) -> bool {
    with_cache(cache, error, |cache| {
        address.store(cache.block_data(BlockId(block))?.start);
        Ok(true)
    })
}

/// Replaces the patchable constant or object at a position. The value must fit the field, as a signed or an unsigned
/// number. Other threads may be running the block, and see the old field or the new; once this returns, the new.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_block_patch(
    cache: Handle<JitcoreCodeCache>,
    block: u64,
    at: u32,
    value: u64,
    error: ErrorOut,
) -> bool {
    with_cache(cache, error, |cache| cache.patch(BlockId(block), Position(at), value).map(|()| true))
}

/// Points the patchable reference at a position to another target, in one step as `jitcore_block_patch` does. A
/// symbol's library stays loaded until the block is reclaimed.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_block_retarget(
    cache: Handle<JitcoreCodeCache>,
    block: u64,
    at: u32,
    target: In<JitcoreTarget>,
    error: ErrorOut,
) -> bool {
    with_cache(cache, error, |cache| {
        let (target, arena) = (target.optional().ok_or_else(|| null("target"))?, Bump::new());
        cache.retarget(BlockId(block), Position(at), target.required("the reference", &arena)?).map(|()| true)
    })
}

/// Whether a block, valid or not, holds `address`. If so, describes it in `info`. It takes no lock and
/// allocates nothing, so it is safe in a signal handler.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_block_at(
    cache: Handle<JitcoreCodeCache>,
    address: u64,
    info: Out<JitcoreBlockInfo>,
) -> bool {
    let find = || info.store_found(cache.optional().and_then(|it| it.0.block_at(address)).map(Into::into));
    // Not `guard`, whose thread-local variable may allocate on first use.
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(find)).unwrap_or(false)
}

/// Lists an owner's valid blocks, oldest first, and stores how many there are in `*count`.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_owner_blocks(
    cache: Handle<JitcoreCodeCache>,
    owner: u64,
    blocks: OutArray<JitcoreBlockInfo>,
    capacity: Count,
    count: Out<usize>,
    error: ErrorOut,
) -> bool {
    with_cache(cache, error, |cache| {
        let all = cache.blocks_of(OwnerId(owner))?;
        count.store(blocks.fill(capacity, all.into_iter().map(Into::into)));
        Ok(true)
    })
}

/// Frees a block at once, valid or not: the host says that no thread is in it or on its way there. If other code
/// still leads to it, it waits for `jitcore_cache_reclaim` instead.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_block_free(cache: Handle<JitcoreCodeCache>, block: u64, error: ErrorOut) -> bool {
    with_cache(cache, error, |cache| cache.free_block(BlockId(block)).map(|()| true))
}
