//! Compiling with a loaded LLVM.

use std::ffi::{CStr, CString};

use jitcore_link::input::Format;
use memchr::memmem;

use super::library::{Handle, Llvm, Outcome};
use super::{data_layout, pipeline, triple};
use crate::Target;
use crate::diagnostics::MODULE_NAME;
use crate::protocol::{Machine, Reply, Request};

/// A target machine takes longer to make than a small module takes to compile.
const MACHINES_KEPT: usize = 8;

/// A target machine remembers these from one module to the next, so a module that names one gets its own.
/// Bitcode spells them out too.
const STICKY: [&str; 2] = ["llvm.used", "override-stack-alignment"];

pub struct Session {
    llvm: Box<dyn Llvm>,
    /// Oldest first.
    machines: Vec<TargetMachine>,
    /// Each module gets a new one, so that none affects the next and memory does not grow.
    context: Handle,
}

struct TargetMachine {
    settings: Machine,
    handle: Handle,
    cpu: CString,
    features: CString,
    data_layout: CString,
}

impl Session {
    pub fn new(llvm: Box<dyn Llvm>) -> Outcome<Self> {
        llvm.initialise()?;
        Ok(Self { context: llvm.new_context()?, llvm, machines: Vec::new() })
    }

    /// Must follow each answer.
    pub fn clean_up(&mut self) -> Outcome<()> {
        self.llvm.dispose_context(self.context)?;
        self.context = self.llvm.new_context()?;
        Ok(())
    }

    pub fn answer(&mut self, request: &Request<'_>) -> Result<Reply, Reply> {
        let source = request.module.unwrap_or_default();
        if STICKY.iter().any(|mark| memmem::find(source, mark.as_bytes()).is_some()) {
            let machine = self.new_machine(&request.machine).map_err(Reply::BadSetting)?;
            let reply = self.compile(source, request, &machine);
            self.llvm.dispose_machine(machine.handle).map_err(Reply::Unavailable)?;
            return reply;
        }
        let index = self.machine_for(&request.machine).map_err(Reply::BadSetting)?;
        match request.module {
            Some(source) => self.compile(source, request, &self.machines[index]),
            None => Ok(Reply::Target(self.describe(&self.machines[index]))),
        }
    }

    fn compile(&self, source: &[u8], request: &Request<'_>, machine: &TargetMachine) -> Result<Reply, Reply> {
        let module = self.read(source, machine).map_err(Reply::Rejected)?;
        if !request.passes.is_empty() {
            (self.llvm.run_passes(module, machine.handle, &request.passes))
                .map_err(|cause| Reply::BadSetting(format!("the pass pipeline: {cause}")))?;
        }
        // Passes may add what the source did not show.
        let is_ordinary = request.passes.is_empty() && pipeline::suits(source);
        let object = is_ordinary.then(|| self.llvm.emit_quickly(module, machine.handle)).flatten();
        object
            .unwrap_or_else(|| self.llvm.emit(module, machine.handle))
            .map(Reply::Object)
            .map_err(Reply::Rejected)
    }

    fn machine_for(&mut self, settings: &Machine) -> Outcome<usize> {
        if let Some(index) = self.machines.iter().position(|machine| machine.settings == *settings) {
            return Ok(index);
        }
        if self.machines.len() == MACHINES_KEPT {
            self.llvm.dispose_machine(self.machines.remove(0).handle)?;
        }
        self.machines.push(self.new_machine(settings)?);
        Ok(self.machines.len() - 1)
    }

    fn new_machine(&self, settings: &Machine) -> Outcome<TargetMachine> {
        let changes = settings.features.to_string_lossy();
        if let Some(change) =
            changes.split(',').find(|change| !change.is_empty() && !change.starts_with(['+', '-']))
        {
            return Err(format!("the feature '{change}' must begin with + or -"));
        }
        let (cpu, features) = if settings.cpu == c"native" {
            self.llvm.host()?
        } else {
            (settings.cpu.clone(), CString::default())
        };
        let features = [features.to_bytes(), settings.features.to_bytes()];
        let features = features.into_iter().filter(|list| !list.is_empty()).collect::<Vec<_>>().join(&b',');
        let features = CString::new(features).unwrap_or_default();
        let handle = self.llvm.new_machine(triple::HOST, &cpu, &features, settings.level)?;
        let data_layout = self.llvm.data_layout(handle)?;
        Ok(TargetMachine { settings: settings.clone(), handle, cpu, features, data_layout })
    }

    fn describe(&self, machine: &TargetMachine) -> Target {
        let text = |text: &CStr| text.to_string_lossy().into_owned();
        Target {
            triple: text(triple::HOST),
            data_layout: text(&machine.data_layout),
            cpu: text(&machine.cpu),
            features: text(&machine.features),
            llvm_version: self.llvm.version(),
        }
    }

    /// The parser works out each `align` that is left out from the data layout, so text without one is given the
    /// machine's first.
    fn parse(&self, source: &[u8], machine: &TargetMachine) -> Outcome<Handle> {
        if Format::of(source) == Format::Bitcode {
            return self.llvm.parse(self.context, source);
        }
        // A layout of the module's own comes later, and replaces this.
        let text = [b"target datalayout = \"", machine.data_layout.to_bytes(), b"\"\n", source].concat();
        self.llvm.parse(self.context, &text).map_err(|message| one_line_earlier(&message).unwrap_or(message))
    }

    /// A valid module for `machine`.
    fn read(&self, source: &[u8], machine: &TargetMachine) -> Outcome<Handle> {
        let module = self.parse(source, machine)?;
        let (triple, data_layout) = self.llvm.target_of(module)?;
        if !triple::suits_host(&triple.to_string_lossy()) {
            return Err(format!(
                "the IR is for another target, {triple:?}; generate it for {:?}",
                triple::HOST
            ));
        }
        if !data_layout::suits(data_layout.to_bytes(), machine.data_layout.to_bytes(), source) {
            let (ours, version) = (&machine.data_layout, self.llvm.version());
            return Err(format!(
                "the IR has the data layout {data_layout:?}, but LLVM {version} needs {ours:?}"
            ));
        }
        self.llvm.set_target(module, triple::HOST, &machine.data_layout)?;
        self.llvm.verify(module).map_err(|cause| format!("the IR is invalid: {cause}"))?;
        Ok(module)
    }
}

/// The parser's message, which starts with its place, as if the text had no first line.
fn one_line_earlier(message: &str) -> Option<String> {
    let (line, rest) = message.strip_prefix(MODULE_NAME)?.strip_prefix(':')?.split_once(':')?;
    Some(format!("{MODULE_NAME}:{}:{rest}", line.parse::<u64>().ok()?.checked_sub(1)?))
}
