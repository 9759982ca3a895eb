//! Kernels of one vector operation each, at a random type.

use fastrand::Rng;

use super::types::Domain::{self, Any};
use super::types::Lane::{self, Float, Int};
use super::types::{INTS, Vector};
use crate::harness::{Slots, pick};

/// The bytes of `%in` that each operand has.
pub const ROOM: u32 = 256;

pub struct Case {
    pub body: String,
    pub declarations: Vec<String>,
    operands: Vec<(Vector, Domain)>,
    pub random: Rng,
}

impl Case {
    pub fn new(random: &mut Rng) -> Self {
        let mut case = Self {
            body: String::new(),
            declarations: Vec::new(),
            operands: Vec::new(),
            random: random.fork(),
        };
        let kinds: [fn(&mut Self); 18] = [
            Self::binary,
            Self::binary,
            Self::compare,
            Self::cast,
            Self::cast,
            Self::bit_cast,
            Self::shuffle,
            Self::shuffle,
            Self::elements,
            Self::int_intrinsic,
            Self::float_intrinsic,
            Self::reduce,
            Self::masked,
            Self::rearrange,
            Self::widened,
            Self::widened,
            Self::widened,
            Self::widened,
        ];
        pick(random, &kinds)(&mut case);
        // A loop keeps its constants in registers.
        if random.bool() {
            case.body = format!(
                "%trips = alloca i1\nstore i1 true, ptr %trips\nbr label %loop\nloop:\n{}\
                 %again = load i1, ptr %trips\nstore i1 false, ptr %trips\n\
                 br i1 %again, label %loop, label %end\nend:\n",
                case.body
            );
        }
        case
    }

    pub fn input(&self, random: &mut Rng) -> Slots {
        let mut input = Slots(std::array::from_fn(|_| random.u128(..)));
        for (start, &(ty, domain)) in (0..).step_by(8 * ROOM as usize).zip(&self.operands) {
            let width = ty.stored().lane.bits() as usize;
            for first in (start..).step_by(width).take(ty.len as usize) {
                let value = ty.lane.edge(domain, random);
                for (bit, at) in (first..first + width).enumerate() {
                    input.0[at / 128] =
                        input.0[at / 128] & !(1 << (at % 128)) | (value >> bit & 1) << (at % 128);
                }
            }
        }
        input
    }

