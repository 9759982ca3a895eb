//! `JitcoreOptions`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use jitcore::engine::Options;
use jitcore_base::error::{Error, Result};
use jitcore_compile::{Level, Settings};

use super::resolver::{JitcoreResolver, ask};
use super::tools;
use crate::arguments::{Context, Text};
use crate::cancel::is_cancelled;

/// The built-in compiler. LLVM is used instead, as in `llc -O0`, for a module that the built-in compiler declines or
/// that has debug information, and for every module if `passes` is set.
pub const JITCORE_LEVEL_O0: u32 = 1;
/// LLVM, as in `llc -O1`.
pub const JITCORE_LEVEL_O1: u32 = 2;
/// LLVM, as in `llc -O2`.
pub const JITCORE_LEVEL_O2: u32 = 3;
/// LLVM, as in `llc -O3`.
pub const JITCORE_LEVEL_O3: u32 = 4;
/// The built-in compiler at once, and LLVM at O2, with any `passes`, once a library is hot.
pub const JITCORE_LEVEL_TIERED: u32 = 5;

/// An engine's settings. Zero the struct, set `size`, then set what you need: zero always means the default.
#[derive(Default)]
#[repr(C)]
pub struct JitcoreOptions {
    /// `sizeof(JitcoreOptions)`. It lets the struct grow without breaking programs that are already built.
    pub size: usize,
    /// Asked last for each missing symbol.
    pub resolver: JitcoreResolver,
    /// Passed to `resolver`. It must stay valid until the engine and its namespaces are disposed of.
    pub resolver_context: Context,
    /// The LLVM for IR and assembly: a major version, or the path or soname of libLLVM or of llvmlite's library.
    /// `none` forbids LLVM. The default is the one that `JITCORE_LLVM` names, or else the newest that is installed.
    pub llvm: Text,
    /// A library to add to the search for the newest LLVM, such as one that comes with the host. An installed LLVM of
    /// the same version is preferred.
    pub extra_llvm: Text,
    /// A pipeline to run on IR, written as for `opt -passes`, such as `default<O2>`. By default none runs.
    pub passes: Text,
    /// The CPU to generate code for. The default is this machine's, with this machine's features.
    pub cpu: Text,
    /// Changes to the CPU's features, such as `+avx2,-fma`.
    pub features: Text,
    /// A `JITCORE_LEVEL_` constant. The default is LLVM at O2 if it is found, and otherwise the built-in compiler.
    pub level: u32,
    /// How long one input may take to compile, in milliseconds. The default is ten minutes.
    pub compile_time_limit_ms: u32,
    /// A `JITCORE_DEBUGGER_` constant.
    pub debugger: u32,
    /// `JITCORE_PERF_` flags, in addition to those that the `JITCORE_PERF` variable asks for.
    pub perf: u32,
}

pub fn convert(given: &JitcoreOptions) -> Result<Options> {
    let mut options = Options::default().compiler(compiler_settings(given)?);
    options.tools = tools::settings(given.debugger, given.perf)?;
    if given.resolver.is_some() {
        let (resolver, context) = (given.resolver, given.resolver_context);
        options = options.resolver(move |name| ask(resolver, context, name));
    }
    Ok(options)
}

fn compiler_settings(given: &JitcoreOptions) -> Result<Settings> {
    type Setter = fn(Settings, &[u8]) -> Settings;
    let texts: [(&Text, Setter); _] = [
        (&given.llvm, |settings, text| settings.llvm(OsStr::from_bytes(text))),
        (&given.extra_llvm, |settings, text| settings.extra_llvm(OsStr::from_bytes(text))),
        (&given.passes, |settings, text| settings.passes(String::from_utf8_lossy(text))),
        (&given.cpu, |settings, text| settings.cpu(String::from_utf8_lossy(text))),
        (&given.features, |settings, text| settings.features(String::from_utf8_lossy(text))),
    ];
    let level = match given.level {
        0 => None,
        JITCORE_LEVEL_O0 => Some(Level::O0),
        JITCORE_LEVEL_O1 => Some(Level::O1),
        JITCORE_LEVEL_O2 => Some(Level::O2),
        JITCORE_LEVEL_O3 => Some(Level::O3),
        JITCORE_LEVEL_TIERED => Some(Level::Tiered),
        _ => return Err(Error::argument("options->level is not a JITCORE_LEVEL_ constant")),
    };
    let mut settings =
        level.into_iter().fold(Settings::default().cancel_check(is_cancelled), Settings::level);
    for (text, set) in texts {
        if let Some(text) = text.optional() {
            settings = set(settings, text);
        }
    }
    if given.compile_time_limit_ms != 0 {
        settings = settings.time_limit(Duration::from_millis(given.compile_time_limit_ms.into()));
    }
    Ok(settings)
}
