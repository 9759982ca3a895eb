//! The kernels that call an intrinsic.

use super::cases::{Case, ROOM};
use super::types::Domain::{self, Any};
use super::types::Lane::{self, Float, Int};
use super::types::{FLOATS, INTS, Vector};
use crate::harness::pick;

impl Case {
    pub(super) fn int_intrinsic(&mut self) {
        let ty = self.any_vector(Lane::any_int);
        let (count, names) = pick(
            &mut self.random,
            &[
                (1, "abs ctlz cttz ctpop bitreverse bswap"),
                (2, "smin smax umin umax"),
                (2, "sadd.sat uadd.sat ssub.sat usub.sat sadd.with.overflow umul.with.overflow"),
                (3, "fshl fshr"),
            ],
        );
        let name = self.word(names);
        // With a constant, LLVM 22 gets the flags of a short vector wrong.
        let is_unsound = name == "sadd.with.overflow" && ty.bits() < 128;
        if name == "bswap" && !ty.lane.bits().is_multiple_of(16) || ty.lane == Int(1) || is_unsound {
            return self.int_intrinsic();
        }
        let mut arguments: Vec<_> = (0..count).map(|_| self.argument(ty, Any)).collect();
        if let "abs" | "ctlz" | "cttz" = name {
            arguments.push(("i1".into(), "false".into()));
        }
        let (name, flags) = (format!("{name}.{}", ty.suffix()), ty.with(Int(1)));
        let result = if name.contains("overflow") {
            let both = self.call(format!("{{{ty}, {flags}}}"), &name, &arguments);
            let [result, overflows] =
                [0, 1].map(|at| self.set(format!("extractvalue {{{ty}, {flags}}} {both}, {at}")));
            self.body += &flags.store(&overflows[1..], ROOM);
            result
        } else {
            self.call(ty, &name, &arguments)
        };
        self.finish(ty, result);
    }

    pub(super) fn float_intrinsic(&mut self) {
        let ty = self.any_vector(|random| pick(random, &FLOATS));
        let choices = [
            (1, "fabs sqrt floor ceil trunc rint nearbyint round roundeven"),
            (2, "copysign minnum maxnum minimum maximum"),
            (3, "fma fmuladd"),
        ];
        let (count, names) = pick(&mut self.random, &choices);
        let name = self.word(names);
        let domain = if name.ends_with("num") { Domain::OneZero } else { Any };
        // LLVM may or may not fuse a product of constants.
        let arguments: Vec<_> = (0..count).map(|_| (ty.to_string(), self.loaded(ty, domain))).collect();
        let result = self.call(ty, &format!("{name}.{}", ty.suffix()), &arguments);
        self.finish(ty, result);
    }

    pub(super) fn reduce(&mut self) {
        let ty = self.any_vector(Lane::any);
        let name = match ty.lane {
            Float(16) => return self.reduce(),
            Float(_) => self.word("fadd fmul fmin fmax fminimum fmaximum"),
            Int(_) => self.word("add mul and or xor smin smax umin umax"),
        };
        let mut arguments =
            vec![self.argument(ty, if let "fmin" | "fmax" = name { Domain::OneZero } else { Any })];
        if let "fadd" | "fmul" = name {
            arguments.insert(0, (ty.lane.to_string(), "1.5".into()));
        }
        let result = self.call(ty.lane, &format!("vector.reduce.{name}.{}", ty.suffix()), &arguments);
        self.finish_scalar(ty.lane, result);
    }

