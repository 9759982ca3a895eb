//! System calls that fail; see `c/faults.c` and `c/exhaustion.c`. An emulator offers none of the fallbacks.
#![cfg(target_arch = "x86_64")]

mod support;

use support::{Folder, program, stdout_of};

#[test]
fn each_failing_system_call_gives_an_error_or_keeps_every_promise() {
    let folder = Folder::new();
    let sources = [
        "#include <stdio.h>\nlong entry(void) { return 41 + fileno(stdout); }",
        "__thread long mine = 42; long entry(void) { return mine; }",
        "static long f(void) { return 42; } static void *choose(void) { return f; }
         long entry(void) __attribute__((ifunc(\"choose\")));",
        "const char text[3 << 20] = {40}; char data[99] = {2}, zero[1 << 20];
         long entry(void) { return *(volatile char *)text + *data + zero[999]; }",
    ];
    let common = "void *root; long through(long f(void)) { volatile long result = f(); return result; }";
    let objects = (sources.iter().enumerate())
        .map(|(n, source)| folder.compile(&format!("{n}.c"), &format!("{source} {common}"), "-O1"));
    // The script's own folder comes first in the search, and has the right library.
    folder.compile(
        "user.c",
        &format!("long chosen(void); long entry(void) {{ return chosen(); }} {common}"),
        "-O1",
    );
    folder.write("chosen.c", "long chosen(void) { return VALUE; }");
    folder.shell(
        "mkdir later; cc -shared -fPIC -DVALUE=42 chosen.c -o libchosen.so.1
        cc -shared -fPIC -DVALUE=0 chosen.c -o later/libchosen.so.1",
    );
    let mut objects: Vec<_> = objects.collect();
    objects.insert(1, folder.write("script.so", "INPUT(user.o -lchosen)"));
    let temporary = folder.path("temporary");
    std::fs::create_dir(&temporary).unwrap();
    stdout_of(
        program(folder.host("tests/c/faults.c", "-rdynamic"))
            .args(objects)
            .env("TMPDIR", &temporary)
            .env("LIBRARY_PATH", folder.path("later")),
    );
    assert_eq!(temporary.read_dir().unwrap().count(), 0);
}

#[test]
fn running_out_of_memory_is_an_error() {
    let folder = Folder::new();
    let functions: String = (0..2000).map(|n| format!("long f{n}(void) {{ return {n}; }}\n")).collect();
    let object =
        folder.compile("a.c", &(functions + "long entry(void) { return f42(); }"), "-g -ffunction-sections");
    stdout_of(program(folder.host("tests/c/exhaustion.c", "")).arg(object));
}
