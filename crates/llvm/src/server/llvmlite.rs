//! The LLVM inside llvmlite's wheel, which exports only llvmlite's own C functions. Where its file is not stripped,
//! the symbol table leads to those that keep a pipeline.
//!
//! They cannot set a diagnostic handler, so an error in code generation is printed and ends the process. The host
//! reports it like any other death.
#![allow(unsafe_code)]

use std::cell::{OnceCell, RefCell};
use std::ffi::{CStr, CString, c_char, c_int};

use jitcore_link::input::Format;

use super::library::{CodeModel, Handle, Library, Llvm, Message, Outcome, call, copy};
use super::pipeline::{self, Pipelines};

const NO: c_int = 0;
const YES: c_int = 1;

pub struct Llvmlite {
    library: Library,
    version: u32,
    /// Made at the first need, since the search may prefer another LLVM.
    pipelines: OnceCell<Option<RefCell<Pipelines>>>,
}

impl Llvmlite {
    pub fn new(library: Library) -> Outcome<Self> {
        // SAFETY: as llvmlite declares it.
        let version = unsafe { call!(library, "LLVMPY_GetVersionInfo"() -> u32) } >> 16;
        Ok(Self { library, version, pipelines: OnceCell::new() })
    }
}

impl Llvm for Llvmlite {
    fn version(&self) -> u32 {
        self.version
    }

    fn has_passes(&self) -> bool {
        false
    }

    fn initialise(&self) -> Outcome<()> {
        for part in ["Target", "AsmPrinter", "AsmParser"] {
            // SAFETY: as llvmlite declares them.
            unsafe { call!(self.library, "LLVMPY_InitializeNative{part}"()) };
        }
        Ok(())
    }

    fn host(&self) -> Outcome<(CString, CString)> {
        let (mut cpu, mut features) = (Message::none(), Message::none());
        // SAFETY: as llvmlite declares them.
        unsafe {
            call!(self.library, "LLVMPY_GetHostCPUName"(&raw mut cpu));
            call!(self.library, "LLVMPY_GetHostCPUFeatures"(&raw mut features) -> c_int);
        }
        Ok((cpu.to_c_string(), features.to_c_string()))
    }

    fn new_machine(
        &self,
        triple: &CStr,
        cpu: &CStr,
        features: &CStr,
        level: u8,
        model: CodeModel,
    ) -> Outcome<Handle> {
        let model = match model {
            CodeModel::Small => c"small",
            CodeModel::Medium => c"medium",
            CodeModel::Large => c"large",
        };
        let (triple, mut message) = (triple.as_ptr(), Message::none());
        let (relocations, model, abi) = (c"pic".as_ptr(), model.as_ptr(), c"".as_ptr());
        // SAFETY: as llvmlite declares them.
        unsafe {
            let target =
                call!(self.library, "LLVMPY_GetTargetFromTriple"(triple, &raw mut message) -> Handle);
            message.unless(target.is_null(), ())?;
            Ok(call!(self.library, "LLVMPY_CreateTargetMachine"(
                target, triple, cpu.as_ptr(), features.as_ptr(), c_int::from(level), relocations, model, NO, NO, abi
            ) -> Handle))
        }
    }

    fn data_layout(&self, machine: Handle) -> Outcome<CString> {
        let mut text = Message::none();
        // SAFETY: as llvmlite declares them.
        unsafe {
            let layout = call!(self.library, "LLVMPY_CreateTargetMachineData"(machine) -> Handle);
            call!(self.library, "LLVMPY_CopyStringRepOfTargetData"(layout, &raw mut text));
            call!(self.library, "LLVMPY_DisposeTargetData"(layout));
        }
        Ok(text.to_c_string())
    }

    fn dispose_machine(&self, machine: Handle) -> Outcome<()> {
        if let Some(Some(pipelines)) = self.pipelines.get() {
            pipelines.borrow_mut().forget(machine)?;
        }
        // SAFETY: as llvmlite declares it.
        unsafe { call!(self.library, "LLVMPY_DisposeTargetMachine"(machine)) };
        Ok(())
    }

    fn new_context(&self) -> Outcome<Handle> {
        let opaque_pointers = true;
        // SAFETY: as llvmlite 0.44 declares it. Later versions ignore the argument.
        Ok(unsafe { call!(self.library, "LLVMPY_ContextCreate"(opaque_pointers) -> Handle) })
    }

    fn dispose_context(&self, context: Handle) -> Outcome<()> {
        // SAFETY: as llvmlite declares it.
        unsafe { call!(self.library, "LLVMPY_ContextDispose"(context)) };
        Ok(())
    }

