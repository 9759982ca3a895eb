//! What keeps a library alive, and what runs when it goes.
#![allow(unsafe_code)]

mod support;

use std::sync::atomic::{AtomicI64, Ordering::SeqCst};
use std::sync::{Barrier, LazyLock};

use jitcore::Engine;
use support::{LinkTrusted, assert_refused, c_object, call, object};

/// An object that appends `digit` to the imported `trail` when it is unloaded.
fn leaving_digit(digit: i64, rest: &str) -> Vec<u8> {
    c_object(&format!(
        "extern long trail; __attribute__((destructor)) static void d(void) {{ trail = trail * 10 + {digit}; }} {rest}"
    ))
}

#[test]
fn handles_and_dependents_keep_a_library_alive_beyond_its_engine() {
    let (engine, trail) = (Engine::new().unwrap(), AtomicI64::new(0));
    let (base, top) = (
        leaving_digit(1, "long base(void) { return 41; }"),
        leaving_digit(2, "long base(void); long f(void) { return base() + 1; }"),
    );
    let base =
        engine.library("base").object(&base).import("trail", trail.as_ptr() as u64).link_trusted().unwrap();
    let top = engine.library("top").object(&top).dependency("base").link_trusted().unwrap();
    let (second_handle, _) = engine.lookup("top", "f").unwrap();
    drop((base, top));
    assert!(engine.find("base").is_ok());
    drop(engine);
    assert_eq!((call(&second_handle, "f"), trail.load(SeqCst)), (42, 0));
    second_handle.dispose().unwrap();
    assert_eq!(trail.load(SeqCst), 21);
}

#[test]
fn finalizing_runs_destructors_once_and_keeps_the_code() {
    let (engine, trail) = (Engine::new().unwrap(), AtomicI64::new(0));
    let bytes = leaving_digit(1, "long f(void) { return trail; }");
    let library =
        engine.library("a").object(&bytes).import("trail", trail.as_ptr() as u64).link_trusted().unwrap();
    (0..2).for_each(|_| library.finalize().unwrap());
    assert_eq!(call(&library, "f"), 1);
    drop(library);
    assert_eq!(trail.load(SeqCst), 1);
}

#[test]
fn exit_handlers_run_at_the_last_release_newest_first() {
    let rest = "int atexit(void (*)(void)), on_exit(void (*)(int, void *), void *);
        static void late(void) { trail = trail * 10 + 4; }
        static void second(int status, void *n) { trail = trail * 10 + (long)n + status; atexit(late); }
        static void first(void) { trail = trail * 10 + 2; }
        long f(void) { return atexit(first) + on_exit(second, (void *)3); }";
    let (engine, trail) = (Engine::new().unwrap(), AtomicI64::new(0));
    let library = engine
        .library("a")
        .object(&leaving_digit(1, rest))
        .import("trail", trail.as_ptr() as u64)
        .link_trusted()
        .unwrap();
    assert_eq!(call(&library, "f"), 0);
    drop(library);
    assert_eq!(trail.load(SeqCst), 3421);
}

#[test]
fn a_pending_thread_local_destructor_keeps_its_library_alive() {
    let source = r#"extern long trail; struct D { long digit; ~D() { trail = trail * 10 + digit; } };
        D global{2}; thread_local D local{1}; extern "C" long f() { return local.digit; }"#;
    let (engine, trail, barrier) = (Engine::new().unwrap(), AtomicI64::new(0), Barrier::new(2));
    let library = engine
        .library("a")
        .object(&object("a.cpp", source, "-O1 -fPIC"))
        .import("trail", trail.as_ptr() as u64)
        .link_trusted()
        .unwrap();
    std::thread::scope(|scope| {
        let thread = scope.spawn(|| {
            assert_eq!(call(&library, "f"), 1);
            library.dispose().unwrap();
            barrier.wait();
            barrier.wait();
        });
        barrier.wait();
        let (while_pending, found) = (trail.load(SeqCst), engine.find("a").is_ok());
        barrier.wait();
        thread.join().unwrap();
        assert_eq!((while_pending, found), (0, true));
    });
    assert_eq!(trail.load(SeqCst), 12);
    assert!(engine.find("a").is_err());
}

