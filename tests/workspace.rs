//! The layers that docs/architecture.md describes, and what a Rust host has to build.
// An emulated test cannot run cargo.
#![cfg(target_arch = "x86_64")]

mod support;

use std::collections::BTreeSet;
use std::process::Command;

use support::{Folder, LinkTrusted, ROOT, c_object, call, stdout_of};

/// This program links only if jitcore sets no allocator of its own.
#[global_allocator]
static ALLOCATOR: std::alloc::System = std::alloc::System;

fn crates_built_for(arguments: &[&str]) -> BTreeSet<String> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["tree", "--edges=normal,build", "--prefix=none"]).args(arguments).current_dir(ROOT);
    stdout_of(&mut cargo).lines().filter_map(|line| Some(line.split_once(' ')?.0.to_owned())).collect()
}

#[test]
fn a_host_can_have_its_own_allocator() {
    let object = c_object("long entry(void) { return 42; }");
    let engine = jitcore::Engine::new().unwrap();
    assert_eq!(call(&engine.library("answer").object(&object).link_trusted().unwrap(), "entry"), 42);
}

#[test]
fn a_host_that_only_links_builds_no_disassembler_or_command_line() {
    let only_links = crates_built_for(&["--package=jitcore", "--no-default-features"]);
    let command = crates_built_for(&["--package=jitcore-command"]);
    for heavy in ["capstone", "wasmparser", "clap", "serde_json"] {
        assert!(command.contains(heavy) && !only_links.contains(heavy), "{heavy}");
    }
}

#[test]
fn the_linker_cannot_reach_the_system() {
    let crates = crates_built_for(&["--package=jitcore-link"]);
    assert!(crates.contains("object") && !crates.contains("libc"), "{crates:?}");
    let folders = format!("'{ROOT}'/crates/base/src '{ROOT}'/crates/stackmap/src '{ROOT}'/crates/link/src");
    let uses = Folder::new()
        .shell(&format!("grep -rnE 'std::(fs|env|thread|process|time|net)' {folders} || [ $? = 1 ]"));
    assert_eq!(uses, "");
}

#[test]
fn only_the_platform_crate_calls_the_c_library() {
    let users = Folder::new().shell(&format!(
        r#"cd '{ROOT}'; grep -rlE '\blibc::|\bregion::(page|protect|alloc)|"(syscall|svc [^"]*)"|"/proc' src crates/*/src |
        cut -d/ -f1,2 | sort -u"#
    ));
    assert_eq!(users, "crates/platform\n");
    let manifests = format!("cd '{ROOT}'; grep -lE '^(libc|region|rustix|nix)\\b' crates/*/Cargo.toml");
    assert_eq!(Folder::new().shell(&manifests), "crates/platform/Cargo.toml\n");
}
