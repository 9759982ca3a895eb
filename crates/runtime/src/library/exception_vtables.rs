//! Standard exceptions in a library that replaces `operator delete`.
//!
//! `delete e` calls a destructor in the object's vtable, and that frees the object. For a class such as
//! `std::bad_alloc`, the destructor is the C++ runtime's and calls the process's `operator delete`, though the
//! library's `operator new` made the object. So the library's objects get a copy of the vtable with another destructor:
//!
//! ```text
//! | offset to top | type information | destructor | deleting destructor | what |
//!                                    ^ an object's first word points here
//! ```
//!
//! A thrown object may outlive its library. A copy is therefore never freed, only used again for the same class.

use std::collections::BTreeMap;
use std::mem::transmute;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use jitcore_base::demangle;
use jitcore_base::error::{Error, Result};
use jitcore_link::arch::Host;
use jitcore_link::link::{Bound, Environment};
use jitcore_link::symbols::{Name, SymbolId, SymbolTable};
use jitcore_platform::fork::Lock;

use super::Library;
use crate::process::shared_state::ExceptionSymbol;

const WORDS: usize = 5;
const DESTRUCTOR: usize = 2;
const DELETING_DESTRUCTOR: usize = 3;
const OPERATOR_NEW: &[u8] = b"_Znwm";
/// The forms of `operator delete` that a deleting destructor ends in, best first. The second ignores the size.
const OPERATORS: [&[u8]; 2] = [b"_ZdlPvm", b"_ZdlPv"];

/// The copies that no library has, by their `original`.
static UNUSED: Lock<BTreeMap<u64, Vec<&'static Vtable>>> = Lock::new(BTreeMap::new());

#[repr(C)]
#[derive(Default)]
struct Vtable {
    words: [AtomicU64; WORDS],
    /// The address of the runtime's vtable or constructor that this stands in for.
    original: u64,
    object_size: AtomicU64,
    operator_delete: AtomicU64,
}

/// An object of a standard exception class, as far as its first word.
type Object = *mut *const AtomicU64;

impl Vtable {
    fn take(original: u64) -> &'static Self {
        let unused = UNUSED.lock().get_mut(&original).and_then(Vec::pop);
        unused.unwrap_or_else(|| Box::leak(Box::new(Self { original, ..Self::default() })))
    }

    fn copy_from(&self, mut words: [u64; WORDS]) {
        words[DELETING_DESTRUCTOR] = delete as *const () as u64;
        self.words.iter().zip(words).for_each(|(own, word)| own.store(word, Relaxed));
    }
}

/// Runs the runtime's constructor, which takes at most one argument, and then points the object at the copy.
unsafe extern "C-unwind" fn construct(object: Object, argument: u64, vtable: &'static Vtable) {
    // SAFETY: this is called in place of `original`, with its arguments. That leaves a pointer to the class's vtable.
    unsafe {
        transmute::<u64, extern "C-unwind" fn(Object, u64)>(vtable.original)(object, argument);
        vtable.copy_from(object.read().sub(DESTRUCTOR).cast::<[u64; WORDS]>().read());
        object.write((&raw const *vtable).cast::<AtomicU64>().add(DESTRUCTOR));
    }
}

unsafe extern "C-unwind" fn delete(object: Object) {
    // SAFETY: only a copy holds this function, so the object points into one. Its addresses have these types.
    unsafe {
        let vtable = &*object.read().sub(DESTRUCTOR).cast::<Vtable>();
        transmute::<u64, extern "C-unwind" fn(Object)>(vtable.words[DESTRUCTOR].load(Relaxed))(object);
        let free = transmute::<u64, extern "C-unwind" fn(Object, u64)>(vtable.operator_delete.load(Relaxed));
        free(object, vtable.object_size.load(Relaxed));
    }
}

/// Where the replaced `operator delete` is.
enum OperatorDelete {
    Own(SymbolId),
    InDependency(u64),
}

