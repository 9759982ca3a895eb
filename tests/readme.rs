//! The README's example and command work as written.

mod support;

use support::{Folder, jitcore, program, stdout_of};

#[test]
fn the_example_and_the_command_print_the_answer() {
    let readme = include_str!("../README.md");
    let body = readme.split("```c\n").nth(1).unwrap().split("```").next().unwrap();
    let folder = Folder::new();
    folder.compile("answer.c", "long entry(void) { return 42; }", "");
    let source = folder
        .write("host.c", format!("#include <jitcore.h>\n#include <stdio.h>\nint main(void) {{\n{body}}}"));
    let host = folder.host(source.to_str().unwrap(), "");
    assert_eq!(stdout_of(program(host).current_dir(folder.path(""))), "42\n");

    let command = readme.split("`target/release/jitcore ").nth(1).unwrap().split('`').next().unwrap();
    assert_eq!(stdout_of(jitcore().args(command.split(' ')).current_dir(folder.path(""))), "42\n");
}
