//! LLVM IR and assembly to objects.
//!
//! LLVM aborts on some inputs whatever handlers are set, so it runs in helper processes. They start on first
//! use, serve every [`Compiler`] of the process, and end with the last one.

mod diagnostics;
mod helper;
mod intel;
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
use jitcore_platform::child::Patience;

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
        let mut module = source::clean(language, source).map_err(|cause| Error::input(&label, cause))?;
        let is_intel = language == Language::Assembly && intel::is_used(&module);
        if is_intel {
            self.refuse_misread_intel_syntax(&module, &label)?;
        }
        if language == Language::Assembly {
            module = source::module_of_assembly(&module).into();
        }
        match self.ask(Some(&module), &label)? {
            Reply::Object(object) => Ok(object),
            Reply::Rejected(message) => {
                Err(diagnostics::to_error(&label, language, &message, is_intel.then_some(intel::REMEDY)))
            }
            _ => Err(unexpected_reply()),
        }
    }

    fn refuse_misread_intel_syntax(&self, text: &[u8], label: &dyn Display) -> Result<()> {
        let refuse = |line, message: &str| {
            Err(ErrorKind::Compile { input: format!("{label}:{line}"), message: message.into() }.into())
        };
        let hazards = intel::hazards(text);
        if let Some(line) = hazards.mixed_operators {
            return refuse(
                line,
                "in Intel syntax, LLVM and GNU as rank these operators differently; add parentheses",
            );
        }
        match hazards.absolute_branch {
            Some(line) if self.target()?.llvm_version < intel::FIRST_LLVM_WITH_ABSOLUTE_BRANCHES => refuse(
                line,
                "in Intel syntax, this LLVM takes `call [slot]` and `jmp [slot]` for direct branches; write \
                 `[rip + slot]`, or use AT&T syntax or LLVM 17 or later",
            ),
            _ => Ok(()),
        }
    }

    /// Asks LLVM what the settings come to on this machine.
    pub fn target(&self) -> Result<Target> {
        match self.ask(None, &"the target")? {
            Reply::Target(target) => Ok(target),
            Reply::Rejected(message) => Err(Error::argument(diagnostics::tidy(&message))),
            _ => Err(unexpected_reply()),
        }
    }

    fn ask(&self, module: Option<&[u8]>, label: &dyn Display) -> Result<Reply> {
        let request = Request::new(&self.settings, module)?;
        let Settings { time_limit, is_cancelled, .. } = self.settings;
        let patience = Patience { deadline: Instant::now().checked_add(time_limit), is_cancelled };
        let give_up = |message| Err(ErrorKind::Compile { input: label.to_string(), message }.into());
        let outcome = self.pool.ask(&request, patience).and_then(|reply| {
            let is_unwanted = matches!(reply, Reply::Object(_)) && is_cancelled.is_some_and(|check| check());
            if is_unwanted { Err(Failure::Cancelled) } else { Ok(reply) }
        });
        match outcome {
            Ok(Reply::Unavailable(cause)) => {
                Err(ErrorKind::CompilerUnavailable(diagnostics::tidy(&cause)).into())
            }
            Ok(Reply::BadSetting(cause)) => Err(Error::argument(diagnostics::tidy(&cause))),
            Ok(reply) => Ok(reply),
            Err(Failure::NotStarted(source)) => Err(Error::system("start the LLVM helper", source)),
            Err(Failure::Died(last_words)) => Ok(Reply::Rejected(last_words)),
            Err(Failure::TimedOut) => {
                give_up(format!("LLVM did not finish within the time limit of {time_limit:?}"))
            }
            Err(Failure::Cancelled) => give_up("compilation was cancelled".into()),
        }
    }
}

fn unexpected_reply() -> Error {
    ErrorKind::Internal("the LLVM helper answered another question".into()).into()
}
