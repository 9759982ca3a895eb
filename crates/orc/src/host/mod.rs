//! The libLLVM that the host has loaded. Modules, buffers, target machines and errors are its objects.
//!
//! It is found at run time, since one build serves every version, and a preloaded library also enters programs
//! that have no LLVM.
#![allow(unsafe_code)]

mod buffer;
mod machine;
mod module;

use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::ops::RangeInclusive;

use jitcore_platform::loader::{self, SharedObject};
use once_cell::race::OnceBox;

pub use self::buffer::Buffer;
pub use self::machine::Machine;
pub use self::module::{Context, Module};
use crate::error::{Error, Result};

const VERSIONS: RangeInclusive<u32> = 14..=22;

pub const MISSING: &CStr =
    c"jitcore's ORC interface needs LLVM 14 to 22 as a shared library, and the program has loaded none";

/// A pointer to one of LLVM's objects, or null.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Raw(pub *mut c_void);

// SAFETY: LLVM's objects belong to no thread. The types that own them keep two threads from using one at once.
unsafe impl Send for Raw {}
// SAFETY: a shared `Raw` can only be copied.
unsafe impl Sync for Raw {}

impl Raw {
    pub fn non_null(self) -> Option<Self> {
        (!self.0.is_null()).then_some(self)
    }
}

