//! Real programs on each CPU: moving their functions changes no instruction, and every edit of a byte of code is found.

use std::path::{Path, PathBuf};

use jitcore::diff::{Comparison, Entry, Lines, Reason, Status};
use jitcore::disasm::{Files, Program};
use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};

use crate::objects::differing_but_for_padding;
use crate::support::{Folder, ROOT, have, skip};

const TARGETS: [&str; 2] = ["x86_64-linux-gnu", "aarch64-linux-gnu"];

fn sources(folder: &str) -> Option<PathBuf> {
    let toolchains = std::env::var("JITCORE_TOOLCHAINS").unwrap_or_default();
    let path = Path::new(&toolchains).join("real-sources").join(folder);
    if !path.exists() {
        skip("the sources of Lua and zlib");
    }
    (path.exists() && have(&["clang-22", "ld.lld-22", "aarch64-linux-gnu-gcc"])).then_some(path)
}

fn changed_functions(folder: &Folder, a: &str, b: &str) -> Vec<String> {
    changed(folder, a, b).into_iter().map(|(name, _)| name).collect()
}

/// Each with whether it differs only in the constants that it refers to.
fn changed(folder: &Folder, a: &str, b: &str) -> Vec<(String, bool)> {
    let files = [a, b].map(|name| Files::read(folder.path(name)).unwrap());
    let [a, b] = files.each_ref().map(|files| Program::new(files, &|_, _| {}).unwrap());
    let entries = Comparison::new(&a, &b, &|_, _| {}).unwrap().entries;
    assert!(entries.iter().filter(|entry| entry.item().is_function()).count() > 20);
    let changed = entries.iter().filter(|entry| entry.item().is_function() && entry.status() != Status::Same);
    let describe = |entry: &Entry<'_>| {
        let mut is_data = true;
        Lines::default().visit(entry, 0, |line| is_data &= line.reason == Some(Reason::Data));
        (entry.item().name(), is_data)
    };
    changed.map(describe).collect()
}

/// Flips a bit in the first instruction of functions chosen at random.
fn check_edits(folder: &Folder, name: &str) {
    let bytes = std::fs::read(folder.path(name)).unwrap();
    let file = object::File::parse(&*bytes).unwrap();
    let functions: Vec<_> =
        file.symbols().filter(|it| it.kind() == SymbolKind::Text && it.size() > 8).collect();
    let random = &mut fastrand::Rng::with_seed(19);
    for function in random.choose_multiple(&functions, 4) {
        let section = file.section_by_index(function.section_index().unwrap()).unwrap();
        let mut edited = bytes.clone();
        edited[(section.file_range().unwrap().0 + function.address() - section.address()) as usize] ^=
            1 << random.u8(..8);
        folder.write("edited", edited);
        assert!(!changed_functions(folder, name, "edited").is_empty(), "{:?}", function.name());
    }
}

/// `compile` leaves objects in the folder.
fn check_links(target: &str, compile: &str) {
    let folder = Folder::new();
    folder.shell(&format!(
        "clang-22 --target={target} -w -O1 -fPIC -ffunction-sections -c {compile}
         link() {{ output=$1; shift; clang-22 --target={target} -shared -Wl,-z,now -o $output \"$@\"; }}
         link gnu *.o; link gnu-reversed $(ls -r *.o); link gnu-stripped -s *.o; link gnu-both -s $(ls -r *.o)
         link lld -fuse-ld=lld-22 *.o; link lld-shuffled -fuse-ld=lld-22 '-Wl,--shuffle-sections=.text*=7' *.o"
    ));
    assert_eq!(changed_functions(&folder, "lld", "lld-shuffled"), [""; 0], "{target}");
    // A constant with no symbol takes in whatever follows it that nothing refers to, and that depends on the order.
    for (a, b) in [("gnu", "gnu-reversed"), ("gnu-stripped", "gnu-both")] {
        let changed = changed(&folder, a, b);
        assert!(changed.len() <= 16 && changed.iter().all(|it| it.1), "{target}: {a} and {b}: {changed:?}");
    }
    check_edits(&folder, "gnu");
}

#[test]
fn lua() {
    let Some(sources) = sources("lua-src/lua-5.4.7") else { return };
    TARGETS.iter().for_each(|target| check_links(target, &format!("'{}'/*.c", sources.display())));
}

#[test]
fn zlib() {
    let Some(sources) = sources("libz-sys/src/zlib") else { return };
    TARGETS.iter().for_each(|target| check_links(target, &format!("'{}'/[!g]*.c", sources.display())));
}

#[test]
fn function_sections_change_no_function() {
    let Some(sources) = sources("lua-src/lua-5.4.7") else { return };
    let folder = Folder::new();
    for compiler in ["clang-22 --target=x86_64-linux-gnu", "clang-22 --target=aarch64-linux-gnu"] {
        let compile = format!("{compiler} -O2 -fPIC -c '{}/lcode.c'", sources.display());
        folder.shell(&format!("{compile} -o a.o; {compile} -ffunction-sections -o b.o"));
        assert_eq!(
            differing_but_for_padding(&folder.path("a.o"), &folder.path("b.o")),
            [""; 0],
            "{compiler}"
        );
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
        check_edits(&folder, "a.o");
    }
}

#[test]
fn templates_of_the_cxx_library() {
    if have(&["clang-22", "ld.lld-22", "aarch64-linux-gnu-g++"]) {
        TARGETS
            .iter()
            .for_each(|target| check_links(target, &format!("'{ROOT}'/tests/diff/real_programs/*.cpp")));
    }
}
