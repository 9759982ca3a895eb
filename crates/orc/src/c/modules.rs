//! Thread-safe contexts and modules.

use std::sync::Arc;

use super::arguments::{Boxed, HostContext, In, Shared, null};
use super::errors::{ErrorRef, or_null};
use crate::host::{Context, Module, Raw, llvm};

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcCreateNewThreadSafeContext() -> Shared<Context> {
    or_null(|| Ok(Shared::give(Arc::new(Context::new(llvm()?)))))
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcCreateNewThreadSafeContextFromLLVMContext(context: Raw) -> Shared<Context> {
    or_null(|| {
        // SAFETY: by the header, the host gives up an `LLVMContextRef`.
        Ok(Shared::give(Arc::new(unsafe { Context::own(llvm()?, context.non_null().ok_or_else(null)?) })))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcThreadSafeContextGetContext(context: In<Context>) -> Raw {
    or_null(|| context.get().map(Context::raw))
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcDisposeThreadSafeContext(context: Shared<Context>) {
    or_null(|| context.take().map(drop))
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcCreateNewThreadSafeModule(module: Raw, context: Shared<Context>) -> Boxed<Module> {
    or_null(|| {
        // SAFETY: by the header, the host gives up an `LLVMModuleRef`.
        Ok(Boxed::give(Box::new(unsafe { Module::own(module.non_null().ok_or_else(null)?, context.get()?) })))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcDisposeThreadSafeModule(module: Boxed<Module>) {
    or_null(|| module.take().map(drop))
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcThreadSafeModuleWithModuleDo(
    module: In<Module>,
    work: Option<extern "C" fn(HostContext, Raw) -> ErrorRef>,
    context: HostContext,
) -> ErrorRef {
    match (module.get(), work) {
        (Ok(module), Some(work)) => module.with(|_, module| work(context, module)),
        _ => ErrorRef::give(null()),
    }
}