    pub(super) fn masked(&mut self) {
        let ty =
            self.any_vector(|random| if random.bool() { pick(random, &INTS) } else { pick(random, &FLOATS) });
        let (value, mask) = (self.argument(ty, Any), self.argument(ty.with(Int(1)), Any));
        let name = self.word("load store gather scatter expandload compressstore");
        let is_load = matches!(name, "load" | "gather" | "expandload");
        let base =
            self.set(format!("getelementptr i8, ptr {}, i32 768", if is_load { "%in" } else { "%out" }));
        let (pointers, suffix) = match name {
            "gather" | "scatter" => {
                let (index_type, pointers) = (ty.with(Int(8)), format!("<{} x ptr>", ty.len));
                let indices = self.operand(index_type, Domain::Below(32));
                let all = self.set(format!("getelementptr {}, ptr {base}, {index_type} {indices}", ty.lane));
                // A lane that is not selected must not be touched.
                let selected =
                    format!("select {} {}, {pointers} {all}, {pointers} zeroinitializer", mask.0, mask.1);
                ((pointers, self.set(selected)), format!(".v{}p0", ty.len))
            }
            "load" | "store" => (("ptr".into(), base), ".p0".into()),
            _ => (("ptr".into(), base), String::new()),
        };
        let name = format!("masked.{name}.{}{suffix}", ty.suffix());
        if is_load {
            let result = self.call(ty, &name, &[pointers, mask, value]);
            self.finish(ty, result);
        } else {
            self.call("void", &name, &[value, pointers, mask]);
        }
    }

    pub(super) fn rearrange(&mut self) {
        let lane = self.lane(|random| if random.u8(..4) == 0 { Int(1) } else { pick(random, &INTS) });
        let ty = Vector::of(lane, 16, &mut self.random);
        let (double, mask) = (Vector { len: 2 * ty.len, ..ty }, ty.with(Int(1)));
        let (own, doubled, half) = (ty.suffix(), double.suffix(), ty.len * self.random.u32(..2));
        let [a, b] = [Any; 2].map(|domain| self.argument(ty, domain));
        let (long, index) = (self.argument(double, Any), ("i64".to_owned(), half.to_string()));
        let (result, name, arguments) = match self.random.u8(..10) {
            0 => (ty, format!("vector.reverse.{own}"), vec![a]),
            1 => {
                let offset = self.random.i32(-(ty.len as i32)..ty.len as i32);
                (ty, format!("vector.splice.{own}"), vec![a, b, ("i32".into(), offset.to_string())])
            }
            // LLVM 22 misplaces a mask whose length is not a power of two.
            2 if lane != Int(1) || ty.len.is_power_of_two() => {
                (double, format!("vector.insert.{doubled}.{own}"), vec![long, a, index])
            }
            3 => (ty, format!("vector.extract.{own}.{doubled}"), vec![long, index]),
            4 => (double, format!("vector.interleave2.{doubled}"), vec![a, b]),
            5 => {
                let both =
                    self.call(format!("{{{ty}, {ty}}}"), &format!("vector.deinterleave2.{doubled}"), &[long]);
                let which = self.random.u8(..2);
                let result = self.set(format!("extractvalue {{{ty}, {ty}}} {both}, {which}"));
                return self.finish(ty, result);
            }
            6 if lane != Int(1) => (ty, format!("stepvector.{own}"), vec![]),
            7 if lane != Int(1) => {
                let bounds = [a.1, b.1]
                    .map(|it| (lane.to_string(), self.set(format!("extractelement {ty} {it}, i32 0"))));
                let end = self.set(format!("or {lane} {}, 1", bounds[1].1));
                let arguments = vec![bounds[0].clone(), (lane.to_string(), end)];
                (mask, format!("get.active.lane.mask.{}.{lane}", mask.suffix()), arguments)
            }
            8 if lane != Int(1) && ty.len > 1 && ty.len.is_power_of_two() => {
                (ty, format!("experimental.vector.compress.{own}"), vec![a, self.argument(mask, Any), b])
            }
            _ => {
                let name = format!("experimental.cttz.elts.i32.{own}");
                let count = self.call("i32", &name, &[a, ("i1".into(), "false".into())]);
                return self.finish_scalar(Int(32), count);
            }
        };
        let value = self.call(result, &name, &arguments);
        self.finish(result, value);
    }
}
