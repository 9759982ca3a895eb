//! When constructors and destructors run.

use std::sync::{Barrier, OnceLock};

use jitcore::namespace::{Definition, Module, Namespace, Options};

use crate::support::{assert_refused, object};
use crate::{add, c, call, notes, usual};

fn noisy(name: &str, rest: &str) -> Module {
    c(&format!(
        "__attribute__((constructor)) static void begin(void) {{ note(\"+{name}\"); }}
        __attribute__((destructor)) static void end(void) {{ note(\"-{name}\"); }} {rest}"
    ))
}

fn add_three(space: &Namespace) {
    add(space, noisy("user", "long used(void); long user(void) { return used(); }"));
    add(space, noisy("alone", ""));
    add(space, noisy("used", "long late(void); long used(void) { return late(); }"));
}

#[test]
fn they_run_once_after_those_of_what_is_used_and_not_for_a_failed_lookup() {
    let space = usual(Options::default());
    add_three(&space);
    add(&space, noisy("late", "long late(void) { return 1; }"));
    add(&space, c("long user(void), missing(void); long broken(void) { return user() + missing(); }"));
    assert_refused(space.lookup("broken"), &["missing"]);
    assert_eq!(notes(), "");
    assert_eq!((call(&space, "user"), call(&space, "used"), notes()), (1, 1, "+late +used +user".into()));
    space.initialize().unwrap();
    space.initialize().unwrap();
    assert_eq!(notes(), "+alone");
    space.dispose().unwrap();
    assert_eq!(notes(), "-alone -user -used -late");
}

#[test]
fn deferred_ones_wait_for_initialize() {
    for initializes in [false, true] {
        let space = usual(Options::default().defer_constructors());
        add_three(&space);
        let indirect = "static long one(void) { return 1; } static void *choose(void) { return one; }
            long late(void) __attribute__((ifunc(\"choose\")));";
        add(&space, c(indirect));
        assert_eq!((call(&space, "user"), notes()), (1, "".into()));
        if initializes {
            space.initialize().unwrap();
            assert_eq!(notes(), "+used +user +alone");
            space.finalize().unwrap();
            assert_eq!((call(&space, "user"), notes()), (1, "-alone -user -used".into()));
        }
        drop(space);
        assert_eq!(notes(), "");
    }
}

#[test]
fn one_that_throws_makes_its_module_unusable_until_it_is_added_again() {
    let space = usual(Options::default());
    let source = "static int x = []() -> int { throw 1; }(); extern \"C\" long f() { return x; }";
    let engine = jitcore::Engine::new().unwrap();
    space.link_against(
        &crate::support::LinkTrusted::link_trusted(engine.library("c++").file("libstdc++.so.6")).unwrap(),
    );
    let group = add(&space, Module::object(object("a.cpp", source, "-fPIC")).labelled("throws.o"));
    assert_refused(space.lookup("f"), &["a constructor of library 'throws.o' threw"]);
    assert_refused(space.lookup("f"), &["throws.o: the module is unusable", "threw"]);
    space.remove(group).unwrap();
    add(&space, c("long f(void) { return 3; }"));
    assert_eq!(call(&space, "f"), 3);
}

#[test]
fn two_threads_whose_constructors_need_each_other_both_finish() {
    static SPACE: OnceLock<Namespace> = OnceLock::new();
    static BOTH_INSIDE: Barrier = Barrier::new(2);
    extern "C" fn look_up_both() -> i64 {
        BOTH_INSIDE.wait();
        ["a", "b"].iter().filter(|name| SPACE.get().unwrap().lookup(name).is_ok()).count() as i64
    }
    let space = SPACE.get_or_init(|| usual(Options::default()));
    add(space, Module::addresses([(Definition::function("both"), look_up_both as *const () as u64)]));
    let start =
        "long both(void); static long n; __attribute__((constructor)) static void c(void) { n = both(); }";
    ["a", "b"]
        .iter()
        .for_each(|name| _ = add(space, c(&format!("{start} long {name}(void) {{ return n; }}"))));
    let threads = ["a", "b"].map(|name| std::thread::spawn(move || call(space, name)));
    assert_eq!(threads.map(|thread| thread.join().unwrap()), [2, 2]);
}
