//! Who compiles an input.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use jitcore_base::error::{Error, ErrorKind, Result};
use jitcore_base::{limits, panics};
use jitcore_ir::{Module, Verdict};
use jitcore_llvm::{Helpers, Job, Target};
use once_cell::race::OnceBox;

use crate::built_in::{self, Watch};
use crate::machine::Machine;
use crate::tiering::{self, FirstTier};
use crate::{Language, Level, Settings, parallel, source};

/// Turns LLVM IR and assembly into objects for this machine. Threads that share it compile in parallel.
pub struct Compiler {
    pub(crate) settings: Settings,
    pub(crate) helpers: Helpers,
    /// A search for LLVM starts a process, so one that found nothing is not repeated.
    is_llvm_missing: AtomicBool,
    /// The CPU for the built-in compiler, or a message that names the setting which it does not know.
    machine: OnceBox<std::result::Result<Machine, String>>,
}

/// One input to compile.
#[derive(Clone, Copy)]
pub struct Unit<'a, L> {
    /// What it is written in.
    pub language: Language,
    /// Text, or bitcode.
    pub source: &'a [u8],
    /// Names it in messages.
    pub label: L,
}

/// What an input compiled to.
#[derive(Debug)]
#[non_exhaustive]
pub struct Compiled {
    /// An ELF object.
    pub object: Vec<u8>,
    /// The compiler that made it.
    pub producer: Producer,
    /// The construct for which the built-in compiler declined the input, if it was asked first.
    pub declined: Option<String>,
    #[doc(hidden)]
    pub first_tier: Option<Arc<FirstTier>>,
}

/// The compiler that made an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Producer {
    /// jitcore's own.
    BuiltIn,
    /// LLVM.
    Llvm,
}

/// Says whether the result is no longer wanted.
pub(crate) type CancelCheck<'a> = Option<&'a dyn Fn() -> bool>;

impl Compiler {
    /// This starts nothing, so a missing LLVM or a bad setting shows at the first use.
    pub fn new(settings: Settings) -> Self {
        Self { settings, helpers: Helpers::new(), is_llvm_missing: false.into(), machine: OnceBox::new() }
    }

    /// The ELF object that `source` compiles to. `label` names the source in messages.
    pub fn compile(&self, language: Language, source: &[u8], label: impl Display) -> Result<Vec<u8>> {
        self.compile_unit(Unit { language, source, label }).map(|compiled| compiled.object)
    }

    /// As [`compile`](Self::compile), and also says which compiler made the object.
    pub fn compile_unit(&self, unit: Unit<'_, impl Display>) -> Result<Compiled> {
        // An object that the host keeps never changes tiers.
        let level = self.settings.level.filter(|&level| level != Level::Tiered);
        self.compile_until(&unit, None, level, self.settings.own_cancel_check())
    }

