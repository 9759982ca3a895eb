//! Every operation on scalars, and the operands for which LLVM defines it.

use crate::scalars::Scalar::{self, Float, Int};
use crate::scalars::{BFLOAT, DOUBLE, FLOAT, FLOATS, HALF, X87, ones};

type Domain = Box<dyn Fn(&[u128]) -> bool>;

pub struct Operation {
    pub operands: Vec<Scalar>,
    pub result: Scalar,
    /// Instructions that define `%r` from `$0`, `$1` and `$2`.
    pub body: String,
    pub is_defined_for: Domain,
}

fn operation(result: Scalar, operands: &[Scalar], body: String) -> Operation {
    // LLVM does not say when a signalling NaN becomes quiet.
    let types = operands.to_vec();
    let is_quiet =
        move |values: &[u128]| !types.iter().zip(values).any(|(ty, &value)| ty.is_signalling(value));
    Operation { operands: operands.into(), result, body, is_defined_for: Box::new(is_quiet) }
}

impl Operation {
    fn only_if(self, holds: impl Fn(&[u128]) -> bool + 'static) -> Self {
        let before = self.is_defined_for;
        Self { is_defined_for: Box::new(move |values| before(values) && holds(values)), ..self }
    }
}

fn arguments(operands: &[Scalar]) -> String {
    (0..).zip(operands).map(|(index, ty)| format!("{ty} ${index}")).collect::<Vec<_>>().join(", ")
}

/// LLVM adds the types to an intrinsic's name, and declares it.
fn intrinsic(name: &str, result: Scalar, operands: &[Scalar], more: &str) -> Operation {
    operation(result, operands, format!("%r = call {result} @llvm.{name}({}{more})", arguments(operands)))
}

/// Each member of an intrinsic's result.
fn members(name: &str, results: [Scalar; 2], operands: &[Scalar]) -> [Operation; 2] {
    let pair = format!("{{{}, {}}}", results[0], results[1]);
    let call = format!("%pair = call {pair} @llvm.{name}({})", arguments(operands));
    [0, 1].map(|at| operation(results[at], operands, format!("{call}\n%r = extractvalue {pair} %pair, {at}")))
}

fn cast(name: &str, from: Scalar, to: Scalar) -> Operation {
    operation(to, &[from], format!("%r = {name} {from} $0 to {to}"))
}

/// A comparison that defines `%c`, as a value, as a select's condition and as a branch's.
fn uses_of_comparison(ty: Scalar, comparison: &str) -> [Operation; 3] {
    let branch = "br i1 %c, label %yes, label %no\nyes: br label %no2\nno: br label %no2\nno2:";
    [
        operation(Int(1), &[ty; 2], format!("{comparison}\n%r = freeze i1 %c")),
        operation(ty, &[ty; 2], format!("{comparison}\n%r = select i1 %c, {ty} $0, {ty} $1")),
        operation(Int(8), &[ty; 2], format!("{comparison}\n{branch} %r = phi i8 [3, %yes], [4, %no]")),
    ]
}

fn of_any_type(ty: Scalar) -> Vec<Operation> {
    vec![
        operation(ty, &[Int(1), ty, ty], format!("%r = select i1 $0, {ty} $1, {ty} $2")),
        operation(ty, &[ty], format!("%r = freeze {ty} $0")),
        operation(
            ty,
            &[ty, ty],
            format!(
                "%a = insertvalue {{i8, [2 x {ty}]}} zeroinitializer, {ty} $0, 1, 1
                %b = insertvalue {{i8, [2 x {ty}]}} %a, {ty} $1, 1, 0
                %p = alloca {{i8, [2 x {ty}]}}
                store {{i8, [2 x {ty}]}} %b, ptr %p
                %q = getelementptr {{i8, [2 x {ty}]}}, ptr %p, i32 0, i32 1, i8 1
                %r = load {ty}, ptr %q"
            ),
        ),
    ]
}

pub fn divisions(bits: u32) -> Vec<Operation> {
    let of = |name: &'static str| {
        operation(Int(bits), &[Int(bits); 2], format!("%r = {name} i{bits} $0, $1"))
            .only_if(move |it| it[1] != 0 && (name.starts_with('u') || it != [1 << (bits - 1), ones(bits)]))
    };
    ["udiv", "urem", "sdiv", "srem"].map(of).into()
}

