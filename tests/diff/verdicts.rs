//! Code that looks alike and behaves differently, and code that looks different and only moved.

use serde_json::{Value, json};

use crate::command::run;
use crate::objects::differing;
use crate::support::{Folder, have};

const X86_64: &str = "llvm-mc-22 -triple=x86_64-linux-gnu -filetype=obj";

fn function(name: &str, body: &str) -> String {
    format!(".p2align 4\n.type {name},@function\n{name}: {body}\n.size {name},.-{name}\n")
}

/// Assembles each source as a.o and b.o.
fn assembled(assembler: &str, sources: [String; 2]) -> Option<Folder> {
    have(&["llvm-mc-22"]).then(|| {
        let folder = Folder::new();
        for (name, source) in ["a", "b"].into_iter().zip(sources) {
            folder.write(&format!("{name}.s"), format!(".globl f\n{source}"));
            folder.shell(&format!("{assembler} {name}.s -o {name}.o"));
        }
        folder
    })
}

fn found(folder: &Folder, a: &str, b: &str) -> Vec<String> {
    differing(&folder.path(a), &folder.path(b)).unwrap()
}

fn report(folder: &Folder, arguments: &str) -> Value {
    serde_json::from_str(&run(folder, &format!("diff --json {arguments}")).1).unwrap()
}

/// Each line leads to `TARGET`. Moving the targets is no difference, and exchanging them is one.
fn check_targets(assembler: &str, lines: &[&str], bodies: [&str; 2]) {
    let [up, down] = [function("up", bodies[0]), function("down", bodies[1])];
    for line in lines {
        let user = |target| function("f", &format!("{}\nret", line.replace("TARGET", target)));
        let moved = [user("up") + &up + &down, down.clone() + &up + &user("up")];
        let Some(folder) = assembled(assembler, moved) else { return };
        assert_eq!(found(&folder, "a.o", "b.o"), [""; 0], "{line}");
        let exchanged = [user("up") + &up + &down, user("down") + &down + &up];
        assert_eq!(found(&assembled(assembler, exchanged).unwrap(), "a.o", "b.o"), ["f"], "{line}");
    }
}

#[test]
fn apx_and_avx10_operands_are_followed() {
    let lines = [
        "lea TARGET(%rip), %r20",
        "push2 %rbx, %r15\ncall TARGET",
        "add $1000, TARGET(%rip), %r17",
        "ccmpeq {dfv=zf} $3, TARGET(%rip)",
        "vminmaxps $1, TARGET(%rip), %zmm1, %zmm2",
        "vaddbf16 TARGET(%rip), %ymm1, %ymm2",
    ];
    check_targets(X86_64, &lines, ["inc %eax; ret", "dec %eax; ret"]);
}

#[test]
fn armv9_6_branches_are_followed() {
    let lines = ["cbgt x0, x1, TARGET", "cbeq w0, #3, TARGET", "cbbne w0, w1, TARGET", "bc.eq TARGET"];
    let assembler = "llvm-mc-22 -triple=aarch64-linux-gnu -mattr=+v9.6a,+cmpbr,+hbc -filetype=obj";
    check_targets(assembler, &lines, ["add x0, x0, 1; ret", "sub x0, x0, 1; ret"]);
}

#[test]
fn unknown_bytes_that_moved_are_uncertain() {
    let (unknown, other) = (function("f", ".byte 0x06, 0xe8, 1, 2, 3, 4\nret"), function("g", "ret"));
    let Some(folder) = assembled(X86_64, [unknown.clone() + &other, other + &unknown]) else { return };
    let (status, text, _) = run(&folder, "diff a.o b.o");
    assert!(status == 1 && text.contains("may differ") && text.contains("uncertain f"), "{text}");
    assert_eq!(report(&folder, "a.o b.o")["items"][0]["uncertain"]["flag"], "-ffunction-sections");
    assert_eq!(run(&folder, "diff a.o a.o").0, 0);
}

