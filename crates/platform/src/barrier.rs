//! Making other threads see patched instructions.

fn membarrier(command: libc::c_int) -> bool {
    // SAFETY: the call takes no pointer.
    unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) == 0 }
}

/// Readies [`synchronise_instructions`]. The first call in a process that has threads takes milliseconds.
pub fn prepare() {
    membarrier(libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_SYNC_CORE);
}

/// Makes every running thread drop the instructions that it has fetched ahead. Where the kernel refuses, they see
/// a patch a moment later.
pub fn synchronise_instructions() {
    membarrier(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE);
}
