//! Kernels that widen small lanes, compute with them and narrow the result, as vectorised C does.

use super::cases::Case;
use super::types::Domain::{Any, Below};
use super::types::Lane::Int;
use super::types::Vector;
use crate::harness::pick;

/// The types of one kernel.
#[derive(Clone, Copy)]
struct Widths {
    small: Vector,
    wide: Vector,
}

impl Case {
    pub fn widened(&mut self) {
        let (small, wide) =
            pick(&mut self.random, &[(8, 16), (8, 32), (8, 64), (16, 32), (16, 32), (16, 64), (32, 64)]);
        let wide = self.vector(Int(wide), Int(wide));
        let types = Widths { small: wide.with(Int(small)), wide };
        let value = match self.random.u8(..6) {
            0 => self.average(types),
            1 => self.upper_product(types),
            2 => self.clamped(types),
            _ => self.expression(types, 3),
        };
        let result =
            pick(&mut self.random, &[types.small, types.small, types.small, wide.with(Int(8)), wide]);
        let value =
            if result == wide { value } else { self.set(format!("trunc {wide} {value} to {result}")) };
        // LLVM 22 crashes on some of these chains, or loses a sign. It combines nothing across blocks.
        let apart = |(number, line)| format!("{line}\nbr label %b{number}\nb{number}:\n");
        self.body = self.body.lines().enumerate().map(apart).collect();
        self.finish(result, value);
    }

    /// `number`, or at times one beside it, for which no short cut holds.
    fn about(&mut self, ty: Vector, number: i128) -> String {
        let number = number + pick(&mut self.random, &[0, 0, 0, 0, 0, 0, 1, -1]);
        format!("splat ({})", ty.lane.literal(number as u128))
    }

    fn extended_pair(&mut self, Widths { small, wide }: Widths, usual: &str) -> [String; 2] {
        [(); 2].map(|()| {
            let cast = if self.random.u8(..8) == 0 { self.word("zext sext") } else { usual };
            let value = self.operand(small, Any);
            self.set(format!("{cast} {small} {value} to {wide}"))
        })
    }

    fn shifted_down(&mut self, ty: Vector, value: String, count: u32) -> String {
        let (op, count) = (self.word("lshr ashr"), self.about(ty, count.into()));
        self.set(format!("{op} {ty} {value}, {count}"))
    }

    fn choice(&mut self, ty: Vector, name: &str, operands: [String; 2]) -> String {
        self.call(ty, &format!("{name}.{}", ty.suffix()), &operands.map(|it| (ty.to_string(), it)))
    }

    fn average(&mut self, types: Widths) -> String {
        let ([a, b], ty) = (self.extended_pair(types, "zext"), types.wide);
        let mut terms = [a, b, self.about(ty, 1)];
        self.random.shuffle(&mut terms);
        let mut last = [self.set(format!("add {ty} {}, {}", terms[0], terms[1])), terms[2].clone()];
        self.random.shuffle(&mut last);
        let sum = self.set(format!("add {ty} {}", last.join(", ")));
        self.shifted_down(ty, sum, 1)
    }

    fn upper_product(&mut self, types: Widths) -> String {
        let cast = self.word("zext sext");
        let factors = self.extended_pair(types, cast).join(", ");
        let product = self.set(format!("mul {} {factors}", types.wide));
        self.shifted_down(types.wide, product, types.small.lane.bits())
    }

    fn clamped(&mut self, types: Widths) -> String {
        let (ty, half) = (types.wide, 1 << (types.small.lane.bits() - 1));
        let (least, greatest) = pick(&mut self.random, &[(-half, half - 1), (0, 2 * half - 1)]);
        let mut limits = [(self.word("smax smax smax umax"), least), (self.word("smin umin"), greatest)];
        self.random.shuffle(&mut limits);
        let (mut value, count) = (self.expression(types, 1), pick(&mut self.random, &[1, 2, 2]));
        for &(name, limit) in &limits[..count] {
            let limit = self.about(ty, limit);
            value = self.choice(ty, name, [value, limit]);
        }
        value
    }

    fn expression(&mut self, types: Widths, depth: u32) -> String {
        let ty = types.wide;
        let op = if depth == 0 {
            self.word("zext sext zext sext number any")
        } else {
            self.word(
                "add sub mul mul and shl lshr ashr smin smax umin umax ctpop zext sext udiv sdiv urem srem",
            )
        };
        let mut inner = || self.expression(types, depth - 1);
        match op {
            "zext" | "sext" => {
                let source = ty.with(pick(&mut self.random, &[types.small.lane, Int(8)]));
                let value = self.operand(source, Any);
                self.set(format!("{op} {source} {value} to {ty}"))
            }
            "any" => self.operand(ty, Any),
            "number" => {
                let power = pick(&mut self.random, &[1, -1]) << self.random.u32(..=types.small.lane.bits());
                self.about(ty, power)
            }
            "ctpop" => {
                let argument = (ty.to_string(), inner());
                self.call(ty, &format!("ctpop.{}", ty.suffix()), &[argument])
            }
            "smin" | "smax" | "umin" | "umax" => {
                let operands = [inner(), inner()];
                self.choice(ty, op, operands)
            }
            "add" | "sub" | "mul" | "and" => {
                let operands = [inner(), inner()].join(", ");
                self.set(format!("{op} {ty} {operands}"))
            }
            _ => {
                let (value, bits) = (inner(), ty.lane.bits());
                let number = match op {
                    "shl" | "lshr" | "ashr" => ty.lane.edge(Below(bits), &mut self.random),
                    _ => (self.random.u128(..1 << (bits - 1)) >> self.random.u32(..bits)).max(2),
                };
                self.set(format!("{op} {ty} {value}, splat ({})", ty.lane.literal(number)))
            }
        }
    }
}