    pub fn word(&mut self, words: &'static str) -> &'static str {
        pick(&mut self.random, &words.split_whitespace().collect::<Vec<_>>())
    }

    pub fn lane(&mut self, choose: fn(&mut Rng) -> Lane) -> Lane {
        choose(&mut self.random)
    }

    /// Short enough that it would fit with lanes of `other`.
    pub fn vector(&mut self, lane: Lane, other: Lane) -> Vector {
        Vector::of(lane, 8 * ROOM / lane.bits().max(other.bits()), &mut self.random)
    }

    pub fn any_vector(&mut self, choose: fn(&mut Rng) -> Lane) -> Vector {
        let lane = self.lane(choose);
        self.vector(lane, lane)
    }

    /// Adds an instruction, and gives its name.
    pub fn set(&mut self, instruction: String) -> String {
        let name = format!("%v{}", self.body.len());
        self.body += &format!("{name} = {instruction}\n");
        name
    }

    /// Of an intrinsic. `arguments` are types and values.
    pub fn call(&mut self, result: impl ToString, name: &str, arguments: &[(String, String)]) -> String {
        let result = result.to_string();
        let types: Vec<_> = arguments.iter().map(|(ty, _)| ty.as_str()).collect();
        self.declarations.push(format!("declare {result} @llvm.{name}({})\n", types.join(", ")));
        let arguments: Vec<_> = arguments.iter().map(|(ty, value)| format!("{ty} {value}")).collect();
        let call = format!("call {result} @llvm.{name}({})", arguments.join(", "));
        if result == "void" {
            self.body += &(call + "\n");
            return String::new();
        }
        self.set(call)
    }

    pub fn loaded(&mut self, ty: Vector, domain: Domain) -> String {
        let name = format!("in{}", self.operands.len());
        self.body += &ty.load(&name, ROOM * self.operands.len() as u32);
        self.operands.push((ty, domain));
        if self.random.u8(..8) == 0 {
            self.body += "call void @nothing()\n";
        }
        format!("%{name}")
    }

    /// From memory, a constant, a splat or a comparison.
    pub fn operand(&mut self, ty: Vector, domain: Domain) -> String {
        let is_full = (self.operands.len() + 1) * ROOM as usize > size_of::<Slots>();
        let mut literal = || ty.lane.literal(ty.lane.edge(domain, &mut self.random));
        let (first, lanes) = (literal(), (0..ty.len).map(|_| literal()).collect::<Vec<_>>());
        match self.random.u8(..if is_full { 2 } else { 10 }) {
            0 => format!("<{}>", lanes.join(", ")),
            1 => format!("splat ({first})"),
            2 if !self.operands.is_empty() => format!("splat ({first})"),
            3 => {
                let (source, len) = (self.loaded(ty, domain), ty.len);
                let scalar = self.set(format!("extractelement {ty} {source}, i32 {}", len - 1));
                let first = self.set(format!("insertelement {ty} poison, {} {scalar}, i64 0", ty.lane));
                self.set(format!("shufflevector {ty} {first}, {ty} poison, <{len} x i32> zeroinitializer"))
            }
            4..8 if ty.lane == Int(1) && domain == Any && ty.len <= 32 => {
                let compared = ty.with(pick(&mut self.random, &INTS));
                let source = self.loaded(compared, Any);
                self.set(format!("icmp sgt {compared} {source}, splat ({} 1)", compared.lane))
            }
            _ => self.loaded(ty, domain),
        }
    }

    pub fn argument(&mut self, ty: Vector, domain: Domain) -> (String, String) {
        (ty.to_string(), self.operand(ty, domain))
    }

    /// All NaNs count as one. The value may first cross an edge.
    pub fn finish(&mut self, ty: Vector, mut value: String) {
        if self.random.u8(..4) == 0 {
            self.body += "br label %from\nfrom:\nbr label %to\nto:\n";
            value = self.set(format!("phi {ty} [{value}, %from]"));
        }
        if let Float(bits) = ty.lane {
            let is_nan = self.set(format!("fcmp uno {ty} {value}, {value}"));
            let mark = Float(bits).literal(0x1234);
            value =
                self.set(format!("select {} {is_nan}, {ty} splat ({mark}), {ty} {value}", ty.with(Int(1))));
        }
        self.body += &ty.store(&value[1..], 0);
    }

    pub fn finish_scalar(&mut self, lane: Lane, value: String) {
        let ty = Vector { lane, len: 1 };
        let vector = self.set(format!("insertelement {ty} poison, {lane} {value}, i32 0"));
        self.finish(ty, vector);
    }

    fn binary(&mut self) {
        let ty = self.any_vector(Lane::any);
        let op = match ty.lane {
            Float(_) => self.word("fadd fsub fmul fdiv frem fneg"),
            Int(1) => self.word("add sub mul and or xor"),
            Int(_) => self.word("add sub mul mul and or xor shl lshr ashr shl lshr ashr udiv sdiv urem srem"),
        };
        let domain = match op {
            "shl" | "lshr" | "ashr" => Domain::Below(ty.lane.bits()),
            "udiv" | "sdiv" | "urem" | "srem" => Domain::Divisor,
            _ => Any,
        };
        let a = self.operand(ty, Any);
        let rest = if op == "fneg" { String::new() } else { format!(", {}", self.operand(ty, domain)) };
        let result = self.set(format!("{op} {ty} {a}{rest}"));
        self.finish(ty, result);
    }

    fn compare(&mut self) {
        let [lane, other] = [Lane::any; 2].map(|any| self.lane(any));
        let ty = self.vector(lane, other);
        let (op, predicate) = match lane {
            Float(_) => {
                ("fcmp", self.word("false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true"))
            }
            Int(_) => ("icmp", self.word("eq ne ugt uge ult ule sgt sge slt sle")),
        };
        let [a, b] = [Any; 2].map(|domain| self.operand(ty, domain));
        let (mask, mask_type) = (self.set(format!("{op} {predicate} {ty} {a}, {b}")), ty.with(Int(1)));
        if self.random.bool() {
            return self.finish(mask_type, mask);
        }
        let ty = ty.with(other);
        let [a, b] = [Any; 2].map(|domain| self.operand(ty, domain));
        let result = self.set(format!("select {mask_type} {mask}, {ty} {a}, {ty} {b}"));
        self.finish(ty, result);
    }

    fn cast(&mut self) {
        let [from, to] = [Lane::any; 2].map(|any| self.lane(any));
        let (ty, is_signed) = (self.vector(from, to), self.random.bool());
        let (op, domain) = match (from, to) {
            _ if from == to => ("bitcast", Any),
            (Int(from), Int(to)) if from > to => ("trunc", Any),
            (Int(_), Int(_)) => (if is_signed { "sext" } else { "zext" }, Any),
            (Float(from), Float(to)) => (if from > to { "fptrunc" } else { "fpext" }, Any),
            (Float(16), _) | (Int(128), Float(16)) => return self.cast(),
            (Int(_), Float(_)) => (if is_signed { "sitofp" } else { "uitofp" }, Any),
            (Float(_), Int(bits)) => {
                (if is_signed { "fptosi" } else { "fptoui" }, Domain::Fitting(bits, is_signed))
            }
        };
        let value = self.operand(ty, domain);
        let result = self.set(format!("{op} {ty} {value} to {}", ty.with(to)));
        self.finish(ty.with(to), result);
    }

    /// To an integer of any width, through an operation on that, and to another vector.
    fn bit_cast(&mut self) {
        let ty = self.any_vector(Lane::any);
        let (bits, mut value) = (ty.bits(), self.loaded(ty, Any));
        let lane = Some(self.lane(Lane::any_int))
            .filter(|lane| bits % lane.bits() == 0 && bits / lane.bits() <= 256);
        // LLVM 22 loses the last bits of a cast to a mask that is not whole bytes.
        let is_sound = |ty: &Vector| ty.lane != Int(1) || ty.len < 8 || ty.len.is_multiple_of(8);
        if !is_sound(&ty) {
            return self.finish(ty, value);
        }
        let (result, int) = (
            lane.map(|lane| Vector { lane, len: bits / lane.bits() }).filter(is_sound).unwrap_or(ty),
            Int(bits),
        );
        let mut source = ty.to_string();
        if self.random.u8(..4) != 0 {
            let other = self.loaded(ty, Any);
            let [a, b] = [value, other].map(|vector| self.set(format!("bitcast {ty} {vector} to {int}")));
            let (distance, wide) = (self.random.u32(..bits), Int(bits + self.random.u32(1..200)));
            source = int.to_string();
            value = match self.word("add sub and or xor shl lshr ashr icmp icmp zext sext") {
                op @ ("shl" | "lshr" | "ashr") => self.set(format!("{op} {int} {a}, {distance}")),
                "icmp" => {
                    let predicate = self.word("eq ne ugt uge ult ule sgt sge slt sle");
                    let raised = self.set(format!("shl {int} {b}, {distance}"));
                    let near = self.set(format!("xor {int} {a}, {raised}"));
                    let holds = self.set(format!("icmp {predicate} {int} {a}, {near}"));
                    self.set(format!("select i1 {holds}, {int} {a}, {int} -1"))
                }
                op @ ("zext" | "sext") => {
                    let extended = self.set(format!("{op} {int} {a} to {wide}"));
                    let shifted = self.set(format!("lshr {wide} {extended}, {distance}"));
                    self.set(format!("trunc {wide} {shifted} to {int}"))
                }
                op => self.set(format!("{op} {int} {a}, {b}")),
            };
        }
        let value = self.set(format!("bitcast {source} {value} to {result}"));
        self.finish(result, value);
    }

    fn shuffle(&mut self) {
        let ty = self.any_vector(Lane::any);
        let (result, len) = (if self.random.bool() { ty } else { self.vector(ty.lane, ty.lane) }, ty.len);
        let (pattern, start, step) = (self.random.u8(..9), self.random.u32(..2 * len), self.random.u32(1..5));
        let picks: Vec<_> = (0..result.len)
            .map(|at| match pattern {
                0 => start,
                1 => 128 * len - 1 - at,
                2 => start % step + at * step,
                3 => start + at,
                4 => at / 2 + at % 2 * len + start % 2 * len / 2,
                5 => at + self.random.u32(..2) * len,
                6 => self.random.u32(..len),
                7 => at ^ step,
                _ => self.random.u32(..),
            })
            .map(|pick| format!("i32 {}", pick % (2 * len)))
            .collect();
        let [a, b] = [Any; 2].map(|domain| self.operand(ty, domain));
        let value = self.set(format!(
            "shufflevector {ty} {a}, {ty} {b}, {} <{}>",
            result.with(Int(32)),
            picks.join(", ")
        ));
        self.finish(result, value);
    }

    fn elements(&mut self) {
        let ty = self.any_vector(Lane::any);
        let (source, mut result) = (self.operand(ty, Any), self.operand(ty, Any));
        let indices = self.loaded(Vector { lane: Int(8), len: 2 }, Domain::Below(ty.len));
        for _ in 0..self.random.u8(1..6) {
            let [from, to] = [0, 1].map(|which| match self.random.u8(..5) {
                0 => self.set(format!("extractelement <2 x i8> {indices}, i32 {which}")),
                _ => self.random.u32(..ty.len).to_string(),
            });
            let scalar = self.set(format!("extractelement {ty} {source}, i8 {from}"));
            result = self.set(format!("insertelement {ty} {result}, {} {scalar}, i8 {to}", ty.lane));
        }
        self.finish(ty, result);
    }
}
