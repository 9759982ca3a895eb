//! `jitcore diff` and `jitcore disasm`.

use jitcore::disasm::{Code, Cpu};
use serde_json::{Value, json};

use crate::support::{self, Folder, have};

/// The exit status, standard output and standard error.
pub fn run(folder: &Folder, arguments: &str) -> (i32, String, String) {
    let output = support::jitcore().current_dir(folder.path("")).args(arguments.split(' ')).output().unwrap();
    let [out, errors] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    (output.status.code().unwrap(), out, errors)
}

fn two_objects() -> Folder {
    let folder = Folder::new();
    let shared = "int puts(const char *); int same(void) { return 1; }";
    folder.compile(
        "a.c",
        &format!("{shared} int f(void) {{ return puts(\"old\"); }} void gone(void) {{}}"),
        "-O2",
    );
    folder.compile(
        "b.c",
        &format!("{shared} int f(void) {{ return puts(\"<script>\\033\"); }} void fresh(void) {{}}"),
        "-O2",
    );
    folder
}

#[test]
fn reports_in_every_format() {
    let folder = two_objects();
    assert_eq!(run(&folder, "diff a.o a.o").0, 0);
    assert_eq!(run(&folder, "diff -f s*e a.o b.o").0, 0);
    let (status, text, _) = run(&folder, "diff --html page.html a.o b.o");
    assert!(
        status == 1 && text.contains("1 same, 1 changed, 1 added, 1 removed") && !text.contains('\x1b'),
        "{text}"
    );
    assert!(text.lines().any(|line| line.starts_with('-') && line.contains("\"old\"")), "{text}");
    assert!(
        run(&folder, "diff -y a.o b.o")
            .1
            .lines()
            .any(|line| line.contains("\"old\"") && line.contains(" | "))
    );
    assert!(run(&folder, "diff --color always a.o b.o").1.contains("\x1b[31m-"));

    let page = std::fs::read_to_string(folder.path("page.html")).unwrap();
    assert!(page.contains("\\u003cscript>") && page.matches("<script>").count() == 1);

    let report: Value = serde_json::from_str(&run(&folder, "diff --json a.o b.o").1).unwrap();
    assert_eq!(report["equivalent"], false);
    assert_eq!(report["summary"]["functions"], json!({ "same": 1, "changed": 1, "added": 1, "removed": 1 }));
    assert_eq!([&report["items"][0]["name"], &report["items"][0]["differences"][0]["reason"]], ["f", "data"]);

    assert!(run(&folder, "disasm -f f a.o").1.contains("puts  ; R_"));
    let listing: Value = serde_json::from_str(&run(&folder, "disasm --json a.o").1).unwrap();
    assert_eq!(listing.as_array().unwrap().len(), 3);
    folder.write("raw", [0xc0, 0x03, 0x5f, 0xd6]);
    assert_eq!(run(&folder, "disasm --raw aarch64 --address 0x7f00 raw").1, "code:\n  7f00  c0035fd6  ret\n");
}

/// The command and the C library are linked with the stand-ins for Capstone's detail tables.
#[test]
fn the_command_lists_aarch64_as_the_whole_of_capstone_does() {
    let (folder, mut bytes) = (Folder::new(), vec![0; 400_000]);
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    folder.write("raw", &bytes);
    let whole = Code::new(Cpu::AArch64, 0, &bytes).disassemble().unwrap().to_string();
    let trimmed = run(&folder, "disasm --raw aarch64 raw").1;
    assert_eq!(whole.lines().zip(trimmed.lines()).find(|(whole, trimmed)| whole != trimmed), None);
    assert!(whole.len() == trimmed.len() && whole.contains(", #0xffff"));
}

#[test]
fn takes_archives_and_folders() {
    let folder = two_objects();
    folder.shell("ar rc full.a a.o; ar rcT thin.a a.o; mkdir -p x/deep y; cp a.o a.c x/deep; cp full.a y");
    for pair in ["full.a thin.a", "x y", "a.o y"] {
        assert_eq!(run(&folder, &format!("diff {pair}")).0, 0, "{pair}");
    }
    folder.shell("cp b.o x/deep/a.o");
    assert_eq!(run(&folder, "diff x y").0, 1);
}

#[test]
fn trouble_is_status_2_with_its_cause() {
    let folder = two_objects();
    folder.shell("head -c 300 a.o >cut.o; ar rc full.a a.o b.o; head -c 2000 full.a >cut.a; mkdir empty bad; echo text >bad/x.o; cc -flto -c a.c -o lto.o");
    let mut cases = vec![
        ("a.o cut.o", "truncated"),
        ("full.a cut.a", "truncated"),
        ("a.o absent.o", "cannot read"),
        ("empty empty", "no object"),
        ("a.o bad", "unknown format"),
        ("lto.o lto.o", "-flto"),
        ("-f absent a.o b.o", "no symbol matches"),
    ];
    if have(&["clang-22"]) {
        folder.shell("clang-22 --target=wasm32 -c a.c -o wasm.o; head -c 90 wasm.o >cut.wasm");
        cases.extend([("a.o wasm.o", "different CPUs"), ("wasm.o cut.wasm", "truncated")]);
    }
    for (arguments, cause) in cases {
        let (status, out, errors) = run(&folder, &format!("diff {arguments}"));
        assert!(status == 2 && out.is_empty() && errors.contains(cause), "{arguments}: {status}, {errors}");
    }
}
