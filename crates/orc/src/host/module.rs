//! ORC's thread-safe contexts and modules.

use std::ffi::{CStr, c_int};
use std::sync::Arc;

use super::{Buffer, Llvm, Raw, bytes};
use crate::error::{Error, Result};
use crate::names::{Flags, Name, Pool, mangle};
use crate::thread_lock::ThreadLock;

const EXTERNAL_LINKAGE: c_int = 0;
/// `linkonce`, `linkonce_odr`, `weak`, `weak_odr` and `common`.
const WEAK_LINKAGES: [c_int; 5] = [2, 3, 5, 6, 14];
const HIDDEN_VISIBILITY: c_int = 1;
const FUNCTION_TYPE: c_int = 9;

/// It lives as long as any of its modules.
pub struct Context {
    llvm: &'static Llvm,
    raw: Raw,
    lock: ThreadLock,
}

impl Context {
    pub fn new(llvm: &'static Llvm) -> Self {
        // SAFETY: the context is new.
        unsafe { Self::own(llvm, (llvm.LLVMContextCreate)()) }
    }

    /// # Safety
    /// `raw` is an `LLVMContextRef` that nothing else owns.
    pub unsafe fn own(llvm: &'static Llvm, raw: Raw) -> Self {
        Self { llvm, raw, lock: ThreadLock::default() }
    }

    pub fn raw(&self) -> Raw {
        self.raw
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: `self` is the only owner.
        unsafe { (self.llvm.LLVMContextDispose)(self.raw) };
    }
}

pub struct Module {
    context: Arc<Context>,
    raw: Raw,
}

impl Module {
    /// # Safety
    /// `raw` is an `LLVMModuleRef` that nothing else owns.
    pub unsafe fn own(raw: Raw, context: Arc<Context>) -> Self {
        Self { context, raw }
    }

    /// `work` gets the live module, while no other thread uses its context.
    pub fn with<T>(&self, work: impl FnOnce(&'static Llvm, Raw) -> T) -> T {
        self.context.lock.with(|| work(self.context.llvm, self.raw))
    }

    pub fn identifier(&self) -> String {
        let mut len = 0;
        // SAFETY: the module is live and locked, and gives the length of its text.
        self.with(|llvm, module| unsafe {
            let start = (llvm.LLVMGetModuleIdentifier)(module, &raw mut len);
            jitcore::text::printable(bytes(start, len))
        })
    }

    /// Gives the module this layout if it has none, and refuses any other.
    pub fn require_data_layout(&self, wanted: &CStr) -> Result<()> {
        // SAFETY: the module is live and locked, and its layout is a C string.
        self.with(|llvm, module| unsafe {
            match CStr::from_ptr((llvm.LLVMGetDataLayoutStr)(module)) {
                own if own.is_empty() => (llvm.LLVMSetDataLayout)(module, wanted.as_ptr()),
                own if own == wanted => {}
                own => {
                    let (own, wanted) = (own.to_string_lossy(), wanted.to_string_lossy());
                    return Err(Error(format!(
                        "Added modules have incompatible data layouts: {own} (module) vs {wanted} (jit)"
                    )));
                }
            }
            Ok(())
        })
    }

    pub fn has_debug_info(&self) -> bool {
        // SAFETY: the module is live and locked.
        self.with(|llvm, module| unsafe {
            (llvm.LLVMGetNamedMetadataNumOperands)(module, c"llvm.dbg.cu".as_ptr()) != 0
        })
    }

    /// Blocks and instructions first lose their names, which no code depends on and which are slow to write.
    pub fn bitcode(&self) -> Buffer {
        // SAFETY: the module is live and locked, each value is a part of it, and the buffer is new.
        self.with(|llvm, module| unsafe {
            let unname = |value| (llvm.LLVMSetValueName2)(value, c"".as_ptr(), 0);
            for function in list((llvm.LLVMGetFirstFunction)(module), llvm.LLVMGetNextFunction) {
                for block in list((llvm.LLVMGetFirstBasicBlock)(function), llvm.LLVMGetNextBasicBlock) {
                    unname((llvm.LLVMBasicBlockAsValue)(block));
                    list((llvm.LLVMGetFirstInstruction)(block), llvm.LLVMGetNextInstruction).for_each(unname);
                }
            }
            Buffer::own(llvm, (llvm.LLVMWriteBitcodeToMemoryBuffer)(module))
        })
    }

    /// What other modules can refer to.
    pub fn definitions(&self, pool: &Pool) -> Vec<(Name, Flags)> {
        let mut found = Vec::new();
        // SAFETY: the module is live and locked, and each value is one of its globals.
        self.with(|llvm, module| unsafe {
            for (first, next) in [
                (llvm.LLVMGetFirstFunction, llvm.LLVMGetNextFunction),
                (llvm.LLVMGetFirstGlobal, llvm.LLVMGetNextGlobal),
                (llvm.LLVMGetFirstGlobalAlias, llvm.LLVMGetNextGlobalAlias),
                (llvm.LLVMGetFirstGlobalIFunc, llvm.LLVMGetNextGlobalIFunc),
            ] {
                for value in list(first(module), next) {
                    let linkage = (llvm.LLVMGetLinkage)(value);
                    let is_weak = WEAK_LINKAGES.contains(&linkage);
                    if (llvm.LLVMIsDeclaration)(value) != 0 || linkage != EXTERNAL_LINKAGE && !is_weak {
                        continue;
                    }
                    let mut len = 0;
                    let start = (llvm.LLVMGetValueName2)(value, &raw mut len);
                    let name = bytes(start, len);
                    let is_exported = (llvm.LLVMGetVisibility)(value) != HIDDEN_VISIBILITY;
                    let is_callable =
                        (llvm.LLVMGetTypeKind)((llvm.LLVMGlobalGetValueType)(value)) == FUNCTION_TYPE;
                    if !name.is_empty() {
                        let name = pool.intern(mangle(name));
                        found.push((name, Flags::new(is_exported, is_weak, is_callable)));
                    }
                }
            }
        });
        found
    }
}

/// # Safety
/// `first` is null or starts one of LLVM's lists, which `next` follows. The list stays as it is while this is in use.
unsafe fn list(first: Raw, next: unsafe extern "C" fn(Raw) -> Raw) -> impl Iterator<Item = Raw> {
    // SAFETY: each item comes from the list, which is still live.
    std::iter::successors(first.non_null(), move |&item| unsafe { next(item) }.non_null())
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: `self` is the only owner, and the context is still live.
        self.with(|llvm, module| unsafe { (llvm.LLVMDisposeModule)(module) });
    }
}
