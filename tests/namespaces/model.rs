//! Random additions, lookups and removals, against a plain model of which definition each reference gets.

use std::cell::RefCell;
use std::collections::BTreeSet;

use jitcore::namespace::{Definition, Group, Module, Options};

use crate::{Template, add, namespace, try_add};

const NAMES: usize = 10;

thread_local! {
    /// The number of each name's module, and the modules whose constructors have run and whose destructors have not.
    static WORLD: RefCell<([usize; NAMES], BTreeSet<usize>)> = RefCell::default();
}

extern "C" fn born(name: *const [u8; 6]) -> usize {
    // SAFETY: the template passes six digits.
    let name: usize = std::str::from_utf8(unsafe { &*name }).unwrap().parse().unwrap();
    WORLD.with_borrow_mut(|(current, alive)| {
        assert!(alive.insert(current[name]));
        current[name]
    })
}

extern "C" fn died(module: usize) {
    assert!(WORLD.with_borrow_mut(|(_, alive)| alive.remove(&module)));
}

#[derive(Default)]
struct Model {
    /// By module: the names that it uses, and the modules that it was bound to once it is linked.
    modules: Vec<([usize; 2], Option<[usize; 2]>)>,
    names: [Option<(usize, Group)>; NAMES],
}

impl Model {
    /// `None` if a name is missing.
    fn unlinked_from(&self, name: usize) -> Option<BTreeSet<usize>> {
        let (mut found, mut pending) = (BTreeSet::new(), vec![name]);
        while let Some(name) = pending.pop() {
            let module = self.names[name]?.0;
            if self.modules[module].1.is_none() && found.insert(module) {
                pending.extend(self.modules[module].0);
            }
        }
        Some(found)
    }

    fn value(&self, module: usize, depth: usize) -> usize {
        let [left, right] = self.modules[module].1.unwrap();
        module
            + depth
                .checked_sub(1)
                .map_or(0, |depth| 3 * self.value(left, depth) + 7 * self.value(right, depth))
    }

    fn alive(&self) -> BTreeSet<usize> {
        let (mut alive, mut pending) =
            (BTreeSet::new(), Vec::from_iter(self.names.iter().flatten().map(|it| it.0)));
        while let Some(module) = pending.pop() {
            pending.extend(self.modules[module].1.filter(|_| alive.insert(module)).into_iter().flatten());
        }
        alive
    }
}

#[test]
fn a_namespace_agrees_with_the_model() {
    let template = Template::new(
        "long fBBBBBB(long), fCCCCCC(long), born(const char *); void died(long); static long self;
        __attribute__((constructor)) static void c(void) { self = born(\"AAAAAA\"); }
        __attribute__((destructor)) static void d(void) { died(self); }
        long fAAAAAA(long n) { return self + (n ? 3 * fBBBBBB(n - 1) + 7 * fCCCCCC(n - 1) : 0); }",
    );
    let (mut random, mut model, space) =
        (fastrand::Rng::with_seed(16), Model::default(), namespace(Options::default()));
    let hooks = [("born", born as *const ()), ("died", died as *const ())];
    add(&space, Module::addresses(hooks.map(|(name, hook)| (Definition::function(name), hook as u64))));
    let mut calls = 0;
    for _ in 0..6_000 {
        let name = random.usize(..NAMES);
        match random.u8(..10) {
            0 => model.names[name].take().into_iter().for_each(|(_, group)| space.remove(group).unwrap()),
            1..6 => {
                let uses = [(); 2].map(|()| random.usize(name.saturating_sub(2)..NAMES.min(name + 3)));
                let added = try_add(&space, template.module(&[name, uses[0], uses[1]])).ok();
                assert_eq!(added.is_some(), model.names[name].is_none());
                if let Some(group) = added {
                    model.names[name] = Some((model.modules.len(), group));
                    WORLD.with_borrow_mut(|(current, _)| current[name] = model.modules.len());
                    model.modules.push((uses, None));
                }
            }
            // A failed lookup may link a part of what it needs, which the model leaves open.
            _ if model.names[name].is_some() && model.unlinked_from(name).is_none() => {}
            _ => {
                let found = space.lookup(format!("f{name:06}")).ok();
                assert_eq!(found.is_some(), model.names[name].is_some());
                let Some(found) = found else { continue };
                for module in model.unlinked_from(name).unwrap() {
                    model.modules[module].1 =
                        Some(model.modules[module].0.map(|name| model.names[name].unwrap().0));
                }
                // SAFETY: the function has this type.
                let function = unsafe {
                    std::mem::transmute::<usize, extern "C" fn(usize) -> usize>(found.address as _)
                };
                assert_eq!(function(3), model.value(model.names[name].unwrap().0, 3));
                calls += 1;
            }
        }
        WORLD.with_borrow(|(_, alive)| assert_eq!(*alive, model.alive()));
    }
    drop(space);
    assert!(calls > 500 && WORLD.with_borrow(|(_, alive)| alive.is_empty()), "{calls}");
}
