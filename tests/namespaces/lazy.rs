//! Lazy calls and redefinition.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Barrier};

use jitcore::namespace::{Definition, Module, Namespace, Options};
use jitcore::{Engine, LazyCall};

use crate::support::{LinkTrusted, assert_refused, c_object, object};
use crate::{add, c, call, call_at, namespace, notes, supplied, try_add, usual};

fn lazy_names(target: &Namespace, names: &[&str]) -> Module {
    Module::lazy(target, names.iter().map(|name| (Definition::function(name), name.as_bytes().into())))
        .unwrap()
}

#[test]
fn the_first_call_keeps_its_arguments_and_errno() {
    #[cfg(target_arch = "x86_64")]
    let (bytes, flags) = match () {
        () if is_x86_feature_detected!("avx512f") => (64, "-mavx512f"),
        () if is_x86_feature_detected!("avx") => (32, "-mavx"),
        () => (16, ""),
    };
    #[cfg(target_arch = "aarch64")]
    let (bytes, flags) = (16, "");
    let compile = |source: &str| {
        let shared = format!(
            "#include <errno.h>\n#include <stdarg.h>
            typedef long V __attribute__((vector_size({bytes}))); enum {{ LANES = {bytes} / 8 }};
            struct Big {{ long a[5]; }}; struct Big many(long, ...); V wide(V, V, V, V, V, V, V, V);\n"
        );
        object("a.c", &(shared + source), &format!("-O1 -fPIC {flags}"))
    };
    let many = "struct Big many(long sum, ...) { va_list v; va_start(v, sum);
        for (int i = 0; i < 10; i++) { sum = 3 * sum + va_arg(v, long); sum = 3 * sum + va_arg(v, double); }
        return (struct Big){{sum, errno}}; }";
    let wide = "V wide(V a, V b, V c, V d, V e, V f, V g, V h) { return a + 2*b + 3*c + 4*d + 5*e + 6*f + 7*g + 8*h; }";
    let caller = "long entry(void) { errno = 77;
        struct Big big = many(1, 2L, 3., 4L, 5., 6L, 7., 8L, 9., 10L, 11., 12L, 13., 14L, 15., 16L, 17., 18L, 19., 20L, 21.);
        V v; for (int i = 0; i < LANES; i++) v[i] = i + 1;
        v = wide(v, v + 1, v + 2, v + 3, v + 4, v + 5, v + 6, v + 7);
        long sum = big.a[0] + big.a[1]; for (int i = 0; i < LANES; i++) sum = 3 * sum + v[i];
        return sum; }";
    let (bodies, caller) = ([("many", compile(many)), ("wide", compile(wide))], compile(caller));
    let (target, eager) = (usual(Options::default()), usual(Options::default()));
    let spoil = "#include <errno.h>\ntypedef long V __attribute__((vector_size(16)));
        __attribute__((noipa)) static void take(V a, V b, V c, V d, V e, V f, V g, V h) {}
        long spoil(void) { V z = {0}; take(z, z, z, z, z, z, z, z); return errno = 1; }";
    add(&eager, Module::object(object("a.c", spoil, &format!("-O1 -fPIC {flags}"))));
    let spoil = eager.lookup("spoil").unwrap().address;
    for (name, body) in bodies {
        add(&eager, Module::object(body.clone()));
        add(&target, supplied(name, body, move || _ = call_at(spoil)));
    }
    let space = usual(Options::default());
    add(&space, lazy_names(&target, &["many", "wide"]));
    add(&space, Module::object(caller.clone()));
    add(&eager, Module::object(caller));
    assert_eq!([call(&space, "entry"), call(&space, "entry")], [call(&eager, "entry"); 2]);
}

#[test]
fn other_threads_wait_for_the_compilation_and_the_constructors() {
    const THREADS: usize = 6;
    let (space, compilations, calling) =
        (usual(Options::default()), Arc::new(AtomicUsize::new(0)), Barrier::new(THREADS));
    let source = "int usleep(unsigned); static long ready; long f(void) { return ready; }
        __attribute__((constructor)) static void c(void) { usleep(20000); ready++; }";
    let counted = compilations.clone();
    let slowly = move || {
        counted.fetch_add(1, SeqCst);
        std::thread::sleep(std::time::Duration::from_millis(20));
    };
    add(&space, supplied("f", c_object(source), slowly));
    let address = space.lookup_lazy("f").unwrap().address;
    assert_eq!(compilations.load(SeqCst), 0);
    std::thread::scope(|scope| {
        for _ in 0..THREADS {
            scope.spawn(|| assert_eq!((calling.wait(), call_at(address)).1, 1));
        }
    });
    assert_eq!((compilations.load(SeqCst), space.lookup_lazy("f").unwrap().address), (1, address));
}

#[test]
fn a_failure_goes_to_the_handler_and_the_next_call_tries_again() {
    let space = usual(Options::default());
    let group = add(&space, c("long g(void); long f(void) { return g(); } long variable = 1;"));
    let lazy = space.lookup_lazy("f").unwrap();
    assert_eq!(call_at(lazy.address), -1);
    assert!(notes().starts_with("f: undefined symbol:\n  g, used by f in a module of 'main'"));
    add(&space, c("long g(void) { return 4; }"));
    assert_eq!(call_at(lazy.address), 4);
    assert_refused(space.lookup_lazy("variable"), &["'variable' is not a function"]);
    assert_refused(space.lookup_lazy("h"), &["does not define 'h'"]);
    space.remove(group).unwrap();
    assert_eq!((call_at(lazy.address), notes()), (-1, "f: namespace 'main' does not define 'f'".into()));
    add(&space, c("long f(void) { return 5; }"));
    assert_eq!(call_at(lazy.address), 5);
    drop(space);
    assert_eq!((call_at(lazy.address), notes()), (-1, "f: the namespace of 'f' no longer exists".into()));

    let plain = namespace(Options::default());
    add(&plain, c("long f(void) { return 5; }"));
    assert_refused(plain.lookup_lazy("f"), &["need a failure handler"]);
    assert_refused(
        Namespace::new(Engine::new().unwrap().into(), Options::default().redefinable()),
        &["handler"],
    );
}

