//! Each operation gives what LLVM's code does, wherever its operands come from.
//!
//! LLVM compiles an operation once, with its operands in memory. The built-in compiler gets several variants of it.

use std::fmt::Write;

use fastrand::Rng;

use crate::catalogue::{self, Operation};
use crate::harness::{Slots, assert_none, built_in, kernel, link, llc, pick, random, sized, slot};
use crate::scalars::{FLOATS, Scalar, ones};
use crate::support::have;

/// The slots before this hold the operands and the result, and the rest the values that take up registers.
const FIRST_BYSTANDER: usize = 4;

#[derive(Clone, Copy, Debug)]
enum Source {
    Memory,
    /// An integer is cut from a wider one, so its register has other bits above it. A float is a variable.
    Derived,
    Constant(u128),
}

#[derive(Debug)]
struct Variant {
    sources: Vec<Source>,
    /// The operation is in a function of its own.
    is_called: bool,
    /// How many integers and how many floats are live across it, and used more than its own values.
    bystanders: [usize; 2],
}

impl Variant {
    fn plain(operation: &Operation) -> Self {
        Self { sources: vec![Source::Memory; operation.operands.len()], is_called: false, bystanders: [0; 2] }
    }

    /// Its constants are from `values`.
    fn random(random: &mut Rng, values: &[u128]) -> Self {
        let sources =
            values.iter().map(|&it| pick(random, &[Source::Memory, Source::Derived, Source::Constant(it)]));
        Self {
            sources: sources.collect(),
            is_called: random.u8(..6) == 0,
            bystanders: if random.bool() { [random.usize(8..14), random.usize(11..16)] } else { [0; 2] },
        }
    }

    fn define(&self, name: &str, operation: &Operation, attributes: &str) -> String {
        let (mut before, mut after, mut body) = (String::new(), String::new(), operation.body.clone());
        let types =
            ["i64", "double"].into_iter().zip(self.bystanders).flat_map(|(ty, count)| vec![ty; count]);
        for (at, ty) in (FIRST_BYSTANDER..).zip(types) {
            writeln!(before, "{}%by{at} = load {ty}, ptr %from{at}", slot(&format!("from{at}"), "in", at))
                .unwrap();
            writeln!(after, "{}store {ty} %by{at}, ptr %to{at}", slot(&format!("to{at}"), "out", at))
                .unwrap();
        }
        let (mut arguments, mut parameters) = (Vec::new(), Vec::new());
        for (at, (&ty, source)) in operation.operands.iter().zip(&self.sources).enumerate() {
            let mut value = format!("%x{at}");
            before += &slot(&format!("from{at}"), "in", at);
            before += &match (source, ty) {
                (Source::Constant(constant), _) => {
                    value = ty.literal(*constant);
                    String::new()
                }
                (Source::Derived, Scalar::Int(bits @ ..128)) => format!(
                    "%w{at} = load i128, ptr %from{at}\n%d{at} = or i128 %w{at}, {}\n{value} = trunc i128 %d{at} to {ty}\n",
                    (Slots::UNTOUCHED.0[0] | 1) << bits
                ),
                (Source::Derived, _) => format!(
                    "%v{at} = alloca {ty}\n%w{at} = load {ty}, ptr %from{at}\nstore {ty} %w{at}, ptr %v{at}
                    {value} = load {ty}, ptr %v{at}\n"
                ),
                (Source::Memory, _) => format!("{value} = load {ty}, ptr %from{at}\n"),
            };
            arguments.push(format!("{ty} {value}"));
            parameters.push(format!("{ty} %x{at}"));
            body = body.replace(&format!("${at}"), &if self.is_called { format!("%x{at}") } else { value });
        }
        let (ty, mut callee) = (operation.result, String::new());
        if self.is_called {
            let parameters = parameters.join(", ");
            callee = format!(
                "define internal {ty} @{name}.own({parameters}) {attributes} {{\n{body}\nret {ty} %r\n}}"
            );
            body = format!("%r = call {ty} @{name}.own({})", arguments.join(", "));
        }
        writeln!(body, "\nstore {ty} %r, ptr %out").unwrap();
        for (at, cast) in [(1, "zext"), (2, "sext")].into_iter().filter(|_| matches!(ty, Scalar::Int(..128)))
        {
            body += &slot(&format!("to{at}"), "out", at);
            writeln!(body, "%{cast} = {cast} {ty} %r to i128\nstore i128 %{cast}, ptr %to{at}").unwrap();
        }
        if !after.is_empty() {
            // What a loop uses gets a register first.
            after = format!("br label %loop\nloop:\n{after}br i1 false, label %loop, label %end\nend:");
        }
        format!(
            "{callee}\ndefine void @{name}(ptr %in, ptr %out) {attributes} {{\n{before}{body}{after} ret void\n}}\n"
        )
    }
}

