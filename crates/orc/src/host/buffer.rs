//! Memory buffers.

use std::ffi::CString;
use std::mem::ManuallyDrop;

use super::{Llvm, Raw, bytes};

pub struct Buffer {
    llvm: &'static Llvm,
    raw: Raw,
}

impl Buffer {
    /// # Safety
    /// `raw` is an `LLVMMemoryBufferRef` that nothing else owns.
    pub unsafe fn own(llvm: &'static Llvm, raw: Raw) -> Self {
        Self { llvm, raw }
    }

    pub fn copy(llvm: &'static Llvm, bytes: &[u8], name: &str) -> Self {
        let name = CString::new(name).unwrap_or_default();
        // SAFETY: LLVM copies the slice and the C string into a new buffer.
        unsafe {
            Self::own(
                llvm,
                (llvm.LLVMCreateMemoryBufferWithMemoryRangeCopy)(bytes.as_ptr(), bytes.len(), name.as_ptr()),
            )
        }
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: a buffer does not change, and this one lives as long as `self`.
        unsafe { bytes((self.llvm.LLVMGetBufferStart)(self.raw), (self.llvm.LLVMGetBufferSize)(self.raw)) }
    }

    pub fn into_raw(self) -> Raw {
        ManuallyDrop::new(self).raw
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: `self` is the only owner.
        unsafe { (self.llvm.LLVMDisposeMemoryBuffer)(self.raw) };
    }
}
