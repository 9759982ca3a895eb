//! What names mean: definitions, imports, dependencies, the process and the resolver.
#![allow(unsafe_code)]

mod support;

use std::ffi::CString;
use std::sync::{Arc, OnceLock};

use jitcore::{Engine, Options, SymbolKind};
use support::{Folder, LinkTrusted, assert_refused, c_object, call, object};

extern "C" fn seven() -> i64 {
    7
}

fn returning(name: &str, value: i64) -> Vec<u8> {
    c_object(&format!("long {name}(void) {{ return {value}; }}"))
}

#[test]
fn objects_link_at_any_alignment() {
    let engine = Engine::new().unwrap();
    let bytes =
        c_object("static long v[] = {40, 2}; long *volatile p = v; long f(void) { return p[0] + p[1]; }");
    for shift in 0..8 {
        let shifted = [&vec![0; shift], &bytes[..]].concat();
        assert_eq!(call(&engine.library("a").object(&shifted[shift..]).link_trusted().unwrap(), "f"), 42);
    }
}

#[test]
fn search_order_is_own_then_dependencies_then_process() {
    let engine = Engine::new().unwrap();
    let user = c_object("long getpid(void); long f(void) { return getpid(); }");
    let _first = engine.library("first").object(&returning("getpid", -1)).link_trusted().unwrap();
    let _second = engine.library("second").object(&returning("getpid", -2)).link_trusted().unwrap();
    let own = returning("getpid", -3);
    let link = || engine.library("user").object(&user).process();
    assert_eq!(call(&link().link_trusted().unwrap(), "f") as u32, std::process::id());
    assert_eq!(call(&link().dependency("first").dependency("second").link_trusted().unwrap(), "f"), -1);
    assert_eq!(call(&link().dependency("second").dependency("first").link_trusted().unwrap(), "f"), -2);
    assert_eq!(call(&link().dependency("first").object(&own).link_trusted().unwrap(), "f"), -3);
    assert_eq!(
        call(
            &link().dependency("first").import("getpid", seven as *const () as u64).link_trusted().unwrap(),
            "f"
        ),
        7
    );
    assert_refused(engine.library("user").object(&user).link_trusted(), &["undefined symbol", "getpid"]);
}

#[test]
fn dependencies_are_not_transitive_and_hide_hidden_symbols() {
    let engine = Engine::new().unwrap();
    let base = c_object(
        r#"long open_(void) { return 1; } __attribute__((visibility("hidden"))) long shut(void) { return 2; }"#,
    );
    let base = engine.library("base").object(&base).link_trusted().unwrap();
    let _middle = engine.library("middle").dependency("base").link_trusted().unwrap();
    let using = |name| c_object(&format!("long {name}(void); long f(void) {{ return {name}(); }}"));
    assert_eq!(call(&base, "shut"), 2);
    assert_refused(
        engine.library("top").object(&using("open_")).dependency("middle").link_trusted(),
        &["open_"],
    );
    assert_refused(engine.library("top").object(&using("shut")).dependency("base").link_trusted(), &["shut"]);
    assert_refused(engine.lookup("middle", "open_"), &["'middle' does not define 'open_'"]);
}

#[test]
fn strong_beats_common_beats_weak_in_any_order() {
    let engine = Engine::new().unwrap();
    let weak = c_object("__attribute__((weak)) long v = 1; long f(void) { return v; }");
    let common = object("a.c", "long v;", "-fPIC -fcommon");
    let strong = c_object("long v = 3;");
    for (objects, expected) in [
        (vec![&weak], 1),
        (vec![&weak, &common], 0),
        (vec![&common, &weak], 0),
        (vec![&weak, &common, &strong], 3),
        (vec![&strong, &common, &weak], 3),
    ] {
        let library = objects
            .iter()
            .fold(engine.library("a"), |link, bytes| link.object(bytes))
            .link_trusted()
            .unwrap();
        assert_eq!(call(&library, "f"), expected);
    }
}

#[test]
fn a_library_with_no_code_exports_an_import() {
    let engine = Engine::new().unwrap();
    let library = engine
        .library("host")
        .import("seven", seven as *const () as u64)
        .import("n", 1234)
        .export("n")
        .link_trusted()
        .unwrap();
    assert_eq!(library.address("n"), Some(1234));
    let user = c_object("long seven(void); long f(void) { return seven() * 6; }");
    assert_eq!(
        call(&engine.library("user").object(&user).dependency("host").link_trusted().unwrap(), "f"),
        42
    );
}

