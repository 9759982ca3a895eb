//! Calls between the built-in compiler's code and LLVM's, over random signatures.

use std::fmt::Write;

use fastrand::Rng;

use crate::harness::{Slots, assert_none, built_in, kernel, link, llc, pick, random, sized, slot};
use crate::scalars::Scalar::{self, Int};
use crate::scalars::{DOUBLE, FLOAT, FLOATS, X87};
use crate::support::have;

/// A constant, and its scalars with their `extractvalue` indices.
struct Sample {
    ty: String,
    literal: String,
    scalars: Vec<(Scalar, String, u128)>,
}

fn sample(random: &mut Rng, choices: &[Scalar], depth: u32) -> Sample {
    if depth == 0 {
        let ty = pick(random, choices);
        let value = std::iter::repeat_with(|| ty.edge(random)).find(|&value| !ty.is_nan(value)).unwrap();
        return Sample {
            ty: ty.to_string(),
            literal: ty.literal(value),
            scalars: vec![(ty, String::new(), value)],
        };
    }
    let (is_array, element) = (random.u8(..4) == 0, [pick(random, choices)]);
    let members: Vec<_> = (0..random.u8(u8::from(depth == 2)..6))
        .map(|_| {
            if is_array {
                sample(random, &element, 0)
            } else {
                let depth = random.u32(..depth);
                sample(random, choices, depth)
            }
        })
        .collect();
    let list = |show: fn(&Sample) -> String| members.iter().map(show).collect::<Vec<_>>().join(", ");
    let (types, literals) = (list(|it| it.ty.clone()), list(|it| format!("{} {}", it.ty, it.literal)));
    let (ty, literal) = match is_array {
        true => (format!("[{} x {}]", members.len(), element[0]), format!("[{literals}]")),
        false if random.u8(..5) == 0 => (format!("<{{{types}}}>"), format!("<{{{literals}}}>")),
        false => (format!("{{{types}}}"), format!("{{{literals}}}")),
    };
    let scalars = (0..).zip(members).flat_map(|(at, member)| {
        member.scalars.into_iter().map(move |(ty, path, value)| (ty, format!(", {at}{path}"), value))
    });
    Sample { ty, literal, scalars: scalars.collect() }
}

/// Instructions that set a slot of `%out` to 1 if `%name` is the sample, and otherwise to 0.
fn verdict(name: &str, sample: &Sample, number: usize) -> String {
    let (mut text, mut all) = (String::new(), String::from("true"));
    for (at, (ty, path, value)) in sample.scalars.iter().enumerate() {
        let (it, bits) = (format!("%{name}.{at}"), Int(ty.bits()));
        let take = if path.is_empty() { "freeze" } else { "extractvalue" };
        writeln!(text, "{it} = {take} {} %{name}{path}\n{it}.bits = bitcast {ty} {it} to {bits}", sample.ty)
            .unwrap();
        // LLVM's code relies on an extension that is promised.
        let cast = if ty.bits() < 32 { ["zext", "sext"][number % 2] } else { "bitcast" };
        let whole = Int(ty.bits().max(32));
        writeln!(text, "{it}.whole = {cast} {bits} {it}.bits to {whole}").unwrap();
        writeln!(text, "{it}.due = {cast} {bits} {} to {whole}", bits.literal(*value)).unwrap();
        writeln!(text, "{it}.is = icmp eq {whole} {it}.whole, {it}.due\n{it}.all = and i1 {all}, {it}.is")
            .unwrap();
        all = format!("{it}.all");
    }
    text + &slot(&format!("{name}.to"), "out", number)
        + &format!("%{name}.flag = zext i1 {all} to i128\nstore i128 %{name}.flag, ptr %{name}.to\n")
}

/// The extension that `verdict` makes use of, for some narrow integers.
fn extension(random: &mut Rng, sample: &Sample, number: usize) -> &'static str {
    if sample.ty.starts_with('i') && random.bool() { ["zeroext", "signext"][number % 2] } else { "" }
}

