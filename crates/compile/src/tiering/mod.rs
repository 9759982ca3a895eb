//! Compiling a module twice: at once with the built-in compiler, and later with LLVM.
//!
//! The first tier owns every variable and every function's address, and lists them in a table (see
//! `jitcore_codegen::tiering`). The second has only function bodies, and imports the rest. It is made by rewriting the
//! module as LLVM prints it, which works with every LLVM that is supported, llvmlite's too.

mod labels;
mod plan;
mod rewrite;
mod text;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use jitcore_base::error::{Error, Result};
pub use jitcore_codegen::tiering::{CONTEXT, COUNT, HANDLER};
use jitcore_ir::{Global, GlobalKind, Linkage, Module, Span, Type, ValueKind, Visibility};
use jitcore_llvm::data_layout;

use self::plan::Plan;
use crate::built_in;
use crate::machine::DATA_LAYOUT;
use crate::{Compiler, Settings};

/// Code is hot after this many ticks. The second part keeps that a small share of the time that LLVM will take.
const FEWEST_TICKS: usize = 10_000;
const TICKS_PER_INSTRUCTION: usize = 10;

/// What is kept of a module from its first compilation.
pub struct FirstTier {
    /// The hidden symbol of its table.
    pub table: String,
    /// The table's length.
    pub words: usize,
    /// How many ticks make it hot.
    pub ticks: i32,
    /// How to compile it again.
    pub settings: Settings,
    source: Vec<u8>,
    label: String,
    runtime: Vec<&'static str>,
}

/// The objects that replace a library's first code, and how to link them.
#[derive(Default)]
pub struct SecondTier {
    /// One for each first tier.
    pub units: Vec<SecondUnit>,
    /// Addresses in the first tier, or that it found outside.
    pub imports: BTreeMap<Vec<u8>, u64>,
    /// Thread-local variables, each as `__tls_get_addr` takes it.
    pub thread_imports: BTreeMap<Vec<u8>, [u64; 2]>,
}

/// One module's new code.
pub struct SecondUnit {
    /// In ELF.
    pub object: Vec<u8>,
    /// For messages.
    pub label: String,
    /// The symbol of an array, with a function for each of the `slots`.
    pub bodies: String,
    /// Words of the first tier's table.
    pub slots: Vec<usize>,
}

/// What keeps a module from being compiled twice.
pub(crate) fn obstacle(module: &Module) -> Option<&'static str> {
    let is_function = |global: &Global| matches!(global.kind, GlobalKind::Function(_));
    module.globals.iter().find_map(|global| match global.kind {
        // LLVM would take the alias and its variable for two variables.
        GlobalKind::Alias(target) => match target.kind() {
            ValueKind::Global(index) if is_function(&module.globals[index]) => None,
            _ if matches!(module.types.kind(global.ty), jitcore_ir::TypeKind::Function { .. }) => None,
            _ => Some("an alias of a variable, at the tiered level"),
        },
        GlobalKind::Variable { .. } if global.linkage.is_local() && global.comdat.is_some() => {
            (!global.section.is_empty())
                .then_some("a local variable with a comdat and a section, at the tiered level")
        }
        _ => None,
    })
}

/// Declares the table, as the module's last global, and gives its name.
pub(crate) fn declare_table(module: &mut Module) -> String {
    static SERIAL: AtomicU64 = AtomicU64::new(0);
    // The table refers to these, so they must stay in the object even if their comdat is dropped.
    for global in &mut module.globals {
        let is_function = matches!(global.kind, GlobalKind::Function(_));
        if (is_function || global.linkage.is_local())
            && global.comdat.take().is_some_and(|comdat| module.comdats[comdat as usize].is_deduplicated)
            && global.linkage == Linkage::External
        {
            global.linkage = Linkage::Weak;
        }
    }
    let table = format!("jitcore.tier.{}", SERIAL.fetch_add(1, Relaxed));
    let name = Span::append(&mut module.bytes, table.as_bytes());
    module.globals.push(Global { name, ty: Type::PTR, visibility: Visibility::Hidden, ..Global::BLANK });
    table
}

