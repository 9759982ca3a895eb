//! Random control flow over many variables, and switches of every shape.

use std::fmt::Write;

use fastrand::Rng;

use crate::harness::{Slots, assert_none, built_in, kernel, link, llc, pick, random, sized, slot, through};
use crate::scalars::Scalar::{self, Int};
use crate::scalars::{DOUBLE, FLOAT, FP128, X87, ones};
use crate::support::{Folder, ROOT, have};

const DECLARATIONS: &str = "declare i64 @scramble(i64)\ndeclare i64 @scramble_or_throw(i64)
    declare i32 @__gxx_personality_v0(...)\ndeclare ptr @__cxa_begin_catch(ptr)\ndeclare void @__cxa_end_catch()
    @own = internal thread_local global i64 7\n";
/// The last slots of the output are also scratch memory.
const MOST_VARIABLES: usize = 40;

/// Writes a kernel whose variables are in memory. Its blocks jump anywhere, until its fuel runs out.
struct Writer<'a> {
    random: &'a mut Rng,
    name: String,
    variables: Vec<Scalar>,
    block_count: usize,
    text: String,
    temps: usize,
}

impl Writer<'_> {
    fn line(&mut self, line: String) {
        writeln!(self.text, "{line}").unwrap();
    }

    fn value(&mut self, instruction: String) -> String {
        self.temps += 1;
        self.line(format!("%t{} = {instruction}", self.temps));
        format!("%t{}", self.temps)
    }

    /// No NaN's bits reach an integer, since LLVM leaves them open.
    fn convert(&mut self, value: String, from: Scalar, to: Scalar) -> String {
        let cast = match (from, to) {
            _ if from == to => return value,
            (Int(a), Int(b)) if a > b => "trunc",
            (Int(_), Int(_)) => pick(self.random, &["zext", "sext"]),
            (Int(_), _) => pick(self.random, &["uitofp", "sitofp"]),
            (_, Int(_)) => {
                return self
                    .value(format!("call {to} @llvm.fptosi.sat.{to}.{}({from} {value})", from.suffix()));
            }
            _ if from.bits() > to.bits() => "fptrunc",
            _ => "fpext",
        };
        self.value(format!("{cast} {from} {value} to {to}"))
    }

    fn variable(&mut self, ty: Scalar) -> String {
        let mut choices = std::iter::repeat_with(|| self.random.usize(..self.variables.len()));
        let alike = choices.by_ref().take(3).find(|&number| self.variables[number] == ty);
        let number = alike.or_else(|| choices.next()).unwrap();
        let value = self.value(format!("load {}, ptr %v{number}", self.variables[number]));
        self.convert(value, self.variables[number], ty)
    }

    fn condition(&mut self, depth: u32) -> String {
        let ty = pick(self.random, &self.variables);
        let (a, b) = (self.expression(ty, depth), self.expression(ty, depth));
        let compare = match ty {
            Int(_) => {
                pick(self.random, &["icmp eq", "icmp ne", "icmp ult", "icmp uge", "icmp sgt", "icmp sle"])
            }
            _ => pick(self.random, &["fcmp oeq", "fcmp une", "fcmp olt", "fcmp uge", "fcmp ogt", "fcmp one"]),
        };
        self.value(format!("{compare} {ty} {a}, {b}"))
    }

    fn scratch(&mut self) -> String {
        let index = self.variable(Int(5));
        let index = self.value(format!("zext i5 {index} to i32"));
        let row = self.random.usize(MOST_VARIABLES..44);
        let step = pick(self.random, &["i8", "i32", "i64"]);
        self.value(format!(
            "getelementptr {{[{row} x i128], [0 x {step}]}}, ptr %out, i32 0, i32 1, i32 {index}"
        ))
    }

    fn expression(&mut self, ty: Scalar, depth: u32) -> String {
        let Some(depth) = depth.checked_sub(1) else {
            let constant = Some(ty.edge(self.random)).filter(|_| self.random.u8(..5) == 0);
            return constant.map_or_else(|| self.variable(ty), |constant| ty.literal(constant));
        };
        let (a, b) = (self.expression(ty, depth), self.expression(ty, 0));
        let instruction = match (self.random.u8(..12), ty) {
            (0, _) => format!("select i1 {}, {ty} {a}, {ty} {b}", self.condition(depth)),
            (1, _) => {
                let other = pick(self.random, &self.variables);
                let value = self.expression(other, depth);
                return self.convert(value, other, ty);
            }
            (2, _) => {
                let argument = self.convert(a, ty, Int(64));
                let result = self.value(format!("call i64 @scramble(i64 {argument})"));
                return self.convert(result, Int(64), ty);
            }
            (3, Int(bits)) => {
                let count = self.value(format!("and {ty} {b}, {}", ones(bits.ilog2())));
                format!("{} {ty} {a}, {count}", pick(self.random, &["shl", "lshr", "ashr"]))
            }
            (4, Int(bits)) => format!(
                "{} {ty} {a}, {}",
                pick(self.random, &["shl", "lshr", "ashr"]),
                self.random.u32(..bits)
            ),
            (5, Int(bits @ 2..)) => {
                let positive = self.value(format!("and {ty} {b}, {}", ones(bits - 1)));
                let divisors = [
                    self.value(format!("or {ty} {positive}, 1")),
                    Int(bits - 1).edge(self.random).max(1).to_string(),
                ];
                format!(
                    "{} {ty} {a}, {}",
                    pick(self.random, &["udiv", "sdiv", "urem", "srem"]),
                    pick(self.random, &divisors)
                )
            }
            (6, Int(_)) => {
                let stored = pick(self.random, &[8, 16, 24, 32, 64, 72].map(Int));
                let (value, to, from) = (self.convert(a, ty, stored), self.scratch(), self.scratch());
                self.line(format!("store {stored} {value}, ptr {to}, align 1"));
                let loaded = self.value(format!("load {stored}, ptr {from}, align 1"));
                return self.convert(loaded, stored, ty);
            }
            (7, Int(_)) => {
                let (value, place) = (self.convert(a, ty, Int(64)), pick(self.random, &["@own", "%shared"]));
                let update = pick(self.random, &["add", "xor", "xchg", "umax"]);
                let old = self.value(format!("atomicrmw {update} ptr {place}, i64 {value} monotonic"));
                return self.convert(old, Int(64), ty);
            }
            (_, Int(_)) => {
                format!("{} {ty} {a}, {b}", pick(self.random, &["add", "sub", "mul", "xor", "and", "or"]))
            }
            _ => format!("{} {ty} {a}, {b}", pick(self.random, &["fadd", "fsub", "fmul", "fdiv"])),
        };
        self.value(instruction)
    }

    /// Sets a few variables at once, which makes phis that swap.
    fn statement(&mut self) {
        let mut stores = Vec::new();
        for _ in 0..self.random.usize(1..4) {
            let (number, depth) = (self.random.usize(..self.variables.len()), self.random.u32(..3));
            let ty = self.variables[number];
            stores.push(format!("store {ty} {}, ptr %v{number}", self.expression(ty, depth)));
        }
        self.line(stores.join("\n"));
    }

    fn terminator(&mut self, block: usize) {
        let [a, b, c] = [0; 3].map(|_| format!("%b{}", self.random.usize(..self.block_count)));
        let next = format!("%b{}", (block + 1) % self.block_count);
        let line = match self.random.u8(..8) {
            0 => format!("br label {next}"),
            1 => {
                let (value, cases) = (self.variable(Int(3)), [&a, &b, &a, &c, &next]);
                let cases: String =
                    (0..).zip(cases).map(|(case, to)| format!("i3 {case}, label {to} ")).collect();
                format!("switch i3 {value}, label {c} [{cases}]")
            }
            2 => {
                let (condition, address) = (self.condition(0), format!("ptr blockaddress(@{},", self.name));
                let to = self.value(format!("select i1 {condition}, {address} {a}), {address} {next})"));
                format!("indirectbr ptr {to}, [label {a}, label {b}, label {next}]")
            }
            3 => {
                let pad = self.random.usize(..2);
                let argument = self.variable(Int(64));
                self.value(format!(
                    "invoke i64 @scramble_or_throw(i64 {argument}) to label {next} unwind label %pad{pad}"
                ));
                return;
            }
            _ => format!("br i1 {}, label {a}, label {next}", self.condition(1)),
        };
        self.line(line);
    }

    fn function(mut self) -> String {
        self.line("%fuel = alloca i32\nstore i32 60, ptr %fuel\n%shared = alloca i64".into());
        self.line("store i64 1, ptr %shared\nstore i64 2, ptr @own".into());
        for (number, ty) in self.variables.clone().into_iter().enumerate() {
            self.line(format!("%v{number} = alloca {ty}\n{}", slot(&format!("in{number}"), "in", number)));
            let value = self.value(format!("load {ty}, ptr %in{number}"));
            self.line(format!("store {ty} {value}, ptr %v{number}"));
        }
        self.line("br label %b0".into());
        for block in 0..self.block_count {
            self.line(format!("b{block}:"));
            let fuel = self.value("load i32, ptr %fuel".into());
            let less = self.value(format!("sub i32 {fuel}, 1"));
            let is_spent = self.value(format!("icmp eq i32 {less}, 0"));
            self.line(format!(
                "store i32 {less}, ptr %fuel\nbr i1 {is_spent}, label %end, label %c{block}\nc{block}:"
            ));
            (0..self.random.u8(..3)).for_each(|_| self.statement());
            self.terminator(block);
        }
        for pad in 0..2 {
            self.line(format!("pad{pad}:"));
            let caught = self.value("landingpad {ptr, i32} catch ptr null".into());
            self.statement();
            let exception = self.value(format!("extractvalue {{ptr, i32}} {caught}, 0"));
            self.value(format!("call ptr @__cxa_begin_catch(ptr {exception})"));
            let next = self.random.usize(..self.block_count);
            self.line(format!("call void @__cxa_end_catch()\nbr label %b{next}"));
        }
        self.line("end:".into());
        for (number, ty) in self.variables.clone().into_iter().enumerate() {
            let value = self.value(format!("load {ty}, ptr %v{number}"));
            self.line(format!(
                "{}store {ty} {value}, ptr %out{number}",
                slot(&format!("out{number}"), "out", number)
            ));
        }
        let Self { name, text, .. } = self;
        format!(
            "define void @{name}(ptr %in, ptr %out) personality ptr @__gxx_personality_v0 {{\n{text}ret void\n}}\n"
        )
    }
}

