//! Hosts that use the dynamic loader themselves, or bring their own allocator, unwinder or checker.

mod support;

use support::{Folder, have_real_cpu, program, stdout_of, system_library};

const GUARDED: &str = "extern \"C\" void fail();
    struct Guard { long &count; ~Guard() { ++*(volatile long *)&count; } };
    __attribute__((noinline)) void guarded(long &count) { Guard guard{count}; fail(); }";

/// What `entry` gives in a host built with `host_flags`. Paths are relative to the folder.
fn outcome(folder: &Folder, host_flags: &str, arguments: &[&str]) -> String {
    let host = folder.host("tests/c/neighbours.cpp", host_flags);
    stdout_of(program(host).current_dir(folder.path("")).args(arguments)).trim().into()
}

#[test]
fn the_cxx_library_as_an_input_agrees_with_the_hosts_operator_new() {
    let folder = Folder::new();
    let source = "extern \"C\" long entry() {
        long *volatile boxed = new long(100); long value = *boxed; delete boxed; return value; }";
    folder.compile("a.cpp", source, "-O2");
    assert_eq!(outcome(&folder, "-DOWN_ALLOCATOR", &["a.o", "libstdc++.so.6"]), "100");
}

#[test]
fn linked_code_and_a_shared_library_use_the_same_variable() {
    let folder = Folder::new();
    folder.write("b.c", "long shared_counter = 20; void count(void) { shared_counter++; }");
    folder.shell("cc -shared -fPIC b.c -o interposed.so; cc -shared -fPIC -Wl,-Bsymbolic b.c -o symbolic.so");
    let source =
        "extern long shared_counter; void count(void); long entry(void) { count(); return shared_counter; }";
    folder.compile("a.c", source, "-fPIC");
    assert_eq!(outcome(&folder, "-rdynamic", &["a.o", "./interposed.so"]), "11");
    assert_eq!(outcome(&folder, "-rdynamic", &["a.o", "./symbolic.so"]), "21");
}

