//! Bad input gives an error that names its cause, and leaves the engine as it was.

mod support;

use jitcore::{Engine, ErrorKind};
use object::Endianness;
use object::elf::{self, FileHeader64};
use object::read::elf::{FileHeader, SectionHeader};
use support::{Folder, LinkTrusted, assert_refused, c_object, call, object};

const SOURCE: &str = r#"
    long strtol(const char *, char **, int);
    long table[3] = {1, 2, 3}, zero[40]; static const char *volatile text = "39";
    long f(void) { return strtol(text, 0, 10) + table[2] + zero[7]; }"#;

fn sample() -> Vec<u8> {
    object("a.c", SOURCE, "-O1 -fPIC -w")
}

/// The file offsets of a section's header and contents.
fn find_section(bytes: &[u8], name: &str) -> (usize, usize) {
    let header = FileHeader64::<Endianness>::parse(bytes).unwrap();
    let endian = header.endian().unwrap();
    let (index, section) =
        header.sections(endian, bytes).unwrap().section_by_name(endian, name.as_bytes()).unwrap();
    (header.e_shoff(endian) as usize + 64 * index.0, section.sh_offset(endian) as usize)
}

fn patched(mut bytes: Vec<u8>, at: usize, with: &[u8]) -> Vec<u8> {
    bytes[at..at + with.len()].copy_from_slice(with);
    bytes
}

#[track_caller]
fn assert_object_refused(bytes: &[u8], fragments: &[&str]) {
    let engine = Engine::new().unwrap();
    assert_refused(engine.library("a").object(bytes).labelled("bad.o").process().link_trusted(), fragments);
    assert_eq!(call(&engine.library("a").object(&sample()).process().link_trusted().unwrap(), "f"), 42);
}

#[test]
fn every_truncation_of_an_object_or_archive_is_refused() {
    let folder = Folder::new();
    folder.write("a.o", sample());
    folder.shell("ar rcs a.a a.o");
    let engine = Engine::new().unwrap();
    for whole in [sample(), std::fs::read(folder.path("a.a")).unwrap()] {
        for len in 0..whole.len() {
            assert!(
                engine.library("a").object(&whole[..len]).process().export("f").link_trusted().is_err(),
                "at {len}"
            );
        }
        assert_eq!(
            call(&engine.library("a").object(&whole).process().export("f").link_trusted().unwrap(), "f"),
            42
        );
    }
}

#[test]
fn damaged_objects_never_panic_or_keep_the_name() {
    let (engine, whole) = (Engine::new().unwrap(), sample());
    let mut random = fastrand::Rng::with_seed(2);
    let mut refused = 0;
    for _ in 0..30_000 {
        let mut bytes = whole.clone();
        for _ in 0..random.usize(1..4) {
            let value = random.choice([0, 1, 2, 4, 8, 0x7f, 0x80, 0xff, random.clone().u8(..)]).unwrap();
            // This would make a symbol an indirect function, and so run damaged code.
            bytes[random.usize(..whole.len())] = if value & 0xf == elf::STT_GNU_IFUNC.0 { 0 } else { value };
        }
        if let Err(error) = engine.library("a").object(&bytes).process().link_trusted() {
            assert!(!matches!(error.kind(), ErrorKind::NameInUse { .. } | ErrorKind::Internal(_)), "{error}");
            refused += 1;
        }
    }
    assert!(refused > 3_000);
}

#[test]
fn other_formats_and_cpus_are_named() {
    assert_object_refused(b"", &["bad.o", "empty"]);
    assert_object_refused(b"int main() {}", &["bad.o", "not recognized"]);
    assert_object_refused(b"\xcf\xfa\xed\xfe\x07\0\0\x01", &["Mach-O"]);
    assert_object_refused(b"\0asm\x01\0\0\0", &["WebAssembly"]);
    assert_object_refused(&patched(sample(), 18, &elf::EM_RISCV.0.to_le_bytes()), &["another CPU", "RISCV"]);
    assert_object_refused(&patched(sample(), 4, &[1]), &["64-bit"]);
    assert_object_refused(&patched(sample(), 16, &[2]), &["ET_EXEC", "-c"]);
    assert_object_refused(&object("a.c", SOURCE, "-O1 -flto -w"), &["-ffat-lto-objects"]);
    assert_object_refused(&object("a.c", SOURCE, "-Wa,--execstack -w"), &["executable stack"]);
    let clones = ".section .tm_clone_table,\"aw\"\n.quad 1, 2";
    assert_object_refused(&object("a.s", clones, ""), &["-fgnu-tm"]);
    assert_object_refused(
        &object("a.s", ".section .both,\"awx\"\n.byte 0", "-Wa,-W"),
        &[".both", "writable and executable"],
    );
}