#[test]
fn random_functions_with_variables_and_with_phis() {
    if !have(&["llc-22", "opt-22"]) {
        return;
    }
    let (folder, mut random, mut faults) = (Folder::new(), random(), Vec::new());
    folder.shell(&format!(
        "c++ -O1 -fPIC -Wall -Wextra -Werror -c '{ROOT}/tests/compiler/sources/scramble.cpp'"
    ));
    let helpers = std::fs::read(folder.path("scramble.o")).unwrap();
    for round in 0..sized(1, 40) {
        let (mut ir, mut all_variables) = (String::from(DECLARATIONS), Vec::new());
        for number in 0..40 {
            let odd = [Int(random.u32(1..64)), Int(random.u32(1..128))];
            let choices = [
                &[1, 8, 16, 32, 32, 64, 64, 64, 128].map(Int)[..],
                &odd,
                &[FLOAT, DOUBLE, DOUBLE, X87, FP128],
            ]
            .concat();
            let types: Vec<_> = (0..random.u8(1..6)).map(|_| pick(&mut random, &choices)).collect();
            let variables: Vec<_> =
                (0..random.usize(2..=MOST_VARIABLES)).map(|_| pick(&mut random, &types)).collect();
            all_variables.push(variables.clone());
            let (name, block_count) = (format!("k{number}"), random.usize(1..12));
            ir +=
                &Writer { random: &mut random, name, variables, block_count, text: String::new(), temps: 0 }
                    .function();
        }
        let theirs = link(&[&llc(&ir, "-O0"), &helpers]);
        for passes in ["verify", "mem2reg", "mem2reg,early-cse,simplifycfg"] {
            let ours = link(&[&built_in(through(&format!("opt-22 -S -passes={passes}"), &ir)), &helpers]);
            for (number, variables) in all_variables.iter().enumerate() {
                let [expected_of, actual_of] = [&theirs, &ours].map(|it| kernel(it, &format!("k{number}")));
                let differs = (0..12).any(|_| {
                    let input = Slots::starting_with(
                        &variables.iter().map(|ty| ty.edge(&mut random)).collect::<Vec<_>>(),
                    );
                    let (expected, actual) = (expected_of(&input).0, actual_of(&input).0);
                    let are_nan = |at: usize| {
                        variables.get(at).is_some_and(|ty| ty.is_nan(expected[at]) && ty.is_nan(actual[at]))
                    };
                    (0..expected.len()).any(|at| expected[at] != actual[at] && !are_nan(at))
                });
                faults.extend(differs.then(|| format!("function {number} of round {round}, after {passes}")));
            }
        }
    }
    assert_none(&faults);
}