fn inputs(operation: &Operation, random: &mut Rng) -> Vec<Vec<u128>> {
    let extremes: Vec<_> = operation.operands.iter().map(|ty| ty.extremes()).collect();
    let mut all = vec![Vec::new()];
    for (at, values) in extremes.iter().enumerate() {
        let values = if at < 2 { values.clone() } else { vec![pick(random, values)] };
        all =
            all.iter().flat_map(|first| values.iter().map(|&next| [&first[..], &[next]].concat())).collect();
    }
    all.extend((0..sized(60, 400)).map(|_| operation.operands.iter().map(|ty| ty.edge(random)).collect()));
    all.retain(|values| (operation.is_defined_for)(values));
    all
}

/// Gives what differs. Each operation gets `variant_count` variants besides the plain one.
fn compare(operations: &[Operation], variant_count: usize, random: &mut Rng) -> Vec<String> {
    let has_v3 = is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma");
    let (mut theirs, mut ours, mut plans) = (String::new(), String::new(), Vec::new());
    for (number, operation) in operations.iter().enumerate() {
        let (inputs, mut variants) = (inputs(operation, random), vec![Variant::plain(operation)]);
        if !inputs.is_empty() {
            variants.extend((0..variant_count).map(|_| {
                let values = pick(random, &inputs);
                Variant::random(random, &values)
            }));
        }
        let attributes = if random.bool() && has_v3 { "\"target-cpu\"=\"x86-64-v3\"" } else { "" };
        theirs += &variants[0].define(&format!("k{number}"), operation, attributes);
        ours.extend(
            (0..).zip(&variants).map(|(at, it)| it.define(&format!("k{number}.{at}"), operation, attributes)),
        );
        plans.push((operation, inputs, variants, attributes));
    }
    let (theirs, ours, mut faults) = (link(&[&llc(theirs, "-O0")]), link(&[&built_in(ours)]), Vec::new());
    let mut input = Slots(std::array::from_fn(|_| random.u128(..)));
    for (number, (operation, inputs, variants, attributes)) in plans.into_iter().enumerate() {
        let expected_of = kernel(&theirs, &format!("k{number}"));
        let fault = variants.iter().enumerate().find_map(|(at, variant)| {
            let actual_of = kernel(&ours, &format!("k{number}.{at}"));
            let mut around = Slots::UNTOUCHED;
            for at in (FIRST_BYSTANDER..).take(variant.bystanders.iter().sum()) {
                around.0[at] = around.0[at] << 64 | input.0[at] & ones(64);
            }
            inputs.iter().find_map(|values| {
                for (at, source) in variant.sources.iter().enumerate() {
                    input.0[at] = if let Source::Constant(constant) = source { *constant } else { values[at] };
                }
                let values = Some(&input.0[..values.len()]).filter(|it| (operation.is_defined_for)(it))?;
                let (expected, actual) = (expected_of(&input), actual_of(&input));
                let are_nan = operation.result.is_nan(expected.0[0]) && operation.result.is_nan(actual.0[0]);
                let (expected, (actual, rest)) = (&expected.0[..FIRST_BYSTANDER], actual.0.split_at(FIRST_BYSTANDER));
                (actual != expected && !are_nan || rest != &around.0[FIRST_BYSTANDER..]).then(|| {
                    let body = &operation.body;
                    format!("{body} {attributes}\n  of {values:x?} in {variant:x?}\n  is {actual:x?}\n not {expected:x?}")
                })
            })
        });
        faults.extend(fault);
    }
    faults
}

fn check(groups: impl IntoIterator<Item = Vec<Operation>>, variant_count: usize) {
    if have(&["llc-22"]) {
        let mut random = random();
        let faults = groups.into_iter().flat_map(|group| compare(&group, variant_count, &mut random));
        assert_none(&faults.collect::<Vec<_>>());
    }
}

fn widths() -> Vec<u32> {
    let mut random = random();
    let odd = [2..8, 17..32, 33..64, 65..128].map(|range| random.u32(range));
    sized([1, 8, 16, 32, 64, 128].into_iter().chain(odd).collect(), (1..=128).collect())
}

#[test]
fn on_integers() {
    let mut random = random();
    let of =
        |bits| catalogue::on_integers(bits, &[random.u32(1..128), random.u32(1..64), 1, 8, 16, 32, 64, 128]);
    check(widths().into_iter().map(of), sized(2, 5));
}

#[test]
fn division_by_variables_and_constants() {
    check(widths().into_iter().map(catalogue::divisions), sized(16, 100));
}

#[test]
fn on_floats() {
    check(FLOATS.repeat(sized(1, 6)).into_iter().map(catalogue::on_floats), sized(2, 6));
}

#[test]
fn between_integers_and_floats() {
    check(widths().into_iter().map(catalogue::between_integers_and_floats), sized(1, 3));
}

#[test]
fn atomics() {
    check([catalogue::atomics()], sized(2, 30));
}
