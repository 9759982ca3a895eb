//! Namespaces: sets of modules that grow and shrink, and are compiled and linked as they are needed.
//!
//! ```no_run
//! use jitcore::namespace::{Module, Namespace, Options};
//!
//! let namespace = Namespace::new(jitcore::Engine::new()?.into(), Options::default().process())?;
//! // SAFETY: the objects' constructors and destructors are sound to run.
//! let group = unsafe {
//!     namespace.add(Module::file("caller.o")?)?;
//!     namespace.add(Module::file("callee.ll")?)?
//! };
//! println!("{:#x}", namespace.lookup("entry")?.address);
//! namespace.remove(group)?;
//! # Ok::<(), jitcore::Error>(())
//! ```

mod claim;
mod compile;
mod cycles;
mod link;
mod module;
mod names;
mod options;
mod outline;
mod plan;
mod search;
mod start;
mod table;
mod tiers;

use std::sync::{Arc, Weak};

use jitcore_base::error::{Error, ErrorKind, Result};
use jitcore_base::room::check_shortage;
use jitcore_base::{demangle, text};
use jitcore_platform::fork::Lock;
use jitcore_runtime::library::Library;
use jitcore_runtime::process::shared_state::SharedState;

pub use self::module::{Content, Definition, Group, Module};
pub use self::options::Options;
use self::search::needs_handler;
use self::table::{Clash, Entry, Stage, Table};
use crate::engine::{Bindings, Engine, Input};

/// A lookup, and the last release, recurse through namespaces that depend on each other.
const DEPTH_LIMIT: u64 = 64;

type Generator = dyn Fn(&Namespace, &[u8], bool) -> Result<Option<u64>> + Send + Sync;

/// Modules that see each other's names. Any number of threads may use it at once. Clones share it, and the last one to
/// go removes every module.
#[derive(Clone)]
pub struct Namespace(Arc<Shared>);

/// Refers to a namespace without keeping it alive, as its own callbacks must.
#[derive(Clone)]
pub struct WeakNamespace(Weak<Shared>);

/// What a lookup gives.
#[derive(Debug)]
pub struct Found {
    /// For a thread-local variable, the calling thread's instance.
    pub address: u64,
    /// Keeps the address valid even after its module is removed. `None` for an address of the host's.
    pub library: Option<Library>,
}

struct Shared {
    table: Lock<Table>,
    /// Replaced whole, so that a search can go through it with no lock held.
    generators: Lock<Arc<[Arc<Generator>]>>,
    /// The libraries that were given to `link_against`. This list is replaced whole too.
    outside: Lock<Arc<[Library]>>,
    /// The dependencies and theirs, nearest first.
    ancestors: Vec<Namespace>,
    /// The length of the longest chain of dependencies.
    depth: u64,
    options: Options,
    default_label: Box<[u8]>,
    engine: Arc<Engine>,
}

impl Namespace {
    /// An empty namespace, whose modules `engine` compiles and links.
    pub fn new(engine: Arc<Engine>, options: Options) -> Result<Self> {
        check_shortage()?;
        if options.is_redefinable && options.on_failure.is_none() {
            return Err(needs_handler());
        }
        let depth = options.dependencies.iter().map(|dependency| dependency.0.depth + 1).max().unwrap_or(0);
        Error::check_limit("the depth of a namespace's dependencies", depth, DEPTH_LIMIT)?;
        let (mut ancestors, mut seen) = (Vec::new(), std::collections::HashSet::new());
        let indirect = options.dependencies.iter().flat_map(|dependency| &dependency.0.ancestors);
        let all = options.dependencies.iter().chain(indirect);
        ancestors.extend(all.filter(|it| seen.insert(Arc::as_ptr(&it.0))).cloned());
        Ok(Self(Arc::new(Shared {
            table: Lock::new(Table::new(options.is_redefinable, options.allows_shadowing)),
            generators: Lock::default(),
            outside: Lock::default(),
            ancestors,
            depth,
            default_label: format!("a module of '{}'", text::printable(&options.name)).into_bytes().into(),
            options,
            engine,
        })))
    }