#[test]
fn the_next_definition_is_the_processs() {
    let folder = Folder::new();
    let source = "#define _GNU_SOURCE\n#include <dlfcn.h>
        long labs(long n) { long (*next)(long) = dlsym(RTLD_NEXT, \"labs\"); return next ? next(n) + 1 : -1; }
        long entry(void) { return labs(-41); }";
    folder.compile("a.c", source, "-fno-builtin");
    assert_eq!(outcome(&folder, "", &["a.o"]), "42");

    folder.write("b.c", "long answer(void) { return 42; }");
    folder.write("b.map", "ONE { global: answer; };");
    folder.shell("cc -shared -fPIC b.c -Wl,--version-script=b.map -o versioned.so");
    let source = r#"#define _GNU_SOURCE
        #include <dlfcn.h>
        long entry(void) {
            long (*next)(void) = dlvsym(RTLD_NEXT, "answer", "ONE");
            return next && !dlvsym(RTLD_NEXT, "answer", "TWO") && dlerror() ? next() : -1;
        }"#;
    folder.compile("a.c", source, "");
    assert_eq!(outcome(&folder, "", &["a.o", "./versioned.so"]), "42");
}

#[test]
fn the_programs_handle_leads_to_the_inputs_and_their_dependencies() {
    let folder = Folder::new();
    folder.write("b.c", "long deep(void) { return 42; }");
    folder.shell("cc -shared -fPIC b.c -o deep.so; cc -shared -Wl,--no-as-needed ./deep.so -o shallow.so");
    let source = r#"#include <dlfcn.h>
        long entry(void) { long (*deep)(void) = dlsym(dlopen(0, RTLD_NOW), "deep"); return deep ? deep() : -1; }"#;
    folder.compile("a.c", source, "");
    assert_eq!(outcome(&folder, "", &["a.o", "./shallow.so"]), "42");
}

#[test]
fn exceptions_from_the_hosts_own_unwinder_run_cleanups_and_are_caught() {
    let folder = Folder::new();
    let entry =
        "extern \"C\" long entry() { long count = 0; try { guarded(count); } catch (...) { count += 10; }
        return count; }";
    folder.compile("catches.cpp", &format!("{GUARDED} {entry}"), "-O2");
    folder.compile("constructs.cpp", "extern \"C\" void fail(); int early = (fail(), 1);", "-O2");
    let mut hosts = vec!["-static-libgcc -static-libstdc++"];
    hosts.extend(system_library("libunwind.so.8").map(|_| "-Wl,--no-as-needed -l:libunwind.so.8"));
    for host in hosts {
        assert_eq!(outcome(&folder, host, &["catches.o"]), "11", "{host}");
        assert_eq!(outcome(&folder, host, &["--alone", "catches.o"]), "11", "{host}");
        assert!(outcome(&folder, host, &["constructs.o"]).contains("a constructor"), "{host}");
    }
}

#[test]
fn a_leak_checker_sees_what_a_librarys_variables_hold() {
    if !have_real_cpu() || system_library("libasan.so").is_none() {
        return;
    }
    let folder = Folder::new();
    let host = folder.host("tests/c/neighbours.cpp", "-fsanitize=address");
    let finds_leak = |last_step: &str| {
        let source = format!(
            "#include <stdlib.h>\nvoid *kept[99];
            long entry(void) {{ for (int n = 0; n < 99; n++) {{ kept[n] = malloc(9); {last_step}; }} return 0; }}"
        );
        !program(&host).arg(folder.compile("a.c", &source, "")).output().unwrap().status.success()
    };
    assert!(!finds_leak("") && finds_leak("kept[n] = 0"));
}

#[test]
fn an_allocator_among_the_inputs_gives_way_to_the_processs() {
    let folder = Folder::new();
    folder.write("b.c", "void free(void *block) { __builtin_trap(); } long other(void) { return 1; }");
    folder.shell("cc -shared -fPIC b.c -o allocator.so");
    let source = "#include <stdlib.h>\n#include <string.h>
        long other(void); long entry(void) { free(strdup(\"a\")); return other(); }";
    folder.compile("a.c", source, "-fno-builtin");
    assert_eq!(outcome(&folder, "", &["a.o", "./allocator.so"]), "1");
}

#[test]
fn a_sanitizers_runtime_is_not_loaded_late() {
    let Some(runtime) = system_library("libasan.so") else { return };
    let folder = Folder::new();
    folder.write("b.c", "long entry(long *p) { return *p; }");
    folder.shell("cc -shared -fPIC -fsanitize=address b.c -o checked.so");
    for input in [runtime.to_str().unwrap(), "./checked.so"] {
        assert!(outcome(&folder, "", &[input]).contains("only if the process starts with it"));
    }
}

#[test]
fn a_leak_checker_that_could_not_throw_refuses_the_cxx_runtime() {
    if !have_real_cpu() || system_library("libasan.so").is_none() {
        return;
    }
    let folder = Folder::new();
    let host = folder.host("tests/c/run_entry.c", "-fsanitize=address");
    let output = program(host).arg("libstdc++.so.6").output().unwrap();
    assert!(String::from_utf8(output.stderr).unwrap().contains("started without the C++ runtime"));
}

#[test]
fn a_statically_linked_host_links_objects_and_says_what_it_cannot_do() {
    let folder = Folder::new();
    let source = "long supplied(void); volatile long size = 8;
        long entry(void) { long to, from = 2; __builtin_memcpy(&to, &from, size); return to + supplied(); }";
    folder.compile("plain.c", source, "");
    folder.compile("threads.c", "__thread long v; long entry(void) { return v; }", "-ftls-model=local-exec");
    folder.write("a.ll", "");
    let mut host = program(folder.host_with_archive("tests/c/static_host.c", "-static"));
    let printed =
        stdout_of(host.current_dir(folder.path("")).args(["plain.o", "threads.o", "libm.so.6", "a.ll"]));
    let outcomes: Vec<_> = printed.lines().map(|line| line.contains("statically linked")).collect();
    assert!(printed.starts_with("42\n") && outcomes == [false, true, true, true], "{printed}");
}

/// `tests/c/glibc.c`, run in the folder on `source`.
fn check_glibc(folder: &Folder, check: &str, source: &str, flags: &str, libraries: &[String]) {
    let mut host = program(folder.host("tests/c/glibc.c", "-rdynamic"));
    host.current_dir(folder.path("")).env("LANGUAGE", "xx");
    stdout_of(host.arg(check).arg(folder.compile("a.c", source, flags)).args(libraries));
}

#[test]
fn the_loaders_messages_may_be_translated() {
    let (folder, original) = (Folder::new(), "cannot allocate memory in static TLS block");
    // A catalogue of one message: its header, where the two strings are, and the strings.
    let len = original.len() as u32;
    let header = [0x9504_12de, 0, 1, 28, 36, 0, 0, len, 44, 4, 45 + len].map(u32::to_le_bytes);
    folder.shell("mkdir -p xx/LC_MESSAGES");
    folder
        .write("xx/LC_MESSAGES/libc.mo", [header.as_flattened(), original.as_bytes(), b"\0voll\0"].concat());
    let source = "__thread long v[1000] = {41}; long entry(void) { return ++*v; }";
    check_glibc(&folder, "translated", source, "-ftls-model=local-exec", &[]);
}

#[test]
fn a_fork_does_not_wait_for_a_link_that_waits_for_the_exit_list() {
    // The emulator's own locks are not safe across a fork among threads.
    if have_real_cpu() {
        let source = "long entry(void) { return 42; } __attribute__((destructor)) static void d(void) {}";
        check_glibc(&Folder::new(), "exit-list", source, "", &[]);
    }
}

#[test]
fn a_shared_librarys_variable_is_found_in_every_place_of_the_threads_vector() {
    let folder = Folder::new();
    folder.write("b.c", "__thread long v = 41;");
    folder.shell("cc -shared -fPIC b.c -o b.so; for n in $(seq 20); do cp b.so $n.so; done");
    let libraries: Vec<_> = (1..=20).map(|n| format!("./{n}.so")).collect();
    let source = "extern __thread long v; long entry(void) { return ++v; }";
    check_glibc(&folder, "modules", source, "-fPIC", &libraries);
}