    /// Compiles the units of a link, on several threads if there is enough work. An error is that of the first unit
    /// that fails.
    #[doc(hidden)]
    pub fn compile_all<L: Display + Sync>(&self, units: &[Unit<'_, L>]) -> Result<Vec<Compiled>> {
        parallel::compile_each(units, self.settings.own_cancel_check(), |unit, is_cancelled| {
            self.compile_until(unit, None, self.settings.level, is_cancelled)
        })
    }

    /// Compiles one unit of a link. `module` is what [`read`](crate::read) gave for it, if the caller has kept that.
    #[doc(hidden)]
    pub fn compile_read(&self, unit: &Unit<'_, impl Display>, module: Option<Module>) -> Result<Compiled> {
        self.compile_until(unit, module, self.settings.level, self.settings.own_cancel_check())
    }

    /// Whether IR goes first to the built-in compiler, so that a module is worth keeping for it.
    #[doc(hidden)]
    pub fn prefers_built_in(&self) -> bool {
        self.settings.level.is_some() && self.only_for_llvm(Language::Ir, self.settings.level).is_none()
    }

    /// The triple, data layout, CPU and features that the settings mean on this machine. It starts LLVM, if there is one.
    pub fn target(&self) -> Result<Target> {
        match self.ask_llvm(self.settings.own_cancel_check(), |job| self.helpers.target(job))? {
            Some(target) => Ok(target),
            None if built_in::SERVES_THIS_CPU => Ok(self.machine().map_err(Error::argument)?.describe()),
            None => Err(self.needs_llvm(&"the target", built_in::OTHER_CPU)),
        }
    }

    /// Asks the settings' cancel check, for a thread that waits for another's compilation.
    #[doc(hidden)]
    pub fn is_cancelled(&self) -> bool {
        self.settings.own_cancel_check().is_some_and(|check| check())
    }

    #[doc(hidden)]
    pub fn is_tiered(&self) -> bool {
        self.settings.level == Some(Level::Tiered)
    }

    fn compile_until(
        &self,
        unit: &Unit<'_, impl Display>,
        module: Option<Module>,
        level: Option<Level>,
        is_cancelled: CancelCheck<'_>,
    ) -> Result<Compiled> {
        let (language, source, label): (_, _, &dyn Display) = (unit.language, unit.source, &unit.label);
        Error::check_limit(format_args!("the size of {label}"), source.len() as u64, limits::INPUT_BYTES)?;
        let compiled = panics::contain(|| {
            let source = source::clean(language, source).map_err(|cause| Error::input(label, cause))?;
            self.choose(language, &source, module, label, level, is_cancelled)
        })?;
        if is_cancelled.is_some_and(|check| check()) {
            Err(jitcore_llvm::cancelled(label))
        } else {
            Ok(compiled)
        }
    }

    fn choose(
        &self,
        language: Language,
        source: &[u8],
        module: Option<Module>,
        label: &dyn Display,
        level: Option<Level>,
        is_cancelled: CancelCheck<'_>,
    ) -> Result<Compiled> {
        let with_llvm = |declined: Option<&str>| -> Result<Option<Compiled>> {
            let object = self.ask_llvm(is_cancelled, |job| match language {
                Language::Ir => self.helpers.compile(job, source, label),
                Language::Assembly => self.helpers.assemble(job, source, label),
            })?;
            let declined = declined.map(String::from);
            Ok(object.map(|object| Compiled { object, producer: Producer::Llvm, declined, first_tier: None }))
        };
        if let Some(what) = self.only_for_llvm(language, level) {
            return with_llvm(None)?.ok_or_else(|| self.needs_llvm(label, what));
        }
        if level.is_none()
            && let Some(compiled) = with_llvm(None)?
        {
            return Ok(compiled);
        }
        let machine = match self.machine() {
            Ok(machine) => machine,
            Err(unknown) => return with_llvm(Some(unknown))?.ok_or_else(|| Error::argument(unknown)),
        };

        let mut watch = Watch::new(self.settings.time_limit, is_cancelled, label);
        let module = module.map_or_else(|| built_in::read_module(source), built_in::check_machine);
        let obstacle = module.as_ref().ok().and_then(|module| match level {
            _ if module.has_debug_info => Some("debug information"),
            Some(Level::Tiered) => tiering::obstacle(module),
            _ => None,
        });
        if obstacle.is_some()
            && let Some(compiled) = with_llvm(obstacle)?
        {
            return Ok(compiled);
        }
        let outcome = module.and_then(|mut module| {
            let may_go_on = &mut || watch.may_go_on();
            if level != Some(Level::Tiered) || obstacle.is_some() || module.blocks.is_empty() {
                return Ok((jitcore_codegen::compile_while(&module, machine.target(), may_go_on)?, None));
            }
            let table = tiering::declare_table(&mut module);
            let code = jitcore_codegen::compile_replaceable(&module, machine.target(), may_go_on)?;
            let settings = self.settings.clone().llvm(self.named_llvm());
            let first = FirstTier::new(&module, table, code.runtime, source, label, settings)?;
            Ok((code.object, Some(Arc::new(first))))
        });
        watch.finish()?;
        let refusal = match outcome {
            Ok((object, first_tier)) => {
                return Ok(Compiled { object, producer: Producer::BuiltIn, declined: None, first_tier });
            }
            Err(refusal) => refusal,
        };
        if refusal.verdict() == Verdict::NoMemory {
            return Err(built_in::to_error(&refusal, source, label, ""));
        }
        // LLVM also has the last word on what is invalid, since it knows more of the language.
        let remedy = match with_llvm(Some(refusal.message())) {
            Ok(Some(compiled)) => return Ok(compiled),
            Ok(None) => self.remedy(),
            Err(error) if matches!(error.kind(), ErrorKind::CompilerUnavailable(_)) => error.to_string(),
            Err(error) => return Err(error),
        };
        Err(built_in::to_error(&refusal, source, label, &remedy))
    }

    /// What rules out the built-in compiler, whatever the source holds.
    fn only_for_llvm(&self, language: Language, level: Option<Level>) -> Option<&'static str> {
        match level {
            _ if language == Language::Assembly => Some("assembly"),
            _ if !built_in::SERVES_THIS_CPU => Some(built_in::OTHER_CPU),
            Some(Level::Tiered) => None,
            _ if !self.settings.passes.is_empty() => Some("the setting `passes`"),
            Some(Level::O1 | Level::O2 | Level::O3) => Some("a level above 0"),
            Some(Level::O0) | None => None,
        }
    }

    fn machine(&self) -> std::result::Result<&Machine, &str> {
        let machine = self.machine.get_or_init(|| Box::new(Machine::new(&self.settings)));
        machine.as_ref().map_err(String::as_str)
    }

    /// `None` if LLVM is forbidden, or if none is named and the search finds none.
    pub(crate) fn ask_llvm<T>(
        &self,
        is_cancelled: CancelCheck<'_>,
        ask: impl FnOnce(&Job<'_>) -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        let library = self.named_llvm();
        if is_none(&library) || library.as_os_str().is_empty() && self.is_llvm_missing.load(Relaxed) {
            return Ok(None);
        }
        let Settings { extra_llvm, level, passes, cpu, features, time_limit, .. } = &self.settings;
        let answer = ask(&Job {
            library: &library,
            extra_library: extra_llvm,
            level: level.unwrap_or_default().for_llvm(),
            passes,
            cpu,
            features,
            time_limit: *time_limit,
            is_cancelled,
        })?;
        self.is_llvm_missing.store(answer.is_none(), Relaxed);
        Ok(answer)
    }

    /// The LLVM that the settings or the environment name. An empty path means that one is to be searched for.
    fn named_llvm(&self) -> PathBuf {
        self.settings
            .llvm
            .clone()
            .or_else(|| std::env::var_os("JITCORE_LLVM").map(Into::into))
            .unwrap_or_default()
    }

    #[cold]
    pub(crate) fn needs_llvm(&self, label: &dyn Display, what: &str) -> Error {
        ErrorKind::CompilerUnavailable(format!("{label}: {what} needs LLVM\n{}", self.remedy())).into()
    }

    fn remedy(&self) -> String {
        let cause = if is_none(&self.named_llvm()) {
            "the `llvm` setting or JITCORE_LLVM is `none`"
        } else {
            "no LLVM was found"
        };
        jitcore_llvm::cannot_load(cause)
    }
}

fn is_none(library: &Path) -> bool {
    library.as_os_str() == "none"
}
