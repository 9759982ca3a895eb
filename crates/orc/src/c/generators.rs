//! Definition generators.

use std::ffi::{CStr, c_int};
use std::sync::Arc;

use super::arguments::{Boxed, HostContext, In, NameRef, Out, Shared, Text, WantedPair, null};
use super::errors::{ErrorRef, fallible, or_null};
use crate::error::Result;
use crate::generators::{DynamicLibrary, StaticLibrary};
use crate::host::llvm;
use crate::jit::ObjectLayer;
use crate::names::Name;
use crate::session::{Dylib, Generate, Generator, Kind, LookupState, Request, Visibility};

const FIRST_LLVM_TO_DISPOSE_OF_GENERATORS: u32 = 15;

type TryToGenerate = extern "C" fn(
    Shared<Generator>,
    HostContext,
    &mut Option<Box<LookupState>>,
    Kind,
    Shared<Dylib>,
    Visibility,
    *const WantedPair,
    usize,
) -> ErrorRef;

struct HostGenerator {
    generate: TryToGenerate,
    context: HostContext,
    dispose: Option<extern "C" fn(HostContext)>,
}

impl Generate for HostGenerator {
    fn generate(
        &self,
        this: &Arc<Generator>,
        request: &Request<'_>,
        state: &mut Option<Box<LookupState>>,
    ) -> Result<()> {
        let Request { dylib, kind, visibility, names } = *request;
        let pairs = names
            .iter()
            .map(|it| WantedPair { name: NameRef::lend(&it.name), is_weak: (!it.is_required).into() });
        let pairs: Vec<_> = pairs.chain([WantedPair::default()]).collect();
        let (this, dylib) = (Shared::lend(this), Shared::lend(dylib));
        (self.generate)(this, self.context, state, kind, dylib, visibility, pairs.as_ptr(), names.len())
            .take()
    }
}

impl Drop for HostGenerator {
    fn drop(&mut self) {
        self.dispose.inspect(|dispose| dispose(self.context));
    }
}

/// LLVM 14's callers pass no `dispose`, so its register holds anything.
#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcCreateCustomCAPIDefinitionGenerator(
    generate: Option<TryToGenerate>,
    context: HostContext,
    dispose: std::mem::MaybeUninit<Option<extern "C" fn(HostContext)>>,
) -> Shared<Generator> {
    or_null(|| {
        // SAFETY: the callers of these versions pass the argument.
        let dispose = (llvm()?.version >= FIRST_LLVM_TO_DISPOSE_OF_GENERATORS)
            .then(|| unsafe { dispose.assume_init() });
        let generator =
            HostGenerator { generate: generate.ok_or_else(null)?, context, dispose: dispose.flatten() };
        Ok(Shared::give(Generator::new(generator)))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcLookupStateContinueLookup(state: Boxed<LookupState>, error: ErrorRef) {
    or_null(|| state.take().map(|state| state.resume(error.take())))
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcDisposeDefinitionGenerator(generator: Shared<Generator>) {
    or_null(|| generator.take().map(drop))
}

type Filter = Option<extern "C" fn(HostContext, NameRef) -> c_int>;

fn dynamic_library(
    path: Option<&CStr>,
    prefix: u8,
    filter: Filter,
    context: HostContext,
) -> Result<Shared<Generator>> {
    let is_allowed = move |name: &Name| filter.is_none_or(|filter| filter(context, NameRef::lend(name)) != 0);
    Ok(Shared::give(Generator::new(DynamicLibrary::open(path, prefix, is_allowed)?)))
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcCreateDynamicLibrarySearchGeneratorForProcess(
    result: Out<Shared<Generator>>,
    prefix: u8,
    filter: Filter,
    context: HostContext,
) -> ErrorRef {
    fallible(|| result.fill(|| dynamic_library(None, prefix, filter, context)))
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcCreateDynamicLibrarySearchGeneratorForPath(
    result: Out<Shared<Generator>>,
    path: Text,
    prefix: u8,
    filter: Filter,
    context: HostContext,
) -> ErrorRef {
    fallible(|| result.fill(|| dynamic_library(Some(path.get()?), prefix, filter, context)))
}

/// Older versions also pass a triple, which chooses only among the parts of a Mach-O file.
#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcCreateStaticLibrarySearchGeneratorForPath(
    result: Out<Shared<Generator>>,
    layer: In<ObjectLayer>,
    path: Text,
) -> ErrorRef {
    fallible(|| {
        result.fill(|| {
            layer.get()?.check()?;
            Ok(Shared::give(Generator::new(StaticLibrary::open(path.get()?)?)))
        })
    })
}
