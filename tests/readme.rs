//! The examples that a new user meets first work as written.

mod support;

use support::{Folder, ROOT, jitcore, program, shared_library, snippets, stdout_of};

#[test]
fn the_example_and_the_command_print_the_answer() {
    let readme = include_str!("../README.md");
    let folder = Folder::new();
    folder.write("host.c", snippets(readme, "c")[0]);
    let library = shared_library();
    folder.shell(&format!(
        "mkdir -p target/release; ln -s '{ROOT}/include'
         for name in libjitcore.so libjitcore.so.0; do ln -s '{}' target/release/$name; done",
        library.display()
    ));
    folder.shell(snippets(readme, "sh")[1]);
    let mut host = program(folder.path("host"));
    assert_eq!(stdout_of(host.env_remove("LD_LIBRARY_PATH").current_dir(folder.path(""))), "42\n");

    let command = readme.split("`target/release/jitcore ").nth(1).unwrap().split('`').next().unwrap();
    assert_eq!(stdout_of(jitcore().args(command.split(' ')).current_dir(folder.path(""))), "42\n");
}

#[test]
fn the_linking_pages_example_prints_the_answer() {
    let (page, folder) = (include_str!("../docs/linking.md"), Folder::new());
    folder.shell(snippets(page, "sh")[0]);
    let source = folder.write("host.c", snippets(page, "c")[0]);
    let mut host = program(folder.host(source.to_str().unwrap(), ""));
    assert_eq!(stdout_of(host.current_dir(folder.path(""))), "42\n");
}

#[test]
fn the_fragments_of_other_pages_compile() {
    let surroundings = "#include <jitcore.h>
        void fragment(JitcoreEngine *engine, JitcoreInput caller, JitcoreInput callee, JitcoreInput object,
                      const char *bitcode, size_t bitcode_len, char *error)";
    let pages = [
        include_str!("../docs/from-orc.md"),
        include_str!("../docs/memory.md"),
        include_str!("../docs/namespaces.md"),
    ];
    let fragments = pages.map(|page| format!("{{ {} }}", snippets(page, "c")[0])).concat();
    let flags = format!("-Wall -Werror -I{ROOT}/include");
    Folder::new().compile("fragments.c", &format!("{surroundings} {{ {fragments} }}"), &flags);
}
