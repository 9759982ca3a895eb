//! Link flags for `libjitcore_orc.so`.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // The interface is LLVM's, so the name needs no version of jitcore's.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libjitcore_orc.so");
    // Fork handlers and linked code point into the library, so `dlclose` must leave it mapped.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    println!("cargo::rerun-if-changed=hidden.s");
    let folder = std::env::var("CARGO_MANIFEST_DIR").expect("cargo sets CARGO_MANIFEST_DIR");
    println!("cargo::rustc-cdylib-link-arg={folder}/hidden.s");
}
