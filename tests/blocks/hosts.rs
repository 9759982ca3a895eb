//! C programs that use the blocks' C functions.

use crate::support::{Folder, ROOT, program, stdout_of};

#[test]
fn the_example_vm_agrees_with_its_interpreter() {
    let output = stdout_of(&mut program(Folder::new().host("examples-c/vm.c", "")));
    assert!(output.contains("all 400 results agree") && output.contains("compiled share"), "{output}");
}

#[test]
fn the_c_functions_keep_their_conventions_and_stubs_keep_arguments() {
    stdout_of(&mut program(Folder::new().host("tests/c/blocks.c", "")));
}

#[test]
fn a_call_that_changes_code_interrupts_other_threads_once() {
    stdout_of(&mut program(Folder::new().host("tests/c/barriers.c", "")));
}

#[test]
fn the_manuals_example_runs() {
    let page = std::fs::read_to_string(format!("{ROOT}/docs/blocks.md")).unwrap();
    let source = crate::support::snippets(&page, "c")[0];
    let folder = Folder::new();
    let host = folder.host(folder.write("manual.c", source).to_str().unwrap(), "");
    assert_eq!(stdout_of(&mut program(host)), "1\n2\n");
}
