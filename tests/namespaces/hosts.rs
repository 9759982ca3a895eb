//! The C interface, the REPL example and the manual.

use std::io::Write;
use std::process::Stdio;

use crate::support::{Folder, ROOT, have, program, snippets, stdout_of};

#[test]
fn the_c_interface_keeps_its_conventions() {
    let folder = Folder::new();
    let caller =
        folder.compile("caller.c", "long callee(void); long entry(void) { return callee() + 1; }", "-fPIC");
    let callee = "long host(void), asked(void); long callee(void) { return host() + asked(); }";
    stdout_of(
        program(folder.host("tests/namespaces/interface.c", ""))
            .arg(caller)
            .arg(folder.compile("callee.c", callee, "-fPIC")),
    );
}

/// In the manual's session, a line that begins with `> ` is typed, and the others are printed.
#[test]
fn the_repl_does_what_the_manual_shows() {
    if cfg!(target_arch = "aarch64") && !have(&["llc-22"]) {
        return;
    }
    let (folder, page) =
        (Folder::new(), std::fs::read_to_string(format!("{ROOT}/docs/namespaces.md")).unwrap());
    let (typed, printed): (Vec<_>, Vec<_>) =
        snippets(&page, "text")[0].lines().partition(|line| line.starts_with("> "));
    let mut repl = program(folder.host("examples-c/repl.c", ""));
    let repl = repl.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    typed.iter().for_each(|line| writeln!(repl.stdin.as_ref().unwrap(), "{}", &line[2..]).unwrap());
    let output = repl.wait_with_output().unwrap();
    assert!(output.status.success());
    assert_eq!(String::from_utf8(output.stdout).unwrap().lines().collect::<Vec<_>>(), printed);
}
