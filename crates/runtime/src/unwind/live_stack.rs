//! The promise on which every read of a stack rests.

/// Proof that a stack may be walked. Its methods take only addresses that this stack's registers, unwind rules and
/// stack maps have led to, or that were checked against its bounds.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LiveStack(());

impl LiveStack {
    /// # Safety
    /// For as long as the proof and what is found with it are used, the stack stands still, and its code and that
    /// code's maps stay loaded. The maps, and the registers that the walk starts from, are true to it.
    pub unsafe fn assume() -> Self {
        Self(())
    }

    #[inline]
    pub fn read<T: Copy>(self, address: u64) -> T {
        // SAFETY: true rules and maps lead only to words of a live frame.
        unsafe { (address as *const T).read_unaligned() }
    }

    #[inline]
    pub fn write<T: Copy>(self, address: u64, value: T) {
        // SAFETY: true maps lead only to roots, which the stopped code expects a collector to change.
        unsafe { (address as *mut T).write_unaligned(value) }
    }

    /// Code or a map that one of the stack's return addresses led to.
    #[inline]
    pub fn borrow<T: ?Sized>(self, loaded: *const T) -> &'static T {
        // SAFETY: the stack's code and its maps stay loaded, and neither changes.
        unsafe { &*loaded }
    }
}
