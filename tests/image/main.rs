//! Flat images.

mod applied;
mod command;
mod damage;
mod layout;
#[path = "../support/mod.rs"]
mod support;

use std::ffi::CStr;

use jitcore::image::{Image, Options, Selection};
use support::{Folder, ROOT, have, program, stdout_of};

const PROGRAM: &str = include_str!("program.c");
const TARGETS: [&str; 2] = ["x86_64-linux-gnu", "aarch64-linux-gnu"];

fn have_llvm() -> bool {
    have(&["clang-22", "ld.lld-22", "llvm-readelf-22"])
}

/// Compiles `source`, whose language `name` gives, to `a.o`.
fn clang(folder: &Folder, target: &str, name: &str, source: &str, flags: &str) -> Vec<u8> {
    folder.write(name, source);
    folder.shell(&format!("clang-22 --target={target} -O2 {flags} -c {name} -o a.o"));
    read(folder, "a.o")
}

fn read(folder: &Folder, name: &str) -> Vec<u8> {
    std::fs::read(folder.path(name)).unwrap()
}

fn allocated() -> Options {
    Options::default().selection(Selection::Allocated)
}

fn lay_out(file: &[u8]) -> Image {
    Image::new(file, &Options::default()).unwrap()
}

/// Supplies what `program.c` needs, from `start` on.
fn externals(start: u64) -> impl Fn(&CStr) -> Option<u64> {
    move |name| [c"outside", c"variable"].iter().position(|&it| it == name).map(|it| start + 64 * it as u64)
}

#[test]
fn the_c_abi_keeps_its_conventions() {
    let folder = Folder::new();
    stdout_of(program(folder.host("tests/image/abi.c", "")).arg(folder.compile("a.c", PROGRAM, "-O1 -fPIC")));
}

#[test]
fn the_example_runs() {
    let folder = Folder::new();
    let guest = std::fs::read_to_string(format!("{ROOT}/examples-c/guests/image.c")).unwrap();
    let guest = folder.compile("a.c", &guest, "-O2 -fcommon");
    assert_eq!(
        stdout_of(program(folder.host("examples-c/image.c", "")).arg(guest)),
        "the last square = 9801\n"
    );
}

#[test]
fn every_symbol_and_section_of_a_large_file_is_found_by_name() {
    let folder = Folder::new();
    let each =
        |number| format!(".section .data.{number},\"aw\"\n.globl v{number}\nv{number}: .quad {number}\n");
    folder.compile("a.s", &(0..20_000).map(each).collect::<String>(), "");
    folder.compile("local.s", ".data\nv7: .quad -1\nown: .quad 0\n", "");
    folder.shell("cc -nostdlib -r local.o a.o -o all.o");
    let image = lay_out(&read(&folder, "all.o"));
    for number in 0..20_000u64 {
        let offset = image.symbol(format!("v{number}")).unwrap().value;
        assert_eq!(image.bytes()[offset as usize..][..8], number.to_le_bytes());
        assert_eq!(image.section(format!(".data.{number}")).unwrap().offset, offset);
    }
    assert!(
        image.symbol("own").is_some() && image.symbol("v").is_none() && image.section(".data.").is_none()
    );
}