macro_rules! functions {
    ($($name:ident($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        #[allow(non_snake_case)]
        pub struct Llvm {
            library: SharedObject,
            pub version: u32,
            $(pub $name: unsafe extern "C" fn($($parameter),*) $(-> $result)?,)*
        }

        impl Llvm {
            fn bind(library: SharedObject, version: u32) -> Option<Self> {
                Some(Self {
                    $($name: {
                        let address = library.symbol(stringify!($name).as_bytes(), None)?;
                        // SAFETY: llvm-c declares the function so in each of `VERSIONS`.
                        unsafe { std::mem::transmute::<u64, unsafe extern "C" fn($($parameter),*) $(-> $result)?>(address) }
                    },)*
                    library,
                    version,
                })
            }
        }
    };
}

functions! {
    LLVMDisposeMessage(*mut c_char);
    LLVMCreateStringError(*const c_char) -> Raw;
    LLVMGetErrorMessage(Raw) -> *mut c_char;
    LLVMDisposeErrorMessage(*mut c_char);
    LLVMConsumeError(Raw);
    LLVMGetErrorTypeId(Raw) -> Raw;
    LLVMGetStringErrorTypeId() -> Raw;

    LLVMCreateMemoryBufferWithMemoryRangeCopy(*const u8, usize, *const c_char) -> Raw;
    LLVMGetBufferStart(Raw) -> *const u8;
    LLVMGetBufferSize(Raw) -> usize;
    LLVMDisposeMemoryBuffer(Raw);
    LLVMOrcCreateDumpObjects(*const c_char, *const c_char) -> Raw;
    LLVMOrcDumpObjects_CallOperator(Raw, *mut Raw) -> Raw;
    LLVMOrcDisposeDumpObjects(Raw);
    LLVMCreateGDBRegistrationListener() -> Raw;

    LLVMContextCreate() -> Raw;
    LLVMContextDispose(Raw);
    LLVMDisposeModule(Raw);
    LLVMGetModuleIdentifier(Raw, *mut usize) -> *const u8;
    LLVMGetDataLayoutStr(Raw) -> *const c_char;
    LLVMSetDataLayout(Raw, *const c_char);
    LLVMGetNamedMetadataNumOperands(Raw, *const c_char) -> c_uint;
    LLVMWriteBitcodeToMemoryBuffer(Raw) -> Raw;
    LLVMGetFirstFunction(Raw) -> Raw;
    LLVMGetNextFunction(Raw) -> Raw;
    LLVMGetFirstGlobal(Raw) -> Raw;
    LLVMGetNextGlobal(Raw) -> Raw;
    LLVMGetFirstGlobalAlias(Raw) -> Raw;
    LLVMGetNextGlobalAlias(Raw) -> Raw;
    LLVMGetFirstGlobalIFunc(Raw) -> Raw;
    LLVMGetNextGlobalIFunc(Raw) -> Raw;
    LLVMGetFirstBasicBlock(Raw) -> Raw;
    LLVMGetNextBasicBlock(Raw) -> Raw;
    LLVMBasicBlockAsValue(Raw) -> Raw;
    LLVMGetFirstInstruction(Raw) -> Raw;
    LLVMGetNextInstruction(Raw) -> Raw;
    LLVMSetValueName2(Raw, *const c_char, usize);
    LLVMIsDeclaration(Raw) -> c_int;
    LLVMGetLinkage(Raw) -> c_int;
    LLVMGetVisibility(Raw) -> c_int;
    LLVMGetValueName2(Raw, *mut usize) -> *const u8;
    LLVMGlobalGetValueType(Raw) -> Raw;
    LLVMGetTypeKind(Raw) -> c_int;

    LLVMGetDefaultTargetTriple() -> *mut c_char;
    LLVMGetHostCPUName() -> *mut c_char;
    LLVMGetHostCPUFeatures() -> *mut c_char;
    LLVMGetTargetFromTriple(*const c_char, *mut Raw, *mut *mut c_char) -> c_int;
    LLVMTargetHasAsmBackend(Raw) -> c_int;
    LLVMCreateTargetMachine(Raw, *const c_char, *const c_char, *const c_char, u32, c_int, c_int) -> Raw;
    LLVMDisposeTargetMachine(Raw);
    LLVMGetTargetMachineTriple(Raw) -> *mut c_char;
    LLVMGetTargetMachineCPU(Raw) -> *mut c_char;
    LLVMGetTargetMachineFeatureString(Raw) -> *mut c_char;
    LLVMCreateTargetDataLayout(Raw) -> Raw;
    LLVMCopyStringRepOfTargetData(Raw) -> *mut c_char;
    LLVMDisposeTargetData(Raw);
    LLVMTargetMachineEmitToMemoryBuffer(Raw, Raw, c_int, *mut *mut c_char, *mut Raw) -> c_int;
}

static LLVM: OnceBox<Llvm> = OnceBox::new();

/// A failure is not remembered, since the host may load LLVM later.
pub fn llvm() -> Result<&'static Llvm> {
    LLVM.get_or_try_init(|| Llvm::find().map(Box::new).ok_or_else(|| Error::new(MISSING.to_string_lossy())))
}

impl Llvm {
    /// The one that the program's own calls reach, or else the one that a plugin has loaded for itself.
    fn find() -> Option<Self> {
        let is_llvm = |path: &[u8]| {
            path.rsplit(|&byte| byte == b'/').next().is_some_and(|file| file.starts_with(b"libLLVM"))
        };
        let global = SharedObject::global_scope().ok()?.symbol(b"LLVMContextCreate", None);
        let paths = match global {
            Some(address) => vec![loader::home_of(address).filter(|home| !home.is_program)?.path],
            None => loader::loaded_paths(is_llvm),
        };
        paths.iter().find_map(|path| {
            let library = SharedObject::already_loaded(path)?;
            let version = version_of(&library).filter(|version| VERSIONS.contains(version))?;
            Self::bind(library, version)
        })
    }

    pub fn has(&self, function: &str) -> bool {
        self.library.symbol(function.as_bytes(), None).is_some()
    }

    /// Whether `address` is in libLLVM itself.
    pub fn holds(&self, address: u64) -> bool {
        loader::home_of(address).is_some_and(|home| *home.path == *self.library.path())
    }

    /// # Safety
    /// `message` is a string that LLVM gave away, for `LLVMDisposeMessage`.
    unsafe fn take_message(&self, message: *mut c_char) -> CString {
        // SAFETY: the string is live until it is disposed of here.
        unsafe {
            let copy = CStr::from_ptr(message).into();
            (self.LLVMDisposeMessage)(message);
            copy
        }
    }
}

fn version_of(library: &SharedObject) -> Option<u32> {
    let Some(address) = library.symbol(b"LLVMGetVersion", None) else {
        // Those before 16 cannot be asked, but each has a function that the one before lacks.
        let firsts = [(15, "LLVMGetAggregateElement"), (14, "LLVMAddAlias2")];
        return firsts
            .iter()
            .find(|(_, name)| library.symbol(name.as_bytes(), None).is_some())
            .map(|it| it.0);
    };
    let [mut major, mut minor, mut patch] = [0; 3];
    type GetVersion = extern "C" fn(&mut c_uint, &mut c_uint, &mut c_uint);
    // SAFETY: llvm-c declares the function so.
    let get_version = unsafe { std::mem::transmute::<u64, GetVersion>(address) };
    get_version(&mut major, &mut minor, &mut patch);
    Some(major)
}

/// # Safety
/// Unless `len` is 0, that many bytes at `start` stay as they are for `'a`.
unsafe fn bytes<'a>(start: *const u8, len: usize) -> &'a [u8] {
    // SAFETY: this function's contract is that of `from_raw_parts`.
    if len == 0 { &[] } else { unsafe { std::slice::from_raw_parts(start, len) } }
}