#[test]
fn bad_relocations_name_their_site() {
    let first = find_section(&sample(), ".rela.text").1;
    assert_object_refused(
        &patched(sample(), first + 8, &[200, 0]),
        &["f in bad.o", "unknown relocation type 200"],
    );
    assert_object_refused(&patched(sample(), first + 2, &[9]), &["f in bad.o", "outside its section"]);
    assert_object_refused(&patched(sample(), first + 14, &[9]), &["bad.o", "symbol that does not exist"]);
    let narrow = object("a.s", ".data\n.globl here\nhere: .short here", "");
    assert_object_refused(&narrow, &["here in bad.o", "16 against 'here'", "range of -32768..=65535"]);
}

#[test]
fn sizes_past_the_limits_are_refused() {
    let header = find_section(&sample(), ".bss").0;
    assert_object_refused(
        &patched(sample(), header + 32, &u64::MAX.to_le_bytes()),
        &["writable data", "limit"],
    );
    assert_object_refused(
        &patched(sample(), header + 48, &(1u64 << 40).to_le_bytes()),
        &["alignment", "limit"],
    );
    assert_object_refused(&patched(sample(), header + 48, &[24]), &["power of two"]);
}

#[test]
fn undefined_symbols_are_reported_together_with_their_users() {
    let first = object(
        "a.cpp",
        "namespace n { int lost(double); } extern int gone; int use(int) { return n::lost(gone); }",
        "-fPIC",
    );
    let second =
        c_object("extern int gone; int other(void) { return gone; } __asm__(\".globl never_used\");");
    let engine = Engine::new().unwrap();
    let error =
        engine.library("a").object(&first).labelled("one.o").object(&second).link_trusted().unwrap_err();
    let ErrorKind::Undefined(symbols) = error.kind() else { panic!("{error}") };
    let mut found: Vec<_> =
        symbols.iter().map(|symbol| (symbol.name.as_str(), symbol.users.join("; "))).collect();
    found.sort();
    let expected = [
        ("gone", "use(int) in one.o; other in input 1"),
        ("n::lost(double) [_ZN1n4lostEd]", "use(int) in one.o"),
    ];
    assert_eq!(found, expected.map(|(name, users)| (name, users.to_owned())));
    let message = error.to_string().replace("input 1", "two.o");
    let manual = include_str!("../docs/linking.md")
        .split("```\n")
        .find(|it| it.starts_with("undefined symbols:"))
        .unwrap();
    assert!(manual.lines().all(|line| message.lines().any(|printed| printed == line)), "{message}");
}

#[test]
fn duplicates_name_both_definitions() {
    let (engine, bytes) = (Engine::new().unwrap(), c_object("long twice = 1;"));
    let link = || engine.library("a").object(&bytes).labelled("one.o");
    assert_refused(
        link().object(&bytes).labelled("two.o").link_trusted(),
        &["duplicate definition of symbol 'twice'", "one.o", "two.o"],
    );
    assert_refused(link().import("twice", 8).link_trusted(), &["'twice'", "the imports", "one.o"]);
    assert_refused(
        link().import("x", 8).import("x", 16).link_trusted(),
        &["duplicate definition of symbol 'x'"],
    );
}

