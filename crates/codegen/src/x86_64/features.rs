//! What a CPU's name and its list of features allow.

use jitcore_base::text::printable;
use jitcore_ir::{Error, FunctionAttributes, Module, Result};

use crate::Target;
use crate::cpu::Features;

/// Each of these implies the ones before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    NoSse2,
    Sse2,
    Sse41,
    Sse42,
    Avx,
    Avx2,
    Avx512,
}

/// Its level, whether it has `popcnt` and FMA, and whether LLVM prefers 256-bit vectors on it.
fn named(cpu: &[u8]) -> Option<(Level, bool, bool, bool)> {
    Some(match cpu {
        b"" | b"generic" | b"x86-64" | b"k8" | b"opteron" | b"athlon64" | b"nocona" | b"core2" | b"atom"
        | b"bonnell" => (Level::Sse2, false, false, false),
        b"x86-64-v2" | b"nehalem" | b"corei7" | b"westmere" | b"silvermont" | b"goldmont"
        | b"goldmont-plus" | b"tremont" => (Level::Sse42, true, false, false),
        b"sandybridge" | b"corei7-avx" | b"ivybridge" | b"core-avx-i" | b"btver2" | b"bdver1" => {
            (Level::Avx, true, false, false)
        }
        b"x86-64-v3" | b"haswell" | b"core-avx2" | b"broadwell" | b"skylake" | b"alderlake"
        | b"raptorlake" | b"meteorlake" | b"arrowlake" | b"arrowlake-s" | b"lunarlake" | b"pantherlake"
        | b"gracemont" | b"sierraforest" | b"grandridge" | b"clearwaterforest" | b"bdver4" | b"znver1"
        | b"znver2" | b"znver3" => (Level::Avx2, true, true, false),
        b"bdver2" | b"bdver3" => (Level::Avx, true, true, false),
        b"x86-64-v4" | b"skylake-avx512" | b"skx" | b"cascadelake" | b"cooperlake" | b"cannonlake"
        | b"icelake-client" | b"icelake-server" | b"tigerlake" | b"rocketlake" | b"sapphirerapids"
        | b"emeraldrapids" | b"graniterapids" | b"graniterapids-d" | b"diamondrapids" => {
            (Level::Avx512, true, true, true)
        }
        b"znver4" | b"znver5" | b"knl" | b"knm" => (Level::Avx512, true, true, false),
        _ => return None,
    })
}

/// Whether this is one of LLVM's names for an x86-64 CPU that the compiler knows.
pub fn knows_cpu(name: &str) -> bool {
    named(name.as_bytes()).is_some()
}

pub fn of(module: &Module, attributes: &FunctionAttributes, target: Target<'_>) -> Result<Features> {
    let cpu = attributes.cpu.map_or(target.cpu.as_bytes(), |cpu| &module[cpu]);
    let changes = attributes.features.map_or(target.features.as_bytes(), |features| &module[features]);
    let (mut level, mut has_popcnt, mut has_fma, prefers_256) =
        named(cpu).ok_or_else(|| Error::declined(format_args!("the CPU '{}'", printable(cpu))))?;
    let mut has_lzcnt = level >= Level::Avx2;
    for change in changes.split(|&byte| byte == b',') {
        let Some((&sign, feature)) = change.split_first() else { continue };
        let (needs, without) = match feature {
            b"sse" | b"sse2" | b"x87" => (Level::NoSse2, Some(Level::NoSse2)),
            b"sse3" | b"ssse3" => (Level::Sse2, Some(Level::Sse2)),
            b"sse4.1" => (Level::Sse41, Some(Level::Sse2)),
            b"sse4.2" => (Level::Sse42, Some(Level::Sse41)),
            b"avx" => (Level::Avx, Some(Level::Sse42)),
            b"avx2" => (Level::Avx2, Some(Level::Avx)),
            b"fma" | b"f16c" => (Level::Avx, Some(Level::Avx2)),
            b"avx512f" => (Level::Avx512, Some(Level::Avx2)),
            [b'a', b'v', b'x', b'5', b'1', b'2', ..] | [b'a', b'v', b'x', b'1', b'0', ..] => {
                (Level::Avx512, None)
            }
            b"soft-float" | b"retpoline-indirect-branches" | b"retpoline-indirect-calls" | b"lvi-cfi"
                if sign == b'+' =>
            {
                return Err(Error::declined(format_args!("the feature '{}'", printable(feature))));
            }
            _ => (Level::NoSse2, None),
        };
        level = if sign == b'+' { level.max(needs) } else { level.min(without.unwrap_or(level)) };
        match feature {
            b"popcnt" => has_popcnt = sign == b'+',
            b"lzcnt" => has_lzcnt = sign == b'+',
            b"fma" => has_fma = sign == b'+',
            _ => {}
        }
    }
    if level == Level::NoSse2 {
        return Err(Error::declined("a function that may not use SSE2 or the x87"));
    }
    let preferred_bits = attributes.preferred_vector_bits.unwrap_or(if prefers_256 { 256 } else { 512 });
    let uses_512 = preferred_bits >= 512 || attributes.required_vector_bits.is_none_or(|bits| bits > 256);
    Ok(Features {
        has_population_count: has_popcnt,
        has_leading_zeros: has_lzcnt,
        has_rounding: level >= Level::Sse41,
        has_fused_multiply_add: has_fma && level >= Level::Avx,
        has_wide_arithmetic: level >= Level::Avx2,
        has_mask_registers: level == Level::Avx512,
        level: level as u8,
        argument_vector_bytes: match level {
            Level::Avx512 if uses_512 => 64,
            Level::Avx512 | Level::Avx2 | Level::Avx => 32,
            _ => 16,
        },
    })
}