/// One signature. `@k` calls `@relay`, which passes everything on to `@callee`. Slot 0 is the verdict on the result.
struct Case {
    functions: [String; 3],
    declarations: [String; 3],
    verdicts: usize,
}

fn case(random: &mut Rng, id: usize) -> Case {
    let odd = [Int(random.u32(1..64)), Int(random.u32(65..128))];
    let all = [&[1, 8, 16, 32, 64, 64, 128].map(Int)[..], &odd, &FLOATS, &[FLOAT, DOUBLE]].concat();
    let choices: Vec<_> = (0..random.u8(1..8)).map(|_| pick(random, &all)).collect();
    let any = |random: &mut Rng| {
        let depth = pick(random, &[0, 0, 0, 0, 1, 2]);
        sample(random, &choices, depth)
    };
    let convention =
        pick(random, &["", "", "", "fastcc", "fastcc", "coldcc", "preserve_mostcc", "preserve_allcc"]);
    // With `coldcc`, LLVM's code restores any register but `rax` over the result.
    let result = if convention == "coldcc" { sample(random, &[Int(8), Int(64)], 0) } else { any(random) };
    let has_sret = random.u8(..6) == 0;
    let (mut parameters, mut arguments, mut setup, mut checks) =
        (vec![], vec![], String::new(), String::new());
    if has_sret {
        parameters.push(format!("ptr sret({}) %room", result.ty));
        arguments.clone_from(&parameters);
        writeln!(setup, "%room = alloca {}", result.ty).unwrap();
    }
    let count = random.usize(..20);
    for number in 1..=count {
        let (name, it) = (format!("a{number}"), any(random));
        let Sample { ty, literal, .. } = &it;
        if random.u8(..8) == 0 && !it.scalars.is_empty() {
            let align = pick(random, &[1, 4, 8, 16, 16, 32, 64]);
            parameters.push(format!("ptr byval({ty}) align {align} %{name}.at"));
            writeln!(setup, "%{name}.at = alloca {ty}, align 64\nstore {ty} {literal}, ptr %{name}.at")
                .unwrap();
            writeln!(checks, "%{name} = load {ty}, ptr %{name}.at, align {align}").unwrap();
        } else {
            parameters.push(format!("{ty} {} %{name}", extension(random, &it, number)));
            setup += &with_bits_above(&name, &it);
        }
        arguments.push(parameters.last().unwrap().clone());
        checks += &verdict(&name, &it, number);
    }
    let mut types: Vec<_> =
        parameters.iter().map(|it| if it.starts_with("ptr") { "ptr" } else { type_in(it) }).collect();
    types.push("ptr");
    let mut types = types.join(", ");
    [&mut parameters, &mut arguments].into_iter().for_each(|list| list.push("ptr %out".into()));
    let extra_count = if convention.is_empty() && random.bool() { random.usize(1..16) } else { 0 };
    if extra_count != 0 {
        parameters.push("...".into());
        types += ", ...";
        checks += "%list = alloca [3 x ptr]\ncall void @llvm.va_start.p0(ptr %list)\n";
    }
    for number in (count + 1..).take(extra_count) {
        let it = sample(random, &[Int(32), Int(64), DOUBLE], 0);
        arguments.push(format!("{} {}", it.ty, it.literal));
        write!(
            checks,
            "%a{number} = va_arg ptr %list, {}\n{}",
            it.ty,
            verdict(&format!("a{number}"), &it, number)
        )
        .unwrap();
    }
    let (parameters, arguments, ty) = (parameters.join(", "), arguments.join(", "), &result.ty);
    let head = format!(
        "{convention} {}",
        if has_sret { "void".into() } else { format!("{} {ty}", extension(random, &result, 0)) }
    );
    let (named, give, give_on, take) = match has_sret {
        true => (
            "",
            format!("store {ty} %r, ptr %room\nret void"),
            "ret void".into(),
            format!("%r = load {ty}, ptr %room"),
        ),
        false => ("%r =", format!("ret {ty} %r"), format!("ret {ty} %r"), String::new()),
    };
    // LLVM cannot make every such call a jump, and it copies `byval` wrongly when it does.
    let must_jump = result.scalars.len() == 1
        && result.scalars[0].0 != X87
        && !parameters.contains("byval")
        && !convention.contains("preserve")
        && convention != "coldcc";
    let tail = if must_jump && (extra_count != 0 || random.bool()) {
        "musttail"
    } else if parameters.contains("byval") {
        ""
    } else {
        "tail"
    };
    let passed_on = if extra_count == 0 || tail == "musttail" {
        parameters.clone()
    } else {
        with_extras(&parameters, &arguments, extra_count)
    };
    let heads = [
        format!("void @k{id}(ptr %in, ptr %out)"),
        format!("{head} @relay{id}({parameters})"),
        format!("{head} @callee{id}({parameters})"),
    ];
    let bodies = [
        format!(
            "{setup}{named} call {head} ({types}) @relay{id}({arguments})\n{take}\n{}ret void",
            verdict("r", &result, 0)
        ),
        format!("{named} {tail} call {head} ({types}) @callee{id}({passed_on})\n{give_on}"),
        format!("{checks}{}{give}", with_bits_above("r", &result)),
    ];
    Case {
        functions: [0, 1, 2].map(|at| format!("define {} {{\n{}\n}}\n", heads[at], bodies[at])),
        declarations: heads.map(|head| format!("declare {head}\n")),
        verdicts: 1 + count + extra_count,
    }
}