#[test]
fn symbols_are_listed_with_size_and_kind() {
    let source = r#"
        long table[5] = {1}; __thread int mine = 9; static long local;
        int puts(const char *); long f(void) { return puts((char *)&local); }
        __asm__(".globl number\n.set number, 0x1234");
        __attribute__((visibility("hidden"))) const char secret[3] = "hi";"#;
    let engine = Engine::new().unwrap();
    let library = engine
        .library("a")
        .object(&object("a.c", source, "-fPIC -w"))
        .import("given", 8)
        .process()
        .link_trusted()
        .unwrap();
    let mut listed: Vec<_> =
        library.symbols().map(|symbol| (symbol.name.to_str().unwrap(), symbol.kind, symbol.hidden)).collect();
    listed.sort_by_key(|symbol| symbol.0);
    use SymbolKind::*;
    let expected = [
        ("f", Function, false),
        ("given", Import, false),
        ("mine", ThreadLocal, false),
        ("number", Absolute, false),
        ("secret", Data, true),
        ("table", Data, false),
    ];
    assert_eq!(listed, expected);
    assert_eq!(library.symbols().find(|symbol| symbol.name == c"table").unwrap().size, 40);
    assert_eq!(library.address("number"), Some(0x1234));
    // SAFETY: it is this thread's `int`.
    assert_eq!(unsafe { *(library.address("mine").unwrap() as *const i32) }, 9);
    assert_eq!(library.address("puts"), None);
}

#[test]
fn the_resolver_supplies_missing_names_and_may_link() {
    let cell = Arc::new(OnceLock::<std::sync::Weak<Engine>>::new());
    let (engine_cell, late, kept) = (cell.clone(), returning("late", 35), OnceLock::new());
    let options = Options::default().resolver(move |name| match name.to_bytes() {
        b"seven" => Some(seven as *const () as u64),
        b"late" => kept
            .get_or_init(|| {
                engine_cell
                    .get()
                    .unwrap()
                    .upgrade()
                    .unwrap()
                    .library("late")
                    .object(&late)
                    .link_trusted()
                    .unwrap()
            })
            .address("late"),
        _ => None,
    });
    let engine = Arc::new(Engine::with_options(options).unwrap());
    cell.set(Arc::downgrade(&engine)).unwrap();
    let user = c_object("long seven(void), late(void); long f(void) { return seven() + late(); }");
    assert_eq!(call(&engine.library("user").object(&user).link_trusted().unwrap(), "f"), 42);
    let other = c_object("long nothing(void); long f(void) { return nothing(); }");
    assert_refused(engine.library("user").object(&other).link_trusted(), &["nothing"]);
}

#[test]
fn calls_that_compilers_invent_resolve_without_the_process() {
    let source = "
        struct big { long v[999]; }; volatile __int128 n = 84, d = 2; volatile double x = 7.5;
        __attribute__((noinline)) void copy(struct big *to, struct big *from, long len) { __builtin_memcpy(to, from, len); }
        long f(void) { struct big a = {{n / d}}, b; copy(&b, &a, sizeof a); return b.v[0] + __builtin_fmod(x, 2) * 2; }";
    let bytes = object("a.c", source, "-O1 -fPIC -fstack-protector-all");
    assert_eq!(call(&Engine::new().unwrap().library("a").object(&bytes).link_trusted().unwrap(), "f"), 45);
}

#[test]
fn archives_serve_inputs_and_exports_in_any_order() {
    let folder = Folder::new();
    folder.compile("one.c", "long two(void); long one(void) { return two() + 1; }", "-fPIC");
    folder.compile("two.c", "long three(void); long two(void) { return three() + 10; }", "-fPIC");
    folder.compile("three.c", "long three(void) { return 100; }", "-fPIC");
    folder.compile("spare.c", "long spare(void) { return 5; }", "-fPIC");
    let main = folder.compile("main.c", "long one(void); long f(void) { return one(); }", "-fPIC");
    folder.shell("ar rcs odd.a three.o spare.o one.o; ar rcS even.a two.o");
    let (odd, even) = (folder.path("odd.a"), std::fs::read(folder.path("even.a")).unwrap());
    let engine = Engine::new().unwrap();
    let library = engine.library("a").object(&even).file(&odd).file(&main).link_trusted().unwrap();
    assert_eq!((call(&library, "f"), library.address("spare")), (111, None));
    assert_eq!(call(&engine.library("b").file(&odd).export("spare").link_trusted().unwrap(), "spare"), 5);
}

