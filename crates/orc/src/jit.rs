//! `LLJIT`: a session, and the layers that take a module to an object.

use std::ffi::{CStr, CString};
use std::sync::Arc;

use jitcore::compile::{Compiler, Language, Level, Settings};
use jitcore_platform::fork::Lock;

use crate::elf;
use crate::error::{Error, Result};
use crate::host::{Buffer, Llvm, Machine, Module};
use crate::session::{Dylib, Materialize, Responsibility, Session, Source, Tracker, Unit};

/// From this version on, code in the main dylib can use the process's symbols without a generator.
const FIRST_LLVM_TO_SHOW_THE_PROCESS: u32 = 17;

/// `JITTargetMachineBuilder`.
pub struct Target {
    pub triple: CString,
    /// `None` for this CPU. LLVM's back end need not be initialised until the JIT is made.
    pub machine: Option<Machine>,
}

impl Target {
    pub fn host(llvm: &Llvm) -> Self {
        Self { triple: llvm.default_triple(), machine: None }
    }

    fn into_machine(self, llvm: &'static Llvm) -> Result<Machine> {
        check_triple(&self.triple)?;
        match self.machine {
            Some(machine) => machine.with_triple(&self.triple),
            None => Machine::for_host(llvm, &self.triple),
        }
    }
}

pub fn check_triple(triple: &CStr) -> Result<()> {
    let triple = triple.to_string_lossy();
    let mut parts = triple.split('-');
    let is_host = parts.next() == Some(std::env::consts::ARCH)
        && parts.any(|part| part == "linux" || part == "elf")
        && !triple.ends_with("32");
    is_host
        .then_some(())
        .ok_or_else(|| Error::unsupported(format_args!("another machine's target, '{triple}'")))
}

/// Whichever kind the host asks for, jitcore does the linking.
pub struct ObjectLayer {
    pub session: Arc<Session>,
    /// Why it cannot be used. The calls that find this out have no way to say so.
    pub refusal: Lock<Option<Error>>,
}

impl ObjectLayer {
    pub fn new(session: Arc<Session>, refusal: Option<Error>) -> Box<Self> {
        Box::new(Self { session, refusal: Lock::new(refusal) })
    }

    pub fn check(&self) -> Result<()> {
        self.refusal.lock().clone().map_or(Ok(()), Err)
    }
}

type IrTransform = dyn Fn(Box<Module>, &Responsibility) -> Result<Box<Module>> + Send + Sync;
type ObjectTransform = dyn Fn(Buffer) -> Result<Buffer> + Send + Sync;

/// Both transform layers, and the compiler between them.
pub struct Layers {
    llvm: &'static Llvm,
    pub ir_transform: Lock<Option<Arc<IrTransform>>>,
    pub object_transform: Lock<Option<Arc<ObjectTransform>>>,
    /// For a machine at O0.
    built_in: Option<Compiler>,
    machine: Machine,
}

impl Layers {
    fn new(llvm: &'static Llvm, machine: Machine) -> Result<Self> {
        let built_in = (machine.level()? == 0).then(|| {
            let cpu = machine.cpu();
            let settings = Settings::default().level(Level::O0).llvm("none");
            let settings = settings.cpu(if cpu.is_empty() { c"generic" } else { &cpu }.to_string_lossy());
            Compiler::new(settings.features(machine.features().to_string_lossy()))
        });
        Ok(Self { llvm, ir_transform: Lock::new(None), object_transform: Lock::new(None), built_in, machine })
    }

    pub fn compile(&self, module: Box<Module>, responsibility: &Responsibility) -> Result<Vec<u8>> {
        let transform = self.ir_transform.lock().clone();
        let module = match transform {
            Some(transform) => transform(module, responsibility)?,
            None => module,
        };
        let label = module.identifier();
        // The built-in compiler would drop debug information.
        let built_in = self.built_in.as_ref().filter(|_| !module.has_debug_info());
        let object = match built_in.map(|it| it.compile(Language::Ir, module.bitcode().bytes(), &label)) {
            Some(Ok(object)) => object,
            // What the built-in compiler declines goes to LLVM at O0, as it does in an engine.
            Some(Err(_)) | None => self.machine.compile(&module)?.bytes().to_vec(),
        };
        drop(module);
        if self.object_transform.lock().is_none() {
            return Ok(object);
        }
        self.transform(Buffer::copy(self.llvm, &object, &format!("{label}-jitted-objectbuffer")))
    }

    fn transform(&self, object: Buffer) -> Result<Vec<u8>> {
        let transform = self.object_transform.lock().clone();
        let object = match transform {
            Some(transform) => transform(object)?,
            None => object,
        };
        Ok(object.bytes().to_vec())
    }
}

struct PendingModule(Arc<Layers>, Box<Module>);

impl Materialize for PendingModule {
    fn materialize(self: Box<Self>, responsibility: Responsibility) {
        responsibility.emit_object(self.0.compile(self.1, &responsibility));
    }
}

struct PendingObject(Option<Arc<Layers>>, Buffer);

impl Materialize for PendingObject {
    fn materialize(self: Box<Self>, responsibility: Responsibility) {
        responsibility.emit_object(match self.0 {
            Some(layers) => layers.transform(self.1),
            None => Ok(self.1.bytes().to_vec()),
        });
    }
}

/// With `layers`, the object will pass through their object transform.
pub fn add_object(
    tracker: &Arc<Tracker>,
    label: String,
    object: Buffer,
    layers: Option<Arc<Layers>>,
) -> Result<()> {
    let symbols = elf::definitions(object.bytes(), &tracker.dylib()?.session()?.pool)?;
    tracker.define(Unit::new(label, symbols, Source::Deferred(Box::new(PendingObject(layers, object)))))
}

pub struct Jit {
    pub session: Arc<Session>,
    pub main: Arc<Dylib>,
    pub triple: CString,
    pub data_layout: CString,
    pub layers: Arc<Layers>,
    pub object_layer: Box<ObjectLayer>,
}

impl Jit {
    pub fn new(
        llvm: &'static Llvm,
        target: Target,
        make_layer: impl FnOnce(&Arc<Session>, &CStr) -> Result<Box<ObjectLayer>>,
    ) -> Result<Self> {
        let triple = target.triple.clone();
        let machine = target.into_machine(llvm)?;
        let data_layout = machine.data_layout();
        let layers = Arc::new(Layers::new(llvm, machine)?);
        let session = Session::new(llvm);
        let object_layer = make_layer(&session, &triple)?;
        object_layer.check()?;
        let main = session.new_dylib(c"main", llvm.version >= FIRST_LLVM_TO_SHOW_THE_PROCESS)?;
        Ok(Self { session, main, triple, data_layout, layers, object_layer })
    }

    pub fn add_module(&self, tracker: &Arc<Tracker>, module: Box<Module>) -> Result<()> {
        module.require_data_layout(&self.data_layout)?;
        let (label, symbols) = (module.identifier(), module.definitions(&self.session.pool));
        let source = Source::Deferred(Box::new(PendingModule(self.layers.clone(), module)));
        tracker.define(Unit::new(label, symbols, source))
    }
}
