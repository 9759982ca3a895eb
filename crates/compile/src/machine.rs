//! The CPU that the built-in compiler generates code for, in LLVM's words.

use jitcore_llvm::{Target, triple};

use crate::Settings;

pub const DATA_LAYOUT: &str =
    "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128";
/// Before LLVM 18.
pub const OLDER_DATA_LAYOUT: &str = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-f80:128-n8:16:32:64-S128";

/// LLVM's features for x86-64, but for other modes of the CPU and for hardening, which only LLVM provides. Each has a
/// space on both sides.
const FEATURES: &str = " \
    3dnow 3dnowa 64bit 64bit-mode adx aes allow-light-256-bit amx-avx512 amx-bf16 amx-complex amx-fp16 amx-fp8 \
    amx-int8 amx-movrs amx-tf32 amx-tile amx-transpose avx avx10.1 avx10.1-256 avx10.1-512 avx10.2 avx10.2-256 \
    avx10.2-512 avx2 avx512bf16 avx512bitalg avx512bw avx512cd avx512dq avx512er avx512f avx512fp16 avx512ifma \
    avx512pf avx512vbmi avx512vbmi2 avx512vl avx512vnni avx512vp2intersect avx512vpopcntdq avxifma avxneconvert \
    avxvnni avxvnniint16 avxvnniint8 bmi bmi2 branch-hint branchfusion ccmp cf cldemote clflushopt clwb clzero cmov \
    cmpccxadd crc32 cx16 cx8 egpr enqcmd ermsb evex512 f16c false-deps-getmant false-deps-lzcnt-tzcnt \
    false-deps-mulc false-deps-mullq false-deps-perm false-deps-popcnt false-deps-range fast-11bytenop \
    fast-15bytenop fast-7bytenop fast-bextr fast-dpwssd fast-gather fast-hops fast-imm16 fast-lzcnt fast-movbe \
    fast-scalar-fsqrt fast-scalar-shift-masks fast-shld-rotate fast-variable-crosslane-shuffle \
    fast-variable-perlane-shuffle fast-vector-fsqrt fast-vector-shift-masks faster-shift-than-shuffle fma fma4 \
    fsgsbase fsrm fxsr gfni hreset idivl-to-divb idivq-to-divl inline-asm-use-gpr32 invpcid kl lea-sp lea-uses-ag \
    lvi-cfi lwp lzcnt macrofusion mmx movbe movdir64b movdiri movrs mwaitx ndd nf no-bypass-delay \
    no-bypass-delay-blend no-bypass-delay-mov no-bypass-delay-shuffle nopl pad-short-functions pclmul pconfig pku \
    popcnt ppx prefer-128-bit prefer-256-bit prefer-legacy-setcc prefer-mask-registers prefer-movmsk-over-vtest \
    prefer-no-gather prefer-no-scatter prefetchi prefetchwt1 prfchw ptwrite push2pop2 raoint rdpid rdpru rdrnd \
    rdseed retpoline-indirect-branches retpoline-indirect-calls rtm sahf sbb-dep-breaking serialize sgx sha sha512 \
    shstk slow-3ops-lea slow-incdec slow-lea slow-pmaddwd slow-pmulld slow-pmullq slow-shld slow-two-mem-ops \
    slow-unaligned-mem-16 slow-unaligned-mem-32 sm3 sm4 soft-float sse sse-unaligned-mem sse2 sse3 sse4.1 sse4.2 \
    sse4a ssse3 tbm tsxldtrk tuning-fast-imm-vector-shift uintr use-aa use-glm-div-sqrt-costs use-slm-arith-costs \
    usermsr vaes vpclmulqdq vzeroupper waitpkg wbnoinvd widekl x87 xop xsave xsavec xsaveopt xsaves zu ";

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
            if name.contains(' ') || !FEATURES.contains(&format!(" {name} ")) {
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
