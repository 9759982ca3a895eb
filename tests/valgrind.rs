//! Every C example prints the same under valgrind, with no bad access and no leak.
#![cfg(target_arch = "x86_64")]

mod support;

use std::path::PathBuf;
use std::process::Command;

use support::{Folder, ROOT, have, stdout_of, system_library};

/// Runs `examples-c/NAME.c`, and expects its output to have `fragment`.
fn check(name: &str, argument: impl FnOnce(&Folder) -> Option<PathBuf>, fragment: &str) {
    if !have(&["valgrind"]) {
        return;
    }
    let folder = Folder::new();
    let checks = ["-q", "--error-exitcode=9", "--leak-check=full", "--errors-for-leak-kinds=definite"];
    // By default, valgrind does not notice when code in a memory file is patched.
    let checks = checks.into_iter().chain((name == "vm").then_some("--smc-check=all"));
    let host = folder.host(&format!("examples-c/{name}.c"), "");
    let printed = stdout_of(Command::new("valgrind").args(checks).arg(host).args(argument(&folder)));
    assert!(printed.contains(fragment), "{printed}");
}

fn guest(folder: &Folder, name: &str) -> Option<PathBuf> {
    let source = std::fs::read_to_string(format!("{ROOT}/examples-c/guests/{name}.c")).unwrap();
    Some(folder.compile("guest.c", &source, "-O2 -fcommon"))
}

#[test]
fn sqlite() {
    let Some(archive) = system_library("libsqlite3.a") else { return };
    check("sqlite", |_| Some(archive), "sum = 5050");
}

#[test]
fn gc() {
    if have(&["llc-22"]) {
        check("gc", |_| Some(format!("{ROOT}/examples-c/guests/gc.ll").into()), "sum 5020,");
    }
}

#[test]
fn vm() {
    check("vm", |_| None, "all 400 results agree");
}

#[test]
fn image() {
    check("image", |folder| guest(folder, "image"), "the last square = 9801");
}

#[test]
fn diff() {
    check("diff", |_| None, "target");
}