#[test]
fn constructors_and_destructors_may_use_the_engine() {
    static ENGINE: LazyLock<Engine> = LazyLock::new(|| Engine::new().unwrap());
    static TRAIL: AtomicI64 = AtomicI64::new(0);
    extern "C" fn reenter(digit: i64) {
        let inner = ENGINE.library("inner").import("n", digit as u64).link_trusted().unwrap();
        let found_here = ENGINE.find("outer").is_ok();
        let found_elsewhere = std::thread::spawn(|| ENGINE.find("outer").is_ok()).join().unwrap();
        let seen = inner.address("n").unwrap() as i64 * 100
            + i64::from(found_here) * 10
            + i64::from(found_elsewhere);
        TRAIL.store(TRAIL.load(SeqCst) * 1000 + seen, SeqCst);
    }
    let source = "void reenter(long);
        __attribute__((constructor)) static void c(void) { reenter(1); }
        __attribute__((destructor)) static void d(void) { reenter(2); }";
    drop(
        ENGINE
            .library("outer")
            .object(&c_object(source))
            .import("reenter", reenter as *const () as u64)
            .link_trusted()
            .unwrap(),
    );
    assert_eq!(TRAIL.load(SeqCst), 110_200);
}

#[test]
fn an_exception_from_a_constructor_or_destructor_is_an_error() {
    let source = r#"#include <exception>
        extern long fail_in, trail;
        struct Early { ~Early() { trail++; } } early;
        struct Late { Late() { if (fail_in == 1) throw 1; } } late;
        __attribute__((destructor)) static void d() { if (fail_in != 3) throw 2; }
        extern "C" long f() { return std::uncaught_exceptions(); }"#;
    let (engine, bytes, trail) =
        (Engine::new().unwrap(), object("a.cpp", source, "-O1 -fPIC -std=c++17"), AtomicI64::new(0));
    let link = |fail_in: &'static i64| {
        let link = engine.library("a").object(&bytes).file("libstdc++.so.6");
        link.import("fail_in", std::ptr::from_ref(fail_in) as u64)
            .import("trail", trail.as_ptr() as u64)
            .link_trusted()
    };
    assert_refused(link(&1), &["a constructor of library 'a' threw"]);
    assert_refused(link(&2).unwrap().dispose(), &["a destructor of library 'a' threw"]);
    assert_eq!(call(&link(&3).unwrap(), "f"), 0);
    assert_eq!(trail.load(SeqCst), 3);
}

#[test]
fn a_long_chain_of_dependencies_unloads_without_recursion() {
    let engine = Engine::new().unwrap();
    let mut last = engine.library("0").link_trusted().unwrap();
    for n in 1..100_000 {
        last = engine.library(&n.to_string()).dependency(&(n - 1).to_string()).link_trusted().unwrap();
    }
    drop(last);
    assert!(engine.find("0").is_err());
}

#[test]
fn the_error_for_a_taken_name_does_not_search_all_of_many_libraries() {
    let engine = Engine::new().unwrap();
    let _base = engine.library("base").link_trusted().unwrap();
    let depend = |n: usize| engine.library(&n.to_string()).dependency("base").link_trusted().unwrap();
    let dependents = Vec::from_iter((0..5_000).map(depend));
    let refusal = |name| engine.library(name).link_trusted().unwrap_err().to_string();
    assert!(refusal("7").ends_with("held by 1 handle"));
    assert!(refusal("base").ends_with("held by 1 handle and one or more dependent libraries"));
    drop(dependents);
    assert!(refusal("base").ends_with("held by 1 handle"));
}

