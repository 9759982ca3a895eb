//! The README's example and command work as written.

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
