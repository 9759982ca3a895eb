//! Finding an LLVM.

use std::ffi::{CStr, CString};
use std::ops::RangeInclusive;

use super::c_api::LibLlvm;
use super::library::{Library, Llvm, Outcome};
use super::llvmlite::Llvmlite;
use super::no_memory;
use crate::diagnostics::cannot_load;
use crate::protocol::{Choice, Reply};

const VERSIONS: RangeInclusive<u32> = 15..=22;

pub fn load(choice: &Choice) -> Result<Box<dyn Llvm>, Reply> {
    let found = match choice.named.to_str().map(str::parse) {
        _ if choice.named.is_empty() => return newest(choice).ok_or(Reply::NotFound),
        Ok(Ok(version)) => installed(version).ok_or(format!("LLVM {version} was not found, or is too old")),
        _ => open(&choice.named),
    };
    found.map_err(|cause| Reply::Unavailable(cannot_load(&cause)))
}

fn newest(choice: &Choice) -> Option<Box<dyn Llvm>> {
    if let Some(newest) = installed(*VERSIONS.end()) {
        return Some(newest);
    }
    let extra = (!choice.extra.is_empty()).then(|| open(&choice.extra).ok()).flatten();
    let rival = extra.as_ref().filter(|extra| extra.has_passes() || !choice.needs_passes);
    let rival = rival.map_or(0, |extra| extra.version());
    VERSIONS.rev().take_while(|&version| version >= rival).find_map(installed).or(extra)
}

/// Looks where the dynamic loader does, then where distributions keep versions side by side.
fn installed(version: u32) -> Option<Box<dyn Llvm>> {
    let folders = [
        String::new(),
        format!("/usr/lib/llvm-{version}/lib/"),
        format!("/usr/lib/llvm{version}/lib/"),
        format!("/usr/lib64/llvm{version}/lib/"),
        format!("/usr/lib64/llvm{version}/lib64/"),
        format!("/usr/lib/llvm/{version}/lib64/"),
    ];
    let files = [
        format!("libLLVM.so.{version}.1"),
        format!("libLLVM-{version}.so.1"),
        format!("libLLVM-{version}.so"),
        format!("libLLVM.so.{version}"),
    ];
    let mut paths = folders.iter().flat_map(|folder| files.iter().map(move |file| format!("{folder}{file}")));
    paths.find_map(|path| open(&CString::new(path).ok()?).ok())
}

fn open(name: &CStr) -> Outcome<Box<dyn Llvm>> {
    let library = Library::open(name)?;
    let llvm: Box<dyn Llvm> = match Llvmlite::new(library) {
        Ok(llvmlite) => Box::new(llvmlite),
        Err(_) => LibLlvm::new(library)?,
    };
    if llvm.version() < *VERSIONS.start() {
        return Err(format!("{name:?} is older than LLVM {}", VERSIONS.start()));
    }
    no_memory::install(library);
    Ok(llvm)
}
