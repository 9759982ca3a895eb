//! Every unwinder sees the rules of the code that is at an address now; see `c/unwinders.cpp`.

mod support;

use support::{Folder, program, stdout_of, system_library};

/// Gives the folder, with the inputs `144` and `1040`, named after their frames' sizes.
fn with_inputs() -> Folder {
    let folder = Folder::new();
    folder.write("script", "SECTIONS { .text : { *(.text) . = ALIGN(8); } .eh_frame : { *(.eh_frame) } }");
    for size in [144, 1040] {
        let source = format!("long entry(void f(char *)) {{ char bytes[{size}]; f(bytes); return *bytes; }}");
        folder.compile(&format!("{size}.c"), &source, "-O2 -fno-stack-protector -fomit-frame-pointer");
        folder.shell(&format!(
            "cc -nostdlib -static -Wl,-T,script,--build-id=none {size}.o -o whole
            objcopy -O binary -j .text -j .eh_frame whole {size}.block; objcopy -O binary -j .eh_frame whole {size}.table"
        ));
    }
    folder
}

fn check(folder: &Folder, host_flags: &str, private_unwinder: Option<&str>) {
    let mut host = program(folder.host("tests/c/unwinders.cpp", host_flags));
    stdout_of(host.current_dir(folder.path("")).args(["144", "1040"]).args(private_unwinder));
}

#[test]
fn libunwind_forgets_disposed_code_however_it_was_loaded() {
    let Some(libunwind) = system_library("libunwind.so.8") else { return };
    let folder = with_inputs();
    check(&folder, "-Wl,--no-as-needed -l:libunwind.so.8", None);
    std::fs::copy(libunwind, folder.path("renamed.so")).unwrap();
    check(&folder, "", Some("./renamed.so"));
}

#[test]
#[cfg_attr(not(target_arch = "x86_64"), ignore = "the archive is installed for x86-64")]
fn libunwind_forgets_disposed_code_where_it_is_part_of_the_program() {
    if system_library("libunwind.a").is_some() {
        check(&with_inputs(), "-no-pie -l:libstdc++.a -l:libunwind.a -llzma", None);
    }
}

#[test]
#[cfg_attr(not(target_arch = "x86_64"), ignore = "the library is installed for x86-64")]
fn llvms_libunwind_unwinds_reused_addresses_even_under_a_data_limit() {
    if system_library("libunwind.so.1").is_none() {
        return;
    }
    let folder = with_inputs();
    let host = folder.host("tests/c/unwinders.cpp", "-Wl,--no-as-needed -l:libunwind.so.1");
    folder.shell(&format!("{host:?} 144 1040; ulimit -d 100000; {host:?} 144 1040"));
}
