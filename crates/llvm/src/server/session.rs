//! Compiling with a loaded LLVM.

use std::ffi::{CStr, CString};

use jitcore_link::input::Format;
use memchr::memmem;

use super::library::{CodeModel, Handle, Llvm, Outcome};
use super::{bitcode, pipeline};
use crate::diagnostics::MODULE_NAME;
use crate::protocol::{Machine, Question, Reply, Request};
use crate::{Target, data_layout, triple};

/// A target machine takes longer to make than a small module takes to compile.
const MACHINES_KEPT: usize = 8;

/// A target machine remembers these from one module to the next, so a module that names one gets its own.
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
        let index = self.machine_for(&request.machine).map_err(Reply::BadSetting)?;
        let kept = &self.machines[index];
        if request.question == Question::Target {
            return Ok(Reply::Target(self.describe(kept)));
        }
        let source = request.module;
        let module = self.read(source, kept)?;
        if request.question == Question::Text {
            return self.llvm.print(module).map(|text| Reply::Bytes(text.into())).map_err(Reply::Rejected);
        }
        let model = self.code_model(module, source).map_err(Reply::Rejected)?;
        if model == CodeModel::Small && !STICKY.iter().any(|mark| mentions(source, mark)) {
            return self.compile(module, source, &request.passes, kept);
        }
        let own = self.new_machine(&request.machine, model).map_err(Reply::BadSetting)?;
        let reply = self.compile(module, source, &request.passes, &own);
        self.llvm.dispose_machine(own.handle).map_err(Reply::Unavailable)?;
        reply
    }

    fn compile(
        &self,
        module: Handle,
        source: &[u8],
        passes: &CStr,
        machine: &TargetMachine,
    ) -> Result<Reply, Reply> {
        if !passes.is_empty() {
            (self.llvm.run_passes(module, machine.handle, passes))
                .map_err(|cause| Reply::BadSetting(format!("the pass pipeline: {cause}")))?;
        }
        // The code generator cannot lower these itself.
        let has_coroutines = mentions(source, "llvm.coro.");
        if has_coroutines {
            self.llvm.run_required_passes(module, machine.handle).map_err(Reply::Rejected)?;
        }
        // It wants exactly its own layout, with no non-integral pointers.
        self.llvm.set_target(module, triple::HOST, &machine.data_layout).map_err(Reply::Rejected)?;
        // Passes may add what the source did not show.
        let is_ordinary = passes.is_empty() && !has_coroutines && pipeline::suits(source);
        let object = is_ordinary.then(|| self.llvm.emit_quickly(module, machine.handle)).flatten();
        object
            .unwrap_or_else(|| self.llvm.emit(module, machine.handle))
            .map(Reply::Bytes)
            .map_err(Reply::Rejected)
    }

    /// The one that the module's flags ask for. Only its text shows them to every LLVM that is supported.
    fn code_model(&self, module: Handle, source: &[u8]) -> Outcome<CodeModel> {
        let text = if mentions(source, "Code Model") { self.llvm.print(module)? } else { String::new() };
        let value = text.split_once("!\"Code Model\", i32 ").and_then(|(_, rest)| rest.split_once('}'));
        Ok(match value {
            Some(("3", _)) => CodeModel::Medium,
            Some(("4", _)) => CodeModel::Large,
            // The tiny and kernel models only make further promises about addresses.
            _ => CodeModel::Small,
        })
    }

    fn machine_for(&mut self, settings: &Machine) -> Outcome<usize> {
        if let Some(index) = self.machines.iter().position(|machine| machine.settings == *settings) {
            return Ok(index);
        }
        if self.machines.len() == MACHINES_KEPT {
            self.llvm.dispose_machine(self.machines.remove(0).handle)?;
        }
        self.machines.push(self.new_machine(settings, CodeModel::Small)?);
        Ok(self.machines.len() - 1)
    }

    fn new_machine(&self, settings: &Machine, model: CodeModel) -> Outcome<TargetMachine> {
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
        let handle = self.llvm.new_machine(triple::HOST, &cpu, &features, settings.level, model)?;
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

    /// One valid module for `machine`, with all that `source` holds.
    fn read(&self, source: &[u8], machine: &TargetMachine) -> Result<Handle, Reply> {
        let Some(modules) = bitcode::split(source) else { return self.read_module(source, machine) };
        let read = |pieces: &bitcode::Pieces<'_>| {
            let module = self.read_module(&pieces.concat(), machine)?;
            let text = bitcode::with_linkonce_as_weak(&self.llvm.print(module).map_err(Reply::Rejected)?);
            text.map_or(Ok(module), |text| self.llvm.parse(self.context, text.as_bytes()))
                .map_err(Reply::Rejected)
        };
        let first = read(&modules[0])?;
        for other in &modules[1..] {
            self.llvm.merge(first, read(other)?).map_err(Reply::Rejected)?;
        }
        Ok(first)
    }

    fn read_module(&self, source: &[u8], machine: &TargetMachine) -> Result<Handle, Reply> {
        let module = self.parse(source, machine).map_err(Reply::Rejected)?;
        let (triple, data_layout) = self.llvm.target_of(module).map_err(Reply::Rejected)?;
        triple::check(&triple.to_string_lossy()).map_err(Reply::Foreign)?;
        let (theirs, ours) = (data_layout.to_string_lossy(), machine.data_layout.to_string_lossy());
        if !data_layout::suits(&theirs, &ours, || self.llvm.print(module)).map_err(Reply::Rejected)? {
            let version = self.llvm.version();
            return Err(Reply::Foreign(format!(
                "the IR has the data layout {theirs:?}, but LLVM {version} needs {ours:?}"
            )));
        }
        let data_layout = CString::new(data_layout::with_non_integral_spaces(&ours, &theirs));
        self.llvm
            .set_target(module, triple::HOST, &data_layout.unwrap_or_default())
            .map_err(Reply::Rejected)?;
        self.llvm.verify(module).map_err(|cause| Reply::Rejected(format!("the IR is invalid: {cause}")))?;
        Ok(module)
    }
}

/// Bitcode too spells out the names of symbols and the strings of metadata.
fn mentions(source: &[u8], text: &str) -> bool {
    memmem::find(source, text.as_bytes()).is_some()
}

/// The parser's message, which starts with its place, as if the text had no first line.
fn one_line_earlier(message: &str) -> Option<String> {
    let (line, rest) = message.strip_prefix(MODULE_NAME)?.strip_prefix(':')?.split_once(':')?;
    Some(format!("{MODULE_NAME}:{}:{rest}", line.parse::<u64>().ok()?.checked_sub(1)?))
}
