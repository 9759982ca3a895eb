//! The `__tls_get_addr` of linked code. It takes a module and an offset, where the module is one of:
//!
//! | word | the offset counts from |
//! |---|---|
//! | from [`in_static_tls`] | a fixed distance from the thread pointer |
//! | below [`FIRST_ADDRESS`] | the block of the shared object that has this number in glibc |
//! | the address of a [`Module`] | its block |

use jitcore_platform::tls;

use super::module::Module;

/// Linux maps nothing below this, and lets a process have too few mappings for this many shared objects.
const FIRST_ADDRESS: u64 = 32 << 10;

/// The word for a block at this distance from the thread pointer. It is negative, unlike the others.
pub fn in_static_tls(distance: u64) -> u64 {
    1 << 63 | u64::from(distance as u32)
}

/// # Safety
/// The link wrote the pair, and its library is alive.
pub unsafe extern "C" fn get_addr(pair: &[u64; 2]) -> u64 {
    let &[module, offset] = pair;
    if module.cast_signed() < FIRST_ADDRESS.cast_signed() {
        if module.cast_signed() < 0 {
            return tls::thread_pointer().wrapping_add_signed((module as i32).into()).wrapping_add(offset);
        }
        // SAFETY: the library keeps the shared object loaded.
        return tls::get_addr().map_or(0, |get_addr| unsafe { get_addr(pair) });
    }
    // SAFETY: the library keeps the module alive. A route leads to the thread's table, which starts with its size.
    unsafe {
        let module = &*(module as *const Module);
        let table = *(tls::thread_pointer().wrapping_add(module.route.anchor) as *const usize);
        if module.route.slot < *(table as *const usize)
            && let block @ 1.. = *((table + module.route.slot) as *const u64)
        {
            return block.wrapping_add(offset);
        }
        first_access(module, offset)
    }
}

#[cold]
#[inline(never)]
extern "C" fn first_access(module: &Module, offset: u64) -> u64 {
    module.block().unwrap_or_else(|| tls::out_of_memory()).wrapping_add(offset)
}
