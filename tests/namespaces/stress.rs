//! Threads and forks. `scripts/suites/sanitize` also runs these under ThreadSanitizer.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Barrier};

use jitcore::Engine;
use jitcore::namespace::{Definition, Module, Options};

use crate::support::{LinkTrusted, assert_refused, c_object, object};
use crate::{Template, add, c, call, call_at, supplied, usual};

const THREADS: usize = 4;

/// Whether `check` holds in a forked child.
fn holds_in_child(check: impl FnOnce() -> bool) -> bool {
    // SAFETY: the child uses only jitcore and the allocator, and leaves without running exit handlers.
    unsafe {
        let (child, mut status) = (libc::fork(), 0);
        if child == 0 {
            libc::alarm(120);
            let holds = std::panic::catch_unwind(std::panic::AssertUnwindSafe(check));
            libc::_exit(i32::from(!holds.unwrap_or(false)));
        }
        libc::waitpid(child, &mut status, 0) == child && status == 0
    }
}

#[test]
fn threads_that_race_supply_and_construct_each_module_once() {
    const MODULES: usize = 60;
    static CONSTRUCTED: AtomicUsize = AtomicUsize::new(0);
    extern "C" fn count() {
        CONSTRUCTED.fetch_add(1, SeqCst);
    }
    let template = Template::new(
        "long fBBBBBB(void), fCCCCCC(void); void count(void); static long ready; volatile long never __attribute__((weak));
        __attribute__((constructor)) static void c(void) { count(); ready++; }
        long fAAAAAA(void) { return never ? fBBBBBB() + fCCCCCC() : ready; }",
    );
    for round in 0..20 {
        let options = if round % 2 == 0 { Options::default() } else { Options::default().redefinable() };
        let (space, supplies, mut random) =
            (usual(options), Arc::new(AtomicUsize::new(0)), fastrand::Rng::with_seed(round));
        add(&space, Module::addresses([(Definition::function("count"), count as *const () as u64)]));
        for n in 0..MODULES {
            let uses = [n, random.usize(..=n), random.usize(n.saturating_sub(4)..MODULES.min(n + 3))];
            let supplies = supplies.clone();
            add(
                &space,
                supplied(&format!("f{n:06}"), template.object(&uses), move || {
                    _ = supplies.fetch_add(1, SeqCst)
                }),
            );
        }
        std::thread::scope(|scope| {
            for (space, mut random) in (0..THREADS).map(|_| (&space, random.fork())) {
                scope.spawn(move || {
                    let mut names: Vec<_> = (0..MODULES).map(|n| format!("f{n:06}")).collect();
                    random.shuffle(&mut names);
                    for name in names {
                        let found = if random.bool() { space.lookup(name) } else { space.lookup_lazy(name) };
                        assert_eq!(call_at(found.unwrap().address), 1);
                    }
                });
            }
        });
        assert_eq!((supplies.load(SeqCst), CONSTRUCTED.swap(0, SeqCst)), (MODULES, MODULES));
    }
}

#[test]
fn threads_add_look_up_and_remove_while_another_forks() {
    let template = Template::new(
        "long base(void); __attribute__((weak)) long shared(void) { return 2; } static __thread long local = 1;
        long fAAAAAA(void) { return base() + shared() + local++ - 1 + --local - 1; }",
    );
    let (space, is_done) = (usual(Options::default()), AtomicBool::new(false));
    add(&space, c("long base(void) { return 40; }"));
    let cycle = |own: usize, other: usize| {
        let group = add(&space, template.module(&[own]));
        assert_eq!(call(&space, &format!("f{own:06}")), 42);
        match space.lookup(format!("f{other:06}")) {
            Ok(found) => assert_eq!(call_at(found.address), 42),
            missing => assert_refused(missing, &["does not define"]),
        }
        space.remove(group).is_ok()
    };
    std::thread::scope(|scope| {
        for (thread, cycle, is_done) in (0..THREADS).map(|thread| (thread, &cycle, &is_done)) {
            let mut rounds = (0..).take_while(|&round| round < 500 || !is_done.load(SeqCst));
            scope.spawn(move || assert!(rounds.all(|round| cycle(thread, round % THREADS))));
        }
        let children =
            (0..10).filter(|_| holds_in_child(|| (0..THREADS).all(|other| cycle(THREADS, other)))).count();
        is_done.store(true, SeqCst);
        assert_eq!(children, 10);
    });
}

#[test]
fn threads_call_and_throw_while_a_function_is_redefined() {
    let (engine, space, is_done) =
        (Engine::new().unwrap(), usual(Options::default().redefinable()), AtomicBool::new(false));
    space.link_against(&engine.library("c++").file("libstdc++.so.6").link_trusted().unwrap());
    let cxx = |source: &str| object("a.cpp", &format!("extern \"C\" {{ {source} }}"), "-O1 -fPIC");
    let version = Template(cxx(
        "long atol(const char *); long f() { static const char *volatile n = \"AAAAAA\"; throw atol(n); }",
    ));
    add(
        &space,
        Module::object(cxx("long f(); long entry() { try { return f(); } catch (long n) { return n; } }")),
    );
    add(&space, version.module(&[0]));
    let (entry, latest) = (space.lookup("entry").unwrap().address, AtomicUsize::new(0));
    std::thread::scope(|scope| {
        for _ in 1..THREADS {
            scope.spawn(|| {
                while !is_done.load(SeqCst) {
                    let known = latest.load(SeqCst) as i64;
                    assert!(call_at(entry) >= known);
                }
            });
        }
        let seen = (1..300).filter(|&n| {
            add(&space, version.module(&[n]));
            latest.store(n, SeqCst);
            call_at(entry) == n as i64
        });
        let seen = seen.count();
        is_done.store(true, SeqCst);
        assert_eq!(seen, 299);
    });
}

#[test]
fn a_child_takes_over_a_compilation_but_not_half_run_constructors() {
    static STEP: Barrier = Barrier::new(2);
    static IS_FIRST: AtomicBool = AtomicBool::new(true);
    extern "C" fn pause() {
        STEP.wait();
        STEP.wait();
    }
    let space = usual(Options::default());
    add(&space, Module::addresses([(Definition::function("pause"), pause as *const () as u64)]));
    let source = "void pause(void); __attribute__((constructor)) static void c(void) { pause(); }
        long g(void); long f(void) { return g(); }";
    add(&space, c(source));
    let pause_once = || {
        if IS_FIRST.swap(false, SeqCst) {
            pause();
        }
    };
    add(&space, supplied("g", c_object("long g(void) { return 6; }"), pause_once));
    let lazy = space.lookup_lazy("g").unwrap().address;
    std::thread::scope(|scope| {
        scope.spawn(|| assert_eq!(call(&space, "f"), 6));
        STEP.wait();
        let took_over = holds_in_child(|| call_at(lazy) == 6);
        STEP.wait();
        STEP.wait();
        let refused =
            holds_in_child(|| space.lookup("f").is_err_and(|it| it.to_string().contains("at a fork")));
        STEP.wait();
        assert!(took_over && refused);
    });
}
