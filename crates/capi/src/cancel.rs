//! `jitcore_set_cancel_check`.

use std::cell::Cell;

use crate::arguments::Context;

/// Returns true to cancel the call that is waiting. No lock is held. It must not throw or `longjmp`.
pub type JitcoreCancelCheck = Option<extern "C" fn(context: Context) -> bool>;

thread_local! {
    static CHECK: Cell<(JitcoreCancelCheck, Context)> = Cell::default();
}

/// Lets a host stop the calling thread's compilations, such as on Ctrl-C. While this thread compiles or waits for LLVM,
/// in any engine, it calls `check` about every 40 ms, after a signal, and after each input. If that returns true, the link or
/// the compilation fails and changes nothing. It replaces the thread's former check, and may be NULL.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_set_cancel_check(check: JitcoreCancelCheck, context: Context) {
    CHECK.set((check, context));
}

pub fn is_cancelled() -> bool {
    let (check, context) = CHECK.get();
    check.is_some_and(|check| check(context))
}
