//! Conversions of vectors.

use jitcore_ir::{CastOp, Result, Type, Value};

use crate::low::{Builder, Extension, Mode, Shape, Temp, VectorOp};
use crate::lower::parts::Parts;
use crate::lower::{Lowered, Lowering};

impl Lowering<'_> {
    pub(super) fn bit_cast(&mut self, ty: Type, value: Value) -> Result<Lowered> {
        let (types, from) = (&self.module.types, self.type_of(value));
        let is_word = |ty| types.lanes(ty).1.is_none() && types.bits(ty) <= 64;
        if let Some(mut shape) = self.mask_shape(from).filter(|_| is_word(ty)) {
            shape.lane = self.mask_lane(value).unwrap_or(shape.lane);
            let parts = self.mask_as(value, shape)?;
            let word = self.builder.bits_of_mask(shape, &parts)[0];
            let bits = self.builder.wrap(word, shape.len);
            let result = self.reinterpret(bits.into(), self.float_kind(ty));
            return self.keep_scalar(result);
        }
        if let (Some(source), Some(result)) = (self.wide_shape(from), self.wide_shape(ty)) {
            return self.widest_parts(value, source).and_then(|parts| self.keep_widest(result, &parts));
        }
        let parts = self.parts_of(value)?;
        let [source, result] = [from, ty].map(|ty| self.shape(ty).filter(|_| self.element(ty) != Type::I1));
        let parts = match (source, result, self.mask_shape(ty)) {
            _ if from == ty => parts,
            (Some(_), Some(_), _) => parts,
            (Some(_), ..) if is_word(ty) && self.float_kind(ty).is_some() => parts,
            (Some(shape), ..) if is_word(ty) => {
                let word = self.builder.extract(shape.with_lane(Mode::I64), &parts, 0);
                Parts::from_slice(&[self.builder.wrap(word, types.bits(ty) as u32).low])
            }
            (_, Some(_), _) if is_word(from) => Parts::from_slice(&[self.builder.first_lane(parts[0])]),
            (.., Some(shape)) if is_word(from) => self.builder.mask_of_bits(shape, &parts),
            (Some(shape), ..) if ty == Type::I128 => {
                (0..2).map(|half| self.builder.extract(shape.with_lane(Mode::I64), &parts, half)).collect()
            }
            (_, Some(_), _) if from == Type::I128 => {
                self.builder.pack(Shape { lane: Mode::I64, len: 2 }, &parts)
            }
            _ => {
                let slot = self.builder.local(types.size(ty), 16).into();
                self.store_parts(from, slot, &parts)?;
                self.load_parts(ty, slot)?
            }
        };
        self.keep(&parts)
    }

    /// `None` if it must be done lane by lane.
    pub(super) fn vector_cast(&mut self, cast: CastOp, ty: Type, value: Value) -> Result<Option<Lowered>> {
        let from = self.type_of(value);
        let parts = match (self.native_shape(from), self.native_shape(ty), cast) {
            (Some(source), Some(result), CastOp::Trunc) => {
                return self.truncate(value, source, result).map(Some);
            }
            (Some(source), Some(result), CastOp::SIToFP | CastOp::UIToFP)
                if (source.lane, result.lane) == (Mode::I64, Mode::F64) =>
            {
                let is_signed = cast == CastOp::SIToFP;
                let parts = self
                    .part_by_part(source, &[value], |it, [a, ..]| Some(long_to_double(it, a, is_signed)))?;
                return parts.map(|parts| self.keep_widest(result, &parts)).transpose();
            }
            (Some(source), Some(result), _) => {
                if let Some(lowered) = self.wide_cast(cast, value, source, result)? {
                    return Ok(Some(lowered));
                }
                let parts = self.parts_of(value)?;
                convert(&mut self.builder, cast, source, result.lane, &parts)
            }
            (Some(source), None, CastOp::Trunc) if self.element(ty) == Type::I1 => {
                let parts: Parts = self
                    .parts_of(value)?
                    .iter()
                    .map(|&part| self.builder.mask_of_odd(source.lane, part))
                    .collect();
                return self.keep_mask(source, &parts).map(Some);
            }
            (None, Some(result), _) if self.element(from) == Type::I1 => {
                let truth = match (cast, result.lane) {
                    (CastOp::SExt, _) => {
                        return self
                            .widest_mask(value, result)
                            .and_then(|it| self.keep_widest(result, &it))
                            .map(Some);
                    }
                    (CastOp::UIToFP, Mode::F32) => 1f32.to_bits().into(),
                    (CastOp::SIToFP, Mode::F32) => (-1f32).to_bits().into(),
                    (CastOp::UIToFP, _) => 1f64.to_bits(),
                    (CastOp::SIToFP, _) => (-1f64).to_bits(),
                    _ => 1,
                };
                let mask = self.widest_mask(value, result)?;
                let parts: Parts = self.at_widest(result, |builder| {
                    mask.iter()
                        .map(|&part| builder.bitwise_with(VectorOp::And, result.lane, part, truth))
                        .collect()
                });
                return self.keep_widest(result, &parts).map(Some);
            }
            _ => None,
        };
        parts.map(|parts| self.keep(&parts)).transpose()
    }
}

