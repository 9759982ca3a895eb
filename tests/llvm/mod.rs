//! Finding out whether a test can use LLVM.

use jitcore::compile::Settings;
use jitcore::{Engine, ErrorKind, Options};

use crate::support::skip;

/// If that LLVM is not installed, the test is recorded as skipped.
pub fn engine_with(settings: Settings) -> Option<Engine> {
    let engine = Engine::with_options(Options::default().compiler(settings)).unwrap();
    match engine.compiler().target() {
        Err(error) if matches!(error.kind(), ErrorKind::CompilerUnavailable(_)) => {
            skip("libLLVM");
            None
        }
        _ => Some(engine),
    }
}
