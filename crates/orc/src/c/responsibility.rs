//! Materialisation responsibilities.

use std::mem::MaybeUninit;
use std::sync::Arc;

use super::arguments::{Array, Boxed, Count, FlagsPair, In, NameRef, Out, Shared, SymbolPair};
use super::errors::{ErrorRef, fallible, or_null};
use crate::error::{Error, Result};
use crate::host::llvm;
use crate::names::Name;
use crate::session::{Dylib, Responsibility, Session, Unit};

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcDisposeMaterializationResponsibility(this: Boxed<Responsibility>) {
    or_null(|| this.take().map(drop))
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcMaterializationResponsibilityGetTargetDylib(
    this: In<Responsibility>,
) -> Shared<Dylib> {
    or_null(|| Ok(Shared::lend(&this.get()?.dylib()?)))
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcMaterializationResponsibilityGetExecutionSession(
    this: In<Responsibility>,
) -> Shared<Session> {
    or_null(|| Ok(Shared::lend(&this.get()?.dylib()?.session()?)))
}

/// An array that the host frees without saying its length.
#[repr(transparent)]
pub struct List<T>(*mut T);

impl<T> List<T> {
    fn give(items: Vec<T>, len: Out<usize>) -> Result<Self> {
        let start = jitcore_platform::c_library::allocate_zeroed(items.len() + 1, size_of::<T>()).cast::<T>();
        let list = Self(start);
        len.fill(|| if start.is_null() { Err(Error::new("out of memory")) } else { Ok(items.len()) })?;
        // SAFETY: the block has room for all the items, and `malloc`'s alignment suits pointers.
        items.into_iter().enumerate().for_each(|(index, item)| unsafe { start.add(index).write(item) });
        Ok(list)
    }
}

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(std::ptr::null_mut())
    }
}

impl<T> Drop for List<T> {
    fn drop(&mut self) {
        // SAFETY: a `List` is null or came from `calloc`.
        unsafe { jitcore_platform::c_library::free(self.0.cast()) };
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcMaterializationResponsibilityGetSymbols(
    this: In<Responsibility>,
    len: Out<usize>,
) -> List<FlagsPair> {
    or_null(|| {
        let symbols = this.get()?.symbols();
        List::give(
            symbols
                .iter()
                .map(|(name, flags)| FlagsPair { name: NameRef::lend(name), flags: *flags })
                .collect(),
            len,
        )
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcDisposeCSymbolFlagsMap(_: List<FlagsPair>) {}

/// A namespace takes a module whole, so all of them are requested.
#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcMaterializationResponsibilityGetRequestedSymbols(
    this: In<Responsibility>,
    len: Out<usize>,
) -> List<NameRef> {
    or_null(|| List::give(this.get()?.symbols().iter().map(|(name, _)| NameRef::lend(name)).collect(), len))
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcDisposeSymbols(_: List<NameRef>) {}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcMaterializationResponsibilityGetInitializerSymbol(
    this: In<Responsibility>,
) -> NameRef {
    or_null(|| Ok(this.get()?.initializer.as_ref().map(NameRef::lend).unwrap_or_default()))
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcMaterializationResponsibilityNotifyResolved(
    this: In<Responsibility>,
    symbols: Array<SymbolPair>,
    count: Count,
) -> ErrorRef {
    fallible(|| this.get()?.resolve(symbols.map(count, |pair| Ok((pair.name.take()?, pair.address)))?))
}

/// `LLVMOrcCSymbolsList`.
#[repr(C)]
pub struct Names(Array<NameRef>, Count);

impl Names {
    fn take(&self) -> Result<Vec<Name>> {
        self.0.map(self.1, NameRef::take)
    }
}

/// `LLVMOrcCDependenceMapPair`.
#[repr(C)]
pub struct Dependencies(Shared<Dylib>, Names);

/// `LLVMOrcCSymbolDependenceGroup`.
#[repr(C)]
pub struct DependenceGroup(Names, Array<Dependencies>, Count);

fn take_dependencies(pairs: &Array<Dependencies>, count: Count) -> Result<Vec<(Arc<Dylib>, Name)>> {
    let mut all = Vec::new();
    for Dependencies(dylib, names) in pairs.get(count)? {
        let dylib = dylib.get()?;
        all.extend(names.take()?.into_iter().map(|name| (dylib.clone(), name)));
    }
    Ok(all)
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcMaterializationResponsibilityAddDependenciesForAll(
    this: In<Responsibility>,
    pairs: Array<Dependencies>,
    count: Count,
) {
    or_null(|| {
        this.get()?.depend_on(take_dependencies(&pairs, count)?);
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcMaterializationResponsibilityAddDependencies(
    this: In<Responsibility>,
    dependent: NameRef,
    pairs: Array<Dependencies>,
    count: Count,
) {
    or_null(|| dependent.take().map(drop));
    LLVMOrcMaterializationResponsibilityAddDependenciesForAll(this, pairs, count);
}

/// The groups replaced the two functions above. Before then, their registers hold anything.
#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcMaterializationResponsibilityNotifyEmitted(
    this: In<Responsibility>,
    groups: MaybeUninit<Array<DependenceGroup>>,
    count: MaybeUninit<Count>,
) -> ErrorRef {
    fallible(|| {
        let this = this.get()?;
        if !llvm()?.has("LLVMOrcMaterializationResponsibilityAddDependencies") {
            // SAFETY: the callers of these versions pass both arguments.
            let (groups, count) = unsafe { (groups.assume_init(), count.assume_init()) };
            for DependenceGroup(dependents, pairs, count) in groups.get(count)? {
                dependents.take()?;
                this.depend_on(take_dependencies(pairs, *count)?);
            }
        }
        this.emit_addresses()
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcMaterializationResponsibilityDefineMaterializing(
    this: In<Responsibility>,
    symbols: Array<FlagsPair>,
    count: Count,
) -> ErrorRef {
    fallible(|| this.get()?.define(symbols.map(count, FlagsPair::take)?))
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcMaterializationResponsibilityFailMaterialization(this: In<Responsibility>) {
    or_null(|| this.get().map(|this| this.fail(Error::failed_by_host())))
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcMaterializationResponsibilityReplace(
    this: In<Responsibility>,
    unit: Boxed<Unit>,
) -> ErrorRef {
    fallible(|| this.get()?.replace(*unit.take()?))
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcMaterializationResponsibilityDelegate(
    this: In<Responsibility>,
    names: Array<NameRef>,
    count: Count,
    result: Out<Boxed<Responsibility>>,
) -> ErrorRef {
    fallible(|| {
        result.fill(|| Ok(Boxed::give(Box::new(this.get()?.delegate(&Names(names, count).take()?)?))))
    })
}
