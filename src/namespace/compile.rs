//! Bringing a module as far as its object, once.

use std::sync::Arc;

use jitcore_base::demangle;
use jitcore_base::error::{Error, Result};
use jitcore_compile::{Compiled, Language, Unit};
use jitcore_link::input::{Label, Object};
use jitcore_platform::fork::Lock;

use super::Namespace;
use super::claim::{Held, Waited};
use super::module::{Body, Content, Definition, Supplier};
use super::names::{Definer, Serial};
use super::outline::{self, Outline, globals};
use super::table::Stage;
use crate::engine::{Input, Map, Meaning, Source};

/// What a module has until it is needed.
pub enum Pending {
    /// The source, and what was read from it, which the built-in compiler takes at its first attempt.
    Ir(Vec<u8>, Lock<Option<Box<jitcore_ir::Module>>>),
    Supplied(Box<Supplier>),
}

/// What a module has until it is linked.
pub struct Code {
    origin: Origin,
    pub label: Option<Arc<[u8]>>,
}

enum Origin {
    Given(Vec<u8>),
    Compiled(Compiled),
}

enum Produced {
    Code(Arc<Code>),
    Addresses(Vec<(Box<[u8]>, u64)>),
}

impl Code {
    pub fn bytes(&self) -> &[u8] {
        let (Origin::Given(object) | Origin::Compiled(Compiled { object, .. })) = &self.origin;
        object
    }

    pub fn parse<'a>(&'a self, namespace: &'a Namespace) -> Result<Object<'a>> {
        outline::parse(self.bytes(), namespace.label(&self.label))
    }

    pub fn as_input<'a>(&'a self, namespace: &'a Namespace) -> Input<'a> {
        let source = match &self.origin {
            Origin::Given(object) => Source::Object(object),
            Origin::Compiled(compiled) => Source::Compiled(compiled),
        };
        Input { source, label: namespace.label(&self.label).name }
    }
}

impl Namespace {
    pub(super) fn label<'a>(&'a self, label: &'a Option<Arc<[u8]>>) -> Label<'a> {
        Label { name: label.as_deref().unwrap_or(&self.0.default_label), ..Label::default() }
    }

    /// Does the least that tells a new module's names. That is to compile it, if only LLVM can read it.
    pub(super) fn open(&self, body: Body, label: &Option<Arc<[u8]>>) -> Result<(Outline, Stage)> {
        let declared = |definitions| Outline { definitions, has_constructors: false };
        let pending = |pending| Stage::Pending(Arc::new(pending), None);
        let content = match body {
            Body::Known(definitions, meanings) => return Ok((declared(definitions), Stage::Known(meanings))),
            Body::Supplied(definitions, supply) => {
                return Ok((declared(definitions), pending(Pending::Supplied(supply))));
            }
            Body::Given(content) => content.recognized(self.label(label))?,
        };
        let content = match content {
            Content::Code(Language::Ir, source) => match jitcore_compile::read(&source, self.label(label))? {
                Some(module) => {
                    let outline = Outline::of_ir(&module);
                    let kept = self.0.engine.compiler().prefers_built_in().then(|| Box::new(module));
                    return Ok((outline, pending(Pending::Ir(source, Lock::new(kept)))));
                }
                None => Content::Code(Language::Ir, source),
            },
            other => other,
        };
        match self.produce(content, label)? {
            Produced::Code(code) => Ok((Outline::of_object(&code.parse(self)?)?, Stage::Compiled(code))),
            Produced::Addresses(_) => unreachable!("only a supplier gives bare addresses"),
        }
    }

    fn produce(&self, content: Content, label: &Option<Arc<[u8]>>) -> Result<Produced> {
        Ok(match content {
            Content::Object(object) => {
                Produced::Code(Arc::new(Code { origin: Origin::Given(object), label: label.clone() }))
            }
            Content::Code(language, source) => Produced::Code(self.compile(language, &source, None, label)?),
            Content::Addresses(addresses) => Produced::Addresses(addresses),
        })
    }

    fn compile(
        &self,
        language: Language,
        source: &[u8],
        module: Option<jitcore_ir::Module>,
        label: &Option<Arc<[u8]>>,
    ) -> Result<Arc<Code>> {
        let unit = Unit { language, source, label: self.label(label) };
        let compiled = self.0.engine.compiler().compile_read(&unit, module)?;
        Ok(Arc::new(Code { origin: Origin::Compiled(compiled), label: label.clone() }))
    }

    /// The module's object, unless it needs no link or has gone. A thread that finds another compiling it waits.
    pub(super) fn code_of(&self, module: Serial) -> Result<Option<Arc<Code>>> {
        loop {
            let mut table = self.0.table.lock();
            let Some(entry) = table.modules.get_mut(&module) else { return Ok(None) };
            let (pending, claim) = match &mut entry.stage {
                Stage::Pending(pending, claim) => (pending.clone(), claim),
                Stage::Compiled(code) => return Ok(Some(code.clone())),
                Stage::Linked(_) | Stage::Known(_) => return Ok(None),
            };
            let label = entry.label.clone();
            if let Some(claim) = claim.clone().filter(|claim| !claim.is_over()) {
                drop(table);
                if claim.wait(self.0.engine.compiler())? == Waited::Circular {
                    return Err(Error::input(
                        self.label(&label),
                        "the module is needed in order to supply it",
                    ));
                }
                continue;
            }
            let held = Held::new();
            *claim = Some(held.0.clone());
            drop(table);
            let produced = match &*pending {
                Pending::Ir(source, kept) => {
                    let read = kept.lock().take().map(|module| *module);
                    Produced::Code(self.compile(Language::Ir, source, read, &label)?)
                }
                Pending::Supplied(supply) => {
                    self.produce(supply()?.recognized(self.label(&label))?, &label)?
                }
            };
            self.accept(module, produced, self.label(&label))?;
        }
    }

    /// Checks that the module has what it declared. Optimisation may drop a weak definition, whose name is then freed.
    fn accept(&self, module: Serial, produced: Produced, label: Label<'_>) -> Result<()> {
        let mut defined = Map::<&[u8], u64>::default();
        match &produced {
            Produced::Code(code) => {
                for global in globals(&code.parse(self)?) {
                    defined.extend(Some(global?).filter(|it| it.is_defined).map(|it| (it.name, 0)));
                }
            }
            Produced::Addresses(all) => defined.extend(all.iter().map(|(name, address)| (&**name, *address))),
        }
        let mut guard = self.0.table.lock();
        let table = &mut *guard;
        let Some(entry) = table.modules.get_mut(&module) else { return Ok(()) };
        let missing =
            || entry.definitions.iter().enumerate().filter(|(_, it)| !defined.contains_key(&*it.name));
        if let Some((_, Definition { name, .. })) = missing().find(|(_, it)| !it.is_weak) {
            let name = demangle::symbol(name);
            return Err(Error::input(label, format_args!("it does not define '{name}', as it declared")));
        }
        for (index, definition) in missing() {
            table.displacements +=
                u64::from(table.names.remove(&definition.name, Definer::new(module, index, true)));
        }
        let address = |it: &Definition| Meaning::Address(defined.get(&*it.name).copied().unwrap_or(0), None);
        // The caller still holds what this replaces.
        entry.stage = match &produced {
            Produced::Addresses(_) => Stage::Known(entry.definitions.iter().map(address).collect()),
            Produced::Code(code) => Stage::Compiled(code.clone()),
        };
        Ok(())
    }
}