    fn parse(&self, context: Handle, source: &[u8]) -> Outcome<Handle> {
        let (terminated, mut message) = ([source, b"\0"].concat(), Message::none());
        let start = terminated.as_ptr();
        // SAFETY: as llvmlite declares them.
        let module = unsafe {
            if Format::of(source) == Format::Bitcode {
                call!(self.library, "LLVMPY_ParseBitcode"(context, start, source.len(), &raw mut message) -> Handle)
            } else {
                call!(self.library, "LLVMPY_ParseAssembly"(context, start, &raw mut message) -> Handle)
            }
        };
        message.unless(module.is_null(), module)
    }

    fn target_of(&self, module: Handle) -> Outcome<(CString, CString)> {
        let (mut triple, mut data_layout) = (std::ptr::null::<c_char>(), std::ptr::null::<c_char>());
        // SAFETY: as llvmlite declares them. The strings are the module's.
        unsafe {
            call!(self.library, "LLVMPY_GetTarget"(module, &raw mut triple));
            call!(self.library, "LLVMPY_GetDataLayout"(module, &raw mut data_layout));
            Ok((copy(triple), copy(data_layout)))
        }
    }

    fn set_target(&self, module: Handle, triple: &CStr, data_layout: &CStr) -> Outcome<()> {
        // SAFETY: as llvmlite declares them.
        unsafe {
            call!(self.library, "LLVMPY_SetTarget"(module, triple.as_ptr()));
            call!(self.library, "LLVMPY_SetDataLayout"(module, data_layout.as_ptr()));
        }
        Ok(())
    }

    fn print(&self, module: Handle) -> Outcome<String> {
        let mut text = Message::none();
        // SAFETY: as llvmlite declares it.
        unsafe { call!(self.library, "LLVMPY_PrintModuleToString"(module, &raw mut text)) };
        Ok(text.text())
    }

    fn merge(&self, module: Handle, other: Handle) -> Outcome<()> {
        let mut message = Message::none();
        // SAFETY: as llvmlite declares it.
        let status =
            unsafe { call!(self.library, "LLVMPY_LinkModules"(module, other, &raw mut message) -> c_int) };
        message.unless(status != 0, ())
    }

    fn verify(&self, module: Handle) -> Outcome<()> {
        let mut message = Message::none();
        // SAFETY: as llvmlite declares it.
        let status = unsafe { call!(self.library, "LLVMPY_VerifyModule"(module, &raw mut message) -> c_int) };
        message.unless(status != 0, ())
    }

    fn run_passes(&self, _module: Handle, _machine: Handle, _passes: &CStr) -> Outcome<()> {
        Err("llvmlite's LLVM takes no pipeline; install libLLVM, or optimise the module with llvmlite".into())
    }

    fn run_required_passes(&self, module: Handle, machine: Handle) -> Outcome<()> {
        let (speed_level, size_level) = (0 as c_int, 0 as c_int);
        // SAFETY: as llvmlite declares them. Later versions ignore the size level.
        unsafe {
            let options = call!(self.library, "LLVMPY_CreatePipelineTuningOptions"() -> Handle);
            let builder = call!(self.library, "LLVMPY_CreatePassBuilder"(machine, options) -> Handle);
            let passes = call!(self.library, "LLVMPY_buildPerModuleDefaultPipeline"(builder, speed_level, size_level) -> Handle);
            call!(self.library, "LLVMPY_RunNewModulePassManager"(passes, module, builder));
            call!(self.library, "LLVMPY_DisposeNewModulePassManger"(passes));
            call!(self.library, "LLVMPY_DisposePassBuilder"(builder));
            call!(self.library, "LLVMPY_DisposePipelineTuningOptions"(options));
        }
        Ok(())
    }

    fn emit(&self, module: Handle, machine: Handle) -> Outcome<Vec<u8>> {
        let mut message = Message::none();
        // SAFETY: as llvmlite declares them. The bytes last until their buffer is disposed of.
        unsafe {
            let buffer = call!(self.library, "LLVMPY_TargetMachineEmitToMemory"(machine, module, YES, &raw mut message) -> Handle);
            message.unless(buffer.is_null(), ())?;
            let start = call!(self.library, "LLVMPY_GetBufferStart"(buffer) -> *const u8);
            let len = call!(self.library, "LLVMPY_GetBufferSize"(buffer) -> usize);
            let object = std::slice::from_raw_parts(start, len).to_vec();
            call!(self.library, "LLVMPY_DisposeMemoryBuffer"(buffer));
            Ok(object)
        }
    }

    fn emit_quickly(&self, module: Handle, machine: Handle) -> Option<Outcome<Vec<u8>>> {
        let pipelines = self.pipelines.get_or_init(|| {
            let library =
                self.library.with_hidden(&pipeline::functions(self.version), "LLVMPY_GetVersionInfo")?;
            Pipelines::new(library, self.version).ok().map(RefCell::new)
        });
        let mut pipelines = pipelines.as_ref()?.borrow_mut();
        let passes = pipelines.passes_for(machine).ok()?;
        Some(pipelines.emit(passes, module))
    }
}
