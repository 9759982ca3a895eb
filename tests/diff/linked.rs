//! Programs and shared libraries.

use jitcore::disasm::{Files, Program};

use crate::objects::differing;
use crate::support::{Folder, have};

const SOURCE: &str =
    "int puts(const char *); int greet(void) { return puts(\"hello\") + 1; } int main(void) { return 0; }";

#[test]
fn a_call_through_a_stub_is_listed_by_its_callee() {
    let folder = Folder::new();
    folder.write("a.c", SOURCE);
    folder.shell("cc -O2 -shared -fPIC -s a.c -o a.so");
    let files = Files::read(folder.path("a.so")).unwrap();
    let program = Program::new(&files, &|_, _| {}).unwrap();
    let listing =
        program.items().find(|item| item.symbol() == b"greet").unwrap().disassemble().unwrap().to_string();
    assert!(listing.contains(" puts@GLIBC_2") && listing.contains("\"hello\""), "{listing}");
}

#[test]
fn a_program_with_no_symbols_or_unwind_table_is_listed_as_code() {
    let folder = Folder::new();
    folder.write("a.s", ".globl _start\n_start: nop; ret; ret\n.ascii \"a sentence among the instructions, as some compilers leave\"\n.long -1");
    folder.shell("cc -c a.s; ld -s a.o -o program");
    let files = Files::read(folder.path("program")).unwrap();
    let program = Program::new(&files, &|_, _| {}).unwrap();
    let code = program.items().find(|item| item.is_function()).unwrap();
    assert_eq!(code.disassemble().unwrap().instructions().next().unwrap().mnemonic, "ret");
}

#[test]
fn what_the_loader_is_told_counts() {
    let folder = Folder::new();
    folder.write("a.c", SOURCE);
    folder.write("versions", "V1 { global: *; };");
    folder.shell("mkdir a b; cc -O2 -fPIC -c a.c; cc -shared a.o -o a/lib.so; cc -shared -Wl,--build-id=none a.o -o b/lib.so");
    let found = || differing(&folder.path("a"), &folder.path("b")).unwrap();
    assert_eq!(found(), [""; 0]);
    for flags in
        ["-soname=x", "--no-as-needed,-lm", "-z,execstack", "--version-script=versions", "-init=greet"]
    {
        folder.shell(&format!("cc -shared -Wl,{flags} a.o -o b/lib.so"));
        assert!(found().contains(&"(file)".into()), "{flags}");
    }
}

/// Builds `source` twice, with the macros `A` and `B` as `pair` has them and then exchanged.
#[track_caller]
fn assert_exchange_shows(source: &str, pair: [&str; 2], flags: &str, linker: &str) {
    let folder = Folder::new();
    folder.write("a.c", source);
    for (output, [a, b]) in [("a.so", pair), ("b.so", [pair[1], pair[0]])] {
        folder
            .shell(&format!("cc -O1 -fPIC -DA={a} -DB={b} {flags} -c a.c; {linker} -shared a.o -o {output}"));
    }
    let found = |other| differing(&folder.path("a.so"), &folder.path(other)).unwrap();
    assert_eq!(found("a.so"), [""; 0]);
    assert_ne!(found("b.so"), [""; 0], "{source}");
}

#[test]
fn the_order_of_nameless_data_counts_where_the_file_holds_zeros() {
    let users = "void *any(int i) { return all[i]; } void *one(void) { return all[A]; }
                 void *other(void) { return all[B]; }";
    assert_exchange_shows(&format!("static void *volatile all[3]; {users}"), ["1", "2"], "", "ld -s");
    if have(&["ld.lld-22"]) {
        let table = "extern char x, y, z; __attribute__((visibility(\"hidden\"), section(\".data.rel.ro\")))
                     void *all[] = {&x, [A] = &y, [B] = &z};";
        assert_exchange_shows(&format!("{table} {users}"), ["1", "2"], "", "ld.lld-22 -s");
    }
}

