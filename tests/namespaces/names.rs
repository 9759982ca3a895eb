//! What a name means as modules come and go.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use jitcore::namespace::{Content, Definition, Module, Namespace, Options};
use jitcore::{Engine, ErrorKind};

use crate::support::{Folder, LinkTrusted, assert_refused, c_object, have, object};
use crate::{Template, add, c, call, call_at, namespace, notes, supplied, try_add, usual};

#[test]
fn forward_references_and_mutual_recursion_work_and_a_missing_name_can_be_added() {
    let space = usual(Options::default());
    add(&space, c("long even(long); long entry(void) { return even(10) + 2 * even(7); }"));
    add(&space, c("long odd(long); long even(long n) { return n ? odd(n - 1) : 1; }").labelled("even.o"));
    assert_refused(space.lookup("entry"), &["odd, used by even in even.o"]);
    assert_refused(space.lookup("odd"), &["namespace 'main' does not define 'odd'"]);
    add(&space, c("long even(long); long odd(long n) { return n ? even(n - 1) : 0; }"));
    assert_eq!(call(&space, "entry"), 1);
}

#[test]
fn only_what_is_needed_is_supplied_and_only_once() {
    let (space, count) = (usual(Options::default()), Arc::new(AtomicUsize::new(0)));
    let sources =
        [("a", "long b(void); long a(void) { return b() + 1; }"), ("b", "long b(void) { return 1; }")];
    for (bit, (name, source)) in sources.into_iter().chain([("c", "long c(void) { return 7; }")]).enumerate()
    {
        let count = count.clone();
        add(&space, supplied(name, c_object(source), move || _ = count.fetch_add(1 << (4 * bit), Relaxed)));
    }
    add(&space, c("long nowhere(void); long broken(void) { return nowhere(); }"));
    assert_eq!(count.load(Relaxed), 0);
    assert_eq!((call(&space, "a"), call(&space, "b"), call(&space, "a")), (2, 1, 2));
    assert_eq!(count.load(Relaxed), 0x011);
}

#[test]
fn a_supplier_may_fail_omit_weak_names_and_give_addresses() {
    let (space, tries) = (usual(Options::default()), AtomicUsize::new(0));
    let weak = Definition { is_weak: true, ..Definition::function("dropped") };
    let content =
        c_object("long dropped(void); long extra(void) { return 1; } long f(void) { return dropped(); }");
    let supply = move || match tries.fetch_add(1, Relaxed) {
        0 => Err(ErrorKind::Host("not yet".into()).into()),
        1 => Ok(Content::Addresses(Vec::new())),
        _ => Ok(Content::Object(content.clone())),
    };
    add(&space, Module::supplied(vec![Definition::function("f"), weak], supply));
    add(&space, c("__attribute__((weak)) long dropped(void) { return 5; } long extra(void) { return 2; }"));
    assert_refused(space.lookup("f"), &["not yet"]);
    assert_refused(space.lookup("f"), &["does not define 'f', as it declared"]);
    assert_eq!((call(&space, "f"), call(&space, "extra")), (5, 2));

    let addresses = || Ok(Content::Addresses(vec![((*b"number").into(), 1234)]));
    add(&space, Module::supplied(vec![Definition::data("number")], addresses));
    add(&space, c("extern char number[]; long get(void) { return (long)number; }"));
    assert_eq!(call(&space, "get"), 1234);

    let weak_space = space.downgrade();
    let itself = move || weak_space.upgrade().unwrap().lookup("itself").map(|_| unreachable!());
    add(&space, Module::supplied(vec![Definition::data("itself")], itself));
    assert_refused(space.lookup("itself"), &["needed in order to supply it"]);
}

#[test]
fn ir_and_assembly_are_modules() {
    if !have(&["llc-22"]) {
        return;
    }
    let space = usual(Options::default());
    add(
        &space,
        Module::ir("@seed = external global i64\ndefine i64 @f() {\n%v = load i64, ptr @seed\nret i64 %v }"),
    );
    add(&space, Module::assembly(".data\n.globl seed\n.balign 8\nseed: .quad 42\n"));
    add(&space, Module::ir("define linkonce_odr i64 @g() { ret i64 1 }\n@h = alias i64 (), ptr @g\n"));
    add(
        &space,
        Module::ir("define linkonce_odr i64 @g() { ret i64 2 }\ndefine internal i64 @f() { ret i64 3 }"),
    );
    assert_eq!(
        (call(&space, "f"), call(&space, "g"), call_at(space.lookup_lazy("h").unwrap().address)),
        (42, 1, 1)
    );
    assert_refused(
        try_add(&space, Module::ir("define i64 @bad() { ret i32 1 }").labelled("bad.ll")),
        &["bad.ll:1"],
    );
    assert!(!space.contains("bad"));
}

