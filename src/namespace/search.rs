//! Finding what a name means, in a namespace and in those that it depends on.

use jitcore_base::error::{Error, ErrorKind, Result};
use jitcore_base::{demangle, text};
use jitcore_runtime::LazyCall;
use jitcore_runtime::library::replacement_for;

use super::names::Definer;
use super::table::{Placed, Table};
use super::tiers::BehindStub;
use super::{Found, Namespace, WeakNamespace};
use crate::engine::Meaning;

/// Who wants a name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Asker {
    /// The host, or one of the namespace's modules.
    Own,
    /// A namespace that depends on this one.
    Dependent,
}

/// The definition that prevails.
pub struct Candidate {
    pub definer: Definer,
    pub is_hidden: bool,
    pub is_redefinable: bool,
    pub placed: Option<Placed>,
}

pub enum Answer {
    Defined(Candidate),
    Generated(u64),
}

impl Table {
    pub fn candidate(&mut self, name: &[u8]) -> Option<Candidate> {
        let definer = self.names.first(name)?;
        let definition = self.definition(definer);
        Some(Candidate {
            definer,
            is_hidden: definition.is_hidden,
            is_redefinable: self.may_redefine(definition),
            placed: self.placed(name, definer),
        })
    }
}

/// The linker must supply these names. A generator that searches the process would find the wrong ones.
fn is_supplied_by_linker(name: &[u8]) -> bool {
    matches!(name, b"_GLOBAL_OFFSET_TABLE_" | b"_TLS_MODULE_BASE_" | b"__dso_handle")
        || replacement_for(name).is_some()
}

impl Namespace {
    /// Looks among the names, and then asks each generator.
    pub(super) fn search(&self, name: &[u8], is_weak: bool) -> Result<Option<Answer>> {
        let defined = || self.0.table.lock().candidate(name).map(Answer::Defined);
        if let Some(answer) = defined() {
            return Ok(Some(answer));
        }
        let generators = self.0.generators.lock().clone();
        for generate in generators.iter().filter(|_| !is_supplied_by_linker(name)) {
            let generated = generate(self, name, is_weak);
            // A generator fails if another thread's has just added the same module.
            if let Some(answer) = defined() {
                return Ok(Some(answer));
            }
            if let Some(address) = generated? {
                return Ok(Some(Answer::Generated(address)));
            }
        }
        Ok(None)
    }

    /// Links and starts whatever has the name. With `through_stub`, a function that may be redefined means its stub.
    pub(super) fn reach(
        &self,
        name: &[u8],
        asker: Asker,
        is_weak: bool,
        through_stub: bool,
    ) -> Result<Option<Meaning>> {
        loop {
            let candidate = match self.search(name, is_weak)? {
                Some(Answer::Defined(candidate)) if !candidate.is_hidden || asker == Asker::Own => candidate,
                Some(Answer::Generated(address)) => return Ok(Some(Meaning::Address(address, None))),
                _ => return Ok(None),
            };
            let module = candidate.definer.module();
            let Some(Placed { meaning, start }) = candidate.placed else {
                self.link_and_start(&[module], !self.0.options.defers_constructors)?;
                continue;
            };
            let start = start.filter(|_| !self.0.options.defers_constructors);
            start.iter().try_for_each(|start| start.run(self.0.engine.compiler()))?;
            let stub = (candidate.is_redefinable && through_stub).then(|| self.stub(name)).transpose()?;
            // While constructors run, other threads' calls must come here and wait.
            if (stub.is_some() || !through_stub) && start.is_none_or(|start| start.is_done()) {
                self.0.table.lock().aim_stub(name, module);
            }
            return Ok(Some(
                stub.map_or(meaning, |stub| Meaning::Address(stub.address(), Some(stub.library().clone()))),
            ));
        }
    }

    pub(super) fn find(&self, name: &[u8], through_stub: bool) -> Result<Found> {
        let meaning = self.reach(name, Asker::Own, false, through_stub)?.ok_or_else(|| self.lacks(name))?;
        let address = meaning.address(name).ok_or_else(|| self.lacks(name))?;
        Ok(Found { address, library: meaning.into_library() })
    }

    /// What the first dependency that has the name means by it.
    pub(super) fn find_in_dependencies(&self, name: &[u8], is_weak: bool) -> Result<Option<Meaning>> {
        let ask =
            |dependency: &Namespace| dependency.reach(name, Asker::Dependent, is_weak, true).transpose();
        self.0.options.dependencies.iter().find_map(ask).transpose()
    }

    /// What a weak definition gives way to: the nearest of its kind in what the namespace depends on, however
    /// indirectly.
    pub(super) fn find_instance(&self, name: &[u8], is_function: bool) -> Result<Option<Meaning>> {
        let has_it = |namespace: &&Namespace| {
            let table = namespace.0.table.lock();
            let definition = table.names.first(name).map(|definer| table.definition(definer));
            definition.is_some_and(|it| !it.is_hidden && it.is_function == is_function)
        };
        self.0
            .ancestors
            .iter()
            .find(has_it)
            .map_or(Ok(None), |it| it.reach(name, Asker::Dependent, false, true))
    }

    /// The one stub for the name, which need not be defined.
    pub(super) fn stub(&self, name: &[u8]) -> Result<LazyCall> {
        if let Some(stub) = self.0.table.lock().stub(name) {
            return Ok(stub.clone());
        }
        let on_failure = self.0.options.on_failure.clone().ok_or_else(needs_handler)?;
        let (namespace, own_name) = (self.downgrade(), Box::<[u8]>::from(name));
        // Only the table may aim the stub, since the function may be redefined at any moment.
        let find = move || {
            let found = namespace.find_function(&own_name);
            Err(found.unwrap_or_else(|error| on_failure(&own_name, &error).unwrap_or(0)))
        };
        let behind = || Box::new(BehindStub { namespace: self.downgrade(), name: name.into() }) as _;
        let new = LazyCall::with_tiering(find, self.0.engine.compiler().is_tiered().then(behind))?;
        let (stub, _unused) = self.0.table.lock().add_stub(name, &new);
        Ok(stub)
    }

    #[cold]
    pub(super) fn lacks(&self, name: &[u8]) -> Error {
        let namespace = text::printable(&self.0.options.name);
        ErrorKind::NotInNamespace { namespace, symbol: demangle::symbol(name) }.into()
    }
}

impl WeakNamespace {
    fn find_function(&self, name: &[u8]) -> Result<u64> {
        let gone = || ErrorKind::Stale(format!("the namespace of '{}'", demangle::symbol(name)));
        let namespace = self.upgrade().ok_or_else(gone)?;
        let found = namespace.find(name, false)?;
        namespace.check_function(name)?;
        Ok(found.address)
    }
}

impl Namespace {
    /// Refuses a name that is defined as data.
    pub(super) fn check_function(&self, name: &[u8]) -> Result<()> {
        let table = self.0.table.lock();
        if table.names.first(name).is_some_and(|definer| !table.definition(definer).is_function) {
            return Err(Error::argument(format_args!("'{}' is not a function", demangle::symbol(name))));
        }
        Ok(())
    }
}

pub fn needs_handler() -> Error {
    Error::argument("lazy calls and redefinition need a failure handler in the namespace's options")
}