fn convert(builder: &mut Builder<'_>, cast: CastOp, shape: Shape, to: Mode, parts: &[Temp]) -> Option<Parts> {
    let is_signed = matches!(cast, CastOp::SExt | CastOp::SIToFP | CastOp::FPToSI);
    let extension = if is_signed { Extension::Sign } else { Extension::Zero };
    let fits_i32 = |lane: Mode| lane < Mode::I32 || lane == Mode::I32 && is_signed;
    let ints = shape.with_lane(Mode::I32);
    Some(match cast {
        CastOp::FPExt | CastOp::FPTrunc => builder.convert_lanes(VectorOp::FloatConvert, shape, parts),
        CastOp::SIToFP | CastOp::UIToFP if fits_i32(shape.lane) => {
            let parts = builder.resize_lanes(shape, parts, Mode::I32, extension);
            match to {
                Mode::F64 => builder.convert_lanes(VectorOp::IntToDouble, ints, &parts),
                _ => parts
                    .iter()
                    .map(|&part| builder.vector_unary(VectorOp::IntToSingle, Mode::I32, part, 0))
                    .collect(),
            }
        }
        CastOp::UIToFP if shape.lane == Mode::I32 => {
            let parts = builder.resize_lanes(shape, parts, Mode::holding(to.bits()), extension);
            parts.iter().map(|&part| unsigned_to_float(builder, to, part)).collect()
        }
        CastOp::FPToSI | CastOp::FPToUI if fits_i32(to) => {
            let parts = match shape.lane {
                Mode::F64 => builder.convert_lanes(VectorOp::FloatToInt, shape, parts),
                lane => parts
                    .iter()
                    .map(|&part| builder.vector_unary(VectorOp::FloatToInt, lane, part, 0))
                    .collect(),
            };
            // What does not fit is poison.
            let fit = if is_signed { Extension::FitsSigned } else { Extension::FitsUnsigned };
            builder.resize_lanes(ints, &parts, to, if to < Mode::I32 { fit } else { extension })
        }
        CastOp::SIToFP | CastOp::UIToFP | CastOp::FPToSI | CastOp::FPToUI => return None,
        _ => builder.resize_lanes(shape, parts, to, extension),
    })
}

/// From integers of 32 bits, in lanes as wide as the floats.
fn unsigned_to_float(builder: &mut Builder<'_>, lane: Mode, part: Temp) -> Temp {
    if lane == Mode::F64 {
        // The last bit of 2^52 is worth 1.
        let bias = builder.repeated(lane, 2f64.powi(52).to_bits());
        let biased = builder.bitwise(VectorOp::Or, part, bias);
        return builder.vector(VectorOp::Sub, lane, biased, bias);
    }
    // Each half converts exactly, so only their sum is rounded.
    let halves = [
        builder.bitwise_with(VectorOp::And, Mode::I32, part, 0xffff),
        builder.vector_shift(VectorOp::LShr, Mode::I32, part, 16),
    ];
    let [lower, upper] = halves.map(|half| builder.vector_unary(VectorOp::IntToSingle, Mode::I32, half, 0));
    let scale = builder.repeated(lane, 65536f32.to_bits().into());
    let upper = builder.vector(VectorOp::Mul, lane, upper, scale);
    builder.vector(VectorOp::Add, lane, upper, lower)
}

/// From integers of 64 bits. The last bit of 2^52 is worth 1, and that of 2^84 is worth 2^32. Flipping the sign bit
/// adds 2^63 to a signed number.
fn long_to_double(builder: &mut Builder<'_>, part: Temp, is_signed: bool) -> Temp {
    let [lower_bias, upper_bias] =
        [2f64.powi(52), 2f64.powi(84) + if is_signed { 2f64.powi(63) } else { 0.0 }];
    let lower = builder.bitwise_with(VectorOp::And, Mode::I64, part, u32::MAX.into());
    let lower = builder.bitwise_with(VectorOp::Or, Mode::I64, lower, lower_bias.to_bits());
    let upper = builder.vector_shift(VectorOp::LShr, Mode::I64, part, 32);
    let upper = builder.bitwise_with(VectorOp::Xor, Mode::I64, upper, upper_bias.to_bits());
    let both = builder.repeated(Mode::F64, (lower_bias + upper_bias).to_bits());
    let upper = builder.vector(VectorOp::Sub, Mode::F64, upper, both);
    builder.vector(VectorOp::Add, Mode::F64, upper, lower)
}