/// The type that a parameter starts with.
fn type_in(parameter: &str) -> &str {
    parameter.rsplit_once('%').unwrap().0.trim_end().trim_end_matches("zeroext").trim_end_matches("signext")
}

/// The named parameters, and then the last `count` arguments, which are constants.
fn with_extras(parameters: &str, arguments: &str, count: usize) -> String {
    let start = arguments.rmatch_indices(", ").nth(count - 1).unwrap().0;
    parameters.replace(", ...", &arguments[start..])
}

/// Defines `%name` as the sample. An integer's register has other bits above it.
fn with_bits_above(name: &str, sample: &Sample) -> String {
    match sample.scalars[..] {
        [(Int(bits @ ..128), ref path, value)] if path.is_empty() => format!(
            "%{name}.cell = alloca i128\nstore volatile i128 {}, ptr %{name}.cell
            %{name}.wide = load volatile i128, ptr %{name}.cell\n%{name} = trunc i128 %{name}.wide to i{bits}\n",
            Slots::UNTOUCHED.0[0] << bits | value
        ),
        _ => format!("%{name} = freeze {} {}\n", sample.ty, sample.literal),
    }
}

#[test]
fn both_ways_with_llvms_code() {
    if !have(&["llc-22"]) {
        return;
    }
    let (mut random, mut faults) = (random(), Vec::new());
    for _ in 0..sized(1, 30) {
        let cases: Vec<_> = (0..100).map(|id| case(&mut random, id)).collect();
        let module = |role: usize| {
            let texts = cases.iter().flat_map(|it| {
                (0..3).map(|at| if at == role { &it.functions[at] } else { &it.declarations[at] })
            });
            "target triple = \"x86_64-unknown-linux-gnu\"\n".to_owned() + &texts.cloned().collect::<String>()
        };
        let objects = [0, 1, 2].map(module).map(|ir| [llc(&ir, "-O1"), built_in(&ir)]);
        for makers in 0..8 {
            let library = link(&[0, 1, 2].map(|role| &objects[role][makers >> role & 1][..]));
            for (id, case) in cases.iter().enumerate() {
                // With `--nocapture`, the last of these names a crash.
                println!("{makers:03b}: {}", case.functions[1]);
                let verdicts = kernel(&library, &format!("k{id}"))(&Slots::UNTOUCHED).0;
                if let Some(number) = verdicts[..case.verdicts].iter().position(|&verdict| verdict != 1) {
                    faults.push(format!(
                        "value {number}, with our code as in the bits {makers:03b}: {}",
                        case.declarations[2]
                    ));
                }
            }
        }
    }
    assert_none(&faults);
}
