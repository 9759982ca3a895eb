//! Rounding to bfloat16, which LLVM leaves to helpers that libgcc has only from version 13 on.
//!
//! The result is the low half of a floating-point register, so it is returned as the bits of an `f32`.

pub fn find(name: &str) -> Option<u64> {
    match name {
        "__truncsfbf2" => Some(from_single as *const () as u64),
        "__truncdfbf2" => Some(from_double as *const () as u64),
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
