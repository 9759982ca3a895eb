//! Materialisation units: absolute symbols, lazy re-exports and the host's own.

use std::mem::ManuallyDrop;
use std::sync::Arc;

use super::arguments::{
    Array, Boxed, Count, FlagsPair, HostContext, In, NameRef, Out, Shared, SymbolPair, Text, null,
};
use super::errors::{ErrorRef, fallible, or_null};
use crate::jit::check_triple;
use crate::names::Name;
use crate::session::{Dylib, Materialize, Responsibility, Session, Source, Unit};

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcDisposeMaterializationUnit(unit: Boxed<Unit>) {
    or_null(|| unit.take().map(drop))
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcAbsoluteSymbols(pairs: Array<SymbolPair>, count: Count) -> Boxed<Unit> {
    or_null(|| {
        let (symbols, addresses) =
            pairs.map(count, |pair| Ok(((pair.name.take()?, pair.flags), pair.address)))?;
        Ok(Boxed::give(Unit::absolute(symbols, addresses)))
    })
}

struct HostUnit {
    context: HostContext,
    materialize: extern "C" fn(HostContext, Boxed<Responsibility>),
    discard: Option<extern "C" fn(HostContext, Shared<Dylib>, NameRef)>,
    destroy: Option<extern "C" fn(HostContext)>,
}

impl Materialize for HostUnit {
    fn materialize(self: Box<Self>, responsibility: Responsibility) {
        // The callback takes the context, so nothing is left to destroy.
        let unit = ManuallyDrop::new(*self);
        (unit.materialize)(unit.context, Boxed::give(Box::new(responsibility)));
    }

    fn is_hosts(&self) -> bool {
        true
    }

    fn discard(&self, dylib: &Arc<Dylib>, name: &Name) {
        self.discard.inspect(|discard| discard(self.context, Shared::lend(dylib), NameRef::lend(name)));
    }
}

impl Drop for HostUnit {
    fn drop(&mut self) {
        self.destroy.inspect(|destroy| destroy(self.context));
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcCreateCustomMaterializationUnit(
    name: Text,
    context: HostContext,
    symbols: Array<FlagsPair>,
    count: Count,
    initializer: NameRef,
    materialize: Option<extern "C" fn(HostContext, Boxed<Responsibility>)>,
    discard: Option<extern "C" fn(HostContext, Shared<Dylib>, NameRef)>,
    destroy: Option<extern "C" fn(HostContext)>,
) -> Boxed<Unit> {
    or_null(|| {
        Ok(Boxed::give(Box::new(Unit {
            label: jitcore::text::printable(name.get()?.to_bytes()),
            symbols: symbols.map(count, FlagsPair::take)?,
            initializer: initializer.take().ok(),
            source: Source::Deferred(Box::new(HostUnit {
                context,
                materialize: materialize.ok_or_else(null)?,
                discard,
                destroy,
            })),
        })))
    })
}

/// Both of ORC's managers for lazy calls. Namespaces keep their own stubs, so it holds nothing.
pub struct LazyManager;

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcCreateLocalIndirectStubsManager(_triple: Text) -> In<LazyManager> {
    In::lend(&LazyManager)
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcDisposeIndirectStubsManager(_: In<LazyManager>) {}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcCreateLocalLazyCallThroughManager(
    triple: Text,
    session: In<Session>,
    error_handler: u64,
    result: Out<In<LazyManager>>,
) -> ErrorRef {
    fallible(|| {
        result.fill(|| {
            check_triple(triple.get()?)?;
            session.get()?.set_lazy_error_handler(error_handler)?;
            Ok(In::lend(&LazyManager))
        })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcDisposeLazyCallThroughManager(_: In<LazyManager>) {}

/// `LLVMOrcCSymbolAliasMapPair`.
#[repr(C)]
pub struct AliasPair {
    name: NameRef,
    target: FlagsPair,
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcLazyReexports(
    _calls: In<LazyManager>,
    _stubs: In<LazyManager>,
    source: Shared<Dylib>,
    aliases: Array<AliasPair>,
    count: Count,
) -> Boxed<Unit> {
    or_null(|| {
        let (symbols, targets) = aliases
            .map(count, |alias| Ok(((alias.name.take()?, alias.target.flags), alias.target.name.take()?)))?;
        let source = Source::LazyCalls { dylib: source.get()?, targets };
        Ok(Boxed::give(Unit::new("<Lazy Reexports>".into(), symbols, source)))
    })
}
