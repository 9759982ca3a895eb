//! What the instructions that make a vector of integers show about its lanes.
//!
//! Vectorised C widens its lanes to compute, and narrows them again. A CPU has cheaper instructions for small numbers.

use jitcore_ir::{BinaryOp, CastOp, IntPredicate, Op, Value};

use crate::low::sign_extended;
use crate::lower::Lowering;
use crate::lower::intrinsic_table::{Intrinsic, of_callee};

/// How many instructions are followed in a row.
const DEPTH: u32 = 5;
/// A longer constant would take more time to read than it can save.
const MOST_LANES: usize = 64;

/// The least and the greatest that a lane can be, as a signed number.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Bounds(pub i128, pub i128);

impl Bounds {
    pub fn signed(bits: u32) -> Self {
        Self(-1 << (bits - 1), (1 << (bits - 1)) - 1)
    }

    pub fn unsigned(bits: u32) -> Self {
        Self(0, (1 << bits) - 1)
    }

    pub fn is_within(self, other: Self) -> bool {
        self.0 >= other.0 && self.1 <= other.1
    }

    pub fn union(self, other: Self) -> Self {
        Self(self.0.min(other.0), self.1.max(other.1))
    }

    /// The same lanes, read as unsigned numbers.
    fn as_unsigned(self, bits: u32) -> Self {
        if self.0 >= 0 { self } else { Self::unsigned(bits) }
    }
}

/// An instruction on integers, with its operands.
#[derive(Clone, Copy)]
pub enum Origin {
    Cast(CastOp, Value),
    Binary(BinaryOp, Value, Value),
    Choose(IntPredicate, Value, Value),
    PopulationCount,
}

impl Lowering<'_> {
    pub(super) fn origin(&self, value: Value) -> Option<Origin> {
        let instruction = &self.body[value.as_local()?];
        Some(match (instruction.op, &self.module[instruction.operands]) {
            (Op::Cast(cast @ (CastOp::ZExt | CastOp::SExt | CastOp::Trunc)), &[from]) => {
                self.native_shape(self.type_of(from)).map(|_| Origin::Cast(cast, from))?
            }
            (Op::Binary(op), &[a, b]) => Origin::Binary(op, a, b),
            (Op::Call(_), &[callee, ref arguments @ ..]) => {
                match (of_callee(&self.intrinsics, callee)?, arguments) {
                    (Intrinsic::Choose(predicate), &[a, b]) => Origin::Choose(predicate, a, b),
                    (Intrinsic::PopulationCount, _) => Origin::PopulationCount,
                    _ => return None,
                }
            }
            _ => return None,
        })
    }

    pub(super) fn lane_bits(&self, value: Value) -> u32 {
        self.module.types.bits(self.element(self.type_of(value))) as u32
    }

    /// The number that a constant has in every lane.
    pub(super) fn known_splat(&self, value: Value) -> Option<i128> {
        self.constant_bounds(value).and_then(|Bounds(least, greatest)| (least == greatest).then_some(least))
    }

    fn constant_bounds(&self, value: Value) -> Option<Bounds> {
        let (bits, is_short) = (self.lane_bits(value), self.len(self.type_of(value)) <= MOST_LANES);
        // An undefined lane is made as 0.
        let of_lane = |lane: Option<u64>| i128::from(sign_extended(lane.unwrap_or(0), bits));
        let lanes = is_short.then(|| self.known_lanes(value))??;
        lanes.into_iter().map(of_lane).map(|lane| Bounds(lane, lane)).reduce(Bounds::union)
    }

    /// For a vector that has a native shape.
    pub(super) fn bounds(&self, value: Value) -> Bounds {
        self.bounds_within(value, DEPTH)
    }

    fn bounds_within(&self, value: Value, depth: u32) -> Bounds {
        let any = Bounds::signed(self.lane_bits(value));
        let found = match self.origin(value).filter(|_| depth > 0) {
            Some(origin) => self.bounds_of(origin, self.lane_bits(value), depth - 1),
            None => self.constant_bounds(value),
        };
        // What does not fit has wrapped.
        found.filter(|bounds| bounds.is_within(any)).unwrap_or(any)
    }

    fn bounds_of(&self, origin: Origin, bits: u32, depth: u32) -> Option<Bounds> {
        let of = |value| self.bounds_within(value, depth);
        Some(match origin {
            Origin::Cast(CastOp::ZExt, from) => of(from).as_unsigned(self.lane_bits(from)),
            Origin::Cast(_, from) => of(from),
            Origin::PopulationCount => Bounds(0, bits.into()),
            Origin::Binary(op @ (BinaryOp::Shl | BinaryOp::LShr | BinaryOp::AShr), a, count) => {
                let count = self.known_splat(count).filter(|count| (0..bits.into()).contains(count))?;
                let a = if op == BinaryOp::LShr { of(a).as_unsigned(bits) } else { of(a) };
                if op == BinaryOp::Shl {
                    Bounds(a.0 << count, a.1 << count)
                } else {
                    Bounds(a.0 >> count, a.1 >> count)
                }
            }
            Origin::Binary(op @ (BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::And), a, b) => {
                let (a, b) = (of(a), of(b));
                match op {
                    BinaryOp::Add => Bounds(a.0 + b.0, a.1 + b.1),
                    BinaryOp::Sub => Bounds(a.0 - b.1, a.1 - b.0),
                    BinaryOp::And => Bounds(0, a.as_unsigned(bits).1.min(b.as_unsigned(bits).1)),
                    _ => {
                        let corners = [a.0 * b.0, a.0 * b.1, a.1 * b.0, a.1 * b.1];
                        corners.map(|it| Bounds(it, it)).into_iter().reduce(Bounds::union)?
                    }
                }
            }
            Origin::Binary(..) => return None,
            Origin::Choose(predicate, a, b) => {
                let read = |it| if predicate.is_signed() { of(it) } else { of(it).as_unsigned(bits) };
                let is_max = matches!(predicate, IntPredicate::Sgt | IntPredicate::Ugt);
                let (choose, a, b) = (if is_max { i128::max } else { i128::min }, read(a), read(b));
                Bounds(choose(a.0, b.0), choose(a.1, b.1))
            }
        })
    }
}
