//! Running one code generator on module after module.
//!
//! It buys small modules of text a compilation that is 1.4 to 1.8 times as fast: the C interface builds the
//! generator's passes anew for each. LLVM can run them again, as `llc -compile-twice` does, but only through C++.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::fs::File;
use std::mem::MaybeUninit;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;

use jitcore_link::input::Format;
use jitcore_platform::file;
use memchr::memmem;

use super::library::{Handle, Library, Outcome, call};

/// Past this, building the passes is a negligible part.
const LARGEST_SOURCE: usize = 64 << 10;

/// Marks of the features that keep state of their own in the passes or the assembler.
const UNUSUAL: [&str; 9] =
    ["asm", "gc", "!DI", "!llvm.", "llvm.experimental", "blockaddress", "split-stack", "xray", "section"];

/// Room for a `raw_fd_ostream`, several times over.
type Stream = MaybeUninit<[u64; 128]>;

pub struct Pipelines {
    library: Library,
    version: u32,
    /// Every pipeline writes to this stream, and it to the file.
    stream: *mut Stream,
    file: File,
    /// Target machines and their pass managers.
    kept: Vec<(Handle, Handle)>,
}

/// Whether `source` is a module for a kept pipeline.
pub fn suits(source: &[u8]) -> bool {
    source.len() <= LARGEST_SOURCE
        && Format::of(source) != Format::Bitcode
        && !UNUSUAL.iter().any(|mark| memmem::find(source, mark.as_bytes()).is_some())
}

const NEW_STREAM: &str = "_ZN4llvm14raw_fd_ostreamC1EibbNS_11raw_ostream11OStreamKindE";
const SEEK: &str = "_ZN4llvm14raw_fd_ostream4seekEm";

fn add_passes(version: u32) -> String {
    const PARAMETERS: &str = "RNS_6legacy15PassManagerBaseERNS_17raw_pwrite_streamEPS4_NS_15CodeGenFileTypeEb\
        PNS_28MachineModuleInfoWrapperPassE";
    let class = if version < 20 { "17LLVMTargetMachine" } else { "24CodeGenTargetMachineImpl" };
    format!("_ZN4llvm{class}19addPassesToEmitFileE{PARAMETERS}")
}

/// The functions that pipelines need.
pub fn functions(version: u32) -> Vec<String> {
    let fixed = [NEW_STREAM, SEEK, "LLVMCreatePassManager", "LLVMRunPassManager", "LLVMDisposePassManager"];
    fixed.into_iter().map(String::from).chain([add_passes(version)]).collect()
}

impl Pipelines {
    /// Only where a kept pipeline is known to give the same bytes as a new one.
    pub fn new(library: Library, version: u32) -> Outcome<Self> {
        if !cfg!(target_arch = "x86_64") || version > 22 {
            return Err("reuse is not proven here".into());
        }
        functions(version).iter().try_for_each(|name| library.function(name).map(drop))?;
        let file = file::check_file_size(usize::MAX).and_then(|()| file::memory_file(c"object", 0));
        let (file, stream) =
            (file.map_err(|cause| cause.to_string())?, Box::into_raw(Box::new(Stream::uninit())));
        let (should_close, unbuffered, kind) = (false, false, 0 as c_int);
        // SAFETY: the name states the parameters. This is `raw_fd_ostream`'s constructor.
        unsafe {
            call!(library, "{NEW_STREAM}"(stream, file.as_raw_fd(), should_close, unbuffered, kind));
        }
        Ok(Self { library, version, stream, file, kept: Vec::new() })
    }

    pub fn passes_for(&mut self, machine: Handle) -> Outcome<Handle> {
        match self.kept.iter().find(|&&(known, _)| known == machine) {
            Some(&(_, passes)) => Ok(passes),
            None => self.build(machine),
        }
    }

    pub fn emit(&self, passes: Handle, module: Handle) -> Outcome<Vec<u8>> {
        // SAFETY: as llvm-c declares it, and as the name states. Seeking flushes the stream.
        unsafe {
            call!(self.library, "LLVMRunPassManager"(passes, module) -> c_int);
            call!(self.library, "{SEEK}"(self.stream, 0u64) -> u64);
        }
        self.take_object().map_err(|cause| cause.to_string())
    }

    fn take_object(&self) -> std::io::Result<Vec<u8>> {
        let mut object = vec![0; self.file.metadata()?.len() as usize];
        self.file.read_exact_at(&mut object, 0)?;
        self.file.set_len(0)?;
        Ok(object)
    }

    fn build(&mut self, machine: Handle) -> Outcome<Handle> {
        let add_passes = add_passes(self.version);
        let (object_file, skip_verifier) = (1 as c_int, true);
        // SAFETY: as llvm-c declares it, and as the name states. The handles are the C++ objects' addresses.
        unsafe {
            let passes = call!(self.library, "LLVMCreatePassManager"() -> Handle);
            if call!(self.library, "{add_passes}"(
                machine, passes, self.stream, Handle::NULL, object_file, skip_verifier, Handle::NULL
            ) -> bool)
            {
                return Err("the target cannot emit objects".into());
            }
            self.kept.push((machine, passes));
            Ok(passes)
        }
    }

    /// Drops the pipeline of a machine that is about to go, or that has met an error.
    pub fn forget(&mut self, machine: Handle) -> Outcome<()> {
        for (_, passes) in self.kept.extract_if(.., |&mut (known, _)| known == machine) {
            // SAFETY: as llvm-c declares it.
            unsafe { call!(self.library, "LLVMDisposePassManager"(passes)) };
        }
        Ok(())
    }
}
