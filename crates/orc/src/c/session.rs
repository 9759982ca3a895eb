//! Sessions, the string pool and lookups.

use std::sync::Arc;

use super::arguments::{
    Array, Count, HostContext, In, NameRef, Out, Shared, SymbolPair, Text, WantedPair, null,
};
use super::errors::{ErrorRef, fallible, or_null};
use crate::error::Result;
use crate::names::Pool;
use crate::session::{Dylib, Kind, Search, Session, Symbol, Visibility, Wanted};

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcExecutionSessionSetErrorReporter(
    session: Shared<Session>,
    report: Option<extern "C" fn(HostContext, ErrorRef)>,
    context: HostContext,
) {
    or_null(|| {
        let report = report.ok_or_else(null)?;
        session.get()?.set_reporter(Arc::new(move |error| report(context, ErrorRef::give(error))));
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcExecutionSessionGetSymbolStringPool(session: In<Session>) -> In<Pool> {
    or_null(|| Ok(In::lend(&session.get()?.pool)))
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcSymbolStringPoolClearDeadEntries(pool: In<Pool>) {
    or_null(|| pool.get().map(Pool::clear_dead_entries))
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcExecutionSessionIntern(session: In<Session>, name: Text) -> NameRef {
    or_null(|| Ok(NameRef::give(&session.get()?.pool.intern(name.get()?.to_bytes()))))
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcRetainSymbolStringPoolEntry(name: NameRef) {
    or_null(|| name.get().map(|name| name.0.retain_for_host()))
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcReleaseSymbolStringPoolEntry(name: NameRef) {
    or_null(|| name.take().map(drop))
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcSymbolStringPoolEntryStr(name: NameRef) -> Text {
    or_null(|| Ok(Text::lend(name.get()?.0.text())))
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcExecutionSessionCreateBareJITDylib(
    session: Shared<Session>,
    name: Text,
) -> Shared<Dylib> {
    or_null(|| Ok(Shared::lend(&session.get()?.new_dylib(name.get()?, false)?)))
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcExecutionSessionCreateJITDylib(
    session: Shared<Session>,
    result: Out<Shared<Dylib>>,
    name: Text,
) -> ErrorRef {
    fallible(|| result.fill(|| Ok(Shared::lend(&session.get()?.new_dylib(name.get()?, false)?))))
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcExecutionSessionGetJITDylibByName(
    session: In<Session>,
    name: Text,
) -> Shared<Dylib> {
    or_null(|| Ok(session.get()?.dylib_named(name.get()?).as_ref().map(Shared::lend).unwrap_or_default()))
}

/// `LLVMOrcCJITDylibSearchOrderElement`.
#[repr(C)]
pub struct SearchOrderElement(Shared<Dylib>, Visibility);

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcExecutionSessionLookup(
    session: Shared<Session>,
    kind: Kind,
    order: Array<SearchOrderElement>,
    order_len: Count,
    names: Array<WantedPair>,
    names_len: Count,
    handle: Option<extern "C" fn(ErrorRef, *const SymbolPair, usize, HostContext)>,
    context: HostContext,
) {
    let Some(handle) = handle else { return };
    let handler = move |outcome: Result<Vec<Symbol>>| match outcome {
        Ok(symbols) => {
            let pair = |it: &Symbol| SymbolPair {
                name: NameRef::lend(&it.name),
                address: it.address,
                flags: it.flags,
            };
            let pairs: Vec<_> = symbols.iter().map(pair).chain([SymbolPair::default()]).collect();
            handle(ErrorRef::default(), pairs.as_ptr(), symbols.len(), context);
        }
        Err(error) => handle(ErrorRef::give(error), std::ptr::null(), 0, context),
    };
    let started = fallible(|| {
        let order = order.map(order_len, |element| Ok((element.0.get()?, element.1)))?;
        let names =
            names.map(names_len, |it| Ok(Wanted { name: it.name.take()?, is_required: it.is_weak == 0 }))?;
        session.get()?.look_up(Search::new(kind, order, names), Box::new(handler));
        Ok(())
    });
    started.take().unwrap_or_else(|error| handler(Err(error)));
}
