//! Programs and shared libraries.

use jitcore::disasm::{Files, Program};

use crate::objects::differing;
use crate::support::Folder;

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
