//! Thread-local storage across threads, libraries and the host.

mod support;

use std::sync::{Barrier, Mutex, MutexGuard, OnceLock, PoisonError};

use jitcore::{Engine, Library};
use support::{Folder, LinkTrusted, assert_refused, call, object};

const MODELS: [&str; 5] = [
    "-fPIE",
    "-fPIC -ftls-model=initial-exec",
    "-fPIC -ftls-model=local-dynamic",
    "-fPIC",
    if cfg!(target_arch = "x86_64") { "-fPIC -mtls-dialect=gnu2" } else { "-fPIC -mtls-dialect=trad" },
];

/// The tests share the process's small static area.
fn alone() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

fn in_new_thread(library: &Library) -> i64 {
    std::thread::scope(|scope| scope.spawn(|| call(library, "f")).join().unwrap())
}

#[test]
fn old_and_new_threads_start_fresh_in_each_library() {
    let (_alone, engine) = (alone(), Engine::new().unwrap());
    for (seed, model) in (1..).zip(MODELS.iter().cycle().take(10)) {
        let source =
            format!("__thread long seeded = {seed}, zero; long f(void) {{ return seeded++ * 10 + zero++; }}");
        let (library, barrier) = (OnceLock::new(), Barrier::new(2));
        let twice = || [0; 2].map(|_| call(library.get().unwrap(), "f"));
        std::thread::scope(|scope| {
            let older = scope.spawn(|| {
                barrier.wait();
                twice()
            });
            let linked = engine.library("a").object(&object("a.c", &source, model)).link_trusted();
            linked.map(|linked| library.set(linked)).ok();
            barrier.wait();
            for seen in [twice(), older.join().unwrap(), scope.spawn(twice).join().unwrap()] {
                assert_eq!(seen, [seed * 10, seed * 10 + 11], "{model}");
            }
        });
    }
}

#[test]
fn libraries_share_variables_in_every_pair_of_models() {
    let (_alone, engine, folder) = (alone(), Engine::new().unwrap(), Folder::new());
    let owner_source = "__thread long pad = 1, shared = 5; long f(void) { return shared += 10; }";
    let users = MODELS.map(|model| {
        object(
            "a.c",
            "extern __thread long shared; long f(void) { return shared *= 2; }",
            &model.replace("local-dynamic", "global-dynamic"),
        )
    });
    for model in MODELS {
        let owner = object("a.c", owner_source, model);
        for user in &users {
            let owner = engine.library("owner").object(&owner).link_trusted().unwrap();
            assert_eq!(call(&owner, "f"), 15);
            let user = engine.library("user").object(user).dependency("owner").link_trusted().unwrap();
            assert_eq!([call(&user, "f"), call(&owner, "f"), in_new_thread(&user)], [30, 40, 10], "{model}");
        }
    }
    folder.write("owner.c", owner_source);
    folder.shell("cc -shared -fPIC owner.c -o owner.so");
    for user in &users {
        let user = engine.library("user").object(user).file(&folder.path("owner.so")).link_trusted().unwrap();
        assert_eq!([call(&user, "f"), call(&user, "f"), in_new_thread(&user)], [10, 20, 10]);
    }
}

#[test]
fn the_c_librarys_variables_are_shared() {
    let (_alone, engine) = (alone(), Engine::new().unwrap());
    let source =
        "extern __thread int errno; int close(int); long f(void) { errno = 0; close(-1); return errno; }";
    for model in ["-fPIE", "-fPIC", MODELS[4]] {
        let library =
            engine.library("a").object(&object("a.c", source, model)).process().link_trusted().unwrap();
        assert_eq!([call(&library, "f"), in_new_thread(&library)], [libc::EBADF.into(); 2]);
    }
}

#[test]
fn large_alignments_hold_in_every_model() {
    let (_alone, engine) = (alone(), Engine::new().unwrap());
    for (model, align) in MODELS.iter().flat_map(|model| [64, 256, 8192].map(|align| (model, align))) {
        let source = format!(
            "__thread char odd = 1, wide[9] __attribute__((aligned({align}))) = {{2}}; __thread int many[4] = {{3, 4}};
             volatile long one = 1;
             long f(void) {{ char *volatile p = wide; many[one] += odd; return (long)p % {align} * 100 + *p * 10 + many[1]; }}"
        );
        for level in ["-O0", "-O2"] {
            let library = engine
                .library("a")
                .object(&object("a.c", &source, &format!("{level} {model}")))
                .link_trusted()
                .unwrap();
            assert_eq!(
                [call(&library, "f"), call(&library, "f"), in_new_thread(&library)],
                [25, 26, 25],
                "{model} {align}"
            );
        }
    }
}

