//! The CPU that the built-in compiler generates code for, in LLVM's words.

use jitcore_llvm::{Target, features, triple};

use crate::Settings;

pub const DATA_LAYOUT: &str =
    "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128";
/// Before LLVM 18.
pub const OLDER_DATA_LAYOUT: &str = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-f80:128-n8:16:32:64-S128";

pub struct Machine {
    pub cpu: String,
    pub features: String,
}

impl Machine {
    /// An error names the setting that is not known.
    pub fn new(settings: &Settings) -> Result<Self, String> {
        let changes = || settings.features.split(',').filter(|change| !change.is_empty());
        for change in changes() {
            let name = change.strip_prefix(['+', '-']);
            let name = name
                .ok_or_else(|| format!("the feature '{}' must begin with + or -", change.escape_debug()))?;
            if !features::is_x86_64s(name) {
                return Err(unknown(change, "feature"));
            }
        }
        let (cpu, own) = if settings.cpu == "native" { host() } else { (&*settings.cpu, Vec::new()) };
        if !jitcore_codegen::knows_cpu(cpu) {
            return Err(unknown(cpu, "processor"));
        }
        Ok(Self { cpu: cpu.into(), features: own.into_iter().chain(changes()).collect::<Vec<_>>().join(",") })
    }

    pub fn target(&self) -> jitcore_codegen::Target<'_> {
        jitcore_codegen::Target { cpu: &self.cpu, features: &self.features }
    }

    pub fn describe(&self) -> Target {
        let triple = triple::HOST.to_string_lossy().into_owned();
        Target::without_llvm(triple, DATA_LAYOUT.into(), self.cpu.clone(), self.features.clone())
    }
}

fn unknown(name: &str, kind: &str) -> String {
    format!("'{}' is not a recognized {kind} for the built-in compiler", name.escape_debug())
}

/// This machine's features, and the plainest name under which LLVM passes vectors as it would for this CPU.
#[cfg(target_arch = "x86_64")]
fn host() -> (&'static str, Vec<&'static str>) {
    // The standard library also checks that the kernel saves the registers.
    macro_rules! detect {
        ($($rust:tt => $llvm:literal),*) => {
            [$(if is_x86_feature_detected!($rust) { concat!("+", $llvm) } else { concat!("-", $llvm) }),*]
        };
    }
    let v2 = detect!("sse3" => "sse3", "ssse3" => "ssse3", "sse4.1" => "sse4.1", "sse4.2" => "sse4.2",
        "popcnt" => "popcnt", "cmpxchg16b" => "cx16");
    let v3 = detect!("avx" => "avx", "avx2" => "avx2", "fma" => "fma", "f16c" => "f16c", "bmi1" => "bmi",
        "bmi2" => "bmi2", "lzcnt" => "lzcnt", "movbe" => "movbe");
    let v4 = detect!("avx512f" => "avx512f", "avx512bw" => "avx512bw", "avx512cd" => "avx512cd",
        "avx512dq" => "avx512dq", "avx512vl" => "avx512vl");
    let levels = [&v2[..], &v3, &v4];
    let cpu = match levels.iter().take_while(|level| level.iter().all(|it| it.starts_with('+'))).count() {
        0 => "x86-64",
        1 => "x86-64-v2",
        2 => "x86-64-v3",
        // Only AMD has this, and only there does LLVM prefer 512-bit vectors.
        _ if is_x86_feature_detected!("sse4a") => "znver4",
        _ => "x86-64-v4",
    };
    (cpu, levels.concat())
}

#[cfg(not(target_arch = "x86_64"))]
fn host() -> (&'static str, Vec<&'static str>) {
    ("generic", Vec::new())
}