#[test]
fn what_a_function_falls_into_counts() {
    const AARCH64: &str = "llvm-mc-22 -triple=aarch64-linux-gnu -filetype=obj";
    // As in a compiled file, where only the assembly has no unwind rules.
    let compiled = format!(".ident \"a compiler\"\n{}", function("k", ".cfi_startproc\nret\n.cfi_endproc"));
    let cases = [
        (X86_64, "mov $1, %eax"),
        (X86_64, "nop"),
        (X86_64, "je 1f\nret\n1: nop"),
        (X86_64, "syscall"),
        (X86_64, "int $0x80"),
        (X86_64, "call k"),
        (AARCH64, "cbz x0, 1f\nret\n1: nop"),
        (AARCH64, "bl k"),
    ];
    for (assembler, body) in cases {
        let [f, g, h] = [function("f", body), function("g", "ret"), function("h", "nop\nret")];
        let sources = [format!("{compiled}{f}{g}{h}"), format!("{compiled}{f}{h}{g}")];
        let Some(folder) = assembled(assembler, sources) else { return };
        assert_eq!(found(&folder, "a.o", "b.o"), ["f"], "{body}");
    }
}

#[test]
fn a_comdat_group_and_its_key_count() {
    let members = [
        (".text.f,\"ax", "@progbits", function("f", "ret"), "f"),
        (".text.g,\"ax", "@progbits", function("g", "ret"), "g"),
        (".init_array,\"aw", "@init_array", ".quad f".into(), ".init_array"),
    ];
    for (start, kind, contents, name) in members {
        let keyed = |key| format!(".section {start}G\",{kind},{key},comdat\n{contents}");
        for other in [keyed("two"), format!(".section {start}\",{kind}\n{contents}")] {
            let Some(folder) = assembled(X86_64, [keyed("one"), other.clone()]) else { return };
            assert_eq!(found(&folder, "a.o", "b.o"), [name], "{other}");
        }
    }
}

#[test]
fn zeros_after_a_jump_table_count_only_if_its_index_reaches_them() {
    for (last, is_certain) in [(2, true), (5, false)] {
        let f = function(
            "f",
            &format!(
                "cmp w0, {last}\nb.hi 1f\nadrp x9, .Lcases\nadd x9, x9, :lo12:.Lcases\nadr x10, 1f\n\
                 ldrb w11, [x9, x0]\nadd x10, x10, x11, lsl 2\nbr x10\n1: ret"
            ),
        );
        let [cases, other] =
            [".Lcases: .byte 2, 1, 0\n", ".balign 8\n.globl other\nother: .quad 1\n.size other, 8\n"];
        let sources =
            [[cases, other], [other, cases]].map(|data| format!("{f}.section .rodata\n{}", data.concat()));
        let Some(folder) = assembled("llvm-mc-22 -triple=aarch64-linux-gnu -filetype=obj", sources) else {
            return;
        };
        assert_eq!(found(&folder, "a.o", "b.o").is_empty(), is_certain);
    }
}

#[test]
fn an_address_between_two_arrays_is_uncertain_if_one_of_them_is_another() {
    let array = |name: &str| format!(".type {name},@object\n{name}: .ascii \"{name:16}\"\n.size {name},16\n");
    let users = function("f", "lea last-8(%rip), %rax\nret")
        + &function("g", "lea one(%rip), %rax\nlea two(%rip), %rcx\nlea last(%rip), %rdx\nret");
    let sources = [["one", "two", "last"], ["two", "one", "last"]]
        .map(|names| format!("{users}.data\n{}", names.map(array).concat()));
    let Some(folder) = assembled(X86_64, sources) else { return };
    let report = report(&folder, "a.o b.o");
    assert_eq!(
        [&report["items"][0]["name"], &report["items"][0]["uncertain"]["flag"]],
        ["f", "-fdata-sections"]
    );
}

/// A stripped library in which `f` uses the first string and `g` uses "other". `is_moved` puts `g` first.
fn library_of_strings(folder: &Folder, name: &str, strings: &str, is_moved: bool) {
    let mut functions = [("f", ".Lfirst"), ("g", ".Lother")].map(|(name, string)| {
        format!(".globl {name}\n{}", function(name, &format!("lea {string}(%rip), %rax\nret")))
    });
    functions.rotate_left(usize::from(is_moved));
    let data = strings.split(' ').map(|word| match word.split_once(':') {
        Some((label, text)) => format!(".L{label}: .ascii \"{text}\"\n"),
        None => format!(".ascii \"{word}\"\n"),
    });
    folder.write("a.s", format!("{}.section .rodata\n{}", functions.concat(), data.collect::<String>()));
    folder.shell(&format!("cc -shared -nostdlib -s a.s -o {name}"));
}

