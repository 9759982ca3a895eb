//! `jitcore run`.

mod support;

use support::{Folder, jitcore, stdout_of};

#[test]
fn main_gets_its_arguments_and_sets_the_status() {
    let folder = Folder::new();
    let source = r#"#include <math.h>
        #include <stdio.h>
        #include <stdlib.h>
        int main(int argc, char **argv) { fprintf(stdout, "%s %.1f %d\n", argv[1], j0(atof(argv[2])), !argv[argc]); return 37; }"#;
    let output = jitcore()
        .args(["run", "-lm"])
        .arg(folder.compile("a.c", source, ""))
        .args(["--", "--odd", "0"])
        .output()
        .unwrap();
    assert_eq!(
        (output.status.code(), &*output.stdout, &*output.stderr),
        (Some(37), &b"--odd 1.0 1\n"[..], &b""[..])
    );
}

#[test]
fn constructors_get_the_programs_arguments() {
    let folder = Folder::new();
    let source = r#"#include <stdio.h>
        static char **early;
        __attribute__((constructor)) static void show(int argc, char **argv) {
            for (early = argv; argc--;) printf("%s,", *argv++);
        }
        int main(int argc, char **argv, char **envp) { return argv != early || argv + argc + 1 != envp; }"#;
    folder.compile("a.c", source, "");
    let shown =
        |words: &[&str]| stdout_of(jitcore().current_dir(folder.path("")).args(["run", "a.o"]).args(words));
    assert_eq!([shown(&["-lm"]), shown(&["--", "-x", "--", ""])], ["a.o,", "a.o,-x,--,,"]);
}

#[test]
fn libraries_are_found_by_name() {
    let folder = Folder::new();
    folder.compile("part.c", "long part(void) { return 40; }", "");
    folder.shell("ar rcs libpart.a part.o");
    let source = r#"#include <iostream>
        extern "C" long part();
        extern "C" long answer() { std::cout << "said" << std::endl; return part() + 2; }"#;
    let mut command = jitcore();
    command
        .args(["run", "--entry", "answer", "-lstdc++", "-lpart", "-lc", "-lpthread", "-L"])
        .arg(folder.path(""));
    assert_eq!(stdout_of(command.arg(folder.compile("a.cpp", source, ""))), "said\n42\n");
}

/// A cross compiler's libraries are elsewhere.
#[cfg(target_arch = "x86_64")]
#[test]
fn the_compilers_own_libraries_are_found() {
    let folder = Folder::new();
    let object = folder.compile("a.c", "int main(void) { return 0; }", "--coverage");
    stdout_of(jitcore().args(["run", "-lgcov"]).arg(object));
    assert!(folder.path("a.gcda").exists());
}

#[test]
fn trouble_is_explained_with_status_2() {
    let folder = Folder::new();
    let object = folder.compile("a.c", "int lost(void); int f(void) { return lost(); }", "");
    for (arguments, fragment) in
        [(&[][..], "lost, used by f in"), (&["-lnowhere"], "cannot find the library \"nowhere\"")]
    {
        let output = jitcore().arg("run").args(arguments).arg(&object).output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(2) && message.contains(fragment), "{message}");
    }
}
