//! Link flags for the command.

include!("../diff/stand_in_flags.rs");

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // A debugger finds these in the command even after it is stripped.
    println!("cargo::rustc-link-arg-bins=-Wl,--export-dynamic-symbol=__jit_debug_[dr]*");
    for flags in stand_in_flags() {
        println!("cargo::rustc-link-arg-bins={flags}");
    }
}
