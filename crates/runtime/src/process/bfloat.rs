//! Rounding to bfloat16, which LLVM leaves to helpers that libgcc has only from version 13 on.
//!
//! The result is the low half of a floating-point register, so it is returned as the bits of an `f32`.
#![allow(unsafe_code)]

pub fn find(name: &str) -> Option<u64> {
    match name {
        "__truncsfbf2" => Some(from_single as *const () as u64),
        "__truncdfbf2" => Some(from_double as *const () as u64),
        "__trunctfbf2" => Some(from_quad as *const () as u64),
        #[cfg(target_arch = "x86_64")]
        "__truncxfbf2" => Some(from_extended as *const () as u64),
        _ => None,
    }
}

/// To the nearest, and to even at a tie.
extern "C" fn from_single(value: f32) -> f32 {
    const QUIET: u32 = 0x40;
    let bits = value.to_bits();
    f32::from_bits(if value.is_nan() { bits >> 16 | QUIET } else { (bits + 0x7fff + (bits >> 16 & 1)) >> 16 })
}

/// The first step rounds to odd, so that it cannot make a tie for the second.
extern "C" fn from_double(value: f64) -> f32 {
    let near = value as f32;
    if value.is_nan() || f64::from(near) == value {
        return from_single(near);
    }
    let is_beyond = f64::from(near).abs() > value.abs();
    from_single(f32::from_bits((near.to_bits() - u32::from(is_beyond)) | 1))
}

#[cfg(target_arch = "x86_64")]
type VectorRegister = std::arch::x86_64::__m128i;
#[cfg(target_arch = "aarch64")]
type VectorRegister = std::arch::aarch64::uint64x2_t;

#[expect(improper_ctypes_definitions, reason = "a binary128 is passed as a vector is")]
extern "C" fn from_quad(value: VectorRegister) -> f32 {
    // SAFETY: any 16 bytes are a `u128`.
    let bits: u128 = unsafe { std::mem::transmute(value) };
    from_wide((bits >> 112) as u16, bits << 16)
}

/// Like an x87 `long double`, a struct this large is passed on the stack.
#[cfg(target_arch = "x86_64")]
#[repr(C)]
struct Extended {
    significand: u64,
    sign_and_exponent: u16,
    _padding: std::mem::MaybeUninit<u64>,
}

#[cfg(target_arch = "x86_64")]
extern "C" fn from_extended(value: Extended) -> f32 {
    // The significand's top bit is the integer part.
    from_wide(value.sign_and_exponent, u128::from(value.significand) << 65)
}

/// Both wide formats have 15 bits of exponent. `fraction` is aligned to the left. Like a `double`, the value is first
/// rounded to odd.
fn from_wide(sign_and_exponent: u16, fraction: u128) -> f32 {
    let exponent = match sign_and_exponent & 0x7fff {
        0x7fff => 0x7ff,
        // What is this far out becomes zero or infinity in any case.
        biased => ((i64::from(biased) - 16383).clamp(-1000, 1000) + 1023) as u64,
    };
    let fraction = (fraction >> 76) as u64 | u64::from(fraction << 52 != 0);
    from_double(f64::from_bits(u64::from(sign_and_exponent >> 15) << 63 | exponent << 52 | fraction))
}