#[test]
fn names_and_files_that_are_wrong_are_named() {
    let (engine, folder) = (Engine::new().unwrap(), Folder::new());
    let first = engine.library("taken").import("n", 1).link_trusted().unwrap();
    assert_refused(engine.library("taken").import("n", 2).link_trusted(), &["'taken' is already in use"]);
    assert_eq!(engine.lookup("taken", "n").unwrap().1, 1);
    drop(first);
    assert_refused(engine.find("taken"), &["no such library: 'taken'"]);
    assert_refused(engine.library("").link_trusted(), &["name is empty"]);
    assert_refused(engine.library("a").dependency("evil\x1b[2J\n").link_trusted(), &["evil\\u{1b}[2J\\n"]);
    assert_refused(engine.library("a").export("x").export("y").link_trusted(), &["does not define 'x', 'y'"]);
    assert_refused(
        engine.library("a").file(&folder.path("absent.o")).link_trusted(),
        &["absent.o", "No such file"],
    );
    assert_refused(engine.library("a").file("libabsent.so.7").link_trusted(), &["libabsent.so.7"]);
    folder.write("s.c", "long big[9999] = {1};");
    folder.shell("mkfifo pipe; cc -shared -fPIC s.c -o s.so; head -c 9000 s.so > cut.so; echo 'INPUT(loop.so)' > loop.so");
    assert_refused(engine.library("a").file(&folder.path("pipe")).link_trusted(), &["not a regular file"]);
    assert_refused(engine.library("a").file(&folder.path("cut.so")).link_trusted(), &["cut.so", "truncated"]);
    folder.write("many.so", format!("GROUP({})", "s.so ".repeat(1000)));
    assert_refused(
        engine.library("a").file(&folder.path("many.so")).link_trusted(),
        &["ways that lead to", "s.so"],
    );
    assert_refused(
        engine.library("a").file(&folder.path("loop.so")).link_trusted(),
        &["ways that lead to", "loop.so"],
    );
}

#[test]
fn a_failed_link_runs_no_constructor() {
    let bytes = c_object("extern long ran; __attribute__((constructor)) static void c(void) { ran++; }");
    let (engine, ran) = (Engine::new().unwrap(), std::sync::atomic::AtomicI64::new(0));
    let link = |name| engine.library(name).object(&bytes).import("ran", ran.as_ptr() as u64);
    let _first = link("a").link_trusted().unwrap();
    assert!(link("a").link_trusted().is_err() && link("b").export("absent").link_trusted().is_err());
    assert_eq!(ran.into_inner(), 1);
}

#[test]
fn the_c_librarys_start_files_are_refused() {
    let [Some(first), Some(last)] = ["crti.o", "crtn.o"].map(support::system_library) else { return };
    assert_refused(
        Engine::new().unwrap().library("a").file(&first).file(&last).link_trusted(),
        &["crti.o", "start file"],
    );
}

#[test]
#[cfg(target_arch = "x86_64")]
fn the_size_of_an_outside_symbol_is_not_guessed() {
    let bytes = object("a.s", ".globl f; f: movl $_IO_2_1_stdout_@SIZE, %eax; ret\n", "");
    assert_object_refused(&bytes, &["_IO_2_1_stdout_", "size"]);
}

#[test]
fn a_deeply_nested_name_does_not_overflow_a_small_stack() {
    let names = [
        format!("_Z1f{}i", "P".repeat(120)),
        format!("_Z1fIX{}Li1EEEv", "ng".repeat(300)),
        format!("_Z1f{}v{}", "PF".repeat(300), "vE".repeat(300)),
        format!("_RINvC1a1f{}h{}", "INtC1a1b".repeat(240), "E".repeat(241)),
        "_Z4flatv".into(),
    ];
    let bytes = object("a.s", &format!(".data\n.quad {}\n", names.join(", ")), "");
    for (kib, shown) in [(192, "_Z4flatv"), (512, "_Z4flatv"), (1100, "flat()"), (4096, "flat()")] {
        let link =
            || assert_refused(Engine::new().unwrap().library("a").object(&bytes).link_trusted(), &[shown]);
        std::thread::scope(|scope| {
            std::thread::Builder::new()
                .stack_size(kib << 10)
                .spawn_scoped(scope, link)
                .unwrap()
                .join()
                .unwrap();
        });
    }
}
