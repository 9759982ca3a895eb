//! Each folder in `cases/` is a program that in-process linkers get wrong. Its `case.txt` says how to `build` it,
//! its `inputs` and shared `libs`, and what to `expect` from `long entry(void)`. Each is run by the system
//! linker, by the command, and by a PIE and a non-PIE host.
//!
//! A field such as `build-aarch64` takes the place of the plain one on that CPU. A case with a `cpu` field is about
//! that CPU alone.

mod support;

use std::env::consts::ARCH;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use libtest_mimic::{Arguments, Trial};
use support::{Folder, MAIN, ROOT, have, jitcore, program, stdout_of};

fn find_field(case: &Path, name: &str) -> Option<String> {
    let text = fs::read_to_string(case.join("case.txt")).unwrap();
    let find = |key: String| text.lines().find_map(|line| line.strip_prefix(&key));
    Some(find(format!("{name}-{ARCH}:")).or_else(|| find(format!("{name}:")))?.trim().to_owned())
}

fn check(case: &Path, hosts: &[std::path::PathBuf]) {
    let [build, names, libs, expected] =
        &["build", "inputs", "libs", "expect"].map(|name| find_field(case, name).unwrap());
    let needs_lld = build.contains("--crel");
    let mut tools: Vec<_> = build.split([' ', '(']).filter(|word| word.ends_with("-22")).collect();
    tools.extend(needs_lld.then_some("ld.lld-22"));
    if !have(&tools) {
        return;
    }
    let out = Folder::new();
    stdout_of(Command::new("sh").args(["-ec", build]).current_dir(case).env("OUT", out.path("")));
    let inputs: Vec<_> = names.split_whitespace().map(|input| out.path(input)).collect();
    let libs: Vec<_> = libs.split_whitespace().collect();
    let expected = format!("{expected}\n");

    out.write("reference.c", MAIN);
    let linker = if needs_lld { "clang-22 --ld-path=ld.lld-22" } else { "cc" };
    let model = if build.contains("-fno-pic") { "-no-pie" } else { "" };
    let lib_flags: String = libs.iter().map(|lib| format!(" -l:{lib}")).collect();
    // A case's shared library is found by the run path. With large pages, Debian's qemu may fail to open one that is
    // needed by its full path, since it refuses system calls on the end of the loader's last page.
    let flags = "-w -pthread -Wl,-rpath,'$ORIGIN'";
    out.shell(&format!("{linker} {model} {flags} reference.c {names}{lib_flags} -ldl -o reference"));
    assert_eq!(stdout_of(&mut program(out.path("reference"))), expected, "with the system linker");

    assert_eq!(stdout_of(jitcore().args(["run", "--entry", "entry"]).args(&inputs).args(&libs)), expected);
    for host in hosts {
        assert_eq!(stdout_of(program(host).args(&inputs).args(&libs)), expected, "in {}", host.display());
    }
}

fn main() -> std::process::ExitCode {
    let folder = std::sync::Arc::new(Folder::new());
    let built_in = folder.clone();
    let hosts = std::sync::Arc::new(LazyLock::new(move || built_in.entry_hosts()));
    let mut cases: Vec<_> = fs::read_dir(Path::new(ROOT).join("tests/cases"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|case| find_field(case, "cpu").is_none_or(|cpu| cpu == ARCH))
        .collect();
    cases.sort();
    let trials = cases.into_iter().map(|case| {
        let (hosts, name) = (hosts.clone(), case.file_name().unwrap().display().to_string());
        Trial::test(name.clone(), move || {
            // A skip is recorded under the thread's name.
            let thread = std::thread::Builder::new().name(name).spawn(move || check(&case, &hosts))?;
            thread.join().map_err(|_| "see the panic above".into())
        })
    });
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit_code()
}
