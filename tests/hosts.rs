//! C and C++ programs that use `libjitcore.so`. Each checks a promise about the whole process; see `c/`.

mod support;

use std::path::PathBuf;
use std::process::Command;

use support::{Folder, ROOT, have, program, stdout_of, system_library};

/// Runs a host, which must succeed and write nothing to standard error.
fn run(host: PathBuf, arguments: &[&dyn AsRef<std::ffi::OsStr>]) -> String {
    let output = program(&host).args(arguments).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{}: {output:?}", host.display());
    String::from_utf8(output.stdout).unwrap()
}

fn check_memory(check: &str, source: &str) {
    let folder = Folder::new();
    run(folder.host("tests/c/memory.c", ""), &[&check, &folder.compile("a.c", source, "-O2")]);
}

const WITH_DATA: &str = "#include <stdio.h>
    long variable = 41; const long *const constant = &variable; char zero[999];
    long entry(void) { return *(long *volatile)constant + fileno(stdout) + zero[5]; }";

#[test]
fn the_header_conventions_hold() {
    let folder = Folder::new();
    let object = folder.compile("a.c", "long supplied(void); long entry(void) { return supplied(); }", "");
    run(folder.host("tests/c/abi.c", ""), &[&object]);
}

#[test]
fn code_and_constants_are_read_only_and_freed_code_traps() {
    check_memory("protection", WITH_DATA);
}

#[test]
fn parent_and_child_are_independent() {
    let folder = Folder::new();
    let one = folder.compile("one.c", "long variable = 1; long entry(void) { return variable; }", "");
    let two = folder.compile("two.c", "long variable = 3; long entry(void) { return variable - 1; }", "");
    let pausing = "void wait_for_fork(void); long entry(void) { return 0; }
        __attribute__((constructor, destructor)) static void both(void) { wait_for_fork(); }";
    run(folder.host("tests/c/fork.c", ""), &[&one, &two, &folder.compile("pausing.c", pausing, "")]);
}

#[test]
fn destructors_run_once_in_order_with_the_hosts_exit_handlers() {
    let folder = Folder::new();
    let source = "#include <pthread.h>\n#include <stdio.h>
        extern char name[];
        static void forking(void) { printf(\"fork %s\\n\", name); }
        __attribute__((constructor)) static void c(void) { pthread_atfork(0, forking, 0); }
        __attribute__((destructor)) static void d(void) { puts(name); }";
    let printed = run(folder.host("tests/c/exit.c", ""), &[&folder.compile("a.c", source, "")]);
    assert_eq!(printed, "early\nfork one\nfork two\ntwo\nhost second\none\nhost first\n");
}

#[test]
fn exceptions_and_backtraces_pass_through_linked_code() {
    let folder = Folder::new();
    // Tiny functions in separate sections, out of address order, around the ones that are on the stack.
    let source = "typedef long F(long); long a(void) { return 1; } long b(void) { return 2; }
        __attribute__((noinline, section(\".text.late\"))) long inner(F *f, long n) { volatile long r = f(n); return r; }
        long through(F *f, long n) { volatile long r = inner(f, n); return r; } long c(void) { return 3; }";
    let object = folder.compile("a.c", source, "-Os");
    let host = folder.host("tests/c/unwind.cpp", "");
    run(host.clone(), &[&object]);
    // An emulator cannot map pages twice without a descriptor.
    if cfg!(target_arch = "x86_64") {
        run(host, &[&"--deprived", &object]);
    }
    run(folder.host("tests/c/unwind.cpp", "-static-libgcc -static-libstdc++"), &[&object]);
}

#[test]
fn the_demo_runs_and_is_clean_under_valgrind() {
    let folder = Folder::new();
    let guest = std::fs::read_to_string(format!("{ROOT}/examples-c/guests/demo.c")).unwrap();
    let (host, guest) = (folder.host("examples-c/demo.c", ""), folder.compile("guest.c", &guest, "-O2"));
    let printed = run(host.clone(), &[&guest]);
    assert!(
        printed.contains("168 primes") && printed.ends_with("guest: destructor\nhost: unloaded\n"),
        "{printed}"
    );
    if cfg!(target_arch = "x86_64") && have(&["valgrind"]) {
        let checks = ["-q", "--error-exitcode=9", "--leak-check=full", "--errors-for-leak-kinds=definite"];
        assert_eq!(stdout_of(Command::new("valgrind").args(checks).arg(host).arg(guest)), printed);
    }
}

#[test]
fn the_systems_static_sqlite_answers_a_query() {
    let Some(sqlite) = system_library("libsqlite3.a") else { return };
    assert_eq!(run(Folder::new().host("examples-c/sqlite.c", ""), &[&sqlite]), "sum = 5050\nroot = 10.0\n");
}

/// AArch64 is tested in an emulator, which has no seccomp and whose own memory would be measured.
#[cfg(target_arch = "x86_64")]
mod resources {
    use super::{WITH_DATA, check_memory};

    const TINY: &str = include_str!("../bench/workloads/tiny.c");

    #[test]
    fn a_warm_link_makes_no_system_call() {
        check_memory("no-system-calls", WITH_DATA);
    }

    #[test]
    fn debug_information_adds_no_system_call_and_no_growth() {
        let folder = super::Folder::new();
        let (host, object) =
            (folder.host("tests/c/memory.c", ""), folder.compile("a.c", WITH_DATA, "-O2 -g"));
        for check in ["no-system-calls", "no-growth", "protection"] {
            super::run(host.clone(), &[&check, &object]);
        }
    }

    #[test]
    fn cycles_leave_no_growth() {
        let with_handlers =
            format!("{WITH_DATA} __attribute__((destructor)) static void d(void) {{ variable++; }}");
        check_memory("no-growth", &with_handlers);
    }

    #[test]
    fn a_hundred_thousand_tiny_libraries_are_small_and_come_back() {
        check_memory("many-tiny", TINY);
    }

    #[test]
    fn large_libraries_return_their_memory() {
        check_memory(
            "many-large",
            "const char text[200000] = {40}; char data[200000] = {2}; long entry(void) { return *text + *data; }",
        );
    }
}