#[test]
fn a_section_is_not_taken_for_the_linkers_by_its_name_or_type() {
    if !have(&["ld.lld-22"]) {
        return;
    }
    for section in [r#".pltx,\"a\",%progbits"#, r#".mine,\"a\",%0x60000100"#] {
        let source = format!(
            r#"#define TEXT(x) #x
               #define BYTE(x) asm(".pushsection {section}\n.byte " TEXT(x) "\n.popsection");
               BYTE(A)"#
        );
        assert_exchange_shows(&source, ["1", "2"], "", "ld.lld-22");
    }
}

#[test]
fn a_call_to_an_indirect_function_is_not_a_call_to_its_resolver() {
    let source = "static long real(void) { return 1; }
        __attribute__((noipa)) static void *resolver(void) { return real; }
        static long chosen(void) __attribute__((ifunc(\"resolver\")));
        long one(void) { return (long)A() + 1; } long other(void) { return (long)B() + 1; }";
    assert_exchange_shows(source, ["chosen", "resolver"], "", "ld");
}

#[test]
fn a_relative_vtable_is_compared_by_its_functions() {
    if !have(&["clang++-22", "ld.lld-22"]) {
        return;
    }
    let folder = Folder::new();
    let source = r#"
        struct Base { virtual int pure() = 0; virtual int kept(); };
        struct Other { virtual int other(); };
        struct Shape : Base, Other { int pure(); int other(); virtual int FIRST(); virtual int SECOND(); };
        enum { east_value = 100, west_value };
        #define JOIN(a, b) a##b
        #define DEFINE(name) int Shape::name() { return JOIN(name, _value); }
        int Base::kept() { return 1; } int Other::other() { return 2; }
        int Shape::pure() { return 3; } int Shape::other() { return 4; }
        DEFINE(EARLY) DEFINE(LATE)
        [[gnu::visibility("default")]] Base *make() { return new Shape; }"#;
    folder.write("a.cpp", source);
    let (forward, backward) = (["east", "west"], ["west", "east"]);
    for (compiling, linking) in [("", ""), ("", "-s"), ("-fno-rtti", ""), ("-fno-rtti", "-s")] {
        let build = |name: &str, [first, second]: [&str; 2], [early, late]: [&str; 2]| {
            folder.shell(&format!(
                "clang++-22 -O1 -fPIC -fvisibility=hidden -fexperimental-relative-c++-abi-vtables {compiling} \
                 -DFIRST={first} -DSECOND={second} -DEARLY={early} -DLATE={late} -c a.cpp
                 ld.lld-22 -shared {linking} a.o -o {name}"
            ));
            folder.path(name)
        };
        let original = build("a.so", forward, forward);
        let found = |slots| differing(&original, &build("b.so", slots, backward)).unwrap();
        assert_eq!(found(forward), [""; 0], "only moved, with {compiling}{linking}");
        // The table's numbers are those of the original.
        assert_ne!(found(backward), [""; 0], "exchanged, with {compiling}{linking}");
    }
}

#[cfg(target_arch = "x86_64")]
#[test]
fn a_callee_counts_where_its_stub_cannot_be_followed() {
    if have(&["ld.lld-22"]) {
        let source = "int A(void); int f(void) { return A() + 1; }";
        assert_exchange_shows(source, ["east", "west"], "", "ld.lld-22 -z retpolineplt");
    }
}

#[cfg(target_arch = "x86_64")]
#[test]
fn a_callee_counts_where_only_its_distance_from_the_got_is_left() {
    let imported = "int A(void); int f(void) { return A() + 1; }";
    let own = "#define OWN __attribute__((noipa, used, no_reorder)) static
        enum { east_value, west_value };
        #define JOIN(a, b) a##b
        #define DEFINE(name) OWN int name(int x) { return x + 2 + JOIN(name, _value); }
        DEFINE(A) DEFINE(B) int f(void) { return A(1) + 1; }";
    for source in [imported, own] {
        assert_exchange_shows(source, ["east", "west"], "-mcmodel=large", "ld");
    }
}
