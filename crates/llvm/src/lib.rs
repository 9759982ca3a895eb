//! LLVM IR and assembly to objects.
//!
//! LLVM aborts on some inputs whatever handlers are set, so it runs in helper processes. They start on first
//! use, serve every [`Compiler`] of the process, and end with the last one.

mod diagnostics;
mod helper;
mod launch;
mod pool;
mod protocol;
mod server;
mod settings;
mod source;

use std::fmt::Display;
use std::time::Instant;

use jitcore_base::error::{Error, ErrorKind, Result};
use jitcore_base::limits;

use self::helper::Failure;
use self::protocol::{Reply, Request};
pub use self::settings::{Level, Settings};
pub use self::source::Language;
#[doc(hidden)]
pub use self::source::needs_preprocessor;

/// Turns LLVM IR and assembly into objects for this machine. Threads that share it compile in parallel.
pub struct Compiler {
    settings: Settings,
    pool: pool::User,
}

/// What a [`Compiler`] generates code for, as LLVM spells it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Target {
    /// For a module's `target triple`.
    pub triple: String,
    /// For a module's `target datalayout`.
    pub data_layout: String,
    /// Such as `znver3`.
    pub cpu: String,
    /// Such as `+avx2,-avx512f`.
    pub features: String,
    /// The major version of the LLVM in use.
    pub llvm_version: u32,
}

impl Compiler {
    /// This starts nothing, so a missing LLVM or a bad setting shows at the first use.
    pub fn new(settings: Settings) -> Self {
        Self { settings, pool: pool::User::new() }
    }

    /// The ELF object that `source` compiles to. `label` names the source in messages.
    pub fn compile(&self, language: Language, source: &[u8], label: impl Display) -> Result<Vec<u8>> {
        Error::check_limit(format_args!("the size of {label}"), source.len() as u64, limits::INPUT_BYTES)?;
        let module = source::to_module(language, source).map_err(|cause| Error::input(&label, cause))?;
        match self.ask(Some(&module), &label)? {
            Reply::Object(object) => Ok(object),
            Reply::Rejected(message) => Err(diagnostics::to_error(&label, language, &message)),
            _ => Err(out_of_turn()),
        }
    }

    /// Asks LLVM what the settings come to on this machine.
    pub fn target(&self) -> Result<Target> {
        match self.ask(None, &"the target")? {
            Reply::Target(target) => Ok(target),
            Reply::Rejected(message) => Err(Error::argument(diagnostics::tidy(&message))),
            _ => Err(out_of_turn()),
        }
    }

    fn ask(&self, module: Option<&[u8]>, label: &dyn Display) -> Result<Reply> {
        let request = Request::new(&self.settings, module)?;
        let limit = self.settings.time_limit;
        match self.pool.ask(&request, Instant::now().checked_add(limit)) {
            Ok(Reply::Unavailable(cause)) => {
                Err(ErrorKind::CompilerUnavailable(diagnostics::tidy(&cause)).into())
            }
            Ok(Reply::BadSetting(cause)) => Err(Error::argument(diagnostics::tidy(&cause))),
            Ok(reply) => Ok(reply),
            Err(Failure::NotStarted(source)) => Err(Error::system("start the LLVM helper", source)),
            Err(Failure::Died(last_words)) => Ok(Reply::Rejected(last_words)),
            Err(Failure::TimedOut) => {
                let message = format!("LLVM did not finish within the time limit of {limit:?}");
                Err(ErrorKind::Compile { input: label.to_string(), message }.into())
            }
        }
    }
}

fn out_of_turn() -> Error {
    ErrorKind::Internal("the LLVM helper answered another question".into()).into()
}
