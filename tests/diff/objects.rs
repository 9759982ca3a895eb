//! What compilers really produce.

use std::path::Path;

use jitcore::diff::{Comparison, Doubt, Entry, Status};
use jitcore::disasm::{Files, Program};

use crate::support::{self, Folder, have};

/// The symbols that are not the same.
pub fn differing(a: &Path, b: &Path) -> jitcore::Result<Vec<String>> {
    differing_where(a, b, |_| true)
}

/// Without those whose constants are followed by other padding, which an object cannot tell from elements.
pub fn differing_but_for_padding(a: &Path, b: &Path) -> Vec<String> {
    differing_where(a, b, |entry| entry.doubt() != Some(Doubt::TrailingZeros)).unwrap()
}

fn differing_where(a: &Path, b: &Path, counts: fn(&Entry<'_>) -> bool) -> jitcore::Result<Vec<String>> {
    let files = [Files::read(a)?, Files::read(b)?];
    let (a, b) = (Program::new(&files[0], &|_, _| {})?, Program::new(&files[1], &|_, _| {})?);
    let entries = Comparison::new(&a, &b, &|_, _| {})?.entries;
    Ok(entries
        .iter()
        .filter(|entry| entry.status() != Status::Same && counts(entry))
        .map(|entry| entry.item().name())
        .collect())
}

const PRELUDE: &str = "#define KEEP __attribute__((noinline))\nint puts(const char *); int out(int), other(int); static int left(int), right(int);\n";

const DEFINITIONS: [&str; 11] = [
    "KEEP static int left(int x) { return out(x) * 3; }",
    "KEEP static int right(int x) { return out(x) * 5; }",
    "int both(int x) { return left(x) + right(x + 1); }",
    "int tail(int x) { return left(x + 2); }",
    "int greet(void) { return puts(\"hello, world\") + 1; }",
    "int part(void) { return puts(\"goodbye\") + 2; }",
    "double scale(double x) { return x * 1.2345; }",
    "double shift(double x) { return x + 6.789; }",
    "int pick(int x) { switch (x) { case 0: return out(7); case 1: return other(9) + 1; case 2: return out(11) * 2; \
     case 3: return other(x) - 4; case 4: return out(13) ^ 5; case 5: return puts(\"five\"); } return 0; }",
    "int prime(int x) { static const int primes[] = {2, 3, 5, 7, 11, 13}; return primes[x]; }",
    "const char *names[] = {\"first\", \"second\"}; int limit = 42;",
];

/// What to replace, with what, and the symbol that must then differ.
const CHANGES: [(&str, &str, &str); 9] = [
    ("left(x + 2)", "right(x + 2)", "tail"),
    ("out(x) * 3", "other(x) * 3", "left"),
    ("hello, world", "hello, worle", "greet"),
    ("goodbye", "goodbye!", "part"),
    ("1.2345", "1.2346", "scale"),
    ("11, 13}", "11, 14}", "prime"),
    ("case 1: return other(9) + 1; case 2:", "case 2: return other(9) + 1; case 1:", "pick"),
    ("second", "secont", "names"),
    ("= 42", "= 43", "limit"),
];

fn check_compiler(compiler: &str) {
    let folder = Folder::new();
    let forward = DEFINITIONS.join("\n");
    let mut sources = vec![forward.clone(), DEFINITIONS.into_iter().rev().collect::<Vec<_>>().join("\n")];
    sources.extend(CHANGES.map(|(old, new, _)| forward.replace(old, new)));
    for (index, source) in sources.iter().enumerate() {
        folder.write(&format!("{index}.c"), format!("{PRELUDE}{source}\n"));
    }
    folder.shell(&format!("{compiler} -c *.c"));
    let against = |index: usize| differing(&folder.path("0.o"), &folder.path(&format!("{index}.o"))).unwrap();
    assert_eq!(against(1), [""; 0], "{compiler}, reordered");
    for (index, (old, _, symbol)) in CHANGES.into_iter().enumerate() {
        let found = against(index + 2);
        assert!(found.iter().any(|name| name == symbol) && found.len() <= 2, "{compiler}, {old}: {found:?}");
    }
}

#[test]
fn the_system_compiler_may_reorder_but_not_change() {
    // Section anchors turn the order of data into constants in the code.
    let flags = if cfg!(target_arch = "aarch64") { "-fno-section-anchors" } else { "" };
    for level in ["-O0", "-O2 -g", "-O2 -fno-pic", "-O3 -fPIC -ffunction-sections -fdata-sections"] {
        check_compiler(&format!("cc {level} {flags}"));
    }
}

#[test]
fn clang_may_reorder_but_not_change_for_any_cpu() {
    if have(&["clang-22"]) {
        for target in ["x86_64-linux-gnu", "aarch64-linux-gnu", "wasm32"] {
            check_compiler(&format!("clang-22 -O2 --target={target}"));
        }
    }
}

fn between(name: &str, sources: [&str; 2], flags: &str) -> Vec<String> {
    let folders = [Folder::new(), Folder::new()];
    differing(&folders[0].compile(name, sources[0], flags), &folders[1].compile(name, sources[1], flags))
        .unwrap()
}

#[test]
fn catching_another_type_is_a_difference() {
    let source = "void risky(); int guarded() { try { risky(); } catch (int) { return 1; } return 0; }";
    assert!(
        between("a.cpp", [source, &source.replace("(int)", "(long)")], "-O2").contains(&"guarded()".into())
    );
}

#[test]
fn renumbered_variables_keep_their_identity() {
    let [f, g] =
        ["int f(void) { static int n; return ++n; }\n", "int g(void) { static int n; return n += 2; }\n"];
    assert_eq!(between("a.c", [&format!("{f}{g}"), &format!("{g}{f}")], "-O0"), [""; 0]);
    let source = "static int a, b; void set(int x) { a = x; b = -x; } int get(void) { return a; }";
    assert_eq!(between("a.c", [source, &source.replace("return a", "return b")], "-O0"), ["get"]);
}

#[test]
fn assembly_that_runs_on_into_another_function_differs() {
    let step = if cfg!(target_arch = "aarch64") { "mov x0, x1" } else { "cld" };
    let source = |first, second| format!(".globl f, g, h\nf: {step}\n{first}: ret\n{second}: ret\n");
    assert_eq!(between("a.s", [&source("g", "h"), &source("h", "g")], ""), ["f"]);
}

#[test]
fn wasm_modules_are_compared_by_name_and_type() {
    if !have(&["wat2wasm"]) {
        return;
    }
    let folder = Folder::new();
    let build = |name: &str, kind: &str, functions: [&str; 2]| {
        let imports = format!(r#"(import "env" "get" (func $get (result {kind})))"#);
        let main = r#"(func (export "main") call $get drop call $one drop)"#;
        folder.write("a.wat", format!("(module {imports} {main} {})", functions.concat()));
        folder.shell(&format!("wat2wasm --debug-names a.wat -o {name}"));
        folder.path(name)
    };
    let [one, two] = ["(func $one (result i32) i32.const 1)", "(func $two (result i64) i64.const 2)"];
    let base = build("base.wasm", "i32", [one, two]);
    assert_eq!(differing(&base, &build("moved.wasm", "i32", [two, one])).unwrap(), [""; 0]);
    assert_eq!(differing(&base, &build("typed.wasm", "f32", [one, two])).unwrap(), ["main", "(module)"]);
}

#[test]
fn a_wasm_index_that_stays_while_its_meaning_changes_is_a_difference() {
    if !have(&["wat2wasm"]) {
        return;
    }
    let folder = Folder::new();
    let [one, two] = ["(func $one)", "(func $two nop)"];
    let pairs = [
        [format!("{one} {two}"), format!("{two} {one}")]
            .map(|both| both + "(global funcref (ref.func 0)) (elem declare func $one $two)"),
        ["i32", "f32"].map(|kind| format!("(tag (param {kind}))")),
        ["a", "b"].map(|name| format!(r#"(import "env" "{name}" (func))"#)),
    ];
    for pair in pairs {
        for (name, text) in ["a", "b"].into_iter().zip(&pair) {
            folder.write("a.wat", format!("(module {text})"));
            folder.shell(&format!("wat2wasm --enable-exceptions --debug-names a.wat -o {name}"));
        }
        assert_eq!(differing(&folder.path("a"), &folder.path("b")).unwrap(), ["(module)"], "{pair:?}");
    }
}

#[test]
fn statics_that_share_a_name_stay_apart_when_objects_are_merged() {
    let folder = Folder::new();
    for (name, value) in [("one", 1), ("two", 2)] {
        let source = format!("static int count = {value}; int {name}(void) {{ return count++; }}");
        folder.compile(&format!("{name}.c"), &source, "-O0");
    }
    folder.shell("ar rc both.a one.o two.o; ld -r two.o one.o -o merged.o");
    assert_eq!(differing(&folder.path("both.a"), &folder.path("merged.o")).unwrap(), [""; 0]);
}

#[test]
fn an_address_beside_an_array_goes_by_that_array() {
    let load = if cfg!(target_arch = "aarch64") { "adr x0, " } else { "movl $" };
    let rest = if cfg!(target_arch = "aarch64") { "" } else { ", %eax" };
    // `g` uses both arrays. If it comes first, that accounts for their moving.
    let source = |target: &str, names: [&str; 2], functions: [usize; 2]| {
        let array = |name| {
            format!(".balign 32\n.type {name}, @object\n.size {name}, 8\n{name}: .quad {}\n", str::len(name))
        };
        let code = [
            format!("f: {load}{target}{rest}\nret\n"),
            format!("g: {load}one{rest}\n{load}three{rest}\nret\n"),
        ];
        let code = functions.map(|index| &*code[index]).concat();
        format!(".globl f, g\n{code}.section .rodata\n{}", names.map(array).concat())
    };
    let moved = |[a, b]: [&str; 2], functions| {
        between("a.s", [&source(a, ["one", "three"], [0, 1]), &source(b, ["three", "one"], functions)], "")
    };
    for target in ["one-8", "one+8"] {
        assert_eq!(moved([target; 2], [1, 0]), [""; 0]);
        assert!(moved([target; 2], [0, 1]).contains(&"f".into()));
    }
    assert_eq!(moved(["three-8", "one-8"], [1, 0]), ["f"]);
    assert_eq!(moved(["one+8", "three+8"], [1, 0]), ["f"]);
}

#[test]
#[cfg(target_arch = "x86_64")]
fn an_address_far_before_its_array_is_not_taken_for_the_table_that_it_falls_in() {
    let source = |array: &str, is_reordered: bool| {
        let f = format!("f: movl {array}-32(,%rdi,4), %eax\nret\n");
        let g = "g: movl $one, %eax\nmovl $two, %eax\njmp *.Ltable(,%rdi,8)\n.Lcase: ret\n";
        let [code, data] = if is_reordered { [[g, &f], ["two", "one"]] } else { [[&f, g], ["one", "two"]] };
        let data = data
            .map(|name| format!(".type {name}, @object\n.size {name}, 16\n{name}: .ascii \"{name:16}\"\n"));
        format!(
            ".globl f, g\n{}.section .rodata\n.Ltable: .rept 8\n.quad .Lcase\n.endr\n{}",
            code.concat(),
            data.concat()
        )
    };
    assert_eq!(between("a.s", [&source("one", false), &source("two", true)], ""), ["f"]);
}

#[test]
fn linkage_and_constructors_count() {
    let source = "void out(void); void f(void) { out(); }";
    let with = |attribute| source.replace("void f", &format!("__attribute__(({attribute})) void f"));
    assert_eq!(between("a.c", [source, &with("weak")], ""), ["f"]);
    assert!(!between("a.c", [&with("constructor(200)"), &with("constructor(300)")], "").is_empty());
}

#[test]
fn a_function_that_moves_to_another_static_callee_differs() {
    let folder = Folder::new();
    let helper = |value| format!("__attribute__((used)) static int helper(void) {{ return {value}; }}\n");
    let user = "int user(void) { return helper(); }";
    for (archive, [one, two]) in [("a.a", [user, ""]), ("b.a", ["", user])] {
        folder.compile("one.c", &(helper(1) + one), "-O0");
        folder.compile("two.c", &(helper(2) + two), "-O0");
        folder.shell(&format!("ar rc {archive} one.o two.o"));
    }
    assert_eq!(differing(&folder.path("a.a"), &folder.path("b.a")).unwrap(), ["user"]);
}

#[test]
fn real_programs_differ_between_levels_and_not_between_layouts() {
    let folder = Folder::new();
    let sources = format!("{0}/bench/workloads/module.c {0}/bench/workloads/cxx.cpp", support::ROOT);
    for (build, flags) in
        [("O2", "-O2"), ("O3", "-O3 -funroll-all-loops"), ("apart", "-O2 -g -ffunction-sections")]
    {
        folder.shell(&format!("mkdir {build}; cd {build}; cc {flags} -c {sources}"));
    }
    assert_eq!(differing(&folder.path("O2"), &folder.path("apart")).unwrap(), [""; 0]);
    assert!(!differing(&folder.path("O2"), &folder.path("O3")).unwrap().is_empty());
}

#[test]
fn a_damaged_object_is_refused_or_compared_and_never_panics() {
    let folder = Folder::new();
    let mut objects = vec![folder.compile("a.c", &format!("{PRELUDE}{}", DEFINITIONS.join("\n")), "-O2")];
    folder.shell("cc -O2 -shared -fPIC -Wl,-z,noseparate-code,-z,norelro a.c -o a.so");
    objects.push(folder.path("a.so"));
    if have(&["clang-22"]) {
        folder.shell("clang-22 --target=wasm32 -O2 -c a.c -o wasm.o; clang-22 --target=aarch64-linux-gnu -O2 -c a.c -o arm.o");
        objects.extend(["wasm.o", "arm.o"].map(|name| folder.path(name)));
    }
    let random = &mut fastrand::Rng::with_seed(3);
    for object in objects {
        let (bytes, mut refused) = (std::fs::read(&object).unwrap(), 0);
        for _ in 0..500 {
            let mut damaged = bytes.clone();
            for _ in 0..4 {
                damaged[random.usize(..bytes.len())] = [0, 0xff, random.u8(..)][random.usize(..3)];
            }
            let damaged = folder.write("damaged.o", damaged);
            refused += usize::from(differing(&object, &damaged).is_err());
            if let Ok(files) = Files::read(&damaged)
                && let Ok(program) = Program::new(&files, &|_, _| {})
            {
                program.items().for_each(|item| drop(item.disassemble()));
            }
        }
        assert!((1..500).contains(&refused), "{refused}");
    }
}
