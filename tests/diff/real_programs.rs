//! Real programs on each CPU: moving their functions changes no instruction, and every edit of a byte of code is found.

use std::collections::BTreeSet;

use jitcore::demangle::readable;
use jitcore::diff::{Comparison, Status};
use jitcore::disasm::{Files, Program};
use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};

use crate::objects::differing;
use crate::support::{Folder, ROOT, have, real_sources, system_library};

const TARGETS: [&str; 2] = ["x86_64-linux-gnu", "aarch64-linux-gnu"];

/// A folder of real sources, quoted for the shell.
fn sources(folder: &str) -> Option<String> {
    let path = real_sources(folder)
        .filter(|_| have(&["clang-22", "ld.lld-22", "llvm-objcopy-22", "aarch64-linux-gnu-gcc"]))?;
    Some(format!("'{}'", path.display()))
}

fn changed_functions(folder: &Folder, a: &str, b: &str) -> Vec<String> {
    let files = [a, b].map(|name| Files::read(folder.path(name)).unwrap());
    let [a, b] = files.each_ref().map(|files| Program::new(files, &|_, _| {}).unwrap());
    let entries = Comparison::new(&a, &b, &|_, _| {}).unwrap().entries;
    let functions = || entries.iter().filter(|entry| entry.item().is_function());
    assert!(functions().count() > 20);
    functions().filter(|entry| entry.status() != Status::Same).map(|entry| entry.item().name()).collect()
}

/// Flips a bit in the first instruction of functions chosen at random in `moved`. Each must then be changed.
fn check_edits(folder: &Folder, original: &str, moved: &str) {
    let bytes = std::fs::read(folder.path(moved)).unwrap();
    let file = object::File::parse(&*bytes).unwrap();
    let functions: Vec<_> =
        file.symbols().filter(|it| it.kind() == SymbolKind::Text && it.size() > 8).collect();
    let (random, mut edited) = (&mut fastrand::Rng::with_seed(19), bytes.clone());
    let mut names = BTreeSet::new();
    for function in random.choose_multiple(&functions, 12) {
        let section = file.section_by_index(function.section_index().unwrap()).unwrap();
        let start = section.file_range().unwrap().0 + function.address() - section.address();
        edited[start as usize] = bytes[start as usize] ^ 1 << random.u8(..8);
        names.insert(readable(function.name_bytes().unwrap()));
    }
    folder.write("edited", edited);
    let changed = changed_functions(folder, original, "edited");
    let missed: Vec<_> = names.iter().filter(|name| !changed.contains(name)).collect();
    assert!(missed.is_empty(), "{missed:?} are not among {changed:?}");
}

fn check_links(target: &str, sources: &str) -> Folder {
    let folder = Folder::new();
    folder.shell(&format!(
        "clang-22 --target={target} -w -O1 -fPIC -ffunction-sections -c {sources}
         link() {{ output=$1; shift; clang-22 --target={target} -shared -Wl,-z,now -o $output \"$@\"
                   llvm-objcopy-22 --strip-all $output $output-stripped; }}
         link gnu *.o; link gnu-moved $(ls -r *.o); link lld -fuse-ld=lld-22 *.o
         link lld-moved -fuse-ld=lld-22 '-Wl,--shuffle-sections=.text*=7' $(ls -r *.o)"
    ));
    for linker in ["gnu", "lld"] {
        for symbols in ["", "-stripped"] {
            let (a, b) = (format!("{linker}{symbols}"), format!("{linker}-moved{symbols}"));
            assert_eq!(changed_functions(&folder, &a, &b), [""; 0], "{target}: {a}");
        }
    }
    check_edits(&folder, "gnu", "gnu-moved");
    folder
}

#[test]
fn lua() {
    let Some(sources) = sources("lua-src/lua-5.4.7") else { return };
    for target in TARGETS {
        let folder = check_links(target, &format!("{sources}/*.c"));
        folder.shell(&format!("clang-22 --target={target} -O1 -fPIC -c {sources}/lcode.c -o one-section"));
        assert_eq!(
            differing(&folder.path("lcode.o"), &folder.path("one-section")).unwrap(),
            [""; 0],
            "{target}"
        );
    }
}

#[test]
fn zlib() {
    let Some(sources) = sources("libz-sys/src/zlib") else { return };
    for target in TARGETS {
        check_links(target, &format!("{sources}/[!g]*.c"));
    }
}

#[test]
fn a_rust_crate_under_other_hashes() {
    let folder = Folder::new();
    let source = format!("{ROOT}/tests/diff/real_programs/crate.rs");
    for flags in ["", "-C symbol-mangling-version=v0"] {
        let compile =
            format!("rustc --edition 2021 --crate-type lib --emit obj -C opt-level=1 {flags} '{source}'");
        folder.shell(&format!(
            "{compile} --crate-name k -C metadata=a -o a.o; {compile} --crate-name k -C metadata=b -o b.o"
        ));
        assert_eq!(changed_functions(&folder, "a.o", "b.o"), [""; 0], "{flags}");
        check_edits(&folder, "a.o", "b.o");
    }
}

#[test]
fn templates_of_the_cxx_library() {
    if have(&["clang-22", "ld.lld-22", "llvm-objcopy-22", "aarch64-linux-gnu-g++"]) {
        for target in TARGETS {
            check_links(target, &format!("'{ROOT}'/tests/diff/real_programs/*.cpp"));
        }
    }
}

#[test]
fn a_library_is_equivalent_to_itself() {
    for path in ["libz.a", "liblua5.4.a", "libssl.a"].into_iter().filter_map(system_library) {
        let path = path.to_str().unwrap();
        assert_eq!(changed_functions(&Folder::new(), path, path), [""; 0], "{path}");
    }
}