/// Runs of cases, dense or sparse, around the values where a comparison's sign or an immediate's size matters.
fn cases(random: &mut Rng, bits: u32) -> Vec<u128> {
    let mut cases = Vec::new();
    for _ in 0..random.u8(..5) {
        let (first, widest_gap) =
            (Int(bits).edge(random).wrapping_sub(random.u128(..8)), pick(random, &[1, 1, 2, 9, 1 << 31]));
        let run =
            std::iter::successors(Some(first), |case| Some(case.wrapping_add(random.u128(1..=widest_gap))));
        cases.extend(run.take(1 << (first % 6)).map(|case| case & ones(bits)));
    }
    cases.sort_unstable();
    cases.dedup();
    random.shuffle(&mut cases);
    cases
}

#[test]
fn switches_of_every_shape() {
    let mut random = random();
    for _ in 0..sized(200, 5000) {
        let odd = random.u32(1..128);
        let bits = pick(&mut random, &[8, 16, 32, 32, 64, 64, 128, odd]);
        let (ty, cases) = (Int(bits), cases(&mut random, bits));
        // Block 0 is the default, and block 1 is the end itself.
        let blocks: Vec<u128> = cases.iter().map(|_| random.u128(..6)).collect();
        let list: String = cases
            .iter()
            .zip(&blocks)
            .map(|(&case, to)| format!("{ty} {}, label %b{to}\n", ty.literal(case)))
            .collect();
        let bodies = [0, 2, 3, 4, 5].map(|block| format!("b{block}: br label %b1\n")).concat();
        let direct = ", [1, %start]".repeat(blocks.iter().filter(|&&block| block == 1).count());
        let ir = format!(
            "define void @k(ptr %in, ptr %out) {{ start: %wide = load i128, ptr %in\n%x = {} i128 %wide to {ty}
            switch {ty} %x, label %b0 [{list}]\n{bodies}
            b1: %r = phi i128 [0, %b0], [2, %b2], [3, %b3], [4, %b4], [5, %b5]{direct}
            store i128 %r, ptr %out\nret void }}",
            if bits == 128 { "bitcast" } else { "trunc" }
        );
        let library = link(&[&built_in(&ir)]);
        let run = kernel(&library, "k");
        for near in cases.iter().chain(&ty.extremes()) {
            for value in [0, 1, u128::MAX, 1 << 8, 1 << 32, 1 << 64].map(|step| near.wrapping_add(step)) {
                let expected =
                    cases.iter().position(|&case| case == value & ones(bits)).map_or(0, |at| blocks[at]);
                assert_eq!(run(&Slots::starting_with(&[value])).0[0], expected, "{value:#x} in {ir}");
            }
        }
    }
}

/// PostgreSQL loads the fields of tuple slots that may be null, and uses only some of them.
#[test]
fn a_load_that_nothing_needs_is_not_made() {
    let ir = "define void @k(ptr %in, ptr %out) { %null = load ptr, ptr %in
        %field = getelementptr i8, ptr %null, i64 24\n%unused = load i64, ptr %field
        %array = load ptr, ptr %field\nbr label %later
        later: %first = load i64, ptr %array\n%sum = add i64 %first, 1\nstore i128 7, ptr %out\nret void }";
    assert_eq!(kernel(&link(&[&built_in(ir)]), "k")(&Slots::starting_with(&[0])).0[0], 7);
}
