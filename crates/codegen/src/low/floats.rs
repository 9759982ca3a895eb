//! Floats of every kind. `half` and `bfloat` are worked on as `float`, and `fp128` by the runtime.

use jitcore_ir::{BinaryOp, FloatKind, FloatPredicate, IntPredicate};

use super::{Builder, Condition, Int, Mode, Op, Temp};

#[derive(Clone, Copy, Debug)]
pub struct Float {
    pub temp: Temp,
    pub kind: FloatKind,
}

impl Float {
    /// A 16-bit float lies in the low bits of an `F32`.
    #[inline]
    pub fn mode_of(kind: FloatKind) -> Mode {
        match kind {
            FloatKind::Half | FloatKind::Bfloat | FloatKind::Single => Mode::F32,
            FloatKind::Double => Mode::F64,
            FloatKind::X87 => Mode::F80,
            FloatKind::Quad => Mode::V128,
        }
    }

    #[inline]
    pub fn mode(self) -> Mode {
        Self::mode_of(self.kind)
    }

    #[inline]
    pub fn with(self, temp: Temp) -> Self {
        Self { temp, ..self }
    }
}

/// Picks from the names for `float`, `double`, `x86_fp80` and `fp128`.
fn name_for(kind: FloatKind, names: [&'static str; 4]) -> &'static str {
    names[(kind as usize).saturating_sub(FloatKind::Single as usize)]
}

impl Builder<'_> {
    /// `value` is 0, or a normal number that `kind` holds exactly.
    pub fn float(&mut self, value: f64, kind: FloatKind) -> Float {
        let bits = u128::from(value.to_bits());
        let (sign, exponent, fraction) = (bits >> 63, bits >> 52 & 0x7ff, bits & ((1 << 52) - 1));
        let bits = match kind {
            _ if value == 0.0 => 0,
            FloatKind::Half => sign << 15 | (exponent - 1008) << 10 | fraction >> 42,
            FloatKind::Bfloat => ((value as f32).to_bits() >> 16).into(),
            FloatKind::Single => (value as f32).to_bits().into(),
            FloatKind::Double => bits,
            FloatKind::X87 => sign << 79 | (exponent + 15360) << 64 | 1 << 63 | fraction << 11,
            FloatKind::Quad => sign << 127 | (exponent + 15360) << 112 | fraction << 60,
        };
        Float { temp: self.literal(bits), kind }
    }

    /// As a kind that has arithmetic.
    #[inline]
    pub fn promote(&mut self, value: Float) -> Float {
        if value.kind.bits() == 16 { self.convert_float(value, FloatKind::Single) } else { value }
    }

    /// Calls the function for the arguments' kind, which returns that kind too.
    pub fn call_for_float(&mut self, names: [&'static str; 4], floats: &[Float], int: Option<Temp>) -> Float {
        let mut arguments = smallvec::SmallVec::<[_; 4]>::new();
        let mut kind = floats[0].kind;
        for &float in floats {
            let float = self.promote(float);
            arguments.push((float.temp, float.mode()));
            kind = float.kind;
        }
        arguments.extend(int.map(|int| (int, Mode::I64)));
        let [temp, _] = self.call_runtime(name_for(kind, names), &arguments, &[Float::mode_of(kind)]);
        self.convert_float(Float { temp, kind }, floats[0].kind)
    }

    #[inline]
    pub fn float_binary(&mut self, op: BinaryOp, a: Float, b: Float) -> Float {
        let (op, for_quad) = match op {
            BinaryOp::FAdd => (Op::FAdd, "__addtf3"),
            BinaryOp::FSub => (Op::FSub, "__subtf3"),
            BinaryOp::FMul => (Op::FMul, "__multf3"),
            BinaryOp::FDiv => (Op::FDiv, "__divtf3"),
            _ => return self.call_for_float(["fmodf", "fmod", "fmodl", "fmodf128"], &[a, b], None),
        };
        if a.kind == FloatKind::Quad {
            return self.call_for_float([for_quad; 4], &[a, b], None);
        }
        let (x, y) = (self.promote(a), self.promote(b));
        let result = x.with(self.op(op, x.mode(), x.temp, y.temp));
        self.convert_float(result, a.kind)
    }

    fn with_sign_mask(&mut self, op: Op, value: Float, is_inverted: bool) -> Temp {
        let sign = 1 << (value.kind.bits() - 1);
        let mask = self.literal(if is_inverted { !sign } else { sign });
        self.op(op, Mode::V128, value.temp, mask)
    }

    pub fn negate(&mut self, value: Float) -> Float {
        value.with(match value.kind {
            FloatKind::X87 => self.unary(Op::FNegate, Mode::F80, value.temp),
            _ => self.with_sign_mask(Op::Xor, value, false),
        })
    }

    pub fn float_abs(&mut self, value: Float) -> Float {
        value.with(match value.kind {
            FloatKind::X87 => self.unary(Op::FAbs, Mode::F80, value.temp),
            _ => self.with_sign_mask(Op::And, value, true),
        })
    }

    pub fn copy_sign(&mut self, magnitude: Float, sign: Float) -> Float {
        let magnitude = magnitude.with(self.with_sign_mask(Op::And, magnitude, true));
        let sign = self.with_sign_mask(Op::And, sign, false);
        let both = self.op(Op::Or, Mode::V128, magnitude.temp, sign);
        magnitude.with(if magnitude.kind == FloatKind::X87 { self.copy(Mode::F80, both) } else { both })
    }

    /// Sets the flags.
    #[inline]
    pub fn compare_floats(&mut self, predicate: FloatPredicate, a: Float, b: Float) -> Condition {
        const ORDERED_LESS: [u8; 2] = [FloatPredicate::LESS, FloatPredicate::LESS | FloatPredicate::EQUAL];
        if matches!(predicate.0, 0 | 15) {
            let truth = self.number((predicate.0 & 1).into());
            return self.test(truth);
        }
        if a.kind == FloatKind::Quad {
            return self.compare_quads(predicate, a, b);
        }
        if ORDERED_LESS.contains(&predicate.0) || ORDERED_LESS.contains(&(predicate.0 ^ 15)) {
            return self.compare_floats(predicate.swapped(), b, a);
        }
        let (a, b) = (self.promote(a), self.promote(b));
        self.effect(Op::Compare, a.mode(), a.temp, b.temp);
        Condition::Float(predicate)
    }

    /// Finds the outcome as one of `FloatPredicate`'s bits.
    #[cold]
    fn compare_quads(&mut self, predicate: FloatPredicate, a: Float, b: Float) -> Condition {
        let arguments = [(a.temp, Mode::V128), (b.temp, Mode::V128)];
        let [order, unordered] = ["__letf2", "__unordtf2"]
            .map(|name| Int::new(self.call_runtime(name, &arguments, &[Mode::I32])[0], 32));
        let mut outcome = self.int(FloatPredicate::EQUAL.into(), 8);
        for (result, holds, bit) in [
            (order, IntPredicate::Slt, FloatPredicate::LESS),
            (order, IntPredicate::Sgt, FloatPredicate::GREATER),
            (unordered, IntPredicate::Ne, FloatPredicate::UNORDERED),
        ] {
            let (bit, condition) = (self.int(bit.into(), 8), self.compare_with(holds, result, 0));
            outcome = self.select(condition, bit, outcome);
        }
        let wanted = self.number(predicate.0.into());
        self.effect(Op::Test, Mode::I8, outcome.low, wanted);
        Condition::Int(IntPredicate::Ne)
    }

    pub fn select_float(&mut self, condition: Condition, then: Float, otherwise: Float) -> Float {
        then.with(self.op(Op::Select(condition), then.mode(), then.temp, otherwise.temp))
    }

    #[inline]
    pub fn convert_float(&mut self, value: Float, kind: FloatKind) -> Float {
        if value.kind == kind { value } else { self.convert_to_other_float(value, kind) }
    }

    fn convert_to_other_float(&mut self, value: Float, kind: FloatKind) -> Float {
        use FloatKind::*;
        let name = match (value.kind, kind) {
            (Bfloat, Single) => {
                let bits = self.copy(Mode::I32, value.temp);
                let raised = self.with_number(Op::Shl, bits, 16);
                return Float { temp: self.copy(Mode::F32, raised), kind };
            }
            (Half, Single) => "__extendhfsf2",
            (Half | Bfloat, _) => {
                let single = self.promote(value);
                return self.convert_float(single, kind);
            }
            (from, Half) => name_for(from, ["__truncsfhf2", "__truncdfhf2", "__truncxfhf2", "__trunctfhf2"]),
            (from, Bfloat) => {
                name_for(from, ["__truncsfbf2", "__truncdfbf2", "__truncxfbf2", "__trunctfbf2"])
            }
            (from, Quad) => name_for(from, ["__extendsftf2", "__extenddftf2", "__extendxftf2", ""]),
            (Quad, to) => name_for(to, ["__trunctfsf2", "__trunctfdf2", "__trunctfxf2", ""]),
            _ => {
                return Float {
                    temp: self.unary(Op::FloatConvert(value.mode()), Float::mode_of(kind), value.temp),
                    kind,
                };
            }
        };
        Float {
            temp: self.call_runtime(name, &[(value.temp, value.mode())], &[Float::mode_of(kind)])[0],
            kind,
        }
    }

    pub fn int_to_float(&mut self, value: Int, kind: FloatKind, is_signed: bool) -> Float {
        let mode = Float::mode_of(kind);
        if kind.bits() == 16 {
            // The kind between must hold the integer exactly, or `half` must overflow where it does not.
            let is_exact = kind == FloatKind::Half || value.bits <= 24;
            let between = self.int_to_float(
                value,
                if is_exact { FloatKind::Single } else { FloatKind::Quad },
                is_signed,
            );
            return self.convert_float(between, kind);
        }
        if value.bits > 64 || kind == FloatKind::Quad {
            let names = match is_signed {
                true => ["__floattisf", "__floattidf", "__floattixf", "__floattitf"],
                false => ["__floatuntisf", "__floatuntidf", "__floatuntixf", "__floatuntitf"],
            };
            let halves = self.halves(value, is_signed).map(|half| (half, Mode::I64));
            return Float { temp: self.call_runtime(name_for(kind, names), &halves, &[mode])[0], kind };
        }
        let whole = self.extend(value.low, value.bits, is_signed);
        let convert =
            |builder: &mut Self, int| Float { temp: builder.unary(Op::IntToFloat, mode, int), kind };
        if is_signed || value.bits < 64 {
            return convert(self, whole);
        }
        if kind == FloatKind::Double {
            // Each half converts exactly, so only their sum is rounded, and nothing branches on the top bit.
            let halves = [self.with_number(Op::LShr, whole, 32), self.extend(whole, 32, false)];
            let ([upper, lower], scale) =
                (halves.map(|half| convert(self, half)), self.float(2f64.powi(32), kind));
            let upper = self.float_binary(BinaryOp::FMul, upper, scale);
            return self.float_binary(BinaryOp::FAdd, upper, lower);
        }
        // Only what the result needs is worked out, since anything else could raise an exception.
        let (start, excess) = if kind == FloatKind::X87 {
            (convert(self, whole), self.float(2f64.powi(64), kind))
        } else {
            // Halving keeps the lowest bit, which may decide the rounding.
            let (half, lowest) = (self.with_number(Op::LShr, whole, 1), self.with_number(Op::And, whole, 1));
            let half = Int::new(self.op(Op::Or, Mode::I64, half, lowest), 64);
            let is_large = self.compare_with(IntPredicate::Slt, value, 0);
            let fitting = self.select(is_large, half, value);
            [convert(self, fitting.low); 2].into()
        };
        let (zero, is_large) = (self.float(0.0, kind), self.compare_with(IntPredicate::Slt, value, 0));
        let excess = self.select_float(is_large, excess, zero);
        self.float_binary(BinaryOp::FAdd, start, excess)
    }

    pub fn float_to_int(&mut self, value: Float, bits: u32, is_signed: bool) -> Int {
        let value = self.promote(value);
        if bits > 64 || value.kind == FloatKind::Quad {
            let names = match is_signed {
                true => ["__fixsfti", "__fixdfti", "__fixxfti", "__fixtfti"],
                false => ["__fixunssfti", "__fixunsdfti", "__fixunsxfti", "__fixunstfti"],
            };
            let halves = self.call_runtime(
                name_for(value.kind, names),
                &[(value.temp, value.mode())],
                &[Mode::I64; 2],
            );
            return self.pair(halves, bits);
        }
        let truncate = |builder: &mut Self, value: Float| {
            let result = builder.temp(Mode::I64);
            builder.push(Op::FloatToInt, value.mode(), result, [value.temp, Temp::NONE, Temp::NONE], 0);
            result
        };
        if is_signed || bits < 64 {
            let whole = truncate(self, value);
            return self.wrap(whole, bits);
        }
        // From 2^63 on, that much is taken off, and comes back as the top bit.
        let [top, zero] = [2f64.powi(63), 0.0].map(|number| self.float(number, value.kind));
        let is_large =
            self.compare_floats(FloatPredicate(FloatPredicate::GREATER | FloatPredicate::EQUAL), value, top);
        let (taken, top_bit) = (self.select_float(is_large, top, zero), self.flag(is_large));
        let rest = self.float_binary(BinaryOp::FSub, value, taken);
        let (rest, top_bit) = (truncate(self, rest), self.with_number(Op::Shl, top_bit, 63));
        Int::new(self.op(Op::Xor, Mode::I64, rest, top_bit), bits)
    }

    /// The float's bits.
    pub fn bits_of_float(&mut self, value: Float) -> Int {
        let bits = value.kind.bits();
        if bits <= 64 {
            return Int::new(self.copy(Mode::I64, value.temp), bits);
        }
        let slot = self.local(16, 16).into();
        self.store(value.mode(), slot, value.temp);
        self.load_int(slot, bits)
    }

    pub fn float_of_bits(&mut self, bits: Int, kind: FloatKind) -> Float {
        if bits.bits <= 64 {
            return Float { temp: self.copy(Float::mode_of(kind), bits.low), kind };
        }
        let slot = self.local(16, 16).into();
        self.store_int(slot, bits);
        Float { temp: self.load(Float::mode_of(kind), slot), kind }
    }
}
