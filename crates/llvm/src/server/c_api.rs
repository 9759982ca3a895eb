//! libLLVM, through its C interface.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char, c_int};

use super::library::{CodeModel, Handle, Library, Llvm, Message, Outcome, call, copy};
use super::pipeline::Pipelines;
use crate::diagnostics::MODULE_NAME;

const BACK_END: &str = if cfg!(target_arch = "aarch64") { "AArch64" } else { "X86" };

const RELOC_PIC: c_int = 2;
const RETURN_STATUS: c_int = 2;
const OBJECT_FILE: c_int = 1;
const SEVERITY_ERROR: c_int = 0;

pub struct LibLlvm {
    library: Library,
    version: u32,
    /// What the diagnostic handler was given. A call may report an error there and still return success.
    errors: RefCell<String>,
    pipelines: RefCell<Option<Pipelines>>,
}

impl LibLlvm {
    /// It is boxed, since contexts point to it.
    pub fn new(library: Library) -> Outcome<Box<Self>> {
        library.function("LLVMContextCreate").map_err(|cause| format!("{cause}, so it is not LLVM"))?;
        // LLVM 15 cannot be asked, but has a function that 14 lacks.
        let mut version = if library.function("LLVMGetAggregateElement").is_ok() { 15 } else { 14 };
        if library.function("LLVMGetVersion").is_ok() {
            let (mut minor, mut patch) = (0u32, 0u32);
            // SAFETY: as llvm-c declares it.
            unsafe { call!(library, "LLVMGetVersion"(&raw mut version, &raw mut minor, &raw mut patch)) };
        }
        let pipelines = Pipelines::new(library, version).ok().into();
        Ok(Box::new(Self { library, version, errors: RefCell::default(), pipelines }))
    }

    extern "C" fn on_diagnostic(diagnostic: Handle, this: &Self) {
        let describe = || -> Outcome<String> {
            // SAFETY: as llvm-c declares them.
            unsafe {
                if call!(this.library, "LLVMGetDiagInfoSeverity"(diagnostic) -> c_int) != SEVERITY_ERROR {
                    return Ok(String::new());
                }
                Ok(call!(this.library, "LLVMGetDiagInfoDescription"(diagnostic) -> Message).text() + "\n")
            }
        };
        this.errors.borrow_mut().push_str(&describe().unwrap_or_else(|cause| cause));
    }

    fn unless_reported<T>(&self, outcome: Outcome<T>) -> Outcome<T> {
        let errors = self.errors.take();
        if errors.is_empty() { outcome } else { Err(errors) }
    }
}

impl Llvm for LibLlvm {
    fn version(&self) -> u32 {
        self.version
    }

    fn has_passes(&self) -> bool {
        true
    }

    fn initialise(&self) -> Outcome<()> {
        for part in ["TargetInfo", "Target", "TargetMC", "AsmPrinter", "AsmParser"] {
            // SAFETY: as llvm-c declares them.
            unsafe { call!(self.library, "LLVMInitialize{BACK_END}{part}"()) };
        }
        Ok(())
    }

    fn host(&self) -> Outcome<(CString, CString)> {
        // SAFETY: as llvm-c declares them.
        unsafe {
            let cpu = call!(self.library, "LLVMGetHostCPUName"() -> Message);
            Ok((cpu.to_c_string(), call!(self.library, "LLVMGetHostCPUFeatures"() -> Message).to_c_string()))
        }
    }

    fn new_machine(
        &self,
        triple: &CStr,
        cpu: &CStr,
        features: &CStr,
        level: u8,
        model: CodeModel,
    ) -> Outcome<Handle> {
        let model: c_int = match model {
            CodeModel::Small => 3,
            CodeModel::Medium => 5,
            CodeModel::Large => 6,
        };
        let (triple, mut target, mut message) = (triple.as_ptr(), Handle::NULL, Message::none());
        // SAFETY: as llvm-c declares them.
        unsafe {
            let status = call!(self.library, "LLVMGetTargetFromTriple"(triple, &raw mut target, &raw mut message) -> c_int);
            message.unless(status != 0, ())?;
            Ok(call!(self.library, "LLVMCreateTargetMachine"(
                target, triple, cpu.as_ptr(), features.as_ptr(), c_int::from(level), RELOC_PIC, model
            ) -> Handle))
        }
    }

    fn data_layout(&self, machine: Handle) -> Outcome<CString> {
        // SAFETY: as llvm-c declares them.
        unsafe {
            let layout = call!(self.library, "LLVMCreateTargetDataLayout"(machine) -> Handle);
            let text = call!(self.library, "LLVMCopyStringRepOfTargetData"(layout) -> Message);
            call!(self.library, "LLVMDisposeTargetData"(layout));
            Ok(text.to_c_string())
        }
    }

    fn dispose_machine(&self, machine: Handle) -> Outcome<()> {
        self.pipelines.borrow_mut().iter_mut().try_for_each(|pipelines| pipelines.forget(machine))?;
        // SAFETY: as llvm-c declares it.
        unsafe { call!(self.library, "LLVMDisposeTargetMachine"(machine)) };
        Ok(())
    }

