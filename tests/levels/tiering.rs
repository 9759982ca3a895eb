//! What stays the same when a library moves to LLVM's code, and what never waits for that.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::sync::LazyLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use jitcore::compile::{Level, Settings};
use jitcore::{Engine, Library, Tier};

use crate::llvm::{engine_with, llvmlites};
use crate::support::{Folder, LinkTrusted, ROOT, assert_refused, call, have, program, snippets, stdout_of};
use crate::{ANSWER, WITH_ASSEMBLY, engine};

fn tiered() -> Settings {
    Settings::default().level(Level::Tiered)
}

/// The guest's two modules, as clang writes them with `flags`.
fn guest(flags: &str) -> [Vec<u8>; 2] {
    let folder = Folder::new();
    ["guest", "other"].map(|name| {
        folder.shell(&format!("clang-22 {flags} -emit-llvm '{ROOT}/tests/levels/{name}.cpp' -o {name}"));
        std::fs::read(folder.path(name)).unwrap()
    })
}

static OPTIMIZED_GUEST: LazyLock<[Vec<u8>; 2]> = LazyLock::new(|| guest("-O2 -fPIC -c"));

fn link(engine: &Engine, [first, second]: &[Vec<u8>; 2]) -> Library {
    engine.library("guest").ir(first).ir(second).file("libstdc++.so.6").process().link_trusted().unwrap()
}

fn unwind(library: &Library, back: extern "C" fn(), side: i64) {
    // SAFETY: guest.cpp defines it so.
    let unwind = unsafe { library.function::<extern "C" fn(extern "C" fn(), i64) -> i64>("unwind") }.unwrap();
    assert_eq!(unwind.call(back, side), side * side * 10 + 4);
}

extern "C" fn nothing() {}

fn spin(library: &Library, rounds: i64) {
    // SAFETY: guest.cpp defines it so.
    let spin = unsafe { library.function::<extern "C" fn(i64, f64) -> f64>("spin") }.unwrap();
    assert_eq!(spin.call(rounds, 0.5), rounds as f64 / 2.0);
}

/// Whether a function of the guest, which gives an address in its own code, runs the code that it was linked with.
fn runs_first_code(library: &Library, name: &str) -> bool {
    let owner = |address| Library::with_owner_of(address, Library::as_raw).unwrap();
    owner(call(library, name) as u64) == library.as_raw()
}

thread_local! {
    static CURRENT: RefCell<Option<Library>> = const { RefCell::new(None) };
}

extern "C" fn optimize_current() {
    CURRENT.take().unwrap().optimize().unwrap();
}

#[test]
fn addresses_variables_and_old_frames_survive_the_switch() {
    if !have(&["clang-22"]) {
        return;
    }
    let mut cases = vec![
        (tiered(), guest("-O0 -S")),
        (tiered().passes("default<O2>"), guest("-O1 -Xclang -disable-llvm-passes -fno-pic -c")),
        (tiered(), OPTIMIZED_GUEST.clone()),
    ];
    cases.extend(llvmlites().map(|settings| (settings.level(Level::Tiered), guest("-O1 -S"))));
    for (settings, modules) in cases {
        let Some(engine) = engine_with(settings) else { return };
        let library = link(&engine, &modules);
        drop(engine);
        let counts = || {
            ["count", "count_in_thread", "count_inline", "count_inline_elsewhere", "alternate"]
                .map(|name| call(&library, name))
        };
        let addresses = call(&library, "addresses");
        assert_eq!(counts(), [1, 101_001, 1, 2, 1]);
        assert!(runs_first_code(&library, "place") && runs_first_code(&library, "interpreter_place"));
        assert_eq!(library.tier(), Tier::First);
        assert!(library.symbols().all(|symbol| !symbol.name.to_bytes().starts_with(b"jitcore")));

        CURRENT.set(Some(library.clone()));
        unwind(&library, optimize_current, 5);
        assert_eq!(library.tier(), Tier::Optimized);
        assert!(!runs_first_code(&library, "place") && !runs_first_code(&library, "interpreter_place"));
        assert_eq!(call(&library, "addresses"), addresses);
        assert_eq!([counts(), counts()], [[2, 102_002, 3, 4, 2], [3, 103_003, 5, 6, 1]]);
        let in_new_thread =
            std::thread::scope(|scope| scope.spawn(|| call(&library, "count_in_thread")).join());
        assert_eq!(in_new_thread.unwrap(), 101_001);
        unwind(&library, nothing, 6);
        // SAFETY: it is a `long`.
        assert_eq!(unsafe { *(library.address("constructions").unwrap() as *const i64) }, 1);
    }
}

