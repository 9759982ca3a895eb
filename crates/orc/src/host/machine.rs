//! Target machines.

use std::ffi::{CStr, CString, c_char, c_int};
use std::ptr::null_mut;

use super::{Buffer, Llvm, Module, Raw};
use crate::error::{Error, Result};
use crate::thread_lock::ThreadLock;

const DEFAULT_LEVEL: u32 = 2;
const RELOC_PIC: c_int = 2;
const SMALL_CODE_MODEL: c_int = 3;
const OBJECT_FILE: c_int = 1;

pub struct Machine {
    llvm: &'static Llvm,
    raw: Raw,
    lock: ThreadLock,
}

impl Llvm {
    pub fn default_triple(&self) -> CString {
        // SAFETY: the function gives a message.
        unsafe { self.take_message((self.LLVMGetDefaultTargetTriple)()) }
    }
}

impl Machine {
    /// # Safety
    /// `raw` is an `LLVMTargetMachineRef` that nothing else owns.
    pub unsafe fn own(llvm: &'static Llvm, raw: Raw) -> Self {
        Self { llvm, raw, lock: ThreadLock::default() }
    }

    /// For this CPU, at LLVM's default level.
    pub fn for_host(llvm: &'static Llvm, triple: &CStr) -> Result<Self> {
        // SAFETY: both functions give a message.
        let (cpu, features) = unsafe {
            (
                llvm.take_message((llvm.LLVMGetHostCPUName)()),
                llvm.take_message((llvm.LLVMGetHostCPUFeatures)()),
            )
        };
        Self::new(llvm, triple, &cpu, &features, DEFAULT_LEVEL)
    }

    pub fn with_triple(self, triple: &CStr) -> Result<Self> {
        if *self.triple() == *triple {
            return Ok(self);
        }
        Self::new(self.llvm, triple, &self.cpu(), &self.features(), self.level()?)
    }

    fn new(llvm: &'static Llvm, triple: &CStr, cpu: &CStr, features: &CStr, level: u32) -> Result<Self> {
        let (mut target, mut message) = (Raw::default(), null_mut());
        let [triple, cpu, features] = [triple, cpu, features].map(CStr::as_ptr);
        // SAFETY: the texts are C strings. LLVM stores either a target or a message, and the machine is new.
        unsafe {
            if (llvm.LLVMGetTargetFromTriple)(triple, &raw mut target, &raw mut message) != 0 {
                return Err(Error::new(llvm.take_message(message).to_string_lossy()));
            }
            // Without one, LLVM would crash.
            let made = ((llvm.LLVMTargetHasAsmBackend)(target) != 0).then(|| {
                (llvm.LLVMCreateTargetMachine)(
                    target,
                    triple,
                    cpu,
                    features,
                    level,
                    RELOC_PIC,
                    SMALL_CODE_MODEL,
                )
            });
            let made = made.and_then(Raw::non_null).map(|raw| Self::own(llvm, raw));
            made.ok_or_else(|| {
                Error::new("Could not allocate target machine; call LLVMInitializeNativeTarget")
            })
        }
    }

    fn text(&self, get: unsafe extern "C" fn(Raw) -> *mut c_char) -> CString {
        // SAFETY: each function that comes here takes a machine and gives a message.
        unsafe { self.llvm.take_message(get(self.raw)) }
    }

    pub fn triple(&self) -> CString {
        self.text(self.llvm.LLVMGetTargetMachineTriple)
    }

    pub fn cpu(&self) -> CString {
        self.text(self.llvm.LLVMGetTargetMachineCPU)
    }

    pub fn features(&self) -> CString {
        self.text(self.llvm.LLVMGetTargetMachineFeatureString)
    }

    pub fn data_layout(&self) -> CString {
        // SAFETY: the machine is live, and the layout is ours to dispose of.
        unsafe {
            let layout = (self.llvm.LLVMCreateTargetDataLayout)(self.raw);
            let text = self.llvm.take_message((self.llvm.LLVMCopyStringRepOfTargetData)(layout));
            (self.llvm.LLVMDisposeTargetData)(layout);
            text
        }
    }

    /// From 0 to 3. The C interface does not tell, and the newest LLVMs have inlined the C++ method. There the field
    /// lies 16 bytes after the relocation model, whose getter shows its place when given words that count up.
    pub fn level(&self) -> Result<u32> {
        type Getter = unsafe extern "C" fn(*const u32) -> u32;
        let getter = |name: &[u8]| {
            // SAFETY: both methods take only `this`, and return an enumeration.
            self.llvm
                .library
                .symbol(name, None)
                .map(|address| unsafe { std::mem::transmute::<u64, Getter>(address) })
        };
        let fields = self.raw.0.cast::<u32>().cast_const();
        let level = match getter(b"_ZNK4llvm13TargetMachine11getOptLevelEv") {
            // SAFETY: the machine is live.
            Some(get_level) => Some(unsafe { get_level(fields) }),
            None => getter(b"_ZNK4llvm13TargetMachine18getRelocationModelEv").map(|get_model| {
                let places: Vec<u32> = (0..1024).collect();
                // SAFETY: the getter only loads one word, from well within that many. In every supported LLVM that
                // lacks the first getter, a `TargetMachine` has its level four words later.
                unsafe { fields.add(get_model(places.as_ptr()) as usize + 4).read() }
            }),
        };
        level
            .filter(|&level| level <= 3)
            .ok_or_else(|| Error::unsupported("this build of LLVM's target machines"))
    }

    pub fn compile(&self, module: &Module) -> Result<Buffer> {
        let (mut object, mut message) = (Raw::default(), null_mut());
        // SAFETY: the module and the machine are live and locked. LLVM stores either a new buffer or a message.
        let emit = |llvm: &'static Llvm, module| unsafe {
            match (llvm.LLVMTargetMachineEmitToMemoryBuffer)(
                self.raw,
                module,
                OBJECT_FILE,
                &raw mut message,
                &raw mut object,
            ) {
                0 => Ok(Buffer::own(llvm, object)),
                _ => Err(Error::new(llvm.take_message(message).to_string_lossy())),
            }
        };
        module.with(|llvm, module| self.lock.with(|| { emit }(llvm, module)))
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        // SAFETY: `self` is the only owner.
        unsafe { (self.llvm.LLVMDisposeTargetMachine)(self.raw) };
    }
}
