//! LLVM, in helper processes.
//!
//! LLVM aborts on some inputs whatever handlers are set, so it never runs in the host. Helpers start on first use,
//! serve all [`Helpers`] of the process, and end with the last.
#![allow(missing_docs)]

mod assembly;
pub mod data_layout;
mod diagnostics;
pub mod features;
mod helper;
mod intel;
mod launch;
mod pool;
mod protocol;
mod server;
pub mod triple;

use std::fmt::Display;
use std::path::Path;
use std::time::{Duration, Instant};

use jitcore_base::error::{Error, ErrorKind, Result};
use jitcore_platform::child::Patience;

use self::diagnostics::{ASSEMBLY_NAME, MODULE_NAME};
pub use self::diagnostics::{cancelled, cannot_load, tidy, timed_out};
use self::helper::Failure;
use self::protocol::{Question, Reply, Request};

/// A share in the process's helpers. Each method gives `None` if no library is named and the search finds none.
pub struct Helpers(pool::User);

/// Which LLVM to ask, and how it is to work.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    /// A major version, a path or a soname. Empty for the newest.
    pub library: &'a Path,
    /// One more for that search to consider. Empty for none.
    pub extra_library: &'a Path,
    /// From 0 to 3.
    pub level: u8,
    pub passes: &'a str,
    /// `native` for this machine's.
    pub cpu: &'a str,
    pub features: &'a str,
    pub time_limit: Duration,
    pub is_cancelled: Option<&'a dyn Fn() -> bool>,
}

/// What code is generated for, as LLVM spells it.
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
    /// The major version of the LLVM in use, or 0 if there is none.
    pub llvm_version: u32,
}

impl Target {
    #[doc(hidden)]
    pub fn without_llvm(triple: String, data_layout: String, cpu: String, features: String) -> Self {
        Self { triple, data_layout, cpu, features, llvm_version: 0 }
    }
}

impl Helpers {
    #[expect(clippy::new_without_default, reason = "it has an effect on the process")]
    pub fn new() -> Self {
        Self(pool::User::new())
    }

    /// The object for a module, which is bitcode or clean text.
    pub fn compile(&self, job: &Job<'_>, module: &[u8], label: &dyn Display) -> Result<Option<Vec<u8>>> {
        self.ask_for_bytes(job, Question::Object, module, label, MODULE_NAME, None)
    }

    /// A valid module, as LLVM prints it.
    pub fn print(&self, job: &Job<'_>, module: &[u8], label: &dyn Display) -> Result<Option<Vec<u8>>> {
        self.ask_for_bytes(job, Question::Text, module, label, MODULE_NAME, None)
    }

    pub fn assemble(&self, job: &Job<'_>, text: &[u8], label: &dyn Display) -> Result<Option<Vec<u8>>> {
        let is_intel = intel::is_used(text);
        if is_intel {
            self.refuse_misread_intel_syntax(job, text, label)?;
        }
        let (module, remedy) = (assembly::to_module(text), is_intel.then_some(intel::REMEDY));
        self.ask_for_bytes(job, Question::Object, &module, label, ASSEMBLY_NAME, remedy)
    }

    fn refuse_misread_intel_syntax(&self, job: &Job<'_>, text: &[u8], label: &dyn Display) -> Result<()> {
        let refuse =
            |line, message: &str| Err(ErrorKind::Unsupported(format!("{label}:{line}: {message}")).into());
        let hazards = intel::hazards(text);
        if let Some(line) = hazards.mixed_operators {
            return refuse(
                line,
                "in Intel syntax, LLVM and GNU as rank these operators differently; add parentheses",
            );
        }
        let is_too_old = |target: Target| target.llvm_version < intel::FIRST_LLVM_WITH_ABSOLUTE_BRANCHES;
        match hazards.absolute_branch {
            Some(line) if self.target(job)?.is_some_and(is_too_old) => refuse(
                line,
                "in Intel syntax, this LLVM takes `call [slot]` and `jmp [slot]` for direct branches; write \
                 `[rip + slot]`, or use AT&T syntax or LLVM 17 or later",
            ),
            _ => Ok(()),
        }
    }

    /// What the settings come to on this machine.
    pub fn target(&self, job: &Job<'_>) -> Result<Option<Target>> {
        match self.ask(job, Question::Target, &[], &"the target")? {
            Reply::Target(target) => Ok(Some(target)),
            Reply::NotFound => Ok(None),
            Reply::Crashed(last_words) => {
                Err(ErrorKind::CompilerCrashed { input: "the target".into(), message: tidy(&last_words) }
                    .into())
            }
            _ => Err(out_of_turn()),
        }
    }

    /// `name` is what LLVM calls the source in its messages.
    fn ask_for_bytes(
        &self,
        job: &Job<'_>,
        question: Question,
        module: &[u8],
        label: &dyn Display,
        name: &str,
        remedy: Option<&str>,
    ) -> Result<Option<Vec<u8>>> {
        match self.ask(job, question, module, label)? {
            Reply::Bytes(bytes) => Ok(Some(bytes)),
            Reply::NotFound => Ok(None),
            Reply::Rejected(message) => {
                let (input, message) = diagnostics::locate(label, name, &message, remedy);
                Err(ErrorKind::Compile { input, message }.into())
            }
            Reply::Crashed(last_words) => {
                let (input, message) = diagnostics::locate(label, name, &last_words, remedy);
                Err(ErrorKind::CompilerCrashed { input, message }.into())
            }
            _ => Err(out_of_turn()),
        }
    }

    fn ask(&self, job: &Job<'_>, question: Question, module: &[u8], label: &dyn Display) -> Result<Reply> {
        let deadline = Instant::now().checked_add(job.time_limit);
        let patience = Patience { deadline, is_cancelled: job.is_cancelled };
        match self.0.ask(&Request::new(job, question, module)?, patience) {
            Ok(Reply::Unavailable(cause)) => Err(ErrorKind::CompilerUnavailable(tidy(&cause)).into()),
            Ok(Reply::BadSetting(cause)) => Err(Error::argument(tidy(&cause))),
            Ok(Reply::Foreign(cause)) => Err(Error::input(label, tidy(&cause)).into_unsupported()),
            Ok(Reply::NoMemory) => Err(ErrorKind::CompilerOutOfMemory { input: label.to_string() }.into()),
            Ok(reply) => Ok(reply),
            Err(Failure::Shortage(source)) => Err(Error::system("talk to the LLVM helper", source)),
            Err(Failure::NotStarted(source)) => Err(Error::system("start the LLVM helper", source)),
            Err(Failure::Died(last_words)) => Ok(Reply::Crashed(last_words)),
            Err(Failure::TimedOut) => Err(timed_out(label, "LLVM", job.time_limit)),
            Err(Failure::Cancelled) => Err(cancelled(label)),
        }
    }
}

fn out_of_turn() -> Error {
    ErrorKind::Internal("the LLVM helper answered another question".into()).into()
}
