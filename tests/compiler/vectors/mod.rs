//! Vectors: every operation, calls both ways, and the loops that clang vectorises.

mod calls;
mod cases;
mod types;

use std::fmt::Write;

use self::cases::Case;
use crate::harness::{Slots, assert_none, built_in, kernel, link, llc, random, sized, through};
use crate::support::have;

/// Those of LLVM's CPUs that this one can stand in for.
fn cpus() -> Vec<&'static str> {
    let levels = [
        ("x86-64", true),
        ("x86-64-v2", is_x86_feature_detected!("sse4.2")),
        ("x86-64-v3", is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")),
        ("x86-64-v4", is_x86_feature_detected!("avx512vl") && is_x86_feature_detected!("avx512bw")),
    ];
    levels.into_iter().filter_map(|(name, is_present)| is_present.then_some(name)).collect()
}

/// Where two outputs first differ.
fn difference(ours: &Slots, theirs: &Slots) -> Option<String> {
    let at = (0..ours.0.len()).find(|&at| ours.0[at] != theirs.0[at])?;
    Some(format!("slot {at} is {:032x}, not {:032x}", ours.0[at], theirs.0[at]))
}

#[test]
fn operations_agree_with_llvm() {
    if !have(&["llc-22"]) {
        return;
    }
    let (mut random, mut faults) = (random(), Vec::new());
    for cpu in std::iter::repeat_n(cpus(), sized(1, 12)).flatten() {
        let cases: Vec<_> = (0..sized(400, 500)).map(|_| Case::new(&mut random)).collect();
        let mut declarations: Vec<_> = cases.iter().flat_map(|case| case.declarations.clone()).collect();
        declarations.sort();
        declarations.dedup();
        let mut ir = declarations.concat() + "define void @nothing() noinline { ret void }\n";
        for (number, case) in cases.iter().enumerate() {
            let header = format!("define void @f{number}(ptr %in, ptr %out) \"target-cpu\"=\"{cpu}\"");
            writeln!(ir, "{header} {{\n{}ret void\n}}", case.body).unwrap();
        }
        let libraries = [built_in(&ir), llc(&ir, "-O0")].map(|object| link(&[&object]));
        for (number, case) in cases.iter().enumerate() {
            let [ours, theirs] = libraries.each_ref().map(|library| kernel(library, &format!("f{number}")));
            let fault = (0..24).find_map(|_| {
                let input = case.input(&mut random);
                let operands = [0, 16, 32].map(|at| input.0[at]);
                Some(format!("{}, from {operands:032x?}", difference(&ours(&input), &theirs(&input))?))
            });
            faults.extend(fault.map(|fault| format!("{cpu}: {fault}\n{}", case.body)));
        }
    }
    assert_none(&faults);
}

#[test]
fn vectorised_loops_agree_with_llvm() {
    if !have(&["clang-22", "llc-22"]) {
        return;
    }
    for cpu in cpus() {
        let command = format!("clang-22 -x c -O2 -fPIC -fno-math-errno -march={cpu} -S -emit-llvm");
        let ir = through(&command, include_str!("../sources/vector_loops.c"));
        assert!(String::from_utf8_lossy(&ir).contains("llvm.vector.reduce"));
        let [ours, theirs] = [built_in(&ir), llc(&ir, "-O0")]
            .map(|object| kernel(&link(&[&object]), "run")(&Slots::UNTOUCHED));
        assert_eq!(difference(&ours, &theirs), None, "{cpu}");
    }
}