    /// Takes the module's names, and gives its group. It is compiled and linked when it is needed; only assembly, and
    /// IR that jitcore cannot read itself, are compiled now. A failure changes nothing.
    ///
    /// # Safety
    /// The module's constructors, destructors and indirect functions' resolvers will run in this process. They must
    /// be sound to run, with whatever the namespace gives for the names that they use.
    #[allow(unsafe_code)]
    pub unsafe fn add(&self, module: Module) -> Result<Group> {
        check_shortage()?;
        let (outline, stage) = self.open(module.body, &module.label)?;
        let entry = Entry { label: module.label, definitions: outline.definitions, stage };
        if self.0.options.is_redefinable && !matches!(entry.stage, Stage::Known(_)) {
            self.refuse_shared_state(&entry)?;
        }
        let mut table = self.0.table.lock();
        module.group.map_or(Ok(()), |group| table.check_group(group))?;
        let serial = table.next_number();
        if let Err(Clash(index, old)) = table.claim_names(serial, &entry.definitions) {
            let first = table.modules.get(&old.module()).unwrap_or(&entry);
            let [first, second] = [first, &entry].map(|entry| self.label(&entry.label).to_string());
            let symbol = demangle::symbol(&entry.definitions[index].name);
            return Err(ErrorKind::Duplicate { symbol, first, second }.into());
        }
        if outline.has_constructors || module.has_constructors {
            table.uninitialized.insert(serial);
        }
        let group = module.group.unwrap_or_else(|| table.new_group());
        table.insert(serial, entry, group);
        Ok(group)
    }

    /// A link checks who else uses a replaced allocator by following its imports, and cannot see through a stub.
    fn refuse_shared_state(&self, entry: &Entry) -> Result<()> {
        for definition in entry.definitions.iter().filter(|it| !it.is_hidden) {
            if SharedState::replaced_by(&definition.name).is_some() {
                let name = demangle::symbol(&definition.name);
                let cause = format_args!(
                    "it defines '{name}', but the runtime's own cannot be replaced in a namespace that allows \
                     redefinition; define it in the host, or give it another name"
                );
                return Err(Error::input(self.label(&entry.label), cause).into_unsupported());
            }
        }
        Ok(())
    }

    /// Asks `generator` for each name that no module defines, after the generators that were added before it. It is
    /// told whether the reference is weak. It gives an address, which is not recorded; or `None`, perhaps having added
    /// a module. It runs with no lock held, and several threads may be in it at once.
    pub fn add_generator(
        &self,
        generator: impl Fn(&Self, &[u8], bool) -> Result<Option<u64>> + Send + Sync + 'static,
    ) {
        let mut generators = self.0.generators.lock();
        *generators = generators.iter().cloned().chain([Arc::new(generator) as _]).collect();
    }