#[test]
fn a_threads_first_access_keeps_every_register() {
    let (_alone, engine) = (alone(), Engine::new().unwrap());
    let source = "__thread char big[100000] __attribute__((aligned(128))) = {1}; volatile double x = 1.5, y = 2.5;
        __attribute__((noipa)) double mix(double a, double b, long c, long d, long e, long f, long g, long h) {
            big[5]++;
            return a * b + big[0] + c + d + e + f + g + h;
        }
        long f(void) { return mix(x, y, 1, 2, 3, 4, 5, 6) * 100; }";
    for model in MODELS {
        let library = engine
            .library("a")
            .object(&object("a.c", source, &format!("-O2 {model}")))
            .link_trusted()
            .unwrap();
        assert_eq!([call(&library, "f"), call(&library, "f"), in_new_thread(&library)], [2575; 3], "{model}");
    }
}

#[test]
fn running_out_of_static_tls_is_an_error_and_unloading_gives_it_back() {
    let (_alone, engine) = (alone(), Engine::new().unwrap());
    let objects = [(40, 8), (8, 64), (70, 32)].map(|(size, align)| {
        let source = format!("__thread char v[{size}] __attribute__((aligned({align}))) = {{7}}; long f(void) {{ return v[0]++; }}");
        object("a.c", &source, "-fPIE")
    });
    let (mut random, mut counts) = (fastrand::Rng::with_seed(4), Vec::new());
    for _ in 0..6 {
        let mut live = Vec::new();
        let refusal = loop {
            match engine.library(&live.len().to_string()).object(&objects[live.len() % 3]).link_trusted() {
                Ok(library) if live.len() < 1000 => live.push(library),
                outcome => break outcome,
            }
        };
        assert_refused(refusal, &["static TLS", "-fPIC"]);
        assert!(live.iter().all(|library| [call(library, "f"), in_new_thread(library)] == [7, 7]));
        counts.push(live.len());
        random.shuffle(&mut live);
    }
    assert!(counts[0] > 5 && counts.iter().all(|&count| count == counts[0]), "{counts:?}");
}

#[test]
fn replacing_a_library_while_its_successor_lives_never_runs_out() {
    let (_alone, engine) = (alone(), Engine::new().unwrap());
    let bytes = object("a.c", "__thread long v[8] = {7}; long f(void) { return v[0]++; }", "-fPIE");
    let mut current = engine.library("start").link_trusted().unwrap();
    for n in 0..300 {
        current = engine.library(&n.to_string()).object(&bytes).link_trusted().unwrap();
        assert_eq!([call(&current, "f"), call(&current, "f"), in_new_thread(&current)], [7, 8, 7]);
    }
    drop(current);
}

#[test]
fn a_mismatch_between_thread_local_and_ordinary_is_refused() {
    let (_alone, engine) = (alone(), Engine::new().unwrap());
    let compile = |source| object("a.c", source, "-fPIC");
    for (definition, user, fragment) in [
        ("__thread long v;", "extern long v; long f(void) { return v; }", "used as an ordinary symbol"),
        ("long v;", "extern __thread long v; long f(void) { return v; }", "not defined so"),
    ] {
        assert_refused(
            engine.library("a").object(&compile(definition)).object(&compile(user)).link_trusted(),
            &["f in", "'v'", fragment],
        );
    }
}

#[cfg(target_arch = "aarch64")]
#[test]
fn a_rewritten_access_keeps_scalable_vectors_and_predicates() {
    if !std::arch::is_aarch64_feature_detected!("sve") {
        return support::skip("SVE");
    }
    // The alignment rules out static TLS. The result counts the lanes that changed.
    let source = ".arch armv8-a+sve; .globl f
        f: mov z0.b, 7; ptrue p0.b; ptrue p1.b
        mrs x1, tpidr_el0; add x1, x1, :tprel_hi12:v, lsl 12; add x1, x1, :tprel_lo12_nc:v; ldr x1, [x1]
        cmpeq p2.b, p0/z, z0.b, 7; cntp x0, p1, p2.b; decb x0; add x0, x0, x1; ret
        .section .tdata, \"awT\"; .balign 256; v: .quad 42; .zero 56\n";
    let (_alone, engine) = (alone(), Engine::new().unwrap());
    let library = engine.library("a").object(&object("a.s", source, "")).link_trusted().unwrap();
    assert_eq!([call(&library, "f"), in_new_thread(&library)], [42; 2]);
}
