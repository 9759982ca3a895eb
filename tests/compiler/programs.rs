//! Whole programs from real front ends print what they do when LLVM compiles the same IR.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use crate::harness::{assert_none, built_in, sized, through, try_built_in};
use crate::support::{Folder, MAIN, ROOT, have, jitcore, real_sources, skip, stdout_of};

const LEVELS: [&str; 3] = ["-O0", "-O1", "-O2"];

/// Runs `build`, in which `$S` is the folder of sources here and `$C` the corpus. It writes IR to `*.ll` or `*.bc`.
/// `libraries` are what else the program needs.
fn compare(build: &str, libraries: &str) {
    let (folder, objects) = build_objects(build);
    folder.write("reference.c", MAIN);
    let [ours, theirs] = ["ours", "theirs"].map(|maker| {
        let objects: String = objects.iter().map(|name| format!("{name}.{maker}.o ")).collect();
        folder.shell(&format!(
            "cc reference.c {objects} {libraries} -lm -lstdc++ -latomic -o {maker}; ./{maker}"
        ))
    });
    let first_difference = ours.lines().zip(theirs.lines()).find(|(ours, theirs)| ours != theirs);
    assert!(ours == theirs, "{build}: {first_difference:?}");
}

/// Gives the names of the modules. Each has become `NAME.ours.o` and `NAME.theirs.o`.
fn build_objects(build: &str) -> (Folder, Vec<String>) {
    let folder = Folder::new();
    let names =
        folder.shell(&format!("S='{ROOT}/tests/compiler/sources' C='{ROOT}/tests/corpus'; {build}; ls"));
    let names: Vec<_> = names
        .lines()
        .filter(|name| name.ends_with(".ll") || name.ends_with(".bc"))
        .map(String::from)
        .collect();
    assert!(!names.is_empty(), "{build} wrote no IR");
    // LLVM 22 no longer reads some of LLVM 14's constant expressions.
    let version = if build.starts_with("clang-14") { 14 } else { 22 };
    let oracle = format!("llc-{version} -O0 -filetype=obj -relocation-model=pic");
    for name in &names {
        let ir = fs::read(folder.path(name)).unwrap();
        folder.write(
            &format!("{name}.ours.o"),
            try_built_in(&ir).unwrap_or_else(|error| panic!("{build}: {error}")),
        );
        folder.write(&format!("{name}.theirs.o"), through(&oracle, &ir));
    }
    (folder, names)
}

fn clang(compiler: &str, flags: &str, sources: &str) {
    if have(&[compiler, &compiler.replace("clang", "llc")]) {
        compare(&format!("{compiler} -Wall -Wextra -Werror -S -emit-llvm {flags} {sources}"), "");
    }
}

#[test]
fn the_c_corpus() {
    let more = ["-Os -fPIC -fcommon -fstack-protector-all -fvisibility=hidden", "-O1 -g -fexceptions"];
    for flags in LEVELS.iter().chain(&more) {
        clang("clang-22", flags, "$C/c/main.c $C/c/parts.c");
    }
}

#[test]
fn the_cxx_corpus() {
    for flags in sized(&["-O1"][..], &LEVELS) {
        clang("clang-22", &format!("-std=c++17 {flags}"), "$C/cxx/main.cpp $C/cxx/shapes.cpp");
    }
    for flags in sized(&[][..], &LEVELS) {
        clang("clang-22", &format!("-std=c++17 {flags}"), "$C/real/streams.cpp");
    }
}

#[test]
fn frames_jumps_and_linkages_in_c() {
    for flags in LEVELS {
        clang("clang-22", &format!("{flags} -fPIC -fstack-clash-protection"), "$S/features.c");
    }
}

#[test]
fn floats_under_each_of_clangs_models() {
    for flags in ["-O0", "-O2 -fno-math-errno"] {
        clang("clang-22", &format!("{flags} -DSTRICT=0"), "$S/floats.c");
        clang("clang-22", &format!("{flags} -DSTRICT=1 -ffp-model=strict"), "$S/floats.c");
    }
}

#[test]
fn exceptions() {
    for flags in LEVELS {
        clang("clang-22", &format!("{flags} -std=c++14 -fPIC"), "$S/exceptions.cpp");
    }
}

#[test]
fn typed_pointers_from_clang_14() {
    for flags in sized(&["-O1"][..], &LEVELS) {
        // It does not count an ifunc as a use of the resolver.
        clang("clang-14", &format!("{flags} -Wno-unused-function"), "$C/c/main.c $C/c/parts.c");
        clang("clang-14", &format!("{flags} -fPIC -fstack-clash-protection"), "$S/features.c");
        clang("clang-14", &format!("{flags} -std=c++14"), "$S/exceptions.cpp");
    }
}