    /// Lets modules that are linked from now on use the libraries and shared libraries among `inputs`, and what the
    /// other inputs define. Those are linked now, as a library.
    ///
    /// # Safety
    /// As for [`LibraryBuilder::link`](crate::LibraryBuilder::link).
    #[doc(hidden)]
    #[allow(unsafe_code)]
    pub unsafe fn link_against_inputs(&self, inputs: &[Input<'_>]) -> Result<()> {
        check_shortage()?;
        let bindings = Bindings { sees_process: self.0.options.sees_process, ..Bindings::default() };
        let (library, startup) = self.0.engine.link_modules(&self.0.options.name, inputs, &bindings)?;
        library.start(startup)?;
        self.link_against(&library);
        Ok(())
    }

    /// Lets modules that are linked from now on use what `library` exports, and what its own libraries and shared
    /// libraries do. The namespace keeps it alive.
    pub fn link_against(&self, library: &Library) {
        let mut outside = self.0.outside.lock();
        *outside = outside.iter().chain([library]).cloned().collect();
    }

    /// The address of a name that a module defines or a generator gives. Its module is first compiled, linked and
    /// started, with those that it needs. After a failure, a later lookup tries again.
    pub fn lookup(&self, name: impl AsRef<[u8]>) -> Result<Found> {
        self.find(name.as_ref(), true)
    }

    /// An address for a function that a module defines, with nothing compiled. The first call does what `lookup` does.
    /// The address is valid while the name is defined, or the library is held; that keeps none of the function's code.
    pub fn lookup_lazy(&self, name: impl AsRef<[u8]>) -> Result<Found> {
        let name = name.as_ref();
        if !self.contains(name) {
            return Err(self.lacks(name));
        }
        self.check_function(name)?;
        self.stub(name).map(|stub| Found { address: stub.address(), library: Some(stub.library().clone()) })
    }

    /// Whether a module defines the name.
    pub fn contains(&self, name: impl AsRef<[u8]>) -> bool {
        self.0.table.lock().names.first(name.as_ref()).is_some()
    }

    /// The definition of the name that prevails.
    pub fn definition(&self, name: impl AsRef<[u8]>) -> Option<Definition> {
        let table = self.0.table.lock();
        table.names.first(name.as_ref()).map(|definer| table.definition(definer).clone())
    }

    /// Does for each module of the group what a lookup of one of its names would.
    pub fn link(&self, group: Group) -> Result<()> {
        let table = self.0.table.lock();
        table.check_group(group)?;
        let mut members = table.members(group).to_vec();
        drop(table);
        members.sort_unstable();
        self.link_and_start(&members, !self.0.options.defers_constructors)
    }

    /// Links the modules that have constructors or destructors, and runs the constructors that have not run: in the
    /// order of adding, but each module after those that it uses.
    pub fn initialize(&self) -> Result<()> {
        let modules: Vec<_> = self.0.table.lock().uninitialized.iter().copied().collect();
        self.link_and_start(&modules, true)
    }

    /// Runs the exit handlers and destructors of every module now, newest first, and leaves the code in place.
    ///
    /// # Errors
    /// If a destructor threw. The others have still run.
    pub fn finalize(&self) -> Result<()> {
        let linked =
            |entry: &Entry| if let Stage::Linked(it) = &entry.stage { Some(it.clone()) } else { None };
        let mut all: Vec<_> = self.0.table.lock().modules.values().filter_map(linked).collect();
        all.sort_unstable_by_key(|linked| linked.number);
        all.iter().rev().map(|linked| linked.library.finalize()).fold(Ok(()), Result::and)
    }

    /// A group with no modules yet.
    pub fn new_group(&self) -> Group {
        self.0.table.lock().new_group()
    }

    /// Moves the modules of one group to another.
    pub fn merge(&self, from: Group, into: Group) -> Result<()> {
        let mut table = self.0.table.lock();
        [from, into].into_iter().try_for_each(|group| table.check_group(group))?;
        table.merge(from, into);
        Ok(())
    }

    /// Removes the group's modules. Their names are free at once. Their destructors run and their code goes once no
    /// other module or handle uses it; no thread may be running it by then. The group may be used again.
    ///
    /// # Errors
    /// If a destructor threw. The modules are removed all the same.
    pub fn remove(&self, group: Group) -> Result<()> {
        let mut table = self.0.table.lock();
        table.check_group(group)?;
        let removed = table.remove(Some(group));
        drop(table);
        removed.release()
    }

    /// Removes every group.
    pub fn clear(&self) -> Result<()> {
        self.0.clear()
    }

    /// Releases this handle, as dropping it does.
    ///
    /// # Errors
    /// If it was the last, and a destructor threw.
    pub fn dispose(self) -> Result<()> {
        Arc::into_inner(self.0).map_or(Ok(()), |shared| shared.clear())
    }

    /// A handle that does not keep the namespace alive.
    pub fn downgrade(&self) -> WeakNamespace {
        WeakNamespace(Arc::downgrade(&self.0))
    }
}

impl WeakNamespace {
    /// `None` once the namespace has gone.
    pub fn upgrade(&self) -> Option<Namespace> {
        self.0.upgrade().map(Namespace)
    }
}

impl Shared {
    fn clear(&self) -> Result<()> {
        let removed = self.table.lock().remove(None);
        removed.release()
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        // Only `dispose` can report that a destructor threw.
        self.clear().ok();
    }
}

impl std::fmt::Debug for Namespace {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Namespace({})", text::printable(&self.0.options.name))
    }
}
