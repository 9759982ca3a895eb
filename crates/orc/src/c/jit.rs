//! `LLJIT` and its two builders.

use std::ffi::c_char;

use super::arguments::{Boxed, BufferRef, HostContext, In, NameRef, Out, Shared, Text, null};
use super::dylib::LLVMOrcJITDylibGetDefaultResourceTracker;
use super::errors::{ErrorRef, fallible, or_null};
use crate::host::{Machine, Module, Raw, llvm};
use crate::jit::{Jit, Layers, ObjectLayer, Target, add_object};
use crate::names::mangle;
use crate::session::{Dylib, Search, Session, Tracker};

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcJITTargetMachineBuilderDetectHost(result: Out<Boxed<Target>>) -> ErrorRef {
    fallible(|| result.fill(|| Ok(Boxed::give(Box::new(Target::host(llvm()?))))))
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcJITTargetMachineBuilderCreateFromTargetMachine(machine: Raw) -> Boxed<Target> {
    or_null(|| {
        // SAFETY: by the header, the host gives up an `LLVMTargetMachineRef`.
        let machine = unsafe { Machine::own(llvm()?, machine.non_null().ok_or_else(null)?) };
        Ok(Boxed::give(Box::new(Target { triple: machine.triple(), machine: Some(machine) })))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcDisposeJITTargetMachineBuilder(target: Boxed<Target>) {
    or_null(|| target.take().map(drop))
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcJITTargetMachineBuilderGetTargetTriple(target: In<Target>) -> *mut c_char {
    // `LLVMDisposeMessage` is `free`.
    or_null(|| Ok(jitcore_platform::c_library::duplicate(&target.get()?.triple)))
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcJITTargetMachineBuilderSetTargetTriple(mut target: Boxed<Target>, triple: Text) {
    or_null(|| {
        target.get_mut()?.triple = triple.get()?.into();
        Ok(())
    })
}

type LayerCreator = extern "C" fn(HostContext, Shared<Session>, Text) -> Boxed<ObjectLayer>;

#[derive(Default)]
pub struct Builder {
    target: Option<Box<Target>>,
    layer_creator: Option<(LayerCreator, HostContext)>,
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcCreateLLJITBuilder() -> Boxed<Builder> {
    Boxed::give(Box::default())
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcDisposeLLJITBuilder(builder: Boxed<Builder>) {
    or_null(|| builder.take().map(drop))
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcLLJITBuilderSetJITTargetMachineBuilder(
    mut builder: Boxed<Builder>,
    target: Boxed<Target>,
) {
    or_null(|| {
        builder.get_mut()?.target = Some(target.take()?);
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcLLJITBuilderSetObjectLinkingLayerCreator(
    mut builder: Boxed<Builder>,
    create: Option<LayerCreator>,
    context: HostContext,
) {
    or_null(|| builder.get_mut().map(|builder| builder.layer_creator = create.zip(Some(context))))
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcCreateLLJIT(result: Out<Boxed<Jit>>, builder: Boxed<Builder>) -> ErrorRef {
    let create = || {
        let Builder { target, layer_creator } = *builder.take().unwrap_or_default();
        let llvm = llvm()?;
        let target = target.map_or_else(|| Target::host(llvm), |target| *target);
        let jit = Jit::new(llvm, target, |session, triple| match layer_creator {
            Some((create, context)) => create(context, Shared::lend(session), Text::lend(triple)).take(),
            None => Ok(ObjectLayer::new(session.clone(), None)),
        })?;
        Ok(Boxed::give(Box::new(jit)))
    };
    fallible(|| result.fill(create))
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcDisposeLLJIT(jit: Boxed<Jit>) -> ErrorRef {
    fallible(|| jit.take().map_or(Ok(()), |jit| jit.session.end()))
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcLLJITGetExecutionSession(jit: In<Jit>) -> Shared<Session> {
    or_null(|| Ok(Shared::lend(&jit.get()?.session)))
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcLLJITGetMainJITDylib(jit: In<Jit>) -> Shared<Dylib> {
    or_null(|| Ok(Shared::lend(&jit.get()?.main)))
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcLLJITGetTripleString(jit: In<Jit>) -> Text {
    or_null(|| Ok(Text::lend(&jit.get()?.triple)))
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcLLJITGetDataLayoutStr(jit: In<Jit>) -> Text {
    or_null(|| Ok(Text::lend(&jit.get()?.data_layout)))
}

/// ELF has none.
#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcLLJITGetGlobalPrefix(_: In<Jit>) -> c_char {
    0
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcLLJITMangleAndIntern(jit: In<Jit>, name: Text) -> NameRef {
    or_null(|| Ok(NameRef::give(&jit.get()?.session.pool.intern(mangle(name.get()?.to_bytes())))))
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcLLJITGetObjLinkingLayer(jit: In<Jit>) -> In<ObjectLayer> {
    or_null(|| Ok(In::lend(&*jit.get()?.object_layer)))
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcLLJITGetObjTransformLayer(jit: In<Jit>) -> In<Layers> {
    or_null(|| Ok(In::lend(&*jit.get()?.layers)))
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcLLJITGetIRTransformLayer(jit: In<Jit>) -> In<Layers> {
    LLVMOrcLLJITGetObjTransformLayer(jit)
}

/// jitcore tells debuggers of code by default.
#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcLLJITEnableDebugSupport(jit: In<Jit>) -> ErrorRef {
    fallible(|| jit.get().map(drop))
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcLLJITAddObjectFile(
    jit: In<Jit>,
    dylib: Shared<Dylib>,
    object: BufferRef,
) -> ErrorRef {
    LLVMOrcLLJITAddObjectFileWithRT(jit, LLVMOrcJITDylibGetDefaultResourceTracker(dylib), object)
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcLLJITAddObjectFileWithRT(
    jit: In<Jit>,
    tracker: Shared<Tracker>,
    object: BufferRef,
) -> ErrorRef {
    fallible(|| {
        let object = object.take()?;
        add_object(&tracker.get()?, "an object".into(), object, Some(jit.get()?.layers.clone()))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcLLJITAddLLVMIRModule(
    jit: In<Jit>,
    dylib: Shared<Dylib>,
    module: Boxed<Module>,
) -> ErrorRef {
    LLVMOrcLLJITAddLLVMIRModuleWithRT(jit, LLVMOrcJITDylibGetDefaultResourceTracker(dylib), module)
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcLLJITAddLLVMIRModuleWithRT(
    jit: In<Jit>,
    tracker: Shared<Tracker>,
    module: Boxed<Module>,
) -> ErrorRef {
    fallible(|| {
        let module = module.take()?;
        jit.get()?.add_module(&tracker.get()?, module)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcLLJITLookup(jit: In<Jit>, result: Out<u64>, name: Text) -> ErrorRef {
    fallible(|| {
        result.fill(|| {
            let search = Search::for_one(jit.get()?.main.clone(), mangle(name.get()?.to_bytes()), true)?;
            Ok(search.look_up()?[0].address)
        })
    })
}