#[test]
fn unused_strings_may_move_in_a_linked_file_but_not_change() {
    let folder = Folder::new();
    let changes_f = |a, b, is_moved| {
        library_of_strings(&folder, "a.so", a, false);
        library_of_strings(&folder, "b.so", b, is_moved);
        let found = found(&folder, "a.so", "b.so");
        assert!(found.contains(&".rodata".into()), "{b}");
        found.contains(&"f".into())
    };
    let original = r"first:red\0 green\0 blue\0 other:other\0";
    let moved = r"other:other\0 green\0 blue\0 first:red\0";
    assert!(!changes_f(original, moved, true));
    assert!(changes_f(original, moved, false));
    for edited in [
        r"other:other\0 grey\0 blue\0 first:red\0",
        r"first:red\0 blue\0 green\0 other:other\0",
        r"first:red\0 green\0 other:other\0",
        r"first:green\0 other:other\0 red\0 blue\0",
    ] {
        assert!(changes_f(original, edited, true), "{edited}");
    }
    // These could be two tables with their last elements exchanged. The layout shows that, though no piece has moved.
    changes_f(r"first:a\0 east\0 other:b\0 west\0", r"first:a\0 west\0 other:b\0 east\0", true);
    // The second string is also the end of the first.
    for is_moved in [false, true] {
        assert!(changes_f(r"first:an other:other\0", r"first:an other:otter\0", is_moved));
    }
}

#[test]
fn padding_after_a_branch_and_tables_in_functions_may_move() {
    let (near, far) = (function("g", "ret"), function("h", ".fill 200,1,0x50\nret"));
    let padded = "test %edi, %edi\nje 1f\njmp g\n.p2align 4\n1: ret";
    let table = "lea 1f(%rip), %rdx\nmovzbl (%rdx,%rdi), %eax\nret\n1: .byte 9, 0xeb, 0x70, 0xe8, 3, 4, 5, 6";
    for f in [padded, table].map(|body| function("f", body)) {
        let Some(folder) = assembled(X86_64, [format!("{f}{near}{far}"), format!("{f}{far}{near}")]) else {
            return;
        };
        assert_eq!(found(&folder, "a.o", "b.o"), [""; 0], "{f}");
    }
}

#[test]
fn files_of_other_formats_are_compared_by_their_bytes() {
    let folder = Folder::new();
    folder.compile("k.c", "int k;", "");
    folder.shell("mkdir a b c; for it in a b c; do cp k.o $it; printf 'BC\\300\\336 1' >$it/f.bc; done; echo 2 >>c/f.bc");
    assert_eq!([run(&folder, "diff a b").0, run(&folder, "diff a c").0], [0, 1]);
    assert_eq!(report(&folder, "a c")["skipped"], json!([{ "path": "f.bc", "status": "changed" }]));
}

#[test]
fn one_more_import_changes_no_other_function() {
    let folder = Folder::new();
    folder.write(
        "f.c",
        "extern int zebra; int puts(const char *); int f(void) { return zebra + puts(\"f\"); }",
    );
    folder.write("g.c", "extern int ant; int g(void) { return ant; }");
    folder.shell("link='cc -O2 -fPIC -shared -Wl,-z,now'; $link f.c -o a.so; $link g.c f.c -o b.so");
    assert_eq!(report(&folder, "a.so b.so")["summary"]["functions"]["changed"], 0);
}

#[test]
fn statics_of_one_name_follow_their_users_through_a_reversed_link() {
    let folder = Folder::new();
    for number in [1, 2] {
        let helper =
            format!("static __attribute__((noinline)) int h(int x) {{ return x * 1{number} + n++; }}");
        let source = format!("static int n; {helper} int use{number}(int x) {{ return h(x) + 1; }}");
        folder.compile(&format!("{number}.c"), &source, "-O2 -fPIC");
    }
    folder.shell("cc -shared 1.o 2.o -o a.so; cc -shared 2.o 1.o -o b.so");
    assert_eq!(found(&folder, "a.so", "b.so"), [".bss"]);
}

