//! Thread-local storage across threads, libraries and the host.

mod support;

use std::sync::{Barrier, Mutex, MutexGuard, OnceLock, PoisonError};

use jitcore::{Engine, Library};
use support::{Folder, LinkTrusted, assert_refused, call, have_real_cpu, object, program, stdout_of};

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

/// Whether the variable is at one distance from one of the program's own in two threads.
fn is_static(library: &Library, name: &str) -> bool {
    thread_local!(static OWN: u8 = const { 0 });
    let distance = || library.address(name).unwrap().wrapping_sub(OWN.with(|own| &raw const *own as u64));
    distance() == std::thread::scope(|scope| scope.spawn(distance).join().unwrap())
}

#[test]
fn code_is_rewritten_once_static_tls_is_full_and_unloading_gives_it_back() {
    let (_alone, engine) = (alone(), Engine::new().unwrap());
    let objects = [(40, 8), (8, 64), (70, 32)].map(|(size, align)| {
        let source = format!("__thread char v[{size}] __attribute__((aligned({align}))) = {{7}}; long f(void) {{ return v[0]++; }}");
        object("a.c", &source, "-fPIE")
    });
    let (mut random, mut counts) = (fastrand::Rng::with_seed(4), Vec::new());
    for _ in 0..6 {
        let link = |n: usize| engine.library(&n.to_string()).object(&objects[n % 3]).link_trusted().unwrap();
        let mut live: Vec<_> = (0..60).map(link).collect();
        assert!(live.iter().all(|library| [call(library, "f"), in_new_thread(library)] == [7, 7]));
        counts.push(live.iter().filter(|library| is_static(library, "v")).count());
        random.shuffle(&mut live);
    }
    assert!((6..30).contains(&counts[0]) && counts.iter().all(|&count| count == counts[0]), "{counts:?}");
}

#[test]
fn only_the_sections_that_need_static_tls_take_it() {
    let (_alone, engine) = (alone(), Engine::new().unwrap());
    let pic = "__thread long big[1024] = {3}, blank; long *in_pic(void) { return &big[blank]; }";
    let pie = "__thread long small = 4, zero; long *in_pic(void);
        long f(void) { return ++*in_pic() * 100 + ++small * 10 + ++zero; }";
    let [pic, pie] =
        [(pic, "-O2 -fPIC"), (pie, "-O2 -fPIE")].map(|(source, flags)| object("a.c", source, flags));
    let owner = engine.library("owner").object(&pic).object(&pie).link_trusted().unwrap();
    assert_eq!(
        ["big", "blank", "small", "zero"].map(|name| is_static(&owner, name)),
        [false, false, true, true]
    );
    assert_eq!([call(&owner, "f"), call(&owner, "f"), in_new_thread(&owner)], [451, 562, 451]);

    let source = "extern __thread long big[], small, zero;
        long f(void) { return (long)big; } long g(void) { return (long)&small; } long h(void) { return (long)&zero; }";
    for model in MODELS.map(|model| model.replace("local-dynamic", "global-dynamic")) {
        let user = object("a.c", source, &model);
        let user = engine.library("user").object(&user).dependency("owner").link_trusted().unwrap();
        let looked_up = ["big", "small", "zero"].map(|name| owner.address(name).unwrap() as i64);
        assert_eq!(["f", "g", "h"].map(|name| call(&user, name)), looked_up, "{model}");
    }
}

#[test]
fn an_import_does_not_replace_tls_get_addr() {
    let (_alone, engine) = (alone(), Engine::new().unwrap());
    let model = if cfg!(target_arch = "x86_64") { MODELS[3] } else { MODELS[4] };
    let bytes = object("a.c", "__thread long v = 7; long f(void) { return v; }", model);
    let glibcs = jitcore_platform::tls::get_addr().unwrap() as usize as u64;
    let library = engine.library("a").object(&bytes).import("__tls_get_addr", glibcs).link_trusted().unwrap();
    assert_eq!(call(&library, "f"), 7);
}

/// Runs a check of `tests/c/thread_locals.c` in every model, on a variable of `words` words.
fn check_in_host(folder: &Folder, check: &str, words: usize) {
    let source = format!(
        "__thread long v[{words}] = {{42}}; long entry(void) {{ return v[0]++; }} void *where(void) {{ return v; }}"
    );
    let objects = (0..).zip(MODELS).map(|(n, model)| folder.compile(&format!("{n}.c"), &source, model));
    let mut host = program(folder.host("tests/c/thread_locals.c", ""));
    stdout_of(host.current_dir(folder.path("")).arg(check).args(objects));
}

/// A folder with shared libraries that take these amounts of static TLS.
fn with_static_users(sizes: &str) -> Folder {
    let folder = Folder::new();
    folder.write("static.c", "static __thread char v[SIZE]; char *f(void) { return v; }");
    folder.shell(&format!(
        "for n in {sizes}; do cc -shared -fPIC -ftls-model=initial-exec -DSIZE=${{n%-*}} static.c -o static-$n.so; done"
    ));
    folder
}

#[test]
fn thousands_of_libraries_need_few_mappings_and_leave_the_host_static_tls() {
    check_in_host(&with_static_users("512"), "many", 1);
}

#[test]
fn every_model_works_in_a_host_that_has_used_up_static_tls() {
    check_in_host(&with_static_users("2048 1024 512 256 128 64 32 16 8 16-more"), "crowded", 1);
}

#[test]
fn a_first_access_may_come_in_a_signal_handler() {
    check_in_host(&Folder::new(), "signals", 1);
}

#[test]
fn thread_exit_and_disposal_free_blocks() {
    check_in_host(&Folder::new(), "freeing", 10_000);
}

#[test]
fn a_child_keeps_its_values_and_makes_new_blocks() {
    // The emulator's own locks are not safe across a fork among threads.
    if have_real_cpu() {
        check_in_host(&Folder::new(), "forks", 10_000);
    }
}

#[test]
fn conservative_collectors_are_shown_the_blocks() {
    check_in_host(&Folder::new(), "roots", 1000);
}

#[test]
fn a_static_block_is_used_again_with_fresh_values() {
    let folder = Folder::new();
    let objects = [(42, 8), (43, 2), (44, 4)].map(|(first, words)| {
        let source = format!(
            "__thread long v = {first}, zeroes[{words}]; long entry(void) {{ return v++ + zeroes[0]++ + zeroes[1]++; }}"
        );
        folder.compile(&format!("{first}.c"), &source, "-fPIE")
    });
    stdout_of(program(folder.host("tests/c/thread_locals.c", "")).arg("replace").args(objects));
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

#[cfg(target_arch = "x86_64")]
#[test]
fn a_rewritten_access_keeps_the_flags() {
    // The alignment rules out static TLS. Every setting of the six flags goes through an access to each kind of register.
    let source = ".globl f
        f: mov $0x8d5, %edi; xor %r8d, %r8d
        1: push %rdi; popf; mov v@gottpoff(%rip), %rax; mov %fs:v@tpoff, %rdx; pushf; pop %rcx
        add %fs:(%rax), %rdx; and $0x8d5, %ecx; cmp %ecx, %edi; jne 2f; add %rdx, %r8
        sub $1, %edi; jb 2f; and $0x8d5, %edi; jmp 1b
        2: mov %r8, %rax; ret
        .section .tdata, \"awT\"; .balign 256; v: .quad 21\n";
    let (_alone, engine) = (alone(), Engine::new().unwrap());
    let library = engine.library("a").object(&object("a.s", source, "")).link_trusted().unwrap();
    assert_eq!([call(&library, "f"), in_new_thread(&library)], [64 * 42; 2]);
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