#[test]
fn globals_and_constant_expressions() {
    if have(&["llc-22"]) {
        compare("cp $S/globals.ll $S/other_globals.ll .", "");
    }
}

#[test]
fn rust_with_panics_and_threads() {
    for level in sized(&["1"][..], &["0", "1", "2", "3", "s"]).iter().filter(|_| have(&["llc-22"])) {
        let flags =
            "--edition 2024 -D warnings --crate-type staticlib -C codegen-units=1 --emit llvm-ir,link";
        compare(&format!("rustc {flags} -C opt-level={level} $C/rust/lib.rs"), "liblib.a");
    }
}

#[test]
fn llvmlites_builder() {
    if have(&["jitcore-python", "llc-22"]) {
        compare("jitcore-python $S/builder.py >built.ll", "");
    }
}

/// The linker's cases that are plain objects, with clang's IR in their place. jitcore links these.
#[test]
fn the_linkers_cases() {
    if !have(&["clang-22"]) {
        return;
    }
    let mut count = 0;
    let cases = fs::read_dir(Path::new(ROOT).join("tests/cases")).unwrap().map(|entry| entry.unwrap().path());
    for case in cases.collect::<BTreeSet<_>>() {
        let text = fs::read_to_string(case.join("case.txt")).unwrap();
        let field = |name: &str| text.lines().find_map(|line| line.strip_prefix(name)).unwrap_or("").trim();
        let has_assembly = |entry: fs::DirEntry| fs::read_to_string(entry.path()).unwrap().contains("asm");
        if field("cpu:") == "aarch64"
            || field("inputs:").split(' ').any(|input| !input.ends_with(".o"))
            || [".S", "llc", "-mcmodel", "-Wa,"].iter().any(|word| field("build:").contains(word))
            || fs::read_dir(&case).unwrap().flatten().any(has_assembly)
        {
            continue;
        }
        for level in sized(&LEVELS[count % 3..][..1], &LEVELS) {
            let folder = Folder::new();
            let steps = field("build:").split(" && ").map(|step| {
                format!("clang-22 -w {} -S -emit-llvm {level}\n", step.split_once(' ').unwrap().1)
            });
            folder.shell(&format!("OUT=$PWD; cd {case:?}; {}", steps.collect::<String>()));
            let compile = |name| folder.write(name, built_in(fs::read(folder.path(name)).unwrap()));
            let mut run = jitcore();
            run.args(["run", "--entry", "entry"]).args(field("inputs:").split(' ').map(compile));
            assert_eq!(
                stdout_of(run.args(field("libs:").split_whitespace())).trim(),
                field("expect:"),
                "{case:?}"
            );
        }
        count += 1;
    }
    assert!(count > 20);
}

/// `files` are in a crate that `scripts/toolchains/compiler` has fetched.
fn real_program(source: &str, files: &str, flags: &str) {
    let (folder, files) = files.rsplit_once('/').unwrap();
    let Some(folder) = real_sources(folder) else { return };
    let folder = folder.display();
    for level in sized(&LEVELS[..1], &LEVELS).iter().filter(|_| have(&["clang-22", "llc-22"])) {
        compare(
            &format!("clang-22 -w -S -emit-llvm {level} {flags} -I{folder} $S/{source} {folder}/{files}"),
            "",
        );
    }
}

#[test]
fn lua() {
    real_program("run_lua.c", "lua-src/lua-5.4.7/l*.c", "-DLUA_USE_POSIX");
}

#[test]
fn zlib() {
    real_program("run_zlib.c", "libz-sys/src/zlib/[!g]*.c", "");
}

#[test]
#[ignore = "it takes long"]
fn sqlite() {
    real_program(
        "run_sqlite.c",
        "libsqlite3-sys/sqlite3/sqlite3.c",
        "-DSQLITE_ENABLE_MATH_FUNCTIONS -DSQLITE_ENABLE_FTS5",
    );
}

/// Its modules need the server to run. Only those with inline assembly or a CPU's own intrinsics may be declined.
#[test]
fn postgresqls_bitcode_compiles() {
    const FOLDER: &str = "/usr/lib/postgresql/15/lib/bitcode";
    if !Path::new(FOLDER).exists() {
        return skip("PostgreSQL's bitcode");
    }
    let files = Folder::new().shell(&format!("find {FOLDER} -name '*.bc' ! -name '*.index.bc' | sort"));
    let (mut faults, mut compiled) = (Vec::new(), 0);
    for file in files.lines().step_by(sized(40, 1)) {
        match try_built_in(fs::read(file).unwrap()) {
            Ok(_) => compiled += 1,
            Err(error) if error.contains("inline assembly") || error.contains("'llvm.x86.") => {}
            Err(error) => faults.push(format!("{file}: {error}")),
        }
    }
    println!("{compiled} of {} modules compiled", files.lines().count());
    assert_none(&faults);
    assert!(compiled > 10);
}
