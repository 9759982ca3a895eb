//! Pages of 2 MiB, which cost a tenth as much to fault in and to free as the small pages that they replace.

pub const SIZE: usize = 2 << 20;

const MADV_COLLAPSE: libc::c_int = 25;

/// Asks for one huge page in place of the small ones from `start` on, of which at least one has been touched.
/// Kernels before 6.1 refuse, as does one that has none or is set to deny them; the small pages then stay.
pub fn collapse(start: usize) {
    // SAFETY: the advice changes no contents.
    unsafe { libc::madvise(start as *mut _, SIZE, MADV_COLLAPSE) };
}