#[test]
fn numbered_lambdas_are_paired_by_their_code() {
    if !have(&["clang++-22"]) {
        return;
    }
    let folder = Folder::new();
    let user = |name, factor| format!("void {name}() {{ keep([](int x) {{ return x * {factor}; }}); }}\n");
    let global = |name, factor| format!("int (*{name})(int) = [](int x) {{ return x * {factor}; }};\n");
    let [one, two] =
        [("one", 3), ("two", 7)].map(|(name, factor)| user(name, factor) + &global(name.repeat(2), factor));
    let wrong = two.replace('7', "3") + &one.replace('3', "7");
    for (name, source) in [("a", format!("{one}{two}")), ("b", format!("{two}{one}")), ("c", wrong)] {
        folder.write(&format!("{name}.cpp"), format!("void keep(int (*)(int));\n{source}"));
    }
    folder.shell("clang++-22 -O2 -c *.cpp");
    assert_eq!(found(&folder, "a.o", "b.o"), [""; 0]);
    assert!(!found(&folder, "a.o", "c.o").is_empty());
}

#[test]
fn relaxed_verdicts_say_so() {
    let cases = [
        ("nop\nmov %edi, %ecx\nret", "--ignore-nops", "nops"),
        ("mov %esi, %r9d\nret", "--ignore-registers", "registers"),
    ];
    for (body, option, name) in cases {
        let sources = ["mov %edi, %ecx\nret", body].map(|body| function("f", body));
        let Some(folder) = assembled(X86_64, sources) else { return };
        assert_eq!(run(&folder, "diff a.o b.o").0, 1);
        let (status, text, _) = run(&folder, &format!("diff {option} a.o b.o"));
        assert!(status == 0 && text.contains(&format!("(relaxed: ignoring {name})")), "{text}");
        assert_eq!(report(&folder, &format!("{option} a.o b.o"))["relaxed"], json!([name]));
    }
    let widths = ["mov %edi, %ecx\nret", "mov %rdi, %rcx\nret"].map(|body| function("f", body));
    assert_eq!(
        run(&assembled(X86_64, widths).unwrap(), "diff --ignore-nops --ignore-registers a.o b.o").0,
        1
    );
}

#[test]
fn unwind_rules_count_when_asked() {
    let source = |offset| {
        function("f", &format!(".cfi_startproc\npush %rbx\n.cfi_def_cfa_offset {offset}\nud2\n.cfi_endproc"))
    };
    let Some(folder) = assembled(X86_64, [source(16), source(24)]) else { return };
    let statuses =
        ["a.o b.o", "--unwind a.o a.o", "--unwind a.o b.o"].map(|it| run(&folder, &format!("diff {it}")).0);
    assert_eq!(statuses, [0, 0, 1]);
}

#[test]
fn the_summary_pairs_ranks_and_locates() {
    let folder = Folder::new();
    let long = "out(1); out(2); out(3); out(4); out(5); out(6); out(7); out(8);";
    let source = |name: &str, small: &str, large: &str, only: &str| {
        format!(
            "int out(int);\nint {name}(int x) {{ return out(x * 77) + out(x); }}\nvoid small(void) {{\n{small} }}\n\
             void large(void) {{ {long} {large} }}\n{only}"
        )
    };
    folder.compile(
        "a.c",
        &source("before", "", "", &format!("void gone(void) {{ {long} {long} }}")),
        "-O1 -g",
    );
    folder.compile("b.c", &source("after", "out(9);", long, ""), "-O1 -g");
    folder.shell("mkdir a b; cp a.o a/x.o; cp b.o b/x.o");
    let report = report(&folder, "a b");
    let (summary, items) = (&report["summary"], report["items"].as_array().unwrap());
    let names =
        |list: &str| Value::from_iter(summary[list].as_array().unwrap().iter().map(|it| it["name"].clone()));
    assert_eq!(names("regressions"), json!(["large", "small"]));
    assert_eq!(names("regressions_by_percent"), json!(["small", "large"]));
    assert_eq!(names("improvements"), json!([]));
    assert_eq!(
        [&summary["objects"][0]["name"], &summary["objects"][0]["differing"]],
        [&json!("x.o"), &json!(4)]
    );
    assert!(items.iter().any(|item| item["name"] == "after" && item["renamed_from"] == "before"));
    let text = run(&folder, "diff a b").1;
    assert!(text.contains("renamed before -> after") && text.contains("; b.c:4\n"), "{text}");
}
