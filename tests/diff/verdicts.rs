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
    let [f, g, h] = [function("f", "mov $1, %eax"), function("g", "ret"), function("h", "inc %eax; ret")];
    let Some(folder) = assembled(X86_64, [format!("{f}{g}{h}"), format!("{f}{h}{g}")]) else { return };
    assert_eq!(found(&folder, "a.o", "b.o"), ["f"]);
}

#[test]
fn a_comdat_group_and_its_key_count() {
    let sources =
        |sections: [&str; 2]| sections.map(|it| format!(".section .text.f,{it}\n{}", function("f", "ret")));
    let keyed = "\"axG\",@progbits,one,comdat";
    for other in ["\"axG\",@progbits,two,comdat", "\"ax\",@progbits"] {
        let Some(folder) = assembled(X86_64, sources([keyed, other])) else { return };
        assert_eq!(found(&folder, "a.o", "b.o"), ["f"], "{other}");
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
