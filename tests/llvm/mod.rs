//! Finding out whether a test can use LLVM.

use jitcore::compile::Settings;
use jitcore::{Engine, ErrorKind, Options};

use crate::support::{emulator, skip};

/// If that LLVM is not installed, the test is recorded as skipped. An emulated machine has none by design.
pub fn engine_with(settings: Settings) -> Option<Engine> {
    if emulator().is_some() {
        return None;
    }
    let engine = Engine::with_options(Options::default().compiler(settings)).unwrap();
    match engine.compiler().target() {
        Err(error) if matches!(error.kind(), ErrorKind::CompilerUnavailable(_)) => {
            skip("libLLVM");
            None
        }
        _ => Some(engine),
    }
}
