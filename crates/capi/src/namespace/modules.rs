//! Adding modules to a namespace, and removing them.

use std::cell::Cell;
use std::num::NonZeroU64;

use jitcore::namespace::{Content, Definition, Group, Module};
use jitcore_base::error::{Error, ErrorKind, Result};

use super::JitcoreNamespace;
use crate::arguments::{Array, Context, Count, Handle, In, Text};
use crate::guard::{ErrorOut, guard, guard_growth};
use crate::link::{JitcoreInput, convert};

/// It is a function. Only those can be called lazily, or redefined.
pub const JITCORE_DEFINITION_FUNCTION: u32 = 1;
/// It is weak, COMDAT or common: other modules may define it too.
pub const JITCORE_DEFINITION_WEAK: u32 = 2;
/// Dependent namespaces do not see it.
pub const JITCORE_DEFINITION_HIDDEN: u32 = 4;

/// A name that a module defines.
#[repr(C)]
pub struct JitcoreDefinition {
    /// As the linker spells it.
    pub name: Text,
    /// Read only by `jitcore_namespace_define`.
    pub address: u64,
    /// `JITCORE_DEFINITION_` flags.
    pub flags: u32,
}

/// A request for a module's content. It is valid during one call of the supplier, on that thread.
pub struct JitcoreSupply(Cell<Option<Content>>);

/// Called when the module that was declared with `key` is needed. It passes the module's object or IR to
/// `jitcore_supply`. If it does not, the lookup fails, and a later one asks again. It runs with no lock held and may
/// use the namespace; no two threads are in it for one module. It must not throw or `longjmp`.
pub type JitcoreSupplier =
    Option<unsafe extern "C" fn(context: Context, key: u64, supply: *mut JitcoreSupply)>;

pub fn to_group(group: u64) -> Result<Group> {
    NonZeroU64::new(group).map(Group).ok_or_else(|| Error::argument("0 is not a group"))
}

fn to_definition(given: &JitcoreDefinition) -> Result<Definition> {
    let flags = [JITCORE_DEFINITION_FUNCTION, JITCORE_DEFINITION_WEAK, JITCORE_DEFINITION_HIDDEN];
    if flags.iter().fold(given.flags, |rest, flag| rest & !flag) != 0 {
        return Err(Error::argument("a definition has a bit that is not a JITCORE_DEFINITION_ flag"));
    }
    let [is_function, is_weak, is_hidden] = flags.map(|flag| given.flags & flag != 0);
    Ok(Definition { name: given.name.get("a definition's name")?.into(), is_function, is_weak, is_hidden })
}

impl JitcoreNamespace {
    fn add(&self, module: Module, group: u64) -> Result<u64> {
        let module = if group == 0 { module } else { module.in_group(to_group(group)?) };
        // SAFETY: the header gives linked code all the rights of the process, so the host vouches for it.
        unsafe { self.namespace.add(module) }.map(|group| group.0.get())
    }
}

/// Adds an object, IR or assembly, or a file that holds one, as a module. It is copied, and its names are taken now; it
/// is compiled and linked when it is needed. It joins `group`, or a new group if that is 0. Returns the group, which is
/// only a number.
///
/// Returns 0, with nothing changed, if the input is bad or a name is defined twice.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_namespace_add(
    space: Handle<JitcoreNamespace>,
    input: In<JitcoreInput>,
    group: u64,
    error: ErrorOut,
) -> u64 {
    guard_growth(error, || space.get("space")?.add(Module::of(convert(input.get("input")?)?)?, group))
}

/// As `jitcore_namespace_add`, for a module of names for the host's own addresses.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_namespace_define(
    space: Handle<JitcoreNamespace>,
    definitions: Array<JitcoreDefinition>,
    count: Count,
    group: u64,
    error: ErrorOut,
) -> u64 {
    guard_growth(error, || {
        let all =
            definitions.get(count, "definitions")?.iter().map(|it| Ok((to_definition(it)?, it.address)));
        space.get("space")?.add(Module::addresses(all.collect::<Result<Vec<_>>>()?), group)
    })
}

/// As `jitcore_namespace_add`, for a module whose content the supplier gives when one of its `definitions` is first
/// needed. The content may leave out a definition that was declared weak. If it defines names that were not declared,
/// other modules do not see them. `has_constructors` tells `jitcore_namespace_initialize` to link it.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_namespace_declare(
    space: Handle<JitcoreNamespace>,
    definitions: Array<JitcoreDefinition>,
    count: Count,
    key: u64,
    has_constructors: bool,
    group: u64,
    error: ErrorOut,
) -> u64 {
    guard_growth(error, || {
        let (space, definitions) = (space.get("space")?, definitions.get(count, "definitions")?);
        let supplier =
            space.supplier.ok_or_else(|| Error::argument("the namespace's options have no supplier"))?;
        let context = space.context;
        let module =
            Module::supplied(definitions.iter().map(to_definition).collect::<Result<_>>()?, move || {
                let mut supply = JitcoreSupply(None.into());
                // SAFETY: the request outlives the call.
                unsafe { supplier(context, key, &raw mut supply) };
                supply.0.take().ok_or_else(|| {
                    ErrorKind::Host(format!("the supplier gave nothing for module {key}")).into()
                })
            });
        let module = module.labelled(format!("module {key}"));
        space.add(if has_constructors { module.with_constructors() } else { module }, group)
    })
}

/// Answers a request with a copy of an object, IR or assembly, or of a file that holds one.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_supply(
    supply: Handle<JitcoreSupply>,
    input: In<JitcoreInput>,
    error: ErrorOut,
) -> bool {
    guard_growth(error, || {
        supply.get("supply")?.0.set(Some(Content::of(convert(input.get("input")?)?.source)?));
        Ok(true)
    })
}

/// Moves the modules of `group` to the group `into`.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_namespace_merge(
    space: Handle<JitcoreNamespace>,
    group: u64,
    into: u64,
    error: ErrorOut,
) -> bool {
    guard(error, || space.get("space")?.namespace.merge(to_group(group)?, to_group(into)?).map(|()| true))
}

/// Removes a group's modules. Their names are free at once. Their destructors run and their code goes once no other
/// module or library handle uses it; no thread may be running it by then. The group may be used again.
///
/// Returns false if a destructor threw. The modules are removed all the same.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_namespace_remove(
    space: Handle<JitcoreNamespace>,
    group: u64,
    error: ErrorOut,
) -> bool {
    guard(error, || space.get("space")?.namespace.remove(to_group(group)?).map(|()| true))
}