/// `others` are the widths that it is converted to.
pub fn on_integers(bits: u32, others: &[u32]) -> Vec<Operation> {
    let (ty, is_count) = (Int(bits), move |values: &[u128]| values[1] < bits.into());
    let binary = |name| operation(ty, &[ty; 2], format!("%r = {name} {ty} $0, $1"));
    let mut all = of_any_type(ty);
    all.extend(["add", "sub", "mul", "and", "or", "xor"].map(binary));
    all.extend(["shl", "lshr", "ashr"].map(|name| binary(name).only_if(is_count)));
    for predicate in ["eq", "ne", "ugt", "uge", "ult", "ule", "sgt", "sge", "slt", "sle"] {
        all.extend(uses_of_comparison(ty, &format!("%c = icmp {predicate} {ty} $0, $1")));
    }
    all.extend(uses_of_comparison(ty, &format!("%m = and {ty} $0, $1\n%c = icmp eq {ty} %m, 0")));
    for name in ["smax", "smin", "umax", "umin", "sadd.sat", "uadd.sat", "ssub.sat", "usub.sat"] {
        all.push(intrinsic(name, ty, &[ty; 2], ""));
    }
    all.extend(["sshl.sat", "ushl.sat"].map(|name| intrinsic(name, ty, &[ty; 2], "").only_if(is_count)));
    for name in ["sadd", "uadd", "ssub", "usub", "smul", "umul"] {
        all.extend(members(&format!("{name}.with.overflow"), [ty, Int(1)], &[ty; 2]));
    }
    for name in ["fshl", "fshr"] {
        all.push(intrinsic(name, ty, &[ty; 3], ""));
        all.push(operation(ty, &[ty; 2], format!("%r = call {ty} @llvm.{name}({ty} $0, {ty} $0, {ty} $1)")));
    }
    for (name, poison) in [("ctlz", 0), ("cttz", 0), ("abs", 1 << (bits - 1))] {
        all.push(intrinsic(name, ty, &[ty], ", i1 false"));
        all.push(intrinsic(name, ty, &[ty], ", i1 true").only_if(move |it| it[0] != poison));
    }
    all.extend(["ctpop", "bitreverse"].map(|name| intrinsic(name, ty, &[ty], "")));
    all.extend(bits.is_multiple_of(16).then(|| intrinsic("bswap", ty, &[ty], "")));
    for (name, &other) in ["scmp", "ucmp"].into_iter().zip(others) {
        all.push(intrinsic(name, Int(other.max(2)), &[ty; 2], ""));
    }
    for &other in others.iter().filter(|&&other| other != bits) {
        let names: &[_] = if other < bits { &["trunc"] } else { &["zext", "sext"] };
        all.extend(names.iter().map(|name| cast(name, ty, Int(other))));
    }
    for step in ["i8", "i64", "[3 x i32]", "{}", "[8 x i64]"] {
        let body = format!(
            "%p = inttoptr {ty} $0 to ptr\n%q = getelementptr {step}, ptr %p, {ty} $1\n%r = ptrtoint ptr %q to {ty}"
        );
        all.push(operation(ty, &[ty; 2], body));
    }
    all
}

pub fn between_integers_and_floats(bits: u32) -> Vec<Operation> {
    let mut all = Vec::new();
    for ty in FLOATS {
        let Float(format) = ty else { unreachable!() };
        for (sign, is_signed) in [("s", true), ("u", false)] {
            let fits = move |values: &[u128]| {
                let (is_negative, exponent, fraction) = format.parts(values[0]);
                let limit = bits as i32 - i32::from(is_signed);
                format.is_finite(values[0])
                    && match is_negative {
                        true if is_signed => exponent < limit || (exponent, fraction) == (limit, 0),
                        true => exponent < 0,
                        false => exponent < limit,
                    }
            };
            all.push(cast(&format!("fpto{sign}i"), ty, Int(bits)).only_if(fits));
            all.push(intrinsic(&format!("fpto{sign}i.sat"), Int(bits), &[ty], ""));
            // LLVM rounds twice on the way to a `bfloat`, first to a `float`.
            let rounds_once =
                move |it: &[u128]| ty != BFLOAT || it[0] >> it[0].trailing_zeros().min(127) < 1 << 24;
            all.push(cast(&format!("{sign}itofp"), Int(bits), ty).only_if(rounds_once));
        }
    }
    all
}