    fn new_context(&self) -> Outcome<Handle> {
        self.errors.take();
        let handler = Self::on_diagnostic as *const ();
        // SAFETY: as llvm-c declares them. The box outlives its contexts.
        unsafe {
            let context = call!(self.library, "LLVMContextCreate"() -> Handle);
            call!(self.library, "LLVMContextSetDiagnosticHandler"(context, handler, &raw const *self));
            Ok(context)
        }
    }

    fn dispose_context(&self, context: Handle) -> Outcome<()> {
        // SAFETY: as llvm-c declares it.
        unsafe { call!(self.library, "LLVMContextDispose"(context)) };
        Ok(())
    }

    fn parse(&self, context: Handle, source: &[u8]) -> Outcome<Handle> {
        let (name, mut module, mut message) = (format!("{MODULE_NAME}\0"), Handle::NULL, Message::none());
        // SAFETY: as llvm-c declares them. The parser takes over the buffer.
        let status = unsafe {
            let buffer = call!(self.library, "LLVMCreateMemoryBufferWithMemoryRangeCopy"(
                source.as_ptr(), source.len(), name.as_ptr()
            ) -> Handle);
            call!(self.library, "LLVMParseIRInContext"(context, buffer, &raw mut module, &raw mut message) -> c_int)
        };
        self.unless_reported(message.unless(status != 0, module))
    }

    fn target_of(&self, module: Handle) -> Outcome<(CString, CString)> {
        // SAFETY: as llvm-c declares them.
        unsafe {
            let triple = call!(self.library, "LLVMGetTarget"(module) -> *const c_char);
            Ok((copy(triple), copy(call!(self.library, "LLVMGetDataLayoutStr"(module) -> *const c_char))))
        }
    }

    fn set_target(&self, module: Handle, triple: &CStr, data_layout: &CStr) -> Outcome<()> {
        // SAFETY: as llvm-c declares them.
        unsafe {
            call!(self.library, "LLVMSetTarget"(module, triple.as_ptr()));
            call!(self.library, "LLVMSetDataLayout"(module, data_layout.as_ptr()));
        }
        Ok(())
    }

    fn print(&self, module: Handle) -> Outcome<String> {
        // SAFETY: as llvm-c declares it.
        Ok(unsafe { call!(self.library, "LLVMPrintModuleToString"(module) -> Message) }.text())
    }

    fn merge(&self, module: Handle, other: Handle) -> Outcome<()> {
        // SAFETY: as llvm-c declares it.
        let status = unsafe { call!(self.library, "LLVMLinkModules2"(module, other) -> c_int) };
        self.unless_reported(Message::none().unless(status != 0, ()))
    }

    fn verify(&self, module: Handle) -> Outcome<()> {
        let mut message = Message::none();
        // SAFETY: as llvm-c declares it.
        let status = unsafe {
            call!(self.library, "LLVMVerifyModule"(module, RETURN_STATUS, &raw mut message) -> c_int)
        };
        message.unless(status != 0, ())
    }

    fn run_passes(&self, module: Handle, machine: Handle, passes: &CStr) -> Outcome<()> {
        // SAFETY: as llvm-c declares them.
        unsafe {
            let options = call!(self.library, "LLVMCreatePassBuilderOptions"() -> Handle);
            call!(self.library, "LLVMPassBuilderOptionsSetSLPVectorization"(options, 1 as c_int));
            let error =
                call!(self.library, "LLVMRunPasses"(module, passes.as_ptr(), machine, options) -> Handle);
            call!(self.library, "LLVMDisposePassBuilderOptions"(options));
            if error.is_null() {
                return Ok(());
            }
            let message = call!(self.library, "LLVMGetErrorMessage"(error) -> *const c_char);
            let text = copy(message).to_string_lossy().into_owned();
            call!(self.library, "LLVMDisposeErrorMessage"(message));
            Err(text)
        }
    }

    fn run_required_passes(&self, module: Handle, machine: Handle) -> Outcome<()> {
        self.run_passes(module, machine, c"default<O0>")
    }

    fn emit(&self, module: Handle, machine: Handle) -> Outcome<Vec<u8>> {
        let (mut buffer, mut message) = (Handle::NULL, Message::none());
        // SAFETY: as llvm-c declares them. The bytes last until their buffer is disposed of.
        unsafe {
            let status = call!(self.library, "LLVMTargetMachineEmitToMemoryBuffer"(
                machine, module, OBJECT_FILE, &raw mut message, &raw mut buffer
            ) -> c_int);
            let start = call!(self.library, "LLVMGetBufferStart"(buffer) -> *const u8);
            let len = call!(self.library, "LLVMGetBufferSize"(buffer) -> usize);
            let object = std::slice::from_raw_parts(start, len).to_vec();
            call!(self.library, "LLVMDisposeMemoryBuffer"(buffer));
            self.unless_reported(message.unless(status != 0, object))
        }
    }

    fn emit_quickly(&self, module: Handle, machine: Handle) -> Option<Outcome<Vec<u8>>> {
        let mut pipelines = self.pipelines.borrow_mut();
        let pipelines = pipelines.as_mut()?;
        let passes = pipelines.passes_for(machine).ok()?;
        let outcome = self.unless_reported(pipelines.emit(passes, module));
        Some(outcome.or_else(|cause| pipelines.forget(machine).and(Err(cause))))
    }
}