#[test]
fn an_archive_member_initialises_a_common_variable() {
    let folder = Folder::new();
    let main = folder.compile("main.c", "long v; long f(void) { return v; }", "-fPIC -fcommon");
    folder.compile("v.c", "long v = 9;", "-fPIC");
    folder.shell("ar rcs v.a v.o");
    assert_eq!(
        call(
            &Engine::new()
                .unwrap()
                .library("a")
                .file(&main)
                .file(&folder.path("v.a"))
                .link_trusted()
                .unwrap(),
            "f"
        ),
        9
    );
}

#[test]
fn a_shared_library_offers_only_its_own_symbols_and_is_unloaded_with_its_user() {
    let folder = Folder::new();
    folder.write(
        "plugin.c",
        "int getpid(void); long count = 4; long plugin(void) { return ++count + !getpid(); }",
    );
    folder.shell("cc -shared -fPIC plugin.c -o 'odd name.so'");
    let (engine, plugin) = (Engine::new().unwrap(), folder.path("odd name.so"));
    let user = object(
        "a.c",
        "extern long count; long plugin(void); long f(void) { plugin(); return count; }",
        "-O1",
    );
    for _ in 0..2 {
        assert_eq!(call(&engine.library("a").object(&user).file(&plugin).link_trusted().unwrap(), "f"), 5);
    }
    let nosy = c_object("int getpid(void); long f(void) { return getpid(); }");
    assert_refused(engine.library("a").object(&nosy).file(&plugin).link_trusted(), &["getpid"]);
}

#[test]
fn a_library_of_the_process_stays_while_used_and_can_then_be_replaced() {
    let folder = Folder::new();
    let engine = Engine::new().unwrap();
    let user = c_object("long swapped_plugin(void); long f(void) { return swapped_plugin(); }");
    for version in 1..=2 {
        folder.write("p.c", format!("long swapped_plugin(void) {{ return {version}; }}"));
        folder.shell(&format!("cc -shared -fPIC p.c -o p{version}.so"));
        let path = std::ffi::CString::new(folder.path(&format!("p{version}.so")).to_str().unwrap()).unwrap();
        // SAFETY: the library has no constructors.
        let plugin = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOW | libc::RTLD_GLOBAL) };
        let library = engine.library("a").object(&user).process().link_trusted().unwrap();
        // SAFETY: the handle is ours.
        unsafe { libc::dlclose(plugin) };
        assert_eq!(call(&library, "f"), version);
    }
}

#[test]
fn engines_have_separate_names() {
    let engines = [Engine::new().unwrap(), Engine::new().unwrap()];
    let _kept = [1, 2].map(|n| engines[n - 1].library("same").import("n", n as u64).link_trusted().unwrap());
    assert_eq!(engines.each_ref().map(|engine| engine.lookup("same", "n").unwrap().1), [1, 2]);
}

#[test]
fn only_a_weak_reference_with_default_visibility_looks_outside() {
    let engine = Engine::new().unwrap();
    let owner = engine.library("owner").object(&returning("maybe", 1)).link_trusted().unwrap();
    for (visibility, found) in [("default", 1), ("protected", 0), ("hidden", 0), ("internal", 0)] {
        let source = format!(
            "long maybe(void) __attribute__((weak, visibility(\"{visibility}\")));
            long (*volatile address)(void) = maybe; long f(void) {{ return address != 0; }}"
        );
        let user =
            engine.library("user").object(&c_object(&source)).dependency("owner").link_trusted().unwrap();
        assert_eq!(call(&user, "f"), found, "{visibility}");
    }
    drop(owner);
}

