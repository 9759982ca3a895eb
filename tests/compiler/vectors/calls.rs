//! Vectors in calls between the built-in compiler's code and LLVM's or gcc's.

use fastrand::Rng;

use super::types::{FLOATS, INTS, Lane, Vector};
use super::{cpus, difference};
use crate::harness::{Slots, assert_none, built_in, kernel, link, llc, pick, random, sized, through};
use crate::support::have;

/// An argument or a result, which is copied from `%in` to `%out` by way of the call.
struct Crossing {
    ty: String,
    /// The instructions that make `%name`, and those that store it.
    load: String,
    store: String,
}

/// A vector, or a struct of them. It takes its room from `offset` on.
fn crossing(name: &str, offset: &mut u32, cpu: &str, random: &mut Rng) -> Crossing {
    let (mut load, mut store) = (String::new(), String::new());
    let mut member = |name: &str, random: &mut Rng| {
        let lane = Lane::any(random);
        let most = if lane == Lane::Int(1) && cpu == "x86-64-v4" { 32 } else { 1024 / lane.bits() };
        let ty = Vector::of(lane, most, random);
        load += &ty.load(name, *offset);
        store += &ty.store(name, *offset);
        *offset += ty.stored().bits() / 8;
        ty
    };
    if random.u8(..5) != 0 {
        let ty = member(name, random).to_string();
        return Crossing { ty, load, store };
    }
    let [first, second] = ["a", "b"].map(|which| member(&format!("{name}.{which}"), random));
    let ty = format!("{{{first}, i32, {second}}}");
    load += &format!(
        "%{name}.half = insertvalue {ty} zeroinitializer, {first} %{name}.a, 0\n\
         %{name} = insertvalue {ty} %{name}.half, {second} %{name}.b, 2\n"
    );
    let members =
        format!("%{name}.a = extractvalue {ty} %{name}, 0\n%{name}.b = extractvalue {ty} %{name}, 2\n");
    Crossing { ty, load, store: members + &store }
}

/// A caller and its callee.
fn pair(number: usize, cpu: &str, random: &mut Rng) -> [String; 2] {
    let (mut offset, mut parameters, mut arguments) = (0, Vec::new(), Vec::new());
    let result = crossing("r", &mut offset, cpu, random);
    let (mut loads, mut stores) = (String::new(), String::new());
    for at in 0..random.u8(1..14) {
        if random.u8(..4) == 0 || offset > 1024 - 256 {
            let lane = pick(random, &[INTS[2], INTS[3], FLOATS[0], FLOATS[1]]);
            parameters.push(lane.to_string());
            arguments.push(lane.literal(0));
            continue;
        }
        let Crossing { ty, load, store } = crossing(&format!("p{at}"), &mut offset, cpu, random);
        (loads, stores) = (loads + &load, stores + &store);
        parameters.push(format!("{ty} %p{at}"));
        arguments.push(format!("{ty} %p{at}"));
    }
    let (convention, rest) = pick(random, &[("", ""), ("", ""), ("fastcc", ""), ("", ", ...")]);
    let (ty, attributes) = (&result.ty, format!("\"target-cpu\"=\"{cpu}\""));
    let parameters = format!("ptr %in, ptr %out, {}{rest}", parameters.join(", "));
    let header = format!("{convention} {ty} @callee{number}({parameters}) {attributes}");
    let types: Vec<_> = parameters
        .split(' ')
        .map(|word| word.strip_prefix('%').map_or(word, |name| &name[name.trim_end_matches(',').len()..]))
        .collect();
    let call = format!(
        "call {convention} {ty} ({}) @callee{number}(ptr %in, ptr %out, {})",
        types.join(" "),
        arguments.join(", ")
    );
    [
        format!(
            "declare {header}\ndefine void @caller{number}(ptr %in, ptr %out) {attributes} {{\n\
             {loads}%r = {call}\n{}ret void\n}}\n",
            result.store
        ),
        format!("define {header} {{\n{stores}{}ret {ty} %r\n}}\n", result.load),
    ]
}

/// No lane is a NaN, which the x87 would change on its way through a return.
fn input(random: &mut Rng) -> Slots {
    Slots(std::array::from_fn(|_| random.u128(..) & u128::from_le_bytes([0xbf; 16])))
}

#[test]
fn calls_agree_with_llvm() {
    if !have(&["llc-22"]) {
        return;
    }
    let (mut random, mut faults) = (random(), Vec::new());
    for cpu in std::iter::repeat_n(cpus(), sized(1, 8)).flatten() {
        let pairs: Vec<_> = (0..sized(30, 80)).map(|number| pair(number, cpu, &mut random)).collect();
        let [callers, callees] = [0, 1].map(|side| {
            let ir: String = pairs.iter().map(|pair| pair[side].as_str()).collect();
            [built_in(&ir), llc(&ir, "-O0")]
        });
        let reference = link(&[&callers[1], &callees[1]]);
        for (ours, caller, callee) in [("caller", 0, 1), ("callee", 1, 0)] {
            let library = link(&[&callers[caller], &callees[callee]]);
            for (number, pair) in pairs.iter().enumerate() {
                let (name, input) = (format!("caller{number}"), input(&mut random));
                let fault = difference(&kernel(&library, &name)(&input), &kernel(&reference, &name)(&input));
                let signature = pair[0].lines().next().unwrap();
                faults.extend(fault.map(|fault| format!("as the {ours}, {fault}: {signature}")));
            }
        }
    }
    assert_none(&faults);
}

#[test]
fn calls_agree_with_gcc() {
    if !have(&["clang-22", "gcc"]) {
        return;
    }
    let (source, input) = (include_str!("../sources/vector_calls.c"), input(&mut random()));
    for cpu in cpus() {
        let [callers, callees] = ["CALLER", "CALLEE"].map(|side| {
            let flags = format!("-x c -O2 -fPIC -march={cpu} -D{side}");
            let ir = through(&format!("clang-22 {flags} -S -emit-llvm"), source);
            [built_in(ir), through(&format!("gcc {flags} -c"), source)]
        });
        let run = |caller: usize, callee: usize| {
            kernel(&link(&[&callers[caller], &callees[callee]]), "run")(&input)
        };
        assert_eq!(difference(&run(0, 1), &run(1, 1)), None, "as the caller on {cpu}");
        assert_eq!(difference(&run(1, 0), &run(1, 1)), None, "as the callee on {cpu}");
    }
}