#[test]
fn reused_memory_starts_as_the_object_says() {
    let engine = Engine::new().unwrap();
    for size in [8, 3_000, 40_000, 300_000, 3_000_000] {
        let source = format!(
            "long seeded = 5; char zero[{size}];
             long f(void) {{ long sum = seeded++; for (long i = 0; i < {size}; i++) {{ sum += zero[i]; zero[i] = 1; }} return sum; }}"
        );
        let bytes = c_object(&source);
        (0..3).for_each(|_| {
            assert_eq!(call(&engine.library("a").object(&bytes).link_trusted().unwrap(), "f"), 5)
        });
    }
}

#[test]
fn threads_link_look_up_and_dispose_at_once() {
    let source = "extern long value, live; long f(void) { return value; }
        __attribute__((constructor)) static void c(void) { __sync_fetch_and_add(&live, 1); }
        __attribute__((destructor)) static void d(void) { __sync_fetch_and_sub(&live, 1); }";
    let (engine, bytes, live) = (Engine::new().unwrap(), c_object(source), AtomicI64::new(0));
    let values: Vec<i64> = (0..16).collect();
    std::thread::scope(|scope| {
        for seed in 0..6 {
            let (engine, bytes, live, values) = (&engine, &bytes, &live, &values);
            scope.spawn(move || {
                let (mut random, mut held) = (fastrand::Rng::with_seed(seed), Vec::new());
                for _ in 0..4_000 {
                    let value = &values[random.usize(..values.len())];
                    let name = value.to_string();
                    let link = engine.library(&name).object(bytes).import("live", live.as_ptr() as u64);
                    if let Ok(library) = link
                        .import("value", std::ptr::from_ref(value) as u64)
                        .link_trusted()
                        .or_else(|_| engine.find(&name))
                    {
                        assert_eq!(call(&library, "f"), *value);
                        held.push(library);
                    }
                    if held.len() > 2 {
                        held.swap_remove(random.usize(..held.len()));
                    }
                }
            });
        }
    });
    assert_eq!(live.load(SeqCst), 0);
    assert!(values.iter().all(|value| engine.find(value.to_string()).is_err()));
}

#[test]
fn a_key_that_the_host_deleted_is_not_deleted_again_under_its_next_owner() {
    let source = "#include <pthread.h>
        int host_delete(pthread_key_t); static void d(void *value) {}
        long f(void) {
            pthread_key_t key;
            pthread_key_create(&key, d); host_delete(key); pthread_key_create(&key, 0);
            return key;
        }";
    let (engine, bytes) = (Engine::new().unwrap(), c_object(source));
    let link = engine.library("a").object(&bytes);
    let library = link
        .import("host_delete", libc::pthread_key_delete as *const () as u64)
        .process()
        .link_trusted()
        .unwrap();
    let key = call(&library, "f") as libc::pthread_key_t;
    library.dispose().unwrap();
    // SAFETY: nothing uses the key.
    assert_eq!(unsafe { libc::pthread_key_delete(key) }, 0);
}

#[test]
fn a_thread_may_end_after_the_library_that_has_its_keys_destructor() {
    let source = "#include <pthread.h>\n#include <threads.h>
        extern long trail; static pthread_key_t key, spare; static tss_t modern;
        static void d(void *digit) { trail = trail * 10 + (long)digit; }
        __attribute__((constructor)) static void c(void) {
            pthread_key_create(&key, d); tss_create(&modern, d); pthread_key_create(&spare, d);
        }
        long f(void) { return pthread_setspecific(key, (void *)1) + tss_set(modern, (void *)1); }
        long give_up(void) { return pthread_key_delete(spare); }";
    let (engine, trail) = (Engine::new().unwrap(), AtomicI64::new(0));
    let bytes = c_object(source);
    let link = engine.library("a").object(&bytes);
    let library = link.import("trail", trail.as_ptr() as u64).process().link_trusted().unwrap();
    // The host gets the number of a key that the library has deleted.
    let mut own = 0;
    // SAFETY: the key has no destructor.
    assert_eq!((call(&library, "give_up"), unsafe { libc::pthread_key_create(&mut own, None) }), (0, 0));
    library.finalize().unwrap();
    std::thread::scope(|scope| scope.spawn(|| assert_eq!(call(&library, "f"), 0)).join().unwrap());
    std::thread::spawn(move || assert_eq!(call(&library, "f"), 0)).join().unwrap();
    // SAFETY: the key is the test's own, and has no values.
    assert_eq!((trail.load(SeqCst), unsafe { libc::pthread_key_delete(own) }), (11, 0));
}

