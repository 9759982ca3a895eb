//! Searching what a link's dependencies depend on.
//!
//! Listing all of that for each link would make a chain of libraries quadratic. So where it is much, its names go into
//! one index for the process, each library's once, and only a name that the index has starts a walk.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ffi::CString;
use std::sync::atomic::Ordering::Relaxed;

use jitcore_link::symbols::Name;
use jitcore_platform::fork::Lock;

use super::{Contents, Dependency, SearchList, Shared};
use crate::process::shared_library::SharedLibrary;

/// Up to this weight, walking costs less than the index.
const LIGHT: u64 = 16;

static INDEX: Lock<Index> = Lock::new(Index { names: BTreeMap::new(), shared_inputs: BTreeMap::new() });

/// Both maps count the libraries that have the key. If a library is in the index, so are all its dependencies.
struct Index {
    /// By hash, and then by the library's weight, since a link cannot depend on one that is heavier than itself.
    names: BTreeMap<(u64, u64), usize>,
    shared_inputs: BTreeMap<CString, usize>,
}

/// How many paths lead from a library with these `dependencies` to other linked libraries.
#[inline]
pub fn weight_of(dependencies: &[Dependency]) -> u64 {
    dependencies.iter().fold(0, |sum, dependency| match dependency {
        Dependency::Library(library) => sum.saturating_add(library.contents().weight()).saturating_add(1),
        Dependency::Shared(_) => sum,
    })
}

impl Index {
    fn count(&mut self, library: &Contents, change: isize) {
        fn count<K: Ord>(counts: &mut BTreeMap<K, usize>, key: K, change: isize) {
            match counts.entry(key) {
                Entry::Occupied(last) if last.get().wrapping_add_signed(change) == 0 => _ = last.remove(),
                entry => {
                    _ = entry.and_modify(|count| *count = count.wrapping_add_signed(change)).or_insert(1)
                }
            }
        }
        library.exports().for_each(|name| count(&mut self.names, (name.hash, library.weight()), change));
        shared_paths(library.dependencies()).for_each(|path| count(&mut self.shared_inputs, path, change));
    }
}

fn shared_paths(dependencies: &[Dependency]) -> impl Iterator<Item = CString> {
    let shared = dependencies.iter().filter_map(Dependency::as_shared);
    shared.filter(|shared| !shared.is_of_toolchain).map(|shared| shared.path().into())
}

/// For a library that is being freed.
#[inline]
pub(super) fn forget(library: &Shared) {
    if library.is_indexed.load(Relaxed) {
        INDEX.lock().count(&library.contents, -1);
    }
}

/// One link's indirect dependencies. Every method takes the same `direct` ones.
pub struct Indirect {
    /// Nearest first, once they are needed.
    all: Option<SearchList>,
    /// Until then: the shared libraries that may be among them, and the most that a linked one can weigh.
    shared: SearchList,
    heaviest: u64,
}

impl Indirect {
    #[inline(never)]
    pub fn of(direct: &[Dependency]) -> Box<Self> {
        let weight = weight_of(direct);
        if weight <= LIGHT.max(direct.len() as u64) {
            let all = Some(SearchList::behind(direct));
            return Box::new(Self { all, shared: SearchList::default(), heaviest: 0 });
        }
        let (mut index, mut pending) = (INDEX.lock(), Vec::from_iter(direct));
        while let Some(next) = pending.pop() {
            if let Dependency::Library(library) = next
                && !library.shared().is_indexed.swap(true, Relaxed)
            {
                index.count(library.contents(), 1);
                pending.extend(library.dependencies());
            }
        }
        let paths = Vec::from_iter(index.shared_inputs.keys().cloned().chain(shared_paths(direct)));
        drop(index);
        let loaded = paths.iter().filter_map(|path| SharedLibrary::already_loaded(path));
        let inputs = Vec::from_iter(loaded.map(Dependency::Shared));
        let mut shared = SearchList::behind(&inputs);
        shared.members.extend(inputs);
        // A weight that has reached its limit may be a dependency's too.
        Box::new(Self { all: None, shared, heaviest: weight - u64::from(weight != u64::MAX) })
    }

    /// `None` while they are too many to list.
    #[inline]
    pub fn listed(&self) -> Option<&SearchList> {
        self.all.as_ref()
    }

    #[inline(never)]
    fn is_indexed(&mut self, name: Name<'_>) -> bool {
        let is_linked =
            INDEX.lock().names.range((name.hash, 0)..=(name.hash, self.heaviest)).next().is_some();
        is_linked || self.shared.find(name, |member| member.as_shared()?.describe(name)).is_some()
    }

    /// As [`SearchList::find`].
    #[inline(always)]
    pub fn find<T>(
        &mut self,
        direct: &[Dependency],
        name: Name<'_>,
        ask: impl FnMut(&Dependency) -> Option<T>,
    ) -> Option<T> {
        if self.all.is_none() && !self.is_indexed(name) {
            return None;
        }
        self.all.get_or_insert_with(|| SearchList::behind(direct)).find(name, ask)
    }
}
