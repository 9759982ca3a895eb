//! Which target triples mean this machine.

use std::ffi::CStr;

pub const HOST: &CStr =
    if cfg!(target_arch = "aarch64") { c"aarch64-unknown-linux-gnu" } else { c"x86_64-unknown-linux-gnu" };

const CPU_NAMES: [&str; 2] =
    if cfg!(target_arch = "aarch64") { ["aarch64", "arm64"] } else { ["x86_64", "amd64"] };

pub fn check(triple: &str) -> Result<(), String> {
    if suits_host(triple) {
        return Ok(());
    }
    Err(format!("the IR is for another target, {triple:?}; generate it for {HOST:?}"))
}

/// Front ends bake a triple's calling convention and type sizes into their IR. Those of Linux and of bare ELF
/// are this machine's, whoever the vendor is.
fn suits_host(triple: &str) -> bool {
    let mut parts: Vec<_> = triple.split('-').collect();
    // Zig adds versions, as in `linux5.10.0-gnu2.36.0`.
    for part in &mut parts[1..] {
        *part = part.trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '.');
    }
    let says_nothing = |part: &&str| ["", "unknown", "none", "pc", "elf"].contains(part);
    let is_linux = match parts.iter().position(|&part| part == "linux") {
        Some(system) => {
            parts[system + 1..].iter().all(|part| ["gnu", "musl"].contains(part) || says_nothing(part))
        }
        None => false,
    };
    (CPU_NAMES.contains(&parts[0]) || says_nothing(&parts[0]))
        && (is_linux || parts[1..].iter().all(says_nothing))
}

#[test]
fn only_triples_with_this_machines_conventions_suit() {
    let suits = |rest| suits_host(&format!("{}-{rest}", std::env::consts::ARCH));
    for rest in ["pc-linux-gnu", "linux-gnu", "conda-linux-gnu", "redhat-linux", "none-unknown-elf"] {
        assert!(suits(rest), "{rest}");
    }
    assert!(suits("unknown-linux5.10.0-gnu2.36.0") && !suits("unknown-linux-android29"));
    for rest in ["apple-darwin", "pc-windows-msvc", "windows-gnu", "pc-linux-gnux32", "linux-android"] {
        assert!(!suits(rest), "{rest}");
    }
    assert!(suits_host("") && suits_host("unknown-unknown-unknown"));
    assert!(!suits_host("riscv64-unknown-linux-gnu") && !suits_host("wasm32-unknown-unknown"));
}
