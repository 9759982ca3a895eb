//! An error's message, and the kind that travels with it.

use std::ffi::c_char;

use jitcore_base::error::{Error, ErrorKind};

use crate::string::{tag_of, to_tagged_c_string};

/// There is no error.
pub const JITCORE_ERROR_NONE: u32 = 0;
/// An argument or a setting is wrong, such as a NULL handle.
pub const JITCORE_ERROR_INVALID_ARGUMENT: u32 = 1;
/// An input is damaged or invalid, or is not what the call takes.
pub const JITCORE_ERROR_BAD_INPUT: u32 = 2;
/// The input is for another machine, or needs something that jitcore does not offer.
pub const JITCORE_ERROR_UNSUPPORTED: u32 = 3;
/// A file is missing or cannot be read.
pub const JITCORE_ERROR_UNREADABLE_FILE: u32 = 4;
/// Nothing defines a symbol that the code uses, or that was looked up.
pub const JITCORE_ERROR_UNDEFINED_SYMBOL: u32 = 5;
/// Two inputs or modules define one symbol.
pub const JITCORE_ERROR_DUPLICATE_SYMBOL: u32 = 6;
/// A relocation cannot be applied.
pub const JITCORE_ERROR_RELOCATION: u32 = 7;
/// The engine has a live library of that name.
pub const JITCORE_ERROR_NAME_IN_USE: u32 = 8;
/// The engine has no live library of that name.
pub const JITCORE_ERROR_NO_SUCH_LIBRARY: u32 = 9;
/// The dynamic loader could not load a shared library.
pub const JITCORE_ERROR_LOADER: u32 = 10;
/// A constructor or destructor threw an exception that nothing caught.
pub const JITCORE_ERROR_THROWN: u32 = 11;
/// One of the host's callbacks failed.
pub const JITCORE_ERROR_CALLBACK: u32 = 12;
/// The work needs LLVM, and none can be loaded.
pub const JITCORE_ERROR_COMPILER_UNAVAILABLE: u32 = 13;
/// The process that runs LLVM ended. The next compilation starts another.
pub const JITCORE_ERROR_COMPILER_CRASHED: u32 = 14;
/// A compilation took longer than the time limit.
pub const JITCORE_ERROR_TIME_LIMIT: u32 = 15;
/// The thread's cancel check ended a compilation or a wait.
pub const JITCORE_ERROR_CANCELLED: u32 = 16;
/// A size or a count is past one of jitcore's limits.
pub const JITCORE_ERROR_LIMIT: u32 = 17;
/// There is not enough memory or address space.
pub const JITCORE_ERROR_OUT_OF_MEMORY: u32 = 18;
/// A system call failed for another reason, such as a lack of file descriptors.
pub const JITCORE_ERROR_SYSTEM_FAILURE: u32 = 19;
/// A cache's code limit is reached. Invalidate or free something, reclaim, and try again.
pub const JITCORE_ERROR_CODE_LIMIT: u32 = 20;
/// An assumption, or a block that is a target, has been invalidated. Compile again.
pub const JITCORE_ERROR_INVALIDATED: u32 = 21;
/// The call names something that has been freed, such as a block, a stub or an owner.
pub const JITCORE_ERROR_STALE: u32 = 22;
/// A stack walk met a frame that it cannot read.
pub const JITCORE_ERROR_UNREADABLE_FRAME: u32 = 23;
/// jitcore has a bug. Please report it.
pub const JITCORE_ERROR_INTERNAL: u32 = 24;

/// The `JITCORE_ERROR_` constant for a message that jitcore stored in `*error` or gave to a failure handler. It must be
/// that very string, unchanged, and not a copy. NULL gives `JITCORE_ERROR_NONE`. Later versions may add kinds.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitcore_error_kind(message: *const c_char) -> u32 {
    // SAFETY: every message comes from `to_message`.
    if message.is_null() { JITCORE_ERROR_NONE } else { unsafe { tag_of(message) }.into() }
}

/// It is freed with `jitcore_string_dispose`.
#[cold]
pub fn to_message(error: &Error) -> *mut c_char {
    to_tagged_c_string(&error.to_string(), constant_for(error.kind()) as u8)
}

#[deny(clippy::wildcard_enum_match_arm, reason = "each new variant needs a constant")]
fn constant_for(kind: &ErrorKind) -> u32 {
    use ErrorKind::*;
    match kind {
        InvalidArgument(_) => JITCORE_ERROR_INVALID_ARGUMENT,
        BadInput { .. } | Compile { .. } | BadSection { .. } => JITCORE_ERROR_BAD_INPUT,
        Unsupported(_) => JITCORE_ERROR_UNSUPPORTED,
        Unreadable { .. } => JITCORE_ERROR_UNREADABLE_FILE,
        Undefined(_) | UndefinedInImage { .. } | NoSuchSymbol { .. } | NotInNamespace { .. } => {
            JITCORE_ERROR_UNDEFINED_SYMBOL
        }
        Duplicate { .. } => JITCORE_ERROR_DUPLICATE_SYMBOL,
        Relocation { .. } => JITCORE_ERROR_RELOCATION,
        NameInUse { .. } => JITCORE_ERROR_NAME_IN_USE,
        NoSuchLibrary(_) => JITCORE_ERROR_NO_SUCH_LIBRARY,
        Loader { .. } => JITCORE_ERROR_LOADER,
        Thrown(_) => JITCORE_ERROR_THROWN,
        Host(_) => JITCORE_ERROR_CALLBACK,
        CompilerUnavailable(_) => JITCORE_ERROR_COMPILER_UNAVAILABLE,
        CompilerCrashed { .. } => JITCORE_ERROR_COMPILER_CRASHED,
        TimeLimit { .. } => JITCORE_ERROR_TIME_LIMIT,
        Cancelled(_) => JITCORE_ERROR_CANCELLED,
        Limit { .. } => JITCORE_ERROR_LIMIT,
        OutOfMemory { .. } | CompilerOutOfMemory { .. } => JITCORE_ERROR_OUT_OF_MEMORY,
        System { .. } => JITCORE_ERROR_SYSTEM_FAILURE,
        CodeLimit { .. } => JITCORE_ERROR_CODE_LIMIT,
        Invalidated(_) => JITCORE_ERROR_INVALIDATED,
        Stale(_) => JITCORE_ERROR_STALE,
        UnreadableFrame { .. } => JITCORE_ERROR_UNREADABLE_FRAME,
        Internal(_) => JITCORE_ERROR_INTERNAL,
        _ => JITCORE_ERROR_INTERNAL,
    }
}
