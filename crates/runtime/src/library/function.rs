//! Calling linked code from Rust.

use std::marker::PhantomData;

use super::Library;

/// A function that borrows its library. It has a `call` method if `F` is an `extern "C"` or `extern "C-unwind"`
/// function of up to twelve arguments.
///
/// The pointer cannot be copied out by safe code, since the copy would outlive the library:
///
/// ```compile_fail,E0614
/// fn escape(function: jitcore::Function<'_, extern "C" fn()>) -> extern "C" fn() {
///     *function
/// }
/// ```
#[derive(Clone, Copy)]
pub struct Function<'library, F>(F, PhantomData<&'library Library>);

impl Library {
    /// A function that cannot outlive this handle.
    ///
    /// # Safety
    /// `F` is a function pointer type that matches the function.
    pub unsafe fn function<F: Copy>(&self, name: impl AsRef<[u8]>) -> Option<Function<'_, F>> {
        const { assert!(size_of::<F>() == size_of::<u64>(), "F must be a function pointer") };
        let address = self.address(name).filter(|&address| address != 0)?;
        // SAFETY: `F` is a function pointer, and the address is not null.
        Some(Function(unsafe { std::mem::transmute_copy(&address) }, PhantomData))
    }
}

impl<F> Function<'_, F> {
    /// The bare pointer, to hand to other code or for a type that has no `call`.
    ///
    /// # Safety
    /// It is called only while the library is alive.
    pub unsafe fn into_raw(self) -> F {
        self.0
    }
}

macro_rules! callable {
    ($($argument:ident $Type:ident)*) => {
        callable!("C": $($argument $Type)*);
        callable!("C-unwind": $($argument $Type)*);
        callable!(shorter: $($argument $Type)*);
    };
    ($abi:literal: $($argument:ident $Type:ident)*) => {
        impl<$($Type,)* R> Function<'_, extern $abi fn($($Type),*) -> R> {
            /// Calls the function.
            #[inline]
            #[allow(clippy::too_many_arguments, reason = "they are the function's")]
            pub fn call(&self, $($argument: $Type),*) -> R {
                self.0($($argument),*)
            }
        }
    };
    (shorter:) => {};
    (shorter: $first:ident $First:ident $($rest:ident)*) => { callable!($($rest)*); };
}

callable!(a A b B c C d D e E f F g G h H i I j J k K l L);
