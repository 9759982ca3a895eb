//! Object layers and transform layers.

use std::ffi::{c_char, c_int};
use std::sync::Arc;

use super::arguments::Out;
use super::arguments::{Boxed, BufferRef, HostContext, In, Shared, null};
use super::dylib::LLVMOrcJITDylibGetDefaultResourceTracker;
use super::errors::{ErrorRef, fallible, or_null};
use crate::error::Error;
use crate::host::{Module, Raw, llvm};
use crate::jit::{Layers, ObjectLayer, add_object};
use crate::session::{Dylib, Responsibility, Session, Tracker};

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcCreateRTDyldObjectLinkingLayerWithSectionMemoryManager(
    session: Shared<Session>,
) -> Boxed<ObjectLayer> {
    or_null(|| Ok(Boxed::give(ObjectLayer::new(session.get()?, None))))
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcCreateRTDyldObjectLinkingLayerWithSectionMemoryManagerReserveAlloc(
    session: Shared<Session>,
    _reserves: c_int,
) -> Boxed<ObjectLayer> {
    LLVMOrcCreateRTDyldObjectLinkingLayerWithSectionMemoryManager(session)
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcCreateObjectLinkingLayerWithInProcessMemoryManager(
    result: Out<Boxed<ObjectLayer>>,
    session: Shared<Session>,
) -> ErrorRef {
    fallible(|| result.fill(|| Ok(Boxed::give(ObjectLayer::new(session.get()?, None)))))
}

/// The callbacks that follow `session` are never called.
#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcCreateRTDyldObjectLinkingLayerWithMCJITMemoryManagerLikeCallbacks(
    session: Shared<Session>,
) -> Boxed<ObjectLayer> {
    let refusal = Error::unsupported("a custom memory manager; jitcore places code itself");
    or_null(|| Ok(Boxed::give(ObjectLayer::new(session.get()?, Some(refusal)))))
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcDisposeObjectLayer(layer: Boxed<ObjectLayer>) {
    or_null(|| layer.take().map(drop))
}

/// A listener is a C++ object that wants LLVM's view of the code. jitcore does the work of LLVM's own: it tells
/// debuggers by default, and writes a jitdump in place of a profiler's.
#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcRTDyldObjectLinkingLayerRegisterJITEventListener(
    layer: In<ObjectLayer>,
    listener: Raw,
) {
    or_null(|| {
        let (ObjectLayer { session, refusal }, listener) =
            (layer.get()?, listener.non_null().ok_or_else(null)?);
        // SAFETY: the function gives a static object, and a listener starts with its table of virtual functions.
        let (debuggers, table) =
            unsafe { ((session.llvm.LLVMCreateGDBRegistrationListener)(), listener.0.cast::<u64>().read()) };
        let outcome = match listener {
            _ if listener == debuggers => Ok(()),
            _ if session.llvm.holds(table) => session.write_jitdump(),
            _ => Err(Error::unsupported("a JITEventListener of the host's own")),
        };
        outcome.inspect_err(|error| {
            *refusal.lock() = Some(error.clone());
            session.report(error.clone());
        })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcObjectLayerAddObjectFile(
    layer: In<ObjectLayer>,
    dylib: Shared<Dylib>,
    object: BufferRef,
) -> ErrorRef {
    LLVMOrcObjectLayerAddObjectFileWithRT(layer, LLVMOrcJITDylibGetDefaultResourceTracker(dylib), object)
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcObjectLayerAddObjectFileWithRT(
    layer: In<ObjectLayer>,
    tracker: Shared<Tracker>,
    object: BufferRef,
) -> ErrorRef {
    fallible(|| {
        let object = object.take()?;
        layer.get()?.check()?;
        add_object(&tracker.get()?, "an object".into(), object, None)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcObjectLayerEmit(
    layer: In<ObjectLayer>,
    responsibility: Boxed<Responsibility>,
    object: BufferRef,
) {
    or_null(|| {
        let object = object.take().and_then(|object| layer.get()?.check().map(|()| object.bytes().to_vec()));
        responsibility.take().map(|responsibility| responsibility.emit_object(object))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcIRTransformLayerEmit(
    layers: In<Layers>,
    responsibility: Boxed<Responsibility>,
    module: Boxed<Module>,
) {
    or_null(|| {
        let (responsibility, module) = (responsibility.take()?, module.take());
        responsibility.emit_object(module.and_then(|module| layers.get()?.compile(module, &responsibility)));
        Ok(())
    })
}

/// A transform that fails has disposed of its module.
#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcIRTransformLayerSetTransform(
    layers: In<Layers>,
    transform: Option<extern "C" fn(HostContext, &mut Boxed<Module>, In<Responsibility>) -> ErrorRef>,
    context: HostContext,
) {
    or_null(|| {
        let transform = transform.ok_or_else(null)?;
        *layers.get()?.ir_transform.lock() = Some(Arc::new(move |module, responsibility| {
            let mut module = Boxed::give(module);
            transform(context, &mut module, In::lend(responsibility)).take()?;
            module.take()
        }));
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcObjectTransformLayerSetTransform(
    layers: In<Layers>,
    transform: Option<extern "C" fn(HostContext, &mut BufferRef) -> ErrorRef>,
    context: HostContext,
) {
    or_null(|| {
        let transform = transform.ok_or_else(null)?;
        *layers.get()?.object_transform.lock() = Some(Arc::new(move |object| {
            let mut object = BufferRef::give(object);
            transform(context, &mut object).take()?;
            object.take()
        }));
        Ok(())
    })
}

// A `DumpObjects` only writes buffers to files, under names that C cannot read, so it stays LLVM's own.

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcCreateDumpObjects(folder: *const c_char, name: *const c_char) -> Raw {
    // SAFETY: the host's arguments go unchanged to the function whose header it followed.
    or_null(|| Ok(unsafe { (llvm()?.LLVMOrcCreateDumpObjects)(folder, name) }))
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcDumpObjects_CallOperator(dump: Raw, object: *mut Raw) -> Raw {
    // SAFETY: `dump` came from libLLVM, whose header the host followed for `object`.
    or_null(|| Ok(unsafe { (llvm()?.LLVMOrcDumpObjects_CallOperator)(dump, object) }))
}

#[unsafe(no_mangle)]
pub extern "C" fn LLVMOrcDisposeDumpObjects(dump: Raw) {
    // SAFETY: `dump` came from libLLVM, and the host gives it up.
    or_null(|| llvm().map(|llvm| unsafe { (llvm.LLVMOrcDisposeDumpObjects)(dump) }))
}