#[test]
fn a_refused_module_changes_nothing() {
    let space = usual(Options::default());
    add(
        &space,
        c("long f(void) { return 1; } __attribute__((weak)) long w(void) { return 1; }").labelled("one.o"),
    );
    let second = c("long a; long w(void) { return 2; } long f(void) { return 2; } long z;").labelled("two.o");
    assert_refused(try_add(&space, second), &["duplicate definition of symbol 'f': in one.o and in two.o"]);
    assert_eq!((space.contains("a"), space.contains("z"), call(&space, "w")), (false, false, 1));
    // It is in use now.
    assert_refused(try_add(&space, c("long w(void) { return 2; }")), &["duplicate definition of symbol 'w'"]);
    let twice = Module::addresses([(Definition::data("x"), 1), (Definition::data("x"), 2)]);
    assert_refused(try_add(&space, twice), &["duplicate definition of symbol 'x'"]);
    assert_refused(try_add(&space, Module::object(*b"junk")), &["not recognized"]);
    assert_refused(try_add(&space, Module::object(*b"!<arch>\n")), &["link the namespace against it"]);
    assert_refused(space.remove(jitcore::namespace::Group(99.try_into().unwrap())), &["not a group"]);
    assert!(!space.contains("x"));
}

#[test]
fn the_first_weak_or_common_definition_is_the_only_one() {
    for visibility in ["default", "hidden"] {
        let space = usual(Options::default());
        let unit = |n| {
            c(&format!(
                "#define WEAK __attribute__((weak, visibility(\"{visibility}\")))
                long common; WEAK long variable = {n}; WEAK __thread long local = {n}; WEAK long f(void) {{ return {n}; }}
                long step{n}(void) {{ return ++common * 1000 + ++variable * 100 + ++local * 10 + f(); }}"
            ))
        };
        let groups = [1, 2, 3, 4].map(|n| add(&space, unit(n)));
        assert_eq!((call(&space, "step3"), call(&space, "step1")), (1221, 2331));
        // The third still uses the first's instances, so the second must too.
        space.remove(groups[0]).unwrap();
        assert_eq!((call(&space, "step2"), call(&space, "f")), (3441, 1));
        groups[1..3].iter().for_each(|&group| space.remove(group).unwrap());
        assert_eq!(call(&space, "step4"), 1554);
    }
    let space = usual(Options::default());
    add(
        &space,
        c("__attribute__((weak)) long f(void) { return 1; } long g(void) { return f(); } long small;"),
    );
    add(&space, c("long f(void) { return 2; }"));
    add(&space, c("long small[9]; long h(void) { return small[8]; }"));
    assert_eq!(call(&space, "g"), 2);
    assert_refused(space.lookup("h"), &["'small'", "has 8 bytes and not 72"]);
}

#[test]
fn a_weak_reference_sees_other_modules_and_is_otherwise_null() {
    let space = usual(Options::default());
    let source = "#define HIDDEN __attribute__((weak, visibility(\"hidden\")))
        __attribute__((weak)) long a(void), absent(void); HIDDEN long b(void), getpid(void);
        long f(void) { return (a ? a() : 0) + (b ? b() : 0) + (absent ? 100 : 0) + (getpid ? 1000 : 0); }";
    add(&space, c(source));
    add(&space, c("long a(void) { return 1; } long b(void) { return 10; }"));
    assert_eq!(call(&space, "f"), 11);
}

#[test]
fn dependencies_may_be_only_so_deep() {
    let engine = Arc::new(Engine::new().unwrap());
    let above = |below: Namespace| Namespace::new(engine.clone(), Options::default().dependency(&below));
    let deepest = (0..64).try_fold(namespace(Options::default()), |below, _| above(below)).unwrap();
    assert_refused(above(deepest), &["is 65, past the limit of 64"]);
}

#[test]
fn thread_locals_work_across_modules_in_every_model() {
    for flags in ["-fPIC", "-fPIE", "-fPIC -ftls-model=initial-exec"] {
        let space = usual(Options::default());
        let user = "extern __thread long local; long step(void) { return ++local; }";
        add(&space, Module::object(object("a.c", user, flags)));
        add(&space, Module::object(object("a.c", "__thread long local = 10;", flags)));
        assert_eq!((call(&space, "step"), call(&space, "step")), (11, 12));
        assert_eq!(std::thread::scope(|scope| scope.spawn(|| call(&space, "step")).join().unwrap()), 11);
        // SAFETY: it is this thread's variable.
        assert_eq!(unsafe { *(space.lookup("local").unwrap().address as *const i64) }, 12);
    }
}

