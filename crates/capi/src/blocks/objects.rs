//! Visiting the host's objects.

use jitcore_base::error::Error;
use jitcore_blocks::Objects;

use super::cache::JitcoreCodeCache;
use super::{optional_owner, with_cache};
use crate::arguments::{Context, Handle, null};
use crate::guard::ErrorOut;

/// The references in code, including dead code that has not been reclaimed.
pub const JITCORE_OBJECTS_EMBEDDED: u32 = 1;
/// The keys of assumptions, for the kinds whose keys are objects. To visit them, `owner` must be 0.
pub const JITCORE_OBJECTS_KEYS: u32 = 2;
/// Owners' values that are objects.
pub const JITCORE_OBJECTS_OWNERS: u32 = 4;
const _: () = assert!(
    JITCORE_OBJECTS_EMBEDDED == Objects::EMBEDDED.bits()
        && JITCORE_OBJECTS_KEYS == Objects::KEYS.bits()
        && JITCORE_OBJECTS_OWNERS == Objects::OWNERS.bits()
);

/// Given a copy of the references. To mark, read them; after compacting, replace those that moved. No lock is held,
/// so it may use the cache. It must not throw or `longjmp`.
pub type JitcoreObjectVisitor =
    Option<unsafe extern "C" fn(context: Context, objects: *mut u64, count: usize)>;

/// Calls `visit` once with the references of one owner, or of the whole cache if `owner` is 0, unless there are none.
/// `which` is a sum of `JITCORE_OBJECTS_` constants. Only references that `visit` changes are written back, and no
/// thread may be running the code that has those.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_cache_visit_objects(
    cache: Handle<JitcoreCodeCache>,
    owner: u64,
    which: u32,
    visit: JitcoreObjectVisitor,
    context: Context,
    error: ErrorOut,
) -> bool {
    with_cache(cache, error, |cache| {
        let visit = visit.ok_or_else(|| null("visit"))?;
        let which = Objects::from_bits(which).filter(|which| !which.is_empty());
        let which =
            which.ok_or_else(|| Error::argument("which is not a sum of JITCORE_OBJECTS_ constants"))?;
        cache.visit_objects(optional_owner(owner), which, |objects| {
            // SAFETY: the visitor is told how many references there are.
            unsafe { visit(context, objects.as_mut_ptr(), objects.len()) }
        })?;
        Ok(true)
    })
}
