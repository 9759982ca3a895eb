//! Dylibs and resource trackers.

use super::arguments::{Boxed, Shared};
use super::errors::{ErrorRef, fallible, or_null};
use crate::session::{Dylib, Generator, Tracker, Unit};

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcJITDylibDefine(dylib: Shared<Dylib>, unit: Boxed<Unit>) -> ErrorRef {
    fallible(|| {
        let dylib = dylib.get()?;
        let mut unit = Some(unit.take()?);
        let outcome = dylib.default_tracker.try_define(&mut unit);
        // After a failure it is still the host's.
        unit.map(Boxed::give);
        outcome
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcJITDylibClear(dylib: Shared<Dylib>) -> ErrorRef {
    fallible(|| dylib.get()?.clear())
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcJITDylibAddGenerator(dylib: Shared<Dylib>, generator: Shared<Generator>) {
    or_null(|| {
        dylib.get()?.add_generator(generator.take()?);
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcJITDylibCreateResourceTracker(dylib: Shared<Dylib>) -> Shared<Tracker> {
    or_null(|| Ok(Shared::give(dylib.get()?.new_tracker())))
}

/// The header says to release this tracker, and LLVM's code must not be. It is lent, so either will do.
#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcJITDylibGetDefaultResourceTracker(dylib: Shared<Dylib>) -> Shared<Tracker> {
    or_null(|| Ok(Shared::lend(&dylib.get()?.default_tracker)))
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcReleaseResourceTracker(tracker: Shared<Tracker>) {
    or_null(|| if tracker.get()?.is_default() { Ok(()) } else { tracker.take().map(drop) })
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcResourceTrackerTransferTo(from: Shared<Tracker>, to: Shared<Tracker>) {
    or_null(|| from.get()?.transfer_to(&*to.get()?))
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcResourceTrackerRemove(tracker: Shared<Tracker>) -> ErrorRef {
    fallible(|| tracker.get()?.remove())
}
