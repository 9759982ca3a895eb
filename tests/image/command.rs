//! `jitcore image`.

use std::process::Command;

use jitcore::image::Image;
use serde_json::Value;

use crate::support::{Folder, jitcore, stdout_of};
use crate::{PROGRAM, allocated, externals, read};

fn command(folder: &Folder, arguments: &str) -> Command {
    let mut command = jitcore();
    command.current_dir(folder.path("")).args(arguments.split_whitespace());
    command
}

#[test]
fn it_lists_and_writes_what_the_library_gives() {
    let folder = Folder::new();
    let image =
        Image::open(folder.compile("a.c", PROGRAM, "-O1 -fPIC"), &allocated().min_alignment(128)).unwrap();
    let run = |more| {
        stdout_of(&mut command(&folder, &format!("image --sections allocated --align 128 {more} a.o")))
    };

    let listed: Value = serde_json::from_str(&run("--json -o plain")).unwrap();
    assert_eq!(
        (read(&folder, "plain"), &listed["size"]),
        (image.bytes().to_vec(), &image.bytes().len().into())
    );
    for (index, section) in image.sections().iter().enumerate() {
        assert_eq!(listed["sections"][index]["offset"].as_u64(), section.placed.then_some(section.offset));
    }
    for (index, it) in image.relocations().iter().enumerate() {
        let fields =
            ["site", "target", "type", "addend"].map(|key| listed["relocations"][index][key].as_i64());
        assert_eq!(fields, [it.site as i64, it.target as i64, it.kind.into(), it.addend].map(Some));
    }

    let tables = run("--base 0x10000 --define outside=0x7000 --define variable=28736 -o applied");
    assert_eq!(read(&folder, "applied"), image.apply(0x10000, externals(0x7000)).unwrap());
    let has_line = |words: [&str; 2]| tables.lines().any(|line| words.iter().all(|word| line.contains(word)));
    assert!(
        has_line(["0x7000", "outside"]) && has_line(["undefined", "absent"]) && has_line(["0x0", ".text"])
    );

    let failed = command(&folder, "image --base 0 -o never a.o").output().unwrap();
    assert!(failed.status.code() == Some(2) && !folder.path("never").exists());
    assert!(String::from_utf8_lossy(&failed.stderr).contains("a.o: no address was given"));
}

#[test]
fn names_stay_text() {
    let folder = Folder::new();
    folder.compile("a.s", ".data\n.dc.a odd", "");
    folder.shell("objcopy --redefine-sym \"odd=$(printf 'a\\033[2J\"b')\" a.o");
    assert!(stdout_of(&mut command(&folder, "image a.o")).contains("a\\u{1b}[2J\"b"));
    let listed: Value = serde_json::from_str(&stdout_of(&mut command(&folder, "image --json a.o"))).unwrap();
    let symbol = listed["relocations"][0]["symbol"].as_u64().unwrap() as usize;
    assert_eq!(listed["symbols"][symbol]["name"], "a\x1b[2J\"b");
}

#[test]
fn the_manuals_commands_and_rust_work() {
    let manual = include_str!("../../docs/images.md");
    let folder = Folder::new();
    folder.compile("code.c", include_str!("../../examples-c/guests/image.c"), "-O2");
    let commands: Vec<_> = crate::support::snippets(manual, "sh")[0]
        .lines()
        .filter_map(|line| line.strip_prefix("jitcore "))
        .collect();
    assert_eq!(commands.len(), 3);
    for arguments in commands {
        assert!(stdout_of(&mut command(&folder, arguments)).contains("report"));
    }
    // The module's documentation is compiled as a test.
    let rust = crate::support::snippets(manual, "rust")[0];
    assert!(rust.lines().all(|line| include_str!("../../crates/image/src/lib.rs").contains(line)));
}
