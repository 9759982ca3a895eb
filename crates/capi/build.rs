//! Link flags for `libjitcore.so`.

use std::path::PathBuf;

include!("../diff/stand_in_flags.rs");

const SONAME: &str = "libjitcore.so.0";

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,{SONAME}");
    // Fork handlers, exit handlers and linked code point into the library, so `dlclose` must leave it mapped.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    // The dynamic loader runs the library itself as the LLVM helper; see crates/llvm/src/launch.rs.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-e,jitcore_helper_entry");

    for flags in stand_in_flags() {
        println!("cargo::rustc-cdylib-link-arg={flags}");
    }

    if loader_reads_packed_relocations() {
        // They are 200 KB smaller, and quicker to load.
        println!("cargo::rustc-cdylib-link-arg=-Wl,-z,pack-relative-relocs");
    }

    // A program linked against the build folder asks for the library by its soname.
    let out = PathBuf::from(std::env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    if let Some(profile) = out.ancestors().nth(3) {
        std::os::unix::fs::symlink("libjitcore.so", profile.join(SONAME)).ok();
    }
}

/// True when building for this machine, and it has glibc 2.36 or later.
fn loader_reads_packed_relocations() -> bool {
    let version = std::process::Command::new("getconf").arg("GNU_LIBC_VERSION").output();
    let minor = version
        .ok()
        .and_then(|output| String::from_utf8(output.stdout).ok()?.trim().split('.').nth(1)?.parse().ok());
    std::env::var("HOST") == std::env::var("TARGET") && minor >= Some(36u32)
}
