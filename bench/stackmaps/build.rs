//! Links the `libjitcore.so` in the folder that `JITCORE_LIBRARY_DIR` names.

fn main() {
    println!("cargo::rerun-if-env-changed=JITCORE_LIBRARY_DIR");
    if let Ok(folder) = std::env::var("JITCORE_LIBRARY_DIR") {
        println!("cargo::rustc-link-search={folder}");
        println!("cargo::rustc-link-arg=-Wl,-rpath,{folder}");
    }
}
