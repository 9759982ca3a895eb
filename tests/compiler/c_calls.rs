//! Calls between the built-in compiler's code and gcc's, over random C signatures.

use std::fmt::Write;
use std::fs;

use fastrand::Rng;

use crate::harness::{assert_none, built_in, link, pick, random, sized};
use crate::support::{Folder, call, have};

/// The first of these keep their types as variadic arguments.
const SCALARS: [&str; 15] = [
    "int",
    "unsigned long",
    "double",
    "long double",
    "_Complex double",
    "_Complex long double",
    "_Complex float",
    "__int128",
    "float",
    "float",
    "_Bool",
    "signed char",
    "unsigned char",
    "short",
    "unsigned short",
];
const VARIADIC_SCALARS: usize = 7;

/// A type, and the member accesses that lead to its scalars, with their types.
#[derive(Clone)]
struct Type {
    name: String,
    scalars: Vec<(String, &'static str)>,
}

fn scalar(random: &mut Rng, choices: &[&'static str]) -> Type {
    let name = pick(random, choices);
    Type { name: name.into(), scalars: vec![(String::new(), name)] }
}

/// Adds a struct or a union to `source`. Its members are scalars, arrays of them, or one of `others`.
fn record(random: &mut Rng, others: &[Type], source: &mut String) -> Type {
    let (is_union, choices) = (random.u8(..8) == 0, [0; 2].map(|_| pick(random, &SCALARS)));
    let (mut members, mut scalars) = (String::new(), Vec::new());
    for number in 0..pick(random, &[1, 2, 2, 3, 4]) {
        let mut small = others.iter().filter(|other| other.scalars.len() < 4);
        let member = small.nth(random.usize(..60)).cloned().unwrap_or_else(|| scalar(random, &choices));
        let len = pick(random, &[1, 1, 1, 1, 1, 1, 2, 3, 3, 17]);
        write!(members, "{} m{number}[{len}]; ", member.name).unwrap();
        for at in [0, len - 1].into_iter().take(len).filter(|_| !is_union || number == 0) {
            scalars.extend(member.scalars.iter().map(|(path, ty)| (format!(".m{number}[{at}]{path}"), *ty)));
        }
    }
    let name = format!("{} r{}", if is_union { "union" } else { "struct" }, others.len());
    writeln!(
        source,
        "{name} {{ {members}}} {};",
        if random.u8(..20) == 0 { "__attribute__((aligned(32)))" } else { "" }
    )
    .unwrap();
    Type { name, scalars }
}

/// Statements that set `name`, and others that count in `faults` where it differs from that.
fn set_and_check(random: &mut Rng, name: &str, ty: &Type) -> (String, String) {
    let (mut set, mut check) = (format!("{} {name}; ", ty.name), String::new());
    for (path, scalar) in &ty.scalars {
        let number = random.i64(i64::MIN + 1..);
        let value = match *scalar {
            "__int128" => format!("(__int128){number}L * {}L", random.i64(0..)),
            _ if scalar.starts_with("_Complex") => {
                format!("({scalar})({} + {}.5i)", number >> 44, number & 0xffff)
            }
            _ => format!("({scalar}){number}L"),
        };
        write!(set, "{name}{path} = {value}; ").unwrap();
        write!(check, "faults += {name}{path} != {value}; ").unwrap();
    }
    (set, check)
}

/// `long caller{id}(void)` counts the values that it or its callee gets wrong.
fn functions(random: &mut Rng, records: &[Type], id: usize) -> [String; 2] {
    let any = |random: &mut Rng, scalars| {
        if random.bool() { pick(random, records) } else { scalar(random, scalars) }
    };
    let (named, extras) = (random.usize(1..14), if random.bool() { random.usize(1..14) } else { 0 });
    let (mut parameters, mut setup, mut checks) = (Vec::new(), String::new(), String::new());
    for number in 0..named + extras {
        let is_promoted = extras != 0 && number + 1 >= named;
        let ty = any(random, &SCALARS[..if is_promoted { VARIADIC_SCALARS } else { SCALARS.len() }]);
        let (set, check) = set_and_check(random, &format!("a{number}"), &ty);
        if number < named {
            parameters.push(format!("{} a{number}", ty.name));
        } else {
            if number == named {
                write!(
                    checks,
                    "va_list first, list; va_start(first, a{}); va_copy(list, first); ",
                    named - 1
                )
                .unwrap();
            }
            write!(checks, "{0} a{number} = va_arg(list, {0}); ", ty.name).unwrap();
        }
        (setup, checks) = (setup + &set, checks + &check);
    }
    let result = any(random, &SCALARS);
    let (set, check) = set_and_check(random, "r", &result);
    let head = format!(
        "{} callee{id}({}{})",
        result.name,
        parameters.join(", "),
        if extras == 0 { "" } else { ", ..." }
    );
    let arguments = (0..named + extras).map(|number| format!("a{number}")).collect::<Vec<_>>().join(", ");
    [
        format!(
            "{head};\nlong caller{id}(void) {{ faults = 0; {setup}{} r = callee{id}({arguments}); {check}return faults; }}\n",
            result.name
        ),
        format!("{head} {{ {checks}{set}return r; }}\n"),
    ]
}

#[test]
fn both_ways_with_gccs_code() {
    if !have(&["clang-22", "gcc"]) {
        return;
    }
    let (folder, mut random, mut faults) = (Folder::new(), random(), Vec::new());
    for round in 0..sized(1, 12) {
        let (mut header, mut records) =
            (String::from("#include <stdarg.h>\nextern long faults;\n"), Vec::new());
        for _ in 0..40 {
            records.push(record(&mut random, &records, &mut header));
        }
        let pairs: Vec<_> = (0..sized(40, 100)).map(|id| functions(&mut random, &records, id)).collect();
        let [callers, callees] = [(0, ""), (1, "long faults;")].map(|(side, more)| {
            folder.write("side.c", pairs.iter().fold(header.clone() + more, |text, pair| text + &pair[side]));
            let level = (round + side) % 3;
            folder.shell(&format!(
                "gcc -w -Wno-psabi -fPIC -c side.c; clang-22 -w -O{level} -S -emit-llvm side.c"
            ));
            [fs::read(folder.path("side.o")).unwrap(), built_in(fs::read(folder.path("side.ll")).unwrap())]
        });
        for (caller, callee) in [(0, 1), (1, 0), (1, 1)] {
            let library = link(&[&callers[caller], &callees[callee]]);
            let wrong = (0..pairs.len()).filter(|id| call(&library, &format!("caller{id}")) != 0);
            faults.extend(wrong.map(|id| {
                format!(
                    "round {round}, makers {caller} and {callee}: {}",
                    pairs[id][0].lines().next().unwrap()
                )
            }));
        }
    }
    assert_none(&faults);
}
