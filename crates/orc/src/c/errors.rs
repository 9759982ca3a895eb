//! Error.h, and turning failures and panics into its errors.
//!
//! Errors are libLLVM's own, since the host also has them from passes, and C++ may unwrap them. The one exception
//! says that there is no libLLVM.

use std::ffi::{CString, c_char};

use jitcore_base::panics;

use super::arguments::Text;
use crate::error::{Error, Result};
use crate::host::{Llvm, MISSING, Raw, llvm};

/// `LLVMErrorRef`: null, or an error that its holder owns.
#[derive(Default)]
#[repr(transparent)]
#[must_use]
pub struct ErrorRef(Raw);

/// Its address is the error, and its text the message.
static NO_LLVM: &std::ffi::CStr = MISSING;

fn no_llvm() -> Raw {
    Raw(NO_LLVM.as_ptr().cast_mut().cast())
}

impl ErrorRef {
    pub fn give(Error(message): Error) -> Self {
        let message = CString::new(message.replace('\0', "\\0")).unwrap_or_default();
        // SAFETY: LLVM copies the C string.
        Self(llvm().map_or(no_llvm(), |llvm| unsafe { (llvm.LLVMCreateStringError)(message.as_ptr()) }))
    }

    pub fn take(self) -> Result<()> {
        if self.0.non_null().is_none() {
            return Ok(());
        }
        let message = LLVMGetErrorMessage(self);
        // SAFETY: a message is a C string until it is disposed of, which happens only here.
        unsafe {
            let error = Error::new(std::ffi::CStr::from_ptr(message).to_string_lossy());
            LLVMDisposeErrorMessage(message);
            Err(error)
        }
    }

    /// The libLLVM whose error this is.
    fn maker(&self) -> Option<&'static Llvm> {
        if self.0 == no_llvm() { None } else { llvm().ok() }
    }
}

fn catch<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    panics::silence_panics();
    panics::contain(|| Ok(body()))?
}

/// For a function that returns an error.
pub fn fallible(body: impl FnOnce() -> Result<()>) -> ErrorRef {
    catch(body).map_or_else(ErrorRef::give, |()| ErrorRef::default())
}

/// For a function that cannot. It gives null, which the next call refuses.
pub fn or_null<T: Default>(body: impl FnOnce() -> Result<T>) -> T {
    catch(body).unwrap_or_default()
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMCreateStringError(message: Text) -> ErrorRef {
    fallible(|| Err(Error::new(message.get()?.to_string_lossy())))
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMGetErrorMessage(error: ErrorRef) -> *mut c_char {
    // SAFETY: the error is that libLLVM's, and is given up here.
    error.maker().map_or(no_llvm().0.cast(), |llvm| unsafe { (llvm.LLVMGetErrorMessage)(error.0) })
}

/// # Safety
/// `message` came from `LLVMGetErrorMessage`, and is not used again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn LLVMDisposeErrorMessage(message: *mut c_char) {
    if let Some(llvm) = llvm().ok().filter(|_| message != no_llvm().0.cast()) {
        // SAFETY: every other message is libLLVM's.
        unsafe { (llvm.LLVMDisposeErrorMessage)(message) };
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMConsumeError(error: ErrorRef) {
    // SAFETY: the error is that libLLVM's, and is given up here.
    error.maker().inspect(|llvm| unsafe { (llvm.LLVMConsumeError)(error.0) });
}

/// As in a release build of LLVM, which checks nothing.
#[unsafe(no_mangle)]
pub extern "C" fn LLVMCantFail(error: ErrorRef) {
    LLVMConsumeError(error);
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMGetErrorTypeId(error: ErrorRef) -> Raw {
    // SAFETY: the error is that libLLVM's.
    error
        .maker()
        .map_or_else(|| LLVMGetStringErrorTypeId(), |llvm| unsafe { (llvm.LLVMGetErrorTypeId)(error.0) })
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMGetStringErrorTypeId() -> Raw {
    // SAFETY: the function only gives an address.
    llvm().map_or(no_llvm(), |llvm| unsafe { (llvm.LLVMGetStringErrorTypeId)() })
}