pub fn on_floats(ty: Scalar) -> Vec<Operation> {
    let Float(format) = ty else { unreachable!() };
    let (mut all, bits) = (of_any_type(ty), Int(ty.bits()));
    for name in ["fadd", "fsub", "fmul", "fdiv", "frem"] {
        all.push(operation(ty, &[ty; 2], format!("%r = {name} {ty} $0, $1")));
    }
    all.push(operation(ty, &[ty], format!("%r = fneg {ty} $0")));
    for predicate in "false oeq ogt oge olt ole one ord uno ueq ugt uge ult ule une true".split(' ') {
        all.extend(uses_of_comparison(ty, &format!("%c = fcmp {predicate} {ty} $0, $1")));
    }
    for other in FLOATS.into_iter().filter(|other| other.bits() != ty.bits()) {
        all.push(cast(if other.bits() < ty.bits() { "fptrunc" } else { "fpext" }, ty, other));
    }
    all.push(cast("bitcast", ty, bits).only_if(move |it| !ty.is_nan(it[0])));
    all.push(cast("bitcast", bits, ty).only_if(move |it| ty != X87 || it[0] >> 63 & 1 == 1));
    let unary = "fabs sqrt floor ceil trunc round roundeven rint nearbyint canonicalize sin cos tan asin acos atan \
                 sinh cosh tanh exp exp2 exp10 log log2 log10";
    all.extend(unary.split_whitespace().map(|name| intrinsic(name, ty, &[ty], "")));
    all.extend(
        ["copysign", "pow", "atan2", "minimumnum", "maximumnum"]
            .map(|name| intrinsic(name, ty, &[ty; 2], "")),
    );
    // LLVM aborts on the others.
    all.extend(
        ["minimum", "maximum"]
            .iter()
            .filter(|_| ty.bits() <= 64)
            .map(|name| intrinsic(name, ty, &[ty; 2], "")),
    );
    let ordered = ["minimumnum", "maximumnum"].iter().filter(|_| matches!(ty.bits(), 32 | 64));
    all.extend(ordered.map(|name| intrinsic(name, ty, &[ty; 2], "")));
    // Either zero may be the result.
    let is_decided = move |it: &[u128]| (it[0] | it[1]) & ones(ty.bits() - 1) != 0;
    all.extend(["minnum", "maxnum"].map(|name| intrinsic(name, ty, &[ty; 2], "").only_if(is_decided)));
    // LLVM rounds a `bfloat`'s fused result twice, and may or may not fuse for 16 bits.
    all.extend((ty != BFLOAT).then(|| intrinsic("fma", ty, &[ty; 3], "")));
    all.extend((ty.bits() > 16).then(|| intrinsic("fmuladd", ty, &[ty; 3], "")));
    all.extend(["ldexp", "powi"].map(|name| intrinsic(name, ty, &[ty, Int(32)], "")));
    for (name, bits) in
        [("lround", 32), ("lround", 64), ("llround", 64), ("lrint", 32), ("lrint", 64), ("llrint", 64)]
    {
        let fits = move |it: &[u128]| format.is_finite(it[0]) && format.parts(it[0]).1 < bits as i32 - 2;
        all.extend((ty != BFLOAT).then(|| intrinsic(name, Int(bits), &[ty], "").only_if(fits)));
    }
    all.extend(
        members("frexp", [ty, Int(32)], &[ty]).map(|it| it.only_if(move |it| format.is_finite(it[0]))),
    );
    all.extend(members("sincos", [ty; 2], &[ty]));
    // LLVM aborts on the others.
    all.extend(members("modf", [ty; 2], &[ty]).into_iter().filter(|_| ty.bits() > 16));
    for classes in (0..10).map(|class| 1 << class).chain([0, 3, 0x1f8, 0x204, 0x3ff]) {
        let test = intrinsic("is.fpclass", Int(1), &[ty], &format!(", i32 {classes}"));
        all.push(if ty.bits() > 16 {
            Operation { is_defined_for: Box::new(|_| true), ..test }
        } else {
            test
        });
    }
    all
}

/// `atomicrmw` and `cmpxchg` give what was there, and leave what they should.
pub fn atomics() -> Vec<Operation> {
    let mut all = Vec::new();
    let on_integers = "xchg add sub and nand or xor max min umax umin uinc_wrap udec_wrap usub_cond usub_sat";
    for ty in [8, 16, 32, 64, 128].map(Int).into_iter().chain([HALF, FLOAT, DOUBLE]) {
        let start = format!("%p = alloca {ty}, align 16\nstore atomic {ty} $0, ptr %p seq_cst, align 16");
        let end = format!("fence seq_cst\n%r = load atomic {ty}, ptr %p acquire, align 16");
        let is_decided =
            move |it: &[u128]| matches!(ty, Int(_)) || (it[0] | it[1]) & ones(ty.bits() - 1) != 0;
        let names = if let Int(_) = ty { on_integers } else { "xchg fadd fsub fmax fmin fmaximum fminimum" };
        for name in names.split(' ') {
            let update = format!("atomicrmw {name} ptr %p, {ty} $1 seq_cst");
            for body in [format!("{start}\n%r = {update}"), format!("{start}\n%old = {update}\n{end}")] {
                all.push(operation(ty, &[ty; 2], body).only_if(is_decided));
            }
        }
        if let Int(_) = ty {
            let exchange = format!("{start}\n%pair = cmpxchg ptr %p, {ty} $1, {ty} $2 acq_rel monotonic");
            let member = |at| format!("%r = extractvalue {{{ty}, i1}} %pair, {at}");
            for (result, rest) in [(ty, member(0)), (Int(1), member(1)), (ty, end)] {
                all.push(operation(result, &[ty; 3], format!("{exchange}\n{rest}")));
            }
        }
    }
    all
}