impl FirstTier {
    pub(crate) fn new(
        module: &Module,
        table: String,
        runtime: Vec<&'static str>,
        source: &[u8],
        label: &dyn Display,
        settings: Settings,
    ) -> jitcore_ir::Result<Self> {
        let mut copy = Vec::new();
        copy.try_reserve_exact(source.len()).map_err(|_| jitcore_ir::Error::no_memory())?;
        copy.extend_from_slice(source);
        let ticks = FEWEST_TICKS + TICKS_PER_INSTRUCTION * module.instructions.len();
        Ok(Self {
            table,
            words: jitcore_codegen::tiering::pair(module.globals.len() + runtime.len()),
            ticks: ticks.try_into().unwrap_or(i32::MAX),
            settings,
            source: copy,
            label: label.to_string(),
            runtime,
        })
    }
}

impl std::fmt::Debug for FirstTier {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "FirstTier({})", self.label)
    }
}

impl Compiler {
    /// Compiles the modules of one library with LLVM. Each comes with a copy of its table, as it was linked.
    #[doc(hidden)]
    pub fn second_tier(
        &self,
        units: &[(&FirstTier, Vec<u64>)],
        is_cancelled: &dyn Fn() -> bool,
    ) -> Result<SecondTier> {
        let is_cancelled = Some(is_cancelled);
        let missing = |first: &FirstTier| self.needs_llvm(&first.label, "the second tier");
        let mut plans = Vec::new();
        for (number, &(first, ref table)) in units.iter().enumerate() {
            let target =
                self.ask_llvm(is_cancelled, |job| self.helpers.target(job))?.ok_or_else(|| missing(first))?;
            let text =
                self.ask_llvm(is_cancelled, |job| self.helpers.print(job, &first.source, &first.label))?;
            let text = text.ok_or_else(|| missing(first))?;
            let mut module = jitcore_ir::read(&first.source)
                .map_err(|refusal| built_in::to_error(&refusal, &first.source, &first.label, ""))?;
            check_layout(&module, &target.data_layout, &text)
                .map_err(|cause| Error::input(&first.label, cause).into_unsupported())?;
            declare_table(&mut module);
            let has_passes = !self.settings.passes.is_empty();
            plans.push(Plan::new(number, module, text, table, has_passes));
        }

        let exported: BTreeSet<&[u8]> = plans.iter().flat_map(Plan::exports).collect();
        let mut second = SecondTier::default();
        for (plan, &(first, _)) in plans.iter().zip(units) {
            plan.add_imports(&first.runtime, &exported, &mut second);
            let text = rewrite::module(plan, &exported).map_err(|error| error.in_context(&first.label))?;
            let label = format!("{} (second tier)", first.label);
            let object = self.ask_llvm(is_cancelled, |job| self.helpers.compile(job, &text, &label))?;
            let slots = plan.moved().map(jitcore_codegen::tiering::slot).collect();
            let object = object.ok_or_else(|| missing(first))?;
            second.units.push(SecondUnit { object, label, bodies: plan.bodies_name(), slots });
        }
        Ok(second)
    }
}

/// Both tiers work on the same data, so they must lay it out alike.
fn check_layout(module: &Module, llvms: &str, text: &[u8]) -> std::result::Result<(), &'static str> {
    let first = match String::from_utf8_lossy(&module[module.data_layout]) {
        none if none.is_empty() => DATA_LAYOUT.into(),
        layout => layout,
    };
    match data_layout::suits(&first, llvms, || Ok::<_, ()>(String::from_utf8_lossy(text).into_owned())) {
        Ok(true) => Ok(()),
        _ => Err("this LLVM aligns integers wider than 64 bits otherwise than the first tier did"),
    }
}