#[test]
fn a_definition_that_the_runtime_would_ignore_is_refused() {
    let engine = Engine::new().unwrap();
    let link = |name, source: &str, flags| {
        let bytes = object(name, source, &format!("-fno-builtin {flags}"));
        engine.library("a").object(&bytes).labelled("mine.o").file("libstdc++.so.6").process().link_trusted()
    };
    let getopt = "int getopt(int, char **, char *); long f(char **words) { return getopt(1, words, \"\"); }";
    for flags in ["", "-fcommon"] {
        let refusal = link("a.c", &format!("char *optarg; {getopt}"), flags);
        assert_refused(refusal, &["mine.o", "'optarg'", "'getopt'", "`extern`"]);
    }
    let free = "void free(void *block) {}";
    let strdup = "char *strdup(const char *); long f(void) { free(strdup(\"\")); return 0; }";
    assert_refused(link("a.c", &format!("{free} {strdup}"), ""), &["'free'", "'strdup'", "host"]);
    let new = "#include <istream>\nvoid *operator new(size_t) { static char room[99]; return room; }";
    let string = "void f(std::istream &from, std::string &text) { std::getline(from, text, 'x'); }";
    assert_refused(
        link("a.cpp", &format!("{new} {string}"), ""),
        &["operator new", "basic_string", "libstdc++.a"],
    );

    // These mean the same in a program.
    link("a.c", &format!("extern char *optarg; long g(void) {{ return !optarg; }} {getopt}"), "").unwrap();
    link("a.c", &format!("char *optarg; {free}"), "").unwrap();
    link("a.c", &format!("{free} {strdup}"), "-fvisibility=hidden").unwrap();
    link("a.cpp", &format!("{new} long *f() {{ return new long; }}"), "").unwrap();
    let importer = object("a.c", &format!("void free(void *); {strdup}"), "-fno-builtin");
    engine
        .library("a")
        .object(&importer)
        .import("free", libc::free as *const () as u64)
        .process()
        .link_trusted()
        .unwrap();
}

#[test]
fn a_name_that_was_often_missing_is_found_once_the_process_has_it() {
    let folder = Folder::new();
    let open = |name: &str, scope| {
        let path = CString::new(folder.path(name).into_os_string().into_encoded_bytes()).unwrap();
        // SAFETY: the library has no constructors.
        assert!(!unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOW | scope) }.is_null());
    };
    let engine = Engine::new().unwrap();
    for (style, is_loaded_early) in [("gnu", false), ("gnu", true), ("sysv", false), ("sysv", true)] {
        let name = format!("late_{style}_{is_loaded_early}");
        folder.write("a.c", format!("long {name}(void) {{ return 7; }}"));
        folder.shell(&format!("cc -shared -fPIC -Wl,--hash-style={style} a.c -o {name}"));
        let user = c_object(&format!(
            "__attribute__((weak)) long {name}(void); long f(void) {{ return {name} ? {name}() : 0; }}"
        ));
        let answer = || call(&engine.library("a").object(&user).process().link_trusted().unwrap(), "f");
        if is_loaded_early {
            open(&name, libc::RTLD_LOCAL);
        }
        assert!((0..600).all(|_| answer() == 0));
        open(&name, libc::RTLD_GLOBAL);
        assert_eq!(answer(), 7, "{name}");
    }
}

#[test]
fn the_first_of_two_link_once_definitions_is_kept() {
    let [first, second] = [1, 2].map(|value| {
        object("a.s", &format!(".section .gnu.linkonce.d.v, \"aw\"\n.globl v\nv: .quad {value}\n"), "")
    });
    let (engine, user) = (Engine::new().unwrap(), c_object("extern long v; long f(void) { return v; }"));
    assert_eq!(
        call(&engine.library("a").object(&user).object(&first).object(&second).link_trusted().unwrap(), "f"),
        1
    );
}

#[test]
fn a_symbols_size_ends_with_its_section() {
    let source = r".macro define name, type, size; .globl \name; .type \name, %\type; .size \name, \size; .endm
        .text; fits: .skip 8; long: .skip 8; chosen: ret; .balign 8; beyond = long + 0x1000000
        define fits, function, 8; define long, function, 0x10000000; define beyond, function, 4
        define chosen, gnu_indirect_function, 0x100000
        .data; wraps: .quad 0; define wraps, object, -1
        .bss; .skip 8; zeroes: .skip 24; define zeroes, object, 25";
    let library =
        Engine::new().unwrap().library("a").object(&object("a.s", source, "")).link_trusted().unwrap();
    let size = |name: &str| library.symbols().find(|it| it.name.to_bytes() == name.as_bytes()).unwrap().size;
    assert_eq!(["fits", "long", "beyond", "wraps", "zeroes"].map(size), [8, 16, 0, 8, 24]);
    assert_eq!(size("chosen"), 8, "its address is a stub's");
    let past_the_end = library.function_at(library.address("long").unwrap() + 16);
    assert!(past_the_end.is_none_or(|function| function.name != c"long"));
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_relocation_takes_the_size_that_its_symbol_states() {
    let user = object("a.s", ".globl f; f: mov $v@SIZE, %eax; ret", "");
    let definer = object("b.s", ".data; .globl v; v: .byte 0; .size v, 1000", "");
    let engine = Engine::new().unwrap();
    assert_eq!(call(&engine.library("a").object(&user).object(&definer).link_trusted().unwrap(), "f"), 1000);
}