impl OperatorDelete {
    fn of(link: &Bound<'_, Host>) -> Option<Self> {
        let id = |name: &[u8]| link.symbols().id(Name::new(name));
        let in_library = |name| link.outside_address(id(name)?).and_then(|at| Some((at, Library::at(at)?)));
        let own = |name| {
            id(name).filter(|&id| link.outside_address(id).is_none() && link.exporter_of(id).is_some())
        };
        let named = |name| own(name).map(Self::Own).or_else(|| Some(Self::InDependency(in_library(name)?.0)));
        // Code that deletes only through vtables names no `operator delete`. It lies beside `operator new`.
        let beside_new =
            |name| Some(Self::InDependency(in_library(OPERATOR_NEW)?.1.export(Name::new(name))?.address));
        OPERATORS.into_iter().find_map(named).or_else(|| OPERATORS.into_iter().find_map(beside_new))
    }
}

/// The copies that one library uses.
pub struct ExceptionVtables {
    vtables: Vec<&'static Vtable>,
    operator_delete: OperatorDelete,
}

impl ExceptionVtables {
    /// Redirects the link's uses of the runtime's vtables and constructors. `None` if it keeps `operator delete`.
    #[cold]
    pub fn new(link: &mut Bound<'_, Host>, environment: &impl Environment) -> Result<Option<Box<Self>>> {
        let Some(operator_delete) = OperatorDelete::of(link) else {
            return refuse_unknown_operator_delete(link).map(|()| None);
        };
        let mut all = Box::new(Self { vtables: Vec::new(), operator_delete });
        for id in 0..link.symbols().entries.len() as SymbolId {
            let name = link.symbols().hashed_name(id);
            let Some((symbol, original)) = ExceptionSymbol::named(name.bytes).zip(link.outside_address(id))
            else {
                continue;
            };
            let mut take = |object_size| {
                let vtable = Vtable::take(original);
                vtable.object_size.store(object_size, Relaxed);
                all.vtables.push(vtable);
                vtable
            };
            match symbol {
                ExceptionSymbol::Vtable { object_size } => {
                    let bytes = environment.constant(name, original).unwrap_or_default();
                    let words = bytemuck::try_pod_read_unaligned(&bytes).map_err(|_| unreadable(name))?;
                    let vtable = take(object_size);
                    vtable.copy_from(words);
                    link.redirect_data(id, &raw const *vtable as u64);
                }
                ExceptionSymbol::Constructor { object_size } => {
                    link.redirect_calls(
                        id,
                        construct as *const () as u64,
                        2,
                        &raw const *take(object_size) as u64,
                    );
                }
                ExceptionSymbol::Other => {}
            }
        }
        Ok(Some(all))
    }

    /// Completes the copies, once the library's `symbols` have addresses and before its code runs.
    pub fn finish(&self, symbols: &SymbolTable) {
        let address = match self.operator_delete {
            OperatorDelete::Own(id) => symbols.entries[id as usize].address,
            OperatorDelete::InDependency(address) => address,
        };
        self.vtables.iter().for_each(|vtable| vtable.operator_delete.store(address, Relaxed));
    }
}

impl Drop for ExceptionVtables {
    fn drop(&mut self) {
        let mut unused = UNUSED.lock();
        self.vtables.iter().for_each(|&vtable| unused.entry(vtable.original).or_default().push(vtable));
    }
}

/// A library that has only `operator new` may have left `operator delete` to one that this link does not name.
fn refuse_unknown_operator_delete(link: &Bound<'_, Host>) -> Result<()> {
    let symbols = link.symbols();
    let owner = symbols.id(Name::new(OPERATOR_NEW)).and_then(|id| Library::at(link.outside_address(id)?));
    let names_delete = OPERATORS.iter().any(|name| symbols.id(Name::new(name)).is_some());
    let makes_exception = |&id: &SymbolId| {
        let symbol = link.outside_address(id).and_then(|_| ExceptionSymbol::named(symbols.name(id)));
        !matches!(symbol, None | Some(ExceptionSymbol::Other))
    };
    match (owner, (0..symbols.entries.len() as SymbolId).find(makes_exception)) {
        (Some(_), Some(id)) if !names_delete => Err(Error::input(
            demangle::symbol(symbols.name(id)),
            "such an exception might not be freed by the 'operator delete' that goes with the replaced 'operator \
             new'; define both operators in one library or module",
        )
        .into_unsupported()),
        _ => Ok(()),
    }
}

fn unreadable(vtable: Name<'_>) -> Error {
    Error::input(
        demangle::symbol(vtable.bytes),
        "it is not exported by a C++ runtime, so it cannot be made to use the library's 'operator delete'; define \
         the operators in the host, or link libstdc++.a",
    )
}
