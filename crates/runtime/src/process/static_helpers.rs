//! Helpers that libgcc ships only in its archive. Naming them here links them into jitcore.

/// Gives the address of the helper called `$wanted`, if it is one of those listed.
macro_rules! one_of {
    ($wanted:expr, $($name:expr),*) => {
        match $wanted {
            $($name => {
                #[link(name = "gcc")]
                unsafe extern "C" {
                    #[link_name = $name]
                    static HELPER: u8;
                }
                Some(&raw const HELPER as u64)
            })*
            _ => None,
        }
    };
}

#[cfg(target_arch = "x86_64")]
pub fn find(name: &str) -> Option<u64> {
    one_of!(name, "__cpu_model", "__cpu_features2", "__cpu_indicator_init")
}

#[cfg(target_arch = "aarch64")]
pub fn find(name: &str) -> Option<u64> {
    macro_rules! outline_atomics {
        ($($operation:literal)*) => {
            None$(.or_else(|| {
                // Older versions of libgcc lack the `_sync` form, which ends with a full barrier.
                unsafe extern "C" fn sync(x0: u64, x1: u64, x2: u64, x3: u64, x4: u64) -> u128 {
                    unsafe extern "C" {
                        #[link_name = concat!("__aarch64_", $operation, "_acq_rel")]
                        fn operation(x0: u64, x1: u64, x2: u64, x3: u64, x4: u64) -> u128;
                    }
                    // SAFETY: the caller's registers go through unchanged, in both directions.
                    let previous = unsafe { operation(x0, x1, x2, x3, x4) };
                    std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
                    previous
                }
                if name == concat!("__aarch64_", $operation, "_sync") {
                    return Some(sync as *const () as u64);
                }
                one_of!(
                    name,
                    concat!("__aarch64_", $operation, "_relax"),
                    concat!("__aarch64_", $operation, "_acq"),
                    concat!("__aarch64_", $operation, "_rel"),
                    concat!("__aarch64_", $operation, "_acq_rel")
                )
            }))*
        };
    }
    outline_atomics!(
        "cas1" "cas2" "cas4" "cas8" "cas16" "swp1" "swp2" "swp4" "swp8"
        "ldadd1" "ldadd2" "ldadd4" "ldadd8" "ldclr1" "ldclr2" "ldclr4" "ldclr8"
        "ldeor1" "ldeor2" "ldeor4" "ldeor8" "ldset1" "ldset2" "ldset4" "ldset8"
    )
}
