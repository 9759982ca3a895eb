//! Finding out whether a test can use LLVM.
#![allow(dead_code, reason = "each test program uses a part of this")]

use std::process::Command;

use jitcore::compile::Settings;
use jitcore::{Engine, ErrorKind, Options};

use crate::support::{have, skip, stdout_of};

/// If that LLVM is not installed, the test is recorded as skipped.
pub fn engine_with(settings: Settings) -> Option<Engine> {
    let engine = Engine::with_options(Options::default().compiler(settings)).unwrap();
    let is_missing = match engine.compiler().target() {
        Ok(target) => target.llvm_version == 0,
        Err(error) => matches!(error.kind(), ErrorKind::CompilerUnavailable(_)),
    };
    if is_missing {
        skip("libLLVM");
    }
    (!is_missing).then_some(engine)
}

/// The LLVM in llvmlite's wheel, which is installed for x86-64 only.
pub fn llvmlites() -> Option<Settings> {
    let script =
        "import importlib.util as it; print(it.find_spec('llvmlite').submodule_search_locations[0], end='')";
    let folder = (cfg!(target_arch = "x86_64") && have(&["jitcore-python"]))
        .then(|| stdout_of(Command::new("jitcore-python").args(["-c", script])))?;
    Some(Settings::default().llvm(folder + "/binding/libllvmlite.so"))
}