#[test]
fn openmps_idle_threads_keep_their_code() {
    let source = "#include <omp.h>\nlong f(void) { long sum = 0;
        #pragma omp parallel reduction(+ : sum) num_threads(2)
        sum += omp_get_thread_num() + 1;
        return sum; }";
    let (engine, bytes) = (Engine::new().unwrap(), object("a.c", source, "-fopenmp"));
    assert_eq!(
        call(&engine.library("a").object(&bytes).file("libgomp.so.1").link_trusted().unwrap(), "f"),
        3
    );
    assert!(std::fs::read_to_string("/proc/self/maps").unwrap().contains("libgomp"));
}

#[test]
fn a_rust_panic_in_a_constructor_is_an_error() {
    extern "C-unwind" fn fail() {
        std::panic::resume_unwind(Box::new(()));
    }
    let bytes = c_object("void fail(void); __attribute__((constructor)) static void c(void) { fail(); }");
    let link = move || {
        Engine::new()?.library("a").object(&bytes).import("fail", fail as *const () as u64).link_trusted()
    };
    assert_refused(std::thread::spawn(link).join().unwrap(), &["a constructor of library 'a' threw"]);
}

#[test]
fn a_library_that_protects_its_pages_leaves_neighbours_and_successors_alone() {
    let guarding = c_object(
        "#include <sys/mman.h>\n#include <unistd.h>
        static const long table[] = {1, 2};
        static long variable = 1;
        static int protect(const volatile void *at, int rights) {
            return mprotect((void *)((long)at & -getpagesize()), getpagesize(), rights);
        }
        long f(void) { return protect(table, PROT_READ) + protect(&variable, PROT_NONE) + 7; }",
    );
    let engine = Engine::new().unwrap();
    let plain = [1, 700, 3000].map(|count| {
        c_object(&format!(
            "long zero[{count}]; const long set[{count}] = {{1}}; long f(void) {{ return ++*zero; }}"
        ))
    });
    let link_plain = |n: usize| engine.library(&n.to_string()).object(&plain[n % 3]).link_trusted().unwrap();
    let neighbour = link_plain(0);
    let guard = engine.library("guard").object(&guarding).process().link_trusted().unwrap();
    assert_eq!([call(&guard, "f"), call(&neighbour, "f")], [7, 1]);
    drop(guard);
    let successors: Vec<_> = (1..300).map(link_plain).collect();
    assert!(successors.iter().all(|library| call(library, "f") == 1));
}

#[test]
fn a_constant_that_a_child_overwrites_keeps_its_value_in_the_parent() {
    let source = "#include <sys/mman.h>\n#include <sys/wait.h>\n#include <unistd.h>
        static const long constant = 1;
        long *volatile address = (long *)&constant;
        long f(void) {
            int status = -1;
            if (mprotect((void *)((long)address & -getpagesize()), 1, PROT_READ | PROT_WRITE | PROT_EXEC)) return -1;
            pid_t child = fork();
            if (child == 0) _exit(*address = 2);
            waitpid(child, &status, 0);
            return *address * 10 + WEXITSTATUS(status);
        }";
    let engine = Engine::new().unwrap();
    assert_eq!(
        call(&engine.library("a").object(&c_object(source)).process().link_trusted().unwrap(), "f"),
        12
    );
}
