//! The settings for debuggers and profilers, which engines and code caches share.

use jitcore_base::error::{Error, Result};
use jitcore_runtime::process::tools::Settings;

/// The default, unless `JITCORE_DEBUGGER` is `always` or `never`: debuggers are told of code that has debug
/// information, and of all code that is added while one is attached.
pub const JITCORE_DEBUGGER_AUTO: u32 = 0;
/// Debuggers are told of all code, for one that attaches later or reads a core file.
pub const JITCORE_DEBUGGER_ALWAYS: u32 = 1;
/// Debuggers are told nothing, which saves copying the debug information.
pub const JITCORE_DEBUGGER_NEVER: u32 = 2;

/// Names code in `/tmp/perf-PID.map`, as `JITCORE_PERF=map` does.
pub const JITCORE_PERF_MAP: u32 = 1;
/// Writes code to `jit-PID.dump` for `perf inject --jit`, as `JITCORE_PERF=jitdump` does.
pub const JITCORE_PERF_JITDUMP: u32 = 2;

pub(super) fn settings(debugger: u32, perf: u32) -> Result<Settings> {
    let debugger = match debugger {
        JITCORE_DEBUGGER_AUTO => None,
        JITCORE_DEBUGGER_ALWAYS => Some(true),
        JITCORE_DEBUGGER_NEVER => Some(false),
        _ => return Err(Error::argument("options->debugger is not a JITCORE_DEBUGGER_ constant")),
    };
    if perf & !(JITCORE_PERF_MAP | JITCORE_PERF_JITDUMP) != 0 {
        return Err(Error::argument("options->perf is not made of JITCORE_PERF_ flags"));
    }
    Ok(Settings {
        debugger,
        perf_map: perf & JITCORE_PERF_MAP != 0,
        jitdump: perf & JITCORE_PERF_JITDUMP != 0,
    })
}