#[test]
fn one_hot_loop_moves_a_library_with_no_call_from_the_host() {
    let Some(engine) = engine_with(tiered()).filter(|_| have(&["clang-22"])) else { return };
    let library = link(&engine, &OPTIMIZED_GUEST);
    spin(&library, 100);
    assert_eq!(library.tier(), Tier::First);
    spin(&library, 1_000_000);
    while library.tier() == Tier::Compiling {
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    assert!(library.tier() == Tier::Optimized && !runs_first_code(&library, "place"));
}

#[test]
fn threads_throw_and_catch_while_their_library_changes_tiers() {
    let Some(engine) = engine_with(tiered()).filter(|_| have(&["clang-22"])) else { return };
    for round in 0..4 {
        let (library, is_over) = (link(&engine, &OPTIMIZED_GUEST), AtomicBool::new(false));
        std::thread::scope(|scope| {
            for thread in 0..4 {
                let (library, is_over) = (&library, &is_over);
                scope.spawn(move || {
                    let mut calls = 0;
                    while !is_over.load(SeqCst) || calls < 100 {
                        calls += 1;
                        unwind(library, nothing, calls % 50);
                        assert_eq!(call(library, "count_in_thread"), (100 + calls) * 1000 + calls);
                        spin(library, 500 * thread);
                        std::thread::yield_now();
                    }
                });
            }
            // In every other round, the host and the background thread race for the job.
            while round % 2 == 0 && library.tier() == Tier::First {
                std::thread::yield_now();
            }
            let outcome = library.optimize();
            is_over.store(true, SeqCst);
            outcome.unwrap();
        });
        assert!(!runs_first_code(&library, "place"));
    }
}

#[test]
fn names_of_every_kind_lead_to_the_same_things_with_every_llvm() {
    // Typed pointers, unnamed globals out of LLVM's order, odd names, and a function that shadows one of libm's.
    let ir = r#"define internal i64 @0(i64* %p) { %v = load i64, i64* %p  ret i64 %v }
        @1 = internal global i64 30
        @"a \22b\22 @c" = private constant [12 x i8] c"@0( comdat \01"
        @2 = internal global i64 10
        @common = common global i64 0
        @other_name = alias i64 (i64*), i64 (i64*)* @0
        @weakly = weak constant i64 100
        declare i64 @imported()
        define internal double @sqrt(double %x) nounwind readnone { ret double 1.0 }
        define i64 @answer() {
          %a = call i64 @other_name(i64* @1)  %b = call i64 @0(i64* @2)  %c = call i64 @imported()
          %old = atomicrmw add i64* @common, i64 1 seq_cst  %w = load i64, i64* @weakly
          %last = load i8, i8* getelementptr ([12 x i8], [12 x i8]* @"a \22b\22 @c", i64 0, i64 11)
          %d = zext i8 %last to i64  %root = call double @sqrt(double 16.0)  %e = fptosi double %root to i64
          %s = add i64 %a, %b  %t = add i64 %s, %c  %u = add i64 %t, %d  %v = add i64 %u, %e  %x = add i64 %v, %old
          %y = add i64 %x, %w  store i64 20, i64* @2  ret i64 %y
        }"#;
    extern "C" fn imported() -> i64 {
        1000
    }
    for settings in [Settings::default(), Settings::default().llvm("15")].into_iter().chain(llvmlites()) {
        let Some(engine) = engine_with(settings.level(Level::Tiered)) else { continue };
        let builder = engine.library("a").ir(ir).ir("@weakly = constant i64 200");
        let library = builder.import("imported", imported as *const () as u64).link_trusted().unwrap();
        assert_eq!(call(&library, "answer"), 1242);
        library.optimize().unwrap();
        assert_eq!([call(&library, "answer"), call(&library, "answer")], [1253, 1254]);
    }
}

#[test]
fn the_first_code_stays_when_llvm_fails_or_is_missing() {
    let mut cases =
        vec![(tiered().llvm("none"), "apt install"), (tiered().llvm("/nowhere.so"), "/nowhere.so")];
    cases.extend(engine_with(tiered()).map(|_| (tiered().passes("polish"), "unknown pass name")));
    for (settings, cause) in cases {
        let library = engine(settings).library("a").ir(ANSWER).link_trusted().unwrap();
        (0..20_000).for_each(|_| assert_eq!(call(&library, "answer"), 42));
        assert_ne!(library.tier(), Tier::First);
        (0..2).for_each(|_| assert_refused(library.optimize(), &[cause]));
        assert_eq!((library.tier(), call(&library, "answer")), (Tier::Failed, 42));
    }
}

#[test]
fn what_cannot_change_tiers_is_fixed_and_a_cancelled_wait_changes_nothing() {
    static IS_CANCELLED: AtomicBool = AtomicBool::new(false);
    let Some(engine) = engine_with(tiered().cancel_check(|| IS_CANCELLED.load(SeqCst))) else { return };
    for ir in [WITH_ASSEMBLY, &format!("@n = global i64 0  @m = alias i64, ptr @n\n{ANSWER}")] {
        let library = engine.library("a").ir(ir).link_trusted().unwrap();
        library.optimize().unwrap();
        assert_eq!((library.tier(), call(&library, "answer")), (Tier::Fixed, 42));
    }
    let library = engine.library("a").ir(ANSWER).link_trusted().unwrap();
    IS_CANCELLED.store(true, SeqCst);
    assert_refused(library.optimize(), &["cancelled"]);
    assert_eq!(library.tier(), Tier::First);
    IS_CANCELLED.store(false, SeqCst);
    library.optimize().unwrap();
    assert_eq!((library.tier(), call(&library, "answer")), (Tier::Optimized, 42));
}

#[test]
fn disposal_fork_and_exit_never_wait_for_llvm() {
    if engine_with(tiered()).is_none() {
        return;
    }
    let folder = Folder::new();
    // The helper hangs for as long as it tries to load this.
    folder.shell("mkfifo never");
    let mut host = program(folder.host("tests/levels/host.c", ""));
    assert_eq!(stdout_of(host.arg(folder.path("never"))), "done\n");
}

#[test]
fn the_manuals_example_runs() {
    if engine_with(tiered()).is_none() {
        return;
    }
    let example = snippets(include_str!("../../docs/tiering.md"), "c")[0];
    let folder = Folder::new();
    let includes = "#include <jitcore.h>\n#include <stdio.h>\n#include <string.h>";
    let source = folder.write("example.c", format!("{includes}\nint main(void) {{ {example} }}"));
    let printed = stdout_of(&mut program(folder.host(source.to_str().unwrap(), "")));
    assert_eq!(printed, "42, then 42 from LLVM's code\n");
}
