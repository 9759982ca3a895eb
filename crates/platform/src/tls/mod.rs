//! What thread-local storage needs from glibc and Linux.

mod anchor;
mod exit;
mod signal_lock;
mod static_area;

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

pub use self::anchor::Anchor;
pub use self::exit::{ExitHook, KernelThread};
pub use self::signal_lock::SignalLock;
pub use self::static_area::StaticBlock;
use crate::thread_vector;

/// The address from which static thread-local variables are measured.
#[inline(always)]
pub fn thread_pointer() -> u64 {
    let pointer;
    // SAFETY: the psABI has every thread keep it here.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("mov {}, fs:[0]", out(reg) pointer, options(nostack, readonly, pure));
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("mrs {}, tpidr_el0", out(reg) pointer, options(nostack, nomem, pure));
    }
    pointer
}

/// Where glibc keeps a shared object's thread-local variable.
pub enum Exported {
    /// At this offset from every thread's pointer.
    Static(u64),
    /// In a block that each thread gets at its first access.
    Dynamic {
        /// glibc's number for the object.
        module: u64,
        /// From the start of the block.
        offset: u64,
    },
}

impl Exported {
    /// The variable for which `dlsym` gave `address` to the calling thread.
    pub fn at(address: u64) -> Option<Self> {
        // Found now, because a thread's first access may come in a signal handler.
        get_addr();
        // SAFETY: the vector has as many entries as it says, and only its own thread changes it.
        let entries = unsafe {
            std::slice::from_raw_parts(thread_vector().add(1), (*thread_vector().sub(1))[0] as usize)
        };
        // Blocks do not overlap, so the nearest start below the variable is that of its own.
        let candidates = (1..).zip(entries).filter(|(_, [block, _])| (1..=address).contains(block));
        let (module, &[block, allocation]) = candidates.max_by_key(|(_, [block, _])| block)?;
        Some(match allocation {
            0 => Self::Static(address.wrapping_sub(thread_pointer())),
            _ => Self::Dynamic { module, offset: address - block },
        })
    }
}

/// glibc's `__tls_get_addr`, which takes a module's number and an offset. It is looked up, because naming it would keep
/// a statically linked program from using any of jitcore.
#[inline]
pub fn get_addr() -> Option<unsafe extern "C" fn(&[u64; 2]) -> u64> {
    static FOUND: AtomicUsize = AtomicUsize::new(0);

    #[cold]
    fn find() -> usize {
        // SAFETY: the name is a C string.
        let address = unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"__tls_get_addr".as_ptr()) } as usize;
        FOUND.store(address, Relaxed);
        address
    }

    let address = Some(FOUND.load(Relaxed)).filter(|&address| address != 0).unwrap_or_else(find);
    // SAFETY: the psABI gives the function this type, and 0 is `None`.
    unsafe { std::mem::transmute(address) }
}

/// Ends the process as glibc does, since an access to a variable has no way to fail.
#[cold]
pub fn out_of_memory() -> ! {
    const MESSAGE: &str = "jitcore: cannot allocate memory for thread-local data\n";
    // SAFETY: the message has that length.
    unsafe {
        libc::write(libc::STDERR_FILENO, MESSAGE.as_ptr().cast(), MESSAGE.len());
        libc::_exit(127)
    }
}
