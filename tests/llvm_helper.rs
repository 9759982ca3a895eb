//! The process that runs LLVM, as C hosts see it; see `c/helper.c`.

mod llvm;
mod support;

use std::path::Path;
use std::process::Command;

use jitcore::compile::Settings;
use support::{Folder, ROOT, program, shared_library, snippets, stdout_of};

fn have_llvm() -> bool {
    llvm::engine_with(Settings::default()).is_some()
}

fn check(host: &mut Command, name: &str) {
    let output = host.arg(name).output().unwrap();
    assert!(
        output.status.success() && output.stdout.is_empty() && output.stderr.is_empty(),
        "{name}: {output:?}"
    );
}

fn loader_of(host: &Path) -> String {
    let headers = stdout_of(Command::new("readelf").arg("-l").arg(host).env("LC_ALL", "C"));
    headers.split("interpreter: ").nth(1).unwrap().split(']').next().unwrap().into()
}

#[test]
fn the_shared_library_is_its_own_helper() {
    if !have_llvm() {
        return;
    }
    let folder = Folder::new();
    let host = folder.host("tests/c/helper.c", "");
    for name in ["lifetime", "ignoring", "reaping", "closing", "forking", "killed", "interface", "leaderless"]
    {
        check(&mut program(&host), name);
    }
    check(program(loader_of(&host)).arg(&host), "lifetime");

    // It is found by a relative path, which the host then leaves, and may not be executed.
    folder.shell(&format!(
        "mkdir 'odd: name'; cp helper 'odd: name'; install -m 644 {:?} 'odd: name/libjitcore.so.0'",
        shared_library()
    ));
    let mut relative = program(loader_of(&host));
    relative.current_dir(folder.path("odd: name")).args(["--preload", "./libjitcore.so.0", "./helper"]);
    check(&mut relative, "lifetime");
}

#[test]
fn the_static_library_serves_in_a_program_and_in_a_plugin() {
    if !have_llvm() {
        return;
    }
    let folder = Folder::new();
    let archive = shared_library().with_extension("a");
    folder.shell(&format!(
        "cc -Wall -Wextra -Werror -fPIC -I'{ROOT}/include' -c '{ROOT}/tests/c/helper.c'
        cc helper.o {archive:?} -Wl,--gc-sections,-S -pthread -lm -ldl -o static
        cc -shared -Wl,-u,jitcore_link,-u,jitcore_compile,-u,jitcore_engine_target,-u,jitcore_engine_new,-S \
            -Wl,-u,jitcore_library_symbol,-u,jitcore_library_dispose,-u,jitcore_engine_dispose,-u,jitcore_string_dispose \
            -Wl,-Bsymbolic {archive:?} -pthread -lm -ldl -o libplugin.so
        cc helper.o -L. -lplugin -Wl,-rpath,'$ORIGIN' -pthread -o plugged"
    ));
    let host = folder.path("static");
    check(&mut program(&host), "lifetime");
    check(&mut program(&host), "killed");
    check(&mut program(&host), "leaderless");
    check(program(loader_of(&host)).arg(&host), "lifetime");
    check(&mut program(folder.path("plugged")), "lifetime");
    check(&mut program(folder.path("plugged")), "leaderless");
}

#[test]
fn the_manuals_example_runs() {
    if !have_llvm() {
        return;
    }
    let example = snippets(include_str!("../docs/ir.md"), "c")[0];
    let folder = Folder::new();
    let includes = "#include <jitcore.h>\n#include <stdio.h>\n#include <string.h>";
    let source = folder.write("example.c", format!("{includes}\nint main(void) {{ {example} }}"));
    assert_eq!(stdout_of(&mut program(folder.host(source.to_str().unwrap(), ""))), "42\n");
}
