//! Running the built-in compiler.

use std::fmt::Display;
use std::time::{Duration, Instant};

use jitcore_base::error::{Error, ErrorKind, Result};
use jitcore_base::panics;
use jitcore_ir::{Module, Verdict};
use jitcore_llvm::{data_layout, triple};
use jitcore_platform::child::Patience;

use crate::compiler::CancelCheck;
use crate::machine::{DATA_LAYOUT, OLDER_DATA_LAYOUT};
use crate::{Language, source};

pub const SERVES_THIS_CPU: bool = cfg!(target_arch = "x86_64");
pub const OTHER_CPU: &str = "IR for a CPU other than x86-64";

/// The module that some IR holds, for a look at its names. `None` where only LLVM can say.
pub fn read(source: &[u8], label: impl Display) -> Result<Option<Module>> {
    let source = source::clean(Language::Ir, source).map_err(|cause| Error::input(label, cause))?;
    panics::contain(|| Ok(jitcore_ir::read(&source).ok()))
}

/// A valid module for this machine.
pub fn read_module(source: &[u8]) -> jitcore_ir::Result<Module> {
    check_machine(jitcore_ir::read(source)?)
}

pub fn check_machine(module: Module) -> jitcore_ir::Result<Module> {
    let (triple, layout) = (&module[module.triple], &module[module.data_layout]);
    if !matches!(triple, b"" | b"x86_64-unknown-linux-gnu" | b"x86_64-pc-linux-gnu") {
        triple::check(&String::from_utf8_lossy(triple)).map_err(jitcore_ir::Error::foreign)?;
    }
    if !["", DATA_LAYOUT, OLDER_DATA_LAYOUT].iter().any(|known| known.as_bytes() == layout) {
        check_data_layout(&String::from_utf8_lossy(layout))?;
    }
    Ok(module)
}

/// The reader aligns wide integers as the module's release of LLVM did, so either release's layout will do.
#[cold]
fn check_data_layout(theirs: &str) -> jitcore_ir::Result<()> {
    let ours = if theirs.contains("i128:128") { DATA_LAYOUT } else { OLDER_DATA_LAYOUT };
    if data_layout::suits(theirs, ours, || Err(())) == Ok(true) {
        return Ok(());
    }
    Err(jitcore_ir::Error::foreign(format_args!(
        "the IR has the data layout {theirs:?}, but this machine needs {DATA_LAYOUT:?}"
    )))
}

/// Keeps the time limit, and asks the host's cancel check as often as a wait for LLVM does.
pub struct Watch<'a> {
    start: Instant,
    time_limit: Duration,
    next_check: Duration,
    is_cancelled: CancelCheck<'a>,
    label: &'a dyn Display,
    outcome: Result<()>,
}

impl<'a> Watch<'a> {
    pub fn new(time_limit: Duration, is_cancelled: CancelCheck<'a>, label: &'a dyn Display) -> Self {
        let (start, next_check) = (Instant::now(), Patience::CHECK_INTERVAL);
        Self { start, time_limit, next_check, is_cancelled, label, outcome: Ok(()) }
    }

    pub fn may_go_on(&mut self) -> bool {
        let elapsed = self.start.elapsed();
        if elapsed > self.time_limit {
            self.outcome = Err(jitcore_llvm::timed_out(self.label, "the built-in compiler", self.time_limit));
        } else if elapsed > self.next_check {
            self.next_check = elapsed + Patience::CHECK_INTERVAL;
            if self.is_cancelled.is_some_and(|check| check()) {
                self.outcome = Err(jitcore_llvm::cancelled(self.label));
            }
        }
        self.outcome.is_ok()
    }

    /// Why the compiler was stopped, if it was.
    pub fn finish(self) -> Result<()> {
        self.outcome
    }
}

/// The error for a module that LLVM was not there to take over. `remedy` says why not.
#[cold]
pub fn to_error(refusal: &jitcore_ir::Error, source: &[u8], label: &dyn Display, remedy: &str) -> Error {
    let (input, excerpt) = match refusal.place(source) {
        Some((line, column, excerpt)) => (format!("{label}:{line}:{column}"), format!("\n{excerpt}")),
        None => (label.to_string(), String::new()),
    };
    let message = jitcore_llvm::tidy(refusal.message());
    match refusal.verdict() {
        Verdict::Declined => {
            let cause = format!("{input}: the built-in compiler declines {message}, which needs LLVM");
            ErrorKind::CompilerUnavailable(format!("{cause}{excerpt}\n{remedy}")).into()
        }
        Verdict::Invalid => {
            ErrorKind::Compile { input, message: format!("error: {message}{excerpt}") }.into()
        }
        Verdict::Foreign => ErrorKind::Unsupported(format!("{input}: error: {message}")).into(),
        Verdict::NoMemory => Error::system("compile IR", std::io::ErrorKind::OutOfMemory.into()),
    }
}