#[test]
fn the_hosts_names_come_before_the_processs_and_libms() {
    extern "C" fn own_sine(_: f64) -> f64 {
        5.0
    }
    extern "C" fn own_id() -> i32 {
        30
    }
    let source = "double sin(double); int getpid(void); long later(void); int atexit(void (*)(void));
        static void end(void) { note(\"end\"); }
        long f(void) { volatile double x = 0; atexit(end); return sin(x) + getpid() + later(); }";
    let space = usual(Options::default());
    let group = add(&space, c(source));
    add(&space, Module::addresses([(Definition::function("getpid"), own_id as *const () as u64)]));
    space.add_generator(|space, name, _| match name {
        b"sin" => Ok(Some(own_sine as *const () as u64)),
        b"later" => try_add(space, c("long later(void) { return 200; }")).map(|_| None),
        b"__stack_chk_fail" | b"__stack_chk_guard" => Ok(None),
        _ => Err(ErrorKind::Host(format!("asked for {}", name.escape_ascii())).into()),
    });
    assert_eq!((call(&space, "f"), space.contains("sin"), space.contains("later")), (235, false, true));
    space.remove(group).unwrap();
    assert_eq!(notes(), "end");
    assert_refused(space.lookup("other"), &["asked for other"]);

    let closed = namespace(Options::default());
    add(&closed, c("int getpid(void); long f(void) { return getpid(); }"));
    assert_refused(closed.lookup("f"), &["getpid"]);
}

#[test]
fn dependencies_are_searched_in_order_as_shared_libraries_are() {
    let base = usual(Options::default());
    add(&base, c("long deep(void) { return 1; } __attribute__((weak)) long shared = 1;"));
    let [first, second] = [(); 2].map(|()| namespace(Options::default().dependency(&base)));
    add(
        &first,
        c(
            "long both(void) { return 10; } __attribute__((visibility(\"hidden\"))) long hid(void) { return 0; }",
        ),
    );
    add(
        &second,
        c("long deep(void); long both(void) { return 20; } long hid(void) { return 200 + deep(); }"),
    );
    let top = namespace(Options::default().dependency(&first).dependency(&second));
    drop((first, second));
    let source = "long both(void), hid(void); __attribute__((weak)) long shared = 2;
        long f(void) { return both() + hid() + 1000 * shared; }";
    add(&top, c(source));
    add(&top, c("long deep(void); long g(void) { return deep(); }"));
    assert_eq!(call(&top, "f"), 1211);
    assert_eq!(top.lookup("shared").unwrap().address, base.lookup("shared").unwrap().address);
    assert_refused(top.lookup("g"), &["deep"]);
    assert_refused(top.lookup("both"), &["does not define"]);
}

#[test]
fn a_namespace_links_against_libraries_and_shared_libraries() {
    let (folder, engine, space) = (Folder::new(), Engine::new().unwrap(), namespace(Options::default()));
    folder.write("s.c", "long from_shared(void) { return 40; }");
    folder.shell("cc -shared -fPIC s.c -o libs.so");
    add(&space, c("long from_shared(void), own(void); long f(void) { return from_shared() + own(); }"));
    assert_refused(space.lookup("f"), &["from_shared", "own"]);
    let (own, path) = (c_object("long own(void) { return 2; }"), folder.path("libs.so"));
    space.link_against(&engine.library("outside").object(&own).file(&path).link_trusted().unwrap());
    assert_eq!(call(&space, "f"), 42);
}

#[test]
fn removal_frees_names_at_once_and_code_when_nothing_uses_it() {
    let space = usual(Options::default());
    let with_end = |name: &str, rest: &str| {
        c(&format!("__attribute__((destructor)) static void end(void) {{ note(\"{name}\"); }} {rest}"))
    };
    let callee = add(&space, with_end("callee", "long f(void) { return 1; }"));
    let caller = add(&space, with_end("caller", "long f(void); long g(void) { return f(); }"));
    assert_eq!(call(&space, "g"), 1);
    space.remove(callee).unwrap();
    assert!(!space.contains("f"));
    add(&space, with_end("new", "long f(void) { return 2; }").in_group(callee));
    assert_eq!((call(&space, "f"), call(&space, "g"), notes()), (2, 1, "".into()));
    let held = space.lookup("g").unwrap();
    space.merge(caller, callee).unwrap();
    space.remove(caller).unwrap();
    assert!(space.contains("g"));
    space.remove(callee).unwrap();
    assert_eq!((call_at(held.address), notes()), (1, "new".into()));
    drop(held);
    assert_eq!(notes(), "caller callee");
}

#[test]
fn long_chains_and_cycles_need_little_stack() {
    const LENGTH: usize = 5_000;
    let link =
        Template::new("long fBBBBBB(long); long fAAAAAA(long n) { return n ? fBBBBBB(n - 1) + 1 : 0; }");
    let last = Template::new(
        "long fAAAAAA(long n) { return n; } __attribute__((constructor)) static void c(void) {}",
    );
    let work = || {
        for (is_cycle, options) in [
            (false, Options::default()),
            (false, Options::default().defer_constructors()),
            (true, Options::default()),
        ] {
            let space = namespace(options);
            (0..LENGTH).for_each(|n| _ = add(&space, link.module(&[n, n + 1])));
            add(&space, if is_cycle { link.module(&[LENGTH, 0]) } else { last.module(&[LENGTH]) });
            let address = space.lookup("f000000").unwrap().address as usize;
            // SAFETY: the function has this type.
            assert_eq!(unsafe { std::mem::transmute::<usize, extern "C" fn(i64) -> i64>(address) }(100), 100);
        }
    };
    std::thread::scope(|scope| {
        std::thread::Builder::new().stack_size(192 << 10).spawn_scoped(scope, work).map(drop)
    })
    .unwrap();
}