#[test]
fn a_bare_lazy_call_asks_until_it_is_answered() {
    extern "C" fn nine() -> i64 {
        9
    }
    let asked = Arc::new(AtomicUsize::new(0));
    let counted = asked.clone();
    let lazy =
        LazyCall::new(
            move || if counted.fetch_add(1, SeqCst) == 0 { Err(0) } else { Ok(nine as *const () as u64) },
        );
    let lazy = lazy.unwrap();
    assert_eq!(([(); 4].map(|()| call_at(lazy.address())), asked.load(SeqCst)), ([0, 9, 9, 9], 2));
    drop(lazy);
    assert_eq!(Arc::strong_count(&asked), 1);
}

#[test]
fn existing_callers_reach_a_redefined_function() {
    let space = usual(Options::default().redefinable());
    let first =
        "long f(void) { return 1; } long beside(void) { return 10 * f(); } long (*pointer)(void) = f;";
    add(&space, c(first));
    add(
        &space,
        c("long f(void), beside(void); extern long (*pointer)(void);
        long all(void) { return pointer == f ? f() + beside() + 100 * pointer() : 0; }"),
    );
    let (all, f) = (space.lookup("all").unwrap().address, space.lookup("f").unwrap().address);
    assert_eq!((call_at(all), call_at(f)), (111, 1));
    let second = add(&space, c("long f(void) { return 2; }"));
    assert_eq!((call_at(all), call_at(f), space.lookup("f").unwrap().address), (222, 2, f));
    let third = add(&space, c("long nowhere(void); long f(void) { return nowhere(); }"));
    assert_eq!((call_at(f), notes().contains("nowhere")), (-1, true));
    space.remove(third).unwrap();
    assert_eq!(call_at(all), 222);
    space.remove(second).unwrap();
    assert_eq!(call_at(all), 111);
    assert_refused(
        try_add(&space, c("long (*pointer)(void) = 0;")),
        &["duplicate definition of symbol 'pointer'"],
    );
    assert_refused(try_add(&space, c("long f = 1;")), &["duplicate definition of symbol 'f'"]);
}

#[test]
fn redefinable_modules_that_call_each_other_are_freed_and_their_destructors_can_call() {
    let space = usual(Options::default().redefinable());
    let half = |own: &str, other: &str| {
        c(&format!(
            "long {other}(long); long {own}(long n) {{ return n ? {other}(n - 1) : '{own}'; }}
            __attribute__((destructor)) static void end(void) {{ char text[] = {{{own}(2), 0}}; note(text); }}"
        ))
    };
    let group = add(&space, half("a", "b"));
    add(&space, half("b", "a").in_group(group));
    add(&space, c("long a(long); long entry(void) { return a(3); }"));
    assert_eq!(call(&space, "entry"), 'b' as i64);
    space.remove(group).unwrap();
    assert_eq!(notes(), "b a");
    assert_eq!((call(&space, "entry"), notes()), (-1, "a: namespace 'main' does not define 'a'".into()));
    add(&space, c("long a(long n) { return n; }"));
    assert_eq!(call(&space, "entry"), 3);
}

#[test]
fn exceptions_pass_through_stubs_and_leave_a_substitute() {
    let (engine, space) = (Engine::new().unwrap(), usual(Options::default().redefinable()));
    let runtime = engine.library("c++").file("libstdc++.so.6").link_trusted().unwrap();
    space.link_against(&runtime);
    let cxx =
        |source: &str| Module::object(object("a.cpp", &format!("extern \"C\" {{ {source} }}"), "-O1 -fPIC"));
    add(&space, cxx("long f(); long entry() { try { return f(); } catch (long n) { return n; } }"));
    add(&space, cxx("long f() { throw 1L; }"));
    assert_eq!(call(&space, "entry"), 1);
    add(&space, cxx("long f() { throw 2L; }"));
    assert_eq!(call(&space, "entry"), 2);

    let thrower = space.lookup("f").unwrap().address;
    let other = namespace(Options::default().on_failure(move |_, _| Some(thrower)));
    other.link_against(&runtime);
    add(&other, cxx("long g(); long entry() { try { return g(); } catch (long n) { return 10 * n; } }"));
    add(&other, Module::lazy(&other, [(Definition::function("g"), (*b"absent").into())]).unwrap());
    assert_eq!(call(&other, "entry"), 20);
}

#[test]
fn only_the_host_replaces_an_allocator_where_functions_may_be_redefined() {
    let space = usual(Options::default().redefinable());
    let new = object("a.cpp", "void *operator new(unsigned long) { static char room[99]; return room; }", "");
    assert_refused(try_add(&space, Module::object(new)), &["operator new", "redefinition"]);
    assert_refused(try_add(&space, c("void free(void *block) {}")), &["'free'", "redefinition"]);
    add(&space, Module::addresses([(Definition::function("malloc"), libc::malloc as *const () as u64)]));
    add(
        &space,
        c("void *malloc(unsigned long); long entry(void) { void *volatile p = malloc(1); return !!p; }"),
    );
    assert_eq!(call(&space, "entry"), 1);
}
