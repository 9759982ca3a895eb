//! What the helper needs of an LLVM, and the means to call one that is found at run time.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, OsStr, c_char, c_void};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;

use jitcore_platform::loader::SharedObject;

use super::hidden;

/// LLVM's message, or the name of a function that the library lacks.
pub type Outcome<T> = Result<T, String>;

/// One of LLVM's objects. Only [`Llvm`]'s methods make them, and a module lasts as long as its context.
#[derive(Clone, Copy, PartialEq)]
#[repr(transparent)]
pub struct Handle(*mut c_void);

impl Handle {
    pub const NULL: Self = Self(std::ptr::null_mut());

    pub fn is_null(self) -> bool {
        self.0.is_null()
    }
}

/// How far apart a module's code and data may lie.
#[derive(Clone, Copy, PartialEq)]
pub enum CodeModel {
    Small,
    Medium,
    Large,
}

pub trait Llvm {
    /// The major version.
    fn version(&self) -> u32;
    fn has_passes(&self) -> bool;
    fn initialise(&self) -> Outcome<()>;
    /// This machine's CPU and features.
    fn host(&self) -> Outcome<(CString, CString)>;
    /// One that generates position-independent code.
    fn new_machine(
        &self,
        triple: &CStr,
        cpu: &CStr,
        features: &CStr,
        level: u8,
        model: CodeModel,
    ) -> Outcome<Handle>;
    fn data_layout(&self, machine: Handle) -> Outcome<CString>;
    fn dispose_machine(&self, machine: Handle) -> Outcome<()>;
    fn new_context(&self) -> Outcome<Handle>;
    fn dispose_context(&self, context: Handle) -> Outcome<()>;
    /// Text or bitcode, to a module.
    fn parse(&self, context: Handle, source: &[u8]) -> Outcome<Handle>;
    /// The module's triple and data layout.
    fn target_of(&self, module: Handle) -> Outcome<(CString, CString)>;
    fn set_target(&self, module: Handle, triple: &CStr, data_layout: &CStr) -> Outcome<()>;
    /// The module as text.
    fn print(&self, module: Handle) -> Outcome<String>;
    /// Moves `other` into `module`, and so ends it.
    fn merge(&self, module: Handle, other: Handle) -> Outcome<()>;
    fn verify(&self, module: Handle) -> Outcome<()>;
    fn run_passes(&self, module: Handle, machine: Handle, passes: &CStr) -> Outcome<()>;
    /// Runs what `clang -O0` does before it generates code.
    fn run_required_passes(&self, module: Handle, machine: Handle) -> Outcome<()>;
    fn emit(&self, module: Handle, machine: Handle) -> Outcome<Vec<u8>>;
    /// The same object, if there is a quicker way to it for a module that [`suits`](super::pipeline::suits).
    fn emit_quickly(&self, module: Handle, machine: Handle) -> Option<Outcome<Vec<u8>>>;
}

/// It is never unloaded, which LLVM does not survive.
#[derive(Clone, Copy)]
pub struct Library {
    object: &'static SharedObject,
    /// Functions that it does not export.
    hidden: &'static [(String, u64)],
}

impl Library {
    pub fn open(name: &CStr) -> Outcome<Self> {
        Ok(Self { object: Box::leak(Box::new(SharedObject::open(name)?)), hidden: &[] })
    }

    /// Adds functions that only its file's symbol table names. One that it `exports` shows that the file is the one
    /// that was loaded.
    pub fn with_hidden(self, names: &[String], exports: &str) -> Option<Self> {
        let file = File::open(OsStr::from_bytes(self.object.path().to_bytes())).ok()?;
        let names = [names, &[exports.into()]].concat();
        let bias = self.object.link_map().bias as u64;
        let addresses =
            hidden::addresses(file, &names)?.into_iter().map(|address| address.wrapping_add(bias));
        let hidden: Vec<_> = names.into_iter().zip(addresses).collect();
        (hidden.last()?.1 == self.function(exports).ok()?).then(|| Self { hidden: hidden.leak(), ..self })
    }

    pub fn function(self, name: &str) -> Outcome<u64> {
        let hidden = self.hidden.iter().find(|(known, _)| known == name).map(|&(_, address)| address);
        (hidden.or_else(|| self.object.symbol(name.as_bytes(), None)))
            .ok_or_else(|| format!("{:?} has no {name}", self.object.path()))
    }
}

/// `call!(library, "name"(arguments) -> Type)` calls a C function, whose parameters have the arguments' types.
macro_rules! call {
    ($library:expr, $name:literal($($argument:expr),*) $(-> $result:ty)?) => {{
        let address = $library.function(&format!($name))?;
        std::mem::transmute::<u64, unsafe extern "C" fn($(call!(@inferred $argument)),*) $(-> $result)?>(address)(
            $($argument),*
        )
    }};
    (@inferred $argument:expr) => { _ };
}
pub(super) use call;

/// A string from `malloc`, as LLVM gives them away.
#[repr(transparent)]
pub struct Message(*mut c_char);

impl Message {
    pub const fn none() -> Self {
        Self(std::ptr::null_mut())
    }

    pub fn to_c_string(&self) -> CString {
        // SAFETY: only LLVM fills this in, with a C string.
        unsafe { copy(self.0) }
    }

    pub fn text(&self) -> String {
        self.to_c_string().to_string_lossy().into_owned()
    }

    /// `value`, unless the call that filled this in `failed`.
    pub fn unless<T>(&self, failed: bool, value: T) -> Outcome<T> {
        if failed { Err(self.text()) } else { Ok(value) }
    }
}

impl Drop for Message {
    fn drop(&mut self) {
        // SAFETY: it is null or ours to free.
        unsafe { jitcore_platform::c_library::free(self.0.cast()) };
    }
}

/// # Safety
/// `text` is null or a C string.
pub unsafe fn copy(text: *const c_char) -> CString {
    // SAFETY: it is not null here, so it is a C string.
    if text.is_null() { CString::default() } else { unsafe { CStr::from_ptr(text) }.into() }
}
